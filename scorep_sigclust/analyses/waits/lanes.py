"""Turns changed versions of a run into the tables of one replay.

A *version* is a list of changes, such as "this function takes half as long". One replay times up to 64
versions side by side, and each is a *lane* of it. A change becomes one or more rows. A row has a bit for
each lane that it applies in, and each location and call path has a bit for each row that applies to it.

Work is evened out step by step. A *step* lasts from one call of a marking path to the next.
"""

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

MOST_LANES = 64  # as in the C core
MOST_CHANGES = 64  # rows; likewise
ROWS_PER_EVENED = 3  # at most; see _sharings
_FOREVER = 2**63  # ticks
MOST_STEPS = 1 << 18  # of a longer run, several steps are evened out together
CHANGE_ROW = shared_row(
    "ChangeRow",
    [
        ("lanes", "u8"),
        ("from", "u8"),
        ("until", "u8"),
        ("factor", "f8"),
        ("last_factor", "f8"),
        ("stride", "u4"),
        ("steps", "u4"),
        ("first_step", "u4"),
        ("unused", "u4"),
    ],
)
# The calls that can end a step. How often the others are made depends on timing.
_STEADY_STYLES = (
    Style.SEND,
    Style.RECEIVE,
    Style.SENDRECV,
    Style.WAIT,
    Style.WAIT_ALL,
    Style.MEETING,
    Style.COMPLETE,
    Style.THREAD_BARRIER,
    Style.DEVICE_WAIT,
)


class _Sharing(NamedTuple):
    """Work that some locations share evenly, between the calls of some marking paths."""

    paths: Mask
    locations: Mask
    marks: Mask
    calls: int  # of the marking paths, on each of the locations


class Lanes:
    """The tables for some versions of a run."""

    def __init__(self, run: Run, ticks_per_second: int, versions: Sequence[Sequence[Change]]) -> None:
        self._run = run
        self._ticks_per_second = ticks_per_second
        self.count = len(versions)
        self.rows = np.zeros(0, CHANGE_ROW)
        # These three have a bit for each of `rows`.
        self.locations = np.zeros(run.system.location_count, np.uint64)
        self.nodes = np.zeros(len(run.tree), np.uint64)
        self.marks = np.zeros(len(run.tree), np.uint64)
        self.sharers = np.zeros(0, np.int64)  # per step of each row: how many locations share its work

        lanes_of: dict[Change, int] = {}
        for lane, version in enumerate(versions):
            for change in version:
                lanes_of[change] = lanes_of.get(change, 0) | (1 << lane)
        self.free = lanes_of.get(Without.NETWORK, 0)  # the lanes in which transfers take no time
        self.lockless = lanes_of.get(Without.LOCKS, 0)  # those in which nobody waits for a lock
        for change, lanes in lanes_of.items():
            if isinstance(change, Scaled):
                self._scale(change, lanes)
            elif isinstance(change, Evened):
                self._even_out(change, lanes)

    def _add_row(self, lanes: int, paths: Mask, locations: Mask, marks: Mask | None = None) -> np.void:
        """Add a row that changes nothing yet, and return it for the caller to fill in."""
        if len(self.rows) == MOST_CHANGES:
            raise UsageError(f"more than the limit of {MOST_CHANGES} changes cannot be replayed together")
        bit = np.uint64(1 << len(self.rows))
        self.nodes[paths] |= bit
        self.locations[locations] |= bit
        if marks is not None:
            self.marks[marks] |= bit
        self.rows = np.append(self.rows, np.zeros(1, CHANGE_ROW))
        row: np.void = self.rows[-1]
        row["lanes"] = lanes
        row["until"] = _FOREVER
        row["factor"] = 1
        row["last_factor"] = 1
        return row

    def _scale(self, change: Scaled, lanes: int) -> None:
        paths = _changed_paths(self._run, change.paths)
        row = self._add_row(lanes, paths, _locations_of(self._run, change.ranks))
        row["factor"] = change.factor
        row["last_factor"] = change.factor if change.last_factor is None else change.last_factor
        if change.span:
            start, end = change.span
            row["from"] = round(max(start, 0) * self._ticks_per_second)
            row["until"] = round(max(end, 0) * self._ticks_per_second)

    def _even_out(self, change: Evened, lanes: int) -> None:
        for sharing in _sharings(self._run, change):
            row = self._add_row(lanes, sharing.paths, sharing.locations, sharing.marks)
            calls_per_step = sharing.calls // MOST_STEPS + 1
            steps = sharing.calls // calls_per_step + 1
            row["stride"] = calls_per_step
            row["steps"] = steps
            row["first_step"] = len(self.sharers)
            self.sharers = np.append(self.sharers, np.full(steps, sharing.locations.sum()))


def batches(versions: Sequence[Sequence[Change]]) -> Iterator[Sequence[Sequence[Change]]]:
    """Divide versions into as few replays as the limits on lanes and rows allow."""
    batch: list[Sequence[Change]] = []
    changes: set[Change] = set()
    for version in versions:
        is_full = len(batch) == MOST_LANES or _most_rows(changes.union(version)) > MOST_CHANGES
        if batch and is_full:
            yield batch
            batch = []
            changes = set()
        batch.append(version)
        changes.update(version)
    if batch:
        yield batch


def _most_rows(changes: set[Change]) -> int:
    return sum(ROWS_PER_EVENED if isinstance(change, Evened) else 1 for change in changes)


def _changed_paths(run: Run, paths: Mask) -> Mask:
    """Return `paths` with their variants, which differ only in parameters.

    A sleep between polls is left out, as the replay shortens it by itself.
    """
    tree = run.tree
    sleeps = tree.where(lambda region: style_of(region)[0] == Style.SLEEP)
    polls = tree.where(lambda region: region.is_polling)
    has_polls = np.bincount(tree.parents[polls], minlength=len(tree)) > 0
    sleeps_between_polls = sleeps & has_polls[tree.parents]
    chosen: Mask = (paths | paths[tree.first_variants]) & ~sleeps_between_polls
    return chosen


def _locations_of(run: Run, ranks: Ints | None) -> Mask:
    """Mark the locations of some ranks. None means all ranks."""
    if ranks is None:
        return np.ones(run.system.location_count, bool)
    return np.isin(run.system.location_ranks, ranks)


def _sharings(run: Run, change: Evened) -> Iterator[_Sharing]:
    """Yield the sharings: of serial work by main threads, parallel work by all, and kernels by streams."""
    system = run.system
    paths = _changed_paths(run, change.paths)
    chosen = _locations_of(run, change.ranks)
    is_main = np.zeros(system.location_count, bool)
    is_main[time_budget(run).main_threads] = True
    is_stream = np.array(system.location_kinds) == "gpu"

    of_streams = np.zeros(len(run.tree), bool)  # the paths that some stream runs
    of_workers = np.zeros(len(run.tree), bool)  # those that some thread other than a main one runs
    has_work = np.zeros(system.location_count, bool)
    if system.location_count > run.rank_count:
        for slab in run.profile.slabs():
            here = slice(slab.locations.start, slab.locations.stop)
            works = (slab.values("time") > 0) & paths & chosen[here, None]
            of_streams |= works[is_stream[here]].any(axis=0)
            of_workers |= works[~is_stream[here] & ~is_main[here]].any(axis=0)
            has_work[here] = works.any(axis=1)

    steady = run.tree.where(lambda region: style_of(region)[0] in _STEADY_STYLES and not region.is_polling)
    serial = (paths & ~of_workers & ~of_streams, chosen & is_main, steady)
    parallel = (of_workers & ~of_streams, chosen & ~is_stream & (has_work | is_main), steady)
    kernels = (of_streams, is_stream & has_work, of_streams)
    for work, locations, possible_marks in (serial, parallel, kernels):
        if work.any() and locations.sum() > 1:
            marks, calls = _most_common_call(run, locations, possible_marks)
            yield _Sharing(work, locations, marks, calls)


def _most_common_call(run: Run, locations: Mask, candidates: Mask) -> tuple[Mask, int]:
    """Return the paths of the most frequent call that all `locations` make equally often, and that count.

    A call is either one of the candidate paths, or one region over all its candidate paths.
    """
    nodes = np.flatnonzero(candidates)
    if not len(nodes):
        return candidates, 0
    regions = run.tree.region_table[1]
    nodes = nodes[regions[nodes].argsort(kind="stable")]
    region_starts = np.flatnonzero(np.diff(regions[nodes], prepend=-1))

    # These have a place for each path, and then one for each region.
    fewest = np.full(len(nodes) + len(region_starts), np.inf)
    most = np.zeros(len(fewest))
    for slab in run.profile.slabs():
        here = locations[slab.locations.start : slab.locations.stop]
        if here.any():
            visits = slab.values("visits")[:, nodes][here]
            visits = np.hstack([visits, np.add.reduceat(visits, region_starts, axis=1)])
            fewest = np.minimum(fewest, visits.min(axis=0))
            most = np.maximum(most, visits.max(axis=0))

    calls = most * (fewest == most)
    best = int(calls.argmax())
    if not calls[best]:
        return np.zeros(len(run.tree), bool), 0
    if best < len(nodes):
        return np.arange(len(run.tree)) == nodes[best], int(calls[best])
    best_region = regions[nodes[region_starts[best - len(nodes)]]]
    return candidates & (regions == best_region), int(calls[best])
