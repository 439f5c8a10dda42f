"""Each run's values on the shared call tree, read in one pass."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.comparison.endings import cut_off_ranks
from scorep_sigclust.comparison.inputs import Input
from scorep_sigclust.comparison.matching import Match
from scorep_sigclust.comparison.resources import Resources, find_resources
from scorep_sigclust.comparison.roles import cluster_roles, counterparts, role_groups
from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Floats, Ints, Numbers
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.records import dataclass

_HELD_CELLS, _FEWEST_HELD = 1 << 22, 16
_HELD_SHARE = 0.001  # of the window


@dataclass(frozen=True, eq=False)
class Lineup:
    tree: CallTree
    sides: list[Side]
    groups: list[str]  # the roles
    held: Ints  # the costliest paths, which are compared one by one
    by_rank: bool  # whether all runs have equally many ranks, whose values in those paths are then held


class Side:
    """A rank's time in a path is that of its slowest thread if it is work, and else that of its master."""

    def __init__(
        self, source: Input, match: Match, number: int, resources: Resources, cut_off: list[int]
    ) -> None:
        self.resources, self.cut_off = resources, cut_off
        self.source, self.name, self.ranks = source, source.name, source.run.rank_count
        self.places, self.dissolved, self._tree = match.places[number], match.dissolved[number], match.tree
        self.cluster_seconds = self._folded(source.by_cluster("seconds"))
        self.cluster_roles = cluster_roles(source, match.tree, self.cluster_seconds)
        self.order: Ints = np.arange(self.ranks)  # its counterpart of each rank of the base run

    def _folded(self, values: Numbers, own_calls: bool = False) -> Numbers:
        """From [rows, own paths] to [rows, shared paths]. A dissolved function gives no visits."""
        paths = np.flatnonzero(~(self.source.run.tree.task_stubs | (self.dissolved & own_calls)))
        paths = paths[np.argsort(self.places[paths], kind="stable")]
        if len(paths) == len(self._tree) == values.shape[1] and (self.places == np.arange(len(paths))).all():
            return values
        shared, starts = np.unique(self.places[paths], return_index=True)
        folded = np.zeros((len(values), len(self._tree)))
        folded[:, shared] = np.add.reduceat(values[:, paths], starts, axis=1)
        return folded

    def read(self, groups: Ints, group_count: int, held: Ints) -> None:
        run, is_work = self.source.run, self._tree.own_work
        self.sizes = np.bincount(groups, minlength=group_count)
        labels = self.source.result.labels
        self.clusters = [np.unique(labels[groups == group]).tolist() for group in range(group_count)]
        # Sums over the ranks of each group, as [groups, paths].
        self.seconds, self.visits = np.zeros((2, group_count, len(is_work)))
        self.most, self.least = np.zeros(len(is_work)), np.full(len(is_work), np.inf)  # of any rank
        self.busiest_without = np.zeros(len(is_work))  # the most work that a thread has outside each path
        self.rank_seconds, self.rank_visits = np.zeros((2, self.ranks, len(held)), np.float32)
        self.busy, longest = np.zeros(self.ranks), 0.0
        self.rank_work = np.zeros(self.ranks)  # like `busy`, with flushes and each path's slowest thread
        self.all_threads = np.zeros(len(is_work))  # the sum over the threads of the mean rank
        for slab in run.window.slabs():
            here, time = slice(slab.ranks.start, slab.ranks.stop), self._folded(slab.values("time"))
            work = time.sum(axis=1, where=is_work)
            self.all_threads += time.sum(axis=0) / self.ranks
            self.busy[here] = np.maximum.reduceat(work, slab.first_rows)
            np.maximum(self.busiest_without, (work[:, None] - time).max(axis=0), out=self.busiest_without)
            longest = max(longest, float(time.sum(axis=1).max()))
            if len(time) > len(slab.ranks):
                time = np.where(is_work, np.maximum.reduceat(time, slab.first_rows), time[slab.first_rows])
            self.rank_work[here] = time.sum(axis=1, where=is_work | self._tree.flushes)
            visits = self._folded(slab.by_rank("visits"), own_calls=True)
            np.maximum(self.most, time.max(axis=0), out=self.most)
            np.minimum(self.least, time.min(axis=0), out=self.least)
            self.rank_seconds[here], self.rank_visits[here] = time[:, held], visits[:, held]
            for group in np.unique(groups[here]):
                members = (groups[here] == group)[:, None]
                self.seconds[group] += time.sum(axis=0, where=members)
                self.visits[group] += visits.sum(axis=0, where=members)
        self.window = float(self.source.efficiency.get("runtime", longest))
        if not self.window > 0:
            raise InputError(f"{self.name}: its window is empty, so it has no times to compare")

    @property
    def mean(self) -> Floats:
        """Per path, over all ranks."""
        means: Floats = self.seconds.sum(axis=0) / self.ranks
        return means

    @property
    def mean_visits(self) -> Floats:
        means: Floats = self.visits.sum(axis=0) / self.ranks
        return means

    @property
    def waited(self) -> Floats:
        """Per path, the seconds for which the mean rank waits in it. It needs a replay."""
        return np.minimum(self._per_path("waits") / self.ranks, self.mean)

    @property
    def caused(self) -> Floats:
        """Per path, the seconds for which it makes the mean thread wait. It needs a replay."""
        return self._per_path("causes") / self.resources.cores

    def _per_path(self, table: str) -> Floats:
        rows = self.source.result.tables[table].given
        return np.bincount(self.places[rows["path"]], rows["seconds"], len(self._tree)).astype(float)


def line_up(inputs: Sequence[Input], match: Match) -> Lineup:
    runs = [source.run for source in inputs]
    resources, cut_off = find_resources(inputs), cut_off_ranks(runs)
    sides = [
        Side(source, match, number, resources[number], cut_off[number])
        for number, source in enumerate(inputs)
    ]
    names = list(dict.fromkeys(role for side in sides for role in side.cluster_roles))
    roles = [
        np.array(list(map(names.index, side.cluster_roles)))[side.source.result.labels] for side in sides
    ]
    held, by_rank = _costliest(sides), len({side.ranks for side in sides}) == 1
    if by_rank:
        for side, own in zip(sides, roles, strict=True):
            side.order = counterparts(roles[0], own)
        groups, names = role_groups([own[side.order] for side, own in zip(sides, roles, strict=True)], names)
        roles = [groups[np.argsort(side.order)] for side in sides]
    for side, own in zip(sides, roles, strict=True):
        side.read(own, len(names), held if by_rank else held[:0])
    return Lineup(match.tree, sides, names, held, by_rank)


def _costliest(sides: list[Side]) -> Ints:
    seconds = np.concatenate([side.cluster_seconds for side in sides])
    peaks = seconds.max(axis=0)
    paths = np.argsort(-peaks, kind="stable")[: max(_FEWEST_HELD, _HELD_CELLS // sides[0].ranks)]
    return np.sort(paths[peaks[paths] >= _HELD_SHARE * sides[0].cluster_seconds.sum(axis=1).min()])
