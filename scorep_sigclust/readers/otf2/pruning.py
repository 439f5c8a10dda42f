"""Removes the call paths that parameters have added to the joint tree to no purpose."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import compress

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import System
from scorep_sigclust.readers.otf2.partial import Block
from scorep_sigclust.readers.otf2.thresholds import MOST_PRIVATE_VALUES, SHARED_BY

MOST_NAMED = 3  # call paths in a warning


def without_empty_paths(
    tree: CallTree, paths: dict[bytes, Ints], blocks: Iterable[Block]
) -> tuple[CallTree, dict[bytes, Ints]]:
    """Remove paths without any value. A visit that gets a parameter moves to a sibling, and can leave one."""
    used = np.zeros(len(tree), np.int64)
    for block in blocks:
        block_paths = paths[block.tree]
        for bits in block.used.values():
            has_value = np.unpackbits(bits, count=len(block_paths)).view(bool)
            used[block_paths[has_value]] = 1
    kept = (tree.inclusive(used) > 0) | (tree.parents < 0)
    if kept.all():
        return tree, paths
    numbers = np.cumsum(kept) - 1
    for path in np.flatnonzero(~kept):
        numbers[path] = numbers[tree.parents[path]]
    parents = np.append(-1, numbers[tree.parents[kept][1:]])
    smaller = CallTree(parents, list(compress(tree.regions, kept)), list(compress(tree.parameters, kept)))
    return smaller, {key: numbers[old] for key, old in paths.items()}


def without_private_parameters(
    tree: CallTree, paths: dict[bytes, Ints], blocks: Iterable[Block], system: System
) -> tuple[CallTree, dict[bytes, Ints], list[str]]:
    """Merge the paths of parameters such as block numbers, whose values differ from rank to rank.

    Return the new tree, the new `paths`, and a warning if anything was merged.
    """
    firsts = tree.first_variants
    variants = np.bincount(firsts, minlength=len(tree))[firsts]
    if variants.max() <= MOST_PRIVATE_VALUES:
        return tree, paths, []
    visitors = _visitors(tree, paths, blocks, system)[firsts]
    is_private = (variants > MOST_PRIVATE_VALUES) & (visitors < SHARED_BY * system.rank_count * variants)
    is_private &= [bool(parameters) for parameters in tree.parameters]
    if not is_private.any():
        return tree, paths, []
    smaller, numbers = _without_parameters(tree, is_private)
    names = sorted({tree.brief_name(node) for node in np.flatnonzero(is_private).tolist()})
    named = ", ".join(names[:MOST_NAMED])
    warning = f"each rank has its own parameter values in {named}; the profiles show their sum"
    return smaller, {key: numbers[old] for key, old in paths.items()}, [warning]


def _visitors(tree: CallTree, paths: dict[bytes, Ints], blocks: Iterable[Block], system: System) -> Floats:
    """Count the ranks that visit each path, and add up the counts of a path's variants at the first."""
    visitors = np.zeros(len(tree))
    for block in blocks:
        location_ranks = system.location_ranks[block.locations.start : block.locations.stop]
        row_ranks = np.repeat(location_ranks, block.spill["rows"].astype(np.int64))
        row_paths = paths[block.tree][block.spill["nodes"]]
        pairs = np.unique(row_ranks * len(tree) + row_paths)
        visitors += np.bincount(tree.first_variants[pairs % len(tree)], minlength=len(tree))
    return visitors


def _without_parameters(tree: CallTree, chosen: Mask) -> tuple[CallTree, Ints]:
    """Return a tree in which the chosen paths have no parameters, and each old path's number in it."""
    known: dict[tuple[int, object, object], int] = {}
    numbers = [0]
    parents = [-1]
    regions = tree.regions[:1]
    parameters = tree.parameters[:1]
    for node, old_parent in enumerate(tree.parents.tolist()[1:], 1):
        parent = numbers[old_parent]
        region = tree.regions[node]
        kept = () if chosen[node] else tree.parameters[node]
        number = known.setdefault((parent, region, kept), len(parents))
        numbers.append(number)
        if number == len(parents):
            parents.append(parent)
            regions.append(region)
            parameters.append(kept)
    smaller, order = CallTree.ordered(parents, regions, parameters)
    return smaller, order[numbers]
