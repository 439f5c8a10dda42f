"""Words the finding about file I/O, and builds the `io` block of clusters.json."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from scorep_sigclust.analyses.io.product import FileIo
from scorep_sigclust.analyses.io.thresholds import BLOCK_BYTES, NEARLY_ALL, NOTABLY_UNSURE
from scorep_sigclust.model.changes import Scaled
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.findings import Finding, Remedy
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.thresholds import LEAST_SAVING
from scorep_sigclust.text import byte_size, name_ranks, percent, seconds, shorten

MOST_CALLS = 10
LONGEST_NAME = 60  # characters of a file's name
UNSURE = "Some of the time in collective calls may be waiting for late ranks."


def io_findings(io: FileIo, run: Run) -> list[Finding]:
    """Return a finding if file calls take a notable part of the window, or else none."""
    if io.by_rank.sum() <= LEAST_SAVING * io.window:
        return []
    change = Scaled(io_paths(run) & run.window.paths, 0.0)
    remedy = Remedy("Doing without it, or doing it in the background,", (change,), float(io.by_rank.max()))
    text = f"File I/O: {' '.join(_sentences(io, run))}"
    return [Finding("io", io.ranks.tolist(), text, remedy, path=run.tree.path(io.calls[0].path))]


def _sentences(io: FileIo, run: Run) -> Iterator[str]:
    """Yield who spends how long on files, how much they move in what requests, and the costliest file."""
    longest = float(io.by_rank.max())
    costliest = io.calls[0]
    share = costliest.seconds / io.total_seconds
    part = "nearly all" if share >= NEARLY_ALL else percent(share)
    amount = f"{percent(longest / io.window)} of the time"
    mean = percent(float(io.by_rank.mean()) / io.window)
    if mean != percent(longest / io.window):
        amount += f", against {mean} for the mean rank"
    yield (
        f"{_who_spends(io, run)} {seconds(longest)} ({amount}) on files, "
        f"{part} of it in {run.tree.name(costliest.path)}."
    )
    if io.bandwidth:
        each = " per rank" if len(io.ranks) > 1 else ""
        yield f"{volume(io)}, at {byte_size(io.bandwidth)}/s{each}."
    transfer = io.transfer
    if transfer and transfer.request_bytes:
        call = "Its requests" if transfer is costliest else f"The requests of {run.tree.name(transfer.path)}"
        is_small = transfer.request_bytes < BLOCK_BYTES and transfer.seconds > io.total_seconds / 2
        advice = ": gather them into larger ones" if is_small else ""
        yield f"{call} average {byte_size(transfer.request_bytes)}{advice}."
    if io.files:
        yield f"The costliest file is {shorten(io.files[0].name, LONGEST_NAME)}."
    if io.unsure > NOTABLY_UNSURE:
        yield UNSURE


def _who_spends(io: FileIo, run: Run) -> str:
    if len(io.ranks) == run.rank_count:
        return "a rank spends up to" if run.rank_count > 1 else "the program spends"
    ranks = name_ranks(io.ranks.tolist())
    if len(io.ranks) == 1:
        return f"{ranks} alone spends"
    return f"{ranks} do nearly all of it, and spend up to"


def volume(io: FileIo) -> str:
    """Say how many bytes are written and read."""
    sizes = {"written": io.bytes_written, "read": io.bytes_read}
    return " and ".join(f"{byte_size(size)} are {verb}" for verb, size in sizes.items() if size)


def io_block(io: FileIo, run: Run) -> dict[str, Any]:
    """Return the `io` block. Its times are means over all ranks, and its counts are sums."""
    calls = [
        {**vars(call), "path": run.tree.path(call.path), "seconds": call.seconds / run.rank_count}
        for call in io.calls[:MOST_CALLS]
    ]
    files = [{**vars(file), "seconds": file.seconds / run.rank_count} for file in io.files or ()]
    return {
        "seconds": io.total_seconds / run.rank_count,
        "longest": float(io.by_rank.max()),
        "ranks": io.ranks.tolist(),
        "bytes_read": io.bytes_read,
        "bytes_written": io.bytes_written,
        "bandwidth": io.bandwidth,
        "request_bytes": io.transfer.request_bytes if io.transfer else None,
        "calls": calls,
        "files": None if io.files is None else files,
    }
