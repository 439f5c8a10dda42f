"""Hold the values that ranks are compared on in memory, within a fixed budget."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Floats, Ints, Numbers
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.result import Cluster
from scorep_sigclust.model.run import Run, once_per_run
from scorep_sigclust.records import dataclass

TIME_CELLS = 1 << 25  # for the useful times: 128 MiB of float32
SIDE_CELLS = 1 << 22  # for each other table
BLOCK_CELLS = 1 << 18  # what one step of a calculation copies out of a table
FEWEST_ROWS = 4  # a table has room for these, however many ranks there are
HUGE_GROUP = 1 << 15  # ranks; in a larger group, a sample shows what a sort of all would
LUMPED = -1  # in place of a call path: the sum of those that did not fit
_GOLDEN_RATIO = 0.6180339887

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
        """The row number that stands for the totals. It follows the last real row."""
        return len(self.paths)

    @cached_property
    def grand_total(self) -> float:
        """The sum over all ranks, to divide by: 1 if it is 0."""
        return float(self.totals.sum()) or 1.0

    def row(self, row: int) -> Floats:
        """Return a row's value for every rank. The row may be `total_row`."""
        return self.totals if row == self.total_row else self.values[row]

    def blocks(self, ranks: Ints) -> Iterator[tuple[slice, Floats]]:
        """Yield copies of the values of these ranks, a few rows at a time."""
        step = max(1, BLOCK_CELLS // len(ranks))
        for start in range(0, len(self.paths), step):
            rows = slice(start, start + step)
            yield rows, self.values[rows].take(ranks, axis=1)

    def per_row(self, ranks: Ints, summarise: Callable[[Floats], Floats]) -> Floats:
        """Return one figure per row, and a last one for the totals. `summarise` gets [rows, ranks]."""
        parts = [summarise(block) for _, block in self.blocks(ranks)]
        return np.concatenate([*parts, summarise(self.totals[None, ranks])])

    def distances(self, ranks: Ints, point: Floats) -> Floats:
        """Return each rank's distance to a point: the sum of absolute differences over the rows."""
        total = np.zeros(len(ranks))
        for rows, block in self.blocks(ranks):
            block -= point[rows, None]
            total += np.abs(block, out=block).sum(axis=0)
        return total


@once_per_run
def useful_times(run: Run) -> Table:
    """Read each rank's useful time per call path, inside the window."""
    paths = np.flatnonzero(run.tree.useful & run.window.used_paths("time"))
    table = read_table(run, run.useful_time, paths, _paths_that_fit(run, run.useful_time, paths, TIME_CELLS))
    broken = np.flatnonzero(~np.isfinite(table.totals))
    if len(broken):
        raise InputError(f"{run.path}: a time of rank {broken[0]} is not a finite number")
    return table


def side_table(run: Run, read: Reader, paths: Ints) -> Table:
    """Read a table of anything but the useful times, within the smaller budget."""
    return read_table(run, read, paths, _paths_that_fit(run, read, paths, SIDE_CELLS))


def _paths_that_fit(run: Run, read: Reader, paths: Ints, cells: int) -> Ints:
    """Return all of `paths` if they fit. Otherwise return the heaviest, leaving a row for the rest."""
    room = max(FEWEST_ROWS, cells // run.rank_count)
    if len(paths) <= room:
        return paths
    weights = np.zeros(len(run.tree))
    for slab in run.profile.slabs():
        weights += read(slab).sum(axis=0, dtype=np.float64)
    heaviest = np.argsort(-weights[paths], kind="stable")[: room - 1]
    return np.sort(paths[heaviest])


def read_table(run: Run, read: Reader, paths: Ints, kept: Ints) -> Table:
    """Read a row for each path in `kept`, and one for the rest of `paths`."""
    rest = paths[~np.isin(paths, kept)]
    row_paths = np.append(kept, LUMPED) if len(rest) else kept
    table = Table(np.empty((len(row_paths), run.rank_count), np.float32), row_paths, np.zeros(run.rank_count))
    if not len(paths):
        return table
    for slab in run.profile.slabs():
        ranks = slice(slab.ranks.start, slab.ranks.stop)
        values = read(slab)
        own_rows = values.take(kept, axis=1)
        table.values[: len(kept), ranks] = own_rows.T
        if len(rest):
            lumped = values.take(rest, axis=1).sum(1, np.float64)
            table.values[-1, ranks] = lumped
            table.totals[ranks] = lumped
        table.totals[ranks] += own_rows.sum(axis=1, dtype=np.float64)
    return table


def evenly(ranks: Ints, count: int) -> Ints:
    """Return at most `count` of these ranks. The irrational step keeps a grid's period out of the sample."""
    if len(ranks) <= count:
        return ranks
    steps = np.arange(count)
    places = (steps + steps * _GOLDEN_RATIO % 1) * (len(ranks) / count)
    return ranks[np.unique(places.astype(np.int64))]


def labels_of(clusters: Sequence[Cluster]) -> Ints:
    """Return the index of each rank's cluster. The clusters hold every rank."""
    labels = np.empty(sum(len(cluster.ranks) for cluster in clusters), np.int64)
    for label, cluster in enumerate(clusters):
        labels[cluster.ranks] = label
    return labels
