"""Learns the latency that a class of ranks usually has, at each point of each call path.

A point is a share of the path's requests, not a time. So a phase of the program with a higher latency
lines up between ranks even where one of them lags behind. The method assumes that at least a tenth of
a class is undisturbed. A group is one path of one class. The steps are:

1. Read the segments of a sample of each class.
2. Estimate the noise between ranks, for each path.
3. For each group, resample its tracks at equal points, and take the lowest cluster of values at each
   point as usual.
4. Later, hold the segments of every rank against the curves of their group.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from scorep_sigclust.analyses.latency import thresholds
from scorep_sigclust.analyses.latency.diagnosis.peers import OTHER_PATHS, Peers, RankTable, path_keys
from scorep_sigclust.analyses.latency.diagnosis.robust import lowest_group, neighbour_differences, spread
from scorep_sigclust.analyses.latency.diagnosis.segments import Segments, read_segments, starts_of_runs
from scorep_sigclust.analyses.latency.estimates.entries import heaviest
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass

_ROUNDING_ERROR = 1e-12  # as a share of the run


@dataclass(frozen=True, eq=False)
class Compared:
    """Segments beside what is usual for as many requests."""

    rows: Segments
    occupancy: Floats
    highest_occupancy: Floats  # if the phases of the program are a little out of step
    busy: Floats
    rank_spread: Floats  # per track: the noise between ranks, as a deviation of log latency
    row_spread: Floats  # per track: the noise from one segment to the next


class Baseline:
    """The usual latency and time per request of every group."""

    def __init__(self, run: Run, table: RankTable, peers: Peers) -> None:
        self.run = run
        self.peers = peers
        self._points = thresholds.PROGRESS_POINTS if run.kind == "trace" else 1
        self._groups: Ints = np.zeros(0, np.int64)  # the keys of the groups that have curves
        self._separate: Ints = np.zeros(0, np.int64)  # the keys of those that are not part of OTHER_PATHS
        sample_places = np.full(run.rank_count, -1)
        for ranks in peers.samples:
            sample_places[ranks] = np.arange(len(ranks))
        parts = [part.merged(run.duration) for part in read_segments(run, table, sample_places >= 0)]
        if parts:
            sample = Segments.joined(parts)
            self._separate = self._separate_groups(sample)
            self._learn(self._aligned(sample), sample_places)

    def has_own_rows(self, ranks: Ints, path: int) -> Mask:
        """Return for each rank whether its class compares this path by itself."""
        return np.isin(path_keys(self.run, self.peers.labels[ranks], path), self._separate)

    def _keys(self, rows: Segments) -> Ints:
        """Return the key of each track's group."""
        labels = self.peers.labels[rows.rank[rows.firsts]]
        return path_keys(self.run, labels, rows.path[rows.firsts])

    def _classes_and_paths(self, keys: Ints) -> tuple[Ints, Ints]:
        labels, shifted_paths = np.divmod(keys, len(self.run.tree) + 1)
        return labels, shifted_paths - 1

    def _separate_groups(self, sample: Segments) -> Ints:
        """Return the groups of useful paths for which every sampled rank has a track."""
        keys, counts = np.unique(self._keys(sample), return_counts=True)
        labels, paths = self._classes_and_paths(keys)
        sizes = np.array([len(ranks) for ranks in self.peers.samples])
        everywhere = (counts == sizes[labels]) | (self.run.kind != "trace")
        separate: Ints = keys[everywhere & (paths != OTHER_PATHS) & self.run.tree.useful[paths]]
        return separate

    def _aligned(self, rows: Segments) -> Segments:
        """Make OTHER_PATHS the same mix throughout a class, and drop the paths that only wait.

        This is needed because each location has chosen its own heaviest paths.
        """
        paths = rows.path[rows.firsts]
        is_separate = np.isin(self._keys(rows), self._separate)
        is_waiting = (paths != OTHER_PATHS) & ~self.run.tree.useful[paths]
        renamed = replace(rows, path=rows.per_row(np.where(is_separate, paths, OTHER_PATHS)))
        return renamed[rows.per_row(~is_waiting)].merged(self.run.duration)

    def _learn(self, sample: Segments, sample_places: Ints) -> None:
        """Choose the heaviest groups, and learn their noise and their curves."""
        if not len(sample):
            return
        keys = self._keys(sample)
        order = np.lexsort((sample_places[sample.rank[sample.firsts]], keys))
        starts = starts_of_runs(keys[order])
        tracks_of_groups = np.split(order, starts[1:])
        labels, paths = self._classes_and_paths(keys[order[starts]])
        occupancy = sample.per_track(sample.occupancy)
        requests = sample.per_track(sample.requests)

        weights = np.add.reduceat(occupancy[order], starts)
        class_weights = np.bincount(labels, weights)[labels]
        weights[(paths == OTHER_PATHS) & (weights < thresholds.MIN_LIGHT_PATHS_SHARE * class_weights)] = 0
        weights[np.diff(starts, append=len(order)) < 2] = 0  # a single track has nothing to compare with
        chosen = sorted(heaviest(weights, thresholds.MAX_CURVES))

        differences = defaultdict(list)  # classes share them, or a small class would know no noise
        for group in chosen:
            tracks = tracks_of_groups[group]
            differences[paths[group]].append(
                neighbour_differences(np.log(occupancy[tracks] / requests[tracks]))
            )
        spreads = {path: spread(np.concatenate(parts)) for path, parts in differences.items()}

        self._groups = keys[order[starts[chosen]]]
        self._rank_spreads = np.array([spreads[paths[group]] for group in chosen])
        self._row_spreads = np.zeros(len(chosen))
        self._integrals = np.zeros((3, len(chosen), self._points + 1))  # of the curves of `_Group.curves`
        progress = sample.progress()
        for place, group in enumerate(chosen):
            members = _Group(sample, progress, tracks_of_groups[group], self._points)
            curves, self._row_spreads[place] = members.curves(self._rank_spreads[place], self.run.duration)
            self._integrals[:, place, 1:] = np.cumsum(curves, axis=1) / self._points

    def compare(self, block: Segments, odd_mix: Mask) -> Compared | None:
        """Hold segments against the curves of their groups. Return None if none of them has a group.

        `odd_mix` marks the ranks whose OTHER_PATHS hold other work than those of their class.
        """
        if not len(self._groups):
            return None
        rows = self._aligned(block)
        if not len(rows):
            return None
        keys = self._keys(rows)
        comparable = self._comparable_tracks(rows, keys, odd_mix)
        if not comparable.any():
            return None
        rows = rows[rows.per_row(comparable)]
        groups = np.searchsorted(self._groups, keys[comparable])

        position = rows.progress() * self._points
        point = np.minimum(position.astype(np.int64), self._points - 1)
        fraction = position - point
        index = point + rows.per_row(groups * (self._points + 1))
        track_requests = rows.per_row(rows.per_track(rows.requests))

        def usual_amounts(integrals: Floats) -> Floats:
            before = integrals.take(index)
            at_row_ends = before + fraction * (integrals.take(index + 1) - before)
            of_rows = np.diff(at_row_ends, prepend=0)
            of_rows[rows.firsts] = at_row_ends[rows.firsts]
            amounts: Floats = np.maximum(of_rows * track_requests, 1e-30)
            return amounts

        occupancy, highest, busy = map(usual_amounts, self._integrals)
        return Compared(rows, occupancy, highest, busy, self._rank_spreads[groups], self._row_spreads[groups])

    def _comparable_tracks(self, rows: Segments, keys: Ints, odd_mix: Mask) -> Mask:
        """Mark the tracks that have a group, except OTHER_PATHS where their mix is unlike the class's."""
        ranks = rows.rank[rows.firsts]
        # A rank without a track for one of its class's separate paths has that path in OTHER_PATHS.
        labels, _ = self._classes_and_paths(self._separate)
        expected = np.bincount(labels, minlength=len(self.peers.members))
        present = np.bincount(ranks - ranks[0], np.isin(keys, self._separate))[ranks - ranks[0]]
        is_odd = odd_mix[ranks] | (present < expected[self.peers.labels[ranks]])
        comparable: Mask = np.isin(keys, self._groups) & ~(is_odd & (rows.path[rows.firsts] == OTHER_PATHS))
        return comparable


class _Group:
    """The sampled tracks of one class in one path."""

    def __init__(self, sample: Segments, progress: Floats, tracks: Ints, points: int) -> None:
        self._points = points
        self._lengths = sample.lengths[tracks]
        self._track_of_row = np.repeat(np.arange(len(tracks)), self._lengths)
        ends = np.cumsum(self._lengths)
        rows = np.arange(ends[-1]) + (sample.firsts[tracks] - ends + self._lengths)[self._track_of_row]
        self._rows = sample[rows]
        self._progress = progress[rows]

    def curves(self, rank_spread: float, duration: float) -> tuple[list[Floats], float]:
        """Return three curves over the points, and the noise of one segment against them.

        The curves are the usual latency, the highest usual latency nearby, and the seconds per request.
        """
        logs = np.log(np.maximum(self._per_request(self._rows.occupancy), 1e-9))
        points_per_row = self._points // min(int(np.median(self._lengths)), self._points)
        # What neighbours do at the same point is the program or the node, not noise.
        changes = neighbour_differences(np.diff(logs[:, points_per_row // 2 :: points_per_row])).ravel()
        row_spread = spread(changes) / math.sqrt(2) if len(changes) else 0.0

        # A mild rise that lasts is lost in the noise of a point, but shows in the whole track.
        track_width = max(thresholds.SAME_LATENCY, thresholds.WHOLE_PATH_GROUP_DEVIATIONS * rank_spread)
        _, in_lowest = lowest_group(logs.mean(1, keepdims=True), track_width)
        calm = in_lowest[:, 0]

        width = max(
            thresholds.SAME_LATENCY, thresholds.GROUP_DEVIATIONS * math.hypot(row_spread, rank_spread)
        )
        latencies = np.exp(logs[calm])
        reach = self._smoothing_reach(points_per_row, duration)
        _, undisturbed = lowest_group(np.log(_smoothed(_smoothed(latencies, reach), reach)), width)
        usual = latencies.mean(0, where=undisturbed)

        # Peaks are lowered by the noise, which is no phase of the program.
        curve_noise = row_spread / math.sqrt(calm.sum())
        peaks = self._peaks(logs)[calm].max(0, where=undisturbed, initial=0)
        peaks = np.maximum(
            usual / math.exp(thresholds.CURVE_DEVIATIONS * curve_noise), peaks / math.exp(width)
        )
        highest = np.maximum(usual, _highest_nearby(peaks))

        seconds = np.sort(np.where(undisturbed, self._per_request(self._rows.busy)[calm], np.inf), axis=0)
        median_seconds = seconds[(undisturbed.sum(0) - 1) // 2, np.arange(self._points)]
        return [usual, highest, median_seconds], math.hypot(row_spread, curve_noise)

    def _per_request(self, values: Floats) -> Floats:
        """Return the mean of a column per request, as [tracks, points]."""
        # All tracks lie end to end, so that one interpolation serves them.
        position = np.concatenate([[0], self._track_of_row + self._progress])
        points = np.arange(len(self._lengths) * self._points + 1) / self._points
        integral = np.concatenate([[0], np.cumsum(np.diff(position) * values / self._rows.requests)])
        means: Floats = np.diff(np.interp(points, position, integral)) * self._points
        return means.reshape(len(self._lengths), -1)

    def _smoothing_reach(self, points_per_row: int, duration: float) -> int:
        """Return over how many points to each side the tracks are averaged before they are compared.

        Where segments sum several calls, each rank has cut them elsewhere, and only wider spans compare.
        """
        rows = self._rows
        gaps = rows.end - rows.start - rows.busy
        sums_calls = rows.path[0] == OTHER_PATHS or np.abs(gaps).max() > _ROUNDING_ERROR * duration
        if not sums_calls or self._points == 1:
            return 0
        return min(max(thresholds.MAX_PHASE_SHIFT, points_per_row), thresholds.MAX_SMOOTHING_REACH)

    def _peaks(self, logs: Floats) -> Floats:
        """Return the latencies at the points. A segment narrower than a point keeps its own height."""
        peaks = np.exp(logs)
        last_points = np.clip(np.ceil(self._progress * self._points).astype(int) - 1, 0, self._points - 1)
        heights = self._rows.occupancy / np.maximum(self._rows.requests, thresholds.MIN_REQUESTS)
        np.maximum.at(peaks, (self._track_of_row, last_points), heights)
        return peaks


def _highest_nearby(values: Floats) -> Floats:
    """Return the maximum within MAX_PHASE_SHIFT points of each point."""
    offsets = np.arange(-thresholds.MAX_PHASE_SHIFT, thresholds.MAX_PHASE_SHIFT + 1)[:, None]
    highest: Floats = values[np.clip(np.arange(len(values)) + offsets, 0, len(values) - 1)].max(0)
    return highest


def _smoothed(values: Floats, reach: int) -> Floats:
    """Return moving means along the rows, mirrored at the ends."""
    if not reach:
        return values
    sums = np.cumsum(np.pad(values, ((0, 0), (reach + 1, reach)), "symmetric"), axis=1)
    means: Floats = (sums[:, 2 * reach + 1 :] - sums[:, : -2 * reach - 1]) / (2 * reach + 1)
    return means
