"""Where the time of each thread and stream went."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.run import Run, once_per_run
from scorep_sigclust.text import seconds

HELPER_SHARE = 0.05  # of the work of its rank's busiest thread


@dataclass(frozen=True, eq=False)
class Budget:
    """Seconds per location, inside the window."""

    total: Floats
    useful: Floats
    mpi: Floats
    offload: Floats  # driving a GPU or waiting for it
    unrecorded: Floats  # with recording switched off
    openmp: Floats  # in or below OpenMP constructs
    created: Floats  # between the begin and the end of a POSIX thread
    whole_run: Floats  # all recorded time, also outside the window
    master_paths: Floats  # per call path instead: the mean over the master threads
    all_paths: Floats  # likewise, the sum over all threads and streams


def mpi_paths(run: Run) -> Mask:
    tree = run.tree
    paths: Mask = tree.below(tree.mpi) & ~tree.useful & ~tree.task_stubs & ~tree.flushes
    return paths


@once_per_run
def time_budget(run: Run) -> Budget:
    tree = run.tree
    counted, off = ~tree.task_stubs, tree.where(lambda region: region.name == "MEASUREMENT OFF")
    threaded = tree.below(tree.where(lambda region: region.paradigm.partition(":")[0] == "openmp"))
    masks = [
        counted,
        tree.useful,
        mpi_paths(run),
        tree.where(lambda region: region.is_device_runtime) & ~tree.useful & ~mpi_paths(run),
        off,
        counted & (threaded | tree.below(tree.task_root)),
        counted
        & tree.below(tree.where(lambda region: (region.name, region.role) == ("THREADS", "artificial"))),
    ]
    sums, master_paths = np.zeros((len(masks) + 1, run.system.location_count)), np.zeros(len(tree))
    all_paths = np.zeros(len(tree))
    for slab in run.profile.slabs():
        time, here = run.window.of(slab).values("time"), slice(slab.locations.start, slab.locations.stop)
        sums[:-1, here] = [_sum_of(time, mask) for mask in masks]
        sums[-1, here] = _sum_of(slab.values("time"), counted & ~off)
        all_paths += time.sum(axis=0)
        master_paths += time[slab.first_rows].sum(axis=0)
    return Budget(*sums, master_paths * counted / run.rank_count, all_paths * counted)  # type: ignore[call-arg]


def describe_focus(run: Run) -> str:
    longest = time_budget(run).total.max()
    return f"{run.focus}: a rank spends up to {seconds(longest)} of the run's {seconds(run.duration)} there"


def _sum_of(time: Floats, mask: Mask) -> Floats:
    """Not a matrix product, whose last digits depend on the BLAS and its threads."""
    few = np.count_nonzero(mask) * 8 < len(mask)
    sums: Floats = time[:, mask].sum(axis=1) if few else np.einsum("lp,p->l", time, mask.astype(time.dtype))
    return sums


def worker_weights(run: Run, budget: Budget, window: float) -> Floats:
    """Per location, the share of the window for which it holds a core.

    A master or an OpenMP thread does so throughout, idle or not, and a POSIX thread while it lives.
    A thread that hardly works meanwhile, such as a logger, holds none.
    """
    system = run.system
    masters, is_thread = system.first_location[:-1], np.array(system.location_kinds) == "thread"
    weights: Floats = np.where(budget.created > 0, budget.created / window, 1.0) * is_thread
    work = (budget.useful + budget.offload) * is_thread
    busiest = np.maximum.reduceat(work, masters)[system.location_ranks]
    weights[work <= HELPER_SHARE * busiest * weights] = 0
    weights[is_thread & (budget.openmp > 0)] = 1
    # APEX records only the threads that run tasks. A rank that never enters the focus is idle.
    weights[masters] = budget.whole_run[masters] > 0 if run.focus else budget.total[masters] > 0
    return weights


def mean_paths(run: Run, ranks: Ints, metric: str = "time", masters: bool = True) -> Floats:
    """Seconds per call path, as the mean over some ascending ranks: of their masters, or of all they have."""
    total = np.zeros(len(run.tree))
    for slab in run.window.slabs() if metric in run.profile.used_paths else ():
        here = ranks[slice(*ranks.searchsorted([slab.ranks.start, slab.ranks.stop]))] - slab.ranks.start
        if len(here):
            total += (slab.values(metric)[slab.first_rows] if masters else slab.by_rank(metric))[here].sum(
                axis=0
            )
    return total / len(ranks)
