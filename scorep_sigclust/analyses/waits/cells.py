"""Stores cells in memory or in files. A run may have as many cost cells as its profile has values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.model.wait_sums import COST_CELL
from scorep_sigclust.records import dataclass

CELLS_AT_ONCE = 1 << 19


def in_seconds(cells: Rows, tick: float) -> Rows:
    """Convert the cells' ticks to seconds in place, and return the cells."""
    for name in cells.dtype.names or ():
        if cells.dtype[name].kind == "f":
            cells[name] *= tick
    return cells


@dataclass(frozen=True, eq=False)
class HeldCells:
    """`Cells` in memory."""

    rows: Rows = field(default_factory=lambda: np.empty(0, COST_CELL))

    def __iter__(self) -> Iterator[Rows]:
        yield self.rows

    def of_locations(self, locations: range) -> Rows:
        """Return the cells of some locations."""
        start, stop = self.rows["location"].searchsorted([locations.start, locations.stop])
        return self.rows[start:stop]


class CostFile(NamedTuple):
    """The cost cells that one block of the replay has written, in ticks."""

    path: Path
    first_location: int
    first_rows: Ints  # per location, and one more


class CostFiles:
    """`Cells` in the files of all blocks. If they are few, they are held, and so outlast the files."""

    def __init__(self, files: Sequence[CostFile], tick: float) -> None:
        self._files = files
        self._tick = tick
        counts = [np.diff(file.first_rows) for file in files]
        self._first_rows = np.cumsum(np.concatenate([[0], *counts]))
        self._location_count = len(self._first_rows) - 1
        self._held: HeldCells | None = None
        if self._first_rows[-1] <= CELLS_AT_ONCE:
            self._held = HeldCells(self.of_locations(range(self._location_count)))

    def __iter__(self) -> Iterator[Rows]:
        """Yield parts that do not depend on the blocks, so that sums over them always round alike."""
        cuts = self._first_rows.searchsorted(np.arange(CELLS_AT_ONCE, self._first_rows[-1], CELLS_AT_ONCE))
        for start, stop in pairwise([0, *cuts.tolist(), self._location_count]):
            yield self.of_locations(range(start, stop))

    def of_locations(self, locations: range) -> Rows:
        """Return the cells of some locations, in seconds."""
        if self._held:
            return self._held.of_locations(locations)
        parts = []
        for file in self._files:
            ends = np.array([locations.start, locations.stop]) - file.first_location
            first, stop = file.first_rows[ends.clip(0, len(file.first_rows) - 1)].tolist()
            if stop > first:
                offset = first * COST_CELL.itemsize
                parts.append(np.fromfile(file.path, COST_CELL, stop - first, offset=offset))
        if len(parts) == 1:  # joining would copy it
            return in_seconds(parts[0], self._tick)
        return in_seconds(np.concatenate([np.empty(0, COST_CELL), *parts]), self._tick)
