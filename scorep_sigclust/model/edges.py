"""MPI_Init and MPI_Finalize in a call tree, and what a profile shows to lie outside them."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.profile import Profile

_MAIN_NAMES = ("main", "MAIN__", "MAIN_")
_LITTLE, _NOISE = 0.01, 0.05  # of the window
_MOST_SUSPECTS = 32


class Edges:
    def __init__(self, tree: CallTree) -> None:
        self._tree = tree
        self.inits = tree.below(tree.where(lambda region: region.is_init))
        self.finalizes = tree.below(tree.where(lambda region: region.is_finalize))
        self.calls = self.inits | self.finalizes

    def _callers(self, paths: Mask) -> Mask:
        callers: Mask = (self._tree.inclusive(paths.astype(np.int64)) > 0) & ~paths
        return callers

    def has_main(self) -> bool:
        """Then an artificial root's own time is the start and the end of the measurement."""
        tree = self._tree
        mains = tree.where(lambda region: region.name in _MAIN_NAMES)
        mains |= self._callers(self.inits) & self._callers(self.finalizes)
        calls_mpi = (tree.mpi & ~self.calls)[tree.parents == 0].any()
        return tree.regions[0].role == "artificial" and mains[tree.parents == 0].any() and not calls_mpi

    def lingering(self, profile: Profile) -> tuple[Ints, Floats]:
        """Some paths, and as [ranks, those paths] the time of the master thread that lies outside the window.

        Ranks leave MPI_Init together, and MPI_Finalize too. So what one takes longer lies outside them: in
        the root, in a path where it takes longer than most ranks, or else in the callers of the two.
        """
        lengths, spreads = self._survey(profile)
        shortest = np.fmin.reduce(lengths)
        if np.isnan(shortest):
            return np.empty(0, np.int64), np.empty((len(lengths), 0))
        callers = self._callers(self.calls)
        # What else could run outside: whatever those callers call that makes no MPI call itself.
        free = ~self._callers(self._tree.mpi) & ~self._tree.mpi & ~self._tree.task_root
        beside = self._tree.below(free & callers[self._tree.parents] & (self._tree.parents >= 0))
        suspects = np.flatnonzero(beside & (spreads > _LITTLE * shortest))
        suspects = suspects[np.argsort(-spreads[suspects], kind="stable")[:_MOST_SUSPECTS]]
        paths = np.concatenate([np.flatnonzero(callers), suspects])
        own = np.concatenate([s.values("time")[np.ix_(s.first_rows, paths)] for s in profile.slabs()]).clip(0)

        usual = np.median(own, axis=0) * ((paths > 0) | (not self.has_main()))
        order = np.argsort(usual * ~callers[paths], kind="stable")
        outside, excess = np.zeros_like(own), np.nan_to_num(lengths - shortest)
        for available in ((own - usual).clip(0), np.minimum(own, usual) * callers[paths]):
            ordered = available[:, order]
            outside[:, order] += np.clip(excess[:, None] - (ordered.cumsum(axis=1) - ordered), 0, ordered)
            excess = (excess - available.sum(axis=1)).clip(0)

        # That leaves some noise in set-up functions, and in callers that do next to nothing inside.
        rest = own - outside
        sets_up = (self._callers(self.inits) ^ self._callers(self.finalizes))[paths]
        idles = (outside.sum(axis=0) > rest.sum(axis=0)) & (np.median(rest, axis=0) < _LITTLE * shortest)
        return paths, np.where((sets_up | idles) & (rest < _NOISE * shortest), own, outside)

    def _survey(self, profile: Profile) -> tuple[Floats, Floats]:
        """Per rank, its time beside MPI_Init, or NaN without an edge. Per path, the range of its times."""
        lengths, least, most = [], np.full(len(self._tree), np.inf), np.zeros(len(self._tree))
        for slab in profile.slabs():
            if not (self.inits.any() and self.finalizes.any()):
                lengths.append(np.full(len(slab.ranks), np.nan))
                continue
            time = slab.values("time")[slab.first_rows]
            recorded = time[:, self.inits].any(axis=1) & time[:, self.finalizes].any(axis=1)
            beside_init = time.sum(axis=1, where=~self.inits & ~self._tree.task_stubs)
            lengths.append(np.where(recorded, beside_init, np.nan))
            least, most = np.minimum(least, time.min(axis=0)), np.maximum(most, time.max(axis=0))
        return np.concatenate(lengths), most - least
