"""Finds MPI_Init and MPI_Finalize in a call tree, and the time of a profile that lies outside them.

A profile has no times of day, so that time is inferred. The assumption is that all ranks leave MPI_Init
together, and MPI_Finalize too. What a rank takes longer than the shortest one then lies before or after them.

The steps are:
1. Measure each rank's excess over the shortest rank.
2. List the paths that can run outside: the callers of the two calls, and the suspects. A suspect is something
   else that those callers call, that makes no MPI call, and whose time varies among the ranks.
3. Take the excess from these paths: first from what a rank has more than the median rank, and then from the
   callers' usual time.
4. Count the little that remains in set-up functions, and in callers that do next to nothing, as outside too.
"""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.profile import Profile
from scorep_sigclust.model.thresholds import LITTLE_TIME, MAX_SUSPECT_PATHS, NOISE_TIME

_MAIN_NAMES = ("main", "MAIN__", "MAIN_")


class Edges:
    """The calls at the edges of the window. `inits`, `finalizes` and `calls` mark paths in and below them."""

    def __init__(self, tree: CallTree) -> None:
        self._tree = tree
        self.inits = tree.below(tree.where(lambda region: region.is_init))
        self.finalizes = tree.below(tree.where(lambda region: region.is_finalize))
        self.calls = self.inits | self.finalizes

    def _callers(self, paths: Mask) -> Mask:
        """Mark all paths that lead to one of the marked paths."""
        callers: Mask = (self._tree.inclusive(paths.astype(np.int64)) > 0) & ~paths
        return callers

    def has_main(self) -> bool:
        """Tell whether `main` is recorded below an artificial root, whose own time is then Score-P's."""
        tree = self._tree
        mains = tree.where(lambda region: region.name in _MAIN_NAMES)
        mains |= self._callers(self.inits) & self._callers(self.finalizes)
        calls_mpi = (tree.mpi & ~self.calls)[tree.parents == 0].any()
        return tree.regions[0].role == "artificial" and mains[tree.parents == 0].any() and not calls_mpi

    def time_outside(self, profile: Profile) -> tuple[Ints, Floats]:
        """Return some paths, and as [ranks, those paths] the master's seconds outside the window."""
        lengths, spreads = self._lengths_and_spreads(profile)
        shortest = np.fmin.reduce(lengths)
        if np.isnan(shortest):
            return np.empty(0, np.int64), np.empty((len(lengths), 0))
        callers = self._callers(self.calls)
        paths = np.concatenate([np.flatnonzero(callers), self._suspects(callers, spreads, shortest)])
        by_slab = [slab.values("time")[np.ix_(slab.first_rows, paths)] for slab in profile.slabs()]
        times = np.concatenate(by_slab).clip(0)
        outside = self._place_excess(np.nan_to_num(lengths - shortest), times, paths, callers[paths])

        inside = times - outside
        sets_up = (self._callers(self.inits) ^ self._callers(self.finalizes))[paths]
        is_mostly_outside = outside.sum(axis=0) > inside.sum(axis=0)
        is_idle_inside = is_mostly_outside & (np.median(inside, axis=0) < LITTLE_TIME * shortest)
        is_noise = (sets_up | is_idle_inside) & (inside < NOISE_TIME * shortest)
        return paths, np.where(is_noise, times, outside)

    def _suspects(self, callers: Mask, spreads: Floats, shortest: float) -> Ints:
        """Return the paths without MPI that these callers call, those whose time varies most first."""
        tree = self._tree
        without_mpi = ~self._callers(tree.mpi) & ~tree.mpi & ~tree.task_root
        beside = tree.below(without_mpi & callers[tree.parents] & (tree.parents >= 0))
        suspects = np.flatnonzero(beside & (spreads > LITTLE_TIME * shortest))
        widest_first = np.argsort(-spreads[suspects], kind="stable")
        return suspects[widest_first[:MAX_SUSPECT_PATHS]]

    def _place_excess(self, excess: Floats, times: Floats, paths: Ints, is_caller: Mask) -> Floats:
        """Spread each rank's excess over its `times`, which are [ranks, `paths`]. Callers come first."""
        is_program = (paths > 0) | (not self.has_main())
        usual = np.median(times, axis=0) * is_program
        order = np.argsort(usual * ~is_caller, kind="stable")
        above_usual = (times - usual).clip(0)
        usual_of_callers = np.minimum(times, usual) * is_caller
        outside = np.zeros_like(times)
        for available in (above_usual, usual_of_callers):
            ordered = available[:, order]
            taken_before = ordered.cumsum(axis=1) - ordered
            outside[:, order] += np.clip(excess[:, None] - taken_before, 0, ordered)
            excess = (excess - available.sum(axis=1)).clip(0)
        return outside

    def _lengths_and_spreads(self, profile: Profile) -> tuple[Floats, Floats]:
        """Return each rank's time outside MPI_Init (NaN without both edges), and each path's range."""
        lengths = []
        least = np.full(len(self._tree), np.inf)
        most = np.zeros(len(self._tree))
        for slab in profile.slabs():
            if not (self.inits.any() and self.finalizes.any()):
                lengths.append(np.full(len(slab.ranks), np.nan))
                continue
            time = slab.values("time")[slab.first_rows]
            recorded = time[:, self.inits].any(axis=1) & time[:, self.finalizes].any(axis=1)
            beside_init = time.sum(axis=1, where=~self.inits & ~self._tree.task_stubs)
            lengths.append(np.where(recorded, beside_init, np.nan))
            least = np.minimum(least, time.min(axis=0))
            most = np.maximum(most, time.max(axis=0))
        return np.concatenate(lengths), most - least
