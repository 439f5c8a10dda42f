"""Undo Score-P's iteration clustering (CLUSTERING=ON).

The file holds one subtree per cluster of similar iterations, and says for each iteration which cluster each
rank was in. Like CubeLib, this module shows a subtree `iteration=N` for each iteration instead:

1. Keep the call paths outside the clusters as they are.
2. For each iteration, merge the subtrees of the clusters that its ranks were in.
3. Give each iteration an equal share of its cluster's values.

CubeLib rounds counts down and loses the remainder. Here the cluster's first iterations get the remainder,
so that the totals stay right.
"""

import dataclasses
from collections.abc import Hashable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .archive import Damage
from .document import NO_PARENT, CallNode, Document
from .trees import children_of, preorder

MAX_EXPANDED_CALL_NODES = 1_000_000


class _Source(NamedTuple):
    """Where a call node within an iteration takes its values from, for the ranks of one cluster."""

    node: int
    stored_node: int
    iteration: int
    cluster: int  # the stored call node at the top of the cluster


class Iterations:
    """Expands a clustered profile. `document` is the expanded document, and `expand` gives its values."""

    def __init__(self, stored: Document, call_node_by_id: dict[int, int]) -> None:
        self._stored = stored
        self._children = children_of(stored.call_parents())
        self._loop, self._cluster_of = _read_mapping(stored, call_node_by_id)  # [iterations x ranks]
        self._ranks = [stored.groups[location.group].rank for location in stored.locations]
        if not 0 <= min(self._ranks) <= max(self._ranks) < self._cluster_of.shape[1]:
            raise Damage("its CLUSTER attributes do not cover every rank")
        self._sources: list[_Source] = []
        self._kept: dict[int, int] = {}  # new node -> stored node, outside the iterations
        self.document = self._expanded_document()

    def _expanded_document(self) -> Document:
        """Build the document with a subtree per iteration, and fill `_kept` and `_sources`."""
        stored = self._stored
        subtrees = {cluster: self._subtree(cluster) for cluster in self._children[self._loop]}
        clusters_by_iteration = [np.unique(row).tolist() for row in self._cluster_of]
        most_nodes = sum(len(subtrees[cluster]) for cluster in chain.from_iterable(clusters_by_iteration))
        if most_nodes > MAX_EXPANDED_CALL_NODES:
            raise Damage(
                f"its iterations could take more than the limit of {MAX_EXPANDED_CALL_NODES:,} call paths"
            )

        # Nodes are appended as they come, and sorted into pre-order at the end.
        clustered = set(chain.from_iterable(subtrees.values()))
        outside = [old for old in range(len(stored.call_nodes)) if old not in clustered]
        place = {old: new for new, old in enumerate(outside)}
        nodes = [self._copy(old, place.get(stored.call_nodes[old].parent, NO_PARENT)) for old in outside]
        regions = list(stored.regions)
        sources = []
        for iteration, clusters in enumerate(clusters_by_iteration):
            name = f"iteration={iteration}"
            top = len(nodes)
            template = stored.regions[stored.call_nodes[clusters[0]].region]
            nodes.append(CallNode(len(regions), place[self._loop]))
            regions.append(dataclasses.replace(template, name=name, mangled_name=name))
            merged: dict[Hashable, int] = {}
            for cluster in clusters:
                for old, new in self._merge_subtree(subtrees[cluster], top, nodes, merged).items():
                    sources.append((new, old, iteration, cluster))

        in_preorder = preorder([node.parent for node in nodes])
        final = {node: index for index, (_, node) in enumerate(in_preorder)}
        for node in nodes:
            node.parent = final.get(node.parent, NO_PARENT)
        self._kept = {final[new]: old for old, new in place.items()}
        for new, old, iteration, cluster in sources:
            self._sources.append(_Source(final[new], old, iteration, cluster))
        return dataclasses.replace(
            stored,
            regions=regions,
            call_nodes=[nodes[node] for node in final],
            attributes={**stored.attributes, "CLUSTERING": "OFF"},
        )

    def _merge_subtree(
        self, subtree: range, top: int, nodes: list[CallNode], merged: dict[Hashable, int]
    ) -> dict[int, int]:
        """Add a cluster's call paths to `nodes`, below `top`. Return the new node of each stored one.

        `merged` holds the call paths that this iteration has so far, so that its clusters share them.
        """
        new_node = {subtree[0]: top}
        for old in subtree[1:]:
            node = self._stored.call_nodes[old]
            parent = new_node[node.parent]
            key = (parent, node.region, node.parameters, node.file, node.line)
            if key not in merged:
                merged[key] = len(nodes)
                nodes.append(self._copy(old, parent))
            new_node[old] = merged[key]
        return new_node

    def expand(
        self, stored: NDArray[Any], first_location: int, additive: bool, inclusive: bool
    ) -> NDArray[Any]:
        """Turn stored values into those of `document`. Both are [call nodes x consecutive locations].

        A metric that is not `additive` is a minimum or maximum, which each iteration gets undivided.
        """
        values = np.zeros((len(self.document.call_nodes), stored.shape[1]), stored.dtype)
        values[list(self._kept)] = stored[list(self._kept.values())]
        cluster_of = self._cluster_of[:, self._ranks[first_location : first_location + stored.shape[1]]]
        sizes = {}  # each cluster's number of iterations, by location
        place_in_cluster = np.zeros(cluster_of.shape, np.int64)
        for cluster in self._children[self._loop]:
            members = cluster_of == cluster
            sizes[cluster] = np.maximum(1, members.sum(axis=0))
            np.copyto(place_in_cluster, members.cumsum(axis=0) - 1, where=members)
        # Counts are shared exclusively, or the remainders could give callees more than their caller.
        counts = additive and stored.dtype.kind != "f"
        for new, old, iteration, cluster in self._sources:
            share = stored[old]
            if counts:
                if inclusive:
                    share = share - stored[self._children[old]].sum(axis=0)
                whole, remainder = np.divmod(share.view(np.int64), sizes[cluster])
                share = (whole + (place_in_cluster[iteration] < remainder)).view(stored.dtype)
            elif additive:
                share = share / sizes[cluster]
            np.copyto(values[new], share, where=cluster_of[iteration] == cluster)
        if counts and inclusive:
            for node, call in reversed(list(enumerate(self.document.call_nodes))):
                if node not in self._kept and call.parent not in self._kept:
                    values[call.parent] += values[node]
        return values

    def _copy(self, node: int, parent: int) -> CallNode:
        return dataclasses.replace(self._stored.call_nodes[node], parent=parent)

    def _subtree(self, top: int) -> range:
        """Return the stored call nodes of the subtree at `top`. They are consecutive in pre-order."""
        last = top
        while self._children[last]:
            last = self._children[last][-1]
        return range(top, last + 1)


def _read_mapping(document: Document, call_node_by_id: dict[int, int]) -> tuple[int, NDArray[np.int32]]:
    """Return the loop's call node, and the call node of the cluster for each iteration and rank."""
    attributes = document.attributes
    try:
        loop = call_node_by_id[int(attributes["CLUSTER ROOT CNODE ID"])]
        rows = []
        for iteration in range(int(attributes["CLUSTER ITERATION COUNT"])):
            ids = attributes[f"CLUSTER MAPPING {iteration}"].split(",")
            rows.append([call_node_by_id[int(number)] for number in ids])
        by_rank = np.array(rows, np.int32)
    except (KeyError, ValueError):
        raise Damage("its CLUSTER attributes are incomplete") from None
    if {document.call_nodes[cluster].parent for cluster in np.unique(by_rank)} != {loop}:
        raise Damage("its CLUSTER attributes name call paths that are not iterations")
    return loop, by_rank
