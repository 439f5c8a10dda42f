"""POP efficiencies from all ranks: co-design.pop-coe.eu/metrics."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from scorep_sigclust.analyses.efficiency.devices import device_efficiency, used_devices
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.breakdown import Breakdown, break_down, recorded_times
from scorep_sigclust.model.budget import Budget, overhead_delay, rank_overheads, time_budget
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import name_ranks, percent, seconds

FIGURES = ("load_balance", "communication", "parallel")
NETWORK_FIGURES = ("serialisation", "transfer")  # their product is the communication efficiency
UNEVEN_GAPS = 0.05  # of the runtime: by more than this, ranks did not record the same part of the run
NOTABLE_COMMUNICATION = 0.9  # below this, the terminal shows its factors
NOTABLE_STARTUP = 0.1  # of the runtime


@dataclass(frozen=True, eq=False)
class Efficiency:
    block: dict[str, Any]  # as in clusters.json

    @property
    def known(self) -> bool:
        return self.block["parallel"] is not None

    @property
    def estimated(self) -> bool:
        return self.known and bool(self.block.get("estimated"))


def pop_efficiency(
    run: Run, ideal: float | None = None, breakdown: Breakdown | None = None
) -> dict[str, Any]:
    """The `efficiency` block. Its figures are None, with a `reason`, where useful time is not known.

    `ideal` is the length of the window on a network that takes no time.
    Without a `breakdown`, no waits are known.
    """
    system, budget = run.system, time_budget(run)
    masters = budget.main_threads
    threads = np.flatnonzero(np.array(system.location_kinds) == "thread")
    if reason := _why_unknown(run, budget, threads):
        model = "multiplicative" if len(threads) > run.rank_count else "mpi"
        return {**dict.fromkeys((*FIGURES, *NETWORK_FIGURES)), "model": model, "reason": reason}

    breakdown = breakdown or break_down(run)
    recorded, window = recorded_times(run)
    computation, io = breakdown.by_location["computation"], breakdown.by_location["io"]
    runtime = window if run.focus else max(window, float(budget.whole_run[threads].max()))
    weights = breakdown.weights
    workers = np.flatnonzero(weights)
    hybrid = not np.isin(workers, masters).all()
    useful = float(computation[workers].sum() / weights.sum())
    # POP counts the time that a host gives to its GPUs as load, and rates it apart as offload.
    loads = (computation + budget.offload)[workers]
    load = float(loads.sum() / weights.sum())
    # The figures are the program's, so they are those of a run without the overhead.
    outside_mpi = (
        (recorded - budget.mpi - budget.io - breakdown.blocked)[masters] - rank_overheads(run)
    ).clip(0)
    delay = overhead_delay(run)
    if ideal is not None:
        ideal -= delay

    # The I/O factor is how much file calls add to the longest load. The other factors are of the rest.
    longest = max(float(loads.max()), load, float(outside_mpi.max()) if hybrid else 0.0)
    with_io = outside_mpi + io[masters] if hybrid else loads + io[workers]
    io_factor = longest / max(float(with_io.max()), longest)

    def figures(measured: float) -> dict[str, Any]:
        length = measured - delay
        part: dict[str, Any] = _figures(load, max(float(loads.max()), load), length * io_factor)
        if hybrid and outside_mpi.max() > 0:
            mpi = _figures(float(outside_mpi.mean()), float(outside_mpi.max()), length * io_factor)
            mpi |= _network(mpi["communication"], ideal, length)
            part |= {"mpi": mpi, "threads": {name: part[name] / mpi[name] for name in FIGURES}}
        if budget.offload[workers].any():
            part |= {"offload": useful / load, "parallel": part["parallel"] * useful / load}
        if budget.io.any() or io.any():
            part |= {"io": io_factor, "parallel": part["parallel"] * io_factor}
        return {**part, **_network(part["communication"], ideal, length), "runtime": measured}

    block: dict[str, Any] = {
        **figures(runtime),
        "model": "multiplicative" if hybrid else "mpi",
        "useful_mean": useful,
        "useful_max": float(computation[workers].max()),
        "busiest_rank": int(system.location_ranks[workers[loads.argmax()]]),
        "without_startup": figures(window),
        "notes": [],
    }
    if delay:
        block["notes"].append("The estimated overhead of the measurement is taken out of these figures.")
    if budget.unrecorded.any():
        block["notes"].append("Recording was off for part of the run. The figures describe the rest.")
    if helpers := len(threads) - len(np.union1d(workers, masters)):
        block["notes"].append(f"Threads that hardly work are no workers: {helpers:,} are left out.")
    if run.kind == "profile" and budget.openmp.any():
        block["notes"].append("A profile does not show OpenMP's forks and joins, so they count as useful.")
    # What a region launches lies in no call path of that region.
    if used_devices(run) and not (run.focus and run.focus.region):
        block["gpu"] = device_efficiency(run, budget, window)
    return block


def _network(communication: float, ideal: float | None, runtime: float) -> dict[str, float | None]:
    if ideal is None:
        return dict.fromkeys(NETWORK_FIGURES)
    transfer = min(max(ideal / runtime, communication), 1.0)
    return {"serialisation": communication / transfer, "transfer": transfer}


def _figures(mean: float, most: float, runtime: float) -> dict[str, Any]:
    shares = mean / most, most / runtime, mean / runtime
    return {name: min(share, 1.0) for name, share in zip(FIGURES, shares, strict=True)}  # rounding only


def _why_unknown(run: Run, budget: Budget, threads: Ints) -> str:
    if run.muted:
        return f"{name_ranks(run.muted)} recorded nothing, so the useful time of all ranks is not known"
    if run.damaged:
        return f"{name_ranks(sorted(run.damaged))} could be read only in part"
    masters = run.system.first_location[:-1]
    silent = np.flatnonzero(np.add.reduceat(budget.whole_run + budget.unrecorded, masters) == 0)
    if 0 < len(silent) < run.rank_count:
        return f"{name_ranks(silent.tolist())} recorded no time"
    gaps = budget.unrecorded[masters]
    longer = np.flatnonzero(gaps - gaps.min() > UNEVEN_GAPS * budget.total.max())
    if len(longer):
        return f"recording was off for longer on {name_ranks(longer.tolist())} than on the others"
    if not (budget.useful + budget.offload)[threads].any():
        return "no useful time was recorded"
    return ""


def factors(window: Mapping[str, Any]) -> dict[str, float]:
    """By name. Their product is the parallel efficiency."""
    between_ranks = window.get("mpi", window)
    of_mpi = {"load balance": between_ranks["load_balance"], "communication": between_ranks["communication"]}
    others = {"threads": window.get("threads", {}).get("parallel"), "offload": window.get("offload")}
    without_mpi = min(of_mpi.values()) > 1 - 1e-9 and any(others.values())
    chosen = (others if without_mpi else of_mpi | others) | {"I/O": window.get("io")}
    return {name: share for name, share in chosen.items() if share is not None}


def headline(efficiency: Mapping[str, Any]) -> str:
    """The figures of the window."""
    if efficiency["parallel"] is None:
        return f"not known: {efficiency['reason']}"
    window = efficiency["without_startup"]
    parts = {name: percent(share) for name, share in factors(window).items()}
    of_mpi = window.get("mpi", window)
    if (
        "communication" in parts
        and of_mpi.get("transfer")
        and of_mpi["communication"] < NOTABLE_COMMUNICATION
    ):
        parts["communication"] += (
            f" ({' x '.join(f'{name} {percent(of_mpi[name])}' for name in NETWORK_FIGURES)})"
        )
    return f"parallel {percent(window['parallel'])} = {' x '.join(map(' '.join, parts.items()))}"


def startup_line(efficiency: Mapping[str, Any]) -> str:
    """Empty unless a notable part of the run lies outside the window."""
    if efficiency["parallel"] is None:
        return ""
    runtime, window = efficiency["runtime"], efficiency["without_startup"]["runtime"]
    if runtime - window < NOTABLE_STARTUP * runtime:
        return ""
    return (
        f"{seconds(runtime - window)} of {seconds(runtime)} are start-up and shutdown; "
        f"the figures here describe the other {seconds(window)}"
    )
