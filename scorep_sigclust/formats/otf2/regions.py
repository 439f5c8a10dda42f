"""List an archive's regions. Merge repeated definitions, and recognise MPI calls that are not marked."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.definitions import Definitions
from scorep_sigclust.model.definitions import Region, mpi_call_name

# MPI reserves its prefix, but programs still call their own helpers mpi_setup or mpi_exchange.
_COLLECTIVE = r"i?(neighbor_)?{}(_init)?"
_MPI_ROLES = {
    "barrier": _COLLECTIVE.format("barrier"),
    "one2all": _COLLECTIVE.format("(bcast|scatterv?)"),
    "all2one": _COLLECTIVE.format("(reduce|gatherv?)"),
    "all2all": _COLLECTIVE.format("(allreduce|allgatherv?|alltoall[vw]?|reduce_scatter(_block)?)"),
    "other collective": _COLLECTIVE.format("(ex)?scan"),
    "point2point": r"i?[bsr]?send(_init)?|i?m?recv(_init)?|i?sendrecv(_replace)?|i?m?probe|p(send|recv)_init",
    "rma": r"r?(put|get|accumulate|get_accumulate)|fetch_and_op|compare_and_swap",
    "file io": r"file_i?(read|write)\w*",
    "function": (
        r"init(_thread|ialized)?|finalized?|abort|(wait|test)(all|any|some)?|test_cancelled|start(all)?|cancel"
        r"|(un)?pack(_size|_external\w*)?|wtime|wtick|query_thread|is_thread_main|pcontrol|(alloc|free)_mem"
        r"|reduce_local|pready\w*|parrived|dims_create|topo_test|cartdim_get|graphdims_get|address"
        r"|get_(count|elements|address|version|library_version|processor_name)"
        r"|(comm|intercomm|group|type|win|file|cart|graph|dist_graph|info|op|request|grequest|buffer|status"
        r"|errhandler|error|attr|keyval|session)_\w+"
    ),
}
# OTF2 has no word for these paradigms, but Score-P names its adapter as the region's file.
_SCOREP_PARADIGMS = {"POSIX": "io", "POSIX_IO": "io", "ISOC": "io", "MEMORY": "memory"}
# Before OTF2 1.1, one number gave both. Those not listed were functions.
_OLD_TYPES = {
    **dict.fromkeys(range(5, 22), ("openmp", "code")),
    **dict.fromkeys((14, 15, 21), ("openmp", "barrier")),
    5: ("openmp", "parallel"),
}


class Regions:
    """The regions of an archive. `list` holds each distinct one once, and `index` has each id's place."""

    def __init__(self, definitions: Definitions) -> None:
        records = sorted(definitions.spaces["region"].items())
        described = {number: _describe(definitions, record) for number, record in records}
        # Where the producer marks MPI, an instrumented function with such a name is the program's own.
        may_hide_mpi = {"unknown", "none"}
        if not any(region.is_mpi for region in described.values()):
            may_hide_mpi |= {"user", "compiler"}
        places: dict[Region, int] = {}
        self.index: dict[int, int] = {}
        self.first_ids: list[int] = []  # the lowest id of each region in `list`
        sampled: dict[tuple[str, ...], Region] = {}
        for number, region in described.items():
            if region.paradigm == "sampling":
                region = _as_function(region, sampled)
            if not region.is_mpi and region.paradigm in may_hide_mpi:
                region = as_mpi(region)
            self.index[number] = places.setdefault(region, len(places))
            if len(places) > len(self.first_ids):
                self.first_ids.append(number)
        self.list = list(places)


def _name_of(names: tuple[str, ...], number: int) -> str:
    return names[number] if number < len(names) else "unknown"


def _describe(definitions: Definitions, record: Any) -> Region:
    """Turn a Region record into the model's region."""
    if record.paradigm is None:
        paradigm, role = _OLD_TYPES.get(record.old_type, ("unknown", "function"))
    else:
        paradigm = _name_of(schema.PARADIGMS, record.paradigm)
        role = _name_of(schema.ROLES, record.role)
    if paradigm == "none":
        paradigm = _SCOREP_PARADIGMS.get(definitions.text(record.file), paradigm)
    name = definitions.text(record.name)
    if name == "EZTrace finalize":
        paradigm = "measurement"
    first = _line(record.first_line)
    last = _line(record.last_line)
    mangled = definitions.text(record.canonical_name) or name
    region = Region(name, mangled, definitions.text(record.file), first, last, paradigm, role)
    return region.without_load_address()


def _line(number: int) -> int:
    return 0 if number == schema.UNDEFINED else number


def _as_function(region: Region, seen: dict[tuple[str, ...], Region]) -> Region:
    """Return the one region that stands for a sampled function.

    lo2s puts a thread's id into its root's name, and may define a function once per source line.
    """
    thread_id = r" \([0-9]+\)$"
    name = re.sub(thread_id, "", region.name)
    mangled = re.sub(thread_id, "", region.mangled_name)
    return seen.setdefault((name, mangled, region.file), replace(region, name=name, mangled_name=mangled))


def as_mpi(region: Region) -> Region:
    """Return the region, marked with MPI's paradigm and a role if it has the name of an MPI call."""
    prefix, _, call = mpi_call_name(region.name).partition("_")
    if prefix == "mpi":
        for role, pattern in _MPI_ROLES.items():
            if re.fullmatch(f"({pattern})(_c)?", call):
                return replace(region, paradigm="mpi", role=role)
    return region
