"""A profile's values, read from the file one slab at a time."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial
from typing import IO

import numpy as np

from scorep_sigclust.formats.cube.reader import CubeReader
from scorep_sigclust.model.definitions import Array, Metric, System
from scorep_sigclust.model.profile import Slab, cut_slabs


class FileValues:
    """Owns the reader, which stays open for as long as the run is in use."""

    def __init__(
        self, reader: CubeReader, system: System, order: Array, call_nodes: Array, metrics: dict[str, Metric]
    ) -> None:
        self._reader, self._order, self._call_nodes = reader, order, call_nodes
        self._stored = {metric.name: (name, metric.dtype) for name, metric in metrics.items()}
        self._cuts = list(cut_slabs(system, range(system.rank_count), len(call_nodes)))
        self._only_slab = self._slab(*self._cuts[0]) if len(self._cuts) == 1 else None
        self._in_rank_order = bool(np.array_equal(order, np.arange(len(order))))
        self._sorted: dict[str, IO[bytes]] = {}
        self._files = ExitStack()
        self._files.push(reader)
        weakref.finalize(self, self._files.close)

    def slabs(self) -> Iterator[Slab]:
        for cut in self._cuts:
            yield self._only_slab or self._slab(*cut)

    def _slab(self, ranks: range, locations: range, first_rows: Array) -> Slab:
        return Slab(ranks, locations, first_rows, cache(partial(self._values, locations)))

    def _values(self, locations: range, metric: str) -> Array:
        shape = (len(locations), len(self._call_nodes))
        if metric not in self._stored:
            values = np.zeros(shape, np.uint64)
        elif self._in_rank_order:
            values = self._read(metric, locations)
        else:
            file, row_bytes = self._sorted.get(metric) or self._sort(metric), 8 * shape[1]
            data = os.pread(file.fileno(), shape[0] * row_bytes, locations.start * row_bytes)
            values = np.frombuffer(data, self._stored[metric][1]).reshape(shape)
        values.flags.writeable = False
        return values

    def _read(self, metric: str, places: range) -> Array:
        name, dtype = self._stored[metric]
        by_path = self._reader.exclusive(name, places).T[self._call_nodes]
        by_path[self._call_nodes < 0] = 0
        return np.ascontiguousarray(by_path.T, dtype)

    def _sort(self, metric: str) -> IO[bytes]:
        """Ranks dealt round-robin lie all over each row, so one copy in rank order beats a read per piece."""
        file = self._sorted[metric] = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        numbers = np.full(len(self._reader.document.locations), -1)
        numbers[self._order] = np.arange(len(self._order))
        for places in self._reader.slabs():
            own = numbers[places.start : places.stop].tolist()
            for number, row in zip(own, self._read(metric, places), strict=True):
                if number >= 0:
                    file.seek(number * row.nbytes)
                    file.write(row.data)
        file.flush()
        return file
