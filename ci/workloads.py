"""Generated runs for the benchmarks: a 2-D stencil code with open borders, in several shapes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.model.events import Kind
from scorep_sigclust.testing import WORLD, ArchiveBuilder, event_rows, with_counters

COUNTERS = (
    "OFFCORE_REQUESTS:L3_MISS_DEMAND_DATA_RD",
    "OFFCORE_REQUESTS_OUTSTANDING:L3_MISS_DEMAND_DATA_RD",
    "PAPI_TOT_INS",
    "PAPI_TOT_CYC",
)
COUNTS_PER_NS = np.array([0.01, 2.5, 3.0, 2.5])
ALLREDUCE, NO_ROOT, CLOCK_DRIFT, BATCH_EVENTS = 11, 2**32 - 1, 2e-7, 1 << 17
SHORTEST_GAP, LONGEST_GAP = 900, 1100  # nanoseconds between events
MOST_CLOSING_EVENTS = 11  # from the first completion to the begin of the collective

# Per shape: calls of other functions per time step, and how many different functions there are.
SHAPES = {"calls": (600, 120), "mpi": (2, 2), "counters": (600, 120), "wide": (494, 494), "apart": (2, 2)}
CLOCK_GAP = 10**8  # in the shape `apart`, by which each rank's clock is ahead of the one before


def _neighbours(rank: int, ranks: int) -> list[int]:
    width = math.isqrt(ranks)
    beside = [peer for peer in (rank - 1, rank + 1) if peer // width == rank // width]
    return [peer for peer in (rank - width, *beside, rank + width) if 0 <= peer < ranks]


def _computation(builder: ArchiveBuilder, shape: str) -> list[tuple[int, ...]]:
    """Nested calls in an irregular order, the same in each step."""
    calls, functions = SHAPES[shape]
    random = np.random.default_rng(1)
    order = range(calls) if calls == functions else random.integers(0, functions // 3, calls // 2) * 3
    events: list[tuple[int, ...]] = []
    for first in order:
        depth = 1 if calls == functions else int(random.integers(1, 4))
        regions = [builder.region(f"kernel_{first + level}") for level in range(depth)]
        events += [(Kind.ENTER, region) for region in regions] + [(Kind.LEAVE, r) for r in reversed(regions)]
    return events


def _communication(builder: ArchiveBuilder, peers: list[int]) -> list[tuple[int, ...]]:
    def call(name: str, role: str, *records: tuple[int, ...]) -> list[tuple[int, ...]]:
        region = builder.region(name, role=role)
        return [(Kind.ENTER, region), *records, (Kind.LEAVE, region)]

    events, completions = [], []
    for place, peer in enumerate(peers):
        events += call("MPI_Irecv", "point2point", (Kind.IRECV_REQUEST, 2 * place))
        events += call("MPI_Isend", "point2point", (Kind.ISEND, peer, WORLD, 7, 8192, 2 * place + 1))
        completions += [(Kind.IRECV, peer, WORLD, 7, 8192, 2 * place), (Kind.ISEND_COMPLETE, 2 * place + 1)]
    events += call("MPI_Waitall", "function", *completions)
    ending = (Kind.COLLECTIVE_END, ALLREDUCE, WORLD, NO_ROOT, 8, 8)
    return events + call("MPI_Allreduce", "all2all", (Kind.COLLECTIVE_BEGIN,), ending)


def _times(step: Rows, steps: range, longest: int, random: np.random.Generator) -> Ints:
    """No rank completes its messages, or the collective, before the others can have begun theirs."""
    gaps = random.integers(SHORTEST_GAP, LONGEST_GAP, (len(steps), len(step)))
    waitall, allreduce = np.argmax(step["kind"] == Kind.IRECV), np.argmax(step["kind"] == Kind.COLLECTIVE_END)
    times = gaps.cumsum(axis=1)
    for first, earliest in ((waitall, longest), (allreduce, longest + MOST_CLOSING_EVENTS)):
        times[:, first:] = earliest * LONGEST_GAP + gaps[:, first:].cumsum(axis=1)
    period = (longest + MOST_CLOSING_EVENTS + 2) * LONGEST_GAP
    return (times + period * np.array(steps)[:, None]).ravel()


def _batches(
    step: Rows, steps: int, longest: int, main: int, metric: int | None, seed: int
) -> Iterator[Rows]:
    """Every event has a timestamp of its own, and request ids count up. `longest` is of all steps."""
    random, now, readings = np.random.default_rng(seed), 0, np.zeros(len(COUNTERS), np.uint64)
    per_batch = max(BATCH_EVENTS // len(step), 1)
    for first in range(0, steps, per_batch):
        count = min(per_batch, steps - first)
        rows = np.tile(step, count)
        requests = np.repeat(np.arange(first, first + count, dtype=np.uint64) * 8, len(step))
        rows["fields"][:, 0] += requests * np.isin(rows["kind"], (Kind.IRECV_REQUEST, Kind.ISEND_COMPLETE))
        rows["fields"][:, 4] += requests * np.isin(rows["kind"], (Kind.ISEND, Kind.IRECV))
        rows["time"] = _times(step, range(first, first + count), longest, random)
        opening = event_rows([(0, Kind.ENTER, main)])
        closing = event_rows([(rows["time"][-1] + LONGEST_GAP, Kind.LEAVE, main)])
        rows = np.concatenate([opening[: first == 0], rows, closing[: first + count == steps]])
        if metric is not None:
            gaps = np.diff(
                rows["time"][np.isin(rows["kind"], (Kind.ENTER, Kind.LEAVE))], prepend=np.uint64(now)
            )
            values = readings + np.cumsum((gaps[:, None] * COUNTS_PER_NS).astype(np.uint64), axis=0)
            rows, readings = with_counters(rows, metric, values), values[-1]
        now = int(rows["time"][-1])
        yield rows


def _ahead(batches: Iterator[Rows], ticks: int) -> Iterator[Rows]:
    for rows in batches:
        rows["time"] += np.uint64(ticks)
        yield rows


def generate(directory: Path, shape: str, ranks: int, events: int) -> Path:
    """At least `events` events, and at least one step."""
    builder = ArchiveBuilder(directory, ranks, drift=CLOCK_DRIFT)
    main = builder.region("main")
    computation = event_rows((0, *event) for event in _computation(builder, shape))
    metric = builder.counters(*COUNTERS) if shape == "counters" else None

    def step(rank: int) -> Rows:
        messages = event_rows((0, *event) for event in _communication(builder, _neighbours(rank, ranks)))
        return np.concatenate([computation, messages])

    sample = [step(rank) for rank in range(min(ranks, 64))]
    calls = sum(np.isin(rows["kind"], (Kind.ENTER, Kind.LEAVE)).sum() for rows in sample)
    per_step = (sum(map(len, sample)) + calls * (metric is not None)) / len(sample) * ranks
    longest = len(computation) + len(_communication(builder, [0] * 4))
    steps = max(math.ceil(events / per_step), 1)
    for rank in range(ranks):
        batches = _batches(step(rank), steps, longest, main, metric, rank)
        builder.add_rank(rank, _ahead(batches, CLOCK_GAP * rank) if shape == "apart" else batches)
    return builder.close()
