"""Find thin stretches between two crowds of sorted logarithms, which noise has kept from being empty.

The histogram of the values is smoothed, more and more coarsely. At each smoothing, the deepest point that has
a higher peak on both sides is a valley, unless chance explains its depth. A single peak has none.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.gaps import Border
from scorep_sigclust.model.arrays import Floats

_BINS_PER_DEVIATION = 4
_KERNEL_RADIUS = 3 * _BINS_PER_DEVIATION
_KERNEL = np.exp(-0.5 * (np.arange(-_KERNEL_RADIUS, _KERNEL_RADIUS + 1) / _BINS_PER_DEVIATION) ** 2)


def find_valleys(values: Floats) -> Iterator[Border]:
    """Yield the deepest valley of each smoothing, finest first."""
    if len(values) < thresholds.LARGE_GROUP:
        return
    blur = thresholds.FINEST_BLUR
    while thresholds.BLURS_PER_RANGE * blur < values[-1] - values[0]:
        valley = _deepest_valley(values, blur / _BINS_PER_DEVIATION)
        if valley:
            yield valley
        blur *= 2


def _deepest_valley(values: Floats, bin_width: float) -> Border | None:
    bins = np.arange(values[0], values[-1] + 2 * bin_width, bin_width)
    counts_below = np.searchsorted(values, bins)
    density = np.convolve(np.diff(counts_below), _KERNEL)[_KERNEL_RADIUS:-_KERNEL_RADIUS]
    highest_left = np.maximum.accumulate(density)
    highest_right = np.maximum.accumulate(density[::-1])[::-1]
    lower_peak = np.minimum(highest_left, highest_right)
    # The root of a count varies by the same amount, whatever the count.
    depth = np.sqrt(lower_peak) - np.sqrt(density)
    depth[density > thresholds.VALLEY_DENSITY * lower_peak] = 0
    bottom = int(depth.argmax())
    if depth[bottom] < thresholds.VALLEY_DEPTH:
        return None
    left = bottom - _bins_to_peak(density[bottom::-1], lower_peak[bottom])
    right = bottom + _bins_to_peak(density[bottom:], lower_peak[bottom])
    if (right - left) * bin_width < thresholds.LEAST_STEP:
        return None
    overlap = 1 + (density[bottom] + 1) / lower_peak[bottom]
    return Border(int(counts_below[bottom]), bins[left], bins[right], overlap)


def _bins_to_peak(density: Floats, height: float) -> int:
    """Return the index of the first peak that comes near this height."""
    falls_next = np.append(np.diff(density) < 0, True)
    return int((falls_next & (density >= thresholds.PEAK_DENSITY * height)).argmax())
