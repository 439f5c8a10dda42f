"""Adds up the file I/O of a run."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.analyses.io.files import costliest_files
from scorep_sigclust.analyses.io.product import Call, FileIo
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.budget import time_budget, worker_weights
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.file_times import FileTimes, file_times
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.wait_sums import Waits
from scorep_sigclust.plugin import Context

NEARLY_ALL = 0.95
WORTH_READING = 0.01  # of the window; for less I/O, the trace is not read again to name the files


def analyse(result: Result, context: Context) -> FileIo | None:
    run, budget = result.run, time_budget(result.run)
    waits = result.products.find(Waits)
    times = file_times(run, waits.cells if waits else None)
    if not (calls := _calls(run, times)):
        return None
    window = float((budget.total - budget.unrecorded).max())
    # A helper thread may block in a read for the whole run, and hold up nobody.
    is_worker = worker_weights(run, budget, window or 1.0) > 0
    by_rank = np.maximum.reduceat(times.by_location * is_worker, run.system.first_location[:-1])
    is_notable = times.by_location.max() > WORTH_READING * window
    return FileIo(
        window,
        by_rank,
        _main_ranks(by_rank),
        times.unsure / (float(times.by_call.sum()) or 1.0),
        calls,
        costliest_files(result, times, context.engine) if is_notable else None,
        _bytes_moved(run, "io_bytes_read"),
        _bytes_moved(run, "io_bytes_written"),
    )


def _totals(run: Run, metric: str, paths: Ints) -> list[int]:
    totals = np.zeros(len(paths), np.uint64)
    for slab in run.window.slabs() if metric in run.profile.metrics else ():
        totals += slab.values(metric)[:, paths].sum(axis=0).astype(np.uint64)
    return [int(total) for total in totals]


def _calls(run: Run, times: FileTimes) -> list[Call]:
    counts = [_totals(run, name, times.calls) for name in ("visits", "io_bytes_read", "io_bytes_written")]
    calls = []
    for path, seconds, visits, read, written in zip(
        times.calls.tolist(), times.by_call.tolist(), *counts, strict=True
    ):
        # An MPI_Waitall or MPI_Test completes any number of requests.
        is_request = run.tree.io[path] and visits and read + written
        if visits or seconds:
            calls.append(
                Call(path, seconds, visits, read, written, (read + written) / visits if is_request else None)
            )
    return sorted(calls, key=lambda call: -call.seconds)


def _bytes_moved(run: Run, metric: str) -> int:
    """What MPI or an I/O library reads and writes through POSIX is not counted again."""
    tree = run.tree
    is_inner = np.append(False, tree.below(io_paths(run) | tree.mpi)[tree.parents[1:]])
    return sum(_totals(run, metric, np.flatnonzero(~is_inner & ~tree.task_stubs)))


def _main_ranks(by_rank: Floats) -> Ints:
    """Return the fewest ranks that have nearly all of the time, and any that have half as much as those."""
    ordered = np.sort(by_rank)[::-1]
    least = ordered[ordered.cumsum().searchsorted(NEARLY_ALL * ordered.sum())]
    return np.flatnonzero(by_rank > least / 2)
