"""Find the computation that changed between two groups of runs, and on which ranks.

Each main call path is tested on its own. Buffer flushes are tested together, and so is all remaining work.
causes.py says why a call path changed.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from scorep_sigclust.comparison import thresholds
from scorep_sigclust.comparison.causes import Causes, Change
from scorep_sigclust.comparison.sizes import most_affected
from scorep_sigclust.comparison.times import Pair
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.records import dataclass

SMALL_PATHS = "many small call paths"
SMALL_CALLS = "many short MPI and runtime calls"


@dataclass(eq=False)
class Work:
    """A piece of computation that changed."""

    paths: Ints  # empty for the remaining work, which has no name
    before: Floats  # seconds, as [repeats, rows]
    after: Floats
    changes: list[Change]
    effect: float = 0.0  # the seconds that it adds to the run

    @property
    def steps(self) -> Floats:
        """Per row, the seconds that it gained."""
        steps: Floats = self.after.mean(axis=0) - self.before.mean(axis=0)
        return steps

    @property
    def has_only_moved(self) -> bool:
        """Whether most of what some ranks gained, others lost."""
        steps = self.steps
        return bool(2 * abs(steps.sum()) < np.abs(steps).sum())

    def mean_seconds(self, rows: Ints) -> tuple[float, float]:
        """Return the mean time of these rows, before and after."""
        return float(self.before[:, rows].mean()), float(self.after[:, rows].mean())


def changed_work(pair: Pair) -> list[Work]:
    """Return every piece of work that changed by more than its noise."""
    causes = Causes(pair)
    columns = np.flatnonzero(pair.tree.own_work[pair.alignment.main_paths]).tolist()
    in_paths = [_in_path(pair, causes, column) for column in columns]
    in_paths = [work for work in in_paths if work.changes]
    flushes = _in_flushes(pair)
    rest = _in_the_rest(pair, [*in_paths, flushes], SMALL_PATHS if in_paths else "many call paths")
    return in_paths + [work for work in (flushes, rest) if work.changes]


def _in_path(pair: Pair, causes: Causes, column: int) -> Work:
    """Test one main path. Ranks that changed alike, and for one cause, make one change."""
    path = int(pair.alignment.main_paths[column])
    work = Work(np.array([path]), pair.before.seconds[:, :, column], pair.after.seconds[:, :, column], [])
    steps = work.steps
    visits = pair.after.visits[:, :, column].mean(axis=0)
    alike: dict[tuple[bool, str], list[Ints]] = defaultdict(list)
    for rows in pair.noise.changed(work.before, work.after, visits):
        grew = bool(steps[rows].mean() > 0)
        cause, _ = causes.cause(column, rows)
        alike[grew, cause].append(rows)
    for parts in alike.values():
        for rows in _joined_by_size(parts, steps):
            cause, detail = causes.cause(column, rows)
            old, new = work.mean_seconds(rows)
            change = Change(pair.tree.path(path), pair.tree.name(path), rows, old, new, cause, detail)
            work.changes += causes.in_unshared_functions(change, path)
    return work


def _joined_by_size(parts: list[Ints], steps: Floats) -> Iterator[Ints]:
    """Join sets of rows, except where one changed much more than the next smaller."""
    parts = sorted(parts, key=lambda rows: abs(steps[rows].mean()))
    sizes = np.array([abs(steps[rows].mean()) for rows in parts])
    jumps = np.flatnonzero(sizes[1:] > thresholds.LIKE_SIZE * sizes[:-1]) + 1
    for indices in np.split(np.arange(len(parts)), jumps):
        yield np.sort(np.concatenate([parts[index] for index in indices]))


def _in_flushes(pair: Pair) -> Work:
    """Test the buffer flushes. They are one change, whichever functions they interrupt."""
    main_paths = pair.alignment.main_paths
    columns = np.flatnonzero(pair.tree.flushes[main_paths])
    before = pair.before.seconds[:, :, columns]
    after = pair.after.seconds[:, :, columns]
    work = Work(main_paths[columns], before.sum(axis=2), after.sum(axis=2), [])
    longest_before = work.before.max(axis=1)
    longest_after = work.after.max(axis=1)
    step = float(longest_after.mean() - longest_before.mean())
    if abs(step) >= pair.noise.least and pair.noise.stands_out(longest_before, longest_after):
        larger = after if step > 0 else before
        path = int(work.paths[larger.sum(axis=(0, 1)).argmax()])
        rows = most_affected(work.steps * np.sign(step))
        old, new = work.mean_seconds(rows)
        work.changes.append(Change(pair.tree.path(path), "the measurement", rows, old, new, "flushes"))
    return work


def _in_the_rest(pair: Pair, named: list[Work], where: str) -> Work:
    """Test all the work outside `named`. Ranks that gained make one change, and those that lost another."""
    before = np.maximum(pair.before.busy - sum(work.before for work in named), 0)
    after = np.maximum(pair.after.busy - sum(work.after for work in named), 0)
    work = Work(np.zeros(0, np.int64), before, after, [])
    always_in_the_loop = np.full(len(pair.all_rows), math.inf)
    changed = list(pair.noise.changed(before, after, always_in_the_loop))
    steps = work.steps
    for grew in (True, False):
        parts = [rows for rows in changed if (steps[rows].mean() > 0) == grew]
        if parts:
            rows = np.sort(np.concatenate(parts))
            old, new = work.mean_seconds(rows)
            work.changes.append(Change(pair.tree.path(0), where, rows, old, new, "speed"))
    return work
