"""Build OTF2 archives from numpy rows, quickly enough for millions of events and thousands of ranks."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.anchor import Anchor
from scorep_sigclust.formats.otf2.events import write_events
from scorep_sigclust.formats.otf2.output import new_archive, write_definitions
from scorep_sigclust.formats.otf2.records import Records
from scorep_sigclust.formats.otf2.schema import UNDEFINED
from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.model.events import EVENT_ROW, Kind

TICKS_PER_SECOND = 10**9
WORLD = 0
"""The id of MPI_COMM_WORLD."""

# OTF2's numbers for the types of groups before version 1.2, and for a counter's properties.
_OLD_MPI_GROUP = 4
_OLD_MPI_LOCATIONS = 6
_PAPI = 1
_ACCUMULATED = 0
_DECIMAL = 1
_AT_EVERY_CALL = 0
_CPU_RECORDER = 2


def event_rows(events: Iterable[Sequence[int]]) -> Rows:
    """Return event rows for tuples of a time in ns, a Kind and that kind's fields."""
    rows = []
    for time, kind, *fields in events:
        padding = [0] * (6 - len(fields))
        rows.append((time, fields + padding, kind, 0, -1))
    return np.array(rows, EVENT_ROW)


def with_counters(rows: Rows, metric: int, values: Ints) -> Rows:
    """Put a Metric record before each Enter and Leave. `values` has a row of counter readings for each."""
    calls = np.isin(rows["kind"], (Kind.ENTER, Kind.LEAVE))
    count = values.shape[1]
    copies = 1 + count * calls
    result = np.repeat(rows, copies)
    places = ((np.cumsum(copies) - copies)[calls, None] + np.arange(count)).ravel()
    result["kind"][places] = Kind.METRIC
    result["fields"][places] = (metric, 0, count, schema.TYPE_UINT64, 0, 0)
    result["fields"][places, 1] = np.tile(np.arange(count), len(values))
    result["fields"][places, 4] = values.ravel()
    return result


class ArchiveBuilder:
    """Writes an MPI run with one thread per rank. Add each rank's events, then call `close()`."""

    def __init__(
        self, directory: str | os.PathLike[str], ranks: int, ranks_per_node: int = 64, drift: float = 0.0
    ) -> None:
        """Start an archive. With a `drift`, ranks get clock offsets of that slope, as from Score-P."""
        self.files = new_archive(Path(directory))
        self.anchor = Anchor(creator="scorep-sigclust testing")
        self.records: Records = defaultdict(list)
        self._ranks_per_node = ranks_per_node
        self._drift = drift
        self._events = [0] * ranks
        self._written: set[int] = set()
        self._last_time = 0
        self._known: dict[Any, int] = {}
        self._add(
            "Group",
            self.string(""),
            _OLD_MPI_LOCATIONS,
            list(range(ranks)),
            schema.COMM_LOCATIONS,
            schema.PARADIGM_MPI,
            0,
        )
        self.communicator("MPI_COMM_WORLD", range(ranks))

    def _add(self, type_name: str, *fields: Any) -> int:
        """Add a definition, given all its fields but the id, and return the id."""
        records = self.records[type_name]
        number = len(records)
        records.append(schema.record(type_name, number, *fields))
        return number

    def string(self, text: str) -> int:
        """Return the id of a string, and define it on first use."""
        if text not in self._known:
            self._known[text] = self._add("String", text)
        return self._known[text]

    def region(self, name: str, paradigm: str | None = None, role: str = "function") -> int:
        """Return the id of a region. Without a paradigm, a name that starts with `MPI_` is an MPI call."""
        if not paradigm:
            paradigm = "mpi" if name.startswith("MPI_") else "compiler"
        if (name, paradigm) not in self._known:
            text = self.string(name)
            empty = self.string("")
            kinds = (schema.ROLES.index(role), schema.PARADIGMS.index(paradigm))
            self._known[name, paradigm] = self._add("Region", text, empty, 1, empty, 0, 0, text, *kinds, 0)
        return self._known[name, paradigm]

    def communicator(self, name: str, ranks: Iterable[int]) -> int:
        """Define a communicator of these ranks, and return its id."""
        group = self._add(
            "Group", self.string(""), _OLD_MPI_GROUP, list(ranks), schema.COMM_GROUP, schema.PARADIGM_MPI, 0
        )
        return self._add("Comm", self.string(name), group, UNDEFINED, 0)

    def counters(self, *names: str) -> int:
        """Define a metric of accumulated, unsigned counters, and return its id for `with_counters`."""
        empty = self.string("")
        unit = self.string("#")
        members = [
            self._add(
                "Member", self.string(name), empty, _PAPI, _ACCUMULATED, schema.TYPE_UINT64, _DECIMAL, 0, unit
            )
            for name in names
        ]
        return self._add("MetricClass", members, _AT_EVERY_CALL, _CPU_RECORDER)

    def add_rank(self, rank: int, batches: Iterable[Rows], big_endian: bool = False) -> None:
        """Write a rank's events. `batches` are arrays of rows in time order, as from `event_rows`."""

        def noting_time(rows: Rows) -> Rows:
            if len(rows):
                self._last_time = max(self._last_time, int(rows["time"][-1]))
            return rows

        path = self.files.events(rank)
        self._events[rank] = write_events(
            path, map(noting_time, batches), self.anchor.event_chunk, big_endian
        )
        self._written.add(rank)

    def close(self) -> Path:
        """Write the definitions, and return the anchor."""
        ranks = range(len(self._events))
        span = self._last_time + 1
        shift = round(self._drift * span)
        self.records["Clock"].append(
            schema.record("Clock", TICKS_PER_SECOND, 0, span + shift, schema.UNDEFINED_64)
        )
        machine = self._add("Node", self.string("machine"), self.string("machine"), UNDEFINED)
        for rank in ranks:
            number, place = divmod(rank, self._ranks_per_node)
            if not place:
                node = self._add("Node", self.string(f"node{number + 1:02}"), self.string("node"), machine)
            process = self._add("Process", self.string(f"MPI Rank {rank}"), schema.PROCESS, node, UNDEFINED)
            self._add(
                "Location", self.string("Master thread"), schema.LOCATION_THREAD, self._events[rank], process
            )
            if rank not in self._written:
                self.add_rank(rank, [])
        written = write_definitions(self.files, self.anchor, self.records)
        offsets = [schema.record("ClockOffset", 0, 0, 0), schema.record("ClockOffset", span, shift, 0)]
        for rank in ranks:
            written.write_local(rank, (), offsets if shift else ())
        return self.files.anchor
