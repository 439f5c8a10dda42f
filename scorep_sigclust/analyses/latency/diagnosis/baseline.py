"""The latency that a class usually has, at each point of each path.

A point is a share of the path's requests, not a time. So a phase of the program with a higher latency
lines up between ranks even where one of them lags behind.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from scorep_sigclust.analyses.latency.diagnosis.peers import REST, Peers, RankTable
from scorep_sigclust.analyses.latency.diagnosis.robust import lowest_group, neighbour_differences, spread
from scorep_sigclust.analyses.latency.diagnosis.segments import Segments, read_segments, starts_of_runs
from scorep_sigclust.analyses.latency.estimates.entries import heaviest
from scorep_sigclust.analyses.latency.estimates.estimate import FEW_REQUESTS
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass

LEAST_WIDTH = math.log(1.08)  # latencies closer than this are the same
_POINTS, _SLACK = 256, 5  # a phase may come this many points early or late
_MOST_GROUPS = 2048
_ROUNDING = 1e-12
_LEAST_REST = 0.1  # of a class's occupancy; a smaller mix of light paths is not compared


@dataclass(frozen=True, eq=False)
class Compared:
    """Segments beside what is usual for as many requests."""

    rows: Segments
    occupancy: Floats
    highest_occupancy: Floats  # if the phases of the program are a little out of step
    busy: Floats
    rank_spread: Floats  # per track: the noise between ranks, as a deviation of log latency
    row_spread: Floats  # per track: the noise from one segment to the next


def _smoothed(values: Floats, reach: int) -> Floats:
    """Moving means along the rows, mirrored at the ends."""
    if not reach:
        return values
    sums = np.cumsum(np.pad(values, ((0, 0), (reach + 1, reach)), "symmetric"), axis=1)
    means: Floats = (sums[:, 2 * reach + 1 :] - sums[:, : -2 * reach - 1]) / (2 * reach + 1)
    return means


class Baseline:
    """A group is one path of one class."""

    def __init__(self, run: Run, table: RankTable, peers: Peers) -> None:
        self.run, self.peers = run, peers
        self._points = _POINTS if run.kind == "trace" else 1
        self._groups: Ints = np.zeros(0, np.int64)
        self._own = np.zeros(0, np.int64)
        places = np.full(run.rank_count, -1)
        for ranks in peers.samples:
            places[ranks] = np.arange(len(ranks))
        parts = [part.merged(run.duration) for part in read_segments(run, table, places >= 0)]
        if parts:
            sample = Segments.joined(parts)
            keys, counts = np.unique(self._keys(sample), return_counts=True)
            labels, paths = np.divmod(keys, len(run.tree) + 1)
            sizes = np.array([len(ranks) for ranks in peers.samples])
            everywhere = (counts == sizes[labels]) | (run.kind != "trace")
            self._own = keys[everywhere & (paths != REST + 1) & run.tree.useful[paths - 1]]
            self._learn(self._aligned(sample), places)

    def has_own_rows(self, ranks: Ints, path: int) -> Mask:
        return np.isin(self._key(self.peers.labels[ranks], path), self._own)

    def _key(self, label: Ints, path: Ints | int) -> Ints:
        keys: Ints = label * (len(self.run.tree) + 1) + path + 1
        return keys

    def _keys(self, rows: Segments) -> Ints:
        return self._key(self.peers.labels[rows.rank[rows.firsts]], rows.path[rows.firsts])

    def _aligned(self, rows: Segments) -> Segments:
        """Each location has chosen its own heaviest paths. Make REST the same mix throughout a class."""
        paths = rows.path[rows.firsts]
        own, waiting = np.isin(self._keys(rows), self._own), (paths != REST) & ~self.run.tree.useful[paths]
        folded = replace(rows, path=rows.per_row(np.where(own, paths, REST)))
        return folded[rows.per_row(~waiting)].merged(self.run.duration)

    def _learn(self, sample: Segments, places: Ints) -> None:
        if not len(sample):
            return
        keys, firsts = self._keys(sample), sample.firsts
        order = np.lexsort((places[sample.rank[firsts]], keys))
        starts = starts_of_runs(keys[order])
        labels, paths = np.divmod(keys[order[starts]], len(self.run.tree) + 1)
        occupancy, requests = (np.add.reduceat(v, firsts) for v in (sample.occupancy, sample.requests))
        weights = np.add.reduceat(occupancy[order], starts)
        weights[(paths == REST + 1) & (weights < _LEAST_REST * np.bincount(labels, weights)[labels])] = 0
        weights[np.diff(starts, append=len(order)) < 2] = 0
        chosen = sorted(heaviest(weights, _MOST_GROUPS))
        tracks = np.split(order, starts[1:])

        differences = defaultdict(list)  # classes share them, or a small class would know no noise
        for group in chosen:
            logs = np.log(occupancy[tracks[group]] / requests[tracks[group]])
            differences[paths[group]].append(neighbour_differences(logs))
        spreads = {path: spread(np.concatenate(parts)) for path, parts in differences.items()}

        self._groups = keys[order[starts[chosen]]]
        self._rank_spreads = np.array([spreads[paths[group]] for group in chosen])
        self._row_spreads = np.zeros(len(chosen))
        self._curves = np.zeros((3, len(chosen), self._points + 1))  # integrals over the points
        progress = sample.progress()
        for place, group in enumerate(chosen):
            self._learn_group(place, sample, progress, tracks[group])

    def _learn_group(self, place: int, sample: Segments, progress: Floats, tracks: Ints) -> None:
        lengths = sample.lengths[tracks]
        member = np.repeat(np.arange(len(tracks)), lengths)
        ends = np.cumsum(lengths)
        rows = np.arange(ends[-1]) + (sample.firsts[tracks] - ends + lengths)[member]
        # All tracks end to end, so that one interpolation serves them.
        position = np.concatenate([[0], member + progress[rows]])
        points = np.arange(len(tracks) * self._points + 1) / self._points

        def resampled(values: Floats) -> Floats:
            integral = np.concatenate([[0], np.cumsum(np.diff(position) * values / sample.requests[rows])])
            means: Floats = np.diff(np.interp(points, position, integral)) * self._points
            return means.reshape(len(tracks), -1)

        logs = np.log(np.maximum(resampled(sample.occupancy[rows]), 1e-9))
        step = self._points // min(int(np.median(lengths)), self._points)
        # What neighbours do at the same point is the program or the node, not noise.
        changes = neighbour_differences(np.diff(logs[:, step // 2 :: step])).ravel()
        row_spread = spread(changes) / math.sqrt(2) if len(changes) else 0.0
        rank_spread = self._rank_spreads[place]
        # A mild rise that lasts is lost in the noise of a point, but shows in the whole track.
        calm = lowest_group(logs.mean(1, keepdims=True), max(LEAST_WIDTH, 3.5 * rank_spread))[1][:, 0]
        width = max(LEAST_WIDTH, 3 * math.hypot(row_spread, rank_spread))
        latencies = np.exp(logs[calm])
        # Where segments sum several calls, each rank has cut them elsewhere, and only wider spans compare.
        gaps = sample.end[rows] - sample.start[rows] - sample.busy[rows]
        is_summed = sample.path[rows[0]] == REST or np.abs(gaps).max() > _ROUNDING * self.run.duration
        reach = min(max(_SLACK, step), self._points // 8) if is_summed else 0
        undisturbed = lowest_group(np.log(_smoothed(_smoothed(latencies, reach), reach)), width)[1]
        usual = latencies.mean(0, where=undisturbed)
        curve_noise = row_spread / math.sqrt(calm.sum())
        peaks = np.exp(logs)  # a segment narrower than a point has to show with its own height
        last_points = np.clip(np.ceil(progress[rows] * self._points).astype(int) - 1, 0, self._points - 1)
        heights = sample.occupancy[rows] / np.maximum(sample.requests[rows], FEW_REQUESTS)
        np.maximum.at(peaks, (member, last_points), heights)
        peaks = peaks[calm].max(0, where=undisturbed, initial=0)
        peaks = np.maximum(usual / math.exp(2 * curve_noise), peaks / math.exp(width))  # noise is no phase
        offsets = np.arange(-_SLACK, _SLACK + 1)[:, None]
        nearby = peaks[np.clip(np.arange(self._points) + offsets, 0, self._points - 1)]
        highest = np.maximum(usual, nearby.max(0))
        paces = np.sort(np.where(undisturbed, resampled(sample.busy[rows])[calm], np.inf), axis=0)
        pace = paces[(undisturbed.sum(0) - 1) // 2, np.arange(self._points)]
        self._row_spreads[place] = math.hypot(row_spread, curve_noise)
        self._curves[:, place, 1:] = np.cumsum([usual, highest, pace], axis=1) / self._points

    def compare(self, block: Segments, odd_mix: Mask) -> Compared | None:
        """`odd_mix` marks the ranks whose REST is known to hold other work than that of their class."""
        if not len(self._groups) or not len(rows := self._aligned(block)):
            return None
        keys, ranks = self._keys(rows), rows.rank[rows.firsts]
        # A rank without rows of one of its class's own paths has that path in its REST.
        expected = np.bincount(self._own // (len(self.run.tree) + 1), minlength=len(self.peers.members))
        present = np.bincount(ranks - ranks[0], np.isin(keys, self._own))[ranks - ranks[0]]
        odd = odd_mix[ranks] | (present < expected[self.peers.labels[ranks]])
        known = np.isin(keys, self._groups) & ~(odd & (rows.path[rows.firsts] == REST))
        if not known.any():
            return None
        rows, groups = rows[rows.per_row(known)], np.searchsorted(self._groups, keys[known])

        position = rows.progress() * self._points
        point = np.minimum(position.astype(np.int64), self._points - 1)
        index, beyond = point + rows.per_row(groups * (self._points + 1)), position - point
        requests = rows.per_row(np.add.reduceat(rows.requests, rows.firsts))

        def usual(curve: Floats) -> Floats:
            below = curve.take(index)
            integral = below + beyond * (curve.take(index + 1) - below)
            parts = np.diff(integral, prepend=0)
            parts[rows.firsts] = integral[rows.firsts]
            amounts: Floats = np.maximum(parts * requests, 1e-30)
            return amounts

        occupancy, highest, busy = map(usual, self._curves)
        return Compared(rows, occupancy, highest, busy, self._rank_spreads[groups], self._row_spreads[groups])
