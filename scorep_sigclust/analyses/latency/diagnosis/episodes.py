"""Finds episodes: spans of time in which a rank's latency is above that of its class.

The input is segments beside their usual values. A rise is the logarithm of latency over the usual. The
steps are:

1. Mark the segments that are raised, both alone and averaged with their neighbours.
2. Join marked segments of a track into spans, and trim the ends that are only noise.
3. Grade each span by how far its rise exceeds the noise, and drop the weakest.
4. Widen the spans, and join those of a rank that overlap in time.
"""

from __future__ import annotations

import math

import numpy as np

from scorep_sigclust.analyses.latency import thresholds
from scorep_sigclust.analyses.latency.diagnosis.baseline import Compared
from scorep_sigclust.analyses.latency.diagnosis.segments import starts_of_runs
from scorep_sigclust.model.arrays import Floats, Ints, Mask, Rows
from scorep_sigclust.records import dataclass

EPISODE = np.dtype(
    [
        ("rank", "i8"),
        ("start", "f8"),
        ("end", "f8"),
        ("usual", "f8"),  # occupancy at the usual latency
        ("excess", "f8"),  # occupancy above that
        ("clear_excess", "f8"),  # the part of it that noise cannot explain
        ("likely_excess", "f8"),  # the part that noise might explain on one rank, but not on most of a node
        ("time_lost", "f8"),
    ]
)
_TINY = 1e-30  # stands in for 0 in a division or a logarithm


@dataclass(frozen=True, eq=False)
class _Spans:
    """Ranges of rows, each within one track."""

    first: Ints
    stop: Ints
    track: Ints

    def __getitem__(self, chosen: Mask) -> _Spans:
        return _Spans(self.first[chosen], self.stop[chosen], self.track[chosen])

    def sums(self, values: Floats) -> Floats:
        totals = np.concatenate([[0], np.cumsum(values)])
        sums: Floats = totals[self.stop] - totals[self.first]
        return sums


def find_episodes(compared: Compared, duration: float) -> Rows:
    """Return the EPISODEs of the compared ranks."""
    rows = compared.rows
    rise = np.log(rows.occupancy / compared.highest_occupancy)
    reach = _smoothing_reach(compared)
    raised, tracks = _raised_rows(compared, rise, reach)
    if not len(raised):
        return np.zeros(0, EPISODE)
    spans, widening_rise = _spans_of(compared, rise, raised, tracks, reach)

    requests = np.maximum(spans.sums(rows.requests), 1)
    deviation = _deviation(compared, spans, requests)
    level = _mean_rise(compared, spans)
    is_large = level >= math.log(thresholds.MIN_RISE)
    clear = is_large & (level >= thresholds.CLEAR_DEVIATIONS * deviation)
    likely = is_large & (level >= thresholds.LIKELY_DEVIATIONS * deviation)
    possible = level >= np.maximum(thresholds.SAME_LATENCY, thresholds.POSSIBLE_DEVIATIONS * deviation)
    kept = possible & (requests >= thresholds.MIN_REQUESTS)

    spans = _widened(compared, spans[kept], widening_rise[kept])
    episodes = np.zeros(len(spans.first), EPISODE)
    episodes["rank"] = rows.rank[spans.first]
    episodes["start"] = rows.start[spans.first]
    episodes["end"] = rows.end[spans.stop - 1]
    episodes["usual"] = spans.sums(compared.occupancy)
    episodes["excess"] = spans.sums(rows.occupancy - compared.occupancy)
    episodes["clear_excess"] = episodes["excess"] * clear[kept]
    episodes["likely_excess"] = episodes["excess"] * likely[kept]
    episodes["time_lost"] = spans.sums(rows.busy - compared.busy)
    return _joined_over_paths(episodes, duration)


def _smoothing_reach(compared: Compared) -> Ints:
    """Return for each track how many rows to each side bring its noise down to SMOOTHED_DEVIATION."""
    rows_needed = (compared.row_spread / thresholds.SMOOTHED_DEVIATION) ** 2
    return np.minimum(rows_needed / 2, thresholds.MAX_SEGMENT_REACH).astype(np.int64)


def _mean_rise(compared: Compared, spans: _Spans) -> Floats:
    usual = np.maximum(spans.sums(compared.highest_occupancy), _TINY)
    return np.log(np.maximum(spans.sums(compared.rows.occupancy) / usual, _TINY))


def _raised_rows(compared: Compared, rise: Floats, reach: Ints) -> tuple[Ints, Ints]:
    """Return the rows that are raised both alone and with their neighbours, and the track of each."""
    rows = compared.rows
    raised = np.flatnonzero(rise > thresholds.SAME_LATENCY)
    tracks = np.searchsorted(rows.firsts, raised, "right") - 1
    first = np.maximum(raised - reach[tracks], rows.firsts[tracks])
    stop = np.minimum(raised + reach[tracks] + 1, (rows.firsts + rows.lengths)[tracks])
    lasting = _mean_rise(compared, _Spans(first, stop, tracks)) > thresholds.SAME_LATENCY
    return raised[lasting], tracks[lasting]


def _spans_of(
    compared: Compared, rise: Floats, raised: Ints, tracks: Ints, reach: Ints
) -> tuple[_Spans, Floats]:
    """Join raised rows that lie close together. Also return the rise that would widen each span."""
    after_gap = np.diff(raised, prepend=0) > 1 + np.maximum(reach[tracks], thresholds.BRIDGED_SEGMENTS)
    starts = starts_of_runs(tracks, np.cumsum(after_gap))
    counts = np.diff(starts, append=len(raised))
    # Noise beside an episode must not lengthen it, so its ends have to reach half of its level.
    level: Floats = np.add.reduceat(rise[raised] ** 2, starts) / np.add.reduceat(rise[raised], starts)
    noise = np.hypot(compared.row_spread, compared.rank_spread)[tracks[starts]]
    edge_rise = np.minimum(level / 2, thresholds.EDGE_DEVIATIONS * noise + thresholds.SAME_LATENCY)
    is_high = rise[raised] >= np.repeat(edge_rise, counts)
    first = np.minimum.reduceat(np.where(is_high, raised, len(rise)), starts)
    stop = np.maximum.reduceat(np.where(is_high, raised, 0), starts) + 1
    return _Spans(first, stop, tracks[starts]), edge_rise + noise


def _deviation(compared: Compared, spans: _Spans, requests: Floats) -> Floats:
    """Return the standard deviation of each span's mean rise: from ranks, from rows and from counting."""
    rows = compared.rows
    shares = rows.requests / rows.per_row(rows.per_track(rows.requests))
    # Rows of unequal weight average out less than their number suggests.
    concentration = spans.sums(shares**2) / np.maximum(spans.sums(shares) ** 2, _TINY)
    concentration = np.clip(concentration, 1 / (spans.stop - spans.first), 1)
    row_variance = compared.row_spread[spans.track] ** 2 * concentration
    deviation: Floats = np.sqrt(compared.rank_spread[spans.track] ** 2 + row_variance + 1 / requests)
    return deviation


def _widened(compared: Compared, spans: _Spans, widening_rise: Floats) -> _Spans:
    """Extend each span over the raised rows beside it, up to the next span or the end of its track.

    Next to a slow phase of the program, a raised row proves nothing by itself, so it was not marked.
    """
    rows = compared.rows
    factor = np.exp(np.maximum(widening_rise, thresholds.SAME_LATENCY))

    def walk(start: Ints, limit: Ints, step: int) -> Ints:
        reached = start.copy()
        moving = np.flatnonzero(reached != limit)
        while len(moving):
            row = reached[moving] + step
            moving = moving[rows.occupancy[row] >= factor[moving] * compared.occupancy[row]]
            reached[moving] += step
            moving = moving[reached[moving] != limit[moving]]
        return reached

    previous_stop = np.append(0, spans.stop)[:-1]
    first = walk(spans.first, np.maximum(rows.firsts[spans.track], previous_stop), -1)
    next_first = np.append(first, len(rows))[1:]
    stop_limit = np.minimum((rows.firsts + rows.lengths)[spans.track], next_first)
    last = walk(spans.stop - 1, stop_limit - 1, 1)
    return _Spans(first, last + 1, spans.track)


def _joined_over_paths(episodes: Rows, duration: float) -> Rows:
    """Join the episodes of a rank that overlap in time, or nearly do."""
    if not len(episodes):
        return episodes
    episodes = episodes[np.lexsort((episodes["start"], episodes["rank"]))]
    # Each rank is shifted past the one before, so that one running maximum serves them all.
    offsets = (episodes["rank"] - episodes["rank"][0]) * 2 * duration
    reached = np.maximum.accumulate(episodes["end"] + offsets)
    after_gap = (episodes["start"] + offsets)[1:] > reached[:-1] + thresholds.BRIDGED_RUN_SHARE * duration
    starts = starts_of_runs(episodes["rank"], np.cumsum([False, *after_gap]))
    joined: Rows = episodes[starts]
    joined["end"] = np.maximum.reduceat(episodes["end"], starts)
    for name in ("usual", "excess", "clear_excess", "likely_excess", "time_lost"):
        joined[name] = np.add.reduceat(episodes[name], starts)
    return joined
