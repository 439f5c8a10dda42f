"""Shows the waits on the terminal, in clusters.json and as tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from scorep_sigclust.analyses.waits.thresholds import (
    LEAST_NAMED_KIND,
    LEAST_WAITING,
    LONG_SECONDS,
    NEARLY_ALL,
    NOTABLE_WAITING,
)
from scorep_sigclust.analyses.waits.trust import analysed_share, recorded_run, unfollowed_calls
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.blame import Blame, Cause
from scorep_sigclust.model.breakdown import Breakdown
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.functions import function_name, function_paths, function_sums, path_name
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.table import Table
from scorep_sigclust.model.wait_sums import Waits, caused_by
from scorep_sigclust.model.waiting import WaitKind
from scorep_sigclust.plugin import Context
from scorep_sigclust.text import name_ranks, percent, seconds

MOST_NAMED_KINDS = 3  # in the `Waits` line


def summarise(result: Result, context: Context) -> Summary:
    """Return the lines for the terminal, the `waits` block of clusters.json, and the warnings."""
    run = result.run
    waits = result.products.find(Waits)
    if not waits:
        return Summary(annotations={"waits": None})
    blame = result.products[Blame]
    share = blame.breakdown.share("waiting")
    lines = {}
    coverage = coverage_line(waits, run)
    if coverage:
        lines["Coverage"] = coverage
    if share >= LEAST_WAITING:
        lines["Waits"] = _waiting_line(blame.breakdown, waits, run)
    if share >= NOTABLE_WAITING and blame.is_trusted and blame.causes and not result.findings:
        lines["Cause"] = _cause_line(blame.causes[0], waits, run)
    return Summary(lines, {"waits": _block(waits, blame, run)}, warnings=list(_warnings(waits, run)))


def _cause_line(cause: Cause, waits: Waits, run: Run) -> str:
    is_own_work = run.tree.useful[cause.path] or io_paths(run)[cause.path]
    late = "late" if is_own_work else "held up"
    who = name_ranks(cause.ranks)
    if cause.is_among_threads:
        who = f"threads of {who}"
    share = percent(min(cause.seconds / waits.seconds, 1))
    return f"{share} of all waiting is for {who}, {late} in {path_name(run, cause.path)}"


def _waiting_line(breakdown: Breakdown, waits: Waits, run: Run) -> str:
    """Divide the breakdown's share of waiting by kind, and name the calls in which it happens."""
    kinds = [(breakdown.finished, "finished before the last rank", "")]
    for kind, waited in breakdown.waits.items():
        label = kind.label[0].lower() + kind.label[1:]
        kinds.append((waited, label, _where(kind, waits, run)))
    parts = []
    for waited, label, where in sorted(kinds, reverse=True)[:MOST_NAMED_KINDS]:
        if waited >= LEAST_NAMED_KIND * breakdown.total("waiting"):
            share = waited / (breakdown.threads * breakdown.window)
            parts.append(f"{label} {percent(share)}{where}")
    return ", ".join(parts)


def _where(kind: WaitKind, waits: Waits, run: Run) -> str:
    """Name the function that has most of a kind of wait, if there is one."""
    cells = waits.cells[waits.cells["kind"] == kind]
    times = function_sums(run, np.bincount(cells["path"], cells["inside"], len(run.tree)).astype(float))
    share = times.max() / times.sum()
    if share <= 1 / 2:
        return ""
    name = function_name(run, function_paths(run, int(times.argmax())))
    return f" (in {name})" if share >= NEARLY_ALL else f" (mostly in {name})"


def coverage_line(waits: Waits, run: Run) -> str:
    """Say how much of the communication was analysed. Return "" if nothing that matters is missing."""
    run = recorded_run(run)
    coverage = waits.coverage
    if not coverage or not (coverage.unmatched or run.muted or unfollowed_calls(coverage, run)):
        return ""
    line = f"{percent(analysed_share(coverage, run))} of the recorded communication could be analysed"
    if run.muted:
        line += f", and none of {name_ranks(run.muted)}"
    return line


def _warnings(waits: Waits, run: Run) -> Iterator[str]:
    coverage = waits.coverage
    if not coverage:
        return
    if not (run.estimate or run.incomplete or coverage.unaligned):
        calls = unfollowed_calls(coverage, run)
        if calls:
            yield f"{calls}; that time is counted neither as waiting nor as transfer"
    if coverage.aligned > LONG_SECONDS:
        yield (
            f"the clocks of the ranks are up to {seconds(coverage.aligned)} apart; they were aligned on the "
            "messages and collectives, so the waits are estimates"
        )
    if coverage.unaligned:
        yield (
            f"the clocks of the ranks disagree by up to {seconds(coverage.unaligned)} and cannot be aligned, "
            "so waits are missing and the others may be wrong"
        )


def _block(waits: Waits, blame: Blame, run: Run) -> dict[str, Any]:
    """Return the `waits` block. A profile has no coverage, so those figures are then null."""
    coverage = waits.coverage
    return {
        "seconds": waits.seconds,
        "mean_seconds": waits.mean_seconds or None,
        "kinds": {kind.metric: waited for kind, waited in waits.kinds.items()},
        "clock_violations": coverage and coverage.violations,
        "clock_correction": coverage and coverage.aligned,
        "unmatched": coverage and coverage.unmatched,
        "analysed": coverage and analysed_share(coverage, recorded_run(run)),
        "causes": [_cause_entry(cause, run) for cause in blame.causes],
        "critical_path": [_critical_entry(path, blame, run) for path in blame.critical_paths],
    }


def _cause_entry(cause: Cause, run: Run) -> dict[str, Any]:
    return {
        "path": run.tree.path(cause.path),
        "ranks": cause.ranks,
        "seconds": cause.seconds,
        "direct": cause.direct,
    }


def _critical_entry(path: int, blame: Blame, run: Run) -> dict[str, Any]:
    return {
        "path": run.tree.path(path),
        "seconds": float(blame.critical[path]),
        "imbalance": float(blame.imbalance[path]),
    }


def wait_table(result: Result, context: Context) -> Table:
    """Return the seconds of waiting per cluster, call path and kind."""
    cells = result.products[Waits].cells
    cells = cells[cells["inside"] > 0]
    keys, sums = _summed(_cluster_paths(result, cells) * len(WaitKind) + cells["kind"], [cells["inside"]])
    cluster_paths, kinds = np.divmod(keys, len(WaitKind))
    clusters, paths = np.divmod(cluster_paths, len(result.run.tree))
    names = np.array([kind.metric for kind in WaitKind])[kinds]
    return Table({"cluster": clusters, "path": paths, "kind": names, "seconds": sums[0]}, result.run.tree)


def cause_table(result: Result, context: Context) -> Table:
    """Return the waiting caused, and the time on the critical path, per cluster and call path."""
    keys: Ints = np.empty(0, np.int64)
    sums: Floats = np.empty((3, 0))
    for cells in result.products[Waits].costs:
        more = [caused_by(cells), cells["direct"] + cells["of_threads"], cells["critical_inside"]]
        keys, sums = _summed(np.append(keys, _cluster_paths(result, cells)), np.hstack([sums, more]))
    has_cost = sums.any(axis=0)
    clusters, paths = np.divmod(keys[has_cost], len(result.run.tree))
    caused, direct, critical = sums[:, has_cost]
    columns = {
        "cluster": clusters,
        "path": paths,
        "seconds": caused,
        "direct_seconds": direct,
        "critical_seconds": critical,
    }
    return Table(columns, result.run.tree)


def _cluster_paths(result: Result, cells: Rows) -> Ints:
    """Return one number for the cluster and the call path of each cell."""
    run = result.run
    clusters = result.labels[run.system.location_ranks[cells["location"]]]
    keys: Ints = clusters * len(run.tree) + run.tree.first_variants[cells["path"]]
    return keys


def _summed(keys: Ints, columns: Iterable[Floats]) -> tuple[Ints, Floats]:
    """Return the distinct keys, and each column's sum for each of them."""
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, np.array([np.bincount(places, column, len(distinct)) for column in columns], float)
