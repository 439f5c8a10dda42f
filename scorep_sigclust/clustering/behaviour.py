"""The default clusterer."""

from __future__ import annotations

from scorep_sigclust.clustering.medoid import medoid
from scorep_sigclust.clustering.table import useful_times
from scorep_sigclust.model.classes import members
from scorep_sigclust.model.definitions import Array
from scorep_sigclust.model.result import Cluster
from scorep_sigclust.model.run import Run


def find_clusters(run: Run, classes: Array) -> list[Cluster]:
    times = useful_times(run)
    return [Cluster(ranks, medoid(times, ranks), "one signature") for ranks in members(classes)]
