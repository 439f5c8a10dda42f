"""Ranks against their class, and latency over time."""

from __future__ import annotations

from functools import partial

import numpy as np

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
from scorep_sigclust.analyses.latency.diagnosis.placement import Elsewhere, by_seat
from scorep_sigclust.analyses.latency.diagnosis.robust import fewest_undisturbed
from scorep_sigclust.analyses.latency.diagnosis.segments import read_segments
from scorep_sigclust.analyses.latency.diagnosis.time_bins import TimeBins, kept_series
from scorep_sigclust.analyses.latency.diagnosis.work import Work
from scorep_sigclust.analyses.latency.estimates.entries import Entry
from scorep_sigclust.analyses.latency.estimates.totals import Totals
from scorep_sigclust.analyses.latency.product import Latency
from scorep_sigclust.clustering.levels import classes_at
from scorep_sigclust.model.arrays import Mask, Rows
from scorep_sigclust.model.latency import LatencyUnit
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.model.run import Run

MOST_FINDINGS = 64  # about nodes, and as many about paths


def diagnose(result: Result, latency: Latency, totals: Totals, recognition: Recognition) -> list[Entry]:
    summary = latency.summary
    run, pair, block = result.run, totals.pairs[0].match.pair, summary.annotations["latency"]
    table = read_rank_table(run, totals, recognition, run.counters)
    named = result.signature if result.settings["signature"] else None
    level = comparison_level(run, named) if pair.per_thread else "paths"
    peers = Peers(
        run, classes_at(run, level) if pair.per_thread else node_kinds(run), table.total_occupancy > 0
    )

    usable = int(peers.usable.sum())
    about_paths: list[Entry] = []
    if pair.per_thread and peers.members:
        work = Work(run, table, peers)
        work.annotate_clusters(result, summary)
        about_paths = list(work.findings())
        peers = by_seat(run, peers, work.latency_factors())

    time_bins = TimeBins(result, pair) if run.kind == "trace" else None
    episodes = _episodes(run, table, peers, np.ones(run.rank_count, bool), about_paths, time_bins)
    stands_out = Elsewhere(peers, episodes, table.total_occupancy).stands_out
    disturbances = list(filter(stands_out, find_disturbances(run, episodes, table.total_occupancy)))
    if pair.per_thread and (stranded := _stranded(peers, disturbances)).any():
        # Against ranks of other classes they prove nothing, but they can join what their node shows anyway.
        everyone = Peers(run, np.zeros(run.rank_count, np.int64), peers.usable)
        hints = _episodes(run, table, everyone, stranded, about_paths, None)
        hints["clear_excess"] = hints["likely_excess"] = 0
        joined = find_disturbances(run, np.concatenate([episodes, hints]), table.total_occupancy)
        disturbances = list(filter(stands_out, joined))

    lags = node_lags(peers, table.total_seconds)
    about_nodes = [interference_finding(run, pair, one, lags[one.node]) for one in disturbances]
    findings = largest_findings(summary, about_nodes, about_paths, level, peers)
    compared = block["comparison"]["ranks"]
    if pair.per_thread and run.rank_count > 1 and (alone := usable - compared):
        advice = "" if level == "paths" else "; --signature paths compares more"
        summary.headlines["Interference"] = (
            f"not checked on {alone:,} of {run.rank_count:,} ranks, for lack of peers{advice}"
        )
    if time_bins:
        block["timeline"] = time_bins.table(findings)
        latency.unit = LatencyUnit(block["timeline"]["unit"])
        latency.series_of = partial(kept_series, run, table, pair)
    return findings


def largest_findings(
    summary: Summary, about_nodes: list[Entry], about_paths: list[Entry], level: str, peers: Peers
) -> list[Entry]:
    """Return the findings to list, and note in the summary what was compared and left out."""
    findings = [
        *sorted(about_nodes, key=lambda one: (-one["seconds"], -one["factor"]))[:MOST_FINDINGS],
        *sorted(about_paths, key=lambda one: -one["seconds"])[:MOST_FINDINGS],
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


def _stranded(peers: Peers, disturbances: list[Disturbance]) -> Mask:
    """Ranks on a disturbed node whose class has too few ranks elsewhere to show what is usual."""
    affected = np.isin(peers.nodes, [one.node for one in disturbances]) & peers.usable
    stranded = affected.copy()
    for ranks in peers.members:
        if (~affected[ranks]).sum() >= fewest_undisturbed(len(ranks)):
            stranded[ranks] = False
    for one in disturbances:
        stranded[one.episodes["rank"]] = False
    return stranded
