"""The call paths that cause the window's waits, and those on its critical path."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from scorep_sigclust.analyses.waits.cells import caused_by
from scorep_sigclust.analyses.waits.product import Waits
from scorep_sigclust.analyses.waits.trust import why_untrusted
from scorep_sigclust.model.arrays import Floats
from scorep_sigclust.model.breakdown import Breakdown, break_down
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.waiting import WaitKind
from scorep_sigclust.records import dataclass

BORNE_SHARE = 0.8  # of a path's cost: the fewest ranks that bear this are named
MOST_LISTED = 50  # causes, and paths of the critical path


@dataclass(frozen=True, eq=False)
class Cause:
    path: int
    by_rank: Floats  # the seconds of waiting that each rank causes here, summed over all who wait
    direct: float  # the part that was waited for these ranks themselves
    of_threads: float  # the part of that which their own threads waited

    @cached_property
    def seconds(self) -> float:
        return float(self.by_rank.sum())

    @property
    def is_among_threads(self) -> bool:
        """Only direct waits tell. In a queue for a lock, most of the cost comes down the chain."""
        return 2 * self.of_threads > self.direct

    @cached_property
    def ranks(self) -> list[int]:
        order = np.argsort(-self.by_rank, kind="stable")
        borne = np.cumsum(self.by_rank[order])
        return sorted(order[: borne.searchsorted(BORNE_SHARE * borne[-1] * (1 - 1e-12)) + 1].tolist())


@dataclass(frozen=True, eq=False)
class Blame:
    """The arrays have seconds per call path."""

    causes: list[Cause]  # largest first
    critical: Floats
    imbalance: Floats  # time on the critical path, less the mean time of a thread without its waits
    critical_by_rank: Floats
    breakdown: Breakdown
    is_trusted: bool  # there is a critical path, and enough of the run was analysed to believe it

    @property
    def critical_paths(self) -> list[int]:
        """Longest first."""
        paths = np.argsort(-self.critical, kind="stable")[:MOST_LISTED]
        return [path for path in paths.tolist() if self.critical[path] > 0]


def assign_blame(waits: Waits, run: Run) -> Blame:
    tree, budget = run.tree, time_budget(run)
    sums, by_rank = np.zeros((4, len(tree))), np.zeros(run.rank_count)
    for cells in waits.costs:
        paths = tree.first_variants[cells["path"]]
        for own, name in zip(sums, ("direct", "of_threads", "indirect", "critical_inside"), strict=True):
            own += np.bincount(paths, cells[name], len(tree))
        by_rank += np.bincount(
            run.system.location_ranks[cells["location"]], cells["critical_inside"], len(by_rank)
        )
    direct, of_threads, indirect, critical = sums
    caused, is_thread = direct + of_threads + indirect, np.array(run.system.location_kinds) == "thread"
    is_idle = waits.cells["kind"] == WaitKind.named("IDLE_WORKER")  # which is in no call path's time
    cells = waits.cells[~is_idle]
    waited = np.bincount(tree.first_variants[cells["path"]], cells["inside"], len(tree))
    imbalance = np.maximum(critical - np.maximum(budget.all_paths - waited, 0) / max(is_thread.sum(), 1), 0)
    listed = [path for path in np.argsort(-caused, kind="stable")[:MOST_LISTED].tolist() if caused[path] > 0]
    causes = [
        Cause(path, own, float(direct[path] + of_threads[path]), float(of_threads[path]))
        for path, own in zip(listed, _caused_by_rank(waits, run, listed), strict=True)
    ]
    is_trusted = bool(critical.any()) and not why_untrusted(waits, run)
    return Blame(causes, critical, imbalance, by_rank, break_down(run, waits), is_trusted)


def _caused_by_rank(waits: Waits, run: Run, paths: list[int]) -> Floats:
    """As [those paths, ranks]."""
    places, sums = np.full(len(run.tree), -1), np.zeros((len(paths), run.rank_count))
    places[paths] = np.arange(len(paths))
    places = places[run.tree.first_variants]
    for cells in waits.costs:
        own = cells.compress(places[cells["path"]] >= 0)
        np.add.at(sums, (places[own["path"]], run.system.location_ranks[own["location"]]), caused_by(own))
    return sums
