"""Divides the ranks into tasks. That depends on the input alone, so any engine gives the same bytes."""

from __future__ import annotations

from collections.abc import Sequence

from scorep_sigclust.formats.otf2.archive import LocationFiles
from scorep_sigclust.records import dataclass

WANTED_TASKS = 16  # few, because every later pass has a cost per task
SMALLEST_TASK_BYTES = 4 << 20
LARGEST_TASK_BYTES = 64 << 20
MOST_LOCATIONS = 256
# Opening a location's files costs about as much as reading this many bytes.
BYTES_PER_LOCATION = 16 << 10


@dataclass(frozen=True)
class Task:
    """Consecutive ranks that one process reads in one go."""

    first_rank: int
    first_location: int
    ranks: list[list[LocationFiles]]

    @property
    def size(self) -> int:
        """Return the bytes of its event files."""
        return sum(map(rank_bytes, self.ranks))


def rank_bytes(locations: Sequence[LocationFiles]) -> int:
    """Return the bytes of some locations' event files."""
    return sum(max(location.event_bytes, 0) for location in locations)


def divide(ranks: Sequence[list[LocationFiles]]) -> list[Task]:
    """Divide the ranks, in order, into tasks that cost about the same to read."""
    costs = [rank_bytes(locations) + BYTES_PER_LOCATION * len(locations) for locations in ranks]
    target = min(max(sum(costs) // WANTED_TASKS, SMALLEST_TASK_BYTES), LARGEST_TASK_BYTES)
    tasks: list[Task] = []
    task_cost = 0
    location = 0
    for rank, locations in enumerate(ranks):
        is_too_costly = task_cost + costs[rank] // 2 > target
        if not tasks or is_too_costly or location - tasks[-1].first_location >= MOST_LOCATIONS:
            tasks.append(Task(rank, location, []))
            task_cost = 0
        tasks[-1].ranks.append(locations)
        task_cost += costs[rank]
        location += len(locations)
    return tasks
