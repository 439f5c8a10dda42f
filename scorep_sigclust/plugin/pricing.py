"""What sets of remedies save. Each replay is costly, so it prices many sets at once."""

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

OVERHEAD_GROUPS = 6  # call paths with a like share of overhead are replayed as one change

Remedies = frozenset[Remedy]


class Prices:
    """Savings in seconds: by replay where that can be trusted, and otherwise upper bounds.

    All of them count after the remedies `first`.
    """

    def __init__(self, result: Result, first: Sequence[Remedy]) -> None:
        self._run = result.run
        self._breakdown = result.products.find(Breakdown) or break_down(result.run)
        predictor = result.products.find(Predictor)
        self._predictor = predictor if predictor and not predictor.doubt else None
        self._first = list(first)
        self._known: dict[Remedies, float] = {frozenset(): 0.0}
        self._numbers: dict[Remedy, int] = {}

    @property
    def window(self) -> float:
        return self._breakdown.window

    @property
    def are_bounds(self) -> bool:
        return self._predictor is None

    def of(self, sets: Iterable[Iterable[Remedy]]) -> list[float]:
        """Return what each set saves. It takes at most one replay."""
        before, *savings = self._totals_of([self._first, *([*self._first, *one] for one in sets)])
        return [saving - before for saving in savings]

    def in_turn(self, steps: Sequence[Iterable[Remedy]]) -> list[float]:
        """Return what each step saves after those before it. A step that does harm saves nothing."""
        return _gains(self.of(prefixes(steps)))

    def of_first(self) -> list[float]:
        """Return what each of the first remedies saves in its turn."""
        return _gains(self._totals_of(prefixes([[one] for one in self._first])))

    def _totals_of(self, sets: list[list[Remedy]]) -> list[float]:
        for listed in sets:
            for remedy in listed:
                self._numbers.setdefault(remedy, len(self._numbers))
        wanted = list(map(frozenset, sets))
        versions = {one: self._changes(one) for one in wanted if one not in self._known}
        for remedies in list(versions):
            if last := [one for one in remedies if one.role is Role.LAST]:
                changes = versions.pop(remedies)
                self._known[remedies] = max(self._at_best(one, remedies, changes) for one in last)
        if versions:
            self._known.update(zip(versions, self._savings(list(versions.values())), strict=True))
        return [self._known[one] for one in wanted]

    def _changes(self, remedies: Remedies) -> list[Change]:
        """The order is fixed, so that rounding is the same in every job."""
        return [change for one in sorted(remedies, key=self._numbers.__getitem__) for change in one.changes]

    def _at_best(self, last: Remedy, remedies: Remedies, changes: list[Change]) -> float:
        if last.shortest is None:
            return self._totals.without_waiting(changes)
        shortest = min(one.shortest for one in remedies if one.shortest is not None)
        return min(self.window - shortest, self._totals.with_only_work(changes))

    def _savings(self, versions: list[list[Change]]) -> list[float]:
        if not self._predictor:
            return self._totals.bounds(versions)
        replayable = [
            [own for change in version for own in self._spelled_out(change)] for version in versions
        ]
        return [self._predictor.window - window for window in self._predictor.predict(replayable)]

    def _spelled_out(self, change: Change) -> list[Change]:
        return self._without_overhead if change is Without.OVERHEAD else [change]

    @cached_property
    def _totals(self) -> Totals:
        return Totals(self._run, self._breakdown)

    @cached_property
    def _without_overhead(self) -> list[Change]:
        """Shorten each call path by its share of overhead."""
        window = self._run.window
        if not window.overhead:
            return []
        times, overheads = np.zeros((2, len(self._run.tree)))
        for slab in window.slabs():
            times += slab.values("time").sum(axis=0)
            overheads += window.overhead.of(slab).sum(axis=0)
        shares = np.divide(overheads, times, out=np.zeros(len(times)), where=times > 0)
        groups = np.ceil(shares.clip(0, 1) * OVERHEAD_GROUPS)
        masks = (groups == group for group in np.unique(groups[groups > 0]))
        return [Scaled(paths, max(1 - overheads[paths].sum() / times[paths].sum(), 0)) for paths in masks]


def prefixes(steps: Sequence[Iterable[Remedy]]) -> list[list[Remedy]]:
    """Return the remedies of the first step, those of the first two, and so on."""
    return list(accumulate(map(list, steps)))


def _gains(totals: list[float]) -> list[float]:
    best = accumulate([0.0, *totals], max)
    return [after - before for before, after in pairwise(best)]
