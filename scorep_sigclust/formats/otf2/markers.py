"""Read and adapt an archive's markers: the notes that Vampir and otf2-marker attach to a time and a scope."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from scorep_sigclust.formats.otf2.archive import Archive
from scorep_sigclust.formats.otf2.records import read_records
from scorep_sigclust.formats.otf2.schema import UNDEFINED_64, RecordType

MARKER_TYPES = {
    "Category": RecordType(5, "Category", "id:i group:s name:s severity:b"),
    "Marker": RecordType(6, "Marker", "time:q duration:q category:i scope_kind:b scope:q text:s"),
}
GLOBAL, LOCATION, PROCESS = range(3)
_SCOPE_SPACES = dict(enumerate(("location", "process", "node", "group", "comm"), LOCATION))


def marker_file(anchor: Path) -> Path:
    return anchor.with_suffix(".marker")


def read_markers(archive: Archive) -> list[Any]:
    """Return the categories and then the markers, or nothing if the archive has no marker file."""
    path = marker_file(archive.files.anchor)
    if not path.exists():
        return []
    records = read_records(path, archive.anchor.definition_chunk, MARKER_TYPES, "its markers are left out")
    return [*records["Category"], *records["Marker"]]


def moved_to_stand_in(
    records: Sequence[Any], archive: Archive, kept: Sequence[int], location: int, process: int
) -> Iterator[Any]:
    """Yield the records, with the markers of dropped ranks moved to the empty rank that stands in for them.

    `location` and `process` are that rank's ids. A moved marker's text says which rank it was about.
    """
    dropped: dict[tuple[int, int], int] = {}  # the rank of each scope
    for rank, threads in enumerate(archive.ranks.locations):
        for thread in threads:
            dropped[LOCATION, thread.id] = rank
            dropped.setdefault((PROCESS, thread.process), rank)
    for rank in kept:
        for thread in archive.ranks.locations[rank]:
            dropped.pop((LOCATION, thread.id), None)
            dropped.pop((PROCESS, thread.process), None)
    for record in records:
        if _is_marker(record) and (record.scope_kind, record.scope) in dropped:
            rank = dropped[record.scope_kind, record.scope]
            scope = location if record.scope_kind == LOCATION else process
            yield record._replace(scope=scope, text=f"rank {rank}: {record.text}")
        else:
            yield record


def renumbered(records: Sequence[Any], ids: Mapping[str, Mapping[int, int]]) -> Iterator[Any]:
    """Yield the records with their new ids.

    A marker whose scope is gone becomes a global one, and its text says what it was about.
    """
    for record in records:
        if not _is_marker(record) or record.scope_kind not in _SCOPE_SPACES:
            yield record
            continue
        space = _SCOPE_SPACES[record.scope_kind]
        if record.scope in ids[space]:
            yield record._replace(scope=ids[space][record.scope])
        else:
            text = f"{space} {record.scope} of the original trace: {record.text}"
            yield record._replace(scope_kind=GLOBAL, scope=UNDEFINED_64, text=text)


def _is_marker(record: Any) -> bool:
    return isinstance(record, MARKER_TYPES["Marker"].make)
