"""Find the medoid of a group: the rank with the least sum of distances to all others."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.clustering.table import HUGE_GROUP, Table, evenly
from scorep_sigclust.model.arrays import Floats, Ints

# A huge group is represented by an even sample, and by the ranks nearest to that sample's median.
_SAMPLE = 4096
_NEAREST = 256


def medoid(table: Table, ranks: Ints) -> int:
    """Return the medoid of ascending `ranks`, and of equals the lowest. A huge group gets one close to it."""
    if len(ranks) <= 2:
        return int(ranks[0])
    if len(ranks) > HUGE_GROUP:
        ranks = _candidates(table, ranks)
    return int(ranks[_distance_sums(table, ranks).argmin()])


def _candidates(table: Table, ranks: Ints) -> Ints:
    sample = evenly(ranks, _SAMPLE)
    median = table.per_row(sample, lambda block: np.median(block, axis=1))[:-1].astype(np.float32)
    distances = table.distances(ranks, median)
    radius = np.partition(distances, _NEAREST - 1)[_NEAREST - 1]
    nearest = np.flatnonzero(distances <= radius)[:_NEAREST]
    return np.union1d(sample, ranks[nearest])


def _distance_sums(table: Table, ranks: Ints) -> Floats:
    """Return each rank's sum of distances to all the others, less a constant.

    Sorting each row avoids comparing all pairs: a step up in a sorted row leads away from every value
    below it, and towards every value above.
    """
    count = len(ranks)
    sums = np.zeros(count)
    below_less_above = 2.0 * np.arange(1, count) - count
    for _, block in table.blocks(ranks):
        order = block.argsort(axis=1)
        block.sort(axis=1)
        changes = np.subtract(block[:, 1:], block[:, :-1], dtype=np.float64) * below_less_above
        sums += np.bincount(order[:, 1:].ravel(), changes.cumsum(axis=1).ravel(), count)
    return sums
