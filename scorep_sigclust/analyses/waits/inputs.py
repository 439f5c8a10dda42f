"""The waits of a run: from the replay of its trace, or as Scalasca has stored them in a profile."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from scorep_sigclust.analyses.waits.cells import HeldCells
from scorep_sigclust.analyses.waits.trust import why_no_ideal, why_untrusted
from scorep_sigclust.model.arrays import Floats, Rows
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


def find_waits(result: Result, context: Context) -> Waits | None:
    run = result.run
    recorded = run.estimate and run.estimate.recorded
    waits: Waits | None = run.collected.get(COLLECTOR)
    if stored := result.products.find(StoredWaits):
        waits = _stored_waits(stored.profile, recorded or run)
    if waits and not run.supports_waits(waits.mean_seconds):
        result.warnings.append(why_no_waits(run.time_error, waits.mean_seconds))
        return None
    return _of_second_run(waits, recorded.tree, result) if waits and recorded else waits


def load_logs(waits: Waits) -> None:
    """Read the single waits from their scratch files into memory."""
    if waits.logs:
        waits.logs.load()


def single_waits(result: Result, context: Context) -> Waiting | None:
    waits, run = result.products[Waits], result.run
    if not (logs := waits.logs):
        return None
    doubt = why_no_ideal(waits, run) if waits.ideal_seconds is not None else ""
    ideal = None if doubt else waits.ideal_seconds
    return Waiting(logs.counts, run.system.first_location[:-1], logs, logs.clock_shifts, ideal, doubt)


def predictions(result: Result, context: Context) -> Predictor | None:
    waits = result.products[Waits]
    return waits.predictor and replace(waits.predictor, doubt=why_untrusted(waits, result.run))


def _of_second_run(waits: Waits, recorded: CallTree, result: Result) -> Waits:
    """A rank with the times of its representative gets its waits too. No causes can be found.

    Its own waits lack their call paths, and include waiting for the ranks that record.
    """
    tree = result.run.tree
    children = {
        (parent, region): path
        for path, (parent, region) in enumerate(zip(tree.parents.tolist(), tree.regions, strict=True))
    }
    paths = [0]
    for parent, region in zip(recorded.parents.tolist()[1:], recorded.regions[1:], strict=True):
        paths.append(children.get((paths[parent], region), paths[parent]))
    nodes = np.array(paths)

    def moved(cells: Rows) -> Rows:
        cells = _of_stand_ins(cells, result)
        cells["path"] = nodes[cells["path"]]
        return cells

    logs = waits.logs and waits.logs.with_paths(nodes)
    return replace(
        waits,
        cells=moved(waits.cells),
        for_files=moved(waits.for_files),
        costs=HeldCells(),
        logs=logs,
        predictor=None,
    )


def _of_stand_ins(cells: Rows, result: Result) -> Rows:
    """Return cells by location, in which thread n of an estimated rank has those of its representative's."""
    system = result.run.system
    cells = cells[np.argsort(cells["location"], kind="stable")]
    locations = np.ascontiguousarray(cells["location"])
    parts = []
    for rank, stand_in in enumerate(stand_in_ranks(result).tolist()):
        own, theirs = system.locations_of(rank), system.locations_of(stand_in)
        threads = min(len(own), len(theirs))
        start, stop = locations.searchsorted([theirs.start, theirs.start + threads])
        part = cells[start:stop].copy()
        part["location"] += own.start - theirs.start
        parts.append(part)
    return np.concatenate(parts)


def _stored_waits(profile: Profile, run: Run) -> Waits:
    cells, costs = [np.empty(0, WAIT_CELL)], []
    fields = {"critical": CRITICAL_PATH}
    if not run.focus:  # the file does not say which waits a cost is for, so a focus cannot narrow the costs
        fields.update(direct=DELAY, of_threads=StoredWaits.THREAD_DELAY, indirect=StoredWaits.LONG_TERM_DELAY)
    for slab in profile.slabs():
        for kind in WaitKind:
            if kind.metric in profile.metrics:
                cells.append(own := _cells(slab, WAIT_CELL, whole=slab.values(kind.metric)))
                own["kind"], own["inside"] = kind, own["whole"] * run.window.paths[own["path"]]
        values = {field: slab.values(name) for field, name in fields.items()}
        costs.append(own := _cells(slab, COST_CELL, **values))
        own["critical_inside"] = own["critical"] * run.window.paths[own["path"]]
    waits = np.concatenate(cells)
    return Waits(waits[np.argsort(waits["location"], kind="stable")], HeldCells(np.concatenate(costs)))


def _cells(slab: Slab, row: np.dtype[np.void], **fields: Floats) -> Rows:
    """A remapped file stores inclusive values, whose differences leave some rounding behind."""
    counted = {name: np.isfinite(values) & (values > 1e-12) for name, values in fields.items()}
    locations, paths = np.nonzero(np.any(list(counted.values()), axis=0))
    cells = np.zeros(len(paths), row)
    cells["location"], cells["path"] = locations + slab.locations.start, paths
    for name, values in fields.items():
        cells[name] = np.where(counted[name][locations, paths], values[locations, paths], 0)
    return cells
