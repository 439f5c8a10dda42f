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
    startup: Array  # in MPI_Init and MPI_Finalize
    unrecorded: Array  # with recording switched off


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
    ]
    sums = np.zeros((len(masks), system.location_count))
    for slab in run.profile.slabs():
        time = run.profile.spent_time(slab)
        for row, mask in zip(sums, masks, strict=True):
            row[slab.locations.start : slab.locations.stop] = _sum_of(time, mask)
    return Budget(*np.maximum(sums, 0))


def _sum_of(time: Array, mask: Array) -> Array:
    """Not a matrix product, whose last digits depend on the BLAS and its threads."""
    few = np.count_nonzero(mask) * 8 < len(mask)
    sums: Array = time[:, mask].sum(axis=1) if few else np.einsum("lp,p->l", time, mask.astype(time.dtype))
    return sums
