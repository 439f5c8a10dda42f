"""Read the stored rows of one metric: N.index and N.data in CUBE4, text in CUBE3."""

import struct
import tempfile
import zlib
from contextlib import ExitStack
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .archive import Damage, Member
from .layout import COMPRESSED_DATA_MAGIC, DATA_MAGIC, DENSE_INDEX, INDEX_MAGIC, SPARSE_INDEX

MAX_UNPACKED_METRIC_BYTES = 16 << 30

# The numpy type of each of CUBE's names for a plain number.
READABLE_DTYPES = {
    **dict.fromkeys(("DOUBLE", "FLOAT", "MINDOUBLE", "MAXDOUBLE"), "f8"),
    **dict.fromkeys(("INT64", "INTEGER", "SIGNED INTEGER"), "i8"),
    **dict.fromkeys(("UINT64", "UNSIGNED INTEGER"), "u8"),
    **dict.fromkeys(("INT32", "INT", "SIGNED INT"), "i4"),
    **dict.fromkeys(("UINT32", "UNSIGNED INT"), "u4"),
    **dict.fromkeys(("INT16", "SHORT INT", "SIGNED SHORT INT"), "i2"),
    **dict.fromkeys(("UINT16", "UNSIGNED SHORT INT"), "u2"),
    "INT8": "i1",
    **dict.fromkeys(("UINT8", "CHAR"), "u1"),
}


class Rows(Protocol):
    """The stored values of one metric. Only the `call_nodes` have a row."""

    call_nodes: list[int]

    def copy_into(self, values: NDArray[Any], first_location: int) -> None:
        """Fill the rows of `call_nodes` in an array shaped [all call nodes x consecutive locations]."""


class InlineRows:
    """The rows of a CUBE3 file, which were parsed with its XML."""

    def __init__(self, rows: dict[int, NDArray[np.float64]]) -> None:
        self.call_nodes = list(rows)
        self._rows = rows

    def copy_into(self, values: NDArray[Any], first_location: int) -> None:
        """Fill the rows of `call_nodes` in `values`, from `first_location` on."""
        for node, row in self._rows.items():
            part = row[first_location : first_location + values.shape[1]]
            try:
                with np.errstate(invalid="raise"):
                    values[node] = part
            except FloatingPointError:
                raise Damage("an INTEGER metric has a value that no 64-bit integer can hold") from None


class MemberRows:
    """The rows in the index and data members of a CUBE4 archive.

    `order` has the call node at each row position. `resources` closes what is opened here.
    """

    def __init__(
        self, index: Member, data: Member, dtype: str, order: list[int], locations: int, resources: ExitStack
    ) -> None:
        self._byte_order, positions = _read_index(index, len(order))
        self.call_nodes = [order[position] for position in positions]
        self._dtype = np.dtype(self._byte_order + READABLE_DTYPES[dtype])
        self._row_bytes = locations * self._dtype.itemsize
        self._data = data
        self._resources = resources
        self._plain: Member | None = None
        size = len(positions) * self._row_bytes
        if data.starts_with(COMPRESSED_DATA_MAGIC):
            if size > MAX_UNPACKED_METRIC_BYTES:
                raise Damage(
                    f"{data.name} unpacks to more than the limit of {MAX_UNPACKED_METRIC_BYTES:,} bytes"
                )
        elif not data.starts_with(DATA_MAGIC):
            raise Damage(f"{data.name} does not start with {DATA_MAGIC.decode()}")
        # Scalasca 2.2 ends most metrics with a row that the index does not list.
        elif data.size - len(DATA_MAGIC) not in (size, size + self._row_bytes):
            raise Damage(
                f"{data.name} has {data.size} bytes, but {len(positions)} rows "
                f"of {locations} locations take {len(DATA_MAGIC) + size}"
            )
        else:
            self._plain = Member(data.name, data.file, data.start + len(DATA_MAGIC), size)

    def copy_into(self, values: NDArray[Any], first_location: int) -> None:
        """Fill the rows of `call_nodes` in `values`, from `first_location` on."""
        if not self.call_nodes and self._data.size <= len(COMPRESSED_DATA_MAGIC):
            return
        if self._plain is None:
            self._plain = self._unpack()
        offset = first_location * self._dtype.itemsize
        count = values.shape[1] * self._dtype.itemsize
        for row, node in enumerate(self.call_nodes):
            values[node] = np.frombuffer(self._plain.read(row * self._row_bytes + offset, count), self._dtype)

    def _unpack(self) -> Member:
        """Unpack all rows to a temporary file.

        Each row is one zlib stream and each slab needs a part of every row, so they are unpacked only once.
        """
        data = self._data
        rows = len(self.call_nodes)
        table_start = len(COMPRESSED_DATA_MAGIC) + 8
        (count,) = struct.unpack(self._byte_order + "Q", data.read(len(COMPRESSED_DATA_MAGIC), 8))
        if count != rows:
            raise Damage(f"{data.name} has {count} rows, but its index has {rows}")
        table = data.read(table_start, 24 * rows)
        file = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        for row, (_, offset, size) in enumerate(struct.iter_unpack(self._byte_order + "3Q", table)):
            packed = data.read(table_start + len(table) + offset, size)
            stream = zlib.decompressobj()
            try:
                plain = stream.decompress(packed, self._row_bytes + 1)
            except zlib.error as error:
                raise Damage(f"row {row} of {data.name} is damaged ({error})") from None
            if len(plain) != self._row_bytes or not stream.eof:
                raise Damage(f"row {row} of {data.name} does not unpack to {self._row_bytes} bytes")
            file.write(plain)
        file.flush()
        return Member(data.name, file.fileno(), 0, rows * self._row_bytes)


def _read_index(index: Member, call_nodes: int) -> tuple[str, list[int]]:
    """Return the byte order of both members, and the row positions.

    An index has 11 bytes of magic, the number 1 in 4 bytes, a version in 2 and the format in 1.
    A sparse index goes on with a count and that many positions, of 4 bytes each.
    """
    byte_order = {b"\1\0\0\0": "<", b"\0\0\0\1": ">"}.get(index.read(11, 4))
    if not index.starts_with(INDEX_MAGIC) or byte_order is None:
        raise Damage(f"{index.name} does not start with {INDEX_MAGIC.decode()} and a byte order")
    (layout,) = index.read(17, 1)
    if layout == DENSE_INDEX:
        return byte_order, list(range(call_nodes))
    if layout != SPARSE_INDEX:
        raise Damage(f"{index.name} has the unknown format {layout}")
    if index.size == 18:  # CubeLib leaves out a count of 0
        return byte_order, []
    (count,) = struct.unpack(byte_order + "I", index.read(18, 4))
    if count > call_nodes:
        raise Damage(f"{index.name} has {count} rows for {call_nodes} call paths")
    positions = np.frombuffer(index.read(22, 4 * count), byte_order + "u4")
    if count and (positions[-1] >= call_nodes or (positions[1:] <= positions[:-1]).any()):
        raise Damage(f"the rows in {index.name} are not ascending positions in the call tree")
    return byte_order, positions.tolist()
