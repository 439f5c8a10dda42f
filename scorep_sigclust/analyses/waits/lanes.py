"""Turns changed versions of a run into the lanes of one replay."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from scorep_sigclust.analyses.waits.styles import Style, style_of
from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.arrays import Ints, Mask
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.changes import Change, Evened, Scaled, Without
from scorep_sigclust.model.run import Run
from scorep_sigclust.native.rows import shared_row

MOST_LANES = MOST_CHANGES = 64  # as in native/replay/replay.h
MOST_STEPS = 1 << 18  # of a longer run, several steps are evened out together
CHANGE_ROW = shared_row(
    "ChangeRow",
    [
        *(("lanes", "u8"), ("from", "u8"), ("until", "u8"), ("factor", "f8"), ("last_factor", "f8")),
        *((name, "u4") for name in ("stride", "steps", "first_step", "unused")),
    ],
)
# The calls that can end a step. How often the others are made depends on timing.
_STEADY_STYLES = (
    *(Style.SEND, Style.RECEIVE, Style.SENDRECV, Style.WAIT, Style.WAIT_ALL, Style.MEETING, Style.COMPLETE),
    *(Style.THREAD_BARRIER, Style.DEVICE_WAIT),
)


class _Sharing(NamedTuple):
    """Work that some locations share evenly, between the calls of some marking paths."""

    paths: Mask
    locations: Mask
    marks: Mask
    calls: int


class Lanes:
    """Each version is a lane. `locations`, `nodes` and `marks` have a bit for each of `rows`."""

    def __init__(self, run: Run, ticks_per_second: int, versions: Sequence[Sequence[Change]]) -> None:
        self._run, self._ticks_per_second = run, ticks_per_second
        self.count = len(versions)
        self.locations = np.zeros(run.system.location_count, np.uint64)
        self.nodes, self.marks = np.zeros((2, len(run.tree)), np.uint64)
        self.rows, self.sharers = np.zeros(0, CHANGE_ROW), np.zeros(0, np.int64)
        lanes_of: dict[Change, int] = {}
        for lane, version in enumerate(versions):
            for change in version:
                lanes_of[change] = lanes_of.get(change, 0) | 1 << lane
        self.free, self.lockless = lanes_of.get(Without.NETWORK, 0), lanes_of.get(Without.LOCKS, 0)
        for change, lanes in lanes_of.items():
            if isinstance(change, Scaled):
                self._scale(change, lanes)
            elif isinstance(change, Evened):
                self._even_out(change, lanes)

    def _add(self, lanes: int, paths: Mask, locations: Mask) -> np.void:
        if len(self.rows) == MOST_CHANGES:
            raise UsageError(f"more than the limit of {MOST_CHANGES} changes cannot be replayed together")
        bit = np.uint64(1 << len(self.rows))
        self.nodes[paths] |= bit
        self.locations[locations] |= bit
        self.rows = np.append(self.rows, np.array([(lanes, 0, 2**63, 1, 1, 0, 0, 0, 0)], CHANGE_ROW))
        row: np.void = self.rows[-1]
        return row

    def _scale(self, change: Scaled, lanes: int) -> None:
        row = self._add(
            lanes, _with_variants(self._run, change.paths), _locations_of(self._run, change.ranks)
        )
        row["factor"] = change.factor
        row["last_factor"] = change.factor if change.last_factor is None else change.last_factor
        if change.span:
            row["from"], row["until"] = (round(max(time, 0) * self._ticks_per_second) for time in change.span)

    def _even_out(self, change: Evened, lanes: int) -> None:
        for sharing in _sharings(self._run, change):
            self.marks[sharing.marks] |= np.uint64(1 << len(self.rows) % MOST_CHANGES)
            row = self._add(lanes, sharing.paths, sharing.locations)
            stride = sharing.calls // MOST_STEPS + 1
            steps = sharing.calls // stride + 1
            row["stride"], row["steps"], row["first_step"] = stride, steps, len(self.sharers)
            self.sharers = np.append(self.sharers, np.full(steps, sharing.locations.sum()))


def batches(versions: Sequence[Sequence[Change]]) -> Iterator[Sequence[Sequence[Change]]]:
    """Divides versions into as few replays as their lanes and changes need."""
    first, rows = 0, dict[Change, int]()
    for number, version in enumerate(versions):
        own = {change: 3 if isinstance(change, Evened) else 1 for change in version}  # see _sharings
        if number > first and (number - first == MOST_LANES or sum((rows | own).values()) > MOST_CHANGES):
            yield versions[first:number]
            first, rows = number, {}
        rows |= own
    if versions:
        yield versions[first:]


def _with_variants(run: Run, paths: Mask) -> Mask:
    """A sleep between polls is left out, as the replay shortens it by itself."""
    sleeps = run.tree.where(lambda region: style_of(region)[0] == Style.SLEEP)
    polls = run.tree.where(lambda region: region.is_polling)
    has_polls = np.bincount(run.tree.parents[polls], minlength=len(run.tree)) > 0
    chosen: Mask = (paths | paths[run.tree.first_variants]) & ~(sleeps & has_polls[run.tree.parents])
    return chosen


def _locations_of(run: Run, ranks: Ints | None) -> Mask:
    chosen = np.full(run.rank_count, ranks is None)
    if ranks is not None:
        chosen[ranks] = True
    locations: Mask = chosen[run.system.location_ranks]
    return locations


def _sharings(run: Run, change: Evened) -> Iterator[_Sharing]:
    """Main threads share serial work, all threads parallel work, and streams kernels."""
    system, paths, chosen = run.system, _with_variants(run, change.paths), _locations_of(run, change.ranks)
    is_main = np.zeros(system.location_count, bool)
    is_main[time_budget(run).main_threads] = True
    is_stream = np.array(system.location_kinds) == "gpu"
    of_streams, of_threads = np.zeros((2, len(run.tree)), bool)
    has_work = np.zeros(system.location_count, bool)
    for slab in run.profile.slabs() if system.location_count > run.rank_count else ():
        here = slice(slab.locations.start, slab.locations.stop)
        works = (slab.values("time") > 0) & paths & chosen[here, None]
        of_streams |= works[is_stream[here]].any(axis=0)
        of_threads |= works[~is_stream[here] & ~is_main[here]].any(axis=0)
        has_work[here] = works.any(axis=1)
    steady = run.tree.where(lambda region: style_of(region)[0] in _STEADY_STYLES and not region.is_polling)
    for own, locations, candidates in (
        (paths & ~of_threads & ~of_streams, chosen & is_main, steady),
        (of_threads & ~of_streams, chosen & ~is_stream & (has_work | is_main), steady),
        (of_streams, is_stream & has_work, of_streams),
    ):
        if own.any() and locations.sum() > 1:
            yield _Sharing(own, locations, *_most_common_call(run, locations, candidates))


def _most_common_call(run: Run, locations: Mask, candidates: Mask) -> tuple[Mask, int]:
    """Of the call paths, and regions over all their paths, that these locations call equally often."""
    nodes, regions = np.flatnonzero(candidates), run.tree.region_table[1]
    if not len(nodes):
        return candidates, 0
    nodes = nodes[regions[nodes].argsort(kind="stable")]
    starts = np.flatnonzero(np.diff(regions[nodes], prepend=-1))
    fewest, most = np.full(len(nodes) + len(starts), np.inf), np.zeros(len(nodes) + len(starts))
    for slab in run.profile.slabs():
        if (here := locations[slab.locations.start : slab.locations.stop]).any():
            visits = slab.values("visits")[:, nodes][here]
            visits = np.hstack([visits, np.add.reduceat(visits, starts, axis=1)])
            fewest, most = np.minimum(fewest, visits.min(axis=0)), np.maximum(most, visits.max(axis=0))
    calls = most * (fewest == most)
    best = int(calls.argmax())
    if best < len(nodes):
        marks = np.arange(len(run.tree)) == nodes[best]
    else:
        marks = candidates & (regions == regions[nodes[starts[best - len(nodes)]]])
    return marks & bool(calls[best]), int(calls[best])
