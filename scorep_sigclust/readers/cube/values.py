"""Read a profile's values from the file, one slab at a time."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial, reduce
from typing import IO

import numpy as np

from scorep_sigclust.formats.cube.reader import CubeReader
from scorep_sigclust.model.arrays import Floats, Ints, Numbers
from scorep_sigclust.model.definitions import Metric, System
from scorep_sigclust.model.profile import BUILTIN_METRICS, Slab, cut_slabs
from scorep_sigclust.readers.cube import scalasca

_TIMES = ("time", "min_time", "max_time")
_ROUNDING = 1e-9  # a negative time below this share of a location's whole time gets no warning; chosen


class FileValues:
    """Gives a profile's values in the model's order. It owns the reader, which stays open while it lives.

    `order` has the place in the file of each location, and `call_nodes` the call node of each path.
    `metrics` has the names in the file that add up to each metric.
    """

    def __init__(
        self,
        reader: CubeReader,
        system: System,
        order: Ints,
        call_nodes: Ints,
        metrics: dict[Metric, list[str]],
    ) -> None:
        self._reader = reader
        self._order = order
        self._call_nodes = call_nodes
        self._stored = {metric.name: (parts, metric.dtype) for metric, parts in metrics.items()}
        self._from_scalasca = scalasca.is_scalascas(reader)
        self.negative_time = np.zeros(len(call_nodes))  # per path, the lowest value beyond rounding
        self._cuts = list(cut_slabs(system, range(system.rank_count), len(call_nodes)))
        self._only_slab = self._slab(*self._cuts[0]) if len(self._cuts) == 1 else None
        self._in_rank_order = bool(np.array_equal(order, np.arange(len(order))))
        self._sorted: dict[str, IO[bytes]] = {}
        self._files = ExitStack()
        self._files.push(reader)
        weakref.finalize(self, self._files.close)

    def slabs(self) -> Iterator[Slab]:
        """Yield the slabs. A profile that fits in one slab keeps its values in memory."""
        for cut in self._cuts:
            yield self._only_slab or self._slab(*cut)

    def _slab(self, ranks: range, locations: range, first_rows: Ints) -> Slab:
        return Slab(ranks, locations, first_rows, cache(partial(self._values, locations)))

    def _values(self, locations: range, metric: str) -> Numbers:
        """Return a metric's exclusive values, as read-only [locations, paths]."""
        shape = (len(locations), len(self._call_nodes))
        if metric not in self._stored:
            values = np.zeros(shape, np.uint64)
        elif self._in_rank_order:
            values = self._read(metric, locations)
        else:
            if metric not in self._sorted:
                self._sorted[metric] = self._copy_in_rank_order(metric)
            file = self._sorted[metric]
            row_bytes = 8 * shape[1]
            data = os.pread(file.fileno(), shape[0] * row_bytes, locations.start * row_bytes)
            values = np.frombuffer(data, self._stored[metric][1]).reshape(shape)
        values.flags.writeable = False
        return values

    def _read(self, metric: str, places: range) -> Numbers:
        """Return a metric's values for consecutive places in the file, as [places, paths]."""
        parts, dtype = self._stored[metric]
        if metric == "time" and self._from_scalasca:
            stored: Numbers = scalasca.measured_time(self._reader, places)
        elif metric in BUILTIN_METRICS and self._from_scalasca:
            stored = reduce(np.add, (scalasca.measured_count(self._reader, part, places) for part in parts))
        else:
            stored = reduce(np.add, (self._reader.exclusive(part, places) for part in parts))
        by_path = stored.T[self._call_nodes]
        by_path[self._call_nodes < 0] = 0
        if metric in _TIMES:
            self._drop_negative(by_path)
        elif dtype == "uint64" and by_path.dtype.kind != "u":  # Scalasca's counts are signed, and would wrap
            np.maximum(by_path, 0, out=by_path)
        return np.ascontiguousarray(by_path.T, dtype)

    def _drop_negative(self, seconds: Floats) -> None:
        """Set negative times in [paths, locations] to 0, and record the notable ones in `negative_time`.

        What is not a number stays, and is refused later.
        """
        negative = (seconds < 0) & np.isfinite(seconds)
        if negative.any():
            notable = negative & (seconds < -_ROUNDING * np.abs(seconds).sum(axis=0))
            self.negative_time = np.minimum(self.negative_time, seconds.min(axis=1, initial=0, where=notable))
            seconds[negative] = 0

    def _copy_in_rank_order(self, metric: str) -> IO[bytes]:
        """Return a temporary file with the metric's values, location by location.

        Ranks that were placed round-robin lie all over each row, so one copy is faster than many small reads.
        """
        file = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        numbers = np.full(len(self._reader.document.locations), -1)
        numbers[self._order] = np.arange(len(self._order))
        for places in self._reader.slabs():
            slab_numbers = numbers[places.start : places.stop].tolist()
            for number, row in zip(slab_numbers, self._read(metric, places), strict=True):
                if number >= 0:
                    file.seek(number * row.nbytes)
                    file.write(row.data)
        file.flush()
        return file
