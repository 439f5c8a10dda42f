"""POP efficiencies from all ranks: co-design.pop-coe.eu/metrics."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from scorep_sigclust.model.definitions import Array
from scorep_sigclust.model.ranks import name_ranks
from scorep_sigclust.model.run import Run
from scorep_sigclust.report.budget import Budget, time_budget
from scorep_sigclust.report.text import percent

FIGURES = ("load_balance", "communication", "parallel")
UNEVEN_GAPS = 0.05  # of the runtime: by more than this, ranks did not record the same part of the run
NOTABLE_STARTUP = 0.1  # of the runtime


def pop_efficiency(run: Run) -> dict[str, Any]:
    """The `efficiency` block. Its figures are None, with a `reason`, where useful time is not known."""
    system, budget = run.system, time_budget(run)
    masters = system.first_location[:-1]
    kinds = np.array(system.location_kinds)
    threads, streams = np.flatnonzero(kinds == "thread"), np.flatnonzero(kinds == "gpu")
    hybrid = len(threads) > run.rank_count
    model = "multiplicative" if hybrid else "mpi"
    if reason := _why_unknown(run, budget, threads):
        return {**dict.fromkeys(FIGURES), "model": model, "reason": reason}

    recorded = budget.total - budget.unrecorded
    useful, runtime = budget.useful[threads], float(recorded[threads].max())
    working = max(float((recorded - budget.startup)[threads].max()), float(useful.max()))
    block: dict[str, Any] = {
        **_figures(useful, runtime),
        "model": model,
        "runtime": runtime,
        "useful_mean": float(useful.mean()),
        "useful_max": float(useful.max()),
        "busiest_rank": int(system.location_ranks[threads[useful.argmax()]]),
        "without_startup": {**_figures(useful, working), "runtime": working},
    }
    outside_mpi = (recorded - budget.mpi)[masters]
    if hybrid and outside_mpi.max() > 0:
        block["mpi"] = _figures(outside_mpi, runtime)
        block["threads"] = {name: block[name] / block["mpi"][name] for name in FIGURES}
    if len(streams):
        block["gpu"] = {"streams": len(streams), "busy": float(budget.useful[streams].mean() / runtime)}
    block["notes"] = _notes(run, budget)
    return block


def _figures(useful: Array, runtime: float) -> dict[str, float]:
    mean, most = float(useful.mean()), float(useful.max())
    shares = mean / most, most / runtime, mean / runtime
    return {name: min(share, 1.0) for name, share in zip(FIGURES, shares, strict=True)}  # rounding only


def _why_unknown(run: Run, budget: Budget, threads: Array) -> str:
    if run.muted:
        return f"{name_ranks(run.muted)} recorded nothing, so the useful time of all ranks is not known"
    if run.damaged:
        return f"{name_ranks(sorted(run.damaged))} could be read only in part"
    masters = run.system.first_location[:-1]
    silent = np.flatnonzero(np.add.reduceat(budget.total, masters) == 0)
    if 0 < len(silent) < run.rank_count:
        return f"{name_ranks(silent.tolist())} recorded no time"
    gaps = budget.unrecorded[masters]
    longer = np.flatnonzero(gaps - gaps.min() > UNEVEN_GAPS * budget.total.max())
    if len(longer):
        return f"recording was off for longer on {name_ranks(longer.tolist())} than on the others"
    if not budget.useful[threads].any():
        return "no useful time was recorded"
    return ""


def _notes(run: Run, budget: Budget) -> list[str]:
    notes = []
    if budget.unrecorded.any():
        notes.append("Recording was off for part of the run. The figures describe only the recorded part.")
    if any(region.paradigm == "pthread" for region in run.tree.regions):
        notes.append("Every POSIX thread counts as a worker for the whole run, however briefly it lived.")
    return notes


def startup_share(efficiency: Mapping[str, Any]) -> float:
    if "without_startup" not in efficiency:
        return 0.0
    return float(1 - efficiency["without_startup"]["runtime"] / efficiency["runtime"])


def headline(efficiency: Mapping[str, Any]) -> str:
    if efficiency["parallel"] is None:
        return f"not known: {efficiency['reason']}"
    balance, communication, parallel = (percent(efficiency[name]) for name in FIGURES)
    remarks = []
    if efficiency["model"] == "multiplicative":
        remarks.append("all threads, POP's multiplicative model")
    if "gpu" in efficiency:
        remarks.append("GPU streams left out")
    if startup_share(efficiency) >= NOTABLE_STARTUP:
        remarks.append(f"parallel {percent(efficiency['without_startup']['parallel'])} without start-up")
    line = f"parallel {parallel} = load balance {balance} x communication {communication}"
    return f"{line} ({'; '.join(remarks)})" if remarks else line
