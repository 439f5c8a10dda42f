"""Find the classes of the signature levels that count calls, from the calls inside the focus alone."""

from __future__ import annotations

import hashlib

import numpy as np

from scorep_sigclust.model.arrays import Array, Ints, Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.run import Run

FOCUSED_LEVELS = ("paths", "visits", "roles", "calls")
_LEVELS_WITH_COUNTS = ("visits", "calls")  # the others only ask whether a call is made
_LEVELS_WITH_LOCAL_CALLS = ("paths", "visits")
_STEADY_VISITS = 3  # each edge of a span may cut off one, so a rank without any is not merely behind


class VisitCounter:
    """Counts the visits of some call paths, adding up those that signatures take for the same path."""

    def __init__(self, tree: CallTree, counted: Mask) -> None:
        paths = np.flatnonzero(counted)
        self._paths = paths[np.argsort(tree.identities[paths], kind="stable")]
        self._starts = np.unique(tree.identities[self._paths], return_index=True)[1]

    def count(self, slab: Slab) -> Ints:
        """Return the visits as [ranks, distinct paths]."""
        return np.add.reduceat(slab.by_rank("visits")[:, self._paths], self._starts, axis=1)


def hash_rows(rows: Array) -> Ints:
    """Return a 64-bit hash of each row of whole numbers."""
    weights = np.frombuffer(hashlib.shake_128(b"").digest(8 * rows.shape[1]), "<u8") | np.uint64(1)
    hashes: Ints = rows.astype(np.uint64, copy=False) @ weights
    return hashes


def focused_classes(run: Run, level: str, programs: Ints) -> Ints:
    """Return each rank's class within the focus.

    The edges of a span of time cut through iterations. So there, ranks also share a class if they agree
    over the whole run in the calls that occur in the span.
    """
    assert run.focus
    counted = _signed_paths(run.tree, level)
    if not counted.any():
        return programs
    counter = VisitCounter(run.tree, counted)

    def compared(visits: Ints) -> Array:
        return visits if level in _LEVELS_WITH_COUNTS else visits > 0

    most_visits = np.max([counter.count(slab).max(axis=0) for slab in run.window.slabs()], axis=0)
    focus_hashes = np.zeros(run.rank_count, np.uint64)
    run_hashes = np.zeros(run.rank_count, np.uint64)
    for slab in run.profile.slabs():
        ranks = slice(slab.ranks.start, slab.ranks.stop)
        in_focus = counter.count(run.window.of(slab))
        in_run = counter.count(slab)[:, most_visits > 0]
        makes_steady_call = in_focus[:, most_visits >= _STEADY_VISITS] > 0
        focus_hashes[ranks] = hash_rows(np.column_stack([programs[ranks], compared(in_focus)]))
        run_hashes[ranks] = hash_rows(np.column_stack([programs[ranks], compared(in_run), makes_steady_call]))
    by_focus = np.unique(focus_hashes, return_inverse=True)[1]
    if run.focus.region:
        return by_focus
    return _joined(by_focus, np.unique(run_hashes, return_inverse=True)[1])


def _signed_paths(tree: CallTree, level: str) -> Mask:
    """Return the call paths that count at this level. Without MPI, those are all of the program's."""
    if not tree.mpi.any():
        return tree.where(lambda region: region.role != "artificial")
    signed: Mask = tree.mpi & ~tree.where(lambda region: region.is_polling)
    if level not in _LEVELS_WITH_LOCAL_CALLS:
        signed &= ~tree.where(lambda region: region.is_local)
    return signed


def _joined(first: Ints, second: Ints) -> Ints:
    """Return the classes of ranks that are linked by being alike in `first` or in `second`."""
    labels = first
    while True:
        before = labels
        for classes in (second, first):
            lowest = np.full(len(labels), len(labels))
            np.minimum.at(lowest, classes, labels)
            labels = lowest[classes]
        if (labels == before).all():
            return labels
