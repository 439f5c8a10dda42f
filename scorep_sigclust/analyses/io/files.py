"""Which files the time goes to. Only a trace names them, and it is read once more for that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import field

import numpy as np

from scorep_sigclust.analyses.io.product import File
from scorep_sigclust.engine import Engine
from scorep_sigclust.formats.otf2.archive import Archive, LocationFiles
from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.formats.otf2.failures import DamagedFile
from scorep_sigclust.formats.otf2.schema import UNDEFINED, UNDEFINED_64
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.events import EVENT_ROW, Kind
from scorep_sigclust.model.file_times import FileTimes
from scorep_sigclust.model.result import Result
from scorep_sigclust.readers.otf2.origin import OwnEvents, TraceOrigin
from scorep_sigclust.readers.otf2.tasks import rank_bytes
from scorep_sigclust.records import dataclass

MOST_FILES = 10
# OTF2's I/O records. All begin with a handle, except that of a deletion, whose second field is a file.
_FIRST_RECORD, _DELETE_FILE, _COMPLETE, _LAST_RECORD = 69, 74, 78, 82
_ENTERS, _LEAVES = (Kind.ENTER, Kind.CONTEXT_ENTER), (Kind.LEAVE, Kind.CONTEXT_LEAVE)


@dataclass(frozen=True)
class _Rank:
    locations: list[LocationFiles]
    start: int  # of its window, in ticks
    end: int


@dataclass(eq=False)
class _Usage:
    """By the name of a file. Whole numbers add up alike in any order."""

    ticks: Counter[str] = field(default_factory=Counter)
    bytes: Counter[str] = field(default_factory=Counter)
    ranks: Counter[str] = field(default_factory=Counter)

    def merged(self, other: _Usage) -> _Usage:
        self.ticks.update(other.ticks)
        self.bytes.update(other.bytes)
        self.ranks.update(other.ranks)
        return self


def costliest_files(result: Result, times: FileTimes, engine: Engine) -> list[File] | None:
    """Return None where the events cannot be read, or not narrowed to the focus."""
    run, origin = result.run, result.products.find(TraceOrigin)
    if not origin or OwnEvents not in result.products or (run.focus and run.focus.region):
        return None
    archive = origin.archive
    windows = np.concatenate([block.spill["windows"] for block in origin.blocks]).reshape(-1, 2).tolist()
    ranks = []
    for rank in np.unique(run.system.location_ranks[times.by_location > 0]).tolist():
        pairs = zip(run.system.locations_of(rank), archive.location_files[rank], strict=True)
        ranks.append(
            _Rank([files for location, files in pairs if times.by_location[location]], *windows[rank])
        )

    names = [run.tree.regions[path].name for path in times.calls.tolist()]
    reader = _FileReader(archive, _shares_of_io(names, times))
    sizes = [rank_bytes(rank.locations) for rank in ranks]
    usage = engine.reduce(reader, ranks, _Usage.merged, sizes, "reading file calls")
    costliest = sorted(usage.ranks, key=lambda name: (-usage.ticks[name], name))[:MOST_FILES]
    resolution = archive.definitions.clock.resolution
    return [
        File(name, usage.ticks[name] / resolution, usage.bytes[name], usage.ranks[name]) for name in costliest
    ]


def _shares_of_io(names: list[str], times: FileTimes) -> dict[str, float]:
    """Return, by the name of a file call, the share of its time that is not waiting."""
    distinct, places = np.unique(names, return_inverse=True)
    own, whole = np.bincount(places, times.by_call), np.bincount(places, times.whole_by_call)
    shares = np.divide(own, whole, out=np.zeros(len(own)), where=whole > 0)
    return dict(zip(distinct.tolist(), shares.tolist(), strict=True))


class _FileReader:
    """Gives the time of each outermost file or MPI call to the file of its first I/O record."""

    def __init__(self, archive: Archive, shares: dict[str, float]) -> None:
        self._events = EventFiles(archive.files, archive.anchor)
        spaces, text = archive.definitions.spaces, archive.definitions.text
        self._files = {number: text(file.name) for number, file in spaces["file"].items()}
        self._handles = {
            number: text(handle.name) if handle.file == UNDEFINED else self._files[handle.file]
            for number, handle in spaces["handle"].items()
        }
        regions = {number: archive.regions.list[place] for number, place in archive.regions.index.items()}
        self._region_shares = {
            number: shares.get(region.name, 0.0)
            for number, region in regions.items()
            if region.is_io or region.is_mpi
        }
        self._context_shares = {
            number: self._region_shares[context.region]
            for number, context in spaces["context"].items()
            if context.region in self._region_shares
        }

    def __call__(self, rank: _Rank) -> _Usage:
        usage = _Usage()
        for location in rank.locations:
            for rows, depths in self._whole_calls(location):
                self._add(usage, rows, depths, rank)
        usage.ranks.update(usage.ticks.keys())
        return usage

    def _whole_calls(self, location: LocationFiles) -> Iterator[tuple[Rows, Ints]]:
        """Yield the events of whole calls, with the number of calls that are open after each."""
        regions, contexts = list(self._region_shares), list(self._context_shares)
        unfinished = np.empty(0, EVENT_ROW)
        with suppress(DamagedFile):  # the fold has reported it
            for batch in self._events.batches(location):
                kinds, ids = batch["kind"], batch["fields"][:, 0]
                wanted = (kinds >= _FIRST_RECORD) & (kinds <= _LAST_RECORD)
                wanted |= np.isin(kinds, (Kind.ENTER, Kind.LEAVE)) & np.isin(ids, regions)
                if contexts:
                    wanted |= np.isin(kinds, (Kind.CONTEXT_ENTER, Kind.CONTEXT_LEAVE)) & np.isin(
                        ids, contexts
                    )
                rows = np.concatenate([unfinished, batch[wanted]], dtype=EVENT_ROW)
                steps = np.isin(rows["kind"], _ENTERS).astype(np.int64) - np.isin(rows["kind"], _LEAVES)
                depths = steps.cumsum()
                stop = np.flatnonzero(depths == 0).max(initial=-1) + 1
                yield rows[:stop], depths[:stop]
                unfinished = rows[stop:]

    def _add(self, usage: _Usage, rows: Rows, depths: Ints, rank: _Rank) -> None:
        kinds, fields = rows["kind"], rows["fields"]
        enters = np.flatnonzero(np.isin(kinds, _ENTERS) & (depths == 1))
        leaves = np.flatnonzero(np.isin(kinds, _LEAVES) & (depths == 0))
        records = np.flatnonzero((kinds >= _FIRST_RECORD) & (depths == 1))
        calls = enters.searchsorted(records) - 1
        starts, ends = enters[calls], leaves[leaves.searchsorted(records)]
        times = rows["time"].clip(np.uint64(rank.start), np.uint64(rank.end))
        ticks = (times[ends] - times[starts]) * self._shares(rows[starts]) * (np.diff(calls, prepend=-1) > 0)
        is_inside = times[records] == rows["time"][records]
        sizes = fields[records, 1]
        sizes *= is_inside & (kinds[records] == _COMPLETE) & (sizes != UNDEFINED_64)

        counts, is_deletion = is_inside | (ticks > 0), kinds[records] == _DELETE_FILE
        for chosen, column, names in ((~is_deletion, 0, self._handles), (is_deletion, 1, self._files)):
            own = chosen & counts
            ids, places = np.unique(fields[records[own], column], return_inverse=True)
            sums = np.bincount(places, ticks[own]), np.bincount(places, sizes[own])
            for number, own_ticks, own_bytes in zip(ids.tolist(), *sums, strict=True):
                name = names.get(number) or "unnamed"
                usage.ticks[name] += round(own_ticks)
                usage.bytes[name] += int(own_bytes)

    def _shares(self, enters: Rows) -> Floats:
        shares = np.empty(len(enters))
        for kind, known in ((Kind.ENTER, self._region_shares), (Kind.CONTEXT_ENTER, self._context_shares)):
            own = enters["kind"] == kind
            ids, places = np.unique(enters["fields"][own, 0], return_inverse=True)
            shares[own] = np.array([known[number] for number in ids.tolist()])[places]
        return shares
