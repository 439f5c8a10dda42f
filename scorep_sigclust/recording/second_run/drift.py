"""Finds signs that the clusters of the first run no longer hold in the second."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from scorep_sigclust.clustering.signatures import LOOSE_LEVELS
from scorep_sigclust.model.arrays import Mask
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.result import USEFUL_TIME_VERSION, Cluster, useful_time_version_of
from scorep_sigclust.model.run import LEVELS, Run
from scorep_sigclust.recording.second_run.survey import Baseline, Survey
from scorep_sigclust.recording.second_run.thresholds import NOTABLE_CHANGE, NOTABLE_TIME, OVERHEAD_ERROR


def redefined_seconds(earlier: Mapping[str, Any], run: Run, rank: int) -> float:
    """Return how much of a rank's time the `earlier` clusters.json may have counted as useful, unlike us."""
    if "window" not in earlier:
        return math.inf
    if useful_time_version_of(earlier) == USEFUL_TIME_VERSION:
        return 0.0
    budget = time_budget(run)
    no_longer_useful = budget.io + budget.fork_join + budget.overhead
    return float(no_longer_useful[run.system.locations_of(rank)].sum())


def changes(before: Baseline, now: Baseline, duration: float, redefined: float = 0.0) -> Iterator[str]:
    """Yield a phrase for each way in which a representative behaves otherwise than in the first run.

    Its useful time may have fallen by `redefined` seconds without any change.
    """
    differences = {}
    for name in sorted(before.mpi_calls | now.mpi_calls):
        difference = abs(before.mpi_calls.get(name, 0) - now.mpi_calls.get(name, 0))
        if difference:
            differences[name] = difference
    if differences:
        name = max(differences, key=differences.__getitem__)
        text = f"it calls {name} {now.mpi_calls.get(name, 0):,} times, not {before.mpi_calls.get(name, 0):,}"
        if len(differences) > 1:
            text += f", and {len(differences) - 1} other MPI calls changed"
        yield text
    if (
        before.bytes_sent is not None
        and now.bytes_sent is not None
        and _is_notable(before.bytes_sent, now.bytes_sent)
    ):
        yield f"it sends {now.bytes_sent:,} bytes, not {before.bytes_sent:,}"
    unsure = OVERHEAD_ERROR * (before.overhead + now.overhead)
    comparable = min(max(before.useful_time, now.useful_time), now.useful_time + redefined)
    if (
        _is_notable(before.useful_time, comparable)
        and abs(before.useful_time - comparable) > NOTABLE_TIME * duration + unsure
    ):
        yield f"its useful time is {now.useful_time:.3g} s, not {before.useful_time:.3g} s"


def strays(cluster: Cluster, signature: str, survey: Survey, seen: Mask) -> list[int]:
    """Return the ranks of a cluster whose MPI calls are no longer those of its representative.

    A filter leaves the MPI calls, so every rank that is `seen` can be checked.
    """
    mpi_calls = survey.mpi_calls
    if signature in LOOSE_LEVELS:
        signature = LOOSE_LEVELS[signature][0]
        mpi_calls = survey.talking_calls
    if not cluster.exact or signature not in LEVELS:
        return []
    ranks = cluster.ranks[seen[cluster.ranks]]
    theirs = mpi_calls[ranks]
    planned = mpi_calls[cluster.representative]
    differing = (theirs > 0) != (planned > 0) if signature == "paths" else theirs != planned
    found: list[int] = ranks[np.any(differing, axis=1)].tolist()
    return found


def _is_notable(before: float, now: float) -> bool:
    return abs(before - now) > NOTABLE_CHANGE * min(before, now)
