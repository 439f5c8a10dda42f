"""Finds the main loop in the logs of a few ranks."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np

from scorep_sigclust.analyses.iterations.log import DETAIL, MARK, Log, Logs, stride_of
from scorep_sigclust.model.arrays import Ints, Mask
from scorep_sigclust.model.budget import mpi_paths
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.edges import Edges
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass

FEWEST_ITERATIONS, MOST_SAMPLES = 3, 8
_MOST = 0.5  # of the window, which a loop has to cover
_SUBSTANTIAL = 0.15  # of the work: what takes this much is a part of the step, and no extra
_EVEN = 0.4  # the lower quartile of the work per iteration, against the mean
_NEARLY = 1.5  # counts this close belong to one loop, which has a warm-up or skips a call
_MOST_STAGES = 3  # a step may do its work this often; what comes more rarely than that is occasional
_FEW, _FEWEST_CALLS = 10, 5  # iterations that could be chance; those that are, if only MPI calls show them
_MOST_REPEATS = 32  # of one MPI call, in a step that shows nothing else
_OUTPUT = re.compile(r"checkpoint|chkpt|ckpt|output|write|dump|restart|snapshot|save|plot", re.IGNORECASE)


@dataclass(frozen=True)
class Marker:
    """A call path that occurs equally often in each iteration."""

    path: int
    repeats: int = 1
    ends: bool = False  # an iteration ends with it, and does not begin


@dataclass(frozen=True, eq=False)
class Loop:
    count: int
    path: int  # the function around a step, or else the one that holds the loop
    markers: list[Marker]  # a rank uses the first that fits it
    around: Mask  # a mask of the paths that hold the loop
    stride: int = 1  # iterations per bin

    @property
    def bins(self) -> int:
        return -(-self.count // self.stride)

    @property
    def widths(self) -> Ints:
        """The iterations in each bin."""
        return np.minimum(self.count - np.arange(self.bins) * self.stride, self.stride)


def find_loop(result: Result, logs: Logs) -> Loop | None:
    """The representatives of the largest clusters vote, each for its ranks."""
    run, votes, found = result.run, Counter[int](), list[Loop]()
    clusters = sorted(result.clusters, key=lambda cluster: -len(cluster.ranks))[:MOST_SAMPLES]
    visits = _master_visits(run, [cluster.representative for cluster in clusters])
    for cluster in clusters:
        logged = logs.of_rank(cluster.representative)
        if logged and (loop := _Sample(run, *logged, visits[cluster.representative]).loop()):
            votes[loop.count] += len(cluster.ranks)
            found.append(loop)
    if not found:
        return None
    count = votes.most_common(1)[0][0]
    found = [loop for loop in found if loop.count == count]
    markers = list(dict.fromkeys(marker for loop in found for marker in loop.markers))
    stride = stride_of(count)
    while any(marker.repeats * stride % stride_of(marker.repeats * count) for marker in markers):
        stride *= 2
    markers = [marker for marker in markers if stride == 1 or not marker.ends]
    path = max((loop.path for loop in found), key=run.tree.depths.item)  # a filtered rank lacks the function
    return Loop(count, path, markers, np.any([loop.around for loop in found], axis=0), stride)


def _master_visits(run: Run, ranks: list[int]) -> dict[int, Ints]:
    return {
        rank: slab.values("visits")[slab.first_rows[rank - slab.ranks.start]].astype(np.int64)
        for slab in run.profile.slabs()
        for rank in ranks
        if rank in slab.ranks
    }


def _is_output(region: Region) -> bool:
    return region.role.startswith("file io") or bool(_OUTPUT.search(region.name.partition("(")[0]))


@dataclass(frozen=True, eq=False)
class _Candidate:
    """What runs about equally often."""

    count: int
    units: Ints  # the outermost paths that do
    seconds: float  # in them, as a share of the window
    work: float  # likewise, of the time outside MPI and barriers
    is_even: bool
    is_output: bool


class _Sample:
    """One rank's log, inside the window."""

    def __init__(self, run: Run, log: Log, paths: Ints, visits: Ints) -> None:
        self._tree = tree = run.tree
        size, edges = len(tree), Edges(tree).calls
        self._counts = np.bincount(paths[log.counts[:, 0]], log.counts[:, 1], size).astype(np.int64)
        # Samples add visits to the functions that they hit.
        sampled = tree.where(lambda region: region.paradigm == "sampling")
        self._visits = np.where(sampled, 0, visits)

        self._works = ~mpi_paths(run) & ~tree.where(lambda region: region.is_thread_barrier)

        own = paths[log.rows["path"] & ~np.uint32(MARK)]
        inits = np.flatnonzero((edges & tree.below(tree.where(lambda region: region.is_init)))[own])
        start = inits[-1] + 1 if len(inits) else 0
        stop = start + next(iter(np.flatnonzero(edges[own[start:]])), len(own))
        own, rows = own[start:stop], log.rows[start:stop]
        self._paths, self._marks = own, np.flatnonzero(rows["path"] >= MARK)
        ticks = rows["ticks"].astype(np.int64)
        self._clock = np.concatenate([[0], np.cumsum(ticks)])
        self._work = np.concatenate([[0], np.cumsum(ticks * self._works[own])])
        self._ticks = np.bincount(own, ticks, size)
        self._first, self._last = np.full(size, len(own)), np.zeros(size, np.int64)
        self._first[own[::-1]], self._last[own] = np.arange(len(own))[::-1], np.arange(1, len(own) + 1)

        span = (
            (self._clock[self._last] - self._clock[self._first]) * self._counts / (self._counts - 1).clip(1)
        )
        # A function whose own time is divided by its MPI calls occurs more often than it is visited.
        self._usable = (self._counts >= FEWEST_ITERATIONS) & (self._counts <= self._visits)
        self._usable &= (span >= _MOST * self._clock[-1]) & (span > 0)

    def loop(self) -> Loop | None:
        candidates = self._candidates() if self._usable.any() else []
        if not (chosen := self._choose(candidates)):
            return None
        count = self._without_repeats(chosen)
        is_chance = count < _FEWEST_CALLS and self._tree.mpi[chosen.units].all()
        if is_chance or (not self._holds_step(chosen) and self._is_phases(count)):
            return None
        if not (markers := self._markers(count)):
            return None
        around = (2 * self._visits < count) & (self._counts > 2 * self._visits)
        around |= self._callers(markers[0].path) & (2 * self._visits < count)
        return Loop(count, self._name(chosen), markers, around)

    def _is_phases(self, count: int) -> bool:
        """Parts of a program may have nothing in common but a few MPI calls."""
        tree = self._tree
        rare = (2 * self._visits < count) & (self._counts > 0) & (self._counts < count / 2)
        rare &= ~tree.below(tree.where(_is_output))
        steady = self._usable & (self._counts >= count - 1)
        if not steady.any():
            return True
        amid = (self._last > self._first[steady].min()) & (self._first < self._last[steady].max())
        is_varied = count < _FEW and np.count_nonzero(amid & (self._visits < count - 1)) > 2 * steady.sum()
        return bool(is_varied or self._ticks[rare & self._works].sum() > _MOST * self._work[-1])

    def _callers(self, path: int) -> Mask:
        mask = np.zeros(len(self._tree), bool)
        while (path := int(self._tree.parents[path])) >= 0:
            mask[path] = True
        return mask

    def _name(self, chosen: _Candidate) -> int:
        unit = int(chosen.units[0])
        is_step = self._holds_step(chosen) and self._tree.inclusive(self._ticks)[unit] >= 0.9 * self._time_in(
            chosen
        )
        return unit if is_step else max(int(self._tree.parents[unit]), 0)

    def _time_in(self, chosen: _Candidate) -> float:
        inside = self._tree.below(np.isin(np.arange(len(self._tree)), chosen.units)) & self._usable
        return float(self._clock[self._last[inside].max()] - self._clock[self._first[inside].min()])

    def _holds_step(self, candidate: _Candidate) -> bool:
        """Its functions take most of the time, and make MPI calls."""
        calls = self._tree.inclusive((self._tree.mpi & (self._counts > 0)).astype(np.int64)) > 0
        return candidate.seconds >= 2 / 3 and bool((calls & ~self._tree.mpi)[candidate.units[0]])

    def _candidates(self) -> list[_Candidate]:
        """By rising count."""
        tree = self._tree
        repeated = self._visits >= FEWEST_ITERATIONS
        inside = tree.below(repeated)
        units = np.flatnonzero(repeated & ~(inside[tree.parents] & (tree.parents >= 0)))
        units = units[tree.inclusive(self._usable.astype(np.int64))[units] > 0]
        # Several visits between two MPI calls are one occurrence.
        counts = np.where(self._usable[units], self._counts[units], self._visits[units])
        seconds = tree.inclusive(self._ticks) / self._clock[-1]
        work = tree.inclusive(self._ticks * self._works) / max(self._work[-1], 1)
        candidates = []
        while len(units):
            near = counts < _NEARLY * counts.min()
            weights = np.bincount(
                counts[near] - counts.min(), (np.where(tree.mpi, 0.1, 1) + seconds)[units[near]]
            )
            count = int(counts.min() + weights.argmax())
            own = units[counts == count]
            own = own[np.argsort(-seconds[own], kind="stable")]
            markers = self._markers(count, tree.below(np.isin(np.arange(len(tree)), own)))
            is_even = bool(markers) and self._is_even(markers[0].path, markers[0].repeats)
            is_output = all(_is_output(tree.regions[unit]) for unit in own if not tree.mpi[unit])
            is_output &= not tree.mpi[own].all()
            candidates.append(_Candidate(count, own, seconds[own].sum(), work[own].sum(), is_even, is_output))
            units, counts = units[~near], counts[~near]
        return candidates

    def _choose(self, candidates: list[_Candidate]) -> _Candidate | None:
        """Goes inwards, past what is only an occasional extra."""
        steps = [one for one in candidates if not one.is_output] or candidates
        chosen = None
        for one in steps:
            is_substantial = one.work >= _SUBSTANTIAL or self._holds_step(one)
            is_finer = chosen is None or one.count > _MOST_STAGES * chosen.count
            is_rival = chosen and one.count % chosen.count and one.seconds > chosen.seconds
            if self._holds_step(one) or ((is_finer or is_rival) and (one.is_even or is_substantial)):
                chosen = one
            if is_substantial:
                break
        return chosen or next((one for one in steps if self._without_repeats(one) < one.count), None)

    def _without_repeats(self, chosen: _Candidate) -> int:
        """A step may show only as one MPI call that it makes several times, with the work in one place."""
        path = int(chosen.units[0])
        if self._tree.mpi[path] and not chosen.is_even:
            work = self._work_between(path, 1)
            for repeats in range(2, min(len(work) // FEWEST_ITERATIONS, _MOST_REPEATS) + 1):
                peaks = work[: len(work) // repeats * repeats].reshape(-1, repeats).argmax(axis=1)
                is_periodic = np.bincount(peaks).max() >= 0.9 * len(peaks) and self._is_even(path, repeats)
                if is_periodic and chosen.count % repeats == 0:
                    return chosen.count // repeats
        return chosen.count

    def _work_between(self, path: int, repeats: int) -> Ints:
        rows = self._marks[self._paths[self._marks] == path]
        work: Ints = np.diff(self._work[rows[:DETAIL:repeats]])
        return work

    def _is_even(self, path: int, repeats: int) -> bool:
        """Measured in work, which waiting does not disturb."""
        work = np.sort(self._work_between(path, repeats))
        return bool(work.any() and work[len(work) // 4] >= _EVEN * work.mean())

    def _markers(self, count: int, among: Mask | bool = True) -> list[Marker]:
        """The best first: that which lies nearest to an end of the iteration."""
        fitting = np.flatnonzero(self._usable & among & (self._counts % count == 0))
        if not len(fitting):
            return []
        # A larger count may be a multiple by chance.
        earliest = int(fitting[self._first[fitting].argmin()])
        fitting = fitting[self._counts[fitting] == self._counts[fitting].min()]
        first, last = int(fitting[self._first[fitting].argmin()]), int(fitting[self._last[fitting].argmax()])
        body, repeats = self._usable & (self._counts >= count - 1), int(self._counts[first]) // count
        if self._works_last(int(self._first[body].min()), int(self._last[body].max()), count):
            return [Marker(earliest, int(self._counts[earliest]) // count), Marker(first, repeats)]
        before = self._clock[self._first[first]] - self._clock[self._first[body].min()]
        after = self._clock[self._last[body].max()] - self._clock[self._last[last]]
        # What follows the last call is most often an extra of that iteration, and what precedes the first
        # call is its work.
        slack = 0.02 * self._clock[-1] / count * (-1 if self._tree.mpi[first] else 1)
        ends = repeats * count <= DETAIL and bool(after + slack < before)
        return [Marker(last, repeats, ends=True)] * ends + [Marker(first, repeats)]

    def _works_last(self, start: int, stop: int, count: int) -> bool:
        """Whether work outside all functions follows the calls of a step, given the rows of all those."""
        if stop == len(self._paths):
            return False
        holder = self._paths[stop]
        ticks = np.diff(self._clock) * (self._paths == holder)
        half = max(ticks[start:stop].sum() / 2, 0.05 * (self._clock[stop] - self._clock[start])) / count
        return bool(ticks[stop] >= half > (ticks[start - 1] if start else 0))
