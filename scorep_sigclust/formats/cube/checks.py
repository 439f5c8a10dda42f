"""Refuse a document that CubeLib would crash on, or read as wrong numbers without a word."""

from collections import Counter
from collections.abc import Iterable

from .document import DERIVED_KINDS, EXCLUSIVE, INCLUSIVE, NO_PARENT, Document, Metric, Topology

# All are 8 bytes wide, which keeps the size of a data member off a multiple of 512.
WRITABLE_DTYPES = {
    "DOUBLE": "<f8",
    "FLOAT": "<f8",
    "MINDOUBLE": "<f8",
    "MAXDOUBLE": "<f8",
    "UINT64": "<u8",
    "INT64": "<i8",
    "INTEGER": "<i8",
}


def check_document(document: Document) -> None:
    """Raise ValueError for a faulty document. It is no InputError, because our code built the document."""
    for part in ("metrics", "call_nodes", "locations"):
        if not getattr(document, part):
            raise ValueError(f"a CUBE profile needs {part}")
    if document.attributes.get("CLUSTERING") == "ON":
        raise ValueError("the attribute CLUSTERING=ON makes CubeLib rebuild the call tree; use another key")
    _check_metrics(document.all_metrics())
    _check_call_tree(document)
    _check_system(document)
    for topology in document.topologies:
        _check_topology(topology, len(document.locations))


def _check_metrics(metrics: list[Metric]) -> None:
    for name, count in Counter(metric.name for metric in metrics).items():
        if count > 1:
            raise ValueError(f"{count} metrics are named {name!r}")
    for metric in metrics:
        if metric.kind not in (EXCLUSIVE, INCLUSIVE, *DERIVED_KINDS):
            raise ValueError(f"metric {metric.name!r} has the unknown kind {metric.kind!r}")
        if metric.dtype not in WRITABLE_DTYPES:
            raise ValueError(f"metric {metric.name!r} has dtype {metric.dtype!r}, which cannot be written")
        if metric.dtype in ("MINDOUBLE", "MAXDOUBLE") and metric.kind == INCLUSIVE:
            raise ValueError(f"metric {metric.name!r} is a {metric.dtype}, so it must be EXCLUSIVE")
        if metric.derived != bool(metric.expression):
            raise ValueError(f"metric {metric.name!r} must have an expression if, and only if, it is derived")


def _check_call_tree(document: Document) -> None:
    _check_references("region", {node.region for node in document.call_nodes}, len(document.regions))
    parents = document.call_parents()
    _check_parents("call node", parents)
    ancestors = [NO_PARENT]
    for node, parent in enumerate(parents):
        while ancestors[-1] > parent:
            ancestors.pop()
        if ancestors[-1] != parent:
            raise ValueError("the call nodes are not in depth-first pre-order")
        ancestors.append(node)


def _check_system(document: Document) -> None:
    _check_parents("system node", document.system_parents())
    _check_references("system node", (group.node for group in document.groups), len(document.system_nodes))
    used_groups = {location.group for location in document.locations}
    _check_references("location group", used_groups, len(document.groups))
    if len(used_groups) < len(document.groups):
        raise ValueError("every location group needs a location")
    for items in (document.groups, document.locations):
        if any(item.rank < 0 for item in items):
            raise ValueError("a rank cannot be negative")


def _check_topology(topology: Topology, location_count: int) -> None:
    sizes = [dimension.size for dimension in topology.dimensions]
    if not sizes or min(sizes) < 1:
        raise ValueError(f"topology {topology.name!r} has no cells")
    _check_references("location", topology.coordinates, location_count)
    cells = topology.coordinates.values()
    outside = f"topology {topology.name!r} has a coordinate outside its grid"
    if any(len(cell) != len(sizes) for cell in cells):
        raise ValueError(outside)
    axes = zip(*cells, strict=True)
    for axis, size in zip(axes, sizes, strict=False):
        if min(axis) < 0 or max(axis) >= size:
            raise ValueError(outside)


def _check_parents(what: str, parents: list[int]) -> None:
    for index, parent in enumerate(parents):
        if not NO_PARENT <= parent < index:
            raise ValueError(f"{what} {index} does not come after its parent {parent}")


def _check_references(what: str, indices: Iterable[int], count: int) -> None:
    for index in indices:
        if not 0 <= index < count:
            raise ValueError(f"there is no {what} {index}")
