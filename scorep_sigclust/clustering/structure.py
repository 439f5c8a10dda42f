"""Read what ranks do in MPI, as far as a reason can tell it in a few words: their calls and partners."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from scorep_sigclust.clustering.levels import message_paths, partner_counts, places, talking_paths
from scorep_sigclust.clustering.table import LUMPED, Table, side_table
from scorep_sigclust.model.arrays import Ints, Mask, Numbers
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass

# The numbers of partners from the corner inwards, without and with the diagonal ones.
_STENCILS = ((1, 2), (2, 3, 4), (3, 5, 8), (3, 4, 5, 6), (6, 9, 13, 18), (7, 11, 17, 26))
_PLACES = {
    1: ("end", "interior"),
    2: ("corner", "edge", "interior"),
    3: ("corner", "edge", "face", "interior"),
}


def grid_names(counts: Ints) -> dict[int, str]:
    """Name a place for each number of partners, if the ranks' numbers are those of an open grid."""
    found, sizes = np.unique(counts, return_counts=True)
    for stencil in _STENCILS:
        dimensions = len(stencil) - 1
        # A grid that is two ranks wide has no interior.
        fits = len(found) >= min(3, len(stencil)) and tuple(found) == stencil[: len(found)]
        if fits and sizes[0] == 2**dimensions:
            return dict(zip(stencil, _PLACES[dimensions], strict=True))
    return {}


def _in_units(calls: Ints) -> Ints:
    """Divide numbers of calls by their common factor, which leaves the numbers of partners."""
    units: Ints = calls // max(np.gcd.reduce(calls), 1)
    return units


@dataclass(eq=False)
class Structure:
    """The calls and partners of a run's ranks. Each part is read when it is first asked for."""

    run: Run

    @cached_property
    def calls(self) -> Table:
        """Visits of the MPI calls that talk to somebody; without MPI, of all call paths."""
        tree = self.run.tree
        return self._visits(talking_paths(tree) if tree.mpi.any() else np.ones(len(tree), bool))

    @cached_property
    def local_calls(self) -> Table:
        """Visits of the MPI calls that talk to nobody."""
        return self._visits(self.run.tree.where(lambda region: region.is_local))

    def _visits(self, counted: Mask) -> Table:
        paths = np.flatnonzero(self.run.profile.used_paths.get("visits", False) & counted)

        def read(slab: Slab) -> Numbers:
            if self.run.focus:
                slab = self.run.window.of(slab)
            return slab.by_rank("visits")

        return side_table(self.run, read, paths)

    @property
    def partner_counts(self) -> Ints:
        """Each rank's number of partners."""
        return partner_counts(self.run)

    @cached_property
    def _grid(self) -> tuple[Ints, dict[int, str]]:
        """Each rank's number of partners, estimated in a profile, and the names of those numbers."""
        counts = places(self.run)
        if self.run.kind == "trace":
            return counts, grid_names(counts)
        if not grid_names(_in_units(counts)):
            # The code may have a call path for each direction.
            rows = message_paths(self.run.tree)[self.calls.paths] & (self.calls.paths != LUMPED)
            counts = self.calls.values.sum(axis=0, dtype=np.int64, where=rows[:, None])
        counts = _in_units(counts)
        return counts, grid_names(counts)

    def grid_place(self, ranks: Ints) -> str:
        """Return such as "corner", if the run is an open grid and these ranks all have that place."""
        counts, names = self._grid
        return names.get(int(counts[ranks[0]]), "") if np.ptp(counts[ranks]) == 0 else ""

    def shared_offsets(self, groups: list[Ints], most: int) -> list[list[int] | None]:
        """Return partner - rank for each partner of each group.

        A group gets None if its ranks disagree, or have more than `most` partners.
        """
        labels = np.full(self.run.rank_count, -1)
        for label, ranks in enumerate(groups):
            counts = self.partner_counts[ranks]
            if 0 < counts.min() == counts.max() <= most:
                labels[ranks] = label
        seen = self._offsets_by_label(labels, len(groups), most + 1)
        shared: list[list[int] | None] = []
        for ranks, offsets in zip(groups, seen, strict=True):
            all_agree = 0 < len(offsets) == self.partner_counts[ranks[0]]
            shared.append(sorted(offsets) if all_agree else None)
        return shared

    def _offsets_by_label(self, labels: Ints, label_count: int, most: int) -> list[set[int]]:
        """Collect up to `most` values of partner - rank for each label. Ranks labelled -1 are skipped."""
        rank_count = self.run.rank_count
        seen: list[set[int]] = [set() for _ in range(label_count)]
        for rows in self.run.partners():
            rows = rows[(rows["partner"] >= 0) & (labels[rows["rank"]] >= 0)]
            offsets = rows["partner"].astype(np.int64) - rows["rank"]
            # One number holds both the label and the offset, which makes it quick to drop repeats.
            keys = labels[rows["rank"]] * 2 * rank_count + offsets + rank_count
            for key in np.unique(keys).tolist():
                label, shifted_offset = divmod(key, 2 * rank_count)
                if len(seen[label]) < most:
                    seen[label].add(shifted_offset - rank_count)
        return seen
