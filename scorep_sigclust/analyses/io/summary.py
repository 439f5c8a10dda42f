"""The finding about file I/O, and the `io` block of clusters.json."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from scorep_sigclust.analyses.io.product import FileIo
from scorep_sigclust.model.changes import Scaled
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.findings import Finding, Remedy
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.thresholds import LEAST_SAVING
from scorep_sigclust.text import byte_size, name_ranks, percent, seconds, shorten

NOTABLY_UNSURE = 0.05  # of the time in file calls
MOST_CALLS = 10
BLOCK_BYTES = 4096  # the least that a file system reads or writes at once
UNSURE = "Some of the time in collective calls may be waiting for late ranks."


def io_findings(io: FileIo, run: Run) -> list[Finding]:
    if io.by_rank.sum() <= LEAST_SAVING * io.window:
        return []
    change = Scaled(io_paths(run) & run.window.paths, 0.0)
    remedy = Remedy("Doing without it, or doing it in the background,", (change,), float(io.by_rank.max()))
    text = f"File I/O: {' '.join(_sentences(io, run))}"
    return [Finding("io", io.ranks.tolist(), text, remedy, path=run.tree.path(io.calls[0].path))]


def _sentences(io: FileIo, run: Run) -> Iterator[str]:
    longest, costliest = float(io.by_rank.max()), io.calls[0]
    share = costliest.seconds / io.total_seconds
    amount = f"{percent(longest / io.window)} of the time"
    mean = percent(float(io.by_rank.mean()) / io.window)
    if mean != percent(longest / io.window):
        amount += f", against {mean} for the mean rank"
    yield (
        f"{_who_spends(io, run)} {seconds(longest)} ({amount}) on files, "
        f"{'nearly all' if share >= 0.95 else percent(share)} of it in {run.tree.name(costliest.path)}."
    )
    if io.bandwidth:
        each = " per rank" if len(io.ranks) > 1 else ""
        yield f"{volume(io)}, at {byte_size(io.bandwidth)}/s{each}."
    if (transfer := io.transfer) and transfer.request_bytes:
        call = "Its requests" if transfer is costliest else f"The requests of {run.tree.name(transfer.path)}"
        is_small = transfer.request_bytes < BLOCK_BYTES and transfer.seconds > io.total_seconds / 2
        advice = ": gather them into larger ones" if is_small else ""
        yield f"{call} average {byte_size(transfer.request_bytes)}{advice}."
    if io.files:
        yield f"The costliest file is {shorten(io.files[0].name, 60)}."
    if io.unsure > NOTABLY_UNSURE:
        yield UNSURE


def _who_spends(io: FileIo, run: Run) -> str:
    ranks = name_ranks(io.ranks.tolist())
    if len(io.ranks) == run.rank_count:
        return "a rank spends up to" if run.rank_count > 1 else "the program spends"
    return f"{ranks} alone spends" if len(io.ranks) == 1 else f"{ranks} do nearly all of it, and spend up to"


def volume(io: FileIo) -> str:
    sizes = {"written": io.bytes_written, "read": io.bytes_read}
    return " and ".join(f"{byte_size(size)} are {verb}" for verb, size in sizes.items() if size)


def io_block(io: FileIo, run: Run) -> dict[str, Any]:
    """Times are means over all ranks, and counts are sums."""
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
