"""Write the packets of Perfetto's track events. Field numbers are those of its perfetto_trace.proto."""

from __future__ import annotations

from collections.abc import Sequence
from typing import IO

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.outputs.perfetto.wire import Fields, encoded, fixed, message, number, text

BEGIN, END, INSTANT, COUNTER = range(1, 5)  # TrackEvent.Type
ROOT_TRACK = 1

_PACKET = 1  # the field of Trace

# The fields of TracePacket, and its flags.
_TIMESTAMP = 8
_SEQUENCE = 10
_EVENT = 11
_INTERNED = 12
_FLAGS = 13
_TRACK = 60
_STATE_CLEARED = 1
_NEEDS_STATE = 2

# The fields of InternedData, and of each of its entries.
_EVENT_NAMES = 2
_DETAIL_NAMES = 3
_ENTRY_ID = 1
_ENTRY_NAME = 2

# The fields of TrackDescriptor and CounterDescriptor, and the ordering that follows `_PLACE`.
_UUID = 1
_NAME = 2
_PARENT = 5
_COUNTER = 8
_ORDERING = 11
_PLACE = 12
_UNIT_NAME = 6
_EXPLICIT = 3

# The fields of TrackEvent.
_DETAILS = 4
_TYPE = 9
_NAME_ID = 10
_TRACK_UUID = 11
_VALUE = 44
_FLOW = 47
_FLOW_END = 48

# The fields of DebugAnnotation.
_DETAIL_NAME_ID = 1
_DETAIL_NUMBER = 3


class Packets:
    """Writes a Perfetto trace. The `names` of events and of `details` are stored once, at the start."""

    def __init__(self, file: IO[bytes], title: str, names: Sequence[str], details: Sequence[str]) -> None:
        self._file = file
        self._details = details
        self._last_track = ROOT_TRACK
        interned = _interned(_EVENT_NAMES, names) + _interned(_DETAIL_NAMES, details)
        self._write(number(_FLAGS, _STATE_CLEARED), encoded(_INTERNED, interned))
        root = message(_TRACK, number(_UUID, ROOT_TRACK), text(_NAME, title), number(_ORDERING, _EXPLICIT))
        self._write(root)

    def _write(self, *parts: Fields) -> None:
        self._file.write(bytes(message(_PACKET, number(_SEQUENCE, 1), *parts)))

    def add_track(self, name: str, unit: str | None = None) -> int:
        """Add a track below the earlier ones, and return its id. With a unit, it is a counter's track."""
        self._last_track += 1
        track = self._last_track
        parts = [number(_UUID, track), number(_PARENT, ROOT_TRACK), number(_PLACE, track), text(_NAME, name)]
        if unit is not None:
            parts.append(message(_COUNTER, text(_UNIT_NAME, unit)))
        self._write(message(_TRACK, *parts))
        return track

    def add_events(self, track: int, nanoseconds: Ints, types: Ints | int, *parts: Fields) -> None:
        """Write an event per time. `parts` are further fields, such as those of `named` and `detail`."""
        event = message(_EVENT, number(_TYPE, types), number(_TRACK_UUID, track), *parts)
        self._write(number(_TIMESTAMP, nanoseconds), number(_FLAGS, _NEEDS_STATE), event)

    def detail(self, name: str, values: Ints) -> Fields:
        """Return the field that shows a named number with each event."""
        name_id = number(_DETAIL_NAME_ID, self._details.index(name) + 1)
        return message(_DETAILS, name_id, number(_DETAIL_NUMBER, values))


def _interned(field: int, names: Sequence[str]) -> bytes:
    """Return a table of names. Ids start at 1."""
    entries = []
    for entry_id, name in enumerate(names, 1):
        entries.append(bytes(message(field, number(_ENTRY_ID, entry_id), text(_ENTRY_NAME, name))))
    return b"".join(entries)


def named(places: Ints) -> Fields:
    """Return the field that names each event, by a place in the trace's `names`."""
    return number(_NAME_ID, places + 1)


def valued(values: Floats) -> Fields:
    """Return the field with each counter event's value."""
    return fixed(_VALUE, np.asarray(values, np.float64))


def flow(ids: Ints, ends: bool) -> Fields:
    """Return the field that starts or ends an arrow. Events with the same id are joined."""
    return fixed(_FLOW_END if ends else _FLOW, ids)
