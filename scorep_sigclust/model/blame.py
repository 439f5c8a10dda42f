"""The call paths that cause the window's waits, and those on its critical path."""

from __future__ import annotations

from scorep_sigclust.model.arrays import Floats
from scorep_sigclust.model.breakdown import Breakdown
from scorep_sigclust.records import dataclass


@dataclass(frozen=True, eq=False)
class Cause:
    """A call path that makes others wait. Its times are summed over all who wait."""

    path: int
    by_rank: Floats  # the seconds of waiting that each rank causes here
    ranks: list[int]  # the fewest ranks that cause most of it
    direct: float  # the seconds in which others wait for these ranks themselves
    of_threads: float  # the part of `direct` in which their own threads wait

    @property
    def seconds(self) -> float:
        """Return all the waiting that it causes."""
        return float(self.by_rank.sum())

    @property
    def is_among_threads(self) -> bool:
        """Tell whether it mainly holds up the threads of its own rank.

        Only direct waits count, because in a queue for a lock most of the cost is indirect.
        """
        return 2 * self.of_threads > self.direct


@dataclass(frozen=True, eq=False)
class Blame:
    """The root causes and the critical path."""

    causes: list[Cause]  # largest first
    critical: Floats  # per call path: seconds on the critical path
    critical_paths: list[int]  # the call paths with most of that, longest first
    imbalance: Floats  # per call path: `critical`, less the mean time of a thread without its waits
    critical_by_rank: Floats
    breakdown: Breakdown
    is_trusted: bool  # there is a critical path, and enough of the run was analysed to believe it
