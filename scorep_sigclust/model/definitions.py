"""What a run consists of, whichever file it came from: regions, metrics and the machine."""

from __future__ import annotations

import re
from dataclasses import field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.records import dataclass

LocationKind = Literal["thread", "gpu", "metric"]

DEVICE_PARADIGMS = frozenset({"cuda", "hip", "opencl", "openacc", "openmp target"})
POLLING_CALLS = frozenset(
    f"mpi_{call}"
    for call in (
        "test",
        "testall",
        "testany",
        "testsome",
        "test_cancelled",
        "iprobe",
        "improbe",
        "waitany",
        "waitsome",
        "request_get_status",
        "request_get_status_all",
        "request_get_status_any",
        "request_get_status_some",
        "parrived",
        "win_test",
    )
)
_LOCAL_CALLS = re.compile(
    r"mpi_(wtime|wtick|initialized|finalized|query_thread|is_thread_main|pcontrol|(alloc|free)_mem|address"
    r"|(un)?pack\w*|reduce_local|dims_create|topo_test|\w+dim(s)?_get|buffer_attach|file_seek|\w+_(c2f|f2c)"
    r"|get_(count|elements|address|version|library_version|processor_name)\w*"
    r"|(type|group|info|op|status|errhandler|error|add_error|attr|keyval|aint)_\w+"
    r"|comm_(rank|size|compare|group|test_inter|remote_size|remote_group)|(comm|win|file)_get_\w+"
    r"|(comm|win|file)_\w+_(attr|keyval|name|errhandler)"
    r"|cart_(coords|rank|shift|get|map)|(dist_)?graph_(neighbors\w*|get|map))"
)
_COLLECTIVE_FILE_CALLS = re.compile(
    r"mpi_file_(open|close|sync|preallocate|seek_shared|set_(size|view|info|atomicity)"
    r"|i?(read|write)_((at_)?all|ordered)(_begin|_end)?)(_c)?"
)

# A program that is loaded at a fixed place lies below 4 GiB. Anything higher was moved there by whole pages.
_MOVED_ADDRESS = re.compile(r"@0x0*[1-9a-f][0-9a-f]{5,}([0-9a-f]{3})$")
_COMMUNICATION_KERNEL = re.compile(r"(void )?(nccl|rccl|msccl)\w*Kernel")


def mpi_call_name(name: str) -> str:
    """Return one spelling, such as `mpi_test`, for the C, Fortran and profiling names of a call."""
    bare = name.lower().partition("(")[0].strip().rstrip("_")
    return bare.removeprefix("p").removesuffix("_f08").removesuffix("_f")


@dataclass(frozen=True)
class Region:
    """A piece of code. Paradigm and role are spelled as in CUBE (`mpi`, `implicit barrier`)."""

    name: str
    mangled_name: str = ""
    file: str = ""
    first_line: int = 0
    last_line: int = 0
    paradigm: str = "user"
    role: str = "function"

    @property
    def is_mpi(self) -> bool:
        return self.paradigm.partition(":")[0] == "mpi" and self.role != "artificial"

    @property
    def is_init(self) -> bool:
        return self.is_mpi and mpi_call_name(self.name) in ("mpi_init", "mpi_init_thread")

    @property
    def is_finalize(self) -> bool:
        return self.is_mpi and mpi_call_name(self.name) == "mpi_finalize"

    @property
    def is_io(self) -> bool:
        """Tell whether it is a file call of MPI, POSIX, ISO C or an I/O library."""
        if self.paradigm == "io" or self.role.startswith("file io"):
            return True
        return self.is_mpi and mpi_call_name(self.name).startswith("mpi_file_")

    @property
    def is_collective_io(self) -> bool:
        """Tell whether it is a file call that may wait for the other ranks that have opened the file."""
        return self.is_mpi and bool(_COLLECTIVE_FILE_CALLS.fullmatch(mpi_call_name(self.name)))

    @property
    def is_thread_barrier(self) -> bool:
        """Tell whether a whole team meets in it. OMPT gives that role to a taskgroup too, which is none."""
        is_barrier = self.paradigm == "openmp" and self.role in ("barrier", "implicit barrier")
        return is_barrier and not self.name.startswith("!$omp taskgroup")

    @property
    def is_flush(self) -> bool:
        """Tell whether Score-P writes out its trace buffer in it."""
        return self.name == "TRACE BUFFER FLUSH"

    @property
    def is_device_runtime(self) -> bool:
        """Tell whether it belongs to a GPU runtime: a call on the host, a kernel or a named range."""
        return self.paradigm.partition(":")[0] in DEVICE_PARADIGMS

    @property
    def is_communication_kernel(self) -> bool:
        """Tell whether it is a kernel of NCCL or its ports, in which a GPU exchanges data or waits."""
        return self.is_device_runtime and bool(_COMMUNICATION_KERNEL.match(self.name))

    @property
    def is_polling(self) -> bool:
        """Tell whether timing decides how often it is called, or what each call completes."""
        return self.is_mpi and mpi_call_name(self.name) in POLLING_CALLS

    @property
    def is_local(self) -> bool:
        """Tell whether it is an MPI call that talks to nobody, such as MPI_Comm_rank."""
        return self.is_mpi and bool(_LOCAL_CALLS.fullmatch(mpi_call_name(self.name)))

    def without_load_address(self) -> Region:
        """Return the region under a name that it has in every process.

        Without debug information, OMPT names a construct by its address. Of an address in a library or a
        position-independent program, only the offset in its page is the same from process to process.
        """
        if not (self.name.startswith("!$omp") and _MOVED_ADDRESS.search(self.name)):
            return self
        name = _MOVED_ADDRESS.sub(r"@0x...\1", self.name)
        return replace(self, name=name, mangled_name=name)


@dataclass(frozen=True)
class Metric:
    """A value per call path and location. Profiles hand out exclusive values, whatever `inclusive` says."""

    name: str
    unit: str
    description: str = ""
    dtype: Literal["uint64", "int64", "float64"] = "uint64"
    combine: Literal["sum", "min", "max"] = "sum"
    inclusive: bool = False  # how a CUBE file stores it
    title: str = ""
    parent: str | None = None  # the metric that this one is a part of
    counter: bool = False  # recorded by name in the run, not one of the built-in metrics


@dataclass(frozen=True)
class SystemNode:
    """A part of the machine, such as a cabinet or a compute node."""

    name: str
    kind: str  # free text: "machine", "node"
    parent: int | None


@dataclass(frozen=True)
class Dimension:
    """One axis of a `Topology`."""

    name: str
    size: int
    periodic: bool = False


@dataclass(frozen=True, eq=False)
class Topology:
    """A Cartesian grid: location `locations[i]` sits at `coordinates[i]`."""

    name: str
    dimensions: tuple[Dimension, ...]
    locations: Ints
    coordinates: Ints


@dataclass(eq=False)
class System:
    """Ranks and where they ran. Locations are numbered rank by rank, each master thread first."""

    nodes: list[SystemNode]  # parents come before their children
    rank_names: list[str]
    rank_nodes: Ints  # index into nodes, per rank
    first_location: Ints  # per rank, and one more entry for the end
    location_names: list[str]
    location_kinds: list[LocationKind]
    topologies: list[Topology] = field(default_factory=list)
    stream_devices: dict[int, str] = field(default_factory=dict)
    """Per stream that the system tree puts on a device: a text that tells this device from all others."""

    @property
    def rank_count(self) -> int:
        return len(self.rank_names)

    @property
    def location_count(self) -> int:
        return len(self.location_names)

    @cached_property
    def location_ranks(self) -> Ints:
        """Return the rank of each location."""
        return np.repeat(np.arange(self.rank_count), np.diff(self.first_location))

    def locations_of(self, rank: int) -> range:
        return range(int(self.first_location[rank]), int(self.first_location[rank + 1]))

    def host_of(self, rank: int) -> str:
        return self.nodes[int(self.rank_nodes[rank])].name
