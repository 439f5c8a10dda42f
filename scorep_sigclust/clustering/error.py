"""What is lost when every rank is given the values of its representative."""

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
        return {name: _share(lost.sum(), self.totals[name].sum()) for name, lost in self.differences.items()}

    def of_cluster(self, cluster: int) -> dict[str, float]:
        return {
            name: _share(lost[cluster], self.totals[name][cluster]) for name, lost in self.differences.items()
        }


def measure_errors(
    run: Run, labels: Ints, representatives: Sequence[int] | Ints, metrics: Sequence[str] = ERROR_METRICS
) -> Errors:
    """Rank r is in cluster `labels[r]`, for which rank `representatives[labels[r]]` stands."""
    metrics = [name for name in metrics if name == "useful_time" or name in run.profile.metrics]
    chosen = np.asarray(representatives)
    paths = {name: _paths_of(run, name) for name in metrics}
    errors = Errors({}, {})
    for name in metrics:
        errors.differences[name], errors.totals[name] = np.zeros((2, len(chosen)))
    stand_ins = {name: np.empty((len(chosen), len(paths[name]))) for name in metrics if len(paths[name])}

    for slab in run.profile.slabs():
        here = np.flatnonzero((chosen >= slab.ranks.start) & (chosen < slab.ranks.stop))
        if len(here):
            for name, rows in stand_ins.items():
                rows[here] = _by_rank(run, slab, name)[np.ix_(chosen[here] - slab.ranks.start, paths[name])]

    for slab in run.profile.slabs():
        clusters = labels[slab.ranks.start : slab.ranks.stop]
        for name, rows in stand_ins.items():
            values = _by_rank(run, slab, name).take(paths[name], axis=1).astype(np.float64, copy=False)
            errors.totals[name] += np.bincount(clusters, values.sum(axis=1), len(chosen))
            values -= rows[clusters]
            lost = np.abs(values, out=values).sum(axis=1)
            errors.differences[name] += np.bincount(clusters, lost, len(chosen))
    return errors


def _paths_of(run: Run, metric: str) -> Ints:
    if metric == "useful_time":
        return np.flatnonzero(run.tree.useful)
    return np.flatnonzero(run.window.used_paths(metric) & ~run.tree.task_stubs)


def _by_rank(run: Run, slab: Slab, metric: str) -> Numbers:
    return run.useful_time(slab) if metric == "useful_time" else run.window.of(slab).by_rank(metric)


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole > 0 else 0.0
