"""Build a document from anchor.xml, or from CUBE3's single file, which also holds the values."""

from dataclasses import field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from scorep_sigclust.records import dataclass

from .archive import Damage, Member
from .document import (
    EXCLUSIVE,
    NO_PARENT,
    POSTDERIVED,
    CallNode,
    Dimension,
    Document,
    Location,
    LocationGroup,
    Metric,
    Parameter,
    Region,
    SystemNode,
    Topology,
)
from .xml_stream import OnEnd, OnStart, Record, parse_xml

# The first of each is CUBE4's, the others are CUBE3's.
_NODE_TAGS = ("systemtreenode", "machine", "node")
_GROUP_TAGS = ("locationgroup", "process")
_LOCATION_TAGS = ("location", "thread")
_KIND_SYNONYMS = {"": EXCLUSIVE, "SIMPLE": EXCLUSIVE, "DERIVED": POSTDERIVED}


@dataclass
class Anchor:
    """A parsed document, with the ids by which the file refers to its parts."""

    document: Document = field(default_factory=Document)
    version: str = ""
    metrics_by_id: dict[int, Metric] = field(default_factory=dict)
    void_metric_ids: set[int] = field(default_factory=set)  # switched off: zero whatever is stored
    call_node_by_id: dict[int, int] = field(default_factory=dict)
    # CUBE3's values, by metric id and then by call node.
    inline_rows: dict[int, dict[int, NDArray[np.float64]]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def read_anchor(source: Member) -> Anchor:
    """Parse the XML in `source`. Raise Damage if it does not describe a valid profile."""
    builder = _Builder()
    parse_xml(source, builder.on_start(), builder.on_end())
    return builder.finish()


class _Builder:
    """Builds an `Anchor` from the parser's events.

    Things that nest are created at their start tag, to keep pre-order, and filled in at their end tag.
    """

    def __init__(self) -> None:
        self._anchor = Anchor()
        self._document = self._anchor.document
        self._region_by_id: dict[int, int] = {}
        self._location_by_id: dict[int, int] = {}
        self._first_location_id_by_group_id: dict[int, int] = {}

    def on_start(self) -> dict[str, OnStart]:
        """Return the handler of each start tag."""
        return {
            "cube": self._start_cube,
            "metric": self._start_metric,
            "region": self._start_region,
            "cnode": self._start_call_node,
            "parameter": self._parameter,
            "attr": self._attribute,
            "cart": self._start_topology,
            "dim": self._dimension,
            **dict.fromkeys(_NODE_TAGS, self._start_system_node),
            **dict.fromkeys(_GROUP_TAGS, self._start_group),
            **dict.fromkeys(_LOCATION_TAGS, self._start_location),
        }

    def on_end(self) -> dict[str, OnEnd]:
        """Return the handler of each end tag."""
        return {
            "murl": lambda _record, _parent, url: self._document.mirrors.append(url),
            "metric": self._end_metric,
            "cubeplaggr": self._aggregation,
            "region": self._end_region,
            "coord": self._coordinate,
            "row": self._inline_row,
            **dict.fromkeys(_NODE_TAGS, self._end_system_node),
            **dict.fromkeys(_GROUP_TAGS, partial(self._end_ranked, True)),
            **dict.fromkeys(_LOCATION_TAGS, partial(self._end_ranked, False)),
        }

    def finish(self) -> Anchor:
        """Check that the document is complete, sort its locations by id, and return it."""
        document = self._document
        for part in ("metrics", "call_nodes", "locations"):
            if not getattr(document, part):
                raise Damage(f"the profile defines no {part.replace('_', ' ')}")
        ids = range(len(document.locations))
        for number in ids:
            if number not in self._location_by_id:
                raise Damage(f"there are {len(ids)} locations, but none has the id {number}")
        document.locations = [document.locations[self._location_by_id[number]] for number in ids]
        self._anchor.warnings = list(dict.fromkeys(self._anchor.warnings))
        return self._anchor

    def _start_cube(self, record: Record, _: Record) -> None:
        self._anchor.version = record.attributes.get("version", "")

    def _attribute(self, record: Record, parent: Record) -> None:
        """Add an <attr> to the element that holds it."""
        document = self._document
        owner: Document | Metric | Region | CallNode | SystemNode | LocationGroup | Location
        if parent.tag == "metric":
            owner = self._anchor.metrics_by_id[parent.index]
        elif parent.tag == "region":
            owner = document.regions[parent.index]
        elif parent.tag == "cnode":
            owner = document.call_nodes[parent.index]
        elif parent.tag in _NODE_TAGS:
            owner = document.system_nodes[parent.index]
        elif parent.tag in _GROUP_TAGS:
            owner = document.groups[parent.index]
        elif parent.tag in _LOCATION_TAGS:
            owner = document.locations[parent.index]
        else:
            owner = document
        owner.attributes[record.attributes.get("key", "")] = record.attributes.get("value", "")

    def _start_metric(self, record: Record, parent: Record) -> None:
        metrics = self._anchor.metrics_by_id
        kind = record.attributes.get("type", "").upper()
        metric = Metric(
            "",
            kind=_KIND_SYNONYMS.get(kind, kind),
            ghost=record.attributes.get("viztype", "").upper() == "GHOST",
            convertible=record.attributes.get("convertible", "").lower() != "false",
            cacheable=record.attributes.get("cacheable", "").lower() != "false",
        )
        record.index = record.integer("id")
        if record.index in metrics:
            raise Damage(f"two metrics have the id {record.index}")
        metrics[record.index] = metric
        if parent.tag == "metric":
            metrics[parent.index].children.append(metric)
        else:
            self._document.metrics.append(metric)

    def _end_metric(self, record: Record, _parent: Record, _text: str) -> None:
        metric = self._anchor.metrics_by_id[record.index]
        fields = record.fields
        metric.name = fields.get("uniq_name", "")
        metric.display_name = fields.get("disp_name", "")
        metric.dtype = fields.get("dtype", "").strip().upper()
        metric.unit = fields.get("uom", "")
        metric.url = fields.get("url", "")
        metric.description = fields.get("descr", "")
        metric.expression = fields.get("cubepl", "")
        metric.init_expression = fields.get("cubeplinit", "")
        if fields.get("val") == "VOID":
            self._anchor.void_metric_ids.add(record.index)

    def _aggregation(self, record: Record, parent: Record, text: str) -> None:
        metric = self._anchor.metrics_by_id[_inside(record, parent, "metric")]
        metric.aggregations[record.attributes.get("cubeplaggrtype", "plus").lower()] = text

    def _start_region(self, record: Record, _: Record) -> None:
        _register(record, "id", self._region_by_id)
        region = Region(
            "",
            file=record.attributes.get("mod", ""),
            begin_line=record.integer("begin", -1),
            end_line=record.integer("end", -1),
        )
        self._document.regions.append(region)

    def _end_region(self, record: Record, _parent: Record, _text: str) -> None:
        region = self._document.regions[record.index]
        fields = record.fields
        region.name = fields.get("name", "")
        region.mangled_name = fields.get("mangled_name", "")
        region.paradigm = fields.get("paradigm", "unknown")
        region.role = fields.get("role", "unknown")
        region.url = fields.get("url", "")
        region.description = fields.get("descr", "")

    def _start_call_node(self, record: Record, parent: Record) -> None:
        _inside(record, parent, "cnode", "program")
        _register(record, "id", self._anchor.call_node_by_id)
        region = _look_up(record, "calleeId", self._region_by_id)
        file = record.attributes.get("mod", "")
        line = record.integer("line", -1)
        self._document.call_nodes.append(CallNode(region, parent.index, file=file, line=line))

    def _parameter(self, record: Record, parent: Record) -> None:
        name = record.attributes.get("parkey", "")
        text = record.attributes.get("parvalue", "")
        value: int | float | str = text
        if record.attributes.get("partype") == "numeric":
            try:
                value = int(text) if text.lstrip("-").isdigit() else float(text)
            except ValueError:
                raise Damage(f"the numeric parameter {name!r} is not a number") from None
        node = self._document.call_nodes[_inside(record, parent, "cnode")]
        node.parameters += (Parameter(name, value),)

    def _start_system_node(self, record: Record, parent: Record) -> None:
        record.index = len(self._document.system_nodes)
        above = parent.index if parent.tag in _NODE_TAGS else NO_PARENT
        self._document.system_nodes.append(SystemNode("", record.tag, above))

    def _end_system_node(self, record: Record, _parent: Record, _text: str) -> None:
        node = self._document.system_nodes[record.index]
        node.name = record.fields.get("name", "")
        node.kind = record.fields.get("class", node.kind)
        node.description = record.fields.get("descr", "")

    def _start_group(self, record: Record, parent: Record) -> None:
        record.index = len(self._document.groups)
        self._document.groups.append(LocationGroup("", 0, _inside(record, parent, *_NODE_TAGS)))

    def _start_location(self, record: Record, parent: Record) -> None:
        self._document.locations.append(Location("", 0, _inside(record, parent, *_GROUP_TAGS)))
        number = _register(record, _id_key(record), self._location_by_id)
        self._first_location_id_by_group_id.setdefault(parent.integer(_id_key(parent), -1), number)

    def _end_ranked(self, is_group: bool, record: Record, _parent: Record, _text: str) -> None:
        """Fill in a location group or a location, which have the same fields."""
        item = self._document.groups[record.index] if is_group else self._document.locations[record.index]
        item.name = record.fields.get("name", "")
        item.rank = record.integer("rank")
        item.kind = record.fields.get("type", item.kind).strip()

    def _start_topology(self, record: Record, _: Record) -> None:
        record.index = len(self._document.topologies)
        self._document.topologies.append(Topology(record.attributes.get("name", ""), []))

    def _dimension(self, record: Record, parent: Record) -> None:
        periodic = record.attributes.get("periodic", "").lower() in ("true", "1")
        dimension = Dimension(record.attributes.get("name", ""), record.integer("size"), periodic)
        topology = self._document.topologies[_inside(record, parent, "cart")]
        if topology.coordinates:
            raise Damage(f"topology {topology.name!r} has a dimension after its coordinates")
        topology.dimensions.append(dimension)

    def _coordinate(self, record: Record, parent: Record, text: str) -> None:
        """Place a location on a grid. A coordinate of a group counts for the group's first location."""
        topology = self._document.topologies[_inside(record, parent, "cart")]
        key = next(iter(record.attributes), "")
        location = None
        if key in ("locId", "thrdId"):
            location = record.integer(key)
        elif key in ("lgId", "procId"):
            location = self._first_location_id_by_group_id.get(record.integer(key))
        try:
            cell = tuple(map(int, text.split()))
        except ValueError:
            raise Damage(f"topology {topology.name!r} has a coordinate that is not a whole number") from None
        on_grid = len(cell) == len(topology.dimensions) and all(
            0 <= place < dimension.size for place, dimension in zip(cell, topology.dimensions, strict=True)
        )
        if on_grid and location is not None and location in self._location_by_id:
            topology.coordinates[location] = cell
        else:
            self._anchor.warnings.append(
                f"topology {topology.name!r}: left out coordinates that are off the grid or not of a location"
            )

    def _inline_row(self, record: Record, parent: Record, text: str) -> None:
        """Store one <row> of a CUBE3 file: the values of one metric and call path."""
        _inside(record, parent, "matrix")
        metric_id = parent.integer("metricId")
        if metric_id not in self._anchor.metrics_by_id:
            raise Damage(f"<matrix> has the metricId {metric_id}, which is not defined")
        try:
            values = np.array(text.split(), np.float64)
        except ValueError:
            raise Damage("a <row> holds something that is not a number") from None
        if len(values) != len(self._document.locations):
            raise Damage(f"a <row> has {len(values)} values for {len(self._document.locations)} threads")
        node = _look_up(record, "cnodeId", self._anchor.call_node_by_id)
        self._anchor.inline_rows.setdefault(metric_id, {})[node] = values


def _id_key(record: Record) -> str:
    return "Id" if "Id" in record.attributes else "id"


def _inside(record: Record, parent: Record, *tags: str) -> int:
    """Return the parent's index. Raise Damage if the parent's tag is not one of `tags`."""
    if parent.tag not in tags:
        raise Damage(f"<{record.tag}> is not inside <{tags[0]}>")
    return parent.index


def _register(record: Record, key: str, index_by_id: dict[int, int]) -> int:
    """Give the record the next index, and return its id. Ids are only keys, so a large one costs nothing."""
    number = record.integer(key)
    if number in index_by_id:
        raise Damage(f"two <{record.tag}> have the id {number}")
    record.index = len(index_by_id)
    index_by_id[number] = record.index
    return number


def _look_up(record: Record, key: str, index_by_id: dict[int, int]) -> int:
    """Return the index of the element that the record's attribute `key` refers to."""
    number = record.integer(key)
    if number not in index_by_id:
        raise Damage(f"<{record.tag}> has the {key} {number}, which is not defined")
    return index_by_id[number]
