"""The values that ranks are compared on, held in memory within a fixed budget."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.model.definitions import Array
from scorep_sigclust.model.run import Run

TIME_CELLS = 1 << 25  # 128 MiB of float32
BLOCK_CELLS = 1 << 19  # what one step of a calculation copies out of a table
LUMPED = -1


@dataclass(frozen=True, eq=False)
class Table:
    """One quantity as [rows, ranks]. A row is a call path, or the sum of those that did not fit."""

    values: Array
    paths: Array  # per row; LUMPED for the sum

    def blocks(self, ranks: Array) -> Iterator[tuple[slice, Array]]:
        """Copies of the values of these ranks, a few rows at a time."""
        step = max(1, BLOCK_CELLS // len(ranks))
        for start in range(0, len(self.paths), step):
            rows = slice(start, start + step)
            yield rows, self.values[rows].take(ranks, axis=1)

    def distances(self, ranks: Array, point: Array) -> Array:
        """From each of these ranks to a point: the sum of absolute differences over the rows."""
        total = np.zeros(len(ranks))
        for rows, block in self.blocks(ranks):
            block -= point[rows, None]
            total += np.abs(block, out=block).sum(axis=0)
        return total


@dataclass(frozen=True, eq=False)
class UsefulTimes(Table):
    totals: Array  # per rank, in float64


def useful_times(run: Run) -> UsefulTimes:
    if "useful times" not in run.cache:
        run.cache["useful times"] = _read_useful_times(run)
    times: UsefulTimes = run.cache["useful times"]
    return times


def _read_useful_times(run: Run) -> UsefulTimes:
    paths = np.flatnonzero(run.tree.useful & run.profile.used_paths["time"])
    room = max(2, TIME_CELLS // run.rank_count)
    lumping = len(paths) > room
    if lumping:
        weights = sum(run.useful_time(slab).sum(axis=0) for slab in run.profile.slabs())
        paths = np.sort(np.argsort(-np.asarray(weights), kind="stable")[: room - 1])
    values = np.empty((len(paths) + lumping, run.rank_count), np.float32)
    totals = np.empty(run.rank_count)
    for slab in run.profile.slabs():
        ranks = slice(slab.ranks.start, slab.ranks.stop)
        useful = run.useful_time(slab)
        totals[ranks] = useful.sum(axis=1)
        kept = useful.take(paths, axis=1)
        values[: len(paths), ranks] = kept.T
        if lumping:
            values[-1, ranks] = totals[ranks] - kept.sum(axis=1)
    for rank in np.flatnonzero(~np.isfinite(totals))[:1]:
        raise InputError(f"{run.path}: a time of rank {rank} is not a finite number")
    return UsefulTimes(values, np.append(paths, LUMPED) if lumping else paths, totals)
