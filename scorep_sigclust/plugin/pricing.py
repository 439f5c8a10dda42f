"""Computes what sets of remedies save. A replay is costly, so each one prices many sets at once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from scorep_sigclust.model.breakdown import Breakdown, break_down
from scorep_sigclust.model.changes import Change, Predictor, Scaled, Without
from scorep_sigclust.model.findings import Remedy, Role
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.totals import Totals
from scorep_sigclust.plugin.thresholds import OVERHEAD_GROUPS

Remedies = frozenset[Remedy]


class Prices:
    """Gives savings in seconds: by replay where that can be trusted, and otherwise as upper bounds.

    All savings count after the remedies `first`. Each set of remedies is priced only once.
    """

    def __init__(self, result: Result, first: Sequence[Remedy]) -> None:
        self._run = result.run
        self._breakdown = result.products.find(Breakdown) or break_down(result.run)
        predictor = result.products.find(Predictor)
        self._predictor = predictor if predictor and not predictor.doubt else None
        self._first = list(first)
        self._known: dict[Remedies, float] = {frozenset(): 0.0}
        self._order: dict[Remedy, int] = {}  # in which the remedies were first seen

    @property
    def window(self) -> float:
        return self._breakdown.window

    @property
    def are_bounds(self) -> bool:
        return self._predictor is None

    def of(self, sets: Iterable[Iterable[Remedy]]) -> list[float]:
        """Return what each set saves. This takes at most one replay."""
        after_first = [[*self._first, *remedies] for remedies in sets]
        before, *savings = self._whole_savings([self._first, *after_first])
        return [saving - before for saving in savings]

    def alone(self, remedies: Sequence[Remedy]) -> dict[Remedy, float]:
        """Return what each remedy saves by itself."""
        return dict(zip(remedies, self.of(singly(remedies)), strict=True))

    def in_turn(self, steps: Sequence[Iterable[Remedy]]) -> list[float]:
        """Return what each step saves after those before it. A step that does harm saves nothing."""
        return _gains(self.of(prefixes(steps)))

    def of_first(self) -> list[float]:
        """Return what each of the first remedies saves in its turn."""
        return _gains(self._whole_savings(prefixes(singly(self._first))))

    def _whole_savings(self, sets: list[list[Remedy]]) -> list[float]:
        """Return what each set saves against the run as it was recorded."""
        for listed in sets:
            for remedy in listed:
                self._order.setdefault(remedy, len(self._order))
        wanted = list(map(frozenset, sets))
        to_replay = {}
        for remedies in wanted:
            if remedies in self._known:
                continue
            if any(remedy.role is Role.LAST for remedy in remedies):
                self._known[remedies] = self._without_waiting(remedies)
            else:
                to_replay[remedies] = self._changes(remedies)
        if to_replay:
            savings = self._replay(list(to_replay.values()))
            self._known.update(zip(to_replay, savings, strict=True))
        return [self._known[remedies] for remedies in wanted]

    def _changes(self, remedies: Remedies) -> list[Change]:
        """Return the changes in a fixed order, so that rounding is the same in every job."""
        changes: list[Change] = []
        for remedy in sorted(remedies, key=self._order.__getitem__):
            changes += remedy.changes
        return changes

    def _without_waiting(self, remedies: Remedies) -> float:
        """Return the most that a set with a LAST remedy can save. No replay can express that remedy."""
        changes = self._changes(remedies)
        gpu_times = [remedy.shortest for remedy in remedies if remedy.shortest is not None]
        bounds = []
        for remedy in remedies:
            if remedy.role is not Role.LAST:
                continue
            if remedy.shortest is None:
                bounds.append(self._totals.without_waiting(changes))
            else:
                bounds.append(min(self.window - min(gpu_times), self._totals.with_only_work(changes)))
        return max(bounds)

    def _replay(self, versions: list[list[Change]]) -> list[float]:
        """Return what each list of changes saves, or its upper bound if the run cannot be replayed."""
        if not self._predictor:
            return self._totals.bounds(versions)
        windows = self._predictor.predict([self._replayable(version) for version in versions])
        return [self._predictor.window - window for window in windows]

    def _replayable(self, version: list[Change]) -> list[Change]:
        """Replace the removal of the overhead by changes that the replay knows."""
        changes: list[Change] = []
        for change in version:
            if change is Without.OVERHEAD:
                changes += self._without_overhead
            else:
                changes.append(change)
        return changes

    @cached_property
    def _totals(self) -> Totals:
        return Totals(self._run, self._breakdown)

    @cached_property
    def _without_overhead(self) -> list[Change]:
        """Return the changes that shorten each call path by its share of overhead."""
        window = self._run.window
        if not window.overhead:
            return []
        times = np.zeros(len(self._run.tree))
        overheads = np.zeros(len(self._run.tree))
        for slab in window.slabs():
            times += slab.values("time").sum(axis=0)
            overheads += window.overhead.of(slab).sum(axis=0)
        shares = np.divide(overheads, times, out=np.zeros(len(times)), where=times > 0)
        groups = np.ceil(shares.clip(0, 1) * OVERHEAD_GROUPS)
        changes: list[Change] = []
        for group in np.unique(groups[groups > 0]):
            paths = groups == group
            share = overheads[paths].sum() / times[paths].sum()
            changes.append(Scaled(paths, max(1 - share, 0)))
        return changes


def singly(remedies: Iterable[Remedy]) -> list[list[Remedy]]:
    """Return each remedy as a set of its own."""
    return [[remedy] for remedy in remedies]


def prefixes(steps: Sequence[Iterable[Remedy]]) -> list[list[Remedy]]:
    """Return the remedies of the first step, those of the first two, and so on."""
    return list(accumulate(map(list, steps)))


def _gains(totals: list[float]) -> list[float]:
    """Return by how much each total exceeds the best one before it."""
    best = accumulate([0.0, *totals], max)
    return [after - before for before, after in pairwise(best)]
