"""Chooses how finely messages.zip stores times.

The step must be known before the events are read, and by default it is a share of the window. So this
reads only the two ends of a few ranks, which gives a length that the window has at least.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.otf2.archive import Archive, LocationFiles
from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.events import Kind
from scorep_sigclust.readers.otf2.thresholds import CELLS_PER_WINDOW

SAMPLED_RANKS = 4
LARGEST_STEP = 1 << 62


def time_step(archive: Archive, time_error: float | None) -> int:
    """Return the ticks of a step. Any two times within one step are at most the time error apart."""
    if time_error is None:
        return _least_window(archive) // CELLS_PER_WINDOW + 1
    return int(min(time_error * archive.definitions.clock.resolution, LARGEST_STEP)) + 1


def _least_window(archive: Archive) -> int:
    """Return the ticks of the longest window among a few ranks.

    The ranks with the most events are the least likely to have ended early.
    """
    finder = _WindowFinder(archive)
    masters = [locations[0] for locations in archive.location_files]
    largest = sorted(masters, key=lambda master: -master.event_bytes)[: SAMPLED_RANKS - 1]
    lengths = [0]
    for master in {masters[0], *largest}:
        with suppress(InputError):  # reading will report it
            lengths.append(finder.end(master) - finder.start(master))
    return max(lengths)


class _Calls:
    """Finds the calls of some regions among events, whether or not these were recorded with unwinding."""

    def __init__(self, archive: Archive, test: Callable[[Region], bool]) -> None:
        passes = list(map(test, archive.regions.list))
        regions = {number for number, place in archive.regions.index.items() if passes[place]}
        contexts = archive.definitions.spaces["context"].values()
        self.regions = list(regions)
        self._contexts = [context.id for context in contexts if context.region in regions]

    def enter_times(self, rows: Rows) -> Ints:
        return self._times(rows, Kind.ENTER, Kind.CONTEXT_ENTER)

    def leave_times(self, rows: Rows) -> Ints:
        return self._times(rows, Kind.LEAVE, Kind.CONTEXT_LEAVE)

    def _times(self, rows: Rows, region_kind: Kind, context_kind: Kind) -> Ints:
        kinds = rows["kind"]
        subjects = rows["fields"][:, 0].astype(np.int64)
        found = (kinds == region_kind) & np.isin(subjects, self.regions)
        if self._contexts:
            found |= (kinds == context_kind) & np.isin(subjects, self._contexts)
        times: Ints = rows["time"][found]
        return times


class _WindowFinder:
    """Reads a location from either end, only as far as its first and its last communication."""

    def __init__(self, archive: Archive) -> None:
        self._events = EventFiles(archive.files, archive.anchor)
        self._inits = _Calls(archive, lambda region: region.is_init)
        self._finalizes = _Calls(archive, lambda region: region.is_finalize)
        self._communication = _Calls(archive, lambda region: region.is_mpi and not region.is_local)

    def start(self, location: LocationFiles) -> int:
        """Return when a location leaves MPI_Init, or else the time of its first event."""
        firsts = []
        for rows in self._events.batches(location):
            firsts.append(int(rows["time"][0]))
            times = self._inits.leave_times(rows)
            if len(times):
                return int(times[0])
            if not self._inits.regions or len(self._communication.leave_times(rows)):
                break
        return min(firsts, default=0)

    def end(self, location: LocationFiles) -> int:
        """Return when a location enters MPI_Finalize, or else the time of its last event."""
        chunks = 1
        last = 0
        while True:
            communicates = False
            for rows in self._events.batches(location, last_chunks=chunks):
                times = self._finalizes.enter_times(rows)
                if len(times):
                    return int(times[0])
                communicates = communicates or len(self._communication.enter_times(rows)) > 0
                last = int(rows["time"][-1])
            is_whole = chunks * self._events.anchor.event_chunk >= location.event_bytes
            if communicates or is_whole or not self._finalizes.regions:
                return last
            chunks *= 4
