"""Copies of a run's values that lie in memory and pickle, unlike the files and closures they come from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from scorep_sigclust.model.arrays import Ints, Mask, Numbers, Rows
from scorep_sigclust.model.profile import Profile
from scorep_sigclust.records import dataclass


def held_profile(profile: Profile) -> Profile:
    if not profile.used_paths:
        return profile
    slabs = [
        replace(slab, values=_Cells({name: _sparse(slab.values(name)) for name in profile.used_paths}))
        for slab in profile.slabs()
    ]
    return replace(profile, slabs=partial(iter, slabs))


def _sparse(values: Numbers) -> tuple[Mask, Numbers]:
    used = np.asarray(values.any(axis=0))
    return used, values[:, used]


@dataclass(frozen=True, eq=False)
class _Cells:
    by_metric: dict[str, tuple[Mask, Numbers]]

    def __call__(self, metric: str) -> Numbers:
        used, values = self.by_metric[metric]
        spread = np.zeros((len(values), len(used)), values.dtype)
        spread[:, used] = values
        return spread


@dataclass(frozen=True, eq=False)
class HeldTimeline:
    blocks: list[Rows]
    location_ranks: Ints

    def __call__(self, wanted: Mask) -> Iterator[Rows]:
        return (rows[wanted[self.location_ranks[rows["location"]]]] for rows in self.blocks)
