"""Reads one task's ranks. This is all the work per event, and it runs wherever the engine puts it.

The *fold* (native/fold/fold.h) turns the events into sums per call path and a signature per rank.
The steps are:

1. Use the saved result if an earlier pass, or an interrupted job, has finished the task.
2. Put each location through the fold, chunk by chunk. After each chunk, pass on what the fold has noted for
   the collectors (feeding.py) and for messages.zip (packing.py).
3. Write the large arrays to a scratch file, and return the rest as a `Partial`.
4. Read the task again if it shows that some rank's Leave events were taken wrongly.
"""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import field
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scorep_sigclust.engine.progress import report_progress
from scorep_sigclust.errors import SigclustError
from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.archive import LocationFiles
from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.formats.otf2.failures import DamagedFile, reading
from scorep_sigclust.formats.otf2.tables import NODE_ROW, ODDITIES, OUTSIDE_ROW, RANK_ROW, SPAN_ROW, TableRows
from scorep_sigclust.model.arrays import Array, Ints, Mask, Rows
from scorep_sigclust.model.classes import ClassTable
from scorep_sigclust.model.run import LEVELS, MESSAGE_PARAMETERS, PARTNER_ROW
from scorep_sigclust.native import _core
from scorep_sigclust.paths import LocalScratch
from scorep_sigclust.plugin import Collector
from scorep_sigclust.readers.otf2.feeding import Feeder
from scorep_sigclust.readers.otf2.packing import STREAMS, Packed, Packer
from scorep_sigclust.readers.otf2.partial import Block, Oddity, Partial
from scorep_sigclust.readers.otf2.paths import PathNames
from scorep_sigclust.readers.otf2.spill import Spill, narrowed
from scorep_sigclust.readers.otf2.tasks import Task
from scorep_sigclust.readers.otf2.thresholds import MOST_MUTED_EVENTS
from scorep_sigclust.records import dataclass

# LocationKind in native/fold/fold.h. Devices and metrics have OTF2's numbers.
MASTER = 0
THREAD = 1
KIND_NAMES = ("master", "thread", "gpu", "metric")
USUAL_EVENT_BYTES = 12  # a timestamp and an Enter; near enough for the progress bar
MPI_TIMES = ("init_leave", "finalize_enter", "last_mpi_leave")


@dataclass(frozen=True)
class Worker:
    """All that a process needs to read any task. Calling it reads one."""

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
        """Return the fold's tables, which are built once in each process."""
        return self.table_rows.load()

    @cached_property
    def batches(self) -> Callable[[LocationFiles], Iterator[Rows]]:
        """Return the function that decodes a location's events."""
        if not self.use_library:
            return self.events.batches
        from scorep_sigclust.formats.otf2.library import LibraryReader

        return LibraryReader(self.events).batches

    def scratch_file(self, task: Task, suffix: str) -> Path:
        """Name a file of a task. A task that is read again with other windows keeps both sets of files."""
        ranks = range(task.first_rank, task.first_rank + len(task.ranks))
        again = "-again" if any(rank in self.windows for rank in ranks) else ""
        return self.scratch / f"{task.first_rank}{again}.{suffix}"

    def directory_of(self, collector: Collector, task: Task) -> Path:
        """Name the directory for a collector's files of a task."""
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
        unbalanced = _unbalanced_ranks(partial)
        if unbalanced:
            partial = _TaskReading(self, task, unbalanced).read()
        _save(partial, done)
        done_here.touch()
        return partial


def _save(partial: Partial, path: Path) -> None:
    """Write the file under another name first, so that an interrupted job never leaves half of it."""
    unfinished = path.with_suffix(".new")
    try:
        unfinished.write_bytes(pickle.dumps(partial))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise SigclustError(f"a collector's state cannot be pickled: {error}") from error
    unfinished.rename(path)


def _unbalanced_ranks(partial: Partial) -> frozenset[int]:
    """Return the ranks on which Leave events that seemed misnamed may simply lack their Enter."""

    def ranks_with(name: str) -> frozenset[int]:
        oddity = partial.oddities.get(name)
        return frozenset(oddity.ranks.tolist() if oddity else ())

    lack_events = ranks_with("unmatched leave") | ranks_with("recording off") | partial.damaged.keys()
    return ranks_with("misnamed leave") & lack_events


def core_kind(location_type: int, is_first: bool) -> int:
    """Return the C core's kind for a location of this OTF2 type. A rank's first thread is its master."""
    if location_type in (schema.LOCATION_ACCELERATOR, schema.LOCATION_METRIC):
        return location_type
    return MASTER if is_first else THREAD


class _TaskReading:
    """One pass over a task's events."""

    def __init__(self, worker: Worker, task: Task, unbalanced: frozenset[int]) -> None:
        self.worker = worker
        self.task = task
        self.unbalanced = unbalanced
        self.fold = _core.Fold(worker.tables, worker.time_step)
        self.reader = _core.Reader()
        self.feeder = Feeder(
            worker.collectors,
            self.fold,
            worker.names,
            worker.ticks_per_second,
            {one.name: worker.directory_of(one, task) for one in worker.collectors if one.finish},
            worker.location_count,
        )
        self.damaged: dict[int, str] = {}
        self.packers: dict[str, Packer] = {}
        # The location that is being read.
        self.location = task.first_location - 1
        self.kind = ""

    def read(self) -> Partial:
        """Read all ranks of the task."""
        self.worker.events.prefetch(chain.from_iterable(self.task.ranks))
        with ExitStack() as stack:
            if self.worker.time_step:
                for name in STREAMS:
                    self.packers[name] = Packer(self.worker.scratch_file(self.task, name), stack)
            for rank, locations in enumerate(self.task.ranks, self.task.first_rank):
                self.fold.focus(*self.worker.windows.get(rank, self.worker.focus))
                self.fold.begin_rank(rank, rank not in self.unbalanced)
                for location in locations:
                    self._read_location(rank, location, location is locations[0])
                self.fold.end_rank()
        packed = {name: packer.packed() for name, packer in self.packers.items()}
        partial = _Output(self.worker, self.task, self.fold).partial(packed)
        partial.damaged = self.damaged
        partial.collected = self.feeder.close()
        return partial

    def _read_location(self, rank: int, location: LocationFiles, is_first: bool) -> None:
        kind = core_kind(location.type, is_first)
        self.fold.begin_location(kind)
        self.kind = KIND_NAMES[kind]
        self.location += 1
        for packer in self.packers.values():
            packer.begin_location()
        try:
            if self.worker.use_library:
                self._add_decoded_rows(rank, location)
            else:
                self._add_chunks(rank, location)
        except DamagedFile as error:
            if not self.worker.salvage:
                raise
            self.damaged.setdefault(rank, f"{os.path.basename(error.path)}: {error.cause}")
        with self._naming_errors(location):
            self.fold.end_location()
        self._pass_on(rank)

    def _naming_errors(self, location: LocationFiles) -> AbstractContextManager[None]:
        """Turn the errors of the C core into ones that name the location's file."""
        return reading(self.worker.events.files.events(location.id), self.worker.events.advice)

    def _add_chunks(self, rank: int, location: LocationFiles) -> None:
        """Let the C core decode the events and add them in one step."""
        has_more = self.worker.events.open(self.reader, location)
        reported = 0
        while has_more:
            with self._naming_errors(location):
                has_more = self.fold.add_chunk(self.reader)
            if has_more:  # the rest goes with the end of the location
                self._pass_on(rank)
            position = self.reader.position()
            if position > reported:
                report_progress(position - reported)
                reported = position

    def _add_decoded_rows(self, rank: int, location: LocationFiles) -> None:
        """Add the events as the OTF2 library decodes them."""
        for rows in self.worker.batches(location):
            with self._naming_errors(location):
                self.fold.add_rows(rows)
            self._pass_on(rank)
            report_progress(len(rows) * USUAL_EVENT_BYTES)

    def _pass_on(self, rank: int) -> None:
        """Give the collectors and the packers what the fold has noted since the last call."""
        self.feeder.feed(rank, self.location, self.kind)
        for packer, data in zip(self.packers.values(), self.fold.take_script(), strict=False):
            packer.add(data)


class _Output:
    """Turns the fold's output for a task into a `Partial`. A row is one location's values in one node."""

    def __init__(self, worker: Worker, task: Task, fold: _core.Fold) -> None:
        self._worker = worker
        self._task = task
        self._fold = fold
        self._tree = fold.labels()
        nodes, row_counts, events, ranks, partners, spans, outside = fold.output()
        self._nodes = np.frombuffer(nodes, np.uint32)  # per row
        self._row_counts = np.frombuffer(row_counts, np.uint64)  # per location
        self._events = np.frombuffer(events, np.uint64)  # per location
        self._ranks = np.frombuffer(ranks, RANK_ROW)
        self._partners = np.frombuffer(partners, PARTNER_ROW)
        self._spans = np.frombuffer(spans, SPAN_ROW)
        self._outside = np.frombuffer(outside, OUTSIDE_ROW)
        # `arrays` fills these two, per column.
        self._used_nodes: dict[int, NDArray[np.uint8]] = {}
        self._used_locations: dict[int, list[int]] = {}  # only of columns with a namesake

    def partial(self, packed: dict[str, Packed]) -> Partial:
        """Write the task's scratch file, and return the rest of its result."""
        task = self._task
        ranks = self._ranks
        spill = Spill.write(self._worker.scratch_file(task, "values"), self.arrays())
        block = Block(
            ranks=range(task.first_rank, task.first_rank + len(ranks)),
            locations=range(task.first_location, task.first_location + len(self._row_counts)),
            tree=self._tree,
            used=self._used_nodes,
            spill=spill,
            packed=packed,
            events=narrowed(self._events),
            programs=narrowed(ranks["program"].copy()),
        )
        falls = np.frombuffer(self._fold.falls(), np.uint32)
        return Partial(
            blocks=[block],
            classes=_classes(ranks),
            first_time=int(ranks["first_time"].min()),
            last_time=int(ranks["last_time"].max()),
            oddities=self._oddities(),
            muted=self._muted_ranks(),
            clashing=self._clashing_columns(),
            falls={column: int(falls[column]) for column in falls.nonzero()[0].tolist()},
            has_window=bool((ranks["window_end"] - ranks["window_start"] < schema.UNDEFINED_64).any()),
        )

    def arrays(self) -> Iterator[tuple[Hashable, Array]]:
        """Yield the arrays of the scratch file. The columns come one at a time, to save memory."""
        yield "nodes", narrowed(self._nodes)
        yield "rows", self._row_counts
        yield "partners", self._partners
        yield "spans", self._spans
        yield "windows", self._per_rank("window_start", "window_end")
        yield "outside", self._outside
        yield "times", self._per_rank("first_time", "last_time")
        yield "mpi times", self._per_rank(*MPI_TIMES)
        with_namesakes = set(chain.from_iterable(self._worker.namesakes))
        for column, dtype in enumerate(self._worker.column_types):
            values = np.frombuffer(self._fold.column(column), dtype)
            if not len(values):
                continue
            if dtype == "float64":
                values = values + 0.0  # the core marks a maximum of zero as -0.0
            has_value = values != 0
            self._note_used_nodes(column, has_value)
            if column in with_namesakes:
                locations = np.cumsum(self._row_counts).searchsorted(has_value.nonzero()[0], "right")
                self._used_locations[column] = np.unique(locations).tolist()
            if has_value.any():
                yield column, narrowed(values)

    def _per_rank(self, *fields: str) -> Ints:
        return np.column_stack([self._ranks[name] for name in fields]).ravel()

    def _note_used_nodes(self, column: int, has_value: Mask) -> None:
        is_used = np.zeros(len(self._tree) // NODE_ROW.itemsize, bool)
        is_used[self._nodes[: len(has_value)][has_value]] = True
        self._used_nodes[column] = np.packbits(is_used)

    def _oddities(self) -> dict[str, Oddity]:
        oddities = {}
        for name, counts in zip(ODDITIES, self._ranks["odd"].T, strict=True):
            if counts.any():
                oddities[name] = Oddity(int(counts.sum()), counts.nonzero()[0] + self._task.first_rank)
        return oddities

    def _muted_ranks(self) -> list[int]:
        """Return the ranks that had recording switched off for the whole run."""
        masters = np.cumsum([0, *map(len, self._task.ranks[:-1])])
        switched_off = self._ranks["odd"][:, ODDITIES.index("recording off")] > 0
        is_muted = switched_off & (self._ranks["calls"] == 0) & (self._events[masters] <= MOST_MUTED_EVENTS)
        ranks: list[int] = (is_muted.nonzero()[0] + self._task.first_rank).tolist()
        return ranks

    def _clashing_columns(self) -> set[int]:
        """Return the groups of namesakes of which some location has recorded more than one."""
        clashing: set[int] = set()
        for group in self._worker.namesakes:
            locations = []
            for column in group:
                locations += self._used_locations.get(column, [])
            if len(set(locations)) < len(locations):
                clashing.update(group)
        return clashing


def _classes(ranks: Rows) -> dict[str, ClassTable]:
    """Return which ranks are alike, at each signature level and in each message parameter."""
    classes = {}
    for place, level in enumerate(LEVELS):
        classes[level] = ClassTable.of(ranks["levels"][:, place].tolist())
    classes["exchanges"] = ClassTable.of(ranks["exchanges"].tolist())
    for place, name in enumerate(MESSAGE_PARAMETERS):
        classes[f"{name} vary"] = ClassTable.of(ranks["varies"][:, place].tolist())
    return classes
