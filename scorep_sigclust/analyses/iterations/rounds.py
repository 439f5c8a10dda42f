"""A guess at a loop: the rounds between the entries of one call path, checked against the order of calls."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from scorep_sigclust.analyses.iterations.log import ALL_MARKED_ENTRIES
from scorep_sigclust.analyses.iterations.sample import Sample
from scorep_sigclust.analyses.iterations.thresholds import (
    FEWEST_ITERATIONS,
    FEWEST_OF_BARE_CALLS,
    INTERRUPTED_ROUNDS,
    LIKE_WORK,
    MOST,
    PEAK,
    PERIODIC,
    ROUNDS_PER_INTERRUPTION,
    SUBSTANTIAL,
    USUAL,
)
from scorep_sigclust.model.arrays import Floats, Ints, Mask, sums_by


class Rounds:
    """Every `repeats`th entry of `path` begins a round. Only the first ALL_MARKED_ENTRIES entries are examined."""

    def __init__(self, sample: Sample, path: int, repeats: int = 1, skipped: int = 0) -> None:
        self.sample = sample
        self.path = path
        self.repeats = repeats
        self.skipped = skipped
        self.count = (int(sample.entries[path]) - skipped) // repeats
        self.holder = int(sample.tree.parents[path])
        self.cuts = sample.marks(path)[skipped:ALL_MARKED_ENTRIES:repeats]
        self.start = int(self.cuts[0])
        self.peers = self._find_peers()
        self.stop = max(sample.span(peer)[1] for peer in self.peers.tolist())

    def covers(self, start: int | Ints, stop: int | Ints) -> Floats:
        """Return the share of this loop's time that lies between those rows."""
        clock = self.sample.clock
        shared = clock[np.minimum(stop, self.stop)] - clock[np.maximum(start, self.start)]
        share: Floats = shared / max(clock[self.stop] - clock[self.start], 1)
        return share

    def runs_with(self, other: Rounds) -> bool:
        """Say whether one loop runs during most of the other, and not before or after it."""
        return bool(max(self.covers(other.start, other.stop), other.covers(self.start, self.stop)) >= MOST)

    def _find_peers(self) -> Ints:
        """Return the holder's callees that are entered equally often, and in turn with the path."""
        sample = self.sample
        siblings = sample.children(self.holder)
        first, second = sample.marks(self.path)[:2]
        equal = siblings[sample.entries[siblings] == sample.entries[self.path]]
        equal = equal[(sample.first[equal] < second) | (equal == self.path)]
        return np.array([path for path in equal.tolist() if sample.marks(path)[1] > first])

    @cached_property
    def costliest(self) -> int:
        """The peer that does the most work, or else the first."""
        return int(self.peers[self.sample.inclusive_work[self.peers].argmax()])

    @property
    def is_bare(self) -> bool:
        """Whether only MPI calls show it, and no function."""
        return bool(self.sample.tree.mpi[self.peers].all())

    @cached_property
    def _row_rounds(self) -> Ints:
        return np.repeat(np.arange(len(self.cuts) - 1), np.diff(self.cuts))

    def _per_round(self, paths: Mask, values: Ints) -> Floats:
        rows = slice(self.cuts[0], self.cuts[-1])
        return sums_by(
            self._row_rounds, values[rows] * paths[self.sample.row_paths[rows]], len(self.cuts) - 1
        )

    @cached_property
    def body(self) -> Mask:
        """The holder's paths that run in most rounds, from the beginning of the loop to its end."""
        sample = self.sample
        paths = sample.row_paths[self.cuts[0] : self.cuts[-1]]
        order = np.argsort(paths.astype(np.min_scalar_type(len(sample.tree))), kind="stable")  # a radix sort
        is_new = np.diff(paths[order] * ALL_MARKED_ENTRIES + self._row_rounds[order], prepend=-1) > 0
        rounds = np.bincount(paths[order][is_new], minlength=len(sample.tree))
        body: Mask = (rounds >= USUAL * (len(self.cuts) - 1)) & sample.roles.inside(self.holder)
        body[body] = self.covers(sample.first[body], sample.stop[body]) >= USUAL / 2
        return body

    @cached_property
    def work(self) -> Floats:
        """Per path of the holder, its work while the loop runs."""
        sample = self.sample
        rows = slice(self.start, self.stop)
        work = sums_by(sample.row_paths[rows], sample.row_work[rows], len(sample.tree))
        inside: Floats = work * sample.roles.inside(self.holder)
        return inside

    @cached_property
    def _evenness(self) -> float:
        """The share of the body's work that comes again in the next round. In a burst of calls it is low."""
        if len(self.cuts) < FEWEST_ITERATIONS:
            return 0.0
        work = self._per_round(self.body, self.sample.row_work)
        work = work.clip(
            max=np.sort(work)[-1 - min(INTERRUPTED_ROUNDS, len(work) // ROUNDS_PER_INTERRUPTION)]
        )
        neighbours = np.append(work[1:], work[-2])
        return float(np.minimum(work, LIKE_WORK * neighbours).sum() / max(work.sum(), 1))

    @cached_property
    def repeated_work(self) -> float:
        return self._evenness * float(self.work[self.body].sum())

    @cached_property
    def _extras(self) -> Ints:
        """Per round, a number that stands for the calls that it makes beyond the body, or else 0."""
        sample = self.sample
        is_extra = sample.roles.calls & ~sample.roles.erratic & ~self.body & sample.roles.inside(self.holder)
        paths = sample.row_paths[self.cuts[0] : self.cuts[-1]]
        extras = np.zeros(len(self.cuts) - 1, np.int64)
        np.maximum.at(extras, self._row_rounds[is_extra[paths]], paths[is_extra[paths]])
        return extras

    @cached_property
    def hollow(self) -> Mask:
        """Per round, whether it lacks a call of the body and does next to no work, and so is no iteration."""
        sample = self.sample
        work = self._per_round(sample.roles.inside(self.holder), sample.row_work)
        is_idle: Mask = work < SUBSTANTIAL * np.median(work)
        return is_idle & self._lack(self.body) if is_idle.any() else is_idle

    @property
    def is_miscounted(self) -> bool:
        """Whether a bare call also serves other ends amid the loop, so that its count is not the loop's.

        Some rounds then lack a call that all others make, and that comes more often than they do.
        """
        return self.is_bare and bool(self._lack(self.body & (self.sample.entries > self.count))[1:].any())

    def _lack(self, paths: Mask) -> Mask:
        """Say which rounds lack one of the MPI calls among those paths."""
        sample = self.sample
        is_lacking = np.zeros(len(self.cuts) - 1, bool)
        for path in np.flatnonzero(paths & sample.roles.talks & ~sample.roles.erratic).tolist():
            is_lacking |= np.diff(np.flatnonzero(sample.row_paths == path).searchsorted(self.cuts)) == 0
        return is_lacking

    @cached_property
    def is_loop(self) -> bool:
        """Whether the rounds repeat a substantial part of the work, and much the same calls."""
        fewest = FEWEST_OF_BARE_CALLS if self.is_bare else FEWEST_ITERATIONS
        if self.count < fewest or self.repeated_work <= SUBSTANTIAL * self.work.sum():
            return False
        # Without a function to show it, only even work tells a loop from calls that come in bursts.
        if self.is_bare and self._evenness < MOST:
            return False
        if self.repeats > 1 and self._evenness < USUAL:
            return False
        if self.is_bare and self.repeats > 1 and self._ends_in_a_stump():
            return False
        return self._meets_others() and self._is_steady() and not self._is_phases()

    def _ends_in_a_stump(self) -> bool:
        """Say whether the last round lacks most calls of the others.

        Then the path only marks an interval of the steps, and also comes before the first or after the last.
        """
        sample = self.sample
        siblings = sample.children(self.holder)
        finest = int(siblings[(sample.entries * self.body)[siblings].argmax()])
        _, *between = sample.entries_between(finest, self.cuts).tolist() or [0]
        if len(set(between)) != 1:
            return False
        at_the_ends = sample.entries[finest] - (self.count - 1) * between[0]
        return bool(2 * at_the_ends < between[0])

    def _meets_others(self) -> bool:
        """Say whether a round may wait for others. A loop over the partners only starts transfers."""
        roles, entries = self.sample.roles, self.sample.entries
        if not (self.body & roles.calls & ~roles.sends).any():
            return False
        inside = roles.inside(self.holder)
        begins = roles.begins & inside & (self.body | (entries == self.count))
        completes = roles.completes & inside & (entries > 1)
        return bool((self.body & completes).any() or not (begins.any() and completes.any()))

    def _is_steady(self) -> bool:
        """Say whether typical rounds do a substantial part of the work, and not just a few long ones."""
        sample = self.sample
        # Long waits between bare calls may part the phases of a program. Functions show that a loop goes on.
        for values in (sample.row_work, sample.row_ticks) if self.is_bare else (sample.row_work,):
            ticks = self._per_round(sample.roles.inside(self.holder), values)
            if np.sort(ticks)[(len(ticks) - 1) // 2] < SUBSTANTIAL * ticks.mean():
                return False
        return True

    def _is_phases(self) -> bool:
        """Say whether most rounds make calls of their own, as the parts of a program between barriers do."""
        sample = self.sample
        calls = sample.roles.talks & ~sample.roles.erratic & sample.roles.inside(self.holder)
        rare = calls & ~self.body & (sample.entries < self.count / 2)
        has_rare = self._per_round(rare, np.ones(sample.row_count, np.int64)) > 0
        kinds = np.count_nonzero(rare & (sample.first < self.cuts[-1]) & (sample.stop > self.cuts[0]))
        return bool(min(has_rare.sum(), kinds) > len(has_rare) / 2)

    def longer_rounds(self) -> Iterator[Rounds]:
        """Yield rounds of several of these, where the calls or the work between them repeat that way."""
        periods = [
            period for period in range(2, len(self.cuts) // FEWEST_ITERATIONS + 1) if self.count % period == 0
        ]
        if not periods:
            return
        extras = self._extras
        changes = np.count_nonzero(np.diff(extras))
        for period in periods if changes >= FEWEST_ITERATIONS else []:
            if np.count_nonzero(extras[period:] != extras[:-period]) <= (1 - PERIODIC) * changes:
                yield Rounds(self.sample, self.path, period)
                break
        work = self._per_round(self.sample.roles.inside(self.holder), self.sample.row_work)
        for period in periods:
            if _peaks_with_period(work, period):
                yield Rounds(self.sample, self.path, period)


def _peaks_with_period(work: Floats, period: int) -> bool:
    """Say whether one place in each period has far more work than any other."""
    table = work[: len(work) // period * period].reshape(-1, period)
    place = np.bincount(table.argmax(axis=1)).argmax()
    others = np.delete(table, place, axis=1).max(axis=1)
    is_peak = table[:, place] > PEAK * others
    return bool(len(table) >= FEWEST_OF_BARE_CALLS - 1 and is_peak.mean() >= PERIODIC)
