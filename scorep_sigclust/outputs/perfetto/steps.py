"""A kept rank's events as slices and messages. See native/messages/slices.h."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.formats.otf2.ranks import LOCATION_KINDS
from scorep_sigclust.formats.otf2.tables import POINT_ROW, STEP_ROW
from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.model.events import EVENT_ROW, Kind
from scorep_sigclust.native import _core
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.readers.otf2.worker import MASTER, THREAD

_NO_ROWS = np.empty(0, EVENT_ROW)


class RankSteps:
    def __init__(
        self, origin: TraceOrigin, tables: _core.Tables, rank: int, ticks: tuple[int, int], scratch: Path
    ) -> None:
        self._events, self._scratch = EventFiles(origin.archive.files, origin.archive.anchor), scratch
        self._locations = origin.archive.location_files[rank]
        self._slicer = _core.Slicer(tables, rank, rank in origin.misnamed_leaves, *ticks)

    def of_location(self, number: int, events: int) -> Iterator[tuple[Rows, Ints]]:
        """Batches of STEP_ROW, with a name for each step's message that its other end has too, or 0.

        Locations must be asked for in order.
        """
        location, slicer = self._locations[number], self._slicer
        kind = location.type if location.type in LOCATION_KINDS else THREAD if number else MASTER
        with tempfile.TemporaryFile(dir=self._scratch) as file:
            slicer.begin_location(kind, file.fileno())
            for rows in self._events.batches(location, events):
                slicer.match(rows)
            slicer.match(_NO_ROWS)
            points = np.empty(0, POINT_ROW)
            for rows in self._with_end(self._events.batches(location, events)):
                steps = np.frombuffer(slicer.slice(rows), STEP_ROW)
                messages = np.flatnonzero(steps["kind"] >= Kind.SEND)
                names, wanted = np.zeros(len(steps), np.uint64), steps["row"][messages]
                while len(wanted):
                    found = np.isin(points["item"], wanted)
                    names[messages[wanted.searchsorted(points["item"][found])]] = points["meeting"][found]
                    if len(points) and points["item"][-1] >= wanted[-1]:
                        break
                    if not len(points := np.frombuffer(file.read(POINT_ROW.itemsize << 12), POINT_ROW)):
                        break
                if len(steps):
                    yield steps, names

    @staticmethod
    def _with_end(batches: Iterator[Rows]) -> Iterator[Rows]:
        yield from batches
        yield _NO_ROWS
