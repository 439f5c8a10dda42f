"""The time of file calls, less what ranks spend in them waiting for each other."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass


@dataclass(frozen=True, eq=False)
class FileTimes:
    """Seconds inside the window. A file call includes the calls that it makes itself."""

    calls: Ints  # the call paths of the outermost file calls
    by_location: Floats
    by_call: Floats  # summed over all locations
    whole_by_call: Floats  # the same with the waiting
    unsure: float  # the part of `by_call` in collective calls whose waiting was not measured


def file_times(run: Run, waits: Rows | None = None) -> FileTimes:
    """Take the waiting out of the file calls. `waits` are the cells of the waits, by location.

    Where the waits do not cover a collective call, every rank gets the time of the rank that spent least in
    it. That rank came last most often, so the others' further time may all be waiting.
    """
    tree = run.tree
    is_io = io_paths(run)
    paths = np.flatnonzero(is_io)
    is_outermost = ~is_io[tree.parents[paths]] | (paths == 0)
    calls = paths[is_outermost]
    by_location = np.zeros(run.system.location_count)
    by_call = np.zeros(len(calls))
    whole_by_call = np.zeros(len(calls))
    if not len(calls):
        return FileTimes(calls, by_location, by_call, whole_by_call, 0.0)

    # In the order of the tree, the paths below a call come right after it.
    starts = np.flatnonzero(is_outermost)
    cells = _waits_in(calls, run, waits)
    is_unsure = tree.where(lambda region: region.is_collective_io)[calls] & ~np.isin(calls, cells["path"])
    limits = np.full(len(calls), np.inf)
    if is_unsure.any():
        for slab in run.window.slabs():
            time = np.add.reduceat(slab.values("time")[:, paths], starts, axis=1)
            least = time.min(axis=0, where=is_unsure & (time > 0), initial=np.inf)
            limits = np.minimum(limits, least)

    for slab in run.window.slabs():
        first = slab.locations.start
        stop = slab.locations.stop
        time = np.add.reduceat(slab.values("time")[:, paths], starts, axis=1)
        whole_by_call += time.sum(axis=0)
        own = cells[slice(*cells["location"].searchsorted([first, stop]))]
        np.subtract.at(time, (own["location"] - first, calls.searchsorted(own["path"])), own["inside"])
        time = time.clip(0, limits)
        by_location[first:stop] = time.sum(axis=1)
        by_call += time.sum(axis=0)
    unsure = float(by_call[is_unsure].sum()) if run.rank_count > 1 else 0.0
    return FileTimes(calls, by_location, by_call, whole_by_call, unsure)


def _waits_in(calls: Ints, run: Run, waits: Rows | None) -> Rows:
    """Return the cells of the waits in these calls, by location, with their paths as the window has them."""
    if waits is None:
        return np.empty(0, [("location", "i8"), ("path", "i8"), ("inside", "f8")])
    paths = run.tree.first_variants[waits["path"]]
    is_wanted = np.isin(paths, calls)
    cells: Rows = waits[is_wanted]
    cells["path"] = paths[is_wanted]
    return cells
