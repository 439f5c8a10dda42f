"""Provides statistics that hold when some ranks, or most of them, are disturbed.

The values are logarithms, so a difference stands for a factor.
"""

from __future__ import annotations

import math

import numpy as np

from scorep_sigclust.analyses.latency import thresholds
from scorep_sigclust.model.arrays import Floats, Ints, Mask

_CENTRING_ROUNDS = 4
_QUARTILE_OF_DIFFERENCES = 0.45  # of |x - y|, for independent standard normal x and y


def median(values: Floats) -> float:
    """Return the median. np.median imports numpy.ma, which takes longer than analysing a small run."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def distinct(values: Ints) -> Ints:
    """Return the distinct values in ascending order. A bare np.unique would import numpy.ma."""
    return np.unique(values, return_counts=True)[0]


def neighbour_differences(values: Floats) -> Floats:
    """Return the differences to the next value and to the next but one.

    The second kind is there because ranks often alternate between two sockets.
    """
    return np.concatenate([values[1:] - values[:-1], values[2:] - values[:-2]])


def spread(differences: Floats) -> float:
    """Estimate the standard deviation of values from their differences. Up to 3 in 4 may be outliers."""
    sizes = np.sort(np.abs(differences[np.isfinite(differences)]))
    if len(sizes) < thresholds.MIN_DIFFERENCES:
        return thresholds.ASSUMED_DEVIATION
    deviation = float(sizes[len(sizes) // 4]) / _QUARTILE_OF_DIFFERENCES
    for limit in thresholds.OUTLIER_DEVIATIONS:  # outliers have inflated the first guess
        inliers = sizes[: np.searchsorted(sizes, limit * deviation, "right")]
        deviation = math.sqrt(float(inliers @ inliers) / len(inliers) / 2)
    return deviation


def fewest_undisturbed(members: int) -> int:
    """Return how many members it takes to set the usual value of a class.

    If fewer are fast, they count as lucky, and the others do not count as disturbed.
    """
    if members < thresholds.MIN_CLASS_FOR_GROUP:
        return 1
    return max(2, math.ceil(members / thresholds.UNDISTURBED_ONE_IN))


def lowest_group(values: Floats, width: float | Floats) -> tuple[Floats, Mask]:
    """Find the lowest cluster of values in each column. Return its median, and a mask of its rows.

    The cluster holds every value up to `width` above its median.
    """
    ordered = np.sort(values, axis=0)
    columns = np.arange(values.shape[1])
    first = fewest_undisturbed(len(values)) - 1
    centre = ordered[first]
    for _ in range(_CENTRING_ROUNDS):
        count = (ordered <= centre + width).sum(0)
        middle = (ordered[(count - 1) // 2, columns] + ordered[count // 2, columns]) / 2
        centre = np.maximum(middle, ordered[first])
    return centre, values <= centre + width
