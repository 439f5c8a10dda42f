"""Gets a run's waits from the replay of its trace, or from the metrics that Scalasca has stored."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from scorep_sigclust.analyses.waits.cells import HeldCells
from scorep_sigclust.analyses.waits.trust import recorded_run, why_no_ideal, why_untrusted
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.changes import Predictor
from scorep_sigclust.model.profile import Profile, Slab
from scorep_sigclust.model.result import Result, stand_in_ranks
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.time_error import why_no_waits
from scorep_sigclust.model.wait_sums import COST_CELL, WAIT_CELL, Waits
from scorep_sigclust.model.waiting import CRITICAL_PATH, DELAY, StoredWaits, Waiting, WaitKind
from scorep_sigclust.plugin import Context

COLLECTOR = "waits"
# A remapped file stores inclusive values, whose differences leave up to so many seconds behind.
_ROUNDING = 1e-12


def find_waits(result: Result, context: Context) -> Waits | None:
    """Return the waits, or None if the run has none or its times are too coarse for them."""
    run = result.run
    recorded = recorded_run(run)
    waits: Waits | None = run.collected.get(COLLECTOR)
    stored = result.products.find(StoredWaits)
    if stored:
        waits = _stored_waits(stored.profile, recorded)
    if not waits:
        return None
    if not run.supports_waits(waits.mean_seconds):
        result.warnings.append(why_no_waits(run.time_error, waits.mean_seconds))
        return None
    if recorded is not run:
        return _of_second_run(waits, recorded.tree, result)
    return waits


def load_logs(waits: Waits) -> None:
    """Read the single waits from their scratch files into memory."""
    if waits.logs:
        waits.logs.load()


def single_waits(result: Result, context: Context) -> Waiting | None:
    """Return the single waits, if there was a replay."""
    run = result.run
    waits = result.products[Waits]
    logs = waits.logs
    if not logs:
        return None
    doubt = why_no_ideal(waits, run) if waits.ideal_seconds is not None else ""
    ideal = None if doubt else waits.ideal_seconds
    return Waiting(logs.counts, run.system.first_location[:-1], logs, logs.clock_shifts, ideal, doubt)


def predictions(result: Result, context: Context) -> Predictor | None:
    """Return what times changed versions of the run, with any reason to doubt it."""
    run = result.run
    waits = result.products[Waits]
    if not waits.predictor:
        return None
    doubt = why_untrusted(waits, run)
    # The replay times each rank's first thread, which may only be waiting for the one that matters.
    if not doubt and (time_budget(run).main_threads != run.system.first_location[:-1]).any():
        doubt = "MPI_Init is not called by the master thread"
    return replace(waits.predictor, doubt=doubt)


def _of_second_run(waits: Waits, recorded: CallTree, result: Result) -> Waits:
    """Give each rank that has its representative's times that rank's waits too. No causes can be found.

    The rank's own waits lack their call paths, and include waiting for the ranks that record.
    """
    nodes = _matching_paths(recorded, result.run.tree)

    def moved(cells: Rows) -> Rows:
        cells = _of_stand_ins(cells, result)
        cells["path"] = nodes[cells["path"]]
        return cells

    return replace(
        waits,
        cells=moved(waits.cells),
        for_files=moved(waits.for_files),
        costs=HeldCells(),
        logs=waits.logs.with_paths(nodes) if waits.logs else None,
        predictor=None,
    )


def _matching_paths(recorded: CallTree, tree: CallTree) -> Ints:
    """Return the path in `tree` for each path of `recorded`. A missing one goes to its caller."""
    children = {}
    for path, (parent, region) in enumerate(zip(tree.parents.tolist(), tree.regions, strict=True)):
        children[parent, region] = path
    paths = [0]
    for parent, region in zip(recorded.parents.tolist()[1:], recorded.regions[1:], strict=True):
        caller = paths[parent]
        paths.append(children.get((caller, region), caller))
    return np.array(paths)


def _of_stand_ins(cells: Rows, result: Result) -> Rows:
    """Return cells by location, in which thread n of an estimated rank has those of its representative's."""
    system = result.run.system
    cells = cells[np.argsort(cells["location"], kind="stable")]
    locations = np.ascontiguousarray(cells["location"])
    parts = []
    for rank, stand_in in enumerate(stand_in_ranks(result).tolist()):
        own = system.locations_of(rank)
        theirs = system.locations_of(stand_in)
        threads = min(len(own), len(theirs))
        start, stop = locations.searchsorted([theirs.start, theirs.start + threads])
        part = cells[start:stop].copy()
        part["location"] += own.start - theirs.start
        parts.append(part)
    return np.concatenate(parts)


def _stored_waits(profile: Profile, run: Run) -> Waits:
    """Turn the metrics of a Scalasca profile into cells."""
    cost_metrics = {"critical": CRITICAL_PATH}
    if not run.focus:  # the file does not say which waits a cost is for, so a focus cannot narrow the costs
        cost_metrics["direct"] = DELAY
        cost_metrics["of_threads"] = StoredWaits.THREAD_DELAY
        cost_metrics["indirect"] = StoredWaits.LONG_TERM_DELAY
    kinds = [kind for kind in WaitKind if kind.metric in profile.metrics]
    wait_parts = [np.empty(0, WAIT_CELL)]
    cost_parts = []
    for slab in profile.slabs():
        for kind in kinds:
            waits = _cells(slab, WAIT_CELL, {"whole": slab.values(kind.metric)})
            waits["kind"] = kind
            waits["inside"] = waits["whole"] * run.window.paths[waits["path"]]
            wait_parts.append(waits)
        costs = _cells(slab, COST_CELL, {field: slab.values(name) for field, name in cost_metrics.items()})
        costs["critical_inside"] = costs["critical"] * run.window.paths[costs["path"]]
        cost_parts.append(costs)
    cells = np.concatenate(wait_parts)
    return Waits(cells[np.argsort(cells["location"], kind="stable")], HeldCells(np.concatenate(cost_parts)))


def _cells(slab: Slab, row: np.dtype[np.void], fields: dict[str, Floats]) -> Rows:
    """Return a cell for each location and call path at which some field has a value."""
    counted = {name: np.isfinite(values) & (values > _ROUNDING) for name, values in fields.items()}
    locations, paths = np.nonzero(np.any(list(counted.values()), axis=0))
    cells = np.zeros(len(paths), row)
    cells["location"] = locations + slab.locations.start
    cells["path"] = paths
    for name, values in fields.items():
        cells[name] = np.where(counted[name][locations, paths], values[locations, paths], 0)
    return cells
