"""Engines run the same work on one process, on one machine or on many."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from scorep_sigclust.engine.crew import Crew

T = TypeVar("T")
R = TypeVar("R")


class Engine(Protocol):
    """Runs independent work with `reduce`, and work whose parts exchange messages with `cooperate`."""

    def reduce(
        self,
        work: Callable[[T], R],
        items: Sequence[T],
        merge: Callable[[R, R], R],
        sizes: Sequence[int],
        label: str,
    ) -> R:
        """Work on each of one or more items, and merge the results in the order of the items.

        `merge` is associative and may change its first argument. Everything must pickle. `sizes` are the
        bytes that each item reads, for balance and for the progress bar, which shows `label`.
        """
        ...

    def crew_size(self, useful: int) -> int:
        """Return how many processes `cooperate` runs, for work that could keep `useful` of them busy."""
        ...

    def cooperate(self, work: Callable[[T, Crew], R], parts: Sequence[T]) -> list[R]:
        """Work on all parts at the same time. There must be as many as `crew_size` has said.

        Where processes do not share their disks, part n goes to the one that `reduce` gives the nth share.
        """
        ...


def usable_cpus() -> int:
    """Count the cores in this process's affinity mask, through which a batch system limits a job."""
    return len(os.sched_getaffinity(0))


def choose_engine(name: str | None, jobs: int | None, progress: bool) -> Engine:
    """Return one of the engines that stay on this machine."""
    from scorep_sigclust.engine.processes import ProcessEngine
    from scorep_sigclust.engine.serial import SerialEngine

    workers = jobs or usable_cpus()
    if name == "serial" or workers == 1:
        return SerialEngine(progress)
    return ProcessEngine(workers, progress)
