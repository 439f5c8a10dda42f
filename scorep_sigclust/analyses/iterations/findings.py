"""Turns the changes of single ranks into findings about slow iterations and growth.

Each finding says that `ranks` took `factor` times their usual time in `path`, from `start` to `end`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from scorep_sigclust.analyses.iterations.changes import MAX_FINDINGS
from scorep_sigclust.analyses.iterations.loop import Loop
from scorep_sigclust.analyses.iterations.thresholds import MIN_RISE, NEAR_USUAL, SAME_STRETCH
from scorep_sigclust.model.arrays import Floats, Rows
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.changes import Scaled
from scorep_sigclust.model.findings import Finding, Remedy, Role
from scorep_sigclust.text import name_ranks, seconds

_MIN_FACTOR = 1e-6  # for work that grows from nothing


class ChangeFindings:
    """Words the changes of one loop as findings.

    `means` has each path's seconds per iteration in each bin, for the mean of `rank_count` ranks.
    `in_focus` is each bin's share in focus. The methods take `by_path`, which has the changes of one
    finding: an array for each path, with a row for each rank.
    """

    def __init__(
        self,
        loop: Loop,
        means: dict[int, Floats],
        rank_count: int,
        in_focus: Floats,
        tree: CallTree,
        first_tick: int,
        ticks_per_second: int,
        clock_shifts: Floats,
    ) -> None:
        self._loop = loop
        self._means = means
        self._rank_count = rank_count
        self._widths = in_focus * loop.widths  # the iterations that count in each bin
        self._tree = tree
        self._first_tick = first_tick
        self._ticks_per_second = ticks_per_second
        self._clock_shifts = clock_shifts

    def of(self, changes: Rows) -> list[Finding]:
        """Return the findings for CHANGE_ROW, the largest first."""
        # A change counts if at least half an iteration of it is in focus.
        counted = np.concatenate([[0], np.cumsum(self._widths)])
        changes = changes[counted[changes["last"] + 1] - counted[changes["first"]] >= 0.5]
        for name in ("usual", "raised", "excess"):
            changes[name] /= self._ticks_per_second
        findings = []
        for by_path in _grouped(changes):
            finding = self._growth(by_path) if by_path[0]["grows"][0] else self._episode(by_path)
            if finding:
                findings.append(finding)
        return findings

    def _growth(self, by_path: list[Rows]) -> Finding | None:
        """Return a finding of growth, unless the ranks have only caught up with the others."""
        usual = _total(by_path, "usual")
        raised = _total(by_path, "raised")
        late = slice(-max(self._loop.bins // 4, 1), None)
        reached = float(np.linspace(usual, raised, self._loop.bins)[late].mean())
        target = max(usual, self._time_of_others(by_path, late, reached))
        if _has_only_caught_up(usual, target, raised):
            return None
        step = seconds((raised - usual) / self._loop.count)
        text = (
            f"Growth in {self._where(by_path)}: {_who(by_path)} {step} more with each iteration, "
            f"from {seconds(usual)} to {seconds(raised)}."
        )
        facts = self._facts(by_path)
        change = self._change(by_path, facts, 1.0, max(target / raised, _MIN_FACTOR))
        guess = (raised - target) / 2 * float(self._widths.sum())
        remedy = Remedy(_action(usual, target, raised), (change,), guess, Role.EPISODE)
        return Finding("growth", text=text, remedy=remedy, **facts)

    def _episode(self, by_path: list[Rows]) -> Finding | None:
        """Return a finding of slow iterations, unless the ranks have only caught up with the others."""
        usual = _total(by_path, "usual")
        raised = _total(by_path, "raised")
        # Only in these bins is it true of all the ranks.
        first_bin = int(by_path[0]["first"].max())
        last_bin = int(by_path[0]["last"].min())
        target = max(usual, self._time_of_others(by_path, slice(first_bin, last_bin + 1), raised))
        if _has_only_caught_up(usual, target, raised):
            return None
        first = first_bin * self._loop.stride
        last = min((last_bin + 1) * self._loop.stride, self._loop.count) - 1
        lead = f"Slow iteration {first}" if first == last else f"Slow iterations {first} to {last}"
        otherwise = seconds(usual) if usual else "none"
        text = (
            f"{lead}: {_who(by_path)} {seconds(raised)} in {self._where(by_path)}, and otherwise {otherwise}."
        )
        facts = self._facts(by_path)
        guess = (raised - target) * float(self._widths[first_bin : last_bin + 1].sum())
        change = self._change(by_path, facts, target / raised)
        remedy = Remedy(_action(usual, target, raised), (change,), guess, Role.EPISODE)
        return Finding("slow-iterations", text=text, remedy=remedy, **facts, first=first, last=last)

    def _time_of_others(self, by_path: list[Rows], bins: slice, own: float) -> float:
        """Return the other ranks' seconds per iteration. Work that has only moved here cannot be saved."""
        count = len(by_path[0])
        means = [self._means[int(changes["path"][0])][bins] for changes in by_path]
        if 2 * count > self._rank_count or not len(means[0]):  # too few others to compare with
            return 0.0
        of_all_ranks = float(np.sum(means, axis=0).mean()) * self._rank_count
        return (of_all_ranks - own * count) / (self._rank_count - count)

    def _change(
        self, by_path: list[Rows], facts: dict[str, Any], factor: float, last_factor: float | None = None
    ) -> Scaled:
        """Return the change to the run that scales the finding's paths on its ranks, during its time."""
        ranks = np.array(facts["ranks"])
        paths = np.isin(np.arange(len(self._tree)), [changes["path"][0] for changes in by_path])
        shift = float(self._clock_shifts[ranks].mean())
        return Scaled(paths, factor, ranks, (facts["start"] + shift, facts["end"] + shift), last_factor)

    def _facts(self, by_path: list[Rows]) -> dict[str, Any]:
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

    def _slowdown(self, changes: Rows) -> dict[str, Any]:
        """Return the path, and its mean time against the usual one. Work that is new has no factor."""
        usual = changes["usual"].mean()
        raised = changes["raised"].mean()
        mean = (usual + raised) / 2 if changes["grows"][0] else raised
        factor = float(f"{mean / usual:.6g}") if usual else None
        return {"path": self._tree.path(int(changes["path"][0])), "factor": factor}

    def _where(self, by_path: list[Rows]) -> str:
        names = [self._tree.name(int(changes["path"][0])) for changes in by_path[:2]]
        return " and ".join(names) if len(by_path) < 3 else f"{names[0]} and {len(by_path) - 1} other paths"


def _grouped(changes: Rows) -> Iterator[list[Rows]]:
    """Yield the changes of the same iterations, by path. Other paths count if they have the same ranks."""
    changes = changes[np.argsort(-changes["excess"], kind="stable")]
    for _ in range(MAX_FINDINGS):
        if not len(changes):
            return
        top = changes[0]
        slack = round(SAME_STRETCH * int(top["last"] - top["first"] + 1))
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


def _has_only_caught_up(usual: float, target: float, raised: float) -> bool:
    """Say whether the other ranks, which take `target`, are about as slow."""
    return target > (1 - MIN_RISE) * raised and target > usual


def _action(usual: float, target: float, raised: float) -> str:
    is_usual = target - usual < NEAR_USUAL * (raised - usual)
    return "Keeping the usual pace" if is_usual else "Keeping the pace of the other ranks"


def _who(by_path: list[Rows]) -> str:
    ranks = sorted(by_path[0]["rank"].tolist())
    return f"{name_ranks(ranks)} {'takes' if len(ranks) == 1 else 'take'}"
