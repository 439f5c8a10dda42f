"""Reads again which function a single rank runs at each moment. See native/fold/innermost.h."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.formats.otf2.archive import LocationFiles
from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.formats.otf2.tables import SWITCH_ROW
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.events import EVENT_ROW
from scorep_sigclust.model.run import Run
from scorep_sigclust.native import _core
from scorep_sigclust.readers.otf2.origin import TraceOrigin

NOTHING = -1  # in place of a region: the thread is in no recorded function
MOST_EVENTS = 12_000_000  # One process reads them, so this bounds what a large trace costs.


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

    def switches(self, rank: int, spans: Floats) -> Iterator[tuple[Floats, Ints]]:
        """Yield batches of ascending seconds, and the innermost region from each on.

        `spans` has rows of a start and an end, which may overlap. Outside them all, the region is NOTHING.
        """
        origin = self._origin
        archive = origin.archive
        location = archive.location_files[rank][self.locations[rank] - self._first_locations[rank]]
        zero = origin.first_time - round(self._shifts[rank] * self._resolution)
        edges = [max(zero + round(edge * self._resolution), 0) for edge in _edges_of_union(spans)]
        trusts_nesting = rank in origin.misnamed_leaves
        innermost = _core.Innermost(self._tables, rank, trusts_nesting, np.array(edges, np.uint64).tobytes())
        for rows in self._rows_until(location, self._event_count(rank), edges[-1]):
            switches = np.frombuffer(innermost.follow(rows), SWITCH_ROW)
            if len(switches):
                yield (switches["time"].astype(np.int64) - zero) / self._resolution, switches["region"]

    def _rows_until(self, location: LocationFiles, event_count: int, end: int) -> Iterator[Rows]:
        """Yield batches of a location's rows until they are past `end`, and then an empty one."""
        archive = self._origin.archive
        for rows in EventFiles(archive.files, archive.anchor).batches(location, event_count):
            self._events_left -= len(rows)
            yield rows
            if rows["time"][-1] > end:
                break
        yield np.empty(0, EVENT_ROW)

    def _event_count(self, rank: int) -> int:
        return int(self._origin.location_events[self.locations[rank]])


def _edges_of_union(spans: Floats) -> list[float]:
    """Return the start and the end of each stretch that the spans cover, in ascending order."""
    edges: list[float] = []
    for start, end in sorted(np.sort(spans).tolist()):
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], end)
        else:
            edges += [start, end]
    return edges
