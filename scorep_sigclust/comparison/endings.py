"""Find the runs that ended early. Such a run takes less time, without being faster."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.model.run import Run


def cut_off_ranks(runs: Sequence[Run]) -> list[list[int]]:
    """Return, for each run, the ranks that are damaged, or that use MPI and never reach MPI_Finalize."""
    any_finalizes = any(run.tree.where(lambda region: region.is_finalize).any() for run in runs)
    cut_off: list[list[int]] = []
    for run in runs:
        if _outlasts_its_focus(run):
            cut_off.append([])
        else:
            cut_off.append(sorted({*run.damaged, *_unfinished(run, any_finalizes)}))
    return cut_off


def _outlasts_its_focus(run: Run) -> bool:
    end = run.focus.end if run.focus else None
    return end is not None and end <= run.duration and not run.damaged


def _unfinished(run: Run, any_finalizes: bool) -> list[int]:
    """Return the ranks that use MPI and never reach MPI_Finalize. `any_finalizes` is about all runs."""
    tree = run.tree
    has_init = tree.where(lambda region: region.is_init).any()
    has_pause = tree.where(lambda region: region.name == "MEASUREMENT OFF").any()
    if not any_finalizes and (has_pause or not has_init):
        return []  # the measurement leaves the end of the program out
    finalizes = tree.where(lambda region: region.is_finalize)
    uses_mpi = np.zeros(run.rank_count, bool)
    finishes = np.zeros(run.rank_count, bool)
    for slab in run.profile.slabs():
        called = (slab.by_rank("visits") > 0) | (slab.by_rank("time") > 0)
        uses_mpi[slab.ranks] = called[:, tree.mpi].any(axis=1)
        finishes[slab.ranks] = called[:, finalizes].any(axis=1)
    if finalizes.any() and not finishes.any():
        return []  # a result without its profile has the call path, but only the values of the window
    ranks: list[int] = np.flatnonzero(uses_mpi & ~finishes).tolist()
    return ranks
