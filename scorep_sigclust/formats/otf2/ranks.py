"""Work out which locations make up each rank, and which ranks make up each communicator.

1. The master locations are those in MPI's rank list. Without such a list, each host process is a rank.
2. Every other location joins the rank of its process, or of the process that created it.
3. Device and metric locations without such a rank join the lowest rank of their node.
"""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from typing import Any

from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.definitions import Definitions, is_rank_list
from scorep_sigclust.formats.otf2.failures import damaged
from scorep_sigclust.formats.otf2.schema import UNDEFINED
from scorep_sigclust.model.definitions import LocationKind

LOCATION_KINDS: dict[int, LocationKind] = {
    schema.LOCATION_ACCELERATOR: "gpu",
    schema.LOCATION_METRIC: "metric",
}
# A producer that does not mark paradigms leaves one of these on its MPI groups.
_UNMARKED_PARADIGMS = tuple(schema.PARADIGMS.index(name) for name in ("unknown", "none", "user"))
_MOST_NAMED = 5  # locations in a warning


class Ranks:
    """The ranks of an archive.

    `locations[rank]` lists Location records: the master, other threads, device streams, metric locations.
    """

    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self.warnings: list[str] = []
        self._listed = cache(self.listed_locations)
        groups = definitions.spaces["group"].values()
        by_size = sorted(filter(is_rank_list, groups), key=lambda group: len(group.members))
        self.rank_lists = {group.paradigm: group for group in by_size if group.members}
        paradigms = (schema.PARADIGM_MPI, *_UNMARKED_PARADIGMS)
        candidates = [paradigm for paradigm in paradigms if paradigm in self.rank_lists]
        self.mpi_paradigm = candidates[0] if candidates else schema.PARADIGM_MPI

        self._by_process: defaultdict[int, list[Any]] = defaultdict(list)
        for location in sorted(definitions.spaces["location"].values(), key=_reading_order):
            definitions.get("process", location.process)  # raises if it is not defined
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
        """Return the location ids that the communicator groups of a paradigm hold indices into."""
        group = self.rank_lists.get(paradigm)
        if group is None:
            if paradigm != self.mpi_paradigm:
                return []
            return [locations[0].id for locations in self.locations]
        if group.type == schema.COMM_LOCATIONS:
            return list(group.members)
        for process in group.members:
            if process not in self._by_process:
                raise damaged(
                    self.definitions.path, f"location group {process} is a rank, but has no location"
                )
        return [self._by_process[process][0].id for process in group.members]

    def _listed_masters(self) -> list[Any]:
        return [
            self.definitions.get("location", number) for number in self.listed_locations(self.mpi_paradigm)
        ]

    def _process_masters(self) -> list[Any]:
        """Return the first location of each host process, or of every process if there is no host."""
        firsts = [self._by_process[process][0] for process in sorted(self._by_process)]
        hosts = [
            first for first in firsts if first.type not in LOCATION_KINDS and self._creator(first) is None
        ]
        return hosts or firsts

    def _creator(self, location: Any) -> int | None:
        """Return the process that owns a device's location. A spawned process is a rank, and has no owner."""
        process = self.definitions.get("process", location.process)
        owned = process.type == schema.ACCELERATOR and process.creator not in (None, UNDEFINED)
        return int(process.creator) if owned else None

    def _attach_others(self, masters: list[Any]) -> None:
        """Add every location that is not a master to its rank, and warn of those that have none."""
        processes = self.definitions.spaces["process"]
        owners: dict[int, int] = {}  # the rank of each process
        lowest_on_node: dict[int, int] = {}
        for rank, master in enumerate(masters):
            owners.setdefault(master.process, rank)
            lowest_on_node.setdefault(processes[master.process].node, rank)
        only_rank = 0 if len(masters) == 1 else None
        ignored = []
        for process in self.definitions.parents_first("process", "creator"):
            locations = self._by_process.get(process.id, ())
            others = [location for location in locations if location.id not in self.rank_of]
            owner = owners.get(process.id, owners.get(process.creator))
            if owner is None and all(location.type in LOCATION_KINDS for location in others):
                owner = lowest_on_node.get(process.node, only_rank)
            if owner is None:
                ignored += others
                continue
            owners[process.id] = owner
            self.locations[owner] += others
            for location in others:
                self.rank_of[location.id] = owner
        forkers = self._nested_forkers({master.id for master in masters})
        for locations in self.locations:
            locations[1:] = _forkers_first(sorted(locations[1:], key=_reading_order), forkers)
        if ignored:
            names = ", ".join(
                f"{self.definitions.text(one.name)} ({one.id})" for one in ignored[:_MOST_NAMED]
            )
            self.warnings.append(f"ignored {len(ignored)} locations that belong to no rank: {names}")

    def _nested_forkers(self, masters: set[int]) -> dict[int, list[int]]:
        """Return, for each OpenMP worker, the other workers that lead one of its teams."""
        forkers = defaultdict(list)
        for group in self.definitions.spaces["group"].values():
            if group.type == schema.COMM_GROUP and group.paradigm == schema.PARADIGM_OPENMP:
                listed = self._listed(group.paradigm)
                team = [listed[member] for member in group.members if member < len(listed)]
                if team and team[0] not in masters:
                    for worker in team[1:]:
                        forkers[worker].append(team[0])
        return forkers

    def is_mpi(self, group: Any) -> bool:
        return group.paradigm in (self.mpi_paradigm, schema.PARADIGM_MPI)

    def member_locations(self, group: Any) -> list[int]:
        """Return the location ids of a communicator's group."""
        listed = self._listed(self.mpi_paradigm if self.is_mpi(group) else group.paradigm)
        if is_rank_list(group):
            return listed
        if max(group.members, default=-1) >= len(listed):
            cause = f"group {group.id} has the member {max(group.members)}, but there are {len(listed)} ranks"
            raise damaged(self.definitions.path, cause)
        return [listed[member] for member in group.members]


def _forkers_first(locations: list[Any], forkers: dict[int, list[int]]) -> list[Any]:
    """Sort locations so that each worker comes after the workers that fork it, and otherwise keep the order.

    A worker's calls hang under a fork, so the fork has to be read before them.
    """
    if not forkers:
        return locations
    unvisited = {location.id: location for location in locations}
    ordered = []
    for first in locations:
        if first.id not in unvisited:
            continue
        stack = [unvisited.pop(first.id)]
        while stack:
            pending = [forker for forker in forkers.get(stack[-1].id, ()) if forker in unvisited]
            if pending:
                stack.append(unvisited.pop(pending[0]))
            else:
                ordered.append(stack.pop())
    return ordered


def _reading_order(location: Any) -> tuple[int, int]:
    """Return the key that sorts threads before device streams, and those before metric locations."""
    kind = location.type if location.type in LOCATION_KINDS else 0
    return kind, location.id
