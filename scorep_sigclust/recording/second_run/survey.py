"""Surveys what each rank recorded: how a representative behaves, and how large a trace would be."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from scorep_sigclust.model.arrays import Mask, Numbers
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.result import Cluster
from scorep_sigclust.model.run import Run
from scorep_sigclust.recording.second_run.lead import busy_times, lead
from scorep_sigclust.records import dataclass

_PROGRAM_PARADIGMS = frozenset({"compiler", "user"})
_FILTERED_PARADIGMS = _PROGRAM_PARADIGMS | {"libwrap", "cuda", "hip", "kokkos"}

# Mean sizes in an OTF2 event file, with their timestamps.
_LOCATION_BYTES = 80  # all that a muted rank writes
_VISIT_BYTES = 24  # Enter and Leave
_SAMPLE_BYTES = 17
_OPERATION_BYTES = 26  # the records of a message, a collective or an I/O operation
_PARALLEL_BYTES = 42  # fork, join, team begin and team end
_METRIC_RECORD_BYTES = 8  # a record each at Enter and Leave
_COUNTER_BYTES = 13  # for each counter in those records

# What a rank needs of SCOREP_TOTAL_MEMORY.
MAX_MEMORY = 4095 << 20  # Score-P counts it in 32 bits
_BASE_MEMORY = 16 << 20  # the default, which holds the definitions
_LOCATION_MEMORY = 2 << 20  # a trace's buffer grows by chunks
_PATH_MEMORY = 256  # of the profile, per call path and location
_EVENT_MARGIN = 1.3  # for the error of the forecast, and for polling that varies from run to run


@dataclass(frozen=True)
class Baseline:
    """One rank, in terms that neither a filter nor the choice of profile or trace changes."""

    mpi_calls: dict[str, int]  # by name, without polling
    bytes_sent: int | None  # None if the input does not say
    useful_time: float
    has_functions: bool
    overhead: float = 0.0  # the estimate that was taken out of the useful time
    lead: float = 0.0  # over the rest of its cluster, as a share of its time outside MPI


@dataclass(frozen=True)
class Forecast:
    """Bytes of event files if all ranks record, and if those not kept are filtered or muted."""

    full: int
    filtered: int
    muted: int
    basis: str  # "trace" if scaled to real event files, or "visits"
    memory: int = 0  # bytes of SCOREP_TOTAL_MEMORY with which no rank flushes; 0 in a result of 0.1.0

    def __post_init__(self) -> None:
        if not all(0 <= size < 1 << 64 for size in (self.full, self.filtered, self.muted, self.memory)):
            raise ValueError("a size is out of range")


class Survey:
    """Counts MPI calls and bytes of events in one pass over the visits. Arrays have a row per rank.

    Sizes are those of a trace without the call paths in `excluded`.
    """

    def __init__(self, run: Run, excluded: Mask | None = None) -> None:
        tree = run.tree
        self._run = run
        calls = np.flatnonzero(tree.mpi & ~tree.where(lambda region: region.is_polling))
        regions, numbers = tree.region_table
        called = np.array([region.name if region.is_mpi else "" for region in regions])[numbers[calls]]
        order = np.argsort(called, kind="stable")
        calls = calls[order]
        names, starts = np.unique(called[order], return_index=True)
        self.call_names: list[str] = names.tolist()
        self._talks = np.array([not tree.regions[path].is_local for path in calls[starts]], bool)

        counters = sum(metric.counter and metric.inclusive for metric in run.profile.metrics.values())
        sizes = np.array([_visit_bytes(region, counters) for region in regions], np.uint64)[numbers]
        remaining = sizes if excluded is None else sizes * ~excluded
        own = tree.where(lambda r: r.paradigm in _PROGRAM_PARADIGMS and r.role != "artificial")
        dropped = tree.where(lambda r: r.paradigm in _FILTERED_PARADIGMS and r.role != "artificial")

        self.mpi_calls = np.empty((run.rank_count, len(names)), np.uint64)
        self.has_functions = np.empty(run.rank_count, bool)
        # Bytes of events as recorded, without the excluded paths, and without any function.
        event_bytes = np.empty((3, run.rank_count))
        for slab in run.profile.slabs():
            rows = slice(slab.ranks.start, slab.ranks.stop)
            visits = slab.by_rank("visits").astype(np.uint64, copy=False)
            self.mpi_calls[rows] = np.add.reduceat(visits[:, calls], starts, axis=1)
            self.has_functions[rows] = visits @ own.astype(np.uint64) > 0
            event_bytes[:, rows] = [visits @ sizes, visits @ remaining, visits @ (sizes * ~dropped)]
            if "hits" in run.profile.metrics:
                samples = slab.by_rank("hits").sum(axis=1) * (_SAMPLE_BYTES + _metric_bytes(counters) // 2)
                event_bytes[:, rows] += samples

        self._locations = np.diff(run.system.first_location)
        self._muted_bytes = _LOCATION_BYTES * self._locations
        file_bytes = event_bytes + self._muted_bytes
        self._basis = "visits"
        if run.rank_sizes is not None and not run.estimate:
            self._basis = "trace"
            file_bytes *= run.rank_sizes / file_bytes[0]
        _, self.rank_bytes, self._bare_bytes = file_bytes

    @cached_property
    def talking_calls(self) -> Numbers:
        """The columns of `mpi_calls` for the calls that involve other ranks."""
        return self.mpi_calls[:, self._talks]

    def bare_ranks(self) -> Mask:
        """Return a mask of the ranks that recorded none of the program's functions, although others did."""
        bare: Mask = ~self.has_functions & self.has_functions.any()
        bare[[*self._run.muted, *self._run.damaged]] = False
        return bare

    def baselines(self, clusters: Sequence[Cluster]) -> list[Baseline]:
        """Return how the representative of each cluster behaves."""
        run = self._run
        busy = busy_times(run)
        overheads = time_budget(run).overhead
        baselines = {}
        for slab in run.profile.slabs():
            here = [cluster for cluster in clusters if cluster.representative in slab.ranks]
            if not here:
                continue
            useful = run.useful_time(slab)
            sent = slab.by_rank("bytes_sent") if "bytes_sent" in run.profile.metrics else None
            for cluster in here:
                rank = cluster.representative
                row = rank - slab.ranks.start
                counts = zip(self.call_names, self.mpi_calls[rank].tolist(), strict=True)
                baselines[rank] = Baseline(
                    mpi_calls={name: count for name, count in counts if count},
                    bytes_sent=None if sent is None else int(sent[row].sum()),
                    useful_time=float(useful[row].sum()),
                    has_functions=bool(self.has_functions[rank]),
                    overhead=float(overheads[run.system.locations_of(rank)].sum()),
                    lead=lead(busy, rank, cluster.ranks),
                )
        return [baselines[cluster.representative] for cluster in clusters]

    def forecast(self, kept: Sequence[int]) -> Forecast:
        """Return the sizes of a second run that keeps these ranks."""

        def total(others: Numbers) -> int:
            sizes = np.minimum(others, self.rank_bytes)
            sizes[list(kept)] = self.rank_bytes[list(kept)]
            return round(float(sizes.sum()))

        per_location = _LOCATION_MEMORY + _PATH_MEMORY * len(self._run.tree)
        memory = _BASE_MEMORY + (self._locations * per_location + _EVENT_MARGIN * self.rank_bytes).max()
        return Forecast(
            full=total(self.rank_bytes),
            filtered=total(self._bare_bytes),
            muted=total(self._muted_bytes),
            basis=self._basis,
            memory=round(memory),
        )


def memory_setting(size: int) -> str:
    """Return the value of SCOREP_TOTAL_MEMORY for this many bytes, or the most that Score-P takes."""
    return f"{math.ceil(min(size, MAX_MEMORY) / 2**20)}M"


def _metric_bytes(counters: int) -> int:
    return _METRIC_RECORD_BYTES + _COUNTER_BYTES * counters if counters else 0


def _visit_bytes(region: Region, counters: int) -> int:
    if region.paradigm == "sampling":
        return 0  # found by unwinding, with no event of its own
    size = _VISIT_BYTES + _metric_bytes(counters)
    if region.role == "parallel":
        return size + _PARALLEL_BYTES
    if region.role == "file io" or (region.is_mpi and region.role != "function"):
        return size + _OPERATION_BYTES
    return size
