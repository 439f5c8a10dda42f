"""Who meets whom: the members of each communicator, window, file and team, from who has called what."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from scorep_sigclust.analyses.waits.recorder import Recorded
from scorep_sigclust.analyses.waits.styles import Style, style_of
from scorep_sigclust.model.arrays import Ints, Mask, Rows
from scorep_sigclust.model.events import Reading
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.waiting import WaitKind
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.records import dataclass

_NUMBERS = ("space", "id", "pauses", "team_rank", "first_member", "size", "flags", "unused")
GROUP_ROW = shared_row("GroupRow", [("meetings", "u8"), *((name, "u4") for name in _NUMBERS)])
DOUBTFUL, PARTIAL, TWO_SIDED = 1, 2, 4


class Space(IntEnum):
    """What a group's id is. Space in native/replay/stream.h."""

    COMMUNICATOR = 0
    BESIDE_COMMUNICATOR = 1
    WINDOW = 2
    FILE = 3
    REGION = 4
    TEAM = 5
    LOCKERS = 6
    PARTNERS = 7


@dataclass(frozen=True, eq=False)
class Groups:
    rows: Rows
    members: Ints  # ascending within each group
    places: Ints  # each member's rank in its communicator

    def selected(self, chosen: Mask) -> Groups:
        rows, kept = self.rows[chosen], chosen.repeat(self.rows["size"])
        rows["first_member"] = np.cumsum(rows["size"]) - rows["size"]
        return Groups(rows, self.members[kept], self.places[kept])

    def of_ranks(self, ranks: range) -> Groups:
        """Those that a block of ranks needs."""
        rows = self.rows
        is_team = rows["space"] == Space.TEAM
        owners = np.where(is_team.repeat(rows["size"]), rows["team_rank"].repeat(rows["size"]), self.members)
        inside = np.concatenate([[0], np.cumsum((owners >= ranks.start) & (owners < ranks.stop))])
        has_member = inside[rows["first_member"] + rows["size"]] > inside[rows["first_member"]]
        return self.selected(has_member | (rows["space"] == Space.PARTNERS))

    @property
    def sound_communicators(self) -> Ints:
        """Those whose members have all recorded the same collectives."""
        rows = self.rows
        is_sound = (rows["space"] == Space.COMMUNICATOR) & (rows["flags"] == 0) & (rows["pauses"] == 0)
        sound: Ints = rows["id"][is_sound]
        return sound


def find_groups(recorded: Sequence[Recorded], reading: Reading) -> Groups:
    """A group of one meets nobody, and is left out."""
    memberships = np.concatenate([one.memberships for one in recorded])
    of_partners = memberships["space"] == Space.PARTNERS
    groups, is_even = _callers(memberships[~of_partners], reading)
    rows, run = groups.rows, reading.run
    rows["flags"] = DOUBTFUL * (~is_even | (rows["pauses"] > 0))
    is_inferred = (rows["space"] != Space.COMMUNICATOR) & (rows["space"] < Space.TEAM)
    # Without a list of members, calls can be told to belong together only if everybody makes as many.
    rows["meetings"][is_inferred & ~is_even] = 0
    rows["flags"][is_inferred] |= (PARTIAL | DOUBTFUL) * bool(run.muted)
    is_needed = (rows["size"] > 1) | (rows["space"] == Space.LOCKERS)
    for number in np.flatnonzero(rows["space"] <= Space.BESIDE_COMMUNICATOR).tolist():
        is_needed[number] = _complete_communicator(groups, number, reading)
    if _has_undefined_bridges(rows, run):
        are_alone = (rows["space"] == Space.COMMUNICATOR) & ~is_needed
        rows["meetings"][are_alone], rows["flags"][are_alone] = 0, DOUBTFUL
        is_needed |= are_alone
    for number in np.flatnonzero((rows["space"] == Space.REGION) & (rows["size"] == 1)).tolist():
        is_file_call = recorded[0].styles["kind"][rows["id"][number]] == WaitKind.named("FILE_COLLECTIVE")
        is_needed[number] = run.rank_count > 1 and not is_file_call
        rows["meetings"][number] = 0
    return _with_partners(
        groups.selected(is_needed), sorted(set(memberships["id"][of_partners].tolist())), reading
    )


def _has_undefined_bridges(rows: Rows, run: Run) -> bool:
    """Score-P 6 defines an inter-communicator by the caller's own side, so a rank may only seem alone."""
    makes_bridges = any(style_of(region)[0] == Style.BRIDGE for region in run.tree.region_table[0])
    return makes_bridges and not (rows["flags"] & TWO_SIDED).any()


def _callers(memberships: Rows, reading: Reading) -> tuple[Groups, Mask]:
    """Groups of those who have taken part, and for each whether all have done so equally often."""
    ranks = reading.run.system.location_ranks[memberships["location"]]
    is_team = memberships["space"] == Space.TEAM
    members = np.where(is_team, memberships["location"], ranks)
    keys = np.array(
        [memberships["space"], memberships["id"], memberships["pauses"], ranks * is_team, members]
    )
    order = np.lexsort(keys[::-1])
    keys = keys[:, order]
    # The threads of a rank count as one member.
    member_starts = _starts_of_equals(keys)
    keys, counts = keys[:, member_starts], np.add.reduceat(memberships["count"][order], member_starts)
    starts = _starts_of_equals(keys[:-1])
    rows = np.zeros(len(starts), GROUP_ROW)
    rows["space"], rows["id"], rows["pauses"], rows["team_rank"] = keys[:-1, starts]
    rows["first_member"], rows["size"] = starts, np.diff(starts, append=len(counts))
    rows["meetings"] = np.minimum.reduceat(counts, starts)
    places = np.arange(len(counts)) - starts.repeat(rows["size"])
    return Groups(rows, keys[-1], places), rows["meetings"] == np.maximum.reduceat(counts, starts)


def _starts_of_equals(sorted_keys: Ints) -> Ints:
    return np.flatnonzero(np.diff(sorted_keys, prepend=-1).any(axis=0))


def _complete_communicator(groups: Groups, number: int, reading: Reading) -> bool:
    """Adds what the definitions say of a communicator. Returns whether it has several members."""
    row = groups.rows[number]
    defined = reading.ranks_on(int(row["id"]))
    if row["space"] == Space.COMMUNICATOR and len(defined) > 1:
        own = slice(row["first_member"], row["first_member"] + row["size"])
        order = defined.argsort(kind="stable")
        places = order[defined[order].searchsorted(groups.members[own]).clip(max=len(defined) - 1)]
        groups.places[own] = places
        if len(defined) != row["size"] or (defined[places] != groups.members[own]).any():
            row["flags"] |= PARTIAL | DOUBTFUL
        if not len(reading.members_of(int(row["id"]))):
            row["flags"] |= TWO_SIDED
    return len(defined) > 1


def _with_partners(groups: Groups, ids: list[int], reading: Reading) -> Groups:
    partners = [np.sort(reading.ranks_of_group(group)) for group in ids]
    added = np.zeros(len(ids), GROUP_ROW)
    added["space"], added["id"], added["size"] = Space.PARTNERS, ids, [len(own) for own in partners]
    rows, members = np.concatenate([groups.rows, added]), np.concatenate([groups.members, *partners])
    rows["first_member"] = np.cumsum(rows["size"]) - rows["size"]
    return Groups(rows, members, np.concatenate([groups.places, *map(np.zeros_like, partners)]))
