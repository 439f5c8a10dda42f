"""What each rank recorded: how a representative behaves, and how large a trace would be."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from scorep_sigclust.model.arrays import Ints, Mask, Numbers
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass

_PROGRAM_PARADIGMS = frozenset({"compiler", "user"})
_FILTERED_PARADIGMS = _PROGRAM_PARADIGMS | {"libwrap", "cuda", "hip", "kokkos"}

# Mean sizes in an OTF2 event file, with their timestamps.
_LOCATION_BYTES = 80  # all that a muted rank writes
_VISIT_BYTES = 24  # Enter and Leave
_SAMPLE_BYTES = 17
_OPERATION_BYTES = 26  # the records of a message, a collective or an I/O operation
_PARALLEL_BYTES = 42  # fork, join, team begin and team end
_METRIC_RECORD_BYTES, _COUNTER_BYTES = 8, 13  # a record each at Enter and Leave


@dataclass(frozen=True)
class Baseline:
    """One rank, in terms that neither a filter nor the choice of profile or trace changes."""

    mpi_calls: dict[str, int]  # by name, without polling
    bytes_sent: int | None  # None if the input does not say
    useful_time: float
    has_functions: bool


@dataclass(frozen=True)
class Forecast:
    """Bytes of event files if all ranks record, and if those not kept are filtered or muted."""

    full: int
    filtered: int
    muted: int
    basis: str  # "trace" if scaled to real event files, or "visits"

    def __post_init__(self) -> None:
        if not all(0 <= size < 1 << 64 for size in (self.full, self.filtered, self.muted)):
            raise ValueError("a size is out of range")


class Survey:
    """One pass over the visits. Arrays have a row per rank."""

    def __init__(self, run: Run) -> None:
        tree = run.tree
        self._run = run
        calls = np.flatnonzero(tree.mpi & ~tree.where(lambda region: region.is_polling))
        regions, numbers = tree.region_table
        called = np.array([region.name * region.is_mpi for region in regions])[numbers[calls]]
        order = np.argsort(called, kind="stable")
        calls, (names, starts) = calls[order], np.unique(called[order], return_index=True)
        self.call_names: list[str] = names.tolist()
        self._talks = np.array([not tree.regions[path].is_local for path in calls[starts]], bool)

        counters = sum(metric.counter and metric.inclusive for metric in run.profile.metrics.values())
        sizes = np.array([_visit_bytes(region, counters) for region in regions], np.uint64)[numbers]
        own = tree.where(lambda r: r.paradigm in _PROGRAM_PARADIGMS and r.role != "artificial")
        dropped = tree.where(lambda r: r.paradigm in _FILTERED_PARADIGMS and r.role != "artificial")

        self.mpi_calls = np.empty((run.rank_count, len(names)), np.uint64)
        self.has_functions = np.empty(run.rank_count, bool)
        self._full, self._filtered = np.empty((2, run.rank_count))
        for slab in run.profile.slabs():
            rows, visits = slice(slab.ranks.start, slab.ranks.stop), slab.by_rank("visits")
            visits = visits.astype(np.uint64, copy=False)
            self.mpi_calls[rows] = np.add.reduceat(visits[:, calls], starts, axis=1)
            self.has_functions[rows] = visits @ own.astype(np.uint64) > 0
            self._full[rows], self._filtered[rows] = visits @ sizes, visits @ (sizes * ~dropped)
            if "hits" in run.profile.metrics:
                samples = slab.by_rank("hits").sum(axis=1) * (_SAMPLE_BYTES + _metric_bytes(counters) // 2)
                self._full[rows] += samples
                self._filtered[rows] += samples

    @cached_property
    def talking_calls(self) -> Numbers:
        return self.mpi_calls[:, self._talks]

    def bare_ranks(self) -> Mask:
        """A mask of the ranks that recorded none of the program's functions, although others did."""
        bare: Mask = ~self.has_functions & self.has_functions.any()
        bare[[*self._run.muted, *self._run.damaged]] = False
        return bare

    def baselines(self, ranks: Sequence[int]) -> list[Baseline]:
        run, found = self._run, {}
        for slab in run.profile.slabs():
            if here := [rank for rank in ranks if rank in slab.ranks]:
                useful = run.useful_time(slab)
                sent = slab.by_rank("bytes_sent") if "bytes_sent" in run.profile.metrics else None
                for rank in here:
                    row = rank - slab.ranks.start
                    counts = zip(self.call_names, self.mpi_calls[rank].tolist(), strict=True)
                    found[rank] = Baseline(
                        {name: count for name, count in counts if count},
                        None if sent is None else int(sent[row].sum()),
                        float(useful[row].sum()),
                        bool(self.has_functions[rank]),
                    )
        return [found[rank] for rank in ranks]

    def forecast(self, kept: Sequence[int], rank_sizes: Ints | None) -> Forecast:
        muted = _LOCATION_BYTES * np.diff(self._run.system.first_location).astype(float)
        full, filtered = muted + self._full, muted + self._filtered
        if rank_sizes is not None:
            filtered, full = filtered * (rank_sizes / full), rank_sizes
        is_kept = np.zeros(len(full), bool)
        is_kept[list(kept)] = True
        sizes = (round(np.where(is_kept, full, np.minimum(o, full)).sum()) for o in (full, filtered, muted))
        return Forecast(next(sizes), next(sizes), next(sizes), "visits" if rank_sizes is None else "trace")


def _metric_bytes(counters: int) -> int:
    return _METRIC_RECORD_BYTES + _COUNTER_BYTES * counters if counters else 0


def _visit_bytes(region: Region, counters: int) -> int:
    if region.paradigm == "sampling":
        return 0  # found by unwinding, with no event of its own
    size = _VISIT_BYTES + _metric_bytes(counters)
    if region.role == "parallel":
        return size + _PARALLEL_BYTES
    operation = region.role == "file io" or (region.is_mpi and region.role != "function")
    return size + _OPERATION_BYTES * operation
