"""How several processes share work and merge it. No MPI here, so that a simulation can use it too."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise


def shares(sizes: Sequence[int], processes: int) -> list[slice]:
    """Consecutive items for each process, with sizes as even as the items allow. Some may be empty."""
    costs = [size + 1 for size in sizes]
    middles = [2 * end - cost for end, cost in zip(accumulate(costs), costs, strict=True)]
    total = 2 * sum(costs)
    cuts = [bisect_left(middles, total * process / processes) for process in range(processes + 1)]
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def children(process: int, processes: int) -> list[int]:
    """Whom a process hears from in a binomial tree, one per round. Each covers the items that follow."""
    reach = process & -process or processes
    steps = (1 << round_ for round_ in range(processes.bit_length()))
    return [process + step for step in steps if step < reach and process + step < processes]


def parent(process: int) -> int:
    return process & (process - 1)
