"""The grid that the ranks form: the run's own topology, or the one that their partners imply."""

from __future__ import annotations

import math
from itertools import combinations

import numpy as np

from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.definitions import System
from scorep_sigclust.records import dataclass

SCOREP_TOPOLOGY = "Process x Thread"  # in every Score-P run; it says nothing about the program
LEAST_LINKS = 0.95  # of the links along each axis must carry messages
LEAST_NEIGHBOURS = 0.6  # of the pairs of partners must be neighbours; a gather to rank 0 takes a third


@dataclass(frozen=True, eq=False)
class Grid:
    shape: tuple[int, ...]  # the last axis runs fastest, as in MPI_Cart_create
    cells: Ints  # per rank, its place in the flattened grid
    origin: str  # a sentence for the reader


def find_grid(system: System, pairs: Ints | None) -> Grid:
    """`pairs` has a row of lower and higher rank for each two partners; None if there are too many."""
    ranks = system.rank_count
    if recorded := _recorded(system):
        return recorded
    if pairs is not None and (shape := infer_shape(ranks, pairs)):
        origin = f"A {_spell(shape)} grid, inferred from which ranks exchange messages."
        return Grid(shape, np.arange(ranks), origin)
    width = math.isqrt(ranks - 1) + 1
    origin = f"No process grid was found, so ranks are wrapped in order, {width} to a row."
    return Grid((-(-ranks // width), width), np.arange(ranks), origin)


def _spell(shape: tuple[int, ...]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(map(str, shape))


def _recorded(system: System) -> Grid | None:
    for topology in system.topologies:
        sizes = [dimension.size for dimension in topology.dimensions]
        shape = tuple(size for size in sizes if size > 1)
        if topology.name == SCOREP_TOPOLOGY or len(shape) < 2 or math.prod(sizes) > 4 * system.rank_count:
            continue
        ranks, firsts = np.unique(system.location_ranks[topology.locations], return_index=True)
        coordinates = topology.coordinates[firsts].astype(np.int64)
        if len(ranks) < system.rank_count or ((coordinates < 0) | (coordinates >= sizes)).any():
            continue
        cells = coordinates @ np.array([math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))])
        if np.bincount(cells).max() == 1:
            return Grid(shape, cells, f"The run's own {_spell(shape)} topology, “{topology.name}”.")
    return None


def infer_shape(ranks: int, pairs: Ints) -> tuple[int, ...] | None:
    """The one row-major grid of two or three axes whose links are there and explain most pairs."""
    if not 0 < len(pairs) < ranks * (ranks - 1) // 2:
        return None  # everyone talking to everyone fits any grid
    low, high = pairs.T
    offsets = high - low
    counts = np.bincount(offsets, minlength=ranks + 1)
    # A line whose ranks reach the next `band` ranks would pass for any grid that is no wider.
    band = max(1, int(np.cumprod(counts[1:] >= ranks - np.arange(1, ranks + 1)).sum()))
    frequent = np.flatnonzero(counts >= LEAST_LINKS * ranks / 2).tolist()
    strides = [stride for stride in frequent if stride > band and ranks % stride == 0]
    shapes: list[tuple[int, ...]] = [(ranks // row, row) for row in strides]
    shapes += [
        (ranks // plane, plane // row, row) for row, plane in combinations(strides, 2) if not plane % row
    ]
    starts = {stride: low[offsets == stride] for stride in (1, *strides)}
    fits = sorted((_neighbours(shape, low, high), shape) for shape in shapes if _linked(shape, starts))
    if not fits or fits[-1][0] < LEAST_NEIGHBOURS * len(pairs):
        return None
    return None if len(fits) > 1 and fits[-2][0] == fits[-1][0] else fits[-1][1]


def _axes(shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """Size and stride."""
    return [(size, math.prod(shape[axis + 1 :])) for axis, size in enumerate(shape)]


def _linked(shape: tuple[int, ...], starts: dict[int, Ints]) -> bool:
    return all(
        np.count_nonzero(starts[stride] // stride % size < size - 1)
        >= LEAST_LINKS * math.prod(shape) * (size - 1) / size
        for size, stride in _axes(shape)
    )


def _neighbours(shape: tuple[int, ...], low: Ints, high: Ints) -> int:
    """Pairs at most one step apart on every axis, which may wrap around."""
    near = np.ones(len(low), bool)
    for size, stride in _axes(shape):
        steps = np.abs(high // stride % size - low // stride % size)
        near &= (steps <= 1) | (steps == size - 1)
    return int(near.sum())
