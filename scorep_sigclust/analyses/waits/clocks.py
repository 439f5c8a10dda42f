"""Brings clocks that are apart onto one time. All members of a barrier leave it at about the same moment."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scorep_sigclust.analyses.waits.operations import Written
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.events import Reading

ALL_SAMPLES, FEWEST_SAMPLES, MOST_SAMPLES = 1 << 19, 8, 256  # the last two per rank and communicator
MOST_ROUNDS = 32
FEWEST_FOR_DRIFT = 6
MOST_DRIFT = 0.01

# Pattern, OperationKind and the flags in native/replay/operations.h.
_BARRIER, _ALL_TO_ALL, _PAUSE, _WITH_BYTES, _NO_SLOT = 1, 2, 5, 8 | 16, 0xFFFFFFFF
_INIT = -1  # stands for MPI_Init among the communicators

Samples = dict[int, tuple[int, int]]  # by the number of a collective: its Enter and Leave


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

    @property
    def moves_any(self) -> bool:
        return bool(self.offsets.any() or self.drifts.any())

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


def aligned_clocks(files: Sequence[Written], reading: Reading) -> Clocks:
    """Ranks take their time from one that has it, on the largest communicator that they share."""
    clocks, samples = Clocks.unchanged(reading), _samples(files, reading)
    order = sorted(samples, key=lambda comm: (comm == _INIT, -len(samples[comm]), comm))
    aligned = {min(samples[order[0]])} if order else set()
    while comm := [comm for comm in order if not aligned.isdisjoint(samples[comm])][:1]:
        order.remove(comm[0])
        members = samples[comm[0]]
        model = min(aligned.intersection(members))
        for rank in members.keys() - aligned:
            if shared := sorted(members[rank].keys() & members[model].keys()):
                own, known = (np.array([members[who][n] for n in shared], np.int64) for who in (rank, model))
                _fit(clocks, rank, own, clocks.common(known, model))
                aligned.add(rank)
    _remove_violations(clocks, [samples[comm] for comm in samples if comm != _INIT])
    # No time may become negative.
    clocks.offsets[:] -= min(0, clocks.common(clocks.origins).min())
    return clocks


def _fit(clocks: Clocks, rank: int, own: Ints, known: Ints) -> None:
    """The simplest correction under which the calls overlap: none, an offset, or an offset that drifts."""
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

    clocks.offsets[rank], clocks.drifts[rank] = min(choices, key=violations)


def _remove_violations(clocks: Clocks, communicators: list[dict[int, Samples]]) -> None:
    """Members leave at different times where they share cores. So this delays each clock by just enough
    that nobody leaves before all have come, if offsets can achieve that."""
    rows = [
        (place << 40 | number, rank, *times)
        for place, members in enumerate(communicators)
        for rank, own in members.items()
        for number, times in own.items()
    ]
    keys, ranks, own_enters, own_leaves = np.array(rows, np.int64).reshape(-1, 4).T
    meetings, delays = np.unique(keys, return_inverse=True)[1], np.zeros_like(clocks.offsets)
    enters, leaves = clocks.common(own_enters, ranks), clocks.common(own_leaves, ranks)
    for _ in range(MOST_ROUNDS):
        last, before = np.full(len(keys), np.iinfo(np.int64).min), delays.copy()
        np.maximum.at(last, meetings, enters + delays[ranks])
        np.maximum.at(delays, ranks, last[meetings] - leaves)
        if np.array_equal(delays, before):
            clocks.offsets[:] += delays
            return


def _samples(files: Sequence[Written], reading: Reading) -> dict[int, dict[int, Samples]]:
    """By communicator and rank."""
    samples: dict[int, dict[int, Samples]] = defaultdict(dict)
    system = reading.run.system
    most = min(max(ALL_SAMPLES // system.rank_count, FEWEST_SAMPLES), MOST_SAMPLES)
    for written in files:
        for place, location in enumerate(written.locations.tolist()):
            rank, stream = int(system.location_ranks[location]), written.streams[place]
            if location != system.first_location[rank]:
                continue
            if stream["init_leave"]:
                samples[_INIT][rank] = {0: (int(stream["init_enter"]), int(stream["init_leave"]))}
            for comm, own in _meetings(written, place, most).items():
                samples[comm][rank] = own
    return samples


def _meetings(written: Written, place: int, most: int) -> dict[int, Samples]:
    """Every 2^k-th collective that no member can leave early, so that members choose the same ones."""
    meetings: dict[int, Samples] = defaultdict(dict)
    counts: dict[int, int] = defaultdict(int)
    for rows in written.operations_of(place):
        recorded = rows[np.cumsum(rows["kind"] == _PAUSE) == 0]
        moves_bytes = recorded["flags"] & _WITH_BYTES == _WITH_BYTES
        meets = (recorded["pattern"] == _BARRIER) | (recorded["pattern"] == _ALL_TO_ALL) & moves_bytes
        chosen = recorded[meets & (recorded["slot"] == _NO_SLOT)]
        for comm in np.unique(chosen["comm"]).tolist():
            own, before = chosen[chosen["comm"] == comm], counts[comm]
            counts[comm] += len(own)
            stride = 1 << (counts[comm] // most).bit_length()
            kept = {number: times for number, times in meetings[comm].items() if number % stride == 0}
            new = own[["enter", "leave"]][-before % stride :: stride].tolist()
            meetings[comm] = kept | dict(
                zip(range(before + -before % stride, counts[comm], stride), new, strict=True)
            )
        if len(recorded) < len(rows):
            break
    return meetings
