"""Give each cluster a role: what it does, in words that mean the same at any number of ranks."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from scorep_sigclust.clustering.levels import message_paths
from scorep_sigclust.clustering.structure import grid_names
from scorep_sigclust.comparison import thresholds
from scorep_sigclust.comparison.inputs import Input
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.calltree import CallTree

ORDINARY = "ordinary ranks"
_PARTNER_COUNT = re.compile(r"(?<![-,0-9])([0-9]+) partner")  # in a reason, unless it is a range


def cluster_roles(source: Input, tree: CallTree, seconds: Floats) -> list[str]:
    """Name each cluster by its place in a grid, and by the path in which it has most extra work.

    `seconds` are those of the mean rank, as [clusters, paths of `tree`].
    """
    useful = seconds * tree.useful
    usual = _of_median_rank(useful, source.sizes)
    extra = (useful - usual) * (useful >= thresholds.EXTRA_WORK_FACTOR * usual)
    least_extra = thresholds.EXTRA_WORK_SHARE * seconds.sum(axis=1).max()
    roles = []
    for place, own in zip(_grid_places(source), extra, strict=True):
        ranks = f"{place} ranks" if place else "ranks"
        if own.max() > least_extra:
            roles.append(f"{ranks} with extra {tree.name(int(own.argmax()))}")
        else:
            roles.append(ranks if place else ORDINARY)
    return roles


def _of_median_rank(values: Floats, sizes: Ints) -> Floats:
    """Return each path's median over the ranks, given [clusters, paths] and the sizes of the clusters."""
    order = np.argsort(values, axis=0, kind="stable")
    middle = (2 * sizes[order].cumsum(axis=0) >= sizes.sum()).argmax(axis=0)
    medians: Floats = np.take_along_axis(values, order, 0)[middle, np.arange(values.shape[1])]
    return medians


def _grid_places(source: Input) -> list[str]:
    """Return each cluster's place in a grid, or "".

    A stored result has its numbers of partners only in the reasons. Failing that, message calls stand in.
    """
    stated = [_PARTNER_COUNT.search(cluster.reason) for cluster in source.result.clusters]
    counts = np.array([int(found[1]) if found else 0 for found in stated])
    if not counts.all():
        calls = source.by_cluster("visits") * message_paths(source.run.tree)
        busiest = (source.sizes @ calls).argmax()
        counts = calls[:, busiest].round().astype(np.int64)
        counts //= max(np.gcd.reduce(counts), 1)
    names = grid_names(np.repeat(counts, source.sizes))
    return [names.get(own, "") for own in counts.tolist()]


def counterparts(base: Ints, other: Ints) -> Ints:
    """Return, for each rank of the base, the other run's rank with its role: itself, unless roles moved."""
    ranks = np.arange(len(base))
    unmatched_base = np.flatnonzero(base != other)
    unmatched_other = unmatched_base
    for role in np.intersect1d(base[unmatched_base], other[unmatched_other]):
        old = np.flatnonzero(base[unmatched_base] == role)
        new = np.flatnonzero(other[unmatched_other] == role)
        count = min(len(old), len(new))
        ranks[unmatched_base[old[:count]]] = unmatched_other[new[:count]]
        unmatched_base = np.delete(unmatched_base, old[:count])
        unmatched_other = np.delete(unmatched_other, new[:count])
    # Of the rest, a rank that is free in both runs keeps itself, and the others are paired in order.
    in_both = np.intersect1d(unmatched_base, unmatched_other)
    ranks[np.setdiff1d(unmatched_base, in_both)] = np.setdiff1d(unmatched_other, in_both)
    return ranks


def combined_roles(roles: Sequence[Ints], names: list[str]) -> tuple[Ints, list[str]]:
    """Combine each rank's roles in several runs into one, such as "a, then b". Also return their names."""
    combinations, of_ranks = np.unique(np.column_stack(roles), axis=0, return_inverse=True)
    titles = []
    for combination in combinations.tolist():
        titles.append(", then ".join(names[role] for role in dict.fromkeys(combination)))
    distinct = list(dict.fromkeys(titles))
    numbers = np.array([distinct.index(title) for title in titles])
    return numbers[of_ranks.ravel()], distinct
