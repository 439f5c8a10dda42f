"""Check that runs are of one program, and describe the functions that they do not share."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.clustering.levels import talking_paths
from scorep_sigclust.comparison import thresholds
from scorep_sigclust.comparison.inputs import Input
from scorep_sigclust.comparison.matching import Match
from scorep_sigclust.comparison.names import ENTRY, plain_name
from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Array, Mask
from scorep_sigclust.model.calltree import COMMON_ROOT
from scorep_sigclust.text import count, percent

_MOST_NAMED = 3


def check_same_program(inputs: Sequence[Input], match: Match) -> None:
    """Refuse a run that has too little in common with the first."""
    for other, names in zip(inputs[1:], match.names[1:], strict=True):
        _check_pair(inputs[0], match.names[0], other, names)


def _check_pair(base: Input, base_names: Array, other: Input, other_names: Array) -> None:
    base_functions = set(base_names[_own_functions(base, base_names)])
    other_functions = set(other_names[_own_functions(other, other_names)])
    shared = base_functions & other_functions
    base_share = _share_of_time(base, np.array([name in shared for name in base_names]))
    other_share = _share_of_time(other, np.array([name in shared for name in other_names]))

    # A filter leaves one run with fewer functions, all of which the other has too.
    fewest = min(len(base_functions), len(other_functions))
    shares_the_time = min(base_share, other_share) >= thresholds.SHARED_TIME
    needed = thresholds.SOME_FUNCTIONS if shares_the_time else thresholds.MOST_FUNCTIONS
    is_same = not fewest or len(shared) > needed * fewest
    if fewest <= 1:  # so little says nothing, unless the executables or the MPI calls agree too
        has_same_name = base_names[0] == other_names[0] != plain_name(COMMON_ROOT)
        base_calls = set(base_names[talking_paths(base.run.tree)])
        other_calls = set(other_names[talking_paths(other.run.tree)])
        needed_calls = thresholds.SHARED_MPI_CALLS * len(base_calls | other_calls)
        is_same &= has_same_name or len(base_calls & other_calls) >= needed_calls
    if not is_same:
        raise InputError(
            f"{base.name} and {other.name} are runs of different programs: only {percent(base_share)} of the "
            f"useful time of {base.name} and {percent(other_share)} of that of {other.name} could be matched"
        )


def describe_unshared(source: Input, match: Match, number: int) -> tuple[float, str]:
    """Return the share of a run's useful time that is in shared call paths, and words on the rest."""
    names = match.names[number]
    unshared = match.unshared[number] & _own_functions(source, names)
    if not unshared.any():
        return 1.0, ""
    seconds = source.sizes @ source.by_cluster("seconds")
    paths = np.flatnonzero(unshared)
    costliest_path_of: dict[str, int] = {}
    for path in paths[np.argsort(-seconds[paths], kind="stable")].tolist():
        costliest_path_of.setdefault(names[path], path)
    named = list(costliest_path_of.values())
    listed = ", ".join(map(source.run.tree.brief_name, named[:_MOST_NAMED]))
    if len(named) > _MOST_NAMED:
        listed += ", ..."
    share = _share_of_time(source, unshared)
    functions = count(len(named), "function")
    return 1 - share, f"{functions} of {source.name} ({listed}), with {percent(share)} of its useful time"


def _own_functions(source: Input, names: Array) -> Mask:
    """Mark the program's own functions, without those that every program has."""
    tree = source.run.tree
    visited = source.by_cluster("visits").any(axis=0)
    own: Mask = tree.useful & visited & (names != ENTRY) & (tree.parents >= 0)
    return own & tree.where(lambda region: region.role not in ("artificial", "parameter"))


def _share_of_time(source: Input, paths: Mask) -> float:
    seconds = source.sizes @ source.by_cluster("seconds") * source.run.tree.useful
    return float(seconds[paths].sum() / (seconds.sum() or 1.0))
