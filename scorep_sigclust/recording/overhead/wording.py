"""Describes the overhead and the filter, on the terminal and in clusters.json."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from scorep_sigclust.model.budget import overhead_delay, rank_overheads, time_budget
from scorep_sigclust.model.changes import Without
from scorep_sigclust.model.findings import Finding, Remedy, Role
from scorep_sigclust.model.overhead import Overhead, program_functions
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.thresholds import LEAST_SAVING
from scorep_sigclust.recording.filter_file import FILTER_NAME
from scorep_sigclust.recording.overhead.advice import FilterAdvice
from scorep_sigclust.recording.overhead.thresholds import MIN_HOT_SPOT_SHARE, MIN_REMOVED_SHARE
from scorep_sigclust.recording.second_run.survey import MAX_MEMORY, memory_setting
from scorep_sigclust.text import byte_size, count, name_ranks, percent, seconds

MOST_FUNCTIONS = 10


def overhead_findings(run: Run, overhead: Overhead, filter_advice: FilterAdvice | None) -> list[Finding]:
    """Return the finding on the overhead, if that lengthens the run notably."""
    delay = overhead_delay(run)
    if delay < LEAST_SAVING * float(time_budget(run).total.max()):
        return []
    by_rank = rank_overheads(run)
    mean = seconds(float(by_rank.mean()))
    if run.estimate:
        by_rank[run.estimate.ranks] = 0
    longest = seconds(by_rank.max())
    amount = f"{longest} in all" if mean == longest else f"{mean} on the mean rank, and up to {longest}"
    ranks = np.flatnonzero(by_rank >= by_rank.max() / 2).tolist()
    where = "" if len(ranks) == run.rank_count else f" on {name_ranks(ranks)}"
    name = run.tree.labels.functions[_most_visited(run, overhead)[0]["function"]]
    text = (
        f"Overhead: Score-P takes about {seconds(overhead.visit_seconds)} per visit to functions such as "
        f"{name}{where}: {amount}. Computation is shown without it, but it distorts waiting."
    )
    action = "Running without Score-P"
    if filter_advice and filter_advice.removed_share >= MIN_REMOVED_SHARE:
        action = f"Recording again with {FILTER_NAME}"
    elif filter_advice:
        text += (
            f" {FILTER_NAME} removes only {percent(filter_advice.removed_share)} of it, "
            "since it keeps callers of MPI or OpenMP, and functions that matter."
        )
    elif run.estimate:
        text += " For a filter, analyse a profile of all ranks."
        action = "Running without it"
    else:
        text += " A filter would lose callers of MPI or OpenMP, or functions that matter."
    return [Finding("overhead", ranks, text, Remedy(action, (Without.OVERHEAD,), delay, Role.FIRST))]


def overhead_lines(run: Run) -> dict[str, str]:
    """Return the line that says why a notable overhead is no finding, if that is so."""
    delay = overhead_delay(run)
    window = float(time_budget(run).total.max())
    if not delay < LEAST_SAVING * window <= rank_overheads(run).mean():
        return {}
    return {
        "Overhead": f"lengthens the run by only about {percent(delay / window)}, "
        "since most of it falls on ranks that would otherwise wait"
    }


def _most_visited(run: Run, overhead: Overhead) -> list[dict[str, Any]]:
    """Return the functions whose visits cost most, in the mean rank and the whole run."""
    regions, numbers = run.tree.region_table
    visits = np.bincount(numbers, overhead.totals.visits * program_functions(run.tree)) / run.rank_count
    return [
        {
            "function": regions[number].name,
            "visits": round(visits[number]),
            "seconds": float(visits[number] * overhead.visit_seconds),
        }
        for number in np.argsort(-visits, kind="stable")[:MOST_FUNCTIONS]
        if visits[number]
    ]


def overhead_block(run: Run, overhead: Overhead) -> dict[str, Any]:
    """Return the `overhead` block of clusters.json."""
    return {
        "seconds": overhead_delay(run),
        "visit_seconds": overhead.visit_seconds,
        "functions": _most_visited(run, overhead),
    }


def _dropped_hot_spots(run: Run, advice: FilterAdvice) -> list[str]:
    regions, numbers = run.tree.region_table
    useful = time_budget(run).all_paths * run.tree.useful
    dropped = np.bincount(numbers, useful * advice.choice.paths)
    hot = np.flatnonzero(dropped > MIN_HOT_SPOT_SHARE * useful.sum())
    labels = run.tree.labels.functions
    return [labels[regions[number].name] for number in hot[np.argsort(-dropped[hot], kind="stable")]]


def filter_summary(result: Result, advice: FilterAdvice, is_written: bool) -> Summary:
    """Return the `Filter` line, and the `filter` block of clusters.json."""
    forecast = advice.survey.forecast(result.kept)
    functions = len(advice.choice.names) + len(advice.choice.mangled_names)
    subject = FILTER_NAME if is_written else "the output `filter`"
    noun = "more function" if advice.used else "function"
    line = (
        f"{subject} drops {count(functions, noun)}, leaving "
        f"{percent(advice.remaining_share)} overhead and a trace of {byte_size(forecast.full)} instead of "
        f"{byte_size(advice.unfiltered_bytes)}, for SCOREP_TOTAL_MEMORY={memory_setting(forecast.memory)}"
    )
    if forecast.memory > MAX_MEMORY:
        line += "; that is all that Score-P takes, and too little, so trace a shorter run"
    hot_spots = _dropped_hot_spots(result.run, advice)
    if hot_spots:
        line += f"; too short to record, and then part of the caller: {', '.join(hot_spots)}"
    block = {"functions": functions, "overhead": advice.remaining_seconds, "forecast": asdict(forecast)}
    summary = Summary({"Filter": line}, {"filter": block})
    if advice.used and advice.used.text is None:
        summary.warnings.append(
            f"the run's own filter {advice.used.name} was not found; add its rules to the new {FILTER_NAME}"
        )
    return summary
