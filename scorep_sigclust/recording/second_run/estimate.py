"""Estimates a whole run from a second run, in which only the kept ranks recorded in full.

Each rank that was filtered or muted gets the values of its cluster's representative. That assumes that the
clusters of the first run still hold, so each sign that they do not becomes a warning.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Mask
from scorep_sigclust.model.products import Products
from scorep_sigclust.model.result import Cluster, Clustering
from scorep_sigclust.model.run import Estimate, Run
from scorep_sigclust.readers.otf2.origin import OwnEvents
from scorep_sigclust.recording.second_run.drift import changes, redefined_seconds, strays
from scorep_sigclust.recording.second_run.earlier import Earlier
from scorep_sigclust.recording.second_run.lead import busy_times, slowed_representatives
from scorep_sigclust.recording.second_run.survey import Survey
from scorep_sigclust.recording.second_run.weighting import weighted_run
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import count, name_ranks, percent

MOST_DRIFT_WARNINGS = 5


@dataclass(frozen=True, eq=False)
class SecondRun:
    """Says that the run is an estimate, and how it was made."""

    details: dict[str, Any]  # as in clusters.json


def estimate_run(run: Run, earlier: Earlier) -> Run:
    """Return the estimated run, or `run` itself if every rank recorded in full."""
    if run.rank_count != earlier.rank_count:
        raise InputError(
            f"{earlier.path}: is the result of {earlier.rank_count} ranks, but {run.path} has "
            f"{run.rank_count}; give the result that this run was planned from"
        )
    survey = Survey(run)
    filtered = survey.bare_ranks()
    for cluster, baseline in zip(earlier.clusters, earlier.baselines, strict=True):
        if baseline and not baseline.has_functions:  # a program without instrumentation has none to lose
            filtered[cluster.ranks] = False
    partial = filtered.copy()
    partial[run.muted] = True
    if not partial.any():
        run.warnings.append("every rank recorded in full, so --earlier is not used and nothing is estimated")
        return run

    whole = ~partial
    whole[list(run.damaged)] = False
    clusters = [_with_stand_in(cluster, whole, run, earlier) for cluster in earlier.clusters]
    stand_ins = np.arange(run.rank_count)
    for cluster in clusters:
        stand_ins[cluster.ranks[partial[cluster.ranks]]] = cluster.representative
    recorded = np.flatnonzero(whole).tolist()
    drift = list(_drift(run, survey, earlier, clusters, whole | filtered))
    leads = [baseline.lead if baseline else 0.0 for baseline in earlier.baselines]
    slowed = slowed_representatives(busy_times(run), clusters, leads, filtered)

    estimated = weighted_run(run, stand_ins)
    estimated.warnings += _drift_warnings([text for _, text in drift], earlier)
    details = {
        "recorded": recorded,
        "filtered": np.flatnonzero(filtered).tolist(),
        "muted": run.muted,
        "slowed": sorted(slowed),
        "earlier_useful_time_error": earlier.useful_time_error,
        "changes": [{"ranks": ranks, "text": text} for ranks, text in drift],
    }
    label = _label(recorded, run.rank_count, slowed)
    estimated.estimate = Estimate(label, np.flatnonzero(partial).tolist(), run, bool(slowed))
    estimated.products = Products({kind: own for kind, own in run.products.items() if kind is not OwnEvents})
    estimated.products.add(Clustering(earlier.signature, clusters, recorded))
    estimated.products.add(SecondRun(details))
    return estimated


def _drift_warnings(texts: list[str], earlier: Earlier) -> Iterator[str]:
    yield from texts[:MOST_DRIFT_WARNINGS]
    if len(texts) > MOST_DRIFT_WARNINGS:
        yield f"{len(texts) - MOST_DRIFT_WARNINGS} more such changes are in clusters.json"
    if None in earlier.baselines:
        yield (
            "the earlier result does not say how its representatives behaved, so a change would go unnoticed"
        )


def _label(recorded: list[int], rank_count: int, slowed: dict[int, float]) -> str:
    label = (
        f"Whole-run values are estimates: only {name_ranks(recorded)} of {rank_count:,} recorded in "
        "full, and each other rank has the values of its cluster's representative."
    )
    if slowed:
        label += (
            f" Recording seems to have slowed {name_ranks(sorted(slowed))} by up to "
            f"{percent(max(slowed.values()))}, which is not counted as imbalance."
        )
    return label


def _with_stand_in(cluster: Cluster, whole: Mask, run: Run, earlier: Earlier) -> Cluster:
    """Return the cluster with a representative that has recorded in full."""
    # The times in a reason are those of the first run, which had another overhead.
    cluster = replace(cluster, reason=cluster.reason and f"first run: {cluster.reason}", annotations={})
    if whole[cluster.representative]:
        return cluster
    others = cluster.ranks[whole[cluster.ranks]]
    if not len(others):
        raise InputError(
            f"{earlier.path}: does not fit {run.path}, where no rank recorded in full in the cluster of "
            f"{name_ranks(cluster.ranks.tolist())}; give the result that this run was planned from"
        )
    run.warnings.append(
        f"the representative rank {cluster.representative} did not record in full; rank {others[0]} stands in"
    )
    return replace(cluster, representative=int(others[0]))


def _drift(
    run: Run, survey: Survey, earlier: Earlier, clusters: list[Cluster], seen: Mask
) -> Iterator[tuple[list[int], str]]:
    """Yield the ranks that no longer behave as in the first run, each time with a warning."""
    if run.focus or "focus" in earlier.summary:
        run.warnings.append("with --focus in either run, their ranks are not checked for changes")
        return
    now = survey.baselines(clusters)
    for cluster, before, after in zip(clusters, earlier.baselines, now, strict=True):
        rank = cluster.representative
        redefined = redefined_seconds(earlier.summary, run, rank)
        found = "; ".join(changes(before, after, run.duration, redefined)) if before else ""
        if found:
            others = count(len(cluster.ranks), "rank")
            yield (
                [rank],
                f"rank {rank}, the representative of {others}, no longer behaves as planned: {found}",
            )
        ranks = strays(cluster, earlier.signature, survey, seen)
        if ranks:
            whose = f"the MPI calls of {name_ranks(ranks)}"
            yield ranks, f"{whose} no longer equal those of the representative, rank {rank}"
