"""Runs the replay of native/replay/replay.h on the files of all locations."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from scorep_sigclust.analyses.waits.cells import COST_CELL, WAIT_CELL, Cells
from scorep_sigclust.analyses.waits.clocks import Clocks, aligned_clocks
from scorep_sigclust.analyses.waits.operations import (
    OPERATIONS_NAME,
    POLLING_STYLES,
    SPENT_NAME,
    STREAM_ROW,
    Written,
    style_of,
)
from scorep_sigclust.analyses.waits.product import Coverage, Waits
from scorep_sigclust.analyses.waits.rows import WaitFile
from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.model.events import Reading
from scorep_sigclust.native import _core
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.plugin import Context
from scorep_sigclust.text import seconds

# Clocks are apart if a violation is very long, if they are common and long, or if most barriers have one.
VERY_LONG_SECONDS, LONG_SECONDS, MANY_VIOLATIONS, COMMON_SHARE = 0.1, 0.001, 8, 0.05
MOST_COSTS_IN_MEMORY = 1 << 19
MOST_SPAN_ERROR = 0.01  # of a focus on a span, by which clocks may differ
CLEAR_GAIN = 4  # an alignment must make the violations so many times shorter, or fewer

_TIMES = (
    "first_operation",
    "first_spent",
    "first_wait",
    "first_time",
    "window_start",
    "window_end",
    "offset",
)
_LOCATION_ROW = shared_row(
    "LocationRow",
    [
        *(("stream", STREAM_ROW), *((name, "u8") for name in _TIMES), ("drift", "f8"), ("init_cut", "u8")),
        *((name, "u4") for name in ("rank", "file", "first_path", "path_count")),
    ],
)
_PATH_ROW = shared_row("PathRow", [("node", "u4"), ("variant", "u4"), ("inside", "u2"), ("polls", "u2")])
_GROUP_ROW = shared_row("GroupRow", [(name, "u4") for name in ("comm", "team_rank", "first_member", "size")])
_NO_TEAM = 0xFFFFFFFF


def replay_all(files: list[Written], reading: Reading, context: Context) -> Waits | None:
    """None if no rank or thread ever meets another."""
    if not any(written.streams["operations"].any() for written in files):
        return None
    plan, clocks = _Plan(files, reading, context.scratch), Clocks.unchanged(reading)
    fit = plan.forward(clocks, strict=False)
    if fit.are_clocks_apart and (aligned := aligned_clocks(files, reading)).moves_any:
        before, fit = fit, plan.forward(aligned, strict=False)
        if fit.is_better_than(before):
            clocks = aligned
        else:
            fit = plan.forward(clocks, strict=False)
    _check_span(reading, clocks)
    # Where records are missing, a receive may have met a later send. Clamping would make a wait of that.
    if fit.has_long_violations or (fit.violations and fit.lacks_partners):
        plan.forward(clocks, strict=True)
    return plan.backward(clocks, fit)


def _check_span(reading: Reading, clocks: Clocks) -> None:
    """A span of time was cut out on each rank's own clock, before anybody knew that they differ."""
    focus = reading.run.focus
    if not focus or focus.region:
        return
    apart = clocks.apart(reading) / reading.ticks_per_second
    if apart > MOST_SPAN_ERROR * (min(focus.end or np.inf, reading.run.duration) - focus.start):
        raise UsageError(
            f"--focus: the clocks in {reading.run.path} are up to {seconds(apart)} apart, so the span from "
            f"{focus} is another part of the run on each rank; name a region instead"
        )


@dataclass(frozen=True)
class _Fit:
    """How well the operations of the ranks fit together: ReplayTotals, with its times in seconds."""

    operations: int
    unmatched: int
    lone_sends: int
    violations: int
    worst_violation: float
    meetings: int
    violated_meetings: int
    pauses: int
    ideal: float

    @property
    def lacks_partners(self) -> bool:
        """A send without its receive misleads nobody."""
        return self.unmatched > self.lone_sends

    @property
    def has_long_violations(self) -> bool:
        are_common = self.violations >= max(MANY_VIOLATIONS, COMMON_SHARE * self.operations)
        return self.worst_violation > (LONG_SECONDS if are_common else VERY_LONG_SECONDS)

    @property
    def are_clocks_apart(self) -> bool:
        is_plain = self.worst_violation > LONG_SECONDS or self.violated_meetings >= MANY_VIOLATIONS
        return (is_plain and 2 * self.violated_meetings > self.meetings) or self.has_long_violations

    def is_better_than(self, other: _Fit) -> bool:
        return (
            CLEAR_GAIN * self.worst_violation < other.worst_violation
            or CLEAR_GAIN * self.violations < other.violations
        )


_TOTALS_ROW = shared_row("ReplayTotals", [(field.name, "u8") for field in fields(_Fit)])


class _Plan:
    """The replay's tables. `backward` continues the latest `forward`."""

    def __init__(self, files: Sequence[Written], reading: Reading, scratch: Path) -> None:
        self._files, self._reading = files, reading
        self._waits, self._log = scratch / "waits", scratch / "waits.log"
        system = reading.run.system
        self._masters = system.first_location[:-1]
        self._locations = np.zeros(system.location_count, _LOCATION_ROW)
        self._paths = self._place_files()
        self._groups, self._members = self._list_groups()
        rows, ranks = self._locations, system.location_ranks
        rows["rank"], rows["first_time"] = ranks, reading.spans[ranks, 0]
        rows["window_start"], rows["window_end"] = reading.windows[ranks].T
        rows["first_wait"] = _starts(rows["stream"]["most_waits"])

    def _place_files(self) -> Rows:
        """Gives the _PATH_ROW of all files. Those whose paths are numbered alike share theirs."""
        rows, run = self._locations, self._reading.run
        firsts: dict[bytes, int] = {}
        parts, count = [], 0
        for number, written in enumerate(self._files):
            nodes = self._reading.paths_of(int(run.system.location_ranks[written.locations[0]]))
            if firsts.setdefault(nodes.tobytes(), count) == count:
                parts.append(nodes)
                count += len(nodes)
            own = written.locations
            rows["stream"][own], rows["file"][own] = written.streams, number
            rows["first_operation"][own] = _starts(written.streams["operations"])
            rows["first_spent"][own] = _starts(written.streams["spent"])
            rows["first_path"][own], rows["path_count"][own] = firsts[nodes.tobytes()], len(nodes)
        paths = np.zeros(count, _PATH_ROW)
        paths["node"] = nodes = np.concatenate(parts)
        paths["variant"], paths["inside"] = run.tree.first_variants[nodes], run.window.paths[nodes]
        paths["polls"] = run.tree.where(lambda region: style_of(region) in POLLING_STYLES)[nodes]
        return paths

    def _list_groups(self) -> tuple[Rows, Ints]:
        comms = np.unique(np.concatenate([written.communicators for written in self._files]))
        groups = [(comm, _NO_TEAM, self._reading.members_of(comm)) for comm in comms.tolist()]
        teams: dict[tuple[int, int], list[int]] = {}
        for written in self._files:
            for location, comm in written.teams.tolist():
                teams.setdefault((comm, int(self._reading.run.system.location_ranks[location])), []).append(
                    location
                )
        groups += [(comm, rank, np.array(locations)) for (comm, rank), locations in teams.items()]
        groups = [group for group in groups if len(group[2]) > 1]
        rows = np.array([(comm, rank, 0, len(members)) for comm, rank, members in groups], _GROUP_ROW)
        rows["first_member"] = _starts(rows["size"])
        return rows, np.concatenate([np.empty(0), *(members for _, _, members in groups)]).astype(np.uint32)

    def forward(self, clocks: Clocks, strict: bool) -> _Fit:
        rows, run = self._locations, self._reading.run
        rows["offset"], rows["drift"] = clocks.offsets[rows["rank"]], clocks.drifts[rows["rank"]]
        streams = rows["stream"][self._masters]
        if (has_init := streams["init_leave"] > 0).any():
            enters, leaves = clocks.common(streams["init_enter"]), clocks.common(streams["init_leave"])
            over = np.minimum(max(enters[has_init].max(), leaves[has_init].min()), leaves)
            rows["init_cut"][self._masters] = (over - enters) * has_init
        ends = clocks.common(
            np.where(streams["final_enter"], streams["final_enter"], self._reading.spans[:, 1])
        )
        takes_part = np.add.reduceat(rows["stream"]["operations"], self._masters) > 0
        last = int(self._masters[takes_part][ends[takes_part].argmax()])
        tables = rows.tobytes(), self._paths.tobytes(), self._members.tobytes()
        self._replay = replay = _core.Replay(*tables, run.rank_count, len(run.tree), last, strict)
        for written in self._files:
            operations, spent = (
                os.fsencode(written.directory / name) for name in (OPERATIONS_NAME, SPENT_NAME)
            )
            streams = written.streams
            replay.add_files(operations, int(streams["operations"].sum()), spent, int(streams["spent"].sum()))
        totals, counts = replay.forward(
            self._groups.tobytes(), os.fsencode(self._waits), os.fsencode(self._log)
        )
        named = dict(
            zip(_TOTALS_ROW.names or (), np.frombuffer(totals, _TOTALS_ROW)[0].tolist(), strict=True)
        )
        for name in ("worst_violation", "ideal"):
            named[name] /= self._reading.ticks_per_second
        self._fit, self._counts = _Fit(**named), np.frombuffer(counts, np.uint32)
        return self._fit

    def _cells(self, tick: float) -> tuple[Rows, Cells]:
        costs = Cells()
        while True:
            part, waits = self._replay.backward(MOST_COSTS_IN_MEMORY)
            if waits is not None:
                break
            costs.spill(_in_seconds(part, COST_CELL, tick), self._log.parent, len(self._locations))
        del self._replay
        self._log.unlink()
        costs.last = _in_seconds(part, COST_CELL, tick)
        return _in_seconds(waits, WAIT_CELL, tick), costs

    def backward(self, clocks: Clocks, lenient: _Fit) -> Waits:
        """Only a replay that is not strict counts violations."""
        reading, fit, rows = self._reading, self._fit, self._locations
        run, tick = reading.run, 1 / reading.ticks_per_second
        waits, costs = self._cells(tick)
        recorded = np.flatnonzero(np.asarray(run.rank_events))
        own = reading.spans[recorded].astype(np.int64).T
        common, shifts = clocks.common(own, recorded), np.zeros(run.rank_count)
        shifts[recorded] = (clocks.offsets[recorded] + own.min() - common.min()) * tick
        if aligned := clocks.apart(reading) * tick:
            run.duration = int(np.ptp(common)) * tick
        unaligned = lenient.worst_violation * (lenient.has_long_violations and not lenient.lacks_partners)
        has_ideal = rows["stream"]["mpi_operations"].any() and not (
            fit.pauses or fit.unmatched or run.incomplete
        )
        places = rows[["first_wait", "first_path"]].astype([("first_wait", "i8"), ("first_path", "i8")])
        return Waits(
            waits,
            costs,
            Coverage(fit.operations, fit.unmatched, lenient.violations, aligned, unaligned),
            fit.ideal if has_ideal else None,
            WaitFile(
                self._waits, self._counts, places, self._paths["node"].copy(), int(own.min()), tick, shifts
            ),
        )


def _starts(sizes: Ints) -> Ints:
    starts: Ints = np.cumsum(sizes) - sizes
    return starts


def _in_seconds(data: bytes, row: np.dtype[np.void], tick: float) -> Rows:
    cells = np.frombuffer(data, row)
    cells = cells.take(np.argsort(cells["location"], kind="stable"))
    for name in row.names or ():
        if row[name].kind == "f":
            cells[name] *= tick
    return cells
