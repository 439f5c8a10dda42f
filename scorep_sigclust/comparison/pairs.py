"""Two single runs, and whether a difference between them is more than noise."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from scorep_sigclust.clustering.levels import crossed
from scorep_sigclust.comparison.sides import Side
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.classes import members

LEAST_FACTOR, LEAST_SHARE = 1.03, 0.01  # of a path's time, and of the window
DEVIATIONS = 4.0
LIKE_SIZE = 3  # ranks are named apart if their changes differ by more than this factor
MIN_RANKS_FOR_SPREAD = 4
_MOST_FROM_SPIKES = 0.1 / DEVIATIONS


class Pair:
    """Ranks are numbered as in the base run. A cell is the ranks that share a cluster in both runs."""

    def __init__(self, base: Side, other: Side, by_rank: bool) -> None:
        """Without `by_rank`, the one row is the mean rank."""
        self.sides, self.least, self._by_rank = (base, other), LEAST_SHARE * base.window, by_rank
        self._labels = [side.source.result.labels[side.order] for side in self.sides]
        self._cells = crossed(*self._labels) if by_rank else np.zeros(1, np.int64)
        self._members = members(self._cells)

    def stands_out(self, before: Floats, after: Floats) -> bool:
        """One figure on each side has no scatter to stand out from, so only its size counts."""
        return True

    def changed(self, before: Floats, after: Floats, visits: Floats) -> Iterator[Ints]:
        """Yield the cells whose [1, ranks] seconds clearly differ, and then the rest if together they do."""
        before, after = before[0], after[0]
        sizes, middle = np.bincount(self._cells), (before + after) / 2 + self.least
        steps = (after - before) / middle
        means, freedom = np.bincount(self._cells, steps) / sizes, len(steps) - len(sizes)
        # The clusters have set apart what differs, so what is left within them is noise.
        scatter = math.sqrt(np.square(steps - means[self._cells]).sum() / max(freedom, 1))

        def is_clear(ranks: Ints) -> bool:
            old, new = float(before[ranks].mean()), float(after[ranks].mean())
            if abs(new - old) < max(self.least, (LEAST_FACTOR - 1) * min(old, new)):
                return False
            over_ranks = scatter * (old + new) / 2 / math.sqrt(len(ranks)) * (1 + 2 / max(freedom, 1))
            over_iterations = self._iteration_noise(ranks, (old + new) / 2, float(visits[ranks].mean()))
            return abs(new - old) >= DEVIATIONS * max(over_ranks, over_iterations)

        rest = np.ones(len(steps), bool)
        for ranks in filter(is_clear, self._members):
            rest[ranks] = False
            yield ranks
        if rest.any() and is_clear(np.flatnonzero(rest)):
            yield np.flatnonzero(rest)
        elif rest.all():
            yield from self._spread_otherwise(before, after, visits)

    def _spread_otherwise(self, before: Floats, after: Floats, visits: Floats) -> Iterator[Ints]:
        """Yield the ranks that gained or lost most, if one run is far less even than the other.

        A smooth imbalance makes no clusters, so it would pass for noise.
        """
        step = float((after.max() - after.mean()) - (before.max() - before.mean()))
        if abs(step) < max(self.least, (LEAST_FACTOR - 1) * before.max()):
            return
        steps = (after - before) * math.copysign(1, step)
        ranks = np.flatnonzero(steps >= steps.max() / 2)
        over_ranks = float(min(before.std(ddof=1), after.std(ddof=1))) * (1 + 2 / (len(before) - 1))
        if len(ranks) and len(before) >= MIN_RANKS_FOR_SPREAD:
            over_iterations = self._iteration_noise(ranks, float(after.max()), float(visits[ranks].mean()))
            if abs(step) >= DEVIATIONS * max(over_ranks, over_iterations):
                yield ranks

    def _iteration_noise(self, ranks: Ints, seconds: float, visits: float) -> float:
        """A path in the loop has a part in the noise of all work, by the root of its share."""
        if not self._by_rank or not self._courses or visits < self._courses[0].shape[1] / 2:
            return 0.0
        courses = [
            (np.bincount(labels[ranks], minlength=len(own)) @ own) / len(ranks)
            for labels, own in zip(self._labels, self._courses, strict=True)
        ]
        busy = float(np.mean([side.busy[side.order[ranks]].mean() for side in self.sides]))
        return relative_noise(*courses) * math.sqrt(busy * seconds)

    @cached_property
    def _courses(self) -> list[Floats]:
        """Per run, the useful seconds as [clusters, iterations]; empty unless both have a loop."""
        courses = []
        for side in self.sides:
            if "iterations" not in side.source.result.tables:
                return []
            table = side.source.result.tables["iterations"].columns
            steps = np.unique(table["iteration"], return_inverse=True)[1]
            courses.append(np.zeros((len(side.source.sizes), steps.max() + 1)))
            courses[-1][table["cluster"], steps] = np.nan_to_num(table["useful"])
        return courses

    @property
    def window_noise(self) -> float:
        """In seconds; 0 unless both runs have a loop."""
        loops = [side.source.result.annotations.get("iterations") for side in self.sides]
        courses = [np.array(loop["seconds"], float) for loop in loops if loop]
        return relative_noise(*courses) * self.sides[0].window if len(courses) == 2 else 0.0


def relative_noise(before: Floats, after: Floats) -> float:
    """Of the difference of two sums over iterations. From step to step, so that a lasting change is none."""
    level = float(before.mean() + after.mean()) / 2
    courses = [after - before] if len(before) == len(after) else [before, after]
    steps = [np.abs(np.diff(own)) for own in courses if len(own) > 1]
    if level <= 0 or not steps:
        return 0.0

    def noise(steps: Iterable[Floats]) -> float:
        return math.sqrt(sum(float(np.square(own).mean()) / 2 / (len(own) + 1) for own in steps)) / level

    # A slow step or two would count as noise of their own size, and could so never be a change.
    usual = noise(np.minimum(own, 4 * np.quantile(own, 0.6)) for own in steps)
    return max(usual, min(noise(steps), _MOST_FROM_SPIKES))
