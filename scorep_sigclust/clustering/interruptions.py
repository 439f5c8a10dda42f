"""Take interruptions out of the times: single visits, out of many, that took far longer than the rest.

What happens once says nothing about the kind of a rank, so ranks are compared without it. The error,
the kept ranks and all analyses still see the full times.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.table import LUMPED, Table, side_table
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.run import Run

_TINY_SHARE = 1e-6  # avoids a division by zero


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
        least = thresholds.LEAST_SHARE * times.totals[run.system.location_ranks[locations], None]
        is_much_visited = slab.values("visits") >= thresholds.MANY_VISITS
        found |= (is_much_visited & (slab.values("max_time") > least)).any(axis=0)
    paths = times.paths[times.paths != LUMPED]
    long_visited: Ints = paths[found[paths]]
    return long_visited


def _surplus_of_longest_visit(run: Run, slab: Slab) -> Floats:
    """Return, as [locations, paths], how much longer the longest visit was than the mean of the others."""
    visits = slab.values("visits")
    longest = slab.values("max_time")
    time = slab.values("time")
    others = np.maximum(run.tree.inclusive(time) - longest, 0) / (np.maximum(visits, 2) - 1)
    inclusive = np.maximum(longest - others, 0) * (visits > 0)
    # A visit includes its callees. What they explain, such as a long wait in MPI, is not the caller's.
    own = inclusive.copy()
    np.subtract.at(own.T, run.tree.parents[1:], inclusive.T[1:])
    # The long visit may be the very time that the window leaves out, such as a buffer flush.
    own -= np.abs(time - run.window.of(slab).values("time"))
    surplus: Floats = np.maximum(own, 0) * (visits >= thresholds.MANY_VISITS)
    return surplus


def _interruptions(times: Table, surpluses: Table) -> Iterator[tuple[int, Ints, Floats]]:
    """Yield a row of `times`, the ranks that were interrupted there, and for how long."""
    rows = {path: row for row, path in enumerate(times.paths.tolist())}
    least = thresholds.LEAST_SHARE * times.totals
    for path, surplus in zip(surpluses.paths.tolist(), surpluses.values, strict=True):
        if path == LUMPED or not (surplus > least).any():
            continue
        ranks = np.flatnonzero(times.values[rows[path]] > 0)
        if len(ranks) < 2:
            continue
        own = times.values[rows[path], ranks]
        surplus = np.minimum(surplus[ranks], own)
        # Some functions have one long visit on every rank, and it grows with the rest of their work.
        rest = np.maximum(own - surplus, _TINY_SHARE * own)
        expected = rest * np.quantile(surplus / rest, 0.5, method="lower")
        seconds = np.minimum(surplus - expected, own - own.min())
        interrupted = (surplus > thresholds.INTERRUPTION_FACTOR * expected) & (seconds > least[ranks])
        # A rank that stands far out even without its longest visit is simply slower, and keeps its true time.
        remaining = own - seconds * interrupted
        second_highest = np.partition(remaining, -2)[-2]
        interrupted &= remaining - second_highest < seconds
        if interrupted.any() and not _is_shared(seconds[interrupted], len(ranks)):
            yield rows[path], ranks[interrupted], seconds[interrupted]


def _is_shared(seconds: Floats, rank_count: int) -> bool:
    """Say whether a group of ranks was held equally long, which chance does not do."""
    is_group = len(seconds) > most_delayed_by_chance(rank_count)
    return is_group and bool(seconds.std() <= thresholds.SHARED_DELAY_DEVIATION * seconds.mean())


def most_delayed_by_chance(rank_count: int) -> int:
    """Return how many of so many ranks chance may hold up alike."""
    return max(thresholds.FEW_RANKS, rank_count // thresholds.RANKS_PER_CHANCE_DELAY)
