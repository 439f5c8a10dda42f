"""Chooses the signature level where the user names none: the finest that gives a handful of clusters."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scorep_sigclust.clustering.behaviour import Behaviour, Draft
from scorep_sigclust.clustering.fewest import Search
from scorep_sigclust.clustering.health import HEALTHY
from scorep_sigclust.clustering.levels import classes_at, crossed, exact_level, has_level, places
from scorep_sigclust.clustering.limits import is_one_class
from scorep_sigclust.clustering.roles import broad_roles
from scorep_sigclust.clustering.tolerance import divide_spreads, table_error
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.result import Cluster, Result, Summary
from scorep_sigclust.model.run import Run
from scorep_sigclust.text import byte_size

ALWAYS_FEW = 9  # the classes of a two-dimensional stencil
DOZEN, HANDFUL = 12, 8
GOOD_ERROR, FAIR_ERROR = 0.03, 0.04
_LEAST_GAIN = 0.001  # of the useful time, for another cluster in a smooth spread
_WORTHWHILE = 0.75  # of the error: what a division that misses FAIR_ERROR may leave
_MOST_PLACES = 4  # corner, edge, face and interior; more partner counts come from a mesh, and mean little
_POINTS = 768


def choose_clusters(behaviour: Behaviour) -> tuple[str, list[Cluster]]:
    """The finest level at which the ranks of each cluster are alike, and the clusters."""
    run = behaviour.run
    by_tolerance = behaviour.tolerance is not None
    draft = behaviour.draft(classes_at(run, "program")) if by_tolerance else _choose(behaviour)
    ladder = (exact_level(run), "exchanges", "visits", "calls", "paths", "roles", "partners", "program")
    holding = [
        level
        for level in ladder
        if has_level(run, level)
        and not (run.focus and level == "exchanges")
        and all(is_one_class(classes_at(run, level), cluster.ranks) for cluster in draft.clusters)
    ]
    level = max(holding or ["program"], key=lambda level: int(classes_at(run, level).max()))
    return level, behaviour.finish(draft)


def describe_choice(result: Result) -> Summary | None:
    """Only where the exact classes were given up."""
    run, level, exact = result.run, result.signature, exact_level(result.run)
    if level == exact or not classes_at(run, exact).any():
        return None
    firsts = np.unique(classes_at(run, exact), return_index=True)[1]
    size = None if run.rank_sizes is None else int(run.rank_sizes[firsts].sum())
    summary = Summary({}, {"exact_classes": {"signature": exact, "count": len(firsts), "bytes": size}})
    if len(firsts) > len(result.clusters):
        cost = "" if size is None else f" ({byte_size(size)})"
        summary.headlines["Detail"] = (
            f"a cluster's ranks differ in MPI calls; --signature {exact} parts them, "
            f"but keeps {len(firsts):,} ranks{cost} or more"
        )
    return summary


def _choose(behaviour: Behaviour) -> Draft:
    run = behaviour.run
    exact = classes_at(run, _talking_level(run))
    count = _class_count(behaviour, exact)
    if count == _class_count(behaviour, classes_at(run, "program")):
        return behaviour.draft(exact)
    few = min(max(ALWAYS_FEW, min(DOZEN, run.rank_count // 2)), behaviour.max_clusters)
    if count > few or _singles_out(behaviour, exact):
        return _Loose(behaviour).best()
    draft = behaviour.draft(exact)
    if _size(behaviour, draft) <= max(DOZEN, 2 * count):
        return draft
    # Behaviour cuts across the classes, and divides each of them over again.
    return min(draft, _Loose(behaviour).best(), key=lambda draft: len(draft.clusters))


def _talking_level(run: Run) -> str:
    """The exact level, less the calls that talk to nobody."""
    if has_level(run, "exchanges") and not run.focus:
        return "exchanges"
    if has_level(run, "calls") and classes_at(run, "calls").max() < classes_at(run, "visits").max():
        return "calls"
    return exact_level(run)


class _Loose:
    """Clusters for a run whose exact classes are too many."""

    def __init__(self, behaviour: Behaviour) -> None:
        self._behaviour, self._run = behaviour, behaviour.run
        self._programs = classes_at(self._run, "program")
        self._times = behaviour.quantities[0].table

    def best(self) -> Draft:
        behaviour = self._behaviour
        by_behaviour = self._refined(self._divided(self._programs))
        bearable = max(GOOD_ERROR, 1.2 * self._error(by_behaviour))
        if self._error(by_behaviour) < FAIR_ERROR:
            bearable = min(bearable, FAIR_ERROR)
        for classes, most in self._candidates():
            count = _class_count(behaviour, classes)
            if count == _class_count(behaviour, self._programs):
                break
            if count > min(most, behaviour.max_clusters) or _singles_out(behaviour, classes):
                continue
            draft = self._divided(classes)
            if _size(behaviour, draft) <= most and (by_behaviour.cut_short or not draft.cut_short):
                draft = self._refined(draft)
                if self._error(draft) <= bearable:
                    return draft
        return by_behaviour

    def _candidates(self) -> Iterator[tuple[Ints, int]]:
        """Yield classes, finest first, and the most clusters that each may give."""
        run = self._run
        if not has_level(run, "roles"):
            return
        yield classes_at(run, "calls"), HANDFUL
        roles = broad_roles(self._behaviour.structure)
        by_place = crossed(roles, places(run))
        places_per_role = np.bincount(roles[np.unique(by_place, return_index=True)[1]])
        if places_per_role.max() <= _MOST_PLACES:
            yield by_place, HANDFUL
        yield roles, DOZEN

    def _divided(self, classes: Ints) -> Draft:
        return self._behaviour.divided(classes, self._limit(classes, DOZEN))

    def _limit(self, classes: Ints, healthy_clusters: int) -> int:
        others = len(np.unique(classes[self._behaviour.states != HEALTHY]))
        return min(healthy_clusters + others, self._behaviour.max_clusters)

    def _refined(self, draft: Draft) -> Draft:
        """Exact classes have no error. What replaces them divides smooth spreads too, to keep it small."""
        behaviour, run = self._behaviour, self._run
        mostly_noise = behaviour.quantities[0].floor > 0
        if not behaviour.by_time or mostly_noise or self._error(draft) < GOOD_ERROR:
            return draft
        limit = self._limit(draft.classes, max(min(DOZEN, run.rank_count // 4), _size(behaviour, draft)))
        clusters, error = divide_spreads(self._times, draft.clusters, GOOD_ERROR, limit, _LEAST_GAIN)
        if error < FAIR_ERROR:
            return replace(draft, clusters=clusters)
        # The clear divisions may have used up clusters that the spread needs more.
        search = Search(self._times, behaviour.undivided(draft.classes).clusters, _POINTS)
        anew = replace(draft, clusters=search.clusters(search.until(GOOD_ERROR, limit)))
        if self._error(anew) < FAIR_ERROR:
            return anew
        if draft.cut_short:
            whole = behaviour.divided(draft.classes, behaviour.max_clusters)
            if self._error(whole) < min(FAIR_ERROR, error / 2):
                return whole
        # Where ranks scatter in every direction, more clusters only set single ranks apart.
        return replace(draft, clusters=clusters) if error <= _WORTHWHILE * self._error(draft) else draft

    def _error(self, draft: Draft) -> float:
        return table_error(self._times, draft.clusters)


def _class_count(behaviour: Behaviour, classes: Ints) -> int:
    return int(np.count_nonzero(np.bincount(classes[behaviour.states == HEALTHY])))


def _singles_out(behaviour: Behaviour, classes: Ints) -> bool:
    """Whether most ranks are alone in their class. Such classes list the ranks, and show no kinds."""
    sizes = np.bincount(classes[behaviour.states == HEALTHY])
    alone = np.count_nonzero(sizes == 1)
    return bool(alone > _MOST_PLACES and 2 * alone > sizes.sum())


def _size(behaviour: Behaviour, draft: Draft) -> int:
    return sum(behaviour.states[cluster.representative] == HEALTHY for cluster in draft.clusters)
