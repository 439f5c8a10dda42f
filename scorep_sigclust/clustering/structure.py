"""What ranks do in MPI, as far as a person can be told in a few words: calls and partners."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scorep_sigclust.clustering.table import Table, side_table
from scorep_sigclust.model.definitions import Array
from scorep_sigclust.model.run import Run


@dataclass(eq=False)
class Structure:
    """Each part is read when it is first asked for."""

    run: Run

    @cached_property
    def calls(self) -> Table:
        """Visits of the call paths that signatures are made of."""
        tree = self.run.tree
        counted = tree.mpi & ~tree.where(lambda region: region.is_polling) if tree.mpi.any() else True
        paths = np.flatnonzero(self.run.profile.used_paths.get("visits", False) & counted)
        return side_table(self.run, lambda slab: slab.by_rank("visits"), paths)

    @cached_property
    def partner_counts(self) -> Array:
        counts = np.zeros(self.run.rank_count, np.int64)
        for rows in self.run.partners():
            ranks, found = np.unique(rows["rank"][rows["partner"] >= 0], return_counts=True)
            counts[ranks] = found
        return counts

    def shared_offsets(self, groups: list[Array], most: int) -> list[list[int] | None]:
        """Per group: partner - rank for each partner, if there are at most `most` and all its ranks agree."""
        labels = np.full(self.run.rank_count, len(groups))
        for label, ranks in enumerate(groups):
            counts = self.partner_counts[ranks]
            if 0 < counts.min() == counts.max() <= most:
                labels[ranks] = label
        span = 2 * self.run.rank_count
        seen: list[set[int]] = [set() for _ in groups]
        for rows in self.run.partners():
            rows = rows[(rows["partner"] >= 0) & (labels[rows["rank"]] < len(groups))]
            offsets = rows["partner"].astype(np.int64) - rows["rank"]
            for key in np.unique(labels[rows["rank"]] * span + offsets + span // 2).tolist():
                if len(seen[key // span]) <= most:
                    seen[key // span].add(key % span - span // 2)
        return [
            sorted(offsets) if 0 < len(offsets) == self.partner_counts[ranks[0]] else None
            for ranks, offsets in zip(groups, seen, strict=True)
        ]
