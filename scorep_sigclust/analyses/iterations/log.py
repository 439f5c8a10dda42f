"""Collects the time log of each rank's main thread: which call paths took its time, in order.

native/iterations/time_log.h describes such a log, and which entries of a path it marks.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.events import SPENT_ROW, CallBatch, Reading
from scorep_sigclust.model.focus import check_region
from scorep_sigclust.native import _core
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.plugin import Context
from scorep_sigclust.records import dataclass

# These two numbers are those of time_log.h, and the rows are structures there and in cutting.h.
ALL_MARKED_ENTRIES = 1024
LOG_MARK = 1 << 31
THREAD_ROW = shared_row(
    "LoggedThread", [(name, "u8") for name in ("rank", "location", "origin", "start", "middle", "end")]
)
USE_ROW = shared_row(
    "PathUse",
    [
        ("share", "f4"),
        ("own_lead", "f4"),
        ("caller_lead", "f4"),
        ("caller", "u4"),
        ("skipped", "u4"),
        ("column", "u1"),
        ("band", "u1"),
        ("band_outside", "u1"),
        ("edge", "u1"),
        ("is_marker", "?"),
        ("closes", "?"),
        ("is_call", "?"),
        ("around", "?"),
        ("pauses", "?"),
        ("in_loop", "?"),
        ("unused", "u1", (2,)),
    ],
)
WAIT_SPAN_ROW = shared_row("WaitSpan", [(name, "i8") for name in ("start", "end", "ticks", "owner")])

_ROWS_AT_ONCE = 1 << 16  # that are written or read
_CALLS_BEFORE_INIT = 16  # a thread may ask for MPI's version and the like before it calls MPI_Init


def stride_of(entries: int) -> int:
    """Return the step at which all entries of a path are marked, if it has this many entries."""
    if entries <= ALL_MARKED_ENTRIES:
        return 1
    next_power_of_two = 1 << (entries - 1).bit_length()
    return next_power_of_two // ALL_MARKED_ENTRIES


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

    def pieces(self, max_threads: int) -> Iterator[tuple[Rows, Rows]]:
        """Yield the rows of a few threads at a time, and those threads."""
        first = 0
        while first < len(self.threads):
            limit = self.threads["start"][first] + np.uint64(_ROWS_AT_ONCE)
            fitting = int(self.threads["end"].searchsorted(limit, "right"))
            stop = min(max(fitting, first + 1), first + max_threads)
            yield self.read(self.threads[first:stop])
            first = stop

    def read(self, threads: Rows) -> tuple[Rows, Rows]:
        """Return the rows of some threads, and the threads with their places among these rows."""
        start = int(threads["start"][0])
        end = int(threads["end"][-1])
        rows = np.fromfile(self.file, SPENT_ROW, end - start, offset=start * SPENT_ROW.itemsize)
        threads = threads.copy()
        for name in ("start", "middle", "end"):
            threads[name] -= np.uint64(start)
        return rows, threads


@dataclass(frozen=True, eq=False)
class Logs:
    """The logs of all ranks."""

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
        windows = self.windows[np.concatenate([block.threads["rank"] for block in self.blocks])]
        windows = windows[windows[:, 1] > windows[:, 0]]
        if not len(windows):
            return self.first_tick, self.last_tick
        return max(int(windows.min()), self.first_tick), int(windows.max())

    def of_rank(self, rank: int) -> Log | None:
        """Return the log of a rank's main thread, if it has one."""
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
        self._log = _core.TimeLog()
        self._file: Path | None = None
        self._rank = -1
        self._location = -1
        self._is_logged = False

    def add(self, batch: CallBatch) -> None:
        """Add a batch of calls to the log of its thread."""
        if batch.location != self._location:
            self._begin_location(batch)
        if not self._is_logged:
            return
        held = self._log.add(batch.calls, batch.spent)
        if held is None:
            assert batch.parents
            self._log.learn(batch.parents())
            held = self._log.add(batch.calls, batch.spent)
            assert held is not None
        if held >= _ROWS_AT_ONCE:
            self._write()

    def _begin_location(self, batch: CallBatch) -> None:
        """Log a rank's first thread, and also one that calls MPI_Init, which then takes its place."""
        if self._file is None:
            assert batch.scratch
            self._file = batch.scratch / "time-log"
            if self._region and batch.rank == 0:  # a mistyped name need not wait for the whole trace
                check_region(self._region, {region.name for region in batch.regions}, "--loop")
        self._is_logged = batch.rank != self._rank or _calls_init(batch)
        self._rank = batch.rank
        self._location = batch.location
        if self._is_logged:
            self._log.begin(batch.rank, batch.location)

    def _write(self) -> None:
        assert self._file
        with self._file.open("ab") as file:
            file.write(self._log.take())

    def close(self) -> list[LogBlock]:
        """Write the remaining rows, and return the block of this task."""
        if self._file is None:
            return []
        threads = np.frombuffer(self._log.end(), THREAD_ROW)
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
        # A rank has a second log only if a later thread called MPI_Init, which is then its main thread.
        same_rank = ranks[1:] == ranks[:-1]
        follows_own = np.append(False, same_rank)
        is_replaced = np.append(same_rank, False)
        is_master = block.threads["location"] == run.system.first_location[ranks]
        is_main = (is_master | follows_own) & ~is_replaced
        threads = block.threads[is_main & ~is_muted[ranks]]
        threads["origin"] = np.where(threads["origin"], threads["origin"], reading.spans[threads["rank"], 0])
        block.threads = threads
    spans = reading.spans[reading.spans[:, 1] > 0]
    first = int(spans.min()) if len(spans) else 0
    last = int(spans.max()) if len(spans) else 0
    logged = [block for block in blocks if len(block.threads)]
    return Logs(logged, reading.ticks_per_second, first, last, reading.windows.astype(np.int64))
