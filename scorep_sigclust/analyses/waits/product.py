"""What the replay has found, summed per location and call path."""

from __future__ import annotations

from dataclasses import field

import numpy as np

from scorep_sigclust.analyses.waits.cells import WAIT_CELL, Cells
from scorep_sigclust.analyses.waits.rows import WaitLogs
from scorep_sigclust.model.arrays import Rows
from scorep_sigclust.model.changes import Predictor
from scorep_sigclust.model.waiting import WaitKind
from scorep_sigclust.records import dataclass


@dataclass(frozen=True, eq=False)
class Coverage:
    operations: int  # sends, receives and calls of collectives
    unmatched: int  # those without a partner that can be trusted
    violations: int
    aligned: float  # the seconds by which clocks were moved against each other
    unaligned: float  # those by which they still disagree, if that is too much for a small error
    pauses: int  # in recording
    unfollowed: Rows  # WAIT_CELL: time in calls that may have blocked, for nobody whom the replay knows

    @property
    def matched_share(self) -> float:
        return 1 - self.unmatched / self.operations if self.operations else 1.0


@dataclass(frozen=True, eq=False)
class Waits:
    cells: Rows  # WAIT_CELL, by location
    costs: Cells  # of COST_CELL
    coverage: Coverage | None = None  # Scalasca's file has neither this nor what follows
    ideal_seconds: float | None = None
    logs: WaitLogs | None = None
    for_files: Rows = field(default_factory=lambda: np.empty(0, WAIT_CELL))
    """Time in which calls such as MPI_Wait have completed file operations."""
    predictor: Predictor | None = None
    totals: Rows | None = None  # of each block: how much it has read and sent

    @property
    def seconds(self) -> float:
        return float(self.cells["inside"].sum())

    @property
    def unfollowed(self) -> Rows | None:
        """The MPI time that may be waiting or transfer. It is None if that holds for all but the waits."""
        return self.coverage.unfollowed if self.coverage and not self.coverage.unaligned else None

    @property
    def mean_seconds(self) -> float:
        """Of a single wait. It is 0 if there is none, or only their sums are known."""
        count = int(self.logs.counts.sum()) if self.logs else 0
        return self.seconds / count if count else 0.0

    @property
    def kinds(self) -> dict[WaitKind, float]:
        """Those that occur in the window, largest first."""
        sums = np.bincount(self.cells["kind"], self.cells["inside"])
        return {WaitKind(kind): float(sums[kind]) for kind in np.argsort(-sums, kind="stable") if sums[kind]}
