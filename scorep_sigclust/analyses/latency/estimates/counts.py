"""Reads a pair's counters from a profile, slab by slab, and leaves out impossible counts.

A cell is the value of one rank in one call path.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from scorep_sigclust.analyses.latency.counters.limits import (
    FASTEST_CLOCK,
    WRAPPED_COUNT,
    Fault,
    latency_range,
    max_in_flight,
)
from scorep_sigclust.analyses.latency.counters.recognition import PairMatch, Weights
from scorep_sigclust.analyses.latency.thresholds import MIN_REQUESTS
from scorep_sigclust.model.arrays import Floats, Ints, Mask, Numbers
from scorep_sigclust.model.metrics import RateCounts
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass


def ratio(above: Floats, below: Floats, otherwise: float = np.nan) -> Floats:
    """Return above / below where both are positive, and `otherwise` elsewhere."""
    above, below = np.broadcast_arrays(above, below)
    known = (above > 0) & (below > 0)
    quotient: Floats = np.divide(above, below, out=np.full(above.shape, otherwise, float), where=known)
    return quotient


def counted_paths(run: Run, counters: set[int]) -> Ints:
    """Return the paths in which one of these counters rose. Task stubs would count their tasks twice."""
    used = np.logical_or.reduce([run.profile.used_paths[run.counters[index]] for index in counters])
    return np.flatnonzero(used & ~run.tree.task_stubs)


@dataclass(frozen=True, eq=False)
class PairCounts:
    """The two sides of a pair as [ranks, paths]. Both are 0 where a cell is left out."""

    occupancy: Floats
    requests: Floats
    left_out: Mask
    faults: Counter[Fault]  # how many cells have each, without those of few requests
    faulty: Mask  # per rank: whether it has such a cell


class SlabCounts:
    """Reads the exclusive values of some paths, as floats. A counter that ran backwards gives NaN."""

    def __init__(self, run: Run, slab: Slab, paths: Ints) -> None:
        self.run = run
        self.slab = slab
        self.paths = paths
        self._names = run.counters

    def _chosen(self, values: Numbers) -> Numbers:
        return values if len(self.paths) == values.shape[1] else values.take(self.paths, axis=1)

    def _counter(self, index: int, weight: float) -> Floats:
        values = self._chosen(self.slab.values(self._names[index])).astype(np.float64)
        if values.size and not 0 <= values.min() <= values.max() < WRAPPED_COUNT:
            values[(values < 0) | (values >= WRAPPED_COUNT)] = np.nan
        return values if weight == 1 else values * weight

    def by_location(self, weights: Weights) -> Floats:
        """Return a weighted sum of counters as [locations, paths]."""
        first, *others = (self._counter(index, weight) for index, weight in weights.items())
        return sum(others, first)

    def time(self) -> Floats:
        return self._chosen(self.run.profile.spent_time(self.slab))

    def of_ranks(self, values: Floats) -> Floats:
        """Sum the rows of locations into rows of ranks."""
        if len(self.slab.ranks) == len(self.slab.locations):
            return values
        return np.add.reduceat(values, self.slab.first_rows, axis=0)

    def by_rank(self, weights: Weights) -> Floats:
        return self.of_ranks(self.by_location(weights))

    def pair(self, match: PairMatch) -> PairCounts:
        """Return the counts of a pair, without those that no hardware can have made."""
        occupancy = self.by_rank(match.occupancy)
        requests = self.by_rank(match.requests)
        left_out = np.isnan(occupancy + requests)
        faults = Counter({Fault.BACKWARDS: int(left_out.sum())})
        ran_backwards = left_out.any(1)
        occupancy[left_out] = 0
        requests[left_out] = 0

        first_faults: list[tuple[Fault, Mask]] = []
        for fault, cells in self._impossible(match, occupancy, requests):
            first_faults.append((fault, cells & ~left_out))
            left_out |= cells
        # Counters that are wrong for most of a rank's requests are right in the rest only by chance.
        rank_requests = requests.sum(1)
        mostly_wrong = (2 * requests.sum(1, where=left_out) >= rank_requests) & (rank_requests > 0)

        # A cell with few requests and little occupancy is left out without a warning.
        notable = requests >= MIN_REQUESTS
        notable |= occupancy > latency_range(match.pair)[1] * MIN_REQUESTS
        notable[mostly_wrong | (rank_requests <= 0)] = True
        for fault, cells in first_faults:
            faults[fault] += int(np.count_nonzero(cells & notable))

        left_out[mostly_wrong] |= (occupancy[mostly_wrong] != 0) | (requests[mostly_wrong] != 0)
        occupancy[left_out] = 0
        requests[left_out] = 0
        faulty = np.asarray(ran_backwards | (left_out & notable).any(1))
        return PairCounts(occupancy, requests, left_out, +faults, faulty)  # the plus drops counts of 0

    def _impossible(
        self, match: PairMatch, occupancy: Floats, requests: Floats
    ) -> Iterator[tuple[Fault, Mask]]:
        """Yield each kind of fault with the cells that have it."""
        lowest, highest = latency_range(match.pair)
        rank_occupancy = occupancy.sum(1, keepdims=True)
        rank_requests = requests.sum(1, keepdims=True)
        one_is_zero = np.minimum(rank_occupancy, rank_requests) <= 0
        one_is_large = np.maximum(rank_occupancy, rank_requests) >= MIN_REQUESTS
        yield Fault.SILENT, one_is_zero & one_is_large & ((occupancy != 0) | (requests != 0))

        # A few requests may cross the border of a region, and leave one side in each.
        yield Fault.TOO_FAST, (occupancy < lowest * requests) & ((occupancy > 0) | (requests >= MIN_REQUESTS))
        yield Fault.TOO_SLOW, occupancy > highest * np.where(requests > 0, requests, MIN_REQUESTS)

        in_flight = max_in_flight(match.pair)
        if not in_flight:
            return
        if match.ticks:
            cycles = self.by_rank(match.ticks)
            yield Fault.TOO_MANY, (occupancy > in_flight * cycles) & (cycles > 0)
        # Counters that are read apart from events fit the time of a whole rank, but not that of a path.
        seconds = self.of_ranks(self.slab.values("time").sum(1, keepdims=True))
        exceeds_time = (rank_occupancy > in_flight * FASTEST_CLOCK * seconds) & (seconds > 0)
        yield Fault.TOO_MANY, exceeds_time & (occupancy > 0)


def rate_counts(run: Run, match: PairMatch) -> RateCounts:
    """Return a reader of the pair, with which clustering splits classes by latency."""
    paths = counted_paths(run, match.counters)

    def read(slab: Slab) -> tuple[Floats, Floats, Mask]:
        counts = SlabCounts(run, slab, paths).pair(match)
        return counts.occupancy, counts.requests, counts.faulty

    return RateCounts(paths, read, MIN_REQUESTS)


def add_by_group(sums: Floats, groups: Ints, values: Floats) -> None:
    """Add each row of `values` to the row of `sums` that its group names."""
    order = np.argsort(groups, kind="stable")
    present, starts = np.unique(groups[order], return_index=True)
    if len(present) > len(groups) // 8:
        sums[present] += np.add.reduceat(values[order], starts, axis=0)
        return
    for group, rows in zip(present, np.split(order, starts[1:]), strict=True):
        sums[group] += values[rows].sum(0)  # several times faster than reduceat on long runs of rows
