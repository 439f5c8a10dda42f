"""Puts sends before their receives, a slice of time at once. See native/messages/causality.h."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scorep_sigclust.formats.otf2.tables import POINT_ROW
from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.native import _core

POINTS_PER_SLICE = 1 << 17


class Grid(NamedTuple):
    """Grid in native/messages/schedule.h."""

    first: int
    last: int
    step: int


class PointFile(NamedTuple):
    path: Path
    counts: Ints  # per location


def settle_points(files: Sequence[PointFile], grid: Grid) -> None:
    """Points in different cells never affect each other, so the slices do not change the outcome."""
    cursors = [_Cursor(file) for file in files if file.counts.any()]
    slices = -(-sum(int(file.counts.sum()) for file in files) // POINTS_PER_SLICE)
    inner = (grid.first + (grid.last - grid.first) * n // slices for n in range(1, slices) if grid.step)
    for edge in [*sorted({time - time % grid.step for time in inner}), None] if cursors else ():
        parts = [cursor.take(edge) for cursor in cursors]
        points = np.concatenate([part.view(np.uint8) for part in parts]).view(POINT_ROW)
        _core.settle(points)
        for cursor, times in zip(
            cursors, np.split(points["time"], np.cumsum(list(map(len, parts)))), strict=False
        ):
            cursor.put_back(times)


class _Cursor:
    """The file is mapped only for a moment, so that its pages do not count as ours."""

    def __init__(self, file: PointFile) -> None:
        self.path, self.ends = file.path, np.cumsum(file.counts)[file.counts > 0]
        self.starts: Ints = self.ends - file.counts[file.counts > 0]
        self.stops: Ints = self.starts

    def take(self, edge: int | None) -> Rows:
        """Each location's next points before the edge."""
        points = np.asarray(np.memmap(self.path, POINT_ROW, "r"))
        self.starts, self.stops = self.stops, self.ends
        if edge is not None:
            limit, times = np.uint64(edge), points["time"]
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
        if (moved := times != self.before).any():
            np.memmap(self.path, POINT_ROW, "r+")["time"][self.places[moved]] = times[moved]
