"""The windows that one pass over a rank's events cannot find.

The fold sets a window as the master thread leaves MPI_Init and enters MPI_Finalize. It learns too late of
those calls on another thread, and nothing of the other ranks. So such a rank is read again, with its window
given.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.readers.otf2.focusing import LAST_TICK
from scorep_sigclust.readers.otf2.partial import Block, Partial
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import name_ranks


@dataclass(frozen=True)
class WindowCorrections:
    spans: dict[int, tuple[int, int]]  # per rank to read again: the ticks that its window is narrowed to
    warnings: list[str]


def correct_windows(partial: Partial, focus: tuple[int, int]) -> WindowCorrections:
    init, finalize, last_call = _per_rank(partial.blocks, "mpi times", 3)
    first, last = _per_rank(partial.blocks, "times", 2)
    found_start, found_end = _per_rank(partial.blocks, "windows", 2)

    # Ranks leave MPI_Init together. So one without MPI_Finalize gets the longest window of the others.
    started, ended = init > 0, finalize < LAST_TICK
    whole = started & ended & (init <= finalize)
    unfinished = started & ~ended & whole.any()
    longest = (finalize - init)[whole].max(initial=0)
    assumed_end = np.maximum(init + np.minimum(longest, last - init), last_call)

    focus_start, focus_end = np.array(focus, np.uint64)
    end = np.minimum(np.where(unfinished, assumed_end, finalize), focus_end)
    start = np.minimum(np.maximum(init, focus_start), end)
    starts_early = start.clip(first, last) > found_start.clip(first, last)
    ends_late = end.clip(first, last) < found_end.clip(first, last)
    wrong = (starts_early | ends_late) & (found_start < found_end) & (init <= finalize)

    # Where the master's own MPI_Init opens the window, it goes on doing so.
    start = np.where(starts_early, start, np.minimum(focus_start, end))
    spans = {rank: (int(start[rank]), int(end[rank])) for rank in np.flatnonzero(wrong).tolist()}
    warnings = []
    if ranks := [rank for rank in np.flatnonzero(unfinished).tolist() if rank not in partial.damaged]:
        warnings.append(
            f"MPI_Finalize was not recorded on {name_ranks(ranks)}; "
            "the window there is taken to be at most as long as the longest of the other ranks"
        )
    return WindowCorrections(spans, warnings)


def check_clocks(partial: Partial, anchor: Path) -> None:
    """The fold checks time stamps within a rank. Differences between ranks must fit signed ticks too."""
    if partial.last_time - partial.first_time >= 2**63:
        first, last = _per_rank(partial.blocks, "times", 2)
        raise InputError(
            f"{anchor}: the time stamp {last.max()} of rank {last.argmax()} is impossibly far from "
            f"the first of rank {first.argmin()}, {first.min()}; copy or record the trace again"
        )


def _per_rank(blocks: Sequence[Block], name: str, width: int) -> Ints:
    return np.concatenate([block.spill[name] for block in blocks]).reshape(-1, width).T
