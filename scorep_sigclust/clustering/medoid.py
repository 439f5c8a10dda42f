"""The rank with the least L1 distance to all others, in n log n."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.clustering.table import Table
from scorep_sigclust.model.definitions import Array


def medoid(table: Table, ranks: Array) -> int:
    """`ranks` ascend; of equals, the lowest wins."""
    if len(ranks) <= 2:
        return int(ranks[0])
    return int(ranks[distance_sums(table, ranks).argmin()])


def distance_sums(table: Table, ranks: Array) -> Array:
    """For each rank, the sum of its distances to all the others."""
    count = len(ranks)
    sums = np.zeros(count)
    slopes = 2.0 * np.arange(1, count) - count
    for _, block in table.blocks(ranks):
        order = block.argsort(axis=1)
        steps = np.diff(np.take_along_axis(block, order, axis=1).astype(np.float64), axis=1)
        costs = np.empty(block.shape)
        costs[:, 0] = steps @ np.arange(count - 1, 0, -1.0)
        costs[:, 1:] = steps * slopes
        sums += np.bincount(order.ravel(), costs.cumsum(axis=1).ravel(), count)
    return sums
