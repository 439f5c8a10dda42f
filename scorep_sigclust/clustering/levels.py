"""Give each rank's class at a signature level, and derive the loose levels from those of the source.

The loose levels overlook local calls: MPI calls that talk to nobody, such as `MPI_Comm_rank`.
"""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from scorep_sigclust.clustering.focused import FOCUSED_LEVELS, VisitCounter, focused_classes, hash_rows
from scorep_sigclust.model.arrays import Ints, Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import mpi_call_name
from scorep_sigclust.model.run import Run, once_per_run

_MESSAGE_CALL = re.compile(r"mpi_(i?[bsr]?send|i?recv|i?sendrecv(_replace)?|r?(put|get|accumulate))(_c)?")


def exact_level(run: Run) -> str:
    """Return the finest level that depends neither on timing nor on the numbering of ranks."""
    if run.focus:
        return "visits"
    if run.default_signature:
        return run.default_signature
    return "pattern" if "pattern" in run.classes else "visits"


def has_level(run: Run, level: str) -> bool:
    """Say whether the run has the classes of this level, or they can be derived."""
    if level == "program" or level in run.classes or level in run.loose_classes:
        return True
    return level in _DERIVED and {"paths", "visits"} <= run.classes.keys()


def classes_at(run: Run, level: str) -> Ints:
    """Return each rank's class, numbered from 0."""
    if run.focus and level in FOCUSED_LEVELS:
        key = f"{level} in focus"
        if key not in run.loose_classes:
            run.loose_classes[key] = focused_classes(run, level, classes_at(run, "program"))
        return renumbered(run.loose_classes[key])
    if level in run.classes:
        return run.classes[level]
    if level not in run.loose_classes:
        run.loose_classes[level] = _DERIVED[level](run)
    return renumbered(run.loose_classes[level])


def renumbered(labels: Ints) -> Ints:
    """Number the labels from 0 without holes, keeping their order."""
    numbers: Ints = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
    return numbers


def crossed(first: Ints, second: Ints) -> Ints:
    """Return the classes of the ranks that are alike in both."""
    second = np.unique(second, return_inverse=True)[1]
    pairs = first.astype(np.int64) * (int(second.max()) + 1) + second
    return np.unique(pairs, return_inverse=True)[1]


def first_ranks(classes: Ints) -> Ints:
    """Return the lowest rank of each class."""
    return np.unique(classes, return_index=True)[1]


def is_one_class(classes: Ints, ranks: Ints) -> bool:
    """Say whether these ranks all have the same class."""
    return bool((classes[ranks] == classes[ranks[0]]).all())


def talking_paths(tree: CallTree) -> Mask:
    """Mark the MPI call paths that neither poll nor are local."""
    talking: Mask = tree.mpi & ~tree.where(lambda region: region.is_polling or region.is_local)
    return talking


def message_paths(tree: CallTree) -> Mask:
    """Mark the call paths that send to or receive from one other rank."""
    return tree.where(lambda one: one.is_mpi and bool(_MESSAGE_CALL.fullmatch(mpi_call_name(one.name))))


@once_per_run
def partner_counts(run: Run) -> Ints:
    """Return each rank's number of partners. It is zero in a profile, which knows none."""
    counts = np.zeros(run.rank_count, np.int64)
    for rows in run.partners():
        ranks, found = np.unique(rows["rank"][rows["partner"] >= 0], return_counts=True)
        counts[ranks] = found
    return counts


@once_per_run
def places(run: Run) -> Ints:
    """Return a number per rank that shows its place in a grid.

    In a trace, it is the number of partners. In a profile, it is the visits of the busiest message call.
    """
    if run.kind == "trace":
        return partner_counts(run)
    paths = np.flatnonzero(message_paths(run.tree))
    if not len(paths):
        return np.zeros(run.rank_count, np.int64)
    totals = np.sum([slab.values("visits")[:, paths].sum(axis=0) for slab in run.profile.slabs()], axis=0)
    busiest = paths[totals.argmax()]
    visits = np.concatenate([slab.by_rank("visits")[:, busiest].copy() for slab in run.profile.slabs()])
    return visits.astype(np.int64)


def _without_local_calls(run: Run, level: str) -> Ints:
    """Join those classes of `paths` or `visits` that only local calls keep apart."""
    tree = run.tree
    classes = run.classes[level]
    if not classes.any() or not tree.where(lambda region: region.is_local).any():
        return classes
    talking = talking_paths(tree)
    hashes = np.zeros(run.rank_count, np.uint64)
    if talking.any():
        counter = VisitCounter(tree, talking)
        for slab in run.profile.slabs():
            visits = counter.count(slab)
            hashes[slab.ranks.start : slab.ranks.stop] = hash_rows(visits > 0 if level == "paths" else visits)
    joined = np.unique(hashes[first_ranks(classes)], return_inverse=True)[1]
    return crossed(joined[classes], classes_at(run, "program"))


_DERIVED: dict[str, Callable[[Run], Ints]] = {
    "calls": lambda run: _without_local_calls(run, "visits"),
    "partners": lambda run: crossed(classes_at(run, "roles"), places(run)),
    "roles": lambda run: _without_local_calls(run, "paths"),
    "program": lambda run: np.zeros(run.rank_count, np.int64),
}
