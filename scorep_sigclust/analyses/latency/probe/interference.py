"""Nodes, and stretches of time on a node, in which the probe and the same work both got slower."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from scorep_sigclust.analyses.latency.diagnosis.episodes import LEAST_RISE
from scorep_sigclust.analyses.latency.diagnosis.peers import Peers, RankTable
from scorep_sigclust.analyses.latency.diagnosis.placement import by_seat
from scorep_sigclust.analyses.latency.diagnosis.robust import distinct, fewest_undisturbed, median
from scorep_sigclust.analyses.latency.diagnosis.work import Work
from scorep_sigclust.analyses.latency.estimates.entries import Entry, number
from scorep_sigclust.analyses.latency.estimates.wording import time_lost_text
from scorep_sigclust.analyses.latency.probe.stretches import MIN_SLOWDOWN, Stretch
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
    disturbances = [group for groups in by_node.values() for group in groups]
    if node_count == 1 or not disturbances:
        return disturbances
    starts, ends = np.array([_span(group) for group in disturbances]).T
    return [
        group
        for group, middle in zip(disturbances, (starts + ends) / 2, strict=True)
        if node_count - ((starts <= middle) & (middle <= ends)).sum() >= fewest_undisturbed(node_count)
    ]


def _span(stretches: Sequence[Stretch]) -> tuple[float, float]:
    """From the first start to the last end of the median rank."""
    starts: dict[int, float] = {}
    ends: dict[int, float] = {}
    for stretch in stretches:
        starts.setdefault(stretch.rank, stretch.start)
        ends[stretch.rank] = stretch.end
    return median(np.array([*starts.values()])), median(np.array([*ends.values()]))


def dated_findings(run: Run, disturbances: list[list[Stretch]], node_count: int) -> Iterator[Entry]:
    for disturbance in disturbances:
        if not (slower := [one for one in disturbance if one.is_slower]):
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
    """Hold each rank's whole run against its class on other nodes."""
    if not peers.members:
        return
    peers = by_seat(run, peers, Work(run, table, peers).latency_factors())
    if not peers.members:
        return
    factors = Work(run, table, peers).latency_factors()
    seconds = table.total_seconds
    usual = np.full(run.rank_count, np.nan)
    for ranks in peers.members:
        raised = factors[ranks] >= LEAST_RISE
        elsewhere = ranks[~np.isin(peers.nodes[ranks], peers.nodes[ranks[raised]])]
        if len(elsewhere):
            usual[ranks[raised]] = median(seconds[elsewhere])
    slower = np.flatnonzero(seconds > MIN_SLOWDOWN * usual)
    for node in distinct(peers.nodes[slower]):
        ranks = slower[peers.nodes[slower] == node]
        yield _finding(run, ranks, float(factors[ranks].mean()), seconds[ranks], usual[ranks], None)


def _finding(
    run: Run, ranks: Ints, factor: float, work: Floats, usual: Floats, span: tuple[float, float] | None
) -> Entry:
    """`work` has each rank's seconds, and `usual` what the same work takes undisturbed."""
    node = run.system.nodes[run.system.rank_nodes[ranks[0]]].name
    slowdown, lost = float(work.sum() / usual.sum()), work - usual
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
            f"{'usual latency' if span else 'latency of other nodes'} {when}. "
            f"{name_ranks(ranks.tolist()).capitalize()} took {slowdown:.2f} times as long for the same work"
            f"{time_lost_text(float(lost.mean()), len(ranks))}."
        ),
    }
