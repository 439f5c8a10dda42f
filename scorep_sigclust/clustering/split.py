"""Divide classes where their ranks clearly differ."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from scorep_sigclust.clustering.bayes_factor import Noise
from scorep_sigclust.clustering.gaps import LEAST_STEP, Divide, gaps, valleys
from scorep_sigclust.clustering.quantities import Quantity, mean
from scorep_sigclust.clustering.table import evenly
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.records import dataclass

_SMALL_GROUP = 10  # fewer ranks borrow their idea of noise from other groups
_TINY_GROUP = 6  # fewer wait even for the small ones
_LARGE_GROUP = 48  # fewer ranks also look at their other call paths
_BORROWED_FREEDOM = 8
_BORROWED_MARGIN = 1.2  # of many rows, some show less scatter by luck than there is
_AGREEING_RANKS, _AGREEING_DEVIATION = 3, 0.04
_AGREED_SHARE = 0.001  # of the floor; ranks also agree in the cost of a page fault or two
_SPACING_PER_DEVIATION = 2.2  # the median spacing of n normal values, times n


@dataclass(frozen=True, eq=False)
class _Row:
    """A quantity in one call path or in all, for every rank of the run."""

    number: int
    least: float  # the smallest difference that matters
    quantity: Quantity
    related: Sequence[_Row] = ()  # the heaviest call paths of the same quantity

    @property
    def values(self) -> Floats:
        return self.quantity.table.row(self.number)

    def logarithms(self, values: Floats) -> Floats:
        """The offset keeps values near zero from lying far apart."""
        return np.log(np.maximum(values, 0, dtype=np.float64) + self.least)

    def may_differ(self, values: Floats) -> bool:
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if high - low < max(self.least, LEAST_STEP * low):
            return False
        return bool(high - low >= self.quantity.floor or self._may_agree(values))

    def _may_agree(self, values: Floats) -> bool:
        """Whether the few ranks at either end are close to each other, and far from those at the other."""
        ascending = self.logarithms(_known_ascending(values))
        if len(ascending) < 2 * _AGREEING_RANKS:
            return False
        lowest, highest = ascending[:_AGREEING_RANKS], ascending[-_AGREEING_RANKS:]
        scatter = max(lowest[-1] - lowest[0], highest[-1] - highest[0])
        return bool(scatter <= 3 * _AGREEING_DEVIATION and highest[0] - lowest[-1] >= LEAST_STEP)

    def matters(self, low: float, high: float, agreed: bool) -> bool:
        """Of two levels. One interruption is enough to multiply a path that takes next to no time."""
        blip = min(5 * self.least, self.quantity.blip) if low < self.least else 0.0
        floor = self.quantity.floor * (_AGREED_SHARE if agreed else 1)
        return high - low >= max(self.least * self.quantity.margin, floor, blip)


@dataclass(eq=False)
class _Group:
    ranks: Ints
    rows: list[_Row]  # in which they may yet differ
    is_level: bool = False  # it comes from a cut
    settled: bool = False


@dataclass(frozen=True, eq=False)
class _Cut:
    group: _Group
    leaving: Ints  # the smaller side, as ascending places in the group
    weight: float  # about what the cut takes off the error
    overlap: float  # 0 if no rank lies between the sides


def split_clear_groups(
    classes: Sequence[Ints], quantities: Sequence[Quantity], limit: int
) -> tuple[list[Ints], bool]:
    """At most `limit` groups, and whether the limit left a clear difference undivided."""
    groups = [_Group(ranks, _rows(ranks, quantities)) for ranks in classes]
    while unsettled := [group for group in groups if not group.settled]:
        # Large groups settle first, so that what small ones borrow from them is noise alone.
        largest = max(len(group.ranks) for group in unsettled)
        least = next(size for size in (_SMALL_GROUP, _TINY_GROUP, 0) if size <= largest)
        turn = [group for group in unsettled if len(group.ranks) >= least]
        lenders = sorted(groups, key=lambda group: -len(group.ranks))[:8]
        cuts = [cut for group in turn for cut in _separate_cuts(group, lenders)]
        cuts.sort(key=lambda cut: -cut.weight)
        room = limit - len(groups)
        for group in turn:
            if leaving := [cut.leaving for cut in cuts[:room] if cut.group is group]:
                parts = [_Group(group.ranks[places], group.rows, is_level=True) for places in leaving]
                group.ranks, group.is_level = np.delete(group.ranks, np.concatenate(leaving)), True
                groups += parts
            else:
                group.settled = True
        if len(cuts) > room:
            return [group.ranks for group in groups], True
    return [group.ranks for group in groups], False


def _rows(ranks: Ints, quantities: Sequence[Quantity]) -> list[_Row]:
    rows = []
    for quantity in quantities if len(ranks) > 1 else ():
        ranges = quantity.table.per_row(
            ranks, lambda block: np.fmax.reduce(block, 1) - np.fmin.reduce(block, 1)
        )
        least = quantity.least_differences(ranks)
        candidates = np.flatnonzero((ranges >= least) & (least > 0)).tolist()
        if candidates:
            weights = quantity.table.per_row(evenly(ranks, 64), mean)[:-1] / least[:-1]
            heaviest = [row for row in np.argsort(-weights, kind="stable")[:4].tolist() if weights[row] >= 5]
            related = [_Row(row, least[row], quantity) for row in heaviest]
            rows += [_Row(row, least[row], quantity, related) for row in candidates]
    return rows


def _separate_cuts(group: _Group, lenders: Sequence[_Group]) -> Iterator[_Cut]:
    """The best cut, and those others that set different ranks apart."""
    cuts: list[_Cut] = []
    rows = []
    for row in group.rows if len(group.ranks) > 1 else ():
        values = row.values[group.ranks]
        if row.may_differ(values):
            rows.append(row)
            cuts += _judged_by_visits(group, row, [*_cuts(group, row, values, lenders)])
    group.rows = rows
    cuts.sort(key=lambda cut: (cut.overlap, -cut.weight))
    # A cut through overlapping crowds misplaces a few ranks, so it is the last resort.
    staying = np.ones(len(group.ranks), bool)
    for cut in [cut for cut in cuts if cut.overlap == cuts[0].overlap]:
        if staying[cut.leaving].all() and np.count_nonzero(staying) > len(cut.leaving):
            staying[cut.leaving] = False
            yield cut


def _judged_by_visits(group: _Group, row: _Row, cuts: list[_Cut]) -> list[_Cut]:
    """The scatter between visits shows levels that the totals alone do not, and disproves others."""
    visits = row.quantity.visits
    if visits is None:
        return cuts
    cuts = [cut for cut in cuts if not visits.is_jitter(row.number, group.ranks, cut.leaving)]
    if cuts and not any(cut.overlap for cut in cuts):
        return cuts
    found = [
        _Cut(group, leaving, len(leaving) * step / row.least, 0.0)
        for leaving, step in visits.levels(row.number, group.ranks)
        if step >= max(row.least * row.quantity.margin, row.quantity.floor)
        and not visits.is_jitter(row.number, group.ranks, leaving)
    ]
    return found or cuts


def _cuts(group: _Group, row: _Row, values: Floats, lenders: Sequence[_Group]) -> Iterator[_Cut]:
    """One for each level but the most common, which keeps the ranks without a value."""
    ascending = _known_ascending(values)
    logarithms = row.logarithms(ascending)
    noise = Noise()
    if len(ascending) < _LARGE_GROUP:
        noise = _borrowed_noise(group, row, logarithms[0], lenders if len(ascending) < _SMALL_GROUP else ())

    def mattering(divides: list[Divide]) -> Iterator[Divide]:
        agreed = bool(row.quantity.floor) and _levels_agree(logarithms, divides)
        for divide in divides:
            low, high = math.exp(divide.low) - row.least, math.exp(divide.high) - row.least
            if row.matters(low, high, agreed):
                yield divide._replace(low=low, high=high)

    divides = [*mattering(gaps(logarithms, noise))] or [*mattering([*valleys(logarithms)])][:1]
    edges = [0, *(divide.lower for divide in divides), len(ascending)]
    common = int(np.diff(edges).argmax())
    for place, divide in enumerate(divides):
        level = place + (place >= common)
        lowest, highest = ascending[edges[level]], ascending[edges[level + 1] - 1]
        leaving = np.flatnonzero((values >= lowest) & (values <= highest))
        yield _Cut(group, leaving, len(leaving) * (divide.high - divide.low) / row.least, divide.overlap)


def _levels_agree(logarithms: Floats, divides: list[Divide]) -> bool:
    """Interruptions do not hold several ranks equally long."""
    return all(divide.overlap < 1 for divide in divides) and all(
        len(level) >= _AGREEING_RANKS and level.std() <= _AGREEING_DEVIATION
        for level in np.split(logarithms, [divide.lower for divide in divides])
    )


def _borrowed_noise(group: _Group, row: _Row, lowest: float, lenders: Sequence[_Group]) -> Noise:
    """From the same row in settled groups; failing that, from any groups and from other call paths."""
    samples, squares, freedom = [], 0.0, 0
    for lender in lenders:
        theirs = row.logarithms(_known_ascending(row.values[evenly(lender.ranks, 256)]))
        # Ranks that hardly run a path say nothing about those that do.
        if lender is not group and len(theirs) and theirs[len(theirs) // 2] > lowest - math.log(4):
            if lender.settled or (lender.is_level and theirs[-1] - theirs[0] < LEAST_STEP):
                squares, freedom = squares + float(theirs.var()) * len(theirs), freedom + len(theirs) - 1
                if freedom >= _TINY_GROUP - 1:
                    deviation = _BORROWED_MARGIN * math.sqrt(squares / freedom)
                    return Noise(deviation, min(freedom, _BORROWED_FREEDOM), same_path=True)
            samples.append(theirs)
    samples += [other.logarithms(_known_ascending(other.values[group.ranks])) for other in row.related]
    # These may have true gaps as well, which do not move the median spacing.
    spacings = np.concatenate([[], *(np.diff(sample) * len(sample) for sample in samples if len(sample) > 2)])
    if len(spacings) < 6:
        return Noise()
    deviation = float(np.sort(spacings)[(len(spacings) - 1) // 2]) / _SPACING_PER_DEVIATION
    return Noise(deviation, min(len(spacings) / 3, _BORROWED_FREEDOM))


def _known_ascending(values: Floats) -> Floats:
    ascending = np.sort(values)
    return ascending[: ascending.searchsorted(np.inf)]
