"""Read scripts as numpy rows that can be compared between ranks, and describe those rows in words."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from scorep_sigclust.formats.messages.scripts import Scripts, Span
from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.archive import Archive
from scorep_sigclust.formats.otf2.tables import COMM_GROUP, COMM_INTER, COMM_ROW, TableRows, build_tables
from scorep_sigclust.model.arrays import Mask, Rows
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.events import EVENT_ROW, Kind
from scorep_sigclust.model.names import exact_labels
from scorep_sigclust.native import _core

BATCH_ROWS = 1 << 13
RMA_COLLECTIVE_END = 38
RMA_ATOMIC = 48
POINT_TO_POINT = (Kind.SEND, Kind.ISEND, Kind.RECV, Kind.IRECV)
ONE_SIDED = (Kind.RMA_PUT, Kind.RMA_GET, RMA_ATOMIC)

_MESSAGE = "partner communicator tag bytes"
_COLLECTIVE = "operation communicator root sent received"
# Each kind of record with its name, and the names of its fields.
_RECORDS: dict[int, tuple[str, str]] = {
    Kind.SEND: ("send", _MESSAGE),
    Kind.ISEND: ("non-blocking send", f"{_MESSAGE} request"),
    Kind.ISEND_COMPLETE: ("send completed", "request"),
    Kind.IRECV_REQUEST: ("receive posted", "request"),
    Kind.RECV: ("receive", _MESSAGE),
    Kind.IRECV: ("receive completed", f"{_MESSAGE} request"),
    Kind.REQUEST_TEST: ("request tested", "request"),
    Kind.REQUEST_CANCELLED: ("request cancelled", "request"),
    Kind.COLLECTIVE_BEGIN: ("collective begins", ""),
    Kind.COLLECTIVE_END: ("collective", _COLLECTIVE),
    Kind.COLLECTIVE_REQUEST: ("collective posted", "request"),
    Kind.COLLECTIVE_COMPLETE: ("collective completed", f"{_COLLECTIVE} request"),
    Kind.PROBE: ("probe", "partner communicator tag message"),
    Kind.MRECV: ("matched receive", "message bytes"),
    Kind.IMRECV_REQUEST: ("matched receive posted", "message request"),
    Kind.IMRECV: ("matched receive completed", "request bytes"),
    Kind.RMA_PUT: ("put", "window partner bytes request"),
    Kind.RMA_GET: ("get", "window partner bytes request"),
    RMA_ATOMIC: ("atomic access", "window partner operation sent received request"),
    RMA_COLLECTIVE_END: ("window collective", "operation synchronisation window root sent received"),
}


def kind_mask(*kinds: int) -> Mask:
    """Return a mask to index with rows' kinds. That is quicker than np.isin on short batches."""
    mask = np.zeros(256, bool)
    mask[list(kinds)] = True
    return mask


_WITH_PARTNER = kind_mask(*POINT_TO_POINT, *ONE_SIDED, Kind.PROBE)
_CALL = kind_mask(Kind.ENTER, Kind.LEAVE)


class Divergence(NamedTuple):
    """How many rows two streams share, and the next row of each, which is None at its end."""

    shared: int
    first: Any
    second: Any

    @property
    def found(self) -> bool:
        """Tell whether the streams differ at all."""
        return self.first is not None or self.second is not None


def first_divergence(
    first: Iterable[Rows], second: Iterable[Rows], differs: Callable[[Rows, Rows], Mask]
) -> Divergence:
    """Compare two streams row by row with `differs`. They may be cut into batches differently."""
    left_batches = filter(len, first)
    right_batches = filter(len, second)
    left = next(left_batches, None)
    right = next(right_batches, None)
    shared = 0
    while left is not None and right is not None:
        count = min(len(left), len(right))
        unequal = differs(left[:count], right[:count])
        if unequal.any():
            place = int(unequal.argmax())
            return Divergence(shared + place, left[place].copy(), right[place].copy())
        shared += count
        left = left[count:] if count < len(left) else next(left_batches, None)
        right = right[count:] if count < len(right) else next(right_batches, None)
    return Divergence(shared, _first_row(left), _first_row(right))


def _first_row(rows: Rows | None) -> Any:
    return None if rows is None else rows[0].copy()


def _numbers_as_world(tables: TableRows) -> bool:
    """Tell whether every communicator but COMM_SELF has all ranks, in the world's order."""
    comms = np.frombuffer(tables.comms, COMM_ROW)
    if COMM_INTER in comms["kind"]:
        return False
    members = np.frombuffer(tables.members, np.uint32)
    groups = {(row["first"][0], row["size"][0]) for row in comms[comms["kind"] == COMM_GROUP]}
    world = np.arange(tables.ranks)
    return all(np.array_equal(members[first:][:size], world) for first, size in groups)


class Calls:
    """Reads scripts. A row's `path` is the same number in every rank, and its `time` counts the rows."""

    def __init__(self, archive: Archive, scripts: Scripts, paths: CallPaths) -> None:
        self.archive = archive
        self.scripts = scripts
        self.paths = paths
        rows = build_tables(archive)
        self._tables = rows.load()
        self.peers_are_world_ranks = _numbers_as_world(rows)
        self.mpi_windows: dict[int, int] = {}  # the communicator of each of MPI's windows
        definitions = archive.definitions
        for number, window in definitions.spaces["window"].items():
            comm = definitions.spaces["comm"].get(window.comm)
            if comm is not None and archive.ranks.is_mpi(definitions.get("group", comm.group)):
                self.mpi_windows[number] = window.comm

    def rows(self, span: Span) -> Iterator[Rows]:
        """Yield a location's script in batches, with partners as world ranks."""
        reader = _core.ScriptReader(span.rank)
        resolver = self._resolver(span.rank)
        numbers = array("I", [0])  # the number in `paths` of each of the script's call paths
        start = 0
        count_so_far = 0
        while start < span.size:
            piece = span.piece(start)
            rows = np.empty(min(BATCH_ROWS, len(piece)), EVENT_ROW)
            try:
                count, used = reader.read(piece, start + len(piece) == span.size, rows)
                rows = rows[:count]
                messages = _WITH_PARTNER[rows["kind"]].nonzero()[0]
                resolved = rows[messages]
                resolver.add_rows(resolved)
                self._number_paths(numbers, reader.paths(len(numbers) - 1))
            except (_core.DamageError, _core.LimitError) as error:
                raise self.scripts.damage(str(error)) from None
            rows["partner"][messages] = resolved["partner"]
            rows["path"] = np.frombuffer(numbers, np.uint32)[rows["path"]]
            rows["fields"][_CALL[rows["kind"]]] = 0  # the path says it all
            rows["time"] = np.arange(count_so_far + 1, count_so_far + count + 1)
            start += used
            count_so_far += count
            yield rows

    def _resolver(self, rank: int) -> _core.Fold:
        """Return an object whose `add_rows` sets the partner of message rows to its world rank."""
        fold = _core.Fold(self._tables, 0)
        fold.begin_rank(rank)
        fold.begin_location(0)
        return fold

    def _number_paths(self, numbers: array[int], stored: bytes) -> None:
        """Append to `numbers` the shared number of each call path that the script has newly defined."""
        regions = self.archive.regions
        for parent, region, _ in np.frombuffer(stored, np.uint32).reshape(-1, 3).tolist():
            if region not in regions.index:
                raise self.scripts.damage(f"region {region} is not defined")
            numbers.append(self.paths.child(numbers[parent], regions.list[regions.index[region]]))

    def parameters(self, row: Any, rank: int) -> dict[str, str]:
        """Return a record's fields as text by name, with peers and roots as world ranks."""
        kind = int(row["kind"])
        if kind in (Kind.ENTER, Kind.LEAVE):
            return {}
        layout = _core.event_layout(kind) or ""
        if kind in _RECORDS:
            names = _RECORDS[kind][1].split()
        else:
            names = [f"field {number + 1}" for number in range(len(layout))]
        fields = list(zip(layout, row["fields"].tolist(), strict=False))
        scope = next((field for field in fields if field[0] in "CW"), None)
        texts = [self._value(letter, value, scope, rank) for letter, value in fields]
        return dict(zip(names, texts, strict=True))

    def _value(self, letter: str, value: int, scope: tuple[str, int] | None, rank: int) -> str:
        """Return one field as text.

        Its `letter` is C for a communicator, W for a window, p for a peer and o for a root.
        `scope` is the letter and value of the record's communicator or window.
        """
        if letter in "CW":
            space = "comm" if letter == "C" else "window"
            record = self.archive.definitions.spaces[space].get(value)
            name = self.archive.definitions.text(record.name) if record else ""
            return f"{name} <{value}>".strip()
        if value in (schema.UNDEFINED, schema.UNDEFINED_64):
            return "none"
        if letter not in "po" or scope is None:
            return str(value)
        world = self._world_rank(value, scope, rank)
        if world < 0:
            return f"{value} (not a known world rank)"
        if letter == "o":
            return f"rank {world}"
        return f"rank {world} ({world - rank:+})"

    def _world_rank(self, peer: int, scope: tuple[str, int], rank: int) -> int:
        """Return a peer's world rank, or -1. The core finds it for a message that is made up here."""
        letter, scope_id = scope
        message = np.zeros(1, EVENT_ROW)
        message["partner"] = -1
        if letter == "C":
            message["kind"] = Kind.SEND
            message["fields"][0, :2] = (peer, scope_id)
        else:
            message["kind"] = Kind.RMA_PUT
            message["fields"][0, :2] = (scope_id, peer)
        with suppress(_core.DamageError):
            self._resolver(rank).add_rows(message)
        return int(message["partner"][0])

    def describe(self, row: Any, rank: int) -> str:
        """Return a row in words. None stands for the end of the script."""
        if row is None:
            return "no further MPI event"
        kind = int(row["kind"])
        path = self.paths.text(int(row["path"]))
        if kind == Kind.ENTER:
            return f"calls {path}"
        if kind == Kind.LEAVE:
            return f"leaves {path}"
        parts = [_RECORDS[kind][0] if kind in _RECORDS else f"OTF2 record {kind}"]
        for name, value in self.parameters(row, rank).items():
            parts.append(f"{name} {value}")
        return f"{path}: {', '.join(parts)}"

    def location_name(self, rank: int, index: int) -> str:
        """Return "rank N", with the thread's name if the rank has several locations."""
        locations = self.archive.ranks.locations[rank]
        if len(locations) == 1:
            return f"rank {rank}"
        return f"rank {rank} ({self.archive.definitions.text(locations[index].name)})"


class CallPaths:
    """Numbers call paths as signatures tell them apart: by name, file and line. Path 0 is empty."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, str, str, int], int] = {}
        self._steps: list[tuple[int, str]] = [(0, "")]
        # Whether each path ends in a polling call, or in a local one. The arrays have room to spare.
        self.polling = np.zeros(1, bool)
        self.local = np.zeros(1, bool)

    def child(self, parent: int, region: Region) -> int:
        """Return the number of the path on which `parent` calls `region`. Add it if it is new."""
        key = (parent, region.name, region.file, region.first_line)
        number = self._numbers.setdefault(key, len(self._steps))
        if number == len(self._steps):
            self._steps.append((parent, region.name))
            if number == len(self.polling):
                self.polling = np.resize(self.polling, 2 * number)
                self.local = np.resize(self.local, 2 * number)
            self.polling[number] = region.is_polling
            self.local[number] = region.is_local
        return number

    def text(self, path: int) -> str:
        """Return a path as "main > solve > MPI_Send"."""
        labels = exact_labels(name for _, name in self._steps[1:])
        names = []
        while path:
            path, name = self._steps[path]
            names.append(labels[name])
        return " > ".join(reversed(names)) or "outside any MPI call"
