"""The part of a run that is analysed: on each rank, from leaving MPI_Init to entering MPI_Finalize."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Mask, Numbers
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.edges import Edges
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.model.overhead import Overhead, estimate_overhead, is_notable, nearest_callers
from scorep_sigclust.model.profile import FLUSH_CORRECTION, FORK_JOIN, Profile, Slab, outside_window

_ROUNDING = 1e-14  # of a location's total


class Window:
    """A profile's additive values inside the window.

    Paths that differ only in the values of parameters are added up in the first of them.
    A trace has the exact window. A profile has no times of day, so its window is inferred.
    A focus on a region narrows it here, and one on a span of time while the trace is read.
    """

    def __init__(self, profile: Profile, tree: CallTree, focus: Focus | None = None) -> None:
        self._profile = profile
        self._tree = tree
        self.exact = outside_window("time") in profile.used_paths
        self._edges = Edges(tree)
        self._excluded = self._edges.calls.copy()
        self._excluded[0] |= not self.exact and self._edges.has_main()
        self._unfocused = ~focus.paths(tree) if focus else np.zeros(len(tree), bool)
        self._excluded |= self._unfocused
        self._variants = np.flatnonzero(tree.first_variants != np.arange(len(tree)))

    @property
    def paths(self) -> Mask:
        """Return a mask of the call paths whose time may lie inside."""
        inside: Mask = ~self._excluded
        return inside

    def slabs(self) -> Iterator[Slab]:
        """Yield the slabs of the profile, narrowed to the window."""
        return map(self.of, self._profile.slabs())

    def of(self, slab: Slab) -> Slab:
        """Narrow a slab of the whole run to the window."""
        if slab.in_window:
            return slab
        return replace(slab, values=partial(self._values, slab), in_window=True)

    @cached_property
    def any_overhead(self) -> Overhead | None:
        """Return the estimate of Score-P's overhead, however small it is."""
        return estimate_overhead(self._profile, self._tree)

    @cached_property
    def overhead(self) -> Overhead | None:
        """Return the estimate that `net_time` takes out, or None if the overhead is negligible."""
        overhead = self.any_overhead
        return overhead if overhead and is_notable(overhead, self.slabs()) else None

    def net_time(self, slab: Slab) -> Floats:
        """Return the own times in the window, less the estimated overhead, as [locations, paths]. Read-only.

        Whatever says where the program's time goes should use these. What remains of a function that is
        too short to be timed counts for its caller, as it would with a filter.
        """
        inside = self.of(slab)
        time: Floats = inside.values("time")
        if self.overhead is None:
            return time
        time = time - self.overhead.of(inside)
        drowned, callers = self._too_short
        np.add.at(time.T, callers, time.T[drowned])
        time[:, drowned] = 0
        return time

    @cached_property
    def _too_short(self) -> tuple[Ints, Ints]:
        """Return the paths that are too short to be timed, and the caller that gets the time of each."""
        assert self.overhead
        drowned = self.overhead.drowned()
        callers = self._tree.first_variants[nearest_callers(self._tree, drowned)]
        paths = np.flatnonzero(drowned & (self._tree.useful & self.paths)[callers])
        return paths, callers[paths]

    def useful(self, slab: Slab) -> Floats:
        """Return useful time as [locations, paths]. Forking and joining lie in a function's own time."""
        inside = self.of(slab)
        time: Floats = self.net_time(inside) * self._tree.useful
        if FORK_JOIN in self._profile.used_paths:
            time -= np.minimum(inside.values(FORK_JOIN), time)
        return time

    def useful_by_rank(self, slab: Slab) -> Floats:
        """Return useful time as [ranks, paths], the locations of a rank summed."""
        return replace(slab, values=lambda _: self.useful(slab)).by_rank("time")

    def used_paths(self, metric: str) -> Mask:
        """Return a mask of the paths that may have a value of a metric inside the window."""
        used = np.zeros(len(self._tree), bool)
        used[self._tree.first_variants[self._profile.used_paths[metric] & ~self._left_out(metric)]] = True
        return used

    def _values(self, slab: Slab, metric: str) -> Numbers:
        """Return a metric inside the window, as [locations, paths]."""
        values = self._less_outside(slab, metric)
        if metric == "time":
            if FLUSH_CORRECTION in self._profile.used_paths:
                values += self._less_outside(slab, FLUSH_CORRECTION)
            if not self.exact:
                paths, seconds = self._inferred_outside
                values[np.ix_(slab.first_rows, paths)] -= seconds[slab.ranks.start : slab.ranks.stop]
            np.maximum(values, 0, out=values)
        values[:, self._left_out(metric)] = 0
        if len(self._variants):
            np.add.at(values.T, self._tree.first_variants[self._variants], values.T[self._variants])
            values[:, self._variants] = 0
        return values

    def _less_outside(self, slab: Slab, metric: str) -> Numbers:
        """Return a copy of a metric's values, less what a trace has counted outside the window."""
        values = np.array(slab.values(metric))
        hidden = outside_window(metric)
        paths = np.flatnonzero(self._profile.used_paths.get(hidden, False))
        if not len(paths):
            return values
        outside = slab.values(hidden)[:, paths]
        whole = values[:, paths]
        if values.dtype.kind == "u":
            values[:, paths] = whole - np.minimum(outside, whole)
        else:
            inside = whole - outside
            rounding = _ROUNDING * abs(whole).sum(axis=1, keepdims=True)
            values[:, paths] = inside * (abs(inside) > rounding)
        return values

    def _left_out(self, metric: str) -> Mask:
        """Return a mask of the paths whose values of a metric lie outside the window."""
        if metric.startswith("bytes"):
            # The root is not left out: a GPU's copies are counted there, and they are the program's.
            return self._edges.calls | self._unfocused
        return self._excluded

    @cached_property
    def _inferred_outside(self) -> tuple[Ints, Floats]:
        return self._edges.time_outside(self._profile)
