"""Runs the latency analysis: recognise a counter pair, estimate the latencies, and look for findings.

Most runs have no pair and end at the first step, so the later steps are imported only when they are needed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from scorep_sigclust.analyses.latency.counters.advice import what_to_record
from scorep_sigclust.analyses.latency.counters.formula import parse_pair
from scorep_sigclust.analyses.latency.counters.recognition import Recognition, recognise
from scorep_sigclust.analyses.latency.product import Latency
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.plugin import Context

if TYPE_CHECKING:
    from scorep_sigclust.analyses.latency.estimates.totals import Totals


def recognise_for_job(names: Sequence[str], context: Context) -> Recognition:
    """Find the registered pairs among these counter names, following the job's --cpu and --pair."""
    pairs = list(context.registry.counter_pairs)
    named = context.settings.get("pair")
    chosen = parse_pair(named, pairs) if named else None
    return recognise(names, pairs, context.settings.get("cpu"), chosen)


def analyse(result: Result, context: Context) -> Latency:
    """Return the latencies and findings of a run, or what to record if it has no pair."""
    latency = Latency()
    recognition = recognise_for_job(result.run.counters, context)
    latency.summary.warnings += recognition.messages
    if recognition.best is None:
        _annotate_without_pair(result, latency.summary, context)
        return latency

    from scorep_sigclust.analyses.latency.estimates.annotation import annotate_estimates

    totals = annotate_estimates(result, latency.summary, recognition)
    if totals.best.nodes.requests.any():
        latency.totals = totals
        latency.findings = _findings(result, latency, totals, recognition)
    return latency


def _findings(
    result: Result, latency: Latency, totals: Totals, recognition: Recognition
) -> list[dict[str, Any]]:
    """Find interference with the best pair, and saturation with the probe if the run has it."""
    from scorep_sigclust.analyses.latency.diagnosis.findings import diagnose

    if not latency.summary.annotations["latency"]["node_count"]:
        return []
    probe = next((match for match in recognition.matches if match.pair.is_probe), None)
    if probe is None:
        return diagnose(result, latency, totals, recognition)

    from scorep_sigclust.analyses.latency.probe.findings import diagnose_probe
    from scorep_sigclust.analyses.latency.probe.saturation import saturation_findings

    if probe is recognition.best:
        return diagnose_probe(result, latency, totals, recognition)
    findings = diagnose(result, latency, totals, recognition)
    disturbed_ranks = []
    for finding in findings:
        if "node" in finding:
            disturbed_ranks += finding["ranks"]
    return [*findings, *saturation_findings(result.run, probe, [], disturbed_ranks)]


def _annotate_without_pair(result: Result, summary: Summary, context: Context) -> None:
    """Say what to record, and add the proxies that the run's counters allow."""
    _warn_of_absolute_pair(result, summary, context)
    advice = what_to_record(context.registry.counter_pairs, context.settings["cpu"])
    summary.annotations.update(latency=None, latency_advice=advice)
    if result.run.counters:
        from scorep_sigclust.analyses.latency.estimates.proxies import annotate_proxies

        annotate_proxies(result, summary)


def _warn_of_absolute_pair(result: Result, summary: Summary, context: Context) -> None:
    """Warn of a pair that was recorded as absolute values. The advice alone would be to record it again."""
    names = [name for name, metric in result.run.profile.metrics.items() if metric.counter]
    if names == result.run.counters:
        return
    match = recognise_for_job(names, context).best
    if match:
        summary.warnings.append(
            f"{match.occupancy_name} and {match.requests_name} give no latency, as they were not both "
            "recorded as accumulated counts; leave out the ! before their names in SCOREP_METRIC_PAPI"
        )
