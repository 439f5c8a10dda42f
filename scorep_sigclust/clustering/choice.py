"""Choose the signature level where the user names none: the finest that gives a handful of clusters.

1. If the exact classes are few, keep them, and split them where ranks clearly differ.
2. Otherwise group the ranks by their times alone. That shows which error can be reached.
3. Try the loose levels from the finest on, and take the first that gives few clusters and about that error.
   If none does, keep the groups of step 2.

In steps 2 and 3, smooth spreads of time are divided too, to keep the error small.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.behaviour import Behaviour, Draft
from scorep_sigclust.clustering.health import HEALTHY
from scorep_sigclust.clustering.levels import (
    classes_at,
    crossed,
    exact_level,
    first_ranks,
    has_level,
    is_one_class,
    places,
)
from scorep_sigclust.clustering.roles import broad_roles
from scorep_sigclust.clustering.search import divide, table_error
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.result import Cluster, Result, Summary
from scorep_sigclust.model.run import Run
from scorep_sigclust.text import byte_size


def choose_clusters(behaviour: Behaviour) -> tuple[str, list[Cluster]]:
    """Return the finest level at which the ranks of each cluster are alike, and the clusters."""
    if behaviour.tolerance is None:
        draft = _best_draft(behaviour)
    else:
        draft = behaviour.draft(classes_at(behaviour.run, "program"))
    return _finest_shared_level(behaviour.run, draft.clusters), behaviour.finish(draft)


def describe_choice(result: Result) -> Summary | None:
    """Say what the exact classes would cost, if they were given up."""
    run = result.run
    exact = exact_level(run)
    if result.signature == exact or not classes_at(run, exact).any():
        return None
    firsts = first_ranks(classes_at(run, exact))
    size = None
    cost = ""
    if run.rank_sizes is not None:
        size = int(run.rank_sizes[firsts].sum())
        cost = f" ({byte_size(size)})"
    summary = Summary({}, {"exact_classes": {"signature": exact, "count": len(firsts), "bytes": size}})
    if len(firsts) > len(result.clusters):
        summary.headlines["Detail"] = (
            f"a cluster's ranks differ in MPI calls; --signature {exact} parts them, "
            f"but keeps {len(firsts):,} ranks{cost} or more"
        )
    return summary


def _finest_shared_level(run: Run, clusters: list[Cluster]) -> str:
    """Return the level with the most classes among those whose classes no cluster mixes."""
    shared = []
    for level in (exact_level(run), "exchanges", "visits", "calls", "paths", "roles", "partners", "program"):
        if not has_level(run, level) or (run.focus and level == "exchanges"):
            continue
        classes = classes_at(run, level)
        if all(is_one_class(classes, cluster.ranks) for cluster in clusters):
            shared.append(level)
    return max(shared, key=lambda level: int(classes_at(run, level).max()), default="program")


def _best_draft(behaviour: Behaviour) -> Draft:
    run = behaviour.run
    exact = classes_at(run, _exact_level_without_local_calls(run))
    class_count = _healthy_classes(behaviour, exact)
    if class_count == _healthy_classes(behaviour, classes_at(run, "program")):
        return behaviour.draft(exact)
    few = min(thresholds.MOST_CLUSTERS, run.rank_count // thresholds.RANKS_PER_EXACT_CLASS)
    few = max(few, thresholds.STENCIL_CLASSES)
    if class_count > min(few, behaviour.max_clusters) or _most_ranks_are_alone(behaviour, exact):
        return _LooseLevels(behaviour).best_draft()
    draft = behaviour.draft(exact)
    most = max(thresholds.MOST_CLUSTERS, thresholds.CLUSTERS_PER_EXACT_CLASS * class_count)
    if _healthy_clusters(behaviour, draft) <= most:
        return draft
    # A difference in time runs across the classes, and has split each of them over again.
    loose = _LooseLevels(behaviour).best_draft()
    return loose if len(loose.clusters) < len(draft.clusters) else draft


def _exact_level_without_local_calls(run: Run) -> str:
    if has_level(run, "exchanges") and not run.focus:
        return "exchanges"
    if has_level(run, "calls") and classes_at(run, "calls").max() < classes_at(run, "visits").max():
        return "calls"
    return exact_level(run)


class _LooseLevels:
    """Makes the drafts for a run whose exact classes are too many."""

    def __init__(self, behaviour: Behaviour) -> None:
        self._behaviour = behaviour
        self._run = behaviour.run
        self._times = behaviour.time.table

    def best_draft(self) -> Draft:
        """Return the draft of the finest level that is about as good as grouping by time alone."""
        behaviour = self._behaviour
        programs = classes_at(self._run, "program")
        by_time = self._with_spreads_divided(self._split(programs))
        allowed_error = _allowed_error(self._error(by_time))
        for classes, most_clusters in self._candidates():
            class_count = _healthy_classes(behaviour, classes)
            if class_count == _healthy_classes(behaviour, programs):
                break
            if class_count > min(most_clusters, behaviour.max_clusters):
                continue
            if _most_ranks_are_alone(behaviour, classes):
                continue
            draft = self._split(classes)
            hides_a_difference = draft.hit_limit and not by_time.hit_limit
            if hides_a_difference or _healthy_clusters(behaviour, draft) > most_clusters:
                continue
            draft = self._with_spreads_divided(draft)
            if self._error(draft) <= allowed_error:
                return draft
        return by_time

    def _candidates(self) -> Iterator[tuple[Ints, int]]:
        """Yield classes, finest first, and the most clusters that each may give."""
        run = self._run
        if not has_level(run, "roles"):
            return
        yield classes_at(run, "calls"), thresholds.MOST_FINE_CLUSTERS
        roles = broad_roles(self._behaviour.structure)
        by_place = crossed(roles, places(run))
        places_per_role = np.bincount(roles[first_ranks(by_place)])
        # More partner counts than a grid has come from a mesh, where they mean little.
        if places_per_role.max() <= thresholds.GRID_PLACES:
            yield by_place, thresholds.MOST_FINE_CLUSTERS
        yield roles, thresholds.MOST_CLUSTERS

    def _split(self, classes: Ints) -> Draft:
        return self._behaviour.split_loose(classes, self._limit(classes, thresholds.MOST_CLUSTERS))

    def _limit(self, classes: Ints, healthy_clusters: int) -> int:
        """Return a limit on clusters that leaves room for so many healthy ones."""
        others = len(np.unique(classes[self._behaviour.states != HEALTHY]))
        return min(healthy_clusters + others, self._behaviour.max_clusters)

    def _with_spreads_divided(self, draft: Draft) -> Draft:
        """Divide smooth spreads of time too, if the error is large and that lowers it enough."""
        behaviour = self._behaviour
        is_mostly_noise = behaviour.time.floor > 0
        if not behaviour.by_time or is_mostly_noise:
            return draft
        first_error = self._error(draft)
        if first_error < thresholds.GOOD_ERROR:
            return draft
        affordable = self._run.rank_count // thresholds.RANKS_PER_SPREAD_CLUSTER
        wanted = min(thresholds.MOST_CLUSTERS, affordable)
        limit = self._limit(draft.classes, max(wanted, _healthy_clusters(behaviour, draft)))

        clusters = divide(
            self._times, draft.clusters, thresholds.GOOD_ERROR, limit, least_gain=thresholds.LEAST_GAIN
        )
        divided = replace(draft, clusters=clusters)
        error = self._error(divided)
        if error < thresholds.FAIR_ERROR:
            return divided
        if draft.hit_limit:
            unlimited = behaviour.split_loose(draft.classes, behaviour.max_clusters)
            if self._error(unlimited) < min(thresholds.FAIR_ERROR, thresholds.MANY_CLUSTERS_ERROR * error):
                return unlimited
        # Where ranks scatter in every direction, more clusters only set single ranks apart.
        return divided if error <= thresholds.WORTHWHILE_ERROR * first_error else draft

    def _error(self, draft: Draft) -> float:
        return table_error(self._times, draft.clusters)


def _allowed_error(error_by_time: float) -> float:
    """Return the error that a finer level may have, given that of grouping by time alone."""
    allowed = max(thresholds.GOOD_ERROR, thresholds.FINER_LEVEL_ERROR * error_by_time)
    if error_by_time < thresholds.FAIR_ERROR:
        return min(allowed, thresholds.FAIR_ERROR)
    return allowed


def _healthy_classes(behaviour: Behaviour, classes: Ints) -> int:
    return int(np.count_nonzero(np.bincount(classes[behaviour.states == HEALTHY])))


def _healthy_clusters(behaviour: Behaviour, draft: Draft) -> int:
    return sum(behaviour.states[cluster.representative] == HEALTHY for cluster in draft.clusters)


def _most_ranks_are_alone(behaviour: Behaviour, classes: Ints) -> bool:
    """Say whether most ranks have a class of their own. Such classes list the ranks, and show no kinds."""
    sizes = np.bincount(classes[behaviour.states == HEALTHY])
    alone = np.count_nonzero(sizes == 1)
    return bool(alone > thresholds.GRID_PLACES and 2 * alone > sizes.sum())
