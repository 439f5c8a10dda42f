"""Ranks that are kept because they matter, whichever cluster they are in."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.clustering.health import soundest
from scorep_sigclust.clustering.quantities import slowest_threads
from scorep_sigclust.clustering.table import useful_times
from scorep_sigclust.model.budget import rank_overheads
from scorep_sigclust.model.result import Result

_FEW_RANKS = 3  # a finding that names more gets one of them kept
_SAME_PACE = 0.01
_SAME_OVERHEAD = 0.1  # of a rank's estimated overhead: a smaller lead may be that estimate's error
_LEAST_WAITING = 0.01  # of the useful time; less is not worth a rank in the reduced trace


def keep_what_matters(result: Result) -> bool:
    """Adds the rank that sets the run time, and those that the findings and the main cause of waiting name.

    Says whether any is new.
    """
    run, chosen = result.run, set(result.kept)
    if run.estimate:
        return False  # the other ranks were not recorded
    busy = slowest_threads(run).totals
    findings = [finding["ranks"] for finding in result.findings if finding["kind"] != "overhead"]
    findings = [named for named in findings if len(named) < run.rank_count]  # the rest single out no rank
    pacemaker = int((ranks := soundest(run, np.arange(run.rank_count)))[busy[ranks].argmax()])
    doubt = _SAME_OVERHEAD * rank_overheads(run)[pacemaker] if run.window.overhead else 0.0
    if busy[pacemaker] - doubt > (1 + _SAME_PACE) * busy[list(chosen)].max():
        chosen.add(pacemaker)

    def keep_one_of(named: list[int]) -> None:
        if chosen.isdisjoint(named):
            ranks = soundest(run, np.asarray(named))
            chosen.add(int(ranks[busy[ranks].argmax()]))

    # A rank that is kept for a small finding may serve a large one as well.
    for named in sorted(filter(len, findings), key=len):
        if len(named) <= _FEW_RANKS:
            chosen.update(map(int, named))
        else:
            keep_one_of(named)
    for named in _main_cause_of_waiting(result):
        keep_one_of(named)
    grew, result.kept = len(chosen) > len(result.kept), sorted(chosen)
    return grew


def _main_cause_of_waiting(result: Result) -> list[list[int]]:
    """Return the ranks of the first cause in the `waits` block, in groups of which one rank is enough.

    A few ranks are grouped by their clusters. The block is absent until the summaries have been added.
    """
    waits = result.annotations.get("waits")
    if not waits or not waits.get("causes"):
        return []
    if waits["seconds"] < _LEAST_WAITING * useful_times(result.run).totals.sum():
        return []
    ranks = waits["causes"][0]["ranks"]
    if len(ranks) > _FEW_RANKS:
        return [ranks]
    clusters = result.labels[ranks]
    return [np.compress(clusters == cluster, ranks).tolist() for cluster in np.unique(clusters)]
