"""Which call paths of a run are file I/O."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.arrays import Mask
from scorep_sigclust.model.definitions import mpi_call_name
from scorep_sigclust.model.run import Run, once_per_run


@once_per_run
def io_paths(run: Run) -> Mask:
    """Return `tree.io`, and the waits and tests that complete file requests and receive no message."""
    tree = run.tree
    if not (tree.io & tree.mpi).any():
        return tree.io
    completes = tree.mpi & tree.where(
        lambda region: mpi_call_name(region.name).startswith(("mpi_wait", "mpi_test"))
    )
    reads = _having(run, "io_bytes_read", completes)
    writes = _having(run, "io_bytes_written", completes)
    completes &= reads | writes
    completes &= ~_having(run, "bytes_received", completes)
    paths: Mask = tree.io | (tree.below(completes) & ~tree.useful & ~tree.flushes & ~tree.task_stubs)
    return paths


def _having(run: Run, metric: str, paths: Mask) -> Mask:
    """Return those of the paths in which some location has a value."""
    found = np.zeros(len(paths), bool)
    if (paths & run.profile.used_paths.get(metric, False)).any():
        for slab in run.profile.slabs():
            found[paths] |= slab.values(metric)[:, paths].any(axis=0)
    return found
