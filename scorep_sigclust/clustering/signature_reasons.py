"""Describe the MPI side of clusters whose reasons would otherwise read alike.

Such clusters are taken together if they are of one class, and called a "family". Every figure holds for all
ranks of a family: where they disagree it is a range, or is left out.

Each describer gets the ranks of some families, and returns a fact for each, or None if it has nothing to say.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from scorep_sigclust.clustering.structure import Structure
from scorep_sigclust.clustering.table import LUMPED, Table
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.run import Run

_MOST_OFFSETS = 6
_MOST_SILENT_FUNCTIONS = 3
_EXACT_IN_FLOAT32 = 1 << 24
_LEVEL_DIFFERENCES = {
    "paths": "other MPI call paths",
    "visits": "other numbers of MPI calls",
    "sequence": "another order of MPI calls",
    "pattern": "another order of partners",
    "peers": "other partners",
    "exact": "other message parameters",
}


def describe_place(structure: Structure, ranks: Ints) -> str:
    """Return the role that its partners give a group: a place in a grid, or that of a hub."""
    counts = structure.partner_counts
    if len(ranks) == len(counts):
        return ""
    name = structure.grid_place(ranks)
    if name:
        return f"{name}: {_counted(_span(counts[ranks]), 'partner')}" if counts.any() else name
    is_hub = counts >= len(counts) - 1
    return "talks to all ranks" if is_hub[ranks].all() and 2 * is_hub.sum() < len(counts) else ""


def tell_apart(
    structure: Structure, groups: list[Ints], classes: Ints, openings: list[list[str]]
) -> list[list[str]]:
    """Return each group's opening, with further facts for as long as it reads like that of another class."""
    facts = [list(opening) for opening in openings]
    # Calls come twice, since one call path may tell only some of the families apart.
    for describe in (_partners, _offsets, _silent_functions, _talking_calls, _talking_calls, _local_calls):
        for equals in indices_of_equals([tuple(own) for own in facts]):
            families = _families(equals, groups, classes)
            if len(families) == 1:
                continue
            found = describe(structure, [_ranks_of(family, groups) for family in families])
            if found is None:
                continue
            for family, fact in zip(families, found, strict=True):
                for index in family:
                    if fact and fact not in facts[index]:
                        facts[index].append(fact)
    return facts


def level_difference(run: Run, first: Ints, second: Ints) -> str:
    """Describe the coarsest signature level at which two groups have no class in common."""

    def are_apart(classes: Ints) -> bool:
        return not np.isin(classes[second], classes[first]).any()

    for level, text in _LEVEL_DIFFERENCES.items():
        if level not in run.classes or not are_apart(run.classes[level]):
            continue
        parameters = [name for name, classes in run.parameter_classes.items() if are_apart(classes)]
        if level == "exact" and parameters:
            return "other " + " and ".join(parameters)
        return text
    return ""


def indices_of_equals(items: Sequence[Hashable]) -> list[list[int]]:
    """Return the indices of each item that occurs more than once."""
    indices: dict[Hashable, list[int]] = {}
    for index, item in enumerate(items):
        indices.setdefault(item, []).append(index)
    return [equals for equals in indices.values() if len(equals) > 1]


def _families(indices: list[int], groups: list[Ints], classes: Ints) -> list[list[int]]:
    """Sort some groups by their class. The family with the most ranks comes first."""
    by_class: dict[int, list[int]] = {}
    for index in indices:
        by_class.setdefault(int(classes[groups[index][0]]), []).append(index)
    return sorted(by_class.values(), key=lambda family: -sum(len(groups[index]) for index in family))


def _ranks_of(family: list[int], groups: list[Ints]) -> Ints:
    return np.concatenate([groups[index] for index in family])


def _partners(structure: Structure, families: list[Ints]) -> list[str] | None:
    """Give the numbers of partners where they differ. Among ranks that all talk to all, they mean nothing."""
    counts = structure.partner_counts
    spans = [_span(counts[ranks]) for ranks in families]
    if len(set(spans)) == 1 or min(spans)[0] >= len(counts) - 1:
        return None
    return [_counted(span, "partner") for span in spans]


def _offsets(structure: Structure, families: list[Ints]) -> list[str] | None:
    """Give the partners relative to the rank, if that tells all families apart, as it does on a grid."""
    texts = []
    for offsets in structure.shared_offsets(families, _MOST_OFFSETS):
        if not offsets:
            return None
        texts.append("talks to rank " + ", ".join(f"{offset:+d}" for offset in offsets))
    return texts if len(set(texts)) == len(families) else None


def _silent_functions(structure: Structure, families: list[Ints]) -> list[str] | None:
    """Name the functions in which a family talks to nobody and another does, if that tells all apart."""
    calls = structure.calls
    tree = structure.run.tree
    if not tree.mpi.any() or not len(calls.paths) or LUMPED in calls.paths:
        return None
    made = _most_visits(calls, families) > 0
    made_by_any = made.any(axis=0)
    rows_within: dict[str, Mask] = {}
    for row in np.flatnonzero(made_by_any).tolist():
        for caller in tree.path(int(calls.paths[row]))[1:-1]:
            function = tree.labels.functions[caller]
            rows_within.setdefault(function, np.zeros(len(calls.paths), bool))[row] = True
    texts = []
    for own in made:
        silent = {name: rows for name, rows in rows_within.items() if not (rows & own).any()}
        names = _covering_functions(silent, made_by_any & ~own)
        texts.append(f"talks to nobody in {' or '.join(names)}" if names else "")
    return texts if len(set(texts)) == len(families) else None


def _covering_functions(rows_within: dict[str, Mask], wanted: Mask) -> list[str]:
    """Choose a few functions that hold the wanted rows, each time the one that holds most of those left."""
    names: list[str] = []
    while rows_within and len(names) < _MOST_SILENT_FUNCTIONS:
        held = {name: int(np.count_nonzero(rows & wanted)) for name, rows in rows_within.items()}
        best = max(held, key=held.__getitem__)
        if not held[best]:
            break
        names.append(best)
        wanted = wanted & ~rows_within[best]
    return names


def _talking_calls(structure: Structure, families: list[Ints]) -> list[str] | None:
    return _calls(structure, structure.calls, families)


def _local_calls(structure: Structure, families: list[Ints]) -> list[str] | None:
    """Give calls that talk to nobody. They keep classes apart only at a level that the user names."""
    return _calls(structure, structure.local_calls, families)


def _calls(structure: Structure, calls: Table, families: list[Ints]) -> list[str] | None:
    """Give the visits of the one call path that tells most of these families apart."""
    if not len(calls.paths):
        return None
    fewest = _fewest_visits(calls, families)
    most = _most_visits(calls, families)
    # Per call path, sort the families' ranges of visits, and count the gaps between them.
    order = np.lexsort((most, fewest), axis=0)
    starts = np.take_along_axis(fewest, order, 0)
    ends = np.take_along_axis(most, order, 0)
    gap_counts = (starts[1:] > np.maximum.accumulate(ends)[:-1]).sum(axis=0)
    gap_counts *= (calls.paths != LUMPED) & (ends.max(axis=0) < _EXACT_IN_FLOAT32)
    # Of equals, take the path with the widest range of visits.
    row = int(np.lexsort((-np.ptp(starts, axis=0), -gap_counts))[0])
    if not gap_counts[row]:
        return None
    name = structure.run.tree.name(int(calls.paths[row]))
    spans = [(int(low), int(high)) for low, high in zip(fewest[:, row], most[:, row], strict=True)]
    texts = [f"{_counted(span, 'call')} of {name}" for span in spans]
    if not most[0, row]:
        texts[0] = ""  # that the largest family lacks a call is no news
    return texts


def _fewest_visits(calls: Table, families: list[Ints]) -> Floats:
    """Return the least that a rank has, as [families, call paths]."""
    return np.array([calls.per_row(ranks, lambda block: block.min(axis=1))[:-1] for ranks in families])


def _most_visits(calls: Table, families: list[Ints]) -> Floats:
    """Return the most that a rank has, as [families, call paths]."""
    return np.array([calls.per_row(ranks, lambda block: block.max(axis=1))[:-1] for ranks in families])


def _span(values: Ints) -> tuple[int, int]:
    return int(values.min()), int(values.max())


def _counted(span: tuple[int, int], noun: str) -> str:
    """Return such as "no calls", "1 call" or "2-4 calls"."""
    low, high = span
    if not high:
        return f"no {noun}s"
    if low != high:
        return f"{low:,}-{high:,} {noun}s"
    return f"1 {noun}" if low == 1 else f"{low:,} {noun}s"
