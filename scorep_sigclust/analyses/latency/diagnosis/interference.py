"""From the episodes of single ranks to findings about nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from scorep_sigclust.analyses.latency.diagnosis.peers import Peers
from scorep_sigclust.analyses.latency.diagnosis.robust import distinct, fewest_undisturbed, median
from scorep_sigclust.analyses.latency.diagnosis.segments import starts_of_runs
from scorep_sigclust.analyses.latency.estimates.counts import ratio
from scorep_sigclust.analyses.latency.estimates.entries import Entry, number
from scorep_sigclust.analyses.latency.estimates.wording import time_lost_text
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.counters import CounterPair
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import name_ranks

# The waiting that an episode has to add, as a share of a rank's: alone, or on several ranks at once.
LEAST_SHARE, LEAST_JOINT_SHARE, _JOINT_RANKS = 0.01, 0.002, 3
_PADDING = 0.025  # of the run: ranks reach the same step at slightly different times
_MOST_SEPARATE = 3  # findings for one node; if there are more, they become one


@dataclass(frozen=True, eq=False)
class Disturbance:
    node: int
    episodes: Rows
    start: float
    end: float
    count: int = 1

    @property
    def excess(self) -> float:
        return float(self.episodes["excess"].sum())


def find_disturbances(run: Run, episodes: Rows, rank_occupancy: Floats) -> list[Disturbance]:
    """Episodes of one node that coincide. Once some make a disturbance evident, weaker ones join it."""
    if not len(episodes):
        return []
    # Ranks that request next to nothing are measured by the others.
    scale = np.maximum(rank_occupancy, median(rank_occupancy[rank_occupancy > 0]))
    clear, likely = (episodes[name] / scale[episodes["rank"]] for name in ("clear_excess", "likely_excess"))
    nodes = run.system.rank_nodes[episodes["rank"]]
    population = np.bincount(run.system.rank_nodes[rank_occupancy > 0])
    order = np.lexsort((-likely, -clear, nodes))
    found: list[Disturbance] = []
    for rows in np.split(order, starts_of_runs(nodes[order])[1:]):
        node, padding = int(nodes[rows[0]]), _PADDING * run.duration
        own = _coinciding(node, episodes[rows], clear[rows], likely[rows], population[node], padding)
        found += _recurring_as_one(list(own))
    return found


def _is_evident(ranks: Ints, clear: Floats, likely: Floats, population: int) -> bool:
    """`clear` and `likely` are shares of their ranks' waiting."""
    return bool(
        clear.max() >= LEAST_SHARE
        or len(set(ranks[clear >= LEAST_JOINT_SHARE].tolist())) >= _JOINT_RANKS
        or len(set(ranks[likely >= LEAST_SHARE].tolist())) >= max(_JOINT_RANKS, population / 2)
    )


def _coinciding(
    node: int, episodes: Rows, clear: Floats, likely: Floats, population: int, padding: float
) -> Iterator[Disturbance]:
    start, end = episodes["start"] - padding, episodes["end"] + padding
    rise = ratio(episodes["excess"], episodes["usual"], 0)
    free, is_clear = np.ones(len(episodes), bool), clear >= LEAST_JOINT_SHARE
    for seed in np.flatnonzero(is_clear | (likely >= LEAST_SHARE)):
        if not free[seed]:
            continue
        both = np.minimum(end, end[seed]) - np.maximum(start, start[seed])
        either = np.maximum(end, end[seed]) - np.minimum(start, start[seed])
        members = free & (2 * both >= either) & (is_clear | (2 * rise >= rise[seed]))
        if not _is_evident(episodes["rank"][members], clear[members], likely[members], population):
            continue
        own = episodes[members]
        first, last = median(own["start"]), median(own["end"])
        # Noise may have cut the episode of some rank into pieces.
        inside = free & ~members & (start >= first - 2 * padding) & (end <= last + 2 * padding)
        pieces = np.flatnonzero(inside & (2 * rise >= rise[seed]))
        _, ranks = np.unique(episodes["rank"][pieces], return_inverse=True)
        covered = np.bincount(ranks, (episodes["end"] - episodes["start"])[pieces])[ranks]
        members[pieces[2 * covered >= last - first]] = True
        members |= inside & np.isin(episodes["rank"], episodes["rank"][members])
        free &= ~members
        yield Disturbance(node, episodes[members], first, last)


def _recurring_as_one(disturbances: list[Disturbance]) -> list[Disturbance]:
    by_ranks = defaultdict(list)
    for one in disturbances:
        by_ranks[distinct(one.episodes["rank"]).tobytes()].append(one)
    groups = [part for same in by_ranks.values() for part in _apart_if_few(same)]
    return [
        Disturbance(
            group[0].node,
            np.concatenate([one.episodes for one in group]),
            min(one.start for one in group),
            max(one.end for one in group),
            len(group),
        )
        for group in groups
    ]


def _apart_if_few(same: list[Disturbance]) -> list[list[Disturbance]]:
    return [same] if len(same) > _MOST_SEPARATE else [[one] for one in same]


def node_lags(peers: Peers, rank_seconds: Floats) -> Floats:
    """Per node: how much longer its busiest rank worked than that of the usual node of its kind."""
    longest, lags = np.zeros((2, peers.nodes.max() + 1))
    np.maximum.at(longest, peers.nodes, rank_seconds)
    for ranks in peers.members:
        nodes = distinct(peers.nodes[ranks])
        lags[nodes] = longest[nodes] - np.sort(longest[nodes])[fewest_undisturbed(len(nodes)) - 1]
    return np.asarray(lags)


def interference_finding(run: Run, pair: CounterPair, disturbance: Disturbance, node_lag: float) -> Entry:
    """`node_lag` stands in for the time lost where the pair cannot tell it: see `node_lags`."""
    episodes, node = disturbance.episodes, run.system.nodes[disturbance.node].name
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
        lost, ranks = np.nan, np.flatnonzero(run.system.rank_nodes == disturbance.node)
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
