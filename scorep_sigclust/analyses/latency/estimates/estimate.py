"""Little's law on counter totals. Sum over visits, threads and ranks first: ratios do not add."""

from collections.abc import Sequence

from scorep_sigclust.analyses.latency.counters.limits import Fault, latency_range, most_in_flight, parallelism
from scorep_sigclust.analyses.latency.counters.recognition import PairMatch, Weights
from scorep_sigclust.records import dataclass

# Waits spread about as widely as their mean, so fewer requests leave the mean uncertain by over 3%.
FEW_REQUESTS = 1000

# No counter gets this far by counting; it is a negative difference, stored unsigned.
_WRAPPED = 2.0**63


@dataclass(frozen=True)
class Estimate:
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
        """In the unit that the pair counts in."""
        return self.ns if self.cycles is None else self.cycles

    @property
    def few_requests(self) -> bool:
        return self.requests < FEW_REQUESTS


def combine(weights: Weights, totals: Sequence[float]) -> float:
    return sum(weight * float(totals[index]) for index, weight in weights.items())


def is_count(value: float) -> bool:
    """False for what a counter that ran backwards leaves behind, and for NaN."""
    return 0 <= value < _WRAPPED


def estimate(match: PairMatch, totals: Sequence[float], hertz: float | None = None) -> Estimate:
    """The mean latency behind `totals`, the increase of each recorded counter. Nanoseconds need `hertz`."""
    if not all(is_count(totals[index]) for index in match.counters):
        return Estimate(0.0, 0.0, problem="a counter wrapped or has no value")
    occupancy, requests = combine(match.occupancy, totals), combine(match.requests, totals)
    if requests <= 0:
        return Estimate(occupancy, 0.0, problem="no requests")
    if occupancy <= 0:
        return Estimate(0.0, requests, problem=Fault.SILENT.value)

    latency, (least, most) = occupancy / requests, latency_range(match.pair)
    if not least <= latency <= most:
        return Estimate(
            occupancy, requests, problem=(Fault.TOO_FAST if latency < least else Fault.TOO_SLOW).value
        )
    ticks, limit = combine(match.ticks, totals), most_in_flight(match.pair)
    if limit and occupancy > limit * ticks > 0:
        return Estimate(occupancy, requests, problem=Fault.TOO_MANY.value)
    in_flight = parallelism(match.pair, occupancy, combine(match.pending, totals))
    if match.pair.clock == "ns":
        return Estimate(occupancy, requests, ns=latency, parallelism=in_flight)
    return Estimate(occupancy, requests, latency, latency / hertz * 1e9 if hertz else None, in_flight)
