"""Put slabs of [locations x rows] into a data member, which holds them as [rows x locations]."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .checks import WRITABLE_DTYPES
from .document import Metric

_TRANSPOSE_LOCATIONS = 128  # a tile that stays in the processor's cache


class Matrix:
    """One metric's values, from byte `start` on. `positions` is the row position of each column of a slab.

    Up to `buffered` consecutive locations are gathered first, as each flush costs a write per row.
    """

    def __init__(
        self,
        metric: Metric,
        file: int,
        start: int,
        positions: NDArray[np.intp],
        locations: int,
        buffered: int,
    ) -> None:
        self._name, self._file, self._start = metric.name, file, start
        self._columns_in_file_order = np.argsort(positions)
        self._given = np.zeros(locations, bool)
        self._buffer = np.empty((len(positions), buffered), WRITABLE_DTYPES[metric.dtype])
        self._row_bytes = locations * self._buffer.itemsize
        self._first = self._filled = 0

    def add(self, first: int, slab: NDArray[Any]) -> None:
        rows, capacity = self._buffer.shape
        if slab.ndim != 2 or slab.shape[1] != rows or not 0 <= first <= len(self._given) - len(slab):
            raise ValueError(
                f"metric {self._name!r} has {len(self._given)} locations and {rows} rows; "
                f"a slab shaped {slab.shape} does not fit at location {first}"
            )
        given = self._given[first : first + len(slab)]
        if given.any():
            raise ValueError(f"metric {self._name!r} got location {first + given.argmax()} twice")
        if first != self._first + self._filled:
            self._flush()
            self._first = first
        while len(slab):
            count = min(len(slab), capacity - self._filled, _TRANSPOSE_LOCATIONS)
            self._buffer[:, self._filled : self._filled + count] = self._converted(slab[:count]).T
            self._filled += count
            slab = slab[count:]
            if self._filled == capacity:
                self._flush()
        given[:] = True

    def finish(self, location_order: NDArray[np.intp]) -> None:
        """Write what is left, and put the locations of each row into the given order.

        Reordering whole rows now is much quicker than scattering each slab in pieces of a few bytes.
        """
        if not self._given.all():
            raise ValueError(f"metric {self._name!r} got no values for location {self._given.argmin()}")
        self._flush()
        if (np.diff(location_order) < 0).any():
            for row in range(len(self._buffer)):
                offset = self._start + row * self._row_bytes
                values = np.frombuffer(os.pread(self._file, self._row_bytes, offset), self._buffer.dtype)
                write_at(self._file, values[location_order].tobytes(), offset)

    def _converted(self, values: NDArray[Any]) -> NDArray[Any]:
        dtype = self._buffer.dtype
        if np.can_cast(values.dtype, dtype):
            return values
        with np.errstate(invalid="ignore"):
            converted = values.astype(dtype)
        if not np.array_equal(converted, values):
            raise ValueError(f"metric {self._name!r} got values that {dtype.name} cannot hold")
        return converted

    def _flush(self) -> None:
        if self._filled == len(self._given):
            write_at(self._file, self._buffer[self._columns_in_file_order].data.cast("B"), self._start)
        elif self._filled:
            for row, column in enumerate(self._columns_in_file_order.tolist()):
                offset = self._start + row * self._row_bytes + self._first * self._buffer.itemsize
                write_at(self._file, self._buffer[column, : self._filled].data.cast("B"), offset)
        self._first += self._filled
        self._filled = 0


def write_at(file: int, data: bytes | bytearray | memoryview, offset: int) -> None:
    rest = memoryview(data)
    while rest:  # a disk that fills up first takes a part, and refuses only the next write
        written = os.pwrite(file, rest, offset)
        rest, offset = rest[written:], offset + written
