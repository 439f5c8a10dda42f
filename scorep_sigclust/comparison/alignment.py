"""Read each run's values on the shared call tree, and match the ranks of the runs by their roles."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.comparison import thresholds
from scorep_sigclust.comparison.endings import cut_off_ranks
from scorep_sigclust.comparison.inputs import Input
from scorep_sigclust.comparison.matching import Match
from scorep_sigclust.comparison.resources import Resources, find_resources
from scorep_sigclust.comparison.roles import cluster_roles, combined_roles, counterparts
from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Floats, Ints, Numbers
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.records import dataclass

# The budget for the values of single ranks, per run.
_MOST_CELLS = 1 << 22
_FEWEST_PATHS = 16


@dataclass(frozen=True, eq=False)
class Alignment:
    """All runs of a comparison, on one call tree."""

    tree: CallTree
    runs: list[AlignedRun]
    roles: list[str]
    main_paths: Ints  # the costliest paths, which are compared one by one
    by_rank: bool  # whether all runs have equally many ranks, so that single ranks are compared


class AlignedRun:
    """One run's values on the shared call tree.

    A rank's time in a path is that of its slowest thread if the path is work, and else that of its master.
    """

    # `read` sets these. Per role:
    sizes: Ints
    clusters: list[list[int]]
    seconds: Floats  # [roles, paths], summed over the ranks
    visits: Floats  # likewise
    # Per path:
    most: Floats  # seconds of the rank that has most
    least: Floats  # and of the one that has least
    all_threads: Floats  # the sum over the threads of the mean rank
    busiest_without: Floats  # the most work that any thread has outside the path
    # Per rank:
    rank_seconds: Floats  # [ranks, main paths]
    rank_visits: Floats  # likewise
    busy: Floats  # the work of its busiest thread
    rank_work: Floats  # the sum over its work and its buffer flushes
    # Of the run:
    window: float

    def __init__(
        self, source: Input, match: Match, number: int, resources: Resources, cut_off: list[int]
    ) -> None:
        self.source = source
        self.name = source.name
        self.rank_count = source.run.rank_count
        self.resources = resources
        self.cut_off = cut_off
        self.shared_paths = match.shared_paths[number]
        self.unshared = match.unshared[number]
        self._tree = match.tree
        self.cluster_seconds = self._on_shared_tree(source.by_cluster("seconds"))
        self.cluster_roles = cluster_roles(source, match.tree, self.cluster_seconds)
        self.counterparts: Ints = np.arange(self.rank_count)  # its own rank for each rank of the base run

    @property
    def mean(self) -> Floats:
        """Per path, the seconds of the mean rank."""
        means: Floats = self.seconds.sum(axis=0) / self.rank_count
        return means

    @property
    def mean_visits(self) -> Floats:
        """Per path, the visits of the mean rank."""
        means: Floats = self.visits.sum(axis=0) / self.rank_count
        return means

    @property
    def waited(self) -> Floats:
        """Per path, the seconds for which the mean rank waits in it. It needs a replay."""
        return np.minimum(self._seconds_in_table("waits") / self.rank_count, self.mean)

    @property
    def caused(self) -> Floats:
        """Per path, the seconds for which it makes the mean thread wait. It needs a replay."""
        return self._seconds_in_table("causes") / self.resources.cores

    def read(self, roles: Ints, role_count: int, main_paths: Ints) -> None:
        """Read the profile in one pass. `roles` has each rank's role."""
        labels = self.source.result.labels
        self.sizes = np.bincount(roles, minlength=role_count)
        self.clusters = [np.unique(labels[roles == role]).tolist() for role in range(role_count)]
        self._start_sums(role_count, len(main_paths))
        longest_thread = 0.0
        for slab in self.source.run.window.slabs():
            by_thread = self._on_shared_tree(slab.values("time"))
            longest_thread = max(longest_thread, float(by_thread.sum(axis=1).max()))
            self._add_threads(slab, by_thread)
            self._add_ranks(slab, self._by_rank(slab, by_thread), roles, main_paths)
        self.window = float(self.source.efficiency.get("runtime", longest_thread))
        if not self.window > 0:
            raise InputError(f"{self.name}: its window is empty, so it has no times to compare")

    def _start_sums(self, role_count: int, main_path_count: int) -> None:
        path_count = len(self._tree)
        self.seconds = np.zeros((role_count, path_count))
        self.visits = np.zeros((role_count, path_count))
        self.most = np.zeros(path_count)
        self.least = np.full(path_count, np.inf)
        self.all_threads = np.zeros(path_count)
        self.busiest_without = np.zeros(path_count)
        self.rank_seconds = np.zeros((self.rank_count, main_path_count), np.float32)
        self.rank_visits = np.zeros((self.rank_count, main_path_count), np.float32)
        self.busy = np.zeros(self.rank_count)
        self.rank_work = np.zeros(self.rank_count)

    def _add_threads(self, slab: Slab, time: Numbers) -> None:
        work = time.sum(axis=1, where=self._tree.own_work)
        self.all_threads += time.sum(axis=0) / self.rank_count
        self.busy[slab.ranks.start : slab.ranks.stop] = np.maximum.reduceat(work, slab.first_rows)
        np.maximum(self.busiest_without, (work[:, None] - time).max(axis=0), out=self.busiest_without)

    def _by_rank(self, slab: Slab, by_thread: Numbers) -> Numbers:
        if len(by_thread) == len(slab.ranks):
            return by_thread
        slowest = np.maximum.reduceat(by_thread, slab.first_rows)
        return np.where(self._tree.own_work, slowest, by_thread[slab.first_rows])

    def _add_ranks(self, slab: Slab, time: Numbers, roles: Ints, main_paths: Ints) -> None:
        ranks = slice(slab.ranks.start, slab.ranks.stop)
        visits = self._on_shared_tree(slab.by_rank("visits"), without_unshared=True)
        self.rank_work[ranks] = time.sum(axis=1, where=self._tree.own_work | self._tree.flushes)
        self.rank_seconds[ranks] = time[:, main_paths]
        self.rank_visits[ranks] = visits[:, main_paths]
        np.maximum(self.most, time.max(axis=0), out=self.most)
        np.minimum(self.least, time.min(axis=0), out=self.least)
        for role in np.unique(roles[ranks]):
            has_role = (roles[ranks] == role)[:, None]
            self.seconds[role] += time.sum(axis=0, where=has_role)
            self.visits[role] += visits.sum(axis=0, where=has_role)

    def _on_shared_tree(self, values: Numbers, without_unshared: bool = False) -> Numbers:
        """Add up [rows, own paths] to [rows, shared paths]."""
        left_out = self.source.run.tree.task_stubs | (self.unshared & without_unshared)
        paths = np.flatnonzero(~left_out)
        paths = paths[np.argsort(self.shared_paths[paths], kind="stable")]
        has_all_paths = len(paths) == len(self._tree) == values.shape[1]
        if has_all_paths and (self.shared_paths == np.arange(len(paths))).all():
            return values
        shared, starts = np.unique(self.shared_paths[paths], return_index=True)
        sums = np.zeros((len(values), len(self._tree)))
        sums[:, shared] = np.add.reduceat(values[:, paths], starts, axis=1)
        return sums

    def _seconds_in_table(self, table: str) -> Floats:
        rows = self.source.result.tables[table].given
        return np.bincount(self.shared_paths[rows["path"]], rows["seconds"], len(self._tree)).astype(float)


def align(inputs: Sequence[Input], match: Match) -> Alignment:
    """Read all inputs on their shared tree. The first is the base."""
    resources = find_resources(inputs)
    cut_off = cut_off_ranks([source.run for source in inputs])
    runs = []
    for number, source in enumerate(inputs):
        runs.append(AlignedRun(source, match, number, resources[number], cut_off[number]))
    roles, names = _rank_roles(runs)
    by_rank = len({run.rank_count for run in runs}) == 1
    if by_rank:
        for run, own in zip(runs, roles, strict=True):
            run.counterparts = counterparts(roles[0], own)
        in_base_order = [own[run.counterparts] for run, own in zip(runs, roles, strict=True)]
        combined, names = combined_roles(in_base_order, names)
        roles = [combined[np.argsort(run.counterparts)] for run in runs]
    main_paths = _main_paths(runs)
    for run, own in zip(runs, roles, strict=True):
        run.read(own, len(names), main_paths if by_rank else main_paths[:0])
    return Alignment(match.tree, runs, names, main_paths, by_rank)


def _rank_roles(runs: list[AlignedRun]) -> tuple[list[Ints], list[str]]:
    """Return the number of each rank's role in each run, and the names of the roles."""
    numbers: dict[str, int] = {}
    roles = []
    for run in runs:
        of_clusters = [numbers.setdefault(role, len(numbers)) for role in run.cluster_roles]
        roles.append(np.array(of_clusters)[run.source.result.labels])
    return roles, list(numbers)


def _main_paths(runs: list[AlignedRun]) -> Ints:
    """Return the paths that matter in some cluster of some run, as many as fit."""
    peaks = np.concatenate([run.cluster_seconds for run in runs]).max(axis=0)
    room = max(_FEWEST_PATHS, _MOST_CELLS // runs[0].rank_count)
    paths = np.argsort(-peaks, kind="stable")[:room]
    least = thresholds.LEAST_PATH_SHARE * runs[0].cluster_seconds.sum(axis=1).min()
    return np.sort(paths[peaks[paths] >= least])
