"""Which regions, apart from MPI calls, may wait for another thread or a GPU, or start a GPU's work."""

from __future__ import annotations

import re

from scorep_sigclust.model.definitions import Region

_RUNTIME = "(cu|cuda|hip)"
_DEVICE_WAITS = re.compile(
    rf"{_RUNTIME}\w*Synchronize\w*|DEVICE SYNCHRONIZE|{_RUNTIME}Memcpy(?!\w*Async)\w*"
    r"|clFinish|clWaitForEvents|acc_wait(_all)?|!\$omp target.*"
)
_DEVICE_LAUNCHES = re.compile(rf"{_RUNTIME}\w*Launch\w*|clEnqueue\w*Kernel|clEnqueueTask|acc_compute")
_DEVICE_MEMORY_CALLS = re.compile(
    rf"{_RUNTIME}(Memcpy|Memset|(Mem)?Free)\w*|clEnqueue(Read|Write|Map)\w*|acc_(update|(up|down)load)"
)
_NOT_CALLS = ("kernel", "user", "code", "artificial")  # the second and third are ranges that a program names


def _is_runtime_call(region: Region, names: re.Pattern[str]) -> bool:
    """Tell whether it is one of these calls of a GPU runtime. A construct's `@file:line` is ignored."""
    is_call = region.is_device_runtime and region.role not in _NOT_CALLS
    return is_call and bool(names.fullmatch(region.name.partition("@")[0]))


def waits_for_device(region: Region) -> bool:
    """Tell whether it is a call of a GPU runtime that blocks until earlier work is done."""
    return _is_runtime_call(region, _DEVICE_WAITS)


def launches_on_device(region: Region) -> bool:
    """Tell whether it is a call of a GPU runtime that starts a kernel."""
    return _is_runtime_call(region, _DEVICE_LAUNCHES)


def may_wait_for_device(region: Region) -> bool:
    """Tell whether it is a GPU memory call. No trace shows if it blocks; a copy to pageable memory does."""
    return _is_runtime_call(region, _DEVICE_MEMORY_CALLS)


def may_be_kernel(region: Region) -> bool:
    """Tell whether it may be a kernel. Older versions of Score-P give those the role of a plain function."""
    is_plain = region.role == "function" and region.paradigm != "openacc"
    return region.is_device_runtime and (region.role == "kernel" or is_plain)


def sleeps_for_thread(region: Region) -> bool:
    """Tell whether a POSIX thread sleeps in it until another wakes it or ends."""
    return region.name in ("pthread_cond_wait", "pthread_cond_timedwait", "pthread_join")


def takes_turns(region: Region) -> bool:
    """Tell whether it is an ordered section or the wait before one. OPARI2 records no lock for them."""
    return region.paradigm == "openmp" and region.role in ("ordered", "ordered sblock")


def meets_others(region: Region) -> bool:
    """Tell whether collectors of calls get it as a call, although it is not one of MPI."""
    return (
        region.is_thread_barrier
        or sleeps_for_thread(region)
        or takes_turns(region)
        or waits_for_device(region)
        or may_wait_for_device(region)
        or launches_on_device(region)
        or may_be_kernel(region)
    )
