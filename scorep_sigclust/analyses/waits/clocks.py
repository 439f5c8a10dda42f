"""Decides from a sample of calls whether the ranks' clocks agree, and brings them onto one time if not.

No message is received before it is sent, and nobody leaves a barrier before all have come. Small offsets are
corrected by delaying clocks just enough for that. Large ones are first fitted: all members of a barrier leave
it at about the same moment.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Mask, Rows
from scorep_sigclust.model.events import Reading
from scorep_sigclust.records import dataclass

MEETING, SEND, RECEIVE = range(3)  # SampleRole in native/replay/recorder.h

# Clocks are apart if one violation is very long, or if many samples or most barriers have one.
VERY_LONG_SECONDS, LONG_SECONDS, MANY_VIOLATIONS, COMMON_SHARE = 0.1, 0.001, 8, 0.02
CLEAR_GAIN = 4  # an alignment must make the violations so many times shorter, or fewer
MOST_ROUNDS = 256  # of passing a correction on from rank to rank
FEWEST_FOR_DRIFT, MOST_DRIFT = 6, 0.01


@dataclass(frozen=True, eq=False)
class Clocks:
    """Per rank: the common time is its own, plus `offsets`, plus `drifts` times the ticks since `origins`."""

    origins: Ints
    offsets: Ints
    drifts: Floats

    @classmethod
    def unchanged(cls, reading: Reading) -> Clocks:
        count = len(reading.spans)
        return cls(reading.spans[:, 0].astype(np.int64), np.zeros(count, np.int64), np.zeros(count))

    def delayed(self, ticks: Ints | int) -> Clocks:
        return Clocks(self.origins, self.offsets + ticks, self.drifts)

    def apart(self, reading: Reading) -> int:
        """The most ticks by which they move one recorded time against another."""
        recorded = np.flatnonzero(np.asarray(reading.run.rank_events))
        own = reading.spans[recorded].astype(np.int64).T
        return int(np.ptp(self.common(own, recorded) - own))

    def common(self, times: Ints, ranks: Ints | slice | int = slice(None)) -> Ints:
        own = times.astype(np.int64)
        drift = self.drifts[ranks] * np.maximum(own - self.origins[ranks], 0)
        moved: Ints = own + self.offsets[ranks] + drift.astype(np.int64)
        return moved


@dataclass(frozen=True, eq=False)
class Alignment:
    clocks: Clocks
    tolerance: int  # ticks by which a partner may still seem to come too late
    unaligned: int  # those by which the clocks disagree, if that is more and could not be corrected


class _Samples:
    """Calls of which at least two belong together, sorted so that those are neighbours."""

    def __init__(self, rows: Rows, reading: Reading) -> None:
        rows = rows[rows["id"].argsort(kind="stable")]
        has_same = rows["id"][1:] == rows["id"][:-1]
        rows = rows[np.append(has_same, False) | np.append(False, has_same)] if len(rows) else rows
        is_first = np.append(True, rows["id"][1:] != rows["id"][:-1])[: len(rows)]
        self.starts, self.sets = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        self.ranks, self.roles = reading.run.system.location_ranks[rows["location"]], rows["role"]
        self.enters, self.leaves = rows["enter"].astype(np.int64), rows["leave"].astype(np.int64)

    def violations(self, clocks: Clocks) -> Ints:
        """For each call, the ticks by which it ends before the last that it needs has begun, or 0."""
        return self.too_early(clocks.common(self.enters, self.ranks), clocks.common(self.leaves, self.ranks))

    def too_early(self, enters: Ints, leaves: Ints) -> Ints:
        last = np.maximum.reduceat(np.where(self.roles == RECEIVE, enters.min(), enters), self.starts)
        ticks: Ints = np.maximum(last[self.sets] - leaves, 0) * (self.roles != SEND)
        return ticks


def align_clocks(rows: Rows, inits: Ints, reading: Reading) -> Alignment:
    """`rows` are the trusted samples. `inits` has each rank's Enter and Leave of MPI_Init, or 0."""
    if not (rows["role"] == MEETING).any():
        rows = np.concatenate([rows, _init_as_meeting(inits, rows.dtype, reading)])
    samples, clocks = _Samples(rows, reading), Clocks.unchanged(reading)
    long, very_long = (
        int(seconds * reading.ticks_per_second) for seconds in (LONG_SECONDS, VERY_LONG_SECONDS)
    )
    if not len(samples.sets):
        return Alignment(clocks, long, 0)
    violations = samples.violations(clocks)
    if not violations.any():
        return Alignment(clocks, long, 0)
    are_apart = _are_apart(samples, violations, long, very_long)
    for candidate in _corrections(samples, inits, reading, are_apart, violations.max() > long):
        left = samples.violations(candidate)
        is_shorter = CLEAR_GAIN * left.max() < violations.max()
        if is_shorter or CLEAR_GAIN * np.count_nonzero(left) < np.count_nonzero(violations):
            clocks, violations = candidate, left
            break
    worst = int(violations.max())
    if worst > long and _are_apart(samples, violations, long, very_long):
        return Alignment(clocks, long, worst)
    return Alignment(clocks, max(long, 2 * worst), 0)


def _init_as_meeting(inits: Ints, row: np.dtype[np.void], reading: Reading) -> Rows:
    """Fences, broadcasts and messages that go one way can hide any offset. MPI_Init holds all ranks."""
    ranks = np.flatnonzero(inits[:, 1])
    rows = np.zeros(len(ranks), row)
    rows["id"], rows["role"] = np.iinfo(np.uint64).max, MEETING
    rows["location"] = reading.run.system.first_location[ranks]
    rows["enter"], rows["leave"] = inits[ranks].T
    return rows


def _are_apart(samples: _Samples, violations: Ints, long: int, very_long: int) -> bool:
    count, worst = np.count_nonzero(violations), violations.max()
    are_common = count >= max(MANY_VIOLATIONS, COMMON_SHARE * np.count_nonzero(samples.roles != SEND))
    is_meeting = samples.roles[samples.starts] == MEETING
    violated = np.count_nonzero(np.maximum.reduceat(violations, samples.starts)[is_meeting])
    most_barriers = 2 * violated > is_meeting.sum() and (worst > long or violated >= MANY_VIOLATIONS)
    return bool(worst > very_long or are_common or most_barriers)


def _corrections(
    samples: _Samples, inits: Ints, reading: Reading, are_apart: bool, is_large: bool
) -> Iterator[Clocks]:
    """The simplest first. Between hosts, one violation proves an offset. Within a host, it takes many."""
    ranks, hosts = np.arange(reading.run.rank_count), np.asarray(reading.run.system.rank_nodes)
    if are_apart and is_large:
        fitted = _best_fit(samples, inits, reading)
        yield _delayed(samples, fitted, ranks, is_large) or fitted
        return
    for owners in (hosts, ranks) if are_apart else (hosts,):
        if np.ptp(owners) and (delayed := _delayed(samples, Clocks.unchanged(reading), owners, is_large)):
            yield delayed


def _delayed(samples: _Samples, clocks: Clocks, owners: Ints, is_large: bool) -> Clocks | None:
    """Delays the clock of each rank's owner until nothing ends too early, if offsets can achieve that."""
    enters, leaves = (clocks.common(times, samples.ranks) for times in (samples.enters, samples.leaves))
    own = owners[samples.ranks]
    # One who only receives could be delayed by any amount, so a large one would be a guess.
    can_move = np.full(owners.max() + 1, not is_large)
    can_move[own[samples.roles != RECEIVE]] = True
    # Where clocks drift a little, no offsets are right throughout.
    for slack in (0, int(samples.too_early(enters, leaves).max()) // (2 * CLEAR_GAIN)):
        delays = np.zeros(len(can_move), np.int64)
        for _ in range(min(len(delays) + 1, MOST_ROUNDS)):
            lacking = samples.too_early(enters + delays[own], leaves + delays[own] + slack) * can_move[own]
            if not lacking.any():
                return clocks.delayed(delays[owners])
            np.maximum.at(delays, own, delays[own] + lacking)
    return None


def _best_fit(samples: _Samples, inits: Ints, reading: Reading) -> Clocks:
    """Two ranks that both wait long in their barriers overlap there, whatever the drift between them.

    So if the simplest fit leaves violations, the closest one is tried too.
    """
    simplest = _fitted(samples, inits, reading, is_closest=False)
    left = samples.violations(simplest).sum(dtype=float)
    if not left:
        return simplest
    closest = _fitted(samples, inits, reading, is_closest=True)
    return closest if CLEAR_GAIN * samples.violations(closest).sum(dtype=float) < left else simplest


def _fitted(samples: _Samples, inits: Ints, reading: Reading, is_closest: bool) -> Clocks:
    """Ranks take their time from those that have it, in the barriers that they share, or else in MPI_Init."""
    clocks, count = Clocks.unchanged(reading), reading.run.rank_count
    rows = np.flatnonzero(samples.roles == MEETING)
    rows = rows[np.lexsort([samples.leaves[rows], samples.ranks[rows]])]
    ranks, sets = samples.ranks[rows], samples.sets[rows]
    calls = np.column_stack([samples.enters[rows], samples.leaves[rows]])
    is_aligned, has_init = np.zeros(count, bool), inits[:, 1] > 0
    model = int(ranks[0] if len(ranks) else has_init.argmax())
    is_aligned[model] = True
    for _ in range(MOST_ROUNDS):
        known, has_known = _known_calls(clocks, calls, ranks, sets, is_aligned[ranks], len(samples.starts))
        usable = np.flatnonzero(has_known[sets] & ~is_aligned[ranks])
        if not len(usable):
            break
        for own in np.split(usable, np.flatnonzero(np.diff(ranks[usable])) + 1):
            _fit(clocks, int(ranks[own[0]]), calls[own], known[sets[own]], is_closest)
        is_aligned[ranks[usable]] = True
    for rank in np.flatnonzero(~is_aligned & has_init & has_init[model]).tolist():
        _fit(clocks, rank, inits[[rank]], inits[[model]], is_closest)
    return clocks


def _known_calls(
    clocks: Clocks, calls: Ints, ranks: Ints, sets: Ints, is_aligned: Mask, count: int
) -> tuple[Ints, Mask]:
    """For each meeting, the Enter and Leave of its lowest member that has the common time, if it has one."""
    lowest = np.full(count, len(calls))
    np.minimum.at(lowest, sets[is_aligned], np.flatnonzero(is_aligned))
    has_known, known = lowest < len(calls), np.zeros((count, 2), np.int64)
    known[has_known] = clocks.common(calls[lowest[has_known]].T, ranks[lowest[has_known]]).T
    return known, has_known


def _fit(clocks: Clocks, rank: int, own: Ints, known: Ints, is_closest: bool) -> None:
    """The simplest correction under which the calls overlap: none, an offset, or an offset that drifts.

    The closest is the last of those that the calls allow to be fitted.
    """
    gaps, ages = known[:, 1] - own[:, 1], own[:, 1] - clocks.origins[rank]
    middle = int(np.sort(gaps)[len(gaps) // 2])
    choices = [(0, 0.0), (middle, 0.0)]
    if len(gaps) >= FEWEST_FOR_DRIFT:
        half = len(gaps) // 2
        drift = float(np.median((gaps[-half:] - gaps[:half]) / np.maximum(ages[-half:] - ages[:half], 1)))
        if abs(drift) <= MOST_DRIFT:
            choices.append((middle + int(np.median(gaps - middle - drift * ages)), drift))

    def violations(choice: tuple[int, float]) -> float:
        moved = own + choice[0] + (choice[1] * ages).astype(np.int64)[:, None]
        apart = np.maximum(moved[:, 0] - known[:, 1], known[:, 0] - moved[:, 1])
        return float(np.maximum(apart, 0).sum(dtype=float))

    clocks.offsets[rank], clocks.drifts[rank] = choices[-1] if is_closest else min(choices, key=violations)
