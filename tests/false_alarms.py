"""Measures how often `compare --vs` raises an alarm among runs of one unchanged program.

python tests/false_alarms.py RUN...    # in the order in which they ran
"""

import itertools
import math
import random
import sys
from pathlib import Path

from scorep_sigclust.comparison.inputs import read_inputs
from scorep_sigclust.comparison.job import compare_inputs
from scorep_sigclust.plugin import Registry

SIDES, MOST_SPLITS = ((1, 1), (1, 5), (2, 2), (2, 4), (3, 3), (5, 5)), 200


def mixed_splits(count, before, after):
    """All ways to draw the two sides from the runs, or a sample of them."""
    if math.comb(count, before) * math.comb(count - before, after) > MOST_SPLITS:
        chooser = random.Random(0)
        return [chooser.sample(range(count), before + after) for _ in range(MOST_SPLITS)]
    return [
        [*base, *other]
        for base in itertools.combinations(range(count), before)
        for other in itertools.combinations(sorted(set(range(count)) - set(base)), after)
    ]


def splits_in_a_row(count, before, after):
    """One side ran wholly before the other, in either order."""
    rows = [list(range(first, first + before + after)) for first in range(count - before - after + 1)]
    return rows + [row[::-1] for row in rows]


def alarms(inputs, splits, before):
    """Return how many splits fail a gate at 0%, and how many have a finding."""
    comparisons = (compare_inputs([inputs[run] for run in split], before, None)[0] for split in splits)
    verdicts = [(bool(one.slower_than(0)), bool(one.findings)) for one in comparisons]
    return sum(fails for fails, _ in verdicts), sum(names for _, names in verdicts)


def read(paths):
    return read_inputs(list(map(Path, paths)), Registry(), {"focus": None, "jobs": 1}, progress=False)


if __name__ == "__main__":
    runs = read(sys.argv[1:])
    print("windows:", " ".join(f"{run.efficiency['runtime']:.3g}" for run in runs))
    for (before, after), choose in itertools.product(SIDES, (mixed_splits, splits_in_a_row)):
        if before + after <= len(runs):
            chosen = choose(len(runs), before, after)
            failed, named = alarms(runs, chosen, before)
            what = f"{before} against {after}, {len(chosen)} {choose.__name__}"
            print(f"{what}: {failed} fail, {named} name a path")
