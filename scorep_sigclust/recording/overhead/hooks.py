"""The `overhead` plugin. The estimate itself is part of the model, and holds without this plugin too."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from scorep_sigclust.model.definitions import Metric
from scorep_sigclust.model.findings import Finding
from scorep_sigclust.model.metrics import StoredMetric
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.plugin import Analysis, Context, Offer, Writer, hookimpl
from scorep_sigclust.recording.filter_file import FILTER_NAME, write_text
from scorep_sigclust.recording.overhead.advice import FilterAdvice, advise_filter
from scorep_sigclust.recording.overhead.wording import (
    filter_summary,
    overhead_block,
    overhead_findings,
    overhead_lines,
)

METRIC = Metric(
    "sigclust_overhead",
    "sec",
    "The estimated part of the time that Score-P took to record the program's functions; only in the window",
    "float64",
    title="Estimated overhead",
)


@hookimpl
def sigclust_analyses() -> Iterator[Analysis]:
    yield Analysis("filter", "the functions that a Score-P filter should drop", _advise, FilterAdvice)


@hookimpl
def sigclust_findings() -> Iterator[Offer]:
    yield Offer("overhead", "a finding if much of the time is Score-P's own", _findings)


@hookimpl
def sigclust_summaries() -> Iterator[Offer]:
    yield Offer("overhead", "the estimated overhead", _overhead_summary, order=85)
    yield Offer("filter", "what remains with the filter", _filter_summary, (FilterAdvice,), order=86)


@hookimpl
def sigclust_metrics() -> Iterator[Offer]:
    yield Offer("overhead", "the estimated overhead per call path and location", _metrics)


@hookimpl
def sigclust_writers() -> Iterator[Writer]:
    yield Writer("filter", f"{FILTER_NAME}, if a filter would help", _write)


def _advise(result: Result, context: Context) -> FilterAdvice | None:
    run = result.run
    overhead = run.window.any_overhead
    return advise_filter(run, overhead) if overhead and not run.estimate else None


def _findings(result: Result, context: Context) -> list[Finding]:
    overhead = result.run.window.overhead
    if not overhead:
        return []
    return overhead_findings(result.run, overhead, result.products.find(FilterAdvice))


def _overhead_summary(result: Result, context: Context) -> Summary | None:
    overhead = result.run.window.overhead
    if not overhead:
        return None
    return Summary(overhead_lines(result.run), {"overhead": overhead_block(result.run, overhead)})


def _filter_summary(result: Result, context: Context) -> Summary:
    return filter_summary(result, result.products[FilterAdvice], "filter" in context.writers)


def _metrics(result: Result, context: Context) -> Iterator[StoredMetric]:
    window = result.run.window
    overhead = window.overhead
    if overhead:
        yield StoredMetric(METRIC, result.run.tree.useful, lambda slab: overhead.of(window.of(slab)))


def _write(result: Result, directory: Path, context: Context) -> None:
    advice = result.products.find(FilterAdvice)
    if advice:
        write_text(directory / FILTER_NAME, advice.text)
