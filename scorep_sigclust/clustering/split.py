"""Split classes where their ranks clearly differ.

Each row, such as the time in one call path, is examined on its own:

1. Sort the ranks by their value, and look for gaps (gaps.py). Failing that, look for a valley (valleys.py).
   A small group takes its idea of noise from elsewhere (noise.py).
2. Drop differences that are too small to matter, or that an interruption may have caused (rows.py).
3. Check the result against the scatter between single visits (visits.py).

The clearest cuts are made, and the parts are examined again, until no cut is left or the limit is reached.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.gaps import Border, find_gaps
from scorep_sigclust.clustering.noise import noise_from_elsewhere
from scorep_sigclust.clustering.quantities import Quantity
from scorep_sigclust.clustering.rows import Group, Row, known_ascending, varying_rows
from scorep_sigclust.clustering.valleys import find_valleys
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.records import dataclass

_CONSULTED_GROUPS = 8  # the largest, which may show the noise for small ones


@dataclass(frozen=True, eq=False)
class _Cut:
    """Some ranks that could leave their group."""

    group: Group
    leaving: Ints  # the smaller side, as ascending indices into the group's ranks
    gain: float  # about what the cut takes off the error, in least differences
    overlap: float  # as in Border


def split_clear_groups(
    classes: Sequence[Ints], quantities: Sequence[Quantity], limit: int
) -> tuple[list[Ints], bool]:
    """Return at most `limit` groups, and whether the limit left a clear difference undivided."""
    groups = [Group(ranks, varying_rows(ranks, quantities)) for ranks in classes]
    hit_limit = False
    while not hit_limit and not all(group.is_final for group in groups):
        examined = _next_to_examine(groups)
        largest = sorted(groups, key=lambda group: -len(group.ranks))[:_CONSULTED_GROUPS]
        cuts: list[_Cut] = []
        for group in examined:
            cuts += _best_cuts(group, largest)
        cuts.sort(key=lambda cut: -cut.gain)
        room = limit - len(groups)
        hit_limit = len(cuts) > room
        for group in examined:
            groups += _make_cuts(group, [cut for cut in cuts[:room] if cut.group is group])
    return [group.ranks for group in groups], hit_limit


def _next_to_examine(groups: list[Group]) -> list[Group]:
    """Return the large groups before the small ones, so that what those see of them is noise alone."""
    unfinished = [group for group in groups if not group.is_final]
    for least_size in (thresholds.SMALL_GROUP, thresholds.TINY_GROUP):
        large = [group for group in unfinished if len(group.ranks) >= least_size]
        if large:
            return large
    return unfinished


def _make_cuts(group: Group, cuts: list[_Cut]) -> list[Group]:
    """Take the leaving ranks out of the group, and return their new groups. Without a cut, it is final."""
    if not cuts:
        group.is_final = True
        return []
    parts = [Group(group.ranks[cut.leaving], group.rows, was_cut=True) for cut in cuts]
    group.ranks = np.delete(group.ranks, np.concatenate([cut.leaving for cut in cuts]))
    group.was_cut = True
    return parts


def _best_cuts(group: Group, largest: Sequence[Group]) -> Iterator[_Cut]:
    """Yield the group's best cut, and others that are as clear and set different ranks apart."""
    if len(group.ranks) < 2:
        return
    group.rows = [row for row in group.rows if row.may_differ(group.ranks)]
    cuts: list[_Cut] = []
    for row in group.rows:
        cuts += _checked_by_visits(group, row, _cuts_in_row(group, row, largest))
    # A cut through overlapping crowds misplaces a few ranks, so it is the last resort.
    cuts.sort(key=lambda cut: (cut.overlap, -cut.gain))
    staying = np.ones(len(group.ranks), bool)
    for cut in cuts:
        if cut.overlap != cuts[0].overlap:
            break
        if staying[cut.leaving].all() and np.count_nonzero(staying) > len(cut.leaving):
            staying[cut.leaving] = False
            yield cut


def _cuts_in_row(group: Group, row: Row, largest: Sequence[Group]) -> list[_Cut]:
    """Return a cut for each group of values but the largest, which also keeps the ranks without a value."""
    values = row.values[group.ranks]
    ascending = known_ascending(values)
    logarithms = row.logarithms(ascending)
    noise = noise_from_elsewhere(group, row, logarithms, largest)
    borders = _that_matter(row, logarithms, find_gaps(logarithms, noise))
    if not borders:
        borders = _that_matter(row, logarithms, list(find_valleys(logarithms)))[:1]

    edges = [0, *(border.count_below for border in borders), len(ascending)]
    staying = int(np.diff(edges).argmax())
    cuts = []
    for index, border in enumerate(borders):
        part = index if index < staying else index + 1
        lowest = ascending[edges[part]]
        highest = ascending[edges[part + 1] - 1]
        leaving = np.flatnonzero((values >= lowest) & (values <= highest))
        gain = len(leaving) * (border.high - border.low) / row.least_difference
        cuts.append(_Cut(group, leaving, gain, border.overlap))
    return cuts


def _that_matter(row: Row, logarithms: Floats, borders: list[Border]) -> list[Border]:
    """Return the borders whose difference matters, with plain values in place of logarithms."""
    ranks_agree = bool(row.quantity.floor) and _ranks_agree(logarithms, borders)
    mattering = []
    for border in borders:
        low = math.exp(border.low) - row.least_difference
        high = math.exp(border.high) - row.least_difference
        if high - low >= row.needed_difference(low, ranks_agree):
            mattering.append(border._replace(low=low, high=high))
    return mattering


def _ranks_agree(logarithms: Floats, borders: list[Border]) -> bool:
    """Say whether each group has several ranks with nearly one value, which interruptions do not cause."""
    if any(border.overlap >= 1 for border in borders):
        return False
    parts = np.split(logarithms, [border.count_below for border in borders])
    return all(
        len(part) >= thresholds.AGREEING_RANKS and part.std() <= thresholds.AGREEING_DEVIATION
        for part in parts
    )


def _checked_by_visits(group: Group, row: Row, cuts: list[_Cut]) -> list[_Cut]:
    """Drop the cuts that jitter explains. Unless clean ones remain, prefer those that the visits show."""
    visits = row.quantity.visits
    if visits is None:
        return cuts
    cuts = [cut for cut in cuts if not visits.is_jitter(row.number, group.ranks, cut.leaving)]
    if cuts and not any(cut.overlap for cut in cuts):
        return cuts
    needed = max(row.least_difference * row.quantity.margin, row.quantity.floor)
    shown = []
    for leaving, difference in visits.distinct_groups(row.number, group.ranks):
        if difference >= needed and not visits.is_jitter(row.number, group.ranks, leaving):
            shown.append(_Cut(group, leaving, len(leaving) * difference / row.least_difference, 0.0))
    return shown or cuts
