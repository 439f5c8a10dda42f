"""The values that ranks are compared on, held in memory within a fixed budget."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Floats, Ints, Numbers
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.run import Run, once_per_run
from scorep_sigclust.records import dataclass

TIME_CELLS = 1 << 25  # 128 MiB of float32
SIDE_CELLS = 1 << 22  # for each other table
BLOCK_CELLS = 1 << 18  # what one step of a calculation copies out of a table
LUMPED = -1
CROWD = 1 << 15  # ranks; in a larger group, a sample shows what a sort of all would

Reader = Callable[[Slab], Numbers]
"""Gives a slab's values as [ranks, paths]."""


@dataclass(frozen=True, eq=False)
class Table:
    """One quantity as [rows, ranks]. A row is a call path, or the sum of those that did not fit."""

    values: Floats
    paths: Ints  # per row; LUMPED for the sum
    totals: Numbers  # per rank, over all paths

    @property
    def total_row(self) -> int:
        return len(self.paths)

    def row(self, row: int) -> Floats:
        return self.totals if row == self.total_row else self.values[row]

    def blocks(self, ranks: Ints) -> Iterator[tuple[slice, Floats]]:
        """Copies of the values of these ranks, a few rows at a time."""
        step = max(1, BLOCK_CELLS // len(ranks))
        for start in range(0, len(self.paths), step):
            rows = slice(start, start + step)
            yield rows, self.values[rows].take(ranks, axis=1)

    def per_row(self, ranks: Ints, summarise: Callable[[Floats], Floats]) -> Floats:
        """One figure per row and one for the totals. `summarise` gets [rows, ranks]."""
        parts = [summarise(block) for _, block in self.blocks(ranks)]
        return np.concatenate([*parts, summarise(self.totals[None, ranks])])

    def distances(self, ranks: Ints, point: Floats) -> Floats:
        """From each of these ranks to a point: the sum of absolute differences over the rows."""
        total = np.zeros(len(ranks))
        for rows, block in self.blocks(ranks):
            block -= point[rows, None]
            total += np.abs(block, out=block).sum(axis=0)
        return total


@once_per_run
def useful_times(run: Run) -> Table:
    paths = np.flatnonzero(run.tree.useful & run.window.used_paths("time"))
    table = read_table(run, run.useful_time, paths, fitting(run, run.useful_time, paths, TIME_CELLS))
    for rank in np.flatnonzero(~np.isfinite(table.totals))[:1]:
        raise InputError(f"{run.path}: a time of rank {rank} is not a finite number")
    return table


def side_table(run: Run, read: Reader, paths: Ints) -> Table:
    return read_table(run, read, paths, fitting(run, read, paths, SIDE_CELLS))


def fitting(run: Run, read: Reader, paths: Ints, cells: int) -> Ints:
    """All of `paths` if they fit; else the heaviest, leaving a row for the rest."""
    room = max(4, cells // run.rank_count)
    if len(paths) <= room:
        return paths
    weights = np.zeros(len(run.tree))
    for slab in run.profile.slabs():
        weights += read(slab).sum(axis=0, dtype=np.float64)
    return np.sort(paths[np.argsort(-weights[paths], kind="stable")[: room - 1]])


def read_table(run: Run, read: Reader, paths: Ints, kept: Ints) -> Table:
    """A row for each path in `kept`, and one for the rest of `paths`."""
    rest = paths[~np.isin(paths, kept)]
    row_paths = np.append(kept, LUMPED) if len(rest) else kept
    table = Table(np.empty((len(row_paths), run.rank_count), np.float32), row_paths, np.zeros(run.rank_count))
    for slab in run.profile.slabs() if len(paths) else ():
        ranks = slice(slab.ranks.start, slab.ranks.stop)
        values = read(slab)
        own_rows = values.take(kept, axis=1)
        table.values[: len(kept), ranks] = own_rows.T
        if len(rest):
            table.totals[ranks] = table.values[-1, ranks] = values.take(rest, axis=1).sum(1, np.float64)
        table.totals[ranks] += own_rows.sum(axis=1, dtype=np.float64)
    return table


def evenly(ranks: Ints, count: int) -> Ints:
    """At most `count` of these ranks. The irrational step keeps a grid's period out of the sample."""
    if len(ranks) <= count:
        return ranks
    places = (np.arange(count) + np.arange(count) * 0.6180339887 % 1) * (len(ranks) / count)
    return ranks[np.unique(places.astype(np.int64))]
