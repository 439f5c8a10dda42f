"""Sums of every recorded pair per cluster, call path and node, from one pass over the profile."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from scorep_sigclust.analyses.latency.counters.limits import CLOCK_RANGE, Fault, clock_range
from scorep_sigclust.analyses.latency.counters.recognition import PairMatch, Recognition
from scorep_sigclust.analyses.latency.estimates.counts import SlabCounts, add_by_group, counted_paths, ratio
from scorep_sigclust.model.arrays import Array, Floats, Ints, Numbers, sums_by
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass


@dataclass(frozen=True, eq=False)
class Sums:
    """Arrays of one shape. All of them add up, so that any part is summed first and divided last."""

    occupancy: Floats
    requests: Floats
    waited: Floats  # the occupancy in seconds; NaN without a clock
    pending: Floats  # ticks with a request in flight; 0 if not recorded

    def _map(self, change: Callable[[Floats], Floats]) -> Sums:
        return Sums(*map(change, (self.occupancy, self.requests, self.waited, self.pending)))

    def __getitem__(self, index: int) -> Sums:
        return self._map(lambda values: values[index])

    def sum(self, axis: int | None = None) -> Sums:
        return self._map(lambda values: values.sum(axis))


@dataclass(frozen=True, eq=False)
class PairTotals:
    match: PairMatch
    nodes: Sums  # per system node
    cells: Sums | None  # [clusters, paths]; None for a pair that describes a node


@dataclass(frozen=True, eq=False)
class Totals:
    paths: Ints  # the call path of each column
    pairs: list[PairTotals]  # the best one first, each followed by its variants
    greatest_shares: Floats  # per column: the most that it has of any rank's occupancy, in the best pair
    dropped: int  # cells of the best pair that were left out
    faults: list[Counter[Fault]]  # per pair


def read_totals(run: Run, labels: Ints, recognition: Recognition, names: Sequence[str]) -> Totals:
    matches = [one for match in recognition.matches for one in (match, *match.variants.values())]
    counters = {index for match in matches for index in match.counters}
    # A shared unit's clock ticks on in paths without requests.
    counters.update(index for match in matches if not match.pair.per_thread for index in match.ticks)
    paths = counted_paths(run, names, counters)
    readers = [_reader(run, match, labels, len(paths), recognition.task_clock) for match in matches]
    shares, dropped = np.zeros(len(paths)), 0
    faults = [Counter[Fault]() for _ in readers]
    clocks = {index for match in matches for index in match.ticks} | {recognition.task_clock}
    for slab in _in_focus(run, {"time", *(names[index] for index in clocks if index is not None)}):
        counts = SlabCounts(run, slab, names, paths)
        for reader, own_faults in zip(readers, faults, strict=True):
            own = counts.pair(reader.match)
            reader.add(counts, own.occupancy, own.requests)
            own_faults.update(own.faults)
            if reader is readers[0]:
                dropped += int(own.left_out.sum())
                scaled = own.occupancy / np.maximum(own.occupancy.sum(1, keepdims=True), 1)
                np.maximum(shares, scaled.max(0), out=shares)
    return Totals(paths, [reader.totals() for reader in readers], shares, dropped, faults)


def _reader(
    run: Run, match: PairMatch, labels: Ints, paths: int, task_clock: int | None
) -> _ThreadReader | _NodeReader:
    if not match.pair.per_path:
        return _NodeReader(run, match)
    return (_ProbeReader if match.pair.is_probe else _ThreadReader)(run, match, labels, paths, task_clock)


def _in_focus(run: Run, clocks: set[str]) -> Iterator[Slab]:
    """A span cuts time at once but a counter at its next reading, so clock rates come from the whole run."""

    def values(whole: Slab, name: str) -> Numbers:
        return (whole if name in clocks else run.window.of(whole)).values(name)

    for slab in run.profile.slabs():
        yield replace(slab, values=partial(values, slab)) if run.focus else slab


def _pending(counts: SlabCounts, match: PairMatch, occupancy: Floats) -> Floats:
    return np.where(occupancy > 0, counts.by_rank(match.pending), 0)


def _clock(match: PairMatch, ticks: Floats, seconds: Floats) -> Floats:
    """Hertz; NaN where no such unit runs at that rate."""
    hertz, (slowest, fastest) = ratio(ticks, seconds), clock_range(match.pair)
    return np.where((hertz >= slowest) & (hertz <= fastest), hertz, np.nan)


class _ThreadReader:
    def __init__(self, run: Run, match: PairMatch, labels: Ints, paths: int, task_clock: int | None) -> None:
        self.run, self.match, self.labels, self.task_clock = run, match, labels, task_clock
        shape = (int(labels.max()) + 1, paths)
        self.occupancy, self.requests, self.pending, self.ticks, self.seconds = np.zeros((5, *shape))
        self.ranks = np.zeros((3, run.rank_count))  # occupancy, requests, pending

    def add(self, counts: SlabCounts, occupancy: Floats, requests: Floats) -> None:
        ranks = slice(counts.slab.ranks.start, counts.slab.ranks.stop)
        columns = [(self.occupancy, occupancy), (self.requests, requests)]
        if self.match.pending:
            columns.append((self.pending, _pending(counts, self.match, occupancy)))
        for row, (_, values) in enumerate(columns):
            self.ranks[row, ranks] = values.sum(1)
        if self.match.ticks:
            ticks = counts.by_location(self.match.ticks)
            seconds = (
                counts.time() if self.task_clock is None else counts.by_location({self.task_clock: 1e-9})
            )
            ran = (ticks > 0) & (seconds > 0)
            if not ran.all():
                ticks, seconds = np.where(ran, ticks, 0), np.where(ran, seconds, 0)
            columns += [(self.ticks, counts.of_ranks(ticks)), (self.seconds, counts.of_ranks(seconds))]
        for sums, values in columns:
            add_by_group(sums, self.labels[ranks], values)

    def _hertz(self) -> Floats:
        own = _clock(self.match, self.ticks, self.seconds)
        if self.match.pair.clock == "ns":
            return np.full_like(own, 1e9)
        known = np.isfinite(own) & (self.occupancy > 0)
        if not known.any():
            return np.full_like(own, np.nan)
        order = np.argsort(own[known], kind="stable")
        weights = np.cumsum(self.occupancy[known][order])
        typical = own[known][order][np.searchsorted(weights, weights[-1] / 2)]
        # A path whose clock is far from the run's has slept, or is too short to tell.
        return np.where((own > typical / CLOCK_RANGE) & (own < typical * CLOCK_RANGE), own, typical)

    def totals(self) -> PairTotals:
        cells = Sums(self.occupancy, self.requests, self.occupancy / self._hertz(), self.pending)
        occupancy, requests, pending = self.ranks
        waited = occupancy * ratio(cells.waited.sum(1), cells.occupancy.sum(1))[self.labels]
        system = self.run.system
        nodes = (
            sums_by(system.rank_nodes, values, len(system.nodes))
            for values in (occupancy, requests, np.where(occupancy > 0, waited, 0), pending)
        )
        return PairTotals(self.match, Sums(*nodes), cells)


class _ProbeReader(_ThreadReader):
    """All threads of a node record the same loads, so each has its share of them."""

    def add(self, counts: SlabCounts, occupancy: Floats, requests: Floats) -> None:
        nodes, ranks = self.run.system.rank_nodes, counts.slab.ranks
        threads = np.bincount(nodes[self.run.system.location_ranks])[nodes[ranks.start : ranks.stop], None]
        super().add(counts, occupancy / threads, requests / threads)


class _NodeReader:
    """The counters may sit on a location of their own, on one rank of a node, or on each of them."""

    def __init__(self, run: Run, match: PairMatch) -> None:
        self.run, self.match = run, match
        self.ranks = np.zeros((5, run.rank_count))  # occupancy, requests, pending, ticks, seconds

    def add(self, counts: SlabCounts, occupancy: Floats, requests: Floats) -> None:
        slab = counts.slab
        own = self.ranks[:, slab.ranks.start : slab.ranks.stop]
        own[0], own[1] = occupancy.sum(1), requests.sum(1)
        if self.match.pending:
            own[2] = _pending(counts, self.match, occupancy).sum(1)
        if not self.match.ticks:
            return
        ticks = counts.by_location(self.match.ticks)
        if self.match.pair.clock == "core":  # a core's clock stops while its thread sleeps in MPI
            ran = (ticks > 0) & self.run.tree.useful[counts.paths]
            own[3], own[4] = (counts.of_ranks(np.where(ran, v, 0)).sum(1) for v in (ticks, counts.time()))
        else:
            own[3] = np.maximum.reduceat(ticks.sum(1), slab.first_rows)
            lifetimes = slab.values("time")[slab.first_rows] @ ~self.run.tree.task_stubs
            own[4] = np.where(own[3] > 0, lifetimes, 0)

    def totals(self) -> PairTotals:
        system = self.run.system

        def per_node(values: Array) -> Floats:
            return sums_by(system.rank_nodes, values, len(system.nodes))

        occupancy, requests, pending, ticks, seconds = map(per_node, self.ranks)
        hertz = 1e9 if self.match.pair.clock == "ns" else _clock(self.match, ticks, seconds)
        waited = np.where(occupancy > 0, occupancy / hertz, 0)
        # Several ranks of a node see the same requests.
        recorders = np.maximum(per_node(self.ranks[1] > 0), 1)
        sums = Sums(*(values / recorders for values in (occupancy, requests, waited, pending)))
        return PairTotals(self.match, sums, None)
