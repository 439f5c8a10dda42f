"""Writes an archive's definitions and anchor, around event files that use other ids."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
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
_DEFINITIONS, _FOLDER, _MARKERS = "traces.def", "traces", "traces.marker"
ARCHIVE_ENTRIES = frozenset({ANCHOR_NAME, _DEFINITIONS, _FOLDER, _MARKERS})
_MARKERS_PROPERTY = "SIGCLUST::MARKERS"  # their digest, since viewers add the user's to the same file


def new_archive(directory: Path) -> ArchiveFiles:
    files = ArchiveFiles.beside(directory / ANCHOR_NAME)
    Path(files.folder).mkdir(parents=True)
    return files


def archive_manifest(directory: Path, listed: Collection[str] = ()) -> set[str]:
    """The paths of an archive that was written there, without what has been added or annotated since.

    `listed` is what the job says that it wrote, which includes the markers of a plugin.
    """
    files, ours = ArchiveFiles.beside(directory / ANCHOR_NAME), {ANCHOR_NAME, _DEFINITIONS, _FOLDER}
    try:
        anchor = read_anchor(files.anchor)
        types = {"Location": schema.RECORD_TYPES["Location"]}
        ids = [one.id for one in read_records(files.definitions, anchor.definition_chunk, types)["Location"]]
    except InputError:  # damaged, which is a reason to replace it
        names = (path.name for path in Path(files.folder).glob("*"))
        return ours | {f"{_FOLDER}/{name}" for name in names if re.fullmatch(r"[0-9]+\.(evt|def)", name)}
    markers, digest = marker_file(files.anchor), anchor.properties.get(_MARKERS_PROPERTY)
    if markers.is_file() and (digest == _digest(markers) if digest else _MARKERS in listed):
        ours.add(_MARKERS)
    return ours | {f"{_FOLDER}/{number}.{suffix}" for number in ids for suffix in ("evt", "def")}


def _digest(path: Path) -> str:
    return hashlib.blake2b(path.read_bytes(), digest_size=8).hexdigest()


@dataclass(frozen=True)
class WrittenDefinitions:
    """Lets event files keep their ids although the global definitions were renumbered."""

    files: ArchiveFiles
    chunk_size: int
    changes: dict[int, dict[int, int]]  # per kind of mapping: old global id to new, where they differ

    def write_local(
        self, location: int, mappings: Iterable[Any] = (), clock_offsets: Iterable[Any] = ()
    ) -> None:
        """`mappings` are the location's Mapping records, from its own ids to the old global ones."""
        tables = {kind: dict(changes) for kind, changes in self.changes.items()}
        for mapping in mappings:
            items, changes = mapping.items, self.changes.get(mapping.kind, {})
            pairs = zip(items[::2], items[1::2], strict=False) if mapping.sparse else enumerate(items)
            tables.setdefault(mapping.kind, {}).update((own, changes.get(old, old)) for own, old in pairs)
        records = [record for kind, table in sorted(tables.items()) if (record := _mapping(kind, table))]
        encoded = encode_records([*records, *clock_offsets], LOCAL_RECORD_TYPES)
        write_records(self.files.local_definitions(location), encoded, self.chunk_size)


def _mapping(kind: int, table: dict[int, int]) -> Any:
    """The shorter of a table's two forms, or None if it changes nothing."""
    moved = sorted(pair for pair in table.items() if pair[0] != pair[1])
    if not moved:
        return None
    length = moved[-1][0] + 1
    if length <= 2 * len(moved):
        return schema.record("Mapping", kind, length, 0, [table.get(own, own) for own in range(length)])
    return schema.record("Mapping", kind, len(moved), 1, [number for pair in moved for number in pair])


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
    names_locations = any(one.type == schema.TYPE_LOCATION for one in records.get("Attribute", ()))
    changes = {
        kind: changed
        for kind, space in enumerate(schema.MAPPED_SPACES)
        if space != "location" or names_locations
        if (changed := {old: new for old, new in ids[space].items() if old != new})
    }
    encoded, notes = encode_records(written), encode_records(renumbered(markers, ids), MARKER_TYPES)
    # A mapping table has to fit in a chunk too, at up to ten bytes an entry; an entry that was read had two.
    largest_table = 32 + 10 * max(map(len, changes.values()), default=0) + 5 * local_bytes
    chunk_size = chunk_size_for(max(largest_table, *map(len, encoded + notes)), anchor.definition_chunk)
    write_records(files.definitions, encoded, chunk_size)
    if notes:
        write_records(path := marker_file(files.anchor), notes, chunk_size)
        anchor = replace(anchor, properties={**anchor.properties, _MARKERS_PROPERTY: _digest(path)})
    anchor = replace(anchor, locations=len(ids["location"]), definitions=len(encoded))
    write_anchor(files.anchor, replace(anchor, definition_chunk=chunk_size))
    return WrittenDefinitions(files, chunk_size, changes)
