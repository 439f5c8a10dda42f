"""Registers the analysis of memory latency, from counter pairs or from the probe."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from math import nan

from scorep_sigclust.analyses.latency.analysis import analyse, recognise_for_job
from scorep_sigclust.analyses.latency.counters.pairs import builtin_pairs
from scorep_sigclust.analyses.latency.product import Latency
from scorep_sigclust.analyses.latency.section import latency_section
from scorep_sigclust.model.counters import CounterPair
from scorep_sigclust.model.findings import Finding
from scorep_sigclust.model.latency import LatencyUnit
from scorep_sigclust.model.metrics import RateCounts, Ratio, StoredMetric
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.table import Table
from scorep_sigclust.plugin import Analysis, Command, Context, Offer, Option, Rate, hookimpl
from scorep_sigclust.plugin.commands import BUILTIN_COMMANDS


@hookimpl
def sigclust_options() -> Iterator[Option]:
    yield Option("cpu", "the CPU of the run, which raw counter codes need", None, str.strip, metavar="NAME")
    yield Option("pair", "a counter pair, by name or formula", None, str.strip, metavar="PAIR")


@hookimpl
def sigclust_counter_pairs() -> Iterable[CounterPair]:
    return builtin_pairs()


@hookimpl
def sigclust_rates() -> Iterator[Rate]:
    yield Rate("latency", "the mean latency of the best counter pair", _weights, _counts)


@hookimpl
def sigclust_analyses() -> Iterator[Analysis]:
    yield Analysis("latency", "memory latency per call path, cluster and node", analyse, Latency)
    about = "the unit of the latency over time, for other analyses"
    yield Analysis("latency-unit", about, _unit, LatencyUnit, needs=(Latency,))


@hookimpl
def sigclust_findings() -> Iterator[Offer]:
    about = "slower memory, more requests than a class makes, and saturation"
    yield Offer("interference", about, _findings, (Latency,))


@hookimpl
def sigclust_summaries() -> Iterator[Offer]:
    about = "the latencies, or what to record"
    yield Offer("latency", about, _summary, (Latency,), order=20)


@hookimpl
def sigclust_tables() -> Iterator[Offer]:
    yield Offer("latency", "a row per cluster and costly call path", _table, (Latency,))


@hookimpl
def sigclust_metrics() -> Iterator[Offer]:
    yield Offer("latency", "memory latency, and its operands", _metrics, (Latency,))


@hookimpl
def sigclust_sections() -> Iterator[Offer]:
    yield Offer("latency", "Memory latency", latency_section, (Latency,))


@hookimpl
def sigclust_commands() -> list[Command]:
    return BUILTIN_COMMANDS["latency"]


def _weights(names: Sequence[str], context: Context) -> dict[str, tuple[float, float]]:
    """Return each counter's weight in the occupancy and in the requests of the best pair."""
    best = recognise_for_job(names, context).best
    if best is None:
        return {}
    return {names[i]: (best.occupancy.get(i, 0.0), best.requests.get(i, 0.0)) for i in best.counters}


def _counts(run: Run, context: Context) -> RateCounts | None:
    """Return the counts of the best pair, or None unless that pair describes single ranks."""
    match = recognise_for_job(run.counters, context).best if run.counters else None
    if match is None or not match.pair.per_thread:
        return None
    from scorep_sigclust.analyses.latency.estimates.counts import rate_counts

    return rate_counts(run, match)


def _table(result: Result, context: Context) -> Table | None:
    """Return a row for each cluster and each of its listed call paths."""
    rows = []
    for cluster, of_cluster in result.products[Latency].summary.cluster_annotations.items():
        rows += [{"cluster": cluster, **entry} for entry in of_cluster.get("latency", ())]
    if not rows:
        return None
    columns = {"cluster": [row["cluster"] for row in rows], "path": [row["path_id"] for row in rows]}
    for key in ("requests", "cycles", "ns"):
        columns[key] = [nan if row[key] is None else row[key] for row in rows]
    return Table(columns, result.run.tree)


def _unit(result: Result, context: Context) -> LatencyUnit | None:
    return result.products[Latency].unit


def _findings(result: Result, context: Context) -> list[Finding]:
    entries = result.products[Latency].findings
    if not entries:
        return []
    from scorep_sigclust.analyses.latency.diagnosis.remedies import with_remedies

    return with_remedies(result, entries)


def _summary(result: Result, context: Context) -> Summary:
    return result.products[Latency].summary_for(result.kept)


def _metrics(result: Result, context: Context) -> list[StoredMetric | Ratio]:
    totals = result.products[Latency].totals
    if not totals:
        return []
    from scorep_sigclust.analyses.latency.metrics import LatencyMetrics

    return LatencyMetrics(result, totals).metrics
