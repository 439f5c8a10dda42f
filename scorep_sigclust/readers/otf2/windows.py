"""Corrects the windows that one pass over a rank's events cannot find.

The fold sets a window as the master thread leaves MPI_Init and enters MPI_Finalize. It learns too late of
those calls on another thread, and knows nothing of the other ranks. So such a rank is read again, with its
window given.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.readers.otf2.focusing import LAST_TICK
from scorep_sigclust.readers.otf2.partial import Partial, per_rank
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import name_ranks


@dataclass(frozen=True)
class WindowCorrections:
    """The ranks that must be read again, and the warnings about their windows."""

    spans: dict[int, tuple[int, int]]  # per rank to read again: the ticks that its window is narrowed to
    warnings: list[str]


def correct_windows(partial: Partial, focus: tuple[int, int]) -> WindowCorrections:
    """Work out each rank's window from all that was read, and return those that the fold made too wide."""
    init, finalize, last_call = per_rank(partial.blocks, "mpi times").T
    first, last = per_rank(partial.blocks, "times").T
    found_start, found_end = per_rank(partial.blocks, "windows").T

    # Ranks leave MPI_Init together. So one without MPI_Finalize gets the longest window of the others.
    started = init > 0
    ended = finalize < LAST_TICK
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
    ranks = [rank for rank in np.flatnonzero(unfinished).tolist() if rank not in partial.damaged]
    if ranks:
        warnings.append(
            f"MPI_Finalize was not recorded on {name_ranks(ranks)}; "
            "the window there is taken to be at most as long as the longest of the other ranks"
        )
    return WindowCorrections(spans, warnings)


def check_clocks(partial: Partial, anchor: Path) -> None:
    """Raise an error if time stamps differ by more than signed ticks hold. The fold checks within a rank."""
    if partial.last_time - partial.first_time >= 2**63:
        first, last = per_rank(partial.blocks, "times").T
        raise InputError(
            f"{anchor}: the time stamp {last.max()} of rank {last.argmax()} is impossibly far from "
            f"the first of rank {first.argmin()}, {first.min()}; copy or record the trace again"
        )
