"""Finds nodes, and stretches of time on a node, in which the probe and the same work both got slower."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from scorep_sigclust.analyses.latency import thresholds
from scorep_sigclust.analyses.latency.diagnosis.peers import Peers, RankTable
from scorep_sigclust.analyses.latency.diagnosis.placement import split_by_position
from scorep_sigclust.analyses.latency.diagnosis.robust import distinct, fewest_undisturbed, median
from scorep_sigclust.analyses.latency.diagnosis.work import WorkComparison
from scorep_sigclust.analyses.latency.estimates.entries import Entry, number, time_lost_text
from scorep_sigclust.analyses.latency.probe.stretches import Stretch
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.run import Run
from scorep_sigclust.text import name_ranks


def local_disturbances(run: Run, stretches: Sequence[Stretch], node_count: int) -> list[list[Stretch]]:
    """Group the stretches that overlap on a node. What nearly all nodes show at once is the program's own."""
    by_node: dict[int, list[list[Stretch]]] = defaultdict(list)
    for stretch in sorted(stretches, key=lambda one: one.start):
        groups = by_node[int(run.system.rank_nodes[stretch.rank])]
        if groups and stretch.start < max(one.end for one in groups[-1]):
            groups[-1].append(stretch)
        else:
            groups.append([stretch])
    disturbances = list(chain.from_iterable(by_node.values()))
    if node_count == 1 or not disturbances:
        return disturbances
    starts, ends = np.array([_span(group) for group in disturbances]).T
    local = []
    for group, middle in zip(disturbances, (starts + ends) / 2, strict=True):
        calm_nodes = node_count - ((starts <= middle) & (middle <= ends)).sum()
        if calm_nodes >= fewest_undisturbed(node_count):
            local.append(group)
    return local


def _span(stretches: Sequence[Stretch]) -> tuple[float, float]:
    """Return the median over the ranks of their first start, and that of their last end."""
    starts: dict[int, float] = {}
    ends: dict[int, float] = {}
    for stretch in stretches:
        starts.setdefault(stretch.rank, stretch.start)
        ends[stretch.rank] = stretch.end
    return median(np.array([*starts.values()])), median(np.array([*ends.values()]))


def dated_findings(run: Run, disturbances: list[list[Stretch]], node_count: int) -> Iterator[Entry]:
    """Yield a finding for each disturbance in which some work got slower."""
    for disturbance in disturbances:
        slower = [one for one in disturbance if one.is_slower]
        if not slower:
            continue
        ranks, places = np.unique([one.rank for one in slower], return_inverse=True)
        work = np.bincount(places, [one.work_seconds for one in slower]).astype(float)
        usual = np.bincount(places, [one.usual_seconds for one in slower]).astype(float)
        latency_factor = float(np.mean([one.latency_factor for one in slower]))
        finding = _finding(run, ranks, latency_factor, work, usual, _span(slower))
        if node_count == 1:
            finding["text"] += " On one node, a heavier phase of the program would look the same."
        yield finding


def slow_node_findings(run: Run, table: RankTable, peers: Peers) -> Iterator[Entry]:
    """Yield the nodes whose ranks were slower over the whole run than their class on other nodes."""
    if not peers.members:
        return
    peers = split_by_position(run, peers, WorkComparison(run, table, peers).latency_factors())
    if not peers.members:
        return
    factors = WorkComparison(run, table, peers).latency_factors()
    seconds = table.total_seconds
    usual = np.full(run.rank_count, np.nan)
    for ranks in peers.members:
        raised = factors[ranks] >= thresholds.MIN_RISE
        elsewhere = ranks[~np.isin(peers.nodes[ranks], peers.nodes[ranks[raised]])]
        if len(elsewhere):
            usual[ranks[raised]] = median(seconds[elsewhere])
    slower = np.flatnonzero(seconds > thresholds.MIN_SLOWDOWN * usual)
    for node in distinct(peers.nodes[slower]):
        ranks = slower[peers.nodes[slower] == node]
        yield _finding(run, ranks, float(factors[ranks].mean()), seconds[ranks], usual[ranks], None)


def _finding(
    run: Run, ranks: Ints, factor: float, work: Floats, usual: Floats, span: tuple[float, float] | None
) -> Entry:
    """Word a finding. `work` has each rank's seconds, and `usual` what the same work takes undisturbed."""
    node = run.system.nodes[run.system.rank_nodes[ranks[0]]].name
    slowdown = float(work.sum() / usual.sum())
    lost = work - usual
    reference = "usual latency" if span else "latency of other nodes"
    when = f"from {span[0]:.4g} s to {span[1]:.4g} s" if span else "over the whole run"
    return {
        "kind": "memory-interference",
        "ranks": ranks.tolist(),
        "node": node,
        "start": number(span[0], 9) if span else None,
        "end": number(span[1], 9) if span else None,
        "factor": number(factor, 4),
        "slowdown": number(slowdown, 4),
        "time_lost": number(lost.mean(), 4),
        "seconds": number(lost.max(), 4),
        "episodes": 1,
        "text": (
            f"Memory interference on {node}: the probe read {factor:.2f} times the "
            f"{reference} {when}. "
            f"{name_ranks(ranks.tolist()).capitalize()} took {slowdown:.2f} times as long for the same work"
            f"{time_lost_text(float(lost.mean()), len(ranks))}."
        ),
    }
