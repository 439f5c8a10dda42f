"""Compute the orders in which a profile lists its trees. A tree is given as a list of parent indices."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .document import INCLUSIVE, NO_PARENT, Document


def children_of(parents: Sequence[int]) -> list[list[int]]:
    """Return the children of each node. One last entry, at index NO_PARENT, holds the roots."""
    children: list[list[int]] = [[] for _ in range(len(parents) + 1)]
    for node, parent in enumerate(parents):
        children[parent].append(node)
    return children


def preorder(parents: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Yield the depth and index of each node, depth first, with siblings in the order of the list."""
    children = children_of(parents)
    pending = [(0, root) for root in reversed(children[NO_PARENT])]
    while pending:
        depth, node = pending.pop()
        yield depth, node
        pending.extend((depth + 1, child) for child in reversed(children[node]))


def row_order(parents: Sequence[int], metric_kind: str) -> NDArray[np.intp]:
    """Return the call node at each row position of a metric. `parents` is in pre-order.

    An inclusive metric lists all children of a node together, the nodes taken in pre-order. That looks like
    breadth first in a shallow tree, but is not.
    """
    nodes = np.arange(len(parents))
    if metric_kind != INCLUSIVE:
        return nodes
    callers = np.asarray(parents)
    return np.argsort(np.where(callers == NO_PARENT, 2 * nodes, 2 * callers + 1), kind="stable")


def location_order(document: Document) -> list[int]:
    """Return the index in `document.locations` of each location of a written file.

    Ids must follow the system tree: cube_remap2 renumbers them so, but leaves the values where they were.
    Threads lead their group, and groups with threads their node, as CubeLib's tools expect a thread first.
    """
    node_place = {node: place for place, (_, node) in enumerate(preorder(document.system_parents()))}
    threaded = {location.group for location in document.locations if location.kind == "thread"}

    def place(index: int) -> tuple[int, bool, int, bool]:
        location = document.locations[index]
        group = location.group
        return (
            node_place[document.groups[group].node],
            group not in threaded,
            group,
            location.kind != "thread",
        )

    return sorted(range(len(document.locations)), key=place)
