"""Runs the probe in this process, and gives its totals in the form of perf's readings."""

import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from scorep_sigclust.analyses.latency.counters.pairs import PROBE
from scorep_sigclust.analyses.latency.live.perf_output import Reading, Row
from scorep_sigclust.errors import SigclustError
from scorep_sigclust.native._core import Probe, probe_buffer_size

NUMA_DOMAINS = Path("/sys/devices/system/node")
# Pauses are shortened to fit this many into an interval, or its loads would be too few to show a rise.
_MIN_BURSTS_PER_INTERVAL = 8


def buffer_mebibytes() -> int:
    return probe_buffer_size() >> 20


def domains_of(cpus: set[int]) -> list[set[int]]:
    """Divide CPUs by their NUMA domain. A kernel without NUMA has one."""
    domains = []
    for folder in sorted(NUMA_DOMAINS.glob("node[0-9]*")):
        of_domain = {int(path.name.removeprefix("cpu")) for path in folder.glob("cpu[0-9]*")}
        if of_domain & cpus:
            domains.append(of_domain & cpus)
    return domains or [cpus]


def probe_reading(end: float | None = None, nanoseconds: int = 0, loads: int = 0) -> Reading:
    return Reading(end, [Row(PROBE.occupancy[0].name, nanoseconds), Row(PROBE.requests[0].name, loads)])


class ProbeSession:
    """Times loads in every NUMA domain that a process may run in, from now until `stop`.

    It has the methods of a PerfSession.
    """

    ended_early = False

    def __init__(self, pid: int, interval: float) -> None:
        self._interval = interval
        self._stopped = threading.Event()
        self._lock = threading.Lock()
        self._nanoseconds = 0
        self._loads = 0
        domains = domains_of(os.sched_getaffinity(pid))
        probes = [_probe_on(cpus) for cpus in domains]
        self._threads = [
            threading.Thread(target=self._time_bursts, args=own, daemon=True)
            for own in zip(probes, domains, strict=True)
        ]
        self._began = time.monotonic()
        for thread in self._threads:
            thread.start()

    def _time_bursts(self, probe: Probe, cpus: set[int]) -> None:
        os.sched_setaffinity(0, cpus)
        longest_pause = self._interval / _MIN_BURSTS_PER_INTERVAL
        while not self._stopped.wait(min(probe.pause(), longest_pause)):
            nanoseconds, loads = probe.sample()
            with self._lock:
                self._nanoseconds += nanoseconds
                self._loads += loads

    def _take_reading(self) -> Reading:
        with self._lock:
            reading = probe_reading(round(time.monotonic() - self._began, 6), self._nanoseconds, self._loads)
            self._nanoseconds = 0
            self._loads = 0
        return reading

    def _rest_of_interval(self) -> float:
        return self._interval - (time.monotonic() - self._began) % self._interval

    def readings(self, rows_each: int | None = None) -> Iterator[Reading]:
        """Yield each interval as it ends. The argument matters only to a PerfSession."""
        while not self._stopped.wait(self._rest_of_interval()):
            yield self._take_reading()
        yield self._take_reading()

    def stop(self) -> None:
        self._stopped.set()

    def __enter__(self) -> "ProbeSession":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        for thread in self._threads:
            thread.join()


def _probe_on(cpus: set[int]) -> Probe:
    """Make a probe with its buffer beside these CPUs. Memory lies in the domain that first writes to it."""
    before = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, cpus)
        return Probe()
    except OSError as error:
        raise SigclustError(
            f"the probe cannot place {buffer_mebibytes()} MiB beside CPU {min(cpus)}: {error.strerror}"
        ) from None
    finally:
        os.sched_setaffinity(0, before)
