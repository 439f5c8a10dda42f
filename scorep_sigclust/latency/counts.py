"""The counters of a pair, read from a profile slab by slab."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.latency.estimate import FEW_REQUESTS
from scorep_sigclust.latency.recognition import PairMatch, Weights
from scorep_sigclust.model.definitions import Array
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.run import Run

_WRAPPED = 2.0**63


def ratio(above: Array, below: Array, otherwise: float = np.nan) -> Array:
    """above / below where both are positive."""
    above, below = np.broadcast_arrays(above, below)
    known = (above > 0) & (below > 0)
    quotient: Array = np.divide(above, below, out=np.full(above.shape, otherwise, float), where=known)
    return quotient


def counted_paths(run: Run, names: Sequence[str], counters: set[int]) -> Array:
    """The paths in which one of these counters rose. Task stubs would count their tasks twice."""
    used = np.logical_or.reduce([run.profile.used_paths[names[index]] for index in counters])
    return np.flatnonzero(used & ~run.tree.task_stubs)


class SlabCounts:
    """Exclusive values of some paths, as floats. A counter that ran backwards gives NaN."""

    def __init__(self, run: Run, slab: Slab, names: Sequence[str], paths: Array) -> None:
        self.run, self.slab, self.names, self.paths = run, slab, names, paths
        self.dropped = 0  # cells that `pair` left out

    def _chosen(self, values: Array) -> Array:
        return values if len(self.paths) == values.shape[1] else values.take(self.paths, axis=1)

    def _counter(self, index: int, weight: float) -> Array:
        values = self._chosen(self.slab.values(self.names[index])).astype(np.float64)
        if values.size and not 0 <= values.min() <= values.max() < _WRAPPED:
            values[(values < 0) | (values >= _WRAPPED)] = np.nan
        return values if weight == 1 else values * weight

    def by_location(self, weights: Weights) -> Array:
        first, *others = (self._counter(index, weight) for index, weight in weights.items())
        return sum(others, first)

    def time(self) -> Array:
        return self._chosen(self.run.profile.spent_time(self.slab))

    def of_ranks(self, values: Array) -> Array:
        if len(self.slab.ranks) == len(self.slab.locations):
            return values
        return np.add.reduceat(values, self.slab.first_rows, axis=0)

    def by_rank(self, weights: Weights) -> Array:
        return self.of_ranks(self.by_location(weights))

    def pair(self, match: PairMatch) -> tuple[Array, Array]:
        """Occupancy and requests as [ranks, paths]. Where one side is unusable, both are 0."""
        occupancy, requests = self.by_rank(match.occupancy), self.by_rank(match.requests)
        waited, asked = occupancy.sum(1), requests.sum(1)
        if np.isnan(waited + asked).any():
            wrapped = np.isnan(occupancy + requests)
            self.dropped += int(wrapped.sum())
            occupancy[wrapped] = requests[wrapped] = 0
            waited, asked = occupancy.sum(1), requests.sum(1)
        one_sided = (np.minimum(waited, asked) <= 0) & (np.maximum(waited, asked) >= FEW_REQUESTS)
        self.dropped += int(np.count_nonzero(occupancy[one_sided] + requests[one_sided]))
        occupancy[one_sided] = requests[one_sided] = 0
        return occupancy, requests


def add_by_group(sums: Array, groups: Array, values: Array) -> None:
    """sums[group] += the rows of that group."""
    order = np.argsort(groups, kind="stable")
    present, starts = np.unique(groups[order], return_index=True)
    if len(present) > len(groups) // 8:
        sums[present] += np.add.reduceat(values[order], starts, axis=0)
        return
    for group, rows in zip(present, np.split(order, starts[1:]), strict=True):
        sums[group] += values[rows].sum(0)  # several times faster than reduceat on long runs of rows
