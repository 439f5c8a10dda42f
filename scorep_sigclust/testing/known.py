"""Build small archives whose answers follow from how they are made, not from reading them."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from scorep_sigclust.model.classes import ClassTable
from scorep_sigclust.model.events import Kind
from scorep_sigclust.model.run import LEVELS
from scorep_sigclust.testing.archives import TICKS_PER_SECOND, WORLD, ArchiveBuilder, event_rows

WORK_TICKS = 1_000_000
CALL_TICKS = 1_000
SLOWDOWN = 3


@dataclass(frozen=True)
class KnownArchive:
    """An archive, and what a correct reader must find in it."""

    anchor: Path
    classes: dict[str, list[int]]
    """Per signature level: each rank's class, numbered by first appearance."""
    messages: list[tuple[int, int, int]]
    """The sender, receiver and bytes of every message."""
    useful_time: list[float]
    """Seconds per rank, all of them in `main/work`."""


def ring(
    directory: str | os.PathLike[str],
    ranks: int = 8,
    steps: int = 3,
    size: int = 64,
    slow: Sequence[int] = (),
) -> KnownArchive:
    """Write a ring, in which each rank exchanges with both neighbours.

    All ranks are alike, but at the level `exact` the two ends stand apart.
    """
    _at_least_three(ranks=ranks)
    partners = [[(rank - 1) % ranks, (rank + 1) % ranks] for rank in range(ranks)]

    def kind(level: str, rank: int) -> Hashable:
        return (rank == 0, rank == ranks - 1) if level == "exact" else None

    return _exchange(directory, partners, kind, steps, size, slow)


def stencil(
    directory: str | os.PathLike[str],
    rows: int = 4,
    columns: int = 4,
    steps: int = 3,
    size: int = 4096,
    slow: Sequence[int] = (),
) -> KnownArchive:
    """Write an open grid, whose classes are the corners, the edges and the interior.

    From the level `peers` on, each corner and each edge stands apart.
    """
    _at_least_three(rows=rows, columns=columns)

    def has_neighbours(rank: int) -> tuple[bool, ...]:
        """Tell whether there is a rank above, to the left, to the right and below."""
        row, column = divmod(rank, columns)
        return row > 0, column > 0, column < columns - 1, row < rows - 1

    def kind(level: str, rank: int) -> Hashable:
        if level == "paths":
            return None
        if level in ("peers", "exact"):
            return has_neighbours(rank)
        return sum(has_neighbours(rank))

    partners = []
    for rank in range(rows * columns):
        neighbours = (rank - columns, rank - 1, rank + 1, rank + columns)
        partners.append(list(compress(neighbours, has_neighbours(rank))))
    return _exchange(directory, partners, kind, steps, size, slow)


def star(
    directory: str | os.PathLike[str], ranks: int = 6, steps: int = 3, size: int = 8, slow: Sequence[int] = ()
) -> KnownArchive:
    """Write a star, in which rank 0 exchanges with all others.

    Those are alike up to the level `pattern`. From `peers` on, no two ranks are.
    """
    _at_least_three(ranks=ranks)

    def kind(level: str, rank: int) -> Hashable:
        if level == "paths":
            return None
        if level in ("peers", "exact"):
            return rank
        return rank == 0

    partners = [list(range(1, ranks))] + [[0]] * (ranks - 1)
    return _exchange(directory, partners, kind, steps, size, slow)


def _at_least_three(**counts: int) -> None:
    if min(counts.values()) < 3:
        raise ValueError(f"the answers hold only for 3 or more {' and '.join(counts)}")


def _exchange(
    directory: str | os.PathLike[str],
    partners: list[list[int]],
    kind: Callable[[str, int], Hashable],
    steps: int,
    size: int,
    slow: Sequence[int],
) -> KnownArchive:
    """Write a run with these partners. `kind(level, rank)` is equal for the ranks of one class.

    In each step a rank works, sends to each partner, and waits for the slowest rank in its first receive.
    """
    ranks = range(len(partners))
    if steps < 1 or not set(slow) <= set(ranks):
        raise ValueError("there must be a step, and `slow` must name ranks of the run")
    builder = ArchiveBuilder(directory, len(ranks))
    main, work, send, receive = map(builder.region, ("main", "work", "MPI_Send", "MPI_Recv"))
    work_ticks = [WORK_TICKS * (SLOWDOWN if rank in slow else 1) for rank in ranks]
    calls_ticks = CALL_TICKS * max(map(len, partners))
    step_ticks = max(work_ticks) + 2 * calls_ticks

    def events(rank: int) -> Iterator[tuple[int, ...]]:
        now = 0
        yield now, Kind.ENTER, main
        for step in range(steps):
            yield now, Kind.ENTER, work
            now += work_ticks[rank]
            yield now, Kind.LEAVE, work
            for partner in partners[rank]:
                yield now, Kind.ENTER, send
                yield now, Kind.SEND, partner, WORLD, 0, size
                now += CALL_TICKS
                yield now, Kind.LEAVE, send
            for done, partner in enumerate(partners[rank], 1):
                yield now, Kind.ENTER, receive
                receives_left = len(partners[rank]) - done
                now = (step + 1) * step_ticks - receives_left * CALL_TICKS
                yield now, Kind.RECV, partner, WORLD, 0, size
                yield now, Kind.LEAVE, receive
        yield now, Kind.LEAVE, main

    messages = []
    for rank in ranks:
        builder.add_rank(rank, [event_rows(events(rank))])
        messages += [(rank, partner, size) for partner in partners[rank]] * steps
    classes = {}
    for level in LEVELS:
        classes[level] = ClassTable.of(kind(level, rank) for rank in ranks).labels().tolist()
    useful_time = [steps * ticks / TICKS_PER_SECOND for ticks in work_ticks]
    return KnownArchive(builder.close(), classes, messages, useful_time)
