"""Changes to a run, whose effect on its length a replay can predict."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum

from scorep_sigclust.model.arrays import Ints, Mask
from scorep_sigclust.records import dataclass


@dataclass(frozen=True, eq=False)
class Scaled:
    """The own time of some call paths takes `factor` times as long. In an MPI call, the waits stay."""

    paths: Mask  # each stands for its variants too
    factor: float
    ranks: Ints | None = None  # None is all
    span: tuple[float, float] | None = None  # only between these seconds from the run's first event
    last_factor: float | None = None  # at the end of the span; the slowdown that it undoes grows evenly


@dataclass(frozen=True, eq=False)
class Evened:
    """The own time of some call paths, taken together, is shared evenly among some ranks, step by step.

    What OpenMP threads or GPU streams do is shared among all of those ranks' threads or streams that do it.
    """

    paths: Mask
    ranks: Ints | None = None


class Without(Enum):
    """A cost that is taken out of the whole run."""

    NETWORK = "network"  # transfers and the MPI library take no time
    LOCKS = "locks"  # nobody queues for a thread's or a window's lock
    OVERHEAD = "overhead"  # only in a remedy: recording the program's functions takes no time


Change = Scaled | Evened | Without


@dataclass(frozen=True, eq=False)
class Predictor:
    """Replays changed versions of a run, with the same messages in the same order, while the job lasts."""

    window: float  # seconds of the longest window as it was recorded, whatever region the focus names
    predict: Callable[[Sequence[Sequence[Change]]], list[float]]
    """Gives that window for each version. Each call replays the run, so ask for many at once."""
    doubt: str = ""  # why predictions cannot be trusted, if they cannot
