"""A few words on the MPI side of clusters that would otherwise read alike.

A family is such clusters of one class.
Every figure holds for all ranks of a family; where they disagree it is a range, or is left out.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from scorep_sigclust.clustering.structure import Structure
from scorep_sigclust.clustering.table import LUMPED, Table
from scorep_sigclust.model.arrays import Ints, Mask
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


def place_of(structure: Structure, ranks: Ints) -> str:
    """Return the role that its partners give a group: a place in a grid, or that of a hub."""
    counts = structure.partner_counts
    if len(ranks) == len(counts):
        return ""
    if name := structure.grid_place(ranks):
        return f"{name}: {_count(_span(counts[ranks]), 'partner')}" if counts.any() else name
    is_hub = counts >= len(counts) - 1
    return "talks to all ranks" if is_hub[ranks].all() and 2 * is_hub.sum() < len(counts) else ""


def tell_apart(
    structure: Structure, groups: list[Ints], classes: Ints, leads: list[list[str]]
) -> list[list[str]]:
    """Return each group's lead, with further facts for as long as it reads like that of another class."""
    facts = [list(lead) for lead in leads]
    for describe in (_partners, _offsets, _silent_functions, _talking_calls, _talking_calls, _local_calls):
        for same in alike([tuple(own) for own in facts]):
            by_class: dict[int, list[int]] = {}
            for index in same:
                by_class.setdefault(int(classes[groups[index][0]]), []).append(index)
            # The largest family is the one that the others are held against.
            members = sorted(by_class.values(), key=lambda own: -sum(len(groups[index]) for index in own))
            families = [np.concatenate([groups[index] for index in own]) for own in members]
            if len(families) == 1:
                continue
            for own, fact in zip(members, describe(structure, families), strict=True):
                for index in own:
                    if fact and fact not in facts[index]:
                        facts[index].append(fact)
    return facts


def twin_difference(run: Run, first: Ints, second: Ints) -> str:
    """Name the coarsest signature level at which two groups have nothing in common."""

    def apart(classes: Ints) -> bool:
        return not np.isin(classes[second], classes[first]).any()

    for level, text in _LEVEL_DIFFERENCES.items():
        if level in run.classes and apart(run.classes[level]):
            differing = [name for name, found in run.parameter_classes.items() if apart(found)]
            return "other " + " and ".join(differing) if level == "exact" and differing else text
    return ""


def alike(texts: Sequence[Hashable]) -> list[list[int]]:
    """The places of those that occur more than once."""
    groups: dict[Hashable, list[int]] = {}
    for index, text in enumerate(texts):
        groups.setdefault(text, []).append(index)
    return [group for group in groups.values() if len(group) > 1]


def _partners(structure: Structure, families: list[Ints]) -> list[str]:
    """Give the numbers of partners where they differ. Among ranks that all talk to all, they mean nothing."""
    counts = structure.partner_counts
    spans = [_span(counts[ranks]) for ranks in families]
    if len(set(spans)) == 1 or min(spans)[0] >= len(counts) - 1:
        return [""] * len(families)
    return [_count(span, "partner") for span in spans]


def _offsets(structure: Structure, families: list[Ints]) -> list[str]:
    """Only where that names each family, as it does on a grid."""
    shared = structure.shared_offsets(families, _MOST_OFFSETS)
    texts = [f"talks to rank {', '.join(f'{offset:+d}' for offset in own)}" for own in shared if own]
    return texts if len(set(texts)) == len(families) else [""] * len(families)


def _silent_functions(structure: Structure, families: list[Ints]) -> list[str]:
    """Name the functions in which a family talks to nobody and another does, if that tells all apart."""
    calls, tree = structure.calls, structure.run.tree
    if not tree.mpi.any() or not len(calls.paths) or LUMPED in calls.paths:
        return [""] * len(families)
    made = np.array([calls.per_row(ranks, lambda block: block.max(axis=1))[:-1] > 0 for ranks in families])
    rows_in: dict[str, Mask] = {}
    for row in np.flatnonzero(made.any(axis=0)).tolist():
        for caller in tree.path(int(calls.paths[row]))[1:-1]:
            rows_in.setdefault(tree.labels.functions[caller], np.zeros(len(calls.paths), bool))[row] = True
    texts = []
    for own in made:
        silent = {name: rows for name, rows in rows_in.items() if not (rows & own).any()}
        lacking = made.any(axis=0) & ~own
        names: list[str] = []
        while silent and len(names) < _MOST_SILENT_FUNCTIONS:
            name = max(silent, key=lambda name: np.count_nonzero(silent[name] & lacking))
            if not (silent[name] & lacking).any():
                break
            names.append(name)
            lacking &= ~silent[name]
        texts.append(f"talks to nobody in {' or '.join(names)}" if names else "")
    return texts if len(set(texts)) == len(families) else [""] * len(families)


def _talking_calls(structure: Structure, families: list[Ints]) -> list[str]:
    return _calls(structure, structure.calls, families)


def _local_calls(structure: Structure, families: list[Ints]) -> list[str]:
    """They keep classes apart only at a level that the user names."""
    return _calls(structure, structure.local_calls, families)


def _calls(structure: Structure, calls: Table, families: list[Ints]) -> list[str]:
    """The visits of the one call path that tells most of these families apart."""
    if not len(calls.paths):
        return [""] * len(families)
    fewest = np.array([calls.per_row(ranks, lambda block: block.min(axis=1)) for ranks in families])
    most = np.array([calls.per_row(ranks, lambda block: block.max(axis=1)) for ranks in families])
    order = np.lexsort((most, fewest), axis=0)
    starts, ends = np.take_along_axis(fewest, order, 0), np.take_along_axis(most, order, 0)
    separations = (starts[1:] > np.maximum.accumulate(ends)[:-1]).sum(axis=0)
    separations = separations[:-1] * (calls.paths != LUMPED) * (ends.max(axis=0)[:-1] < _EXACT_IN_FLOAT32)
    # Of equals, the path with the widest range of visits.
    ranges = np.ptp(starts[:, :-1], axis=0)
    row = int(np.lexsort((-ranges, -separations))[0])
    if not separations[row]:
        return [""] * len(families)
    spans = [(int(low), int(high)) for low, high in zip(fewest[:, row], most[:, row], strict=True)]
    texts = [f"{_count(span, 'call')} of {structure.run.tree.name(int(calls.paths[row]))}" for span in spans]
    return texts if spans[0][1] else ["", *texts[1:]]  # that most ranks lack a call is no news


def _span(values: Ints) -> tuple[int, int]:
    return int(values.min()), int(values.max())


def _number(span: tuple[int, int]) -> str:
    return f"{span[0]:,}" if span[0] == span[1] else f"{span[0]:,}-{span[1]:,}"


def _count(span: tuple[int, int], noun: str) -> str:
    return f"{_number(span) if span[1] else 'no'} {noun}{'' if span == (1, 1) else 's'}"
