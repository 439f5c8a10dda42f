"""Tells interference from latency that comes from where ranks are placed, which all nodes share."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.analyses.latency import thresholds
from scorep_sigclust.analyses.latency.diagnosis.interference import Disturbance
from scorep_sigclust.analyses.latency.diagnosis.peers import Peers
from scorep_sigclust.analyses.latency.diagnosis.robust import (
    distinct,
    fewest_undisturbed,
    neighbour_differences,
    spread,
)
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.run import Run


def split_by_position(run: Run, peers: Peers, factors: Floats) -> Peers:
    """Divide the classes where the n-th rank of every full node is slower, as in a fuller memory domain.

    `factors` is each rank's latency over that of its class, or NaN.
    """
    nodes = peers.nodes
    population = np.bincount(nodes)
    positions = np.empty(len(nodes), np.int64)  # of each rank on its node
    positions[np.argsort(nodes, kind="stable")] = np.arange(len(nodes))
    positions -= (np.cumsum(population) - population)[nodes]
    is_full = population > thresholds.SPARSE_NODE_SHARE * population.max()
    logs = np.full((len(population), population.max()), np.nan)
    logs[nodes, positions] = np.log(factors)
    tiers = _tiers(logs[is_full])
    slowest = int(tiers.max())
    if not slowest:
        return peers
    # A sparse node has other positions. Its ranks are held against the slowest, so as not to be blamed.
    rank_tiers = np.where(is_full[nodes], tiers[positions], slowest)
    return Peers(run, (peers.labels + 1) * (slowest + 1) + rank_tiers, peers.labels >= 0)


def _tiers(logs: Floats) -> Ints:
    """Group the positions by their latency on calm nodes. `logs` is [nodes, positions], and 0 is usual."""
    known_nodes = np.isfinite(logs).sum(0)
    calm_rows = [fewest_undisturbed(count) - 1 for count in known_nodes]
    calm = np.sort(logs, axis=0)[calm_rows, np.arange(len(known_nodes))]
    noise = spread(neighbour_differences(logs).ravel())
    width = max(thresholds.SAME_LATENCY, thresholds.GROUP_DEVIATIONS * noise)
    tiers = np.zeros(len(known_nodes), np.int64)
    tier = 0
    tier_floor = 0.0
    for position in np.argsort(calm):
        if known_nodes[position] < 2:
            continue
        if calm[position] > tier_floor + width:
            tier += 1
            tier_floor = calm[position]
        tiers[position] = tier
    return tiers


class OtherNodes:
    """Holds a disturbance against the other nodes of its class, at the same time."""

    def __init__(self, peers: Peers, episodes: Rows, rank_occupancy: Floats) -> None:
        self.peers = peers
        self.rank_occupancy = rank_occupancy
        self.population = np.bincount(peers.nodes)
        self.compared = np.bincount(peers.nodes, peers.labels >= 0)
        self.episodes = episodes[np.argsort(peers.nodes[episodes["rank"]], kind="stable")]
        self.firsts = np.searchsorted(peers.nodes[self.episodes["rank"]], np.arange(len(self.population) + 1))

    def stands_out(self, one: Disturbance) -> bool:
        """Return whether enough other nodes were calm during this disturbance."""
        labels = self.peers.labels[one.episodes["rank"]]
        commonest_class = np.bincount(labels[labels >= 0]).argmax()
        nodes = distinct(self.peers.nodes[self.peers.samples[commonest_class]])
        others = nodes[nodes != one.node]
        if not len(others):
            return True
        if self.population[others].max() <= thresholds.SPARSE_NODE_SHARE * self.population[one.node]:
            # The only full node waits longer than emptier ones, on all its ranks and all the time.
            raised = one.episodes["usual"].sum() + one.excess
            node_occupancy = self.rank_occupancy[self.peers.nodes == one.node].sum()
            return bool(raised < thresholds.FULL_NODE_RAISED_SHARE * node_occupancy)
        calm_limit = self._excess(one.node, one) / thresholds.MIN_EXCESS_RATIO
        calm_needed = fewest_undisturbed(len(others) + 1)
        for node in others:
            if self._excess(node, one) < calm_limit:
                calm_needed -= 1
            if not calm_needed:
                return True
        return False

    def _excess(self, node: int, during: Disturbance) -> float:
        """Return a node's excess occupancy per rank during a disturbance.

        The episodes of a profile have no length, and count in full.
        """
        own = self.episodes[self.firsts[node] : self.firsts[node + 1]]
        overlap = np.maximum(np.minimum(own["end"], during.end) - np.maximum(own["start"], during.start), 0)
        length = own["end"] - own["start"]
        shares = np.divide(overlap, length, out=np.ones(len(own)), where=length > 0)
        return float(own["excess"] @ shares / self.compared[node])
