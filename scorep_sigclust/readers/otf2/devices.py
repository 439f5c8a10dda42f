"""Finds how long each GPU was at work.

Its streams overlap, also those of several ranks, so their times cannot be added up. Instead:

1. Read all streams of the device again, and note when a kernel or a copy begins or ends.
2. Sort these changes by time, and add up the time in which at least one of each activity is under way.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import numpy as np

from scorep_sigclust.engine import Engine
from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.archive import Archive, LocationFiles
from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.formats.otf2.failures import DamagedFile
from scorep_sigclust.model.arrays import Ints, Mask, Rows
from scorep_sigclust.model.calltree import is_overhead
from scorep_sigclust.model.definitions import System
from scorep_sigclust.model.devices import COURSE_STEPS, DEVICE_ROW, FULL_SHARE, find_devices
from scorep_sigclust.model.events import Kind
from scorep_sigclust.readers.otf2.partial import Partial, per_rank
from scorep_sigclust.readers.otf2.tasks import rank_bytes
from scorep_sigclust.records import dataclass

_COPY_BEGINS = (Kind.RMA_PUT, Kind.RMA_GET)
_COPY_ENDS = (49, 50)  # OTF2's records of a blocking and a non-blocking completion
_ACTIVITIES = ("kernels", "nccl", "copies")  # where they overlap, the time is that of the first
# +1 begins an activity, and -1 ends it. `inside` is the time, moved into the window of the stream's rank.
_CHANGE = np.dtype([("time", "u8"), ("inside", "u8"), ("kernels", "i1"), ("nccl", "i1"), ("copies", "i1")])


@dataclass(frozen=True)
class _Device:
    """What is needed to read the streams of one GPU."""

    streams: list[LocationFiles]
    windows: list[tuple[int, int]]  # per stream, that of its rank
    own_peers: list[tuple[int, int]]  # the RMA window and the peer by which a record names one of `streams`


def device_times(archive: Archive, system: System, partial: Partial, engine: Engine) -> Rows:
    """Return a DEVICE_ROW for each GPU. The system must have at least one."""
    files = list(chain.from_iterable(archive.location_files))
    windows = per_rank(partial.blocks, "windows")
    peers = _stream_peers(archive)
    devices = []
    for device in find_devices(system):
        streams = [files[stream] for stream in device.streams]
        own_peers = []
        for stream in streams:
            own_peers += peers.get(stream.id, [])
        devices.append(_Device(streams, windows[system.location_ranks[device.streams]].tolist(), own_peers))

    regions = {number: archive.regions.list[place] for number, place in archive.regions.index.items()}
    reader = _DeviceReader(
        EventFiles(archive.files, archive.anchor),
        np.array([number for number, region in regions.items() if not is_overhead(region)], np.uint64),
        np.array([number for number, region in regions.items() if region.is_communication_kernel], np.uint64),
        archive.definitions.clock.resolution,
        partial.first_time,
    )
    sizes = [rank_bytes(device.streams) for device in devices]
    return np.concatenate(engine.reduce(reader, devices, operator.iadd, sizes, "reading GPU streams"))


def _stream_peers(archive: Archive) -> dict[int, list[tuple[int, int]]]:
    """Return, per location id, the devices' RMA windows that it is a member of, and its place in each."""
    definitions = archive.definitions
    peers: dict[int, list[tuple[int, int]]] = {}
    for window in definitions.spaces["window"].values():
        if window.comm == schema.UNDEFINED:
            continue
        group = definitions.get("group", definitions.get("comm", window.comm).group)
        if archive.ranks.is_mpi(group):
            continue
        if group.flags & schema.GLOBAL_MEMBERS:
            group = archive.ranks.rank_lists.get(group.paradigm, group)
        for place, location in enumerate(archive.ranks.member_locations(group)):
            peers.setdefault(location, []).append((window.id, place))
    return peers


@dataclass(frozen=True, eq=False)
class _DeviceReader:
    """Reads the streams of one GPU, and returns its DEVICE_ROW in a list."""

    events: EventFiles
    computing: Ints  # region ids
    communicating: Ints
    ticks_per_second: int
    first_tick: int

    def __call__(self, device: _Device) -> list[Rows]:
        row = np.zeros(1, DEVICE_ROW)
        parts = [np.empty(0, _CHANGE)]
        for stream, (start, end) in zip(device.streams, device.windows, strict=True):
            for events in self._batches(stream):
                parts.append(self._changes(events, start, end))
                inside = events[(events["time"] >= start) & (events["time"] <= end)]
                row["bytes_in"] += _copied_bytes(inside, Kind.RMA_GET, device)
                row["bytes_out"] += _copied_bytes(inside, Kind.RMA_PUT, device)

        changes = np.concatenate(parts)
        if len(changes):
            _, ticks = _ticks_by_activity(changes, "inside")
            for name, of_activity in zip(_ACTIVITIES, ticks, strict=True):
                row[name] = of_activity.sum() / self.ticks_per_second
            self._add_course(row, changes)
        return [row]

    def _add_course(self, row: Rows, changes: Rows) -> None:
        """Fill in when the device works, and each activity's share of equal steps of that time."""
        times, ticks = _ticks_by_activity(changes, "time")
        row["first"] = (int(times[0]) - self.first_tick) / self.ticks_per_second
        row["last"] = (int(times[-1]) - self.first_tick) / self.ticks_per_second
        length = int(times[-1] - times[0])
        if not length:
            return
        edges = np.linspace(0, length, COURSE_STEPS + 1)
        for place, of_activity in enumerate(ticks):
            reached = np.interp(edges, times - times[0], np.append(0, of_activity.cumsum()))
            row["course"][0, :, place] = np.rint(FULL_SHARE * np.diff(reached) / np.diff(edges))

    def _batches(self, stream: LocationFiles) -> Iterator[Rows]:
        with suppress(DamagedFile):  # the first reading has reported it
            yield from self.events.batches(stream)

    def _changes(self, events: Rows, start: int, end: int) -> Rows:
        """Return a _CHANGE for each event that begins or ends an activity."""
        kinds = events["kind"]
        regions = events["fields"][:, 0]
        calls = _steps(kinds == Kind.ENTER, kinds == Kind.LEAVE)
        changes = np.zeros(len(events), _CHANGE)
        changes["time"] = events["time"]
        changes["inside"] = events["time"].clip(np.uint64(start), np.uint64(end))
        changes["kernels"] = calls * np.isin(regions, self.computing)
        changes["nccl"] = calls * np.isin(regions, self.communicating)
        changes["copies"] = _steps(np.isin(kinds, _COPY_BEGINS), np.isin(kinds, _COPY_ENDS))
        found: Rows = changes[(changes["kernels"] | changes["nccl"] | changes["copies"]) != 0]
        return found


def _ticks_by_activity(changes: Rows, clock: str) -> tuple[Ints, list[Ints]]:
    """Return the ascending times of the changes, and each activity's ticks from one to the next."""
    changes = changes[changes[clock].argsort(kind="stable")]
    unclaimed = np.diff(changes[clock])
    ticks = []
    for name in _ACTIVITIES:
        is_under_way = changes[name].cumsum()[:-1] > 0
        ticks.append(unclaimed * is_under_way)
        unclaimed -= ticks[-1]
    return changes[clock], ticks


def _steps(begins: Mask, ends: Mask) -> Ints:
    steps: Ints = np.subtract(begins, ends, dtype="i1")
    return steps


def _copied_bytes(events: Rows, kind: Kind, device: _Device) -> np.uint64:
    """Return the bytes that one kind of copy moves across the device's edge.

    Score-P records a copy as a get or a put of the stream. Within a device, its peer is a stream too.
    """
    window, peer, size = events["fields"][events["kind"] == kind, :3].T
    crosses = size != schema.UNDEFINED_64
    for own_window, own_peer in device.own_peers:
        crosses &= (window != own_window) | (peer != own_peer)
    return np.uint64(size[crosses].sum())
