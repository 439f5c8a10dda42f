"""Decides from a sample of calls whether the ranks' clocks agree, and brings them onto one time if not.

It assumes that no message is received before it is sent, and that nobody leaves a barrier before all have
come. A *meeting* is a barrier, or another collective with that property. A *violation* is a call that breaks
the assumption. The steps are:

1. Group the sampled calls into those of one message or meeting, and measure their violations.
2. Propose corrections, the simplest first. Small offsets are removed by delaying clocks just enough. Large
   ones are first fitted (clock_fit.py).
3. Take the first correction that clearly reduces the violations.
4. If the violations that remain still show different clocks, report the run as unaligned.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.analyses.waits.thresholds import (
    CLEAR_GAIN,
    COMMON_SHARE,
    LONG_SECONDS,
    MANY_VIOLATIONS,
    VERY_LONG_SECONDS,
)
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.events import Reading
from scorep_sigclust.records import dataclass

MEETING, SEND, RECEIVE = range(3)  # SampleRole in native/replay/recorder.h
MOST_ROUNDS = 256  # of passing a correction on from rank to rank


@dataclass(frozen=True, eq=False)
class Clocks:
    """The correction of each rank's clock.

    The common time is the rank's own, plus its offset, plus its drift times the ticks since its origin.
    """

    origins: Ints
    offsets: Ints
    drifts: Floats

    @classmethod
    def unchanged(cls, reading: Reading) -> Clocks:
        """Return clocks that correct nothing."""
        count = len(reading.spans)
        return cls(reading.spans[:, 0].astype(np.int64), np.zeros(count, np.int64), np.zeros(count))

    def delayed(self, ticks: Ints | int) -> Clocks:
        """Return these clocks with more ticks added to their offsets."""
        return Clocks(self.origins, self.offsets + ticks, self.drifts)

    def apart(self, reading: Reading) -> int:
        """Return the most ticks by which the correction moves one recorded time against another."""
        recorded = np.flatnonzero(np.asarray(reading.run.rank_events))
        spans = reading.spans[recorded].astype(np.int64).T
        return int(np.ptp(self.common(spans, recorded) - spans))

    def common(self, times: Ints, ranks: Ints | slice | int = slice(None)) -> Ints:
        """Convert the ticks of some ranks to the common clock."""
        own = times.astype(np.int64)
        drift = self.drifts[ranks] * np.maximum(own - self.origins[ranks], 0)
        moved: Ints = own + self.offsets[ranks] + drift.astype(np.int64)
        return moved


@dataclass(frozen=True, eq=False)
class Alignment:
    """The chosen correction, and how far it can be trusted."""

    clocks: Clocks
    tolerance: int  # ticks by which a partner may still seem to come too late
    unaligned: int  # ticks by which the clocks disagree, if that is more and could not be corrected


class Samples:
    """Sampled calls, sorted into sets. A set has the two or more calls of one message or meeting."""

    def __init__(self, rows: Rows, reading: Reading) -> None:
        rows = rows[rows["id"].argsort(kind="stable")]
        _, sizes = np.unique(rows["id"], return_counts=True)
        rows = rows[(sizes > 1).repeat(sizes)]
        sizes = sizes[sizes > 1]
        self.starts = np.cumsum(sizes) - sizes  # per set: its first call
        self.sets = np.arange(len(sizes)).repeat(sizes)  # per call, as is all that follows
        self.ranks = reading.run.system.location_ranks[rows["location"]]
        self.roles = rows["role"]
        self.enters = rows["enter"].astype(np.int64)
        self.leaves = rows["leave"].astype(np.int64)

    def violations(self, clocks: Clocks) -> Ints:
        """Return the ticks of each call's violation under some clocks, or 0."""
        return self.too_early(clocks.common(self.enters, self.ranks), clocks.common(self.leaves, self.ranks))

    def too_early(self, enters: Ints, leaves: Ints) -> Ints:
        """Return the ticks by which each call ends before the last call that it needs begins, or 0."""
        needed_enters = np.where(self.roles == RECEIVE, enters.min(), enters)  # nobody needs a receive
        last_enters = np.maximum.reduceat(needed_enters, self.starts)
        ticks: Ints = np.maximum(last_enters[self.sets] - leaves, 0) * (self.roles != SEND)
        return ticks


def align_clocks(rows: Rows, inits: Ints, reading: Reading) -> Alignment:
    """Choose the correction from trusted samples. `inits` has the Enter and Leave of each MPI_Init, or 0."""
    if not (rows["role"] == MEETING).any():
        rows = np.concatenate([rows, _init_as_meeting(inits, rows.dtype, reading)])
    samples = Samples(rows, reading)
    clocks = Clocks.unchanged(reading)
    long_ticks = _ticks(LONG_SECONDS, reading)
    if not len(samples.sets):
        return Alignment(clocks, long_ticks, 0)
    violations = samples.violations(clocks)
    if not violations.any():
        return Alignment(clocks, long_ticks, 0)

    for candidate in _corrections(samples, violations, inits, reading):
        remaining = samples.violations(candidate)
        are_shorter = CLEAR_GAIN * remaining.max() < violations.max()
        are_fewer = CLEAR_GAIN * np.count_nonzero(remaining) < np.count_nonzero(violations)
        if are_shorter or are_fewer:
            clocks = candidate
            violations = remaining
            break

    worst = int(violations.max())
    if worst > long_ticks and _clocks_differ(samples, violations, reading):
        return Alignment(clocks, long_ticks, worst)
    # The calls that were not sampled may be somewhat worse.
    return Alignment(clocks, max(long_ticks, 2 * worst), 0)


def _ticks(seconds: float, reading: Reading) -> int:
    return int(seconds * reading.ticks_per_second)


def _init_as_meeting(inits: Ints, row: np.dtype[np.void], reading: Reading) -> Rows:
    """Return MPI_Init as the samples of one meeting, since it holds all ranks.

    Fences, broadcasts and messages that go one way can hide any offset.
    """
    ranks = np.flatnonzero(inits[:, 1])
    rows = np.zeros(len(ranks), row)
    rows["id"] = np.iinfo(np.uint64).max
    rows["role"] = MEETING
    rows["location"] = reading.run.system.first_location[ranks]
    rows["enter"] = inits[ranks, 0]
    rows["leave"] = inits[ranks, 1]
    return rows


def _clocks_differ(samples: Samples, violations: Ints, reading: Reading) -> bool:
    """Tell whether one violation is very long, or many samples have one, or most meetings do."""
    worst = violations.max()
    if worst > _ticks(VERY_LONG_SECONDS, reading):
        return True
    checked = np.count_nonzero(samples.roles != SEND)
    if np.count_nonzero(violations) >= max(MANY_VIOLATIONS, COMMON_SHARE * checked):
        return True
    is_meeting = samples.roles[samples.starts] == MEETING
    violated = np.count_nonzero(np.maximum.reduceat(violations, samples.starts)[is_meeting])
    if 2 * violated <= is_meeting.sum():
        return False
    return bool(worst > _ticks(LONG_SECONDS, reading) or violated >= MANY_VIOLATIONS)


def _corrections(samples: Samples, violations: Ints, inits: Ints, reading: Reading) -> Iterator[Clocks]:
    """Yield corrections, the simplest first.

    Between hosts, one violation proves an offset. Within a host, it takes many.
    """
    clock_per_rank = np.arange(reading.run.rank_count)
    clock_per_host = np.asarray(reading.run.system.rank_nodes)
    clocks_differ = _clocks_differ(samples, violations, reading)
    is_large = violations.max() > _ticks(LONG_SECONDS, reading)
    if clocks_differ and is_large:
        from scorep_sigclust.analyses.waits.clock_fit import best_fit

        fitted = best_fit(samples, inits, reading)
        yield _delayed(samples, fitted, clock_per_rank, is_large) or fitted
        return
    assignments = [clock_per_host]
    if clocks_differ:
        assignments.append(clock_per_rank)
    for clock_of_rank in assignments:
        if not np.ptp(clock_of_rank):
            continue
        delayed = _delayed(samples, Clocks.unchanged(reading), clock_of_rank, is_large)
        if delayed:
            yield delayed


def _delayed(samples: Samples, clocks: Clocks, clock_of_rank: Ints, is_large: bool) -> Clocks | None:
    """Delay clocks until no call ends too early. Return None if offsets cannot achieve that.

    Ranks with the same number in `clock_of_rank` are delayed together.
    """
    enters = clocks.common(samples.enters, samples.ranks)
    leaves = clocks.common(samples.leaves, samples.ranks)
    clock_of_call = clock_of_rank[samples.ranks]
    # One who only receives could be delayed by any amount, so a large one would be a guess.
    can_move = np.full(clock_of_rank.max() + 1, not is_large)
    can_move[clock_of_call[samples.roles != RECEIVE]] = True
    # Where clocks drift a little, no offsets are right throughout. So a second try allows small violations.
    small_violation = int(samples.too_early(enters, leaves).max()) // (2 * CLEAR_GAIN)
    for allowed in (0, small_violation):
        delays = np.zeros(len(can_move), np.int64)
        for _ in range(min(len(delays) + 1, MOST_ROUNDS)):
            of_calls = delays[clock_of_call]
            lacking = samples.too_early(enters + of_calls, leaves + of_calls + allowed)
            lacking *= can_move[clock_of_call]
            if not lacking.any():
                return clocks.delayed(delays[clock_of_rank])
            np.maximum.at(delays, clock_of_call, of_calls + lacking)
    return None
