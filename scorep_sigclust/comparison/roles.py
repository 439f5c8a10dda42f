"""What a cluster does, in words that mean the same at any number of ranks."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from scorep_sigclust.clustering.levels import message_paths
from scorep_sigclust.clustering.structure import grid_names
from scorep_sigclust.comparison.inputs import Input
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.calltree import CallTree

ORDINARY = "ordinary ranks"
_EXTRA_FACTOR, _EXTRA_SHARE = 1.5, 0.02  # of the median rank's time in a path, and of the window


def cluster_roles(run: Input, tree: CallTree, seconds: Floats) -> list[str]:
    """A place in the grid, and the path that a cluster has most extra work in. `seconds` are on `tree`."""
    useful = seconds * tree.useful
    order = np.argsort(useful, axis=0, kind="stable")
    middle = (2 * run.sizes[order].cumsum(axis=0) >= run.sizes.sum()).argmax(axis=0)
    usual = np.take_along_axis(useful, order, 0)[middle, np.arange(len(tree))]
    extra = (useful - usual) * (useful >= _EXTRA_FACTOR * usual)
    roles = []
    for place, own in zip(_places(run), extra, strict=True):
        stands_out = own.max() > _EXTRA_SHARE * seconds.sum(axis=1).max()
        trait = f" with extra {tree.name(int(own.argmax()))}" if stands_out else ""
        roles.append(f"{place} ranks{trait}".lstrip() if place or trait else ORDINARY)
    return roles


def _places(run: Input) -> list[str]:
    """A stored result has its numbers of partners in the reasons. Else message calls stand in for them."""
    stated = [re.search(r"(?<![-,0-9])([0-9]+) partner", cluster.reason) for cluster in run.result.clusters]
    counts = np.array([int(found[1]) if found else 0 for found in stated])
    if not counts.all():
        calls = run.by_cluster("visits") * message_paths(run.run.tree)
        counts = calls[:, (run.sizes @ calls).argmax()].round().astype(np.int64)
        counts //= max(np.gcd.reduce(counts), 1)
    names = grid_names(np.repeat(counts, run.sizes))
    return [names.get(own, "") for own in counts.tolist()]


def counterparts(base: Ints, other: Ints) -> Ints:
    """Per rank of the base run, the other run's rank with its role: itself, unless roles have moved."""
    ranks = np.arange(len(base))
    leaving = arriving = np.flatnonzero(base != other)
    for role in np.intersect1d(base[leaving], other[arriving]):
        old, new = np.flatnonzero(base[leaving] == role), np.flatnonzero(other[arriving] == role)
        old, new = old[: len(new)], new[: len(old)]
        ranks[leaving[old]] = arriving[new]
        leaving, arriving = np.delete(leaving, old), np.delete(arriving, new)
    both = np.intersect1d(leaving, arriving)
    ranks[np.setdiff1d(leaving, both)] = np.setdiff1d(arriving, both)
    return ranks


def role_groups(roles: Sequence[Ints], names: list[str]) -> tuple[Ints, list[str]]:
    """Of runs with equal ranks: the ranks that are alike in each, named as in "a, then b" if they change."""
    rows, groups = np.unique(np.column_stack(roles), axis=0, return_inverse=True)
    titles = [", then ".join(names[role] for role in dict.fromkeys(row.tolist())) for row in rows]
    distinct = list(dict.fromkeys(titles))
    return np.array([distinct.index(title) for title in titles])[groups.ravel()], distinct
