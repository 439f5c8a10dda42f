"""The stored metrics that both files have, and their values slab by slab."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from scorep_sigclust.formats.cube import document as cube
from scorep_sigclust.formats.cube.remapping import ratio_metric, usable_in_cubepl
from scorep_sigclust.model.arrays import Ints, Mask, Numbers
from scorep_sigclust.model.definitions import Metric
from scorep_sigclust.model.metrics import Ratio, StoredMetric
from scorep_sigclust.model.profile import BUILTIN_METRICS, Slab
from scorep_sigclust.model.result import Result
from scorep_sigclust.outputs.cube import names
from scorep_sigclust.plugin import Context, Offer
from scorep_sigclust.plugin.steps import offered
from scorep_sigclust.records import dataclass

_DTYPES = {"uint64": "UINT64", "int64": "INT64", "float64": "DOUBLE", "min": "MINDOUBLE", "max": "MAXDOUBLE"}


@dataclass(frozen=True, eq=False)
class Column:
    metric: Metric
    paths: Ints  # those that get a row in the file
    values: Callable[[Slab], Numbers]

    @property
    def inclusive(self) -> bool:
        return self.metric.inclusive and self.metric.combine == "sum"


class Columns:
    def __init__(self, result: Result, context: Context) -> None:
        self._run = run = result.run
        self._taken = {*names.STORED, *names.DERIVED}
        offers = offered(context.registry.metrics, result, context, partial(self._checked, context))
        added = [metric for offer in offers for metric in offer]
        self.ratios = [metric for metric in added if isinstance(metric, Ratio)]
        self._columns = [
            self._column(
                replace(metric, name=self._unique(name)),
                run.profile.used_paths[name],
                methodcaller("values", name),
            )
            for name, metric in run.profile.metrics.items()
        ]
        self._columns += [
            self._column(m.metric, m.paths, m.values) for m in added if isinstance(m, StoredMetric)
        ]

    def __iter__(self) -> Iterator[Column]:
        return iter(self._columns)

    def _unique(self, recorded: str) -> str:
        """A program may record a metric under the name of one that is added here."""
        return f"{recorded} (recorded)" if recorded in self._taken else recorded

    def _checked(self, context: Context, offer: Offer, metrics: Iterable[Any]) -> list[StoredMetric | Ratio]:
        """What is wrong with an offer has to show before the files are begun."""
        own, run = list(metrics), self._run
        stored = [metric for metric in own if not isinstance(metric, Ratio)]
        ratios = [metric for metric in own if isinstance(metric, Ratio)]
        new = [*(metric.metric.name for metric in stored), *(ratio.name for ratio in ratios)]
        for place, name in enumerate(new):
            if name in (*self._taken, *BUILTIN_METRICS, *new[:place]) or not usable_in_cubepl(name):
                raise ValueError(f"the metric name {name!r} is taken, or is not of letters, digits and _")
        operands = {*run.profile.metrics.keys() - self._taken, *new[: len(stored)]}
        for ratio in ratios:
            ratio_metric(ratio)
            if not {ratio.numerator, ratio.denominator} <= operands:
                raise ValueError(f"the operands of {ratio.name!r} must be stored metrics")
        for metric in () if context.registry.metrics.origins[offer.name].builtin else stored:
            _cube_metric(self._column(metric.metric, metric.paths, metric.values))
            for slab in run.profile.slabs():
                values = np.asarray(metric.values(slab)).astype(metric.metric.dtype, casting="same_kind")
                fits = values.shape == (len(slab.locations), len(run.tree)) and np.isfinite(values).all()
                if not fits or values[:, ~metric.paths].any():
                    raise ValueError(
                        f"{metric.metric.name!r} needs a number per location and path, 0 outside `paths`"
                    )
        self._taken.update(new)
        return own

    def exclusive(self, slab: Slab) -> Iterator[tuple[Column, Numbers]]:
        """Each column with its values as [locations, all paths]."""
        return ((column, column.values(slab)) for column in self if len(column.paths))

    def stored(self, column: Column, exclusive: Numbers) -> Numbers:
        """Exclusive values of all paths, as the column's rows in a file."""
        values = self._run.tree.inclusive(exclusive) if column.inclusive else exclusive
        return values if len(column.paths) == values.shape[1] else values[:, column.paths]

    def rows(self) -> dict[str, Ints]:
        return {column.metric.name: column.paths for column in self}

    def metric_tree(self) -> list[cube.Metric]:
        made = {column.metric.name: _cube_metric(column) for column in self}
        roots: list[cube.Metric] = []
        for column in self:
            parent = made.get(column.metric.parent) if column.metric.parent else None
            (parent.children if parent else roots).append(made[column.metric.name])
        return roots

    def _column(self, metric: Metric, used: Mask, values: Callable[[Slab], Numbers]) -> Column:
        if metric.combine != "sum":  # pycubexr fails on a minimum or maximum that lacks a row
            used = np.full(len(used), used.any())
        elif metric.inclusive:
            used = self._run.tree.inclusive(used.astype(np.int64))
        return Column(metric, np.flatnonzero(used), values)


def _cube_metric(column: Column) -> cube.Metric:
    metric = column.metric
    return cube.Metric(
        metric.name,
        metric.title,
        cube.INCLUSIVE if column.inclusive else cube.EXCLUSIVE,
        _DTYPES[metric.dtype if metric.combine == "sum" else metric.combine],
        metric.unit,
        metric.description,
    )
