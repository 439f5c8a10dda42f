"""Scripts as numpy rows that can be compared between ranks, and as words."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.archive import Archive
from scorep_sigclust.formats.otf2.tables import COMM_GROUP, COMM_INTER, COMM_ROW, TableRows, build_tables
from scorep_sigclust.model.arrays import Mask, Rows
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.events import EVENT_ROW, Kind
from scorep_sigclust.model.names import exact_labels
from scorep_sigclust.native import _core
from scorep_sigclust.outputs.messages.scripts import Scripts, Span

BATCH_ROWS = 1 << 13
RMA_COLLECTIVE_END, RMA_ATOMIC = 38, 48
POINT_TO_POINT = (Kind.SEND, Kind.ISEND, Kind.RECV, Kind.IRECV)
ONE_SIDED = (Kind.RMA_PUT, Kind.RMA_GET, RMA_ATOMIC)

_MESSAGE, _COLLECTIVE = "partner communicator tag bytes", "operation communicator root sent received"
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
    """Indexed by a row's kind: quicker than np.isin on short batches."""
    mask = np.zeros(256, bool)
    mask[list(kinds)] = True
    return mask


_WITH_PARTNER = kind_mask(*POINT_TO_POINT, *ONE_SIDED, Kind.PROBE)
_CALL = kind_mask(Kind.ENTER, Kind.LEAVE)


class Divergence(NamedTuple):
    """How many rows two streams share, and the next of each. None is a stream's end."""

    shared: int
    first: Any
    second: Any


def first_divergence(
    first: Iterable[Rows], second: Iterable[Rows], differs: Callable[[Rows, Rows], Mask]
) -> Divergence:
    """The streams may be cut into batches differently."""
    streams = [(batch for batch in stream if len(batch)) for stream in (first, second)]
    left, right = (next(stream, None) for stream in streams)
    shared = 0
    while left is not None and right is not None:
        count = min(len(left), len(right))
        unequal = differs(left[:count], right[:count])
        if unequal.any():
            place = int(unequal.argmax())
            return Divergence(shared + place, left[place].copy(), right[place].copy())
        shared += count
        left = left[count:] if count < len(left) else next(streams[0], None)
        right = right[count:] if count < len(right) else next(streams[1], None)
    return Divergence(shared, *(None if rest is None else rest[0].copy() for rest in (left, right)))


def _numbers_as_world(tables: TableRows) -> bool:
    """Whether every communicator but COMM_SELF has all ranks, in the world's order."""
    comms, members = np.frombuffer(tables.comms, COMM_ROW), np.frombuffer(tables.members, np.uint32)
    groups = {(row["first"][0], row["size"][0]) for row in comms[comms["kind"] == COMM_GROUP]}
    world = np.arange(tables.ranks)
    return COMM_INTER not in comms["kind"] and all(
        np.array_equal(members[first:][:size], world) for first, size in groups
    )


class Calls:
    """Reads scripts. A row's `path` is the same number in every rank, and its `time` counts the rows."""

    def __init__(self, archive: Archive, scripts: Scripts, paths: CallPaths) -> None:
        self.archive, self.scripts, self.paths = archive, scripts, paths
        rows = build_tables(archive)
        self._tables, self.peers_are_world_ranks = rows.load(), _numbers_as_world(rows)
        get = archive.definitions.get
        self.mpi_windows = {
            number: window.comm
            for number, window in archive.definitions.spaces["window"].items()
            if window.comm in archive.definitions.spaces["comm"]
            if archive.ranks.is_mpi(get("group", get("comm", window.comm).group))
        }

    def rows(self, span: Span) -> Iterator[Rows]:
        reader, resolver = _core.ScriptReader(span.rank), self._resolver(span.rank)
        numbers = array("I", [0])
        start = count_so_far = 0
        while start < span.size:
            piece = span.piece(start)
            rows = np.empty(min(BATCH_ROWS, len(piece)), EVENT_ROW)
            try:
                count, used = reader.read(piece, start + len(piece) == span.size, rows)
                rows = rows[:count]
                messages = _WITH_PARTNER[rows["kind"]].nonzero()[0]
                resolver.add_rows(resolved := rows[messages])
                self._number_paths(numbers, reader.paths(len(numbers) - 1))
            except (_core.DamageError, _core.LimitError) as error:
                raise self.scripts.damage(str(error)) from None
            rows["partner"][messages] = resolved["partner"]
            rows["path"] = np.frombuffer(numbers, np.uint32)[rows["path"]]
            rows["fields"][_CALL[rows["kind"]]] = 0  # the path says it all
            rows["time"] = np.arange(count_so_far + 1, count_so_far + count + 1)
            start, count_so_far = start + used, count_so_far + count
            yield rows

    def _resolver(self, rank: int) -> _core.Fold:
        """A fold gives message rows their partner's world rank."""
        fold = _core.Fold(self._tables, 0)
        fold.begin_rank(rank)
        fold.begin_location(0)
        return fold

    def _number_paths(self, numbers: array[int], stored: bytes) -> None:
        regions = self.archive.regions
        for parent, region, _ in np.frombuffer(stored, np.uint32).reshape(-1, 3).tolist():
            if region not in regions.index:
                raise self.scripts.damage(f"region {region} is not defined")
            numbers.append(self.paths.child(numbers[parent], regions.list[regions.index[region]]))

    def parameters(self, row: Any, rank: int) -> dict[str, str]:
        """A record's fields by name, with peers and roots as world ranks."""
        kind = int(row["kind"])
        if kind in (Kind.ENTER, Kind.LEAVE):
            return {}
        layout = _core.event_layout(kind) or ""
        names = (
            _RECORDS[kind][1].split() if kind in _RECORDS else [f"field {n + 1}" for n in range(len(layout))]
        )
        values = dict(zip(names, zip(layout, row["fields"].tolist(), strict=False), strict=True))
        scope = next((pair for pair in values.values() if pair[0] in "CW"), None)
        return {name: self._value(letter, value, scope, rank) for name, (letter, value) in values.items()}

    def _value(self, letter: str, value: int, scope: tuple[str, int] | None, rank: int) -> str:
        if letter in "CW":
            record = self.archive.definitions.spaces["comm" if letter == "C" else "window"].get(value)
            return f"{self.archive.definitions.text(record.name) if record else ''} <{value}>".strip()
        if value in (schema.UNDEFINED, schema.UNDEFINED_64):
            return "none"
        if letter not in "po" or scope is None:
            return str(value)
        message = np.zeros(1, EVENT_ROW)
        message["kind"], message["partner"] = Kind.SEND if scope[0] == "C" else Kind.RMA_PUT, -1
        message["fields"][0, :2] = (value, scope[1]) if scope[0] == "C" else (scope[1], value)
        with suppress(_core.DamageError):
            self._resolver(rank).add_rows(message)
        world = int(message["partner"][0])
        if world < 0:
            return f"{value} (not a known world rank)"
        return f"rank {world}" if letter == "o" else f"rank {world} ({world - rank:+})"

    def describe(self, row: Any, rank: int) -> str:
        if row is None:
            return "no further MPI event"
        kind, path = int(row["kind"]), self.paths.text(int(row["path"]))
        if kind in (Kind.ENTER, Kind.LEAVE):
            return f"{'calls' if kind == Kind.ENTER else 'leaves'} {path}"
        name = _RECORDS[kind][0] if kind in _RECORDS else f"OTF2 record {kind}"
        values = [f"{name} {value}" for name, value in self.parameters(row, rank).items()]
        return f"{path}: {', '.join([name, *values])}"

    def location_name(self, rank: int, index: int) -> str:
        own = self.archive.ranks.locations[rank]
        thread = self.archive.definitions.text(own[index].name)
        return f"rank {rank}" if len(own) == 1 else f"rank {rank} ({thread})"


class CallPaths:
    """Numbers call paths as signatures tell them apart: by name, file and line. Path 0 is empty."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, str, str, int], int] = {}
        self._steps: list[tuple[int, str]] = [(0, "")]
        self.polling = np.zeros(1, bool)  # per path, and longer
        self.local = np.zeros(1, bool)

    def child(self, parent: int, region: Region) -> int:
        number = self._numbers.setdefault(
            (parent, region.name, region.file, region.first_line), len(self._steps)
        )
        if number == len(self._steps):
            self._steps.append((parent, region.name))
            if number == len(self.polling):
                self.polling, self.local = (np.resize(old, 2 * number) for old in (self.polling, self.local))
            self.polling[number], self.local[number] = region.is_polling, region.is_local
        return number

    def text(self, path: int) -> str:
        labels = exact_labels(name for _, name in self._steps[1:])
        names = []
        while path:
            path, name = self._steps[path]
            names.append(labels[name])
        return " > ".join(reversed(names)) or "outside any MPI call"
