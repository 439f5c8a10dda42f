"""The time that Score-P spends on recording the program's functions, estimated from the run itself.

The own time of a call path consists of gaps between two successive events: one gap for each of its visits,
and one for each visit to a callee. Every gap holds the cost of one event, so a visit costs two gaps, half
in the function and half in its caller. Where a program does next to nothing between two events, the gap is
that cost alone. It depends on the machine, the timer and the counters, and so it is looked for in each run.

The steps are:
1. Compute the mean gap of each call path that has many.
2. Take the shortest of those as the cost of an event, unless they are too long to be only that.
3. Scale that cost for each location by how quickly it runs through those paths.
4. Charge every path the cost of its gaps, but no more than its time.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Mask, Numbers
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.profile import Profile, Slab
from scorep_sigclust.model.thresholds import (
    MANY_VISITS,
    MAX_EVENT_SECONDS,
    MAX_EVENT_SECONDS_WITH_COUNTERS,
    MAX_MEAN_OVER_SHORTEST,
    MAX_SPREAD_OF_EMPTY_GAPS,
    MAX_WORK_OVER_OVERHEAD,
    MAX_WORK_OVER_VISIT_COST,
    NEGLIGIBLE_SHARE,
    USUAL_MEAN_OVER_SHORTEST,
)
from scorep_sigclust.records import dataclass


def program_functions(tree: CallTree) -> Mask:
    """Return the call paths that end in a function or user region of the program, which a filter can drop."""
    instrumented = tree.where(lambda r: r.paradigm in ("compiler", "user") and r.role != "artificial")
    functions: Mask = instrumented & tree.useful & (tree.parents >= 0)
    return functions


def count_gaps(tree: CallTree, visits: Numbers) -> Floats:
    """Return the gaps between events that these visits cause in each call path. Paths are the last axis."""
    gaps = visits.astype(np.float64)
    np.add.at(gaps.T, tree.parents[1:], gaps.T[1:].copy())
    return gaps


@dataclass(frozen=True, eq=False)
class Totals:
    """The times and visits of each call path, over all locations."""

    time: Floats
    visits: Floats
    most_visits: Floats  # on one location
    shortest: Floats  # visit, with its callees; infinite if it is not known

    @classmethod
    def of(cls, profile: Profile, tree: CallTree) -> Totals:
        """Add up a profile, inside the window or not."""
        time, visits, most_visits = np.zeros((3, len(tree)))
        shortest = np.full(len(tree), np.inf)
        for slab in profile.slabs():
            own_visits = slab.values("visits")
            if "min_time" in profile.metrics:
                here = slab.values("min_time").min(axis=0, where=own_visits > 0, initial=np.inf)
                np.minimum(shortest, here, out=shortest)
            time += profile.spent_time(slab).sum(axis=0)
            visits += own_visits.sum(axis=0, dtype=np.float64)
            np.maximum(most_visits, own_visits.max(axis=0), out=most_visits)
        return cls(time, visits, most_visits, shortest)


class Overhead:
    """What recording the program's functions costs each location. MPI calls and OpenMP are not counted."""

    def __init__(self, tree: CallTree, totals: Totals, event_seconds: float, slowdowns: Floats) -> None:
        self._tree = tree
        self._functions = program_functions(tree)
        self.totals = totals  # of the whole run, inside the window or not
        self.event_seconds = event_seconds
        self.location_event_seconds = event_seconds * slowdowns

    @property
    def visit_seconds(self) -> float:
        """Return the cost of recording one visit: an Enter and a Leave."""
        return 2 * self.event_seconds

    def of(self, slab: Slab) -> Floats:
        """Return the overhead in a slab's own times, as [locations, paths]."""
        costs = self.location_event_seconds[slab.locations.start : slab.locations.stop, None]
        return self._overhead_in(slab.values("time"), slab.values("visits"), costs)

    def in_totals(self, factor: float = 1.0) -> Floats:
        """Return the overhead in `totals.time`, if an event cost `factor` times the estimate."""
        return self._overhead_in(self.totals.time, self.totals.visits, factor * self.event_seconds)

    def _overhead_in(self, time: Floats, visits: Numbers, event_seconds: Floats | float) -> Floats:
        """Return the cost of the gaps that these visits cause in each path, but at most its time."""
        gaps = count_gaps(self._tree, visits * self._functions)
        overhead: Floats = np.minimum(gaps * event_seconds, time.clip(0)) * self._tree.useful
        return overhead

    def drowned(self) -> Mask:
        """Return the frequent call paths that are too short to be timed: a visit is mostly overhead.

        That is judged by the shortest visit, since the mean also holds whatever interrupted the process.
        """
        tree = self._tree
        totals = self.totals
        visits = totals.visits.clip(1)
        mean = tree.inclusive(totals.time) / visits
        overhead = tree.inclusive(self.in_totals()) / visits
        is_mostly_overhead = np.minimum(totals.shortest, mean) < 2 * overhead
        is_short = mean - overhead < np.minimum(
            MAX_WORK_OVER_OVERHEAD * overhead, MAX_WORK_OVER_VISIT_COST * self.visit_seconds
        )
        calls_only_functions = tree.inclusive((~self._functions).astype(np.int64)) == 0
        is_frequent = totals.most_visits >= MANY_VISITS
        return tree.below(is_frequent & is_mostly_overhead & is_short & calls_only_functions)


def nearest_callers(tree: CallTree, dropped: Mask) -> Ints:
    """Return, per call path, the path that gets its time without the dropped ones: itself, or a caller."""
    heirs: Ints = np.where(dropped, tree.parents, np.arange(len(tree)))
    while dropped[heirs].any():
        heirs = heirs[heirs]
    return heirs


def estimate_overhead(profile: Profile, tree: CallTree) -> Overhead | None:
    """Estimate the overhead. Return None if no function is visited often, or no gap shows an event's cost."""
    functions = program_functions(tree)
    if "visits" not in profile.metrics or not functions.any():
        return None
    most_visits = (slab.values("visits").max(axis=0)[functions].max() for slab in profile.slabs())
    if not any(visits >= MANY_VISITS for visits in most_visits):
        return None
    totals = Totals.of(profile, tree)
    gaps = count_gaps(tree, totals.visits)
    # A path without any time has no clock of its own, as when a generated trace has none between two calls.
    busy = functions & (count_gaps(tree, totals.most_visits) >= MANY_VISITS) & (totals.time > 0)
    if not busy.any():
        return None
    mean_gaps = totals.time / gaps.clip(1)
    shortest_function, shortest_mpi = _shortest_visits(profile, [functions, tree.mpi])
    has_counters = any(metric.counter and metric.inclusive for metric in profile.metrics.values())
    plausible = MAX_EVENT_SECONDS_WITH_COUNTERS if has_counters else MAX_EVENT_SECONDS
    if min(shortest_function, mean_gaps[busy].min()) > plausible:
        return None
    event_seconds = _event_seconds(mean_gaps[busy], min(shortest_function, shortest_mpi))
    mostly_overhead = busy & (mean_gaps <= 2 * event_seconds)
    return Overhead(tree, totals, event_seconds, _slowdowns(profile, tree, mean_gaps * mostly_overhead))


def _event_seconds(mean_gaps: Floats, shortest_visit: float) -> float:
    """Return the usual gap of the call paths that do nothing of their own."""
    limit = min(MAX_SPREAD_OF_EMPTY_GAPS * mean_gaps.min(), MAX_MEAN_OVER_SHORTEST * shortest_visit)
    empty_gaps = mean_gaps[mean_gaps <= limit]
    if not len(empty_gaps):  # even the cheapest frequent function does real work
        return USUAL_MEAN_OVER_SHORTEST * shortest_visit
    return float(np.median(empty_gaps))


def _shortest_visits(profile: Profile, groups: list[Mask]) -> list[float]:
    """Return, per group of call paths, the shortest visit of a typical location.

    It is infinity where that is not known, as with a timer so coarse that some visits take no time.
    """
    if "min_time" not in profile.metrics:
        return [np.inf] * len(groups)
    by_location: list[list[float]] = [[] for _ in groups]
    for slab in profile.slabs():
        visited = slab.values("visits") > 0
        for found, paths in zip(by_location, groups, strict=True):
            shortest = slab.values("min_time").min(axis=1, where=visited & paths, initial=np.inf)
            found += shortest[np.isfinite(shortest)].tolist()
    typical = []
    for found in by_location:
        is_known = bool(found) and min(found) > 0
        typical.append(float(np.median(found)) if is_known else np.inf)
    return typical


def _slowdowns(profile: Profile, tree: CallTree, mean_gaps: Floats) -> Floats:
    """Return each location's time in the paths that have a mean gap, over what those means would give.

    A slower core records more slowly. With one cost for all, that difference would be left as work.
    """
    paths = np.flatnonzero(mean_gaps)
    by_slab = []
    for slab in profile.slabs():
        gaps = count_gaps(tree, slab.values("visits"))[:, paths]
        expected = (gaps * mean_gaps[paths]).sum(axis=1)
        measured = profile.spent_time(slab)[:, paths].sum(axis=1)
        is_known = gaps.sum(axis=1) >= MANY_VISITS
        by_slab.append(np.divide(measured, expected, out=np.ones(len(gaps)), where=is_known))
    return np.concatenate(by_slab)


def is_notable(overhead: Overhead, window_slabs: Iterator[Slab]) -> bool:
    """Tell whether the overhead of some location is more than a negligible share of the window."""
    most = 0.0
    window = 0.0
    for slab in window_slabs:
        most = max(most, overhead.of(slab).sum(axis=1).max())
        window = max(window, slab.values("time").sum(axis=1).max())
    return most > NEGLIGIBLE_SHARE * window
