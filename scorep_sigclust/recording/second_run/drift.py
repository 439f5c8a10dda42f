"""Finds signs that the clusters of the first run no longer hold in the second."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.clustering.signatures import LOOSE_LEVELS
from scorep_sigclust.model.arrays import Mask
from scorep_sigclust.model.result import Cluster
from scorep_sigclust.model.run import LEVELS
from scorep_sigclust.recording.second_run.survey import Baseline, Survey
from scorep_sigclust.recording.second_run.thresholds import NOTABLE_CHANGE, NOTABLE_TIME, OVERHEAD_ERROR


def changes(before: Baseline, now: Baseline, duration: float, same_window: bool) -> Iterator[str]:
    """Yield a phrase for each way in which a representative behaves otherwise than in the first run."""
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
    if (
        same_window
        and _is_notable(before.useful_time, now.useful_time)
        and abs(before.useful_time - now.useful_time) > NOTABLE_TIME * duration + unsure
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
