"""Find the roles of ranks, without the differences that only come from lying at a boundary."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.clustering.levels import classes_at, first_ranks, message_paths, renumbered
from scorep_sigclust.clustering.structure import Structure
from scorep_sigclust.clustering.table import LUMPED
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.definitions import mpi_call_name

_MOST_ROLES = 256  # each is compared with all others


def broad_roles(structure: Structure) -> Ints:
    """Return the classes of `roles`, joining each to one that has all its messages and some more.

    The first corner of a cube has nobody to send to in one phase, and the last nobody to receive from.
    A master and its workers stay apart, since each has calls that the other lacks.
    """
    run = structure.run
    calls = structure.calls
    roles = classes_at(run, "roles")
    firsts = first_ranks(roles)
    if not 1 < len(firsts) <= _MOST_ROLES:
        return roles
    waits = run.tree.where(lambda region: region.is_mpi and mpi_call_name(region.name).startswith("mpi_wait"))
    is_message = (message_paths(run.tree) | waits)[calls.paths] & (calls.paths != LUMPED)
    made = calls.values[:, firsts].T > 0
    programs = classes_at(run, "program")[firsts]
    joined = np.arange(len(firsts))
    for role in np.flatnonzero(made[:, is_message].any(axis=1)):
        covers = (made >= made[role]).all(axis=1)
        covers &= (made == made[role])[:, ~is_message].all(axis=1)
        covers &= programs == programs[role]
        # Of the roles that cover this one, join the one with the most calls.
        joined[role] = (made.sum(axis=1) * covers).argmax()
    return renumbered(joined[roles])
