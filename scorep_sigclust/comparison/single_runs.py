"""Judge whether a difference between two single runs is more than noise.

Two runs cannot show how runs scatter. So the noise is estimated within them, and the larger estimate counts:

- Between ranks: the clusters have set apart what truly differs, so the scatter within them is noise.
- Between iterations, if both runs are traces with a loop.

repeats.py answers the same questions where there are repeats.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from scorep_sigclust.clustering.levels import crossed
from scorep_sigclust.comparison import thresholds
from scorep_sigclust.comparison.alignment import AlignedRun
from scorep_sigclust.comparison.sizes import is_large_change, most_affected
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.classes import members


class SingleRuns:
    """Ranks are numbered as in the base run. A "cell" is the ranks that share a cluster in both runs."""

    def __init__(self, base: AlignedRun, other: AlignedRun, by_rank: bool) -> None:
        """Without `by_rank`, there is one row, which is the mean rank."""
        self.least = thresholds.LEAST_SHARE * base.window  # the seconds that a change needs
        self._runs = (base, other)
        self._by_rank = by_rank
        self._labels = [run.source.result.labels[run.counterparts] for run in self._runs]
        self._cells = crossed(*self._labels) if by_rank else np.zeros(1, np.int64)
        self._cell_ranks = members(self._cells)

    @property
    def window_noise(self) -> float:
        """The noise in the difference of the run times, in seconds. It is 0 unless both runs have a loop."""
        loops = [run.source.result.annotations.get("iterations") for run in self._runs]
        durations = [np.array(loop["seconds"], float) for loop in loops if loop]
        return _relative_noise(*durations) * self._runs[0].window if len(durations) == 2 else 0.0

    def stands_out(self, before: Floats, after: Floats) -> bool:
        """Return True: one figure per run has no scatter to stand out from, so only its size counts."""
        return True

    def changed(self, before: Floats, after: Floats, visits: Floats) -> Iterator[Ints]:
        """Yield the cells whose [1, ranks] seconds clearly differ, and then the rest if together they do."""
        before = before[0]
        after = after[0]
        scatter, freedom = self._scatter_within_cells(before, after)

        def is_clear(ranks: Ints) -> bool:
            old = float(before[ranks].mean())
            new = float(after[ranks].mean())
            if not is_large_change(old, new, self.least):
                return False
            seconds = (old + new) / 2
            over_ranks = scatter * seconds / math.sqrt(len(ranks)) * _few_ranks_factor(freedom)
            over_iterations = self._iteration_noise(ranks, seconds, visits)
            return abs(new - old) >= thresholds.DEVIATIONS * max(over_ranks, over_iterations)

        rest = np.ones(len(before), bool)
        for ranks in self._cell_ranks:
            if is_clear(ranks):
                rest[ranks] = False
                yield ranks
        if rest.any() and is_clear(np.flatnonzero(rest)):
            yield np.flatnonzero(rest)
        elif rest.all():
            yield from self._changed_balance(before, after, visits)

    def _scatter_within_cells(self, before: Floats, after: Floats) -> tuple[float, int]:
        """Return the standard deviation of the ranks' relative changes, and its degrees of freedom."""
        sizes = np.bincount(self._cells)
        changes = (after - before) / ((before + after) / 2 + self.least)
        means = np.bincount(self._cells, changes) / sizes
        freedom = max(len(changes) - len(sizes), 1)
        return math.sqrt(np.square(changes - means[self._cells]).sum() / freedom), freedom

    def _changed_balance(self, before: Floats, after: Floats, visits: Floats) -> Iterator[Ints]:
        """Yield the ranks that gained or lost most, if one run is far less even than the other.

        A smooth imbalance makes no clusters, so it would otherwise pass for noise.
        """
        if len(before) < thresholds.FEWEST_RANKS_FOR_SPREAD:
            return
        step = float((after.max() - after.mean()) - (before.max() - before.mean()))
        if abs(step) < max(self.least, (thresholds.LEAST_FACTOR - 1) * before.max()):
            return
        ranks = most_affected((after - before) * math.copysign(1, step))
        if not len(ranks):
            return
        deviation = float(min(before.std(ddof=1), after.std(ddof=1)))
        over_ranks = deviation * _few_ranks_factor(len(before) - 1)
        over_iterations = self._iteration_noise(ranks, float(after.max()), visits)
        if abs(step) >= thresholds.DEVIATIONS * max(over_ranks, over_iterations):
            yield ranks

    def _iteration_noise(self, ranks: Ints, seconds: float, visits: Floats) -> float:
        """Return the noise in a path that takes these ranks so many seconds, if it is in the loop.

        It has a part in the noise of all their work, by the root of its share.
        """
        if not self._by_rank or not self._work_per_iteration:
            return 0.0
        iteration_count = self._work_per_iteration[0].shape[1]
        if float(visits[ranks].mean()) < thresholds.VISITS_PER_ITERATION * iteration_count:
            return 0.0
        mean_work = []
        for labels, work in zip(self._labels, self._work_per_iteration, strict=True):
            mean_work.append(np.bincount(labels[ranks], minlength=len(work)) @ work / len(ranks))
        busy = float(np.mean([run.busy[run.counterparts[ranks]].mean() for run in self._runs]))
        return _relative_noise(*mean_work) * math.sqrt(busy * seconds)

    @cached_property
    def _work_per_iteration(self) -> list[Floats]:
        """Per run, the useful seconds as [clusters, iterations]. It is empty unless both have a loop."""
        per_run = []
        for run in self._runs:
            if "iterations" not in run.source.result.tables:
                return []
            table = run.source.result.tables["iterations"].columns
            iterations = np.unique(table["iteration"], return_inverse=True)[1]
            work = np.zeros((len(run.source.sizes), iterations.max() + 1))
            work[table["cluster"], iterations] = np.nan_to_num(table["useful"])
            per_run.append(work)
        return per_run


def _few_ranks_factor(freedom: int) -> float:
    return 1 + thresholds.FEW_RANKS_PENALTY / freedom


def _relative_noise(before: Floats, after: Floats) -> float:
    """Return the relative noise in the difference of two sums over iterations.

    It comes from the steps between neighbouring iterations, so that a lasting change is no noise.
    """
    level = float(before.mean() + after.mean()) / 2
    series = [after - before] if len(before) == len(after) else [before, after]
    steps = [np.abs(np.diff(own)) for own in series if len(own) > 1]
    if level <= 0 or not steps:
        return 0.0

    def noise(steps: list[Floats]) -> float:
        # A step has twice the variance of an iteration.
        variances = [float(np.square(own).mean()) / 2 / (len(own) + 1) for own in steps]
        return math.sqrt(sum(variances)) / level

    # A slow iteration or two would count as noise of their own size, and so could never be a change.
    without_spikes = noise([_without_spikes(own) for own in steps])
    return max(without_spikes, min(noise(steps), thresholds.MOST_HIDDEN_SHARE / thresholds.DEVIATIONS))


def _without_spikes(steps: Floats) -> Floats:
    capped: Floats = np.minimum(
        steps, thresholds.SPIKE_FACTOR * np.quantile(steps, thresholds.SPIKE_QUANTILE)
    )
    return capped
