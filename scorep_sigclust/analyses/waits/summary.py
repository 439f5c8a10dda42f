"""The waits on the terminal, in clusters.json and as tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from scorep_sigclust.analyses.waits.clocks import LONG_SECONDS
from scorep_sigclust.analyses.waits.trust import analysed_share, unfollowed_calls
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

MOST_NAMED, LEAST_NAMED = 3, 0.05  # kinds in a line, and the least share of one
LEAST_WAITING = 0.01  # of the time: below this, its kinds are not worth a line
NOTABLE_WAITING = 0.05  # likewise, for its cause


def summarise(result: Result, context: Context) -> Summary:
    run, waits = result.run, result.products.find(Waits)
    if not waits:
        return Summary(annotations={"waits": None})
    blame, lines = result.products[Blame], {}
    if coverage := coverage_line(waits, run):
        lines["Coverage"] = coverage
    if blame.breakdown.share("waiting") >= LEAST_WAITING:
        lines["Waits"] = _waiting_line(blame.breakdown, waits, run)
    is_notable = blame.is_trusted and blame.causes and blame.breakdown.share("waiting") >= NOTABLE_WAITING
    if is_notable and not result.findings:
        lines["Cause"] = _cause_line(blame.causes[0], waits, run)
    return Summary(lines, {"waits": _block(waits, blame, run)}, warnings=list(_warnings(waits, run)))


def _cause_line(cause: Cause, waits: Waits, run: Run) -> str:
    is_own_work = run.tree.useful[cause.path] or io_paths(run)[cause.path]
    late = "late" if is_own_work else "held up"
    who = f"{'threads of ' * cause.is_among_threads}{name_ranks(cause.ranks)}"
    share = percent(min(cause.seconds / waits.seconds, 1))
    return f"{share} of all waiting is for {who}, {late} in {path_name(run, cause.path)}"


def _waiting_line(breakdown: Breakdown, waits: Waits, run: Run) -> str:
    """Divide the breakdown's share of waiting by kind, and name the calls in which it happens."""
    kinds = [
        (own, f"{kind.label[0].lower()}{kind.label[1:]}", _where(kind, waits, run))
        for kind, own in breakdown.waits.items()
    ]
    kinds.append((breakdown.finished, "finished before the last rank", ""))
    return ", ".join(
        f"{label} {percent(own / (breakdown.threads * breakdown.window))}{where}"
        for own, label, where in sorted(kinds, reverse=True)[:MOST_NAMED]
        if own >= LEAST_NAMED * breakdown.total("waiting")
    )


def _where(kind: WaitKind, waits: Waits, run: Run) -> str:
    """Name the function that has most of a kind of wait, if there is one."""
    cells = waits.cells[waits.cells["kind"] == kind]
    times = function_sums(run, np.bincount(cells["path"], cells["inside"], len(run.tree)).astype(float))
    share = times.max() / times.sum()
    if share <= 0.5:
        return ""
    name = function_name(run, function_paths(run, int(times.argmax())))
    return f" (in {name})" if share >= 0.95 else f" (mostly in {name})"


def coverage_line(waits: Waits, run: Run) -> str:
    """Empty if all but a trifle was analysed."""
    run, coverage = (run.estimate and run.estimate.recorded) or run, waits.coverage
    if not coverage or not (coverage.unmatched or run.muted or unfollowed_calls(coverage, run)):
        return ""
    without = f", and none of {name_ranks(run.muted)}" * bool(run.muted)
    return (
        f"{percent(analysed_share(coverage, run))} of the recorded communication could be analysed{without}"
    )


def _warnings(waits: Waits, run: Run) -> Iterator[str]:
    is_whole = waits.coverage and not (run.estimate or run.incomplete or waits.coverage.unaligned)
    if waits.coverage and is_whole and (calls := unfollowed_calls(waits.coverage, run)):
        yield f"{calls}; that time is counted neither as waiting nor as transfer"
    if waits.coverage and (apart := waits.coverage.aligned) > LONG_SECONDS:
        yield (
            f"the clocks of the ranks are up to {seconds(apart)} apart; they were aligned on the "
            "messages and collectives, so the waits are estimates"
        )
    if waits.coverage and (apart := waits.coverage.unaligned):
        yield (
            f"the clocks of the ranks disagree by up to {seconds(apart)} and cannot be aligned, so waits are "
            "missing and the others may be wrong"
        )


def _block(waits: Waits, blame: Blame, run: Run) -> dict[str, Any]:
    coverage = waits.coverage
    return {
        "seconds": waits.seconds,
        "mean_seconds": waits.mean_seconds or None,
        "kinds": {kind.metric: own for kind, own in waits.kinds.items()},
        "clock_violations": coverage and coverage.violations,
        "clock_correction": coverage and coverage.aligned,
        "unmatched": coverage and coverage.unmatched,
        "analysed": coverage and analysed_share(coverage, (run.estimate and run.estimate.recorded) or run),
        "causes": [
            {
                "path": run.tree.path(one.path),
                "ranks": one.ranks,
                "seconds": one.seconds,
                "direct": one.direct,
            }
            for one in blame.causes
        ],
        "critical_path": [
            {
                "path": run.tree.path(path),
                "seconds": float(blame.critical[path]),
                "imbalance": float(blame.imbalance[path]),
            }
            for path in blame.critical_paths
        ],
    }


def wait_table(result: Result, context: Context) -> Table:
    cells = result.products[Waits].cells
    cells = cells[cells["inside"] > 0]
    keys, sums = _summed(_cluster_paths(result, cells) * len(WaitKind) + cells["kind"], [cells["inside"]])
    clusters, paths = np.divmod(keys // len(WaitKind), len(result.run.tree))
    kinds = np.array([kind.metric for kind in WaitKind])[keys % len(WaitKind)]
    return Table({"cluster": clusters, "path": paths, "kind": kinds, "seconds": sums[0]}, result.run.tree)


def cause_table(result: Result, context: Context) -> Table:
    keys: Ints = np.empty(0, np.int64)
    sums: Floats = np.empty((3, 0))
    for cells in result.products[Waits].costs:
        own = caused_by(cells), cells["direct"] + cells["of_threads"], cells["critical_inside"]
        keys, sums = _summed(np.append(keys, _cluster_paths(result, cells)), np.hstack([sums, own]))
    clusters, paths = np.divmod(keys[sums.any(axis=0)], len(result.run.tree))
    columns = zip(("seconds", "direct_seconds", "critical_seconds"), sums[:, sums.any(axis=0)], strict=True)
    return Table({"cluster": clusters, "path": paths, **dict(columns)}, result.run.tree)


def _cluster_paths(result: Result, cells: Rows) -> Ints:
    """One number for the cluster and the call path of each cell."""
    run = result.run
    clusters = result.labels[run.system.location_ranks[cells["location"]]]
    keys: Ints = clusters * len(run.tree) + run.tree.first_variants[cells["path"]]
    return keys


def _summed(keys: Ints, columns: Iterable[Floats]) -> tuple[Ints, Floats]:
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, np.array([np.bincount(places, column, len(distinct)) for column in columns], float)
