"""Times without interruptions: single visits, out of many, that took far longer than the rest.

What happens once says nothing about the kind of a rank, so ranks are compared without it. The error,
the kept ranks and all analyses still see the full times.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.clustering.table import LUMPED, Table, side_table
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.run import Run

MANY_VISITS = 32  # among fewer, one long visit may well be a phase of the program
LEAST_SHARE = 0.01  # of a rank's time; a shorter interruption divides no class
_LEAST_FACTOR = 2  # over what the longest visit adds on other ranks
_AGREEING_DEVIATION = 0.1  # of the length


def without_interruptions(run: Run, times: Table, over_threads: np.ufunc) -> Table:
    """Return `times` less the interruptions. `over_threads` is how `times` combines a rank's threads."""
    if not {"visits", "max_time"} <= run.profile.metrics.keys():
        return times

    def read(slab: Slab) -> Floats:
        by_rank: Floats = over_threads.reduceat(_surplus_of_longest_visit(run, slab), slab.first_rows, axis=0)
        return by_rank

    surpluses = side_table(run, read, _paths_with_a_long_visit(run, times))
    steady = times
    for row, ranks, seconds in _interruptions(times, surpluses):
        if steady is times:
            steady = Table(times.values.copy(), times.paths, times.totals.copy())
        steady.values[row, ranks] -= seconds
        steady.totals[ranks] -= np.minimum(seconds, steady.totals[ranks])
    return steady


def _paths_with_a_long_visit(run: Run, times: Table) -> Ints:
    """Return the much-visited paths whose longest visit matters on some rank. Most runs have few."""
    found = np.zeros(len(run.tree), bool)
    for slab in run.profile.slabs():
        locations = slice(slab.locations.start, slab.locations.stop)
        least = LEAST_SHARE * times.totals[run.system.location_ranks[locations], None]
        found |= ((slab.values("max_time") > least) & (slab.values("visits") >= MANY_VISITS)).any(axis=0)
    paths = times.paths[times.paths != LUMPED]
    long_visited: Ints = paths[found[paths]]
    return long_visited


def _surplus_of_longest_visit(run: Run, slab: Slab) -> Floats:
    """Return, as [locations, paths], how much longer the longest visit was than the mean of the others."""
    visits, longest, time = (slab.values(name) for name in ("visits", "max_time", "time"))
    others = np.maximum(run.tree.inclusive(time) - longest, 0) / (np.maximum(visits, 2) - 1)
    inclusive = np.maximum(longest - others, 0) * (visits > 0)
    # A visit includes its callees. What they explain, such as a long wait in MPI, is not the caller's.
    own = inclusive.copy()
    np.subtract.at(own.T, run.tree.parents[1:], inclusive.T[1:])
    # The long visit may be the very time that the window leaves out, such as a buffer flush.
    own -= np.abs(time - run.window.of(slab).values("time"))
    surplus: Floats = np.maximum(own, 0) * (visits >= MANY_VISITS)
    return surplus


def _interruptions(times: Table, surpluses: Table) -> Iterator[tuple[int, Ints, Floats]]:
    """Yield a row of `times`, the ranks that were interrupted there, and for how long."""
    rows = {path: row for row, path in enumerate(times.paths.tolist())}
    least = LEAST_SHARE * times.totals
    for path, surplus in zip(surpluses.paths.tolist(), surpluses.values, strict=True):
        if path == LUMPED or not (surplus > least).any():
            continue
        ranks = np.flatnonzero(times.values[rows[path]] > 0)
        if len(ranks) < 2:
            continue
        own = times.values[rows[path], ranks]
        surplus = np.minimum(surplus[ranks], own)
        # Some functions have one long visit on every rank, and it grows with the rest of their work.
        rest = np.maximum(own - surplus, 1e-6 * own)
        expected = rest * np.quantile(surplus / rest, 0.5, method="lower")
        seconds = np.minimum(surplus - expected, own - own.min())
        interrupted = (surplus > _LEAST_FACTOR * expected) & (seconds > least[ranks])
        # A rank that stands far out even without its longest visit is simply slower, and keeps its true time.
        remaining = own - seconds * interrupted
        interrupted &= remaining - np.partition(remaining, -2)[-2] < seconds
        if interrupted.any() and not _is_shared(seconds[interrupted], len(ranks)):
            yield rows[path], ranks[interrupted], seconds[interrupted]


def _is_shared(seconds: Floats, rank_count: int) -> bool:
    """Whether a group of ranks was held equally long, which chance does not do."""
    is_group = len(seconds) > max(2, rank_count // 10)
    return is_group and bool(seconds.std() <= _AGREEING_DEVIATION * seconds.mean())
