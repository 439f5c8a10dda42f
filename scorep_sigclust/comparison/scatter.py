"""Test whether a difference between repeats stands out from their scatter: a t-test on the logarithms."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from scorep_sigclust.comparison import thresholds
from scorep_sigclust.model.arrays import Floats
from scorep_sigclust.records import dataclass

_BISECTIONS = 50
_QUADRATURE_NODES = 64


@dataclass(frozen=True)
class Difference:
    """The logarithm of a ratio of times, with its standard error and degrees of freedom."""

    value: float
    error: float
    freedom: float

    def stands_out(self, level: float = thresholds.FALSE_ALARMS) -> bool:
        """Say whether scatter alone gives so large a difference less often than `level`."""
        if not self.error:
            return self.value != 0
        return student_tail(abs(self.value) / self.error, self.freedom) < level

    @property
    def _margin(self) -> float:
        return student_limit(thresholds.FALSE_ALARMS, self.freedom) * self.error

    @property
    def interval(self) -> list[float]:
        """The confidence interval of the change, as fractions of the earlier time."""
        return [math.expm1(self.value - self._margin), math.expm1(self.value + self._margin)]

    @property
    def detectable(self) -> float:
        """The smallest slowdown that would have stood out, as a fraction of the earlier time."""
        return math.expm1(self._margin)


def difference(before: Floats, after: Floats) -> Difference:
    """Compare two sets of positive times, at least three in all.

    This is Welch's test. One or two runs say too little about their own scatter, so with such a side it is
    Student's, which takes both sides to scatter alike.
    """
    logs = [np.log(before), np.log(after)]
    counts = np.array([len(own) for own in logs])
    squares = np.array([np.square(own - own.mean()).sum() for own in logs])
    value = float(logs[1].mean() - logs[0].mean())
    if counts.min() < thresholds.FEWEST_FOR_OWN_SCATTER or not squares.any():
        freedom = float(counts.sum() - 2)
        return Difference(value, math.sqrt(squares.sum() / freedom * (1 / counts).sum()), freedom)
    variances = squares / (counts - 1) / counts
    freedom = float(variances.sum() ** 2 / (np.square(variances) / (counts - 1)).sum())
    return Difference(value, math.sqrt(variances.sum()), freedom)


def student_tail(t: float, freedom: float) -> float:
    """Return the chance that Student's t is further from zero than `t`, on either side."""
    # With x = sqrt(freedom) / tan(angle), the density of x becomes a power of sin(angle).
    end = math.atan2(math.sqrt(freedom), t)
    nodes, weights = _quadrature()
    area = float((weights * np.sin((nodes + 1) * end / 2) ** (freedom - 1)).sum()) * end / 2
    return 2 * area * math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)) / math.sqrt(math.pi)


def student_limit(level: float, freedom: float) -> float:
    """Return the t whose `student_tail` is `level`."""
    low = 0.0
    high = math.pi / 2
    for _ in range(_BISECTIONS):
        angle = (low + high) / 2
        if student_tail(math.tan(angle), freedom) > level:
            low = angle
        else:
            high = angle
    return math.tan(high)


@cache
def _quadrature() -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(_QUADRATURE_NODES)
