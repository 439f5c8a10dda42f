"""Tell healthy ranks from those whose record is incomplete, which must not stand for healthy ones."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.run import Run

STATES = range(3)
HEALTHY, DAMAGED, MUTED = STATES


def rank_states(run: Run) -> Ints:
    """Return each rank's state."""
    states = np.full(run.rank_count, HEALTHY, np.int8)
    states[run.muted] = MUTED
    states[list(run.damaged)] = DAMAGED
    return states


def soundest(run: Run, ranks: Ints) -> Ints:
    """Return the healthy ones of these ranks. Failing that, return the damaged ones, and then the muted."""
    states = rank_states(run)[ranks]
    sound: Ints = ranks[states == states.min()]
    return sound
