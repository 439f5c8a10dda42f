"""Where the time of each thread and stream went."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from scorep_sigclust.model.definitions import Array, mpi_call_name
from scorep_sigclust.model.run import Run

_STARTUP_CALLS = frozenset({"mpi_init", "mpi_init_thread", "mpi_finalize"})


@dataclass(frozen=True, eq=False)
class Budget:
    """Seconds per location."""

    total: Array
    useful: Array
    mpi: Array
    startup: Array  # in MPI_Init and MPI_Finalize, and before and after the program's outermost function
    unrecorded: Array  # with recording switched off
    bare_ranks: Array  # ranks without any region of the program's own


def time_budget(run: Run) -> Budget:
    """Read once per run."""
    if "time budget" not in run.cache:
        run.cache["time budget"] = _read(run)
    budget: Budget = run.cache["time budget"]
    return budget


def _read(run: Run) -> Budget:
    tree, system = run.tree, run.system
    overhead = ~tree.useful & ~tree.task_stubs
    masks = [
        ~tree.task_stubs,
        tree.useful,
        tree.below(tree.mpi) & overhead,
        tree.below(tree.where(lambda r: r.is_mpi and mpi_call_name(r.name) in _STARTUP_CALLS)) & overhead,
        tree.where(lambda region: region.name == "MEASUREMENT OFF"),
        (tree.parents < 0) & overhead & (tree.regions[0].role == "artificial"),
    ]
    sums = np.zeros((len(masks), system.location_count))
    for slab in run.profile.slabs():
        time = run.profile.spent_time(slab)
        for row, mask in zip(sums, masks, strict=True):
            row[slab.locations.start : slab.locations.stop] = _sum_of(time, mask)
    total, useful, mpi, startup, unrecorded, root = np.maximum(sums, 0)

    # Where a filter left a rank only its MPI calls, the program's work is the root's own time.
    masters = system.first_location[:-1]
    is_bare = (useful[masters] == 0) & (root[masters] > 0)
    is_bare[run.muted] = False
    bare = np.flatnonzero(is_bare)
    useful[masters[bare]], root[masters[bare]] = root[masters[bare]], 0
    return Budget(total, useful, mpi, startup + root, unrecorded, bare)


def _sum_of(time: Array, mask: Array) -> Array:
    """Not a matrix product, whose last digits depend on the BLAS and its threads."""
    few = np.count_nonzero(mask) * 8 < len(mask)
    sums: Array = time[:, mask].sum(axis=1) if few else np.einsum("lp,p->l", time, mask.astype(time.dtype))
    return sums
