"""Events as collectors see them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from scorep_sigclust.model.definitions import Array, Region

# The layout of `Event` in native/event.h.
EVENT_ROW = np.dtype(
    [("time", "u8"), ("fields", "u8", (6,)), ("kind", "u4"), ("path", "u4"), ("partner", "i8")], align=True
)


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
    RMA_PUT = 46  # window, peer, bytes, matching id
    RMA_GET = 47  # window, peer, bytes, matching id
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
    time: Array  # corrected ticks
    kind: Array
    fields: Array  # [events, 6], with global ids
    partner: Array  # the world rank of a message's peer, else -1
    path: Array
    """The call path that an event happened in, or enters or leaves. The numbers differ between workers."""
    regions_of: Callable[[int], tuple[Region, ...]]
    """regions_of(path): its regions from the outermost down, which are the same everywhere."""

    def __len__(self) -> int:
        return len(self.time)
