"""Read and write definition files as lists of records.

The otf2 package cannot do this job: it refuses inter-communicators, repeated ids, forward references and
names that are not UTF-8, all of which real archives have.
"""

from __future__ import annotations

import os
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from scorep_sigclust.errors import SigclustError
from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.anchor import LARGEST_CHUNK
from scorep_sigclust.formats.otf2.failures import COPY_AGAIN, damaged, reading
from scorep_sigclust.formats.otf2.schema import RECORD_TYPES, RecordType
from scorep_sigclust.native import _core

Records = defaultdict[str, list[Any]]
"""Records by the name of their type. Those of unknown types are listed by number under UNKNOWN."""
UNKNOWN = "Unknown"

_CHUNK_HEADER = struct.pack("<BBQQ", 3, 0x42, 1, 0)
_END_MARK = b"\x02\x01"
EMPTY_FILE = _CHUNK_HEADER + _END_MARK
_FULL_WIDTH_TYPES = {1: 1, 2: 2, 5: 1, 6: 2, 9: 4, 10: 8}  # the bytes of the value types that are not packed


def read_records(
    path: str | os.PathLike[str],
    chunk_size: int,
    types: Mapping[str, RecordType] = RECORD_TYPES,
    advice: str = COPY_AGAIN,
) -> Records:
    """Read a definition file whose records have the given `types`. `advice` ends any error message."""
    by_number = {kind.number: kind for kind in types.values()}
    layouts = [""] * (max(by_number) + 1)
    for number, record_type in by_number.items():
        layouts[number] = record_type.layout
    with reading(path, advice):
        numbers, ends, packed, text = _core.read_definitions(os.fsencode(path), chunk_size, tuple(layouts))
    # Escapes keep different names different, and leave only text that every output can hold.
    strings = text.decode(errors="backslashreplace").split("\0")
    values = memoryview(packed).cast("Q")
    only_numbers = {number for number, kind in by_number.items() if not kind.layout.strip("biqzf")}
    records: Records = defaultdict(list)
    start = 0
    for number, end in zip(numbers, memoryview(ends).cast("I"), strict=True):
        kind = by_number.get(number)
        if kind is None:
            records[UNKNOWN].append(number)
            continue
        row = values[start:end].tolist()
        start = end
        fields = row if number in only_numbers else _structure(kind.layout, row, strings)
        try:
            record = kind.make(*fields)
        except TypeError:
            raise damaged(path, f"a {kind.name} definition lacks some of its fields", advice) from None
        records[kind.name].append(record)
    return records


def _structure(layout: str, row: list[int], strings: list[str]) -> list[Any]:
    """Group a record's flat numbers into fields. `RecordType` explains the letters of the layout."""
    fields: list[Any] = []
    at = 0
    for letter in layout:
        if letter == "*":
            return [*fields, row[at:]]
        if at == len(row):
            break
        value = row[at]
        at += 1
        if letter == "s":
            fields.append(strings[value])
        elif letter == "v":
            fields.append((value, row[at]))
            at += 1
        elif letter in "lm":
            fields.append(row[at : at + value])
            at += value
        elif letter == "p":
            fields.append([(row[i], (row[i + 1], row[i + 2])) for i in range(at, at + 3 * value, 3)])
            at += 3 * value
        else:
            fields.append(value)
    return fields


def _counted(value: int) -> bytes:
    """Encode a number as its count of bytes, followed by those bytes."""
    size = (value.bit_length() + 7) // 8
    return (value << 8 | size).to_bytes(size + 1, "little")


def _packed(value: int, undefined: int) -> bytes:
    return b"\xff" if value == undefined else _counted(value)


def _typed(kind: int, value: int) -> bytes:
    if kind in _FULL_WIDTH_TYPES:
        return bytes([kind]) + value.to_bytes(_FULL_WIDTH_TYPES[kind], "little")
    return bytes([kind]) + _counted(value)


def _list(count: bytes, items: Iterable[int], undefined: int) -> bytes:
    return count + b"".join([_packed(item, undefined) for item in items])


_ENCODERS: dict[str, Any] = {
    "b": lambda value: bytes([value]),
    "i": lambda value: _packed(value, schema.UNDEFINED),
    "q": lambda value: _packed(value, schema.UNDEFINED_64),
    "z": lambda value: _counted(value % 2**64),
    "f": lambda value: value.to_bytes(8, "little"),
    "s": lambda text: text.encode(errors="backslashreplace") + b"\0",
    "v": lambda value: _typed(*value),
    "l": lambda items: _list(bytes([len(items)]), items, schema.UNDEFINED),
    "m": lambda items: _list(_counted(len(items)), items, schema.UNDEFINED_64),
    "p": lambda items: bytes([len(items)]) + b"".join(bytes([key]) + _typed(*value) for key, value in items),
    "*": lambda items: _list(b"", items, schema.UNDEFINED_64),
}


def encode_records(records: Iterable[Any], types: Mapping[str, RecordType] = RECORD_TYPES) -> list[bytes]:
    """Return the bytes of each record: its type, its length and its fields."""
    encoded = []
    for record in records:
        kind = types[type(record).__name__]
        fields = zip(kind.layout, record, strict=True)
        payload = b"".join([_ENCODERS[letter](value) for letter, value in fields if value is not None])
        encoded.append(bytes([kind.number]) + _record_length(len(payload)) + payload)
    return encoded


def _record_length(length: int) -> bytes:
    if length < 255:
        return bytes([length])
    return b"\xff" + length.to_bytes(8, "little")


def chunk_size_for(record_size: int, at_least: int) -> int:
    """Return a chunk size that holds a record of this size.

    A record cannot span chunks, and a group of a million ranks is one record.
    """
    needed = record_size + len(EMPTY_FILE)
    if needed <= at_least:
        return at_least
    return min(1 << needed.bit_length(), LARGEST_CHUNK)


def write_records(path: str | os.PathLike[str], encoded: Iterable[bytes], chunk_size: int) -> None:
    with open(path, "wb") as file:
        file.writelines(_chunked(encoded, chunk_size))


def _chunked(encoded: Iterable[bytes], chunk_size: int) -> Iterator[bytes]:
    """Yield the bytes of a file. A chunk is padded with zeros if the next record does not fit."""
    yield _CHUNK_HEADER
    used = len(_CHUNK_HEADER)
    for record in encoded:
        if len(record) + len(EMPTY_FILE) > chunk_size:
            raise SigclustError(f"a definition of {len(record)} bytes does not fit in an OTF2 chunk")
        if used + len(record) + len(_END_MARK) > chunk_size:
            yield bytes(chunk_size - used) + _CHUNK_HEADER
            used = len(_CHUNK_HEADER)
        yield record
        used += len(record)
    yield _END_MARK
