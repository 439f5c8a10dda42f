"""Merge classes until no more than a limit are left.

Each class becomes a point: its mean times and numbers of calls. The search of search.py groups these points.
Classes with different MPI call paths are of different "kinds", and are merged only if the limit demands it.
"""

from __future__ import annotations

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.health import HEALTHY
from scorep_sigclust.clustering.levels import renumbered
from scorep_sigclust.clustering.medoid import medoid
from scorep_sigclust.clustering.search import divide
from scorep_sigclust.clustering.structure import Structure
from scorep_sigclust.clustering.table import Table, labels_of, useful_times
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.classes import members
from scorep_sigclust.model.result import Cluster

_CELLS = 1 << 21  # for the points of all classes
_FEWEST_ROWS = 8


def merge_classes(structure: Structure, classes: Ints, states: Ints, limit: int) -> Ints:
    """Return a label below `limit` for each rank.

    Damaged ranks get one label and muted ranks another. They join healthy ranks only at a limit of 1.
    """
    pools = states
    if np.count_nonzero(np.bincount(states)) > limit:
        pools = np.minimum(states, limit - 1)
    room = limit - int(np.count_nonzero(np.bincount(pools)[1:]))
    labels = np.where(pools, room + pools.astype(np.int64) - 1, 0)
    healthy = np.flatnonzero(states == HEALTHY)
    if len(healthy) and room > 1:
        labels[healthy] = _merge_healthy(structure, healthy, renumbered(classes[healthy]), room)
    return renumbered(labels)


def _merge_healthy(structure: Structure, ranks: Ints, classes: Ints, limit: int) -> Ints:
    """Return a label below `limit` for each of `ranks`, whose classes are `classes`."""
    if classes.max() < limit:
        return classes
    run = structure.run
    kinds = np.zeros(classes.max() + 1, np.int64)
    if "paths" in run.classes:
        kinds[classes] = run.classes["paths"][ranks]
    kinds = renumbered(kinds)
    if kinds.max() >= limit:
        # Even the kinds are too many, so they are what is merged.
        classes = kinds[classes]
        kinds = np.zeros(kinds.max() + 1, np.int64)

    tables = [useful_times(run), structure.calls]
    row_count = max(_FEWEST_ROWS, _CELLS // len(kinds)) // len(tables)
    means = np.concatenate([_class_means(table, ranks, classes, row_count) for table in tables])
    points = Table(means, np.arange(len(means)), np.ones(len(kinds)))
    by_kind = [Cluster(group, medoid(points, group)) for group in members(kinds)]
    merged = divide(points, by_kind, 0.0, limit, power=thresholds.MERGING_POWER)
    labels: Ints = labels_of(merged)[classes]
    return labels


def _class_means(table: Table, ranks: Ints, classes: Ints, row_count: int) -> Floats:
    """Return [rows, classes] as shares of the mean total: the rows that vary most, and one for the rest."""
    sizes = np.bincount(classes)

    def means(values: Floats) -> Floats:
        return np.bincount(classes, values[ranks]) / sizes

    # Every rank counts here: a sample would miss the row in which one rank stands out.
    spreads = table.per_row(ranks, lambda block: block.std(axis=1))[:-1]
    chosen = np.argsort(-spreads, kind="stable")[: row_count - 1]
    scale = 1 / (float(table.totals[ranks].mean()) or 1.0)
    points = np.zeros((len(chosen) + 1, len(sizes)), np.float32)
    rest = means(table.totals)
    for place, row in enumerate(chosen):
        values = means(table.values[row])
        points[place] = values * scale
        rest -= values
    if len(chosen) < len(spreads):
        points[-1] = rest * scale
    return points
