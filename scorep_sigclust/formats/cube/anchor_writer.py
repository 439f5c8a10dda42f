"""Turn a document into anchor.xml, in the narrow dialect of XML that CubeLib's grammar accepts.

lxml serialises one small element at a time, so neither the depth nor the size of a tree is held in memory.
"""

from collections.abc import Iterable, Iterator, Mapping

from lxml import etree

from scorep_sigclust.text import readable

from .document import (
    NO_PARENT,
    CallNode,
    Document,
    Location,
    LocationGroup,
    Metric,
    Region,
    SystemNode,
    Topology,
    walk_metrics,
)
from .trees import preorder

Element = etree._Element

# lxml's own declaration has single quotes, which CubeLib rejects.
DECLARATION = b'<?xml version="1.0" encoding="UTF-8"?>\n'

# Newer writers have these types, but CubeLib 4.6 rejects a file that uses them.
GROUP_TYPES = {"process": "process", "metrics": "metrics", "accelerator": "process"}
LOCATION_TYPES = {"thread": "thread", "gpu": "gpu", "metric": "metric", "accelerator stream": "gpu"}

_CALL_NODE_END = b"</cnode>\n"
_PARTS_PER_CHUNK = 4096


def anchor_chunks(document: Document, location_order: list[int]) -> Iterator[bytes]:
    """Yield the bytes of anchor.xml. A metric's id is its index in `document.all_metrics()`."""
    yield DECLARATION + b'<cube version="4.4">\n'
    for key, value in document.attributes.items():
        yield _serialise(etree.Element("attr", key=readable(key), value=readable(value)))
    yield mirrors_xml(document.mirrors)
    yield b"<metrics>\n"
    yield from nest(
        (depth, metric_element(metric, {"id": str(number), "type": metric.kind}))
        for number, (depth, metric) in enumerate(walk_metrics(document.metrics))
    )
    yield b"</metrics>\n<program>\n"
    for number, region in enumerate(document.regions):
        yield _serialise(_region_element(number, region))
    yield from _call_tree_chunks(document.call_nodes)
    yield b"</program>\n<system>\n"
    location_ids = {index: number for number, index in enumerate(location_order)}
    yield from _system_chunks(document, location_ids)
    yield b"<topologies>\n"
    for topology in document.topologies:
        yield from _topology_chunks(topology, location_ids)
    yield b"</topologies>\n</system>\n</cube>\n"


def _call_tree_chunks(nodes: list[CallNode]) -> Iterator[bytes]:
    """Yield the XML of the call tree, whose `nodes` are in pre-order.

    Most nodes consist of two numbers, which need no escaping, so they are written without lxml.
    """
    opened = [NO_PARENT]
    parts = []
    for number, node in enumerate(nodes):
        while opened[-1] != node.parent:
            opened.pop()
            parts.append(_CALL_NODE_END)
        opened.append(number)
        if node.parameters or node.attributes or node.file or node.line >= 0:
            element = _call_node_element(number, node)
            element.text = ""  # never self-closing
            parts.append(_serialise(element).removesuffix(_CALL_NODE_END) + b"\n")
        else:
            parts.append(b'<cnode id="%d" calleeId="%d">\n' % (number, node.region))
        if len(parts) > _PARTS_PER_CHUNK:
            yield b"".join(parts)
            parts.clear()
    yield b"".join(parts) + _CALL_NODE_END * (len(opened) - 1)


def mirrors_xml(urls: Iterable[str]) -> bytes:
    """Return the <doc> element, which lists the sites that document the metrics."""
    doc = etree.Element("doc")
    mirrors = _add(doc, "mirrors", "")
    for url in urls:
        _add(mirrors, "murl", url)
    return _serialise(doc)


def nest(items: Iterable[tuple[int, Element | bytes]]) -> Iterator[bytes]:
    """Write items, given in pre-order with their depth, inside one another. Bytes are a finished leaf."""
    closing_tags: list[bytes] = []
    for depth, item in items:
        while len(closing_tags) > depth:
            yield closing_tags.pop()
        if isinstance(item, bytes):
            yield item
        else:
            item.text = ""  # never self-closing
            closing_tags.append(f"</{item.tag}>\n".encode())
            yield _serialise(item).removesuffix(closing_tags[-1]) + b"\n"
    yield from reversed(closing_tags)


def metric_element(metric: Metric, leading: dict[str, str]) -> Element:
    """Return a metric's element without its children. `leading` has the id and type, which come first."""
    element = etree.Element("metric", leading)
    if metric.ghost:
        element.set("viztype", "GHOST")
    if not metric.convertible:
        element.set("convertible", "false")
    if not metric.cacheable:
        element.set("cacheable", "false")
    _add(element, "disp_name", metric.display_name or metric.name)
    _add(element, "uniq_name", metric.name)
    _add(element, "dtype", metric.dtype)
    _add(element, "uom", metric.unit)
    _add(element, "url", metric.url)
    _add(element, "descr", metric.description)
    if metric.expression:
        _add(element, "cubepl", metric.expression)
    if metric.init_expression:
        _add(element, "cubeplinit", metric.init_expression)
    for operator, expression in metric.aggregations.items():
        _add(element, "cubeplaggr", expression).set("cubeplaggrtype", operator)
    _add_attributes(element, metric.attributes)
    return element


def _region_element(number: int, region: Region) -> Element:
    element = etree.Element(
        "region",
        id=str(number),
        mod=readable(region.file),
        begin=str(region.begin_line),
        end=str(region.end_line),
    )
    _add(element, "name", region.name)
    _add(element, "mangled_name", region.mangled_name or region.name)
    _add(element, "paradigm", region.paradigm)
    _add(element, "role", region.role)
    _add(element, "url", region.url)
    _add(element, "descr", region.description)
    _add_attributes(element, region.attributes)
    return element


def _call_node_element(number: int, node: CallNode) -> Element:
    element = etree.Element("cnode", id=str(number))
    if node.line >= 0:
        element.set("line", str(node.line))
    if node.file:
        element.set("mod", readable(node.file))
    element.set("calleeId", str(node.region))
    for parameter in node.parameters:
        etree.SubElement(
            element,
            "parameter",
            partype="string" if isinstance(parameter.value, str) else "numeric",
            parkey=readable(parameter.name),
            parvalue=readable(str(parameter.value)),
        )
    _add_attributes(element, node.attributes)
    return element


def _system_node_element(number: int, node: SystemNode) -> Element:
    element = etree.Element("systemtreenode", Id=str(number))
    _add(element, "name", node.name)
    _add(element, "class", node.kind)
    if node.description:
        _add(element, "descr", node.description)
    _add_attributes(element, node.attributes)
    return element


def _ranked_start(tag: str, number: int, item: Location | LocationGroup, types: Mapping[str, str]) -> bytes:
    """Return the XML of a group or location, without its end tag.

    It is written by hand, because lxml would take many seconds for a million locations.
    """
    if item.kind not in types:
        raise ValueError(f"{item.name!r} has the type {item.kind!r}; choose from {', '.join(types)}")
    name = readable(item.name).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    start = (
        f'<{tag} Id="{number}"><name>{name}</name><rank>{item.rank:d}</rank><type>{types[item.kind]}</type>'
    )
    if not item.attributes:
        return start.encode()
    holder = etree.Element(tag)
    _add_attributes(holder, item.attributes)
    return start.encode() + b"".join(etree.tostring(child, encoding="utf-8") for child in holder)


def _system_chunks(document: Document, location_ids: dict[int, int]) -> Iterator[bytes]:
    """Yield the XML of the system tree, with its groups and locations."""
    groups_of: list[list[int]] = [[] for _ in document.system_nodes]
    locations_of: list[list[int]] = [[] for _ in document.groups]
    for index in location_ids:
        group = document.locations[index].group
        if not locations_of[group]:
            groups_of[document.groups[group].node].append(group)
        locations_of[group].append(index)

    def items() -> Iterator[tuple[int, Element | bytes]]:
        # CubeLib numbers nodes and groups in document order, whatever the file says; so do we.
        group_id = 0
        for node_id, (depth, node) in enumerate(preorder(document.system_parents())):
            yield depth, _system_node_element(node_id, document.system_nodes[node])
            for index in groups_of[node]:
                group = document.groups[index]
                parts = [_ranked_start("locationgroup", group_id, group, GROUP_TYPES), b"\n"]
                for member in locations_of[index]:
                    location = document.locations[member]
                    parts.append(_ranked_start("location", location_ids[member], location, LOCATION_TYPES))
                    parts.append(b"</location>\n")
                yield depth + 1, b"".join(parts) + b"</locationgroup>\n"
                group_id += 1

    return nest(items())


def _topology_chunks(topology: Topology, location_ids: dict[int, int]) -> Iterator[bytes]:
    """Yield the XML of a grid, with a line per coordinate."""

    def items() -> Iterator[tuple[int, Element | bytes]]:
        cart = etree.Element("cart", name=readable(topology.name), ndims=str(len(topology.dimensions)))
        for dimension in topology.dimensions:
            periodic = "true" if dimension.periodic else "false"
            etree.SubElement(
                cart, "dim", name=readable(dimension.name), size=str(dimension.size), periodic=periodic
            )
        yield 0, cart
        for location, cell in topology.coordinates.items():
            numbers = " ".join([f"{coordinate:d}" for coordinate in cell])
            yield 1, f'<coord locId="{location_ids[location]}">{numbers}</coord>\n'.encode()

    return nest(items())


def _add(parent: Element, tag: str, text: str) -> Element:
    child = etree.SubElement(parent, tag)
    child.text = readable(text)  # even when empty, or lxml writes <tag/>
    return child


def _add_attributes(parent: Element, attributes: Mapping[str, str]) -> None:
    for key, value in attributes.items():
        etree.SubElement(parent, "attr", key=readable(key), value=readable(value))


def _serialise(element: Element) -> bytes:
    return etree.tostring(element, encoding="utf-8") + b"\n"
