"""One line per cluster: its role, what it does differently in time, and what else sets it apart."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from scorep_sigclust.clustering.codes import sort_by_code
from scorep_sigclust.clustering.contrasts import WRITES, Contrasts
from scorep_sigclust.clustering.health import DAMAGED, HEALTHY, rank_states
from scorep_sigclust.clustering.quantities import Quantity
from scorep_sigclust.clustering.signature_reasons import alike, place_of, tell_apart, twin_difference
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
    """`quantities[0]` is time."""
    run = structure.run
    states = rank_states(run)
    clusters = sorted(clusters, key=lambda cluster: cluster.ranks[0])
    healthy = []
    for cluster in clusters:
        if HEALTHY in states[cluster.ranks]:
            healthy.append(cluster)
        else:
            cluster.reason = _problem(run, cluster.ranks, states[cluster.ranks])
    groups = [cluster.ranks for cluster in healthy]
    for code in sort_by_code(run.tree, quantities[0].table, groups) if healthy else ():
        own = [groups[index] for index in code.groups]
        families = [int(classes[ranks[0]]) for ranks in own]
        times = _times(run, own, families, quantities) if len(groups) > 1 else [_sole_times(run, groups[0])]
        leads = [
            _lead(code.role, place_of(structure, ranks), facts)
            for ranks, facts in zip(own, times, strict=True)
        ]
        for index, facts in zip(code.groups, tell_apart(structure, own, classes, leads), strict=True):
            healthy[index].reason = "; ".join(facts)
    for same in alike([cluster.reason for cluster in clusters]):
        for twin, index in pairwise(same):
            difference = twin_difference(run, clusters[twin].ranks, clusters[index].ranks)
            clusters[index].reason += f"; like cluster {twin}{difference and f', but with {difference}'}"


def _lead(role: str, place: str, times: list[str]) -> list[str]:
    """Return what every reason has: the roles, and then the differences in time."""
    writing = [fact for fact in times if fact.startswith(WRITES)]
    differences = ", ".join(fact for fact in times if fact not in writing)
    return list(filter(None, [role, *writing, place, differences]))


def _sole_times(run: Run, ranks: Ints) -> list[str]:
    """For the only healthy cluster."""
    if len(ranks) < run.rank_count:
        return ["recorded in full"]
    return [f"{'the only rank' if run.rank_count == 1 else 'all ranks'}: {_useful_span(run, ranks)}"]


def _useful_span(run: Run, ranks: Ints) -> str:
    totals = useful_times(run).totals[ranks]
    least, most = seconds(float(totals.min())), seconds(float(totals.max()))
    span = least if least == most else f"{least} to {most}"
    what = "work, that of GPUs included" if "gpu" in run.system.location_kinds else "useful time"
    return f"{span} of {what}"


def _times(
    run: Run, groups: list[Ints], families: list[int], quantities: Sequence[Quantity]
) -> list[list[str]]:
    """Per group of one code, how it differs from the others. One that is alone has nothing to differ from."""
    if len(groups) == 1:
        return [[_useful_span(run, groups[0])]]
    contrasts = Contrasts(run, groups, quantities)
    facts = [contrasts.clear(index) for index in range(len(groups))]
    for _ in range(_MOST_SLIGHT_FACTS):
        for same in alike([(family, *own) for own, family in zip(facts, families, strict=True)]):
            for index, fact in zip(same, contrasts.telling_apart(same), strict=True):
                facts[index] += [fact] if fact and fact not in facts[index] else []
    return [own or [contrasts.likeness(index)] for index, own in enumerate(facts)]


def _problem(run: Run, ranks: Ints, states: Ints) -> str:
    """For a cluster without a healthy rank."""
    damaged = states == DAMAGED
    if not damaged.any():
        return "muted: recorded nothing"
    first = int(ranks[damaged][0])
    cause = " ".join(run.damaged[first].split())
    if not damaged.all():
        return f"muted or damaged; rank {first}: {cause}"
    same = all(run.damaged[rank] == run.damaged[first] for rank in ranks.tolist())
    return f"damaged: {cause}" if same else f"damaged: {len(ranks)} ranks; rank {first}: {cause}"
