"""Adds up the file I/O of a run."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.analyses.io.files import costliest_files
from scorep_sigclust.analyses.io.product import Call, FileIo
from scorep_sigclust.analyses.io.thresholds import NEARLY_ALL, WORTH_READING
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.budget import time_budget, worker_weights
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.file_times import FileTimes, file_times
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.wait_sums import Waits
from scorep_sigclust.plugin import Context


def analyse(result: Result, context: Context) -> FileIo | None:
    """Return the file I/O of the window, or None if it has none."""
    run = result.run
    waits = result.products.find(Waits)
    times = file_times(run, waits.cells if waits else None)
    calls = _calls(run, times)
    if not calls:
        return None
    budget = time_budget(run)
    window = float((budget.total - budget.unrecorded).max())
    # A helper thread may block in a read for the whole run, and hold up nobody.
    is_worker = worker_weights(run, budget, window or 1.0) > 0
    by_rank = np.maximum.reduceat(times.by_location * is_worker, run.system.first_location[:-1])
    files = None
    if times.by_location.max() > WORTH_READING * window:
        files = costliest_files(result, times, context.engine)
    return FileIo(
        window=window,
        by_rank=by_rank,
        ranks=_main_ranks(by_rank),
        unsure=times.unsure / (float(times.by_call.sum()) or 1.0),
        calls=calls,
        files=files,
        bytes_read=_bytes_moved(run, "io_bytes_read"),
        bytes_written=_bytes_moved(run, "io_bytes_written"),
    )


def _totals(run: Run, metric: str, paths: Ints) -> list[int]:
    """Return a count's sum over all locations for each of `paths`. It is 0 if the run lacks the metric."""
    totals = np.zeros(len(paths), np.uint64)
    if metric in run.profile.metrics:
        for slab in run.window.slabs():
            totals += slab.values(metric)[:, paths].sum(axis=0).astype(np.uint64)
    return [int(total) for total in totals]


def _calls(run: Run, times: FileTimes) -> list[Call]:
    """Return the file calls that are made in the window, the costliest first."""
    counts = [_totals(run, name, times.calls) for name in ("visits", "io_bytes_read", "io_bytes_written")]
    calls = []
    for path, seconds, visits, read, written in zip(
        times.calls.tolist(), times.by_call.tolist(), *counts, strict=True
    ):
        if not visits and not seconds:
            continue
        request_bytes = None
        # Only in a file call proper is a visit one request. An MPI_Waitall completes any number of them.
        if run.tree.io[path] and visits and read + written:
            request_bytes = (read + written) / visits
        calls.append(Call(path, seconds, visits, read, written, request_bytes))
    return sorted(calls, key=lambda call: -call.seconds)


def _bytes_moved(run: Run, metric: str) -> int:
    """Add up the bytes of the outermost calls, so that what MPI or a library passes to POSIX counts once."""
    tree = run.tree
    is_inner = np.append(False, tree.below(io_paths(run) | tree.mpi)[tree.parents[1:]])
    return sum(_totals(run, metric, np.flatnonzero(~is_inner & ~tree.task_stubs)))


def _main_ranks(by_rank: Floats) -> Ints:
    """Return the fewest ranks that have nearly all of the time, and any that have half as much as those."""
    ordered = np.sort(by_rank)[::-1]
    least = ordered[ordered.cumsum().searchsorted(NEARLY_ALL * ordered.sum())]
    return np.flatnonzero(by_rank > least / 2)
