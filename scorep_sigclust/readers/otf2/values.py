"""A profile, and the other per-rank tables, on top of the workers' blocks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from scorep_sigclust.formats.otf2.columns import ALWAYS_PRESENT, TICK_COLUMNS
from scorep_sigclust.formats.otf2.schema import UNDEFINED
from scorep_sigclust.model.arrays import Ints, Mask, Numbers, Rows
from scorep_sigclust.model.definitions import Metric, System
from scorep_sigclust.model.profile import (
    BUILTIN_METRICS,
    HIDDEN_COLUMNS,
    Profile,
    Slab,
    cut_slabs,
    outside_window,
)
from scorep_sigclust.model.run import TIMELINE_ROW
from scorep_sigclust.readers.otf2.partial import Block, Partial
from scorep_sigclust.records import dataclass


def column_types(metrics: Sequence[Metric]) -> tuple[str, ...]:
    return tuple("int64" if column in TICK_COLUMNS else metric.dtype for column, metric in enumerate(metrics))


def namesakes(metrics: Sequence[Metric]) -> tuple[tuple[int, ...], ...]:
    groups = defaultdict(list)
    for column, metric in enumerate(metrics):
        groups[metric].append(column)
    return tuple(tuple(group) for group in groups.values() if len(group) > 1)


class BlockValues:
    def __init__(
        self,
        partial: Partial,
        metrics: Sequence[Metric],
        system: System,
        paths: dict[bytes, Ints],
        path_count: int,
        ticks_per_second: int,
    ) -> None:
        self.blocks, self.first_time = partial.blocks, partial.first_time
        self.system, self.paths, self.path_count = system, paths, path_count
        self.ticks_per_second = ticks_per_second
        self.metrics: dict[str, Metric] = {}
        self.columns: defaultdict[str, list[int]] = defaultdict(list)
        self._name_columns(metrics, partial.clashing)
        additive = [name for name, metric in self.metrics.items() if metric.combine == "sum"]
        self.outside = {outside_window(name): name for name in additive if partial.has_window}

    def _name_columns(self, metrics: Sequence[Metric], clashing: set[int]) -> None:
        """Namesakes are one metric if no location has two of them. Otherwise later ones get a number."""
        recorded = set(range(ALWAYS_PRESENT)).union(*(block.used for block in self.blocks))
        names: dict[Metric, str] = {}
        numbers: defaultdict[str, int] = defaultdict(int)
        for column in sorted(recorded):
            metric = metrics[column]
            if metric not in names or column in clashing:
                name = metric.name
                while name in self.metrics or (
                    metric.counter and name in (*BUILTIN_METRICS, *HIDDEN_COLUMNS)
                ):
                    numbers[metric.name] += 1
                    name = f"{metric.name} ({numbers[metric.name] + 1})"
                names[metric] = name
                self.metrics[name] = replace(metric, name=name)
            self.columns[names[metric]].append(column)

    def profile(self) -> Profile:
        used = {name: np.zeros(self.path_count, bool) for name in (*self.metrics, *self.outside)}
        for block in self.blocks:
            paths = self.paths[block.tree]
            for name, columns in self.columns.items():
                for column in block.used.keys() & columns:
                    used[name][paths[np.unpackbits(block.used[column], count=len(paths)).view(bool)]] = True
            rows = block.spill["outside"]
            for hidden, name in self.outside.items():
                used[hidden][paths[rows["node"][np.isin(rows["column"], self.columns[name])]]] = True
        shown = {name: metric for name, metric in self.metrics.items() if name not in HIDDEN_COLUMNS}
        return Profile(shown, used, self._slabs)

    def _slabs(self) -> Iterator[Slab]:
        for block in self.blocks:
            starts = np.concatenate([[0], np.cumsum(block.spill["rows"], dtype=np.int64)])
            for ranks, locations, first_rows in cut_slabs(self.system, block.ranks, self.path_count):
                first = locations.start - block.locations.start
                cells = _Cells(self, block, first, starts[first : first + len(locations) + 1])
                yield Slab(ranks, locations, first_rows, cells.values)

    def partners(self) -> Iterator[Rows]:
        return (block.spill["partners"] for block in self.blocks)

    def latency_timeline(self, wanted: Mask) -> Iterator[Rows]:
        for block in self.blocks:
            marked = wanted[self.system.location_ranks[block.locations.start : block.locations.stop]]
            if not marked.any():
                continue
            spans = block.spill["spans"]
            owners = self.system.location_ranks[spans["location"] + block.locations.start] - block.ranks.start
            start, end = block.spill["windows"].reshape(-1, 2)[owners].T
            spans = spans[marked[spans["location"]] & (spans["end"] > start) & (spans["start"] < end)]
            rows = np.empty(len(spans), TIMELINE_ROW)
            rows["location"] = spans["location"] + block.locations.start
            own = spans["node"] != UNDEFINED
            rows["path"] = np.where(own, self.paths[block.tree][spans["node"] * own], -1)
            for name, origin in (("start", self.first_time), ("end", self.first_time), ("busy", 0)):
                rows[name] = (spans[name] - np.uint64(origin)) / self.ticks_per_second
            for name in ("occupancy", "requests", "intervals"):
                rows[name] = spans[name]
            yield rows

    def load(self) -> None:
        for block in self.blocks:
            block.spill.load()


@dataclass(eq=False)
class _Cells:
    """Spreads some locations' rows over all call paths."""

    source: BlockValues
    block: Block
    first: int  # among the block's locations
    starts: Ints  # each location's first row, and the end

    @cached_property
    def _places(self) -> Ints:
        nodes = self.block.spill.part("nodes", int(self.starts[0]), int(self.starts[-1]))
        offsets = np.arange(len(self.starts) - 1) * self.source.path_count
        places: Ints = self.source.paths[self.block.tree].take(nodes) + np.repeat(
            offsets, np.diff(self.starts)
        )
        return places

    @cached_property
    def _distinct(self) -> bool:
        """False if two of the worker's nodes turned out to be one path."""
        paths = self.source.paths[self.block.tree][1:]
        return bool(np.bincount(paths, minlength=1).max() <= 1)

    def values(self, name: str) -> Numbers:
        source, spill = self.source, self.block.spill
        if name in source.outside:
            return self._outside(source.outside[name])
        metric, columns = source.metrics[name], source.columns[name]
        cells = np.zeros((len(self.starts) - 1) * source.path_count, metric.dtype)
        for column in filter(spill.__contains__, columns):
            values = spill.part(column, int(self.starts[0]), int(self.starts[-1]))
            values = (
                values / source.ticks_per_second if column in TICK_COLUMNS else values.astype(metric.dtype)
            )
            places = self._places[: len(values)]
            if self._distinct and len(columns) == 1:
                cells[places] = values
            else:
                _combine(cells, places[values != 0], values[values != 0], metric)
        return cells.reshape(-1, source.path_count)

    def _outside(self, name: str) -> Numbers:
        source, rows = self.source, self.block.spill["outside"]
        cells = np.zeros((len(self.starts) - 1, source.path_count), source.metrics[name].dtype)
        rows = rows[slice(*rows["location"].searchsorted([self.first, self.first + len(cells)]))]
        for column in source.columns[name]:
            own = rows[rows["column"] == column]
            dtype = "int64" if column in TICK_COLUMNS else cells.dtype
            gains = own["after"].view(dtype) - own["before"].view(dtype)
            places = own["location"] - self.first, source.paths[self.block.tree][own["node"]]
            np.add.at(cells, places, gains / source.ticks_per_second if column in TICK_COLUMNS else gains)
        return cells


def _combine(cells: Numbers, places: Ints, values: Numbers, metric: Metric) -> None:
    if metric.combine == "sum":
        np.add.at(cells, places, values)
        return
    empty = cells[places] == 0  # zero stands for "no value", and is no extreme
    cells[places[empty]] = values[empty]
    (np.minimum if metric.combine == "min" else np.maximum).at(cells, places, values)
