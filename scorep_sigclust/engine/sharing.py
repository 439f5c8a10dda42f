"""How several processes share work and merge it. No MPI here, so that a simulation can use it too."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise


def shares(sizes: Sequence[int], processes: int) -> list[slice]:
    """Return a slice of the items for each process, with sizes as even as possible. Some may be empty.

    The items are laid end to end, and each goes to the process in whose equal part its middle lies.
    """
    costs = [size + 1 for size in sizes]
    # Positions are doubled, so that the middles are whole numbers.
    middles = [2 * end - cost for end, cost in zip(accumulate(costs), costs, strict=True)]
    total = 2 * sum(costs)
    cuts = [bisect_left(middles, total * process / processes) for process in range(processes + 1)]
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def children(process: int, processes: int) -> list[int]:
    """Return the processes that send to this one in a binomial tree, in the order of their items."""
    lowest_bit = process & -process
    reach = lowest_bit or processes
    steps = (1 << round_ for round_ in range(processes.bit_length()))
    return [process + step for step in steps if step < reach and process + step < processes]


def parent(process: int) -> int:
    """Return the process to which this one sends: its own number without the lowest bit."""
    return process & (process - 1)
