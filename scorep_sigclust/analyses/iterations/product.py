"""Holds the results of the analysis: seconds over time, and per iteration."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import Any

import numpy as np

from scorep_sigclust.analyses.iterations.loop import Loop
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.findings import Finding
from scorep_sigclust.records import dataclass


@dataclass(frozen=True, eq=False)
class BinValues:
    """Values per bin of iterations, for some ranks. Times are seconds per iteration and rank."""

    seconds: Floats
    useful: Floats
    mpi: Floats
    load_balance: Floats
    waiting: Floats | None  # a part of `mpi`
    latency: Floats | None  # NaN without requests
    io: Floats | None = None


@dataclass(frozen=True, eq=False)
class Kind:
    """Bins of iterations that are alike, and how they differ from the usual ones."""

    bins: Ints
    reason: str


@dataclass(frozen=True)
class OtherLoop:
    """A loop before or after the main one, as one typical rank ran it."""

    count: int
    path: int
    start: float  # seconds from the first event
    seconds: float


@dataclass(frozen=True, eq=False)
class Iterations:
    """The main loop, and the values of its iterations."""

    loop: Loop
    path: list[str]
    name: str  # of that path
    ranks: int  # that run the loop
    edges: Floats  # of the bins, in seconds from the first event, as the mean over those ranks
    overall: BinValues
    by_cluster: dict[int, BinValues]
    kinds: list[Kind]  # the commonest first
    latency_unit: str = ""
    findings: list[Finding] = field(default_factory=list)
    others: list[OtherLoop] = field(default_factory=list)

    @property
    def typical(self) -> int:
        """The bin of median length among the commonest kind. The first one warms up, and is no example."""
        bins = self.kinds[0].bins
        bins = bins[1:] if bins[0] == 0 and len(bins) > 1 else bins
        return int(bins[np.argsort(self.overall.seconds[bins], kind="stable")[len(bins) // 2]])

    @property
    def worst(self) -> int:
        return int(self.overall.seconds.argmax())

    def numbers(self, first: int, last: int) -> tuple[int, int]:
        """Return the first and the last iteration of the bins from `first` to `last`."""
        return first * self.loop.stride, min((last + 1) * self.loop.stride, self.loop.count) - 1


@dataclass(frozen=True, eq=False)
class Timeline:
    """How each cluster spends the window, and the iterations if there is a loop."""

    start: float  # of the window, in seconds from the first event
    seconds: float
    shares: dict[int, Floats]
    """By cluster, as [equal spans of time, 4]: the shares of computation, waiting, other MPI and I/O."""
    has_waits: bool
    clock_shifts: Floats  # per rank: from its own clock to that of the timeline
    iterations: Iterations | None

    def span_of(self, finding: Mapping[str, Any]) -> tuple[float, float] | None:
        """Return a finding's start and end, moved from the clocks of its ranks to that of the timeline."""
        start = finding.get("start")
        end = finding.get("end")
        if not (isinstance(start, int | float) and isinstance(end, int | float)):
            return None
        ranks = [rank for rank in finding.get("ranks", ()) if 0 <= rank < len(self.clock_shifts)]
        shift = float(self.clock_shifts[ranks].mean()) if ranks else 0.0
        return start + shift, end + shift
