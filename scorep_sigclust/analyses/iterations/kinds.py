"""Groups iterations as ranks are grouped: by the call paths that they visit, and then by time."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.analyses.iterations.product import Kind
from scorep_sigclust.analyses.iterations.thresholds import (
    FEWEST_TO_DIVIDE,
    KIND_GAP,
    LEAST_CAUSE,
    RISE,
    VISIBLE,
)
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.text import figure

MOST_KINDS = 5


def group_iterations(seconds: Floats, by_path: Floats, paths: Ints, tree: CallTree) -> list[Kind]:
    """`by_path` has the mean seconds of `paths`, as [bins, paths]."""
    visited = (by_path > 0) & (by_path.max(axis=0) >= VISIBLE * np.median(seconds))
    _, first, labels, sizes = np.unique(
        visited, return_index=True, return_inverse=True, return_counts=True, axis=0
    )
    commonest = np.lexsort((first, -sizes))
    classes = [np.flatnonzero(labels.ravel() == label) for label in commonest[: MOST_KINDS - 1]]
    parts = sorted(
        (part for bins in classes for part in _divided(bins, seconds)), key=lambda bins: -len(bins)
    )
    usual, *others = parts[: MOST_KINDS - 1]

    is_cause = (tree.useful | tree.io)[paths]

    def reason(bins: Ints) -> str:
        more = by_path[bins].mean(axis=0) - by_path[usual].mean(axis=0)
        ratio = seconds[bins].mean() / max(seconds[usual].mean(), 1e-12)
        if (differing := visited[bins[0]] != visited[usual[0]]).any():
            column = int((np.abs(more) * differing * (1 + 1e6 * is_cause)).argmax())
            which = "with" if visited[bins[0], column] else "without"
            return f"{figure(ratio)}x as long, {which} {tree.name(int(paths[column]))}"
        if not len(paths):
            return f"{figure(ratio)}x as long"
        more = more * np.sign(ratio - 1)
        causes = more * is_cause  # waiting is only the effect of such a difference
        path = paths[(causes if causes.max() > LEAST_CAUSE * more.max() else more).argmax()]
        return (
            f"{figure(ratio)}x as long, with {'more' if ratio > 1 else 'less'} time in {tree.name(int(path))}"
        )

    kinds = [Kind(usual, "usual"), *(Kind(bins, reason(bins)) for bins in others)]
    rest = np.setdiff1d(np.arange(len(seconds)), np.concatenate([usual, *others]))
    return kinds + [Kind(rest, "various")] * bool(len(rest))


def _divided(bins: Ints, seconds: Floats) -> list[Ints]:
    """In two, at the gap that parts them best, if it stands out from the scatter between neighbours."""
    if len(bins) < FEWEST_TO_DIVIDE:
        return [bins]
    own = seconds[bins].clip(1e-12)
    ordered, scatter = np.sort(own), np.median(np.abs(np.diff(own)))
    below, gaps = np.arange(1, len(own)), np.diff(ordered)
    is_gap = (ordered[1:] >= (1 + RISE) * ordered[:-1]) & (gaps >= KIND_GAP * scatter)
    if not is_gap.any():
        return [bins]
    limit = ordered[(is_gap * gaps * below * below[::-1]).argmax()]
    return [bins[own <= limit], bins[own > limit]]
