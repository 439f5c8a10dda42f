"""Cuts every rank's log into iterations and into equal spans of time, and adds them up by cluster."""

from __future__ import annotations

from itertools import islice

import numpy as np

from scorep_sigclust.analyses.iterations.changes import CHANGE_ROW, find_changes
from scorep_sigclust.analyses.iterations.log import (
    MARK,
    USE_ROW,
    WAIT_SPAN_ROW,
    Log,
    LogBlock,
    Logs,
    stride_of,
)
from scorep_sigclust.analyses.iterations.loop import Loop, Marker
from scorep_sigclust.model.arrays import Floats, Ints, Mask, Rows
from scorep_sigclust.model.budget import mpi_paths
from scorep_sigclust.model.edges import Edges
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.waiting import Waiting, WaitKind
from scorep_sigclust.native import _core
from scorep_sigclust.plugin import Context
from scorep_sigclust.records import dataclass

MOST_GROUPS, TIME_BINS = 64, 240
USEFUL, MPI, IO, WAITING, WHOLE = range(5)  # the last axis of the sums; waiting is a part of MPI
_MOST_USEFUL, _MOST_MPI, _MOST_CELLS, _NO_BAND = 24, 8, 1 << 20, 255
_IS_FOR_RANKS = ~np.isin(
    range(len(WaitKind)), [WaitKind.IMPLICIT_THREAD_BARRIER, WaitKind.EXPLICIT_THREAD_BARRIER]
)


@dataclass(eq=False)
class Sums:
    """Ticks. Whole numbers add up alike in any order. A group is a cluster, or the pool of the smallest."""

    over_time: Ints  # [groups, TIME_BINS, USEFUL to WAITING]
    logged: Ints  # per group, its ranks that have a log
    looping: Ints  # per group, its ranks that run the loop; the rest is about those
    by_group: Ints  # [groups, bins, USEFUL to WHOLE]
    most_useful: Ints  # [groups, bins]: of one rank
    starts: Ints  # per group, from the run's first event to the loop
    by_column: Ints  # [bins, columns]
    changes: Rows

    @classmethod
    def empty(cls, groups: int, bins: int, columns: int) -> Sums:
        def zeros(*shape: int) -> Ints:
            return np.zeros(shape, np.int64)

        per_bin = zeros(groups, bins, WHOLE + 1), zeros(groups, bins), zeros(groups), zeros(bins, columns)
        return cls(
            zeros(groups, TIME_BINS, WHOLE), zeros(groups), zeros(groups), *per_bin, np.empty(0, CHANGE_ROW)
        )

    def merged(self, other: Sums) -> Sums:
        for name in ("over_time", "logged", "looping", "by_group", "starts", "by_column"):
            getattr(self, name).__iadd__(getattr(other, name))
        np.maximum(self.most_useful, other.most_useful, out=self.most_useful)
        self.changes = np.concatenate([self.changes, other.changes])
        return self


class Splitter:
    """The costliest paths have a column each, a rank's own work first. Four more take the rest."""

    def __init__(self, result: Result, logs: Logs, loop: Loop | None, waiting: Waiting | None) -> None:
        run, self.loop, self.waiting = result.run, loop, waiting
        self.clock_shifts = waiting.clock_shifts if waiting else np.zeros(run.rank_count)
        by_size = sorted(result.clusters, key=lambda cluster: -len(cluster.ranks))
        self.clusters = sorted(cluster.id for cluster in by_size[:MOST_GROUPS])
        places = np.full(len(by_size), len(self.clusters))
        places[self.clusters] = np.arange(len(self.clusters))
        self.groups, self.group_count = places[result.labels], int(places.max()) + 1
        self.first_tick, self.ticks_per_second = logs.first_tick, logs.ticks_per_second
        self.width = (logs.last_tick - logs.first_tick) // TIME_BINS + 1

        useful, mpi, self.io = run.tree.useful, mpi_paths(run), io_paths(run)
        longest = _longest_times(run) if loop else np.zeros(len(run.tree))
        self.useful_paths = _costliest(longest * run.tree.own_work, _MOST_USEFUL)
        in_mpi = (mpi | self.io) & ~run.tree.own_work
        self.paths = np.concatenate([self.useful_paths, _costliest(longest * in_mpi, _MOST_MPI)])
        self.uses = np.zeros(len(run.tree), USE_ROW)
        self.uses["band"] = np.select([useful, mpi, self.io], [USEFUL, MPI, IO], _NO_BAND)
        self.uses["column"] = len(self.paths) + self.uses["band"].clip(max=IO + 1)
        self.uses["column"][self.paths] = np.arange(len(self.paths))
        self.uses["column"] = self.uses["column"][run.tree.first_variants]
        self.uses["around"] = loop.around if loop else False
        self.column_bands = np.concatenate([self.uses["band"][self.paths], [USEFUL, MPI, IO, _NO_BAND]])

        # An artificial root's own time is the program's only inside the window, and only without `main`.
        edges = Edges(run.tree)
        self.inits, self.finalizes = edges.inits, edges.finalizes
        self.bands_outside = self.uses
        if run.tree.regions[0].role == "artificial":
            self.bands_outside = self.uses.copy()
            self.bands_outside["band"][0] = _NO_BAND
        self.bands_inside = self.bands_outside if edges.has_main() else self.uses

    def add_up(self, logs: Logs, context: Context) -> Sums:
        sizes = [block.size for block in logs.blocks]
        return context.engine.reduce(self, logs.blocks, Sums.merged, sizes, "cutting into iterations")

    def __call__(self, block: LogBlock) -> Sums:
        assert block.paths is not None
        bins, columns = self.loop.bins if self.loop else 0, len(self.column_bands)
        sums, uses = Sums.empty(self.group_count, bins, columns), self.uses[block.paths]
        inside, outside = self.bands_inside[block.paths], self.bands_outside[block.paths]
        markers = dict[bytes, tuple[int, Marker] | None]()
        logs, most = block.logs(), min(max(_MOST_CELLS // max(bins * columns, 1), 1), len(block.entries))
        for _ in range(0, len(block.entries), most):
            logged, looping = list[int](), list[int]()
            edges, ticks = np.zeros((most, bins + 1), np.int64), np.zeros((most, bins, columns), np.int64)
            for log in islice(logs, most):
                place = len(looping)
                self._add_over_time(log, block.paths, inside, outside, sums.over_time[self.groups[log.rank]])
                logged.append(log.rank)
                if self.loop and (key := log.counts.tobytes()) not in markers:
                    markers[key] = _own_marker(log, block.paths, self.loop)
                if self.loop and (own := markers[key]):
                    cut = own[0], own[1].ends, own[1].repeats * self.loop.stride
                    if _core.pace_split(log.rows, log.origin, uses, *cut, edges[place], ticks[place]):
                        looping.append(log.rank)
            sums.logged += np.bincount(self.groups[logged], minlength=self.group_count)
            edges, ticks = edges[: len(looping)], ticks[: len(looping)]
            whose = np.array(logged), np.array(looping, int), edges
            waited, waits = self._waited(*whose)
            waited_in_io, waits_in_io = self._waited(*whose, self.io)
            _add_waiting(sums.over_time, waited, waited_in_io)
            if looping:
                self._add(sums, np.array(looping), edges, ticks, waits, waits_in_io)
        return sums

    def _add_over_time(self, log: Log, paths: Ints, inside: Rows, outside: Rows, over_time: Ints) -> None:
        """Add a rank's time to the timeline. `inside` and `outside` the window, paths have other bands."""
        parts = [(log.rows, inside)]
        if self.bands_inside is not self.bands_outside:
            row_paths = paths[log.rows["path"] & (MARK - 1)]
            start = np.flatnonzero(self.inits[row_paths]).max(initial=0)
            end = np.flatnonzero(self.finalizes[row_paths]).min(initial=len(row_paths))
            before, within, after = np.split(log.rows, [start, max(start, end)])
            parts = [(before, outside), (within, inside), (after, outside)]
        origin = log.origin
        for rows, uses in parts:
            _core.pace_over_time(rows, origin, uses, self.first_tick, self.width, WHOLE, over_time)
            origin += int(rows["ticks"].sum())

    def _waited(
        self, ranks: Ints, looping: Ints, edges: Ints, paths: Mask | None = None
    ) -> tuple[Ints, Ints]:
        """The waiting for other ranks, as [groups, TIME_BINS], and between the edges of each looping rank.

        With `paths`, only the waiting in those counts.
        """
        moments = np.tile(self.first_tick + np.arange(TIME_BINS + 1) * self.width, (self.group_count, 1))
        over_time = np.zeros((self.group_count, TIME_BINS), np.int64)
        by_bin = np.zeros((len(looping), edges.shape[1] - 1), np.int64)
        if not (waiting := self.waiting) or (paths is not None and not paths.any()):
            return over_time, by_bin
        rows_of_edges = np.full(len(ranks), -1)
        rows_of_edges[ranks.searchsorted(looping)] = np.arange(len(looping))
        for places, rows in waiting.blocks(waiting.masters[ranks]):
            spans, shifts = np.empty(len(rows), WAIT_SPAN_ROW), self.clock_shifts[ranks[places]]
            for name in ("start", "end"):
                spans[name] = np.rint((rows[name] + shifts) * self.ticks_per_second)
                spans[name] += self.first_tick
            spans["ticks"] = np.rint(rows["seconds"] * self.ticks_per_second) * _IS_FOR_RANKS[rows["kind"]]
            if paths is not None:
                spans["ticks"] *= paths[rows["path"]]
            for owners, bounds, sums in (
                (self.groups[ranks], moments, over_time),
                (rows_of_edges, edges, by_bin),
            ):
                if sums.size:
                    spans["owner"] = owners[places]
                    _core.pace_spread(spans, len(sums), bounds, sums)
        return over_time, by_bin

    def _add(self, sums: Sums, ranks: Ints, edges: Ints, ticks: Ints, waits: Ints, waits_in_io: Ints) -> None:
        assert self.loop
        parts = np.zeros((*ticks.shape[:2], WHOLE + 1), np.int64)
        for band in (USEFUL, MPI, IO):
            parts[..., band] = ticks @ (self.column_bands == band).astype(np.int64)
        _add_waiting(parts, waits, waits_in_io)
        parts[..., WHOLE] = np.diff(edges)
        groups = self.groups[ranks]
        for group in np.unique(groups).tolist():
            own = groups == group
            sums.looping[group] += own.sum()
            sums.by_group[group] += parts[own].sum(axis=0)
            sums.starts[group] += (edges[own, 0] - self.first_tick).sum()
            sums.most_useful[group] = np.maximum(sums.most_useful[group], parts[own, :, USEFUL].max(axis=0))
        sums.by_column += ticks.sum(axis=0)
        useful = ticks[..., : len(self.useful_paths)]
        found = find_changes(useful, edges, ranks, self.useful_paths, self.loop)
        sums.changes = np.concatenate([sums.changes, found])


def _add_waiting(parts: Ints, waits: Ints, waits_in_io: Ints) -> None:
    """Waiting for a late rank in a collective file call is MPI time, and no I/O."""
    parts[..., WAITING] += waits
    parts[..., MPI] += waits_in_io
    parts[..., IO] -= waits_in_io


def _longest_times(run: Run) -> Floats:
    longest = np.zeros(len(run.tree))
    for slab in run.window.slabs():
        np.maximum(longest, slab.values("time")[slab.first_rows].max(axis=0), out=longest)
    return longest


def _costliest(seconds: Floats, most: int) -> Ints:
    paths = np.argsort(-seconds, kind="stable")[:most]
    used: Ints = paths[seconds[paths] > 0]
    return used


def _own_marker(log: Log, paths: Ints, loop: Loop) -> tuple[int, Marker] | None:
    """The first of the loop's markers that fits, or else the first path that occurs once per iteration."""
    occurred = {int(paths[path]): (path, count) for path, count in log.counts.tolist()}
    others = (Marker(path) for path in occurred if not loop.around[path])
    for marker in (*loop.markers, *others):
        path, count = occurred.get(marker.path, (0, 0))
        if count == marker.repeats * loop.count:
            return path, marker
    # A rank with other partners makes the same call more or less often, or another call.
    by_count = sorted(
        (path for path in occurred if not loop.around[path]), key=lambda path: occurred[path][1]
    )
    for marker in (*loop.markers, *map(Marker, by_count)):
        path, count = occurred.get(marker.path, (0, 0))
        repeats, rest = divmod(count, loop.count)
        if repeats and not rest and not repeats * loop.stride % stride_of(count):
            return path, Marker(marker.path, repeats, marker.ends and stride_of(count) == 1)
    return None
