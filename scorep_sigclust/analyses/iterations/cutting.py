"""Cuts every rank's log into iterations and into equal spans of time, and adds them up by cluster."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.analyses.iterations.changes import CHANGE_ROW, find_changes
from scorep_sigclust.analyses.iterations.log import WAIT_SPAN_ROW, LogBlock, Logs
from scorep_sigclust.analyses.iterations.loop import Loop
from scorep_sigclust.analyses.iterations.sample import PathRoles
from scorep_sigclust.analyses.iterations.uses import BAND_COUNT, IO, MPI, USEFUL, PathUses
from scorep_sigclust.model.arrays import Ints, Mask, Rows
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.waiting import Waiting, WaitKind
from scorep_sigclust.native import _core
from scorep_sigclust.plugin import Context
from scorep_sigclust.records import dataclass

MAX_GROUPS = 64
TIME_BINS = 960  # of the window
# The last axis of the sums begins with the bands. Waiting is a part of MPI, and WHOLE is without pauses.
WAITING = 3
WHOLE = 4
PAUSED = 5
_CELLS_AT_ONCE = 1 << 18
_IS_FOR_RANKS = np.array([kind.is_for_ranks for kind in WaitKind])


@dataclass(eq=False)
class Sums:
    """Ticks summed over ranks. They are whole numbers, so the order of adding does not matter.

    A group is one of the largest clusters, or all the other clusters together.
    """

    over_time: Ints  # [groups, TIME_BINS, USEFUL to WAITING]
    logged: Ints  # per group, its ranks that have a log
    looping: Ints  # per group, its ranks that run the loop; the rest is about those
    by_group: Ints  # [groups, bins, USEFUL to PAUSED]
    max_useful: Ints  # [groups, bins]: of one rank
    starts: Ints  # per group, from the run's first event to the loop
    by_column: Ints  # [bins, columns]
    changes: Rows

    @classmethod
    def empty(cls, groups: int, bins: int, columns: int) -> Sums:
        """Return sums of 0."""
        return cls(
            over_time=np.zeros((groups, TIME_BINS, BAND_COUNT), np.int64),
            logged=np.zeros(groups, np.int64),
            looping=np.zeros(groups, np.int64),
            by_group=np.zeros((groups, bins, PAUSED + 1), np.int64),
            max_useful=np.zeros((groups, bins), np.int64),
            starts=np.zeros(groups, np.int64),
            by_column=np.zeros((bins, columns), np.int64),
            changes=np.empty(0, CHANGE_ROW),
        )

    def merged(self, other: Sums) -> Sums:
        """Add the other sums to these, and return these."""
        self.over_time += other.over_time
        self.logged += other.logged
        self.looping += other.looping
        self.by_group += other.by_group
        self.starts += other.starts
        self.by_column += other.by_column
        np.maximum(self.max_useful, other.max_useful, out=self.max_useful)
        self.changes = np.concatenate([self.changes, other.changes])
        return self


class Cutter:
    """Adds up one block of logs when called, which may be in a worker."""

    def __init__(
        self,
        result: Result,
        logs: Logs,
        roles: PathRoles,
        loop: Loop | None,
        waiting: Waiting | None,
        is_whole: Mask,
    ) -> None:
        run = result.run
        self.loop = loop
        self.waiting = waiting
        self.is_whole = is_whole  # per rank; one that a plan has filtered lacks the paths of the loop
        self.uses = PathUses(run, roles, loop)
        self.clock_shifts = waiting.clock_shifts if waiting else np.zeros(run.rank_count)
        self.first_tick = logs.first_tick
        self.ticks_per_second = logs.ticks_per_second
        self.start, end = logs.window
        self.width = max(_divided_up(end - self.start, TIME_BINS), 1)  # ticks in a span of time
        self.used_bins = max(_divided_up(end - self.start, self.width), 1)

        by_size = sorted(result.clusters, key=lambda cluster: -len(cluster.ranks))
        self.clusters = sorted(cluster.id for cluster in by_size[:MAX_GROUPS])
        places = np.full(len(by_size), len(self.clusters))
        places[self.clusters] = np.arange(len(self.clusters))
        self.groups = places[result.labels]
        self.group_count = int(places.max()) + 1

    def add_up(self, logs: Logs, context: Context) -> Sums:
        """Cut all logs, in parallel, and return their sums."""
        sizes = [block.size for block in logs.blocks]
        return context.engine.reduce(self, logs.blocks, Sums.merged, sizes, "cutting into iterations")

    def __call__(self, block: LogBlock) -> Sums:
        """Return the sums of one block."""
        assert block.paths is not None
        loop = self.loop
        bins = loop.bins if loop else 0
        columns = len(self.uses.column_bands)
        sums = Sums.empty(self.group_count, bins, columns)
        uses = self.uses.of_block(block.paths)
        threads_at_once = max(_CELLS_AT_ONCE // max(bins * columns, 1), 1)
        for rows, threads in block.pieces(threads_at_once):
            logs = rows, threads, uses
            ranks = threads["rank"].astype(np.int64)
            groups = self.groups[ranks]
            _core.sum_over_time(logs, groups, self.start, self.width, TIME_BINS, sums.over_time)
            sums.logged += np.bincount(groups, minlength=self.group_count)

            looping = np.zeros(len(ranks), bool)
            edges = np.zeros((len(ranks), bins + 1), np.int64)
            ticks = np.zeros((len(ranks), bins, columns), np.int64)
            if loop:
                _core.cut_iterations(logs, loop.count, loop.stride, loop.is_named, looping, edges, ticks)
            looping &= self.is_whole[ranks]
            edge_rows = np.where(looping, np.arange(len(ranks)), -1)
            over_time, waits = self._waiting(threads, edge_rows, edges)
            over_time_in_io, waits_in_io = self._waiting(threads, edge_rows, edges, self.uses.io)
            _add_waiting(sums.over_time, over_time, over_time_in_io)
            if looping.any():
                own = slice(None) if looping.all() else looping
                self._add_iterations(sums, ranks[own], edges[own], ticks[own], waits[own], waits_in_io[own])
        return sums

    def _waiting(
        self, threads: Rows, edge_rows: Ints, edges: Ints, paths: Mask | None = None
    ) -> tuple[Ints, Ints]:
        """Return the waiting for other ranks, as [groups, TIME_BINS] and between each thread's edges.

        With `paths`, only the waiting in those counts.
        """
        over_time = np.zeros((self.group_count, TIME_BINS), np.int64)
        by_bin = np.zeros((len(threads), edges.shape[1] - 1), np.int64)
        if not self.waiting or (paths is not None and not paths.any()):
            return over_time, by_bin
        moments = np.tile(self.start + np.arange(TIME_BINS + 1) * self.width, (self.group_count, 1))
        groups = self.groups[threads["rank"]]
        shifts = self.clock_shifts[threads["rank"]]
        for places, rows in self.waiting.blocks(threads["location"].astype(np.int64)):
            spans = np.empty(len(rows), WAIT_SPAN_ROW)
            for name in ("start", "end"):
                spans[name] = np.rint((rows[name] + shifts[places]) * self.ticks_per_second)
                spans[name] += self.first_tick
            spans["ticks"] = np.rint(rows["seconds"] * self.ticks_per_second) * _IS_FOR_RANKS[rows["kind"]]
            if paths is not None:
                spans["ticks"] *= paths[rows["path"]]
            for owners, bounds, totals in ((groups, moments, over_time), (edge_rows, edges, by_bin)):
                if totals.size:
                    spans["owner"] = owners[places]
                    _core.spread_waits(spans, len(totals), bounds, totals)
        return over_time, by_bin

    def _add_iterations(
        self, sums: Sums, ranks: Ints, edges: Ints, ticks: Ints, waits: Ints, waits_in_io: Ints
    ) -> None:
        """Add the bins of ranks that run the loop to `sums`, and look for changes in them."""
        assert self.loop
        parts = np.zeros((*ticks.shape[:2], PAUSED + 1), np.int64)
        for band in (USEFUL, MPI, IO):
            parts[..., band] = ticks @ (self.uses.column_bands == band).astype(np.int64)
        parts[..., PAUSED] = ticks[..., self.uses.pause_column]
        parts[..., WHOLE] = np.diff(edges) - parts[..., PAUSED]
        # A wait does not say whether it lay in a pause.
        is_paused = parts[..., PAUSED] > 0
        if is_paused.any():
            waits_in_io = np.minimum(waits_in_io, parts[..., IO])
            waits = np.where(is_paused, np.minimum(waits, parts[..., MPI] + waits_in_io), waits)
        _add_waiting(parts, waits, waits_in_io)
        groups = self.groups[ranks]
        for group in np.unique(groups).tolist():
            own = groups == group
            sums.looping[group] += own.sum()
            sums.by_group[group] += parts[own].sum(axis=0)
            sums.starts[group] += (edges[own, 0] - self.first_tick).sum()
            sums.max_useful[group] = np.maximum(sums.max_useful[group], parts[own, :, USEFUL].max(axis=0))
        sums.by_column += ticks.sum(axis=0)
        paths = self.uses.useful_paths
        lengths = parts[..., WHOLE].sum(axis=1)
        found = find_changes(ticks[..., : len(paths)], edges, lengths, ranks, paths, self.loop)
        sums.changes = np.concatenate([sums.changes, found])


def _add_waiting(parts: Ints, waits: Ints, waits_in_io: Ints) -> None:
    """Add the waiting. Waiting for a late rank in a collective file call moves from I/O to MPI."""
    parts[..., WAITING] += waits
    parts[..., MPI] += waits_in_io
    parts[..., IO] -= waits_in_io


def _divided_up(number: int, divisor: int) -> int:
    return (number + divisor - 1) // divisor
