"""How much of a run the replay has followed, and what can be said in spite of the rest."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.wait_sums import Coverage, Waits
from scorep_sigclust.text import name_ranks, percent, seconds

NOTABLE_SHARE = 0.01  # of the operations that lack a partner, or of the window that a thread is not followed
MOST_NAMED_CALLS = 3


def analysed_share(coverage: Coverage, run: Run) -> float:
    """That of the operations, or of the time in MPI calls, whichever is less."""
    unfollowed = float(coverage.unfollowed["inside"].sum())
    of_time = 1 - unfollowed / max(float(time_budget(run).mpi.sum()), unfollowed) if unfollowed else 1.0
    return min(coverage.matched_share, of_time)


def unfollowed_calls(coverage: Coverage, run: Run) -> str:
    """Names the calls that the replay could not follow. It is empty if their time does not matter."""
    cells = coverage.unfollowed
    longest = float(np.bincount(cells["location"], cells["inside"]).max(initial=0))
    if longest <= NOTABLE_SHARE * time_budget(run).total.max():
        return ""
    regions, numbers = run.tree.region_table
    times = np.bincount(numbers[cells["path"]], cells["inside"])
    costliest = np.argsort(-times, kind="stable")[:MOST_NAMED_CALLS]
    names = ", ".join(regions[one].name for one in costliest if times[one] > NOTABLE_SHARE * times.sum())
    return f"a rank spends up to {seconds(longest)} in calls whose partners are not known ({names})"


def why_untrusted(waits: Waits, run: Run) -> str:
    """Why the critical path and the savings cannot be believed. It is empty if they can."""
    run, coverage = (run.estimate and run.estimate.recorded) or run, waits.coverage
    if run.incomplete:
        ranks = sorted({rank for own in run.incomplete.values() for rank in own})
        return f"the events of {name_ranks(ranks)} are missing or damaged"
    if not coverage:
        return ""
    if coverage.unaligned:
        return "the clocks of the ranks disagree"
    if calls := unfollowed_calls(coverage, run):
        return calls
    if coverage.matched_share < 1 - NOTABLE_SHARE:
        return f"{percent(1 - coverage.matched_share)} of the messages and collectives lack a partner"
    return ""


def why_no_ideal(waits: Waits, run: Run) -> str:
    """A single missing partner can change the length of the run on an ideal network."""
    coverage = waits.coverage
    if reason := why_untrusted(waits, run):
        return reason
    if coverage and coverage.pauses:
        return "recording was off for part of the run"
    return "some messages or collectives lack a partner" if coverage and coverage.unmatched else ""
