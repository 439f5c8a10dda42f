"""Bounds what a change to a run can save, going by the total times of each thread.

This needs no order of events, so it also serves a profile. It rests on two limits: a run gains no more than
the threads that gain most, and it lasts at least as long as its busiest thread works.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from scorep_sigclust.model.arrays import Floats, Mask
from scorep_sigclust.model.breakdown import Breakdown, recorded_times
from scorep_sigclust.model.budget import overhead_delay, time_budget
from scorep_sigclust.model.changes import Change, Evened, Scaled, Without
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.run import Run, once_per_run
from scorep_sigclust.records import dataclass


@dataclass(frozen=True, eq=False)
class Runners:
    """Which call paths take time on other locations than main threads."""

    threads: Mask
    streams: Mask


@once_per_run
def runners(run: Run) -> Runners:
    """Return the call paths in which worker threads spend time, and those in which GPU streams do."""
    is_stream = np.array(run.system.location_kinds) == "gpu"
    is_other = ~is_stream
    is_other[time_budget(run).main_threads] = False
    threads, streams = np.zeros((2, len(run.tree)), bool)
    if run.system.location_count <= run.rank_count:
        return Runners(threads, streams)
    for slab in run.window.slabs():
        here = slice(slab.locations.start, slab.locations.stop)
        has_time = slab.values("time") > 0
        threads |= has_time[is_other[here]].any(axis=0)
        streams |= has_time[is_stream[here]].any(axis=0)
    return Runners(threads & ~streams, streams)


@dataclass(frozen=True, eq=False)
class _Effect:
    """What one change does to the locations, in seconds."""

    largest_gain: float  # of any location
    added_work: Floats | float = 0.0  # per location; negative where the change saves work


class Totals:
    """Stands in for the replay where the order of events is not known, or does not matter."""

    def __init__(self, run: Run, breakdown: Breakdown) -> None:
        self._run = run
        self._budget = time_budget(run)
        self._breakdown = breakdown
        self._is_worker = breakdown.weights > 0
        parts = breakdown.by_location
        self._work = parts["computation"] + parts["io"] + parts["measurement"] + self._budget.fork_join
        self._in_mpi = parts["transfer"] + parts["mpi"]
        # What a rank spends in MPI beyond the least of any may all be waiting.
        least = float(np.maximum(self._in_mpi, self._budget.mpi)[self._budget.main_threads].min())
        # Overhead that does not delay the run may come from polling, and so may end with the waiting.
        self._idle_overhead = (self._budget.overhead - overhead_delay(run)).clip(0)
        self._effects: dict[Change, _Effect] = {
            Without.NETWORK: _Effect(least),
            Without.LOCKS: _Effect(0.0),
            Without.OVERHEAD: _Effect(overhead_delay(run), -self._budget.overhead),
        }

    def bounds(self, versions: Sequence[Sequence[Change]]) -> list[float]:
        """Return the most that each version of the run saves. A version is a list of changes."""
        self._measure(chain.from_iterable(versions))
        bounds = []
        for version in versions:
            gain = sum(self._effects[change].largest_gain for change in version)
            bounds.append(min(gain, self.with_only_work(version)))
        return bounds

    def with_only_work(self, version: Sequence[Change]) -> float:
        """Return what a version saves if the run lasts only as long as its busiest thread works."""
        self._measure(version)
        if Without.OVERHEAD in version:
            return self._slack(self._work, version)
        return self._slack(self._work - self._idle_overhead, version)

    def without_waiting(self, version: Sequence[Change]) -> float:
        """Return what a version saves if, besides, nobody waits for anybody."""
        self._measure(version)
        parts = self._breakdown.by_location
        waited = np.minimum(parts["waiting"], self._breakdown.window - self._work)
        busy = np.minimum(recorded_times(self._run)[0], self._breakdown.window - waited)
        if Without.NETWORK in version:
            busy = busy - self._in_mpi
        return self._slack(busy, version)

    def _slack(self, busy: Floats, version: Sequence[Change]) -> float:
        """Return by how much the window is longer than the busiest thread's time after the changes."""
        changed = busy + sum(self._effects[change].added_work for change in version)
        busiest = changed.max(where=self._is_worker, initial=0)
        # POSIX threads may take turns on one core.
        per_core = changed.sum(where=self._is_worker) / (self._breakdown.threads or 1)
        return self._breakdown.window - float(max(busiest, per_core))

    def _measure(self, changes: Iterable[Change]) -> None:
        """Compute the effects of those changes that are new, in one pass over the profile."""
        masks = {}
        for change in dict.fromkeys(changes):
            if change not in self._effects and not isinstance(change, Without):
                masks[change] = self._masks(change)
        if not masks:
            return
        times = {change: np.zeros((3, len(self._work))) for change in masks}
        for slab in self._run.window.slabs():
            time = self._run.window.net_time(slab)
            here = slice(slab.locations.start, slab.locations.stop)
            for change, own in masks.items():
                times[change][:, here] = [time[:, mask].sum(axis=1) for mask in own]
        for change, by_part in times.items():
            by_part *= self._chosen(change)
            if isinstance(change, Scaled):
                self._effects[change] = self._scaled(change, by_part)
            else:
                self._effects[change] = self._evened(change, by_part)

    def _masks(self, change: Scaled | Evened) -> tuple[Mask, Mask, Mask]:
        """Divide its paths into the three parts that `_scaled` or `_evened` takes."""
        tree = self._run.tree
        paths = change.paths
        if isinstance(change, Scaled):
            work = tree.useful | tree.flushes
            files = io_paths(self._run)
            return paths & work, paths & files, paths & ~work & ~files
        others = runners(self._run)
        return paths & ~others.threads & ~others.streams, paths & others.threads, paths & others.streams

    def _chosen(self, change: Scaled | Evened) -> Mask:
        """Return a mask of the locations to which a change applies."""
        ranks = self._run.system.location_ranks
        return np.ones(len(ranks), bool) if change.ranks is None else np.isin(ranks, change.ranks)

    def _scaled(self, change: Scaled, times: Floats) -> _Effect:
        """Return the effect of scaling. `times` has each location's work, file calls and other time."""
        work, in_file_calls, other = times
        work = work + np.minimum(in_file_calls, self._breakdown.by_location["io"])
        factor = change.factor
        if change.last_factor is not None:
            factor = 2 * factor * change.last_factor / (factor + change.last_factor or 1)
        if change.span and factor < 1:
            # Its paths were slow in the span, so more than an even share of their time lies there.
            length = change.span[1] - change.span[0]
            part = min(length / (self._breakdown.window or 1), 1)
            part /= part + factor * (1 - part) or 1
            work = np.minimum(work * part, length)
            other = np.minimum(other * part, length)
        gains = (work + other) * (1 - factor)
        return _Effect(float(gains.max()), work * (factor - 1))

    def _evened(self, change: Evened, times: Floats) -> _Effect:
        """Return the effect of sharing evenly. `times` has the paths of main threads, workers and streams."""
        is_main = np.zeros(len(self._work), bool)
        is_main[self._budget.main_threads] = True
        is_main &= self._chosen(change)
        extra = np.zeros(len(self._work))
        for own, always in zip(times, (is_main, is_main, False), strict=True):
            takes_part = (own > 0) | always
            if takes_part.any():
                extra += (own[takes_part].mean() - own) * takes_part
        return _Effect(float(-extra.min()), extra)
