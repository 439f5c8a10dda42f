"""Whether a difference between two sets of repeats is more than their scatter."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.comparison.pairs import LEAST_FACTOR, LEAST_SHARE, LIKE_SIZE
from scorep_sigclust.comparison.scatter import FALSE_ALARMS, MIN_REPEATS_FOR_OWN_SCATTER, difference
from scorep_sigclust.model.arrays import Floats, Ints

TESTS_PER_PATH = 2  # the mean rank and the slowest


class Repeats:
    """Each part of the run gets the share of the false alarms that it has of the time (weighted Bonferroni).

    So a program with many call paths raises no more of them than one with few. Once the run time itself
    stands out, something did change, and a part may instead have the share that it has of that change.
    """

    window_noise = 0.0  # `stands_out` sees to it

    def __init__(self, before: Floats, after: Floats, window: float) -> None:
        """`before` and `after` are the windows of the repeats."""
        self._window, self.least = window, LEAST_SHARE * window
        self._clear_change = float(after.mean() - before.mean()) * difference(before, after).stands_out()
        # A single stall can hit any call path. With one or two runs it would not show as scatter of that
        # path, so the change must then also exceed the scatter of the whole run.
        self._least_step = 0.0
        if min(len(before), len(after)) < MIN_REPEATS_FOR_OWN_SCATTER:
            self._least_step = max(float(own.std(ddof=1)) for own in (before, after) if len(own) > 1)

    def stands_out(self, before: Floats, after: Floats) -> bool:
        """`before` and `after` are seconds, one figure per repeat."""
        step = float(after.mean() - before.mean())
        if abs(step) < self._least_step:
            return False
        share = float(np.concatenate([before, after]).mean()) / self._window / TESTS_PER_PATH
        if self._clear_change:
            share = max(share, step / self._clear_change)
        # A time near zero has a wild logarithm, and zero has none.
        old, new = (np.maximum(own, 0) + self.least for own in (before, after))
        return difference(old, new).stands_out(FALSE_ALARMS * min(share, 1.0))

    def changed(self, before: Floats, after: Floats, visits: Floats) -> Iterator[Ints]:
        """Yield the ranks on which [repeats, ranks] seconds rose or fell, if that stands out."""
        if not self._differ(before.mean(axis=1), after.mean(axis=1)) and not self._differ(
            before.max(axis=1), after.max(axis=1)
        ):
            return
        steps = after.mean(axis=0) - before.mean(axis=0)
        for own in (steps, -steps):
            if own.max() < max(self.least, np.abs(steps).max() / LIKE_SIZE):
                continue
            most = own >= own.max() / 2
            stand_apart = not most.all() and own[most].mean() > LIKE_SIZE * own[~most].mean()
            yield np.flatnonzero(most) if stand_apart else np.arange(len(own))

    def _differ(self, before: Floats, after: Floats) -> bool:
        old, new = float(before.mean()), float(after.mean())
        is_large = abs(new - old) >= max(self.least, (LEAST_FACTOR - 1) * min(old, new))
        return is_large and self.stands_out(before, after)
