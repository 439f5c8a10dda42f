"""The result of reading some consecutive ranks. Neighbours' results can be merged in any grouping."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.classes import ClassTable
from scorep_sigclust.plugin import Collector
from scorep_sigclust.readers.otf2.packing import Packed
from scorep_sigclust.readers.otf2.spill import Spill
from scorep_sigclust.records import dataclass


@dataclass(eq=False)
class Block:
    """One task's values: a row per location and visited path, with paths numbered as its worker met them."""

    ranks: range
    locations: range
    tree: bytes  # NODE_ROW
    used: dict[int, NDArray[np.uint8]]  # per column: its nodes that have a value, as packed bits
    spill: Spill  # has the arrays that `_Output.arrays` in worker.py lists
    packed: dict[str, Packed]  # the scripts and the stamps, if they are wanted
    events: Ints  # per location
    programs: Ints  # per rank: the string with its program's name


@dataclass(eq=False)
class Oddity:
    """How often one kind of irregular event occurs, and on which ranks."""

    count: int
    ranks: Ints


@dataclass(eq=False)
class Partial:
    """The blocks of some consecutive tasks, and what is known of their ranks."""

    blocks: list[Block]
    classes: dict[str, ClassTable]  # per signature level and per message parameter
    first_time: int
    last_time: int
    oddities: dict[str, Oddity] = field(default_factory=dict)
    damaged: dict[int, str] = field(default_factory=dict)
    muted: list[int] = field(default_factory=list)
    clashing: set[int] = field(default_factory=set)  # columns that share a location with a namesake
    falls: dict[int, int] = field(default_factory=dict)  # per column: the most on one location
    has_window: bool = False  # some rank calls MPI_Init or MPI_Finalize
    collected: dict[str, Any] = field(default_factory=dict)


def per_rank(blocks: Sequence[Block], name: str) -> Ints:
    """Return the "windows", "times" or "mpi times" of the blocks, in ticks, with a row per rank."""
    return np.concatenate([block.spill[name].reshape(len(block.ranks), -1) for block in blocks])


def merge_partials(collectors: Sequence[Collector], left: Partial, right: Partial) -> Partial:
    """Add `right`, which has the ranks that follow, to `left`, and return that."""
    for block in right.blocks:
        if block.tree == left.blocks[-1].tree:
            block.tree = left.blocks[-1].tree  # one object is held, and sent, once
        left.blocks.append(block)
    for name, table in left.classes.items():
        table.extend(right.classes[name])
    left.first_time = min(left.first_time, right.first_time)
    left.last_time = max(left.last_time, right.last_time)
    for name, later in right.oddities.items():
        earlier = left.oddities.get(name, Oddity(0, later.ranks[:0]))
        left.oddities[name] = Oddity(
            earlier.count + later.count, np.concatenate([earlier.ranks, later.ranks])
        )
    left.damaged.update(right.damaged)
    left.muted += right.muted
    left.has_window |= right.has_window
    left.clashing |= right.clashing
    for column, count in right.falls.items():
        left.falls[column] = max(count, left.falls.get(column, 0))
    for collector in collectors:
        name = collector.name
        left.collected[name] = collector.merge(left.collected[name], right.collected[name])
    return left
