"""Sums per location and call path. Costs may be as many as a profile has cells, so they lie in files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.records import dataclass

CELLS_AT_ONCE = 1 << 19

# Seconds of waiting, in the whole run and inside the window.
WAIT_CELL = shared_row(
    "WaitCell", [("location", "i8"), ("path", "i8"), ("kind", "i8"), ("whole", "f8"), ("inside", "f8")]
)
# Seconds of the window's waits that a call path has caused: at once to other ranks, at once to the threads of
# its own rank, and down the chain. And its seconds on the critical path.
COST_CELL = shared_row(
    "CostCell",
    [
        *(("location", "u4"), ("path", "u4"), ("direct", "f8"), ("of_threads", "f8"), ("indirect", "f8")),
        *(("critical", "f8"), ("critical_inside", "f8")),
    ],
)


def caused_by(cells: Rows) -> Floats:
    caused: Floats = cells["direct"] + cells["of_threads"] + cells["indirect"]
    return caused


def in_seconds(cells: Rows, tick: float) -> Rows:
    """Converts the cells' ticks in place."""
    for name in cells.dtype.names or ():
        if cells.dtype[name].kind == "f":
            cells[name] *= tick
    return cells


class Cells(Protocol):
    """Cells that are sorted by location."""

    def __iter__(self) -> Iterator[Rows]:
        """In parts of bounded size."""

    def of_locations(self, locations: range) -> Rows: ...


@dataclass(frozen=True, eq=False)
class HeldCells:
    rows: Rows = field(default_factory=lambda: np.empty(0, COST_CELL))

    def __iter__(self) -> Iterator[Rows]:
        yield self.rows

    def of_locations(self, locations: range) -> Rows:
        return self.rows[slice(*self.rows["location"].searchsorted([locations.start, locations.stop]))]


class CostFile(NamedTuple):
    path: Path
    first_location: int
    first_rows: Ints  # per location, and one more


class CostFiles:
    """The costs of each block of the replay. Few are read at once, so that they outlast the files."""

    def __init__(self, files: Sequence[CostFile], tick: float) -> None:
        self._files, self._tick = files, tick
        self._first_rows = np.cumsum(np.concatenate([[0], *(np.diff(file.first_rows) for file in files)]))
        self._held: HeldCells | None = None
        if self._first_rows[-1] <= CELLS_AT_ONCE:
            self._held = HeldCells(self.of_locations(range(len(self._first_rows) - 1)))

    def __iter__(self) -> Iterator[Rows]:
        """The parts do not depend on the blocks, so neither does the rounding of sums over them."""
        cuts = self._first_rows.searchsorted(np.arange(CELLS_AT_ONCE, self._first_rows[-1], CELLS_AT_ONCE))
        for start, stop in pairwise([0, *cuts.tolist(), len(self._first_rows) - 1]):
            yield self.of_locations(range(start, stop))

    def of_locations(self, locations: range) -> Rows:
        if self._held:
            return self._held.of_locations(locations)
        parts = [np.empty(0, COST_CELL)]
        for file in self._files:
            ends = np.array([locations.start, locations.stop]) - file.first_location
            first, stop = file.first_rows[ends.clip(0, len(file.first_rows) - 1)].tolist()
            if stop > first:
                parts.append(
                    np.fromfile(file.path, COST_CELL, stop - first, offset=first * COST_CELL.itemsize)
                )
        return in_seconds(parts[-1] if len(parts) <= 2 else np.concatenate(parts), self._tick)
