"""Dates what changes from iteration to iteration, on each rank and call path."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.analyses.iterations.loop import Loop
from scorep_sigclust.analyses.iterations.thresholds import (
    DEVIATIONS,
    EPISODE_EDGE,
    EPISODE_SHARE,
    FEWEST_FOR_CHANGES,
    FEWEST_FOR_GROWTH,
    GAP_COST,
    LEAST_GROWTH_STEP,
    MEDIAN_STEP_TO_DEVIATION,
    NOTABLE,
    NOTABLE_SPIKE,
    RISE,
    SHORTEST_EPISODE,
    SPIKE_SHARE,
)
from scorep_sigclust.model.arrays import Floats, Ints, Mask, Rows

# `first` and `last` are bins. `usual` and `raised` are ticks per iteration: of growth, at its two ends.
# `start` and `end` are the ticks at which the rank begins `first` and ends `last`.
CHANGE_ROW = np.dtype(
    [
        *(("rank", "i4"), ("path", "i4"), ("grows", "?"), ("first", "i4"), ("last", "i4")),
        *(("usual", "f8"), ("raised", "f8"), ("excess", "f8"), ("start", "i8"), ("end", "i8")),
    ]
)
MOST_FINDINGS = 4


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
    rows, columns = np.nonzero(ticks.sum(axis=1) >= NOTABLE * loop_ticks[:, None].clip(1))
    if loop.bins < FEWEST_FOR_CHANGES:
        rows, columns = rows[:0], columns[:0]
    widths, whole = loop.widths, loop_ticks[rows]
    times = ticks[rows, :, columns] / widths
    usual = _usual_times(times)
    all_excess = ((times - usual[:, None]).clip(0) * widths).sum(axis=1)
    own = np.flatnonzero(all_excess >= NOTABLE * whole)
    changes = np.zeros(len(own), CHANGE_ROW)
    if not len(own):
        return changes
    changes["rank"], changes["path"] = ranks[rows[own]], paths[columns[own]]
    times, usual, whole = times[own], usual[own], whole[own]
    steps = np.diff(times, axis=1)
    noise = MEDIAN_STEP_TO_DEVIATION * _median(np.abs(steps - _median(steps)[:, None]))
    least = np.maximum(RISE * usual, DEVIATIONS * noise)

    is_episode = _describe_episodes(changes, times, usual, least, widths, whole)
    if loop.bins >= FEWEST_FOR_GROWTH:
        _describe_growth(changes, times, least, loop.count)
    found = [changes[(is_episode | changes["grows"]) & (changes["excess"] >= NOTABLE * whole)]]
    again, bins = is_episode & ~changes["grows"], np.arange(loop.bins)
    while again.any() and len(found) < MOST_FINDINGS:  # with each row's latest episode levelled out
        changes, times, usual, least, whole = (own[again] for own in (changes, times, usual, least, whole))
        inside = (bins >= changes["first"][:, None]) & (bins <= changes["last"][:, None])
        times = np.where(inside, changes["usual"][:, None], times)
        again = _describe_episodes(changes, times, usual, least, widths, whole)
        again &= changes["excess"] >= NOTABLE * whole
        found.append(changes[again])
    return np.concatenate(found)


def _usual_times(times: Floats) -> Floats:
    """Return each row's lower quartile, or the level of its first iterations if a slowdown follows them."""
    quarter = times.shape[1] // 4
    quartile = np.partition(times, quarter, axis=1)[:, quarter]
    at_first = times[:, :SHORTEST_EPISODE].max(axis=1)
    usual: Floats = np.minimum(quartile, at_first)
    return usual


def _median(values: Floats) -> Floats:
    middle: Floats = np.partition(values, values.shape[1] // 2, axis=1)[:, values.shape[1] // 2]
    return middle


def _describe_episodes(
    changes: Rows, times: Floats, usual: Floats, least: Floats, widths: Ints, whole: Ints
) -> Mask:
    """Says which rows have one stretch of iterations that holds much of all their excess."""
    above, bins = times - usual[:, None], np.arange(times.shape[1])
    threshold = least * EPISODE_EDGE
    for _ in range(2):  # the second round puts the ends at half of the stretch's height
        first, last = _longest_stretch(above > threshold[:, None], above)
        inside = (bins >= first[:, None]) & (bins <= last[:, None])
        height = (above * inside).sum(axis=1) / (last - first + 1)
        threshold = np.maximum(height / 2, threshold)
    outside = np.sort(np.where(inside, np.inf, times), axis=1)
    usual = outside[np.arange(len(times)), (len(bins) - (last - first + 1)) // 2]
    above = times - np.minimum(usual, times.max())[:, None]
    excess, length = (above * inside * widths).sum(axis=1), (inside * widths).sum(axis=1)
    changes["first"], changes["last"], changes["excess"] = first, last, excess
    changes["usual"], changes["raised"] = usual, usual + excess / length
    # What comes again and again, such as a checkpoint, is how the program works.
    share = excess / (above * (above > least[:, None]) * widths).sum(axis=1).clip(1)
    is_spike = (usual > 0) & (first > 0) & (share >= SPIKE_SHARE) & (excess >= NOTABLE_SPIKE * whole)
    is_long = (last - first + 1 >= SHORTEST_EPISODE) & (share >= EPISODE_SHARE)
    episodes: Mask = (is_spike | is_long) & (excess >= least * length)
    return episodes


def _longest_stretch(raised: Mask, above: Floats) -> tuple[Ints, Ints]:
    """Per row, the first and last bin of the stretch with the most raised bins, less the others."""
    ties = above.clip(0) / (2 * above.clip(0).sum(axis=1, keepdims=True) + 1)
    score = np.pad(np.cumsum(np.where(raised, 1 + ties, -GAP_COST), axis=1), ((0, 0), (1, 0)))
    last = (score - np.minimum.accumulate(score, axis=1))[:, 1:].argmax(axis=1)
    return np.where(np.arange(score.shape[1]) <= last[:, None], score, np.inf).argmin(axis=1), last


def _describe_growth(changes: Rows, times: Floats, least: Floats, count: int) -> None:
    """Growth raises each quarter of the loop above the one before."""
    quarters = np.column_stack([_median(part) for part in np.array_split(times, 4, axis=1)])
    steps, rise = np.diff(quarters, axis=1), quarters[:, 3] - quarters[:, 0]
    grows = (rise > least) & (steps.min(axis=1) >= LEAST_GROWTH_STEP * rise)
    start, end = (quarters[:, 0] - steps[:, 0] / 2).clip(0), quarters[:, 3] + steps[:, 2] / 2
    excess = (quarters.mean(axis=1) - start) * count
    changes["grows"], changes["first"][grows], changes["last"][grows] = grows, 0, times.shape[1] - 1
    for name, values in (("usual", start), ("raised", end), ("excess", excess)):
        changes[name][grows] = values[grows]
