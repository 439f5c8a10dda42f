"""Values per location, call path and metric.

They are handed out in slabs, each with the values of some consecutive ranks, so they need not fit in memory.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Mask, Numbers
from scorep_sigclust.model.definitions import Metric, System
from scorep_sigclust.records import dataclass

SLAB_CELLS = 1 << 21

BUILTIN_METRICS = {
    metric.name: metric
    for metric in (
        Metric("visits", "occ", "Number of visits", title="Visits"),
        Metric("time", "sec", "Wall-clock time of all visits", "float64", inclusive=True, title="Time"),
        Metric("min_time", "sec", "Shortest visit", "float64", "min", title="Minimum Inclusive Time"),
        Metric("max_time", "sec", "Longest visit", "float64", "max", title="Maximum Inclusive Time"),
        Metric("bytes_sent", "bytes", "Sent in messages and collectives"),
        Metric("bytes_received", "bytes", "Received in messages and collectives"),
        Metric("bytes_put", "bytes", "Sent in one-sided communication"),
        Metric("bytes_get", "bytes", "Received in one-sided communication"),
        Metric("io_bytes_read", "bytes", "Read in I/O operations"),
        Metric("io_bytes_written", "bytes", "Written in I/O operations"),
        Metric("hits", "occ", "Number of samples", title="Hits"),
        Metric("ALLOCATION_SIZE", "bytes", "Memory allocated"),
        Metric("DEALLOCATION_SIZE", "bytes", "Memory freed"),
    )
}

# Score-P's profile charges a buffer flush to the call path before the event that caused it, although the
# time passes after that event. This hidden column, added to `time`, says where the time really went.
FLUSH_CORRECTION = "flush correction"
FORK_JOIN = "fork and join"  # the part of `time` in which OpenMP starts and ends a team
HIDDEN_COLUMNS = (FLUSH_CORRECTION, FORK_JOIN)


def outside_window(metric: str) -> str:
    """Name the hidden column with the part of a metric that was counted outside the window."""
    return f"{metric}\0outside the window"


@dataclass(frozen=True, eq=False)
class Slab:
    """The values of some consecutive ranks."""

    ranks: range
    locations: range
    first_rows: Ints  # the row of each rank's first location
    values: Callable[[str], Numbers]
    """values(metric): exclusive values as [locations, paths]; zero where there are none. Read-only."""
    in_window: bool = False  # its values are narrowed already

    def by_rank(self, metric: str) -> Numbers:
        """Return exclusive values as [ranks, paths], the locations of a rank summed. They are read-only."""
        values = self.values(metric)
        if len(self.ranks) == len(self.locations):
            return values
        return np.add.reduceat(values, self.first_rows, axis=0)


def cut_slabs(system: System, ranks: range, path_count: int) -> Iterator[tuple[range, range, Ints]]:
    """Yield the ranks, locations and first rows of slabs with at most SLAB_CELLS cells, or one rank."""
    firsts = system.first_location
    start = ranks.start
    while start < ranks.stop:
        fitting = int(np.searchsorted(firsts, firsts[start] + SLAB_CELLS // path_count, "right")) - 1
        stop = min(max(fitting, start + 1), ranks.stop)
        locations = range(int(firsts[start]), int(firsts[stop]))
        yield range(start, stop), locations, firsts[start:stop] - firsts[start]
        start = stop


@dataclass(eq=False)
class Profile:
    """The values of a whole run. `slabs()` covers all ranks in order, cut alike for any number of workers."""

    metrics: dict[str, Metric]
    used_paths: dict[str, Mask]
    """Per metric, a mask of the paths that may have a value other than zero."""
    slabs: Callable[[], Iterator[Slab]]

    @classmethod
    def of_arrays(
        cls, system: System, values: Mapping[str, Numbers], metrics: Mapping[str, Metric] | None = None
    ) -> Profile:
        """Make a profile in memory, from exclusive values as [locations, paths] per metric."""
        known = {**BUILTIN_METRICS, **(metrics or {})}
        path_count = values["time"].shape[1]

        def rows_of(locations: range) -> Callable[[str], Numbers]:
            return lambda name: values[name][locations.start : locations.stop]

        def slabs() -> Iterator[Slab]:
            for ranks, locations, first_rows in cut_slabs(system, range(system.rank_count), path_count):
                yield Slab(ranks, locations, first_rows, rows_of(locations))

        used = {name: (array != 0).any(axis=0) for name, array in values.items()}
        return cls({name: known[name] for name in values}, used, slabs)

    def by_rank(self, metric: str) -> Numbers:
        """Return the values of all ranks at once, as [ranks, paths]. For a large run, use `slabs()`."""
        return np.concatenate([slab.by_rank(metric) for slab in self.slabs()])

    def spent_time(self, slab: Slab) -> Floats:
        """Return exclusive time as [locations, paths], less the buffer flushes that interrupted it."""
        time = slab.values("time")
        return time + slab.values(FLUSH_CORRECTION) if FLUSH_CORRECTION in self.used_paths else time
