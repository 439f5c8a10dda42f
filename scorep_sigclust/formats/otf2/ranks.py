"""Which locations make up each rank, and which ranks make up each communicator."""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np

from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.definitions import Definitions, is_rank_list
from scorep_sigclust.formats.otf2.failures import damaged
from scorep_sigclust.formats.otf2.schema import UNDEFINED
from scorep_sigclust.model.definitions import Dimension, LocationKind, System, SystemNode, Topology
from scorep_sigclust.model.devices import device_label

LOCATION_KINDS: dict[int, LocationKind] = {
    schema.LOCATION_ACCELERATOR: "gpu",
    schema.LOCATION_METRIC: "metric",
}
# A producer that does not mark paradigms leaves one of these on its MPI groups.
_UNMARKED_PARADIGMS = tuple(schema.PARADIGMS.index(name) for name in ("unknown", "none", "user"))


class Ranks:
    """`locations[rank]` are Location records: the master, other threads, device streams, metric locations."""

    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self.warnings: list[str] = []
        self._listed = cache(self.listed_locations)
        groups = definitions.spaces["group"].values()
        by_size = sorted(filter(is_rank_list, groups), key=lambda group: len(group.members))
        self.rank_lists = {group.paradigm: group for group in by_size if group.members}
        candidates = [p for p in (schema.PARADIGM_MPI, *_UNMARKED_PARADIGMS) if p in self.rank_lists]
        self.mpi_paradigm = candidates[0] if candidates else schema.PARADIGM_MPI

        self._by_process: defaultdict[int, list[Any]] = defaultdict(list)
        for location in sorted(definitions.spaces["location"].values(), key=_reading_order):
            definitions.get("process", location.process)
            self._by_process[location.process].append(location)
        masters = self._listed_masters() if candidates else self._process_masters()
        if not masters:
            raise damaged(definitions.path, "it defines no location that could have events")
        self.locations = [[master] for master in masters]
        self.rank_of = {master.id: rank for rank, master in enumerate(masters)}
        if len(self.rank_of) < len(masters):
            raise damaged(definitions.path, "one location is listed as several MPI ranks")
        if len(masters) < len(definitions.spaces["location"]):
            self._attach_others(masters)

    def __len__(self) -> int:
        return len(self.locations)

    def listed_locations(self, paradigm: int) -> list[int]:
        """The location ids that the communicator groups of a paradigm index."""
        group = self.rank_lists.get(paradigm)
        if group is None:
            return [own[0].id for own in self.locations] if paradigm == self.mpi_paradigm else []
        if group.type == schema.COMM_LOCATIONS:
            return list(group.members)
        for process in group.members:
            if process not in self._by_process:
                raise damaged(
                    self.definitions.path, f"location group {process} is a rank, but has no location"
                )
        return [self._by_process[process][0].id for process in group.members]

    def _listed_masters(self) -> list[Any]:
        return [self.definitions.get("location", n) for n in self.listed_locations(self.mpi_paradigm)]

    def _process_masters(self) -> list[Any]:
        firsts = [self._by_process[process][0] for process in sorted(self._by_process)]
        hosts = [
            first for first in firsts if first.type not in LOCATION_KINDS and self._creator(first) is None
        ]
        return hosts or firsts

    def _creator(self, location: Any) -> int | None:
        """The process that owns a device. One process that another has spawned is still its own rank."""
        process = self.definitions.get("process", location.process)
        owned = process.type == schema.ACCELERATOR and process.creator not in (None, UNDEFINED)
        return int(process.creator) if owned else None

    def _attach_others(self, masters: list[Any]) -> None:
        processes = self.definitions.spaces["process"]
        owners = {master.process: rank for rank, master in reversed(list(enumerate(masters)))}
        on_node = {
            processes[process].node: rank for process, rank in sorted(owners.items(), key=lambda o: -o[1])
        }
        ignored = []
        for process in self.definitions.parents_first("process", "creator"):
            own = [
                location
                for location in self._by_process.get(process.id, ())
                if location.id not in self.rank_of
            ]
            owner = owners.get(process.id, owners.get(process.creator))
            if owner is None and all(location.type in LOCATION_KINDS for location in own):
                owner = on_node.get(process.node, 0 if len(masters) == 1 else None)
            if owner is None:
                ignored += own
                continue
            owners[process.id] = owner
            self.locations[owner] += own
            self.rank_of.update((location.id, owner) for location in own)
        forkers = self._nested_forkers({master.id for master in masters})
        for own in self.locations:
            own[1:] = _forkers_first(sorted(own[1:], key=_reading_order), forkers)
        if ignored:
            names = ", ".join(f"{self.definitions.text(one.name)} ({one.id})" for one in ignored[:5])
            self.warnings.append(f"ignored {len(ignored)} locations that belong to no rank: {names}")

    def _nested_forkers(self, masters: set[int]) -> dict[int, list[int]]:
        """Per worker, the other workers that lead one of its teams."""
        forkers = defaultdict(list)
        for group in self.definitions.spaces["group"].values():
            if group.type == schema.COMM_GROUP and group.paradigm == schema.PARADIGM_OPENMP:
                listed = self._listed(group.paradigm)
                team = [listed[member] for member in group.members if member < len(listed)]
                for worker in team[1:] if team and team[0] not in masters else ():
                    forkers[worker].append(team[0])
        return forkers

    def is_mpi(self, group: Any) -> bool:
        return group.paradigm in (self.mpi_paradigm, schema.PARADIGM_MPI)

    def member_locations(self, group: Any) -> list[int]:
        """The location ids of a communicator's group."""
        listed = self._listed(self.mpi_paradigm if self.is_mpi(group) else group.paradigm)
        if is_rank_list(group):
            return listed
        if max(group.members, default=-1) >= len(listed):
            cause = f"group {group.id} has the member {max(group.members)}, but there are {len(listed)} ranks"
            raise damaged(self.definitions.path, cause)
        return [listed[member] for member in group.members]

    def system(self) -> System:
        text = self.definitions.text
        tree = self.definitions.parents_first("node")
        places = {node.id: place for place, node in enumerate(tree)}
        nodes = [SystemNode(text(node.name), text(node.kind), places.get(node.parent)) for node in tree]
        processes = [self.definitions.get("process", own[0].process) for own in self.locations]
        rank_nodes = np.array([places.get(process.node, len(nodes)) for process in processes])
        if (rank_nodes == len(nodes)).any():
            nodes.append(SystemNode("unknown", "machine", None))
        locations = [location for own in self.locations for location in own]
        return System(
            nodes,
            [text(process.name) for process in processes],
            rank_nodes,
            np.cumsum([0, *map(len, self.locations)]),
            [text(location.name) for location in locations],
            [LOCATION_KINDS.get(location.type, "thread") for location in locations],
            self._topologies({location.id: index for index, location in enumerate(locations)}),
            self._stream_devices(locations, nodes, places, set(rank_nodes.tolist())),
        )

    def _stream_devices(
        self, locations: list[Any], nodes: list[SystemNode], places: dict[int, int], hosts: set[int]
    ) -> dict[int, str]:
        """From OTF2 3.0 on, the context of a stream hangs under a node for its device."""
        text = self.definitions.text
        uuids = defaultdict(set)
        for record in self.definitions.records["NodeProperty"]:
            if text(record.name) == "UUID":
                uuids[record.node].add(text(record.text))
        devices: dict[int, str] = {}
        labels_by_uuid: dict[str, str] = {}
        for index, location in enumerate(locations):
            if location.type != schema.LOCATION_ACCELERATOR:
                continue
            node = self.definitions.get("process", location.process).node
            # A node with several UUIDs stands for several GPUs, which ranks know by the same number.
            if node not in places or places[node] in hosts or len(uuids[node]) > 1:
                continue
            label = device_label(nodes, places[node])
            for uuid in uuids[node]:  # two adapters may each define the same GPU
                label = labels_by_uuid.setdefault(uuid, label)
            devices[index] = label
        return devices

    def _topologies(self, index_of: dict[int, int]) -> list[Topology]:
        get, text = self.definitions.get, self.definitions.text
        points = defaultdict(list)
        for point in self.definitions.records["Coordinate"]:
            points[point.topology].append(point)
        topologies = []
        for grid in self.definitions.spaces["topology"].values():
            axes = [get("dimension", axis) for axis in grid.dimensions]
            members = self.member_locations(get("group", get("comm", grid.comm).group))
            placed = {
                index_of[members[point.rank]]: point.coordinates
                for point in points[grid.id]
                if point.rank < len(members) and members[point.rank] in index_of
                if len(point.coordinates) == len(axes)
            }
            coordinates = np.array(list(placed.values()), np.int64).reshape(len(placed), len(axes))
            if axes and placed and (coordinates < [axis.size for axis in axes]).all():
                dimensions = tuple(
                    Dimension(text(axis.name), axis.size, bool(axis.periodic)) for axis in axes
                )
                topologies.append(Topology(text(grid.name), dimensions, np.array(list(placed)), coordinates))
            elif members:
                self.warnings.append(
                    f"ignored the topology {text(grid.name)!r}, whose coordinates do not fit"
                )
        return topologies


def _forkers_first(locations: list[Any], forkers: dict[int, list[int]]) -> list[Any]:
    """A worker's calls hang under a fork, so that has to be read before them."""
    if not forkers:
        return locations
    unmet, ordered = {location.id: location for location in locations}, []
    for first in locations:
        chain = [unmet.pop(first.id)] if first.id in unmet else []
        while chain:
            forker = next((one for one in forkers.get(chain[-1].id, ()) if one in unmet), None)
            if forker is None:
                ordered.append(chain.pop())
            else:
                chain.append(unmet.pop(forker))
    return ordered


def _reading_order(location: Any) -> tuple[int, int]:
    return location.type if location.type in LOCATION_KINDS else 0, location.id
