"""Divides the ranks into tasks. That depends on the input alone, so any engine gives the same bytes."""

from __future__ import annotations

from collections.abc import Sequence

from scorep_sigclust.formats.otf2.archive import LocationFiles
from scorep_sigclust.records import dataclass

WANTED_TASKS = 16  # every later pass pays per task, and the largest task is read in a blink
SMALLEST_TASK_BYTES, LARGEST_TASK_BYTES = 4 << 20, 64 << 20
MOST_LOCATIONS = 256
# Opening a location's files costs about as much as reading this many bytes.
BYTES_PER_LOCATION = 16 << 10


@dataclass(frozen=True)
class Task:
    first_rank: int
    first_location: int
    ranks: list[list[LocationFiles]]

    @property
    def size(self) -> int:
        return sum(map(rank_bytes, self.ranks))


def rank_bytes(locations: Sequence[LocationFiles]) -> int:
    return sum(max(location.event_bytes, 0) for location in locations)


def divide(ranks: Sequence[list[LocationFiles]]) -> list[Task]:
    costs = [rank_bytes(own) + BYTES_PER_LOCATION * len(own) for own in ranks]
    target = min(max(sum(costs) // WANTED_TASKS, SMALLEST_TASK_BYTES), LARGEST_TASK_BYTES)
    tasks: list[Task] = []
    cost = location = 0
    for rank, own in enumerate(ranks):
        if (
            not tasks
            or cost + costs[rank] // 2 > target
            or location - tasks[-1].first_location >= MOST_LOCATIONS
        ):
            tasks.append(Task(rank, location, []))
            cost = 0
        tasks[-1].ranks.append(own)
        cost += costs[rank]
        location += len(own)
    return tasks
