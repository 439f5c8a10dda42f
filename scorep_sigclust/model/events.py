"""The batches of events and of calls that collectors get while a trace is read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass  # batches are many, and its methods are the quicker ones
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING

from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.native.rows import shared_row

if TYPE_CHECKING:
    from scorep_sigclust.model.run import Run

EVENT_ROW = shared_row(
    "Event", [("time", "u8"), ("fields", "u8", (6,)), ("kind", "u4"), ("path", "u4"), ("partner", "i8")]
)
CALL_ROW = shared_row(
    "CallRow",
    [
        ("enter", "u8"),
        ("leave", "u8"),
        ("path", "u4"),
        ("region", "i4"),
        ("spent_end", "u4"),
        ("records_end", "u4"),
    ],
)
RECORD_ROW = shared_row(
    "RecordRow",
    [
        ("time", "u8"),
        ("request", "u8"),
        ("partner", "i4"),
        ("communicator", "i4"),
        ("tag", "u4"),
        ("kind", "u1"),
        ("operation", "u1"),
        ("sends", "?"),
        ("receives", "?"),
    ],
)
SPENT_ROW = shared_row("SpentRow", [("path", "u4"), ("ticks", "u4")])


class Kind(IntEnum):
    """OTF2's record types, with the fields of a row. Other types keep their number and OTF2's field order."""

    ATTRIBUTE = 6  # attribute, type, value; belongs to the next event
    ARGUMENT = 7  # string; belongs to the next PROGRAM_BEGIN
    BUFFER_FLUSH = 10  # end time
    MEASUREMENT_ON_OFF = 11  # 1 on, 2 off
    ENTER = 12  # region
    LEAVE = 13  # region
    SEND = 14  # peer, communicator, tag, bytes
    ISEND = 15  # peer, communicator, tag, bytes, request
    ISEND_COMPLETE = 16  # request
    IRECV_REQUEST = 17  # request
    RECV = 18  # peer, communicator, tag, bytes
    IRECV = 19  # peer, communicator, tag, bytes, request
    REQUEST_TEST = 20  # request
    REQUEST_CANCELLED = 21  # request
    COLLECTIVE_BEGIN = 22
    COLLECTIVE_END = 23  # operation, communicator, root, bytes sent, bytes received
    METRIC = 31  # metric, index, count, type, value; one row per value
    RMA_COLLECTIVE_END = 38  # operation, level, window, root, bytes sent, bytes received
    RMA_GROUP_SYNC = 39  # level, window, group
    RMA_REQUEST_LOCK = 40  # window, peer, lock, type
    RMA_RELEASE_LOCK = 43  # window, peer, lock
    RMA_PUT = 46  # window, peer, bytes, matching id
    RMA_GET = 47  # window, peer, bytes, matching id
    THREAD_FORK = 53  # paradigm, threads
    THREAD_JOIN = 54  # paradigm
    TEAM_BEGIN = 55  # communicator
    TEAM_END = 56  # communicator
    ACQUIRE_LOCK = 57  # paradigm, lock, turn
    RELEASE_LOCK = 58  # paradigm, lock, turn
    TASK_SWITCH = 60  # communicator, creating thread, generation
    CONTEXT_ENTER = 66  # calling context, unwind distance
    CONTEXT_LEAVE = 67  # calling context
    CONTEXT_SAMPLE = 68  # calling context, unwind distance, interrupt generator
    PROGRAM_BEGIN = 83  # name, number of arguments
    PROGRAM_END = 84  # exit status
    COLLECTIVE_REQUEST = 85  # request
    COLLECTIVE_COMPLETE = 86  # the fields of COLLECTIVE_END, request
    PROBE = 89  # peer, communicator, tag, message
    MRECV = 90  # message, bytes
    IMRECV_REQUEST = 91  # message, request
    IMRECV = 92  # request, bytes


@dataclass(frozen=True, eq=False)
class EventBatch:
    """Consecutive events of one location. The columns are read-only and reused: copy what you keep."""

    rank: int
    location: int  # numbered as in System
    ticks_per_second: int
    time: Ints  # corrected ticks
    kind: Ints
    fields: Ints  # [events, 6], with global ids
    partner: Ints  # the world rank of a message's peer, else -1
    path: Ints
    """The call path that an event happened in, or enters or leaves. The numbers differ between workers."""
    regions_of: Callable[[int], tuple[Region, ...]]
    """regions_of(path): its regions from the outermost down, which are the same everywhere."""
    scratch: Path | None = None
    """For a collector with `finish`: an empty directory of this state's own, which lasts for the job."""

    def __len__(self) -> int:
        return len(self.time)


@dataclass(frozen=True, eq=False)
class CallBatch:
    """Consecutive calls in which one location may meet others, and where the time between them went.

    Those are MPI calls, OpenMP barriers, waits for locks and conditions, GPU launches and waits, and kernels.
    A call's records are `records[before.records_end : call.records_end]`, and `spent` is cut likewise:
    a call's rows hold the exclusive time from the Enter of the call before to its own. Rows after the last
    call's belong to the next call, or to the end of the location. A record outside all calls gets a call of
    no length.
    """

    rank: int
    location: int
    ticks_per_second: int
    calls: Rows  # CALL_ROW; `region` is an index of `regions`, or -1
    records: Rows  # RECORD_ROW
    spent: Rows  # SPENT_ROW; a path may come more than once
    regions: Sequence[Region]  # the same in every batch
    regions_of: Callable[[int], tuple[Region, ...]]
    scratch: Path | None = None
    kind: str = "master"  # or "thread", "gpu" or "metric"
    location_count: int = 1  # of the whole run
    parents: Callable[[], Ints] | None = None
    """parents()[path]: the caller of each path met so far, as uint32. Path 0 stands above all."""

    def __len__(self) -> int:
        return len(self.calls)


@dataclass(frozen=True, eq=False)
class Reading:
    """What a collector's `finish` learns once all events are read."""

    run: Run
    ticks_per_second: int
    spans: Ints  # [ranks, 2]: the ticks of each rank's first and last event; 0 if it has none
    windows: Ints  # likewise, the ticks at which each rank's window begins and ends
    paths_of: Callable[[int], Ints]
    """paths_of(rank)[path]: the node of `run.tree` for a path number in that rank's batches."""
    members_of: Callable[[int], Ints]
    """members_of(communicator) of a RECORD_ROW: its world ranks in order, if it is one MPI group."""
    ranks_on: Callable[[int], Ints]
    """Likewise, but also both groups of an inter-communicator."""
    ranks_of_group: Callable[[int], Ints]
    """ranks_of_group(group): the world ranks of the partners that a one-sided record names."""
    parts: Sequence[tuple[range, int]]
    """The ranks that were read together, with the size that the engine was given for them."""
