"""Adds up the time of each thread and stream by the kind of call path in which it was spent."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.profile import FORK_JOIN, Slab
from scorep_sigclust.model.run import Run, once_per_run
from scorep_sigclust.model.thresholds import HELPER_SHARE
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import seconds

_FEW_PATHS = 1 / 8  # below this share of all paths, it is quicker to copy the columns than to multiply


@dataclass(frozen=True, eq=False)
class Budget:
    """Seconds per location, inside the window. The parts from `useful` to `unrecorded` do not overlap."""

    total: Floats
    useful: Floats
    mpi: Floats
    io: Floats  # in file calls, with any waiting in them; file_times.py takes that out
    offload: Floats  # driving a GPU or waiting for it
    openmp_runtime: Floats  # forking, joining, locks and the runtime's other calls, but not barriers
    thread_barriers: Floats
    measurement: Floats  # buffer flushes and the estimated overhead
    unrecorded: Floats  # with recording switched off
    fork_join: Floats  # the part of `openmp_runtime` that lies in the own time of the functions that fork
    overhead: Floats  # the part of `measurement` that is the estimated cost of recording functions
    openmp: Floats  # in or below OpenMP constructs
    created: Floats  # between the begin and the end of a POSIX thread
    whole_run: Floats  # all recorded time, also outside the window
    main_threads: Ints  # per rank instead: the location that calls MPI_Init, or else the master
    master_paths: Floats  # per call path instead: the mean over those threads, less the overhead
    fork_paths: Floats  # the part of `master_paths` that is forking and joining
    all_paths: Floats  # likewise, the sum over all threads and streams


def mpi_paths(run: Run) -> Mask:
    """Return the call paths whose own time is MPI's, without its file calls."""
    tree = run.tree
    paths: Mask = tree.below(tree.mpi) & ~tree.useful & ~tree.task_stubs & ~tree.flushes & ~io_paths(run)
    return paths


def _paths_of_parts(run: Run) -> dict[str, Mask]:
    """Return the call paths whose time goes into each field of the budget."""
    tree = run.tree
    counted = ~tree.task_stubs
    mpi = mpi_paths(run)
    # The GPU adapters have buffers of their own.
    flushes = tree.flushes | tree.where(lambda r: (r.name, r.role) == ("BUFFER FLUSH", "artificial"))
    runtimes = counted & ~tree.useful & ~mpi & ~flushes
    openmp = tree.where(lambda region: region.paradigm.partition(":")[0] == "openmp")
    barriers = tree.where(lambda region: region.is_thread_barrier)
    created = tree.where(lambda region: (region.name, region.role) == ("THREADS", "artificial"))
    return {
        "total": counted,
        "useful": tree.useful,
        "mpi": mpi,
        "io": io_paths(run),
        "offload": runtimes & tree.where(lambda region: region.is_device_runtime),
        "openmp_runtime": runtimes & openmp & ~barriers,
        "thread_barriers": runtimes & barriers,
        "measurement": flushes & ~mpi,
        "unrecorded": tree.where(lambda region: region.name == "MEASUREMENT OFF"),
        "openmp": counted & tree.below(openmp | tree.task_root),
        "created": counted & tree.below(created),
    }


@once_per_run
def time_budget(run: Run) -> Budget:
    """Return the budget of a run. It takes one pass over the profile."""
    tree = run.tree
    masks = _paths_of_parts(run)
    sums = {
        name: np.zeros(run.system.location_count) for name in (*masks, "fork_join", "overhead", "whole_run")
    }
    main_threads = np.zeros(run.rank_count, np.int64)
    master_paths, fork_paths, all_paths = np.zeros((3, len(tree)))
    for slab in run.profile.slabs():
        inside = run.window.of(slab)
        time = inside.values("time")
        whole_time = slab.values("time")
        here = slice(slab.locations.start, slab.locations.stop)
        for name, mask in masks.items():
            sums[name][here] = _sum_of(time, mask)
        if run.window.overhead:
            sums["overhead"][here] = run.window.overhead.of(inside).sum(axis=1)
            time = run.window.net_time(inside)
            sums["useful"][here] = _sum_of(time, tree.useful)
        sums["whole_run"][here] = _sum_of(whole_time, masks["total"] & ~masks["unrecorded"])
        rows = _main_rows(slab, whole_time, tree)
        if FORK_JOIN in run.profile.used_paths:
            forks = np.minimum(inside.values(FORK_JOIN), time) * tree.useful
            sums["fork_join"][here] = forks.sum(axis=1)
            fork_paths += forks[rows].sum(axis=0)
        main_threads[slab.ranks.start : slab.ranks.stop] = slab.locations.start + rows
        all_paths += time.sum(axis=0)
        master_paths += time[rows].sum(axis=0)
    sums["useful"] -= np.minimum(sums["fork_join"], sums["useful"])
    sums["openmp_runtime"] += sums["fork_join"]
    sums["measurement"] += sums["overhead"]
    return Budget(
        **sums,
        main_threads=main_threads,
        master_paths=master_paths * masks["total"] / run.rank_count,
        fork_paths=fork_paths / run.rank_count,
        all_paths=all_paths * masks["total"],
    )


def _main_rows(slab: Slab, time: Floats, tree: CallTree) -> Ints:
    """Return, per rank, the row of the thread that calls MPI_Init, or else that of the master."""
    rows = slab.first_rows.copy()
    if len(slab.locations) > len(slab.ranks):
        callers = np.flatnonzero(time[:, tree.where(lambda region: region.is_init)].any(axis=1))
        rows[slab.first_rows.searchsorted(callers, "right") - 1] = callers
    return rows


def rank_overheads(run: Run) -> Floats:
    """Return, per rank, the overhead of the thread that has most. The rest of its team waits for that."""
    return np.maximum.reduceat(time_budget(run).overhead, run.system.first_location[:-1])


def overhead_delay(run: Run) -> float:
    """Return the seconds by which the overhead lengthens the window, going by the busiest rank."""
    budget = time_budget(run)
    busy = (budget.total - budget.unrecorded - budget.mpi)[budget.main_threads]
    return float(busy.max() - (busy - rank_overheads(run)).clip(0).max())


def describe_focus(run: Run) -> str:
    """Return a sentence on how much of the run the focus covers."""
    longest = time_budget(run).total.max()
    return f"{run.focus}: a rank spends up to {seconds(longest)} of the run's {seconds(run.duration)} there"


def _sum_of(time: Floats, mask: Mask) -> Floats:
    """Return each location's time in the marked paths.

    A matrix product is avoided, because its last digits depend on the BLAS and its threads.
    """
    if np.count_nonzero(mask) < _FEW_PATHS * len(mask):
        return np.asarray(time[:, mask].sum(axis=1))
    return np.asarray(np.einsum("lp,p->l", time, mask.astype(time.dtype)))


def worker_weights(run: Run, budget: Budget, window: float) -> Floats:
    """Return, per location, the share of the window for which it holds a core.

    A main thread or an OpenMP thread does so throughout, idle or not, and a POSIX thread while it lives.
    A thread that hardly works meanwhile, such as a logger, holds none.
    """
    system = run.system
    masters = system.first_location[:-1]
    is_thread = np.array(system.location_kinds) == "thread"
    weights: Floats = np.where(budget.created > 0, budget.created / window, 1.0) * is_thread
    work = (budget.useful + budget.offload) * is_thread
    busiest = np.maximum.reduceat(work, masters)[system.location_ranks]
    weights[work <= HELPER_SHARE * busiest * weights] = 0
    weights[is_thread & (budget.openmp > 0)] = 1
    # APEX records only the threads that run tasks. A rank that never enters the focus is idle.
    mains = budget.main_threads
    recorded = budget.whole_run if run.focus else budget.total
    weights[mains] = recorded[mains] > 0
    return weights


def mean_paths(run: Run, ranks: Ints, masters: bool = True) -> Floats:
    """Return the mean seconds per call path of some ascending ranks: of their main threads, or of all."""
    total = np.zeros(len(run.tree))
    for slab in run.window.slabs():
        first, stop = ranks.searchsorted([slab.ranks.start, slab.ranks.stop])
        if first == stop:
            continue
        time = run.window.net_time(slab)
        if masters:
            main_threads = time_budget(run).main_threads[slab.ranks.start : slab.ranks.stop]
            by_rank = time[main_threads - slab.locations.start]
        else:
            by_rank = np.add.reduceat(time, slab.first_rows, axis=0)
        total += by_rank[ranks[first:stop] - slab.ranks.start].sum(axis=0)
    return total / len(ranks)
