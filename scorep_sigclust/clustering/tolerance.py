"""As few clusters as keep the useful-time error within a bound."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from scorep_sigclust.clustering.error import measure_errors
from scorep_sigclust.clustering.fewest import Search
from scorep_sigclust.clustering.medoid import medoid
from scorep_sigclust.clustering.table import CROWD, Table, evenly, useful_times
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.result import Cluster
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass

_SAMPLE = 512
_POINTS, _MOST_SEARCHED = 768, 128  # more clusters than that come from halving


@dataclass(eq=False)
class _Part:
    times: Table
    ranks: Ints
    centre: int
    is_medoid: bool = False

    @cached_property
    def distances(self) -> Floats:
        return self.times.distances(self.ranks, self.times.values[:, self.centre])

    @cached_property
    def error(self) -> float:
        return float(self.distances.sum())

    @cached_property
    def halves(self) -> tuple[_Part, ...]:
        """The better of two starts: the farthest rank, and the middle of the widest row. Empty for equals."""
        if not self.error:
            return ()
        sample = evenly(self.ranks, _SAMPLE)
        widest = self.times.row(int(self.times.per_row(sample, lambda block: block.std(axis=1)).argmax()))
        low, high = sample[widest[sample].argsort(kind="stable")[[len(sample) // 4, 3 * len(sample) // 4]]]
        across = self._around((low, high))
        if across and len(self.ranks) > CROWD:
            return across
        outward = self._around((self.centre, int(self.ranks[self.distances.argmax()])))
        return min(filter(None, (outward, across)), key=_error)

    @cached_property
    def gain(self) -> float:
        return self.error - _error(self.halves) if self.halves else -np.inf

    def __lt__(self, other: _Part) -> bool:
        """The next to be halved comes first."""
        return (-self.gain, self.ranks[0]) < (-other.gain, other.ranks[0])

    def _around(self, centres: tuple[int, int]) -> tuple[_Part, ...]:
        first, second = (self.times.distances(self.ranks, self.times.values[:, rank]) for rank in centres)
        sides = self.ranks[first <= second], self.ranks[first > second]
        if not all(map(len, sides)):
            return ()
        return tuple(
            _Part(self.times, side, medoid(self.times, evenly(side, _SAMPLE)), len(side) <= _SAMPLE)
            for side in sides
        )


def fewest_within(
    run: Run, clusters: Sequence[Cluster], tolerance: float, limit: int
) -> tuple[list[Cluster], float]:
    """Divides these clusters as little as it can. Also gives the measured error."""
    if len(clusters) < min(limit, _MOST_SEARCHED) and table_error(useful_times(run), clusters) > tolerance:
        search = Search(useful_times(run), clusters, _POINTS)
        clusters = search.clusters(search.until(tolerance, min(limit, _MOST_SEARCHED)))
    return _divide_to_tolerance(
        useful_times(run), partial(_measure, run), clusters, tolerance, limit, -np.inf
    )


def divide_spreads(
    times: Table, clusters: Sequence[Cluster], tolerance: float, limit: int, least_gain: float
) -> tuple[list[Cluster], float]:
    """Halves clusters until the error in this table is within `tolerance`. Also gives that error."""
    total = float(times.totals.sum()) or 1.0
    return _divide_to_tolerance(
        times, lambda parts: _error(parts) / total, clusters, tolerance, limit, least_gain
    )


def table_error(times: Table, clusters: Sequence[Cluster]) -> float:
    """The useful-time error, as far as the table shows it."""
    lost = _error([_Part(times, cluster.ranks, cluster.representative) for cluster in clusters])
    return lost / (float(times.totals.sum()) or 1.0)


def _divide_to_tolerance(
    times: Table,
    measure: Callable[[Sequence[_Part]], float],
    clusters: Sequence[Cluster],
    tolerance: float,
    limit: int,
    least_gain: float,
) -> tuple[list[Cluster], float]:
    """The clusters and their measured error; that is above `tolerance` if nothing more can be divided."""
    parts = [_Part(times, cluster.ranks, cluster.representative, True) for cluster in clusters]
    # The table only guides the search: it is rounded, and may have lumped paths.
    margin = 1.0
    while (measured := measure(parts)) > tolerance:
        saving = _error(parts) * (1 - margin * tolerance / measured)
        divided = _divide(parts, saving, limit, least_gain * (float(times.totals.sum()) or 1.0))
        if len(divided) == len(parts):
            break
        parts = [
            part if part.is_medoid else _Part(times, part.ranks, medoid(times, part.ranks), True)
            for part in divided
        ]
        margin *= 0.98
    return [Cluster(part.ranks, part.centre) for part in parts], measured


def _divide(parts: list[_Part], saving: float, limit: int, least_gain: float) -> list[_Part]:
    """Halve where it gains most, until that much error is gone."""
    if len(parts) >= limit:
        return parts
    heap = sorted(parts)
    while len(heap) < limit and saving > 0 and heap[0].gain > least_gain:
        best = heapq.heappop(heap)
        saving -= best.gain
        for half in best.halves:
            heapq.heappush(heap, half)
    return heap


def _error(parts: Sequence[_Part]) -> float:
    return sum(part.error for part in parts)


def _measure(run: Run, parts: Sequence[_Part]) -> float:
    labels = np.empty(run.rank_count, np.int64)
    for label, part in enumerate(parts):
        labels[part.ranks] = label
    errors = measure_errors(run, labels, [part.centre for part in parts], ["useful_time"])
    return errors.overall["useful_time"]
