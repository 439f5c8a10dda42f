"""Encode many protocol buffer messages of one shape at a time. A Python call per event would take too long.

The messages are the rows of an array of bytes. Their lengths differ, so a mask marks the bytes that count.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from scorep_sigclust.model.arrays import Ints, Mask

_VARINT, _FIXED_64, _DELIMITED = range(3)


class Fields(NamedTuple):
    """The encoded fields of many messages: a row of bytes for each, of which only the marked ones count."""

    data: Ints
    marked: Mask

    def where(self, present: Mask) -> Fields:
        """Return the fields for the messages in which they are `present`, and no bytes for the others."""
        return Fields(self.data, self.marked & present[:, None])

    def __bytes__(self) -> bytes:
        return self.data[self.marked].tobytes()


def joined(*parts: Fields) -> Fields:
    """Put fields one after the other. A part with one row goes into every message."""
    (count,) = np.broadcast_shapes(*(len(part.data) for part in parts))
    data = []
    marked = []
    for part in parts:
        shape = (count, part.data.shape[1])
        data.append(np.broadcast_to(part.data, shape))
        marked.append(np.broadcast_to(part.marked, shape))
    return Fields(np.hstack(data), np.hstack(marked))


def _varints(values: Ints | int) -> Fields:
    """Encode numbers with 7 bits to a byte. A byte's top bit says that another follows."""
    numbers = np.atleast_1d(values).astype(np.uint64)
    width = (max(int(numbers.max(initial=0)).bit_length(), 1) + 6) // 7
    data = np.empty((width, len(numbers)), np.uint8)
    marked = np.ones((width + 1, len(numbers)), bool)
    for place in range(width):
        data[place] = numbers.astype(np.uint8) & 127
        numbers >>= np.uint64(7)
        marked[place + 1] = numbers > 0
    continued = marked[1:].view(np.uint8) << 7
    return Fields((data | continued).T, marked[:-1].T)


def _whole(data: Ints) -> Fields:
    return Fields(data, np.ones(data.shape, bool))


def number(field: int, values: Ints | int) -> Fields:
    """Encode a field of unsigned numbers."""
    return joined(_varints(field << 3 | _VARINT), _varints(values))


def fixed(field: int, values: Ints) -> Fields:
    """Encode a field of any type with eight bytes."""
    data = np.ascontiguousarray(values).view(np.uint8).reshape(-1, 8)
    return joined(_varints(field << 3 | _FIXED_64), _whole(data))


def message(field: int, *parts: Fields) -> Fields:
    """Encode a field that holds a message made of `parts`."""
    body = joined(*parts)
    return joined(_varints(field << 3 | _DELIMITED), _varints(np.count_nonzero(body.marked, axis=1)), body)


def encoded(field: int, data: bytes) -> Fields:
    """Encode a field whose content is bytes already."""
    return message(field, _whole(np.frombuffer(data, np.uint8)[None]))


def text(field: int, value: str) -> Fields:
    return encoded(field, value.encode(errors="replace"))
