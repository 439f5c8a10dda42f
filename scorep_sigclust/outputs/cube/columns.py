"""Collect the stored metrics that both CUBE files have, and give their values slab by slab."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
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
    """A stored metric, and the function that gives its exclusive values for a slab."""

    metric: Metric
    paths: Ints  # those that get a row in the file
    values: Callable[[Slab], Numbers]

    @property
    def inclusive(self) -> bool:
        return self.metric.inclusive and self.metric.combine == "sum"


class Columns:
    """The run's metrics and those that plugins add. `ratios` are the derived metrics that plugins add."""

    def __init__(self, result: Result, context: Context) -> None:
        self._run = result.run
        self._taken = {*names.STORED, *names.DERIVED}
        offers = offered(context.registry.metrics, result, context, partial(self._checked, context))
        added = list(chain.from_iterable(offers))
        self.ratios = [metric for metric in added if isinstance(metric, Ratio)]
        self._columns = []
        profile = self._run.profile
        for name, metric in profile.metrics.items():
            renamed = replace(metric, name=self._unique(name))
            values = methodcaller("values", name)
            self._columns.append(self._column(renamed, profile.used_paths[name], values))
        for extra in added:
            if isinstance(extra, StoredMetric):
                self._columns.append(self._column(extra.metric, extra.paths, extra.values))

    def __iter__(self) -> Iterator[Column]:
        return iter(self._columns)

    def _unique(self, recorded: str) -> str:
        """Return the name in the file of a recorded metric, which may be the name of one that we add."""
        return f"{recorded} (recorded)" if recorded in self._taken else recorded

    def _checked(self, context: Context, offer: Offer, metrics: Iterable[Any]) -> list[StoredMetric | Ratio]:
        """Check an offer's metrics and reserve their names, so that a fault shows before a file is begun."""
        checked = list(metrics)
        stored = [metric for metric in checked if not isinstance(metric, Ratio)]
        ratios = [metric for metric in checked if isinstance(metric, Ratio)]
        stored_names = [metric.metric.name for metric in stored]
        new_names = stored_names + [ratio.name for ratio in ratios]
        for place, name in enumerate(new_names):
            taken = name in self._taken or name in BUILTIN_METRICS or name in new_names[:place]
            if taken or not usable_in_cubepl(name):
                raise ValueError(f"the metric name {name!r} is taken, or is not of letters, digits and _")
        operands = (self._run.profile.metrics.keys() - self._taken) | set(stored_names)
        for ratio in ratios:
            ratio_metric(ratio)  # raises if CubePL cannot express it
            if not {ratio.numerator, ratio.denominator} <= operands:
                raise ValueError(f"the operands of {ratio.name!r} must be stored metrics")
        if not context.registry.metrics.origins[offer.name].builtin:
            for metric in stored:
                self._check_values(metric)
        self._taken.update(new_names)
        return checked

    def _check_values(self, stored: StoredMetric) -> None:
        """Compute all values of a third party's metric once, and raise if they cannot be written."""
        _cube_metric(self._column(stored.metric, stored.paths, stored.values))  # raises for an unknown type
        for slab in self._run.profile.slabs():
            values = np.asarray(stored.values(slab)).astype(stored.metric.dtype, casting="same_kind")
            fits = values.shape == (len(slab.locations), len(self._run.tree)) and np.isfinite(values).all()
            if not fits or values[:, ~stored.paths].any():
                raise ValueError(
                    f"{stored.metric.name!r} needs a number per location and path, 0 outside `paths`"
                )

    def exclusive(self, slab: Slab) -> Iterator[tuple[Column, Numbers]]:
        """Yield each column that has rows, with its values as [locations, all paths]."""
        return ((column, column.values(slab)) for column in self if len(column.paths))

    def stored(self, column: Column, exclusive: Numbers) -> Numbers:
        """Turn exclusive values of all paths into the rows that the column has in a file."""
        values = self._run.tree.inclusive(exclusive) if column.inclusive else exclusive
        if len(column.paths) == values.shape[1]:
            return values
        return values[:, column.paths]

    def rows(self) -> dict[str, Ints]:
        return {column.metric.name: column.paths for column in self}

    def metric_tree(self) -> list[cube.Metric]:
        """Return the top-level CUBE metrics, with their children below them."""
        made = {column.metric.name: _cube_metric(column) for column in self}
        roots: list[cube.Metric] = []
        for column in self:
            metric = made[column.metric.name]
            parent = column.metric.parent
            if parent and parent in made:
                made[parent].children.append(metric)
            else:
                roots.append(metric)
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
