"""The definitions of an archive with fewer ranks. native/otf2/rewrite.c renumbers peers by the same rule.

In every group the kept members close ranks in their order. If it lost any, one empty rank follows them.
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
    """The id, and so the file name, that each original location has in an archive of the listed ranks.

    It is Score-P's `thread << 32 | rank`, because ViTE takes a peer's rank for the id of its location.
    With --keep-numbering all ranks are listed, and otherwise the kept ones.
    """
    owned = [ranks.locations[rank] for rank in listed]
    already = len(owned) == len(ranks) and all(own[0].id == rank for rank, own in enumerate(owned))
    return {
        location.id: location.id if already else thread << 32 | rank
        for rank, own in enumerate(owned)
        for thread, location in enumerate(own)
    }


def drop_ranks(draft: Draft, ranks: Ranks, kept: Collection[int]) -> int | None:
    """Returns the location of the empty rank that stands for the dropped ones, if there are any."""
    locations = [location for rank in kept for location in ranks.locations[rank]]
    kept_ids = {location.id for location in locations}
    _keep_system(draft, ranks, locations)
    stand_in = None
    if len(kept) < len(ranks):
        roots = [node.id for node in draft.records["Node"] if node.parent == UNDEFINED]
        node = draft.add("Node", draft.string("dropped"), draft.string("node"), [*roots, UNDEFINED][0])
        name = draft.string(f"{len(ranks) - len(kept)} dropped ranks")
        process = draft.add("Process", name, schema.PROCESS, node, UNDEFINED)
        stand_in = draft.add("Location", draft.string("No events"), schema.LOCATION_THREAD, 0, process)
    _Groups(draft, ranks, kept_ids, stand_in).filter()
    draft.complete_rank_lists()
    return stand_in


def _keep_system(draft: Draft, ranks: Ranks, locations: list[Any]) -> None:
    ids, processes = {location.id for location in locations}, {location.process for location in locations}
    draft.change("Location", lambda location: location if location.id in ids else None)
    draft.change("Process", lambda process: process if process.id in processes else None)
    tree, nodes = ranks.definitions.spaces["node"], set()
    for process in draft.records["Process"]:
        node = process.node
        while node in tree and node not in nodes:
            nodes.add(node)
            node = tree[node].parent
    draft.change("Node", lambda node: node if node.id in nodes else None)


class _Groups:
    def __init__(self, draft: Draft, ranks: Ranks, kept: set[int], stand_in: int | None) -> None:
        self.draft, self.ranks, self.kept, self.stand_in = draft, ranks, kept, stand_in
        spaces = ranks.definitions.spaces
        self.groups = spaces["group"]
        with_windows = {
            spaces["comm"][w.comm].group for w in spaces["window"].values() if w.comm in spaces["comm"]
        }
        # Paradigms whose events name peers. Others, such as thread teams, need no stand-in.
        self.with_peers = {
            ranks.mpi_paradigm,
            schema.PARADIGM_MPI,
            *(self.groups[g].paradigm for g in with_windows),
        }
        # A kept rank's events may refer to these even though it is not in them.
        self.referred_to = {g for comm in draft.records["InterComm"] for g in (comm.group, comm.other)}
        self.has_group_syncs = bool(with_windows)
        self.lists = {
            group.paradigm: self._places(group.members)
            for group in draft.records["Group"]
            if is_rank_list(group)
        }

    def _places(self, locations: list[int]) -> dict[int, int]:
        """The new place of each old place that is kept."""
        kept_places = (place for place, location in enumerate(locations) if location in self.kept)
        return {old: new for new, old in enumerate(kept_places)}

    def filter(self) -> None:
        self._filter_coordinates()
        self.draft.change("Group", self._filtered)

    def _filtered(self, group: Any) -> Any:
        has_stand_in = self.stand_in is not None and group.paradigm in self.with_peers
        if is_rank_list(group):
            members = [location for location in group.members if location in self.kept]
            members += [self.stand_in] * has_stand_in
            return group._replace(members=members) if members else None
        if group.type != schema.COMM_GROUP or not group.members:
            return group
        places = self.lists.get(self.ranks.mpi_paradigm if self.ranks.is_mpi(group) else group.paradigm, {})
        members = [places[member] for member in group.members if member in places]
        if not members and not (has_stand_in and (self.has_group_syncs or group.id in self.referred_to)):
            return None
        return group._replace(
            members=members + [len(places)] * (has_stand_in and len(members) < len(group.members))
        )

    def _filter_coordinates(self) -> None:
        spaces = self.ranks.definitions.spaces
        places = {
            number: self._places(
                self.ranks.member_locations(self.groups[spaces["comm"][topology.comm].group])
            )
            for number, topology in spaces["topology"].items()
        }
        self.draft.change(
            "Coordinate",
            lambda point: (
                point._replace(rank=places[point.topology][point.rank])
                if point.rank in places.get(point.topology, ())
                else None
            ),
        )
