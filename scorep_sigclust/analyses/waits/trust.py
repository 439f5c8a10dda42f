"""Tells how much of a run the replay has followed, and what cannot be believed because of the rest."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.analyses.waits.thresholds import LEAST_NAMED_CALL, MOST_UNFOLLOWED, MOST_UNMATCHED
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.wait_sums import Coverage, Waits
from scorep_sigclust.text import name_ranks, percent, seconds

MOST_NAMED_CALLS = 3


def recorded_run(run: Run) -> Run:
    """Return the run whose events were replayed. For a second run, that is not the estimate made from it."""
    if run.estimate and run.estimate.recorded:
        return run.estimate.recorded
    return run


def analysed_share(coverage: Coverage, run: Run) -> float:
    """Return the analysed share of the operations or of the time in MPI calls, whichever is less."""
    unfollowed = float(coverage.unfollowed["inside"].sum())
    if not unfollowed:
        return coverage.matched_share
    in_mpi = max(float(time_budget(run).mpi.sum()), unfollowed)
    return min(coverage.matched_share, 1 - unfollowed / in_mpi)


def unfollowed_calls(coverage: Coverage, run: Run) -> str:
    """Name the calls that the replay could not follow. Return "" if their time does not matter."""
    cells = coverage.unfollowed
    longest = float(np.bincount(cells["location"], cells["inside"]).max(initial=0))
    if longest <= MOST_UNFOLLOWED * time_budget(run).total.max():
        return ""
    regions, numbers = run.tree.region_table
    times = np.bincount(numbers[cells["path"]], cells["inside"])
    costliest = np.argsort(-times, kind="stable")[:MOST_NAMED_CALLS]
    names = ", ".join(regions[one].name for one in costliest if times[one] > LEAST_NAMED_CALL * times.sum())
    return f"a rank spends up to {seconds(longest)} in calls whose partners are not known ({names})"


def why_untrusted(waits: Waits, run: Run) -> str:
    """Say why the critical path and the savings cannot be believed. Return "" if they can."""
    run = recorded_run(run)
    if run.incomplete:
        ranks = sorted(set[int]().union(*run.incomplete.values()))
        return f"the events of {name_ranks(ranks)} are missing or damaged"
    coverage = waits.coverage
    if not coverage:
        return ""
    if coverage.unaligned:
        return "the clocks of the ranks disagree"
    calls = unfollowed_calls(coverage, run)
    if calls:
        return calls
    if coverage.matched_share < 1 - MOST_UNMATCHED:
        return f"{percent(1 - coverage.matched_share)} of the messages and collectives lack a partner"
    return ""


def why_no_ideal(waits: Waits, run: Run) -> str:
    """Say why the run's length on an ideal network is not known. Return "" if it is.

    This is stricter than `why_untrusted`, because a single missing partner can change that length.
    """
    reason = why_untrusted(waits, run)
    if reason or not waits.coverage:
        return reason
    if waits.coverage.pauses:
        return "recording was off for part of the run"
    if waits.coverage.unmatched:
        return "some messages or collectives lack a partner"
    return ""
