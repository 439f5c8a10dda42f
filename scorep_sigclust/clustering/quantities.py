"""What ranks may differ in: useful time, rates such as memory latency, and counters that the user names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from scorep_sigclust.clustering.interruptions import without_interruptions
from scorep_sigclust.clustering.table import Table, read_table, side_table, useful_times
from scorep_sigclust.clustering.visits import Visits
from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.metrics import RateCounts
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.run import Run, once_per_run

SLOWEST_THREAD = "time of the slowest thread"
FILE_TIME = "time on files"
LEAST_SHARE = 0.01  # of a rank's total; a smaller difference is not worth a cluster
WORTH_A_LINE = 3  # times the least difference: a smaller one is not worth a place in a reason
# Seconds that the operating system may hold a rank: on cores of its own, and on shared ones.
_SHORT_INTERRUPTION, _LONG_INTERRUPTION = 0.25, 2.0
_LONG_WORK = 0.5  # seconds; interruptions then hit every rank, and show in the scatter
_WRAPPED = 2.0**63


@dataclass(frozen=True, eq=False)
class Quantity:
    """A table whose rows add up to its totals. NaN stands for no value."""

    name: str
    table: Table
    floor: float = 0.0  # differences up to this may be interruptions, unless several ranks agree
    blip: float = 0.0  # the same, in a path that other ranks hardly run
    is_requested: bool = False  # the user asked for it, so it divides even under a tolerance
    visits: Visits | None = None
    margin: float = 1.0  # a class is divided by this many times the least difference

    @property
    def total_name(self) -> str:
        return "useful time" if self.name == "time" else self.name

    def least_differences(self, ranks: Ints) -> Floats:
        """Per row, the smallest difference among these ranks that matters."""
        return np.full(self.table.total_row + 1, _least(self.table.totals, ranks))


@dataclass(frozen=True, eq=False, kw_only=True)
class RateQuantity(Quantity):
    numerators: Floats  # per rank
    denominators: Table

    def least_differences(self, ranks: Ints) -> Floats:
        """A rate matters by what it adds to the numerator: a latency, by the waiting."""
        counts, least = self.denominators.per_row(ranks, mean), _least(self.numerators, ranks)
        per_count: Floats = np.divide(least, counts, out=np.full_like(counts, np.inf), where=counts > 0)
        return per_count


@dataclass(frozen=True, eq=False, kw_only=True)
class FileQuantity(Quantity):
    work: Floats  # per rank, its useful time and its time on files

    def least_differences(self, ranks: Ints) -> Floats:
        return np.full(self.table.total_row + 1, _least(self.work, ranks))


def mean(values: Floats) -> Floats:
    """Along the last axis, leaving out NaN; 0 if nothing is left."""
    known = np.isfinite(values)
    means: Floats = values.sum(-1, np.float64, where=known) / np.maximum(known.sum(-1), 1)
    return means


def _least(totals: Floats, ranks: Ints) -> float:
    """Ranks that do next to nothing are measured by the others."""
    return LEAST_SHARE * float(max(mean(totals[ranks]), mean(totals[:: 1 + len(totals) // 1021])))


@once_per_run
def time_quantity(run: Run) -> Quantity:
    times = useful_times(run)
    whole = next(run.profile.slabs())
    duration, window = (
        float(slab.values("time").sum(axis=1, where=~run.tree.task_stubs).max())
        for slab in (whole, run.window.of(whole))
    )
    # If ranks mostly wait, the run is too short to show work, or they share cores. Sharing cores draws out
    # the start-up as well, so the whole run says how long an interruption may be.
    mostly_waits = times.totals.mean() < window / 4 and times.totals.max() < duration / 4
    is_brief = 2 * np.count_nonzero(times.totals < _LONG_WORK) > len(times.totals)
    floor = min(0.05 * duration, _LONG_INTERRUPTION, 0.15 * window) if mostly_waits and is_brief else 0.0
    steady = without_interruptions(run, times, np.add)
    return Quantity("time", steady, floor, _SHORT_INTERRUPTION, visits=Visits(run, steady))


@once_per_run
def slowest_threads(run: Run) -> Table:
    """Per call path, the useful time of the thread that has most. A sum over many threads would hide it."""
    if run.system.location_count == run.rank_count:
        return useful_times(run)
    busiest = np.zeros(run.rank_count)

    def read(slab: Slab) -> Floats:
        time = run.window.useful(slab)
        busiest[slab.ranks.start : slab.ranks.stop] = np.maximum.reduceat(time.sum(axis=1), slab.first_rows)
        return np.maximum.reduceat(time, slab.first_rows, axis=0)

    table = side_table(run, read, np.flatnonzero(run.tree.useful & run.window.used_paths("time")))
    return replace(table, totals=busiest)


def time_quantities(run: Run) -> list[Quantity]:
    time, slowest = time_quantity(run), slowest_threads(run)
    if slowest is useful_times(run):
        return [time, *_file_quantities(run)]
    steady = without_interruptions(run, slowest, np.maximum)
    return [time, Quantity(SLOWEST_THREAD, steady, time.floor, time.blip), *_file_quantities(run)]


def _file_quantities(run: Run) -> list[Quantity]:
    """File calls outside MPI wait for no other rank, so their times tell ranks apart as useful times do."""
    tree = run.tree
    if not tree.io.any():
        return []
    paths = np.flatnonzero(tree.io & tree.own_work & run.window.used_paths("time"))
    table = side_table(run, lambda slab: run.window.of(slab).by_rank("time"), paths)
    time, work = time_quantity(run), useful_times(run).totals + table.totals
    return [FileQuantity(FILE_TIME, table, time.floor, time.blip, work=work)] if len(paths) else []


def counter_quantities(run: Run, names: Sequence[str]) -> list[Quantity]:
    recorded = run.counters
    quantities = []
    for typed in names:
        found = [typed] if typed in recorded else [n for n in recorded if _plain(n) == _plain(typed)]
        if len(found) != 1:
            choices = ", ".join(recorded) or "none"
            raise UsageError(f"--split-by: the run has no counter {typed!r}; the choices are: {choices}")
        weights = {found[0]: 1.0}
        table = side_table(run, partial(_counts, run, weights), _useful_paths(run, weights))
        quantities.append(Quantity(found[0], table, is_requested=True))
    return quantities


def _plain(name: str) -> str:
    """Tools differ in case and in the signs between words."""
    return re.sub(r"[\W_]+", "_", name.casefold())


def rate_quantity(run: Run, name: str, counts: RateCounts) -> RateQuantity:
    spoilt = np.zeros(run.rank_count, bool)

    def read(side: int, slab: Slab) -> Floats:
        values, sides = np.zeros((len(slab.ranks), len(run.tree))), counts.read(run.window.of(slab))
        values[:, counts.paths], spoilt[slab.ranks.start : slab.ranks.stop] = sides[side], sides[2]
        return values

    paths = counts.paths[run.tree.useful[counts.paths]]
    above = side_table(run, partial(read, 0), paths)
    below = read_table(run, partial(read, 1), paths, above.paths[above.paths >= 0])

    def ratio(numerators: Floats, denominators: Floats) -> Floats:
        known = (denominators >= counts.fewest) & (numerators > 0)
        return np.divide(numerators, denominators, out=np.full_like(numerators, np.nan), where=known)

    # Without a path that was left out, a rank's mean is over another mix than that of the others.
    totals = np.where(spoilt, np.nan, ratio(above.totals, below.totals))
    table = Table(ratio(above.values, below.values), above.paths, totals)
    return RateQuantity(name, table, numerators=above.totals, denominators=below)


def _useful_paths(run: Run, weights: dict[str, float]) -> Ints:
    """Counters go on counting while a rank waits."""
    used = np.logical_or.reduce([run.window.used_paths(name) for name in weights])
    return np.flatnonzero(used & run.tree.useful)


def _counts(run: Run, weights: dict[str, float], slab: Slab) -> Floats:
    """A weighted sum of counters; NaN where one ran backwards."""

    def term(name: str) -> Floats:
        values = run.window.of(slab).by_rank(name).astype(np.float64)
        values[values >= _WRAPPED] = np.nan
        return np.multiply(values, weights[name], out=values)

    first, *others = weights
    return sum(map(term, others), term(first))
