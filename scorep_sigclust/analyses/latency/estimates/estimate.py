"""Applies Little's law to counter totals. Sum over visits, threads and ranks first: ratios do not add."""

from collections.abc import Sequence

from scorep_sigclust.analyses.latency.counters.limits import (
    Fault,
    is_count,
    latency_range,
    max_in_flight,
    parallelism,
)
from scorep_sigclust.analyses.latency.counters.recognition import PairMatch, Weights
from scorep_sigclust.analyses.latency.thresholds import MIN_REQUESTS
from scorep_sigclust.records import dataclass


@dataclass(frozen=True)
class Estimate:
    """A mean latency, or the reason why the counts give none."""

    occupancy: float
    """The time that all requests waited together, in the clock of the pair."""
    requests: float
    cycles: float | None = None
    """Mean latency in ticks of the pair's clock. None for a pair that counts ns."""
    ns: float | None = None
    parallelism: float | None = None
    """Mean number of requests in flight while there is at least one."""
    problem: str = ""
    """Why there is no latency; empty if there is one."""

    @property
    def latency(self) -> float | None:
        """The latency in the unit that the pair counts in."""
        return self.ns if self.cycles is None else self.cycles

    @property
    def few_requests(self) -> bool:
        return self.requests < MIN_REQUESTS


def _weighted_sum(weights: Weights, totals: Sequence[float]) -> float:
    return sum(weight * float(totals[index]) for index, weight in weights.items())


def estimate(match: PairMatch, totals: Sequence[float], hertz: float | None = None) -> Estimate:
    """Return the mean latency from `totals`, the increase of each counter. Nanoseconds need `hertz`."""
    if not all(is_count(totals[index]) for index in match.counters):
        return Estimate(0.0, 0.0, problem="a counter wrapped or has no value")
    occupancy = _weighted_sum(match.occupancy, totals)
    requests = _weighted_sum(match.requests, totals)
    if requests <= 0:
        return Estimate(occupancy, 0.0, problem="no requests")
    if occupancy <= 0:
        return Estimate(0.0, requests, problem=Fault.SILENT.value)

    latency = occupancy / requests
    lowest, highest = latency_range(match.pair)
    if latency < lowest:
        return Estimate(occupancy, requests, problem=Fault.TOO_FAST.value)
    if latency > highest:
        return Estimate(occupancy, requests, problem=Fault.TOO_SLOW.value)
    ticks = _weighted_sum(match.ticks, totals)
    limit = max_in_flight(match.pair)
    if limit and ticks > 0 and occupancy > limit * ticks:
        return Estimate(occupancy, requests, problem=Fault.TOO_MANY.value)
    in_flight = parallelism(match.pair, occupancy, _weighted_sum(match.pending, totals))
    if match.pair.clock == "ns":
        return Estimate(occupancy, requests, ns=latency, parallelism=in_flight)
    ns = latency / hertz * 1e9 if hertz else None
    return Estimate(occupancy, requests, cycles=latency, ns=ns, parallelism=in_flight)
