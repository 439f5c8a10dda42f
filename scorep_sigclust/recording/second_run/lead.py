"""Computes the lead of a representative: how much longer it works than the rest of its cluster.

Recording slows a kept rank in ways that leave no events: a filtered call may cost it more than a rank that
records no function. That shows as a lead which it did not have in the first run.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.budget import rank_overheads, time_budget
from scorep_sigclust.model.result import Cluster
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.thresholds import NEGLIGIBLE_SHARE


def busy_times(run: Run) -> Floats:
    """Return each rank's seconds outside MPI, without the estimated overhead."""
    budget = time_budget(run)
    busy: Floats = (budget.total - budget.unrecorded - budget.mpi)[budget.main_threads] - rank_overheads(run)
    return busy


def lead(busy: Floats, rank: int, others: Ints) -> float:
    """Return the share of a rank's time by which it outlasts all the others, or 0."""
    others = others[others != rank]
    if not len(others) or busy[rank] <= 0:
        return 0.0
    return max(float(1 - busy[others].max() / busy[rank]), 0.0)


def slowed_representatives(
    busy: Floats, clusters: Sequence[Cluster], earlier_leads: Sequence[float], filtered: Mask
) -> dict[int, float]:
    """Return the representatives whose lead over their filtered ranks has grown, each with that growth."""
    if filtered[np.argmax(busy)]:  # then nobody waits for the recording
        return {}
    slowed = {}
    for cluster, earlier in zip(clusters, earlier_leads, strict=True):
        others = cluster.ranks[filtered[cluster.ranks]]
        growth = lead(busy, cluster.representative, others) - earlier
        if growth > NEGLIGIBLE_SHARE:
            slowed[cluster.representative] = growth
    return slowed
