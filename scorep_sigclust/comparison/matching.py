"""Lays the call trees of several runs over each other.

A function that some run lacks at its place is dissolved: its own time goes to its caller, and its callees
move up. That is what inlining and Score-P's filters do to the other run.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np

from scorep_sigclust.comparison.names import is_named_by_address, plain_name, source_place
from scorep_sigclust.model.arrays import Array, Ints, Mask
from scorep_sigclust.model.calltree import VALUE_ROLE, CallTree
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import readable

Nodes = list[list[int]]  # per run


@dataclass(frozen=True, eq=False)
class Match:
    tree: CallTree
    places: list[Ints]  # per run and own path: the path of `tree` that takes its values
    dissolved: list[Mask]  # per run: a mask of its functions that have no path of their own in `tree`
    names: list[Array]  # per run and own path: the plain name


class _Tree:
    def __init__(self, tree: CallTree, with_files: bool) -> None:
        self.tree, self.places = tree, np.zeros(len(tree), np.int64)
        self.names = np.array(
            list(map(cache(partial(plain_name, with_file=with_files)), tree.regions)), object
        )
        self.dissolved = np.zeros(len(tree), bool)
        self.children: list[list[int]] = [[] for _ in tree.regions]
        for node, parent in enumerate(tree.parents.tolist()[1:], 1):
            self.children[parent].append(node)
        self.ends = np.arange(len(tree)) + 1
        for node in range(len(tree) - 1, 0, -1):
            self.ends[tree.parents[node]] = max(self.ends[tree.parents[node]], self.ends[node])
        labels = tree.where(lambda region: region.role in ("artificial", VALUE_ROLE))
        self._passed_over = labels & (tree.useful | (self.ends > np.arange(len(tree)) + 1))

    def absorb(self, nodes: list[int], place: int) -> dict[str, list[int]]:
        """Gives these paths to `place`, and returns their callees by name."""
        callees: dict[str, list[int]] = defaultdict(list)
        waiting = nodes[::-1]
        while waiting:
            node = waiting.pop()
            self.places[node] = place
            for child in self.children[node]:
                (waiting if self._passed_over[child] else callees[self.names[child]]).append(child)
        return callees

    def calls_any(self, nodes: list[int], names: set[str]) -> bool:
        return any(not names.isdisjoint(self.names[node + 1 : self.ends[node]]) for node in nodes)


def match_trees(trees: Sequence[CallTree]) -> Match:
    with_files = not any(tree.where(is_named_by_address).any() for tree in trees)
    runs = [_Tree(tree, with_files) for tree in trees]
    parents, regions = [-1], [trees[0].regions[0]]
    waiting: list[tuple[int, Nodes]] = [(0, [[0] for _ in runs])]
    while waiting:
        place, nodes = waiting.pop()
        for callees in _shared_callees(runs, nodes, place):
            waiting.append((len(parents), callees))
            parents.append(place)
            regions.append(
                next(tree.regions[own[0]] for tree, own in zip(trees, callees, strict=True) if own)
            )
    tree, numbers = CallTree.ordered(parents, regions, [()] * len(parents))
    places = [numbers[run.places] for run in runs]
    return Match(tree, places, [run.dissolved for run in runs], [run.names for run in runs])


def _shared_callees(runs: list[_Tree], nodes: Nodes, place: int) -> Iterator[Nodes]:
    """A call of MPI or a runtime stays even if a run lacks it, so that it never counts as computation."""
    callees = [run.absorb(own, place) for run, own in zip(runs, nodes, strict=True)]
    while True:
        names = dict.fromkeys(name for own in callees for name in own)
        lacking = [{name for name in names if name not in own} for own in callees]
        unshared = set().union(*lacking)
        loose = [
            (number, name)
            for number, own in enumerate(callees)
            for name in own
            if name in unshared and runs[number].tree.useful[own[name][0]]
        ]
        if not loose:
            break
        # First those that may hide what another run calls from here.
        wrappers = [(n, name) for n, name in loose if runs[n].calls_any(callees[n][name], lacking[n])]
        for number, gone in [(n, callees[n].pop(name)) for n, name in wrappers or loose]:
            runs[number].dissolved[gone] = True
            for inner, moved in runs[number].absorb(gone, place).items():
                callees[number][inner] += moved
    for name in names:
        yield from _namesakes(runs, [own.get(name, []) for own in callees])


def _namesakes(runs: list[_Tree], nodes: Nodes) -> list[Nodes]:
    """Overloads stay apart if all runs spell them alike, and OpenMP constructs if all have as many."""
    if max(map(len, nodes)) == 1:
        return [nodes]
    spellings: list[dict[str, list[int]]] = [defaultdict(list) for _ in runs]
    for run, own, found in zip(runs, nodes, spellings, strict=True):
        for node in sorted(own):
            found[readable(run.tree.regions[node].without_load_address().name)].append(node)
    keys = [list(found) for found in spellings]
    if all(set(own) == set(keys[0]) for own in keys) and not any("@0x" in key for key in keys[0]):
        keys = [sorted(own) for own in keys]
    elif len(set(map(len, keys))) > 1 or not all("@" in key for own in keys for key in own):
        return [nodes]
    elif all(source_place(key) for own in keys for key in own):
        keys = [sorted(own, key=lambda key: source_place(key) or ()) for own in keys]
    # Otherwise they stay in the order of their first calls, since a linker may put them anywhere.
    return [
        [found[key] for found, key in zip(spellings, row, strict=True)] for row in zip(*keys, strict=True)
    ]
