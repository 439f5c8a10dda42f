"""Open an OTF2 archive: read its anchor and definitions, and list its event files."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from scorep_sigclust.formats.otf2.anchor import ArchiveFiles, read_anchor
from scorep_sigclust.formats.otf2.columns import Columns
from scorep_sigclust.formats.otf2.definitions import Definitions
from scorep_sigclust.formats.otf2.failures import damaged, reading
from scorep_sigclust.formats.otf2.ranks import Ranks
from scorep_sigclust.formats.otf2.records import EMPTY_FILE, read_records
from scorep_sigclust.formats.otf2.regions import Regions

MISSING = -1


class LocationFiles(NamedTuple):
    """A location and the sizes of its files. A size is MISSING if the file is absent and need not exist."""

    id: int
    type: int
    event_bytes: int
    definition_bytes: int


class Archive:
    """An archive with its definitions read and interpreted. `EventFiles` reads its events."""

    def __init__(self, anchor_path: Path) -> None:
        self.files = ArchiveFiles.beside(anchor_path)
        self.anchor = read_anchor(self.files.anchor)
        records = read_records(self.files.definitions, self.anchor.definition_chunk)
        count = sum(map(len, records.values()))
        self.definitions = Definitions(self.files.definitions, records)
        self.ranks = Ranks(self.definitions)
        self.regions = Regions(self.definitions)
        self.columns = Columns(self.definitions)
        self._warnings: list[str] = []
        if count != self.anchor.definitions:
            self._warnings.append(
                f"the anchor declares {self.anchor.definitions} definitions; there are {count}"
            )

    @property
    def warnings(self) -> list[str]:
        """Return the warnings about the archive, its definitions and its ranks."""
        warnings = list(self._warnings)
        unread = self._unread_parts()
        if unread:
            warnings.append(f"ignored the archive's {' and '.join(unread)}")
        return [*warnings, *self.definitions.warnings, *self.ranks.warnings]

    def _unread_parts(self) -> list[str]:
        parts = []
        if any(name.endswith(".snap") for name in self.listing):
            parts.append("snapshots")
        if self.files.anchor.with_suffix(".0.thumb").exists():
            parts.append("thumbnails")
        return parts

    @cached_property
    def listing(self) -> dict[str, tuple[int, int]]:
        """Return the size and modification time of each per-location file, by its name."""
        if not os.path.isdir(self.files.folder):
            raise damaged(self.files.folder, "the folder with the event files is missing")
        listing = {}
        with reading(self.files.folder), os.scandir(self.files.folder) as entries:
            for entry in entries:
                if entry.is_file():
                    status = entry.stat()
                    listing[entry.name] = (status.st_size, status.st_mtime_ns)
        return listing

    @cached_property
    def location_files(self) -> list[list[LocationFiles]]:
        """Return each rank's locations with the sizes of their files.

        A file that should exist but does not has size 0, so that opening it reports the damage.
        """
        sizes = {name: size for name, (size, _) in self.listing.items()}
        # Without its mapping tables a location's events would be misread without a sign. Score-P always
        # writes them; for other producers, only the other locations can tell.
        definition_sizes = [size for name, size in sizes.items() if name.endswith(".def")]
        has_local_definitions = max(definition_sizes, default=0) > len(EMPTY_FILE)
        expects_definitions = self.anchor.creator.startswith("Score-P")
        if has_local_definitions and not expects_definitions:
            event_files = sum(name.endswith(".evt") for name in sizes)
            expects_definitions = 2 * len(definition_sizes) >= event_files
        files: list[list[LocationFiles]] = []
        for locations in self.ranks.locations:
            rank_files = []
            for location in locations:
                events = sizes.get(f"{location.id}.evt", 0 if location.events else MISSING)
                needed = expects_definitions and events not in (MISSING, len(EMPTY_FILE))
                definitions = sizes.get(f"{location.id}.def", 0 if needed else MISSING)
                rank_files.append(LocationFiles(location.id, location.type, events, definitions))
            files.append(rank_files)
        self._warn_of_absent_files(chain.from_iterable(files), has_local_definitions)
        return files

    def _warn_of_absent_files(self, locations: Iterable[LocationFiles], has_local_definitions: bool) -> None:
        no_events = []
        no_definitions = []
        for location in locations:
            if location.event_bytes == MISSING:
                no_events.append(location.id)
            elif location.definition_bytes == MISSING and location.event_bytes > len(EMPTY_FILE):
                no_definitions.append(location.id)
        if no_events:
            self._warnings.append(
                f"{len(no_events)} locations, such as {no_events[0]}, "
                "declare no events and have no event file"
            )
        if no_definitions and has_local_definitions:
            self._warnings.append(
                f"{len(no_definitions)} locations, such as {no_definitions[0]}, have no local definitions, "
                "though others do; their ids and times are taken as they are"
            )

    @property
    def size(self) -> int:
        """Return the bytes in the anchor, the definitions and all per-location files."""
        per_location = sum(size for size, _ in self.listing.values())
        return per_location + self.files.anchor.stat().st_size + self.files.definitions.stat().st_size
