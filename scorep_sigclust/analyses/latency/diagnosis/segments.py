"""Reads segments: the counts of one rank in one call path during a span of time.

A trace gives many segments for each rank and path, and a profile gives one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property

import numpy as np

from scorep_sigclust.analyses.latency.counters.limits import latency_range
from scorep_sigclust.analyses.latency.diagnosis.peers import OTHER_PATHS, RankTable, path_keys
from scorep_sigclust.analyses.latency.diagnosis.robust import distinct
from scorep_sigclust.model.arrays import Array, Floats, Ints, Mask
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass

TIME_BINS = 256
_BLOCK_ROWS = 1 << 17


def starts_of_runs(*keys: Ints) -> Ints:
    """Return 0 and every index at which one of the keys changes."""
    changes = np.zeros(len(keys[0]), bool)
    changes[:1] = True
    for key in keys:
        changes[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(changes)


@dataclass(frozen=True, eq=False)
class Segments:
    """A table of segments. The rows of one rank and path form a track, and lie together in time order."""

    rank: Ints
    path: Ints
    start: Floats
    end: Floats
    busy: Floats  # seconds per thread
    occupancy: Floats
    requests: Floats

    def __len__(self) -> int:
        return len(self.rank)

    def __getitem__(self, rows: Array) -> Segments:
        if rows.dtype == bool and rows.all():
            return self
        return Segments(*(getattr(self, column.name)[rows] for column in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Segments]) -> Segments:
        """Return the rows of all parts, one part after the other."""
        columns = []
        for column in fields(cls):
            columns.append(np.concatenate([getattr(part, column.name) for part in parts]))
        return cls(*columns)

    @cached_property
    def firsts(self) -> Ints:
        """The first row of each track."""
        return starts_of_runs(self.rank, self.path)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.firsts, append=len(self))

    def per_row(self, of_tracks: Array) -> Array:
        """Repeat each track's value for all of its rows."""
        return np.repeat(of_tracks, self.lengths)

    def per_track(self, of_rows: Floats) -> Floats:
        """Sum the values of each track's rows."""
        return np.add.reduceat(of_rows, self.firsts)

    def progress(self) -> Floats:
        """Return the share of its track's requests that are done after each row."""
        shares = self.requests / self.per_row(self.per_track(self.requests))
        done = np.cumsum(shares)
        progress: Floats = np.minimum(done - self.per_row((done - shares)[self.firsts]), 1.0)
        return progress

    def merged(self, duration: float) -> Segments:
        """Sort into tracks, and sum the rows of a track that end in the same bin of time."""
        if not len(self):
            return self
        bins = np.minimum(self.end * (TIME_BINS / (duration or 1)), TIME_BINS - 1).astype(np.int64)
        keys = (self.rank * (int(self.path.max()) + 2) + self.path + 1) * TIME_BINS + bins
        order = np.argsort(keys, kind="stable")
        firsts = starts_of_runs(keys[order])
        if len(firsts) == len(self):
            return self[order]
        return Segments(
            self.rank[order[firsts]],
            self.path[order[firsts]],
            np.minimum.reduceat(self.start[order], firsts),
            np.maximum.reduceat(self.end[order], firsts),
            np.add.reduceat(self.busy[order], firsts),
            np.add.reduceat(self.occupancy[order], firsts),
            np.add.reduceat(self.requests[order], firsts),
        )


def read_segments(run: Run, table: RankTable, wanted: Mask) -> Iterator[Segments]:
    """Yield the valid segments of the `wanted` ranks, in blocks of whole ranks.

    The segments of several threads are not yet merged into tracks.
    """
    wanted = wanted & table.counted
    blocks = _of_timeline(run, wanted) if run.kind == "trace" else _of_table(table, wanted)
    lowest, highest = latency_range(table.pair)
    for block in blocks:
        possible = (block.occupancy > lowest * block.requests) & (block.occupancy < highest * block.requests)
        if len(table.left_out):
            possible &= ~np.isin(path_keys(run, block.rank, block.path), table.left_out)
        if OTHER_PATHS in table.paths:
            block = replace(block, path=np.full_like(block.path, OTHER_PATHS))
        counted = block[possible & (block.requests > 0)]
        if len(counted):
            yield counted


def _of_timeline(run: Run, wanted: Mask) -> Iterator[Segments]:
    system = run.system
    for block in run.latency_timeline(wanted):
        ranks = system.location_ranks[block["location"]]
        cuts = distinct(np.searchsorted(ranks, ranks[::_BLOCK_ROWS]))[1:]  # small enough for the cache
        for rows, own_ranks in zip(np.split(block, cuts), np.split(ranks, cuts), strict=True):
            names = ("start", "end", "busy", "occupancy", "requests")
            segments = Segments(
                own_ranks, rows["path"].astype(np.int64), *(rows[name].copy() for name in names)
            )
            if len(rows) and system.location_count > system.rank_count:
                segments = replace(segments, busy=segments.busy / _threads(segments, rows["location"]))
            yield segments


def _threads(segments: Segments, locations: Ints) -> Ints:
    """Return for each row how many threads of its rank have rows of its path."""
    firsts = starts_of_runs(locations, segments.path)
    keys = segments.rank[firsts] * (int(segments.path.max()) + 2) + segments.path[firsts] + 1
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.repeat(counts[places], np.diff(firsts, append=len(locations)))


def _of_table(table: RankTable, wanted: Mask) -> Iterator[Segments]:
    """Yield one segment without start and end for each wanted rank and each path of the table."""
    chosen = np.flatnonzero(wanted)
    width = len(table.paths)
    for ranks in np.array_split(chosen, 1 + len(chosen) * width // _BLOCK_ROWS):
        no_time = np.zeros(len(ranks) * width)
        yield Segments(
            rank=np.repeat(ranks, width),
            path=np.tile(table.paths, len(ranks)),
            start=no_time,
            end=no_time,
            busy=table.seconds[ranks].ravel().astype(np.float64),
            occupancy=table.occupancy[ranks].ravel().astype(np.float64),
            requests=table.requests[ranks].ravel().astype(np.float64),
        )
