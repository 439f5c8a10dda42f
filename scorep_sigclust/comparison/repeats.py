"""Judge whether a difference between two groups of repeats is more than their scatter.

Each part of the run gets the share of the false alarms that it has of the time (weighted Bonferroni). So a
program with many call paths raises no more of them than one with few. Once the run time itself stands out,
something did change, and a part may instead have the share that it has of that change.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.comparison import thresholds
from scorep_sigclust.comparison.scatter import difference
from scorep_sigclust.comparison.sizes import is_large_change, most_affected
from scorep_sigclust.model.arrays import Floats, Ints

_TESTS_PER_PATH = 2  # the mean rank and the slowest


class Repeats:
    """Answers the same questions as `SingleRuns`, with t-tests."""

    window_noise = 0.0  # `stands_out` allows for it

    def __init__(self, before: Floats, after: Floats, window: float) -> None:
        """`before` and `after` are the windows of the repeats."""
        self.least = thresholds.LEAST_SHARE * window  # the seconds that a change needs
        self._window = window
        self._clear_change = 0.0
        if difference(before, after).stands_out():
            self._clear_change = float(after.mean() - before.mean())
        # A single stall can hit any call path. With one or two runs it would not show as scatter of that
        # path, so the change must then also exceed the scatter of the whole run.
        self._least_step = 0.0
        if min(len(before), len(after)) < thresholds.FEWEST_FOR_OWN_SCATTER:
            self._least_step = max(float(own.std(ddof=1)) for own in (before, after) if len(own) > 1)

    def stands_out(self, before: Floats, after: Floats) -> bool:
        """Say whether seconds, one figure per repeat, differ by more than their scatter."""
        step = float(after.mean() - before.mean())
        if abs(step) < self._least_step:
            return False
        share = float(np.concatenate([before, after]).mean()) / self._window / _TESTS_PER_PATH
        if self._clear_change:
            share = max(share, step / self._clear_change)
        # A time near zero has a wild logarithm, and zero has none.
        old = np.maximum(before, 0) + self.least
        new = np.maximum(after, 0) + self.least
        return difference(old, new).stands_out(thresholds.FALSE_ALARMS * min(share, 1.0))

    def changed(self, before: Floats, after: Floats, visits: Floats) -> Iterator[Ints]:
        """Yield the ranks on which [repeats, ranks] seconds rose, and those on which they fell."""
        mean_differs = self._differs(before.mean(axis=1), after.mean(axis=1))
        if not mean_differs and not self._differs(before.max(axis=1), after.max(axis=1)):
            return
        rises = after.mean(axis=0) - before.mean(axis=0)
        for steps in (rises, -rises):
            if steps.max() < max(self.least, np.abs(steps).max() / thresholds.LIKE_SIZE):
                continue
            ranks = most_affected(steps)
            others = np.delete(steps, ranks)
            if len(others) and steps[ranks].mean() > thresholds.LIKE_SIZE * others.mean():
                yield ranks
            else:
                yield np.arange(len(steps))

    def _differs(self, before: Floats, after: Floats) -> bool:
        is_large = is_large_change(float(before.mean()), float(after.mean()), self.least)
        return is_large and self.stands_out(before, after)
