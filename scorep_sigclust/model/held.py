"""Copies a run's values into memory, so that they outlast the job's files and can be pickled."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from scorep_sigclust.model.arrays import Ints, Mask, Numbers, Rows
from scorep_sigclust.model.profile import Profile
from scorep_sigclust.records import dataclass


def held_profile(profile: Profile) -> Profile:
    """Return a copy of a profile that lies in memory."""
    if not profile.used_paths:
        return profile
    slabs = []
    for slab in profile.slabs():
        by_metric = {name: _sparse(slab.values(name)) for name in profile.used_paths}
        slabs.append(replace(slab, values=_Cells(by_metric)))
    return replace(profile, slabs=partial(iter, slabs))


def _sparse(values: Numbers) -> tuple[Mask, Numbers]:
    """Return a mask of the paths that have a value, and only their columns."""
    used = np.asarray(values.any(axis=0))
    return used, values[:, used]


@dataclass(frozen=True, eq=False)
class _Cells:
    """Serves as `Slab.values`, from the columns that `_sparse` has kept."""

    by_metric: dict[str, tuple[Mask, Numbers]]

    def __call__(self, metric: str) -> Numbers:
        used, values = self.by_metric[metric]
        spread = np.zeros((len(values), len(used)), values.dtype)
        spread[:, used] = values
        return spread


@dataclass(frozen=True, eq=False)
class HeldTimeline:
    """Rows of a timeline in memory. A call with a mask of ranks yields the rows of those ranks."""

    blocks: list[Rows]
    location_ranks: Ints

    def __call__(self, wanted: Mask) -> Iterator[Rows]:
        return (rows[wanted[self.location_ranks[rows["location"]]]] for rows in self.blocks)
