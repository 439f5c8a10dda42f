"""Judge the size of a change, whatever its noise."""

from __future__ import annotations

import math

import numpy as np

from scorep_sigclust.comparison import thresholds
from scorep_sigclust.model.arrays import Floats, Ints


def is_large_change(old: float, new: float, least: float) -> bool:
    """Say whether two times differ by `least` seconds, and by the least factor."""
    return abs(new - old) >= max(least, (thresholds.LEAST_FACTOR - 1) * min(old, new))


def most_affected(steps: Floats) -> Ints:
    """Return the ranks whose step comes near the largest."""
    return np.flatnonzero(steps >= thresholds.AFFECTED_SHARE * steps.max())


def ratio(old: float, new: float) -> float:
    """Return new / old. That is 1 if both are zero, and infinite if only `old` is."""
    if old:
        return new / old
    return math.inf if new else 1.0


def is_readable(factor: float) -> bool:
    """Say whether a factor is near enough to 1 to tell a reader anything."""
    return 1 / thresholds.LARGEST_FACTOR < factor < thresholds.LARGEST_FACTOR


def accounts_for(part: float, whole: float) -> bool:
    """Say whether the factor `part` makes up most of the factor `whole`."""
    low, high = sorted((part, whole))
    if not low or math.isinf(high):
        return part == whole
    if whole == 1 or max(part, 1 / part) < thresholds.LEAST_FACTOR**thresholds.CAUSE_SHARE:
        return False
    return math.log(part) / math.log(whole) >= thresholds.CAUSE_SHARE
