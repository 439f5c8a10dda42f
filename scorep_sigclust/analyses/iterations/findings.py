"""Turns the changes of single ranks into findings about slow iterations and growth.

Each finding says that `ranks` took `factor` times their usual time in `path`, from `start` to `end`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from scorep_sigclust.analyses.iterations.changes import MOST_FINDINGS
from scorep_sigclust.analyses.iterations.loop import Loop
from scorep_sigclust.model.arrays import Floats, Rows
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.text import name_ranks, seconds

Finding = dict[str, Any]

_SAME_STRETCH = 0.2  # changes are one if their ends differ by at most this share of their length
_NEIGHBOURS = 8  # quiet bins on each side of an episode that show how long its iterations should take
_NEGLIGIBLE = 0.1  # of the extra work: if the run grows by less, it hardly waits


class ChangeFindings:
    """`durations` are the seconds per iteration in each bin, and `in_focus` is each bin's share in focus."""

    def __init__(
        self,
        loop: Loop,
        durations: Floats,
        in_focus: Floats,
        tree: CallTree,
        first_tick: int,
        ticks_per_second: int,
        clock_shifts: Floats,
    ) -> None:
        self._loop = loop
        self._durations = durations
        self._widths = in_focus * loop.widths  # the iterations that count in each bin
        self._tree = tree
        self._first_tick = first_tick
        self._ticks_per_second = ticks_per_second
        self._clock_shifts = clock_shifts
        self._is_quiet = np.ones(loop.bins, bool)  # it lies in no episode
        self._charged = np.zeros(loop.bins)  # seconds per iteration that earlier findings account for

    def of(self, changes: Rows) -> list[Finding]:
        """Return the findings for CHANGE_ROW, the largest first."""
        for first, last in set(changes[~changes["grows"]][["first", "last"]].tolist()):
            self._is_quiet[first : last + 1] = False
        counted = np.concatenate([[0], np.cumsum(self._widths)])
        changes = changes[counted[changes["last"] + 1] - counted[changes["first"]] >= 0.5]
        for name in ("usual", "raised", "excess"):
            changes[name] /= self._ticks_per_second
        return [
            self._growth(by_path) if by_path[0]["grows"][0] else self._episode(by_path)
            for by_path in _gathered(changes)
        ]

    def _growth(self, by_path: list[Rows]) -> Finding:
        loop = self._loop
        usual, raised = _total(by_path, "usual"), _total(by_path, "raised")
        rise = raised - usual
        grown = rise * (np.arange(loop.bins) + 0.5) / loop.bins
        quarter = loop.bins // 4
        early = float(np.median(self._durations[:quarter]))
        late = float(np.median(self._durations[-quarter:]))
        lost = 0.0
        if late - early > _NEGLIGIBLE * rise:
            lost = _seconds_lost(np.minimum(grown, self._durations - (early - rise / 8)), self._widths)
        text = (
            f"Growth in {self._where(by_path)}: {_who(by_path)} {seconds(rise / loop.count)} more with each "
            f"iteration, from {seconds(usual)} to {seconds(raised)}"
        )
        text += _cost(lost, float(grown @ self._widths))
        return {"kind": "growth", **self._facts(by_path), "seconds": round(lost, 9), "text": text}

    def _episode(self, by_path: list[Rows]) -> Finding:
        usual, raised = _total(by_path, "usual"), _total(by_path, "raised")
        excess = raised - usual
        # Only in these bins is it true of all the ranks.
        low, high = int(by_path[0]["first"].max()), int(by_path[0]["last"].min())
        inside = slice(low, high + 1)
        before = self._durations[:low][self._is_quiet[:low]][-_NEIGHBOURS:]
        after = self._durations[high + 1 :][self._is_quiet[high + 1 :]][:_NEIGHBOURS]
        levels = [float(np.median(side)) for side in (before, after) if len(side)]
        # Extra work costs only as much as the iterations got longer, and that is charged once.
        longer = self._durations[inside] - np.mean(levels) if levels else excess
        charged = np.minimum(excess, longer - self._charged[inside])
        self._charged[inside] += charged.clip(0)
        lost = _seconds_lost(charged, self._widths[inside])

        first = low * self._loop.stride
        last = min((high + 1) * self._loop.stride, self._loop.count) - 1
        lead = f"Slow iteration {first}" if first == last else f"Slow iterations {first} to {last}"
        otherwise = seconds(usual) if usual else "none"
        text = (
            f"{lead}: {_who(by_path)} {seconds(raised)} in {self._where(by_path)}, and otherwise {otherwise}"
        )
        text += _cost(lost, excess * self._widths[inside].sum(), bound="" if levels else "up to ")
        dated = {"first": first, "last": last, "seconds": round(lost, 9), "text": text}
        return {"kind": "slow-iterations", **self._facts(by_path), **dated}

    def _facts(self, by_path: list[Rows]) -> Finding:
        """Return the ranks, the paths with their factors, and the time on the ranks' own clocks."""
        main, *others = by_path
        origin = self._first_tick + self._clock_shifts[main["rank"]] * self._ticks_per_second
        starts = (main["start"] - origin)[main["first"] == main["first"].max()]
        ends = (main["end"] - origin)[main["last"] == main["last"].min()]
        facts = {
            "ranks": sorted(main["rank"].tolist()),
            **self._slowdown(main),
            "start": round(float(starts.min()) / self._ticks_per_second, 9),
            "end": round(float(ends.max()) / self._ticks_per_second, 9),
        }
        if others:
            facts["other_paths"] = [self._slowdown(changes) for changes in others]
        return facts

    def _slowdown(self, changes: Rows) -> Finding:
        """Return the path, and its mean time against the usual one. Work that is new has no factor."""
        usual, raised = changes["usual"].mean(), changes["raised"].mean()
        mean = (usual + raised) / 2 if changes["grows"][0] else raised
        factor = float(f"{mean / usual:.6g}") if usual else None
        return {"path": self._tree.path(int(changes["path"][0])), "factor": factor}

    def _where(self, by_path: list[Rows]) -> str:
        names = [self._tree.name(int(changes["path"][0])) for changes in by_path[:2]]
        return " and ".join(names) if len(by_path) < 3 else f"{names[0]} and {len(by_path) - 1} other paths"


def _gathered(changes: Rows) -> Iterator[list[Rows]]:
    """Yield the changes of the same iterations, by path. Other paths count if they have the same ranks."""
    changes = changes[np.argsort(-changes["excess"], kind="stable")]
    for _ in range(MOST_FINDINGS):
        if not len(changes):
            return
        top = changes[0]
        slack = round(_SAME_STRETCH * int(top["last"] - top["first"] + 1))
        alike = changes["grows"] == top["grows"]
        for end in ("first", "last"):
            alike &= np.abs(changes[end] - top[end]) <= slack
        ranks = changes["rank"][alike & (changes["path"] == top["path"])]
        taken = alike & np.isin(changes["rank"], ranks)
        paths = dict.fromkeys(changes["path"][taken].tolist())
        by_path = [changes[taken & (changes["path"] == path)] for path in paths]
        by_path = [own for own in by_path if 2 * len(own) > len(ranks)]
        yield by_path
        changes = changes[~(taken & np.isin(changes["path"], [own["path"][0] for own in by_path]))]


def _total(by_path: list[Rows], name: str) -> float:
    """Return the mean over the ranks, summed over the paths."""
    return sum(float(changes[name].mean()) for changes in by_path)


def _who(by_path: list[Rows]) -> str:
    ranks = sorted(by_path[0]["rank"].tolist())
    return f"{name_ranks(ranks)} {'takes' if len(ranks) == 1 else 'take'}"


def _seconds_lost(per_iteration: Floats, widths: Floats) -> float:
    return max(float(per_iteration @ widths), 0.0)


def _cost(lost: float, excess: float, bound: str = "") -> str:
    if lost < _NEGLIGIBLE * excess:
        return "; the run hardly waits for it."
    return f"; that makes the run {bound}{seconds(lost)} longer."
