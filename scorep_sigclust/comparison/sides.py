"""Each run's values on the shared call tree, read in one pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scorep_sigclust.comparison.inputs import Input
from scorep_sigclust.comparison.matching import Match
from scorep_sigclust.comparison.roles import cluster_roles, counterparts, role_groups
from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Floats, Ints, Numbers
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.calltree import CallTree

_HELD_CELLS, _FEWEST_HELD = 1 << 22, 16
_HELD_SHARE = 0.001  # of the window


@dataclass(frozen=True, eq=False)
class Lineup:
    tree: CallTree
    sides: list[Side]
    groups: list[str]  # the roles
    held: Ints  # the paths whose values are held for each rank


class Side:
    """A rank's time in a path is that of its slowest thread if it is work, and else that of its master."""

    def __init__(self, source: Input, match: Match, number: int) -> None:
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
        run, useful = self.source.run, self._tree.useful
        self.sizes = np.bincount(groups, minlength=group_count)
        labels = self.source.result.labels
        self.clusters = [np.unique(labels[groups == group]).tolist() for group in range(group_count)]
        # Sums over the ranks of each group, as [groups, paths].
        self.seconds, self.visits = np.zeros((2, group_count, len(useful)))
        self.most, self.least = np.zeros(len(useful)), np.full(len(useful), np.inf)  # of any rank
        self.busiest_without = np.zeros(len(useful))  # the most work that a thread has outside each path
        self.rank_seconds, self.rank_visits = np.zeros((2, self.ranks, len(held)), np.float32)
        self.busy, longest = np.zeros(self.ranks), 0.0
        self.work = -float(time_budget(run).fork_join.sum())  # that lies in the own time of useful paths
        for slab in run.window.slabs():
            here, time = slice(slab.ranks.start, slab.ranks.stop), self._folded(slab.values("time"))
            work = time.sum(axis=1, where=useful)
            self.work += float(work.sum())
            self.busy[here] = np.maximum.reduceat(work, slab.first_rows)
            np.maximum(self.busiest_without, (work[:, None] - time).max(axis=0), out=self.busiest_without)
            longest = max(longest, float(time.sum(axis=1).max()))
            if len(time) > len(slab.ranks):
                time = np.where(useful, np.maximum.reduceat(time, slab.first_rows), time[slab.first_rows])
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


def share_out(left: float, stakes: Sequence[Floats], least: float) -> dict[int, float]:
    """Gives `left` seconds to the paths with the largest stakes, by each kind of stake in turn."""
    shares: dict[int, float] = {}
    for own in stakes:
        for path in np.argsort(-own, kind="stable").tolist():
            if own[path] < least:
                break
            more = max(min(left, float(own[path]) - shares.get(path, 0.0)), 0.0)
            if more >= least or path in shares:
                shares[path], left = shares.get(path, 0.0) + more, left - more
    return shares


def line_up(inputs: Sequence[Input], match: Match) -> Lineup:
    sides = [Side(source, match, number) for number, source in enumerate(inputs)]
    names = list(dict.fromkeys(role for side in sides for role in side.cluster_roles))
    roles = [
        np.array(list(map(names.index, side.cluster_roles)))[side.source.result.labels] for side in sides
    ]
    held: Ints = np.zeros(0, np.int64)
    if len({side.ranks for side in sides}) == 1:
        for side, own in zip(sides, roles, strict=True):
            side.order = counterparts(roles[0], own)
        groups, names = role_groups([own[side.order] for side, own in zip(sides, roles, strict=True)], names)
        roles = [groups[np.argsort(side.order)] for side in sides]
        held = _costliest(sides)
    for side, own in zip(sides, roles, strict=True):
        side.read(own, len(names), held)
    return Lineup(match.tree, sides, names, held)


def _costliest(sides: list[Side]) -> Ints:
    seconds = np.concatenate([side.cluster_seconds for side in sides])
    peaks = seconds.max(axis=0)
    paths = np.argsort(-peaks, kind="stable")[: max(_FEWEST_HELD, _HELD_CELLS // sides[0].ranks)]
    return np.sort(paths[peaks[paths] >= _HELD_SHARE * sides[0].cluster_seconds.sum(axis=1).min()])
