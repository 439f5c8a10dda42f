"""When each rank waited, and for whom."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Protocol

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.profile import Profile


class WaitKind(IntEnum):
    """WaitKind in native/replay/replay.h."""

    LATE_SENDER = 0
    LATE_RECEIVER = 1
    BARRIER = 2
    ALL_TO_ALL = 3
    LATE_BROADCAST = 4
    EARLY_REDUCE = 5
    EARLY_SCAN = 6
    IMPLICIT_THREAD_BARRIER = 7
    EXPLICIT_THREAD_BARRIER = 8
    SENDRECV = 9
    PROBE = 10
    POLLING = 11
    ALLTOALLV = 12
    NONBLOCKING_COLLECTIVE = 13

    @property
    def label(self) -> str:
        return _NAMES[self][1]

    @property
    def about(self) -> str:
        return _NAMES[self][2]

    @property
    def metric(self) -> str:
        """Its name in CUBE files and clusters.json. It is Scalasca's, unless it starts with `sigclust_`."""
        return _NAMES[self][0]


_NAMES = (
    ("mpi_latesender", "Late sender", "A receive waits for its send to begin"),
    ("mpi_latereceiver", "Late receiver", "A send waits for its receive to be posted"),
    ("mpi_barrier_wait", "Wait at barrier", "Waiting for the last rank to reach a barrier"),
    ("mpi_wait_nxn", "Wait at N x N", "Waiting for the last rank in Allreduce, Alltoall and the like"),
    ("mpi_latebroadcast", "Late broadcast", "Waiting for the root of a broadcast or scatter"),
    ("mpi_earlyreduce", "Early reduce", "The root of a reduction or gather waits for the last sender"),
    ("mpi_earlyscan", "Early scan", "Waiting for the last of the ranks before"),
    ("omp_ibarrier_wait", "Wait at implicit OpenMP barrier", "Waiting for the last thread"),
    ("omp_ebarrier_wait", "Wait at explicit OpenMP barrier", "Waiting for the last thread"),
    ("sigclust_sendrecv_wait", "Late receiver in Sendrecv", "Its send waits for longer than its receive"),
    ("sigclust_probe_wait", "Wait in probe", "A blocking probe waits for the send to begin"),
    ("sigclust_polling_wait", "Wait in polling loop", "Time in tests and probes until the partner comes"),
    ("sigclust_alltoallv_wait", "Wait at Alltoallv", "Waiting for the last rank in Alltoallv or Alltoallw"),
    ("sigclust_nonblocking_wait", "Wait for non-blocking collective", "Waiting for others to start it"),
)
DELAY, CRITICAL_PATH = "delay", "critical_path"  # more metrics under Scalasca's names

# `start` and `end` are seconds from the run's first event, on the waiter's own clock. `seconds` is the time
# between them, less what a polling loop spends between its calls, and a barrier in tasks. `inside` is the
# part of that in the window. `path` is a node of `run.tree`, and `cause` the rank that was waited for.
WAIT_ROW = np.dtype(
    [
        *((name, "f8") for name in ("start", "end", "seconds", "inside")),
        *(("path", "u4"), ("cause", "u4"), ("kind", "u1")),
    ],
    align=True,
)
ROWS_AT_ONCE = 1 << 14


class WaitRows(Protocol):
    def read(self, locations: Ints, firsts: Ints, sizes: Ints) -> Rows:
        """Of each location, so many rows from that one on."""


@dataclass(frozen=True, eq=False)
class Waiting:
    """The waits of a whole trace. They lie in a scratch file, and are read when asked for."""

    counts: Ints  # of waits, per location
    masters: Ints  # each rank's first location
    rows: WaitRows
    clock_shifts: Floats  # per rank: seconds to add to its times; 0 unless clocks were apart
    ideal_seconds: float | None = None  # the window's length on a network that takes no time, if known

    def of_rank(self, rank: int) -> Rows:
        """WAIT_ROW of the rank's master thread, by time."""
        blocks = (rows for _, rows in self.blocks([int(self.masters[rank])]))
        return np.concatenate([np.empty(0, WAIT_ROW), *blocks], dtype=WAIT_ROW)

    def blocks(self, locations: Sequence[int] | Ints) -> Iterator[tuple[Ints, Rows]]:
        """WAIT_ROW by location and time, in blocks of bounded size, with each row's place in `locations`."""
        counts = self.counts[locations].astype(np.int64)
        stops = np.cumsum(counts)
        starts = stops - counts
        for first in range(0, int(counts.sum()), ROWS_AT_ONCE):
            stop = first + ROWS_AT_ONCE
            places = np.arange(stops.searchsorted(first, "right"), starts.searchsorted(stop))
            skipped = (first - starts[places]).clip(0)
            sizes = np.minimum(stops[places], stop) - starts[places] - skipped
            yield places.repeat(sizes), self.rows.read(np.asarray(locations)[places], skipped, sizes)


@dataclass(frozen=True, eq=False)
class StoredWaits:
    """What a CUBE file has of the kinds' metrics, CRITICAL_PATH, and the parts of the delay costs."""

    THREAD_DELAY: ClassVar[str] = "direct delay of threads"
    LONG_TERM_DELAY: ClassVar[str] = "delay down the chain"  # DELAY is the rest

    profile: Profile
