"""Read what ranks may differ in: times, rates such as memory latency, and counters that the user names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.interruptions import without_interruptions
from scorep_sigclust.clustering.table import LUMPED, Table, read_table, side_table, useful_times
from scorep_sigclust.clustering.visits import Visits
from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.metrics import RateCounts
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.run import Run, once_per_run

TIME = "time"
SLOWEST_THREAD = "time of the slowest thread"
FILE_TIME = "time on files"
_WRAPPED = 2.0**63  # a counter that ran backwards gives an unsigned difference of at least this
_SAMPLE = 1021  # ranks that give the run's mean total


@dataclass(frozen=True, eq=False)
class Quantity:
    """A table whose rows add up to its totals, and which differences in it count. NaN stands for no value."""

    name: str
    table: Table
    floor: float = 0.0  # differences up to this may be interruptions, unless several ranks agree
    minor_path_floor: float = 0.0  # the same, in a path that other ranks hardly run
    is_requested: bool = False  # --split-by names it, so it splits even under a tolerance
    visits: Visits | None = None
    margin: float = 1.0  # a class is split by this many times the least difference

    @property
    def total_name(self) -> str:
        """What the sum over all call paths is called."""
        return "useful time" if self.name == TIME else self.name

    def least_differences(self, ranks: Ints) -> Floats:
        """Return, per row and for the total, the smallest difference among these ranks that matters."""
        return np.full(self.table.total_row + 1, _least_difference(self.table.totals, ranks))


@dataclass(frozen=True, eq=False, kw_only=True)
class RateQuantity(Quantity):
    """A ratio of two counts. It matters by what it adds to the numerator: a latency, by the waiting."""

    numerators: Floats  # per rank
    denominators: Table

    def least_differences(self, ranks: Ints) -> Floats:
        counts = self.denominators.per_row(ranks, mean)
        least = _least_difference(self.numerators, ranks)
        per_count: Floats = np.divide(least, counts, out=np.full_like(counts, np.inf), where=counts > 0)
        return per_count


@dataclass(frozen=True, eq=False, kw_only=True)
class FileQuantity(Quantity):
    """Time on files. It matters as a share of all that a rank does."""

    work: Floats  # per rank, its useful time and its time on files

    def least_differences(self, ranks: Ints) -> Floats:
        return np.full(self.table.total_row + 1, _least_difference(self.work, ranks))


def mean(values: Floats) -> Floats:
    """Return the mean along the last axis, leaving out NaN. It is 0 if nothing is left."""
    known = np.isfinite(values)
    means: Floats = values.sum(-1, np.float64, where=known) / np.maximum(known.sum(-1), 1)
    return means


def _least_difference(totals: Floats, ranks: Ints) -> float:
    """Return a share of these ranks' mean total. If they do less than the run's mean, take that instead."""
    sample = totals[:: 1 + len(totals) // _SAMPLE]
    return thresholds.LEAST_SHARE * float(max(mean(totals[ranks]), mean(sample)))


def time_quantities(run: Run) -> list[Quantity]:
    """Return the useful time, and where the run has them, that of the slowest thread and that on files."""
    time = _useful_time(run)
    quantities = [time]
    slowest = slowest_threads(run)
    if slowest is not useful_times(run):
        steady = without_interruptions(run, slowest, np.maximum)
        quantities.append(Quantity(SLOWEST_THREAD, steady, time.floor, time.minor_path_floor))
    on_files = _time_on_files(run, time)
    if on_files:
        quantities.append(on_files)
    return quantities


@once_per_run
def _useful_time(run: Run) -> Quantity:
    steady = without_interruptions(run, useful_times(run), np.add)
    floor = _interruption_floor(run)
    return Quantity(TIME, steady, floor, thresholds.MINOR_PATH_SECONDS, visits=Visits(run, steady))


def _interruption_floor(run: Run) -> float:
    """Return how long an interruption may be, if the ranks barely work. Otherwise return 0.

    Such a run is too short to show work, or its ranks share cores. Sharing cores draws out the start-up as
    well, so the length of the whole run says how long an interruption may be.
    """
    work = useful_times(run).totals
    slab = next(run.profile.slabs())
    duration = _longest_thread(run, slab)
    window = _longest_thread(run, run.window.of(slab))
    share = thresholds.IDLE_RUN_SHARE
    mostly_waits = work.mean() < share * window and work.max() < share * duration
    is_brief = 2 * np.count_nonzero(work < thresholds.IDLE_RUN_SECONDS) > len(work)
    if not (mostly_waits and is_brief):
        return 0.0
    return min(
        thresholds.FLOOR_RUN_SHARE * duration,
        thresholds.FLOOR_SECONDS,
        thresholds.FLOOR_WINDOW_SHARE * window,
    )


def _longest_thread(run: Run, slab: Slab) -> float:
    return float(slab.values("time").sum(axis=1, where=~run.tree.task_stubs).max())


@once_per_run
def slowest_threads(run: Run) -> Table:
    """Read, per call path, the useful time of the thread that has most. A sum over threads would hide it."""
    if run.system.location_count == run.rank_count:
        return useful_times(run)
    busiest = np.zeros(run.rank_count)

    def read(slab: Slab) -> Floats:
        time = run.window.useful(slab)
        busiest[slab.ranks.start : slab.ranks.stop] = np.maximum.reduceat(time.sum(axis=1), slab.first_rows)
        return np.maximum.reduceat(time, slab.first_rows, axis=0)

    table = side_table(run, read, _useful_paths(run, "time"))
    return replace(table, totals=busiest)


def _time_on_files(run: Run, time: Quantity) -> Quantity | None:
    """Read the time of file calls outside MPI. They wait for no other rank, so they tell ranks apart."""
    tree = run.tree
    if not tree.io.any():
        return None
    paths = np.flatnonzero(tree.io & tree.own_work & run.window.used_paths("time"))
    if not len(paths):
        return None
    table = side_table(run, lambda slab: run.window.of(slab).by_rank("time"), paths)
    work = useful_times(run).totals + table.totals
    return FileQuantity(FILE_TIME, table, time.floor, time.minor_path_floor, work=work)


def counter_quantities(run: Run, names: Sequence[str]) -> list[Quantity]:
    """Read the counters that --split-by names."""
    quantities = []
    for typed in names:
        counter = _find_counter(run, typed)
        table = side_table(run, partial(_counts, run, counter), _useful_paths(run, counter))
        quantities.append(Quantity(counter, table, is_requested=True))
    return quantities


def _find_counter(run: Run, typed: str) -> str:
    """Return the recorded name of a counter. Tools differ in case, and in the signs between words."""
    if typed in run.counters:
        return typed
    found = [name for name in run.counters if _plain(name) == _plain(typed)]
    if len(found) != 1:
        choices = ", ".join(run.counters) or "none"
        raise UsageError(f"--split-by: the run has no counter {typed!r}; the choices are: {choices}")
    return found[0]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold())


def _useful_paths(run: Run, metric: str) -> Ints:
    """Return the paths of useful work that have this metric. Counters go on counting while a rank waits."""
    return np.flatnonzero(run.window.used_paths(metric) & run.tree.useful)


def _counts(run: Run, counter: str, slab: Slab) -> Floats:
    """Return a counter as [ranks, paths], with NaN where it ran backwards."""
    values = run.window.of(slab).by_rank(counter).astype(np.float64)
    values[values >= _WRAPPED] = np.nan
    return values


def rate_quantity(run: Run, name: str, counts: RateCounts) -> RateQuantity:
    """Read a rate. It is NaN where there are too few counts to tell."""
    is_incomplete = np.zeros(run.rank_count, bool)

    def read(slab: Slab, *, numerator: bool) -> Floats:
        numerators, denominators, incomplete = counts.read(run.window.of(slab))
        is_incomplete[slab.ranks.start : slab.ranks.stop] = incomplete
        values = np.zeros((len(slab.ranks), len(run.tree)))
        values[:, counts.paths] = numerators if numerator else denominators
        return values

    def ratio(numerators: Floats, denominators: Floats) -> Floats:
        known = (denominators >= counts.fewest) & (numerators > 0)
        return np.divide(numerators, denominators, out=np.full_like(numerators, np.nan), where=known)

    paths = counts.paths[run.tree.useful[counts.paths]]
    above = side_table(run, partial(read, numerator=True), paths)
    below = read_table(run, partial(read, numerator=False), paths, above.paths[above.paths != LUMPED])
    # If a path was left out, a rank's mean is over another mix of paths than that of the others.
    totals = np.where(is_incomplete, np.nan, ratio(above.totals, below.totals))
    table = Table(ratio(above.values, below.values), above.paths, totals)
    return RateQuantity(name, table, numerators=above.totals, denominators=below)
