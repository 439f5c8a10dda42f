"""Sort clusters by the code that they run, such as the models and the server of a coupled run.

Times can be compared only among ranks that run the same code.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.quantities import mean
from scorep_sigclust.clustering.table import LUMPED, Table
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.records import dataclass


@dataclass(eq=False)
class Code:
    """The clusters that run one code."""

    groups: list[int]  # their indices
    role: str = ""  # such as "runs ocean"; empty if all ranks run one code


def sort_by_code(tree: CallTree, times: Table, groups: Sequence[Ints]) -> list[Code]:
    """Return the codes that these groups of ranks run.

    A group runs the code of a larger one if it enters the call paths that hold most of that one's work.
    """
    means = np.array([times.per_row(ranks, mean) for ranks in groups])
    seconds = means[:, :-1]
    totals = means[:, -1]
    sizes = np.array([len(ranks) for ranks in groups])
    largest_first_idle_last = np.lexsort((totals, -sizes, is_idle(totals, sizes)))
    codes: list[Code] = []
    for group in largest_first_idle_last.tolist():
        entered = seconds[group] > 0
        for code in codes:
            theirs = seconds[code.groups[0]]
            if 2 * theirs[entered].sum() >= theirs.sum():
                code.groups.append(group)
                break
        else:
            codes.append(Code([group]))
    if len(codes) > 1:
        _give_roles(tree, times.paths, seconds, codes)
    for code in codes:
        code.groups.sort()
    return codes


def is_idle(totals: Floats, sizes: Ints) -> Mask:
    """Mark the groups that have far less work than the median rank. No group is compared with them."""
    order = np.argsort(totals, kind="stable")
    middle = np.searchsorted(2 * sizes[order].cumsum(), sizes.sum(), side="right")
    idle: Mask = totals * thresholds.IDLE_FACTOR < totals[order[middle]]
    return idle


def _give_roles(tree: CallTree, paths: Ints, seconds: Floats, codes: list[Code]) -> None:
    """Name each code after the costliest function that is its alone, or else after the one that it lacks."""
    exclusive = np.zeros((len(seconds), len(tree)))
    exclusive[:, paths[paths != LUMPED]] = seconds[:, paths != LUMPED]
    inclusive = tree.inclusive(exclusive)
    recorded = []
    for code in codes:
        if exclusive[code.groups, 0].all() and not exclusive[code.groups, 1:].any():
            code.role = "no functions recorded"  # as a filter leaves them; they may run any code
        else:
            recorded.append(code)
    if len(recorded) < 2:
        return
    main = inclusive[recorded[0].groups[0]]
    for code in recorded:
        own = inclusive[code.groups]
        others = np.delete(inclusive, code.groups, axis=0)
        # Callers come before their callees, so of equals the outermost is taken.
        distinctive = own[0] * own.all(axis=0) * ~others.any(axis=0)
        lacking = main * ~own.any(axis=0)
        if distinctive.any():
            code.role = f"runs {tree.name(int(distinctive.argmax()))}"
        elif lacking.any():
            code.role = f"does not run {tree.name(int(lacking.argmax()))}"
