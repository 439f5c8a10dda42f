"""A few words on the MPI side of each cluster. A family is the clusters of one class.

Every figure holds for all ranks of a family; where they disagree it is a range, or is left out.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from scorep_sigclust.clustering.structure import Structure
from scorep_sigclust.clustering.table import LUMPED, Table
from scorep_sigclust.model.arrays import Ints

_MOST_OFFSETS = 6
_EXACT_IN_FLOAT32 = 1 << 24
_LEVEL_DIFFERENCES = {
    "paths": "other MPI call paths",
    "visits": "other numbers of MPI calls",
    "sequence": "another order of MPI calls",
    "pattern": "another order of partners",
    "peers": "other partner offsets",
    "exact": "other message parameters",
}


def describe_places(structure: Structure, groups: list[Ints], classes: Ints) -> list[list[str]]:
    """Per group: its partners, and then facts about its family while they tell families apart.

    The groups run the same code. The first fact may be empty.
    """
    members: dict[int, list[int]] = {}
    for index, ranks in enumerate(groups):
        members.setdefault(int(classes[ranks[0]]), []).append(index)
    families = [np.concatenate([groups[index] for index in own]) for own in members.values()]
    places = [[_place(structure, ranks)] for ranks in groups]
    for own, facts in zip(members.values(), _family_facts(structure, families), strict=True):
        for index in own:
            places[index] += facts
    return places


def alike(texts: Sequence[Hashable]) -> list[list[int]]:
    """The places of those that occur more than once."""
    groups: dict[Hashable, list[int]] = {}
    for index, text in enumerate(texts):
        groups.setdefault(text, []).append(index)
    return [group for group in groups.values() if len(group) > 1]


def _place(structure: Structure, ranks: Ints) -> str:
    counts = structure.partner_counts
    partners = _count(_span(counts[ranks]), "partner") if counts.any() else ""
    name = structure.grid_place(ranks) if len(ranks) < len(counts) else ""
    return ": ".join(filter(None, (name, partners)))


def _family_facts(structure: Structure, families: list[Ints]) -> list[list[str]]:
    """The largest of some families that are still alike is the one that the others are held against."""
    facts = [[_place(structure, ranks)] for ranks in families]
    for describe in (_offsets, _talking_calls, _talking_calls, _local_calls, _level):
        for same in alike([tuple(own) for own in facts]):
            same.sort(key=lambda index: -len(families[index]))
            for index, fact in zip(
                same, describe(structure, [families[index] for index in same]), strict=True
            ):
                if fact and fact not in facts[index]:
                    facts[index].append(fact)
    return [own[1:] for own in facts]


def _offsets(structure: Structure, families: list[Ints]) -> list[str]:
    """Only where that names each family, as it does on a grid."""
    shared = structure.shared_offsets(families, _MOST_OFFSETS)
    texts = [
        " ".join(["offsets" if offsets[1:] else "offset", *(f"{offset:+d}" for offset in offsets)])
        for offsets in shared
        if offsets
    ]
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


def _level(structure: Structure, families: list[Ints]) -> list[str]:
    """The coarsest signature level at which a family has nothing in common with the first."""
    run, first = structure.run, families[0]

    def apart(classes: Ints, ranks: Ints) -> bool:
        return not np.isin(classes[ranks], classes[first]).any()

    def difference(ranks: Ints) -> str:
        for level, text in _LEVEL_DIFFERENCES.items():
            if level in run.classes and apart(run.classes[level], ranks):
                differing = [name for name, found in run.parameter_classes.items() if apart(found, ranks)]
                if level == "exact" and differing:
                    text = "other " + " and ".join(differing)
                return text
        return ""

    return ["", *map(difference, families[1:])]


def _span(values: Ints) -> tuple[int, int]:
    return int(values.min()), int(values.max())


def _number(span: tuple[int, int]) -> str:
    return f"{span[0]:,}" if span[0] == span[1] else f"{span[0]:,}-{span[1]:,}"


def _count(span: tuple[int, int], noun: str) -> str:
    return f"{_number(span) if span[1] else 'no'} {noun}{'' if span == (1, 1) else 's'}"
