"""The grid that the ranks form: the run's own topology, or the one that their partners imply."""

from __future__ import annotations

import math
from itertools import combinations

import numpy as np

from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.definitions import System
from scorep_sigclust.records import dataclass

SCOREP_TOPOLOGY = "Process x Thread"  # in every Score-P run; it says nothing about the program
# These numbers are chosen.
MOST_CELLS_PER_RANK = 4  # a recorded topology that is emptier makes no useful map
LEAST_LINKS = 0.95  # of the links along each axis must carry messages
LEAST_NEIGHBOURS = 0.6  # of the pairs of partners must be neighbours; a gather to rank 0 takes a third


@dataclass(frozen=True, eq=False)
class Grid:
    """Where each rank lies on the map."""

    shape: tuple[int, ...]  # the last axis runs fastest, as in MPI_Cart_create
    cells: Ints  # per rank, its place in the flattened grid
    origin: str  # a sentence for the reader


def find_grid(system: System, pairs: Ints | None) -> Grid:
    """Return the run's own topology, or else the grid that the partners imply, or else rows in order.

    `pairs` has a row of lower and higher rank for each two partners. It is None if there are too many.
    """
    ranks = system.rank_count
    recorded = _recorded(system)
    if recorded:
        return recorded
    shape = None if pairs is None else infer_shape(ranks, pairs)
    if shape:
        origin = f"A {_spell(shape)} grid, inferred from which ranks exchange messages."
        return Grid(shape, np.arange(ranks), origin)
    width = math.isqrt(ranks - 1) + 1
    origin = f"No process grid was found, so ranks are wrapped in order, {width} to a row."
    return Grid((math.ceil(ranks / width), width), np.arange(ranks), origin)


def _spell(shape: tuple[int, ...]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(map(str, shape))


def _recorded(system: System) -> Grid | None:
    """Return the first topology of two or more axes that gives every rank a cell of its own."""
    for topology in system.topologies:
        sizes = [dimension.size for dimension in topology.dimensions]
        shape = tuple(size for size in sizes if size > 1)
        if topology.name == SCOREP_TOPOLOGY or len(shape) < 2:
            continue
        if math.prod(sizes) > MOST_CELLS_PER_RANK * system.rank_count:
            continue
        ranks, firsts = np.unique(system.location_ranks[topology.locations], return_index=True)
        coordinates = topology.coordinates[firsts].astype(np.int64)
        if len(ranks) < system.rank_count or ((coordinates < 0) | (coordinates >= sizes)).any():
            continue
        cells = np.ravel_multi_index(tuple(coordinates.T), sizes)
        if np.bincount(cells).max() == 1:
            return Grid(shape, cells, f"The run's own {_spell(shape)} topology, “{topology.name}”.")
    return None


def infer_shape(ranks: int, pairs: Ints) -> tuple[int, ...] | None:
    """Return the row-major grid of two or three axes that explains most pairs of partners, or None.

    Neighbours along an axis are always the same number of ranks apart: the stride of that axis. So the
    frequent distances between partners give the candidates. Of those whose links nearly all carry messages,
    the one with the most pairs of neighbours wins. A tie gives None.
    """
    if not 0 < len(pairs) < ranks * (ranks - 1) // 2:
        return None  # everyone talking to everyone fits any grid
    low, high = pairs.T
    distances = high - low
    strides = _possible_strides(ranks, distances)
    shapes: list[tuple[int, ...]] = [(ranks // row, row) for row in strides]
    for row, plane in combinations(strides, 2):
        if plane % row == 0:
            shapes.append((ranks // plane, plane // row, row))
    starts = {stride: low[distances == stride] for stride in (1, *strides)}
    scores = {shape: _neighbours(shape, low, high) for shape in shapes if _linked(shape, starts)}
    best_score = max(scores.values(), default=0)
    winners = [shape for shape in scores if scores[shape] == best_score]
    if best_score < LEAST_NEIGHBOURS * len(pairs) or len(winners) > 1:
        return None
    return winners[0]


def _possible_strides(ranks: int, distances: Ints) -> list[int]:
    """Return the distances between partners that are frequent enough for an axis, and divide the ranks."""
    counts = np.bincount(distances, minlength=ranks + 1)
    # A line whose ranks reach the next `band` ranks would pass for any grid that is no wider.
    is_complete = counts[1:] >= ranks - np.arange(1, ranks + 1)
    band = max(1, int(np.cumprod(is_complete).sum()))
    frequent = np.flatnonzero(counts >= LEAST_LINKS * ranks / 2).tolist()
    return [stride for stride in frequent if stride > band and ranks % stride == 0]


def _axes(shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """Return the size and the stride of each axis."""
    return [(size, math.prod(shape[axis + 1 :])) for axis, size in enumerate(shape)]


def _linked(shape: tuple[int, ...], starts: dict[int, Ints]) -> bool:
    """Tell whether nearly all links carry messages. `starts` has the lower partners at each distance."""
    for size, stride in _axes(shape):
        coordinates = starts[stride] // stride % size
        links = np.count_nonzero(coordinates < size - 1)
        if links < LEAST_LINKS * math.prod(shape) * (size - 1) / size:
            return False
    return True


def _neighbours(shape: tuple[int, ...], low: Ints, high: Ints) -> int:
    """Count the pairs that are at most one step apart on every axis. An axis may wrap around."""
    near = np.ones(len(low), bool)
    for size, stride in _axes(shape):
        steps = np.abs(high // stride % size - low // stride % size)
        near &= (steps <= 1) | (steps == size - 1)
    return int(near.sum())
