"""Latency as a ratio of two stored metrics, which CUBE divides only after it has summed them."""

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

OCCUPANCY, OCCUPANCY_NS, REQUESTS = "sigclust_occupancy", "sigclust_occupancy_ns", "sigclust_requests"
LATENCY, LATENCY_NS = "memory_latency", "memory_latency_ns"


class LatencyMetrics:
    """Follows the analysis in its pair, its clock rates and the values that it left out.

    A recorded counter serves as an operand where it can. Otherwise the operand is stored beside it.
    """

    def __init__(self, result: Result, totals: Totals) -> None:
        self._run, self._counters = result.run, result.run.counters
        self._match = match = totals.pairs[0].match
        self._filtered = totals.dropped > 0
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
        counts = SlabCounts(self._run, slab, self._counters, np.arange(len(self._run.tree)))
        ranks = self._run.system.location_ranks[slab.locations.start : slab.locations.stop]
        values = counts.by_location(weights)
        if self._filtered:
            values[counts.pair(self._match).left_out[ranks - slab.ranks.start]] = 0
        return values * self._tick_ns[self._rank_rows[ranks]] if in_ns else values

    def _operand(self, name: str, title: str, unit: str, weights: Weights, formula: str) -> str:
        counter = self._counters[next(iter(weights))]
        nameable = usable_in_cubepl(counter) and not counter.startswith(("sigclust_", LATENCY))
        if list(weights.values()) == [1.0] and nameable and not self._filtered:
            return counter
        scale = self._match.pair.scale if name == OCCUPANCY else 1
        self._store(name, title, unit, weights, formula if scale == 1 else f"{scale:g} * ({formula})")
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
    """Each rank's row, and the ns per tick as [rows, paths]: by cluster and path, or by node."""
    best = totals.pairs[0]
    if best.cells is None:
        return result.run.system.rank_nodes, 1e9 * ratio(best.nodes.waited, best.nodes.occupancy, 0)[:, None]
    overall = best.cells.sum(1)
    lengths = np.repeat(ratio(overall.waited, overall.occupancy, 0)[:, None], len(result.run.tree), axis=1)
    lengths[:, totals.paths] = ratio(best.cells.waited, best.cells.occupancy, 0)  # task stubs keep the mean
    return result.labels, 1e9 * lengths
