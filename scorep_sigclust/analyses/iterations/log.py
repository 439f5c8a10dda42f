"""Collects the pace of each rank's master thread. native/iterations/pace.h says what such a log is."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.events import SPENT_ROW, CallBatch, Reading
from scorep_sigclust.native import _core
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.plugin import Context
from scorep_sigclust.records import dataclass

DETAIL, MARK = 1024, 1 << 31  # PACE_DETAIL and PACE_MARK
USE_ROW = shared_row("PaceUse", [("column", "u1"), ("band", "u1"), ("around", "?"), ("in_loop", "?")])
WAIT_SPAN_ROW = shared_row("PaceSpan", [(name, "i8") for name in ("start", "end", "ticks", "owner")])
_ENTRY = np.dtype([(name, "u8") for name in ("rank", "location", "origin", "start", "middle", "end")])


def stride_of(occurrences: int) -> int:
    """Of so many occurrences of a path, all multiples of this are marked."""
    return 1 if occurrences <= DETAIL else (1 << (occurrences - 1).bit_length()) // DETAIL


@dataclass(frozen=True, eq=False)
class Log:
    rank: int
    origin: int  # the tick at which it begins
    rows: Rows  # SPENT_ROW, with the block's numbers for paths
    counts: Ints  # [paths that occurred, 2]: the path and its occurrences, in the order of their first


@dataclass(eq=False)
class LogBlock:
    """The logs of one task's ranks, in a scratch file."""

    file: Path
    entries: Rows
    paths: Ints | None = None  # the run's path for each number in the logs

    @property
    def size(self) -> int:
        return int(self.entries["end"].max(initial=0))

    def logs(self, only: int | None = None) -> Iterator[Log]:
        entries = self.entries if only is None else self.entries[self.entries["rank"] == only]
        with self.file.open("rb") as file:
            for rank, _, origin, start, middle, end in entries.tolist():
                file.seek(start)
                data = file.read(end - start)
                rows = np.frombuffer(data, SPENT_ROW, (middle - start) // SPENT_ROW.itemsize)
                yield Log(
                    rank, origin, rows, np.frombuffer(data, np.uint64, offset=rows.nbytes).reshape(-1, 2)
                )


@dataclass(frozen=True, eq=False)
class Logs:
    blocks: list[LogBlock]
    ticks_per_second: int
    first_tick: int
    last_tick: int

    def shifted(self, shifts: Floats, duration: float) -> Logs:
        """On a common clock: `shifts` has the seconds to add to each rank's times."""
        ticks, blocks = np.rint(shifts * self.ticks_per_second).astype(np.int64), []
        for block in self.blocks:
            entries = block.entries.copy()
            entries["origin"] = (entries["origin"].astype(np.int64) + ticks[entries["rank"]]).clip(0)
            blocks.append(replace(block, entries=entries))
        return replace(
            self, blocks=blocks, last_tick=self.first_tick + round(duration * self.ticks_per_second)
        )

    def of_rank(self, rank: int) -> tuple[Log, Ints] | None:
        """With the run's path for each of its numbers."""
        for block in self.blocks:
            if block.paths is not None and block.entries["rank"][0] <= rank <= block.entries["rank"][-1]:
                return next(((log, block.paths) for log in block.logs(rank)), None)
        return None


class Logger:
    """The state of the collector while a task is read."""

    def __init__(self) -> None:
        self._pace, self._entries = _core.Pace(), list[tuple[int, ...]]()
        self._file: IO[bytes] | None = None
        self._rank = self._location = -1

    def add(self, batch: CallBatch) -> None:
        if self._file is None:
            assert batch.scratch
            self._file = (batch.scratch / "pace").open("wb")
        if batch.rank != self._rank:
            self._end_rank(self._file)
            self._rank, self._location = batch.rank, batch.location
        if batch.location == self._location:
            self._file.write(self._pace.add(batch.calls, batch.spent))

    def _end_rank(self, file: IO[bytes]) -> None:
        if self._rank >= 0:
            rows, counts, origin = self._pace.end()
            start, middle = self._entries[-1][-1] if self._entries else 0, file.tell() + len(rows)
            file.write(rows + counts)
            self._entries.append((self._rank, self._location, origin, start, middle, middle + len(counts)))

    def close(self) -> list[LogBlock]:
        if self._file is None:
            return []
        with self._file:
            self._end_rank(self._file)
        return [LogBlock(Path(self._file.name), np.array(self._entries, _ENTRY))]


def finish_logs(blocks: list[LogBlock], reading: Reading, context: Context) -> Logs:
    is_muted = np.isin(np.arange(reading.run.rank_count), reading.run.muted)
    for block in blocks:
        entries = block.entries
        block.paths = reading.paths_of(int(entries["rank"][0]))
        is_master = entries["location"] == reading.run.system.first_location[entries["rank"]]
        entries = entries[is_master & ~is_muted[entries["rank"]]]
        entries["origin"] = np.where(entries["origin"], entries["origin"], reading.spans[entries["rank"], 0])
        block.entries = entries
    spans = reading.spans[reading.spans[:, 1] > 0]
    first, last = (int(spans.min()), int(spans.max())) if len(spans) else (0, 0)
    return Logs([block for block in blocks if len(block.entries)], reading.ticks_per_second, first, last)
