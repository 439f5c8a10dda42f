"""The layout of every OTF2 definition record, and the meaning of OTF2's constants."""

from __future__ import annotations

from collections import namedtuple
from functools import cached_property
from typing import Any, NamedTuple

from scorep_sigclust.records import dataclass

UNDEFINED = 2**32 - 1
UNDEFINED_64 = 2**64 - 1

# The id spaces that events refer to, by their number as a kind of mapping table. An attribute's type is
# that number plus FIRST_REFERENCE_TYPE.
MAPPED_SPACES = (
    *("string", "attribute", "location", "region", "group", "metric", "comm", "parameter", "window"),
    *("source", "context", "interrupt", "file", "handle", "process"),
)
FIRST_REFERENCE_TYPE = 11

# The types of values.
TYPE_UINT64 = 4
TYPE_INT32 = 7
TYPE_INT64 = 8
TYPE_DOUBLE = 10
TYPE_LOCATION = 13

# The types of groups, and their flag.
GROUP_LOCATIONS = 1
GROUP_REGIONS = 2
GROUP_METRICS = 3
COMM_LOCATIONS = 4
COMM_GROUP = 5
COMM_SELF = 6
COMM_PROCESSES = 7
GLOBAL_MEMBERS = 1

PARADIGM_OPENMP = 3
PARADIGM_MPI = 4

# The types of locations, and of location groups.
LOCATION_THREAD = 1
LOCATION_ACCELERATOR = 2
LOCATION_METRIC = 3
PROCESS = 1
ACCELERATOR = 2

# The id space of a metric instance's scope, by the kind of scope.
SCOPE_SPACES = ("location", "process", "node", "group")

# As CUBE spells them.
PARADIGMS = (
    *("unknown", "user", "compiler", "openmp", "mpi", "cuda", "measurement", "pthread", "hmpp", "ompss"),
    *("hardware", "gaspi", "upc", "shmem", "winthread", "qtthread", "acethread", "tbbthread", "openacc"),
    *("opencl", "mtapi", "sampling", "none", "hip", "kokkos", "openmp target"),
)
ROLES = (
    *("unknown", "function", "wrapper", "loop", "code", "parallel", "sections", "section", "workshare"),
    *("single", "single sblock", "master", "critical", "critical sblock", "atomic", "barrier"),
    *("implicit barrier", "flush", "ordered", "ordered sblock", "task", "task create", "taskwait", "one2all"),
    *("all2one", "all2all", "other collective", "file io", "point2point", "rma", "data transfer"),
    *("artificial", "thread create", "thread wait", "untied task", "allocate", "deallocate", "reallocate"),
    *("file io metadata", "cancel", "kernel"),
)


class Field(NamedTuple):
    """One field of a record type. `letter` gives its encoding, as listed in `RecordType`."""

    name: str
    letter: str
    space: str  # what it refers to, if anything
    optional: bool  # the record still means something if that is gone


@dataclass(frozen=True, eq=False)
class RecordType:
    """One type of definition record.

    `spec` has `name:letter[:space[?]]` per field. `space` is the id space that it refers to, and `?` makes
    the reference optional. `|` comes before the fields that older versions lack.

    Letters: b byte, i and q packed 32 and 64 bits, z packed signed, f full 64 bits, s string, v typed value,
    l short list, m long list, p list of properties, * packed numbers up to the end.
    """

    number: int
    name: str
    spec: str

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """Return the fields that `spec` lists."""
        fields = []
        for item in self.spec.replace("|", "").split():
            name, _, rest = item.partition(":")
            letter, _, space = rest.partition(":")
            optional = space.endswith("?") or space == "string"
            fields.append(Field(name, letter, space.rstrip("?"), optional))
        return tuple(fields)

    @cached_property
    def layout(self) -> str:
        return "".join(field.letter for field in self.fields)

    @cached_property
    def required(self) -> int:
        """Return the number of fields that every version has."""
        return len(self.spec.partition("|")[0].split())

    @cached_property
    def references(self) -> tuple[tuple[int, Field], ...]:
        """Return the fields that may refer to another record, with their places."""
        references = []
        for place, field in enumerate(self.fields):
            names_space = field.space and field.name != "id"
            if names_space or field.letter in "vp":
                references.append((place, field))
        return tuple(references)

    @cached_property
    def space(self) -> str:
        """Return the id space that its records define an id in, or "" if they have no id."""
        return self.fields[0].space if self.fields[0].name == "id" else ""

    @cached_property
    def make(self) -> Any:
        """Return the class of its records. Fields that a file lacks are None."""
        names = [field.name for field in self.fields]
        return namedtuple(self.name, names, defaults=[None] * (len(names) - self.required))


_PROPERTY = "name:i:string text:i:string | value:v"

# In an order in which nothing refers to a later type.
RECORD_TYPES = {
    name: RecordType(number, name, spec)
    for number, name, spec in (
        (5, "Clock", "resolution:q offset:q length:q | date:q"),
        (10, "String", "id:i:string text:s"),
        (6, "Paradigm", "paradigm:b name:i:string kind:b"),
        (7, "ParadigmProperty", "paradigm:b property:b value:v"),
        (8, "IoParadigm", "number:b identification:i:string name:i:string kind:b flags:i properties:p"),
        (11, "Attribute", "id:i:attribute name:i:string type:b | description:i:string"),
        (12, "Node", "id:i:node name:i:string kind:i:string parent:i:node?"),
        (13, "Process", "id:i:process name:i:string type:b node:i:node? | creator:i:process?"),
        (14, "Location", "id:q:location name:i:string type:b events:q process:i:process"),
        (
            15,
            "Region",
            "id:i:region name:i:string description:i:string old_type:b file:i:string first_line:i last_line:i"
            " | canonical_name:i:string role:b paradigm:b flags:i",
        ),
        (16, "Callsite", "id:i:callsite file:i:string line:i entered:i:region left:i:region"),
        (17, "Callpath", "id:i:callpath parent:i:callpath region:i:region"),
        (23, "Parameter", "id:i:parameter name:i:string type:b"),
        (33, "Source", "id:i:source file:i:string line:i"),
        (34, "Context", "id:i:context region:i:region source:i:source? parent:i:context"),
        (36, "Interrupt", "id:i:interrupt name:i:string mode:b base:b exponent:z period:q"),
        (
            19,
            "Member",
            "id:i:member name:i:string description:i:string kind:b mode:b type:b base:b exponent:z"
            " unit:i:string",
        ),
        (18, "Group", "id:i:group name:i:string old_type:b members:m | type:b paradigm:b flags:i"),
        (20, "MetricClass", "id:i:metric members:l:member occurrence:b | recorder_kind:b"),
        (21, "MetricInstance", "id:i:metric metric:i:metric recorder:q:location scope_kind:b scope:q"),
        (25, "MetricRecorder", "metric:i:metric recorder:q:location"),
        (22, "Comm", "id:i:comm name:i:string group:i:group parent:i:comm? | flags:i"),
        (43, "InterComm", "id:i:comm name:i:string group:i:group other:i:group parent:i:comm? flags:i"),
        (24, "Window", "id:i:window name:i:string comm:i:comm | flags:i"),
        (30, "Dimension", "id:i:dimension name:i:string size:i periodic:b"),
        (31, "Topology", "id:i:topology name:i:string comm:i:comm dimensions:l:dimension"),
        (32, "Coordinate", "topology:i:topology rank:i coordinates:l"),
        (38, "File", "id:i:file name:i:string node:i:node?"),
        (39, "Directory", "id:i:file name:i:string node:i:node?"),
        (
            40,
            "Handle",
            "id:i:handle name:i:string file:i:file? paradigm:b flags:i comm:i:comm? parent:i:handle?",
        ),
        (41, "HandleState", "handle:i:handle mode:b flags:i"),
        (27, "NodeDomain", "node:i:node domain:b"),
        (26, "NodeProperty", f"node:i:node {_PROPERTY}"),
        (28, "ProcessProperty", f"process:i:process {_PROPERTY}"),
        (29, "LocationProperty", f"location:q:location {_PROPERTY}"),
        (35, "ContextProperty", "context:i:context name:i:string value:v"),
        (37, "FileProperty", "file:i:file name:i:string value:v"),
        (42, "CallpathParameter", "callpath:i:callpath parameter:i:parameter value:v"),
    )
}

LOCAL_RECORD_TYPES = {
    "Mapping": RecordType(5, "Mapping", "kind:b size:q sparse:b items:*"),
    "ClockOffset": RecordType(6, "ClockOffset", "time:f offset:z deviation:f"),
}


def record(type_name: str, *fields: Any) -> Any:
    """Create a global or local definition record."""
    return (RECORD_TYPES.get(type_name) or LOCAL_RECORD_TYPES[type_name]).make(*fields)


def signed(value: int) -> int:
    """Return the signed value of a number that was read as unsigned 64 bits."""
    return value - 2**64 if value >= 2**63 else value
