"""Finds what changes from iteration to iteration, on each rank and call path.

A series is the time of one rank in one path, for each bin of iterations. The method assumes that a quarter
of the bins, or the first few, are undisturbed. The steps are:

1. Keep the series whose time above the usual is a notable share of the rank's loop.
2. In each, find the strongest stretch of raised bins. It is an episode if it holds much of the excess.
3. Test each for growth, which takes the place of an episode.
4. Level each episode out, and look for further ones.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from scorep_sigclust.analyses.iterations.loop import Loop
from scorep_sigclust.analyses.iterations.thresholds import (
    EPISODE_EDGE,
    EPISODE_EXCESS_SHARE,
    GAP_COST,
    MEDIAN_STEP_TO_DEVIATION,
    MIN_BINS_FOR_CHANGES,
    MIN_BINS_FOR_GROWTH,
    MIN_CHANGE_SHARE,
    MIN_DEVIATIONS,
    MIN_EPISODE_LENGTH,
    MIN_GROWTH_STEP,
    MIN_RISE,
    MIN_SPIKE_SHARE,
    SPIKE_EXCESS_SHARE,
)
from scorep_sigclust.model.arrays import Floats, Ints, Mask, Rows
from scorep_sigclust.records import dataclass

# `first` and `last` are bins. `usual` and `raised` are ticks per iteration: of growth, at its two ends.
# `start` and `end` are the ticks at which the rank begins `first` and ends `last`.
CHANGE_ROW = np.dtype(
    [
        ("rank", "i4"),
        ("path", "i4"),
        ("grows", "?"),
        ("first", "i4"),
        ("last", "i4"),
        ("usual", "f8"),
        ("raised", "f8"),
        ("excess", "f8"),
        ("start", "i8"),
        ("end", "i8"),
    ]
)
MAX_FINDINGS = 4


@dataclass(frozen=True, eq=False)
class _Series:
    """Ticks, with a row for each series."""

    times: Floats  # per iteration, as [series, bins]
    usual: Floats
    min_rise: Floats  # above the usual: large enough, and beyond the noise
    loop_ticks: Ints  # of the rank's whole loop

    def __getitem__(self, chosen: Mask) -> _Series:
        return _Series(self.times[chosen], self.usual[chosen], self.min_rise[chosen], self.loop_ticks[chosen])


def find_changes(ticks: Ints, edges: Ints, loop_ticks: Ints, ranks: Ints, paths: Ints, loop: Loop) -> Rows:
    """Return CHANGE_ROW for ascending ranks.

    `ticks` is [ranks, bins, paths], `edges` is [ranks, bins + 1], and `loop_ticks` is each rank's loop.
    """
    changes = _find_changes(ticks, loop_ticks, ranks, paths, loop)
    places = ranks.searchsorted(changes["rank"])
    changes["start"] = edges[places, changes["first"]]
    changes["end"] = edges[places, changes["last"] + 1]
    return changes


def _find_changes(ticks: Ints, loop_ticks: Ints, ranks: Ints, paths: Ints, loop: Loop) -> Rows:
    """Return the changes, still without their `start` and `end`."""
    if loop.bins < MIN_BINS_FOR_CHANGES:
        return np.zeros(0, CHANGE_ROW)
    rows, columns = np.nonzero(ticks.sum(axis=1) >= MIN_CHANGE_SHARE * loop_ticks[:, None].clip(1))
    times = ticks[rows, :, columns] / loop.widths
    usual = _usual_times(times)
    all_excess = ((times - usual[:, None]).clip(0) * loop.widths).sum(axis=1)
    kept = np.flatnonzero(all_excess >= MIN_CHANGE_SHARE * loop_ticks[rows])
    changes = np.zeros(len(kept), CHANGE_ROW)
    if not len(kept):
        return changes
    changes["rank"] = ranks[rows[kept]]
    changes["path"] = paths[columns[kept]]
    min_rise = np.maximum(MIN_RISE * usual[kept], MIN_DEVIATIONS * _noise(times[kept]))
    series = _Series(times[kept], usual[kept], min_rise, loop_ticks[rows[kept]])

    is_episode = _describe_episodes(changes, series, loop.widths)
    if loop.bins >= MIN_BINS_FOR_GROWTH:
        _describe_growth(changes, series, loop.count)
    found = [changes[(is_episode | changes["grows"]) & _is_notable(changes, series)]]
    is_episode &= ~changes["grows"]
    while is_episode.any() and len(found) < MAX_FINDINGS:
        changes = changes[is_episode]
        series = _levelled(series[is_episode], changes)
        is_episode = _describe_episodes(changes, series, loop.widths)
        is_episode &= _is_notable(changes, series)
        found.append(changes[is_episode])
    return np.concatenate(found)


def _is_notable(changes: Rows, series: _Series) -> Mask:
    notable: Mask = changes["excess"] >= MIN_CHANGE_SHARE * series.loop_ticks
    return notable


def _levelled(series: _Series, changes: Rows) -> _Series:
    """Return the series with the usual time in the place of their episodes."""
    inside = _between(changes["first"], changes["last"], series.times.shape[1])
    return replace(series, times=np.where(inside, changes["usual"][:, None], series.times))


def _between(first: Ints, last: Ints, bin_count: int) -> Mask:
    """Mark the bins from `first` to `last` in each row."""
    bins = np.arange(bin_count)
    inside: Mask = (bins >= first[:, None]) & (bins <= last[:, None])
    return inside


def _noise(times: Floats) -> Floats:
    """Estimate each row's standard deviation from its steps, which a slowdown or growth hardly changes."""
    steps = np.diff(times, axis=1)
    return MEDIAN_STEP_TO_DEVIATION * _median(np.abs(steps - _median(steps)[:, None]))


def _usual_times(times: Floats) -> Floats:
    """Return each row's lower quartile, or the level of its first iterations if a slowdown follows them."""
    quarter = times.shape[1] // 4
    quartile = np.partition(times, quarter, axis=1)[:, quarter]
    at_first = times[:, :MIN_EPISODE_LENGTH].max(axis=1)
    usual: Floats = np.minimum(quartile, at_first)
    return usual


def _median(values: Floats) -> Floats:
    middle: Floats = np.partition(values, values.shape[1] // 2, axis=1)[:, values.shape[1] // 2]
    return middle


def _describe_episodes(changes: Rows, series: _Series, widths: Ints) -> Mask:
    """Write each series' strongest stretch into `changes`, and return which of them are episodes."""
    times = series.times
    bin_count = times.shape[1]
    first, last = _strongest_stretch(series)
    inside = _between(first, last, bin_count)
    bins_inside = last - first + 1

    # From here on, the usual time is the median outside the stretch.
    outside = np.sort(np.where(inside, np.inf, times), axis=1)
    usual = outside[np.arange(len(times)), (bin_count - bins_inside) // 2]
    above = times - np.minimum(usual, times.max())[:, None]
    excess = (above * inside * widths).sum(axis=1)
    iterations = (inside * widths).sum(axis=1)
    changes["first"] = first
    changes["last"] = last
    changes["excess"] = excess
    changes["usual"] = usual
    changes["raised"] = usual + excess / iterations

    # What comes again and again, such as a checkpoint, is how the program works.
    all_excess = (above * (above > series.min_rise[:, None]) * widths).sum(axis=1)
    share = excess / all_excess.clip(1)
    is_spike = (usual > 0) & (first > 0) & (share >= SPIKE_EXCESS_SHARE)
    is_spike &= excess >= MIN_SPIKE_SHARE * series.loop_ticks
    is_long = (bins_inside >= MIN_EPISODE_LENGTH) & (share >= EPISODE_EXCESS_SHARE)
    episodes: Mask = (is_spike | is_long) & (excess >= series.min_rise * iterations)
    return episodes


def _strongest_stretch(series: _Series) -> tuple[Ints, Ints]:
    """Return the first and last bin of each series' best stretch, with its ends at half of its height."""
    above = series.times - series.usual[:, None]
    threshold = series.min_rise * EPISODE_EDGE
    first, last = _longest_stretch(above > threshold[:, None], above)
    height = (above * _between(first, last, above.shape[1])).sum(axis=1) / (last - first + 1)
    threshold = np.maximum(height / 2, threshold)
    return _longest_stretch(above > threshold[:, None], above)


def _longest_stretch(raised: Mask, above: Floats) -> tuple[Ints, Ints]:
    """Return for each row the first and last bin of the stretch with the highest score.

    A raised bin scores 1, and any other costs GAP_COST. Of equal stretches, the higher one wins.
    """
    tie_breakers = above.clip(0) / (2 * above.clip(0).sum(axis=1, keepdims=True) + 1)
    scores = np.where(raised, 1 + tie_breakers, -GAP_COST)
    sums = np.pad(np.cumsum(scores, axis=1), ((0, 0), (1, 0)))
    last = (sums - np.minimum.accumulate(sums, axis=1))[:, 1:].argmax(axis=1)
    first = np.where(np.arange(sums.shape[1]) <= last[:, None], sums, np.inf).argmin(axis=1)
    return first, last


def _describe_growth(changes: Rows, series: _Series, iterations: int) -> None:
    """Write growth into `changes`, for the series in which each quarter lies above the one before."""
    quarters = np.column_stack([_median(part) for part in np.array_split(series.times, 4, axis=1)])
    steps = np.diff(quarters, axis=1)
    rise = quarters[:, 3] - quarters[:, 0]
    grows = (rise > series.min_rise) & (steps.min(axis=1) >= MIN_GROWTH_STEP * rise)
    # A median lies in the middle of its quarter, so the loop's ends are half a step further out.
    # Work that grows in jumps does not get that far, so keep to times that occurred.
    start = np.maximum(quarters[:, 0] - steps[:, 0] / 2, series.times.min(axis=1))
    end = np.minimum(quarters[:, 3] + steps[:, 2] / 2, series.times.max(axis=1))
    excess = (quarters.mean(axis=1) - start) * iterations
    changes["grows"] = grows
    changes["first"][grows] = 0
    changes["last"][grows] = series.times.shape[1] - 1
    changes["usual"][grows] = start[grows]
    changes["raised"][grows] = end[grows]
    changes["excess"][grows] = excess[grows]
