"""Runs the replay of one block of ranks, in whichever process has its tapes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scorep_sigclust.analyses.waits.recorder import TAPE_PLACE
from scorep_sigclust.engine.crew import STATUS_SIZE, Crew, add_up
from scorep_sigclust.errors import SigclustError
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.wait_sums import WAIT_CELL
from scorep_sigclust.native import _core
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.paths import LocalScratch

TOTALS_ROW = shared_row(
    "ReplayTotals",
    [
        ("operations", "u8"),
        ("unmatched", "u8"),
        ("violations", "u8"),
        ("turns", "u8"),
        ("mail_bytes", "u8"),
        ("reads", "u8"),
        ("bytes_read", "u8"),
    ],
)
LOG_ROW = shared_row("LogRow", [("place", TAPE_PLACE), ("waits", "u8"), ("costs", "u8")])


class Tables(NamedTuple):
    """The rows that `_core.Replay` takes."""

    plan: bytes
    locations: bytes
    paths: bytes
    nodes: bytes
    gaps: bytes
    blocks: bytes
    groups: bytes
    members: bytes
    places: bytes
    changes: bytes


class BlockJob(NamedTuple):
    """All that a process needs to replay one block."""

    tables: Tables
    files: list[Path]
    local_scratch: LocalScratch
    sharers: Ints  # for each step of the changes that even work out, the number of locations that share it
    outputs: tuple[Path, Path] | None  # for the log and the costs, if waits are wanted


class BlockResult(NamedTuple):
    """What the replay of one block returns. Its waits and costs stay in files."""

    totals: Rows
    longest: Floats  # ticks of its longest window, per lane
    cells: Rows  # WAIT_CELL, in ticks
    logs: Rows  # per location


def replay_block(job: BlockJob, crew: Crew) -> BlockResult:
    """Replay a block, and exchange mail with the other blocks between its turns."""
    history = job.local_scratch.create() / f"replay.{crew.member}"
    log, costs = job.outputs or (Path(os.devnull), Path(os.devnull))
    files = tuple(map(os.fsencode, (*job.files, history, log)))
    with (
        _explaining_errors(job.local_scratch.path),
        history.open("wb") as history_file,
        log.open("wb") as log_file,
    ):
        replay = _core.Replay(job.tables, files, history_file.fileno(), log_file.fileno())
        if len(job.sharers):
            ticks = add_up(crew, np.frombuffer(replay.step_ticks(), np.int64))
            replay.set_step_means((ticks / job.sharers).tobytes())
        outgoing = replay.turn((), (0,) * STATUS_SIZE)
        while outgoing:
            incoming = crew.exchange(*outgoing)
            outgoing = replay.turn(*incoming)
        with costs.open("wb") as cost_file:
            replay.write_costs(cost_file.fileno())
    history.unlink()
    totals, longest, cell_bytes, logs = replay.results()
    cells = np.frombuffer(cell_bytes, WAIT_CELL)
    return BlockResult(
        totals=np.frombuffer(totals, TOTALS_ROW),
        longest=np.frombuffer(longest),
        cells=cells[np.lexsort([cells["kind"], cells["path"], cells["location"]])],
        logs=np.frombuffer(logs, LOG_ROW),
    )


@contextmanager
def _explaining_errors(scratch: Path) -> Iterator[None]:
    """Turn an error of the C core into one that names the scratch directory and says what to do."""
    try:
        yield
    except (_core.DamageError, _core.LimitError) as error:
        raise SigclustError(f"{scratch.parent}: {error}; run again, or with --disable waits") from None
