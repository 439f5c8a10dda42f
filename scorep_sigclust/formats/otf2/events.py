"""Event files as rows, read and written through the C core."""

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
    """What it takes to open an archive's event files. It pickles, for workers."""

    files: ArchiveFiles
    anchor: Anchor
    advice: str = COPY_OR_SALVAGE

    def open(self, reader: _core.Reader, location: LocationFiles, limit: int = ALL_EVENTS) -> bool:
        """False if there is nothing to read."""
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
        """Have small files read ahead together. One by one, each would wait for the disk."""
        for location in locations:
            if 0 < location.event_bytes <= self.anchor.event_chunk:
                for path in (self.files.local_definitions(location.id), self.files.events(location.id)):
                    with suppress(OSError):  # reading will report it
                        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
                        try:
                            os.posix_fadvise(descriptor, 0, self.anchor.event_chunk, os.POSIX_FADV_WILLNEED)
                        finally:
                            os.close(descriptor)

    def batches(
        self, location: LocationFiles, limit: int = ALL_EVENTS, last_chunks: int | None = None
    ) -> Iterator[Rows]:
        """Rows with global ids and corrected times. Each batch overwrites the one before."""
        reader, rows = _core.Reader(), np.empty(BATCH_ROWS, EVENT_ROW)
        if self.open(reader, location, limit):
            with reading(self.files.events(location.id), self.advice):
                if last_chunks:
                    reader.skip_to_last(last_chunks)
                while count := reader.read(rows):
                    yield rows[:count]


def count_events(rows: Rows) -> int:
    """Attributes, arguments and a metric's further values are rows, but no events."""
    kinds = rows["kind"]
    further = (kinds == Kind.METRIC) & (rows["fields"][:, 1] > 0)
    return int(np.count_nonzero((kinds != Kind.ATTRIBUTE) & (kinds != Kind.ARGUMENT) & ~further))


def write_events(
    path: str | os.PathLike[str], batches: Iterable[Rows], chunk_size: int, big_endian: bool = False
) -> int:
    """Write one location's rows, and count the events."""
    writer = _core.Writer(chunk_size, big_endian)
    with open(path, "wb") as file:
        for rows in batches:
            writer.add_rows(np.ascontiguousarray(rows, EVENT_ROW))
            file.write(writer.take())
        events = writer.finish()
        file.write(writer.take())
    return events
