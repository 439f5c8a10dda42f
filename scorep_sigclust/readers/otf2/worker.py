"""Reads one task's ranks. This is all the per-event work, and it runs wherever the engine puts it."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.engine.progress import report_progress
from scorep_sigclust.errors import SigclustError
from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.archive import LocationFiles
from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.formats.otf2.failures import DamagedFile, reading
from scorep_sigclust.formats.otf2.tables import NODE_ROW, ODDITIES, OUTSIDE_ROW, RANK_ROW, SPAN_ROW, TableRows
from scorep_sigclust.model.arrays import Array, Mask, Rows
from scorep_sigclust.model.classes import ClassTable
from scorep_sigclust.model.run import LEVELS, MESSAGE_PARAMETERS, PARTNER_ROW
from scorep_sigclust.native import _core
from scorep_sigclust.paths import LocalScratch
from scorep_sigclust.plugin import Collector
from scorep_sigclust.readers.otf2.feeding import Feeder
from scorep_sigclust.readers.otf2.packing import STREAMS, Packer
from scorep_sigclust.readers.otf2.partial import Block, Oddity, Partial
from scorep_sigclust.readers.otf2.paths import PathNames
from scorep_sigclust.readers.otf2.spill import Spill, narrowed
from scorep_sigclust.readers.otf2.tasks import Task
from scorep_sigclust.records import dataclass

MASTER, THREAD = 0, 1  # LocationKind in native/fold/fold.h; devices and metrics have OTF2's numbers
KIND_NAMES = ("master", "thread", "gpu", "metric")
USUAL_EVENT_BYTES = 12  # a timestamp and an Enter; near enough for the progress bar
MPI_TIMES = ("init_leave", "finalize_enter", "last_mpi_leave")
MOST_MUTED_EVENTS = 4  # the program begins, recording goes off and on, the program ends


@dataclass(frozen=True)
class Worker:
    events: EventFiles
    table_rows: TableRows
    column_types: tuple[str, ...]
    namesakes: tuple[tuple[int, ...], ...]  # columns that describe themselves alike
    ticks_per_second: int
    scratch: Path
    time_step: int  # of the stamps; 0 if neither they nor scripts are wanted
    focus: tuple[int, int]  # ticks
    salvage: bool
    use_library: bool
    collectors: tuple[Collector, ...]
    names: PathNames  # for collectors
    location_count: int = 1
    per_host: LocalScratch | None = None  # for collectors that are `local`, if each host has its own
    windows: Mapping[int, tuple[int, int]] = field(default_factory=dict)  # per rank, in place of `focus`

    @cached_property
    def tables(self) -> _core.Tables:
        return self.table_rows.load()

    @cached_property
    def batches(self) -> Callable[[LocationFiles], Iterator[Rows]]:
        if not self.use_library:
            return self.events.batches
        from scorep_sigclust.formats.otf2.library import LibraryReader

        return LibraryReader(self.events).batches

    def scratch_file(self, task: Task, suffix: str) -> Path:
        """A task that is read again with other windows keeps the files of both readings."""
        ranks = range(task.first_rank, task.first_rank + len(task.ranks))
        again = "-again" if any(rank in self.windows for rank in ranks) else ""
        return self.scratch / f"{task.first_rank}{again}.{suffix}"

    def directory_of(self, collector: Collector, task: Task) -> Path:
        parent = self.per_host.create() if self.per_host and collector.local else self.scratch
        return parent / f"{task.first_rank}.{collector.name}.collected"

    def __call__(self, task: Task) -> Partial:
        done = self.scratch_file(task, "done")
        # Another host may have read the task, and kept some of its files to itself.
        done_here = self.per_host.create() / done.name if self.per_host else done
        # Both come from an earlier pass or --resume, in directories that no other user can write.
        if done.exists() and done_here.exists():
            partial: Partial = pickle.loads(done.read_bytes())
            return partial
        for marker in (done, done_here):
            marker.unlink(missing_ok=True)
        partial = _TaskReading(self, task, frozenset()).read()
        if unbalanced := _unbalanced_ranks(partial):
            partial = _TaskReading(self, task, unbalanced).read()
        try:
            done.with_suffix(".new").write_bytes(pickle.dumps(partial))
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise SigclustError(f"a collector's state cannot be pickled: {error}") from error
        done.with_suffix(".new").rename(done)
        done_here.touch()
        return partial


def _unbalanced_ranks(partial: Partial) -> frozenset[int]:
    """Where Leave events that seemed misnamed turn out to lack their Enter."""
    ranks = {name: frozenset(oddity.ranks.tolist()) for name, oddity in partial.oddities.items()}
    misnamed, unmatched, paused = (
        ranks.get(name, frozenset()) for name in ("misnamed leave", "unmatched leave", "recording off")
    )
    return misnamed & (unmatched | paused | partial.damaged.keys())


class _TaskReading:
    def __init__(self, worker: Worker, task: Task, unbalanced: frozenset[int]) -> None:
        self.worker, self.task, self.unbalanced = worker, task, unbalanced
        self.fold, self.reader = _core.Fold(worker.tables, worker.time_step), _core.Reader()
        self.feeder = Feeder(
            worker.collectors,
            self.fold,
            worker.names,
            worker.ticks_per_second,
            {one.name: worker.directory_of(one, task) for one in worker.collectors if one.finish},
            worker.location_count,
        )
        self.damaged: dict[int, str] = {}
        self.location = task.first_location - 1
        self.packers: dict[str, Packer] = {}

    def read(self) -> Partial:
        self.worker.events.prefetch(location for own in self.task.ranks for location in own)
        with ExitStack() as stack:
            for name in STREAMS if self.worker.time_step else ():
                self.packers[name] = Packer(self.worker.scratch_file(self.task, name), stack)
            for rank, locations in enumerate(self.task.ranks, self.task.first_rank):
                self.fold.focus(*self.worker.windows.get(rank, self.worker.focus))
                self.fold.begin_rank(rank, rank not in self.unbalanced)
                for location in locations:
                    self._read_location(rank, location, location is locations[0])
                self.fold.end_rank()
        return self._partial()

    def _read_location(self, rank: int, location: LocationFiles, is_master: bool) -> None:
        special = location.type in (schema.LOCATION_ACCELERATOR, schema.LOCATION_METRIC)
        kind = location.type if special else MASTER if is_master else THREAD
        self.fold.begin_location(kind)
        self.kind = KIND_NAMES[kind]
        self.location += 1
        for packer in self.packers.values():
            packer.begin_location()
        try:
            (self._fold_rows if self.worker.use_library else self._fold_fused)(rank, location)
        except DamagedFile as error:
            if not self.worker.salvage:
                raise
            self.damaged.setdefault(rank, f"{os.path.basename(error.path)}: {error.cause}")
        with self._reading(location):
            self.fold.end_location()
        self._drain(rank)

    def _reading(self, location: LocationFiles) -> Any:
        return reading(self.worker.events.files.events(location.id), self.worker.events.advice)

    def _fold_fused(self, rank: int, location: LocationFiles) -> None:
        more = self.worker.events.open(self.reader, location)
        shown = 0
        while more:
            with self._reading(location):
                more = self.fold.add_chunk(self.reader)
            if more:  # the rest goes with the end of the location
                self._drain(rank)
            if (position := self.reader.position()) > shown:
                report_progress(position - shown)
                shown = position

    def _fold_rows(self, rank: int, location: LocationFiles) -> None:
        for rows in self.worker.batches(location):
            with self._reading(location):
                self.fold.add_rows(rows)
            self._drain(rank)
            report_progress(len(rows) * USUAL_EVENT_BYTES)

    def _drain(self, rank: int) -> None:
        self.feeder.feed(rank, self.location, self.kind)
        for packer, data in zip(self.packers.values(), self.fold.take_script(), strict=False):
            packer.add(data)

    def _partial(self) -> Partial:
        task, tree = self.task, self.fold.labels()
        dtypes = (np.uint32, np.uint64, np.uint64, RANK_ROW, PARTNER_ROW, SPAN_ROW, OUTSIDE_ROW)
        as_array: Callable[..., Array] = np.frombuffer
        nodes, rows, events, ranks, partners, spans, outside = map(as_array, self.fold.output(), dtypes)
        used = {}
        recorded: dict[int, Mask] = {}
        with_namesakes = {column for group in self.worker.namesakes for column in group}

        def arrays() -> Iterator[tuple[Hashable, Array]]:
            yield from (("nodes", narrowed(nodes)), ("rows", rows), ("partners", partners), ("spans", spans))
            yield "windows", np.column_stack([ranks["window_start"], ranks["window_end"]]).ravel()
            yield "outside", outside
            yield "times", np.column_stack([ranks["first_time"], ranks["last_time"]]).ravel()
            yield "mpi times", np.column_stack([ranks[name] for name in MPI_TIMES]).ravel()
            for column, dtype in enumerate(self.worker.column_types):
                values = np.frombuffer(self.fold.column(column), dtype)
                if dtype == "float64":
                    values = values + 0.0  # the core marks a maximum of zero as -0.0
                if len(values):
                    nonzero = values != 0
                    mask = np.zeros(len(tree) // NODE_ROW.itemsize, bool)
                    mask[nodes[: len(values)][nonzero]] = True
                    used[column] = np.packbits(mask)
                    if column in with_namesakes:
                        recorded[column] = np.unique(
                            np.cumsum(rows).searchsorted(nonzero.nonzero()[0], "right")
                        )
                    if mask.any():
                        yield column, narrowed(values)

        block = Block(
            range(task.first_rank, task.first_rank + len(ranks)),
            range(task.first_location, task.first_location + len(rows)),
            tree,
            used,
            Spill.write(self.worker.scratch_file(task, "values"), arrays()),
            {name: packer.packed() for name, packer in self.packers.items()},
            narrowed(events),
            narrowed(ranks["program"].copy()),
        )
        partial = Partial(
            [block], _classes(ranks), int(ranks["first_time"].min()), int(ranks["last_time"].max())
        )
        partial.damaged, partial.collected = self.damaged, self.feeder.close()
        partial.has_window = bool((ranks["window_end"] - ranks["window_start"] < schema.UNDEFINED_64).any())
        falls = np.frombuffer(self.fold.falls(), np.uint32)
        partial.falls = {column: int(falls[column]) for column in falls.nonzero()[0].tolist()}
        for name, counts in zip(ODDITIES, ranks["odd"].T, strict=True):
            if counts.any():
                partial.oddities[name] = Oddity(int(counts.sum()), counts.nonzero()[0] + task.first_rank)
        masters = np.cumsum([0, *map(len, task.ranks[:-1])])
        switched_off = ranks["odd"][:, ODDITIES.index("recording off")] > 0
        muted = switched_off & (ranks["calls"] == 0) & (events[masters] <= MOST_MUTED_EVENTS)
        partial.muted = (muted.nonzero()[0] + task.first_rank).tolist()
        for group in self.worker.namesakes:
            places = [place for column in group for place in recorded.get(column, np.empty(0)).tolist()]
            if len(set(places)) < len(places):
                partial.clashing.update(group)
        return partial


def _classes(ranks: Rows) -> dict[str, ClassTable]:
    levels = {level: ClassTable.of(ranks["levels"][:, i].tolist()) for i, level in enumerate(LEVELS)}
    levels["exchanges"] = ClassTable.of(ranks["exchanges"].tolist())
    return levels | {
        f"{name} vary": ClassTable.of(ranks["varies"][:, i].tolist())
        for i, name in enumerate(MESSAGE_PARAMETERS)
    }
