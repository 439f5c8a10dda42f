"""Say why the time of a call path changed: its calls, memory latency, or a function that one run lacks."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import numpy as np

from scorep_sigclust.clustering.contrasts import format_factor
from scorep_sigclust.comparison import thresholds
from scorep_sigclust.comparison.alignment import AlignedRun
from scorep_sigclust.comparison.groups import Group
from scorep_sigclust.comparison.sizes import accounts_for, is_readable, ratio
from scorep_sigclust.comparison.times import Pair
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import seconds


@dataclass(frozen=True, eq=False)
class Change:
    """Some ranks spend more time in a call path, or less, for one reason."""

    path: list[str]
    where: str
    rows: Ints  # of `Times`
    old: float  # seconds on each of those ranks
    new: float
    cause: str  # a key of CAUSES in findings.py
    detail: str = ""


@dataclass(frozen=True)
class _Function:
    """A function that some run lacks, so that its time counts in its caller."""

    path: tuple[str, ...]
    name: str


_Functions = dict[_Function, Floats]
"""Such functions, with their seconds in each row."""


class Causes:
    """Finds the causes of changes between the two groups of a pair."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._memory_counts = {run: _memory_counts(run) for run in pair.runs}

    def cause(self, column: int, rows: Ints) -> tuple[str, str]:
        """Return the first figure that accounts for most of a main path's change, and words on its size."""
        pair = self._pair

        def factor(before: Floats, after: Floats) -> float:
            return ratio(float(before[:, rows, column].mean()), float(after[:, rows, column].mean()))

        time = factor(pair.before.seconds, pair.after.seconds)
        calls = factor(pair.before.visits, pair.after.visits)
        if pair.has_equal_resources and accounts_for(calls, time):
            return "calls", f" ({format_factor(calls)}x)" if is_readable(calls) else ""
        return self._cause_in_memory(int(pair.alignment.main_paths[column]), rows, time)

    def _cause_in_memory(self, path: int, rows: Ints, time: float) -> tuple[str, str]:
        """Like `cause`, for a change by the factor `time` that the calls do not explain."""
        pair = self._pair
        before = self._memory_use(pair.base, path, rows)
        after = self._memory_use(pair.other, path, rows)
        probed = [_is_probed(run) for run in pair.runs]
        # The probe and the counters measure different things.
        if not before.all() or not after.all() or any(probed) != all(probed):
            return "speed", ""
        requests, waited = after / before
        if accounts_for(waited / requests, time):
            return "latency", f" ({format_factor(waited / requests)}x)"
        # The probe's loads grow with the time, and say nothing of the work.
        if not any(probed) and pair.has_equal_resources and accounts_for(requests, time):
            amount = "more" if time > 1 else "less"
            return "speed", f": {amount} work, with {format_factor(requests)}x the memory requests"
        return "speed", ""

    def _memory_use(self, group: Group, path: int, rows: Ints) -> Floats:
        """Return the mean requests of these rows, and the time that they took. It is 0 if a run has none."""
        uses = []
        for run in group.runs:
            clusters = run.source.result.labels[self._pair.ranks_of(run, rows)]
            uses.append(self._memory_counts[run][:, clusters, path].mean(axis=1))
        mean: Floats = np.mean(uses, axis=0) * np.all(uses)
        return mean

    def in_unshared_functions(self, change: Change, path: int) -> list[Change]:
        """Put a change down to functions that only one group has, if their time fits. Otherwise keep it."""
        old = self._unshared_functions(self._pair.base, path, change.rows)
        new = self._unshared_functions(self._pair.other, path, change.rows)
        grew = change.new > change.old
        of_slower = new if grew else old
        of_faster = old if grew else new
        step = abs(change.new - change.old)
        low, high = thresholds.FUNCTION_FIT

        if low <= _total(of_slower) / step <= high and _total(of_faster) < thresholds.REPLACED_SHARE * step:
            least = min(self._pair.noise.least, max(times.max() for times in of_slower.values()))
            return [
                _in_function(function, change.rows, times, grew)
                for function, times in of_slower.items()
                if times.max() >= least
            ]
        if not old or not new or not low <= (_total(of_slower) - _total(of_faster)) / step <= high:
            return [change]
        if _name(old) == _name(new):
            return [change]  # only a third run lacks it
        detail = f"{_name(new)} ({seconds(_total(new))}) in place of {_name(old)} ({seconds(_total(old))})"
        return [replace(change, cause="replacement", detail=detail)]

    def _unshared_functions(self, group: Group, path: int, rows: Ints) -> _Functions:
        """Return the group's own functions that count in a shared path."""
        functions: _Functions = {}
        for run in group.runs:
            tree = run.source.run.tree
            for own_path, times in _unshared_paths(run, path, self._pair.ranks_of(run, rows)).items():
                if not self._pair.alignment.by_rank:
                    times = times.mean(keepdims=True)
                function = _Function(tuple(tree.path(own_path)), tree.name(own_path))
                functions[function] = functions.get(function, 0.0) + times / len(group.runs)
        return functions


def _total(functions: _Functions) -> float:
    return sum(float(times.mean()) for times in functions.values())


def _name(functions: _Functions) -> str:
    costliest = max(functions, key=lambda function: functions[function].sum())
    return f"{costliest.name} and others" if len(functions) > 1 else costliest.name


def _in_function(function: _Function, rows: Ints, times: Floats, is_new: bool) -> Change:
    """Return the change that a new or removed function makes on the rows that call it."""
    callers = times >= thresholds.CALLER_SHARE * times.max()
    time = float(times[callers].mean())
    old = 0.0 if is_new else time
    new = time if is_new else 0.0
    return Change(list(function.path), function.name, rows[callers], old, new, "function")


def _unshared_paths(run: AlignedRun, path: int, ranks: Ints) -> dict[int, Floats]:
    """Return the run's own paths that count in a shared one, with their seconds on each of these ranks.

    One that calls others stands for them all, unless one of those has nearly all the time.
    """
    source = run.source
    own_paths = np.flatnonzero(run.unshared & (run.shared_paths == path))
    if not len(own_paths):
        return {}
    outermost: dict[int, int] = {}
    subtrees: dict[int, list[int]] = defaultdict(list)
    for own in own_paths.tolist():
        outermost[own] = outermost.get(int(source.run.tree.parents[own]), own)
        subtrees[outermost[own]].append(own)

    labels = source.result.labels[ranks]
    times = source.by_cluster("seconds")
    sizes = np.bincount(labels, minlength=len(times))
    found = {}
    for root, subtree in subtrees.items():
        totals = sizes @ times[:, subtree]
        if not totals.any():
            continue
        has_main_callee = totals.max() >= thresholds.MAIN_CALLEE_SHARE * totals.sum()
        named = subtree[totals.argmax()] if has_main_callee else root
        found[named] = times[:, subtree].sum(axis=1)[labels]
    return found


def _is_probed(run: AlignedRun) -> bool:
    latency = run.source.result.annotations.get("latency")
    return latency is not None and latency.get("pair") == "probe"


def _memory_counts(run: AlignedRun) -> Floats:
    """Return the mean rank's memory requests, and the time that they took, as [2, clusters, paths]."""
    counts = np.zeros((2, *run.cluster_seconds.shape))
    for cluster in run.source.result.clusters:
        for row in cluster.annotations.get("latency", ()):
            latency = row["cycles"] or row["ns"]
            if latency:
                requests = row["requests"] / len(cluster.ranks)
                counts[:, cluster.id, run.shared_paths[row["path_id"]]] += (requests, requests * latency)
    return counts
