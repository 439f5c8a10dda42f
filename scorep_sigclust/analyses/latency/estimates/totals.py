"""Sums every recorded pair per cluster, call path and node, in one pass over the profile."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from scorep_sigclust.analyses.latency.counters.limits import Fault, clock_range
from scorep_sigclust.analyses.latency.counters.recognition import PairMatch, Recognition
from scorep_sigclust.analyses.latency.estimates.counts import SlabCounts, add_by_group, counted_paths, ratio
from scorep_sigclust.analyses.latency.thresholds import MAX_CLOCK_RATIO
from scorep_sigclust.model.arrays import Array, Floats, Ints, Numbers, sums_by
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass


@dataclass(frozen=True, eq=False)
class Sums:
    """Arrays of one shape. All of them add up, so that any part is summed first and divided last."""

    occupancy: Floats
    requests: Floats
    wait_seconds: Floats  # the occupancy in seconds; NaN without a clock
    pending: Floats  # ticks with a request in flight; 0 if not recorded

    def map(self, change: Callable[[Floats], Floats]) -> Sums:
        return Sums(
            change(self.occupancy), change(self.requests), change(self.wait_seconds), change(self.pending)
        )

    def __getitem__(self, index: int) -> Sums:
        return self.map(lambda values: values[index])

    def sum(self, axis: int | None = None) -> Sums:
        return self.map(lambda values: values.sum(axis))


@dataclass(frozen=True, eq=False)
class PairTotals:
    """The sums of one pair."""

    match: PairMatch
    nodes: Sums  # per system node
    cells: Sums | None  # [clusters, paths]; None for a pair that describes a node


@dataclass(frozen=True, eq=False)
class Totals:
    """The sums of all pairs of a run."""

    paths: Ints  # the call path of each column
    pairs: list[PairTotals]  # the best one first, each followed by its variants
    greatest_shares: Floats  # per column: the most that it has of any rank's occupancy, in the best pair
    cells_left_out: int  # cells of the best pair that were left out
    faults: list[Counter[Fault]]  # per pair

    @property
    def best(self) -> PairTotals:
        return self.pairs[0]


def read_totals(run: Run, labels: Ints, recognition: Recognition) -> Totals:
    """Sum all recognised pairs. `labels` gives the cluster of each rank."""
    matches: list[PairMatch] = []
    for match in recognition.matches:
        matches += [match, *match.variants.values()]
    paths = _paths_with_counts(run, matches)
    readers = [_reader(run, match, labels, len(paths), recognition.task_clock) for match in matches]
    faults = [Counter[Fault]() for _ in readers]
    greatest_shares = np.zeros(len(paths))
    cells_left_out = 0
    for slab in _slabs_in_focus(run, _clock_names(run, matches, recognition.task_clock)):
        counts = SlabCounts(run, slab, paths)
        for reader, reader_faults in zip(readers, faults, strict=True):
            pair = counts.pair(reader.match)
            reader.add(counts, pair.occupancy, pair.requests)
            reader_faults.update(pair.faults)
            if reader is readers[0]:
                cells_left_out += int(pair.left_out.sum())
                shares = pair.occupancy / np.maximum(pair.occupancy.sum(1, keepdims=True), 1)
                greatest_shares = np.maximum(greatest_shares, shares.max(0))
    return Totals(paths, [reader.totals() for reader in readers], greatest_shares, cells_left_out, faults)


def _paths_with_counts(run: Run, matches: Sequence[PairMatch]) -> Ints:
    counters: set[int] = set()
    for match in matches:
        counters.update(match.counters)
        if not match.pair.per_thread:  # a shared unit's clock ticks on in paths without requests
            counters.update(match.ticks)
    return counted_paths(run, counters)


def _clock_names(run: Run, matches: Sequence[PairMatch], task_clock: int | None) -> set[str]:
    """Return the metrics from which clock rates are computed."""
    names = {"time"}
    for match in matches:
        names.update(run.counters[index] for index in match.ticks)
    if task_clock is not None:
        names.add(run.counters[task_clock])
    return names


def _reader(
    run: Run, match: PairMatch, labels: Ints, path_count: int, task_clock: int | None
) -> _ThreadReader | _NodeReader:
    if match.pair.is_probe:
        return _ProbeReader(run, match, labels, path_count, task_clock)
    if match.pair.per_thread:
        return _ThreadReader(run, match, labels, path_count, task_clock)
    return _NodeReader(run, match)


def _slabs_in_focus(run: Run, clocks: set[str]) -> Iterator[Slab]:
    """Yield slabs whose counts cover the focus, and whose `clocks` cover the whole run.

    A span cuts time at once but a counter only at its next reading, which would distort a clock rate.
    """

    def values(whole: Slab, name: str) -> Numbers:
        slab = whole if name in clocks else run.window.of(whole)
        return slab.values(name)

    for slab in run.profile.slabs():
        yield replace(slab, values=partial(values, slab)) if run.focus else slab


def _pending(counts: SlabCounts, match: PairMatch, occupancy: Floats) -> Floats:
    """Return the ticks with a request in flight, in the cells that were not left out."""
    return np.where(occupancy > 0, counts.by_rank(match.pending), 0)


def _clock_rate(match: PairMatch, ticks: Floats, seconds: Floats) -> Floats:
    """Return ticks per second, or NaN where the pair's clock cannot run at that rate."""
    hertz = ratio(ticks, seconds)
    slowest, fastest = clock_range(match.pair)
    return np.where((hertz >= slowest) & (hertz <= fastest), hertz, np.nan)


class _ThreadReader:
    """Sums a pair that each thread records for itself."""

    def __init__(
        self, run: Run, match: PairMatch, labels: Ints, path_count: int, task_clock: int | None
    ) -> None:
        self.run = run
        self.match = match
        self.labels = labels
        self.task_clock = task_clock
        shape = (int(labels.max()) + 1, path_count)  # [clusters, paths]
        self.occupancy = np.zeros(shape)
        self.requests = np.zeros(shape)
        self.pending = np.zeros(shape)
        self.ticks = np.zeros(shape)
        self.seconds = np.zeros(shape)
        self.rank_occupancy = np.zeros(run.rank_count)
        self.rank_requests = np.zeros(run.rank_count)
        self.rank_pending = np.zeros(run.rank_count)

    def add(self, counts: SlabCounts, occupancy: Floats, requests: Floats) -> None:
        """Add the valid counts of one slab."""
        ranks = slice(counts.slab.ranks.start, counts.slab.ranks.stop)
        labels = self.labels[ranks]
        add_by_group(self.occupancy, labels, occupancy)
        add_by_group(self.requests, labels, requests)
        self.rank_occupancy[ranks] = occupancy.sum(1)
        self.rank_requests[ranks] = requests.sum(1)
        if self.match.pending:
            pending = _pending(counts, self.match, occupancy)
            add_by_group(self.pending, labels, pending)
            self.rank_pending[ranks] = pending.sum(1)
        if self.match.ticks:
            self._add_clock(counts, labels)

    def _add_clock(self, counts: SlabCounts, labels: Ints) -> None:
        ticks = counts.by_location(self.match.ticks)
        seconds = counts.time() if self.task_clock is None else counts.by_location({self.task_clock: 1e-9})
        ran = (ticks > 0) & (seconds > 0)
        if not ran.all():
            ticks = np.where(ran, ticks, 0)
            seconds = np.where(ran, seconds, 0)
        add_by_group(self.ticks, labels, counts.of_ranks(ticks))
        add_by_group(self.seconds, labels, counts.of_ranks(seconds))

    def _hertz(self) -> Floats:
        """Return the clock rate of each cluster and path. The run's typical rate replaces an odd one."""
        rates = _clock_rate(self.match, self.ticks, self.seconds)
        if self.match.pair.clock == "ns":
            return np.full_like(rates, 1e9)
        known = np.isfinite(rates) & (self.occupancy > 0)
        if not known.any():
            return np.full_like(rates, np.nan)
        # The typical rate is the median, weighted by occupancy.
        order = np.argsort(rates[known], kind="stable")
        weights = np.cumsum(self.occupancy[known][order])
        typical = rates[known][order][np.searchsorted(weights, weights[-1] / 2)]
        # A path whose clock is far from the run's has slept, or is too short to tell.
        is_near = (rates > typical / MAX_CLOCK_RATIO) & (rates < typical * MAX_CLOCK_RATIO)
        return np.where(is_near, rates, typical)

    def totals(self) -> PairTotals:
        """Return the sums. On its node, a rank counts with the mean clock rate of its cluster."""
        cells = Sums(self.occupancy, self.requests, self.occupancy / self._hertz(), self.pending)
        tick_seconds = ratio(cells.wait_seconds.sum(1), cells.occupancy.sum(1))[self.labels]
        wait_seconds = np.where(self.rank_occupancy > 0, self.rank_occupancy * tick_seconds, 0)
        ranks = Sums(self.rank_occupancy, self.rank_requests, wait_seconds, self.rank_pending)
        return PairTotals(self.match, ranks.map(partial(_per_node, self.run)), cells)


class _ProbeReader(_ThreadReader):
    """Sums the probe. All threads of a node record the same loads, so each gets a share of them."""

    def add(self, counts: SlabCounts, occupancy: Floats, requests: Floats) -> None:
        """Add each rank's share of the counts of one slab."""
        system = self.run.system
        node_threads = np.bincount(system.rank_nodes[system.location_ranks])
        nodes = system.rank_nodes[counts.slab.ranks.start : counts.slab.ranks.stop]
        threads = node_threads[nodes, None]
        super().add(counts, occupancy / threads, requests / threads)


class _NodeReader:
    """Sums a pair that counts for a whole socket or node.

    Its counters may sit on a location of their own, on one rank of a node, or on each of them.
    """

    def __init__(self, run: Run, match: PairMatch) -> None:
        self.run = run
        self.match = match
        self.occupancy = np.zeros(run.rank_count)
        self.requests = np.zeros(run.rank_count)
        self.pending = np.zeros(run.rank_count)
        self.ticks = np.zeros(run.rank_count)
        self.seconds = np.zeros(run.rank_count)

    def add(self, counts: SlabCounts, occupancy: Floats, requests: Floats) -> None:
        """Add the valid counts of one slab."""
        slab = counts.slab
        ranks = slice(slab.ranks.start, slab.ranks.stop)
        self.occupancy[ranks] = occupancy.sum(1)
        self.requests[ranks] = requests.sum(1)
        if self.match.pending:
            self.pending[ranks] = _pending(counts, self.match, occupancy).sum(1)
        if not self.match.ticks:
            return
        ticks = counts.by_location(self.match.ticks)
        if self.match.pair.clock == "core":  # a core's clock stops while its thread sleeps in MPI
            ran = (ticks > 0) & self.run.tree.useful[counts.paths]
            self.ticks[ranks] = counts.of_ranks(np.where(ran, ticks, 0)).sum(1)
            self.seconds[ranks] = counts.of_ranks(np.where(ran, counts.time(), 0)).sum(1)
        else:
            self.ticks[ranks] = np.maximum.reduceat(ticks.sum(1), slab.first_rows)
            lifetimes = slab.values("time")[slab.first_rows] @ ~self.run.tree.task_stubs
            self.seconds[ranks] = np.where(self.ticks[ranks] > 0, lifetimes, 0)

    def totals(self) -> PairTotals:
        """Return the sums per node. Ranks that record the same requests are averaged."""
        per_node = partial(_per_node, self.run)
        occupancy = per_node(self.occupancy)
        hertz: Floats | float = 1e9
        if self.match.pair.clock != "ns":
            hertz = _clock_rate(self.match, per_node(self.ticks), per_node(self.seconds))
        wait_seconds = np.where(occupancy > 0, occupancy / hertz, 0)
        sums = Sums(occupancy, per_node(self.requests), wait_seconds, per_node(self.pending))
        recorders = np.maximum(per_node(self.requests > 0), 1)
        return PairTotals(self.match, sums.map(lambda values: values / recorders), None)


def _per_node(run: Run, rank_values: Array) -> Floats:
    return sums_by(run.system.rank_nodes, rank_values, len(run.system.nodes))
