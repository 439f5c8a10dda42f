"""Finds stretches of time in which a rank's probe read higher than it usually does in the same paths.

Holding each path against itself keeps a program's streaming functions from looking like a disturbance.
The method assumes that each path is undisturbed in at least a tenth of its segments. The steps are:

1. Take the lowest cluster of each path's latencies as usual.
2. Sum the actual and the usual nanoseconds in bins of time, and find the spans of raised bins.
3. Test each span against the calm rest of the run: first its latency, and then the time of its work.
"""

from __future__ import annotations

import math

import numpy as np

from scorep_sigclust.analyses.latency import thresholds
from scorep_sigclust.analyses.latency.diagnosis.peers import OTHER_PATHS
from scorep_sigclust.analyses.latency.diagnosis.robust import distinct, lowest_group
from scorep_sigclust.analyses.latency.diagnosis.segments import TIME_BINS
from scorep_sigclust.analyses.latency.estimates.counts import ratio
from scorep_sigclust.model.arrays import Floats, Mask, Rows
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass


@dataclass(frozen=True, eq=False)
class Stretch:
    """A span of time in which one rank's probe read higher than usual, and what its work took meanwhile."""

    rank: int
    start: float
    end: float
    latency_factor: float
    excess: dict[int, float]  # per path: the probe's nanoseconds above the usual
    work_seconds: float  # of the mean thread, in the paths that also ran outside any stretch
    usual_seconds: float  # what that work takes there
    is_slower: bool


def usual_occupancy(rows: Rows) -> Floats:
    """Return for each of a rank's rows what its loads take at the undisturbed latency of its path."""
    logs = np.log(rows["occupancy"] / rows["requests"])
    usual: Floats = rows["requests"].copy()
    for path in distinct(rows["path"]):
        own = rows["path"] == path
        centres, _ = lowest_group(logs[own, None], math.log(thresholds.MIN_PROBE_RISE))
        usual[own] *= math.exp(centres[0])
    return usual


class RankTimeline:
    """The TIMELINE_ROWs of one rank. A row belongs to the bin of time that holds its middle."""

    def __init__(self, run: Run, rank: int, rows: Rows) -> None:
        self.rank = rank
        self.rows = rows
        self.usual = usual_occupancy(rows)
        middles = (rows["start"] + rows["end"]) / 2
        self._bins = np.minimum(middles / run.duration * TIME_BINS, TIME_BINS - 1).astype(np.int64)
        self._min_gap = thresholds.MIN_GAP_SECONDS / run.duration * TIME_BINS
        self._is_work = (rows["path"] != OTHER_PATHS) & run.tree.useful[rows["path"]] & (rows["busy"] > 0)

    def stretches(self) -> list[Stretch]:
        """Return the stretches whose latency exceeds the noise, in order of time."""
        spans = []
        calm = np.ones(len(self.rows), bool)
        occupancy = self._by_bin(self.rows["occupancy"])
        for first, last in _raised_spans(occupancy, self._by_bin(self.usual), self._min_gap):
            seconds = self._mean_time("end", last) - self._mean_time("start", first)
            if seconds >= thresholds.MIN_STRETCH_SECONDS:
                spans.append((first, last))
                calm &= ~self._rows_in(first, last)
        stretches = [self._stretch(first, last, calm) for first, last in spans]
        return [stretch for stretch in stretches if stretch]

    def _rows_in(self, first: int, last: int) -> Mask:
        inside: Mask = (self._bins >= first) & (self._bins <= last)
        return inside

    def _by_bin(self, values: Floats) -> Floats:
        return np.bincount(self._bins, values, TIME_BINS).astype(float)

    def _mean_time(self, column: str, time_bin: int) -> float:
        rows = self.rows[self._bins == time_bin]
        return float(np.average(rows[column], weights=rows["requests"]))

    def _stretch(self, first: int, last: int, calm: Mask) -> Stretch | None:
        """Hold the rows of these bins against the calm ones of the same thread and path. None means noise."""
        rows = self.rows
        usual = rows["requests"] * self._track_ratio("occupancy", "requests", calm)
        inside = self._rows_in(first, last) & np.isfinite(usual)
        if not self._exceeds_noise(ratio(rows["occupancy"], usual, 1), inside, calm):
            return None
        factor = float(rows["occupancy"][inside].sum() / usual[inside].sum())
        excess = {
            int(path): float((rows["occupancy"] - usual)[inside & (rows["path"] == path)].sum())
            for path in distinct(rows["path"][inside])
        }
        start = self._mean_time("start", first)
        end = self._mean_time("end", last)

        # The speed of the work shows in the mean time from one event to the next.
        event_gap = self._track_ratio("busy", "intervals", inside)
        usual_event_gap = self._track_ratio("busy", "intervals", calm)
        compared = self._is_work & np.isfinite(event_gap + usual_event_gap)
        # Samples come at an even rate, so a row's share of the loads is its share of the time.
        seconds = rows["requests"] * (inside & compared) / self._loads(first, last) * (end - start)
        work = float(seconds.sum())
        usual_work = float(seconds @ ratio(usual_event_gap, event_gap, 0))
        slowdowns = ratio(rows["busy"], rows["intervals"] * usual_event_gap, 1)
        is_clear = self._exceeds_noise(slowdowns, inside & compared, calm & compared)
        is_slower = is_clear and work > thresholds.MIN_SLOWDOWN * usual_work
        return Stretch(self.rank, start, end, factor, excess, work, usual_work, is_slower)

    def _loads(self, first: int, last: int) -> float:
        return float(self._by_bin(self.rows["requests"])[first : last + 1].sum())

    def _track_ratio(self, above: str, below: str, chosen: Mask) -> Floats:
        """Return for each row the ratio of two columns, over the chosen rows of its thread and path."""
        keys = self.rows["location"].astype(np.int64) << 32 | (self.rows["path"] - OTHER_PATHS)
        tracks = np.unique(keys, return_inverse=True)[1]
        sums = np.array([np.bincount(tracks, self.rows[name] * chosen) for name in (above, below)], float)
        ratios: Floats = ratio(sums[0], sums[1])[tracks]
        return ratios

    def _exceeds_noise(self, factors: Floats, inside: Mask, calm: Mask) -> bool:
        """Return whether the factors are higher inside, by Welch's test.

        The test takes bins of time, because the threads and paths of one moment are not independent.
        """
        logs = np.log(factors)
        means = []
        variances = []
        for chosen in (inside, calm):
            weights = self.rows["requests"] * chosen
            totals = self._by_bin(weights)
            values = self._by_bin(logs * weights)[totals > 0] / totals[totals > 0]
            if len(values) < 2:
                return False
            means.append(values.mean())
            variances.append(values.var(ddof=1) / len(values))
        return bool(means[0] - means[1] > thresholds.MIN_STANDARD_ERRORS * math.sqrt(sum(variances)))


def _raised_spans(occupancy: Floats, usual: Floats, min_gap: float, offset: int = 0) -> list[tuple[int, int]]:
    """Return the first and last bin of each raised span, in order. `min_gap` calm bins divide a span.

    The strongest span is found first, and then the bins before and after it are searched in the same way.
    """

    def around(first: int, last: int) -> list[tuple[int, int]]:
        before = _raised_spans(occupancy[:first], usual[:first], min_gap, offset)
        return before + _raised_spans(occupancy[last + 1 :], usual[last + 1 :], min_gap, offset + last + 1)

    def level(first: int, last: int) -> float:
        return float(ratio(occupancy[first : last + 1].sum(), usual[first : last + 1].sum(), 1))

    if not (occupancy > thresholds.MIN_PROBE_RISE * usual).any():
        return []
    # A span ends where the latency passes half of its rise, so that noise beside it does not lengthen it.
    peak_level = level(*_best_span(occupancy - thresholds.MIN_PROBE_RISE * usual))
    scores = occupancy - (1 + peak_level) / 2 * usual
    first, last = _best_span(scores)
    if (scores[first : last + 1] < 0).any():
        gap_first, gap_last = (first + place for place in _best_span(-scores[first : last + 1]))
        if gap_last + 1 - gap_first >= min_gap and level(gap_first, gap_last) < thresholds.MIN_PROBE_RISE:
            return around(gap_first, gap_last)
    own = [(offset + first, offset + last)] if level(first, last) > thresholds.MIN_PROBE_RISE else []
    return sorted(own + around(first, last))


def _best_span(scores: Floats) -> tuple[int, int]:
    """Return the first and last index of the shortest run with the highest sum, which must be positive."""
    sums = np.concatenate([[0], np.cumsum(scores)])
    stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
    first = stop - int(np.argmin(sums[stop::-1]))
    return first, stop - 1
