"""Times a pointer chase, whose latency is known without counters, and counts it too."""

import os
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scorep_sigclust.analyses.latency.counters.cpus import CACHES
from scorep_sigclust.analyses.latency.live.intervals import Interval, IntervalEstimator
from scorep_sigclust.analyses.latency.live.perf_session import PerfSession
from scorep_sigclust.model.counters import CounterPair
from scorep_sigclust.native._core import chase

_CALIBRATION_LOADS = 200_000
# A core fetches the neighbours of a line with it. Lines this far apart do not help each other.
_LINE_STEP = 4


@dataclass(frozen=True)
class ChaseResult:
    """The timed latency of a chase through `size` bytes, and the counted one if there are counters."""

    size: int
    loads: int
    ns_per_load: float
    counted: Interval | None


def line_size() -> int:
    return max(_cache_facts("coherency_line_size"), default=64)


def default_sizes() -> list[int]:
    """Return working sets from well inside L1 to at least four times the last cache."""
    last_cache = max(_cache_facts("size"), default=0) * 1024
    return [16 << 10, 256 << 10, 4 << 20, 32 << 20, min(max(256 << 20, 4 * last_cache), largest_size())]


def largest_size() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


def _cache_facts(name: str) -> list[int]:
    return [int(path.read_text().strip().rstrip("K")) for path in CACHES.glob(f"index*/{name}")]


def make_links(size: int, line: int, window: int | None = None) -> NDArray[np.uint64]:
    """Return one cycle through all cache lines, in an order that no prefetcher can foresee.

    With a `window`, it stays within that many bytes for a while. It then takes only every fourth
    line, and the others in later laps, by when the lines that were fetched with it have left the cache.
    """
    order = np.random.default_rng(0).permutation(size // line)
    if window:
        windows = order // (window // line)
        laps = order % _LINE_STEP
        order = order[np.lexsort((windows, laps))]
    order *= line // 8
    links = np.zeros(size // 8, np.uint64)
    links[order[:-1]] = order[1:]
    links[order[-1]] = order[0]
    return links


def run_chase(size: int, seconds: float, pair: CounterPair | None, window: int | None = None) -> ChaseResult:
    """Chase through `size` bytes for about `seconds`, counting `pair` meanwhile."""
    line = line_size()
    links = make_links(size, line, window)
    # One lap leaves the caches as the chase will keep them.
    position = chase(links, 0, size // line)
    position, ns_per_load = _timed(links, position, _CALIBRATION_LOADS)
    loads = max(int(seconds * 1e9 / ns_per_load), _CALIBRATION_LOADS)
    if pair is None:
        return ChaseResult(size, loads, _timed(links, position, loads)[1], None)
    with PerfSession(pair, os.getpid()) as session:
        _, ns_per_load = _timed(links, position, loads)
        reading = session.finish()
    return ChaseResult(size, loads, ns_per_load, IntervalEstimator(reading, [], None, pair).add(reading))


def _timed(links: NDArray[np.uint64], start: int, loads: int) -> tuple[int, float]:
    """Return where the chase ended, and ns per load in CPU time, so that being descheduled is left out."""
    began = time.thread_time_ns()
    end = chase(links, start, loads)
    return end, max(time.thread_time_ns() - began, 1) / loads
