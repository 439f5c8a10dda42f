"""Tests a guess at a loop against the order of a rank's calls.

The guess is that the entries of one call path begin the rounds of a loop. These words are used here:

- The holder is the function that contains the loop, and so the caller of that path.
- The cuts are the rows of the log at which the rounds begin.
- The peers are the holder's callees that go round together with that path.
- The body is all that runs in most rounds.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from scorep_sigclust.analyses.iterations.log import ALL_MARKED_ENTRIES
from scorep_sigclust.analyses.iterations.sample import Sample
from scorep_sigclust.analyses.iterations.thresholds import (
    INTERRUPTED_ROUNDS,
    MAJORITY,
    MAX_WORK_RATIO,
    MIN_ITERATIONS,
    MIN_MPI_ONLY_ROUNDS,
    MIN_PEAK_RATIO,
    MIN_PERIODIC_SHARE,
    ROUNDS_PER_INTERRUPTION,
    SUBSTANTIAL_SHARE,
    USUAL_SHARE,
)
from scorep_sigclust.model.arrays import Floats, Ints, Mask, sums_by


class Rounds:
    """Every `repeats`th entry of `path` begins a round. Only the first ALL_MARKED_ENTRIES are examined."""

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
        return bool(
            max(self.covers(other.start, other.stop), other.covers(self.start, self.stop)) >= MAJORITY
        )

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
    def is_mpi_only(self) -> bool:
        """Whether only MPI calls show it, and no function."""
        return bool(self.sample.tree.mpi[self.peers].all())

    @cached_property
    def _row_rounds(self) -> Ints:
        """The round of each row between the first and the last cut."""
        return np.repeat(np.arange(len(self.cuts) - 1), np.diff(self.cuts))

    def _per_round(self, paths: Mask, values: Ints) -> Floats:
        """Sum the rows' values in each complete round, over those paths."""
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
        body: Mask = (rounds >= USUAL_SHARE * (len(self.cuts) - 1)) & sample.roles.inside(self.holder)
        body[body] = self.covers(sample.first[body], sample.stop[body]) >= USUAL_SHARE / 2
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
        if len(self.cuts) < MIN_ITERATIONS:
            return 0.0
        work = self._per_round(self.body, self.sample.row_work)
        capped_rounds = min(INTERRUPTED_ROUNDS, len(work) // ROUNDS_PER_INTERRUPTION)
        work = work.clip(max=np.sort(work)[-1 - capped_rounds])
        neighbours = np.append(work[1:], work[-2])
        return float(np.minimum(work, MAX_WORK_RATIO * neighbours).sum() / max(work.sum(), 1))

    @cached_property
    def repeated_work(self) -> float:
        """The body's work that comes again from round to round."""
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
    def is_empty(self) -> Mask:
        """Per round, whether it lacks a call of the body and does next to no work, and so is no iteration."""
        sample = self.sample
        work = self._per_round(sample.roles.inside(self.holder), sample.row_work)
        is_idle: Mask = work < SUBSTANTIAL_SHARE * np.median(work)
        return is_idle & self._rounds_lacking(self.body) if is_idle.any() else is_idle

    @property
    def is_miscounted(self) -> bool:
        """Whether the MPI call also serves other ends within the loop, so that its count is not the loop's.

        Some rounds then lack a call that all others make, and that comes more often than they do.
        """
        if not self.is_mpi_only:
            return False
        frequent = self.body & (self.sample.entries > self.count)
        return bool(self._rounds_lacking(frequent)[1:].any())

    def _rounds_lacking(self, paths: Mask) -> Mask:
        """Say which rounds lack one of the MPI calls among those paths."""
        sample = self.sample
        is_lacking = np.zeros(len(self.cuts) - 1, bool)
        for path in np.flatnonzero(paths & sample.roles.communicates & ~sample.roles.erratic).tolist():
            is_lacking |= np.diff(np.flatnonzero(sample.row_paths == path).searchsorted(self.cuts)) == 0
        return is_lacking

    @cached_property
    def is_loop(self) -> bool:
        """Whether the rounds repeat a substantial part of the work, and much the same calls."""
        fewest = MIN_MPI_ONLY_ROUNDS if self.is_mpi_only else MIN_ITERATIONS
        if self.count < fewest or self.repeated_work <= SUBSTANTIAL_SHARE * self.work.sum():
            return False
        # Without a function to show it, only even work tells a loop from calls that come in bursts.
        if self.is_mpi_only and self._evenness < MAJORITY:
            return False
        if self.repeats > 1 and self._evenness < USUAL_SHARE:
            return False
        if self.is_mpi_only and self.repeats > 1 and self._last_round_is_cut_short():
            return False
        return self._meets_others() and self._is_steady() and not self._are_phases()

    def _last_round_is_cut_short(self) -> bool:
        """Say whether the last round lacks most calls of the others.

        Then the path only marks an interval of the steps, and also comes before the first or after the last.
        """
        sample = self.sample
        siblings = sample.children(self.holder)
        finest = int(siblings[(sample.entries * self.body)[siblings].argmax()])
        _, between = sample.entries_between(finest, self.cuts)
        if len(set(between)) != 1:
            return False
        at_the_ends = sample.entries[finest] - (self.count - 1) * between[0]
        return bool(2 * at_the_ends < between[0])

    def _meets_others(self) -> bool:
        """Say whether a round may wait for others. A loop over the partners only starts transfers."""
        roles = self.sample.roles
        entries = self.sample.entries
        if not (self.body & roles.calls & ~roles.sends).any():
            return False
        inside = roles.inside(self.holder)
        begins = roles.begins & inside & (self.body | (entries == self.count))
        completes = roles.completes & inside & (entries > 1)
        return bool((self.body & completes).any() or not (begins.any() and completes.any()))

    def _is_steady(self) -> bool:
        """Say whether typical rounds do a substantial part of the work, and not just a few long ones."""
        sample = self.sample
        # Long waits between MPI calls may part the phases of a program. Functions show that a loop goes on.
        measures = [sample.row_work, sample.row_ticks] if self.is_mpi_only else [sample.row_work]
        for values in measures:
            ticks = self._per_round(sample.roles.inside(self.holder), values)
            if np.sort(ticks)[(len(ticks) - 1) // 2] < SUBSTANTIAL_SHARE * ticks.mean():
                return False
        return True

    def _are_phases(self) -> bool:
        """Say whether most rounds make calls of their own, as the parts of a program between barriers do."""
        sample = self.sample
        calls = sample.roles.communicates & ~sample.roles.erratic & sample.roles.inside(self.holder)
        rare = calls & ~self.body & (sample.entries < self.count / 2)
        has_rare = self._per_round(rare, np.ones(sample.row_count, np.int64)) > 0
        kinds = np.count_nonzero(rare & (sample.first < self.cuts[-1]) & (sample.stop > self.cuts[0]))
        return bool(min(has_rare.sum(), kinds) > len(has_rare) / 2)

    def longer_rounds(self) -> Iterator[Rounds]:
        """Yield rounds of several of these, where the calls or the work between them repeat that way."""
        periods = [
            period for period in range(2, len(self.cuts) // MIN_ITERATIONS + 1) if self.count % period == 0
        ]
        if not periods:
            return
        period = self._period_of_extra_calls(periods)
        if period:
            yield Rounds(self.sample, self.path, period)
        work = self._per_round(self.sample.roles.inside(self.holder), self.sample.row_work)
        for period in periods:
            if _peaks_with_period(work, period):
                yield Rounds(self.sample, self.path, period)

    def _period_of_extra_calls(self, periods: list[int]) -> int | None:
        """Return the first of these periods with which the calls beyond the body repeat."""
        extras = self._extras
        changes = np.count_nonzero(np.diff(extras))
        if changes < MIN_ITERATIONS:
            return None
        for period in periods:
            if np.count_nonzero(extras[period:] != extras[:-period]) <= (1 - MIN_PERIODIC_SHARE) * changes:
                return period
        return None


def _peaks_with_period(work: Floats, period: int) -> bool:
    """Say whether one place in each period has far more work than any other."""
    table = work[: len(work) // period * period].reshape(-1, period)
    place = np.bincount(table.argmax(axis=1)).argmax()
    others = np.delete(table, place, axis=1).max(axis=1)
    is_peak = table[:, place] > MIN_PEAK_RATIO * others
    return bool(len(table) >= MIN_MPI_ONLY_ROUNDS - 1 and is_peak.mean() >= MIN_PERIODIC_SHARE)
