"""Says what becomes of each call path's time when logs are cut. PathUse in cutting.h has the fields."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.analyses.iterations.log import USE_ROW
from scorep_sigclust.analyses.iterations.loop import Loop
from scorep_sigclust.analyses.iterations.sample import PathRoles
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.budget import mpi_paths, time_budget
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.profile import FORK_JOIN
from scorep_sigclust.model.run import Run

USEFUL, MPI, IO = range(3)
# These three numbers are those of cutting.h.
BAND_COUNT = 4
_EDGE_INIT = 1
_EDGE_FINALIZE = 2
_NO_BAND = 255
_MAX_USEFUL_COLUMNS = 24
_MAX_MPI_COLUMNS = 8


class PathUses:
    """The band of the timeline, and the column of an iteration, in which each path's time counts.

    The costliest `paths` have a column each, a rank's own work first. Five more columns take the rest:
    useful time, MPI, I/O, other time and pauses.
    """

    def __init__(self, run: Run, roles: PathRoles, loop: Loop | None) -> None:
        tree = run.tree
        mpi = mpi_paths(run)
        longest = _longest_times(run) * ~loop.pauses if loop else np.zeros(len(tree))
        self.useful_paths = _costliest(longest * tree.own_work, _MAX_USEFUL_COLUMNS)
        self.io = io_paths(run)
        in_mpi = (mpi | self.io) & ~tree.own_work
        self.paths = np.concatenate([self.useful_paths, _costliest(longest * in_mpi, _MAX_MPI_COLUMNS)])
        self._parents = tree.parents

        uses = np.zeros(len(tree), USE_ROW)
        self._uses = uses
        uses["share"] = _shares_without_forks(run)
        uses["is_call"] = roles.calls
        uses["edge"] = np.select([roles.edges.inits, roles.edges.finalizes], [_EDGE_INIT, _EDGE_FINALIZE])
        uses["band"] = np.select([tree.useful, mpi, self.io], [USEFUL, MPI, IO], _NO_BAND)
        uses["band_outside"] = uses["band"]
        self.column_bands = np.concatenate([uses["band"][self.paths], [USEFUL, MPI, IO, _NO_BAND, _NO_BAND]])
        self.pause_column = len(self.column_bands) - 1
        uses["column"] = len(self.paths) + uses["band"].clip(max=IO + 1)
        uses["column"][self.paths] = np.arange(len(self.paths))
        uses["column"] = uses["column"][tree.first_variants]

        # An artificial root's own time is the program's only inside the window, and only without `main`.
        if tree.regions[0].role == "artificial":
            uses["band_outside"][0] = _NO_BAND
            if roles.edges.has_main():
                uses["band"][0] = _NO_BAND
        if loop:
            self._add_loop(loop)

    def _add_loop(self, loop: Loop) -> None:
        uses = self._uses
        uses["around"] = loop.around
        uses["pauses"] = loop.pauses
        uses["column"][uses["pauses"]] = self.pause_column
        for marker in loop.markers:
            uses["is_marker"][marker.path] = True
            for name in ("skipped", "own_lead", "caller_lead", "closes"):
                uses[name][marker.path] = getattr(marker, name)

    def of_block(self, paths: Ints) -> Rows:
        """Return USE_ROW for the numbers in a block's logs, given the run's path for each."""
        uses: Rows = self._uses[paths]
        numbers = np.zeros(len(self._uses), np.int64)
        numbers[paths] = np.arange(len(paths))
        uses["caller"] = numbers[self._parents[paths].clip(0)]
        return uses


def _shares_without_forks(run: Run) -> Floats:
    """Return the share of each path's own time that is not OpenMP's forking and joining, over all ranks."""
    shares = np.ones(len(run.tree))
    if FORK_JOIN in run.profile.used_paths:
        budget = time_budget(run)
        forking = (budget.fork_paths > 0) & (budget.master_paths > 0)
        shares[forking] -= budget.fork_paths[forking] / budget.master_paths[forking]
    return shares.clip(0)


def _longest_times(run: Run) -> Floats:
    """Return each path's longest time on a main thread."""
    longest = np.zeros(len(run.tree))
    has_threads = run.system.location_count > run.rank_count
    for slab in run.window.slabs():
        time = slab.values("time")
        if has_threads:
            main_threads = time_budget(run).main_threads[slab.ranks.start : slab.ranks.stop]
            time = time[main_threads - slab.locations.start]
        np.maximum(longest, time.max(axis=0), out=longest)
    return longest


def _costliest(seconds: Floats, limit: int) -> Ints:
    paths = np.argsort(-seconds, kind="stable")[:limit]
    used: Ints = paths[seconds[paths] > 0]
    return used
