"""Write a .cubex archive without holding its values in memory.

    with CubeWriter(path, document, {"time": call_nodes_with_time}) as writer:
        writer.write("time", first_location, slab)   # slab[location - first_location, i]

The size of each member follows from the document, so every value has a known place in the file.
"""

import os
import struct
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .anchor_writer import anchor_chunks
from .checks import check_document
from .document import EXCLUSIVE, INCLUSIVE, Document, Metric
from .layout import ANCHOR, BLOCK, DATA_MAGIC, INDEX_MAGIC, SPARSE_INDEX, member_stem, padded
from .matrix import Matrix, Pieces, write_at
from .trees import location_order, row_order

BUFFER_BYTES = 32 << 20  # for all metrics together
_TEXT_BUFFER_BYTES = 1 << 20

CallNodes = Sequence[int] | NDArray[np.integer[Any]]


class CubeWriter:
    """A context manager; `path` appears only once the profile is whole.

    `rows` maps a stored metric's name to the call nodes that have values, in the order of the columns of its
    slabs. All other call nodes, and metrics that are left out, are zero. `members` are further text files.
    Locations are counted as in the document; the file, and so a reader, has them in `location_order`.
    A mistake of the caller is a ValueError, a full disk an OSError.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        document: Document,
        rows: Mapping[str, CallNodes],
        members: Mapping[str, bytes] | None = None,
    ) -> None:
        self._path = Path(path)
        if self._path.suffix != ".cubex":
            raise ValueError(f"{self._path}: CubeLib opens a profile only if its name ends in .cubex")
        check_document(document)
        self._stored = {metric.name for metric in document.all_metrics() if not metric.derived}
        for name in rows:
            self._check_stored(name)
        order = location_order(document)
        self._location_order = np.array(order, np.intp)
        self._matrices: dict[str, Matrix] = {}
        self._pieces = Pieces(self._path.parent)
        self._partial = self._path.with_name(self._path.name + ".partial")
        self._file = os.open(self._partial, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o666)
        self._end = 0
        try:
            self._add_metrics(document, {name: nodes for name, nodes in rows.items() if len(nodes)})
            for name, content in (members or {}).items():
                self._add_extra(name, content)
            self._add_text(ANCHOR, anchor_chunks(document, order))
            write_at(self._file, bytes(2 * BLOCK), self._end)
        except BaseException:
            self.discard()
            raise

    def write(self, metric: str, first_location: int, values: ArrayLike) -> None:
        """Store a slab shaped [consecutive locations x the metric's `rows`].

        Values are inclusive for an INCLUSIVE metric, else exclusive. Slabs may come in any order and size,
        but must give each location exactly once. The array may be reused after the call.
        """
        self._check_stored(metric)
        if self._file < 0:
            raise ValueError(f"{self._path} is closed")
        slab = np.asarray(values)
        if metric in self._matrices:
            self._matrices[metric].add(first_location, slab)
        elif slab.size:
            raise ValueError(f"metric {metric!r} was declared without rows")

    def close(self) -> None:
        """Finish the profile, and give it its final name."""
        if self._file < 0:
            return
        try:
            for matrix in self._matrices.values():
                matrix.finish(self._location_order)
            self._close_file()  # a network file system may report a full disk only now
            self._partial.replace(self._path)
        except BaseException:
            self.discard()
            raise

    def discard(self) -> None:
        """Give up, and leave no file behind."""
        self._partial.unlink(missing_ok=True)
        self._close_file()

    def __enter__(self) -> "CubeWriter":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self.close()
        else:
            self.discard()

    def _close_file(self) -> None:
        self._pieces.close()
        file = self._file
        self._file = -1
        if file >= 0:
            os.close(file)

    def _check_stored(self, name: str) -> None:
        if name not in self._stored:
            raise ValueError(f"the document has no stored metric {name!r}")

    def _add_metrics(self, document: Document, rows: Mapping[str, CallNodes]) -> None:
        """Write each metric's index member, and reserve the space of its data member."""
        parents = document.call_parents()
        locations = len(document.locations)
        places = {kind: np.argsort(row_order(parents, kind)) for kind in (EXCLUSIVE, INCLUSIVE)}
        row_count = sum(len(nodes) for nodes in rows.values())
        buffered_locations = min(locations, max(1, BUFFER_BYTES // (8 * max(1, row_count))))
        for metric_id, metric in enumerate(document.all_metrics()):
            if metric.name not in rows:
                continue  # no members at all: pycubexr trips over an index of no rows
            positions = _row_positions(metric, places[metric.kind], rows[metric.name])
            stem = member_stem(metric_id, metric.ghost)
            index = INDEX_MAGIC + struct.pack("<IHBI", 1, 0, SPARSE_INDEX, len(positions))
            index += np.sort(positions).astype("<u4").tobytes()
            index_start = self._reserve(f"{stem}.index", len(index))
            write_at(self._file, index, index_start)
            start = self._reserve(f"{stem}.data", len(DATA_MAGIC) + 8 * len(positions) * locations)
            write_at(self._file, DATA_MAGIC, start)
            self._matrices[metric.name] = Matrix(
                metric,
                self._file,
                start + len(DATA_MAGIC),
                positions,
                locations,
                buffered_locations,
                self._pieces,
            )

    def _reserve(self, name: str, size: int) -> int:
        """Write a member's header, and return where its content goes."""
        header = member_header(name, size)
        write_at(self._file, header, self._end)
        start = self._end + len(header)
        self._end = start + padded(size)
        return start

    def _add_extra(self, name: str, content: bytes) -> None:
        plain = name.isascii() and 0 < len(name) < 100 and "/" not in name
        if not plain or name == ANCHOR or name.endswith((".data", ".index")):
            raise ValueError(f"{name!r} cannot be the name of an extra member")
        self._add_text(name, [content])

    def _add_text(self, name: str, chunks: Iterable[bytes]) -> None:
        """Write a member whose size is not known beforehand. Its header is written last."""
        start = self._end + BLOCK
        size = 0
        pending = bytearray()
        for chunk in chunks:
            pending += chunk
            if len(pending) >= _TEXT_BUFFER_BYTES:
                write_at(self._file, pending, start + size)
                size += len(pending)
                pending = bytearray()
        if (size + len(pending)) % BLOCK == 0:
            pending += b"\n"  # after a member of whole blocks CubeLib skips one block too many
        write_at(self._file, pending, start + size)
        self._reserve(name, size + len(pending))


def write_cube(
    path: str | os.PathLike[str],
    document: Document,
    values: Mapping[str, ArrayLike],
    members: Mapping[str, bytes] | None = None,
) -> None:
    """Write a profile that fits in memory: for each metric an array shaped [locations x call nodes]."""
    arrays = {name: np.asarray(array) for name, array in values.items()}
    shape = (len(document.locations), len(document.call_nodes))
    for name, array in arrays.items():
        if array.shape != shape:
            raise ValueError(f"metric {name!r} has values shaped {array.shape}, not {shape}")
    rows = {name: np.flatnonzero(array.any(axis=0)) for name, array in arrays.items()}
    with CubeWriter(path, document, rows, members) as writer:
        for name, array in arrays.items():
            writer.write(name, 0, array[:, rows[name]])


def member_header(name: str, size: int) -> bytes:
    """Return a ustar header. From 8 GiB on a pax record holds the size, the only form that CubeLib reads."""
    info = tarfile.TarInfo(name)  # owner and mtime stay 0, so equal profiles are equal bytes
    info.size = size
    return info.tobuf(tarfile.PAX_FORMAT)


def _row_positions(metric: Metric, places: NDArray[np.intp], call_nodes: CallNodes) -> NDArray[np.intp]:
    """Return the row position of each call node. `places` has the positions of all nodes."""
    nodes = np.asarray(call_nodes, np.intp)
    if nodes.min() < 0 or nodes.max() >= len(places) or np.bincount(nodes).max() > 1:
        raise ValueError(f"the rows of metric {metric.name!r} must be distinct call nodes of the document")
    return places[nodes]
