"""Give each cluster a one-line reason: its role, how its times differ, and what else sets it apart.

1. Sort the clusters by the code that they run (codes.py), and name their places in a grid.
2. Within each code, say how their times differ from the usual ones (contrasts.py).
3. Where two clusters still read alike, add facts about their MPI calls (signature_reasons.py).
4. Where even that fails, name the signature level at which they differ.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from scorep_sigclust.clustering.codes import sort_by_code
from scorep_sigclust.clustering.contrasts import WRITES, Contrasts
from scorep_sigclust.clustering.health import DAMAGED, HEALTHY, rank_states
from scorep_sigclust.clustering.quantities import Quantity
from scorep_sigclust.clustering.signature_reasons import (
    describe_place,
    indices_of_equals,
    level_difference,
    tell_apart,
)
from scorep_sigclust.clustering.structure import Structure
from scorep_sigclust.clustering.table import useful_times
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.result import Cluster
from scorep_sigclust.model.run import Run
from scorep_sigclust.text import seconds

_MOST_SLIGHT_FACTS = 2


def give_reasons(
    structure: Structure, clusters: Sequence[Cluster], classes: Ints, quantities: Sequence[Quantity]
) -> None:
    """Set the reason of every cluster. `quantities[0]` is time."""
    run = structure.run
    states = rank_states(run)
    clusters = sorted(clusters, key=lambda cluster: cluster.ranks[0])
    healthy = []
    for cluster in clusters:
        if HEALTHY in states[cluster.ranks]:
            healthy.append(cluster)
        else:
            cluster.reason = _describe_damage(run, cluster.ranks, states[cluster.ranks])
    if healthy:
        _describe_healthy(structure, healthy, classes, quantities)
    _tell_equal_reasons_apart(run, clusters)


def _describe_healthy(
    structure: Structure, clusters: list[Cluster], classes: Ints, quantities: Sequence[Quantity]
) -> None:
    run = structure.run
    for code in sort_by_code(run.tree, quantities[0].table, [cluster.ranks for cluster in clusters]):
        groups = [clusters[index].ranks for index in code.groups]
        if len(clusters) == 1:
            times = [[_describe_only_cluster(run, groups[0])]]
        elif len(groups) == 1:
            times = [[_describe_useful_time(run, groups[0])]]
        else:
            times = _time_facts(Contrasts(run, groups, quantities), groups, classes)
        openings = []
        for ranks, facts in zip(groups, times, strict=True):
            openings.append(_opening(code.role, describe_place(structure, ranks), facts))
        for index, facts in zip(code.groups, tell_apart(structure, groups, classes, openings), strict=True):
            clusters[index].reason = "; ".join(facts)


def _tell_equal_reasons_apart(run: Run, clusters: Sequence[Cluster]) -> None:
    for equals in indices_of_equals([cluster.reason for cluster in clusters]):
        for earlier, later in pairwise(equals):
            clusters[later].reason += f"; like cluster {earlier}"
            difference = level_difference(run, clusters[earlier].ranks, clusters[later].ranks)
            if difference:
                clusters[later].reason += f", but with {difference}"


def _opening(role: str, place: str, times: list[str]) -> list[str]:
    """Return what every reason starts with: the roles, and then the differences in time."""
    writing = [fact for fact in times if fact.startswith(WRITES)]
    differences = ", ".join(fact for fact in times if fact not in writing)
    return [fact for fact in (role, *writing, place, differences) if fact]


def _describe_only_cluster(run: Run, ranks: Ints) -> str:
    """Describe the only healthy cluster of a run."""
    if len(ranks) < run.rank_count:
        return "recorded in full"
    who = "the only rank" if run.rank_count == 1 else "all ranks"
    return f"{who}: {_describe_useful_time(run, ranks)}"


def _describe_useful_time(run: Run, ranks: Ints) -> str:
    totals = useful_times(run).totals[ranks]
    least = seconds(float(totals.min()))
    most = seconds(float(totals.max()))
    span = least if least == most else f"{least} to {most}"
    what = "work, that of GPUs included" if "gpu" in run.system.location_kinds else "useful time"
    return f"{span} of {what}"


def _time_facts(contrasts: Contrasts, groups: list[Ints], classes: Ints) -> list[list[str]]:
    """Say how each group differs. Slight differences are added where parts of one class would read alike."""
    facts = [contrasts.clear_facts(index) for index in range(len(groups))]
    for _ in range(_MOST_SLIGHT_FACTS):
        keys = [(int(classes[ranks[0]]), *own) for ranks, own in zip(groups, facts, strict=True)]
        for equals in indices_of_equals(keys):
            for index, fact in zip(equals, contrasts.slight_facts(equals), strict=True):
                if fact and fact not in facts[index]:
                    facts[index].append(fact)
    return [own or [contrasts.likeness(index)] for index, own in enumerate(facts)]


def _describe_damage(run: Run, ranks: Ints, states: Ints) -> str:
    """Describe a cluster that has no healthy rank."""
    damaged = states == DAMAGED
    if not damaged.any():
        return "muted: recorded nothing"
    first = int(ranks[damaged][0])
    cause = " ".join(run.damaged[first].split())
    if not damaged.all():
        return f"muted or damaged; rank {first}: {cause}"
    if all(run.damaged[rank] == run.damaged[first] for rank in ranks.tolist()):
        return f"damaged: {cause}"
    return f"damaged: {len(ranks)} ranks; rank {first}: {cause}"
