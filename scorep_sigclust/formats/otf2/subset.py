"""Drop ranks from an archive's definitions. native/otf2/rewrite.c renumbers peers by the same rule.

In every group the kept members are renumbered in their order. If the group lost any members, they are
followed by the stand-in: one rank without events, which stands for all dropped ranks.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.definitions import is_rank_list
from scorep_sigclust.formats.otf2.editing import Draft
from scorep_sigclust.formats.otf2.ranks import Ranks
from scorep_sigclust.formats.otf2.schema import UNDEFINED


def reduced_location_ids(ranks: Ranks, listed: Iterable[int]) -> dict[int, int]:
    """Return the id, and so the file name, of each original location in an archive of the listed ranks.

    It is Score-P's `thread << 32 | rank`, because ViTE takes a peer's rank for the id of its location.
    With --keep-numbering all ranks are listed, and otherwise the kept ones.
    """
    by_rank = [ranks.locations[rank] for rank in listed]
    masters = [locations[0].id for locations in by_rank]
    ids_can_stay = masters == list(range(len(ranks)))
    ids = {}
    for rank, locations in enumerate(by_rank):
        for thread, location in enumerate(locations):
            ids[location.id] = location.id if ids_can_stay else thread << 32 | rank
    return ids


def drop_ranks(draft: Draft, ranks: Ranks, kept: Collection[int]) -> int | None:
    """Drop all but the `kept` ranks from `draft`. Return the stand-in's location, or None if all are kept."""
    locations = []
    for rank in kept:
        locations += ranks.locations[rank]
    kept_ids = {location.id for location in locations}
    _keep_system(draft, ranks, locations)
    stand_in = None
    if len(kept) < len(ranks):
        roots = [node.id for node in draft.records["Node"] if node.parent == UNDEFINED]
        parent = roots[0] if roots else UNDEFINED
        node = draft.add("Node", draft.string("dropped"), draft.string("node"), parent)
        name = draft.string(f"{len(ranks) - len(kept)} dropped ranks")
        process = draft.add("Process", name, schema.PROCESS, node, UNDEFINED)
        stand_in = draft.add("Location", draft.string("No events"), schema.LOCATION_THREAD, 0, process)
    _Groups(draft, ranks, kept_ids, stand_in).filter()
    draft.complete_rank_lists()
    return stand_in


def _keep_system(draft: Draft, ranks: Ranks, locations: list[Any]) -> None:
    """Keep only these locations, their processes, and the nodes above those."""
    draft.keep("Location", {location.id for location in locations})
    draft.keep("Process", {location.process for location in locations})
    tree = ranks.definitions.spaces["node"]
    nodes = set()
    for process in draft.records["Process"]:
        node = process.node
        while node in tree and node not in nodes:
            nodes.add(node)
            node = tree[node].parent
    draft.keep("Node", nodes)


class _Groups:
    """Removes the dropped ranks from a draft's groups and topologies. `kept` holds location ids."""

    def __init__(self, draft: Draft, ranks: Ranks, kept: set[int], stand_in: int | None) -> None:
        self.draft = draft
        self.ranks = ranks
        self.kept = kept
        self.stand_in = stand_in
        spaces = ranks.definitions.spaces
        self.groups = spaces["group"]
        # Paradigms whose events name peers. Others, such as thread teams, need no stand-in.
        self.with_peers = {ranks.mpi_paradigm, schema.PARADIGM_MPI}
        self.has_group_syncs = False
        for window in spaces["window"].values():
            if window.comm in spaces["comm"]:
                group = self.groups[spaces["comm"][window.comm].group]
                self.with_peers.add(group.paradigm)
                self.has_group_syncs = True
        # A kept rank's events may refer to these groups even though it is not in them.
        self.referred_to = set()
        for comm in draft.records["InterComm"]:
            self.referred_to |= {comm.group, comm.other}
        rank_lists = filter(is_rank_list, draft.records["Group"])
        self.places_by_paradigm = {group.paradigm: self._places(group.members) for group in rank_lists}

    def _places(self, locations: list[int]) -> dict[int, int]:
        """Return the new place of each place in `locations` that is kept."""
        kept_places = (place for place, location in enumerate(locations) if location in self.kept)
        return {old: new for new, old in enumerate(kept_places)}

    def filter(self) -> None:
        self._filter_coordinates()
        self.draft.change("Group", self._filtered)

    def _filtered(self, group: Any) -> Any:
        """Return the group with its kept members and the stand-in, or None if nothing needs it any more."""
        has_stand_in = self.stand_in is not None and group.paradigm in self.with_peers
        if is_rank_list(group):
            members = [location for location in group.members if location in self.kept]
            if has_stand_in:
                members.append(self.stand_in)
            return group._replace(members=members) if members else None
        if group.type != schema.COMM_GROUP or not group.members:
            return group
        paradigm = self.ranks.mpi_paradigm if self.ranks.is_mpi(group) else group.paradigm
        places = self.places_by_paradigm.get(paradigm, {})
        members = [places[member] for member in group.members if member in places]
        named_by_outsiders = has_stand_in and (self.has_group_syncs or group.id in self.referred_to)
        if not members and not named_by_outsiders:
            return None
        if has_stand_in and len(members) < len(group.members):
            members.append(len(places))
        return group._replace(members=members)

    def _filter_coordinates(self) -> None:
        """Drop the coordinates of dropped ranks, and renumber the others."""
        spaces = self.ranks.definitions.spaces
        places = {}
        for number, topology in spaces["topology"].items():
            group = self.groups[spaces["comm"][topology.comm].group]
            places[number] = self._places(self.ranks.member_locations(group))

        def renumbered(point: Any) -> Any:
            if point.rank not in places.get(point.topology, ()):
                return None
            return point._replace(rank=places[point.topology][point.rank])

        self.draft.change("Coordinate", renumbered)
