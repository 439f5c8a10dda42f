"""Gives each region its *style*, which says how its calls take part in the replay.

A call's records often cannot tell that, so the style goes by the region's name.
"""

from __future__ import annotations

import re
from enum import IntEnum, auto
from functools import lru_cache

from scorep_sigclust.model.definitions import Region, mpi_call_name
from scorep_sigclust.model.meeting import (
    launches_on_device,
    may_wait_for_device,
    sleeps_for_thread,
    takes_turns,
    waits_for_device,
)
from scorep_sigclust.model.waiting import WaitKind
from scorep_sigclust.native.rows import shared_row

STYLE_ROW = shared_row("StyleRow", [("style", "u1"), ("kind", "u1")])


class Style(IntEnum):
    """The styles. They mirror Style in native/replay/stream.h, which explains them."""

    NONE = 0
    LOCAL = auto()
    UNKNOWN = auto()
    SEND = auto()
    RECEIVE = auto()
    SENDRECV = auto()
    WAIT = auto()
    WAIT_ALL = auto()
    TEST = auto()
    IPROBE = auto()
    PROBE = auto()
    HIDDEN_RECEIVE = auto()
    HIDDEN_START = auto()
    MESSAGE_INIT = auto()
    COLLECTIVE_INIT = auto()
    START = auto()
    MEETING = auto()
    BRIDGE = auto()
    START_MEETING = auto()
    FILE = auto()
    START_FILE = auto()
    POST = auto()
    ACCESS = auto()
    COMPLETE = auto()
    WINDOW_WAIT = auto()
    WINDOW_TEST = auto()
    WINDOW_LOCK = auto()
    WINDOW_TRANSFER = auto()
    INIT = auto()
    FINALIZE = auto()
    THREAD_BARRIER = auto()
    THREAD_LOCK = auto()
    TURN = auto()
    THREAD_SLEEP = auto()
    LAUNCH = auto()
    DEVICE_WAIT = auto()
    DEVICE_MEMORY = auto()
    SLEEP = auto()


_COLLECTIVES = (
    "barrier|bcast|(all)?gatherv?|scatterv?|alltoall[vw]?|(all)?reduce|reduce_scatter(_block)?|(ex)?scan"
)
_COLLECTIVE_FILE_CALLS = (
    r"open|close|sync|preallocate|set_(view|size|info|atomicity)|seek_shared|\w+_(all|ordered)(_begin|_end)?"
)
_NEW_COMMUNICATORS = r"comm_(dup|split|create)\w*|cart_(create|sub)|(dist_)?graph_create\w*|intercomm_merge"
# Each row has a pattern, the style, and the kind of wait if the name decides it.
# The first pattern that fits an MPI call's name wins. A call that none fits may block for an unknown reason.
_MPI_CALLS = (
    ("send|ssend", Style.SEND, ""),
    ("recv|bsend|rsend", Style.RECEIVE, ""),
    ("sendrecv(_replace)?", Style.SENDRECV, ""),
    ("wait(any|some)?", Style.WAIT, ""),
    ("waitall", Style.WAIT_ALL, ""),
    ("test(all|any|some)?", Style.TEST, ""),
    (r"im?probe|request_get_status\w*", Style.IPROBE, ""),
    ("m?probe", Style.PROBE, ""),
    ("mrecv", Style.HIDDEN_RECEIVE, ""),
    ("imrecv|isendrecv(_replace)?", Style.HIDDEN_START, ""),
    ("[bsr]?send_init|recv_init", Style.MESSAGE_INIT, ""),
    (rf"({_COLLECTIVES}|neighbor_\w+)_init", Style.COLLECTIVE_INIT, "MEETING"),
    ("start(all)?", Style.START, "MEETING"),
    ("init(_thread)?", Style.INIT, ""),
    ("finalize", Style.FINALIZE, ""),
    (_COLLECTIVES, Style.MEETING, "MEETING"),
    (f"i({_COLLECTIVES})", Style.START_MEETING, "MEETING"),
    (r"neighbor_\w+", Style.MEETING, "NEIGHBOURS"),
    (r"ineighbor_\w+", Style.START_MEETING, "NEIGHBOURS"),
    (r"intercomm_create\w*", Style.BRIDGE, "COMMUNICATOR"),
    (_NEW_COMMUNICATORS, Style.MEETING, "COMMUNICATOR"),
    (r"comm_idup\w*", Style.START_MEETING, "COMMUNICATOR"),
    (r"file_i\w+_all", Style.START_MEETING, "FILE_COLLECTIVE"),
    (r"file_i\w+", Style.START_FILE, ""),
    (f"file_({_COLLECTIVE_FILE_CALLS})", Style.MEETING, "FILE_COLLECTIVE"),
    (r"file_\w+", Style.FILE, ""),
    ("win_fence", Style.MEETING, "FENCE"),
    (r"win_(create|allocate)\w*", Style.MEETING, "WINDOW_CREATE"),
    ("win_free", Style.MEETING, "WINDOW_FREE"),
    ("win_post", Style.POST, ""),
    ("win_start", Style.ACCESS, ""),
    ("win_complete", Style.COMPLETE, ""),
    ("win_wait", Style.WINDOW_WAIT, ""),
    ("win_test", Style.WINDOW_TEST, ""),
    (r"win_((un)?lock|flush)\w*", Style.WINDOW_LOCK, ""),
    ("r?(put|get|accumulate|get_accumulate)|fetch_and_op|compare_and_swap", Style.WINDOW_TRANSFER, ""),
    (
        r"i[bsr]?send|irecv|request_free|cancel|test_cancelled|comm_(free|set_info)|win_(sync|attach|detach)"
        r"|win_(shared_query|set_info)|grequest_\w+|pready\w*|abort|session_\w+|register_datarep",
        Style.LOCAL,
        "",
    ),
)
# Score-P does not record the C library's own sleeps, so what shows is mostly a program's wrapper for one.
_SLEEPS = re.compile(r"((?<![a-z])(u|m|milli|micro|nano)?sleep|Sleep|SLEEP)(?![a-z])|^sched_yield$")


def _mpi_style(region: Region) -> tuple[Style, str]:
    if region.is_local:
        return Style.LOCAL, ""
    name = mpi_call_name(region.name).removeprefix("mpi_")
    name = name.removesuffix("_c")  # the variant with large counts
    for pattern, style, kind in _MPI_CALLS:
        if re.fullmatch(pattern, name):
            return style, kind
    return Style.UNKNOWN, ""


def _other_style(region: Region) -> tuple[Style, str]:
    if region.is_thread_barrier:
        kind = "EXPLICIT_THREAD_BARRIER" if region.role == "barrier" else "IMPLICIT_THREAD_BARRIER"
        return Style.THREAD_BARRIER, kind
    if region.paradigm == "openmp" and region.role in ("critical", "ordered"):
        return Style.THREAD_LOCK, region.role.upper()
    if takes_turns(region):
        return Style.TURN, ""
    if region.paradigm == "openmp" and region.name.startswith("omp_"):
        return Style.THREAD_LOCK, "OPENMP_LOCK"
    if sleeps_for_thread(region):
        kind = "" if region.name == "pthread_join" else "CONDITION"
        return Style.THREAD_SLEEP, kind
    if waits_for_device(region):
        kind = "DEVICE" if region.name.startswith("!$omp target") else ""
        return Style.DEVICE_WAIT, kind
    if launches_on_device(region):
        return Style.LAUNCH, ""
    if may_wait_for_device(region):
        return Style.DEVICE_MEMORY, ""
    if _SLEEPS.search(region.name.partition("(")[0]):
        return Style.SLEEP, ""
    return Style.NONE, ""


@lru_cache(maxsize=1 << 16)
def style_of(region: Region) -> tuple[Style, int]:
    """Return a region's style, and the kind of its waits if its name decides that, or else 0."""
    style, kind = _mpi_style(region) if region.is_mpi else _other_style(region)
    return style, WaitKind.named(kind) if kind else 0


def is_file_call(region: Region) -> bool:
    """Tell whether a region is one of MPI's file calls."""
    style, kind = style_of(region)
    return style in (Style.FILE, Style.START_FILE) or kind == WaitKind.named("FILE_COLLECTIVE")
