"""Compute the values of clusters.cubex: kept ranks as they are, and each cluster's others added up."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Numbers
from scorep_sigclust.model.classes import members
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.result import Cluster, Result
from scorep_sigclust.outputs.cube import names
from scorep_sigclust.outputs.cube.columns import Column, Columns
from scorep_sigclust.records import dataclass

_COMBINE = {"sum": np.add, "min": np.minimum, "max": np.maximum}


@dataclass(frozen=True, eq=False)
class Part:
    """A process of clusters.cubex: one kept rank with its locations, or all other ranks in one location."""

    cluster: Cluster
    ranks: Ints
    kept: bool
    locations: range


def _parts(result: Result) -> Iterator[Part]:
    """Yield each cluster's parts: its representative, its other kept ranks, and then the rest."""
    kept = np.zeros(result.run.rank_count, bool)
    kept[result.kept] = True
    start = 0
    for cluster in result.clusters:
        kept_ranks = cluster.ranks[kept[cluster.ranks]].tolist()
        for rank in sorted(kept_ranks, key=lambda rank: rank != cluster.representative):
            count = len(result.run.system.locations_of(rank))
            yield Part(cluster, np.array([rank]), True, range(start, start + count))
            start += count
        if len(kept_ranks) < len(cluster.ranks):
            yield Part(cluster, cluster.ranks[~kept[cluster.ranks]], False, range(start, start + 1))
            start += 1


class ClusterSums:
    """Adds the run's values up by part, slab by slab, and measures the representatives' error."""

    def __init__(self, result: Result, columns: Columns) -> None:
        self._run = result.run
        self._labels = result.labels
        self.columns = columns
        system = result.run.system
        self.parts = list(_parts(result))
        # The location in the file that each rank, and each location of the run, is added to.
        self._rank_targets = np.empty(system.rank_count, np.int64)
        self._targets = np.empty(system.location_count, np.int64)
        for part in self.parts:
            self._rank_targets[part.ranks] = part.locations.start
        self._targets[:] = self._rank_targets[system.location_ranks]
        for part in self.parts:
            if part.kept:
                self._targets[system.locations_of(part.ranks[0])] = part.locations

        shape = (self.parts[-1].locations.stop, len(result.run.tree))
        self.values = {column.metric.name: _neutral(column, shape) for column in columns}
        """Exclusive values by metric, as [locations of the parts, paths]."""
        for name in (names.USEFUL_TIME, names.USEFUL_TIME_ERROR, names.TIME_ERROR, names.WINDOW_TIME):
            self.values[name] = np.zeros(shape)
        self._representative_times = self._read_representative_times(result.representatives)

    @classmethod
    def of(cls, result: Result, columns: Columns) -> ClusterSums:
        """Compute the sums in a pass of their own."""
        sums = cls(result, columns)
        for slab in result.run.profile.slabs():
            for column, values in columns.exclusive(slab):
                sums.add(slab, column, values)
        return sums

    def add(self, slab: Slab, column: Column, values: Numbers) -> None:
        """Add a column's exclusive `values` for one slab."""
        targets = self._targets[slab.locations.start : slab.locations.stop]
        _combine_rows(self.values[column.metric.name], targets, values, _COMBINE[column.metric.combine])
        if column.metric.name == "time":
            # The times are at hand, so the slab need not compute them again.
            with_time = replace(slab, values=lambda name: values if name == "time" else slab.values(name))
            self._add_times(with_time, targets)

    def _add_times(self, slab: Slab, targets: Ints) -> None:
        """Add the time and the useful time in the window, and the errors of both."""
        time = self._run.window.of(slab).values("time")
        _combine_rows(self.values[names.WINDOW_TIME], targets, time, np.add)
        self._add_error(names.TIME_ERROR, slab, replace(slab, values=lambda _: time).by_rank("time"))
        useful = self._run.window.useful(slab)
        _combine_rows(self.values[names.USEFUL_TIME], targets, useful, np.add)
        useful_by_rank = replace(slab, values=lambda _: useful).by_rank(names.USEFUL_TIME)
        self._add_error(names.USEFUL_TIME_ERROR, slab, useful_by_rank)

    def _add_error(self, name: str, slab: Slab, by_rank: Numbers) -> None:
        """Add how far each rank's values are from those of its representative."""
        ranks = slice(slab.ranks.start, slab.ranks.stop)
        errors = self._representative_times[name][self._labels[ranks]]
        errors -= by_rank
        np.abs(errors, out=errors)
        _combine_rows(self.values[name], self._rank_targets[ranks], errors, np.add)

    def _read_representative_times(self, ranks: Ints) -> dict[str, Floats]:
        """Return the times that each error is measured from. Read only the slabs with a representative."""
        time, useful = np.zeros((2, len(ranks), len(self._run.tree)))
        for slab in self._run.profile.slabs():
            here = np.flatnonzero((ranks >= slab.ranks.start) & (ranks < slab.ranks.stop))
            if len(here):
                time[here] = self._run.window.of(slab).by_rank("time")[ranks[here] - slab.ranks.start]
                useful[here] = self._run.useful_time(slab)[ranks[here] - slab.ranks.start]
        return {names.TIME_ERROR: time, names.USEFUL_TIME_ERROR: useful}


def _neutral(column: Column, shape: tuple[int, int]) -> Numbers:
    """Return an array of the value that leaves the column's sum, minimum or maximum unchanged."""
    if column.metric.combine == "sum":
        return np.full(shape, 0, column.metric.dtype)
    return np.full(shape, np.inf if column.metric.combine == "min" else -np.inf)


def _combine_rows(totals: Numbers, targets: Ints, values: Numbers, combine: np.ufunc) -> None:
    """Combine row i of `values` into row `targets[i]` of `totals`."""
    distinct, groups = np.unique(targets, return_inverse=True)
    for target, rows in zip(distinct.tolist(), members(groups), strict=True):
        combine(totals[target], combine.reduce(values[rows], axis=0), out=totals[target])
