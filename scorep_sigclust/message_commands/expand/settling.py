"""Move the points of all ranks so that sends come before their receives. See native/messages/causality.h.

The points are in files, and are settled one slice of time after the other, so that memory stays flat.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scorep_sigclust.formats.messages.store import Grid
from scorep_sigclust.formats.otf2.tables import POINT_ROW
from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.native import _core

POINTS_PER_SLICE = 1 << 17


class PointFile(NamedTuple):
    """A file of POINT_ROW, location by location, and each in the order of time."""

    path: Path
    counts: Ints  # per location


def settle_points(files: Sequence[PointFile], grid: Grid) -> None:
    """Change the times in the files. Cells are independent, so the slices do not affect the result."""
    cursors = [_Cursor(file) for file in files if file.counts.any()]
    if not cursors:
        return
    point_count = sum(int(file.counts.sum()) for file in files)
    for edge in [*_slice_edges(grid, point_count), None]:
        parts = [cursor.take(edge) for cursor in cursors]
        points = np.concatenate([part.view(np.uint8) for part in parts]).view(POINT_ROW)
        _core.settle(points)
        start = 0
        for cursor, part in zip(cursors, parts, strict=True):
            cursor.put_back(points["time"][start : start + len(part)])
            start += len(part)


def _slice_edges(grid: Grid, point_count: int) -> list[int]:
    """Return the ticks that divide the run into slices of equal length. Each is the start of a cell."""
    if not grid.step:
        return []
    slices = math.ceil(point_count / POINTS_PER_SLICE)
    edges = set()
    for number in range(1, slices):
        time = grid.first + (grid.last - grid.first) * number // slices
        edges.add(time - time % grid.step)
    return sorted(edges)


class _Cursor:
    """Goes through a point file by time. It maps the file only briefly, so its pages do not count as ours."""

    def __init__(self, file: PointFile) -> None:
        self.path = file.path
        # Per location with points: where they end in the file, and which of them the last slice had.
        self.ends = np.cumsum(file.counts)[file.counts > 0]
        self.starts: Ints = self.ends - file.counts[file.counts > 0]
        self.stops: Ints = self.starts

    def take(self, edge: int | None) -> Rows:
        """Return each location's next points before the tick `edge`, or all the rest for None."""
        points = np.asarray(np.memmap(self.path, POINT_ROW, "r"))
        self.starts = self.stops
        self.stops = self.ends
        if edge is not None:
            limit = np.uint64(edge)
            times = points["time"]
            ranges = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
            self.stops = np.array([bisect_left(times, limit, *bounds) for bounds in ranges])
        lengths = self.stops - self.starts
        firsts = np.cumsum(lengths) - lengths
        self.places = np.arange(lengths.sum()) + np.repeat(self.starts - firsts, lengths)
        taken: Rows = points.take(self.places)
        taken["first"][firsts[lengths > 0]] = True
        self.before = taken["time"]
        return taken

    def put_back(self, times: Ints) -> None:
        """Store the new times of the points that were taken last."""
        moved = times != self.before
        if moved.any():
            np.memmap(self.path, POINT_ROW, "r+")["time"][self.places[moved]] = times[moved]
