"""Study runs of different sizes: their efficiencies, and the call paths that scale poorly.

The smallest run gives each call path an ideal time: the same in weak scaling, and falling with the size in
strong scaling. If the mode is not known, the ideal is that of weak scaling, since what loses against it is
poor either way. Work counts with its slowest rank, which the others wait for. MPI and runtimes count with
their mean rank.

The largest run's loss against the ideal goes first to work, then to the calls that no work accounts for, and
last to the paths that are too small to be named.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from scorep_sigclust.comparison import thresholds
from scorep_sigclust.comparison.changes import SMALL_CALLS, SMALL_PATHS
from scorep_sigclust.comparison.groups import Group, has_repeats
from scorep_sigclust.comparison.leaders import leading_functions
from scorep_sigclust.comparison.repeats import Repeats
from scorep_sigclust.model.arrays import Floats, Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.text import count, percent, seconds

Mode = Literal["strong", "weak"]


class Scaling:
    """The times of groups of different sizes. `unit` is what the sizes count: "core" or "GPU"."""

    def __init__(
        self, tree: CallTree, groups: Sequence[Group], sizes: Sequence[int], unit: str, mode: Mode | None
    ) -> None:
        self.tree = tree
        self._unit = unit
        self._sizes = dict(zip(groups, sizes, strict=True))
        # Of several splits of one size, the best is the reference, and the worst is examined.
        self.groups = sorted(groups, key=lambda group: (self._sizes[group], group.window))
        self.smallest = self.groups[0]
        self.largest = self.groups[-1]
        self.is_mode_given = mode is not None
        self.mode = mode or self._guess_mode()
        self.times = np.array([self.path_times(group).mean(axis=0) for group in self.groups])
        self.exponents = self._exponents(self.times, thresholds.FEWEST_SIZES_FOR_EXPONENT)
        self.lost = self.times[-1] - self.ideal(self.largest) * self.times[0]  # seconds per path
        self.lost_in_all = self.largest.window - self.ideal(self.largest) * self.smallest.window

    def path_times(self, group: Group) -> Floats:
        """Return the seconds that count, as [repeats, paths]."""
        return np.where(self.tree.own_work, group.each("most"), group.each("mean"))

    def ideal(self, group: Group) -> float:
        """Return a group's ideal time, as a factor of the smallest run's."""
        return self._sizes[self.smallest] / self._sizes[group] if self.mode == "strong" else 1.0

    def size_name(self, group: Group) -> str:
        """Return such as "16 ranks" or "4 GPUs"."""
        if self._unit == "GPU":
            return count(group.resources.gpus, "GPU")
        return str(group.resources)

    def efficiencies(self, group: Group, runs: Group) -> dict[str, float | None]:
        """Return the scaling efficiencies of `runs`, which are some or all of the runs of `group`.

        Global efficiency starts at the smallest run's parallel efficiency, and falls as time is lost.
        """
        figures: dict[str, float | None] = {"computation_scalability": None, "global": None}
        reference = self.smallest
        start = reference.efficiency.get("parallel")
        parallel = runs.efficiency.get("parallel")
        if self.mode is None or start is None or parallel is None:
            return figures
        ideal_seconds = self.ideal(group) * reference.efficiency["rated_seconds"]
        overall = start * ideal_seconds / runs.efficiency["rated_seconds"]
        figures["global"] = overall
        # Parallel efficiency is that of the cores, so it is a factor only if they grow with the size.
        cores = group.resources.cores
        if parallel and cores * self._sizes[reference] == reference.resources.cores * self._sizes[group]:
            figures["computation_scalability"] = overall / parallel
        return figures

    def _guess_mode(self) -> Mode | None:
        """Guess the mode. Work that shrinks shows a fixed problem, and a growing one that nothing does."""
        # The mean of what one rank does alone falls with the size, whatever the problem does.
        work = np.array([np.maximum(one.average("mean"), one.average("most") / 2) for one in self.groups])
        work *= self.tree.own_work
        total = work[0].sum()
        shrinks = self._exponents(work, fewest_sizes=2) < thresholds.SHRINKING_EXPONENT
        if total > 0 and work[0, shrinks].sum() >= thresholds.STRONG_SHARE * total:
            return "strong"
        saved = (work[0] - work[-1])[shrinks].sum()
        # More threads that gain nothing are likelier than a problem that grows with them.
        has_more_ranks = self.largest.resources.ranks > self.smallest.resources.ranks
        return "weak" if has_more_ranks and saved < thresholds.WEAK_SAVING * total else None

    def _exponents(self, times: Floats, fewest_sizes: int) -> Floats:
        """Fit the slope of log time over log size for each path. It is NaN if too few sizes have the path."""
        known = times > 0
        sizes = np.array([self._sizes[group] for group in self.groups])
        size_counts = np.sum([known[sizes == size].any(axis=0) for size in np.unique(sizes)], axis=0)
        log_sizes = np.log(sizes)[:, None]
        mean_log_sizes = (log_sizes * known).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        offsets = (log_sizes - mean_log_sizes) * known
        covariance = (offsets * np.log(np.where(known, times, 1))).sum(axis=0)
        slopes = np.full(len(covariance), np.nan)
        np.divide(covariance, np.square(offsets).sum(axis=0), out=slopes, where=size_counts >= fewest_sizes)
        return slopes


def poor_scaling(scaling: Scaling) -> list[dict[str, Any]]:
    """Return a finding for each call path that scales poorly, the costliest first."""
    return _Losses(scaling).findings()


class _Losses:
    """Divides the largest run's loss among its call paths."""

    def __init__(self, scaling: Scaling) -> None:
        self._scaling = scaling
        self._tree = scaling.tree
        self._small = scaling.smallest
        self._large = scaling.largest
        self._ideal = scaling.ideal(scaling.largest)
        self._least = thresholds.LEAST_LOSS * scaling.largest.window

    def findings(self) -> list[dict[str, Any]]:
        """Return the findings, the costliest first."""
        scaling = self._scaling
        is_work = self._tree.own_work
        is_poor = self._are_poor(scaling.path_times(self._small), scaling.path_times(self._large))
        losses = self._of_work(is_poor & is_work)
        losses |= self._of_calls(is_poor & ~is_work, list(losses))
        findings = [self._in_path(path, lost) for path, lost in losses.items()]
        is_small = scaling.lost < self._least
        for paths, where in ((is_work, SMALL_PATHS), (~is_work, SMALL_CALLS)):
            left = scaling.lost_in_all - sum(finding["seconds"] for finding in findings)
            findings += self._in_many(paths & is_small, where, left)
        return sorted(findings, key=lambda finding: -finding["seconds"])

    def _of_work(self, paths: Mask) -> dict[int, float]:
        """Return what these paths lose, as far as other ranks' work does not hide it."""
        # Without the path, the run would still take as long as the rest of any rank's work.
        unhidden = np.minimum(self._scaling.lost, self._large.window - self._large.average("busiest_without"))
        named = np.flatnonzero(paths & (unhidden >= self._least))
        return {path: float(unhidden[path]) for path in named.tolist()}

    def _of_calls(self, paths: Mask, named_work: list[int]) -> dict[int, float]:
        """Divide the loss that no work accounts for among these paths, the largest claims first."""
        lost = self._scaling.lost
        busiest_before = self._small.each("busy").max(axis=1).mean()
        busiest_after = self._large.each("busy").max(axis=1).mean()
        of_busiest = busiest_after - self._ideal * busiest_before
        of_work = float(max(of_busiest, lost[self._tree.own_work].sum(), lost[named_work].sum()))
        left = self._scaling.lost_in_all - of_work
        losses: dict[int, float] = {}
        # What even the last rank to arrive loses in a call is not waiting, so it comes first.
        for claims in (self._lost_in("least") * paths, lost * paths):
            for path in np.argsort(-claims, kind="stable").tolist():
                if claims[path] < self._least:
                    break
                had = losses.get(path, 0.0)
                more = max(min(left, float(claims[path]) - had), 0.0)
                if more >= self._least or path in losses:
                    losses[path] = had + more
                    left -= more
        return losses

    def _lost_in(self, attribute: str) -> Floats:
        """Return by how much an attribute of the largest runs exceeds its ideal."""
        return self._large.average(attribute) - self._ideal * self._small.average(attribute)

    def _are_poor(self, before: Floats, after: Floats) -> Mask:
        """Mark the paths that scale poorly, given [repeats, paths] seconds at the two extreme sizes."""
        ideal = self._ideal * before
        aim = ideal.mean(axis=0)
        reached = after.mean(axis=0)
        is_poor: Mask = (reached - aim >= self._least) & (reached >= thresholds.POOR_FACTOR * aim)
        if has_repeats(self._small, self._large):
            ideal_windows = self._ideal * self._small.each("window")
            repeats = Repeats(ideal_windows, self._large.each("window"), self._large.window)
            for path in np.flatnonzero(is_poor):
                is_poor[path] = repeats.stands_out(ideal[:, path], after[:, path])
        return is_poor

    def _in_path(self, path: int, lost: float) -> dict[str, Any]:
        exponent = float(self._scaling.exponents[path])
        before, after = self._scaling.times[[0, -1], path]
        text = self._sentence(self._tree.name(path), before, after, exponent, lost)
        why = self._why_uneven(path) or self._why_more_visits(path)
        return self._finding(path, exponent, lost, text + why)

    def _in_many(self, paths: Mask, where: str, left: float) -> list[dict[str, Any]]:
        """Return a finding if these paths scale poorly together, with at most `left` seconds."""
        before = self._small.each("mean")[:, paths].sum(axis=1)
        after = self._large.each("mean")[:, paths].sum(axis=1)
        lost = min(float(after.mean() - self._ideal * before.mean()), left)
        if lost < self._least or not self._are_poor(before[:, None], after[:, None])[0]:
            return []
        text = self._sentence(where, float(before.mean()), float(after.mean()), math.nan, lost)
        text += leading_functions(self._tree, self._lost_in("mean") * paths)
        return [self._finding(0, math.nan, lost, text)]

    def _sentence(self, where: str, before: float, after: float, exponent: float, lost: float) -> str:
        scaling = self._scaling
        growth = "" if math.isnan(exponent) else f", as P^{round(exponent, 2) + 0:.2f}"  # + 0 avoids -0.00
        loses = "loses" if scaling.mode else "loses at least"
        return (
            f"Poor scaling in {where}: {seconds(before)} at {scaling.size_name(self._small)} "
            f"and {seconds(after)} at {scaling.size_name(self._large)}{growth}, "
            f"which {loses} {seconds(lost)} ({percent(lost / self._large.window)} of that run)."
        )

    def _finding(self, path: int, exponent: float, lost: float, text: str) -> dict[str, Any]:
        return {
            "kind": "poor-scaling",
            "run": self._large.name,
            "path": self._tree.path(path),
            "exponent": None if math.isnan(exponent) else exponent,
            "seconds": lost,
            "text": text,
        }

    def _why_uneven(self, path: int) -> str:
        """Return a sentence if the path is work that is serial, or loses mostly by imbalance."""
        if not self._tree.own_work[path]:
            return ""
        small = self._small
        large = self._large
        most = large.average("most")[path]
        mean = large.average("mean")[path]
        if large.resources.ranks > 1 and mean * large.resources.ranks < thresholds.SERIAL_FACTOR * most:
            return " It is serial: one rank runs it."
        has_more_threads = large.resources.threads > small.resources.threads
        if has_more_threads and large.average("all_threads")[path] < thresholds.SERIAL_FACTOR * mean:
            return " It is serial: one thread of a rank runs it."
        ideal_imbalance = self._ideal * (small.average("most")[path] - small.average("mean")[path])
        if most - mean - ideal_imbalance >= thresholds.CAUSE_SHARE * self._scaling.lost[path]:
            return f" The slowest rank takes {most / mean:.2f}x the mean."
        return ""

    def _why_more_visits(self, path: int) -> str:
        """Return a sentence if a rank of the largest run enters the path more often."""
        small = self._small
        large = self._large
        visits_before = small.average("mean_visits")[path]
        visits_after = large.average("mean_visits")[path]
        seconds_before = small.average("mean")[path]
        if small.resources.threads != large.resources.threads or not visits_before or not seconds_before:
            return ""
        if visits_after < thresholds.POOR_FACTOR * visits_before:
            return ""
        each = large.average("mean")[path] / seconds_before * visits_before / visits_after
        return (
            f" A rank has {visits_after / visits_before:.2f}x the visits, and each takes {each:.2f}x as long."
        )
