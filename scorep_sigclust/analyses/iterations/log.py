"""Collects the pace of each rank's main thread. native/iterations/pace.h says what such a log is."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.events import SPENT_ROW, CallBatch, Reading
from scorep_sigclust.model.focus import check_region
from scorep_sigclust.native import _core
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.plugin import Context
from scorep_sigclust.records import dataclass

DETAIL = 1024  # PACE_DETAIL
MARK = 1 << 31  # PACE_MARK
THREAD_ROW = shared_row(
    "PaceThread", [(name, "u8") for name in ("rank", "location", "origin", "start", "middle", "end")]
)
USE_ROW = shared_row(
    "PaceUse",
    [
        *((name, "f4") for name in ("share", "own_lead", "caller_lead")),
        *((name, "u4") for name in ("caller", "skipped")),
        *((name, "u1") for name in ("column", "band", "band_outside", "edge")),
        *((name, "?") for name in ("is_marker", "closes", "is_call", "around", "pauses", "in_loop")),
        ("unused", "u1", (2,)),
    ],
)
WAIT_SPAN_ROW = shared_row("PaceSpan", [(name, "i8") for name in ("start", "end", "ticks", "owner")])

_ROWS_AT_ONCE = 1 << 16  # that are written or read
_CALLS_BEFORE_INIT = 16  # a thread may ask for MPI's version and the like before it calls MPI_Init


def stride_of(entries: int) -> int:
    """Return the number whose multiples are all marked, among so many entries of a path."""
    return 1 if entries <= DETAIL else (1 << (entries - 1).bit_length()) // DETAIL


@dataclass(frozen=True, eq=False)
class Log:
    """One thread's log."""

    location: int
    origin: int  # the tick at which it begins
    rows: Rows  # SPENT_ROW
    entries: Rows  # SPENT_ROW, with the entries in place of ticks, for the paths that have several
    paths: Ints  # the run's path for each number in the rows


@dataclass(eq=False)
class LogBlock:
    """The logs of one task's ranks, in a scratch file."""

    file: Path
    threads: Rows  # THREAD_ROW
    paths: Ints | None = None  # the run's path for each number in the logs

    @property
    def size(self) -> int:
        return int(self.threads["end"].max(initial=0)) * SPENT_ROW.itemsize

    def pieces(self, most_threads: int) -> Iterator[tuple[Rows, Rows]]:
        """Yield the rows of a few threads at a time, and those threads."""
        first = 0
        while first < len(self.threads):
            limit = self.threads["start"][first] + np.uint64(_ROWS_AT_ONCE)
            fitting = int(self.threads["end"].searchsorted(limit, "right"))
            stop = min(max(fitting, first + 1), first + most_threads)
            yield self.read(self.threads[first:stop])
            first = stop

    def read(self, threads: Rows) -> tuple[Rows, Rows]:
        """Return the rows of some threads, and the threads with their places among these rows."""
        start, end = int(threads["start"][0]), int(threads["end"][-1])
        rows = np.fromfile(self.file, SPENT_ROW, end - start, offset=start * SPENT_ROW.itemsize)
        threads = threads.copy()
        for name in ("start", "middle", "end"):
            threads[name] -= np.uint64(start)
        return rows, threads


@dataclass(frozen=True, eq=False)
class Logs:
    blocks: list[LogBlock]
    ticks_per_second: int
    first_tick: int
    last_tick: int
    windows: Ints  # [ranks, 2]: the ticks at which each rank's window begins and ends

    def shifted(self, shifts: Floats, duration: float) -> Logs:
        """Return the logs on a common clock. `shifts` has the seconds to add to each rank's times."""
        ticks = np.rint(shifts * self.ticks_per_second).astype(np.int64)
        blocks = []
        for block in self.blocks:
            threads = block.threads.copy()
            threads["origin"] = (threads["origin"].astype(np.int64) + ticks[threads["rank"]]).clip(0)
            blocks.append(replace(block, threads=threads))
        last_tick = self.first_tick + round(duration * self.ticks_per_second)
        return replace(self, blocks=blocks, last_tick=last_tick, windows=self.windows + ticks[:, None])

    @property
    def window(self) -> tuple[int, int]:
        """The ticks from the start of the first logged rank's window to the end of the last one's."""
        own = self.windows[np.concatenate([block.threads["rank"] for block in self.blocks])]
        own = own[own[:, 1] > own[:, 0]]
        if not len(own):
            return self.first_tick, self.last_tick
        return max(int(own.min()), self.first_tick), int(own.max())

    def of_rank(self, rank: int) -> Log | None:
        for block in self.blocks:
            ranks = block.threads["rank"]
            if block.paths is not None and ranks[0] <= rank <= ranks[-1] and rank in ranks:
                rows, (thread,) = block.read(block.threads[ranks == rank])
                log, entries = np.split(rows, [int(thread["middle"])])
                return Log(int(thread["location"]), int(thread["origin"]), log, entries, block.paths)
        return None


class Logger:
    """The state of the collector while a task is read."""

    def __init__(self, loop: str | None) -> None:
        self._region = loop
        self._pace: Any = _core.Pace()
        self._file: Path | None = None
        self._rank = -1
        self._location = -1
        self._is_logged = False

    def add(self, batch: CallBatch) -> None:
        if batch.location != self._location:
            self._begin_location(batch)
        if not self._is_logged:
            return
        held = self._pace.add(batch.calls, batch.spent)
        if held is None:
            assert batch.parents
            self._pace.learn(batch.parents())
            held = self._pace.add(batch.calls, batch.spent)
            assert held is not None
        if held >= _ROWS_AT_ONCE:
            self._write()

    def _begin_location(self, batch: CallBatch) -> None:
        """Log a rank's first thread, and also one that calls MPI_Init, which then takes its place."""
        if self._file is None:
            assert batch.scratch
            self._file = batch.scratch / "pace"
            if self._region and batch.rank == 0:  # a mistyped name need not wait for the whole trace
                check_region(self._region, {region.name for region in batch.regions}, "--loop")
        self._is_logged = batch.rank != self._rank or _calls_init(batch)
        self._rank = batch.rank
        self._location = batch.location
        if self._is_logged:
            self._pace.begin(batch.rank, batch.location)

    def _write(self) -> None:
        assert self._file
        with self._file.open("ab") as file:
            file.write(self._pace.take())

    def close(self) -> list[LogBlock]:
        if self._file is None:
            return []
        threads = np.frombuffer(self._pace.end(), THREAD_ROW)
        self._write()
        return [LogBlock(self._file, threads)]


def _calls_init(batch: CallBatch) -> bool:
    regions = set(batch.calls["region"][:_CALLS_BEFORE_INIT].tolist())
    return any(region >= 0 and batch.regions[region].is_init for region in regions)


def finish_logs(blocks: list[LogBlock], reading: Reading, context: Context) -> Logs:
    """Keep each rank's main thread: the one that calls MPI_Init, or else the master."""
    run = reading.run
    is_muted = np.isin(np.arange(run.rank_count), run.muted)
    for block in blocks:
        ranks = block.threads["rank"]
        block.paths = reading.paths_of(int(ranks[0]))
        same_rank = ranks[1:] == ranks[:-1]
        is_master = block.threads["location"] == run.system.first_location[ranks]
        is_main = (is_master | np.append(False, same_rank)) & ~np.append(same_rank, False)
        threads = block.threads[is_main & ~is_muted[ranks]]
        threads["origin"] = np.where(threads["origin"], threads["origin"], reading.spans[threads["rank"], 0])
        block.threads = threads
    spans = reading.spans[reading.spans[:, 1] > 0]
    first, last = (int(spans.min()), int(spans.max())) if len(spans) else (0, 0)
    logged = [block for block in blocks if len(block.threads)]
    return Logs(logged, reading.ticks_per_second, first, last, reading.windows.astype(np.int64))
