"""Finds who meets whom: the members of each communicator, window, file and team of threads.

The definitions list only the members of communicators, so the groups come from who has called what:

1. Group the locations by what they have made collective calls on, and count the calls that all have made.
2. Mark a group as doubtful if its members' counts differ, or if a member may be missing.
3. Compare each communicator with its definition.
4. Leave out groups of one, which meet nobody, unless that one may only seem to be alone.
5. Add the groups that one-sided synchronisation names as partners.
"""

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

GROUP_ROW = shared_row(
    "GroupRow",
    [
        ("meetings", "u8"),
        ("space", "u4"),
        ("id", "u4"),
        ("pauses", "u4"),
        ("team_rank", "u4"),
        ("first_member", "u4"),
        ("size", "u4"),
        ("flags", "u4"),
        ("unused", "u4"),
    ],
)
# The flags of a group.
DOUBTFUL = 1  # the kth call of one member may not be the kth of another
PARTIAL = 2  # members are missing
TWO_SIDED = 4  # an inter-communicator


class Space(IntEnum):
    """What a group's id refers to. It mirrors Space in native/replay/stream.h."""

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
    """Groups as GROUP_ROW, and the members of all of them, one group after another."""

    rows: Rows
    members: Ints  # ascending within each group
    places: Ints  # each member's rank in its communicator

    def selected(self, chosen: Mask) -> Groups:
        """Return only the chosen groups."""
        rows = self.rows[chosen]
        kept = chosen.repeat(self.rows["size"])
        rows["first_member"] = np.cumsum(rows["size"]) - rows["size"]
        return Groups(rows, self.members[kept], self.places[kept])

    def of_ranks(self, ranks: range) -> Groups:
        """Return the groups that a block of ranks needs."""
        rows = self.rows
        sizes = rows["size"]
        # The members of a team are locations, and those of other groups are ranks.
        is_in_team = (rows["space"] == Space.TEAM).repeat(sizes)
        member_ranks = np.where(is_in_team, rows["team_rank"].repeat(sizes), self.members)
        is_in_block = (member_ranks >= ranks.start) & (member_ranks < ranks.stop)
        count_before = np.concatenate([[0], np.cumsum(is_in_block)])
        has_member = count_before[rows["first_member"] + sizes] > count_before[rows["first_member"]]
        return self.selected(has_member | (rows["space"] == Space.PARTNERS))

    @property
    def sound_communicators(self) -> Ints:
        """Return the communicators whose members have all recorded the same collectives."""
        rows = self.rows
        is_sound = (rows["space"] == Space.COMMUNICATOR) & (rows["flags"] == 0) & (rows["pauses"] == 0)
        sound: Ints = rows["id"][is_sound]
        return sound


def find_groups(recorded: Sequence[Recorded], reading: Reading) -> Groups:
    """Return all groups that the replay needs."""
    run = reading.run
    memberships = np.concatenate([one.memberships for one in recorded])
    of_partners = memberships["space"] == Space.PARTNERS
    groups, counts_agree = _callers(memberships[~of_partners], reading)
    rows = groups.rows

    rows["flags"][~counts_agree | (rows["pauses"] > 0)] = DOUBTFUL
    # Without a list of members, calls can be told to belong together only if everybody makes as many.
    is_inferred = (rows["space"] != Space.COMMUNICATOR) & (rows["space"] < Space.TEAM)
    rows["meetings"][is_inferred & ~counts_agree] = 0
    if run.muted:
        rows["flags"][is_inferred] |= PARTIAL | DOUBTFUL

    is_needed = (rows["size"] > 1) | (rows["space"] == Space.LOCKERS)
    for number in np.flatnonzero(rows["space"] <= Space.BESIDE_COMMUNICATOR).tolist():
        defined_ranks = reading.ranks_on(int(rows["id"][number]))
        is_needed[number] = len(defined_ranks) > 1
        if is_needed[number] and rows["space"][number] == Space.COMMUNICATOR:
            _apply_definition(groups, number, defined_ranks, reading)
    if _has_undefined_intercommunicators(rows, run):
        seem_alone = (rows["space"] == Space.COMMUNICATOR) & ~is_needed
        rows["meetings"][seem_alone] = 0
        rows["flags"][seem_alone] = DOUBTFUL
        is_needed |= seem_alone
    # A rank may well use a file alone. Any other collective that only one rank calls has unknown partners.
    for number in np.flatnonzero((rows["space"] == Space.REGION) & (rows["size"] == 1)).tolist():
        is_file_call = recorded[0].styles["kind"][rows["id"][number]] == WaitKind.named("FILE_COLLECTIVE")
        is_needed[number] = run.rank_count > 1 and not is_file_call
        rows["meetings"][number] = 0

    partner_ids = sorted(set(memberships["id"][of_partners].tolist()))
    return _with_partners(groups.selected(is_needed), partner_ids, reading)


def _has_undefined_intercommunicators(rows: Rows, run: Run) -> bool:
    """Tell whether the run makes some, but defines none. Score-P 6 defines only the caller's own side."""
    makes_some = any(style_of(region)[0] == Style.BRIDGE for region in run.tree.region_table[0])
    return makes_some and not (rows["flags"] & TWO_SIDED).any()


def _callers(memberships: Rows, reading: Reading) -> tuple[Groups, Mask]:
    """Group those who have made calls. Also tell for each group whether all have made equally many."""
    ranks = reading.run.system.location_ranks[memberships["location"]]
    is_team = memberships["space"] == Space.TEAM
    members = np.where(is_team, memberships["location"], ranks)
    # The first four keys name a group, and the last one a member of it.
    keys = np.array(
        [memberships["space"], memberships["id"], memberships["pauses"], ranks * is_team, members]
    )
    order = np.lexsort(keys[::-1])
    keys = keys[:, order]

    # Outside teams, the threads of a rank count as one member.
    member_starts = _starts_of_equals(keys)
    counts = np.add.reduceat(memberships["count"][order], member_starts)
    keys = keys[:, member_starts]

    starts = _starts_of_equals(keys[:-1])
    rows = np.zeros(len(starts), GROUP_ROW)
    rows["space"], rows["id"], rows["pauses"], rows["team_rank"] = keys[:-1, starts]
    rows["first_member"] = starts
    rows["size"] = np.diff(starts, append=len(counts))
    rows["meetings"] = np.minimum.reduceat(counts, starts)
    places = np.arange(len(counts)) - starts.repeat(rows["size"])
    counts_agree = rows["meetings"] == np.maximum.reduceat(counts, starts)
    return Groups(rows, keys[-1], places), counts_agree


def _starts_of_equals(sorted_keys: Ints) -> Ints:
    """Return the columns that differ from the one before."""
    return np.flatnonzero(np.diff(sorted_keys, prepend=-1).any(axis=0))


def _apply_definition(groups: Groups, number: int, defined_ranks: Ints, reading: Reading) -> None:
    """Set a communicator's flags, and its members' ranks in it, from its definition."""
    row = groups.rows[number]
    of_group = slice(row["first_member"], row["first_member"] + row["size"])
    members = groups.members[of_group]
    order = defined_ranks.argsort(kind="stable")
    places = order[defined_ranks[order].searchsorted(members).clip(max=len(defined_ranks) - 1)]
    groups.places[of_group] = places
    if len(defined_ranks) != row["size"] or (defined_ranks[places] != members).any():
        row["flags"] |= PARTIAL | DOUBTFUL
    if not len(reading.members_of(int(row["id"]))):
        row["flags"] |= TWO_SIDED


def _with_partners(groups: Groups, ids: list[int], reading: Reading) -> Groups:
    """Append the defined groups with these ids."""
    partners = [np.sort(reading.ranks_of_group(group)) for group in ids]
    added = np.zeros(len(ids), GROUP_ROW)
    added["space"] = Space.PARTNERS
    added["id"] = ids
    added["size"] = [len(ranks) for ranks in partners]
    rows = np.concatenate([groups.rows, added])
    rows["first_member"] = np.cumsum(rows["size"]) - rows["size"]
    members = np.concatenate([groups.members, *partners])
    places = np.concatenate([groups.places, *map(np.zeros_like, partners)])
    return Groups(rows, members, places)
