"""Presents the values in the tasks' scratch files as a profile, and as the run's other tables.

A *column* holds one of the metrics that the fold adds up. A task has a row only where a location has visited
a call path. The rows are spread out to a full table, a slab at a time, only when they are asked for.
"""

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
from scorep_sigclust.readers.otf2.partial import Block, Partial, per_rank
from scorep_sigclust.records import dataclass


def column_types(metrics: Sequence[Metric]) -> tuple[str, ...]:
    """Return the type of each column. Times are whole ticks there."""
    return tuple("int64" if column in TICK_COLUMNS else metric.dtype for column, metric in enumerate(metrics))


def namesakes(metrics: Sequence[Metric]) -> tuple[tuple[int, ...], ...]:
    """Return the groups of columns whose metrics are described alike."""
    groups = defaultdict(list)
    for column, metric in enumerate(metrics):
        groups[metric].append(column)
    return tuple(tuple(group) for group in groups.values() if len(group) > 1)


class BlockValues:
    """The values of all blocks. `paths` has the call path of each node of each block's tree."""

    def __init__(
        self,
        partial: Partial,
        metrics: Sequence[Metric],
        system: System,
        paths: dict[bytes, Ints],
        path_count: int,
        ticks_per_second: int,
    ) -> None:
        self.blocks = partial.blocks
        self.first_time = partial.first_time
        self.system = system
        self.paths = paths
        self.path_count = path_count
        self.ticks_per_second = ticks_per_second
        self.metrics: dict[str, Metric] = {}
        self.columns: defaultdict[str, list[int]] = defaultdict(list)
        self._name_columns(metrics, partial.clashing)
        self.outside: dict[str, str] = {}  # the metric of each hidden one for values outside the window
        for name, metric in self.metrics.items():
            if partial.has_window and metric.combine == "sum":
                self.outside[outside_window(name)] = name

    def _name_columns(self, metrics: Sequence[Metric], clashing: set[int]) -> None:
        """Give each recorded column to a metric. Namesakes share one, unless a location has two of them."""
        recorded = set(range(ALWAYS_PRESENT)).union(*(block.used for block in self.blocks))
        names: dict[Metric, str] = {}
        last_numbers: dict[str, int] = {}
        for column in sorted(recorded):
            metric = metrics[column]
            if metric not in names or column in clashing:
                name = self._free_name(metric, last_numbers)
                names[metric] = name
                self.metrics[name] = replace(metric, name=name)
            self.columns[names[metric]].append(column)

    def _free_name(self, metric: Metric, last_numbers: dict[str, int]) -> str:
        """Return the metric's name, with the next number after it if the name is taken or reserved."""
        reserved = (*BUILTIN_METRICS, *HIDDEN_COLUMNS) if metric.counter else ()
        name = metric.name
        while name in self.metrics or name in reserved:
            number = last_numbers.get(metric.name, 1) + 1
            last_numbers[metric.name] = number
            name = f"{metric.name} ({number})"
        return name

    def profile(self) -> Profile:
        """Return the profile. It knows at once which paths have values, and reads those when asked."""
        used = {name: np.zeros(self.path_count, bool) for name in (*self.metrics, *self.outside)}
        for block in self.blocks:
            paths = self.paths[block.tree]
            for name, columns in self.columns.items():
                for column in block.used.keys() & columns:
                    has_value = np.unpackbits(block.used[column], count=len(paths)).view(bool)
                    used[name][paths[has_value]] = True
            rows = block.spill["outside"]
            for hidden, name in self.outside.items():
                nodes = rows["node"][np.isin(rows["column"], self.columns[name])]
                used[hidden][paths[nodes]] = True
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
        """Yield each block's PARTNER_ROW."""
        return (block.spill["partners"] for block in self.blocks)

    def latency_timeline(self, wanted: Mask) -> Iterator[Rows]:
        """Yield the TIMELINE_ROW of the wanted ranks that overlap their windows."""
        for block in self.blocks:
            ranks = self.system.location_ranks[block.locations.start : block.locations.stop]
            if not wanted[ranks].any():
                continue
            spans = block.spill["spans"]
            span_ranks = ranks[spans["location"]]
            start, end = per_rank([block], "windows")[span_ranks - block.ranks.start].T
            is_kept = wanted[span_ranks] & (spans["end"] > start) & (spans["start"] < end)
            yield self._timeline_rows(block, spans[is_kept])

    def _timeline_rows(self, block: Block, spans: Rows) -> Rows:
        rows = np.empty(len(spans), TIMELINE_ROW)
        rows["location"] = spans["location"] + block.locations.start
        has_node = spans["node"] != UNDEFINED
        rows["path"] = np.where(has_node, self.paths[block.tree][spans["node"] * has_node], -1)
        for name in ("start", "end"):
            rows[name] = (spans[name] - np.uint64(self.first_time)) / self.ticks_per_second
        rows["busy"] = spans["busy"] / self.ticks_per_second
        for name in ("occupancy", "requests", "intervals"):
            rows[name] = spans[name]
        return rows

    def load(self) -> None:
        """Read all values into memory, so that they outlast the scratch files."""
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
        """Return each row's place in the flat table of locations by call paths."""
        nodes = self.block.spill.part("nodes", int(self.starts[0]), int(self.starts[-1]))
        paths = self.source.paths[self.block.tree].take(nodes)
        location_starts = np.arange(len(self.starts) - 1) * self.source.path_count
        places: Ints = paths + location_starts.repeat(np.diff(self.starts))
        return places

    @cached_property
    def _distinct(self) -> bool:
        """Tell whether each of the block's nodes is a path of its own."""
        paths = self.source.paths[self.block.tree][1:]
        return bool(np.bincount(paths, minlength=1).max() <= 1)

    def values(self, name: str) -> Numbers:
        """Return a metric's values, with a row per location and a column per call path."""
        source = self.source
        if name in source.outside:
            return self._outside(source.outside[name])
        metric = source.metrics[name]
        columns = source.columns[name]
        cells = np.zeros((len(self.starts) - 1) * source.path_count, metric.dtype)
        for column in columns:
            if column not in self.block.spill:
                continue
            values = self.block.spill.part(column, int(self.starts[0]), int(self.starts[-1]))
            if column in TICK_COLUMNS:
                values = values / source.ticks_per_second
            values = values.astype(metric.dtype, copy=False)
            places = self._places[: len(values)]
            if self._distinct and len(columns) == 1:
                cells[places] = values
            else:
                _combine(cells, places[values != 0], values[values != 0], metric)
        return cells.reshape(-1, source.path_count)

    def _outside(self, name: str) -> Numbers:
        """Return the part of a metric's values that lies outside the window."""
        source = self.source
        cells = np.zeros((len(self.starts) - 1, source.path_count), source.metrics[name].dtype)
        rows = self.block.spill["outside"]
        start, stop = rows["location"].searchsorted([self.first, self.first + len(cells)])
        rows = rows[start:stop]
        for column in source.columns[name]:
            of_column = rows[rows["column"] == column]
            dtype = "int64" if column in TICK_COLUMNS else cells.dtype
            gains = of_column["after"].view(dtype) - of_column["before"].view(dtype)
            if column in TICK_COLUMNS:
                gains = gains / source.ticks_per_second
            paths = source.paths[self.block.tree][of_column["node"]]
            np.add.at(cells, (of_column["location"] - self.first, paths), gains)
        return cells


def _combine(cells: Numbers, places: Ints, values: Numbers, metric: Metric) -> None:
    """Add values to cells, or keep the extreme, as the metric asks. Places may repeat."""
    if metric.combine == "sum":
        np.add.at(cells, places, values)
        return
    empty = cells[places] == 0  # zero stands for "no value", and is no extreme
    cells[places[empty]] = values[empty]
    extreme = np.minimum if metric.combine == "min" else np.maximum
    extreme.at(cells, places, values)
