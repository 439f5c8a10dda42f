"""Registers the `efficiency` plugin: the breakdown, hot spots, POP efficiencies, and remedies for losses."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.analyses.efficiency.devices import device_lines
from scorep_sigclust.analyses.efficiency.hot_spots import HotSpots, find_hot_spots
from scorep_sigclust.analyses.efficiency.losses import Losses
from scorep_sigclust.analyses.efficiency.pop import Efficiency, headline, pop_efficiency, startup_line
from scorep_sigclust.analyses.efficiency.section import efficiency_section, hot_spot_section
from scorep_sigclust.analyses.efficiency.thresholds import ALL_COMPUTATION
from scorep_sigclust.model.blame import Blame
from scorep_sigclust.model.breakdown import Breakdown, break_down
from scorep_sigclust.model.findings import NOT_JUDGED, Finding
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.model.run import Run, once_per_run
from scorep_sigclust.model.table import Table
from scorep_sigclust.model.wait_sums import Waits
from scorep_sigclust.model.waiting import Waiting
from scorep_sigclust.plugin import Analysis, Context, Offer, hookimpl
from scorep_sigclust.text import seconds

ESTIMATED = "Estimated from the representatives. The busiest rank may be muted, so load balance may be lower."
SKEWED = "Estimated from the representatives, since recording has made them slower than the other ranks."


@hookimpl
def sigclust_analyses() -> Iterator[Analysis]:
    yield Analysis(
        "breakdown", "where every second of the window goes", _break_down, Breakdown, after=(Waits,)
    )
    yield Analysis("hot-spots", "the time of each function", _hot_spots, HotSpots, (Breakdown,))
    about = "POP load balance, communication and parallel efficiency"
    yield Analysis("efficiency", about, _rate, Efficiency, (Breakdown,), after=(Waiting,))


@hookimpl
def sigclust_findings() -> Iterator[Offer]:
    yield Offer("losses", "a remedy for each loss of parallel efficiency", _findings, (Efficiency,))


@hookimpl
def sigclust_summaries() -> Iterator[Offer]:
    yield Offer("hot-spots", "the costliest functions", _hot_spot_summary, (HotSpots,), order=69)
    yield Offer("efficiency", "the breakdown and the efficiencies", _summary, (Efficiency,), order=70)


@hookimpl
def sigclust_tables() -> Iterator[Offer]:
    yield Offer("hot_spots", "a row per function", _hot_spot_table, (HotSpots,), order=14)


@hookimpl
def sigclust_sections() -> Iterator[Offer]:
    yield Offer("hot-spots", "Hot spots", hot_spot_section, (HotSpots,), order=3)
    yield Offer("efficiency", "POP efficiencies", efficiency_section, (Efficiency,), order=60)


def _break_down(result: Result, context: Context) -> Breakdown:
    return break_down(result.run, result.products.find(Waits))


def _hot_spots(result: Result, context: Context) -> HotSpots:
    return find_hot_spots(result.run, result.products[Breakdown])


def _hot_spot_summary(result: Result, context: Context) -> Summary:
    hot_spots = result.products[HotSpots]
    line = str(hot_spots)
    return Summary({"Hot spots": line} if line else {}, {"hot_spots": hot_spots.entries()})


def _hot_spot_table(result: Result, context: Context) -> Table:
    return result.products[HotSpots].table()


def _rate(result: Result, context: Context) -> Efficiency:
    """Return the efficiencies. Those of a second run are measured if they can be, and else estimated."""
    estimate = result.run.estimate
    waiting = result.products.find(Waiting)
    in_region = result.run.focus and result.run.focus.region  # the replay times only the whole window
    ideal = waiting.ideal_seconds if waiting and not in_region else None
    if not estimate or not estimate.recorded:
        block = pop_efficiency(result.run, ideal, result.products[Breakdown])
        if waiting and waiting.why_no_ideal and "reason" not in block:
            block["network_reason"] = waiting.why_no_ideal
            block["notes"].append(f"Serialisation and transfer are not known: {waiting.why_no_ideal}.")
        return Efficiency(block)
    recorded = estimate.recorded
    if not recorded.muted and not estimate.is_skewed:  # a filtered rank still shows its time outside MPI
        return Efficiency({**pop_efficiency(recorded, ideal), "estimated": False})
    block = pop_efficiency(result.run)
    note = ESTIMATED if recorded.muted else SKEWED
    return Efficiency({**block, "estimated": True, "notes": [*block.get("notes", []), note]})


def _findings(result: Result, context: Context) -> Iterator[Finding]:
    efficiency = result.products[Efficiency]
    blame = result.products.find(Blame)
    if not efficiency.known:
        return
    losses = Losses(result, efficiency.block, blame if blame and blame.is_trusted else None)
    yield from losses.within_ranks()
    if _has_fine_times(result.run):
        yield from losses.between_ranks()
    yield from losses.hot_spots()


def _not_judged(run: Run, efficiency: Efficiency) -> str:
    """Return which losses `_findings` does not look for, and why."""
    if not efficiency.known:
        return "imbalance, communication and threads, since the efficiency is not known"
    if not _has_fine_times(run):
        return "imbalance and communication, since the times are too coarse for these MPI calls"
    return ""


def _has_fine_times(run: Run) -> bool:
    return not run.time_error or run.supports_waits(_typical_mpi_call(run))


@once_per_run
def _typical_mpi_call(run: Run) -> float:
    """Return the mean length of an MPI call, with each call path weighted by its time."""
    times, visits = np.zeros((2, int(run.tree.mpi.sum())))
    for slab in run.window.slabs():
        times += slab.values("time")[:, run.tree.mpi].sum(axis=0)
        visits += slab.values("visits")[:, run.tree.mpi].sum(axis=0)
    return float(np.average(times / visits.clip(1), weights=times)) if times.any() else 0.0


def _summary(result: Result, context: Context) -> Summary:
    efficiency = result.products[Efficiency]
    breakdown = result.products[Breakdown]
    rank_count = result.run.rank_count
    block = efficiency.block
    lines = {}
    if str(breakdown):
        lines["Breakdown"] = f"{seconds(breakdown.window)}: {breakdown}"
    if rank_count > 1 or breakdown.share("computation") < ALL_COMPUTATION:
        lines["Efficiency"] = _efficiency_line(efficiency, result.run)
    if "gpu" in block:
        lines |= device_lines(block["gpu"], rank_count)
    startup = startup_line(block)
    if startup:
        lines["Start-up"] = startup
    not_judged = _not_judged(result.run, efficiency)
    if not_judged:
        lines[NOT_JUDGED] = not_judged
    return Summary(lines, {"breakdown": breakdown.seconds, "efficiency": block})


def _efficiency_line(efficiency: Efficiency, run: Run) -> str:
    line = headline(efficiency.block)
    if efficiency.known and run.window.overhead:
        line = f"without the overhead, {line}"
    if efficiency.estimated:
        line = f"estimated: {line}"
    return line
