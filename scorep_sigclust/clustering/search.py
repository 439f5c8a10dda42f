"""Divide clusters by k-medoids. The default, --tolerance, --max-clusters and the error curve all use this.

The distance between two ranks is the sum of their absolute differences over the rows of a table. The error
is the sum of each rank's distance to its representative, as a share of the table's total.

1. Draw a sample: the present representatives, the ranks farthest from them, and an even choice of the rest.
2. Add the sampled rank that lowers the error most as another representative.
3. Swap a representative for a sampled rank, for as long as that lowers the error. Go back to 2.
4. Give every rank to its nearest representative, and let the medoid of each new cluster stand for it.

Ranks of different clusters never come together. If the sample was too small to reach the goal, `divide`
searches again within the clusters that have the largest errors.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from scorep_sigclust.clustering.medoid import medoid
from scorep_sigclust.clustering.table import Table, evenly
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.result import Cluster

# Limits of effort. A step takes time in proportion to the square of the sample.
_SAMPLE = 768
_LATER_SAMPLE = 256  # later searches only mend the first one, and there may be many
_SMALLEST_SAMPLE = 64
_CELLS_PER_SAMPLED_RANK = 1 << 18  # the sample shrinks where there are many call paths
_CHECKED_PER_SAMPLED_RANK = 8
_CLUSTERS_PER_SEARCH = 64  # a search takes at most so many, and adds at most so many
_MOST_SWAPS = 12
_LEAST_SWAP_GAIN = 1e-4  # of the error


def divide(
    table: Table,
    clusters: Sequence[Cluster],
    tolerance: float,
    limit: int,
    *,
    least_gain: float = -math.inf,
    power: int = 1,
) -> list[Cluster]:
    """Divide clusters until the error is within `tolerance`, or there are `limit` of them.

    Each new cluster has to take `least_gain` off the error. `power` is that of `Search`.
    """
    clusters = list(clusters)
    errors = [table_error(table, [cluster]) for cluster in clusters]
    sample_size = _SAMPLE
    while sum(errors) > tolerance and len(clusters) < limit:
        order = np.argsort(errors, kind="stable")
        worst = sorted(order[-_CLUSTERS_PER_SEARCH:])
        others = sorted(order[:-_CLUSTERS_PER_SEARCH])
        other_errors = [errors[index] for index in others]
        search = Search(table, [clusters[index] for index in worst], sample_size, power)
        most = min(limit - len(others), len(worst) + _CLUSTERS_PER_SEARCH)
        centres = search.until(tolerance - sum(other_errors), most, least_gain)
        parts = search.clusters(centres)
        if len(parts) == len(worst):
            break
        clusters = [clusters[index] for index in others] + parts
        errors = other_errors + [table_error(table, [part]) for part in parts]
        sample_size = _LATER_SAMPLE
    return clusters


def table_error(table: Table, clusters: Sequence[Cluster]) -> float:
    """Return the error of these clusters, as far as the table shows it."""
    lost = sum(float(_to_representative(table, cluster).sum()) for cluster in clusters)
    return lost / table.grand_total


def _to_representative(table: Table, cluster: Cluster) -> Floats:
    return table.distances(cluster.ranks, table.values[:, cluster.representative])


class Search:
    """One search within the given clusters, on a sample of about `sample_size` ranks.

    It minimises the sum of the distances to the power of `power`. A "centre" is a representative that is
    being tried, and a "point" is an index into the sample.
    """

    def __init__(self, table: Table, clusters: Sequence[Cluster], sample_size: int, power: int = 1) -> None:
        self._table = table
        self._clusters = clusters
        self._labels = np.full(len(table.totals), -1)
        for label, cluster in enumerate(clusters):
            self._labels[cluster.ranks] = label
        self._members = np.flatnonzero(self._labels >= 0)
        affordable = math.isqrt(sample_size * _CELLS_PER_SAMPLED_RANK // (1 + len(table.paths)))
        sample_size = max(_SMALLEST_SAMPLE, min(sample_size, affordable))
        self._sampled, self._weights = self._draw(sample_size)
        # Centres fit the sample that they were chosen from too well, so a wider one estimates their error.
        self.checked, self._checked_weights = self._draw(_CHECKED_PER_SAMPLED_RANK * sample_size)
        self._to_checked: dict[int, Floats] = {}
        self._costs = self._pairwise_costs(power)

    def steps(self) -> Iterator[tuple[list[int], float]]:
        """Yield the centres and their estimated error: first the present ones, then one more each time."""
        representatives = [cluster.representative for cluster in self._clusters]
        points = self._sampled.searchsorted(representatives).tolist()
        while True:
            centres = self._sampled[points].tolist()
            yield centres, self._estimated_error(centres)
            nearest = self._costs[points].min(axis=0)
            if not nearest.any():
                return
            cost_with_point = (np.minimum(self._costs, nearest) * self._weights).sum(axis=1)
            points.append(int(cost_with_point.argmin()))
            self._improve(points)

    def until(self, tolerance: float, limit: int, least_gain: float) -> list[int]:
        """Add centres until the estimated error is within `tolerance`, or there are `limit` of them.

        The caller knows that the error is too large, so one centre is added whatever the estimate says.
        """
        steps = self.steps()
        centres, error = next(steps)
        for more_centres, new_error in steps:
            if error - new_error < least_gain:
                break
            centres = more_centres
            error = new_error
            if error <= tolerance or len(centres) >= limit:
                break
        return centres

    def clusters(self, centres: Sequence[int]) -> list[Cluster]:
        """Give every rank to the nearest centre of its own cluster."""
        found = []
        for label, cluster in enumerate(self._clusters):
            own = [centre for centre in centres if self._labels[centre] == label]
            if len(own) == 1:
                found.append(cluster)
            else:
                found += self._parts(cluster.ranks, own)
        return found

    def _parts(self, ranks: Ints, centres: list[int]) -> Iterator[Cluster]:
        owners = np.zeros(len(ranks), np.int64)
        nearest = np.full(len(ranks), np.inf)
        for centre in sorted(centres):
            distances = self._table.distances(ranks, self._table.values[:, centre])
            owners[distances < nearest] = centre
            np.minimum(nearest, distances, out=nearest)
        for centre in centres:
            part = ranks[owners == centre]
            if len(part):
                yield Cluster(part, medoid(self._table, part))

    @cached_property
    def _farthest_first(self) -> Ints:
        """The ranks, in descending order of their distance to their representative."""
        distances = np.empty(len(self._labels))
        for cluster in self._clusters:
            distances[cluster.ranks] = _to_representative(self._table, cluster)
        return self._members[np.argsort(-distances[self._members], kind="stable")]

    def _draw(self, size: int) -> tuple[Ints, Floats]:
        """Return a sample, and for how many ranks each of its ranks stands."""
        if len(self._members) <= size:
            return self._members, np.ones(len(self._members))
        order = self._farthest_first
        outlier_count = size // 4
        weights = np.zeros(len(self._labels))
        weights[[cluster.representative for cluster in self._clusters]] = 1
        weights[order[:outlier_count]] = 1
        rest = order[weights[order] == 0]
        drawn = evenly(rest, size - outlier_count)
        weights[drawn] = len(rest) / max(len(drawn), 1)
        return np.flatnonzero(weights), weights[weights > 0]

    def _pairwise_costs(self, power: int) -> Floats:
        """Return what it costs for one point to stand for another. Across clusters, it never pays."""
        values = self._table.values[:, self._sampled].T.copy()
        costs = np.array([np.abs(values - own).sum(axis=1, dtype=np.float64) for own in values])
        costs **= power
        labels = self._labels[self._sampled]
        costs[labels[:, None] != labels] = 1 + 2 * costs.max() * self._weights.sum()
        return costs

    def _estimated_error(self, centres: list[int]) -> float:
        for centre in set(centres) - self._to_checked.keys():
            distances = self._table.distances(self.checked, self._table.values[:, centre])
            distances[self._labels[self.checked] != self._labels[centre]] = np.inf
            self._to_checked[centre] = distances
        nearest = np.min([self._to_checked[centre] for centre in centres], axis=0)
        return float((nearest * self._checked_weights).sum()) / self._table.grand_total

    def _improve(self, centres: list[int]) -> None:
        """Make the best swap of a centre for another point, for as long as one gains anything."""
        for _ in range(_MOST_SWAPS):
            costs = self._costs_after_swaps(centres)
            point, place = np.unravel_index(costs.argmin(), costs.shape)
            present = (self._costs[centres].min(axis=0) * self._weights).sum()
            if costs[point, place] >= (1 - _LEAST_SWAP_GAIN) * present:
                return
            centres[place] = int(point)

    def _costs_after_swaps(self, centres: list[int]) -> Floats:
        """Return, as [points, centres], the total cost if that point replaced that centre."""
        to_centres = self._costs[centres]
        owners = to_centres.argmin(axis=0)
        owners[centres] = np.arange(len(centres))
        nearest, second_nearest = np.partition(to_centres, 1, axis=0)[:2]
        if_centre_stays = np.minimum(self._costs, nearest) * self._weights
        extra_if_centre_goes = np.minimum(self._costs, second_nearest) * self._weights - if_centre_stays
        order = np.argsort(owners, kind="stable")
        starts = owners[order].searchsorted(range(len(centres)))
        costs: Floats = np.add.reduceat(extra_if_centre_goes[:, order], starts, axis=1)
        costs += if_centre_stays.sum(axis=1, keepdims=True)
        return costs
