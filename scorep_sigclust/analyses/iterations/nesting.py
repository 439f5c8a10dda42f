"""Decides which of two nested loops is the time step.

The order of calls alone cannot tell a step of four stages from four steps and a report. So this weighs what
the outer loop does besides the inner one. docs/rules.md lists the rules.
"""

from __future__ import annotations

from scorep_sigclust.analyses.iterations.loop import Rival
from scorep_sigclust.analyses.iterations.rounds import Rounds
from scorep_sigclust.analyses.iterations.sample import counts_between
from scorep_sigclust.analyses.iterations.thresholds import (
    MAX_STAGES,
    MIN_ITERATIONS,
    MIN_NESTING_RATIO,
    ROUND_NUMBER,
    SUBSTANTIAL_SHARE,
)
from scorep_sigclust.model.arrays import Mask


def time_step(outer: Rounds, inner: Rounds) -> Rounds:
    """Return the one that is the time step. `outer` has fewer rounds."""
    if inner.count < MIN_NESTING_RATIO * outer.count:
        return _true_count(outer, inner)
    steps = _between_setups(outer, inner)
    if steps:
        return steps
    return outer if _Nest(outer, inner).is_outer_the_step() else inner


def rival_of(step: Rounds, nest: list[Rounds]) -> Rival | None:
    """Return the finest loop around the chosen step that could as well be the time step, if there is one."""
    for outer in nest:
        if outer.holder != step.holder or step.count < MIN_NESTING_RATIO * outer.count:
            continue
        each = rounds_in_each(outer, step)
        if each and _Nest(outer, step).only_computes():
            return Rival(each, outer.costliest)
    return None


def _between_setups(outer: Rounds, inner: Rounds) -> Rounds | None:
    """Return the steps as runs of inner rounds, if each visit of the function makes the outer call once more.

    A solver that is called several times does so for its first residual.
    """
    visits = int(outer.sample.entries[outer.holder])
    steps = outer.count - visits
    if inner.holder != outer.holder or visits < 2 or steps < MIN_ITERATIONS:
        return None
    each, spare = divmod(inner.count, steps)
    _, between = _rounds_between(outer, inner)
    if spare or set(between) != {0, each}:
        return None
    return Rounds(inner.sample, inner.path, inner.repeats * each)


def rounds_in_each(outer: Rounds, inner: Rounds) -> int | None:
    """Return how many inner rounds each outer one has, if all have equally many."""
    each, spare = divmod(inner.count, outer.count)
    before, between = _rounds_between(outer, inner)
    # One more may come first, as a warm-up. The outer loop's own part comes before the rest, or after it.
    is_whole = spare <= 1 and before - spare in (0, each)
    return each if is_whole and set(between) <= {each} else None


def _rounds_between(outer: Rounds, inner: Rounds) -> tuple[int, list[int]]:
    """Count the inner rounds before the first outer cut, and then between the cuts, as far as is known."""
    cuts = outer.cuts if len(inner.cuts) == inner.count else outer.cuts[outer.cuts <= inner.cuts[-1]]
    return counts_between(inner.cuts, cuts)


def _true_count(fewer: Rounds, more: Rounds) -> Rounds:
    """Choose between two counts of one loop: a call may come before it too, or be skipped in some steps."""
    if (fewer.repeats == 1) != (more.repeats == 1):
        return fewer if fewer.repeats == 1 else more
    if fewer.sample.inclusive_work[fewer.peers].sum() >= SUBSTANTIAL_SHARE * fewer.work.sum():
        return fewer
    _, between = _rounds_between(fewer, more)
    if set(between) != {1}:
        return more
    # All spare calls lie at the ends. A single one may also be a first step that skips a call.
    is_outvoted = fewer.is_mpi_only and len(fewer.peers) <= len(more.peers)
    return more if more.count == fewer.count + 1 and (is_outvoted or not more.is_mpi_only) else fewer


class _Nest:
    """Two loops, of which one runs inside the other."""

    def __init__(self, outer: Rounds, inner: Rounds) -> None:
        self._outer = outer
        self._inner = inner
        self._sample = outer.sample
        self._roles = outer.sample.roles
        # Whether a function that each outer round calls holds the inner loop.
        self._in_function = inner.holder != outer.holder
        self._own = self._own_paths()

    def _own_paths(self) -> Mask:
        """Return what the outer loop calls besides the inner one."""
        sample = self._sample
        own = self._outer.body & ~self._inner.body
        own[self._roles.lineage(self._inner.holder)] = False
        if self._outer.path == self._inner.path:
            own &= sample.entries < self._inner.count
        return own

    def is_outer_the_step(self) -> bool:
        """Apply the rules in order. The first one that fits decides."""
        outer = self._outer
        inner = self._inner
        roles = self._roles
        if (self._own & roles.communicates).any() and not (inner.body & roles.communicates).any():
            return True
        each = rounds_in_each(outer, inner)
        if each is None:
            return self._is_step_of_varying_length()
        if (self._own & roles.files).any():
            return False
        is_round_number = each % ROUND_NUMBER == 0
        if self._in_function and 2 * self._sample.work[inner.holder] > outer.work.sum():
            return True
        if self._prepares() and (self._in_function or not is_round_number or each <= outer.count):
            return True
        if is_round_number:  # a report every 5, 10 or 20 steps
            return False
        could_be_stages = each <= MAX_STAGES or self.only_computes()
        has_stages = could_be_stages and (self._in_function or each <= outer.count)
        return has_stages or bool((self._own & roles.exchanges).any())

    def only_computes(self) -> bool:
        """Say whether the calls that come once in each outer round neither communicate nor write.

        A report would do one or the other, unless the program has only one rank.
        """
        roles = self._roles
        if self._outer.repeats > 1 or not (self._inner.body & roles.communicates).any():
            return False
        reports = self._own & (roles.communicates | roles.files)
        return not any((reports & roles.inside(peer)).any() for peer in self._outer.peers.tolist())

    def _is_step_of_varying_length(self) -> bool:
        """Say whether the inner loop is a burst or a solver, and the outer one no occasional extra."""
        outer = self._outer
        inner = self._inner
        before, between = _rounds_between(outer, inner)
        if between[-1:] == [0] and 0 not in between[:-1]:
            between.pop()  # the outer call came once more after the loop, as a last report does
        if 0 in between:
            return 2 * between.count(0) < len(between) or 2 * inner.repeated_work < outer.work.sum()
        has_stages = inner.count < ROUND_NUMBER * outer.count
        if has_stages and 2 * inner.repeated_work < outer.repeated_work:
            return True
        exchanges = self._roles.exchanges
        if has_stages and (self._own & exchanges).any() and not (inner.body & exchanges).any():
            return True
        # If only the last round is longer or shorter, an interval did not divide the number of steps.
        is_known = len(inner.cuts) == inner.count
        if len(set(between)) == 1 and (is_known or len(between) > 2):
            return self._in_function and self._prepares()
        return self._in_function or (not before and self._prepares())

    def _prepares(self) -> bool:
        """Say whether each outer round begins with substantial work or an exchange of its own."""
        sample = self._sample
        outer = self._outer
        in_each_inner_round = self._inner.body & (sample.entries >= self._inner.count)
        inner_start = sample.first[in_each_inner_round].min(initial=self._inner.start)
        # What also follows the last round has an entry to spare, and so is a report, with all that it calls.
        follows = self._own & (sample.entries % outer.count != 0) & (sample.stop > self._inner.stop)
        leads = self._own & (sample.first < inner_start) & ~sample.tree.below(follows)
        is_substantial = sample.work[leads].sum() >= SUBSTANTIAL_SHARE * outer.work.sum()
        return bool(is_substantial or (leads & self._roles.exchanges).any())
