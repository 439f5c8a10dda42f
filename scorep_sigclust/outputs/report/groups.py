"""The clusters as the page shows them: each with a label and a colour."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.result import Cluster, Result
from scorep_sigclust.records import dataclass

MOST_GROUPS = 64
# By CSS class. c0, the palest, is only for the largest cluster.
FILLS = {
    "c0": "#cfdce8",
    "c1": "#0f68a8",
    "c2": "#eda728",
    "c3": "#0a7d5a",
    "c4": "#e79ac4",
    "c5": "#c23f0c",
    "c6": "#6cc3ee",
    "c7": "#6a49bd",
    "c8": "#eee24e",
    "c9": "#a52c69",
    "c10": "#9ccb7a",
    "c11": "#84622f",
    "pool": "#666666",
    "incomplete": "#000000",
}
COLOURS = 12  # that clusters take in turn


@dataclass(frozen=True, eq=False)
class Group:
    """A cluster on the page, or the pool of all clusters that do not fit on it."""

    label: str
    colour: str
    ranks: Ints
    cluster: Cluster | None  # None for the pool of the clusters that do not fit on the page

    @property
    def number(self) -> int:
        """Return the cluster's id, or -1 for the pool."""
        return self.cluster.id if self.cluster else -1


def group_ranks(result: Result) -> tuple[list[Group], Ints]:
    """Return the groups, and each rank's place among them. The largest clusters get one each."""
    by_size = sorted(result.clusters, key=lambda cluster: -len(cluster.ranks))
    colours = {cluster.id: _colour(place) for place, cluster in enumerate(by_size)}
    shown = sorted(by_size[:MOST_GROUPS], key=lambda cluster: cluster.id)
    groups = [Group(str(cluster.id), colours[cluster.id], cluster.ranks, cluster) for cluster in shown]
    places = np.full(result.run.rank_count, len(groups))
    for place, group in enumerate(groups):
        places[group.ranks] = place
    if len(by_size) > len(shown):
        groups.append(Group("+", "pool", np.flatnonzero(places == len(shown)), None))
    return groups, places


def _colour(place_by_size: int) -> str:
    """Return the CSS class of a cluster. The largest has c0, and the others take the rest in turn."""
    if place_by_size == 0:
        return "c0"
    return f"c{(place_by_size - 1) % (COLOURS - 1) + 1}"
