"""Fits an offset and a drift to each rank's clock, where clocks are far apart.

It assumes that all members of a meeting (see clocks.py) leave it at about the same moment. The steps are:

1. Take the clock of one rank as the common one.
2. Fit each rank that shares meetings with ranks that have the common time. Repeat while that reaches more.
3. Fit the remaining ranks to MPI_Init.

A call here is a pair of ticks, those of its Enter and its Leave.
"""

from __future__ import annotations

import numpy as np

from scorep_sigclust.analyses.waits.clocks import MEETING, MOST_ROUNDS, Clocks, Samples
from scorep_sigclust.analyses.waits.thresholds import CLEAR_GAIN, FEWEST_FOR_DRIFT, MOST_DRIFT
from scorep_sigclust.model.arrays import Ints, Mask
from scorep_sigclust.model.events import Reading


def best_fit(samples: Samples, inits: Ints, reading: Reading) -> Clocks:
    """Return the simplest fit, or the closest if that leaves clearly smaller violations.

    The simplest can miss a drift: two ranks that both wait long in a barrier overlap there in spite of it.
    """
    simplest = _fitted(samples, inits, reading, is_closest=False)
    remaining = samples.violations(simplest).sum(dtype=float)
    if not remaining:
        return simplest
    closest = _fitted(samples, inits, reading, is_closest=True)
    if CLEAR_GAIN * samples.violations(closest).sum(dtype=float) < remaining:
        return closest
    return simplest


def _fitted(samples: Samples, inits: Ints, reading: Reading, is_closest: bool) -> Clocks:
    """Fit all ranks, by the steps above."""
    rows = np.flatnonzero(samples.roles == MEETING)
    rows = rows[np.lexsort([samples.leaves[rows], samples.ranks[rows]])]
    ranks = samples.ranks[rows]
    sets = samples.sets[rows]
    calls = np.column_stack([samples.enters[rows], samples.leaves[rows]])
    has_init = inits[:, 1] > 0
    reference = int(ranks[0] if len(ranks) else has_init.argmax())

    clocks = Clocks.unchanged(reading)
    is_aligned = np.zeros(reading.run.rank_count, bool)
    is_aligned[reference] = True
    for _ in range(MOST_ROUNDS):
        known, has_known = _known_calls(clocks, calls, ranks, sets, is_aligned[ranks], len(samples.starts))
        usable = np.flatnonzero(has_known[sets] & ~is_aligned[ranks])
        if not len(usable):
            break
        rank_starts = np.flatnonzero(np.diff(ranks[usable])) + 1
        for of_rank in np.split(usable, rank_starts):
            _fit(clocks, int(ranks[of_rank[0]]), calls[of_rank], known[sets[of_rank]], is_closest)
        is_aligned[ranks[usable]] = True

    if has_init[reference]:
        for rank in np.flatnonzero(~is_aligned & has_init).tolist():
            _fit(clocks, rank, inits[[rank]], inits[[reference]], is_closest)
    return clocks


def _known_calls(
    clocks: Clocks, calls: Ints, ranks: Ints, sets: Ints, is_aligned: Mask, set_count: int
) -> tuple[Ints, Mask]:
    """Return each meeting's call of its lowest aligned member in common time, and whether it has one."""
    lowest = np.full(set_count, len(calls))
    np.minimum.at(lowest, sets[is_aligned], np.flatnonzero(is_aligned))
    has_known = lowest < len(calls)
    chosen = lowest[has_known]
    known = np.zeros((set_count, 2), np.int64)
    known[has_known] = clocks.common(calls[chosen].T, ranks[chosen]).T
    return known, has_known


def _fit(clocks: Clocks, rank: int, own: Ints, known: Ints, is_closest: bool) -> None:
    """Set a rank's correction, so that its `own` calls overlap the `known` calls of the same meetings.

    The choices are no correction, an offset, and an offset with a drift. The simplest fit takes the first of
    those with the least violations. The closest fit takes the last that the calls allow.
    """
    gaps = known[:, 1] - own[:, 1]
    ages = own[:, 1] - clocks.origins[rank]
    half = len(gaps) // 2
    median_gap = int(np.sort(gaps)[half])
    choices = [(0, 0.0), (median_gap, 0.0)]
    if len(gaps) >= FEWEST_FOR_DRIFT:
        slopes = (gaps[-half:] - gaps[:half]) / np.maximum(ages[-half:] - ages[:half], 1)
        drift = float(np.median(slopes))
        if abs(drift) <= MOST_DRIFT:
            offset = median_gap + int(np.median(gaps - median_gap - drift * ages))
            choices.append((offset, drift))

    def violations(choice: tuple[int, float]) -> float:
        offset, drift = choice
        moved = own + offset + (drift * ages).astype(np.int64)[:, None]
        apart = np.maximum(moved[:, 0] - known[:, 1], known[:, 0] - moved[:, 1])
        return float(np.maximum(apart, 0).sum(dtype=float))

    chosen = choices[-1] if is_closest else min(choices, key=violations)
    clocks.offsets[rank], clocks.drifts[rank] = chosen
