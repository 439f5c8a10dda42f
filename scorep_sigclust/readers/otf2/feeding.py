"""Feeds the plugins' collectors with the events and calls that the C core has noted for them."""

from __future__ import annotations

import shutil
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.errors import SigclustError
from scorep_sigclust.formats.otf2.archive import Archive
from scorep_sigclust.formats.otf2.tables import (
    COMM_GROUP,
    COMM_INTER,
    COMM_ROW,
    COMM_WORLD_RANKS,
    NODE_ROW,
    TableRows,
)
from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.events import (
    CALL_ROW,
    EVENT_ROW,
    RECORD_ROW,
    SPENT_ROW,
    CallBatch,
    EventBatch,
    Reading,
)
from scorep_sigclust.model.run import Run
from scorep_sigclust.native import _core
from scorep_sigclust.paths import NO_ROOM
from scorep_sigclust.plugin import Collector
from scorep_sigclust.readers.otf2.partial import Block, per_rank
from scorep_sigclust.readers.otf2.paths import PathNames

KIND_COUNT = 256  # the kind of an event is one byte


class Feeder:
    """The collectors of one task, and their states. Each takes either events or whole calls."""

    def __init__(
        self,
        collectors: Sequence[Collector],
        fold: _core.Fold,
        names: PathNames,
        ticks_per_second: int,
        directories: Mapping[str, Path],
        location_count: int,
    ) -> None:
        self._collectors = collectors
        self._fold = fold
        self._names = names
        self._ticks_per_second = ticks_per_second
        self._nodes = np.empty(0, NODE_ROW)
        self._states = {collector.name: collector.start() for collector in collectors}
        self._directories = {name: _emptied(directory) for name, directory in directories.items()}
        self._location_count = location_count
        self._of_calls = [collector for collector in collectors if collector.calls]
        self._of_events = [collector for collector in collectors if not collector.calls]

        # The fold notes the events that any collector wants. A collector that wants fewer gets a filter.
        kinds = {collector.name: _wanted_kinds(collector) for collector in self._of_events}
        noted = frozenset[int]().union(*kinds.values())
        self._filters = {}
        for name, wanted in kinds.items():
            if wanted != noted:
                self._filters[name] = np.isin(range(KIND_COUNT), list(wanted))
        fold.feed(bytes(noted), bool(self._of_calls))

    def feed(self, rank: int, location: int, kind: str) -> None:
        """Give each collector what the fold has noted for it since the last call."""
        if self._of_events:
            self._feed_events(rank, location)
        if self._of_calls:
            self._feed_calls(rank, location, kind)

    def _feed_events(self, rank: int, location: int) -> None:
        noted = np.frombuffer(self._fold.take_rows(), EVENT_ROW)
        for collector in self._of_events:
            rows = self._filtered(noted, collector)
            if not len(rows):
                continue
            batch = EventBatch(
                rank,
                location,
                self._ticks_per_second,
                rows["time"],
                rows["kind"],
                rows["fields"],
                rows["partner"],
                rows["path"],
                self._regions_of,
                self._directories.get(collector.name),
            )
            self._add(collector, batch)

    def _feed_calls(self, rank: int, location: int, kind: str) -> None:
        calls, records, spent = self._fold.take_calls()
        if not (calls or records or spent):
            return
        for collector in self._of_calls:
            batch = CallBatch(
                rank,
                location,
                self._ticks_per_second,
                np.frombuffer(calls, CALL_ROW),
                np.frombuffer(records, RECORD_ROW),
                np.frombuffer(spent, SPENT_ROW),
                self._names.regions,
                self._regions_of,
                self._directories.get(collector.name),
                kind,
                self._location_count,
                self._parents,
            )
            self._add(collector, batch)

    def close(self) -> dict[str, Any]:
        """Return each collector's final state, by its name."""
        states = dict(self._states)
        for collector in self._collectors:
            if collector.close:
                states[collector.name] = collector.close(states[collector.name])
        return states

    def _filtered(self, rows: Rows, collector: Collector) -> Rows:
        if collector.name in self._filters:
            rows = rows.compress(self._filters[collector.name].take(rows["kind"]))
            rows.flags.writeable = False
        return rows

    def _regions_of(self, node: int) -> tuple[Region, ...]:
        """Return the regions on the way to a node. The fold's tree grows, so it may be fetched again."""
        if node >= len(self._nodes):
            self._nodes = np.frombuffer(self._fold.labels(), NODE_ROW)
        return self._names.path(self._nodes, node)

    def _parents(self) -> Ints:
        self._nodes = np.frombuffer(self._fold.labels(), NODE_ROW)
        return self._nodes["parent"].copy()

    def _add(self, collector: Collector, batch: EventBatch | CallBatch) -> None:
        """Give a batch to a collector. If that fails, name the collector."""
        try:
            collector.add(self._states[collector.name], batch)
        except SigclustError:
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                raise  # the job names the place that is full
            cause = f"{type(error).__name__}: {error}"
            raise SigclustError(f"collector {collector.name} failed on rank {batch.rank}: {cause}") from error


def _wanted_kinds(collector: Collector) -> frozenset[int]:
    return frozenset(range(KIND_COUNT) if collector.kinds is None else collector.kinds)


def _emptied(directory: Path) -> Path:
    """Make an empty directory. An interrupted job, or a first reading, may have left files in it."""
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    return directory


def describe_reading(
    run: Run,
    archive: Archive,
    tables: TableRows,
    blocks: Sequence[Block],
    paths: Mapping[bytes, Ints],
    sizes: Sequence[int],
) -> Reading:
    """Return what collectors may ask of the archive when they finish. `sizes` has bytes per block."""
    first_ranks = [block.ranks.start for block in blocks]
    comms = np.frombuffer(tables.comms, COMM_ROW)
    members = np.frombuffer(tables.members, np.uint32)
    spans = per_rank(blocks, "times")
    spans[spans[:, 0] > spans[:, 1]] = 0  # ranks without events
    windows = per_rank(blocks, "windows").clip(spans[:, :1], spans[:, 1:])

    def paths_of(rank: int) -> Ints:
        return paths[blocks[bisect_right(first_ranks, rank) - 1].tree]

    def members_of(communicator: int) -> Ints:
        kind, first, size = comms[communicator]
        if kind not in (COMM_GROUP, COMM_WORLD_RANKS):
            return members[:0]
        return members[first[0] :][: size[0]]

    def ranks_on(communicator: int) -> Ints:
        kind, first, size = comms[communicator]
        if kind != COMM_INTER:
            return members_of(communicator)
        return np.concatenate([members[first[side] :][: size[side]] for side in range(2)])

    def ranks_of_group(group: int) -> Ints:
        locations = archive.ranks.member_locations(archive.definitions.get("group", group))
        return np.array([archive.ranks.rank_of.get(location, 0) for location in locations], np.int64)

    parts = [(block.ranks, size) for block, size in zip(blocks, sizes, strict=True)]
    resolution = archive.definitions.clock.resolution
    return Reading(run, resolution, spans, windows, paths_of, members_of, ranks_on, ranks_of_group, parts)
