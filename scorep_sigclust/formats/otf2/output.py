"""Write an archive's definitions and anchor.

The definitions are renumbered, but the event files keep their ids. Each location's mapping tables translate.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.anchor import Anchor, ArchiveFiles, read_anchor, write_anchor
from scorep_sigclust.formats.otf2.markers import MARKER_TYPES, marker_file, renumbered
from scorep_sigclust.formats.otf2.records import chunk_size_for, encode_records, read_records, write_records
from scorep_sigclust.formats.otf2.renumber import renumber
from scorep_sigclust.formats.otf2.schema import LOCAL_RECORD_TYPES
from scorep_sigclust.records import dataclass

ANCHOR_NAME = "traces.otf2"  # some readers insist on it
_DEFINITIONS = "traces.def"
_FOLDER = "traces"
_MARKERS = "traces.marker"
ARCHIVE_ENTRIES = frozenset({ANCHOR_NAME, _DEFINITIONS, _FOLDER, _MARKERS})
_MARKERS_PROPERTY = "SIGCLUST::MARKERS"  # their digest, since viewers add the user's to the same file


def new_archive(directory: Path) -> ArchiveFiles:
    """Create the folder of a new archive in `directory`, and return the archive's paths."""
    files = ArchiveFiles.beside(directory / ANCHOR_NAME)
    Path(files.folder).mkdir(parents=True)
    return files


def archive_manifest(directory: Path, listed: Collection[str] = ()) -> set[str]:
    """Return the paths of the archive that we wrote there, without what was added or annotated since.

    `listed` is what the job says that it wrote, which includes the markers of a plugin.
    """
    files = ArchiveFiles.beside(directory / ANCHOR_NAME)
    ours = {ANCHOR_NAME, _DEFINITIONS, _FOLDER}
    try:
        anchor = read_anchor(files.anchor)
        types = {"Location": schema.RECORD_TYPES["Location"]}
        locations = read_records(files.definitions, anchor.definition_chunk, types)["Location"]
    except InputError:  # damaged, which is a reason to replace it
        names = (path.name for path in Path(files.folder).glob("*"))
        return ours | {f"{_FOLDER}/{name}" for name in names if re.fullmatch(r"[0-9]+\.(evt|def)", name)}
    markers = marker_file(files.anchor)
    if markers.is_file():
        digest = anchor.properties.get(_MARKERS_PROPERTY)
        markers_are_ours = digest == _digest(markers) if digest else _MARKERS in listed
        if markers_are_ours:
            ours.add(_MARKERS)
    for location in locations:
        ours.add(f"{_FOLDER}/{location.id}.evt")
        ours.add(f"{_FOLDER}/{location.id}.def")
    return ours


def _digest(path: Path) -> str:
    return hashlib.blake2b(path.read_bytes(), digest_size=8).hexdigest()


@dataclass(frozen=True)
class WrittenDefinitions:
    """Writes the local definitions that let event files keep their ids after the renumbering."""

    files: ArchiveFiles
    chunk_size: int
    changes: dict[int, dict[int, int]]  # per kind of mapping: old global id to new, where they differ

    def write_local(
        self, location: int, mappings: Iterable[Any] = (), clock_offsets: Iterable[Any] = ()
    ) -> None:
        """Write a location's definition file.

        `mappings` are the location's Mapping records, from its own ids to the old global ones.
        """
        tables = {kind: dict(changes) for kind, changes in self.changes.items()}
        for mapping in mappings:
            changes = self.changes.get(mapping.kind, {})
            table = tables.setdefault(mapping.kind, {})
            for local, old in _pairs(mapping):
                table[local] = changes.get(old, old)
        records = []
        for kind, table in sorted(tables.items()):
            record = _mapping(kind, table)
            if record:
                records.append(record)
        encoded = encode_records([*records, *clock_offsets], LOCAL_RECORD_TYPES)
        write_records(self.files.local_definitions(location), encoded, self.chunk_size)


def _pairs(mapping: Any) -> Iterable[tuple[int, int]]:
    """Return the local and the global id of each entry of a Mapping record."""
    if mapping.sparse:
        return zip(mapping.items[::2], mapping.items[1::2], strict=False)
    return enumerate(mapping.items)


def _mapping(kind: int, table: dict[int, int]) -> Any:
    """Return a table as the shorter of a dense and a sparse Mapping record, or None if it changes no id."""
    moved = sorted((local, new) for local, new in table.items() if local != new)
    if not moved:
        return None
    length = moved[-1][0] + 1
    if length <= 2 * len(moved):
        return schema.record("Mapping", kind, length, 0, [table.get(local, local) for local in range(length)])
    return schema.record("Mapping", kind, len(moved), 1, list(chain.from_iterable(moved)))


def write_definitions(
    files: ArchiveFiles,
    anchor: Anchor,
    records: Mapping[str, Sequence[Any]],
    local_bytes: int = 0,
    locations: Mapping[int, int] | None = None,
    markers: Sequence[Any] = (),
) -> WrittenDefinitions:
    """Write the global definitions, markers and anchor. Every location then needs `write_local`.

    `local_bytes` is the size of the largest file whose mappings will be given to that.
    `locations` gives locations new ids.
    """
    written, ids = renumber(records, locations)
    # Events name locations only in attributes, and the table would be repeated for every location.
    attributes = records.get("Attribute", ())
    names_locations = any(attribute.type == schema.TYPE_LOCATION for attribute in attributes)
    changes = {}
    for kind, space in enumerate(schema.MAPPED_SPACES):
        if space == "location" and not names_locations:
            continue
        changed = {old: new for old, new in ids[space].items() if old != new}
        if changed:
            changes[kind] = changed
    encoded = encode_records(written)
    encoded_markers = encode_records(renumbered(markers, ids), MARKER_TYPES)
    # A mapping table has to fit in a chunk too, at up to ten bytes an entry; an entry that was read had two.
    largest_table = 32 + 10 * max(map(len, changes.values()), default=0) + 5 * local_bytes
    largest_record = max(largest_table, *map(len, encoded + encoded_markers))
    chunk_size = chunk_size_for(largest_record, anchor.definition_chunk)
    write_records(files.definitions, encoded, chunk_size)
    if encoded_markers:
        path = marker_file(files.anchor)
        write_records(path, encoded_markers, chunk_size)
        anchor = replace(anchor, properties={**anchor.properties, _MARKERS_PROPERTY: _digest(path)})
    anchor = replace(anchor, locations=len(ids["location"]), definitions=len(encoded))
    write_anchor(files.anchor, replace(anchor, definition_chunk=chunk_size))
    return WrittenDefinitions(files, chunk_size, changes)
