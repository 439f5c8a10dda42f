"""Groups iterations as ranks are grouped: by the call paths that they visit, and then by time."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.analyses.iterations.product import Kind
from scorep_sigclust.analyses.iterations.thresholds import (
    MIN_BINS_TO_DIVIDE,
    MIN_CAUSE_SHARE,
    MIN_KIND_GAP,
    MIN_RISE,
    MIN_VISIBLE_SHARE,
)
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.text import figure

MAX_KINDS = 5  # with one for all the rest
_CAUSE_PRIORITY = 1e6  # a weight that puts work and I/O before any waiting


def group_iterations(seconds: Floats, by_path: Floats, paths: Ints, tree: CallTree) -> list[Kind]:
    """Return the kinds of iteration, the commonest first.

    `seconds` has the length of each bin, and `by_path` the mean seconds of `paths`, as [bins, paths].
    """
    visited = (by_path > 0) & (by_path.max(axis=0) >= MIN_VISIBLE_SHARE * np.median(seconds))
    usual, *others = _groups(visited, seconds)
    is_cause = (tree.useful | tree.io)[paths]

    def reason(bins: Ints) -> str:
        """Say how these bins differ from the usual ones."""
        more = by_path[bins].mean(axis=0) - by_path[usual].mean(axis=0)
        ratio = seconds[bins].mean() / max(seconds[usual].mean(), 1e-12)
        length = f"{figure(ratio)}x as long"
        if not len(paths):
            return length
        differing = visited[bins[0]] != visited[usual[0]]
        if differing.any():
            column = int((np.abs(more) * differing * (1 + _CAUSE_PRIORITY * is_cause)).argmax())
            which = "with" if visited[bins[0], column] else "without"
            return f"{length}, {which} {tree.name(int(paths[column]))}"
        differences = more * np.sign(ratio - 1)
        causes = differences * is_cause  # waiting is only the effect of such a difference
        if causes.max() > MIN_CAUSE_SHARE * differences.max():
            differences = causes
        which = "more" if ratio > 1 else "less"
        return f"{length}, with {which} time in {tree.name(int(paths[differences.argmax()]))}"

    kinds = [Kind(usual, "usual")]
    kinds += [Kind(bins, reason(bins)) for bins in others]
    rest = np.setdiff1d(np.arange(len(seconds)), np.concatenate([usual, *others]))
    if len(rest):
        kinds.append(Kind(rest, "various"))
    return kinds


def _groups(visited: Mask, seconds: Floats) -> list[Ints]:
    """Return the largest groups of bins that visit the same paths and take about as long."""
    _, first, labels, sizes = np.unique(
        visited, return_index=True, return_inverse=True, return_counts=True, axis=0
    )
    commonest = np.lexsort((first, -sizes))
    groups = []
    for label in commonest[: MAX_KINDS - 1]:
        groups += _divided(np.flatnonzero(labels.ravel() == label), seconds)
    groups.sort(key=lambda bins: -len(bins))
    return groups[: MAX_KINDS - 1]


def _divided(bins: Ints, seconds: Floats) -> list[Ints]:
    """Split bins at the gap in their times that parts them best, if it stands out from their scatter."""
    if len(bins) < MIN_BINS_TO_DIVIDE:
        return [bins]
    own = seconds[bins].clip(1e-12)
    scatter = np.median(np.abs(np.diff(own)))
    ordered = np.sort(own)
    gaps = np.diff(ordered)
    below = np.arange(1, len(own))  # the number of bins under each gap
    is_gap = (ordered[1:] >= (1 + MIN_RISE) * ordered[:-1]) & (gaps >= MIN_KIND_GAP * scatter)
    if not is_gap.any():
        return [bins]
    limit = ordered[(is_gap * gaps * below * below[::-1]).argmax()]
    return [bins[own <= limit], bins[own > limit]]
