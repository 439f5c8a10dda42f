"""Measure what is lost when every rank is given the values of its representative."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Numbers
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass

ERROR_METRICS = ("useful_time", "time", "visits", "bytes_sent")


@dataclass(frozen=True, eq=False)
class Errors:
    """Per metric and cluster: the sum of absolute differences, and the sum of the true values."""

    differences: dict[str, Floats]
    totals: dict[str, Floats]

    @property
    def overall(self) -> dict[str, float]:
        """Each metric's error over all ranks, as a share of its total."""
        return {name: _share(lost.sum(), self.totals[name].sum()) for name, lost in self.differences.items()}

    def of_cluster(self, cluster: int) -> dict[str, float]:
        """Return each metric's error in one cluster, as a share of that cluster's total."""
        return {
            name: _share(lost[cluster], self.totals[name][cluster]) for name, lost in self.differences.items()
        }


def measure_errors(
    run: Run, labels: Ints, representatives: Sequence[int] | Ints, metrics: Sequence[str] = ERROR_METRICS
) -> Errors:
    """Measure the errors in those of `metrics` that the run has.

    Rank r is in cluster `labels[r]`, for which rank `representatives[labels[r]]` stands.
    """
    cluster_count = len(representatives)
    errors = Errors({}, {})
    paths = {}
    for name in metrics:
        if name != "useful_time" and name not in run.profile.metrics:
            continue
        errors.differences[name] = np.zeros(cluster_count)
        errors.totals[name] = np.zeros(cluster_count)
        used = _paths_of(run, name)
        if len(used):
            paths[name] = used
    represented = _values_of(run, np.asarray(representatives), paths)

    for slab in run.profile.slabs():
        clusters = labels[slab.ranks.start : slab.ranks.stop]
        for name in paths:
            values = _by_rank(run, slab, name).take(paths[name], axis=1).astype(np.float64, copy=False)
            errors.totals[name] += np.bincount(clusters, values.sum(axis=1), cluster_count)
            values -= represented[name][clusters]
            lost = np.abs(values, out=values).sum(axis=1)
            errors.differences[name] += np.bincount(clusters, lost, cluster_count)
    return errors


def _values_of(run: Run, ranks: Ints, paths: dict[str, Ints]) -> dict[str, Floats]:
    """Read each metric of `paths` for these ranks, as [ranks, paths]."""
    values: dict[str, Floats] = {name: np.empty((len(ranks), len(paths[name]))) for name in paths}
    for slab in run.profile.slabs():
        here = np.flatnonzero((ranks >= slab.ranks.start) & (ranks < slab.ranks.stop))
        if not len(here):
            continue
        for name in paths:
            cells = np.ix_(ranks[here] - slab.ranks.start, paths[name])
            values[name][here] = _by_rank(run, slab, name)[cells]
    return values


def _paths_of(run: Run, metric: str) -> Ints:
    if metric == "useful_time":
        return np.flatnonzero(run.tree.useful)
    return np.flatnonzero(run.window.used_paths(metric) & ~run.tree.task_stubs)


def _by_rank(run: Run, slab: Slab, metric: str) -> Numbers:
    return run.useful_time(slab) if metric == "useful_time" else run.window.of(slab).by_rank(metric)


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole > 0 else 0.0
