"""Whether two runs are of one program, and what they do not share."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.clustering.levels import talking_paths
from scorep_sigclust.comparison.inputs import Input
from scorep_sigclust.comparison.matching import Match
from scorep_sigclust.comparison.names import ENTRY, plain_name
from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Array, Mask
from scorep_sigclust.model.calltree import COMMON_ROOT
from scorep_sigclust.text import count, percent

_MOST_NAMED = 3


def refuse_strangers(inputs: Sequence[Input], match: Match) -> None:
    """Most of the time or most of the functions must be shared. A filter leaves all of the fewer ones."""
    for other in range(1, len(inputs)):
        pair = [(inputs[number], match.names[number]) for number in (0, other)]
        functions = [set(names[_functions(run, names)]) for run, names in pair]
        shared = set.intersection(*functions)
        shares = [_share(run, np.fromiter(map(shared.__contains__, names), bool)) for run, names in pair]
        fewest = min(map(len, functions))
        related = 2 * len(shared) > fewest or (min(shares) >= 0.5 and 4 * len(shared) > fewest) or not fewest
        if fewest <= 1:  # so little says nothing, unless the executables or the MPI calls agree too
            first_calls, calls = (set(names[talking_paths(run.run.tree)]) for run, names in pair)
            same_name = match.names[0][0] == match.names[other][0] != plain_name(COMMON_ROOT)
            related &= same_name or 4 * len(calls & first_calls) >= 3 * len(calls | first_calls)
        if not related:
            first, second = inputs[0].name, inputs[other].name
            raise InputError(
                f"{first} and {second} are runs of different programs: only {percent(shares[0])} of the "
                f"useful time of {first} and {percent(shares[1])} of that of {second} could be matched"
            )


def unshared(run: Input, match: Match, number: int) -> tuple[float, str]:
    """The share of its useful time that has a call path of its own, and a sentence on the rest."""
    tree, names = run.run.tree, match.names[number]
    gone = match.dissolved[number] & _functions(run, names)
    share, seconds = _share(run, gone), run.sizes @ run.by_cluster("seconds")
    paths, lost = np.flatnonzero(gone), dict[str, int]()
    for path in paths[np.argsort(-seconds[paths], kind="stable")].tolist():
        lost.setdefault(names[path], path)
    if not lost:
        return 1.0, ""
    listed = ", ".join(map(tree.brief_name, list(lost.values())[:_MOST_NAMED]))
    return 1 - share, (
        f"{count(len(lost), 'function')} of {run.name} ({listed}{', ...' * (len(lost) > _MOST_NAMED)}), "
        f"with {percent(share)} of its useful time"
    )


def _functions(run: Input, names: Array) -> Mask:
    """The program's own, without those that every program has."""
    tree = run.run.tree
    visited = run.by_cluster("visits").any(axis=0)
    own: Mask = tree.useful & visited & (names != ENTRY) & (tree.parents >= 0)
    return own & tree.where(lambda region: region.role not in ("artificial", "parameter"))


def _share(run: Input, paths: Mask) -> float:
    seconds = run.sizes @ run.by_cluster("seconds") * run.run.tree.useful
    return float(seconds[paths].sum() / (seconds.sum() or 1.0))
