"""Runs of different sizes: POP's table, and the call paths that scale poorly."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from scorep_sigclust.comparison.changes import SMALL_CALLS, SMALL_PATHS
from scorep_sigclust.comparison.leaders import leading_functions
from scorep_sigclust.comparison.pools import Pool, has_repeats
from scorep_sigclust.comparison.repeats import Repeats
from scorep_sigclust.model.arrays import Floats, Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.text import count, percent, seconds

Mode = Literal["strong", "weak"]
MIN_SIZES_FOR_EXPONENT = 3  # a line fits any two points
_SHRINKING_SHARE = 0.2  # of the smallest run's work: with a fixed problem, at least this much falls with P
_SHRINKING_EXPONENT = -0.25
_LEAST_LOSS, _LEAST_FACTOR = 0.02, 1.15  # of the largest run's window, and of a path's ideal time


class Scaling:
    """Work counts with its slowest rank, which the others wait for; MPI and runtimes with their mean.

    If the mode is not known, the ideal is that of weak scaling: what loses against it is poor either way.
    """

    def __init__(
        self, tree: CallTree, pools: Sequence[Pool], sizes: Sequence[int], unit: str, mode: Mode | None
    ) -> None:
        self._tree, self._unit, self._sizes = tree, unit, dict(zip(pools, sizes, strict=True))
        # Of several splits of one size, the best is the reference, and the worst is examined.
        self.pools = sorted(pools, key=lambda pool: (self._sizes[pool], pool.window))
        self.first, self.last = self.pools[0], self.pools[-1]
        self.stated, self.mode = mode is not None, mode or self._guess()
        self.times = np.array([self._path_times(pool).mean(axis=0) for pool in self.pools])
        self.exponents = self._slopes(self.times, MIN_SIZES_FOR_EXPONENT)
        self.lost = self.times[-1] - self.ideal(self.last) * self.times[0]
        self.lost_in_all = self.last.window - self.ideal(self.last) * self.first.window

    def _path_times(self, pool: Pool) -> Floats:
        return np.where(self._tree.own_work, pool.each("most"), pool.each("mean"))

    def _guess(self) -> Mode | None:
        """Work that shrinks shows a fixed problem. A growing one shows only in that nothing does."""
        # The mean of what one rank does alone falls with P, whatever the size of the problem.
        work = np.array([np.maximum(pool.average("mean"), pool.average("most") / 2) for pool in self.pools])
        work *= self._tree.own_work
        shrinks = self._slopes(work, 2) < _SHRINKING_EXPONENT
        if work[0, shrinks].sum() >= _SHRINKING_SHARE * work[0].sum() > 0:
            return "strong"
        saved = (work[0] - work[-1])[shrinks].sum()
        # More threads that gain nothing are likelier than a problem that grows with them.
        has_more_ranks = self.last.resources.ranks > self.first.resources.ranks
        return "weak" if has_more_ranks and saved < _LEAST_LOSS * work[0].sum() else None

    def ideal(self, pool: Pool) -> float:
        """Return its ideal time as a factor of the smallest run's."""
        return self._sizes[self.first] / self._sizes[pool] if self.mode == "strong" else 1.0

    def size_name(self, pool: Pool) -> str:
        if self._unit == "GPU":
            return count(pool.resources.gpus, "GPU")
        return str(pool.resources)

    def _slopes(self, times: Floats, min_sizes: int) -> Floats:
        """Return slopes of log time over log size; NaN for a path that too few sizes have."""
        known, sizes = times > 0, np.array([self._sizes[pool] for pool in self.pools])
        size_counts = np.sum([known[sizes == size].any(axis=0) for size in np.unique(sizes)], axis=0)
        logs = np.log(sizes)[:, None]
        offsets = (logs - (logs * known).sum(axis=0) / np.maximum(known.sum(axis=0), 1)) * known
        rise = (offsets * np.log(np.where(known, times, 1))).sum(axis=0)
        slopes = np.full(len(rise), np.nan)
        np.divide(rise, np.square(offsets).sum(axis=0), out=slopes, where=size_counts >= min_sizes)
        return slopes

    def efficiencies(self, pool: Pool, runs: Pool) -> dict[str, float | None]:
        """Return the figures of some or all `runs` of a pool.

        Global efficiency starts at the smallest run's parallel efficiency, and falls as time is lost.
        """
        figures: dict[str, float | None] = {"computation_scalability": None, "global": None}
        start, parallel = self.first.efficiency.get("parallel"), runs.efficiency.get("parallel")
        if self.mode is None or start is None or parallel is None:
            return figures
        ideal = self.ideal(pool) * self.first.efficiency["rated_seconds"]
        figures["global"] = overall = start * ideal / runs.efficiency["rated_seconds"]
        # Parallel efficiency is that of the cores, so it is a factor only if they grow with the size.
        cores, first_cores = pool.resources.cores, self.first.resources.cores
        if parallel and cores * self._sizes[self.first] == first_cores * self._sizes[pool]:
            figures["computation_scalability"] = overall / parallel
        return figures

    def findings(self) -> list[dict[str, Any]]:
        """A call that waits is named only for the loss that no work accounts for."""
        first, last, ideal = self.first, self.last, self.ideal(self.last)
        least, is_work = _LEAST_LOSS * last.window, self._tree.own_work
        # Without the path, the run would still take as long as the rest of any rank's work.
        savings = np.minimum(self.lost, last.window - last.average("busiest_without"))
        is_poor = self._are_poor(self._path_times(first), self._path_times(last))
        named = np.flatnonzero(is_poor & is_work & (savings >= least))
        losses = {path: float(savings[path]) for path in named.tolist()}

        busiest = float(last.each("busy").max(axis=1).mean() - ideal * first.each("busy").max(axis=1).mean())
        of_work = max(busiest, float(self.lost[is_work].sum()), float(self.lost[named].sum()))
        # What even the last rank to arrive loses in a call is not waiting, so it comes first.
        of_last_rank = last.average("least") - ideal * first.average("least")
        stakes = [own * (is_poor & ~is_work) for own in (of_last_rank, self.lost)]
        losses |= _share_out(self.lost_in_all - of_work, stakes, least)

        findings = [self._finding(path, lost) for path, lost in losses.items()]
        is_small = self.lost < least
        for paths, what in ((is_work, SMALL_PATHS), (~is_work, SMALL_CALLS)):
            left = self.lost_in_all - sum(finding["seconds"] for finding in findings)
            findings += self._in_many(paths & is_small, what, left)
        return sorted(findings, key=lambda finding: -finding["seconds"])

    def _in_many(self, paths: Mask, what: str, left: float) -> list[dict[str, Any]]:
        """Return a finding if these paths scale poorly together, with at most `left` seconds."""
        before, after = (pool.each("mean")[:, paths].sum(axis=1) for pool in (self.first, self.last))
        lost = min(float(after.mean() - self.ideal(self.last) * before.mean()), left)
        if lost < _LEAST_LOSS * self.last.window or not self._are_poor(before[:, None], after[:, None])[0]:
            return []
        text = self._sentence(what, float(before.mean()), float(after.mean()), math.nan, lost)
        by_path = self.last.average("mean") - self.ideal(self.last) * self.first.average("mean")
        return [self._entry(0, math.nan, lost, text + leading_functions(self._tree, by_path * paths))]

    def _are_poor(self, before: Floats, after: Floats) -> Mask:
        """Judge [repeats, paths] seconds of the smallest and the largest size."""
        ideal = self.ideal(self.last) * before
        aim, reached = ideal.mean(axis=0), after.mean(axis=0)
        is_poor: Mask = (reached - aim >= _LEAST_LOSS * self.last.window) & (reached >= _LEAST_FACTOR * aim)
        if has_repeats(self.first, self.last):
            ideal_windows = self.ideal(self.last) * self.first.each("window")
            repeats = Repeats(ideal_windows, self.last.each("window"), self.last.window)
            for path in np.flatnonzero(is_poor):
                is_poor[path] = repeats.stands_out(ideal[:, path], after[:, path])
        return is_poor

    def _sentence(self, where: str, first: float, last: float, exponent: float, lost: float) -> str:
        growth = "" if math.isnan(exponent) else f", as P^{round(exponent, 2) + 0:.2f}"
        loses = "loses" if self.mode else "loses at least"
        return (
            f"Poor scaling in {where}: {seconds(first)} at {self.size_name(self.first)} "
            f"and {seconds(last)} at {self.size_name(self.last)}{growth}, which {loses} {seconds(lost)} "
            f"({percent(lost / self.last.window)} of that run)."
        )

    def _finding(self, path: int, lost: float) -> dict[str, Any]:
        exponent, (first, last) = float(self.exponents[path]), self.times[[0, -1], path]
        text = self._sentence(self._tree.name(path), first, last, exponent, lost)
        return self._entry(path, exponent, lost, text + self._why(path))

    def _entry(self, path: int, exponent: float, lost: float, text: str) -> dict[str, Any]:
        return {
            "kind": "poor-scaling",
            "run": self.last.name,
            "path": self._tree.path(path),
            "exponent": None if math.isnan(exponent) else exponent,
            "seconds": lost,
            "text": text,
        }

    def _why(self, path: int) -> str:
        first, last = self.first, self.last
        most, mean = last.average("most")[path], last.average("mean")[path]
        first_most, first_mean = first.average("most")[path], first.average("mean")[path]
        if self._tree.own_work[path]:
            if mean * last.resources.ranks < 1.2 * most and last.resources.ranks > 1:
                return " It is serial: one rank runs it."
            has_more_threads = last.resources.threads > first.resources.threads
            if has_more_threads and last.average("all_threads")[path] < 1.2 * mean:
                return " It is serial: one thread of a rank runs it."
            if 2 * (most - mean - self.ideal(last) * (first_most - first_mean)) >= self.lost[path]:
                return f" The slowest rank takes {most / mean:.2f}x the mean."
        before, after = first.average("mean_visits")[path], last.average("mean_visits")[path]
        has_equal_threads = first.resources.threads == last.resources.threads
        if has_equal_threads and before and first_mean and after >= _LEAST_FACTOR * before:
            each = mean / first_mean * before / after
            return f" A rank has {after / before:.2f}x the visits, and each takes {each:.2f}x as long."
        return ""


def _share_out(left: float, stakes: Sequence[Floats], least: float) -> dict[int, float]:
    """Give `left` seconds to the paths with the largest stakes, by each kind of stake in turn."""
    shares: dict[int, float] = {}
    for own in stakes:
        for path in np.argsort(-own, kind="stable").tolist():
            if own[path] < least:
                break
            more = max(min(left, float(own[path]) - shares.get(path, 0.0)), 0.0)
            if more >= least or path in shares:
                shares[path], left = shares.get(path, 0.0) + more, left - more
    return shares
