"""The groups of ranks that split.py works on, and the rows of a table in which their ranks may differ."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.quantities import Quantity, mean
from scorep_sigclust.clustering.table import evenly
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.records import dataclass

_WEIGHED_RANKS = 64  # a sample of these shows which call paths are heavy


@dataclass(frozen=True, eq=False)
class Row:
    """A quantity in one call path, or its total, for every rank of the run."""

    number: int
    least_difference: float
    quantity: Quantity
    heavy_rows: Sequence[Row] = ()  # the heaviest call paths of the same quantity

    @property
    def values(self) -> Floats:
        """The value of every rank. NaN stands for none."""
        return self.quantity.table.row(self.number)

    def logarithms(self, values: Floats) -> Floats:
        """Return the logarithms of values. An offset keeps those near zero from lying far apart."""
        return np.log(np.maximum(values, 0, dtype=np.float64) + self.least_difference)

    def sorted_logarithms(self, ranks: Ints) -> Floats:
        """Return the ascending logarithms of those of the ranks that have a value."""
        return self.logarithms(known_ascending(self.values[ranks]))

    def may_differ(self, ranks: Ints) -> bool:
        """Say quickly whether the ranks lie far enough apart to be worth a closer look."""
        values = self.values[ranks]
        low = np.fmin.reduce(values)
        high = np.fmax.reduce(values)
        if high - low < max(self.least_difference, thresholds.LEAST_STEP * low):
            return False
        return bool(high - low >= self.quantity.floor or self._ends_agree(ranks))

    def _ends_agree(self, ranks: Ints) -> bool:
        """Say whether the few ranks at either end are close to each other, and far from the other end."""
        ascending = self.sorted_logarithms(ranks)
        if len(ascending) < 2 * thresholds.AGREEING_RANKS:
            return False
        lowest = ascending[: thresholds.AGREEING_RANKS]
        highest = ascending[-thresholds.AGREEING_RANKS :]
        are_close = max(lowest[-1] - lowest[0], highest[-1] - highest[0]) <= thresholds.AGREEING_RANGE
        return bool(are_close and highest[0] - lowest[-1] >= thresholds.LEAST_STEP)

    def needed_difference(self, low: float, ranks_agree: bool) -> float:
        """Return by how much a group has to exceed one with the value `low` for that to matter."""
        quantity = self.quantity
        floor = quantity.floor * thresholds.AGREED_FLOOR_SHARE if ranks_agree else quantity.floor
        needed = max(self.least_difference * quantity.margin, floor)
        if low >= self.least_difference:
            return needed
        # One interruption is enough to multiply a path that takes next to no time.
        in_minor_path = thresholds.MINOR_PATH_DIFFERENCES * self.least_difference
        return max(needed, min(in_minor_path, quantity.minor_path_floor))


@dataclass(eq=False)
class Group:
    """A class, or a part of one."""

    ranks: Ints
    rows: list[Row]  # in which the ranks may yet differ
    was_cut: bool = False
    is_final: bool = False  # no further cut was found


def varying_rows(ranks: Ints, quantities: Sequence[Quantity]) -> list[Row]:
    """Return the rows in which these ranks are at least the least difference apart."""
    rows: list[Row] = []
    if len(ranks) < 2:
        return rows
    for quantity in quantities:
        ranges = quantity.table.per_row(ranks, _ranges)
        least = quantity.least_differences(ranks)
        varying = np.flatnonzero((ranges >= least) & (least > 0)).tolist()
        if varying:
            heavy_rows = _heavy_rows(ranks, quantity, least)
            rows += [Row(number, least[number], quantity, heavy_rows) for number in varying]
    return rows


def _ranges(block: Floats) -> Floats:
    ranges: Floats = np.fmax.reduce(block, 1) - np.fmin.reduce(block, 1)
    return ranges


def _heavy_rows(ranks: Ints, quantity: Quantity, least: Floats) -> list[Row]:
    weights = quantity.table.per_row(evenly(ranks, _WEIGHED_RANKS), mean)[:-1] / least[:-1]
    heaviest = np.argsort(-weights, kind="stable")[: thresholds.HEAVY_PATHS]
    heavy = heaviest[weights[heaviest] >= thresholds.HEAVY_PATH_DIFFERENCES]
    return [Row(number, least[number], quantity) for number in heavy.tolist()]


def known_ascending(values: Floats) -> Floats:
    """Sort values, leaving out NaN."""
    ascending = np.sort(values)
    return ascending[: ascending.searchsorted(np.inf)]
