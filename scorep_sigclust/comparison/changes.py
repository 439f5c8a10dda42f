"""Before and after: which call paths changed the run time, on which ranks, and why."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from scorep_sigclust.clustering.contrasts import format_factor
from scorep_sigclust.comparison.pairs import DEVIATIONS, LEAST_FACTOR, Pair
from scorep_sigclust.comparison.roles import ORDINARY
from scorep_sigclust.comparison.sides import Lineup, Side, share_out
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.text import name_ranks, seconds

Finding = dict[str, Any]
_LEAST_WAITING = 0.02  # of the window
_LARGEST_FACTOR = 30
# What is said of an improvement, and of a regression.
_CAUSES = {
    "calls": ("fewer calls", "more calls"),
    "latency": ("lower memory latency", "higher memory latency"),
    "speed": ("faster calls", "slower calls"),
    "waiting": ("less waiting", "more waiting"),
    "flushes": ("fewer buffer flushes", "more buffer flushes"),
    "function": ("removed function", "new function"),
}


class Changes:
    def __init__(self, lineup: Lineup, other: Side) -> None:
        self._lineup, self._tree, self._pair = lineup, lineup.tree, Pair(lineup.sides[0], other)
        self._sides = self._pair.sides
        self._seconds = [side.rank_seconds[side.order].astype(float) for side in self._sides]
        self._visits = [side.rank_visits[side.order] for side in self._sides]
        self._memory = list(map(_memory_counts, self._sides))
        self._waits = [side.source.result.annotations.get("waits") for side in self._sides]
        self._named: list[tuple[int, Finding]] = []
        self._everyone = np.arange(other.ranks)

    def findings(self) -> list[Finding]:
        held, found = self._lineup.held, []
        rest = [side.busy[side.order] for side in self._sides]
        for column in np.flatnonzero(self._tree.useful[held]).tolist():
            if own := list(self._in_path(column)):
                found += own
                self._named += [(int(held[column]), finding) for finding in own]
                rest = [busy - times[:, column] for busy, times in zip(rest, self._seconds, strict=True)]
        before, after = (np.maximum(own, 0) for own in rest)
        changed = self._pair.changed(before, after, np.full(len(before), math.inf))
        for grew, cells in _by_direction(changed, before, after):
            ranks = np.sort(np.concatenate(cells))
            old, new = float(before[ranks].mean()), float(after[ranks].mean())
            where = "many small call paths" if found else "many call paths"
            found.append(self._finding(0, ranks, old, new, _CAUSES["speed"][grew], where=where))
        found += self._in_flushes()
        found, focus = [*found, *self._in_waiting(found)], self._sides[0].source.run.focus
        if focus and focus.end is not None:  # a slower run makes fewer calls in the same span
            return [one for one in found if one["cause"] not in _CAUSES["calls"]]
        return found

    def _in_flushes(self) -> list[Finding]:
        """Buffer flushes are one change, whichever functions they interrupt."""
        columns = np.flatnonzero(self._tree.flushes[self._lineup.held])
        before, after = (own[:, columns].sum(axis=1) for own in self._seconds)
        grew = bool(after.max() > before.max())
        steps = after - before if grew else before - after
        if abs(after.max() - before.max()) < self._pair.least:
            return []
        ranks = np.flatnonzero(steps >= steps.max() / 2)
        path = int(self._lineup.held[columns[self._seconds[grew][:, columns].sum(axis=0).argmax()]])
        old, new = float(before[ranks].mean()), float(after[ranks].mean())
        return [self._finding(path, ranks, old, new, _CAUSES["flushes"][grew], where="the measurement")]

    def _in_path(self, column: int) -> Iterator[Finding]:
        path, (before, after) = int(self._lineup.held[column]), (own[:, column] for own in self._seconds)
        alike: dict[tuple[bool, str], list[Ints]] = defaultdict(list)
        for ranks in self._pair.changed(before, after, self._visits[1][:, column]):
            grew = bool(after[ranks].mean() > before[ranks].mean())
            alike[grew, self._cause(column, ranks)[0]].append(ranks)
        for (grew, _), cells in alike.items():
            for ranks in _of_like_size(cells, after - before):
                old, new = float(before[ranks].mean()), float(after[ranks].mean())
                cause, detail = self._cause(column, ranks)
                finding = self._finding(path, ranks, old, new, _CAUSES[cause][grew], detail)
                yield from self._as_unshared(finding, path, ranks)

    def _cause(self, column: int, ranks: Ints) -> tuple[str, str]:
        """The first figure that accounts for half of the change."""
        time, calls = (
            _ratio(*(float(own[ranks, column].mean()) for own in values))
            for values in (self._seconds, self._visits)
        )
        if _accounts_for(calls, time):
            return (
                "calls",
                f" ({format_factor(calls)}x)" if 1 / _LARGEST_FACTOR < calls < _LARGEST_FACTOR else "",
            )
        counts = [
            own[:, side.source.result.labels[side.order[ranks]], self._lineup.held[column]].sum(axis=1)
            for side, own in zip(self._sides, self._memory, strict=True)
        ]
        if not np.all(counts):
            return "speed", ""
        requests, waited = counts[1] / counts[0]
        if _accounts_for(waited / requests, time):
            return "latency", f" ({format_factor(waited / requests)}x)"
        work = f"{'more' if time > 1 else 'less'} work, with {format_factor(requests)}x the memory requests"
        return "speed", f": {work}" if _accounts_for(requests, time) else ""

    def _as_unshared(self, finding: Finding, path: int, ranks: Ints) -> list[Finding]:
        """Functions that only one run has are the change, if their time is about that of the change."""
        grew, change = finding["kind"] == "regression", finding["seconds"]
        functions = [_unshared_functions(side, path, ranks) for side in self._sides]
        totals = [sum(float(own.mean()) for own in of_side.values()) for of_side in functions]
        if 0.7 <= totals[grew] / change <= 1.4:
            least = min(self._pair.least, max(own.max() for own in functions[grew].values()))
            return [
                self._in_function(finding, function, ranks[own >= own.max() / 4], own[own >= own.max() / 4])
                for function, own in functions[grew].items()
                if own.max() >= least
            ]
        if not 0.7 <= (totals[grew] - totals[not grew]) / change <= 1.4:
            return [finding]
        old, new = (
            f"{side.source.run.tree.name(max(own, key=lambda path: own[path].sum()))}"
            f"{' and others' * (len(own) > 1)} ({seconds(total)})"
            for side, own, total in zip(self._sides, functions, totals, strict=True)
        )
        where = f"{finding['kind'].capitalize()} in {self._tree.name(path)}"
        text = f"{where}: {'-+'[grew]}{seconds(change)} on {self._who(ranks)}, from {new} in place of {old}."
        return [finding | {"factor": None, "cause": "replaced function", "text": text}]

    def _in_function(self, finding: Finding, function: int, ranks: Ints, times: Floats) -> Finding:
        grew, change = finding["kind"] == "regression", float(times.mean())
        tree, cause = self._sides[grew].source.run.tree, _CAUSES["function"][grew]
        where = f"{finding['kind'].capitalize()} in {tree.name(function)}"
        return finding | {
            "path": tree.path(function),
            "ranks": np.sort(self._sides[1].order[ranks]).tolist(),
            "factor": None,
            "seconds": change,
            "cause": cause,
            "text": f"{where}: {'-+'[grew]}{seconds(change)} on {self._who(ranks)}, from a {cause}.",
        }

    def _in_waiting(self, found: list[Finding]) -> Iterator[Finding]:
        """A call that waits is named only for the change in run time that no change in work accounts for."""
        base, other = self._sides
        change, busiest = other.window - base.window, float(other.busy.max() - base.busy.max())
        least = max(_LEAST_WAITING * base.window, DEVIATIONS * self._pair.window_noise)
        caused = np.zeros(len(self._tree))
        if all(self._waits):
            caused = (_caused_waiting(other) - _caused_waiting(base)) * self._tree.useful
        for path, finding in self._named:
            caused[path] -= math.copysign(min(finding["seconds"], abs(caused[path])), caused[path])
        for sign, kind in ((1, "regression"), (-1, "improvement")):
            # A change the other way counts only if no rank is left out of it.
            work = sum(
                one["seconds"] * (1 if one["kind"] == kind else -(len(one["ranks"]) == base.ranks))
                for one in found
            )
            left = sign * change - max(sign * busiest, work)
            # What even the last rank to arrive loses in a call is hardly waiting, so it comes first.
            calls = [
                sign * own * ~(self._tree.useful | self._tree.flushes)
                for own in (other.least - base.least, other.mean - base.mean)
            ]
            for path, stake in share_out(left, [sign * caused, *calls], least).items():
                if not self._tree.useful[path]:
                    yield self._in_call(path, sign * stake)
                elif all(path != named for named, _ in self._named):
                    yield self._waited_for(path, sign * stake)

    def _in_call(self, path: int, stake: float) -> Finding:
        base, other = self._sides
        old, new = float(base.mean[path]), float(other.mean[path])
        cause = "speed" if (other.least[path] - base.least[path]) / stake >= 0.8 else "waiting"
        doubt = f" or {_CAUSES['waiting'][stake > 0]}" * (cause == "speed")
        if (before := self._waits[0]) and (after := self._waits[1]):
            waited = (after["seconds"] - before["seconds"]) / base.ranks
            explained = sum(one["seconds"] for _, one in self._named if len(one["ranks"]) < base.ranks)
            is_waiting = (waited - math.copysign(explained, stake)) / stake >= 0.5
            cause, doubt = "waiting" if is_waiting else "speed", ""
        calls = _ratio(*(float(side.visits[:, path].sum()) for side in self._sides))
        if (new > old) != (stake > 0):  # it has less waiting in it, or more
            old, new = float(base.least[path]), float(other.least[path])
        elif _accounts_for(calls, _ratio(old, new)):
            cause, doubt = "calls", ""
        finding = self._finding(path, self._everyone, old, new, _CAUSES[cause][stake > 0], doubt)
        return finding | {"seconds": abs(stake)}

    def _waited_for(self, path: int, stake: float) -> Finding:
        kind, cause = ("improvement", "regression")[stake > 0], _CAUSES["waiting"][stake > 0]
        effect = f"it causes {cause}, {seconds(abs(stake))} per rank"
        text = f"{kind.capitalize()} in {self._tree.name(path)}: {effect}."
        finding = self._finding(path, self._everyone, max(-stake, 0), max(stake, 0), cause)
        return finding | {"factor": None, "text": text}

    def _finding(
        self,
        path: int,
        ranks: Ints,
        old: float,
        new: float,
        cause: str,
        detail: str = "",
        where: str = "",
    ) -> Finding:
        kind, factor = "regression" if new > old else "improvement", _ratio(old, new)
        step, who = f"{'+' if new > old else '-'}{seconds(abs(new - old))}", self._who(ranks)
        size = f"{seconds(new)} instead of {seconds(old)} on {who}"
        if 1 / _LARGEST_FACTOR < factor < _LARGEST_FACTOR:
            size = f"{factor:.2f}x the time ({step}) on {who}"
        return {
            "kind": kind,
            "run": self._sides[1].name,
            "path": self._tree.path(path),
            "ranks": np.sort(self._sides[1].order[ranks]).tolist(),
            "factor": factor if math.isfinite(factor) else None,
            "seconds": abs(new - old),
            "cause": cause,
            "text": f"{kind.capitalize()} in {where or self._tree.name(path)}: {size}, from {cause}{detail}.",
        }

    def _who(self, ranks: Ints) -> str:
        base, other = self._sides
        if len(ranks) == other.ranks:
            return "all ranks"
        own, system = np.sort(other.order[ranks]), other.source.run.system
        listed, nodes = name_ranks(own.tolist()), np.unique(system.rank_nodes[own])
        if len(own) > 1 and len(nodes) <= 3 and np.isin(system.rank_nodes, nodes).sum() == len(own):
            return f"{', '.join(system.nodes[node].name for node in nodes)} ({listed})"
        roles = np.array(base.cluster_roles, object)[base.source.result.labels]
        role = roles[ranks[0]]
        if (
            len(own) > 1
            and role != ORDINARY
            and np.array_equal(np.flatnonzero(roles == role), np.sort(ranks))
        ):
            return f"the {role} ({listed.removeprefix('ranks ')})"
        return listed


def _unshared_functions(side: Side, path: int, ranks: Ints) -> dict[int, Floats]:
    """The run's own paths that count in a shared one, with their seconds on each of these ranks.

    One that calls others stands for them all, unless one of those has nearly all the time.
    """
    source, paths = side.source, np.flatnonzero(side.dissolved & (side.places == path))
    if not len(paths):
        return {}
    labels, times = source.result.labels[side.order[ranks]], source.by_cluster("seconds")
    families, heads = defaultdict[int, list[int]](list), dict[int, int]()
    for own in paths.tolist():
        heads[own] = heads.get(int(source.run.tree.parents[own]), own)
        families[heads[own]].append(own)
    functions, sizes = {}, np.bincount(labels, minlength=len(times))
    for head, members in families.items():
        if (totals := sizes @ times[:, members]).any():
            named = members[totals.argmax()] if totals.max() >= 0.8 * totals.sum() else head
            functions[named] = times[:, members].sum(axis=1)[labels]
    return functions


def _ratio(old: float, new: float) -> float:
    return new / old if old else math.inf if new else 1.0


def _accounts_for(part: float, whole: float) -> bool:
    low, high = sorted((part, whole))
    if not low or math.isinf(high):
        return part == whole
    return max(part, 1 / part) >= LEAST_FACTOR**0.5 and whole != 1 and math.log(part) / math.log(whole) >= 0.5


def _by_direction(cells: Iterator[Ints], before: Floats, after: Floats) -> list[tuple[bool, list[Ints]]]:
    found = defaultdict(list)
    for ranks in cells:
        found[bool(after[ranks].mean() > before[ranks].mean())].append(ranks)
    return list(found.items())


def _of_like_size(cells: list[Ints], steps: Floats) -> Iterator[Ints]:
    """Joins cells, unless one changed three times as much as the next."""
    cells = sorted(cells, key=lambda ranks: abs(steps[ranks].mean()))
    sizes = np.array([abs(steps[ranks].mean()) for ranks in cells])
    for part in np.split(np.arange(len(cells)), np.flatnonzero(sizes[1:] > 3 * sizes[:-1]) + 1):
        yield np.sort(np.concatenate([cells[index] for index in part]))


def _memory_counts(side: Side) -> Floats:
    """Requests, and the cycles that they took, of the mean rank: [2, clusters, paths]."""
    counts = np.zeros((2, *side.cluster_seconds.shape))
    for cluster in side.source.result.clusters:
        for row in cluster.annotations.get("latency", ()):
            if row["cycles"] or row["ns"]:
                requests = row["requests"] / len(cluster.ranks)
                counts[:, cluster.id, side.places[row["path_id"]]] += (
                    requests,
                    requests * (row["cycles"] or row["ns"]),
                )
    return counts


def _caused_waiting(side: Side) -> Floats:
    """Per path, the seconds that it makes the mean rank wait."""
    caused = np.zeros(len(side.most))
    for cause in side.source.result.annotations["waits"]["causes"]:
        caused[side.places[side.source.run.tree.find(cause["path"])]] += cause["seconds"] / side.ranks
    return caused
