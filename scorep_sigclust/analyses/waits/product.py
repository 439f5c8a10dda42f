"""What the replay has found, summed per location and call path."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from scorep_sigclust.analyses.waits.cells import Cells
from scorep_sigclust.analyses.waits.rows import WaitFile
from scorep_sigclust.model.arrays import Rows
from scorep_sigclust.model.waiting import WaitKind


@dataclass(frozen=True)
class Coverage:
    operations: int  # sends, receives and calls of collectives
    unmatched: int  # those without a partner that can be trusted
    violations: int
    aligned: float  # the seconds by which clocks were moved against each other
    unaligned: float  # those by which they still disagree, if that is too much for a small error

    @property
    def share(self) -> float:
        return 1 - self.unmatched / self.operations if self.operations else 1.0


@dataclass(frozen=True, eq=False)
class Waits:
    cells: Rows  # WAIT_CELL, by location
    costs: Cells  # of COST_CELL
    coverage: Coverage | None = None  # Scalasca's file has neither this nor what follows
    ideal_seconds: float | None = None
    file: WaitFile | None = None

    @property
    def seconds(self) -> float:
        return float(self.cells["inside"].sum())

    @property
    def mean_seconds(self) -> float:
        """Of a single wait. It is 0 if there is none, or only their sums are known."""
        count = int(self.file.counts.sum()) if self.file else 0
        return self.seconds / count if count else 0.0

    @property
    def kinds(self) -> dict[WaitKind, float]:
        """Those that occur in the window, largest first."""
        sums = np.bincount(self.cells["kind"], self.cells["inside"])
        return {WaitKind(kind): float(sums[kind]) for kind in np.argsort(-sums, kind="stable") if sums[kind]}
