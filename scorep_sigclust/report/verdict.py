"""The sentences that the page opens with, and its tables of efficiencies and errors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from scorep_sigclust.model.ranks import name_ranks
from scorep_sigclust.model.result import Result
from scorep_sigclust.report.efficiency import FIGURES, NOTABLE_STARTUP, startup_share
from scorep_sigclust.report.groups import Group
from scorep_sigclust.report.text import count, percent, seconds

ACCEPTABLE = 0.8  # POP's threshold
NOTABLE_ERROR = 0.1
OPEN_FINDINGS, MOST_FINDINGS, LONGEST_LEAD = 6, 50, 100
ERROR_NAMES = {
    "useful_time": "Useful time",
    "time": "All time",
    "visits": "Visits",
    "bytes_sent": "Bytes sent",
}


def findings(result: Result) -> dict[str, list[tuple[str, str]]]:
    """A lead and the rest of the sentence for each. What makes the others doubtful comes first."""
    found = [_sentence(finding) for finding in result.findings[:MOST_FINDINGS]]
    if len(result.findings) > MOST_FINDINGS:
        found.append(("", f"clusters.json has {len(result.findings) - MOST_FINDINGS:,} more."))
    likeness = "Clusters:", _likeness(result) + _doubt(result)
    return {
        "open": [*_health(result), *found[:OPEN_FINDINGS], *_losses(result), likeness],
        "folded": found[OPEN_FINDINGS:],
    }


def _sentence(finding: Mapping[str, Any]) -> tuple[str, str]:
    text = str(finding.get("text") or f"{finding.get('kind')}: {name_ranks(finding.get('ranks', []))}.")
    lead, colon, rest = text.partition(": ")
    return (f"{lead}:", rest) if colon and len(lead) <= LONGEST_LEAD else ("", text)


def _health(result: Result) -> Iterator[tuple[str, str]]:
    run = result.run
    if run.damaged:
        yield "Damaged:", f"the events of {name_ranks(sorted(run.damaged))} were read only up to the damage."
    if run.muted:
        yield "Muted:", f"nothing was recorded on {name_ranks(run.muted)}."


def _losses(result: Result) -> Iterator[tuple[str, str]]:
    efficiency = result.annotations.get("efficiency") or {}
    if efficiency.get("parallel") is None or "busiest_rank" not in efficiency:
        return
    rank, hybrid = efficiency["busiest_rank"], efficiency["model"] == "multiplicative"
    if efficiency["load_balance"] < ACCEPTABLE:
        worker = f"among all threads, one of rank {rank}" if hybrid else f"rank {rank}"
        yield (
            "Imbalance:",
            f"{worker} (cluster {result.labels[rank]}) has the most useful time: "
            f"{seconds(efficiency['useful_max'])} against a mean of {seconds(efficiency['useful_mean'])}. "
            f"Load balance is {percent(efficiency['load_balance'])}.",
        )
    communication = efficiency.get("without_startup", efficiency)["communication"]
    if communication < ACCEPTABLE:
        yield (
            "Waiting:",
            f"start-up aside, even the busiest {'thread' if hybrid else 'rank'} "
            f"computes for only {percent(communication)} of the time.",
        )
    if startup_share(efficiency) >= NOTABLE_STARTUP:
        yield (
            "Start-up:",
            f"MPI_Init and MPI_Finalize take {percent(startup_share(efficiency))} of the run. "
            f"Without them, parallel efficiency is {percent(efficiency['without_startup']['parallel'])}.",
        )


def _likeness(result: Result) -> str:
    ranks, clusters = result.run.rank_count, result.clusters
    if ranks == 1:
        return "the run has one rank, so there is nothing to compare it with."
    if len(clusters) == 1:
        alike = "behave alike" if clusters[0].exact else "were merged into one cluster, although they differ"
        return f"all {ranks:,} ranks {alike}. Rank {clusters[0].representative} stands for them."
    if len(clusters) == ranks:
        classes = result.run.classes.get(result.signature)
        if classes is None or classes.max() + 1 < ranks:
            return f"each of the {ranks:,} ranks is a cluster of its own."
        return f"no two of the {ranks:,} ranks are alike at the signature level {result.signature}."
    largest = max(clusters, key=lambda cluster: len(cluster.ranks))
    return (
        f"the {ranks:,} ranks fall into {len(clusters):,} clusters. The largest, cluster {largest.id}, "
        f"holds {count(len(largest.ranks), 'rank')} ({percent(len(largest.ranks) / ranks)})."
    )


def _doubt(result: Result) -> str:
    error = result.error.get("useful_time", 0.0)
    if error < NOTABLE_ERROR:
        return ""
    return f" The representatives' useful time is off by {percent(error)}; --tolerance divides further."


def key_figures(result: Result) -> list[tuple[str, str, str]]:
    """Value, label and the section that explains it."""
    tiles = [(f"{len(result.kept):,} of {result.run.rank_count:,}", "ranks kept", "clusters")]
    if "useful_time" in result.error:
        tiles.append((percent(result.error["useful_time"]), "useful-time error", "errors"))
    if efficiency := result.annotations.get("efficiency"):
        labels = {"parallel": "parallel efficiency", "load_balance": "load balance"}
        for name, label in {**labels, "communication": "communication efficiency"}.items():
            if efficiency.get(name) is not None:
                tiles.append((percent(efficiency[name]), label + _if_estimated(result), "efficiency"))
    return tiles


def _if_estimated(result: Result) -> str:
    """In a second run that only filtered ranks, the efficiencies are still measured."""
    estimated = result.annotations.get("estimate") and result.annotations["efficiency"].get("estimated", True)
    return " (estimate)" if estimated else ""


def efficiency_view(result: Result) -> dict[str, Any]:
    efficiency = result.annotations.get("efficiency") or {}
    if efficiency.get("parallel") is None:
        return {
            "rows": [],
            "notes": [f"Not known: {efficiency.get('reason', 'the efficiency plugin did not run')}."],
        }
    parts = {
        "Whole run" + _if_estimated(result): efficiency,
        "… its MPI factor": efficiency.get("mpi"),
        "… its thread factor": efficiency.get("threads"),
        "Without start-up": efficiency.get("without_startup"),
    }
    rows = [
        (label, [(percent(part[name]), part[name] < ACCEPTABLE) for name in FIGURES])
        for label, part in parts.items()
        if part
    ]
    return {"rows": rows, "notes": [*_model_notes(efficiency), *efficiency.get("notes", [])]}


def _model_notes(efficiency: Mapping[str, Any]) -> Iterator[str]:
    yield (
        "Load balance is the mean useful time over the highest, and communication efficiency is the highest "
        f"over the runtime. Useful time is outside MPI, the thread runtime and the measurement. "
        f"▼ marks a figure below {percent(ACCEPTABLE)}."
    )
    if efficiency.get("model") == "multiplicative":
        yield (
            "This is a hybrid run, rated by POP's multiplicative model: every thread counts as a worker, "
            "idle or not. The MPI factor takes the master threads' time outside MPI as useful, and the "
            "thread factor is what remains."
        )
    if gpu := efficiency.get("gpu"):
        yield (
            "GPU streams do not count as workers, and waiting for them is not useful time. "
            f"Kernels ran for {percent(gpu['busy'])} of the runtime on {count(gpu['streams'], 'stream')}."
        )
    if "without_startup" in efficiency:
        yield "Start-up is the time in MPI_Init and MPI_Finalize."


def error_view(result: Result, groups: list[Group]) -> dict[str, Any] | None:
    if not result.error:
        return None
    own = [(group, group.cluster.annotations.get("error")) for group in groups if group.cluster]
    return {
        "columns": [ERROR_NAMES.get(name, name) for name in result.error],
        "overall": [percent(share) for share in result.error.values()],
        "rows": [
            (group, [percent(errors[name]) for name in result.error]) for group, errors in own if errors
        ],
    }
