"""States what hardware can count. The limits are wide: beyond them a counter is wrong."""

from enum import Enum

from scorep_sigclust.model.counters import CounterPair

# In the unit of the pair. A level of the user's own may count anything, and has no limits.
_MIN_LATENCY = {
    "l3-miss": 10,
    "memory": 10,
    "l2-miss": 4,
    "l1-miss": 1,
    "load": 0.5,
    "memory-queue": 0.5,
    "probe": 10,
}
_MAX_LATENCY = 100_000
_MAX_IN_FLIGHT = 256  # twice the miss buffers of Zen 5, which has the most
# Hertz. A slower clock was measured against time that includes sleep or the kernel.
SLOWEST_CLOCK = 0.8e9
FASTEST_CLOCK = 7e9
# At least 1 in theory, but two counters are not read at one instant.
_MIN_PARALLELISM = 0.95
# No counter gets this far by counting; it is a negative difference, stored unsigned.
WRAPPED_COUNT = 2.0**63
NO_UPPER_LIMIT = 1e100  # finite, so that it can be multiplied by 0

_OTHER_EVENTS = "probably the codes or the scale are those of another CPU"


class Fault(Enum):
    """Why counts give no latency, and its likely cause."""

    BACKWARDS = "a counter ran backwards; probably it wrapped or was reset"
    SILENT = "a counter did not count; probably there were more events than free counters"
    TOO_FAST = f"no request is served that fast; {_OTHER_EVENTS}, or the two counters are swapped"
    TOO_SLOW = f"no request waits that long; {_OTHER_EVENTS}"
    TOO_MANY = f"no core has that many requests in flight; {_OTHER_EVENTS}"


def is_count(value: float) -> bool:
    """Return False for NaN, and for what a counter that ran backwards leaves behind."""
    return 0 <= value < WRAPPED_COUNT


def latency_range(pair: CounterPair) -> tuple[float, float]:
    """Return the lowest and the highest possible latency, in the unit of the pair."""
    if pair.level not in _MIN_LATENCY:
        return 0, NO_UPPER_LIMIT
    return _MIN_LATENCY[pair.level], _MAX_LATENCY


def max_in_flight(pair: CounterPair) -> float | None:
    """Return how many requests can be in flight at once. That is known only for a single core."""
    is_core = pair.per_thread and pair.clock == "core" and pair.level in _MIN_LATENCY
    return _MAX_IN_FLIGHT if is_core else None


def clock_range(pair: CounterPair) -> tuple[float, float]:
    """Return the slowest and the fastest possible rate of the pair's clock, in hertz."""
    if pair.clock == "core":
        return SLOWEST_CLOCK, FASTEST_CLOCK
    return SLOWEST_CLOCK / 2, FASTEST_CLOCK  # a memory controller may tick far slower than a core


def parallelism(pair: CounterPair, occupancy: float, pending: float) -> float | None:
    """Return the mean number of requests in flight while there is one, or None if it is impossible."""
    highest = max_in_flight(pair) or NO_UPPER_LIMIT
    if pending > 0 and _MIN_PARALLELISM <= occupancy / pending <= highest:
        return occupancy / pending
    return None
