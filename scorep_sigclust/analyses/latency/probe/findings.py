"""Makes the findings and the timeline of a run whose latency comes from the probe.

1. In a trace, hold each rank against itself over time. That dates a disturbance.
2. Hold each rank's whole run against its peers on other nodes. That finds a node that is slow throughout.
3. Take those disturbances off, and look for paths that raise the latency themselves.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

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
from scorep_sigclust.analyses.latency.diagnosis.time_bins import TimeBins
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
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run


def diagnose_probe(result: Result, latency: Latency, totals: Totals, recognition: Recognition) -> list[Entry]:
    """Return the findings, and add the comparison and the timeline to `latency`."""
    run = result.run
    node_count = latency.summary.annotations["latency"]["node_count"]
    table = read_rank_table(run, totals, recognition)
    time_bins = TimeBins(run, table)
    stretches: list[Stretch] = []
    for timeline in _rank_timelines(run, table):
        stretches += timeline.stretches()
        segments = _as_segments(timeline)
        time_bins.latency.add(segments, segments.requests)
        time_bins.relative.add(segments, timeline.usual)
    disturbances = local_disturbances(run, stretches, node_count)
    dated = list(dated_findings(run, disturbances, node_count))

    level = comparison_level(result)
    # A fuller node has a higher latency by itself, so only nodes of one kind are held against each other.
    _, classes = np.unique(classes_at(run, level) * run.rank_count + node_kinds(run), return_inverse=True)
    peers = Peers(run, classes, table.total_occupancy > 0)
    explained = {finding["node"] for finding in dated}
    lasting = [one for one in slow_node_findings(run, table, peers) if one["node"] not in explained]

    disturbed = list(chain.from_iterable(disturbances))
    on_slow_nodes = list(chain.from_iterable(finding["ranks"] for finding in lasting))
    about_paths = list(saturation_findings(run, totals.best.match, disturbed, on_slow_nodes))
    findings = largest_findings(latency.summary, [*dated, *lasting], about_paths, level, peers)
    if run.kind == "trace":
        time_bins.add_timeline_to(latency, findings)
    return findings


def _rank_timelines(run: Run, table: RankTable) -> Iterator[RankTimeline]:
    if run.kind != "trace":
        return
    for block in run.latency_timeline(table.counted):
        rows = block[(block["requests"] > 0) & (block["occupancy"] > 0)]
        ranks = run.system.location_ranks[rows["location"]]
        firsts = starts_of_runs(ranks)
        for rank, own in zip(ranks[firsts].tolist(), np.split(rows, firsts)[1:], strict=True):
            yield RankTimeline(run, rank, own)


def _as_segments(timeline: RankTimeline) -> Segments:
    columns = (timeline.rows[name] for name in ("path", "start", "end", "busy", "occupancy", "requests"))
    return Segments(np.full(len(timeline.rows), timeline.rank), *columns)
