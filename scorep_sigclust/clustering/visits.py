"""Judge the noise in a call path's total time from its single visits.

The shortest and the longest visit give the scatter between visits. Traces and Score-P's profiles have both.
They include the callees, so this works only for call paths whose callees take next to no time.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.gaps import known_noise_edges
from scorep_sigclust.clustering.interruptions import most_delayed_by_chance
from scorep_sigclust.clustering.table import (
    FEWEST_ROWS,
    HUGE_GROUP,
    LUMPED,
    SIDE_CELLS,
    Table,
    evenly,
    useful_times,
)
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass

_METRICS = ("visits", "min_time", "max_time")
_LONGEST = _METRICS.index("max_time")
_WEIGHED_RANKS = 1024  # a sample of these shows which call paths are heavy


@dataclass(eq=False)
class Visits:
    """The visits behind the heaviest rows of the useful times. They are read when first needed."""

    run: Run
    times: Table  # the useful times without interruptions

    def distinct_groups(self, row: int, ranks: Ints) -> Iterator[tuple[Ints, float]]:
        """Yield each group that differs from the largest by more than the scatter between visits explains.

        Each comes as indices into `ranks`, with its difference in seconds.
        """
        if len(ranks) > HUGE_GROUP or row not in self._by_row:
            return
        count, shortest, longest = self._by_row[row][:, ranks].astype(np.float64)
        if not count.all():
            return
        totals = self.times.values[row, ranks].astype(np.float64)
        values, deviation = _values_and_noise(totals, count, shortest, longest)
        order = np.argsort(values, kind="stable")
        edges = known_noise_edges(np.log(values[order]), max(deviation, thresholds.LEAST_NOISE))
        groups = np.split(order, edges[1:-1])
        means = np.array([totals[group].mean() for group in groups])
        if not (np.diff(np.log(means)) >= thresholds.LEAST_STEP).all():
            return
        largest = int(np.diff(edges).argmax())
        for index, group in enumerate(groups):
            if index != largest:
                yield np.sort(group), float(abs(means[index] - means[largest]))

    def is_jitter(self, row: int, ranks: Ints, leaving: Ints) -> bool:
        """Say whether a few of the ranks are a little slower only because some visits were held up."""
        totals = self.times.row(row)[ranks]
        own = float(np.median(totals[leaving]))
        usual = float(np.median(totals))
        is_a_little_slower = usual < own < thresholds.LARGEST_JITTER * usual
        if not is_a_little_slower or len(leaving) > most_delayed_by_chance(len(ranks)):
            return False
        longest = np.zeros(len(ranks))
        for known_row, visits in self._by_row.items():
            if row in (known_row, self.times.total_row):
                longest += visits[_LONGEST, ranks]
        usual_longest = np.median(longest)
        delay = np.median(longest[leaving]) - own / usual * usual_longest
        return bool(usual_longest and delay >= thresholds.JITTER_SHARE * (own - usual))

    @cached_property
    def _by_row(self) -> dict[int, Floats]:
        """Per row, the `_METRICS` as [metrics, ranks]. They are zero where callees or threads blur them."""
        run = self.run
        if not set(_METRICS) <= run.profile.metrics.keys():
            return {}
        times = useful_times(run)
        rows = _heavy_rows(run, times)
        if not len(rows):
            return {}
        found = np.zeros((len(rows), len(_METRICS), run.rank_count), np.float32)
        for slab in run.profile.slabs():
            ranks = slice(slab.ranks.start, slab.ranks.stop)
            cells = np.ix_(slab.first_rows, times.paths[rows])
            count, shortest, longest = (slab.values(name)[cells].T for name in _METRICS)
            own = times.values[rows, ranks]
            usable = (count >= thresholds.FEWEST_VISITS) & (longest < own)
            usable &= count * shortest <= thresholds.VISIT_SLACK * own
            usable &= own <= thresholds.VISIT_SLACK * count * longest
            found[:, :, ranks] = np.stack([count, shortest, longest], axis=1) * usable[:, None]
        return dict(zip(rows.tolist(), found, strict=True))


def _heavy_rows(run: Run, times: Table) -> Ints:
    """Return the rows that matter and hold a single call path, heaviest first, as many as fit."""
    weights = times.values[:, evenly(np.arange(run.rank_count), _WEIGHED_RANKS)].sum(axis=1)
    first_variants = run.tree.first_variants
    with_variants = first_variants[first_variants != np.arange(len(run.tree))]
    is_single = (times.paths != LUMPED) & ~np.isin(times.paths, with_variants)
    weights *= is_single & (weights > thresholds.LEAST_SHARE * weights.sum())
    rows = np.argsort(-weights, kind="stable")[: max(FEWEST_ROWS, SIDE_CELLS // run.rank_count)]
    heavy: Ints = rows[weights[rows] > 0]
    return heavy


def _values_and_noise(
    totals: Floats, count: Floats, shortest: Floats, longest: Floats
) -> tuple[Floats, float]:
    """Return the least noisy measure of each rank's time, and its relative standard deviation."""
    mean = totals / count
    below = np.median(1 - shortest / mean)
    above = np.median(longest / mean - 1)
    usual_count = float(np.median(count))
    is_one_sided = thresholds.ONE_SIDED_RATIO * below < above and below < thresholds.ONE_SIDED_DELAY
    if is_one_sided and shortest.all():
        # Delays only add time, so the shortest visit is nearly free of them.
        return count * shortest, float(thresholds.SHORTEST_VISIT_MARGIN * below / usual_count)
    per_visit = (below + above) / _usual_range(usual_count)
    return totals, float(per_visit / usual_count**0.5)


def _usual_range(count: float) -> float:
    """Return the expected range of so many normal values, in standard deviations, by Blom's formula."""
    from statistics import NormalDist  # slow to import, and few jobs come here

    return -2 * NormalDist().inv_cdf(0.625 / (count + 0.25))
