"""The times of two pools, arranged so that they can be subtracted."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from scorep_sigclust.comparison.pools import Pool
from scorep_sigclust.comparison.sides import Lineup
from scorep_sigclust.model.arrays import Floats
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.records import dataclass


@dataclass(frozen=True, eq=False)
class Times:
    """The first axis is the repeats. Rows are ranks, numbered as in the base run, or only the mean rank."""

    window: Floats
    seconds: Floats  # [repeats, rows, held paths]
    visits: Floats  # likewise, per thread
    busy: Floats  # [repeats, rows]: computation and buffer flushes
    mean: Floats  # [repeats, paths], of the mean rank
    mean_visits: Floats  # likewise, per thread
    least: Floats  # likewise, of the rank that has least
    waited: Floats | None  # the part of `mean` that is waiting; None unless every run has a full replay
    caused: Floats | None  # [repeats, paths]: the waiting that a path causes the mean thread


def is_partial_span(focus: Focus | None) -> bool:
    return focus is not None and (focus.start > 0 or focus.end is not None)


def paired_times(lineup: Lineup, base: Pool, other: Pool) -> tuple[Times, Times]:
    pools = base, other
    replayed = all(side.source.is_replayed for pool in pools for side in pool.sides)
    before, after = (_times(lineup, pool, replayed) for pool in pools)
    if is_partial_span(base.sides[0].source.run.focus):
        before = _with_calls_of(before, after, lineup)
    return before, after


def _times(lineup: Lineup, pool: Pool, replayed: bool) -> Times:
    tree, threads = lineup.tree, pool.resources.threads
    mean, mean_visits = pool.each("mean"), pool.each("mean_visits") / threads
    if lineup.by_rank:
        seconds = np.array([side.rank_seconds[side.order] for side in pool.sides], float)
        visits = np.array([side.rank_visits[side.order] / threads for side in pool.sides])
        busy = np.array([side.rank_work[side.order] for side in pool.sides])
    else:
        seconds, visits = mean[:, None, lineup.held], mean_visits[:, None, lineup.held]
        busy = mean.sum(axis=1, where=tree.own_work | tree.flushes)[:, None]
    return Times(
        window=pool.each("window"),
        seconds=seconds,
        visits=visits,
        busy=busy,
        mean=mean,
        mean_visits=mean_visits,
        least=pool.each("least"),
        waited=pool.each("waited") if replayed else None,
        caused=pool.each("caused") if replayed else None,
    )


def _with_calls_of(before: Times, after: Times, lineup: Lineup) -> Times:
    """Return `before` as if it had made the calls of `after`.

    A span of time holds other steps of a slower run, so only the time of a call can be compared.
    """
    old, new = before.mean_visits.mean(axis=0), after.mean_visits.mean(axis=0)
    factors = np.divide(new, old, out=np.ones(len(old)), where=old > 0)
    # What only the later run calls in the span is taken over as it is.
    unseen = (old == 0) & (new > 0)
    work, held = lineup.tree.own_work | lineup.tree.flushes, lineup.held
    factors[lineup.tree.flushes], unseen[lineup.tree.flushes] = 1, False

    def scaled(own: Floats, others: Floats) -> Floats:
        values: Floats = np.where(unseen, others.mean(axis=0), own * factors)
        return values

    mean = scaled(before.mean, after.mean)
    seconds = np.where(unseen[held], after.seconds.mean(axis=0), before.seconds * factors[held])
    more_in_held = (seconds - before.seconds).sum(axis=2, where=work[held])
    more_elsewhere = np.delete((mean - before.mean) * work, held, axis=1).sum(axis=1, keepdims=True)
    return replace(
        before,
        window=before.window + (mean - before.mean).sum(axis=1),
        seconds=seconds,
        visits=after.visits,
        busy=before.busy + more_in_held + more_elsewhere,
        mean=mean,
        mean_visits=after.mean_visits,
        least=scaled(before.least, after.least),
        waited=None if before.waited is None or after.waited is None else scaled(before.waited, after.waited),
        caused=None if before.caused is None or after.caused is None else scaled(before.caused, after.caused),
    )
