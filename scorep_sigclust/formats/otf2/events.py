"""Read and write event files as rows, through the C core."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from scorep_sigclust.formats.otf2.anchor import Anchor, ArchiveFiles
from scorep_sigclust.formats.otf2.archive import MISSING, LocationFiles
from scorep_sigclust.formats.otf2.failures import COPY_OR_SALVAGE, reading
from scorep_sigclust.model.arrays import Rows
from scorep_sigclust.model.events import EVENT_ROW, Kind
from scorep_sigclust.native import _core
from scorep_sigclust.records import dataclass

BATCH_ROWS = 1 << 14
ALL_EVENTS = 2**64 - 1


@dataclass(frozen=True)
class EventFiles:
    """Opens an archive's event files. It can be pickled, so that workers can use it."""

    files: ArchiveFiles
    anchor: Anchor
    advice: str = COPY_OR_SALVAGE

    def open(self, reader: _core.Reader, location: LocationFiles, limit: int = ALL_EVENTS) -> bool:
        """Point `reader` at a location's first `limit` events. Return False if there is nothing to read."""
        if location.event_bytes == MISSING or not limit:
            return False
        path = "" if location.definition_bytes == MISSING else self.files.local_definitions(location.id)
        with reading(path, self.advice):
            reader.load_definitions(os.fsencode(path), self.anchor.definition_chunk)
        path = self.files.events(location.id)
        with reading(path, self.advice):
            reader.open(os.fsencode(path), self.anchor.event_chunk, limit)
        return True

    def prefetch(self, locations: Iterable[LocationFiles]) -> None:
        """Ask the kernel to read small files ahead. Read one by one, each would wait for the disk."""
        for location in locations:
            if 0 < location.event_bytes <= self.anchor.event_chunk:
                _read_ahead(self.files.local_definitions(location.id), self.anchor.event_chunk)
                _read_ahead(self.files.events(location.id), self.anchor.event_chunk)

    def batches(
        self, location: LocationFiles, limit: int = ALL_EVENTS, last_chunks: int | None = None
    ) -> Iterator[Rows]:
        """Yield a location's rows, with global ids and corrected times. Each batch overwrites the last."""
        reader = _core.Reader()
        rows = np.empty(BATCH_ROWS, EVENT_ROW)
        if not self.open(reader, location, limit):
            return
        with reading(self.files.events(location.id), self.advice):
            if last_chunks:
                reader.skip_to_last(last_chunks)
            while count := reader.read(rows):
                yield rows[:count]


def _read_ahead(path: str, size: int) -> None:
    with suppress(OSError):  # reading will report it
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            os.posix_fadvise(descriptor, 0, size, os.POSIX_FADV_WILLNEED)
        finally:
            os.close(descriptor)


def count_events(rows: Rows) -> int:
    """Count the events in rows. Attributes, arguments and a metric's further values are not events."""
    kinds = rows["kind"]
    further = (kinds == Kind.METRIC) & (rows["fields"][:, 1] > 0)
    return int(np.count_nonzero((kinds != Kind.ATTRIBUTE) & (kinds != Kind.ARGUMENT) & ~further))


def write_events(
    path: str | os.PathLike[str], batches: Iterable[Rows], chunk_size: int, big_endian: bool = False
) -> int:
    """Write one location's rows, and return the number of events."""
    writer = _core.Writer(chunk_size, big_endian)
    with open(path, "wb") as file:
        for rows in batches:
            writer.add_rows(np.ascontiguousarray(rows, EVENT_ROW))
            file.write(writer.take())
        events = writer.finish()
        file.write(writer.take())
    return events
