"""Where sorted values fall into groups. The values are logarithms, so 0.01 is about one per cent."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scorep_sigclust.model.definitions import Array

LEAST_STEP = 0.06  # between the medians of neighbouring groups
_LEAST_GAP = 0.015
_TIGHT = 0.015
_MOST_GAPS = 16
_WIDE_GAP = 0.35  # more than noise, even between two values that say nothing about theirs
_TAIL_VALUES = 32
_VALLEY_VALUES = 48  # fewer do not show a density


class Noise(NamedTuple):
    """Scatter seen elsewhere, for a group too small to show its own."""

    deviation: float = 0.0
    freedom: float = 0.0  # how many values it is worth
    same_path: bool = False  # otherwise it only backs up what the group's own values show


class Divide(NamedTuple):
    """The `lower` lowest values differ from the rest. `low` and `high` are the levels on either side."""

    lower: int
    low: float
    high: float
    overlap: float = 0.0  # the density between the sides, as a share of the lower peak


def gaps(values: Array, noise: Noise) -> Iterator[Divide]:
    """Empty stretches that the scatter beside them does not explain, widest first.

    The widest gaps are tried together, one more at a time, so that several groups do not hide each other.
    """
    widths = np.diff(values)
    wide = np.flatnonzero(widths >= _LEAST_GAP)
    if not len(wide):
        return
    if len(values) == 2 and not noise.same_path:
        if widths[0] >= max(_WIDE_GAP, 6 * noise.deviation):
            yield Divide(1, values[0], values[1])
        return
    centred = values - values[len(values) // 2]
    sums = np.concatenate([[0.0], centred.cumsum()])

    def explained(start: int, stop: int) -> float:
        return float((sums[stop] - sums[start]) ** 2 / (stop - start))

    edges = [0, len(values)]
    # Not a dot product: starting the threads of BLAS costs more than the sum.
    squares = float(np.square(centred).sum()) - explained(*edges)
    tried = []
    for cut in (wide[np.argsort(-widths[wide], kind="stable")[:_MOST_GAPS]] + 1).tolist():
        place = bisect(edges, cut)
        start, stop = edges[place - 1], edges[place]
        squares -= explained(start, cut) + explained(cut, stop) - explained(start, stop)
        edges.insert(place, cut)
        tried.append(cut)
        gap, step = _needed(*_scatter(max(squares, 0.0), len(values), len(tried), noise))
        if widths[cut - 1] >= gap:
            yield from _beside_large_groups(values, edges, tried, step)


def _scatter(squares: float, count: int, cuts: int, noise: Noise) -> tuple[float, float]:
    """The deviation within the groups that the cuts make, and how many values vouch for it."""
    freedom = count - cuts - 1
    own = math.sqrt(squares / freedom) if freedom else 0.0
    # Each further cut is one more chance for luck to draw tight groups.
    evidence = freedom / math.sqrt(cuts)
    # Many values of its own outweigh what was seen elsewhere.
    other = min(noise.deviation, 2 * own) if evidence >= 4 else noise.deviation
    if noise.freedom and own <= 2 * other and (noise.same_path or cuts == 1):
        pooled = math.sqrt((squares + other**2 * noise.freedom) / (freedom + noise.freedom))
        return pooled, evidence + noise.freedom
    if not noise.freedom and cuts == 1 and own <= _TIGHT:
        evidence += 2  # noise is commonly this small, and a smooth spread is rarely this tight
    return max(own, other), evidence


def _needed(deviation: float, evidence: float) -> tuple[float, float]:
    """The least gap, and the least step between medians. Set with ci/split_study.py.

    Few values prove little, and less still if they scatter widely.
    """
    if evidence < 0.5:
        return math.inf, math.inf
    gap = (0.9 + 22 * deviation) * 100 ** (1 / evidence) * deviation
    step = 4.6 * 25 ** (1 / evidence) * deviation
    beyond_doubt = max(_WIDE_GAP, 10 * deviation) if evidence >= 2 else math.inf
    return min(gap, beyond_doubt), min(step, beyond_doubt)


def _beside_large_groups(values: Array, edges: list[int], cuts: list[int], step: float) -> Iterator[Divide]:
    """Gaps among stray values wait until those have been set apart, and are then judged on their own."""
    largest = max(np.diff(edges))
    for cut in cuts:
        place = edges.index(cut)
        below, above = values[edges[place - 1] : cut], values[cut : edges[place + 1]]
        divide = Divide(cut, _middle(below), _middle(above))
        fewer, more = sorted((len(below), len(above)))
        # Noise throws a single value farther than it throws many.
        needed = max(LEAST_STEP, step * (0.75 + 0.25 / math.sqrt(fewer)))
        if divide.high - divide.low < needed or 2 * more < largest:
            continue
        inward, beyond = (below[::-1], len(values) - cut) if len(below) >= len(above) else (above, cut)
        if _is_past_tail(inward, above[0] - below[-1], min(beyond, len(values) - beyond)):
            yield divide


def _is_past_tail(inward: Array, gap: float, beyond: int) -> bool:
    """A long tail thins out by itself: in an exponential one, i times the i-th spacing stays the same."""
    count = min(len(inward) // 2, _TAIL_VALUES)
    if count < 5:
        return True
    spacings = np.abs(np.diff(inward[: count + 1]))
    usual = spacings @ np.arange(beyond + 1, beyond + count + 1) / count
    return bool(beyond * gap >= (0.5 + 0.8 * math.log(len(inward))) * usual)


def valleys(values: Array) -> Iterator[Divide]:
    """Thin stretches between two crowds, which noise has kept from being empty. One peak has none."""
    if len(values) < _VALLEY_VALUES:
        return
    offsets = np.arange(-12, 13)
    kernel = np.exp(-0.5 * (offsets / 4) ** 2)
    blur = 0.0075
    while 5 * blur < values[-1] - values[0]:
        width = blur / 4
        borders = np.arange(values[0], values[-1] + 2 * width, width)
        counts_below = np.searchsorted(values, borders)
        density = np.convolve(np.diff(counts_below), kernel)[12:-12]
        rim = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
        # The root of a count varies by the same amount whatever the count.
        depth = np.where(density <= 0.6 * rim, np.sqrt(rim) - np.sqrt(density), 0.0)
        bottom = int(depth.argmax())
        if depth[bottom] >= 2.6:
            left = bottom - _to_crest(density[bottom::-1], rim[bottom])
            right = bottom + _to_crest(density[bottom:], rim[bottom])
            if (right - left) * width >= LEAST_STEP:
                overlap = (density[bottom] + 1) / rim[bottom]
                yield Divide(int(counts_below[bottom]), borders[left], borders[right], overlap)
        blur *= 2


def _to_crest(density: Array, rim: float) -> int:
    """How many bins it is to the first peak that comes near the rim."""
    falls_next = np.append(np.diff(density) < 0, True)
    return int((falls_next & (density >= 0.8 * rim)).argmax())


def _middle(ascending: Array) -> float:
    return float(ascending[(len(ascending) - 1) // 2] + ascending[len(ascending) // 2]) / 2
