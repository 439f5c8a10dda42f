"""Describe the machine of an archive: its nodes, ranks, locations, devices and topologies."""

from __future__ import annotations

from collections import defaultdict
from itertools import chain
from typing import Any

import numpy as np

from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.definitions import Definitions
from scorep_sigclust.formats.otf2.ranks import LOCATION_KINDS, Ranks
from scorep_sigclust.model.definitions import Dimension, System, SystemNode, Topology
from scorep_sigclust.model.devices import device_label


def describe_system(ranks: Ranks) -> System:
    """Return the system of an archive. Topologies that do not fit add a warning to `ranks`."""
    definitions = ranks.definitions
    text = definitions.text
    tree = definitions.parents_first("node")
    places = {node.id: place for place, node in enumerate(tree)}
    nodes = [SystemNode(text(node.name), text(node.kind), places.get(node.parent)) for node in tree]
    processes = [definitions.get("process", locations[0].process) for locations in ranks.locations]
    unknown_node = len(nodes)
    rank_nodes = np.array([places.get(process.node, unknown_node) for process in processes])
    if (rank_nodes == unknown_node).any():
        nodes.append(SystemNode("unknown", "machine", None))
    locations = list(chain.from_iterable(ranks.locations))
    return System(
        nodes,
        [text(process.name) for process in processes],
        rank_nodes,
        np.cumsum([0, *map(len, ranks.locations)]),
        [text(location.name) for location in locations],
        [LOCATION_KINDS.get(location.type, "thread") for location in locations],
        _topologies(ranks, {location.id: index for index, location in enumerate(locations)}),
        _stream_devices(definitions, locations, nodes, places, set(rank_nodes.tolist())),
    )


def _stream_devices(
    definitions: Definitions,
    locations: list[Any],
    nodes: list[SystemNode],
    places: dict[int, int],
    hosts: set[int],
) -> dict[int, str]:
    """Return the device of each stream, by the stream's index in `locations`, where the archive tells.

    From OTF2 3.0 on, the context of a stream hangs under a node for its device.
    """
    uuids = defaultdict(set)
    for record in definitions.records["NodeProperty"]:
        if definitions.text(record.name) == "UUID":
            uuids[record.node].add(definitions.text(record.text))
    devices: dict[int, str] = {}
    labels_by_uuid: dict[str, str] = {}
    for index, location in enumerate(locations):
        if location.type != schema.LOCATION_ACCELERATOR:
            continue
        node = definitions.get("process", location.process).node
        # A node with several UUIDs stands for several GPUs, which ranks know by the same number.
        if node not in places or places[node] in hosts or len(uuids[node]) > 1:
            continue
        label = device_label(nodes, places[node])
        for uuid in uuids[node]:  # two adapters may each define the same GPU
            label = labels_by_uuid.setdefault(uuid, label)
        devices[index] = label
    return devices


def _topologies(ranks: Ranks, index_of: dict[int, int]) -> list[Topology]:
    """Return the grids whose coordinates fit. `index_of` has the index of each location id."""
    definitions = ranks.definitions
    text = definitions.text
    points = defaultdict(list)
    for point in definitions.records["Coordinate"]:
        points[point.topology].append(point)
    topologies = []
    for grid in definitions.spaces["topology"].values():
        axes = [definitions.get("dimension", axis) for axis in grid.dimensions]
        comm = definitions.get("comm", grid.comm)
        members = ranks.member_locations(definitions.get("group", comm.group))
        placed = {}
        for point in points[grid.id]:
            is_known = point.rank < len(members) and members[point.rank] in index_of
            if is_known and len(point.coordinates) == len(axes):
                placed[index_of[members[point.rank]]] = point.coordinates
        coordinates = np.array(list(placed.values()), np.int64).reshape(len(placed), len(axes))
        sizes = [axis.size for axis in axes]
        if axes and placed and (coordinates < sizes).all():
            dimensions = tuple(Dimension(text(axis.name), axis.size, bool(axis.periodic)) for axis in axes)
            topologies.append(Topology(text(grid.name), dimensions, np.array(list(placed)), coordinates))
        elif members:
            ranks.warnings.append(f"ignored the topology {text(grid.name)!r}, whose coordinates do not fit")
    return topologies
