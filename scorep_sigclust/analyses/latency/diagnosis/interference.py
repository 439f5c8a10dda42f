"""Joins the episodes of single ranks into disturbances of nodes, and words those as findings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from scorep_sigclust.analyses.latency import thresholds
from scorep_sigclust.analyses.latency.diagnosis.peers import Peers
from scorep_sigclust.analyses.latency.diagnosis.robust import distinct, fewest_undisturbed, median
from scorep_sigclust.analyses.latency.diagnosis.segments import starts_of_runs
from scorep_sigclust.analyses.latency.estimates.counts import ratio
from scorep_sigclust.analyses.latency.estimates.entries import Entry, number, time_lost_text
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.counters import CounterPair
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import name_ranks


@dataclass(frozen=True, eq=False)
class Disturbance:
    """Episodes that ranks of one node had at the same time."""

    node: int
    episodes: Rows
    start: float
    end: float
    count: int = 1  # how many recurring disturbances it stands for

    @property
    def excess(self) -> float:
        return float(self.episodes["excess"].sum())


def find_disturbances(run: Run, episodes: Rows, rank_occupancy: Floats) -> list[Disturbance]:
    """Group the episodes of a node that coincide. Once some are evidence enough, weaker ones join them."""
    if not len(episodes):
        return []
    # Ranks that request next to nothing are measured by the others.
    scale = np.maximum(rank_occupancy, median(rank_occupancy[rank_occupancy > 0]))[episodes["rank"]]
    clear = episodes["clear_excess"] / scale
    likely = episodes["likely_excess"] / scale
    nodes = run.system.rank_nodes[episodes["rank"]]
    population = np.bincount(run.system.rank_nodes[rank_occupancy > 0])
    padding = thresholds.RANK_SKEW_SHARE * run.duration
    strongest_first = np.lexsort((-likely, -clear, nodes))
    found: list[Disturbance] = []
    for rows in np.split(strongest_first, starts_of_runs(nodes[strongest_first])[1:]):
        node = int(nodes[rows[0]])
        own = _coinciding(node, episodes[rows], clear[rows], likely[rows], population[node], padding)
        found += _recurring_as_one(own)
    return found


def _is_evident(ranks: Ints, clear: Floats, likely: Floats, population: int) -> bool:
    """Return whether episodes prove a disturbance. `clear` and `likely` are shares of rank occupancy."""
    clear_ranks = len(distinct(ranks[clear >= thresholds.MIN_JOINT_EXCESS_SHARE]))
    likely_ranks = len(distinct(ranks[likely >= thresholds.MIN_EXCESS_SHARE]))
    return bool(
        clear.max() >= thresholds.MIN_EXCESS_SHARE
        or clear_ranks >= thresholds.MIN_JOINT_RANKS
        or likely_ranks >= max(thresholds.MIN_JOINT_RANKS, population / 2)
    )


def _coinciding(
    node: int, episodes: Rows, clear: Floats, likely: Floats, population: int, padding: float
) -> Iterator[Disturbance]:
    """Yield the disturbances of one node, whose episodes come strongest first.

    Each strong episode in turn is a seed. It gathers the episodes that share half of their time with it,
    and that are clear or rise at least half as much.
    """
    start = episodes["start"] - padding
    end = episodes["end"] + padding
    rise = ratio(episodes["excess"], episodes["usual"], 0)
    is_free = np.ones(len(episodes), bool)
    is_clear = clear >= thresholds.MIN_JOINT_EXCESS_SHARE
    for seed in np.flatnonzero(is_clear | (likely >= thresholds.MIN_EXCESS_SHARE)):
        if not is_free[seed]:
            continue
        overlap = np.minimum(end, end[seed]) - np.maximum(start, start[seed])
        union = np.maximum(end, end[seed]) - np.minimum(start, start[seed])
        is_high = 2 * rise >= rise[seed]
        members = is_free & (2 * overlap >= union) & (is_clear | is_high)
        if not _is_evident(episodes["rank"][members], clear[members], likely[members], population):
            continue
        first = median(episodes["start"][members])
        last = median(episodes["end"][members])
        # Noise may have cut the episode of some rank into pieces. They join if they cover half the time.
        inside = is_free & ~members & (start >= first - 2 * padding) & (end <= last + 2 * padding)
        pieces = np.flatnonzero(inside & is_high)
        _, ranks = np.unique(episodes["rank"][pieces], return_inverse=True)
        covered = np.bincount(ranks, (episodes["end"] - episodes["start"])[pieces])[ranks]
        members[pieces[2 * covered >= last - first]] = True
        members |= inside & np.isin(episodes["rank"], episodes["rank"][members])
        is_free &= ~members
        yield Disturbance(node, episodes[members], first, last)


def _recurring_as_one(disturbances: Iterable[Disturbance]) -> list[Disturbance]:
    """Merge the disturbances that hit the same ranks, if there are many of them."""
    by_ranks = defaultdict(list)
    for one in disturbances:
        by_ranks[distinct(one.episodes["rank"]).tobytes()].append(one)
    merged = []
    for same in by_ranks.values():
        if len(same) <= thresholds.MAX_SEPARATE_DISTURBANCES:
            merged += same
            continue
        episodes = np.concatenate([one.episodes for one in same])
        start = min(one.start for one in same)
        end = max(one.end for one in same)
        merged.append(Disturbance(same[0].node, episodes, start, end, len(same)))
    return merged


def node_lags(peers: Peers, rank_seconds: Floats) -> Floats:
    """Return for each node how much longer its busiest rank worked than that of a usual node of its kind."""
    longest, lags = np.zeros((2, peers.nodes.max() + 1))
    np.maximum.at(longest, peers.nodes, rank_seconds)
    for ranks in peers.members:
        nodes = distinct(peers.nodes[ranks])
        lags[nodes] = longest[nodes] - np.sort(longest[nodes])[fewest_undisturbed(len(nodes)) - 1]
    return np.asarray(lags)


def interference_finding(run: Run, pair: CounterPair, disturbance: Disturbance, node_lag: float) -> Entry:
    """Word a disturbance as a finding. `node_lag` stands in for the time lost if the pair is shared."""
    episodes = disturbance.episodes
    node = run.system.nodes[disturbance.node].name
    ranks = distinct(episodes["rank"])
    factor = 1 + disturbance.excess / episodes["usual"].sum()
    timed = run.kind == "trace"
    when = f"from {disturbance.start:.4g} s to {disturbance.end:.4g} s" if timed else "over the whole run"
    if disturbance.count > 1:
        when = f"in {disturbance.count} episodes {when}"
    if pair.per_thread:
        lost = max(float(episodes["time_lost"].sum()), 0.0) / len(ranks)
        seconds = np.bincount(np.searchsorted(ranks, episodes["rank"]), episodes["time_lost"]).max()
        text = (
            f"Memory interference on {node}: {name_ranks(ranks.tolist())} had {factor:.2f} times the usual "
            f"{pair.level} latency {when}{time_lost_text(lost, len(ranks))}."
        )
    else:
        lost = np.nan
        ranks = np.flatnonzero(run.system.rank_nodes == disturbance.node)
        span = disturbance.end - disturbance.start if timed else np.inf
        seconds = min(node_lag, span * (1 - 1 / factor))
        text = (
            f"Memory interference on {node}, which holds {name_ranks(ranks.tolist())}: its {pair.level} "
            f"latency per {pair.scope} was {factor:.2f} times that of other nodes {when}."
        )
    return {
        "kind": "memory-interference",
        "ranks": ranks.tolist(),
        "node": node,
        "start": number(disturbance.start, 9) if timed else None,
        "end": number(disturbance.end, 9) if timed else None,
        "factor": number(factor, 4),
        "time_lost": number(lost, 4),
        "seconds": number(max(seconds, 0.0), 4),
        "episodes": disturbance.count,
        "text": text,
    }
