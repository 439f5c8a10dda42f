"""Takes those paths out of the joint call tree that parameters have added to no purpose."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import compress

import numpy as np

from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import System
from scorep_sigclust.readers.otf2.partial import Block

MOST_PRIVATE_VALUES = 64
SHARED_BY = 0.25  # of the ranks; values that fewer have would fill ranks x paths with zeros


def without_empty_paths(
    tree: CallTree, paths: dict[bytes, Ints], blocks: Iterable[Block]
) -> tuple[CallTree, dict[bytes, Ints]]:
    """A visit that gets a parameter moves to a sibling, and may leave a path without any value behind."""
    used = np.zeros(len(tree), np.int64)
    for block in blocks:
        own = paths[block.tree]
        for bits in block.used.values():
            used[own[np.unpackbits(bits, count=len(own)).view(bool)]] = 1
    kept = (tree.inclusive(used) > 0) | (tree.parents < 0)
    if kept.all():
        return tree, paths
    numbers = np.cumsum(kept) - 1
    for path in np.flatnonzero(~kept):
        numbers[path] = numbers[tree.parents[path]]
    parents = np.append(-1, numbers[tree.parents[kept][1:]])
    smaller = CallTree(parents, list(compress(tree.regions, kept)), list(compress(tree.parameters, kept)))
    return smaller, {key: numbers[own] for key, own in paths.items()}


def without_private_parameters(
    tree: CallTree, paths: dict[bytes, Ints], blocks: Iterable[Block], system: System
) -> tuple[CallTree, dict[bytes, Ints], list[str]]:
    """Adds up the values of parameters such as block numbers, which grow with the ranks. Also warns."""
    firsts = tree.first_variants
    variants = np.bincount(firsts, minlength=len(tree))[firsts]
    if variants.max() <= MOST_PRIVATE_VALUES:
        return tree, paths, []
    visitors = np.zeros(len(tree))
    for block in blocks:
        ranks = system.location_ranks[block.locations.start : block.locations.stop]
        rows = np.repeat(ranks, block.spill["rows"].astype(np.int64))
        cells = np.unique(rows * len(tree) + paths[block.tree][block.spill["nodes"]])
        visitors += np.bincount(firsts[cells % len(tree)], minlength=len(tree))
    private = (variants > MOST_PRIVATE_VALUES) & (visitors[firsts] < SHARED_BY * system.rank_count * variants)
    private &= [bool(own) for own in tree.parameters]
    if not private.any():
        return tree, paths, []
    places: dict[tuple[int, object, object], int] = {}
    numbers = [0]
    parents, regions, parameters = [-1], tree.regions[:1], tree.parameters[:1]
    for node, parent in enumerate(tree.parents.tolist()[1:], 1):
        region, own = tree.regions[node], () if private[node] else tree.parameters[node]
        numbers.append(places.setdefault((numbers[parent], region, own), len(parents)))
        if numbers[-1] == len(parents):
            parents.append(numbers[parent])
            regions.append(region)
            parameters.append(own)
    smaller, order = CallTree.ordered(parents, regions, parameters)
    names = sorted({tree.brief_name(node) for node in np.flatnonzero(private).tolist()})
    warning = f"each rank has its own parameter values in {', '.join(names[:3])}; the profiles show their sum"
    return smaller, {key: order[numbers][own] for key, own in paths.items()}, [warning]
