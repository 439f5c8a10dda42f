"""Find where sorted values fall into groups. The values are logarithms, so 0.01 is about one per cent.

1. Propose ways to cut the values: at the widest gaps, and where a cut takes most off the scatter.
2. Move each cut so that every value is in the group that it more likely belongs to.
3. Take the way whose odds against one smooth spread (bayes_factor.py) pass what it needs by the most.
   Groups that are close to each other need better odds, and so do many groups among few values.
4. Leave out cuts that only set the end of a long tail apart.

`known_noise_edges` is the simpler test for values whose noise is known.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.bayes_factor import BayesFactor
from scorep_sigclust.clustering.noise import Noise
from scorep_sigclust.model.arrays import Floats

# Limits of effort.
_MOST_GAPS = 16
_MOST_HALVINGS = 5
_MOST_KNOWN_NOISE_HALVINGS = 3
_MOST_HALVED_VALUES = 1000  # among more, groups that touch show as a valley (valleys.py)
_TINY_DEVIATION = 1e-9  # avoids a division by zero

Edges = tuple[int, ...]
"""The indices at which the groups of sorted values start, followed by the number of values."""


class Border(NamedTuple):
    """The place between two neighbouring groups of sorted values."""

    count_below: int
    low: float  # the typical value of the group below
    high: float  # and that of the group above
    overlap: float = 0.0  # 0 if no value could be on either side; under 1 at a gap, above 1 in a valley


def find_gaps(values: Floats, noise: Noise) -> list[Border]:
    """Return the borders between groups, ascending, or none if one spread explains the values as well."""
    if len(values) == 2 and not noise.same_path:
        return [Border(1, *values)] if values[1] - values[0] >= thresholds.PAIR_STEP else []
    widths = np.diff(values)
    most_cuts = int(widths.sum() / thresholds.LEAST_STEP)
    proposals = _cuts_at_gaps(widths, most_cuts)
    is_halved = len(values) <= _MOST_HALVED_VALUES
    if not most_cuts or not (proposals or is_halved):
        return []
    evidence = BayesFactor(values, noise)
    if is_halved:
        proposals += islice(_halvings(evidence.sums), min(most_cuts, _MOST_HALVINGS))

    best_margin = 0.0
    best: list[Border] = []
    for edges in _adjusted_once_each(values, evidence, proposals):
        margin, overlap = _judge(values, evidence, edges, noise)
        if margin < best_margin:
            continue
        borders = list(_clear_borders(values, edges, overlap))
        if borders:
            best_margin = margin
            best = borders
    return best


def known_noise_edges(values: Floats, deviation: float) -> Edges:
    """Return the groups that leave no more scatter than noise of this deviation, if it cannot make them."""
    count = len(values)
    evidence = BayesFactor(values, Noise(deviation, thresholds.KNOWN_FREEDOM))
    best: Edges = (0, count)
    best_log_odds = thresholds.KNOWN_LOG_ODDS
    squares_of_one_group = evidence.squares_within(best) / deviation**2
    least_step = max(thresholds.LEAST_STEP, thresholds.LEAST_DEVIATIONS * deviation)
    # Among many values, halving goes for the middle of the crowd before it goes for a single slow one.
    proposals = [(0, count - 1, count), *islice(_halvings(evidence.sums), _MOST_KNOWN_NOISE_HALVINGS)]
    for edges in _adjusted_once_each(values, evidence, proposals):
        freedom = evidence.freedom(edges)
        if freedom < 2 or evidence.smallest_step(edges) < least_step:
            continue
        squares = evidence.squares_within(edges) / deviation**2
        by_chance = thresholds.KNOWN_VARIANCE_CHANCE * math.sqrt(freedom)
        if squares > thresholds.KNOWN_VARIANCE_MARGIN * freedom + by_chance:
            continue
        sizes = np.diff(edges)
        log_assignments = math.lgamma(count + 1) - sum(math.lgamma(size + 1) for size in sizes)
        further_cuts = len(sizes) - 2
        log_odds = (squares_of_one_group - squares) / 2 - log_assignments
        log_odds -= thresholds.KNOWN_LOG_ODDS * further_cuts
        if log_odds > best_log_odds:
            best_log_odds = log_odds
            best = edges
    return best


def _cuts_at_gaps(widths: Floats, most_cuts: int) -> list[Edges]:
    """Propose the widest gap, then the two widest, and so on, so that groups do not hide each other."""
    count = len(widths) + 1
    wide = np.flatnonzero(widths >= thresholds.LEAST_GAP)
    widest = wide[np.argsort(-widths[wide], kind="stable")]
    cuts = (widest[: min(most_cuts, _MOST_GAPS)] + 1).tolist()
    proposals = [(0, *sorted(cuts[: last + 1]), count) for last in range(len(cuts))]
    # There may be a great many groups, such as one per node.
    all_cuts = np.flatnonzero(widths >= thresholds.LEAST_STEP / 2) + 1
    if _MOST_GAPS < len(all_cuts) <= most_cuts:
        proposals.append((0, *all_cuts.tolist(), count))
    return proposals


def _halvings(sums: Floats) -> Iterator[Edges]:
    """Yield edges, each time with one more cut: the one that takes most off the scatter.

    This finds groups that touch, and so have no wide gap. `sums` are the running sums of the values.
    """
    edges = [0, len(sums) - 1]
    while len(edges) < len(sums):
        gains = np.full(len(sums), -1.0)
        for start, stop in pairwise(edges):
            count = stop - start
            below = np.arange(1, count)
            excess = sums[start + 1 : stop] - sums[start] - below * (sums[stop] - sums[start]) / count
            gains[start + 1 : stop] = excess**2 * count / (below * (count - below))
        edges = sorted([*edges, int(gains.argmax())])
        yield tuple(edges)


def _adjusted_once_each(values: Floats, evidence: BayesFactor, proposals: Iterable[Edges]) -> list[Edges]:
    """Adjust the proposals, and drop those that repeat an earlier one."""
    adjusted = [_adjusted(values, evidence, edges) for edges in dict.fromkeys(proposals)]
    return list(dict.fromkeys(adjusted))


def _adjusted(values: Floats, evidence: BayesFactor, edges: Edges) -> Edges:
    """Move each value to the group that it more likely belongs to, unless that would empty one."""
    means = np.add(evidence.means(edges), evidence.offset)
    steps = np.maximum(np.diff(means), thresholds.LEAST_STEP)
    midpoints = (means[:-1] + means[1:]) / 2
    log_size_ratios = np.diff(np.log(np.diff(edges)))
    # A larger group reaches further.
    borders = midpoints - evidence.deviation(edges) ** 2 * log_size_ratios / steps
    moved = (0, *values.searchsorted(borders).tolist(), len(values))
    return moved if all(start < stop for start, stop in pairwise(moved)) else edges


def _judge(values: Floats, evidence: BayesFactor, edges: Edges, noise: Noise) -> tuple[float, float]:
    """Return by how much the log odds for these groups pass what they need, and the groups' overlap."""
    deviation = max(evidence.deviation(edges), _TINY_DEVIATION)
    step = evidence.smallest_step(edges)
    if step < max(thresholds.LEAST_STEP, thresholds.LEAST_DEVIATIONS * deviation):
        return -math.inf, 1.0
    needed = np.interp(
        step / deviation,
        (thresholds.DOUBTFUL_DEVIATIONS, thresholds.CLEAN_DEVIATIONS),
        (thresholds.DOUBTFUL_LOG_ODDS, thresholds.CLEAN_LOG_ODDS),
    )
    # Among few values, each cut is a good chance for luck to draw tight groups.
    cut_count = len(edges) - 2
    outside_freedom = noise.freedom if noise.same_path else 0
    freedom = max(evidence.freedom(edges) + outside_freedom, 1)
    penalty = min(thresholds.CUT_PENALTY / freedom**thresholds.CUT_PENALTY_POWER, thresholds.MOST_CUT_PENALTY)
    margin = evidence.log_odds(edges) - float(needed) - cut_count * penalty
    is_clean = step >= thresholds.CLEAN_DEVIATIONS * deviation
    return margin, 0.0 if is_clean else deviation / step


def _clear_borders(values: Floats, edges: Edges, overlap: float) -> Iterator[Border]:
    """Yield the borders between these groups, except those within a tail."""
    for start, cut, stop in zip(edges, edges[1:], edges[2:], strict=False):
        below = values[start:cut]
        above = values[cut:stop]
        border = Border(cut, _median(below), _median(above), overlap)
        if border.high - border.low < thresholds.LEAST_STEP:
            continue
        fewer, more = sorted((len(below), len(above)))
        are_two_crowds = fewer >= max(thresholds.CROWD_RANKS, thresholds.CROWD_SHARE * more)
        larger_side = below[::-1] if len(below) >= len(above) else above
        if are_two_crowds or _is_past_tail(larger_side, above[0] - below[-1], min(cut, len(values) - cut)):
            yield border


def _is_past_tail(group: Floats, gap: float, count_beyond: int) -> bool:
    """Say whether a gap is wider than the tail of `group`, which is ordered from the gap inwards, explains.

    A long tail thins out by itself: in an exponential one, i times the i-th spacing stays about the same.
    """
    count = min(int(thresholds.TAIL_SHARE * len(group)), thresholds.MOST_TAIL_VALUES)
    if count < thresholds.FEWEST_TAIL_VALUES:
        return True
    spacings = np.abs(np.diff(group[: count + 1]))
    usual = spacings @ np.arange(count_beyond + 1, count_beyond + count + 1) / count
    needed = thresholds.TAIL_SPACINGS + thresholds.TAIL_SPACINGS_PER_LOG * math.log(len(group))
    return bool(count_beyond * gap >= needed * usual)


def _median(ascending: Floats) -> float:
    return float(ascending[(len(ascending) - 1) // 2] + ascending[len(ascending) // 2]) / 2
