"""Decides whether a filter would help, and predicts what the run would be like with it."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.arrays import Floats, Mask
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.overhead import Overhead, program_functions
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.thresholds import NEGLIGIBLE_SHARE
from scorep_sigclust.recording.filter_file import UsedFilter, extended_filter, used_filter
from scorep_sigclust.recording.overhead.choice import Choice, choose_dropped
from scorep_sigclust.recording.overhead.thresholds import MIN_BYTES_SAVED
from scorep_sigclust.recording.second_run.survey import Survey
from scorep_sigclust.records import dataclass


@dataclass(frozen=True, eq=False)
class FilterAdvice:
    """A filter that would help."""

    choice: Choice
    used: UsedFilter | None
    survey: Survey  # of the run without the dropped functions
    unfiltered_bytes: int
    remaining_seconds: float  # of overhead, on the location that has most
    remaining_share: float  # of the mean rank's time in the filtered run
    removed_share: float  # of all the overhead

    @property
    def text(self) -> str:
        earlier = self.used.text if self.used else None
        return extended_filter(earlier or "", self.choice.names, self.choice.mangled_names)


def advise_filter(run: Run, overhead: Overhead) -> FilterAdvice | None:
    """Return a filter if it removes a notable overhead, or at least half of a large trace."""
    choice = choose_dropped(run, overhead)
    if not choice.paths.any():
        return None
    before = Survey(run)
    if before.bare_ranks().any():  # ranks had different filters, and the directory has only one of them
        return None
    after = Survey(run, choice.paths)
    budget = time_budget(run)
    window = float(budget.whole_run.max() if run.focus else budget.total.max())
    removed = _costs_of(run, overhead, choice.paths)
    remaining = _costs_of(run, overhead, program_functions(run.tree) & ~choice.paths)
    bytes_before = before.rank_bytes.max()
    bytes_saved = bytes_before - after.rank_bytes.max()
    shrinks_trace = bytes_saved >= max(MIN_BYTES_SAVED, bytes_before / 2)
    if removed.max() < NEGLIGIBLE_SHARE * window and not shrinks_trace:
        return None

    mean_remaining = float(np.maximum.reduceat(remaining, run.system.first_location[:-1]).mean())
    # The ranks that gain more than others may only wait longer.
    least_removed = float(removed.min(where=removed > 0, initial=removed.max()))
    return FilterAdvice(
        choice,
        used_filter(run.path.parent),
        after,
        unfiltered_bytes=round(before.rank_bytes.sum()),
        remaining_seconds=float(remaining.max()),
        remaining_share=mean_remaining / max(window - least_removed, mean_remaining),
        removed_share=float(removed.sum() / (removed.sum() + remaining.sum())),
    )


def _costs_of(run: Run, overhead: Overhead, paths: Mask) -> Floats:
    """Return the seconds that the visits to these paths cost each location."""
    visits = [slab.values("visits").sum(axis=1, where=paths) for slab in run.profile.slabs()]
    costs: Floats = np.concatenate(visits) * 2 * overhead.location_event_seconds
    return costs
