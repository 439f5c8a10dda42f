"""The collector: it writes each location's MPI operations, and the time between them, to scratch files."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

import numpy as np

from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.model.definitions import Region, mpi_call_name
from scorep_sigclust.model.events import CallBatch
from scorep_sigclust.native import _core
from scorep_sigclust.native.rows import shared_row

OPERATION_ROW = shared_row(
    "Operation",
    [
        *((name, "u8") for name in ("enter", "leave", "aside")),
        *((name, "u4") for name in ("spent", "path", "peer", "comm", "tag", "slot", "lag")),
        *((name, "u1") for name in ("kind", "flags", "style", "pattern")),
    ],
)
_STREAM_FIELDS = (
    *("operations", "spent", "most_waits", "mpi_operations", "aside"),
    *("init_enter", "init_leave", "init_spent", "init_path", "final_enter", "final_spent"),
)
STREAM_ROW = shared_row("StreamRow", [(name, "u8") for name in _STREAM_FIELDS])
OPERATIONS_NAME, SPENT_NAME = "operations", "spent"
ROWS_AT_ONCE = 1 << 16


class Style(IntEnum):
    """CallStyle in native/replay/operations.h."""

    OTHER = 0
    WAITS_FOR_RECEIVER = 1
    SENDRECV = 2
    TEST = 3
    IPROBE = 4
    PROBE = 5
    FILE = 6
    INIT = 7
    FINALIZE = 8
    IMPLICIT_BARRIER = 9
    EXPLICIT_BARRIER = 10


POLLING_STYLES = (Style.TEST, Style.IPROBE, Style.PROBE)
_STYLES = {
    f"mpi_{name}": style
    for style, names in {
        Style.WAITS_FOR_RECEIVER: "send ssend wait waitall waitany waitsome",
        Style.SENDRECV: "sendrecv sendrecv_replace",
        Style.TEST: "test testall testany testsome request_get_status",
        Style.IPROBE: "iprobe improbe",
        Style.PROBE: "probe mprobe",
        Style.INIT: "init init_thread",
        Style.FINALIZE: "finalize",
    }.items()
    for name in names.split()
}


def style_of(region: Region) -> Style:
    if region.is_thread_barrier:
        return Style.EXPLICIT_BARRIER if region.role == "barrier" else Style.IMPLICIT_BARRIER
    if not region.is_mpi:
        return Style.OTHER
    name = mpi_call_name(region.name).removesuffix("_c")  # the variant with large counts
    return Style.FILE if name.startswith("mpi_file_") else _STYLES.get(name, Style.OTHER)


@dataclass(frozen=True, eq=False)
class Written:
    """The files of some consecutive locations."""

    directory: Path
    locations: Ints
    streams: Rows  # STREAM_ROW
    communicators: Ints  # those of their collectives
    teams: Ints  # rows of a location and a team that it is in

    def operations_of(self, place: int) -> Iterator[Rows]:
        """OPERATION_ROW of the location at that place, in parts."""
        first = int(self.streams["operations"][:place].sum())
        stop = first + int(self.streams["operations"][place])
        for start in range(first, stop, ROWS_AT_ONCE):
            count, offset = min(ROWS_AT_ONCE, stop - start), start * OPERATION_ROW.itemsize
            yield np.fromfile(self.directory / OPERATIONS_NAME, OPERATION_ROW, count, offset=offset)


class _Files:
    def __init__(self, batch: CallBatch) -> None:
        assert batch.scratch
        self._directory = batch.scratch
        self._operations = (batch.scratch / OPERATIONS_NAME).open("w+b")
        self._spent = (batch.scratch / SPENT_NAME).open("wb")
        self._writer = _core.OperationWriter(self._operations.fileno(), bytes(map(style_of, batch.regions)))
        self._locations = [batch.location]
        self._streams = bytearray()
        self._communicators: set[int] = set()
        self._teams: list[tuple[int, int]] = []

    def add(self, batch: CallBatch) -> None:
        if batch.location != self._locations[-1]:
            self._end_location()
            self._locations.append(batch.location)
        self._writer.add(batch.calls, batch.records, len(batch.spent))
        self._spent.write(batch.spent.data)

    def _end_location(self) -> None:
        stream, groups = self._writer.end_location()
        self._streams += stream
        for comm, is_team in np.frombuffer(groups, np.uint32).reshape(-1, 2).tolist():
            if is_team:
                self._teams.append((self._locations[-1], comm))
            else:
                self._communicators.add(comm)

    def close(self) -> Written:
        with self._operations, self._spent:
            self._end_location()
            self._writer.flush()
        return Written(
            self._directory,
            np.array(self._locations),
            np.frombuffer(bytes(self._streams), STREAM_ROW),
            np.array(sorted(self._communicators), np.int64),
            np.array(self._teams, np.int64).reshape(-1, 2),
        )


@dataclass(eq=False)
class Recorder:
    """The collector's state while it reads. The first batch says where the files go."""

    files: _Files | None = field(default=None, init=False)

    def add(self, batch: CallBatch) -> None:
        self.files = self.files or _Files(batch)
        self.files.add(batch)

    def close(self) -> list[Written]:
        return [self.files.close()] if self.files else []
