"""Estimate the noise of a group that is too small to show its own, from other groups and call paths."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.table import evenly
from scorep_sigclust.model.arrays import Floats

if TYPE_CHECKING:
    from scorep_sigclust.clustering.rows import Group, Row

_SAMPLE = 256  # ranks of each other group


class Noise(NamedTuple):
    """Scatter that was seen elsewhere. The default means that none was."""

    deviation: float = 0.0
    freedom: float = 0.0  # how many values it is worth
    same_path: bool = False  # otherwise it is only a hint, since call paths differ in their noise


def noise_from_elsewhere(group: Group, row: Row, logarithms: Floats, largest: Sequence[Group]) -> Noise:
    """Return the noise to expect in a group's ascending `logarithms`. `largest` are the largest groups.

    The best evidence is the same row in groups that are known to be uniform. Failing that, it comes from
    the same row in any groups, and from the group's own heavy call paths.
    """
    if len(logarithms) >= thresholds.LARGE_GROUP:
        return Noise()
    others = largest if len(logarithms) < thresholds.SMALL_GROUP else ()
    # Ranks that hardly run a path say nothing about those that do.
    too_low = logarithms[0] - math.log(thresholds.COMPARABLE_FACTOR)
    samples = []
    squares = 0.0
    freedom = 0
    for other in others:
        sample = row.sorted_logarithms(evenly(other.ranks, _SAMPLE))
        if other is group or not len(sample) or sample[len(sample) // 2] <= too_low:
            continue
        samples.append(sample)
        is_uniform = other.is_final or (other.was_cut and sample[-1] - sample[0] < thresholds.LEAST_STEP)
        if not is_uniform:
            continue
        squares += float(sample.var()) * len(sample)
        freedom += len(sample) - 1
        if freedom >= thresholds.TINY_GROUP - 1:
            deviation = thresholds.OUTSIDE_NOISE_MARGIN * math.sqrt(squares / freedom)
            return Noise(deviation, min(freedom, thresholds.MOST_OUTSIDE_FREEDOM), same_path=True)
    samples += [heavy.sorted_logarithms(group.ranks) for heavy in row.heavy_rows]
    return _from_spacings(samples)


def _from_spacings(samples: list[Floats]) -> Noise:
    """Estimate noise from the median spacing of sorted values, which true gaps among them do not move."""
    per_sample = [np.diff(sample) * len(sample) for sample in samples if len(sample) > 2]
    spacings = np.sort(np.concatenate([[], *per_sample]))
    if len(spacings) < thresholds.FEWEST_SPACINGS:
        return Noise()
    deviation = float(spacings[(len(spacings) - 1) // 2]) / thresholds.SPACING_PER_DEVIATION
    freedom = len(spacings) / thresholds.SPACINGS_PER_FREEDOM
    return Noise(deviation, min(freedom, thresholds.MOST_OUTSIDE_FREEDOM))
