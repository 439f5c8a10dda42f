"""Turn a kept rank's events into steps: the begins and ends of slices, and messages. See slices.h."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.formats.otf2.tables import POINT_ROW, STEP_ROW
from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.model.events import EVENT_ROW, Kind
from scorep_sigclust.native import _core
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.readers.otf2.worker import core_kind

_NO_ROWS = np.empty(0, EVENT_ROW)  # tells the slicer that the location has ended
_POINTS_PER_READ = 4096


class RankSteps:
    """Gives the steps of one rank between two `ticks`, through native/messages/slices.h."""

    def __init__(
        self, origin: TraceOrigin, tables: _core.Tables, rank: int, ticks: tuple[int, int], scratch: Path
    ) -> None:
        self._events = EventFiles(origin.archive.files, origin.archive.anchor)
        self._scratch = scratch
        self._locations = origin.archive.location_files[rank]
        self._slicer = _core.Slicer(tables, rank, rank in origin.misnamed_leaves, *ticks)

    def of_location(self, number: int, events: int) -> Iterator[tuple[Rows, Ints]]:
        """Yield batches of STEP_ROW, with an id per step that both ends of a message share, or 0.

        The events are read twice. The first pass writes the ids of the messages to a file, and the second
        makes the steps. Locations must be asked for in order.
        """
        location = self._locations[number]
        kind = core_kind(location.type, is_first=number == 0)
        with tempfile.TemporaryFile(dir=self._scratch) as file:
            self._slicer.begin_location(kind, file.fileno())
            for rows in chain(self._events.batches(location, events), [_NO_ROWS]):
                self._slicer.match(rows)
            message_ids = _MessageIds(file)
            for rows in chain(self._events.batches(location, events), [_NO_ROWS]):
                steps = np.frombuffer(self._slicer.slice(rows), STEP_ROW)
                if len(steps):
                    yield steps, message_ids.of(steps)


class _MessageIds:
    """Looks up the ids of messages in a file of POINT_ROW, which is sorted by the event's row."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._points = np.empty(0, POINT_ROW)

    def of(self, steps: Rows) -> Ints:
        """Return the id of each step's message, or 0. Steps must be asked for in order."""
        ids = np.zeros(len(steps), np.uint64)
        messages = np.flatnonzero(steps["kind"] >= Kind.SEND)
        wanted = steps["row"][messages]
        if not len(wanted):
            return ids
        while True:
            found = self._points[np.isin(self._points["item"], wanted)]
            ids[messages[wanted.searchsorted(found["item"])]] = found["meeting"]
            if len(self._points) and self._points["item"][-1] >= wanted[-1]:
                return ids
            self._points = np.frombuffer(self._file.read(POINT_ROW.itemsize * _POINTS_PER_READ), POINT_ROW)
            if not len(self._points):
                return ids
