"""Reads again which function a single rank runs at each moment. See native/messages/slices.h."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.formats.otf2.tables import STEP_ROW
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.events import EVENT_ROW, Kind
from scorep_sigclust.model.run import Run
from scorep_sigclust.native import _core
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.readers.otf2.worker import MASTER

NOTHING = -1  # in place of a region: the thread is in no recorded function
MOST_EVENTS = 12_000_000  # One process reads them, so this bounds what a large trace costs.
_NO_FILE = -1


class MainThreads:
    """The main threads of a trace's ranks. `shifts` takes each rank's seconds to the common clock."""

    def __init__(self, run: Run, origin: TraceOrigin, shifts: Floats) -> None:
        self.regions = origin.archive.regions.list
        self.locations = time_budget(run).main_threads
        self._first_locations = run.system.first_location
        self._origin = origin
        self._tables = origin.tables.load()
        self._resolution = origin.archive.definitions.clock.resolution
        self._shifts = shifts
        self._events_left = MOST_EVENTS

    def can_read(self, rank: int) -> bool:
        """Tell whether a rank has events, and whether they fit in what is left of MOST_EVENTS."""
        return 0 < self._event_count(rank) <= self._events_left

    def switches(self, rank: int, spans: Sequence[tuple[float, float]]) -> Iterator[tuple[int, Floats, Ints]]:
        """Yield batches of a place in `spans`, ascending seconds, and the innermost region from each on."""
        origin = self._origin
        archive = origin.archive
        location = archive.location_files[rank][self.locations[rank] - self._first_locations[rank]]
        zero = origin.first_time - round(self._shifts[rank] * self._resolution)
        ends = []
        unfinished = {}
        for place, span in enumerate(spans):
            start, end = (max(zero + round(time * self._resolution), 0) for time in span)
            ends.append(end)
            slicer = _core.Slicer(self._tables, rank, rank in origin.misnamed_leaves, start, end)
            slicer.begin_location(MASTER, _NO_FILE)
            unfinished[place] = slicer, _Stack()

        def advance(place: int, rows: Rows) -> Iterator[tuple[int, Floats, Ints]]:
            slicer, stack = unfinished[place]
            steps = np.frombuffer(slicer.slice(rows), STEP_ROW)
            steps = steps[steps["kind"] < Kind.SEND]  # only Enter and Leave
            if len(steps):
                yield place, (steps["time"].astype(np.int64) - zero) / self._resolution, stack.follow(steps)

        no_rows = np.empty(0, EVENT_ROW)  # tells a slicer that the location ends
        for rows in EventFiles(archive.files, archive.anchor).batches(location, self._event_count(rank)):
            self._events_left -= len(rows)
            for place in list(unfinished):
                yield from advance(place, rows)
                if rows["time"][-1] > ends[place]:
                    yield from advance(place, no_rows)
                    del unfinished[place]
            if not unfinished:
                return
        for place in unfinished:
            yield from advance(place, no_rows)

    def _event_count(self, rank: int) -> int:
        return int(self._origin.location_events[self.locations[rank]])


class _Stack:
    """The regions that are open, kept from one batch of steps to the next."""

    def __init__(self) -> None:
        self._open: Ints = np.array([NOTHING])

    def follow(self, steps: Rows) -> Ints:
        """Return the innermost region after each Enter or Leave."""
        held = len(self._open)
        enters = np.append(np.ones(held, bool), steps["kind"] == Kind.ENTER)
        regions = np.append(self._open, steps["region"])
        depths = np.cumsum(np.where(enters, 1, -1))
        # Among the steps that end at one depth, each lies in the region of the latest Enter.
        order = np.argsort(depths, kind="stable")
        latest = np.maximum.accumulate(np.arange(len(order)) * enters[order])
        innermost = np.empty_like(regions)
        innermost[order] = regions[order[latest]]
        lasts = depths[order].searchsorted(np.arange(1, depths[-1] + 1), "right") - 1
        self._open = innermost[order[lasts]]
        return innermost[held:]
