"""Apply --max-clusters and --tolerance to the clusters of any clusterer."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.clustering.error import measure_errors
from scorep_sigclust.clustering.health import rank_states, soundest
from scorep_sigclust.clustering.levels import is_one_class
from scorep_sigclust.clustering.medoid import medoid
from scorep_sigclust.clustering.merge import merge_classes
from scorep_sigclust.clustering.search import divide, table_error
from scorep_sigclust.clustering.structure import Structure
from scorep_sigclust.clustering.table import labels_of, useful_times
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.classes import members
from scorep_sigclust.model.result import Cluster
from scorep_sigclust.model.run import Run


def within_limits(
    run: Run, clusters: list[Cluster], classes: Ints, max_clusters: int, tolerance: float | None
) -> list[Cluster]:
    """Merge and divide clusters as the limits demand. One that stays keeps all that was said of it."""
    labels = labels_of(clusters)
    bounded = clusters
    if len(clusters) > max_clusters:
        groups = members(merge_classes(Structure(run), labels, rank_states(run), max_clusters))
        bounded = [Cluster(ranks, medoid(useful_times(run), soundest(run, ranks))) for ranks in groups]
        warning = f"--max-clusters {max_clusters} merged {len(clusters)} clusters into {len(groups)}"
        run.warnings.append(warning)
    if tolerance is not None:
        bounded = divide_to_tolerance(run, bounded, tolerance, max_clusters)

    described = []
    for cluster in bounded:
        sources = np.flatnonzero(np.bincount(labels[cluster.ranks]))
        source = clusters[sources[0]]
        if len(sources) > 1:
            cluster.reason = f"{len(sources)} clusters merged, like rank {cluster.representative}"
        elif len(source.ranks) > len(cluster.ranks):
            part = f"the part like rank {cluster.representative}"
            cluster.reason = f"{source.reason}; {part}" if source.reason else part
        else:
            cluster = source
        cluster.exact &= source.exact and is_one_class(classes, cluster.ranks)
        described.append(cluster)
    return described


def divide_to_tolerance(run: Run, clusters: list[Cluster], per_cent: float, limit: int) -> list[Cluster]:
    """Divide clusters until the useful-time error is within `per_cent`. Warn if that cannot be done."""
    times = useful_times(run)
    tolerance = per_cent / 100
    error = _measured_error(run, clusters)
    while error > tolerance:
        # The table only guides the search: it is rounded, and may have lumped call paths together.
        goal = table_error(times, clusters) * tolerance / error
        divided = divide(times, clusters, goal, limit)
        if len(divided) == len(clusters):
            _warn_of_error(run, error, per_cent, limit, len(clusters))
            break
        clusters = divided
        error = _measured_error(run, clusters)
    return clusters


def _measured_error(run: Run, clusters: list[Cluster]) -> float:
    representatives = [cluster.representative for cluster in clusters]
    return measure_errors(run, labels_of(clusters), representatives, ["useful_time"]).overall["useful_time"]


def _warn_of_error(run: Run, error: float, per_cent: float, limit: int, cluster_count: int) -> None:
    cause = f"--max-clusters {limit} wins" if cluster_count == limit else "no cluster can be divided further"
    warning = f"the useful-time error is {100 * error:.3g}%, above --tolerance {per_cent:g}%: {cause}"
    if warning not in run.warnings:
        run.warnings.append(warning)
