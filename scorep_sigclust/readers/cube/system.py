"""Turn a profile's system tree into ranks, each with its threads and devices."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.cube import document as cube
from scorep_sigclust.formats.cube.reader import CubeReader
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.definitions import Dimension, LocationKind, System, SystemNode, Topology
from scorep_sigclust.model.devices import DEVICE_ATTRIBUTE, device_label

_KINDS: dict[str, LocationKind] = {"gpu": "gpu", "accelerator stream": "gpu", "metric": "metric"}
_KIND_ORDER = {"thread": 0, "gpu": 1, "metric": 2}
_CREATOR = "Creating location group"


def read_system(reader: CubeReader) -> tuple[System, Ints]:
    """Return the system, and the place in the file of each of the system's locations."""
    document = reader.document
    kinds = [_KINDS.get(location.kind, "thread") for location in document.locations]
    processes = _processes(reader, kinds)
    owners = _owners(document, processes)
    keys = []
    for place, (location, kind) in enumerate(zip(document.locations, kinds, strict=True)):
        if location.group in owners:
            keys.append((owners[location.group], _KIND_ORDER[kind], location.group, location.rank, place))
    keys.sort()
    ignored = len(kinds) - len(keys)
    if ignored:
        reader.warnings.append(f"ignored {ignored} locations that belong to no rank")
    ranks = [key[0] for key in keys]
    order = [key[-1] for key in keys]
    system = System(
        list(map(_node, document.system_nodes)),
        [document.groups[group].name for group in processes],
        np.array([document.groups[group].node for group in processes]),
        np.searchsorted(ranks, np.arange(len(processes) + 1)),
        [document.locations[place].name for place in order],
        [kinds[place] for place in order],
        _topologies(document, {place: number for number, place in enumerate(order)}),
    )
    system.stream_devices = _stream_devices(document, system, order)
    return system, np.array(order)


def _stream_devices(document: cube.Document, system: System, order: list[int]) -> dict[int, str]:
    """Return the device of each stream, by the stream's location number.

    Score-P puts the context of a stream under a node for its device. Our profiles name it in an attribute.
    """
    hosts = set(system.rank_nodes.tolist())
    devices = {}
    for number, place in enumerate(order):
        if system.location_kinds[number] != "gpu":
            continue
        stream = document.locations[place]
        node = document.groups[stream.group].node
        if DEVICE_ATTRIBUTE in stream.attributes:
            devices[number] = stream.attributes[DEVICE_ATTRIBUTE]
        elif node not in hosts:
            devices[number] = device_label(system.nodes, node)
    return devices


def _node(node: cube.SystemNode) -> SystemNode:
    """Return the node as a trace names it. Score-P's profiles put the kind before the name."""
    parent = None if node.parent == cube.NO_PARENT else node.parent
    return SystemNode(node.name.removeprefix(f"{node.kind} "), node.kind, parent)


def _processes(reader: CubeReader, kinds: list[LocationKind]) -> list[int]:
    """Return the location group of each rank.

    Score-P counts devices too when it gives a group its `rank`, so only the order of those numbers is used.
    """
    groups = reader.document.groups
    threaded = {
        location.group
        for location, kind in zip(reader.document.locations, kinds, strict=True)
        if kind == "thread"
    }
    processes = sorted(threaded, key=lambda group: groups[group].rank)
    if not processes:
        raise InputError(f"{reader.path}: has no process with a thread, so there are no ranks to compare")
    if len({groups[group].rank for group in processes}) < len(processes):
        raise InputError(f"{reader.path}: several processes have one rank; give the profile of a single run")
    for rank, group in enumerate(processes):
        number = groups[group].name.removeprefix("MPI Rank ")
        if groups[group].name.startswith("MPI Rank ") and number.isdecimal() and number != str(rank):
            raise InputError(
                f"{reader.path}: has MPI rank {number} but no rank {rank}; give the profile of the whole run"
            )
    return processes


def _owners(document: cube.Document, processes: list[int]) -> dict[int, int]:
    """Return the rank of each location group. A device without a creator joins its node's first rank."""
    owners = {group: rank for rank, group in enumerate(processes)}
    if len(owners) == len(document.groups):
        return owners
    by_name = {document.groups[group].name: rank for group, rank in owners.items()}
    on_node = defaultdict(list)
    for group, rank in owners.items():
        on_node[document.groups[group].node].append(rank)
    for number, other in enumerate(document.groups):
        creator = by_name.get(other.attributes.get(_CREATOR, ""))
        neighbours = on_node[other.node]
        if creator is not None:
            owners.setdefault(number, creator)
        elif neighbours:
            owners.setdefault(number, neighbours[0])
        elif len(processes) == 1:
            owners.setdefault(number, 0)
    return owners


def _topologies(document: cube.Document, numbers: dict[int, int]) -> list[Topology]:
    """Return the grids that place any location. `numbers` maps places in the file to location numbers."""
    topologies = []
    for grid in document.topologies:
        placed = sorted((numbers[place], at) for place, at in grid.coordinates.items() if place in numbers)
        if placed and grid.dimensions:
            locations, coordinates = zip(*placed, strict=True)
            dimensions = tuple(Dimension(axis.name, axis.size, axis.periodic) for axis in grid.dimensions)
            topologies.append(Topology(grid.name, dimensions, np.array(locations), np.array(coordinates)))
    return topologies
