"""What sets of remedies save. Each replay is costly, so it prices many sets at once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

from scorep_sigclust.model.breakdown import Breakdown, break_down
from scorep_sigclust.model.changes import Change, Predictor
from scorep_sigclust.model.findings import Remedy, Role
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.totals import Totals

Remedies = frozenset[Remedy]


class Prices:
    """Savings in seconds: by replay where that can be trusted, and otherwise upper bounds."""

    def __init__(self, result: Result) -> None:
        self._run = result.run
        self._breakdown = result.products.find(Breakdown) or break_down(result.run)
        predictor = result.products.find(Predictor)
        self._predictor = predictor if predictor and not predictor.doubt else None
        self._known: dict[Remedies, float] = {frozenset(): 0.0}
        self._numbers: dict[Remedy, int] = {}

    @property
    def window(self) -> float:
        return self._breakdown.window

    @property
    def are_bounds(self) -> bool:
        return self._predictor is None

    @cached_property
    def _totals(self) -> Totals:
        return Totals(self._run, self._breakdown)

    def of(self, sets: Iterable[Iterable[Remedy]]) -> list[float]:
        """Return what each set saves. It takes at most one replay."""
        wanted = []
        for remedies in sets:
            wanted.append(frozenset(listed := list(remedies)))
            for remedy in listed:
                self._numbers.setdefault(remedy, len(self._numbers))
        versions = {one: self._changes(one) for one in wanted if one not in self._known}
        for one in [one for one in versions if any(remedy.role is Role.LAST for remedy in one)]:
            self._known[one] = self._totals.without_waiting(versions.pop(one))
        if versions:
            self._known.update(zip(versions, self._savings(list(versions.values())), strict=True))
        return [self._known[one] for one in wanted]

    def in_turn(self, steps: Sequence[Iterable[Remedy]]) -> list[float]:
        """Return what each step saves after those before it. A step that does harm saves nothing."""
        totals = list(accumulate([0.0, *self.of(prefixes(steps))], max))
        return [after - before for before, after in pairwise(totals)]

    def _changes(self, remedies: Remedies) -> list[Change]:
        """The order is fixed, so that rounding is the same in every job."""
        return [change for one in sorted(remedies, key=self._numbers.__getitem__) for change in one.changes]

    def _savings(self, versions: list[list[Change]]) -> list[float]:
        if not self._predictor:
            return self._totals.bounds(versions)
        return [self._predictor.window - window for window in self._predictor.predict(versions)]


def prefixes(steps: Sequence[Iterable[Remedy]]) -> list[list[Remedy]]:
    return list(accumulate(map(list, steps)))
