"""Keep the ranks that matter in the reduced trace, whichever cluster they are in."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.health import soundest
from scorep_sigclust.clustering.quantities import slowest_threads
from scorep_sigclust.clustering.table import useful_times
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.budget import rank_overheads
from scorep_sigclust.model.result import Result


def keep_what_matters(result: Result) -> bool:
    """Add the busiest rank, and those that the findings and the main cause of waiting name, to the kept.

    Return whether any of them is new.
    """
    run = result.run
    if run.estimate:
        return False  # the other ranks were not recorded
    kept = set(result.kept)
    busy_seconds = slowest_threads(run).totals

    def busiest_of(ranks: Ints) -> int:
        sound = soundest(run, ranks)
        return int(sound[busy_seconds[sound].argmax()])

    def keep_one_of(ranks: list[int]) -> None:
        if kept.isdisjoint(ranks):
            kept.add(busiest_of(np.asarray(ranks)))

    busiest = busiest_of(np.arange(run.rank_count))
    doubt = thresholds.OVERHEAD_DOUBT * rank_overheads(run)[busiest] if run.window.overhead else 0.0
    if busy_seconds[busiest] - doubt > (1 + thresholds.SLOWEST_MARGIN) * busy_seconds[list(kept)].max():
        kept.add(busiest)

    # Small findings come first, since a rank that is kept for one may serve a large one as well.
    named = [finding["ranks"] for finding in result.findings if finding["kind"] != "overhead"]
    for ranks in sorted(named, key=len):
        if len(ranks) >= run.rank_count:
            continue  # it singles out no rank
        if len(ranks) <= thresholds.ALL_KEPT_RANKS:
            kept.update(map(int, ranks))
        else:
            keep_one_of(ranks)
    for ranks in _main_cause_of_waiting(result):
        keep_one_of(ranks)

    grew = len(kept) > len(result.kept)
    result.kept = sorted(kept)
    return grew


def _main_cause_of_waiting(result: Result) -> list[list[int]]:
    """Return the ranks of the first cause in the `waits` block, in groups of which one rank is enough.

    A few ranks are grouped by their clusters. The block is absent until the summaries have been added.
    """
    waits = result.annotations.get("waits")
    if not waits or not waits.get("causes"):
        return []
    if waits["seconds"] < thresholds.LEAST_WAITING * useful_times(result.run).totals.sum():
        return []
    ranks = waits["causes"][0]["ranks"]
    if len(ranks) > thresholds.ALL_KEPT_RANKS:
        return [ranks]
    clusters = result.labels[ranks]
    return [np.compress(clusters == cluster, ranks).tolist() for cluster in np.unique(clusters)]
