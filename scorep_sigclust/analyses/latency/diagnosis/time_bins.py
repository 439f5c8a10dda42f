"""Latency over time in equal bins: by node for the page, and by kept rank for the reduced trace."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from scorep_sigclust.analyses.latency.diagnosis.baseline import Compared
from scorep_sigclust.analyses.latency.diagnosis.peers import RankTable
from scorep_sigclust.analyses.latency.diagnosis.robust import distinct
from scorep_sigclust.analyses.latency.diagnosis.segments import TIME_BINS, Segments, read_segments
from scorep_sigclust.analyses.latency.estimates.annotation import MOST_NODES
from scorep_sigclust.analyses.latency.estimates.counts import ratio
from scorep_sigclust.analyses.latency.estimates.entries import Entry, heaviest, number
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.counters import CounterPair
from scorep_sigclust.model.result import Result, Series
from scorep_sigclust.model.run import Run

NODE_BINS = 64
_UNITS = {"core": "cycles", "uncore": "ticks", "ns": "ns"}
_LEAST_FILL = 1e-3  # of a row's fullest bin; a ratio of less would show mostly noise


class BinnedRatio:
    """Two sums per row and bin. What a segment counted is spread evenly over its time."""

    def __init__(self, rows_of_ranks: Ints, bins: int, duration: float) -> None:
        self.rows_of_ranks, self.bins, self.scale = rows_of_ranks, bins, bins / (duration or 1)
        self.sums = np.zeros((2, int(rows_of_ranks.max()) + 1, bins))

    def add(self, segments: Segments, below: Floats) -> None:
        """Adds the occupancy above the line, and `below` under it."""
        rows = self.rows_of_ranks[segments.rank]
        if not (wanted := rows >= 0).all():
            segments, below, rows = segments[wanted], below[wanted], rows[wanted]
        if not len(rows):
            return
        start, end = segments.start * self.scale, segments.end * self.scale
        first = np.minimum(start.astype(np.int64), self.bins - 1)
        crossing = np.flatnonzero(np.minimum(end, self.bins) > first + 1)
        start, end, left = start[crossing], end[crossing], first[crossing]
        counts = np.minimum(end.astype(np.int64), self.bins - 1) - left
        source = np.repeat(np.arange(len(crossing)), counts)
        later = left[source] + 1 + np.arange(len(source)) - (np.cumsum(counts) - counts)[source]
        shares = np.minimum(end[source] - later, 1) / (end - start)[source]
        kept = np.ones(len(rows))
        kept[crossing] = (left + 1 - start) / (end - start)
        lowest, stop = int(rows.min()), int(rows.max()) + 1
        places, size = (rows - lowest) * self.bins, (stop - lowest) * self.bins
        for sums, values in zip(self.sums, (segments.occupancy, below), strict=True):
            added = np.bincount(places + first, values * kept, size)
            added += np.bincount(places[crossing][source] + later, values[crossing][source] * shares, size)
            sums[lowest:stop] += added.reshape(-1, self.bins)

    def values(self, row: int) -> Floats:
        above, below = self.sums[:, row]
        return ratio(above, np.where(below >= _LEAST_FILL * below.max(), below, 0))


class TimeBins:
    def __init__(self, result: Result, pair: CounterPair) -> None:
        self.run, self.pair = result.run, pair
        nodes, duration = self.run.system.rank_nodes, self.run.duration
        self.latency, self.relative = (BinnedRatio(nodes, NODE_BINS, duration) for _ in range(2))

    def add(self, block: Segments, compared: Compared | None) -> None:
        self.latency.add(block, block.requests)
        if compared:
            self.relative.add(compared.rows, compared.occupancy)

    def table(self, findings: Collection[Entry]) -> Entry:
        """Past MOST_NODES: up to three quarters disturbed or slow nodes, and others evenly spread."""
        disturbed = {self.run.system.rank_nodes[one["ranks"][0]] for one in findings if "node" in one}
        latencies = ratio(self.latency.sums[0].sum(1), self.latency.sums[1].sum(1), 0)
        counted = np.flatnonzero(latencies)
        ranked = latencies + np.isin(np.arange(len(latencies)), list(disturbed)) * latencies.max()
        worst = heaviest(ranked, MOST_NODES * 3 // 4)
        others = np.setdiff1d(counted, worst, assume_unique=True)
        room = min(MOST_NODES - len(worst), len(others))
        nodes = sorted([*worst, *others[np.arange(room) * len(others) // max(room, 1)]])
        return {
            "seconds": self.run.duration,
            "bins": NODE_BINS,
            "unit": _UNITS[self.pair.clock],
            "nodes": [
                {
                    "node": self.run.system.nodes[node].name,
                    "latency": [number(value, 4) for value in self.latency.values(node)],
                    "relative": [number(value, 3) for value in self.relative.values(node)],
                }
                for node in nodes
            ],
        }


def kept_series(run: Run, table: RankTable, pair: CounterPair, kept: list[int]) -> Series:
    owners = np.arange(run.rank_count) if pair.per_thread else run.system.rank_nodes
    shown = distinct(owners[kept])
    rows = np.where(np.isin(owners, shown), np.searchsorted(shown, owners), -1)
    of_kept = BinnedRatio(rows, TIME_BINS, run.duration)
    for block in read_segments(run, table, rows >= 0):
        of_kept.add(block, block.requests)
    edges = np.linspace(0, run.duration, TIME_BINS + 1)
    points = {}
    for rank in kept:
        values = np.nan_to_num(of_kept.values(of_kept.rows_of_ranks[rank]))
        if values.any():
            values = np.append(values, values[-1]).round(2)
            changes = np.diff(values, prepend=-1) != 0
            changes[-1] = True  # viewers draw a value only up to the next one
            points[rank] = edges[changes], values[changes]
    whose = "" if pair.per_thread else " of the node"
    description = f"Mean of {pair.formula} until the next value; 0 where there were hardly any requests"
    return Series(f"{pair.level} latency{whose}", _UNITS[pair.clock], description, points)
