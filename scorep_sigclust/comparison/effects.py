"""Divides the change in run time among the changes that were found. No second is given out twice.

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

from scorep_sigclust.comparison.changes import Contrast, Work
from scorep_sigclust.comparison.pairs import DEVIATIONS
from scorep_sigclust.model.arrays import Floats, Mask
from scorep_sigclust.records import dataclass

LEAST_WAITING, MOST_NOISE = 0.02, 0.1  # of the window


@dataclass(eq=False)
class Effects:
    """Seconds that are added to the run; a saving is negative."""

    work: list[Work]
    lead: Floats  # per row: its part in setting the run time
    calls: dict[int, float] = field(default_factory=dict)  # by path of MPI or a runtime
    waited_for: dict[int, float] = field(default_factory=dict)  # by path whose own time did not change
    other_calls: float = 0.0  # of the calls that are too small to be named


def find_effects(contrast: Contrast) -> Effects:
    return _Division(contrast).effects


def unnamed_calls(contrast: Contrast, effects: Effects) -> Mask:
    paths: Mask = ~(contrast.tree.own_work | contrast.tree.flushes)
    paths[list(effects.calls)] = False
    return paths


def other_call_times(contrast: Contrast, effects: Effects) -> tuple[Floats, Floats]:
    """Return, per repeat, the mean rank's seconds in the calls that are not named, before and after."""
    paths = unnamed_calls(contrast, effects)
    return contrast.before.mean[:, paths].sum(axis=1), contrast.after.mean[:, paths].sum(axis=1)


def leading_shares(before: Floats, after: Floats) -> Floats:
    """Let each rank's work go evenly from `before` to `after`, and return for how much of the way it leads.

    Weighted with these shares, the ranks' changes add up to exactly the change of the maximum. So work that
    others hide counts for nothing, and work that comes to lead counts from there on.
    """
    steps, shares = after - before, np.zeros(len(before))
    tolerance = 1e-9 * max(before.max(), after.max())
    done = 0.0
    while done < 1:
        now = before + done * steps
        leaders = now >= now.max() - tolerance
        slope = steps[leaders].max()
        leaders &= steps >= slope - tolerance
        rising = steps > slope
        until = done + ((now.max() - now[rising]) / (steps[rising] - slope)).min(initial=1)
        shares[leaders] += (min(until, 1) - done) / leaders.sum()
        done = until
    return shares


class _Division:
    def __init__(self, contrast: Contrast) -> None:
        self._contrast, self._noise = contrast, contrast.noise
        before, after, tree = contrast.before, contrast.after, contrast.tree
        old, new = before.busy.mean(axis=0), after.busy.mean(axis=0)
        self.effects = Effects(contrast.changed_work(), leading_shares(old, new))
        for work in self.effects.work:
            work.effect = float((self.effects.lead * work.steps).sum())
        self._left = float(after.window.mean() - before.window.mean() - (new.max() - old.max()))
        self._sign = 1 if self._left > 0 else -1
        window, noise = contrast.pools[0].window, DEVIATIONS * self._noise.window_noise
        self._least = min(max(noise, LEAST_WAITING * window), MOST_NOISE * window)
        self._outside_work_changed = self._noise.stands_out(
            before.window - before.busy.max(axis=1), after.window - after.busy.max(axis=1)
        )
        is_work = tree.own_work | tree.flushes
        if before.waited is not None and after.waited is not None:
            self._give_to_calls(before.mean - before.waited, after.mean - after.waited, tree.mpi)
        if before.caused is not None and after.caused is not None:
            self._give_to_causes(before.mean + before.caused, after.mean + after.caused)
        self._give_to_changed_work()
        # What even the last rank to arrive loses in a call is hardly waiting, so it comes first.
        self._give_to_calls(before.least, after.least, ~is_work)
        self._give_to_calls(before.mean, after.mean, ~is_work)
        self._give_to_other_calls()

    def _take(self, claim: float) -> float:
        """Return as much of a claim as is left, if it has the direction of what is left."""
        taken = self._sign * max(min(self._sign * claim, self._sign * self._left), 0.0)
        self._left -= taken
        return taken

    def _give_to_calls(self, before: Floats, after: Floats, paths: Mask) -> None:
        self._give(self.effects.calls, before, after, paths)

    def _give(self, given: dict[int, float], before: Floats, after: Floats, paths: Mask) -> None:
        """Serve the paths whose [repeats, paths] seconds changed most."""
        if not self._outside_work_changed:
            return
        steps = (after.mean(axis=0) - before.mean(axis=0)) * paths
        for path in np.argsort(-self._sign * steps, kind="stable").tolist():
            if self._sign * steps[path] < self._least:
                break
            is_worth_naming = path in given or abs(self._left) >= self._least
            if is_worth_naming and self._noise.stands_out(before[:, path], after[:, path]):
                had = given.get(path, 0.0)
                given[path] = had + self._take(float(steps[path]) - had)

    def _give_to_other_calls(self) -> None:
        old, new = other_call_times(self._contrast, self.effects)
        step = float(new.mean() - old.mean())
        is_large = min(self._sign * step, self._sign * self._left) >= self._least
        if is_large and self._outside_work_changed and self._noise.stands_out(old, new):
            self.effects.other_calls = self._take(step)

    def _give_to_causes(self, before: Floats, after: Floats) -> None:
        """`before` and `after` are each path's own time and the waiting that it causes."""
        steps, unnamed = after.mean(axis=0) - before.mean(axis=0), self._contrast.tree.own_work.copy()
        claims = []
        for work in self.effects.work:
            unnamed[work.paths] = False
            if len(work.paths):
                claims.append((float(steps[work.paths].sum()) - work.effect, work))
        for claim, work in sorted(claims, key=lambda pair: -self._sign * pair[0]):
            work.effect += self._take(claim)
        self._give(self.effects.waited_for, before, after, unnamed)

    def _give_to_changed_work(self) -> None:
        """A change costs at most what it adds to any one rank, and at least what it adds to all."""
        work = self.effects.work
        room = np.array([max(self._bound(one) - self._sign * one.effect, 0) for one in work])
        if room.any():
            taken = self._take(self._sign * float(room.sum()))
            for one, share in zip(work, (room / room.sum()).tolist(), strict=True):
                one.effect += share * taken

    def _bound(self, work: Work) -> float:
        """Return the largest effect that the work can have in the direction of what is left."""
        # The slowest rank may be another one in each repeat.
        of_slowest = work.after.max(axis=1).mean() - work.before.max(axis=1).mean()
        if work.has_only_moved:
            return float(max(self._sign * of_slowest, 0))
        bound = float(max((self._sign * work.steps).max(), self._sign * of_slowest))
        # Another thread or a GPU of the same rank may hide it wholly.
        is_alone = all(pool.resources.cores == pool.resources.ranks for pool in self._contrast.pools)
        has_gpus = any(pool.resources.gpus for pool in self._contrast.pools)
        return bound if is_alone and not has_gpus else max(bound, 0.0)
