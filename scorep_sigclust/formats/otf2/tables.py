"""The definitions as the C core takes them, and the rows that it gives back."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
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
    [*((name, "u4") for name in ("parent", "kind", "base", "key", "event", "region")), ("value", "u8")],
)
SPAN_ROW = shared_row(
    "Span",
    [
        *(("location", "u4"), ("node", "u4"), ("start", "u8"), ("end", "u8"), ("busy", "u8")),
        *(("occupancy", "f8"), ("requests", "f8"), ("intervals", "u8")),
    ],
)
STEP_ROW = shared_row(
    "SliceStep",
    [
        *((name, "u8") for name in ("time", "row", "bytes")),
        *(("kind", "u4"), ("region", "u4"), ("partner", "i4"), ("tag", "u4")),
    ],
)
ODDITIES = (
    *("left open", "crossed", "unmatched leave", "unknown record", "unresolved peer", "flush"),
    *("recording off", "counter wrap", "counter reset", "no fork", "not a number", "misnamed leave"),
)
OUTSIDE_ROW = shared_row(
    "OutsideRow",
    [*((name, "u4") for name in ("location", "node", "column", "unused")), ("before", "u8"), ("after", "u8")],
)
RANK_ROW = shared_row(
    "RankRow",
    [
        *(("levels", "V16", (6,)), ("exchanges", "V16"), ("varies", "u8", (5,))),
        *(("first_time", "u8"), ("last_time", "u8")),
        *(("window_start", "u8"), ("window_end", "u8")),
        *(("init_leave", "u8"), ("finalize_enter", "u8"), ("last_mpi_leave", "u8")),
        *(("calls", "u8"), ("odd", "u8", (len(ODDITIES),)), ("program", "u8")),
    ],
)
POINT_ROW = shared_row(
    "Point",
    [
        *(("time", "u8"), ("item", "u8"), ("meeting", "u8"), ("order", "u4")),
        *(("kept", "?"), ("certain", "?"), ("first", "?"), ("unused", "u1")),
    ],
)
REGION_MPI, REGION_POLLING, REGION_SIGNED, REGION_INIT, REGION_FINALIZE = 1, 2, 4, 8, 16
REGION_MEETS, REGION_LOCAL = 32, 64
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
    identity = f"{region.name}\0{region.file}\0{region.first_line}"
    return hashlib.blake2b(identity.encode(), digest_size=16).digest()


def build_tables(
    archive: Archive, latency_weights: Mapping[int, tuple[float, float]] | None = None
) -> TableRows:
    """`latency_weights` has, per column, its weight in the occupancy and in the requests."""
    definitions, regions, columns = archive.definitions, archive.regions, archive.columns
    comms, members = _comm_rows(archive)
    comm_index = _places(comms)
    contexts = definitions.parents_first("context")
    context_index = _places(context.id for context in contexts)
    context_rows = [
        (regions.index[definitions.get("region", context.region).id], context_index.get(context.parent, NONE))
        for context in contexts
    ]
    sizes = np.array([len(slots) for slots in columns.slots.values()], np.int64)
    weights = latency_weights or {}
    slots = (
        (slot.column, slot.rule, slot.type, weights.get(slot.column, (0, 0)))
        for slots in columns.slots.values()
        for slot in slots
    )
    # A window without a communicator is a device's; it gets the spare last row.
    windows = {
        n: len(comms) if window.comm == NONE else comm_index[definitions.get("comm", window.comm).id]
        for n, window in definitions.spaces["window"].items()
    }
    ids = (
        regions.index,
        comm_index,
        context_index,
        _places(columns.slots),
        windows,
        columns.handles,
        columns.attributes,
        *(dict.fromkeys(definitions.spaces[space], 0) for space in ("string", "parameter")),
    )
    return TableRows(
        _region_rows(archive),
        _words([*comms.values(), (COMM_FOREIGN, 0, 0, 0, 0)]),
        _words(members),
        _words(context_rows),
        _words(np.column_stack([np.cumsum(sizes) - sizes, sizes])),
        np.fromiter(slots, SLOT_ROW).tobytes(),
        b"".join(_id_rows(kind, table) for kind, table in enumerate(ids)),
        len(archive.ranks),
        len(columns.metrics),
        archive.anchor.version >= (3, 0, 0),
    )


def _words(rows: Any) -> bytes:
    return np.array(rows, np.uint32).tobytes()


def _id_rows(kind: int, table: Mapping[int, int]) -> bytes:
    rows = np.full((len(table), 3), kind, np.uint32)
    rows[:, 1], rows[:, 2] = list(table), list(table.values())
    return rows[rows[:, 1].argsort()].tobytes()


def _places(ids: Any) -> dict[int, int]:
    return {number: place for place, number in enumerate(ids)}


def _region_rows(archive: Archive) -> bytes:
    regions = archive.regions
    # Without MPI, processes are compared on all their call paths.
    others = 0 if any(region.is_mpi for region in regions.list) else REGION_SIGNED
    rows = [
        (region_hash(region), number, _mpi_flags(region) if region.is_mpi else others | _thread_flags(region))
        for region, number in zip(regions.list, regions.first_ids, strict=True)
    ]
    return np.array(rows, REGION_ROW).tobytes()


def _thread_flags(region: Region) -> int:
    return REGION_MEETS * meets_others(region)


def _mpi_flags(region: Region) -> int:
    edge = REGION_INIT * region.is_init | REGION_FINALIZE * region.is_finalize
    return (
        REGION_MPI
        | REGION_SIGNED
        | REGION_POLLING * region.is_polling
        | REGION_LOCAL * region.is_local
        | edge
    )


def _comm_rows(archive: Archive) -> tuple[dict[int, tuple[int, ...]], list[int]]:
    definitions, ranks = archive.definitions, archive.ranks
    with_windows = {window.comm for window in definitions.spaces["window"].values()}
    members: list[int] = []
    spans: dict[int, tuple[int, int]] = {}

    def span(group: Any) -> tuple[int, int]:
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
            (first, size), (other_first, other_size) = span(group), span(definitions.get("group", comm.other))
            rows[number] = (COMM_INTER, first, other_first, size, other_size)
        else:
            first, size = span(group)
            rows[number] = (COMM_SELF if group.type == schema.COMM_SELF else COMM_GROUP, first, 0, size, 0)
    return rows, members
