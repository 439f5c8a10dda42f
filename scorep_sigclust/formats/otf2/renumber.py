"""Makes a set of definitions valid for strict readers: dense ids, defined before use, nothing dangling."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.definitions import is_rank_list
from scorep_sigclust.formats.otf2.schema import RECORD_TYPES, UNDEFINED, UNDEFINED_64, Field, RecordType

IdMaps = Mapping[str, Mapping[int, int]]
"""Per id space, the new id of each old one that is left."""

_MEMBER_SPACES = {
    schema.GROUP_LOCATIONS: "location",
    schema.GROUP_REGIONS: "region",
    schema.GROUP_METRICS: "member",
    schema.COMM_LOCATIONS: "location",
    schema.COMM_PROCESSES: "process",
}


class _Gone(Exception):
    """A record needs one that is not there."""


def renumber(
    records: Mapping[str, Sequence[Any]], locations: Mapping[int, int] | None = None
) -> tuple[list[Any], IdMaps]:
    """The records in writing order. One that needs a missing record goes too.

    Location ids stay, unless `locations` gives new ones; a location that it lacks is dropped.
    """
    ids: defaultdict[str, dict[int, int]] = defaultdict(dict)
    written = []
    for record in _in_order(records):
        kind = RECORD_TYPES[type(record).__name__]
        try:
            fields = _translate(kind, record, ids)
        except _Gone:
            continue
        if kind.space == "location":
            fields[0] = record.id if locations is None else locations.get(record.id)
            if fields[0] is None:
                continue
            ids["location"][record.id] = fields[0]
        elif space := kind.space:
            fields[0] = ids[space][record.id] = len(ids[space])
        written.append(kind.make(*fields))
    return written, ids


def _in_order(records: Mapping[str, Sequence[Any]]) -> Iterator[Any]:
    done = set()
    for kind in RECORD_TYPES.values():
        if not kind.space:
            own = records.get(kind.name, ())
            # Producers that define everything once per process repeat these.
            yield from own[-1:] if kind.name == "Clock" else {repr(record): record for record in own}.values()
        elif kind.space not in done:
            done.add(kind.space)
            names = [other.name for other in RECORD_TYPES.values() if other.space == kind.space]
            yield from _space_in_order(kind.space, {r.id: r for name in names for r in records.get(name, ())})


def _space_in_order(space: str, by_id: dict[int, Any]) -> Iterator[Any]:
    order = sorted(by_id, key=lambda n: (space == "group" and not is_rank_list(by_id[n]), n))
    link = {"process": "creator", "metric": "metric"}.get(space, "parent")
    for number in order:
        chain = []
        while number in by_id:
            chain.append(by_id.pop(number))
            number = getattr(chain[-1], link, UNDEFINED)
        yield from reversed(chain)


def _translate(kind: RecordType, record: Any, ids: IdMaps) -> list[Any]:
    fields = list(record)
    for place, field in kind.references:
        value = fields[place]
        if value is None:
            continue
        if field.letter == "v":
            fields[place] = _typed(value, ids)
        elif field.letter == "p":
            fields[place] = [(key, _typed(item, ids)) for key, item in value]
        elif field.letter == "l":
            fields[place] = [_reference(field, item, ids) for item in value]
        else:
            fields[place] = _reference(field, value, ids)
    if kind.name == "Group" and record.type in _MEMBER_SPACES:
        known = ids[_MEMBER_SPACES[record.type]]
        fields[record._fields.index("members")] = [
            known[member] for member in record.members if member in known
        ]
    elif kind.name == "MetricInstance":
        scopes = (
            ids[schema.SCOPE_SPACES[record.scope_kind]]
            if record.scope_kind < len(schema.SCOPE_SPACES)
            else {}
        )
        fields[-2:] = (
            (record.scope_kind, scopes[record.scope]) if record.scope in scopes else (0, record.recorder)
        )
    return fields


def _reference(field: Field, value: int, ids: IdMaps) -> int:
    undefined = UNDEFINED_64 if field.letter == "q" else UNDEFINED
    new = ids[field.space].get(value, undefined)
    if new == undefined and value != undefined and not field.optional:
        raise _Gone
    return new


def _typed(value: tuple[int, int], ids: IdMaps) -> tuple[int, int]:
    kind, bits = value
    if 0 <= kind - schema.FIRST_REFERENCE_TYPE < len(schema.MAPPED_SPACES) and bits not in (
        UNDEFINED,
        UNDEFINED_64,
    ):
        known = ids[schema.MAPPED_SPACES[kind - schema.FIRST_REFERENCE_TYPE]]
        if bits not in known:
            raise _Gone
        return kind, known[bits]
    return value
