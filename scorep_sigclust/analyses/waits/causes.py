"""Adds up the costs of the replay to the root causes and the critical path of the whole run."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.analyses.waits.thresholds import NAMED_RANKS_SHARE
from scorep_sigclust.analyses.waits.trust import why_untrusted
from scorep_sigclust.model.arrays import Floats
from scorep_sigclust.model.blame import Blame, Cause
from scorep_sigclust.model.breakdown import break_down
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.wait_sums import Waits, caused_by
from scorep_sigclust.model.waiting import WaitKind

MOST_LISTED = 50  # causes, and paths of the critical path
_ROUNDING = 1e-12  # relative


def assign_blame(waits: Waits, run: Run) -> Blame:
    """Return the causes and the critical path. Paths that differ only in parameters count as one."""
    tree = run.tree
    direct, of_threads, indirect, critical = np.zeros((4, len(tree)))
    critical_by_rank = np.zeros(run.rank_count)
    for cells in waits.costs:
        paths = tree.first_variants[cells["path"]]
        direct += np.bincount(paths, cells["direct"], len(tree))
        of_threads += np.bincount(paths, cells["of_threads"], len(tree))
        indirect += np.bincount(paths, cells["indirect"], len(tree))
        critical += np.bincount(paths, cells["critical_inside"], len(tree))
        ranks = run.system.location_ranks[cells["location"]]
        critical_by_rank += np.bincount(ranks, cells["critical_inside"], run.rank_count)

    listed = _largest_paths(direct + of_threads + indirect)
    causes = []
    for path, by_rank in zip(listed, _caused_by_rank(waits, run, listed), strict=True):
        all_direct = float(direct[path] + of_threads[path])
        causes.append(Cause(path, by_rank, _main_ranks(by_rank), all_direct, float(of_threads[path])))
    return Blame(
        causes=causes,
        critical=critical,
        critical_paths=_largest_paths(critical),
        imbalance=np.maximum(critical - _mean_work(waits, run), 0),
        critical_by_rank=critical_by_rank,
        breakdown=break_down(run, waits),
        is_trusted=bool(critical.any()) and not why_untrusted(waits, run),
    )


def _largest_paths(seconds: Floats) -> list[int]:
    """Return the call paths with the most seconds, largest first."""
    paths = np.argsort(-seconds, kind="stable")[:MOST_LISTED]
    return [path for path in paths.tolist() if seconds[path] > 0]


def _mean_work(waits: Waits, run: Run) -> Floats:
    """Return the mean thread's seconds in each call path, without its waits."""
    # The time of an idle worker is in no call path, so there is nothing to subtract it from.
    cells = waits.cells[waits.cells["kind"] != WaitKind.named("IDLE_WORKER")]
    waited = np.bincount(run.tree.first_variants[cells["path"]], cells["inside"], len(run.tree))
    thread_count = np.count_nonzero(np.array(run.system.location_kinds) == "thread")
    work: Floats = np.maximum(time_budget(run).all_paths - waited, 0) / max(int(thread_count), 1)
    return work


def _caused_by_rank(waits: Waits, run: Run, paths: list[int]) -> Floats:
    """Return the seconds of waiting caused, with a row for each of `paths` and a column for each rank."""
    row_of_path = np.full(len(run.tree), -1)
    row_of_path[paths] = np.arange(len(paths))
    row_of_path = row_of_path[run.tree.first_variants]
    sums = np.zeros((len(paths), run.rank_count))
    for cells in waits.costs:
        listed = cells.compress(row_of_path[cells["path"]] >= 0)
        ranks = run.system.location_ranks[listed["location"]]
        np.add.at(sums, (row_of_path[listed["path"]], ranks), caused_by(listed))
    return sums


def _main_ranks(by_rank: Floats) -> list[int]:
    """Return the fewest ranks that together have NAMED_RANKS_SHARE of the seconds."""
    order = np.argsort(-by_rank, kind="stable")
    reached = np.cumsum(by_rank[order])
    last = reached.searchsorted(NAMED_RANKS_SHARE * reached[-1] * (1 - _ROUNDING))
    return sorted(order[: last + 1].tolist())
