"""Pack an archive's definitions into tables for the C core, and describe the rows that it returns."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.definitions import is_rank_list
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.meeting import meets_others
from scorep_sigclust.native import _core
from scorep_sigclust.native.rows import shared_row

if TYPE_CHECKING:
    from scorep_sigclust.formats.otf2.archive import Archive

NONE = schema.UNDEFINED

COMM_ROW = shared_row("CommRow", [("kind", "u4"), ("first", "u4", (2,)), ("size", "u4", (2,))])
REGION_ROW = shared_row("RegionRow", [("hash", "V16"), ("id", "u4"), ("flags", "u4")])
SLOT_ROW = shared_row("SlotRow", [("column", "u4"), ("rule", "u2"), ("type", "u2"), ("weights", "f8", (2,))])
NODE_ROW = shared_row(
    "Label",
    [
        ("parent", "u4"),
        ("kind", "u4"),
        ("base", "u4"),
        ("key", "u4"),
        ("event", "u4"),
        ("region", "u4"),
        ("value", "u8"),
    ],
)
SPAN_ROW = shared_row(
    "Span",
    [
        ("location", "u4"),
        ("node", "u4"),
        ("start", "u8"),
        ("end", "u8"),
        ("busy", "u8"),
        ("occupancy", "f8"),
        ("requests", "f8"),
        ("intervals", "u8"),
    ],
)
STEP_ROW = shared_row(
    "SliceStep",
    [
        ("time", "u8"),
        ("row", "u8"),
        ("bytes", "u8"),
        ("kind", "u4"),
        ("region", "u4"),
        ("partner", "i4"),
        ("tag", "u4"),
    ],
)
SWITCH_ROW = shared_row("Switch", [("time", "u8"), ("region", "i8")])
# The irregularities in a rank's events that the core counts, in the order of `RankRow.odd`.
ODDITIES = (
    *("left open", "crossed", "unmatched leave", "unknown record", "unresolved peer", "flush"),
    *("recording off", "counter wrap", "counter reset", "no fork", "not a number", "misnamed leave"),
)
OUTSIDE_ROW = shared_row(
    "OutsideRow",
    [
        ("location", "u4"),
        ("node", "u4"),
        ("column", "u4"),
        ("unused", "u4"),
        ("before", "u8"),
        ("after", "u8"),
    ],
)
RANK_ROW = shared_row(
    "RankRow",
    [
        ("levels", "V16", (6,)),
        ("exchanges", "V16"),
        ("varies", "u8", (5,)),
        ("first_time", "u8"),
        ("last_time", "u8"),
        ("window_start", "u8"),
        ("window_end", "u8"),
        ("init_leave", "u8"),
        ("finalize_enter", "u8"),
        ("last_mpi_leave", "u8"),
        ("calls", "u8"),
        ("odd", "u8", (len(ODDITIES),)),
        ("program", "u8"),
    ],
)
POINT_ROW = shared_row(
    "Point",
    [
        ("time", "u8"),
        ("item", "u8"),
        ("meeting", "u8"),
        ("order", "u4"),
        ("kept", "?"),
        ("certain", "?"),
        ("first", "?"),
        ("unused", "u1"),
    ],
)
# The flags of a region.
REGION_MPI = 1
REGION_POLLING = 2
REGION_SIGNED = 4  # it is part of the signatures
REGION_INIT = 8
REGION_FINALIZE = 16
REGION_MEETS = 32  # threads wait for each other in it
REGION_LOCAL = 64
COMM_GROUP, COMM_SELF, COMM_WORLD_RANKS, COMM_INTER, COMM_FOREIGN = range(5)


class TableRows(NamedTuple):
    """The arguments of `_core.Tables`, in a form that pickles."""

    regions: bytes
    comms: bytes
    members: bytes
    contexts: bytes
    metrics: bytes
    slots: bytes
    ids: bytes
    ranks: int
    columns: int
    strict_peers: bool

    def load(self) -> _core.Tables:
        return _core.Tables(*self)


def region_hash(region: Region) -> bytes:
    """Return a hash that identifies a region across archives, whatever its id."""
    identity = f"{region.name}\0{region.file}\0{region.first_line}"
    return hashlib.blake2b(identity.encode(), digest_size=16).digest()


def build_tables(
    archive: Archive, latency_weights: Mapping[int, tuple[float, float]] | None = None
) -> TableRows:
    """Build the tables with which the core reads an archive's events.

    `latency_weights` has, per column, its weight in the occupancy and in the requests.
    """
    definitions = archive.definitions
    regions = archive.regions
    columns = archive.columns
    comms, members = _comm_rows(archive)
    comm_index = _places(comms)
    contexts = definitions.parents_first("context")
    context_index = _places(context.id for context in contexts)
    context_rows = []
    for context in contexts:
        region = definitions.get("region", context.region)
        context_rows.append((regions.index[region.id], context_index.get(context.parent, NONE)))
    sizes = np.array([len(slots) for slots in columns.slots.values()], np.int64)
    weights = latency_weights or {}
    slots = chain.from_iterable(columns.slots.values())
    slot_rows = ((slot.column, slot.rule, slot.type, weights.get(slot.column, (0, 0))) for slot in slots)
    windows = {}
    for number, window in definitions.spaces["window"].items():
        if window.comm == NONE:  # a device's window, which gets the spare last row
            windows[number] = len(comms)
        else:
            windows[number] = comm_index[definitions.get("comm", window.comm).id]
    ids = (
        regions.index,
        comm_index,
        context_index,
        _places(columns.slots),
        windows,
        columns.handles,
        columns.attributes,
        dict.fromkeys(definitions.spaces["string"], 0),
        dict.fromkeys(definitions.spaces["parameter"], 0),
    )
    return TableRows(
        regions=_region_rows(archive),
        comms=_words([*comms.values(), (COMM_FOREIGN, 0, 0, 0, 0)]),
        members=_words(members),
        contexts=_words(context_rows),
        metrics=_words(np.column_stack([np.cumsum(sizes) - sizes, sizes])),
        slots=np.fromiter(slot_rows, SLOT_ROW).tobytes(),
        ids=b"".join(_id_rows(kind, table) for kind, table in enumerate(ids)),
        ranks=len(archive.ranks),
        columns=len(columns.metrics),
        strict_peers=archive.anchor.version >= (3, 0, 0),
    )


def _words(rows: Any) -> bytes:
    return np.array(rows, np.uint32).tobytes()


def _id_rows(kind: int, table: Mapping[int, int]) -> bytes:
    """Return rows of (kind, id, value), sorted by id."""
    rows = np.full((len(table), 3), kind, np.uint32)
    rows[:, 1] = list(table)
    rows[:, 2] = list(table.values())
    return rows[rows[:, 1].argsort()].tobytes()


def _places(ids: Any) -> dict[int, int]:
    return {number: place for place, number in enumerate(ids)}


def _region_rows(archive: Archive) -> bytes:
    """Return the hash, id and flags of each distinct region."""
    regions = archive.regions
    has_mpi = any(region.is_mpi for region in regions.list)
    rows = []
    for region, number in zip(regions.list, regions.first_ids, strict=True):
        rows.append((region_hash(region), number, _region_flags(region, has_mpi)))
    return np.array(rows, REGION_ROW).tobytes()


def _region_flags(region: Region, run_has_mpi: bool) -> int:
    if region.is_mpi:
        return (
            REGION_MPI
            | REGION_SIGNED
            | REGION_POLLING * region.is_polling
            | REGION_LOCAL * region.is_local
            | REGION_INIT * region.is_init
            | REGION_FINALIZE * region.is_finalize
        )
    flags = REGION_MEETS * meets_others(region)
    if not run_has_mpi:  # processes are then compared on all their call paths
        flags |= REGION_SIGNED
    return flags


def _comm_rows(archive: Archive) -> tuple[dict[int, tuple[int, ...]], list[int]]:
    """Return the COMM_ROW of each communicator by its id, and the list of ranks that the rows point into."""
    definitions = archive.definitions
    ranks = archive.ranks
    with_windows = {window.comm for window in definitions.spaces["window"].values()}
    members: list[int] = []
    spans: dict[int, tuple[int, int]] = {}

    def span(group: Any) -> tuple[int, int]:
        """Return where a group's ranks start in `members` and their number. Add them on first use."""
        if is_rank_list(group):  # there may be many, and each stands for all ranks
            group = ranks.rank_lists.get(group.paradigm, group)
        if group.id not in spans:
            locations = [] if group.type == schema.COMM_SELF else ranks.member_locations(group)
            spans[group.id] = len(members), len(locations)
            members.extend([ranks.rank_of.get(location, 0) for location in locations])
        return spans[group.id]

    rows: dict[int, tuple[int, ...]] = {}
    for number, comm in sorted(definitions.spaces["comm"].items()):
        group = definitions.get("group", comm.group)
        indexes_all = group.flags & schema.GLOBAL_MEMBERS
        if not ranks.is_mpi(group):
            # Its members matter only for renumbering the peers of one-sided records.
            indexed = ranks.rank_lists.get(group.paradigm, group) if indexes_all else group
            first, size = span(indexed) if number in with_windows else (0, 0)
            rows[number] = (COMM_FOREIGN, first, 0, size, 0)
        elif indexes_all:
            first, size = span(group)
            rows[number] = (COMM_WORLD_RANKS, first, 0, size, 0)
        elif hasattr(comm, "other"):
            first, size = span(group)
            other_first, other_size = span(definitions.get("group", comm.other))
            rows[number] = (COMM_INTER, first, other_first, size, other_size)
        else:
            first, size = span(group)
            kind = COMM_SELF if group.type == schema.COMM_SELF else COMM_GROUP
            rows[number] = (kind, first, 0, size, 0)
    return rows, members
