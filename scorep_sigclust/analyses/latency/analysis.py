"""The course of the analysis: recognise a pair, estimate, and diagnose. Most runs end at the first step."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from scorep_sigclust.analyses.latency.counters.advice import what_to_record
from scorep_sigclust.analyses.latency.counters.selection import recognise_for_job
from scorep_sigclust.analyses.latency.product import Latency
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.plugin import Context

if TYPE_CHECKING:
    from scorep_sigclust.analyses.latency.counters.recognition import Recognition
    from scorep_sigclust.analyses.latency.estimates.totals import Totals


def analyse(result: Result, context: Context) -> Latency:
    latency, names = Latency(), result.run.counters
    summary, recognition = latency.summary, recognise_for_job(names, context)
    summary.warnings += recognition.messages
    if recognition.best:
        from scorep_sigclust.analyses.latency.estimates.annotation import annotate_estimates

        totals = annotate_estimates(result, summary, recognition, names)
        if totals.pairs[0].nodes.requests.any():
            latency.totals = totals
            latency.findings = _findings(result, latency, totals, recognition)
        return latency
    _warn_of_absolute_pair(result, summary, context)
    advice = what_to_record(context.registry.counter_pairs, context.settings["cpu"])
    summary.annotations.update(latency=None, latency_advice=advice)
    if names:
        from scorep_sigclust.analyses.latency.estimates.proxy_annotation import annotate_proxies

        annotate_proxies(result, summary, names)
    return latency


def _findings(
    result: Result, latency: Latency, totals: Totals, recognition: Recognition
) -> list[dict[str, Any]]:
    """Counters tell interference where there are some. Only the probe can tell saturation."""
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
    disturbed = [rank for finding in findings if "node" in finding for rank in finding["ranks"]]
    return [*findings, *saturation_findings(result.run, probe, [], disturbed)]


def _warn_of_absolute_pair(result: Result, summary: Summary, context: Context) -> None:
    """Otherwise the advice would be to record the counters that the run has."""
    names = [name for name, metric in result.run.profile.metrics.items() if metric.counter]
    if names != result.run.counters and (match := recognise_for_job(names, context).best):
        summary.warnings.append(
            f"{match.occupancy_name} and {match.requests_name} give no latency, as they were not both "
            "recorded as accumulated counts; leave out the ! before their names in SCOREP_METRIC_PAPI"
        )
