"""Lay the call trees of several runs over each other.

The trees are walked together from their roots, and callees are matched by their plain names (names.py).
A function that some run lacks at its place is "unshared": its own time goes to its caller, and its callees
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

_PathsPerRun = list[list[int]]
_PathsByName = dict[str, list[int]]


@dataclass(frozen=True, eq=False)
class Match:
    """The shared tree. Each list has an array per run, with an entry for each of the run's own paths."""

    tree: CallTree
    shared_paths: list[Ints]  # the path of `tree` that takes its values
    unshared: list[Mask]  # whether it is a function that has no path of its own in `tree`
    names: list[Array]  # its plain name


class _RunTree:
    """One run's call tree while it is matched."""

    def __init__(self, tree: CallTree, with_files: bool) -> None:
        self.tree = tree
        name_of = cache(partial(plain_name, with_file=with_files))
        self.names = np.array([name_of(region) for region in tree.regions], object)
        self.shared_paths = np.zeros(len(tree), np.int64)
        self.unshared = np.zeros(len(tree), bool)
        self._children: list[list[int]] = [[] for _ in tree.regions]
        for path, parent in enumerate(tree.parents.tolist()[1:], 1):
            self._children[parent].append(path)
        # Paths are numbered depth first, so those below a path follow it, up to its end.
        self._ends = np.arange(len(tree)) + 1
        for path in range(len(tree) - 1, 0, -1):
            parent = tree.parents[path]
            self._ends[parent] = max(self._ends[parent], self._ends[path])
        has_callees = self._ends > np.arange(len(tree)) + 1
        is_label = tree.where(lambda region: region.role in ("artificial", VALUE_ROLE))
        self._is_skipped = is_label & (tree.useful | has_callees)

    def assign(self, paths: list[int], shared_path: int) -> _PathsByName:
        """Let these paths, and the mere labels below them, count in a shared path. Return their callees."""
        callees: _PathsByName = defaultdict(list)
        stack = paths[::-1]
        while stack:
            path = stack.pop()
            self.shared_paths[path] = shared_path
            for child in self._children[path]:
                if self._is_skipped[child]:
                    stack.append(child)
                else:
                    callees[self.names[child]].append(child)
        return callees

    def merge_into_caller(self, callees: _PathsByName, paths: list[int], caller: int) -> None:
        """Let these paths count in the shared path `caller`, and add their callees to its `callees`."""
        self.unshared[paths] = True
        for name, moved in self.assign(paths, caller).items():
            callees[name] += moved

    def calls_any(self, paths: list[int], names: set[str]) -> bool:
        """Say whether any of these names occurs below one of the paths."""
        return any(not names.isdisjoint(self.names[path + 1 : self._ends[path]]) for path in paths)

    def by_spelling(self, paths: list[int]) -> _PathsByName:
        """Sort paths by their full names, in the order of their first calls."""
        found: _PathsByName = defaultdict(list)
        for path in sorted(paths):
            found[readable(self.tree.regions[path].without_load_address().name)].append(path)
        return found


def match_trees(trees: Sequence[CallTree]) -> Match:
    """Build the tree that all the runs share."""
    with_files = not any(tree.where(is_named_by_address).any() for tree in trees)
    runs = [_RunTree(tree, with_files) for tree in trees]
    parents = [-1]
    regions = [trees[0].regions[0]]
    stack: list[tuple[int, _PathsPerRun]] = [(0, [[0] for _ in runs])]
    while stack:
        caller, paths = stack.pop()
        for callee in _shared_callees(runs, paths, caller):
            stack.append((len(parents), callee))
            parents.append(caller)
            first_run = next(number for number, own in enumerate(callee) if own)
            regions.append(trees[first_run].regions[callee[first_run][0]])
    tree, numbers = CallTree.ordered(parents, regions, [()] * len(parents))
    shared_paths = [numbers[run.shared_paths] for run in runs]
    return Match(tree, shared_paths, [run.unshared for run in runs], [run.names for run in runs])


def _shared_callees(runs: list[_RunTree], paths: _PathsPerRun, caller: int) -> Iterator[_PathsPerRun]:
    """Yield each run's paths for every callee of a shared path."""
    callees = [run.assign(own, caller) for run, own in zip(runs, paths, strict=True)]
    while True:
        unshared = _next_unshared(runs, callees)
        if not unshared:
            break
        # All are taken out first, since a callee that moves up may have the name of another.
        removed = [(number, callees[number].pop(name)) for number, name in unshared]
        for number, own in removed:
            runs[number].merge_into_caller(callees[number], own, caller)
    for name in _all_names(callees):
        yield from _namesakes(runs, [own.get(name, []) for own in callees])


def _all_names(callees: list[_PathsByName]) -> list[str]:
    names: _PathsByName = {}
    for own in callees:
        names |= own
    return list(names)


def _next_unshared(runs: list[_RunTree], callees: list[_PathsByName]) -> list[tuple[int, str]]:
    """Return the run and name of the callees to merge into their caller next.

    Wrappers come first: those that may hide what another run calls from here. A call of MPI or a runtime
    stays even if a run lacks it, so that it never counts as computation.
    """
    names = set(_all_names(callees))
    lacking = [names - own.keys() for own in callees]
    lacking_anywhere = set().union(*lacking)
    unshared = []
    wrappers = []
    for number, run in enumerate(runs):
        for name, paths in callees[number].items():
            if name in lacking_anywhere and run.tree.useful[paths[0]]:
                unshared.append((number, name))
                if run.calls_any(paths, lacking[number]):
                    wrappers.append((number, name))
    return wrappers or unshared


def _namesakes(runs: list[_RunTree], paths: _PathsPerRun) -> Iterator[_PathsPerRun]:
    """Yield callees of one plain name: one by one if they correspond between the runs, else together."""
    if max(map(len, paths)) == 1:
        yield paths
        return
    by_spelling = [run.by_spelling(own) for run, own in zip(runs, paths, strict=True)]
    spellings = _paired_spellings([list(own) for own in by_spelling])
    if spellings is None:
        yield paths
        return
    for row in zip(*spellings, strict=True):
        yield [own[spelling] for own, spelling in zip(by_spelling, row, strict=True)]


def _paired_spellings(spellings: list[list[str]]) -> list[list[str]] | None:
    """Order each run's spellings so that they correspond, or return None if they do not.

    Overloads correspond if all runs spell them alike, and OpenMP constructs if all runs have equally many.
    """
    every = set().union(*spellings)
    are_alike = all(set(own) == every for own in spellings)
    if are_alike and not any("@0x" in spelling for spelling in every):
        return [sorted(own) for own in spellings]
    if len(set(map(len, spellings))) > 1 or not all("@" in spelling for spelling in every):
        return None
    if all(source_place(spelling) for spelling in every):
        return [sorted(own, key=lambda spelling: source_place(spelling) or ()) for own in spellings]
    return spellings  # in the order of their first calls, since a linker may put them anywhere
