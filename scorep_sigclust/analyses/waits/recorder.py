"""The collector for the replay. It writes each location's calls, and where its time went, to a scratch file.

A *tape* is a sequence of rows in that file, stored in chunks. native/replay/stream.h describes a location's
tapes, and native/replay/recorder.h the other rows.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np

from scorep_sigclust.analyses.waits.styles import STYLE_ROW, style_of
from scorep_sigclust.analyses.waits.thresholds import NULL_CALL_SECONDS
from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.model.events import CallBatch
from scorep_sigclust.native import _core
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.records import dataclass

TAPE_PLACE = np.dtype([("offset", "u8"), ("chunks", "u8")])
STREAM_ROW = shared_row(
    "StreamRow",
    [
        ("spent", TAPE_PLACE),
        ("calls", TAPE_PLACE),
        ("routes", TAPE_PLACE),
        ("amendments", TAPE_PLACE),
        ("route_count", "u8"),
        ("operations", "u8"),
        ("mpi_operations", "u8"),
        ("first_time", "u8"),
        ("last_time", "u8"),
        ("init_enter", "u8"),
        ("init_leave", "u8"),
        ("final_enter", "u8"),
        ("first_lost_receive", "u8"),
        ("lost_requests", "u8"),
        ("pauses", "u8"),
    ],
)
MEMBERSHIP_ROW = shared_row(
    "MembershipRow", [("location", "u4"), ("space", "u4"), ("id", "u4"), ("pauses", "u4"), ("count", "u8")]
)
BALANCE_ROW = shared_row("BalanceRow", [("rank", "u4"), ("bucket", "u4"), ("excess", "i8")])
SAMPLE_ROW = shared_row(
    "SampleRow",
    [
        ("id", "u8"),
        ("enter", "u8"),
        ("leave", "u8"),
        ("location", "u4"),
        ("role", "u4"),
        ("comm", "u4"),
        ("bucket", "u4"),
    ],
)

# A replay holds a few chunks for each location, so the more locations there are, the smaller their chunks.
ALL_CHUNK_WORDS = 1 << 22  # in one chunk of every location together
FEWEST_CHUNK_WORDS = 96
MOST_CHUNK_WORDS = 1 << 14
# The calls that are sampled to check the clocks, of each sort of call.
ALL_SAMPLES = 1 << 16  # of all locations together
FEWEST_SAMPLES = 6  # of one location
MOST_SAMPLES = 512


@dataclass(frozen=True, eq=False)
class Recorded:
    """What the recorder has written for some consecutive locations."""

    file: Path
    locations: Ints
    streams: Rows  # per location: where its tapes are, and its totals
    memberships: Rows  # how many collective calls each location has made on what
    balances: Rows  # by how much the sends to a rank and its receives differ
    samples: Rows  # calls by which to check the clocks
    styles: Rows  # of each region


class _OpenFile:
    """A task's scratch file, and the C recorder that writes it."""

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
        """Record a batch. The batches of a location come one after another."""
        if not self._locations or batch.location != self._locations[-1]:
            if self._locations:
                self._core.end_location()
            self._locations.append(batch.location)
            self._core.begin_location(batch.rank, batch.location, batch.kind == "master", batch.kind == "gpu")
        self._core.add(batch.calls, batch.records, batch.spent)

    def close(self) -> Recorded:
        """Finish the file, and return what it holds."""
        with self._file:
            self._core.end_location()
            streams, memberships, balance_bytes, samples = self._core.finish()
        balances = np.frombuffer(balance_bytes, BALANCE_ROW)
        return Recorded(
            file=self._path,
            locations=np.array(self._locations),
            streams=np.frombuffer(streams, STREAM_ROW),
            memberships=np.frombuffer(memberships, MEMBERSHIP_ROW),
            balances=balances[balances["excess"] != 0],
            samples=np.frombuffer(samples, SAMPLE_ROW),
            styles=self._styles,
        )


class Recorder:
    """The collector's state while it reads. The first batch says where the file goes."""

    def __init__(self) -> None:
        self._file: _OpenFile | None = None

    def add(self, batch: CallBatch) -> None:
        """Record a batch."""
        if not self._file:
            self._file = _OpenFile(batch)
        self._file.add(batch)

    def close(self) -> list[Recorded]:
        """Return what was recorded, as a list that can be joined with those of other tasks."""
        return [self._file.close()] if self._file else []
