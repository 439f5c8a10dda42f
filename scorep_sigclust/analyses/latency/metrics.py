"""Stores latency as a ratio of two metrics, which CUBE divides only after it has summed them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from scorep_sigclust.analyses.latency.estimates.counts import SlabCounts, ratio
from scorep_sigclust.formats.cube.remapping import usable_in_cubepl
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.definitions import Metric
from scorep_sigclust.model.metrics import Ratio, StoredMetric
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.result import Result

if TYPE_CHECKING:
    from scorep_sigclust.analyses.latency.counters.recognition import Weights
    from scorep_sigclust.analyses.latency.estimates.totals import Totals

OCCUPANCY = "sigclust_occupancy"
OCCUPANCY_NS = "sigclust_occupancy_ns"
REQUESTS = "sigclust_requests"
LATENCY = "memory_latency"
LATENCY_NS = "memory_latency_ns"


class LatencyMetrics:
    """The latency metrics of a run, with the pair, clock rates and valid counts of the analysis.

    A recorded counter serves as an operand where it can. Otherwise the operand is stored beside it.
    """

    def __init__(self, result: Result, totals: Totals) -> None:
        match = totals.best.match
        self._run = result.run
        self._counters = result.run.counters
        self._match = match
        self._filtered = totals.cells_left_out > 0
        self.metrics: list[StoredMetric | Ratio] = []

        unit = {"core": "cycles", "uncore": "uncore cycles", "ns": "ns"}[match.pair.clock]
        waiting = self._operand(OCCUPANCY, "Memory wait", unit, match.occupancy, match.occupancy_name)
        requests = self._operand(REQUESTS, "Memory requests", "#", match.requests, match.requests_name)
        self._add_ratio(LATENCY_NS if unit == "ns" else LATENCY, waiting, requests, unit)
        self._rank_rows, self._tick_ns = _tick_lengths(result, totals)
        if unit != "ns" and self._tick_ns.any():
            about = "The time that all memory requests waited together"
            self._store(OCCUPANCY_NS, "Memory wait", "ns", match.occupancy, about)
            self._add_ratio(LATENCY_NS, OCCUPANCY_NS, requests, "ns")

    def _values(self, weights: Weights, in_ns: bool, slab: Slab) -> Floats:
        """Return an operand as [locations, paths], with 0 for the counts that were left out."""
        counts = SlabCounts(self._run, slab, np.arange(len(self._run.tree)))
        ranks = self._run.system.location_ranks[slab.locations.start : slab.locations.stop]
        values = counts.by_location(weights)
        if self._filtered:
            values[counts.pair(self._match).left_out[ranks - slab.ranks.start]] = 0
        return values * self._tick_ns[self._rank_rows[ranks]] if in_ns else values

    def _operand(self, name: str, title: str, unit: str, weights: Weights, formula: str) -> str:
        """Return the name of the metric for one side of the pair, and store one if no counter serves."""
        counter = self._counters[next(iter(weights))]
        nameable = usable_in_cubepl(counter) and not counter.startswith(("sigclust_", LATENCY))
        if list(weights.values()) == [1.0] and nameable and not self._filtered:
            return counter
        scale = self._match.pair.scale
        if name == OCCUPANCY and scale != 1:
            formula = f"{scale:g} * ({formula})"
        self._store(name, title, unit, weights, formula)
        return name

    def _store(self, name: str, title: str, unit: str, weights: Weights, description: str) -> None:
        used = np.any([self._run.profile.used_paths[self._counters[index]] for index in weights], axis=0)
        metric = Metric(name, unit, description, "float64", title=title)
        self.metrics.append(StoredMetric(metric, used, partial(self._values, weights, name == OCCUPANCY_NS)))

    def _add_ratio(self, name: str, waiting: str, requests: str, unit: str) -> None:
        pair = self._match.pair
        title = "Memory latency" if pair.per_thread else f"Memory latency of the whole {pair.scope}"
        description = f"Mean {pair.level} latency: {pair.formula}; 0 where there were no requests"
        if pair.is_probe:
            title = "Memory latency of the probe"
            description += f". {pair.caveat}"
        elif not pair.per_thread:
            description += f". It covers all requests of the {pair.scope}, not only those of a call path"
        self.metrics.append(Ratio(name, title, waiting, requests, unit, description))


def _tick_lengths(result: Result, totals: Totals) -> tuple[Ints, Floats]:
    """Return each rank's row, and the ns per tick as [rows, paths].

    The rows are clusters, or nodes if the pair describes a node.
    """
    best = totals.best
    if best.cells is None:
        node_seconds = ratio(best.nodes.wait_seconds, best.nodes.occupancy, 0)
        return result.run.system.rank_nodes, 1e9 * node_seconds[:, None]
    # Paths without sums of their own, such as task stubs, keep the mean of their cluster.
    clusters = best.cells.sum(1)
    cluster_seconds = ratio(clusters.wait_seconds, clusters.occupancy, 0)
    seconds = np.repeat(cluster_seconds[:, None], len(result.run.tree), axis=1)
    seconds[:, totals.paths] = ratio(best.cells.wait_seconds, best.cells.occupancy, 0)
    return result.labels, 1e9 * seconds
