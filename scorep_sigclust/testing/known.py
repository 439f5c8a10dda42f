"""Small archives whose answers follow from how they are made, not from reading them."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from scorep_sigclust.model.classes import ClassTable
from scorep_sigclust.model.events import Kind
from scorep_sigclust.model.run import LEVELS
from scorep_sigclust.testing.archives import TICKS_PER_SECOND, WORLD, ArchiveBuilder, event_rows

WORK_TICKS, CALL_TICKS = 1_000_000, 1_000
SLOWDOWN = 3


@dataclass(frozen=True)
class KnownArchive:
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
    """Each rank exchanges with both sides. All are alike, but at `exact` the two ends stand apart."""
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
    """An open grid: corners, edges and interior. From `peers` on, each corner and edge stands apart."""
    _at_least_three(rows=rows, columns=columns)

    def inside(rank: int) -> tuple[bool, ...]:
        row, column = divmod(rank, columns)
        return row > 0, column > 0, column < columns - 1, row < rows - 1

    def kind(level: str, rank: int) -> Hashable:
        return (
            None if level == "paths" else inside(rank) if level in ("peers", "exact") else sum(inside(rank))
        )

    partners = [
        [rank + step for step, there in zip((-columns, -1, 1, columns), inside(rank), strict=True) if there]
        for rank in range(rows * columns)
    ]
    return _exchange(directory, partners, kind, steps, size, slow)


def star(
    directory: str | os.PathLike[str], ranks: int = 6, steps: int = 3, size: int = 8, slow: Sequence[int] = ()
) -> KnownArchive:
    """Rank 0 exchanges with all others, which are alike up to `pattern`. From `peers` on, no two are."""
    _at_least_three(ranks=ranks)

    def kind(level: str, rank: int) -> Hashable:
        return None if level == "paths" else rank if level in ("peers", "exact") else rank == 0

    return _exchange(directory, [list(range(1, ranks)), *[[0]] * (ranks - 1)], kind, steps, size, slow)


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
    """In each step a rank works, sends to each partner, and waits for the slowest in its first receive."""
    ranks = range(len(partners))
    if steps < 1 or not set(slow) <= set(ranks):
        raise ValueError("there must be a step, and `slow` must name ranks of the run")
    builder = ArchiveBuilder(directory, len(ranks))
    main, work, send, receive = map(builder.region, ("main", "work", "MPI_Send", "MPI_Recv"))
    work_ticks = [WORK_TICKS * (SLOWDOWN if rank in slow else 1) for rank in ranks]
    calls_ticks = CALL_TICKS * max(map(len, partners))
    all_sent = max(work_ticks) + calls_ticks

    def events(rank: int) -> Iterator[tuple[int, ...]]:
        now = 0
        yield now, Kind.ENTER, main
        for step in range(steps):
            yield from ((now, Kind.ENTER, work), (now := now + work_ticks[rank], Kind.LEAVE, work))
            for partner in partners[rank]:
                yield from ((now, Kind.ENTER, send), (now, Kind.SEND, partner, WORLD, 0, size))
                yield (now := now + CALL_TICKS), Kind.LEAVE, send
            for left, partner in zip(range(len(partners[rank]))[::-1], partners[rank], strict=True):
                yield now, Kind.ENTER, receive
                now = (step + 1) * (all_sent + calls_ticks) - left * CALL_TICKS
                yield from ((now, Kind.RECV, partner, WORLD, 0, size), (now, Kind.LEAVE, receive))
        yield now, Kind.LEAVE, main

    for rank in ranks:
        builder.add_rank(rank, [event_rows(events(rank))])
    return KnownArchive(
        builder.close(),
        {level: ClassTable.of(kind(level, rank) for rank in ranks).labels().tolist() for level in LEVELS},
        [(rank, partner, size) for rank in ranks for _ in range(steps) for partner in partners[rank]],
        [steps * ticks / TICKS_PER_SECOND for ticks in work_ticks],
    )
