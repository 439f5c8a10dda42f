"""Describe what a CUBE profile defines, without its values.

Things refer to each other by their index in the document's lists. The call tree and the system tree are
flat lists in which each entry names its parent, so that no depth needs recursion.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

NO_PARENT = -1

EXCLUSIVE = "EXCLUSIVE"
INCLUSIVE = "INCLUSIVE"
POSTDERIVED = "POSTDERIVED"
PREDERIVED_EXCLUSIVE = "PREDERIVED_EXCLUSIVE"
PREDERIVED_INCLUSIVE = "PREDERIVED_INCLUSIVE"
DERIVED_KINDS = (POSTDERIVED, PREDERIVED_EXCLUSIVE, PREDERIVED_INCLUSIVE)


@dataclass(slots=True)
class Metric:
    """A stored or derived metric. A child is a part of its parent, which holds the total."""

    name: str  # CUBE's uniq_name
    display_name: str = ""  # the name, if empty
    kind: str = EXCLUSIVE
    dtype: str = "DOUBLE"  # or UINT64, INT64, MINDOUBLE, MAXDOUBLE
    unit: str = ""
    description: str = ""
    url: str = ""
    children: list["Metric"] = field(default_factory=list)
    expression: str = ""  # CubePL, for the derived kinds
    init_expression: str = ""
    aggregations: dict[str, str] = field(default_factory=dict)  # "plus", "minus" or "aggr" -> CubePL
    ghost: bool = False  # hidden, but usable in CubePL
    convertible: bool = True  # False keeps `cube_remap2 -d` from freezing the expression into data
    cacheable: bool = True
    attributes: dict[str, str] = field(default_factory=dict)

    @property
    def derived(self) -> bool:
        return self.kind in DERIVED_KINDS


@dataclass(slots=True)
class Region:
    """A function or other piece of code. Paradigm and role use Score-P's CUBE spellings."""

    name: str
    mangled_name: str = ""  # the name, if empty
    file: str = ""
    begin_line: int = -1
    end_line: int = -1
    paradigm: str = "unknown"
    role: str = "unknown"
    description: str = ""
    url: str = ""
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Parameter:
    """A named value that distinguishes call paths of the same region."""

    name: str
    value: int | float | str


@dataclass(slots=True)
class CallNode:
    """A call path (cnode). Siblings may share a region and differ in their parameters."""

    region: int
    parent: int = NO_PARENT
    parameters: tuple[Parameter, ...] = ()
    file: str = ""  # of the call site
    line: int = -1
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class SystemNode:
    """A machine, a node or any other grouping of processes. It comes after its parent in the list."""

    name: str
    kind: str = "node"  # CUBE's class; free text
    parent: int = NO_PARENT
    description: str = ""
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class LocationGroup:
    """A process or device with its locations. `node` is an index in `Document.system_nodes`."""

    name: str
    rank: int
    node: int
    kind: str = "process"  # or metrics, accelerator
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Location:
    """A thread or stream. Its index in `Document.locations` is its place in every array of values."""

    name: str
    rank: int  # the thread number within the group
    group: int
    kind: str = "thread"  # or gpu, metric, accelerator stream
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Dimension:
    """One axis of a topology."""

    name: str
    size: int
    periodic: bool = False


@dataclass(slots=True)
class Topology:
    """A Cartesian grid. Cells may stay empty."""

    name: str
    dimensions: list[Dimension]
    coordinates: dict[int, tuple[int, ...]] = field(default_factory=dict)  # by location, from 0


@dataclass(slots=True)
class Document:
    """All definitions of one profile."""

    metrics: list[Metric] = field(default_factory=list)  # the top level only
    regions: list[Region] = field(default_factory=list)
    call_nodes: list[CallNode] = field(default_factory=list)  # in depth-first pre-order
    system_nodes: list[SystemNode] = field(default_factory=list)
    groups: list[LocationGroup] = field(default_factory=list)
    locations: list[Location] = field(default_factory=list)
    topologies: list[Topology] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    mirrors: list[str] = field(default_factory=list)

    def all_metrics(self) -> list[Metric]:
        """Return every metric, each parent ahead of its children."""
        return [metric for _, metric in walk_metrics(self.metrics)]

    def call_parents(self) -> list[int]:
        return [node.parent for node in self.call_nodes]

    def system_parents(self) -> list[int]:
        return [node.parent for node in self.system_nodes]


def walk_metrics(roots: list[Metric]) -> Iterator[tuple[int, Metric]]:
    """Yield the depth and the metric, for all metrics in pre-order."""
    pending = [(0, metric) for metric in reversed(roots)]
    while pending:
        depth, metric = pending.pop()
        yield depth, metric
        pending.extend((depth + 1, child) for child in reversed(metric.children))
