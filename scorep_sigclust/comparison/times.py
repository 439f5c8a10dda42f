"""Arrange the times of two groups so that they can be subtracted."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from scorep_sigclust.comparison.alignment import AlignedRun, Alignment
from scorep_sigclust.comparison.groups import Group, has_repeats
from scorep_sigclust.comparison.repeats import Repeats
from scorep_sigclust.comparison.single_runs import SingleRuns
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.records import dataclass


@dataclass(frozen=True, eq=False)
class Times:
    """The first axis is the repeats. Rows are ranks, numbered as in the base run, or only the mean rank."""

    window: Floats
    seconds: Floats  # [repeats, rows, main paths]
    visits: Floats  # likewise, per thread
    busy: Floats  # [repeats, rows]: computation and buffer flushes
    mean: Floats  # [repeats, paths], of the mean rank
    mean_visits: Floats  # likewise, per thread
    least: Floats  # likewise, of the rank that has least
    waited: Floats | None  # the part of `mean` that is waiting; None unless every run has a full replay
    caused: Floats | None  # [repeats, paths]: the waiting that a path causes the mean thread


class Pair:
    """The base and one other group, with their times and the test that suits their numbers of repeats."""

    def __init__(self, alignment: Alignment, base: Group, other: Group) -> None:
        self.alignment = alignment
        self.tree = alignment.tree
        self.base = base
        self.other = other
        self.runs = base.runs + other.runs
        is_replayed = all(run.source.is_replayed for run in self.runs)
        self.before = _times(alignment, base, is_replayed)
        self.after = _times(alignment, other, is_replayed)
        if is_partial_span(base.runs[0].source.run.focus):
            self.before = _with_calls_of(self.before, self.after, alignment)
        self.all_rows = np.arange(self.before.busy.shape[1])
        self.noise: SingleRuns | Repeats
        if has_repeats(base, other):
            self.noise = Repeats(base.each("window"), other.each("window"), base.window)
        else:
            self.noise = SingleRuns(base.runs[0], other.runs[0], alignment.by_rank)

    @property
    def has_equal_resources(self) -> bool:
        """If not, a rank has another part of the problem, and its counts say nothing of the program."""
        return self.base.resources == self.other.resources

    def ranks_of(self, run: AlignedRun, rows: Ints) -> Ints:
        """Return the ranks of a run that these rows stand for."""
        return run.counterparts[rows] if self.alignment.by_rank else np.arange(run.rank_count)


def is_partial_span(focus: Focus | None) -> bool:
    """Say whether the focus is a span of time that leaves something out."""
    return focus is not None and (focus.start > 0 or focus.end is not None)


def _times(alignment: Alignment, group: Group, is_replayed: bool) -> Times:
    tree = alignment.tree
    threads = group.resources.threads
    mean = group.each("mean")
    mean_visits = group.each("mean_visits") / threads
    if alignment.by_rank:
        seconds = np.array([run.rank_seconds[run.counterparts] for run in group.runs], float)
        visits = np.array([run.rank_visits[run.counterparts] / threads for run in group.runs])
        busy = np.array([run.rank_work[run.counterparts] for run in group.runs])
    else:
        seconds = mean[:, None, alignment.main_paths]
        visits = mean_visits[:, None, alignment.main_paths]
        busy = mean.sum(axis=1, where=tree.own_work | tree.flushes)[:, None]
    return Times(
        window=group.each("window"),
        seconds=seconds,
        visits=visits,
        busy=busy,
        mean=mean,
        mean_visits=mean_visits,
        least=group.each("least"),
        waited=group.each("waited") if is_replayed else None,
        caused=group.each("caused") if is_replayed else None,
    )


def _with_calls_of(before: Times, after: Times, alignment: Alignment) -> Times:
    """Return `before` as if it had made the calls of `after`.

    A span of time holds other steps of a slower run, so only the time of a call can be compared.
    """
    tree = alignment.tree
    main = alignment.main_paths
    old_visits = before.mean_visits.mean(axis=0)
    new_visits = after.mean_visits.mean(axis=0)
    factors = np.divide(new_visits, old_visits, out=np.ones(len(tree)), where=old_visits > 0)
    factors[tree.flushes] = 1
    # What only the later run calls in the span is taken over as it is.
    only_later = (old_visits == 0) & (new_visits > 0) & ~tree.flushes

    def scaled(old: Floats, new: Floats) -> Floats:
        values: Floats = np.where(only_later, new.mean(axis=0), old * factors)
        return values

    def scaled_if_known(old: Floats | None, new: Floats | None) -> Floats | None:
        return None if old is None or new is None else scaled(old, new)

    mean = scaled(before.mean, after.mean)
    seconds = np.where(only_later[main], after.seconds.mean(axis=0), before.seconds * factors[main])
    is_work = tree.own_work | tree.flushes
    more_in_main = (seconds - before.seconds).sum(axis=2, where=is_work[main])
    more_elsewhere = np.delete((mean - before.mean) * is_work, main, axis=1).sum(axis=1, keepdims=True)
    return replace(
        before,
        window=before.window + (mean - before.mean).sum(axis=1),
        seconds=seconds,
        visits=after.visits,
        busy=before.busy + more_in_main + more_elsewhere,
        mean=mean,
        mean_visits=after.mean_visits,
        least=scaled(before.least, after.least),
        waited=scaled_if_known(before.waited, after.waited),
        caused=scaled_if_known(before.caused, after.caused),
    )
