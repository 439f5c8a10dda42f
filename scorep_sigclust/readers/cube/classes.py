"""Compute the signature levels that a profile can give: `paths` and `visits`."""

from __future__ import annotations

import hashlib

import numpy as np

from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.classes import ClassTable
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.readers.cube.paths import Paths


class ProfileSigner:
    """Sorts ranks into classes by the MPI call paths that they visit. It must get the slabs in order."""

    def __init__(self, paths: Paths) -> None:
        tree = paths.tree
        self._programs = paths.programs
        self._off = tree.where(lambda region: region.name == "MEASUREMENT OFF")
        self._recorded = np.flatnonzero(tree.where(lambda region: region.role != "artificial") & ~self._off)
        # Without MPI, processes are compared on all their call paths.
        calls = tree.mpi & ~tree.where(lambda region: region.is_polling)
        signed = np.flatnonzero(calls) if tree.mpi.any() else self._recorded
        identities = tree.identities[signed]
        self._signed = signed[np.argsort(identities, kind="stable")]
        self._starts = np.unique(np.sort(identities), return_index=True)[1]
        self._tables = {"paths": ClassTable(), "visits": ClassTable()}
        self.programs = ClassTable()
        self.muted: list[int] = []

    def add(self, slab: Slab) -> None:
        """Sign the ranks of the next slab."""
        visits = slab.by_rank("visits")
        muted = np.asarray(visits[:, self._off].any(axis=1))
        muted[muted] = ~visits[muted][:, self._recorded].any(axis=1)
        self.muted += (np.flatnonzero(muted) + slab.ranks.start).tolist()
        # Other programs and muted ranks are never alike, whatever their calls.
        programs = slab.values("visits")[np.ix_(slab.first_rows, self._programs)] > 0
        program_keys = np.column_stack([muted, programs & ~muted[:, None]])
        self.programs.extend(ClassTable.of(map(bytes, program_keys)))
        counts = np.add.reduceat(visits[:, self._signed], self._starts, axis=1)
        for level, compared in (("paths", counts > 0), ("visits", counts)):
            rows = np.ascontiguousarray(np.column_stack([program_keys, compared]))
            self._tables[level].extend(ClassTable.of(hashlib.blake2b(row.data).digest() for row in rows))

    def classes(self) -> dict[str, Ints]:
        return {level: table.labels() for level, table in self._tables.items()}
