"""Write the timeline. Each kept rank has tracks for its threads' calls and messages, waits and series."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from scorep_sigclust.formats.otf2.schema import UNDEFINED_64
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.events import Kind
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.waiting import Waiting, WaitKind
from scorep_sigclust.outputs.perfetto.packets import (
    BEGIN,
    COUNTER,
    END,
    INSTANT,
    Packets,
    flow,
    named,
    valued,
)
from scorep_sigclust.outputs.perfetto.steps import RankSteps
from scorep_sigclust.outputs.perfetto.wire import Fields
from scorep_sigclust.readers.otf2.focusing import span_ticks
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.text import byte_size

_MESSAGE_NAMES = ("send", "receive")
_FIRST_WAIT = len(_MESSAGE_NAMES)
_FIRST_REGION = _FIRST_WAIT + len(WaitKind)
_DETAILS = ("partner rank", "tag", "bytes", "waits for rank")
_LARGE_FILE = 1 << 30  # a browser's tab has 2 to 4 GB


def write_timeline(result: Result, path: Path, scratch: Path) -> None:
    """Write the timeline to `path`, and warn if it is too large for a browser."""
    origin = result.run.products[TraceOrigin]
    regions = (region.name for region in origin.archive.regions.list)
    names = [*_MESSAGE_NAMES, *(kind.label for kind in WaitKind), *regions]
    with path.open("wb") as file:
        title = f"{len(result.kept):,} of {result.run.rank_count:,} ranks"
        timeline = _Timeline(result, Packets(file, title, names, _DETAILS), scratch)
        for rank in result.kept:
            timeline.add_rank(rank)
    size = path.stat().st_size
    if size > _LARGE_FILE:
        result.warnings.append(
            f"{path.name} has {byte_size(size)}, a lot for a browser; --focus START:END writes a part"
        )


class _Timeline:
    """Adds ranks to a Perfetto trace. It shows the focus only, with the replay's clock corrections."""

    def __init__(self, result: Result, packets: Packets, scratch: Path) -> None:
        self.result = result
        self.packets = packets
        self.scratch = scratch
        self.origin = result.run.products[TraceOrigin]
        self.waiting = result.products.find(Waiting)
        self.tables = self.origin.tables.load()
        self.span = result.run.focus or Focus()
        self.resolution = self.origin.archive.definitions.clock.resolution
        self.is_kept = np.zeros(result.run.rank_count + 1, bool)  # the last is for an unknown partner
        self.is_kept[result.kept] = True
        shifts = self.waiting.clock_shifts if self.waiting else np.zeros(result.run.rank_count)
        self.shifts = shifts - min(shifts[result.kept].min(), 0)  # so that no time is negative

    def add_rank(self, rank: int) -> None:
        """Add the tracks of one rank."""
        system = self.result.run.system
        ticks = span_ticks(self.span, self.origin.first_time, self.resolution)
        steps = RankSteps(self.origin, self.tables, rank, ticks, self.scratch)
        for number, location in enumerate(system.locations_of(rank)):
            if number == 0:
                name = f"Rank {rank}"
                title = f"{name} (cluster {self.result.labels[rank]})"
            else:
                name = f"Rank {rank}, {system.location_names[location]}"
                title = name
            batches = steps.of_location(number, int(self.origin.location_events[location]))
            self._add_steps(title, rank, batches)
            if self.waiting and self.waiting.counts[location]:
                self._add_waits(f"{name}: waits", rank, location, self.waiting)
        self._add_series(rank)

    def _add_series(self, rank: int) -> None:
        """Add a counter's track for each series that has values for the rank."""
        for series in self.result.series:
            times, values = series.points.get(rank, ((), ()))
            if len(times):
                track = self.packets.add_track(f"Rank {rank}: {series.name}", series.unit)
                shown = np.unique(self._clipped(np.asarray(times)))
                current = np.asarray(values)[np.searchsorted(times, shown, "right") - 1]
                self.packets.add_events(track, self._nanoseconds(shown, rank), COUNTER, valued(current))

    def _clipped(self, seconds: Floats) -> Floats:
        return seconds.clip(self.span.start, self.span.end)

    def _nanoseconds(self, seconds: Floats, rank: int) -> Ints:
        nanoseconds: Ints = np.rint((seconds + self.shifts[rank]) * 1e9).astype(np.uint64)
        return nanoseconds

    def _add_steps(self, name: str, rank: int, batches: Iterator[tuple[Rows, Ints]]) -> None:
        """Add a track with one location's calls and messages, unless it has none."""
        track = None
        for steps, ids in batches:
            if track is None:
                track = self.packets.add_track(name)
            enters = steps["kind"] == Kind.ENTER
            leaves = steps["kind"] == Kind.LEAVE
            receives = steps["kind"] == Kind.RECV  # also the place in _MESSAGE_NAMES
            names = named(np.where(enters, steps["region"] + _FIRST_REGION, receives)).where(~leaves)
            seconds = (steps["time"] - np.uint64(self.origin.first_time)) / self.resolution
            types = np.select([enters, leaves], [BEGIN, END], INSTANT)
            message_fields = self._message_fields(steps, ids)
            self.packets.add_events(track, self._nanoseconds(seconds, rank), types, names, *message_fields)

    def _message_fields(self, steps: Rows, ids: Ints) -> list[Fields]:
        """Return the details of the steps that are messages, and arrows for those between kept ranks."""
        sends = steps["kind"] == Kind.SEND
        receives = steps["kind"] == Kind.RECV
        messages = sends | receives
        if not messages.any():
            return []
        has_arrow = (ids != 0) & self.is_kept[steps["partner"]]
        has_partner = steps["partner"] >= 0
        has_size = steps["bytes"] != UNDEFINED_64
        return [
            self.packets.detail("partner rank", steps["partner"].clip(0)).where(messages & has_partner),
            self.packets.detail("tag", steps["tag"]).where(messages),
            self.packets.detail("bytes", steps["bytes"] * has_size).where(messages & has_size),
            flow(ids, ends=False).where(has_arrow & sends),
            flow(ids, ends=True).where(has_arrow & receives),
        ]

    def _add_waits(self, name: str, rank: int, location: int, waiting: Waiting) -> None:
        """Add a track with a slice for each wait of one location."""
        track = self.packets.add_track(name)
        busy_until = 0.0
        for _, waits in waiting.blocks([location]):
            edges = self._clipped(np.column_stack([waits["start"], waits["end"]]))
            # Slices of one track must not overlap, as the waits of a polling loop may.
            edges = np.maximum.accumulate(np.maximum(edges.ravel(), busy_until)).reshape(-1, 2)
            busy_until = edges[-1, 1]
            lasting = edges[:, 1] > edges[:, 0]
            events = waits[lasting].repeat(2)  # a begin and an end for each
            times = self._nanoseconds(edges[lasting].ravel(), rank)
            begins = np.arange(len(events)) % 2 == 0
            names = named(events["kind"] + _FIRST_WAIT).where(begins)
            causes = self.packets.detail("waits for rank", events["cause"]).where(begins)
            self.packets.add_events(track, times, np.where(begins, BEGIN, END), names, causes)
