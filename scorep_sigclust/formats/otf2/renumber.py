"""Make definitions valid for strict readers: ids are dense, defined before use, and never dangling."""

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


class _MissingReference(Exception):
    """A record refers to another that is not there."""


def renumber(
    records: Mapping[str, Sequence[Any]], locations: Mapping[int, int] | None = None
) -> tuple[list[Any], IdMaps]:
    """Return the records in writing order, and their new ids. Drop those that need a missing record.

    Location ids stay, unless `locations` gives new ones; a location that it lacks is dropped.
    """
    ids: defaultdict[str, dict[int, int]] = defaultdict(dict)
    written = []
    for record in _in_order(records):
        kind = RECORD_TYPES[type(record).__name__]
        try:
            fields = _translate(kind, record, ids)
        except _MissingReference:
            continue
        if kind.space == "location":
            fields[0] = record.id if locations is None else locations.get(record.id)
            if fields[0] is None:
                continue
            ids["location"][record.id] = fields[0]
        elif kind.space:
            fields[0] = len(ids[kind.space])
            ids[kind.space][record.id] = fields[0]
        written.append(kind.make(*fields))
    return written, ids


def _in_order(records: Mapping[str, Sequence[Any]]) -> Iterator[Any]:
    """Yield the records so that each comes after those that it refers to."""
    done = set()
    for kind in RECORD_TYPES.values():
        of_kind = records.get(kind.name, ())
        # Producers that define everything once per process repeat the records without an id.
        if kind.name == "Clock":
            yield from of_kind[-1:]
        elif not kind.space:
            distinct = {repr(record): record for record in of_kind}
            yield from distinct.values()
        elif kind.space not in done:
            done.add(kind.space)
            yield from _space_in_order(kind.space, _records_by_id(records, kind.space))


def _records_by_id(records: Mapping[str, Sequence[Any]], space: str) -> dict[int, Any]:
    """Return the records of an id space, which several record types may share."""
    by_id = {}
    for kind in RECORD_TYPES.values():
        if kind.space == space:
            for record in records.get(kind.name, ()):
                by_id[record.id] = record
    return by_id


def _space_in_order(space: str, by_id: dict[int, Any]) -> Iterator[Any]:
    """Yield the records by id, but parents before children and rank lists before other groups."""
    order = sorted(by_id)
    if space == "group":
        order.sort(key=lambda number: not is_rank_list(by_id[number]))
    link = {"process": "creator", "metric": "metric"}.get(space, "parent")
    for number in order:
        chain = []
        while number in by_id:
            chain.append(by_id.pop(number))
            number = getattr(chain[-1], link, UNDEFINED)
        yield from reversed(chain)


def _translate(kind: RecordType, record: Any, ids: IdMaps) -> list[Any]:
    """Return a record's fields, with every reference changed to its new id."""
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
        members = [known[member] for member in record.members if member in known]
        fields[record._fields.index("members")] = members
    elif kind.name == "MetricInstance":
        fields[-2:] = _scope(record, ids)
    return fields


def _scope(instance: Any, ids: IdMaps) -> tuple[int, int]:
    """Return a metric instance's kind of scope and new scope. If that is gone, it is the recorder."""
    if instance.scope_kind < len(schema.SCOPE_SPACES):
        known = ids[schema.SCOPE_SPACES[instance.scope_kind]]
        if instance.scope in known:
            return instance.scope_kind, known[instance.scope]
    return schema.SCOPE_SPACES.index("location"), instance.recorder


def _reference(field: Field, value: int, ids: IdMaps) -> int:
    """Return the new id for a reference. An optional one whose target is gone becomes undefined."""
    undefined = UNDEFINED_64 if field.letter == "q" else UNDEFINED
    new = ids[field.space].get(value, undefined)
    if new == undefined and value != undefined and not field.optional:
        raise _MissingReference
    return new


def _typed(value: tuple[int, int], ids: IdMaps) -> tuple[int, int]:
    """Return a typed value, with the new id if its type is a reference."""
    kind, bits = value
    space = kind - schema.FIRST_REFERENCE_TYPE
    if not 0 <= space < len(schema.MAPPED_SPACES) or bits in (UNDEFINED, UNDEFINED_64):
        return value
    known = ids[schema.MAPPED_SPACES[space]]
    if bits not in known:
        raise _MissingReference
    return kind, known[bits]
