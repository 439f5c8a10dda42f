"""Weigh two explanations of sorted logarithms: a few groups with noise around each, or one smooth spread.

The Bayes factor is the ratio of their likelihoods. Neither the shape nor the width of the scatter is known,
so each likelihood is averaged over both:

- The shape is a bell or an even spread. One group may also have jitter: delays that only ever add time.
- The width is one of a grid of standard deviations. Its prior comes from the noise that was seen elsewhere,
  or else from what is usual.

So a few values prove little, and less still if they scatter more than noise usually does. All likelihoods
are logarithms, and the mean of each group is integrated out. The priors are in thresholds.py.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.noise import Noise
from scorep_sigclust.model.arrays import Floats

_GRID_STEP = 0.02
_LOG_DEVIATIONS = np.arange(
    math.log(thresholds.LEAST_DEVIATION), math.log(thresholds.LARGEST_DEVIATION), _GRID_STEP
)
_DEVIATIONS = np.exp(_LOG_DEVIATIONS)
_EVEN_RANGES = math.sqrt(12) * _DEVIATIONS  # of an even spread with each deviation


def _prior_around(deviation: float, width: float) -> Floats:
    """Return a log-normal probability for each deviation of the grid."""
    centre = math.log(max(deviation, _DEVIATIONS[0]))
    weights = np.exp(-0.5 * ((_LOG_DEVIATIONS - centre) / width) ** 2)
    return np.asarray(weights / weights.sum())


def _mixed(usual: Floats, other: Floats | float, chance_of_other: float) -> Floats:
    return (1 - chance_of_other) * usual + chance_of_other * other


_NOISE_PRIOR = _mixed(
    _prior_around(thresholds.USUAL_NOISE, thresholds.USUAL_NOISE_WIDTH),
    1 / len(_DEVIATIONS),
    thresholds.ANY_NOISE_CHANCE,
)
_SPREAD_PRIOR = _prior_around(thresholds.USUAL_SPREAD, thresholds.USUAL_SPREAD_WIDTH)
_JITTER_PRIOR = _mixed(
    _prior_around(thresholds.USUAL_JITTER, thresholds.USUAL_JITTER_WIDTH),
    _SPREAD_PRIOR,
    thresholds.WIDE_JITTER_CHANCE,
)


class BayesFactor:
    """Judges ways to cut ascending `values` into groups.

    `edges` are the indices at which the groups start, followed by the number of values.
    """

    def __init__(self, values: Floats, noise: Noise) -> None:
        self.offset = values[len(values) // 2]  # taken off all values, to keep the sums precise
        self._values = values - self.offset
        self.sums = np.concatenate([[0.0], self._values.cumsum()])
        # Not a dot product: starting the threads of BLAS costs more than the sum.
        self._squares = float(np.square(self._values).sum())
        self._noise = noise

    def means(self, edges: Sequence[int]) -> list[float]:
        """Return the mean of each group, less `offset`."""
        return [float(self.sums[stop] - self.sums[start]) / (stop - start) for start, stop in pairwise(edges)]

    def smallest_step(self, edges: Sequence[int]) -> float:
        """Return the least difference between the means of neighbouring groups."""
        return float(min(np.diff(self.means(edges))))

    def squares_within(self, edges: Sequence[int]) -> float:
        """Return the sum of the squared differences between each value and the mean of its group."""
        between = 0.0
        for start, stop in pairwise(edges):
            between += (self.sums[stop] - self.sums[start]) ** 2 / (stop - start)
        return max(self._squares - float(between), 0.0)

    def freedom(self, edges: Sequence[int]) -> int:
        """Return the degrees of freedom within the groups."""
        return len(self._values) - len(edges) + 1

    def deviation(self, edges: Sequence[int]) -> float:
        """Estimate the standard deviation within the groups, drawn towards the noise that is expected."""
        expected = self._noise.deviation if self._noise.freedom else thresholds.USUAL_NOISE
        weight = self._noise.freedom or 1.0
        freedom = self.freedom(edges)
        squares = self.squares_within(edges)
        if freedom >= thresholds.OWN_FREEDOM:
            expected = min(expected, thresholds.OWN_NOISE_FACTOR * math.sqrt(squares / freedom))
        return math.sqrt((squares + weight * expected**2) / (freedom + weight))

    def log_odds(self, edges: Sequence[int]) -> float:
        """Return the logarithm of the odds for these groups against one spread."""
        sizes = [stop - start for start, stop in pairwise(edges)]
        # Any sizes are as likely as any others, and so is any order of magnitude of a step.
        size_prior = sum(math.lgamma(size + 1) for size in sizes) + math.lgamma(len(sizes))
        size_prior -= math.lgamma(len(self._values) + len(sizes))
        steps = np.diff(self.means(edges))
        step_prior = -sum(math.log(thresholds.STEP_RANGE * step) for step in steps)
        likelihood = self._bell_or_even(edges, thresholds.EVEN_GROUPS_CHANCE, self._noise_prior)
        return likelihood + size_prior + step_prior - self._likelihood_of_one_group

    @cached_property
    def _noise_prior(self) -> Floats:
        noise = self._noise
        if not noise.freedom:
            return _NOISE_PRIOR
        trust = thresholds.SAME_PATH_TRUST if noise.same_path else thresholds.OTHER_PATH_TRUST
        width = thresholds.SAME_PATH_WIDTH if noise.same_path else thresholds.OTHER_PATH_WIDTH
        sampling_variance = 0.5 / noise.freedom
        seen = _prior_around(noise.deviation, math.sqrt(sampling_variance + width**2))
        return _mixed(_NOISE_PRIOR, seen, trust)

    @cached_property
    def _likelihood_of_one_group(self) -> float:
        if self._noise.same_path:
            jitter_prior = self._noise_prior
            other_paths = 0.0
        else:
            jitter_prior = _JITTER_PRIOR
            other_paths = self._noise.deviation
        prior = _mixed(self._noise_prior, _SPREAD_PRIOR, thresholds.SPREAD_CHANCE)
        symmetric = self._bell_or_even([0, len(self._values)], thresholds.EVEN_CHANCE, prior)
        skews = thresholds.JITTER_SKEWS
        jitter = _average([(1 / len(skews), self._jitter(skew)) for skew in skews], jitter_prior)
        jitter_chance = np.interp(other_paths, thresholds.QUIET_AND_NOISY, thresholds.JITTER_CHANCES)
        return float(np.logaddexp(math.log(1 - jitter_chance) + symmetric, math.log(jitter_chance) + jitter))

    def _bell_or_even(self, edges: Sequence[int], even_chance: float, prior: Floats) -> float:
        return _average([(1 - even_chance, self._bell(edges)), (even_chance, self._even(edges))], prior)

    def _bell(self, edges: Sequence[int]) -> Floats:
        """Return the likelihood of normal noise around each group, for each deviation."""
        log_sizes = sum(math.log(stop - start) for start, stop in pairwise(edges))
        normalisation = self.freedom(edges) * (_LOG_DEVIATIONS + math.log(math.tau) / 2) + log_sizes / 2
        return np.asarray(-normalisation - self.squares_within(edges) / 2 / _DEVIATIONS**2)

    def _even(self, edges: Sequence[int]) -> Floats:
        """Return the likelihood of uniform noise around each group, for each deviation."""
        ranges = np.array([self._values[stop - 1] - self._values[start] for start, stop in pairwise(edges)])
        fits = ranges.max() < _EVEN_RANGES
        likelihood = np.full(len(_EVEN_RANGES), -np.inf)
        widths = _EVEN_RANGES[fits]
        likelihood[fits] = np.log(widths - ranges[:, None]).sum(axis=0) - len(self._values) * np.log(widths)
        return likelihood

    def _jitter(self, skew: float) -> Floats:
        """Return the likelihood of one group with jitter, for each length of its tail.

        Jitter has an exponential tail above its peak, and one `skew` times as long below.
        """
        count = len(self._values)
        count_below = int(count * skew / (1 + skew))
        peak = self._values[count_below]
        above = self.sums[-1] - self.sums[count_below] - (count - count_below) * peak
        below = count_below * peak - self.sums[count_below]
        # How far the peak could move, in lengths of the tail, without the likelihood falling much.
        leeway = 1 / count + math.sqrt(math.tau * skew / count) * min(1, count * skew) ** 0.5
        normalisation = (count - 1) * _LOG_DEVIATIONS + count * math.log(1 + skew)
        return np.asarray(-normalisation - (above + below / skew) / _DEVIATIONS + math.log(leeway))


def _average(shapes: list[tuple[float, Floats]], prior: Floats) -> float:
    """Average likelihoods over the shapes, each with its probability, and over the grid of deviations."""
    terms = np.array([math.log(chance) + likelihood for chance, likelihood in shapes]) + np.log(prior)
    return float(terms.max() + np.log(np.exp(terms - terms.max()).sum()))
