"""Say where to look first when a change is spread over many call paths."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from scorep_sigclust.comparison import thresholds
from scorep_sigclust.model.arrays import Floats
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.text import percent

_MOST_NAMED = 3


def leading_functions(tree: CallTree, steps: Floats) -> str:
    """Return a sentence on the functions with most of the positive `steps`, which are seconds per path.

    A function counts over all its call paths, and OpenMP's barriers and the like over all their places.
    """
    by_function = defaultdict[str, float](float)
    for path in np.flatnonzero(steps).tolist():
        name = tree.brief_name(path)
        if not tree.own_work[path]:
            name = name.partition(" @")[0]
        by_function[name] += float(steps[path])
    grown = {name: step for name, step in by_function.items() if step > 0}
    total = sum(grown.values())
    leaders = sorted(grown, key=grown.__getitem__, reverse=True)[:_MOST_NAMED]
    leaders = [name for name in leaders if grown[name] >= thresholds.LEAST_LEADER * total]
    parts = [f"{name} ({percent(grown[name] / total)})" for name in leaders]
    return f" It is largest in {', '.join(parts)}." if parts else ""
