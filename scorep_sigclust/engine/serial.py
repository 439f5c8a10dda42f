"""All work in the calling process."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scorep_sigclust.engine import R, T
from scorep_sigclust.engine.crew import Alone, Crew
from scorep_sigclust.engine.progress import progress_bar, tracked


@dataclass(frozen=True)
class SerialEngine:
    """An `Engine` that does all work in the calling process."""

    progress: bool = False

    def reduce(
        self,
        work: Callable[[T], R],
        items: Sequence[T],
        merge: Callable[[R, R], R],
        sizes: Sequence[int],
        label: str,
    ) -> R:
        """Work on the items one by one, and merge each result at once."""
        with progress_bar(label, sum(sizes), self.progress) as advance:
            results = (tracked(work, item, size, advance) for item, size in zip(items, sizes, strict=True))
            return functools.reduce(merge, results)

    def crew_size(self, useful: int) -> int:
        return 1

    def cooperate(self, work: Callable[[T, Crew], R], parts: Sequence[T]) -> list[R]:
        (part,) = parts
        return [work(part, Alone())]
