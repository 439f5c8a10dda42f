"""Before and after: whose computation changed, on which ranks, and why."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scorep_sigclust.clustering.contrasts import format_factor
from scorep_sigclust.comparison.pairs import LEAST_FACTOR, LIKE_SIZE, Pair
from scorep_sigclust.comparison.pools import Pool, has_repeats
from scorep_sigclust.comparison.repeats import Repeats
from scorep_sigclust.comparison.sides import Lineup, Side
from scorep_sigclust.comparison.times import paired_times
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import seconds

LARGEST_FACTOR = 30  # a larger one says less than the two times
SMALL_PATHS, SMALL_CALLS = "many small call paths", "many short MPI and runtime calls"


@dataclass(frozen=True, eq=False)
class Change:
    """Some ranks spend more time in a call path, or less, for one reason."""

    path: list[str]
    where: str
    ranks: Ints  # rows of `Times`
    old: float  # seconds on each of those ranks
    new: float
    cause: str  # a key of CAUSES in findings.py
    detail: str = ""


@dataclass(eq=False)
class Work:
    """A piece of computation that changed."""

    paths: Ints  # none if it is all that has no name of its own
    before: Floats  # [repeats, rows]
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


class Contrast:
    """One pool held against the base."""

    def __init__(self, lineup: Lineup, base: Pool, other: Pool) -> None:
        self.lineup, self.tree, self.pools = lineup, lineup.tree, (base, other)
        self.before, self.after = paired_times(lineup, base, other)
        self.everyone = np.arange(self.before.busy.shape[1])
        self.noise: Pair | Repeats
        if has_repeats(base, other):
            self.noise = Repeats(base.each("window"), other.each("window"), base.window)
        else:
            self.noise = Pair(base.sides[0], other.sides[0], lineup.by_rank)
        self._memory = [[_memory_counts(side) for side in pool.sides] for pool in self.pools]

    def own_ranks(self, side: Side, rows: Ints) -> Ints:
        """Return the ranks of a run that these rows stand for."""
        return side.order[rows] if self.lineup.by_rank else np.arange(side.ranks)

    def changed_work(self) -> list[Work]:
        columns = np.flatnonzero(self.tree.own_work[self.lineup.held]).tolist()
        named = [work for work in map(self._in_path, columns) if work.changes]
        flushes = self._in_flushes()
        rest = self._in_the_rest([*named, flushes], SMALL_PATHS if named else "many call paths")
        return [*named, *(work for work in (flushes, rest) if work.changes)]

    def _in_the_rest(self, named: list[Work], where: str) -> Work:
        before = np.maximum(self.before.busy - sum(work.before for work in named), 0)
        after = np.maximum(self.after.busy - sum(work.after for work in named), 0)
        work = Work(np.zeros(0, np.int64), before, after, [])
        cells = list(self.noise.changed(before, after, np.full(len(self.everyone), math.inf)))
        steps = work.steps
        for grew in (True, False):
            if alike := [ranks for ranks in cells if (steps[ranks].mean() > 0) == grew]:
                work.changes.append(self._change(work, 0, np.sort(np.concatenate(alike)), "speed", where))
        return work

    def _in_flushes(self) -> Work:
        """Buffer flushes are one change, whichever functions they interrupt."""
        columns = np.flatnonzero(self.tree.flushes[self.lineup.held])
        before, after = (times.seconds[:, :, columns] for times in (self.before, self.after))
        work = Work(self.lineup.held[columns], before.sum(axis=2), after.sum(axis=2), [])
        old, new = work.before.max(axis=1), work.after.max(axis=1)
        step = float(new.mean() - old.mean())
        if abs(step) >= self.noise.least and self.noise.stands_out(old, new):
            steps = work.steps * np.sign(step)
            path = int(work.paths[(after if step > 0 else before).sum(axis=(0, 1)).argmax()])
            ranks = np.flatnonzero(steps >= steps.max() / 2)
            work.changes.append(self._change(work, path, ranks, "flushes", "the measurement"))
        return work

    def _in_path(self, column: int) -> Work:
        path = int(self.lineup.held[column])
        work = Work(np.array([path]), self.before.seconds[:, :, column], self.after.seconds[:, :, column], [])
        steps, visits = work.steps, self.after.visits[:, :, column].mean(axis=0)
        alike: dict[tuple[bool, str], list[Ints]] = defaultdict(list)
        for ranks in self.noise.changed(work.before, work.after, visits):
            alike[bool(steps[ranks].mean() > 0), self._cause(column, ranks)[0]].append(ranks)
        for cells in alike.values():
            for ranks in _of_like_size(cells, steps):
                cause, detail = self._cause(column, ranks)
                change = self._change(work, path, ranks, cause, self.tree.name(path))
                work.changes += self._as_unshared(replace(change, detail=detail), path)
        return work

    def _change(self, work: Work, path: int, ranks: Ints, cause: str, where: str) -> Change:
        old, new = float(work.before[:, ranks].mean()), float(work.after[:, ranks].mean())
        return Change(self.tree.path(path), where, ranks, old, new, cause)

    def _cause(self, column: int, ranks: Ints) -> tuple[str, str]:
        """Return the first figure that accounts for half of the change, and words on its size."""
        both = self.before, self.after
        time = ratio(*(float(times.seconds[:, ranks, column].mean()) for times in both))
        calls = ratio(*(float(times.visits[:, ranks, column].mean()) for times in both))
        if self.has_equal_split and accounts_for(calls, time):
            is_telling = 1 / LARGEST_FACTOR < calls < LARGEST_FACTOR
            return "calls", f" ({format_factor(calls)}x)" if is_telling else ""
        counts = [self._memory_use(number, int(self.lineup.held[column]), ranks) for number in (0, 1)]
        probed = {_is_probed(side) for pool in self.pools for side in pool.sides}
        if not np.all(counts) or len(probed) > 1:  # the probe and counters measure different things
            return "speed", ""
        requests, waited = counts[1] / counts[0]
        if accounts_for(waited / requests, time):
            return "latency", f" ({format_factor(waited / requests)}x)"
        if any(probed):  # its loads grow with the time, and say nothing of the work
            return "speed", ""
        work = f"{'more' if time > 1 else 'less'} work, with {format_factor(requests)}x the memory requests"
        return "speed", f": {work}" if self.has_equal_split and accounts_for(requests, time) else ""

    @property
    def has_equal_split(self) -> bool:
        """Otherwise a rank has another part of the problem, and its counts say nothing of the program."""
        return self.pools[0].resources == self.pools[1].resources

    def _memory_use(self, number: int, path: int, rows: Ints) -> Floats:
        """Return the requests of these ranks of a pool, and the cycles that they took."""
        uses = [
            counts[:, side.source.result.labels[self.own_ranks(side, rows)], path].mean(axis=1)
            for side, counts in zip(self.pools[number].sides, self._memory[number], strict=True)
        ]
        mean: Floats = np.mean(uses, axis=0) * np.all(uses)
        return mean

    def _as_unshared(self, change: Change, path: int) -> list[Change]:
        """Functions that only one side has are the change, if their time is about that of the change."""
        grew, step = change.new > change.old, abs(change.new - change.old)
        functions = [self._unshared_functions(pool, path, change.ranks) for pool in self.pools]
        totals = [sum(float(own.mean()) for own in of_pool.values()) for of_pool in functions]
        if 0.7 <= totals[grew] / step <= 1.4 and totals[not grew] < 0.3 * step:
            least = min(self.noise.least, max(own.max() for own in functions[grew].values()))
            return [
                _in_function(function, change.ranks, own, grew)
                for function, own in functions[grew].items()
                if own.max() >= least
            ]
        if not all(functions) or not 0.7 <= (totals[grew] - totals[not grew]) / step <= 1.4:
            return [change]
        old, new = (_name_functions(own) for own in functions)
        if old.partition(" (")[0] == new.partition(" (")[0]:  # only a third run lacks it
            return [change]
        return [replace(change, cause="replacement", detail=f"{new} in place of {old}")]

    def _unshared_functions(self, pool: Pool, path: int, rows: Ints) -> dict[Function, Floats]:
        """Return the pool's own functions that count in a shared path, with their seconds in each row."""
        functions: dict[Function, Floats] = {}
        for side in pool.sides:
            for own, times in _own_paths(side, path, self.own_ranks(side, rows)).items():
                tree = side.source.run.tree
                function = Function(tuple(tree.path(own)), tree.name(own))
                in_rows = times if self.lineup.by_rank else times.mean(keepdims=True)
                share = in_rows / len(pool.sides)
                functions[function] = functions[function] + share if function in functions else share
        return functions


@dataclass(frozen=True)
class Function:
    path: tuple[str, ...]
    name: str


def _in_function(function: Function, ranks: Ints, times: Floats, is_new: bool) -> Change:
    callers = times >= times.max() / 4
    spent = float(times[callers].mean())
    old, new = (0.0, spent) if is_new else (spent, 0.0)
    return Change(list(function.path), function.name, ranks[callers], old, new, "function")


def _name_functions(functions: dict[Function, Floats]) -> str:
    costliest = max(functions, key=lambda function: functions[function].sum())
    total = sum(float(own.mean()) for own in functions.values())
    return f"{costliest.name}{' and others' * (len(functions) > 1)} ({seconds(total)})"


def _own_paths(side: Side, path: int, ranks: Ints) -> dict[int, Floats]:
    """Return the run's own paths that count in a shared one, with their seconds on each of these ranks.

    One that calls others stands for them all, unless one of those has nearly all the time.
    """
    source, paths = side.source, np.flatnonzero(side.dissolved & (side.places == path))
    if not len(paths):
        return {}
    labels, times = source.result.labels[ranks], source.by_cluster("seconds")
    families, heads = defaultdict[int, list[int]](list), dict[int, int]()
    for own in paths.tolist():
        heads[own] = heads.get(int(source.run.tree.parents[own]), own)
        families[heads[own]].append(own)
    functions, sizes = {}, np.bincount(labels, minlength=len(times))
    for head, members in families.items():
        if (totals := sizes @ times[:, members]).any():
            named = members[totals.argmax()] if totals.max() >= 0.8 * totals.sum() else head
            functions[named] = times[:, members].sum(axis=1)[labels]
    return functions


def ratio(old: float, new: float) -> float:
    return new / old if old else math.inf if new else 1.0


def accounts_for(part: float, whole: float) -> bool:
    """Whether the factor `part` makes up half of the factor `whole`."""
    low, high = sorted((part, whole))
    if not low or math.isinf(high):
        return part == whole
    return max(part, 1 / part) >= LEAST_FACTOR**0.5 and whole != 1 and math.log(part) / math.log(whole) >= 0.5


def _of_like_size(cells: list[Ints], steps: Floats) -> Iterator[Ints]:
    """Join cells, unless one changed much more than the next."""
    cells = sorted(cells, key=lambda ranks: abs(steps[ranks].mean()))
    sizes = np.array([abs(steps[ranks].mean()) for ranks in cells])
    for part in np.split(np.arange(len(cells)), np.flatnonzero(sizes[1:] > LIKE_SIZE * sizes[:-1]) + 1):
        yield np.sort(np.concatenate([cells[index] for index in part]))


def _is_probed(side: Side) -> bool:
    latency = side.source.result.annotations.get("latency")
    return latency is not None and latency.get("pair") == "probe"


def _memory_counts(side: Side) -> Floats:
    """Requests, and the cycles that they took, of the mean rank: [2, clusters, paths]."""
    counts = np.zeros((2, *side.cluster_seconds.shape))
    for cluster in side.source.result.clusters:
        for row in cluster.annotations.get("latency", ()):
            if row["cycles"] or row["ns"]:
                requests = row["requests"] / len(cluster.ranks)
                counts[:, cluster.id, side.places[row["path_id"]]] += (
                    requests,
                    requests * (row["cycles"] or row["ns"]),
                )
    return counts
