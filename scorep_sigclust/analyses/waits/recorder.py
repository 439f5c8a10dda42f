"""The collector. It writes each location's calls, and where its time went, to a scratch file."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from scorep_sigclust.analyses.waits.styles import STYLE_ROW, style_of
from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.model.events import CallBatch
from scorep_sigclust.native import _core
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.records import dataclass

TAPE_PLACE = np.dtype([("offset", "u8"), ("chunks", "u8")])
_TAPES = ("spent", "calls", "routes", "amendments")
_COUNTS_AND_TIMES = (
    *("route_count", "operations", "mpi_operations", "first_time", "last_time", "init_enter", "init_leave"),
    *("final_enter", "first_lost_receive", "lost_requests", "pauses"),
)
STREAM_ROW = shared_row(
    "StreamRow", [*((name, TAPE_PLACE) for name in _TAPES), *((name, "u8") for name in _COUNTS_AND_TIMES)]
)
MEMBERSHIP_ROW = shared_row(
    "MembershipRow", [*((name, "u4") for name in ("location", "space", "id", "pauses")), ("count", "u8")]
)
BALANCE_ROW = shared_row("BalanceRow", [("rank", "u4"), ("bucket", "u4"), ("excess", "i8")])
SAMPLE_ROW = shared_row(
    "SampleRow",
    [
        *((name, "u8") for name in ("id", "enter", "leave")),
        *((name, "u4") for name in ("location", "role", "comm", "bucket")),
    ],
)

# A replay holds a few chunks for each location, so the more locations there are, the smaller their chunks.
ALL_CHUNK_WORDS, FEWEST_CHUNK_WORDS, MOST_CHUNK_WORDS = 1 << 22, 192, 1 << 14
ALL_SAMPLES, FEWEST_SAMPLES, MOST_SAMPLES = 1 << 16, 6, 512  # the last two per location, and sort of call
NULL_CALL_SECONDS = 1e-4  # a call without records that takes longer has done more than nothing


@dataclass(frozen=True, eq=False)
class Recorded:
    """What the recorder has written for some consecutive locations."""

    file: Path
    locations: Ints
    streams: Rows
    memberships: Rows
    balances: Rows
    samples: Rows
    styles: Rows  # of each region


class _OpenFile:
    def __init__(self, batch: CallBatch) -> None:
        assert batch.scratch
        self._path = batch.scratch / "tapes"
        self._file = self._path.open("wb")
        self._styles = np.array([style_of(region) for region in batch.regions], STYLE_ROW)
        chunk_words = min(max(ALL_CHUNK_WORDS // batch.location_count, FEWEST_CHUNK_WORDS), MOST_CHUNK_WORDS)
        samples = min(max(ALL_SAMPLES // batch.location_count, FEWEST_SAMPLES), MOST_SAMPLES)
        null_ticks = int(NULL_CALL_SECONDS * batch.ticks_per_second) + 1
        self._core = _core.Recorder(
            self._file.fileno(), self._styles.tobytes(), chunk_words, samples, null_ticks
        )
        self._locations: list[int] = []

    def add(self, batch: CallBatch) -> None:
        if not self._locations or batch.location != self._locations[-1]:
            if self._locations:
                self._core.end_location()
            self._locations.append(batch.location)
            self._core.begin_location(batch.rank, batch.location, batch.kind == "master", batch.kind == "gpu")
        self._core.add(batch.calls, batch.records, batch.spent)

    def close(self) -> Recorded:
        with self._file:
            self._core.end_location()
            written = self._core.finish()
        rows = (STREAM_ROW, MEMBERSHIP_ROW, BALANCE_ROW, SAMPLE_ROW)
        streams, memberships, balances, samples = map(np.frombuffer, written, rows)
        balances = balances[balances["excess"] != 0]
        return Recorded(
            self._path, np.array(self._locations), streams, memberships, balances, samples, self._styles
        )


class Recorder:
    """The collector's state while it reads. The first batch says where the file goes."""

    def __init__(self) -> None:
        self._file: _OpenFile | None = None

    def add(self, batch: CallBatch) -> None:
        self._file = self._file or _OpenFile(batch)
        self._file.add(batch)

    def close(self) -> list[Recorded]:
        return [self._file.close()] if self._file else []
