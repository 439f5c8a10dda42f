"""The findings and the timeline of a run whose latency comes from the probe."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from scorep_sigclust.analyses.latency.counters.recognition import Recognition
from scorep_sigclust.analyses.latency.diagnosis.findings import largest_findings
from scorep_sigclust.analyses.latency.diagnosis.peers import (
    Peers,
    RankTable,
    comparison_level,
    node_kinds,
    read_rank_table,
)
from scorep_sigclust.analyses.latency.diagnosis.segments import Segments, starts_of_runs
from scorep_sigclust.analyses.latency.diagnosis.time_bins import TimeBins, kept_series
from scorep_sigclust.analyses.latency.estimates.entries import Entry
from scorep_sigclust.analyses.latency.estimates.totals import Totals
from scorep_sigclust.analyses.latency.probe.interference import (
    dated_findings,
    local_disturbances,
    slow_node_findings,
)
from scorep_sigclust.analyses.latency.probe.saturation import saturation_findings
from scorep_sigclust.analyses.latency.probe.stretches import RankTimeline, Stretch
from scorep_sigclust.analyses.latency.product import Latency
from scorep_sigclust.clustering.levels import classes_at
from scorep_sigclust.model.latency import LatencyUnit
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run


def diagnose_probe(result: Result, latency: Latency, totals: Totals, recognition: Recognition) -> list[Entry]:
    run, match, block = result.run, totals.pairs[0].match, latency.summary.annotations["latency"]
    table = read_rank_table(run, totals, recognition, run.counters)
    time_bins = TimeBins(result, match.pair)
    stretches: list[Stretch] = []
    for timeline in _rank_timelines(run, table):
        stretches += timeline.stretches()
        segments = _as_segments(timeline)
        time_bins.latency.add(segments, segments.requests)
        time_bins.relative.add(segments, timeline.usual)
    disturbances = local_disturbances(run, stretches, block["node_count"])
    dated = list(dated_findings(run, disturbances, block["node_count"]))

    level = comparison_level(run, result.signature if result.settings["signature"] else None)
    # A fuller node has a higher latency by itself, so only nodes of one kind are held against each other.
    classes = np.unique(classes_at(run, level) * run.rank_count + node_kinds(run), return_inverse=True)[1]
    peers = Peers(run, classes, table.total_occupancy > 0)
    explained = {finding["node"] for finding in dated}
    lasting = [one for one in slow_node_findings(run, table, peers) if one["node"] not in explained]

    disturbed = [stretch for disturbance in disturbances for stretch in disturbance]
    on_slow_nodes = [rank for finding in lasting for rank in finding["ranks"]]
    about_paths = list(saturation_findings(run, match, disturbed, on_slow_nodes))
    findings = largest_findings(latency.summary, [*dated, *lasting], about_paths, level, peers)
    if run.kind == "trace":
        block["timeline"] = time_bins.table(findings)
        latency.unit = LatencyUnit(block["timeline"]["unit"])
        latency.series_of = partial(kept_series, run, table, match.pair)
    return findings


def _rank_timelines(run: Run, table: RankTable) -> Iterator[RankTimeline]:
    for block in run.latency_timeline(table.counted) if run.kind == "trace" else ():
        rows = block[(block["requests"] > 0) & (block["occupancy"] > 0)]
        ranks = run.system.location_ranks[rows["location"]]
        firsts = starts_of_runs(ranks)
        for rank, own in zip(ranks[firsts].tolist(), np.split(rows, firsts)[1:], strict=True):
            yield RankTimeline(run, rank, own)


def _as_segments(timeline: RankTimeline) -> Segments:
    columns = (timeline.rows[name] for name in ("path", "start", "end", "busy", "occupancy", "requests"))
    return Segments(np.full(len(timeline.rows), timeline.rank), *columns)
