"""What hardware can count. The limits are wide: beyond them a counter is wrong, not a machine slow."""

from enum import Enum

from scorep_sigclust.model.counters import CounterPair

# In the unit of the pair. A level of the user's own may count anything, and has no limits.
_LEAST_LATENCY = {
    "l3-miss": 10,
    "memory": 10,
    "l2-miss": 4,
    "l1-miss": 1,
    "load": 0.5,
    "memory-queue": 0.5,
    "probe": 10,
}
_MOST_LATENCY = 100_000
_MOST_IN_FLIGHT = 256  # twice the miss buffers of Zen 5, which has the most
# Hertz. A slower clock was measured against time that includes sleep or the kernel.
SLOWEST_CLOCK, FASTEST_CLOCK = 0.8e9, 7e9
# A clock this much slower than that of the rest of the run has such time in it too.
CLOCK_RANGE = 1.25

_OTHER_EVENTS = "probably the codes or the scale are those of another CPU"


class Fault(Enum):
    """Why counts give no latency, and its likely cause."""

    BACKWARDS = "a counter ran backwards; probably it wrapped or was reset"
    SILENT = "a counter did not count; probably there were more events than free counters"
    TOO_FAST = f"no request is served that fast; {_OTHER_EVENTS}, or the two counters are swapped"
    TOO_SLOW = f"no request waits that long; {_OTHER_EVENTS}"
    TOO_MANY = f"no core has that many requests in flight; {_OTHER_EVENTS}"


def latency_range(pair: CounterPair) -> tuple[float, float]:
    """The user's own level has ends that are never reached, but can be multiplied by 0."""
    return (_LEAST_LATENCY[pair.level], _MOST_LATENCY) if pair.level in _LEAST_LATENCY else (0, 1e100)


def most_in_flight(pair: CounterPair) -> float | None:
    """Known only for a single core."""
    is_core = pair.per_thread and pair.clock == "core" and pair.level in _LEAST_LATENCY
    return _MOST_IN_FLIGHT if is_core else None


def clock_range(pair: CounterPair) -> tuple[float, float]:
    """A memory controller may tick far slower than a core."""
    return SLOWEST_CLOCK if pair.clock == "core" else SLOWEST_CLOCK / 2, FASTEST_CLOCK


def parallelism(pair: CounterPair, occupancy: float, pending: float) -> float | None:
    """Requests in flight while there is one. Counters are not read at one instant, hence the slack."""
    if pending > 0 and 0.95 <= occupancy / pending <= (most_in_flight(pair) or float("inf")):
        return occupancy / pending
    return None
