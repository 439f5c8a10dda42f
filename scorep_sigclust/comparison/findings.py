"""The changes between two pools and their effects on the run time, as findings."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from scorep_sigclust.comparison.changes import (
    LARGEST_FACTOR,
    SMALL_CALLS,
    Change,
    Contrast,
    Work,
    accounts_for,
    ratio,
)
from scorep_sigclust.comparison.effects import Effects, find_effects, other_call_times, unnamed_calls
from scorep_sigclust.comparison.leaders import leading_functions
from scorep_sigclust.comparison.roles import ORDINARY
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
_KINDS = ("improvement", "regression")


def find_changes(contrast: Contrast) -> list[Finding]:
    """Those in the direction of the run time come first, and then the largest."""
    effects, least = find_effects(contrast), contrast.noise.least
    moved = [work for work in effects.work if work.has_only_moved]
    findings = []
    if abs(sum(work.effect for work in moved)) >= least:
        findings += [_of_balance(contrast, work) for work in moved if abs(work.effect) >= least]
    for work in effects.work:
        if work not in moved:
            own = list(_of_work(contrast, work, effects.lead))
            if not len(work.paths):
                own = [_with_leaders(contrast, finding, _unnamed_work(contrast, effects)) for finding in own]
            findings += own
    findings += [_of_call(contrast, path, effect) for path, effect in effects.calls.items()]
    findings += [_of_cause(contrast, path, effect) for path, effect in effects.waited_for.items()]
    if effects.other_calls:
        findings.append(_of_other_calls(contrast, effects))
    base, other = contrast.pools
    leading = _KINDS[other.window >= base.window]
    findings.sort(key=lambda one: (one["kind"] != leading, -one["seconds"], -one["rank_seconds"]))
    return findings


def added_seconds(finding: Finding) -> float:
    """Return what a finding adds to the run time. That is negative for an improvement."""
    return float(-finding["seconds"] if finding["kind"] == "improvement" else finding["seconds"])


def signed(step: float) -> str:
    return f"{'-' if step < 0 else '+'}{seconds(abs(step))}"


def _of_work(contrast: Contrast, work: Work, lead: Floats) -> Iterator[Finding]:
    is_felt = abs(work.effect) >= contrast.noise.least
    if not is_felt and not len(work.paths):
        return  # it has neither a name nor an effect
    grew = bool((work.effect if is_felt else work.steps.sum()) > 0)
    changes = [change for change in work.changes if (change.new > change.old) == grew]
    if not changes:
        if is_felt:  # it takes less time and is waited for longer, or the reverse
            yield _of_cause(contrast, int(work.paths[0]) if len(work.paths) else 0, work.effect)
        return
    sizes = np.array([abs(change.new - change.old) for change in changes])
    weights = sizes * [lead[change.ranks].sum() for change in changes]
    if not weights.any():
        weights = sizes
    total = max(work.effect if grew else -work.effect, 0.0)
    for change, share in zip(changes, (weights / weights.sum()).tolist(), strict=True):
        yield _finding(contrast, change, total * share)


def _of_balance(contrast: Contrast, work: Work) -> Finding:
    """Name the ranks that set the run time: those that got the work, or that were relieved of it."""
    steps = work.steps * np.sign(work.effect)
    ranks, first = np.flatnonzero(steps >= steps.max() / 2), work.changes[0]
    old, new = float(work.before[:, ranks].mean()), float(work.after[:, ranks].mean())
    return _finding(contrast, Change(first.path, first.where, ranks, old, new, "balance"), abs(work.effect))


def _of_call(contrast: Contrast, path: int, effect: float) -> Finding:
    before, after = contrast.before, contrast.after

    def means(old: Floats, new: Floats) -> tuple[float, float]:
        return float(old[:, path].mean()), float(new[:, path].mean())

    old, new = means(before.mean, after.mean)
    # Only a replay can tell a slower call from waiting, and only in a call where it finds some.
    is_known = False
    own_old, own_new = means(before.least, after.least)
    if before.waited is not None and after.waited is not None and contrast.tree.mpi[path]:
        is_known = any(means(before.waited, after.waited))
        if is_known:
            own_old, own_new = means(before.mean - before.waited, after.mean - after.waited)
    cause = "speed" if (own_new - own_old) / effect >= (0.5 if is_known else 0.8) else "waiting"
    doubt = f" or {CAUSES['waiting'][effect > 0]}" if cause == "speed" and not is_known else ""
    calls = ratio(*means(before.mean_visits, after.mean_visits))
    if (new > old) != (effect > 0):  # its waiting changed the other way
        old, new = own_old, own_new
    elif contrast.has_equal_split and accounts_for(calls, ratio(old, new)):
        cause, doubt = "calls", ""
    tree = contrast.tree
    change = Change(tree.path(path), tree.name(path), contrast.everyone, old, new, cause, doubt)
    return _finding(contrast, change, abs(effect), grew=effect > 0)


def _of_other_calls(contrast: Contrast, effects: Effects) -> Finding:
    old, new = (float(own.mean()) for own in other_call_times(contrast, effects))
    where, doubt = SMALL_CALLS, f" or {CAUSES['speed'][new > old]}"
    change = Change(contrast.tree.path(0), where, contrast.everyone, old, new, "waiting", doubt)
    finding = _finding(contrast, change, abs(effects.other_calls))
    return _with_leaders(contrast, finding, unnamed_calls(contrast, effects))


def _unnamed_work(contrast: Contrast, effects: Effects) -> Mask:
    paths = contrast.tree.own_work.copy()
    for work in effects.work:
        paths[work.paths] = False
    return paths


def _with_leaders(contrast: Contrast, finding: Finding, paths: Mask) -> Finding:
    """Add where to look, to a finding about those paths together."""
    steps = (contrast.after.mean.mean(axis=0) - contrast.before.mean.mean(axis=0)) * paths
    sign = 1 if finding["kind"] == "regression" else -1
    return finding | {"text": finding["text"] + leading_functions(contrast.tree, sign * steps)}


def _of_cause(contrast: Contrast, path: int, effect: float) -> Finding:
    grew, tree = effect > 0, contrast.tree
    change = Change(tree.path(path), tree.name(path), contrast.everyone, 0.0, 0.0, "waiting")
    finding = _finding(contrast, change, abs(effect), grew)
    result = f"it causes {finding['cause']}, which makes the run {_longer(abs(effect), grew)}"
    return finding | {"factor": None, "text": f"{finding['kind'].capitalize()} in {change.where}: {result}."}


def _finding(contrast: Contrast, change: Change, effect: float, grew: bool | None = None) -> Finding:
    step, factor = change.new - change.old, ratio(change.old, change.new)
    grew = step > 0 if grew is None else grew
    kind, cause, who = _KINDS[grew], CAUSES[change.cause][grew], _who(contrast, change.ranks)
    if change.cause == "function":
        factor, what = math.inf, f"{signed(step)} on {who}, from a {cause}"
    elif change.cause == "replacement":
        factor, what = math.inf, f"{signed(step)} on {who}, from {change.detail}"
    elif 1 / LARGEST_FACTOR < factor < LARGEST_FACTOR:
        what = f"{factor:.2f}x the time ({signed(step)}) on {who}, from {cause}{change.detail}"
    else:
        what = f"{seconds(change.new)} instead of {seconds(change.old)} on {who}, from {cause}{change.detail}"
    text = f"{kind.capitalize()} in {change.where}: {what}."
    if effect < min(contrast.noise.least, abs(step) / 2):
        text += " That hardly changes the run time, which other work sets."
    elif abs(effect - abs(step)) > 0.1 * abs(step):
        text += f" That makes the run {_longer(effect, grew)}."
    other = contrast.pools[1]
    return {
        "kind": kind,
        "run": other.name,
        "path": change.path,
        "ranks": np.sort(contrast.own_ranks(other.sides[0], change.ranks)).tolist(),
        "factor": factor if math.isfinite(factor) else None,
        "seconds": effect,
        "rank_seconds": abs(step),
        "cause": cause,
        "text": text,
    }


def _longer(effect: float, grew: bool) -> str:
    return f"{seconds(effect)} {'longer' if grew else 'shorter'}"


def _who(contrast: Contrast, rows: Ints) -> str:
    if not contrast.lineup.by_rank:
        return "the mean rank"
    base, other = (pool.sides[0] for pool in contrast.pools)
    if len(rows) == other.ranks:
        return "all ranks"
    own, system = np.sort(other.order[rows]), other.source.run.system
    listed, nodes = name_ranks(own.tolist()), np.unique(system.rank_nodes[own])
    if len(own) == 1:
        return listed
    is_whole_nodes = len(nodes) <= 3 and np.isin(system.rank_nodes, nodes).sum() == len(own)
    if is_whole_nodes and len(contrast.pools[1].sides) == 1:  # repeats may have run on other nodes
        return f"{', '.join(system.nodes[node].name for node in nodes)} ({listed})"
    roles = np.array(base.cluster_roles, object)[base.source.result.labels]
    role = roles[rows[0]]
    if role != ORDINARY and np.array_equal(np.flatnonzero(roles == role), np.sort(rows)):
        return f"the {role} ({listed.removeprefix('ranks ')})"
    return listed
