"""Put the changes between two groups, and their effects on the run time, into findings."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from scorep_sigclust.comparison import thresholds
from scorep_sigclust.comparison.causes import Change
from scorep_sigclust.comparison.changes import SMALL_CALLS, Work
from scorep_sigclust.comparison.effects import (
    Effects,
    find_effects,
    other_call_times,
    unnamed_calls,
    unnamed_work,
)
from scorep_sigclust.comparison.leaders import leading_functions
from scorep_sigclust.comparison.roles import ORDINARY
from scorep_sigclust.comparison.sizes import accounts_for, is_readable, most_affected, ratio
from scorep_sigclust.comparison.times import Pair
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.text import name_ranks, seconds

Finding = dict[str, Any]

# What is said of an improvement, and of a regression.
CAUSES = {
    "calls": ("fewer calls", "more calls"),
    "latency": ("lower memory latency", "higher memory latency"),
    "speed": ("faster calls", "slower calls"),
    "balance": ("better balance", "worse balance"),
    "waiting": ("less waiting", "more waiting"),
    "flushes": ("fewer buffer flushes", "more buffer flushes"),
    "function": ("removed function", "new function"),
    "replacement": ("replaced function", "replaced function"),
}
_MOST_NAMED_NODES = 3


def find_changes(pair: Pair) -> list[Finding]:
    """Return the findings: first those in the direction of the run time, and among them the largest."""
    effects = find_effects(pair)
    least = pair.noise.least
    moved = [work for work in effects.work if work.has_only_moved]
    findings = []
    if abs(sum(work.effect for work in moved)) >= least:
        findings += [_of_balance(pair, work) for work in moved if abs(work.effect) >= least]
    for work in effects.work:
        if work in moved:
            continue
        for finding in _of_work(pair, work, effects.leading_shares):
            if not len(work.paths):
                _add_leaders(pair, finding, unnamed_work(pair, effects))
            findings.append(finding)
    findings += [_of_call(pair, path, effect) for path, effect in effects.calls.items()]
    findings += [_of_caused_waiting(pair, path, effect) for path, effect in effects.waited_for.items()]
    if effects.other_calls:
        findings.append(_of_other_calls(pair, effects))
    direction = _kind(pair.other.window >= pair.base.window)
    findings.sort(key=lambda one: (one["kind"] != direction, -one["seconds"], -one["rank_seconds"]))
    return findings


def added_seconds(finding: Finding) -> float:
    """Return what a finding adds to the run time. That is negative for an improvement."""
    return float(-finding["seconds"] if finding["kind"] == "improvement" else finding["seconds"])


def signed_seconds(step: float) -> str:
    """Format seconds with a plus or a minus."""
    return f"{'-' if step < 0 else '+'}{seconds(abs(step))}"


def _of_work(pair: Pair, work: Work, leading_shares: Floats) -> list[Finding]:
    """Describe the changes that go in the direction of the work's effect, and divide it among them."""
    has_effect = abs(work.effect) >= pair.noise.least
    if not has_effect and not len(work.paths):
        return []  # it has neither a name nor an effect
    grew = bool(work.effect > 0 if has_effect else work.steps.sum() > 0)
    changes = [change for change in work.changes if (change.new > change.old) == grew]
    if not changes:
        if not has_effect:
            return []
        # It takes less time and is waited for longer, or the reverse.
        path = int(work.paths[0]) if len(work.paths) else 0
        return [_of_caused_waiting(pair, path, work.effect)]
    sizes = np.array([abs(change.new - change.old) for change in changes])
    weights = sizes * [leading_shares[change.rows].sum() for change in changes]
    if not weights.any():
        weights = sizes
    total = max(work.effect if grew else -work.effect, 0.0)
    shares = (weights / weights.sum()).tolist()
    return [_finding(pair, change, total * share) for change, share in zip(changes, shares, strict=True)]


def _of_balance(pair: Pair, work: Work) -> Finding:
    """Describe work that moved. It names the ranks that got the work, or that were relieved of it."""
    rows = most_affected(work.steps * np.sign(work.effect))
    old, new = work.mean_seconds(rows)
    first = work.changes[0]
    return _finding(pair, Change(first.path, first.where, rows, old, new, "balance"), abs(work.effect))


def _of_call(pair: Pair, path: int, effect: float) -> Finding:
    """Describe a call of MPI or a runtime, and say whether it was made more often, was slower, or waited."""
    grew = effect > 0
    old, new = _means(pair.before.mean, pair.after.mean, path)
    replayed = _seconds_without_waiting(pair, path)
    # Without a replay, the rank that has least is taken not to have waited.
    own_old, own_new = replayed or _means(pair.before.least, pair.after.least, path)
    needed_share = thresholds.CAUSE_SHARE if replayed else thresholds.UNREPLAYED_CAUSE_SHARE
    cause = "speed" if (own_new - own_old) / effect >= needed_share else "waiting"

    calls = ratio(*_means(pair.before.mean_visits, pair.after.mean_visits, path))
    if (new > old) != grew:  # its waiting changed the other way
        old = own_old
        new = own_new
    elif pair.has_equal_resources and accounts_for(calls, ratio(old, new)):
        cause = "calls"
    doubt = f" or {CAUSES['waiting'][grew]}" if cause == "speed" and not replayed else ""
    change = Change(pair.tree.path(path), pair.tree.name(path), pair.all_rows, old, new, cause, doubt)
    return _finding(pair, change, abs(effect), grew)


def _seconds_without_waiting(pair: Pair, path: int) -> tuple[float, float] | None:
    """Return a call's time less its waiting, before and after, if a replay found any waiting in it."""
    before = pair.before
    after = pair.after
    if before.waited is None or after.waited is None or not pair.tree.mpi[path]:
        return None
    if not any(_means(before.waited, after.waited, path)):
        return None
    return _means(before.mean - before.waited, after.mean - after.waited, path)


def _means(before: Floats, after: Floats, path: int) -> tuple[float, float]:
    return float(before[:, path].mean()), float(after[:, path].mean())


def _of_other_calls(pair: Pair, effects: Effects) -> Finding:
    """Describe the calls that are too small to be named, all together."""
    before, after = other_call_times(pair, effects)
    old = float(before.mean())
    new = float(after.mean())
    doubt = f" or {CAUSES['speed'][new > old]}"
    change = Change(pair.tree.path(0), SMALL_CALLS, pair.all_rows, old, new, "waiting", doubt)
    finding = _finding(pair, change, abs(effects.other_calls))
    _add_leaders(pair, finding, unnamed_calls(pair, effects))
    return finding


def _add_leaders(pair: Pair, finding: Finding, paths: Mask) -> None:
    """Say where to look, in a finding about those paths together."""
    steps = (pair.after.mean.mean(axis=0) - pair.before.mean.mean(axis=0)) * paths
    sign = 1 if finding["kind"] == "regression" else -1
    finding["text"] += leading_functions(pair.tree, sign * steps)


def _of_caused_waiting(pair: Pair, path: int, effect: float) -> Finding:
    """Describe a call path that makes others wait more, or less, though its own time does not show it."""
    grew = effect > 0
    change = Change(pair.tree.path(path), pair.tree.name(path), pair.all_rows, 0.0, 0.0, "waiting")
    finding = _finding(pair, change, abs(effect), grew)
    finding["factor"] = None
    finding["text"] = (
        f"{finding['kind'].capitalize()} in {change.where}: it causes {finding['cause']}, "
        f"which makes the run {_longer_or_shorter(abs(effect), grew)}."
    )
    return finding


def _finding(pair: Pair, change: Change, effect: float, grew: bool | None = None) -> Finding:
    """Make the finding for a change. `effect` is not negative, and `grew` is its direction."""
    step = change.new - change.old
    if grew is None:
        grew = step > 0
    factor = math.inf if change.cause in ("function", "replacement") else ratio(change.old, change.new)
    cause = CAUSES[change.cause][grew]
    what = _describe_change(change, cause, _describe_ranks(pair, change.rows))
    text = f"{_kind(grew).capitalize()} in {change.where}: {what}."
    if effect < min(pair.noise.least, thresholds.HIDDEN_EFFECT * abs(step)):
        text += " That hardly changes the run time, which other work sets."
    elif abs(effect - abs(step)) > thresholds.SAME_EFFECT * abs(step):
        text += f" That makes the run {_longer_or_shorter(effect, grew)}."
    return {
        "kind": _kind(grew),
        "run": pair.other.name,
        "path": change.path,
        "ranks": np.sort(pair.ranks_of(pair.other.runs[0], change.rows)).tolist(),
        "factor": factor if math.isfinite(factor) else None,
        "seconds": effect,
        "rank_seconds": abs(step),
        "cause": cause,
        "text": text,
    }


def _kind(grew: bool) -> str:
    return "regression" if grew else "improvement"


def _longer_or_shorter(effect: float, grew: bool) -> str:
    return f"{seconds(effect)} {'longer' if grew else 'shorter'}"


def _describe_change(change: Change, cause: str, who: str) -> str:
    step = signed_seconds(change.new - change.old)
    if change.cause == "function":
        return f"{step} on {who}, from a {cause}"
    if change.cause == "replacement":
        return f"{step} on {who}, from {change.detail}"
    factor = ratio(change.old, change.new)
    if is_readable(factor):
        return f"{factor:.2f}x the time ({step}) on {who}, from {cause}{change.detail}"
    return f"{seconds(change.new)} instead of {seconds(change.old)} on {who}, from {cause}{change.detail}"


def _describe_ranks(pair: Pair, rows: Ints) -> str:
    """Name the ranks of these rows, by their nodes or their role if they are exactly those."""
    if not pair.alignment.by_rank:
        return "the mean rank"
    other = pair.other.runs[0]
    if len(rows) == other.rank_count:
        return "all ranks"
    ranks = np.sort(other.counterparts[rows])
    listed = name_ranks(ranks.tolist())
    if len(ranks) == 1:
        return listed

    system = other.source.run.system
    nodes = np.unique(system.rank_nodes[ranks])
    are_whole_nodes = np.isin(system.rank_nodes, nodes).sum() == len(ranks)
    is_single_run = len(pair.other.runs) == 1  # repeats may have run on other nodes
    if are_whole_nodes and is_single_run and len(nodes) <= _MOST_NAMED_NODES:
        return f"{', '.join(system.nodes[node].name for node in nodes)} ({listed})"

    base = pair.base.runs[0]
    roles = np.array(base.cluster_roles, object)[base.source.result.labels]
    role = roles[rows[0]]
    if role != ORDINARY and np.array_equal(np.flatnonzero(roles == role), np.sort(rows)):
        return f"the {role} ({listed.removeprefix('ranks ')})"
    return listed
