"""The counters of a pair, read from a profile slab by slab."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from scorep_sigclust.analyses.latency.counters.limits import (
    FASTEST_CLOCK,
    Fault,
    latency_range,
    most_in_flight,
)
from scorep_sigclust.analyses.latency.counters.recognition import PairMatch, Weights
from scorep_sigclust.analyses.latency.estimates.estimate import FEW_REQUESTS
from scorep_sigclust.model.arrays import Floats, Ints, Mask, Numbers
from scorep_sigclust.model.metrics import RateCounts
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass

_WRAPPED = 2.0**63


def ratio(above: Floats, below: Floats, otherwise: float = np.nan) -> Floats:
    """above / below where both are positive."""
    above, below = np.broadcast_arrays(above, below)
    known = (above > 0) & (below > 0)
    quotient: Floats = np.divide(above, below, out=np.full(above.shape, otherwise, float), where=known)
    return quotient


def counted_paths(run: Run, names: Sequence[str], counters: set[int]) -> Ints:
    """The paths in which one of these counters rose. Task stubs would count their tasks twice."""
    used = np.logical_or.reduce([run.profile.used_paths[names[index]] for index in counters])
    return np.flatnonzero(used & ~run.tree.task_stubs)


@dataclass(frozen=True, eq=False)
class PairCounts:
    """As [ranks, paths]. Both sides are 0 where they are left out."""

    occupancy: Floats
    requests: Floats
    left_out: Mask
    faults: Counter[Fault]  # how many cells have each, without those of few requests
    faulty: Mask  # per rank: whether it has such a cell


class SlabCounts:
    """Exclusive values of some paths, as floats. A counter that ran backwards gives NaN."""

    def __init__(self, run: Run, slab: Slab, names: Sequence[str], paths: Ints) -> None:
        self.run, self.slab, self.names, self.paths = run, slab, names, paths

    def _chosen(self, values: Numbers) -> Numbers:
        return values if len(self.paths) == values.shape[1] else values.take(self.paths, axis=1)

    def _counter(self, index: int, weight: float) -> Floats:
        values = self._chosen(self.slab.values(self.names[index])).astype(np.float64)
        if values.size and not 0 <= values.min() <= values.max() < _WRAPPED:
            values[(values < 0) | (values >= _WRAPPED)] = np.nan
        return values if weight == 1 else values * weight

    def by_location(self, weights: Weights) -> Floats:
        first, *others = (self._counter(index, weight) for index, weight in weights.items())
        return sum(others, first)

    def time(self) -> Floats:
        return self._chosen(self.run.profile.spent_time(self.slab))

    def of_ranks(self, values: Floats) -> Floats:
        if len(self.slab.ranks) == len(self.slab.locations):
            return values
        return np.add.reduceat(values, self.slab.first_rows, axis=0)

    def by_rank(self, weights: Weights) -> Floats:
        return self.of_ranks(self.by_location(weights))

    def pair(self, match: PairMatch) -> PairCounts:
        """The counts that hardware can have made."""
        occupancy, requests = self.by_rank(match.occupancy), self.by_rank(match.requests)
        left_out, faults = np.isnan(occupancy + requests), Counter[Fault]()
        faults[Fault.BACKWARDS], faulty = int(left_out.sum()), left_out.any(1)
        occupancy[left_out] = requests[left_out] = 0
        asked, many = requests.sum(1), requests >= FEW_REQUESTS
        noticed: list[tuple[Fault, Mask]] = []
        for fault, cells in self._impossible(match, occupancy, requests):
            noticed.append((fault, cells & ~left_out))
            left_out |= cells
        # Counters that are wrong for most of a rank's requests are right in the rest only by chance.
        spoilt = (2 * requests.sum(1, where=left_out) >= asked) & (asked > 0)
        notable = (
            many
            | (spoilt | (asked <= 0))[:, None]
            | (occupancy > latency_range(match.pair)[1] * FEW_REQUESTS)
        )
        for fault, cells in noticed:
            faults[fault] += int(np.count_nonzero(cells & notable))
        left_out[spoilt] = (occupancy[spoilt] != 0) | (requests[spoilt] != 0) | left_out[spoilt]
        occupancy[left_out] = requests[left_out] = 0
        return PairCounts(occupancy, requests, left_out, +faults, faulty | (left_out & notable).any(1))

    def _impossible(
        self, match: PairMatch, occupancy: Floats, requests: Floats
    ) -> Iterator[tuple[Fault, Mask]]:
        least, most = latency_range(match.pair)
        waited, asked = occupancy.sum(1, keepdims=True), requests.sum(1, keepdims=True)
        one_sided = (np.minimum(waited, asked) <= 0) & (np.maximum(waited, asked) >= FEW_REQUESTS)
        yield Fault.SILENT, one_sided & ((occupancy != 0) | (requests != 0))
        # A few requests may cross the border of a region, and leave one side in each.
        yield Fault.TOO_FAST, (occupancy < least * requests) & ((occupancy > 0) | (requests >= FEW_REQUESTS))
        yield Fault.TOO_SLOW, occupancy > most * np.where(requests > 0, requests, FEW_REQUESTS)
        if not (in_flight := most_in_flight(match.pair)):
            return
        if match.ticks:
            cycles = self.by_rank(match.ticks)
            yield Fault.TOO_MANY, (occupancy > in_flight * cycles) & (cycles > 0)
        # Counters that are read apart from events fit the time of a whole rank, but not that of a path.
        seconds = self.of_ranks(self.slab.values("time").sum(1, keepdims=True))
        yield Fault.TOO_MANY, (waited > in_flight * FASTEST_CLOCK * seconds) & (seconds > 0) & (occupancy > 0)


def rate_counts(run: Run, match: PairMatch) -> RateCounts:
    paths = counted_paths(run, run.counters, match.counters)

    def read(slab: Slab) -> tuple[Floats, Floats, Mask]:
        counts = SlabCounts(run, slab, run.counters, paths).pair(match)
        return counts.occupancy, counts.requests, counts.faulty

    return RateCounts(paths, read, FEW_REQUESTS)


def add_by_group(sums: Floats, groups: Ints, values: Floats) -> None:
    """sums[group] += the rows of that group."""
    order = np.argsort(groups, kind="stable")
    present, starts = np.unique(groups[order], return_index=True)
    if len(present) > len(groups) // 8:
        sums[present] += np.add.reduceat(values[order], starts, axis=0)
        return
    for group, rows in zip(present, np.split(order, starts[1:]), strict=True):
        sums[group] += values[rows].sum(0)  # several times faster than reduceat on long runs of rows
