"""Decides in which cell of a map each rank lies: by the process grid, or by node."""

from __future__ import annotations

import math

import numpy as np

from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.definitions import System
from scorep_sigclust.outputs.report.grid import Grid
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import count, shorten

MOST_NODE_ROWS = 12  # more nodes than this stand side by side
LEAST_ROW_LENGTH = 16  # a node's ranks are not wrapped before so many
NAME_WIDTH = 16


@dataclass(frozen=True, eq=False)
class Layout:
    """The cells of one map."""

    title: str
    caption: str
    x: Ints  # per rank, in cells
    y: Ints
    row_names: list[tuple[float, str]]  # written to the left, at this y

    @property
    def columns(self) -> int:
        return int(self.x.max()) + 1

    @property
    def rows(self) -> int:
        return int(self.y.max()) + 1


def grid_layout(grid: Grid) -> Layout:
    """Lay out a grid. The planes of one with more than two axes are tiled to about a square."""
    *outer, rows, columns = grid.shape
    planes = math.prod(outer)
    across = min(planes, _blocks_across(planes, columns + 1, rows + 1))
    plane, cell = np.divmod(grid.cells, rows * columns)
    x = plane % across * (columns + 1) + cell % columns
    y = plane // across * (rows + 1) + cell // columns
    caption = grid.origin
    if outer:
        caption += " Each block is one plane."
    return Layout("By grid", caption, x, y, [])


def node_layout(system: System) -> Layout:
    """Lay out a block of ranks for each node. A few nodes stand below each other, and more are tiled."""
    nodes, sizes, node_of = _nodes_in_order(system)
    slot = np.empty(system.rank_count, np.int64)  # each rank's place on its node
    starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    slot[np.argsort(node_of, kind="stable")] = np.arange(system.rank_count) - starts

    most = int(sizes.max())
    gap = 1 if most > 1 else 0
    if len(nodes) <= MOST_NODE_ROWS:
        width = min(most, max(LEAST_ROW_LENGTH, _square_side(system.rank_count)))
        height = math.ceil(most / width)
        across = 1
    else:
        width = _square_side(most)
        height = math.ceil(most / width)
        across = _blocks_across(len(nodes), width + gap, height + gap)
    row_pitch = height + gap if height > 1 or across > 1 else height
    x = node_of % across * (width + gap) + slot % width
    y = node_of // across * row_pitch + slot // width

    names = []
    for row, node in enumerate(nodes[::across].tolist()):
        names.append((row * row_pitch + height / 2, shorten(system.nodes[node].name, NAME_WIDTH)))
    up_to = "up to " if sizes.min() < most else ""
    caption = f"{count(len(nodes), 'node')} with {up_to}{count(most, 'rank')}"
    if across > 1:
        caption += f", {across} nodes to a row. A name is that of the row's first node"
    return Layout("By node", caption + ".", x, y, names)


def _nodes_in_order(system: System) -> tuple[Ints, Ints, Ints]:
    """Return the nodes by their lowest rank, how many ranks each has, and each rank's place among them."""
    nodes, firsts, node_of, sizes = np.unique(
        system.rank_nodes, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.argsort(firsts)
    return nodes[order], sizes[order], np.argsort(order)[node_of]


def _square_side(cells: int) -> int:
    """Return the smallest power of two whose square holds so many cells."""
    return 1 << math.ceil(math.log2(cells) / 2)


def _blocks_across(blocks: int, width: int, height: int) -> int:
    """Return how many blocks of this size go in a row, so that all together are about square."""
    return max(1, round(math.sqrt(blocks * height / width)))
