"""Finds the files that take the most time. Only a trace names them, and it is read once more for that.

The steps, for each location with file I/O, are:

1. Keep only the Enter and Leave events of file and MPI calls, and the I/O records.
2. Give the time of each outermost call, less its share of waiting, to the file of its first I/O record.
3. Give the bytes of each completed operation to its file.
"""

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
from scorep_sigclust.model.arrays import Floats, Ints, Mask, Rows
from scorep_sigclust.model.events import EVENT_ROW, Kind
from scorep_sigclust.model.file_times import FileTimes
from scorep_sigclust.model.result import Result
from scorep_sigclust.readers.otf2.origin import OwnEvents, TraceOrigin
from scorep_sigclust.readers.otf2.partial import per_rank
from scorep_sigclust.readers.otf2.tasks import rank_bytes
from scorep_sigclust.records import dataclass

MOST_FILES = 10
# OTF2's I/O records. All begin with a handle, except that of a deletion, whose second field is a file.
_FIRST_RECORD = 69
_DELETE_FILE = 74
_COMPLETE = 78  # its second field is the number of bytes
_LAST_RECORD = 82
_ENTERS = (Kind.ENTER, Kind.CONTEXT_ENTER)
_LEAVES = (Kind.LEAVE, Kind.CONTEXT_LEAVE)


@dataclass(frozen=True)
class _Rank:
    """The locations of a rank that have file I/O."""

    locations: list[LocationFiles]
    start: int  # of its window, in ticks
    end: int


@dataclass(eq=False)
class _Usage:
    """Sums by the name of a file. They are whole numbers, which add up alike in any order."""

    ticks: Counter[str] = field(default_factory=Counter)
    bytes: Counter[str] = field(default_factory=Counter)
    ranks: Counter[str] = field(default_factory=Counter)

    def add(self, names: dict[int, str], ids: Ints, ticks: Floats, sizes: Ints) -> None:
        """Add the ticks and bytes of some records. `names` has the file's name for each id."""
        distinct, places = np.unique(ids, return_inverse=True)
        tick_sums = np.bincount(places, ticks)
        size_sums = np.bincount(places, sizes)
        for place, number in enumerate(distinct.tolist()):
            name = names.get(number) or "unnamed"
            self.ticks[name] += round(tick_sums[place])
            self.bytes[name] += int(size_sums[place])

    def merged(self, other: _Usage) -> _Usage:
        """Add the other sums to these, and return these."""
        self.ticks.update(other.ticks)
        self.bytes.update(other.bytes)
        self.ranks.update(other.ranks)
        return self


def costliest_files(result: Result, times: FileTimes, engine: Engine) -> list[File] | None:
    """Return the costliest files, or None if the events cannot be read or cannot be narrowed to the focus."""
    run = result.run
    origin = result.products.find(TraceOrigin)
    if not origin or OwnEvents not in result.products or (run.focus and run.focus.region):
        return None
    archive = origin.archive
    windows = per_rank(origin.blocks, "windows").tolist()
    ranks = []
    for rank in np.unique(run.system.location_ranks[times.by_location > 0]).tolist():
        pairs = zip(run.system.locations_of(rank), archive.location_files[rank], strict=True)
        with_io = [files for location, files in pairs if times.by_location[location]]
        ranks.append(_Rank(with_io, *windows[rank]))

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
    without_waits = np.bincount(places, times.by_call)
    whole = np.bincount(places, times.whole_by_call)
    shares = np.divide(without_waits, whole, out=np.zeros(len(whole)), where=whole > 0)
    return dict(zip(distinct.tolist(), shares.tolist(), strict=True))


class _FileReader:
    """Reads one rank's use of files, by the steps above."""

    def __init__(self, archive: Archive, shares: dict[str, float]) -> None:
        self._events = EventFiles(archive.files, archive.anchor)
        spaces = archive.definitions.spaces
        text = archive.definitions.text
        self._files = {number: text(file.name) for number, file in spaces["file"].items()}
        self._handles = {}
        for number, handle in spaces["handle"].items():
            self._handles[number] = (
                text(handle.name) if handle.file == UNDEFINED else self._files[handle.file]
            )
        self._region_shares = {}
        for number, place in archive.regions.index.items():
            region = archive.regions.list[place]
            if region.is_io or region.is_mpi:
                self._region_shares[number] = shares.get(region.name, 0.0)
        self._context_shares = {}
        for number, context in spaces["context"].items():
            if context.region in self._region_shares:
                self._context_shares[number] = self._region_shares[context.region]

    def __call__(self, rank: _Rank) -> _Usage:
        usage = _Usage()
        for location in rank.locations:
            for rows, depths in self._whole_calls(location):
                self._add(usage, rows, depths, rank)
        usage.ranks.update(usage.ticks.keys())
        return usage

    def _whole_calls(self, location: LocationFiles) -> Iterator[tuple[Rows, Ints]]:
        """Yield the events of whole calls, with the number of calls that are open after each."""
        unfinished = np.empty(0, EVENT_ROW)
        with suppress(DamagedFile):  # the first reading has reported it
            for batch in self._events.batches(location):
                rows = np.concatenate([unfinished, batch[self._are_wanted(batch)]], dtype=EVENT_ROW)
                steps = np.isin(rows["kind"], _ENTERS).astype(np.int64) - np.isin(rows["kind"], _LEAVES)
                depths = steps.cumsum()
                stop = np.flatnonzero(depths == 0).max(initial=-1) + 1
                yield rows[:stop], depths[:stop]
                unfinished = rows[stop:]

    def _are_wanted(self, events: Rows) -> Mask:
        """Mark the I/O records, and the Enter and Leave events of file and MPI calls."""
        kinds = events["kind"]
        ids = events["fields"][:, 0]
        wanted: Mask = (kinds >= _FIRST_RECORD) & (kinds <= _LAST_RECORD)
        wanted |= np.isin(kinds, (Kind.ENTER, Kind.LEAVE)) & np.isin(ids, list(self._region_shares))
        if self._context_shares:
            names_context = np.isin(kinds, (Kind.CONTEXT_ENTER, Kind.CONTEXT_LEAVE))
            wanted |= names_context & np.isin(ids, list(self._context_shares))
        return wanted

    def _add(self, usage: _Usage, rows: Rows, depths: Ints, rank: _Rank) -> None:
        """Add the time and bytes of whole calls to `usage`, as far as they lie in the rank's window."""
        kinds = rows["kind"]
        enters = np.flatnonzero(np.isin(kinds, _ENTERS) & (depths == 1))
        leaves = np.flatnonzero(np.isin(kinds, _LEAVES) & (depths == 0))
        records = np.flatnonzero((kinds >= _FIRST_RECORD) & (depths == 1))
        times = rows["time"].clip(np.uint64(rank.start), np.uint64(rank.end))

        # All arrays from here on have a value per record.
        calls = enters.searchsorted(records) - 1
        starts = enters[calls]
        ends = leaves[leaves.searchsorted(records)]
        is_first_of_call = np.diff(calls, prepend=-1) > 0
        ticks = (times[ends] - times[starts]) * self._shares(rows[starts]) * is_first_of_call
        is_inside = times[records] == rows["time"][records]
        fields = rows["fields"][records]
        has_size = is_inside & (kinds[records] == _COMPLETE) & (fields[:, 1] != UNDEFINED_64)
        sizes = fields[:, 1] * has_size

        is_counted = is_inside | (ticks > 0)
        is_deletion = kinds[records] == _DELETE_FILE
        by_handle = is_counted & ~is_deletion
        by_file = is_counted & is_deletion
        usage.add(self._handles, fields[by_handle, 0], ticks[by_handle], sizes[by_handle])
        usage.add(self._files, fields[by_file, 1], ticks[by_file], sizes[by_file])

    def _shares(self, enters: Rows) -> Floats:
        """Return the share of each entered call's time that is not waiting."""
        shares = np.empty(len(enters))
        for kind, known in ((Kind.ENTER, self._region_shares), (Kind.CONTEXT_ENTER, self._context_shares)):
            of_kind = enters["kind"] == kind
            ids, places = np.unique(enters["fields"][of_kind, 0], return_inverse=True)
            shares[of_kind] = np.array([known[number] for number in ids.tolist()])[places]
        return shares
