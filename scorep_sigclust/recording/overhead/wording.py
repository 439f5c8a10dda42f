"""The overhead and the filter, on the terminal and in clusters.json."""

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
from scorep_sigclust.recording.overhead.choice import MIN_HOT_SPOT_SHARE
from scorep_sigclust.recording.second_run.survey import MAX_MEMORY, memory_setting
from scorep_sigclust.text import byte_size, count, name_ranks, percent, seconds

MOST_FUNCTIONS = 10
MIN_REMOVED_SHARE = 0.8


def overhead_findings(run: Run, overhead: Overhead, filter_advice: FilterAdvice | None) -> list[Finding]:
    delay, window = overhead_delay(run), float(time_budget(run).total.max())
    if delay < LEAST_SAVING * window:
        return []
    by_rank = rank_overheads(run)
    mean = float(by_rank.mean())
    if run.estimate:
        by_rank[run.estimate.ranks] = 0
    ranks = np.flatnonzero(by_rank >= by_rank.max() / 2).tolist()
    where = "" if len(ranks) == run.rank_count else f" on {name_ranks(ranks)}"
    name = run.tree.labels.functions[_most_visited(run, overhead)[0]["function"]]
    amount = f"{seconds(by_rank.max())} in all"
    if seconds(mean) != seconds(by_rank.max()):
        amount = f"{seconds(mean)} on the mean rank, and up to {seconds(by_rank.max())}"
    if filter_advice and filter_advice.removed_share >= MIN_REMOVED_SHARE:
        advice, action = "", f"Recording again with {FILTER_NAME}"
    elif filter_advice:
        advice = (
            f" {FILTER_NAME} removes only {percent(filter_advice.removed_share)} of it, "
            "since it keeps callers of MPI or OpenMP, and functions that matter."
        )
        action = "Running without Score-P"
    elif run.estimate:
        advice, action = " For a filter, analyse a profile of all ranks.", "Running without it"
    else:
        advice = " A filter would lose callers of MPI or OpenMP, or functions that matter."
        action = "Running without Score-P"
    text = (
        f"Overhead: Score-P takes about {seconds(overhead.visit_seconds)} per visit to functions such as "
        f"{name}{where}: {amount}. Computation is shown without it, but it distorts waiting.{advice}"
    )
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
    if hot_spots := _dropped_hot_spots(result.run, advice):
        line += f"; too short to record, and then part of the caller: {', '.join(hot_spots)}"
    block = {"functions": functions, "overhead": advice.remaining_seconds, "forecast": asdict(forecast)}
    summary = Summary({"Filter": line}, {"filter": block})
    if advice.used and advice.used.text is None:
        summary.warnings.append(
            f"the run's own filter {advice.used.name} was not found; add its rules to the new {FILTER_NAME}"
        )
    return summary
