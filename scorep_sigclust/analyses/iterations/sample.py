"""Prepares one rank's time log for the search for loops, and says what each call path does."""

from __future__ import annotations

import re

import numpy as np

from scorep_sigclust.analyses.iterations.log import ALL_MARKED_ENTRIES, LOG_MARK, Log
from scorep_sigclust.model.arrays import Floats, Ints, Mask, sums_by
from scorep_sigclust.model.budget import mpi_paths
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import mpi_call_name
from scorep_sigclust.model.edges import Edges
from scorep_sigclust.model.meeting import meets_others
from scorep_sigclust.model.run import Run

_BEGINNING = re.compile(r"mpi_(i[bsr]?send|irecv|start|put|get$|accumulate)")
_SENDING = re.compile(r"mpi_i?[bsr]?send$")
# With these a rank exchanges data with some partners, whereas a report sums up or writes out.
_EXCHANGING = re.compile(r"mpi_(i?[bsr]?send|i?m?recv|start|r?put|r?get$|r?accumulate|win_|i?neighbor)")
_COMPLETING = re.compile(r"mpi_(wait|test|win_(fence|complete|flush|unlock))")


class PathRoles:
    """Masks of what the call paths do, which are the same for all ranks."""

    def __init__(self, run: Run) -> None:
        tree = run.tree
        self.tree = tree
        self.edges = Edges(tree)
        barriers = tree.where(lambda region: region.is_thread_barrier)
        self.calls = tree.mpi | tree.where(meets_others)  # the log shows order only between these
        self.unrecorded = tree.where(lambda region: region.name == "MEASUREMENT OFF")
        self.works = ~(mpi_paths(run) | barriers | tree.flushes | self.unrecorded)
        self.communicates = tree.mpi & ~tree.where(lambda region: region.is_local)
        self.files = tree.io
        self.sends = self._mpi_calls(_SENDING)
        self.begins = self._mpi_calls(_BEGINNING)
        self.completes = self._mpi_calls(_COMPLETING)
        self.exchanges = self.communicates & self._mpi_calls(_EXCHANGING)

        # How often these are entered depends on timing or on data, and not on a loop.
        self.erratic = tree.where(lambda region: region.is_polling or region.is_local) | tree.flushes
        self.erratic |= self.unrecorded
        self.erratic |= tree.where(lambda region: region.paradigm == "sampling") & ~self.calling(self.calls)

    def _mpi_calls(self, names: re.Pattern[str]) -> Mask:
        return self.tree.where(lambda region: region.is_mpi and bool(names.match(mpi_call_name(region.name))))

    def calling(self, paths: Mask) -> Mask:
        """Return those paths, and all their callers."""
        callers: Mask = self.tree.inclusive(paths.astype(np.int64)) > 0
        return callers

    def subtree(self, path: int) -> slice:
        """Return the path and all that it calls, which follow it in the tree."""
        later = self.tree.depths[path + 1 :] <= self.tree.depths[path]
        stop = path + 1 + int(later.argmax()) if later.any() else len(self.tree)
        return slice(path, stop)

    def inside(self, path: int) -> Mask:
        """Mark a path and all that it calls."""
        mask = np.zeros(len(self.tree), bool)
        mask[self.subtree(path)] = True
        return mask

    def lineage(self, path: int) -> list[int]:
        """Return the path and its callers, from the innermost."""
        paths = []
        while path >= 0:
            paths.append(path)
            path = int(self.tree.parents[path])
        return paths


class Sample:
    """One rank's log. Arrays are per row of the log or per path of the run.

    Only time inside the window counts. Work is the time outside MPI, barriers and Score-P's flushes.
    """

    def __init__(self, roles: PathRoles, log: Log, visits: Ints) -> None:
        tree = roles.tree
        size = len(tree)
        self.roles = roles
        self.tree = tree
        entered = log.paths[log.rows["path"] & (LOG_MARK - 1)]
        self.row_count = len(entered)
        self._mark_rows = np.flatnonzero(log.rows["path"] >= LOG_MARK)
        self._mark_paths = entered[self._mark_rows]
        self.entries: Ints = (np.bincount(self._mark_paths, minlength=size) > 0).astype(np.int64)
        self.entries[log.paths[log.entries["path"]]] = log.entries["ticks"]

        # Of paths that differ only in a parameter, the one with the most entries stands for all.
        self.stand_ins = _most_entered_variants(tree, self.entries)
        self.row_paths = self.stand_ins[entered]
        self.visits = np.bincount(self.stand_ins, visits, size).astype(np.int64)
        variants = np.bincount(self.stand_ins, self.entries > 0, size)
        self._is_partial = (variants > 1) & (self.entries < self.visits)

        # Time before the end of MPI_Init, and from MPI_Finalize on, is set to 0.
        ticks = log.rows["ticks"].astype(np.int64)
        self.clock = log.origin + np.append(0, np.cumsum(ticks))  # at which each row begins
        start = np.flatnonzero(roles.edges.inits[entered]).max(initial=-1) + 1
        finalizing = start + np.flatnonzero(roles.edges.finalizes[entered[start:]])
        ticks[:start] = 0
        ticks[finalizing.min(initial=len(ticks)) :] = 0
        self.row_ticks = ticks * ~roles.unrecorded[entered]
        self.row_work = ticks * roles.works[entered]
        self.ticks: Floats = sums_by(self.row_paths, self.row_ticks, size)
        self.work: Floats = self.ticks * roles.works
        self.inclusive_ticks = tree.inclusive(self.ticks)
        self.inclusive_work = tree.inclusive(self.work)

        self.makes_calls = roles.calling(roles.calls & (self.entries > 0))

        # The first row of each path, and the row after its last.
        numbers = np.arange(self.row_count)
        self.first = np.full(size, self.row_count)
        self.first[self.row_paths[::-1]] = numbers[::-1]
        self.stop = np.zeros(size, np.int64)
        self.stop[self.row_paths] = numbers + 1

    def marks(self, path: int) -> Ints:
        """Return the rows at which a path is entered. After many entries, only some are marked."""
        rows: Ints = self._mark_rows[self._mark_paths == path]
        return rows

    def span(self, path: int) -> tuple[int, int]:
        """Return the first row of a path or its callees, and the row after their last."""
        return int(self.first[path]), int(self.stop[self.roles.subtree(path)].max())

    def children(self, path: int) -> Ints:
        """Return the callees of a path that this rank has entered."""
        return np.flatnonzero((self.tree.parents == path) & (self.entries > 0) & (self.stop > 0))

    def is_countable(self, paths: Ints) -> Mask:
        """Say which paths' entries show a loop. Tasks and samples can make a path seem entered again."""
        countable: Mask = ~(self.roles.erratic | self._is_partial)[paths]
        countable &= self.entries[paths] <= self.visits[paths]
        return countable

    def entries_between(self, path: int, cuts: Ints) -> tuple[int, list[int]]:
        """Count a path's entries before the first cut, and between the cuts as far as all are marked."""
        marks = self.marks(path)[:ALL_MARKED_ENTRIES]
        if self.entries[path] > ALL_MARKED_ENTRIES:
            cuts = cuts[cuts <= marks[-1]]
        return counts_between(marks, cuts)


def counts_between(rows: Ints, cuts: Ints) -> tuple[int, list[int]]:
    """Count the rows before the first cut, and those between each cut and the next."""
    if not len(cuts):
        return 0, []
    before_cuts = rows.searchsorted(cuts)
    return int(before_cuts[0]), np.diff(before_cuts).tolist()


def _most_entered_variants(tree: CallTree, entries: Ints) -> Ints:
    """Return for each path its variant with the most entries. Of equal ones, the first wins."""
    # Later assignments overwrite earlier ones, so the paths go in ascending order of their claim.
    last_path = len(tree) - 1
    ascending = last_path - np.argsort(entries[::-1], kind="stable")
    chosen = np.zeros(len(tree), np.int64)
    chosen[tree.first_variants[ascending]] = ascending
    variants: Ints = chosen[tree.first_variants]
    return variants
