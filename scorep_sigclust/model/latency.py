"""What other analyses need to know about the memory latency."""

from __future__ import annotations

from scorep_sigclust.records import dataclass


@dataclass(frozen=True)
class LatencyUnit:
    """The unit of occupancy per request in `Run.latency_timeline`. It exists if those rows give a latency."""

    name: str
