"""Holds the probe against a timed chase through as much memory, and against the counters of that chase."""

import os
import time
from collections.abc import Iterator

from scorep_sigclust.analyses.latency.live.chase import run_chase
from scorep_sigclust.analyses.latency.probe.session import buffer_mebibytes, domains_of
from scorep_sigclust.model.counters import CounterPair
from scorep_sigclust.native._core import Probe, probe_buffer_size

# The chase stays this long among the same pages. Like the probe, it then hardly waits for page tables.
_CHASE_WINDOW = 4 << 20


def probe_latency(seconds: float, with_pauses: bool) -> float | None:
    """Return the mean nanoseconds of a load, or None if every burst was interrupted."""
    probe = Probe()
    nanoseconds = 0
    loads = 0
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        if with_pauses:
            time.sleep(probe.pause())
        more_nanoseconds, more_loads = probe.sample()
        nanoseconds += more_nanoseconds
        loads += more_loads
    return nanoseconds / loads if loads else None


def probe_report(seconds: float, pair: CounterPair | None) -> list[str]:
    """Return the lines of the comparison, measured in the first NUMA domain that this process may use."""
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, domains_of(cpus)[0])
    try:
        return list(_compare(seconds, pair))
    finally:
        os.sched_setaffinity(0, cpus)


def _compare(seconds: float, pair: CounterPair | None) -> Iterator[str]:
    paused = probe_latency(seconds, with_pauses=True)
    unpaused = probe_latency(seconds, with_pauses=False)
    if paused is None or unpaused is None:
        yield "Probe: every burst was interrupted; try more --seconds"
        return
    yield f"Probe: {paused:.1f} ns in {buffer_mebibytes()} MiB, and {unpaused:.1f} ns without its pauses"
    chase = run_chase(probe_buffer_size(), seconds, pair, _CHASE_WINDOW)
    timed = chase.ns_per_load
    yield f"probe/timed {paused / timed:.2f}: a chase there that avoids page-table walks takes {timed:.1f} ns"
    counted = chase.counted.estimate.ns if chase.counted else None
    if counted:
        yield f"probe/counted {paused / counted:.2f}: the counters give {counted:.1f} ns for that chase"
