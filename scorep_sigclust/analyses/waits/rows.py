"""Reads single waits from the logs that the replay has left."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from scorep_sigclust.analyses.waits.recorder import TAPE_PLACE
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.waiting import WAIT_ROW
from scorep_sigclust.native import _core
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.records import dataclass

_REQUEST = shared_row(
    "LogRequest",
    [("place", TAPE_PLACE), ("first", "u8"), ("count", "u8"), ("location", "u8"), ("shift", "f8")],
)
shared_row("WaitRow", WAIT_ROW.descr)  # only checks the layout


@dataclass(eq=False)
class WaitLogs:
    """The logs of all blocks. This is the model's `WaitLog`."""

    files: Sequence[Path]  # per block
    first_locations: Ints  # per block
    logs: Rows  # LOG_ROW, per location
    log_rows: int  # in a chunk
    tick: float  # in seconds
    clock_shifts: Floats  # per rank
    location_ranks: Ints
    nodes: Ints | None = None  # the path that stands for each recorded one, if the tree is another
    held: Rows | None = None  # all waits, once the files are gone

    @property
    def counts(self) -> Ints:
        """Return the number of rows of each location."""
        counts: Ints = self.logs["waits"].astype(np.int64)
        return counts

    def read(self, locations: Ints, firsts: Ints, sizes: Ints) -> Rows:
        """Return `sizes[i]` rows of `locations[i]`, from row `firsts[i]` on, for each i in turn."""
        if self.held is None:
            return self._read_files(locations, firsts, sizes)
        starts_in_held = (np.cumsum(self.counts) - self.counts)[locations] + firsts
        starts_in_result = np.cumsum(sizes) - sizes
        rows: Rows = self.held[np.arange(sizes.sum()) + (starts_in_held - starts_in_result).repeat(sizes)]
        return rows

    def _read_files(self, locations: Ints, firsts: Ints, sizes: Ints) -> Rows:
        requests = np.zeros(len(locations), _REQUEST)
        requests["place"] = self.logs["place"][locations]
        requests["location"] = locations
        requests["first"] = firsts
        requests["count"] = sizes
        requests["shift"] = self.clock_shifts[self.location_ranks[locations]]
        blocks = self.first_locations.searchsorted(locations, "right") - 1
        starts = np.flatnonzero(np.diff(blocks, prepend=-1))
        parts = []
        for block, of_block in zip(blocks[starts], np.split(requests, starts[1:]), strict=False):
            parts.append(self._read_file(block, of_block))
        data = parts[0] if len(parts) == 1 else bytearray().join(parts)  # joining would copy a single part
        rows = np.frombuffer(data, WAIT_ROW)
        rows["cause"] = self.location_ranks[rows["cause"]]
        if self.nodes is not None:
            rows["path"] = self.nodes[rows["path"]]
        return rows

    def _read_file(self, block: int, requests: Rows) -> bytearray:
        try:
            return _core.read_waits(
                os.fsencode(self.files[block]), requests.tobytes(), self.log_rows, self.tick
            )
        except _core.DamageError as error:
            raise OSError(0, str(error), str(self.files[block])) from None

    def with_paths(self, nodes: Ints) -> WaitLogs:
        """Return the same waits, with each call path p replaced by `nodes[p]`."""
        return replace(self, nodes=nodes)

    def load(self) -> None:
        """Read all waits into memory, so that they outlast the scratch files."""
        self.held = self.read(np.arange(len(self.logs)), np.zeros(len(self.logs), np.int64), self.counts)
