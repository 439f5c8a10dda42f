"""Computes POP's efficiencies from the times of all ranks: co-design.pop-coe.eu/metrics.

Parallel efficiency is the mean useful time over the runtime. It is the product of load balance and
communication efficiency, and where they apply, of factors for threads, GPUs and file I/O. The figures
describe the program, so the estimated overhead of the measurement is taken out first.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from scorep_sigclust.analyses.efficiency.devices import device_efficiency, used_devices
from scorep_sigclust.analyses.efficiency.thresholds import NOTABLE_COMMUNICATION, NOTABLE_STARTUP, UNEVEN_GAPS
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.breakdown import Breakdown, break_down, recorded_times
from scorep_sigclust.model.budget import Budget, overhead_delay, rank_overheads, time_budget
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import name_ranks, percent, seconds

FIGURES = ("load_balance", "communication", "parallel")
NETWORK_FIGURES = ("serialisation", "transfer")  # their product is the communication efficiency
ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Efficiency:
    """The efficiencies of a run."""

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
    """Return the `efficiency` block. Its figures are None, with a `reason`, where useful time is not known.

    `ideal` is the length of the window on a network that takes no time.
    Without a `breakdown`, no waits are known.
    """
    budget = time_budget(run)
    threads = np.flatnonzero(np.array(run.system.location_kinds) == "thread")
    reason = _why_unknown(run, budget, threads)
    if reason:
        model = "multiplicative" if len(threads) > run.rank_count else "mpi"
        return {**dict.fromkeys((*FIGURES, *NETWORK_FIGURES)), "model": model, "reason": reason}

    loads = _Loads(run, breakdown or break_down(run))
    _, window = recorded_times(run)
    runtime = window if run.focus else max(window, float(budget.whole_run[threads].max()))
    helpers = len(threads) - len(np.union1d(loads.workers, budget.main_threads))
    block: dict[str, Any] = {
        **loads.figures(runtime, ideal),
        "model": "multiplicative" if loads.is_hybrid else "mpi",
        "useful_mean": loads.useful_mean,
        "useful_max": loads.useful_max,
        "busiest_rank": int(run.system.location_ranks[loads.busiest_worker]),
        "without_startup": loads.figures(window, ideal),
        "notes": list(_notes(run, budget, helpers)),
    }
    # What a region launches lies in no call path of that region.
    if used_devices(run) and not (run.focus and run.focus.region):
        block["gpu"] = device_efficiency(run, budget, window)
    return block


class _Loads:
    """The times of the workers, from which the figures follow for any runtime.

    POP counts the time that a host gives to its GPUs as load, and rates it apart as offload.
    """

    def __init__(self, run: Run, breakdown: Breakdown) -> None:
        budget = time_budget(run)
        masters = budget.main_threads
        computation = breakdown.by_location["computation"]
        io = breakdown.by_location["io"]
        workers = np.flatnonzero(breakdown.weights)
        loads = (computation + budget.offload)[workers]
        self.workers = workers
        self.busiest_worker = workers[loads.argmax()]
        self.is_hybrid = not np.isin(workers, masters).all()
        self.useful_mean = float(computation[workers].sum() / breakdown.weights.sum())
        self.useful_max = float(computation[workers].max())
        self._mean = float(loads.sum() / breakdown.weights.sum())
        self._longest = max(float(loads.max()), self._mean)
        self._overhead = overhead_delay(run)
        self._has_offload = bool(budget.offload[workers].any())
        self._has_io = bool(budget.io.any() or io.any())

        recorded, _ = recorded_times(run)
        outside_mpi = (recorded - budget.mpi - budget.io - breakdown.blocked)[masters]
        self._outside_mpi = (outside_mpi - rank_overheads(run)).clip(0)

        # The I/O factor is how much file calls add to the longest load. The other factors are of the rest.
        if self.is_hybrid:
            longest = max(self._longest, float(self._outside_mpi.max()))
            with_io = self._outside_mpi + io[masters]
        else:
            longest = self._longest
            with_io = loads + io[workers]
        self._io_factor = longest / max(float(with_io.max()), longest)

    def figures(self, runtime: float, ideal: float | None) -> dict[str, Any]:
        """Return the efficiencies for this runtime. `ideal` is that on a network that takes no time."""
        length = runtime - self._overhead
        if ideal is not None:
            ideal -= self._overhead
        without_io = length * self._io_factor
        figures = _figures(self._mean, self._longest, without_io)
        if self.is_hybrid and self._outside_mpi.max() > 0:
            mpi = _figures(float(self._outside_mpi.mean()), float(self._outside_mpi.max()), without_io)
            mpi |= _network(mpi["communication"], ideal, length)
            figures["mpi"] = mpi
            figures["threads"] = {name: figures[name] / mpi[name] for name in FIGURES}
        if self._has_offload:
            figures["offload"] = self.useful_mean / self._mean
            figures["parallel"] = figures["parallel"] * self.useful_mean / self._mean
        if self._has_io:
            figures["io"] = self._io_factor
            figures["parallel"] *= self._io_factor
        figures |= _network(figures["communication"], ideal, length)
        figures["runtime"] = runtime
        return figures


def _notes(run: Run, budget: Budget, helper_threads: int) -> Iterator[str]:
    if overhead_delay(run):
        yield "The estimated overhead of the measurement is taken out of these figures."
    if budget.unrecorded.any():
        yield "Recording was off for part of the run. The figures describe the rest."
    if helper_threads:
        yield f"Threads that hardly work are no workers: {helper_threads:,} are left out."
    if run.kind == "profile" and budget.openmp.any():
        yield "A profile does not show OpenMP's forks and joins, so they count as useful."


def _network(communication: float, ideal: float | None, runtime: float) -> dict[str, float | None]:
    """Split the communication efficiency into serialisation and transfer."""
    if ideal is None:
        return dict.fromkeys(NETWORK_FIGURES)
    transfer = min(max(ideal / runtime, communication), 1.0)
    return {"serialisation": communication / transfer, "transfer": transfer}


def _figures(mean: float, longest: float, runtime: float) -> dict[str, Any]:
    """Return the three basic efficiencies. Only rounding could take one above 1."""
    return {
        "load_balance": min(mean / longest, 1.0),
        "communication": min(longest / runtime, 1.0),
        "parallel": min(mean / runtime, 1.0),
    }


def _why_unknown(run: Run, budget: Budget, threads: Ints) -> str:
    """Return why the useful time of all ranks is not known, or nothing if it is."""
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
    """Return the factors of the parallel efficiency, by name. Those of MPI go if they say nothing."""
    between_ranks = window.get("mpi", window)
    of_mpi = {"load balance": between_ranks["load_balance"], "communication": between_ranks["communication"]}
    shares = {"threads": window.get("threads", {}).get("parallel"), "offload": window.get("offload")}
    if min(of_mpi.values()) <= 1 - ROUNDING or not any(shares.values()):
        shares = of_mpi | shares
    shares["I/O"] = window.get("io")
    return {name: share for name, share in shares.items() if share is not None}


def headline(efficiency: Mapping[str, Any]) -> str:
    """Return the line with the figures of the window."""
    if efficiency["parallel"] is None:
        return f"not known: {efficiency['reason']}"
    window = efficiency["without_startup"]
    of_mpi = window.get("mpi", window)
    parts = []
    for name, share in factors(window).items():
        part = f"{name} {percent(share)}"
        if name == "communication" and of_mpi.get("transfer") and share < NOTABLE_COMMUNICATION:
            network = " x ".join(f"{figure} {percent(of_mpi[figure])}" for figure in NETWORK_FIGURES)
            part += f" ({network})"
        parts.append(part)
    return f"parallel {percent(window['parallel'])} = {' x '.join(parts)}"


def startup_line(efficiency: Mapping[str, Any]) -> str:
    """Return the line on start-up, or nothing unless a notable part of the run lies outside the window."""
    if efficiency["parallel"] is None:
        return ""
    runtime = efficiency["runtime"]
    window = efficiency["without_startup"]["runtime"]
    if runtime - window < NOTABLE_STARTUP * runtime:
        return ""
    return (
        f"{seconds(runtime - window)} of {seconds(runtime)} are start-up and shutdown; "
        f"the figures here describe the other {seconds(window)}"
    )
