"""The waits of a run and their costs, summed per location and call path.

A *cell* is one such sum. The `waits` plugin makes them, and other analyses find them in `result.products`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import field
from typing import Protocol

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.changes import Predictor
from scorep_sigclust.model.waiting import WaitKind, WaitRows
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.records import dataclass

WAIT_CELL = shared_row(
    "WaitCell",
    [
        ("location", "i8"),
        ("path", "i8"),
        ("kind", "i8"),
        ("whole", "f8"),  # seconds of waiting in the whole run
        ("inside", "f8"),  # the part of that in the window
    ],
)
COST_CELL = shared_row(
    "CostCell",
    [
        ("location", "u4"),
        ("path", "u4"),
        ("direct", "f8"),  # seconds of the window in which other ranks wait for this call path
        ("of_threads", "f8"),  # the same for the threads of its own rank
        ("indirect", "f8"),  # seconds of the further waits that those waits cause
        ("critical", "f8"),  # seconds on the critical path
        ("critical_inside", "f8"),  # the part of that in the window
    ],
)


def caused_by(cells: Rows) -> Floats:
    """Return all seconds of waiting that each COST_CELL causes."""
    caused: Floats = cells["direct"] + cells["of_threads"] + cells["indirect"]
    return caused


class Cells(Protocol):
    """Cells that are sorted by location, and may be too many to hold in memory."""

    def __iter__(self) -> Iterator[Rows]:
        """Yield the cells in parts of bounded size."""

    def of_locations(self, locations: range) -> Rows:
        """Return the cells of some locations."""


class WaitLog(WaitRows, Protocol):
    """The single waits behind the sums. Analyses read them through `Waiting`."""

    clock_shifts: Floats  # per rank: seconds to add to its times

    @property
    def counts(self) -> Ints:
        """Return the number of rows of each location."""

    def with_paths(self, nodes: Ints) -> WaitLog:
        """Return the same waits, with each call path p replaced by `nodes[p]`."""

    def load(self) -> None:
        """Read all waits into memory, so that they outlast the scratch files."""


@dataclass(frozen=True, eq=False)
class Coverage:
    """How much of a trace the replay could follow."""

    operations: int  # sends, receives and calls of collectives
    unmatched: int  # operations without a partner that can be trusted
    violations: int  # operations that end before their partner begins
    aligned: float  # the seconds by which clocks were moved against each other
    unaligned: float  # the seconds by which they still disagree, if that is more than a small error
    pauses: int  # how often recording was switched off
    unfollowed: Rows  # WAIT_CELL: time in calls that may have blocked, and whose partners are not known

    @property
    def matched_share(self) -> float:
        """Return the share of the operations that have a partner."""
        if not self.operations:
            return 1.0
        return 1 - self.unmatched / self.operations


@dataclass(frozen=True, eq=False)
class Waits:
    """What the replay has found. A Scalasca profile gives only `cells` and `costs`."""

    cells: Rows  # WAIT_CELL, sorted by location
    costs: Cells  # of COST_CELL
    coverage: Coverage | None = None
    ideal_seconds: float | None = None  # the window's length on a network that takes no time
    logs: WaitLog | None = None
    for_files: Rows = field(default_factory=lambda: np.empty(0, WAIT_CELL))
    """Time in which calls such as MPI_Wait have completed file operations."""
    predictor: Predictor | None = None
    totals: Rows | None = None  # per block of the replay: how much it has read and sent

    @property
    def seconds(self) -> float:
        """Return the waiting in the window, summed over all locations."""
        return float(self.cells["inside"].sum())

    @property
    def unfollowed(self) -> Rows | None:
        """Return the MPI time that may be waiting or transfer. None means all but the waits."""
        if not self.coverage or self.coverage.unaligned:
            return None
        return self.coverage.unfollowed

    @property
    def mean_seconds(self) -> float:
        """Return the mean length of a wait, or 0 if there is none or only sums are known."""
        if not self.logs or not self.logs.counts.any():
            return 0.0
        return self.seconds / int(self.logs.counts.sum())

    @property
    def kinds(self) -> dict[WaitKind, float]:
        """Return the seconds of each kind that occurs in the window, largest first."""
        sums = np.bincount(self.cells["kind"], self.cells["inside"])
        return {WaitKind(kind): float(sums[kind]) for kind in np.argsort(-sums, kind="stable") if sums[kind]}
