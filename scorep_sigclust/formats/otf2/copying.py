"""Copy locations from one archive into another that has fewer ranks."""

from __future__ import annotations

import shutil
from functools import cached_property
from typing import NamedTuple

from scorep_sigclust.engine.progress import report_progress
from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.archive import MISSING, LocationFiles
from scorep_sigclust.formats.otf2.events import ALL_EVENTS, EventFiles
from scorep_sigclust.formats.otf2.failures import reading
from scorep_sigclust.formats.otf2.output import WrittenDefinitions
from scorep_sigclust.formats.otf2.records import read_records
from scorep_sigclust.formats.otf2.tables import TableRows
from scorep_sigclust.native import _core
from scorep_sigclust.records import dataclass


class Copy(NamedTuple):
    """One location to copy. `limit` is the number of its events that are whole, or ALL_EVENTS."""

    rank: int
    location: LocationFiles
    limit: int
    new_id: int


@dataclass(frozen=True)
class Copier:
    """Copies kept locations, wherever the engine runs it."""

    source: EventFiles
    target: WrittenDefinitions
    tables: TableRows
    kept: bytes | None  # a flag per rank; None leaves peers as they are

    @cached_property
    def _renumbering(self) -> _core.Renumbering | None:
        return None if self.kept is None else _core.Renumbering(self.tables.load(), self.kept)

    def __call__(self, copies: list[Copy]) -> None:
        for copy in copies:
            self._copy_events(copy)
            if copy.location.definition_bytes == MISSING or not copy.limit:
                self.target.write_local(copy.new_id)
            else:
                path = self.source.files.local_definitions(copy.location.id)
                local = read_records(path, self.source.anchor.definition_chunk, schema.LOCAL_RECORD_TYPES)
                self.target.write_local(copy.new_id, local["Mapping"], local["ClockOffset"])

    def _copy_events(self, copy: Copy) -> None:
        """Copy a location's event file. It is decoded only if peers change or the end is cut off."""
        source = self.source.files.events(copy.location.id)
        target = self.target.files.events(copy.new_id)
        reader = _core.Reader()
        more = self.source.open(reader, copy.location, copy.limit)
        if more and self._renumbering is None and copy.limit == ALL_EVENTS:
            shutil.copyfile(source, target)
            return
        writer = _core.Writer(self.source.anchor.event_chunk)
        with open(target, "wb") as file:
            while more:
                with reading(source):
                    if self._renumbering is None:
                        more = writer.copy_chunk(reader)
                    else:
                        more = writer.copy_chunk(reader, self._renumbering, copy.rank)
                written = file.write(writer.take())
                report_progress(written)
            writer.finish()
            file.write(writer.take())
