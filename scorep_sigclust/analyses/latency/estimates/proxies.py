"""What PAPI presets say about memory. None of it is a latency, and every label says so."""

from collections.abc import Sequence

from scorep_sigclust.analyses.latency.counters.recognition import CYCLES, INSTRUCTIONS, RecordedCounters
from scorep_sigclust.analyses.latency.estimates.estimate import is_count
from scorep_sigclust.model.counters import CounterEvent
from scorep_sigclust.records import dataclass


@dataclass(frozen=True)
class Proxy:
    """scale * numerator / denominator, both given by their index among the recorded names."""

    name: str
    label: str
    numerator: int
    denominator: int
    scale: float
    most: float
    """What no processor exceeds."""

    def of(self, above: float, below: float) -> float | None:
        if is_count(above) and is_count(below) and below and self.scale * above <= self.most * below:
            return self.scale * above / below
        return None


# Nearest to memory first: name, label, misses, accesses. Score-P 9 encodes perf's names for single
# cache levels (LLC-load-misses and the like) differently from Linux, so they are not trusted here.
_MISSES = (
    ("l3", "L3 misses", "PAPI_L3_TCM", "PAPI_L3_TCA"),
    ("l3-load", "L3 load misses", "PAPI_L3_LDM", "PAPI_L3_DCR"),
    ("cache", "cache misses", "cache-misses", "cache-references"),
    ("l2", "L2 misses", "PAPI_L2_TCM", "PAPI_L2_TCA"),
    ("l2-data", "L2 data misses", "PAPI_L2_DCM", "PAPI_L2_DCA"),
    ("l1", "L1 misses", "PAPI_L1_TCM", "PAPI_L1_TCA"),
    ("l1-data", "L1 data misses", "PAPI_L1_DCM", "PAPI_L1_DCA"),
    ("tlb-data", "data TLB misses", "PAPI_TLB_DM", "PAPI_LST_INS"),
)
_STALLS = (
    ("memory-stall", "memory stall cycles", "PAPI_MEM_SCY"),
    ("stall", "stall cycles", "PAPI_RES_STL"),
    ("backend-stall", "back-end stall cycles", "stalled-cycles-backend"),
)
_MOST_MPKI = 4000  # a gather or a prefetcher can miss several times for one instruction
_WHATEVER = 1e100  # stalls have other causes than misses


def find_proxies(names: Sequence[str]) -> list[Proxy]:
    """Every proxy that the recorded counters allow."""
    recorded = RecordedCounters(names)
    cycles, instructions = recorded.first(CYCLES), recorded.first(INSTRUCTIONS)
    proxies = []

    def index(name: str) -> int | None:
        return recorded.first(CounterEvent(name))

    def add(name: str, label: str, above: int | None, below: int | None, scale: float, most: float) -> None:
        if above is not None and below is not None:
            proxies.append(Proxy(name, f"{label} (proxy, not a latency)", above, below, scale, most))

    for name, label, miss_event, access_event in _MISSES:
        misses = index(miss_event)
        add(f"{name}-mpki", f"{label} per 1000 instructions", misses, instructions, 1000, _MOST_MPKI)
        if instructions is None:
            add(f"{name}-mpkc", f"{label} per 1000 cycles", misses, cycles, 1000, 1000)
        add(f"{name}-miss-percent", f"{label} per 100 accesses", misses, index(access_event), 100, 100)
    deepest = next(((label, event) for _, label, event, _ in _MISSES if index(event) is not None), None)
    for name, label, event in _STALLS:
        add(f"{name}-percent", f"{label} per 100 cycles", index(event), cycles, 100, 100)
        if deepest:
            miss = deepest[0].removesuffix("es")
            add(f"{name}-per-miss", f"{label} per {miss}", index(event), index(deepest[1]), 1, _WHATEVER)
    return proxies
