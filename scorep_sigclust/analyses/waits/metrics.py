"""Adds the waits to the CUBE files, in the metric tree that Scalasca's users know."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from operator import itemgetter

import numpy as np

from scorep_sigclust.analyses.waits.cells import HeldCells
from scorep_sigclust.analyses.waits.thresholds import LEAST_IMBALANCE
from scorep_sigclust.formats.cube.remapping import TIME_KINDS, time_kind
from scorep_sigclust.model.arrays import Floats, Mask, Rows
from scorep_sigclust.model.blame import Blame
from scorep_sigclust.model.definitions import Metric
from scorep_sigclust.model.metrics import StoredMetric
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.wait_sums import Cells, Waits, caused_by
from scorep_sigclust.model.waiting import CRITICAL_PATH, DELAY, WaitKind
from scorep_sigclust.plugin import Context

_DELAY = Metric(
    DELAY,
    "sec",
    "The waiting that this call path and rank cause, directly and down the chain",
    "float64",
    title="Delay costs",
)
_FOCUSED_DELAY = Metric(
    "sigclust_focus_delay",
    "sec",
    "The waiting inside the focus that this call path and rank cause. The waits here cover the whole run.",
    "float64",
    title="Delay costs of the focus",
)
_CRITICAL = Metric(
    CRITICAL_PATH, "sec", "Time on the chain of work that sets the run time", "float64", title="Critical path"
)
_IMBALANCE = Metric(
    "sigclust_critical_imbalance",
    "sec",
    "Time on the critical path, less the mean time that a thread works in the call path; only in the window",
    "float64",
    title="Imbalance",
    parent=CRITICAL_PATH,
)


def wait_metrics(result: Result, context: Context) -> Iterator[StoredMetric]:
    """Yield a metric for each kind of wait, the delay costs, the critical path and its imbalance."""
    run = result.run
    if run.estimate:  # its times are those of other ranks
        return
    waits = result.products[Waits]
    occurring = np.flatnonzero(np.bincount(waits.cells["kind"])).tolist()
    kinds = {WaitKind(kind): waits.cells[waits.cells["kind"] == kind] for kind in occurring}
    yield from _parts_of_time(run, kinds)
    for kind, cells in kinds.items():
        parent = kind.parent or None
        metric = Metric(kind.cube_metric, "sec", kind.about, "float64", title=kind.label, parent=parent)
        yield from _stored(metric, run, HeldCells(cells), itemgetter("whole"))
    yield from _stored(_FOCUSED_DELAY if run.focus else _DELAY, run, waits.costs, caused_by)
    yield from _stored(_CRITICAL, run, waits.costs, itemgetter("critical"))
    yield from _imbalance(run, waits, result.products[Blame])


def _imbalance(run: Run, waits: Waits, blame: Blame) -> Iterator[StoredMetric]:
    """Divide each call path's imbalance among the locations, by their time on the critical path."""
    notable = blame.imbalance > LEAST_IMBALANCE * blame.critical.sum()
    shares = np.divide(blame.imbalance, blame.critical, out=np.zeros(len(run.tree)), where=notable)
    shares = shares[run.tree.first_variants]
    return _stored(
        _IMBALANCE, run, waits.costs, lambda cells: cells["critical_inside"] * shares[cells["path"]]
    )


def _parts_of_time(run: Run, kinds: dict[WaitKind, Rows]) -> Iterator[StoredMetric]:
    """Yield the parts of `time` that have a wait below them.

    A call that waits belongs to its wait's part, whatever its role.
    """
    regions, numbers = run.tree.region_table
    parts = np.array([time_kind(region) for region in regions], object)[numbers]
    for kind, cells in kinds.items():
        if kind.parent:
            parts[cells["path"]] = kind.parent
    used = {kind.parent for kind in kinds}
    if any(name.startswith("mpi_") for name in used):
        used.add("mpi")
    for name, (above, title, about) in TIME_KINDS.items():
        if name not in used:
            continue
        parent = "mpi" if name.startswith("mpi_") else "time"
        if above not in (parent, "execution"):  # the levels between are left out, so the title names them
            title = f"{TIME_KINDS[above][1]}: {title[0].lower()}{title[1:]}"
        paths = run.tree.mpi if name == "mpi" else parts == name
        metric = Metric(name, "sec", about, "float64", title=title, parent=parent)
        yield _time_in(metric, paths & run.profile.used_paths["time"])


def _time_in(metric: Metric, paths: Mask) -> StoredMetric:
    return StoredMetric(metric, paths, lambda slab: slab.values("time") * paths)


def _stored(
    metric: Metric, run: Run, parts: Cells, seconds: Callable[[Rows], Floats]
) -> Iterator[StoredMetric]:
    """Yield a metric with the `seconds` of each cell, or nothing if all are 0."""
    used = np.zeros(len(run.tree), bool)
    for cells in parts:
        used[cells["path"][seconds(cells) != 0]] = True

    def of_slab(slab: Slab) -> Floats:
        values = np.zeros(len(slab.locations) * len(used))
        cells = parts.of_locations(slab.locations)
        places = (cells["location"].astype(np.int64) - slab.locations.start) * len(used) + cells["path"]
        values[places] = seconds(cells)
        return values.reshape(-1, len(used))

    if used.any():
        yield StoredMetric(metric, used, of_slab)
