"""Replays a run once it has been read, and puts the blocks' results together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from scorep_sigclust.analyses.waits.block import BlockResult
from scorep_sigclust.analyses.waits.cells import CostFile, CostFiles, in_seconds
from scorep_sigclust.analyses.waits.lanes import Lanes, batches
from scorep_sigclust.analyses.waits.recorder import Recorded
from scorep_sigclust.analyses.waits.replay import Replay
from scorep_sigclust.analyses.waits.rows import WaitLogs
from scorep_sigclust.analyses.waits.thresholds import MOST_SPAN_ERROR
from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.arrays import Floats, Rows
from scorep_sigclust.model.changes import Change, Predictor, Scaled, Without
from scorep_sigclust.model.events import Reading
from scorep_sigclust.model.functions import halved, hottest_function
from scorep_sigclust.model.wait_sums import Coverage, Waits
from scorep_sigclust.model.waiting import WaitKind
from scorep_sigclust.plugin import Context
from scorep_sigclust.text import seconds

# Cells of these kinds are no waits. They are numbered as in native/replay/kinds.h.
UNFOLLOWED = len(WaitKind) + 1
FOR_FILES = len(WaitKind) + 2


def replay_run(recorded: list[Recorded], reading: Reading, context: Context) -> Waits | None:
    """Replay the run, and return its waits. Return None if no rank or thread ever meets another."""
    if not any(one.streams["operations"].any() for one in recorded):
        return None
    run = reading.run
    tick = 1 / reading.ticks_per_second
    replay = Replay(recorded, reading, context)
    apart = replay.alignment.clocks.apart(reading) * tick
    _check_span(reading, apart)

    # Nearly every job asks for these, and one more lane costs far less than one more replay.
    usual: list[Change] = [Without.NETWORK, halved(run, hottest_function(run))]
    blocks = replay.run(Lanes(run, reading.ticks_per_second, [[one] for one in usual]), logs_waits=True)
    usual_windows = _longest_windows(blocks, tick)
    known = list(zip(usual, usual_windows, strict=True))
    if apart:
        ranks = replay.recorded_ranks
        run.duration = int(replay.clocks.common(reading.spans[ranks, 1], ranks).max()) * tick

    cells = in_seconds(np.concatenate([block.cells for block in blocks]), tick)
    totals = np.concatenate([block.totals for block in blocks])
    windows = replay.locations["window_end"] - replay.locations["window_start"]
    return Waits(
        cells=cells[cells["kind"] < len(WaitKind)],
        costs=_cost_files(replay, blocks, tick),
        coverage=_coverage(replay, totals, cells, apart, tick),
        ideal_seconds=usual_windows[0] if replay.streams["mpi_operations"].any() else None,
        logs=_wait_logs(replay, blocks, tick),
        for_files=cells[cells["kind"] == FOR_FILES],
        predictor=Predictor(float(windows.max()) * tick, partial(_predict, replay, known)),
        totals=totals,
    )


def _coverage(replay: Replay, totals: Rows, cells: Rows, apart: float, tick: float) -> Coverage:
    return Coverage(
        operations=int(totals["operations"].sum()),
        unmatched=int(totals["unmatched"].sum()),
        violations=int(totals["violations"].sum()),
        aligned=apart,
        unaligned=replay.alignment.unaligned * tick,
        pauses=int(replay.streams["pauses"].sum()),
        unfollowed=cells[cells["kind"] == UNFOLLOWED],
    )


def _check_span(reading: Reading, apart: float) -> None:
    """Refuse a focus on a span if clocks differ much, since it was cut out on each rank's own clock."""
    focus = reading.run.focus
    if not focus or focus.region:
        return
    length = min(focus.end or np.inf, reading.run.duration) - focus.start
    if apart > MOST_SPAN_ERROR * length:
        raise UsageError(
            f"--focus: the clocks in {reading.run.path} are up to {seconds(apart)} apart, so the span from "
            f"{focus} is another part of the run on each rank; name a region instead"
        )


def _cost_files(replay: Replay, blocks: Sequence[BlockResult], tick: float) -> CostFiles:
    first_locations = replay.reading.run.system.first_location
    files = []
    for number, block in enumerate(blocks):
        _, path = replay.output_files(number)
        first_location = int(first_locations[replay.blocks[number].start])  # a block may have no ranks
        first_rows = np.append(0, np.cumsum(block.logs["costs"], dtype=np.int64))
        files.append(CostFile(path, first_location, first_rows))
    return CostFiles(files, tick)


def _wait_logs(replay: Replay, blocks: Sequence[BlockResult], tick: float) -> WaitLogs:
    system = replay.reading.run.system
    ranks = replay.recorded_ranks
    first_event = replay.reading.spans[ranks, 0].min().astype(np.int64)
    clock_shifts = np.zeros(system.rank_count)
    clock_shifts[ranks] = (replay.clocks.offsets[ranks] + first_event) * tick
    return WaitLogs(
        files=[replay.output_files(number)[0] for number in range(len(blocks))],
        first_locations=system.first_location[[block.start for block in replay.blocks]],
        logs=np.concatenate([block.logs for block in blocks]),
        log_rows=replay.log_rows,
        tick=tick,
        clock_shifts=clock_shifts,
        location_ranks=system.location_ranks,
    )


def _longest_windows(blocks: Sequence[BlockResult], tick: float) -> list[float]:
    """Return the seconds of the longest rank's window in each lane."""
    longest: Floats = np.max([block.longest for block in blocks], axis=0) * tick
    return list(map(float, longest))


def _predict(
    replay: Replay, known: list[tuple[Change, float]], versions: Sequence[Sequence[Change]]
) -> list[float]:
    """Return the window's length in each version of the run.

    `known` has the lengths after the single changes that the first replay has timed.
    """
    run = replay.reading.run
    ticks_per_second = replay.reading.ticks_per_second
    windows = {}
    for place, version in enumerate(versions):
        for change, window in known:
            if len(version) == 1 and _is_same(version[0], change):
                windows[place] = window
    unknown = [place for place in range(len(versions)) if place not in windows]
    replayed: list[float] = []
    for batch in batches([versions[place] for place in unknown]):
        blocks = replay.run(Lanes(run, ticks_per_second, batch), logs_waits=False)
        replayed += _longest_windows(blocks, 1 / ticks_per_second)
    windows.update(zip(unknown, replayed, strict=True))
    return [windows[place] for place in range(len(versions))]


def _is_same(change: Change, usual: Change) -> bool:
    """Tell whether a change equals a usual one, which holds for all ranks and the whole run."""
    if not isinstance(change, Scaled) or not isinstance(usual, Scaled):
        return change is usual
    is_everywhere = change.ranks is None and change.span is None and change.last_factor is None
    return is_everywhere and change.factor == usual.factor and np.array_equal(change.paths, usual.paths)
