"""Makes the findings and the timeline of a run whose latency comes from counters.

Ranks are compared with their peers, the ranks of the same class. The steps are:

1. Compare whole paths, to find extra work and extra misses (`work.py`).
2. Learn the usual latency along each path (`baseline.py`), and find episodes above it (`episodes.py`).
3. Join the episodes of a node into disturbances (`interference.py`).
4. Drop the disturbances that the placement of ranks explains (`placement.py`).
"""

from __future__ import annotations

import numpy as np

from scorep_sigclust.analyses.latency import thresholds
from scorep_sigclust.analyses.latency.counters.recognition import Recognition
from scorep_sigclust.analyses.latency.diagnosis.baseline import Baseline
from scorep_sigclust.analyses.latency.diagnosis.episodes import EPISODE, find_episodes
from scorep_sigclust.analyses.latency.diagnosis.interference import (
    Disturbance,
    find_disturbances,
    interference_finding,
    node_lags,
)
from scorep_sigclust.analyses.latency.diagnosis.peers import (
    Peers,
    RankTable,
    comparison_level,
    node_kinds,
    read_rank_table,
)
from scorep_sigclust.analyses.latency.diagnosis.placement import OtherNodes, split_by_position
from scorep_sigclust.analyses.latency.diagnosis.robust import fewest_undisturbed
from scorep_sigclust.analyses.latency.diagnosis.segments import read_segments
from scorep_sigclust.analyses.latency.diagnosis.time_bins import TimeBins
from scorep_sigclust.analyses.latency.diagnosis.work import WorkComparison
from scorep_sigclust.analyses.latency.estimates.entries import Entry
from scorep_sigclust.analyses.latency.estimates.totals import Totals
from scorep_sigclust.analyses.latency.product import Latency
from scorep_sigclust.clustering.levels import classes_at
from scorep_sigclust.model.arrays import Mask, Rows
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.model.run import Run


def diagnose(result: Result, latency: Latency, totals: Totals, recognition: Recognition) -> list[Entry]:
    """Return the findings, and add the comparison and the timeline to `latency`."""
    run = result.run
    summary = latency.summary
    pair = totals.best.match.pair
    table = read_rank_table(run, totals, recognition)
    if pair.per_thread:
        level = comparison_level(result)
        classes = classes_at(run, level)
    else:
        level = "paths"
        classes = node_kinds(run)
    peers = Peers(run, classes, table.total_occupancy > 0)
    usable_ranks = int(peers.usable.sum())

    about_paths: list[Entry] = []
    if pair.per_thread and peers.members:
        work = WorkComparison(run, table, peers)
        work.annotate_clusters(result, summary)
        about_paths = list(work.findings())
        peers = split_by_position(run, peers, work.latency_factors())

    time_bins = TimeBins(run, table) if run.kind == "trace" else None
    disturbances = _disturbances(run, table, peers, about_paths, time_bins)
    lags = node_lags(peers, table.total_seconds)
    about_nodes = [interference_finding(run, pair, one, lags[one.node]) for one in disturbances]
    findings = largest_findings(summary, about_nodes, about_paths, level, peers)

    unchecked = usable_ranks - int((peers.labels >= 0).sum())
    if pair.per_thread and run.rank_count > 1 and unchecked:
        advice = "" if level == "paths" else "; --signature paths compares more"
        summary.headlines["Interference"] = (
            f"not checked on {unchecked:,} of {run.rank_count:,} ranks, for lack of peers{advice}"
        )
    if time_bins:
        time_bins.add_timeline_to(latency, findings)
    return findings


def _disturbances(
    run: Run, table: RankTable, peers: Peers, about_paths: list[Entry], time_bins: TimeBins | None
) -> list[Disturbance]:
    """Return the disturbances that stand out from other nodes, and fill `time_bins` on the way."""
    episodes = _episodes(run, table, peers, np.ones(run.rank_count, bool), about_paths, time_bins)
    other_nodes = OtherNodes(peers, episodes, table.total_occupancy)

    def standing_out(episodes: Rows) -> list[Disturbance]:
        return list(filter(other_nodes.stands_out, find_disturbances(run, episodes, table.total_occupancy)))

    disturbances = standing_out(episodes)
    if not table.pair.per_thread:
        return disturbances
    without_peers = _without_calm_peers(peers, disturbances)
    if not without_peers.any():
        return disturbances
    # Against ranks of other classes they prove nothing, but they can join what their node shows anyway.
    everyone = Peers(run, np.zeros(run.rank_count, np.int64), peers.usable)
    hints = _episodes(run, table, everyone, without_peers, about_paths, None)
    hints["clear_excess"] = 0
    hints["likely_excess"] = 0
    return standing_out(np.concatenate([episodes, hints]))


def largest_findings(
    summary: Summary, about_nodes: list[Entry], about_paths: list[Entry], level: str, peers: Peers
) -> list[Entry]:
    """Return the findings to list, and note in the summary what was compared and left out."""
    findings = [
        *sorted(about_nodes, key=lambda one: (-one["seconds"], -one["factor"]))[: thresholds.MAX_FINDINGS],
        *sorted(about_paths, key=lambda one: -one["seconds"])[: thresholds.MAX_FINDINGS],
    ]
    omitted = len(about_nodes) + len(about_paths) - len(findings)
    summary.annotations["latency"]["comparison"] = {
        "signature": level,
        "ranks": int((peers.labels >= 0).sum()),
        "omitted_findings": omitted,
    }
    if omitted:
        summary.warnings.append(
            f"only the largest latency findings are listed; {omitted:,} more are left out"
        )
    return findings


def _episodes(
    run: Run,
    table: RankTable,
    peers: Peers,
    wanted: Mask,
    about_paths: list[Entry],
    time_bins: TimeBins | None,
) -> Rows:
    """Return the episodes of the `wanted` ranks against their peers."""
    baseline = Baseline(run, table, peers)
    odd_mix = np.zeros(run.rank_count, bool)
    for finding in about_paths:
        ranks = np.array(finding["ranks"])
        odd_mix[ranks] |= ~baseline.has_own_rows(ranks, finding["path_id"])
    episodes = [np.zeros(0, EPISODE)]
    for block in read_segments(run, table, wanted):
        compared = baseline.compare(block[peers.labels[block.rank] >= 0], odd_mix)
        if compared:
            episodes.append(find_episodes(compared, run.duration))
        if time_bins:
            time_bins.add(block, compared)
    return np.concatenate(episodes)


def _without_calm_peers(peers: Peers, disturbances: list[Disturbance]) -> Mask:
    """Mark the ranks on a disturbed node whose class has too few ranks elsewhere to show what is usual."""
    affected = np.isin(peers.nodes, [one.node for one in disturbances]) & peers.usable
    marked = affected.copy()
    for ranks in peers.members:
        if (~affected[ranks]).sum() >= fewest_undisturbed(len(ranks)):
            marked[ranks] = False
    for one in disturbances:
        marked[one.episodes["rank"]] = False
    return marked
