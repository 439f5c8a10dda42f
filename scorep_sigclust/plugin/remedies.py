"""Tells how remedies relate: which of them share work out, and which change the same time."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product

import numpy as np

from scorep_sigclust.model.changes import Change, Evened, Scaled, Without
from scorep_sigclust.model.findings import Remedy, Role


def is_diagnosis(remedy: Remedy) -> bool:
    """Return whether its finding says why ranks were slow, or when, rather than only that they were."""
    return remedy.role in (Role.FAULT, Role.EPISODE)


def evens_out(remedy: Remedy) -> bool:
    return all(isinstance(change, Evened) for change in remedy.changes)


def is_imbalance(remedy: Remedy) -> bool:
    return remedy.role is Role.CAUSE and evens_out(remedy)


def is_covered_episode(remedy: Remedy, others: Iterable[Remedy]) -> bool:
    """Return whether the remedy is that of an episode whose time one of the others changes too."""
    return remedy.role is Role.EPISODE and overlaps_any(remedy, others)


def overlaps_any(remedy: Remedy, others: Iterable[Remedy]) -> bool:
    return any(overlap(remedy, other) for other in others)


def overlap(one: Remedy, other: Remedy) -> bool:
    return any(_change_the_same(*pair) for pair in product(one.changes, other.changes))


def _change_the_same(one: Change, other: Change) -> bool:
    """Return whether both have a call path and a rank in common, for at least half of the span of `one`."""
    if isinstance(one, Without) or isinstance(other, Without):
        return False
    if not (one.paths & other.paths).any():
        return False
    if one.ranks is not None and other.ranks is not None and not np.isin(one.ranks, other.ranks).any():
        return False
    if not (isinstance(one, Scaled) and isinstance(other, Scaled) and one.span and other.span):
        return True
    common = min(one.span[1], other.span[1]) - max(one.span[0], other.span[0])
    return 2 * common >= one.span[1] - one.span[0]
