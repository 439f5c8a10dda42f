"""Write a metric's values into its data member.

Callers give slabs shaped [locations x rows], but the member holds [rows x locations], so:

1. Consecutive locations are transposed into a buffer.
2. A full buffer is flushed with one write per row. If those writes would be short, the whole buffer goes to a
   temporary file instead.
3. At the end, whole rows are put together from that file, and their locations are sorted.
"""

import os
import tempfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .checks import WRITABLE_DTYPES
from .document import Metric

_TRANSPOSE_LOCATIONS = 128  # a tile that stays in the processor's cache
_SHORTEST_WRITE = 4096  # bytes; rows in shorter pieces are put together first
_BLOCK_BYTES = 8 << 20


class Pieces:
    """A temporary file for flushed buffers. It is created in `directory` when it is first needed."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._end = 0
        self._file: IO[bytes] | None = None

    def add(self, data: memoryview) -> int:
        """Append the data, and return its offset."""
        if self._file is None:
            self._file = tempfile.TemporaryFile(dir=self._directory, buffering=0)  # noqa: SIM115
        offset = self._end
        write_at(self._file.fileno(), data, offset)
        self._end += len(data)
        return offset

    def read(self, offset: int, size: int) -> bytes:
        assert self._file
        return os.pread(self._file.fileno(), size, offset)

    def close(self) -> None:
        if self._file:
            self._file.close()


class Matrix:
    """Writes one metric's values to `file`, from byte `start` on.

    `positions` has the row position of each column of a slab. The buffer holds `buffered` locations.
    """

    def __init__(
        self,
        metric: Metric,
        file: int,
        start: int,
        positions: NDArray[np.intp],
        locations: int,
        buffered: int,
        pieces: Pieces,
    ) -> None:
        self._name = metric.name
        self._file = file
        self._start = start
        self._columns_in_file_order = np.argsort(positions)
        self._given = np.zeros(locations, bool)
        self._buffer = np.empty((len(positions), buffered), WRITABLE_DTYPES[metric.dtype])
        self._row_bytes = locations * self._buffer.itemsize
        self._first = 0  # the first location in the buffer
        self._filled = 0  # the number of locations in the buffer
        writes_are_short = buffered * self._buffer.itemsize < _SHORTEST_WRITE and buffered < locations
        self._pieces = pieces if writes_are_short else None
        self._waiting: list[tuple[int, int, int]] = []  # the first location, their number, and the offset

    def add(self, first: int, slab: NDArray[Any]) -> None:
        """Take the values of consecutive locations, starting at location `first`."""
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
        in_order = not (np.diff(location_order) < 0).any()
        if in_order and not self._waiting:
            return
        rows = len(self._buffer)
        step = max(_BLOCK_BYTES // self._row_bytes, 1)
        for row in range(0, rows, step):
            block = self._block(row, min(step, rows - row))
            if not in_order:
                block = block.take(location_order, axis=1)
            write_at(self._file, block.data.cast("B"), self._start + row * self._row_bytes)

    def _block(self, row: int, rows: int) -> NDArray[Any]:
        """Read back `rows` whole rows from `row` on, from the member or from the temporary file."""
        dtype = self._buffer.dtype
        if not (self._pieces and self._waiting):
            data = os.pread(self._file, rows * self._row_bytes, self._start + row * self._row_bytes)
            return np.frombuffer(data, dtype).reshape(rows, -1)
        block = np.empty((rows, len(self._given)), dtype)
        for first, count, offset in self._waiting:
            data = self._pieces.read(offset + row * count * dtype.itemsize, rows * count * dtype.itemsize)
            block[:, first : first + count] = np.frombuffer(data, dtype).reshape(rows, count)
        return block

    def _converted(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return the values in a type that fits the buffer. Raise ValueError if any would change."""
        dtype = self._buffer.dtype
        if np.can_cast(values.dtype, dtype):
            return values
        with np.errstate(invalid="ignore"):
            converted = values.astype(dtype)
        if not np.array_equal(converted, values):
            raise ValueError(f"metric {self._name!r} got values that {dtype.name} cannot hold")
        return converted

    def _flush(self) -> None:
        """Write the buffer out, and empty it."""
        if self._filled == len(self._given):
            write_at(self._file, self._buffer[self._columns_in_file_order].data.cast("B"), self._start)
        elif self._filled and self._pieces:
            piece = self._buffer[:, : self._filled].take(self._columns_in_file_order, axis=0)
            offset = self._pieces.add(piece.data.cast("B"))
            self._waiting.append((self._first, self._filled, offset))
        elif self._filled:
            for row, column in enumerate(self._columns_in_file_order.tolist()):
                offset = self._start + row * self._row_bytes + self._first * self._buffer.itemsize
                write_at(self._file, self._buffer[column, : self._filled].data.cast("B"), offset)
        self._first += self._filled
        self._filled = 0


def write_at(file: int, data: bytes | bytearray | memoryview, offset: int) -> None:
    """Write all of `data` at `offset`, or raise OSError."""
    rest = memoryview(data)
    while rest:  # a disk that fills up first takes a part, and refuses only the next write
        written = os.pwrite(file, rest, offset)
        rest = rest[written:]
        offset += written
