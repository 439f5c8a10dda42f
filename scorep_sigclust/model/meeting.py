"""Which regions, apart from MPI calls, may wait for another thread or a GPU, or start a GPU's work."""

from __future__ import annotations

import re

from scorep_sigclust.model.definitions import Region

_DEVICE_WAITS = re.compile(r"synchroni[sz]e|memcpy(?!\w*async)|finish|wait|^!\$omp target")
_DEVICE_LAUNCHES = re.compile(r"launch|enqueue|acc_compute")


def waits_for_device(region: Region) -> bool:
    """A call of a GPU runtime that blocks until earlier work is done. `cudaStreamWaitEvent` does not."""
    name = region.name.lower()
    is_of_runtime = region.is_device_runtime and region.role not in ("kernel", "user", "code", "artificial")
    return is_of_runtime and bool(_DEVICE_WAITS.search(name)) and "streamwait" not in name


def launches_on_device(region: Region) -> bool:
    return region.is_device_runtime and bool(_DEVICE_LAUNCHES.search(region.name.lower()))


def may_be_kernel(region: Region) -> bool:
    """Older versions of Score-P give a kernel the role of a plain function."""
    return region.is_device_runtime and region.role in ("kernel", "function")


def sleeps_for_thread(region: Region) -> bool:
    return region.name in ("pthread_cond_wait", "pthread_cond_timedwait", "pthread_join")


def meets_others(region: Region) -> bool:
    """Whether collectors of calls get it as a call, though it is none of MPI."""
    return (
        region.is_thread_barrier
        or sleeps_for_thread(region)
        or waits_for_device(region)
        or launches_on_device(region)
        or may_be_kernel(region)
    )
