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
from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.arrays import Floats
from scorep_sigclust.model.changes import Change, Predictor, Scaled, Without
from scorep_sigclust.model.events import Reading
from scorep_sigclust.model.functions import halved, hottest_function
from scorep_sigclust.model.wait_sums import Coverage, Waits
from scorep_sigclust.model.waiting import WaitKind
from scorep_sigclust.plugin import Context
from scorep_sigclust.text import seconds

MOST_SPAN_ERROR = 0.01  # of a focus on a span, by which clocks may differ
UNFOLLOWED, FOR_FILES = len(WaitKind) + 1, len(WaitKind) + 2  # as in native/replay/kinds.h


def replay_run(recorded: list[Recorded], reading: Reading, context: Context) -> Waits | None:
    """None if no rank or thread ever meets another."""
    if not any(one.streams["operations"].any() for one in recorded):
        return None
    run, tick = reading.run, 1 / reading.ticks_per_second
    replay = Replay(recorded, reading, context)
    apart = replay.alignment.clocks.apart(reading) * tick
    _check_span(reading, apart)
    # Nearly every job asks for these, and a lane more costs far less than a replay more.
    usual: list[Change] = [Without.NETWORK, halved(run, hottest_function(run))]
    blocks = replay.run(Lanes(run, reading.ticks_per_second, [[one] for one in usual]), logs_waits=True)
    known = list(zip(usual, _longest_windows(blocks, tick), strict=True))
    if apart:
        ranks = replay.recorded_ranks
        run.duration = int(replay.clocks.common(reading.spans[ranks, 1], ranks).max()) * tick

    cells = in_seconds(np.concatenate([block.cells for block in blocks]), tick)
    totals = np.concatenate([block.totals for block in blocks])
    coverage = Coverage(
        operations=int(totals["operations"].sum()),
        unmatched=int(totals["unmatched"].sum()),
        violations=int(totals["violations"].sum()),
        aligned=apart,
        unaligned=replay.alignment.unaligned * tick,
        pauses=int(replay.streams["pauses"].sum()),
        unfollowed=cells[cells["kind"] == UNFOLLOWED],
    )
    costs, logs = _files_of(replay, blocks, tick)
    windows = replay.locations["window_end"] - replay.locations["window_start"]
    return Waits(
        cells[cells["kind"] < len(WaitKind)],
        costs,
        coverage,
        _longest_windows(blocks, tick)[0] if replay.streams["mpi_operations"].any() else None,
        logs,
        cells[cells["kind"] == FOR_FILES],
        Predictor(float(windows.max()) * tick, partial(_predict, replay, known)),
        totals,
    )


def _check_span(reading: Reading, apart: float) -> None:
    """A span of time was cut out on each rank's own clock, before anybody knew that they differ."""
    focus = reading.run.focus
    if not focus or focus.region:
        return
    if apart > MOST_SPAN_ERROR * (min(focus.end or np.inf, reading.run.duration) - focus.start):
        raise UsageError(
            f"--focus: the clocks in {reading.run.path} are up to {seconds(apart)} apart, so the span from "
            f"{focus} is another part of the run on each rank; name a region instead"
        )


def _files_of(replay: Replay, blocks: Sequence[BlockResult], tick: float) -> tuple[CostFiles, WaitLogs]:
    reading, ranks = replay.reading, replay.recorded_ranks
    system = reading.run.system
    firsts = system.first_location[[own.start for own in replay.blocks]]
    logs, costs = zip(*map(replay.output_files, range(len(blocks))), strict=True)
    cost_files = [
        CostFile(path, first, np.append(0, np.cumsum(block.logs["costs"], dtype=np.int64)))
        for path, first, block in zip(costs, firsts.tolist(), blocks, strict=True)
    ]
    shifts = np.zeros(system.rank_count)
    shifts[ranks] = (replay.clocks.offsets[ranks] + reading.spans[ranks, 0].min().astype(np.int64)) * tick
    rows = np.concatenate([block.logs for block in blocks])
    return CostFiles(cost_files, tick), WaitLogs(
        logs, firsts, rows, replay.log_rows, tick, shifts, system.location_ranks
    )


def _longest_windows(blocks: Sequence[BlockResult], tick: float) -> list[float]:
    longest: Floats = np.max([block.longest for block in blocks], axis=0) * tick
    return list(map(float, longest))


def _predict(
    replay: Replay, known: list[tuple[Change, float]], versions: Sequence[Sequence[Change]]
) -> list[float]:
    """`known` has the windows after single changes that the first replay has timed."""
    run, ticks_per_second = replay.reading.run, replay.reading.ticks_per_second
    windows = {
        place: window
        for place, version in enumerate(versions)
        for change, window in known
        if len(version) == 1 and _is_same(version[0], change)
    }
    unknown = [place for place in range(len(versions)) if place not in windows]
    replayed: list[float] = []
    for batch in batches([versions[place] for place in unknown]):
        blocks = replay.run(Lanes(run, ticks_per_second, batch), logs_waits=False)
        replayed += _longest_windows(blocks, 1 / ticks_per_second)
    windows.update(zip(unknown, replayed, strict=True))
    return [windows[place] for place in range(len(versions))]


def _is_same(change: Change, usual: Change) -> bool:
    """The usual changes hold for all ranks and the whole run."""
    if not isinstance(change, Scaled) or not isinstance(usual, Scaled):
        return change is usual
    is_everywhere = change.ranks is None and change.span is None and change.last_factor is None
    return is_everywhere and change.factor == usual.factor and np.array_equal(change.paths, usual.paths)
