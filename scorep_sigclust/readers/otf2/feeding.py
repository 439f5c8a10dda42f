"""Hands to collectors what the C core has noted for them."""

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
from scorep_sigclust.readers.otf2.partial import Block
from scorep_sigclust.readers.otf2.paths import PathNames

ALL_KINDS = frozenset(range(256))


class Feeder:
    """The collectors of one task."""

    def __init__(
        self,
        collectors: Sequence[Collector],
        fold: _core.Fold,
        names: PathNames,
        ticks_per_second: int,
        directories: Mapping[str, Path],
        location_count: int,
    ) -> None:
        self._collectors, self._fold, self._names = collectors, fold, names
        self._ticks_per_second = ticks_per_second
        self._nodes = np.empty(0, NODE_ROW)
        self._states = {collector.name: collector.start() for collector in collectors}
        self._directories = {name: _emptied(directory) for name, directory in directories.items()}
        self._location_count = location_count
        self._of_calls = [collector for collector in collectors if collector.calls]
        self._of_rows = [collector for collector in collectors if not collector.calls]
        kinds = {c.name: ALL_KINDS if c.kinds is None else frozenset(c.kinds) for c in self._of_rows}
        tapped = frozenset[int]().union(*kinds.values())
        self._sieves = {name: np.isin(range(256), list(own)) for name, own in kinds.items() if own != tapped}
        fold.feed(bytes(tapped), bool(self._of_calls))

    def feed(self, rank: int, location: int, kind: str) -> None:
        where = rank, location, self._ticks_per_second
        if self._of_rows:
            rows = np.frombuffer(self._fold.take_rows(), EVENT_ROW)
            for collector in self._of_rows:
                if len(own := self._sifted(rows, collector)):
                    columns = own["time"], own["kind"], own["fields"], own["partner"], own["path"]
                    scratch = self._directories.get(collector.name)
                    self._add(collector, EventBatch(*where, *columns, self._regions_of, scratch))
        if self._of_calls and any(taken := self._fold.take_calls()):
            calls, records, spent = map(np.frombuffer, taken, (CALL_ROW, RECORD_ROW, SPENT_ROW))
            for collector in self._of_calls:
                about = self._names.regions, self._regions_of, self._directories.get(collector.name)
                more = kind, self._location_count, self._parents
                self._add(collector, CallBatch(*where, calls, records, spent, *about, *more))

    def close(self) -> dict[str, Any]:
        closed = {c.name: c.close(self._states[c.name]) for c in self._collectors if c.close}
        return self._states | closed

    def _sifted(self, rows: Rows, collector: Collector) -> Rows:
        if collector.name in self._sieves:
            rows = rows.compress(self._sieves[collector.name].take(rows["kind"]))
            rows.flags.writeable = False
        return rows

    def _regions_of(self, node: int) -> tuple[Region, ...]:
        if node >= len(self._nodes):
            self._nodes = np.frombuffer(self._fold.labels(), NODE_ROW)
        return self._names.path(self._nodes, node)

    def _parents(self) -> Ints:
        self._nodes = np.frombuffer(self._fold.labels(), NODE_ROW)
        return self._nodes["parent"].copy()

    def _add(self, collector: Collector, batch: EventBatch | CallBatch) -> None:
        try:
            collector.add(self._states[collector.name], batch)
        except SigclustError:
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                raise  # the job names the place that is full
            cause = f"{type(error).__name__}: {error}"
            raise SigclustError(f"collector {collector.name} failed on rank {batch.rank}: {cause}") from error


def _emptied(directory: Path) -> Path:
    """An interrupted job, or a first reading of the same task, may have left files."""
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
    first_ranks = [block.ranks.start for block in blocks]
    comms, members = np.frombuffer(tables.comms, COMM_ROW), np.frombuffer(tables.members, np.uint32)
    spans = np.concatenate([block.spill["times"] for block in blocks]).reshape(-1, 2)
    spans[spans[:, 0] > spans[:, 1]] = 0
    windows = np.concatenate([block.spill["windows"] for block in blocks]).reshape(-1, 2)
    windows = windows.clip(spans[:, :1], spans[:, 1:])

    def paths_of(rank: int) -> Ints:
        return paths[blocks[bisect_right(first_ranks, rank) - 1].tree]

    def members_of(communicator: int) -> Ints:
        kind, first, size = comms[communicator]
        return members[first[0] :][: size[0] if kind in (COMM_GROUP, COMM_WORLD_RANKS) else 0]

    def ranks_on(communicator: int) -> Ints:
        kind, first, size = comms[communicator]
        if kind != COMM_INTER:
            return members_of(communicator)
        return np.concatenate([members[first[side] :][: size[side]] for side in range(2)])

    def ranks_of_group(group: int) -> Ints:
        locations = archive.ranks.member_locations(archive.definitions.get("group", group))
        return np.array([archive.ranks.rank_of.get(location, 0) for location in locations], np.int64)

    parts = list(zip((block.ranks for block in blocks), sizes, strict=True))
    resolution = archive.definitions.clock.resolution
    return Reading(run, resolution, spans, windows, paths_of, members_of, ranks_on, ranks_of_group, parts)
