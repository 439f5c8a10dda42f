"""Divide the change in run time among the changes that were found. No second is given out twice.

First each piece of changed work gets what it adds to the busiest rank. What is left arose in MPI and the
runtimes, and goes in turn to:

1. calls that take longer without waiting, which only a replay can tell;
2. the work that causes more waiting, which it tells too;
3. changed work that the busiest rank does not have, or has time to spare for;
4. the calls in which it is spent, one by one or else together.
"""

from __future__ import annotations

from dataclasses import field

import numpy as np

from scorep_sigclust.comparison import thresholds
from scorep_sigclust.comparison.changes import Work, changed_work
from scorep_sigclust.comparison.times import Pair
from scorep_sigclust.model.arrays import Floats, Mask
from scorep_sigclust.records import dataclass

_ROUNDING = 1e-9  # of the largest time


@dataclass(eq=False)
class Effects:
    """The seconds that each change adds to the run. A saving is negative."""

    work: list[Work]
    leading_shares: Floats  # per row: its part in setting the run time
    calls: dict[int, float] = field(default_factory=dict)  # by path of MPI or a runtime
    waited_for: dict[int, float] = field(default_factory=dict)  # by path whose own time did not change
    other_calls: float = 0.0  # of the calls that are too small to be named


def find_effects(pair: Pair) -> Effects:
    """Find the changes, and what each does to the run time."""
    return _Division(pair).divide()


def unnamed_work(pair: Pair, effects: Effects) -> Mask:
    """Mark the paths of computation that have no change of their own."""
    paths = pair.tree.own_work.copy()
    for work in effects.work:
        paths[work.paths] = False
    return paths


def unnamed_calls(pair: Pair, effects: Effects) -> Mask:
    """Mark the paths of MPI and runtimes that have no effect of their own."""
    paths: Mask = ~(pair.tree.own_work | pair.tree.flushes)
    paths[list(effects.calls)] = False
    return paths


def other_call_times(pair: Pair, effects: Effects) -> tuple[Floats, Floats]:
    """Return, per repeat, the mean rank's seconds in the calls that are not named, before and after."""
    paths = unnamed_calls(pair, effects)
    return pair.before.mean[:, paths].sum(axis=1), pair.after.mean[:, paths].sum(axis=1)


def leading_shares(before: Floats, after: Floats) -> Floats:
    """Let each rank's work go evenly from `before` to `after`, and return for how much of the way it leads.

    Weighted with these shares, the ranks' changes add up to exactly the change of the maximum. So work that
    others hide counts for nothing, and work that comes to lead counts from there on.
    """
    steps = after - before
    shares = np.zeros(len(before))
    tolerance = _ROUNDING * max(before.max(), after.max())
    done = 0.0
    while done < 1:
        now = before + done * steps
        leaders = now >= now.max() - tolerance
        slope = steps[leaders].max()
        leaders &= steps >= slope - tolerance
        gaining = steps > slope
        way_to_overtake = (now.max() - now[gaining]) / (steps[gaining] - slope)
        until = done + way_to_overtake.min(initial=1)
        shares[leaders] += (min(until, 1) - done) / leaders.sum()
        done = until
    return shares


class _Division:
    """Hands out the seconds that are left after the change of the busiest rank's work."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._noise = pair.noise
        before = pair.before
        after = pair.after
        old_work = before.busy.mean(axis=0)
        new_work = after.busy.mean(axis=0)
        self._effects = Effects(changed_work(pair), leading_shares(old_work, new_work))
        self._left = float(after.window.mean() - before.window.mean() - (new_work.max() - old_work.max()))
        self._sign = 1 if self._left > 0 else -1
        window = pair.base.window
        least = max(thresholds.DEVIATIONS * pair.noise.window_noise, thresholds.LEAST_CALL_SHARE * window)
        self._least = min(least, thresholds.MOST_HIDDEN_SHARE * window)
        self._left_stands_out = pair.noise.stands_out(
            before.window - before.busy.max(axis=1), after.window - after.busy.max(axis=1)
        )

    def divide(self) -> Effects:
        """Take the steps that the module describes."""
        effects = self._effects
        before = self._pair.before
        after = self._pair.after
        tree = self._pair.tree
        for work in effects.work:
            work.effect = float((effects.leading_shares * work.steps).sum())
        if before.waited is not None and after.waited is not None:
            self._give(effects.calls, before.mean - before.waited, after.mean - after.waited, tree.mpi)
        if before.caused is not None and after.caused is not None:
            self._give_to_causes(before.mean + before.caused, after.mean + after.caused)
        self._give_to_changed_work()
        is_call = ~(tree.own_work | tree.flushes)
        # What even the last rank to arrive loses in a call is hardly waiting, so it comes first.
        self._give(effects.calls, before.least, after.least, is_call)
        self._give(effects.calls, before.mean, after.mean, is_call)
        self._give_to_other_calls()
        return effects

    def _take(self, claim: float) -> float:
        """Return as much of a claim as is left, if it has the direction of what is left."""
        taken = self._sign * max(min(self._sign * claim, self._sign * self._left), 0.0)
        self._left -= taken
        return taken

    def _give(self, given: dict[int, float], before: Floats, after: Floats, paths: Mask) -> None:
        """Add to `given` for those of the paths whose [repeats, paths] seconds changed, largest first."""
        if not self._left_stands_out:
            return
        steps = (after.mean(axis=0) - before.mean(axis=0)) * paths
        for path in np.argsort(-self._sign * steps, kind="stable").tolist():
            if self._sign * steps[path] < self._least:
                break
            is_worth_naming = path in given or abs(self._left) >= self._least
            if is_worth_naming and self._noise.stands_out(before[:, path], after[:, path]):
                had = given.get(path, 0.0)
                given[path] = had + self._take(float(steps[path]) - had)

    def _give_to_causes(self, before: Floats, after: Floats) -> None:
        """Give to the causes of waiting. The times are each path's own, plus the waiting that it causes."""
        steps = after.mean(axis=0) - before.mean(axis=0)
        named = [work for work in self._effects.work if len(work.paths)]
        claims = {work: float(steps[work.paths].sum()) - work.effect for work in named}
        for work in sorted(named, key=lambda work: -self._sign * claims[work]):
            work.effect += self._take(claims[work])
        self._give(self._effects.waited_for, before, after, unnamed_work(self._pair, self._effects))

    def _give_to_changed_work(self) -> None:
        """Give to the changed work, in proportion to the further effect that each piece can have."""
        pieces = self._effects.work
        room = np.array([max(self._largest_effect(work) - self._sign * work.effect, 0) for work in pieces])
        if not room.any():
            return
        taken = self._take(self._sign * float(room.sum()))
        for work, share in zip(pieces, (room / room.sum()).tolist(), strict=True):
            work.effect += share * taken

    def _largest_effect(self, work: Work) -> float:
        """Return the largest effect that the work can have in the direction of what is left.

        A change costs at most what it adds to any one rank, and at least what it adds to all.
        """
        # The slowest rank may be another one in each repeat.
        of_slowest = work.after.max(axis=1).mean() - work.before.max(axis=1).mean()
        if work.has_only_moved:
            return float(max(self._sign * of_slowest, 0))
        largest = float(max((self._sign * work.steps).max(), self._sign * of_slowest))
        # Another thread or a GPU of the same rank may hide it wholly.
        resources = (self._pair.base.resources, self._pair.other.resources)
        if any(own.cores != own.ranks or own.gpus for own in resources):
            return max(largest, 0.0)
        return largest

    def _give_to_other_calls(self) -> None:
        old, new = other_call_times(self._pair, self._effects)
        step = float(new.mean() - old.mean())
        is_large = min(self._sign * step, self._sign * self._left) >= self._least
        if is_large and self._left_stands_out and self._noise.stands_out(old, new):
            self._effects.other_calls = self._take(step)
