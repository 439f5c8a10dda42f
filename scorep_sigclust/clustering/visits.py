"""What the visits of a call path say about the noise in its total.

The shortest and the longest visit give the scatter between visits. Traces and Score-P's profiles have both.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from scorep_sigclust.clustering.gaps import LEAST_STEP, levels_under
from scorep_sigclust.clustering.table import HUGE_GROUP, SIDE_CELLS, Table, evenly, useful_times
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass

_FEWEST_VISITS = 5
_LEAST_NOISE = 0.003  # no two cores are more alike
_LARGEST_JITTER = 1.2  # among few visits, a longer stall is worth a cluster


@dataclass(eq=False)
class Visits:
    """Rows are those of the useful times. They are read when first needed, and only the heaviest."""

    run: Run
    steady: Table  # the useful times without interruptions

    @cached_property
    def _rows(self) -> dict[int, Floats]:
        """Per row, [visits, shortest, longest] by rank; zero where callees or threads blur them."""
        run, times = self.run, useful_times(self.run)
        if not {"visits", "min_time", "max_time"} <= run.profile.metrics.keys():
            return {}
        weights = times.values[:, evenly(np.arange(run.rank_count), 1024)].sum(axis=1)
        varied = run.tree.first_variants[run.tree.first_variants != np.arange(len(run.tree))]
        weights *= (times.paths >= 0) & ~np.isin(times.paths, varied) & (weights > 0.01 * weights.sum())
        rows = np.argsort(-weights, kind="stable")[: max(4, SIDE_CELLS // run.rank_count)]
        rows = rows[weights[rows] > 0]
        found = np.zeros((len(rows), 3, run.rank_count), np.float32)
        for slab in run.profile.slabs() if len(rows) else ():
            ranks, cells = (
                slice(slab.ranks.start, slab.ranks.stop),
                np.ix_(slab.first_rows, times.paths[rows]),
            )
            count, shortest, longest = (
                slab.values(name)[cells].T for name in ("visits", "min_time", "max_time")
            )
            own = times.values[rows, ranks]
            fits = (count * shortest <= 1.02 * own) & (own <= 1.02 * count * longest) & (longest < own)
            found[:, :, ranks] = (
                np.stack([count, shortest, longest], axis=1) * (fits & (count >= _FEWEST_VISITS))[:, None]
            )
        return dict(zip(rows.tolist(), found, strict=True))

    def levels(self, row: int, ranks: Ints) -> Iterator[tuple[Ints, float]]:
        """The places of each group that the scatter cannot explain, and its step from the commonest."""
        if len(ranks) > HUGE_GROUP or row not in self._rows:
            return
        count, shortest, longest = self._rows[row][:, ranks].astype(np.float64)
        if not count.all():
            return
        totals = self.steady.values[row, ranks].astype(np.float64)
        mean = totals / count
        below, above = np.median(1 - shortest / mean), np.median(longest / mean - 1)
        if 2 * below < above and below < 0.25 and shortest.all():
            # Delays only add time, so the fastest visit is nearly free of them.
            values, noise = count * shortest, 1.5 * below / np.median(count)
        else:
            values, noise = totals, (below + above) / _usual_range(np.median(count)) / np.median(count) ** 0.5
        order = np.argsort(values, kind="stable")
        edges = levels_under(np.log(values[order]), max(float(noise), _LEAST_NOISE))
        groups = np.split(order, edges[1:-1])
        means = np.array([totals[group].mean() for group in groups])
        if (np.diff(np.log(means)) >= LEAST_STEP).all():
            common = int(np.diff(edges).argmax())
            for level, group in enumerate(groups):
                if level != common:
                    yield np.sort(group), float(abs(means[level] - means[common]))

    def is_jitter(self, row: int, ranks: Ints, leaving: Ints) -> bool:
        """Whether a few ranks are a little slower only because a few of their visits were held up."""
        times = self.steady
        totals = times.row(row)[ranks]
        own, usual = float(np.median(totals[leaving])), float(np.median(totals))
        if len(leaving) > max(2, len(ranks) // 10) or not usual < own < _LARGEST_JITTER * usual:
            return False
        rows = self._rows.keys() if row == times.total_row else self._rows.keys() & {row}
        longest = sum((self._rows[known][2, ranks] for known in rows), np.zeros(len(ranks)))
        held_up = np.median(longest[leaving]) - own / usual * np.median(longest)
        return bool(np.median(longest) and 4 * held_up >= own - usual)


def _usual_range(count: float) -> float:
    """From the least to the greatest of so many normal values, in standard deviations, after Blom."""
    from statistics import NormalDist  # slow to import, and few jobs come here

    return -2 * NormalDist().inv_cdf(0.625 / (count + 0.25))
