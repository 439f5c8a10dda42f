"""When each rank waited, and for whom."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.profile import Profile
from scorep_sigclust.native import _core
from scorep_sigclust.records import dataclass

_KINDS = _core.wait_kinds()


class _WaitKind(IntEnum):
    """The methods of `WaitKind`. Its members come from the C core, and so are added below."""

    @classmethod
    def named(cls, name: str) -> WaitKind:
        """Return `WaitKind.NAME`, for code whose types are checked."""
        return cls[name]

    @property
    def metric(self) -> str:
        """Return its name in clusters.json and tables. It is Scalasca's, or starts with `sigclust_`."""
        return _KINDS[self][1]

    @property
    def cube_metric(self) -> str:
        """Return its name in CUBE files, which has a prefix where remapping makes that metric by itself."""
        return self.metric if self.parent else f"sigclust_{self.metric}"

    @property
    def parent(self) -> str:
        """Return the part of `time` that holds it, or "" for a wait that no call path has in its time."""
        return _KINDS[self][2]

    @property
    def part(self) -> str:
        """Return where the breakdown counts it: in `waiting`, `threads` or `devices`."""
        return _KINDS[self][3]

    @property
    def label(self) -> str:
        """Return its name for people."""
        return _KINDS[self][4]

    @property
    def about(self) -> str:
        """Return its description."""
        return _KINDS[self][5]

    @property
    def is_for_ranks(self) -> bool:
        """Tell whether it is a wait for another rank, and not for a thread or a GPU of the same rank."""
        return self.parent.startswith("mpi") or self.parent == "comp"


if TYPE_CHECKING:
    WaitKind = _WaitKind
else:
    WaitKind = _WaitKind("WaitKind", [row[0] for row in _KINDS], module=__name__, start=0)
    WaitKind.__doc__ = "The kinds of wait, from the table in native/replay/kinds.h."

# More metrics under Scalasca's names.
DELAY = "delay"
CRITICAL_PATH = "critical_path"

# `start` and `end` are seconds from the run's first event, on the waiter's own clock. `seconds` is the time
# between them, less what a polling loop spends between its calls, and a barrier in tasks. `inside` is the
# part of that in the window. `path` is a node of `run.tree`, and `cause` the rank that was waited for.
# `since` is when the two were last in step.
WAIT_ROW = np.dtype(
    [
        ("start", "f8"),
        ("end", "f8"),
        ("seconds", "f8"),
        ("inside", "f8"),
        ("since", "f8"),
        ("path", "u4"),
        ("cause", "u4"),
        ("kind", "u1"),
    ],
    align=True,
)
ROWS_AT_ONCE = 1 << 14


class WaitRows(Protocol):
    """The storage of the waits."""

    def read(self, locations: Ints, firsts: Ints, sizes: Ints) -> Rows:
        """Return `sizes[i]` rows of `locations[i]`, from row `firsts[i]` on, for each i in turn."""


@dataclass(frozen=True, eq=False)
class Waiting:
    """The waits of a whole trace. They lie in a scratch file, and are read when asked for."""

    counts: Ints  # of rows, per location; a few are no waits, and are left out when they are read
    masters: Ints  # each rank's first location
    rows: WaitRows
    clock_shifts: Floats  # per rank: seconds to add to its times; 0 unless clocks were apart
    ideal_seconds: float | None = None  # the window's length on a network that takes no time, if known
    why_no_ideal: str = ""  # if it is not known although the run has MPI calls

    def of_rank(self, rank: int) -> Rows:
        """Return the waits of a rank's master thread as WAIT_ROW, by time."""
        blocks = (rows for _, rows in self.blocks([int(self.masters[rank])]))
        return np.concatenate([np.empty(0, WAIT_ROW), *blocks], dtype=WAIT_ROW)

    def blocks(self, locations: Sequence[int] | Ints) -> Iterator[tuple[Ints, Rows]]:
        """Yield blocks of waits by location and time: each row's place in `locations`, and the WAIT_ROWs."""
        counts = self.counts[locations].astype(np.int64)
        stops = np.cumsum(counts)
        starts = stops - counts
        for first in range(0, int(counts.sum()), ROWS_AT_ONCE):
            stop = first + ROWS_AT_ONCE
            places = np.arange(stops.searchsorted(first, "right"), starts.searchsorted(stop))
            skipped = (first - starts[places]).clip(0)
            sizes = np.minimum(stops[places], stop) - starts[places] - skipped
            owners = places.repeat(sizes)
            rows = self.rows.read(np.asarray(locations)[places], skipped, sizes)
            are_waits = rows["kind"] < len(WaitKind)
            if are_waits.all():
                yield owners, rows
            elif are_waits.any():
                yield owners[are_waits], rows[are_waits]


@dataclass(frozen=True, eq=False)
class StoredWaits:
    """What a CUBE file has of the kinds' metrics, CRITICAL_PATH, and the parts of the delay costs."""

    THREAD_DELAY: ClassVar[str] = "direct delay of threads"
    LONG_TERM_DELAY: ClassVar[str] = "delay down the chain"  # DELAY is the rest

    profile: Profile
