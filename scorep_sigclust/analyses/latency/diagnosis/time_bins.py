"""Sums latency in equal bins of time: by node for the report, and by kept rank for the reduced trace."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

import numpy as np

from scorep_sigclust.analyses.latency import thresholds
from scorep_sigclust.analyses.latency.diagnosis.baseline import Compared
from scorep_sigclust.analyses.latency.diagnosis.peers import RankTable
from scorep_sigclust.analyses.latency.diagnosis.robust import distinct
from scorep_sigclust.analyses.latency.diagnosis.segments import TIME_BINS, Segments, read_segments
from scorep_sigclust.analyses.latency.estimates.counts import ratio
from scorep_sigclust.analyses.latency.estimates.entries import (
    CLOCK_UNITS,
    MAX_LISTED_NODES,
    Entry,
    heaviest,
    number,
)
from scorep_sigclust.analyses.latency.product import Latency
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.latency import LatencyUnit
from scorep_sigclust.model.result import Series
from scorep_sigclust.model.run import Run

NODE_BINS = 64


class BinnedRatio:
    """A numerator and a denominator for each row and bin of time. A rank in row -1 is left out."""

    def __init__(self, rows_of_ranks: Ints, bins: int, duration: float) -> None:
        self.rows_of_ranks = rows_of_ranks
        self._bins = bins
        self._bins_per_second = bins / (duration or 1)
        self.numerators = np.zeros((int(rows_of_ranks.max()) + 1, bins))
        self.denominators = np.zeros_like(self.numerators)

    def add(self, segments: Segments, denominators: Floats) -> None:
        """Add the segments' occupancy and these denominators, each spread evenly over its segment's time."""
        rows = self.rows_of_ranks[segments.rank]
        wanted = rows >= 0
        if not wanted.all():
            segments = segments[wanted]
            denominators = denominators[wanted]
            rows = rows[wanted]
        if not len(rows):
            return
        start = segments.start * self._bins_per_second
        end = segments.end * self._bins_per_second
        first_bins = np.minimum(start.astype(np.int64), self._bins - 1)
        first_shares, sources, later_bins, later_shares = self._divide(start, end, first_bins)

        touched = slice(int(rows.min()), int(rows.max()) + 1)
        offsets = (rows - touched.start) * self._bins
        size = (touched.stop - touched.start) * self._bins
        for sums, values in ((self.numerators, segments.occupancy), (self.denominators, denominators)):
            added = np.bincount(offsets + first_bins, values * first_shares, size)
            added += np.bincount(offsets[sources] + later_bins, values[sources] * later_shares, size)
            sums[touched] += added.reshape(-1, self._bins)

    def _divide(self, start: Floats, end: Floats, first_bins: Ints) -> tuple[Floats, Ints, Ints, Floats]:
        """Return each segment's share in its first bin, and the segment, bin and share of each later part."""
        crossing = np.flatnonzero(np.minimum(end, self._bins) > first_bins + 1)
        first_shares = np.ones(len(start))
        first_shares[crossing] = (first_bins[crossing] + 1 - start[crossing]) / (
            end[crossing] - start[crossing]
        )
        counts = np.minimum(end[crossing].astype(np.int64), self._bins - 1) - first_bins[crossing]
        sources = np.repeat(crossing, counts)
        part_numbers = np.arange(len(sources)) - np.repeat(np.cumsum(counts) - counts, counts)
        later_bins = first_bins[sources] + 1 + part_numbers
        later_shares = np.minimum(end[sources] - later_bins, 1) / (end[sources] - start[sources])
        return first_shares, sources, later_bins, later_shares

    def values(self, row: int) -> Floats:
        """Return the ratio in each bin of a row, or NaN where the bin is nearly empty."""
        denominators = self.denominators[row]
        is_filled = denominators >= thresholds.MIN_BIN_FILL * denominators.max()
        return ratio(self.numerators[row], np.where(is_filled, denominators, 0))


class TimeBins:
    """Each node's latency over time, both as it is and relative to the usual."""

    def __init__(self, run: Run, table: RankTable) -> None:
        self._run = run
        self._table = table
        self.latency = BinnedRatio(run.system.rank_nodes, NODE_BINS, run.duration)
        self.relative = BinnedRatio(run.system.rank_nodes, NODE_BINS, run.duration)

    def add(self, block: Segments, compared: Compared | None) -> None:
        self.latency.add(block, block.requests)
        if compared:
            self.relative.add(compared.rows, compared.occupancy)

    def add_timeline_to(self, latency: Latency, findings: Collection[Entry]) -> None:
        """Give `latency` the timeline of the nodes, and the means to make that of the kept ranks."""
        unit = CLOCK_UNITS[self._table.pair.clock]
        latency.summary.annotations["latency"]["timeline"] = {
            "seconds": self._run.duration,
            "bins": NODE_BINS,
            "unit": unit,
            "nodes": [self._node_entry(node) for node in self._listed_nodes(findings)],
        }
        latency.unit = LatencyUnit(unit)
        latency.series_of = partial(_kept_series, self._run, self._table)

    def _listed_nodes(self, findings: Collection[Entry]) -> list[int]:
        """Fill three quarters of the list with disturbed or slow nodes, and the rest evenly with others."""
        disturbed = [self._run.system.rank_nodes[one["ranks"][0]] for one in findings if "node" in one]
        latencies = ratio(self.latency.numerators.sum(1), self.latency.denominators.sum(1), 0)
        is_disturbed = np.isin(np.arange(len(latencies)), disturbed)
        worst = heaviest(latencies + is_disturbed * latencies.max(), MAX_LISTED_NODES * 3 // 4)
        others = np.setdiff1d(np.flatnonzero(latencies), worst, assume_unique=True)
        room = min(MAX_LISTED_NODES - len(worst), len(others))
        return sorted([*worst, *others[np.arange(room) * len(others) // max(room, 1)]])

    def _node_entry(self, node: int) -> Entry:
        return {
            "node": self._run.system.nodes[node].name,
            "latency": [number(value, 4) for value in self.latency.values(node)],
            "relative": [number(value, 3) for value in self.relative.values(node)],
        }


def _kept_series(run: Run, table: RankTable, kept: list[int]) -> Series:
    """Return the latency over time of each kept rank, or of its node if the pair is shared."""
    pair = table.pair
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
    return Series(f"{pair.level} latency{whose}", CLOCK_UNITS[pair.clock], description, points)
