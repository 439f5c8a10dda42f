"""Builds the section "File I/O" of the report."""

from __future__ import annotations

from collections.abc import Iterator

from scorep_sigclust.analyses.io.product import Call, File, FileIo
from scorep_sigclust.analyses.io.summary import MOST_CALLS, UNSURE, volume
from scorep_sigclust.analyses.io.thresholds import NOTABLY_UNSURE
from scorep_sigclust.model.blocks import Block, Listing, Paragraph
from scorep_sigclust.model.run import Run
from scorep_sigclust.text import byte_size, name_ranks, percent, seconds, shorten

LONGEST_NAME = 80  # characters of a file's name


def io_section(io: FileIo, run: Run) -> Iterator[Block]:
    """Yield the totals, the costliest calls and files, and what the figures leave out."""
    yield Paragraph(_overview(io, run))
    header = [
        "Costliest file calls",
        "Share of I/O time",
        "Calls",
        "Bytes",
        "Mean request",
        "Bandwidth per rank",
    ]
    yield Listing(header, [_call_row(call, io, run) for call in io.calls[:MOST_CALLS]])
    if io.files:
        rows = [_file_row(file, io) for file in io.files]
        yield Listing(["Costliest files", "Share of I/O time", "Bytes", "Ranks"], rows)
    yield Paragraph(_notes(io, run), soft=True)


def _overview(io: FileIo, run: Run) -> str:
    text = f"A rank spends {seconds(io.total_seconds / run.rank_count)} on files on average"
    if run.rank_count > 1 and io.by_rank.any():
        text += f", and rank {io.by_rank.argmax()} the most: {seconds(io.by_rank.max())}"
    if 0 < len(io.ranks) < run.rank_count:
        text += f". Nearly all of that time is on {name_ranks(io.ranks.tolist())}"
    if io.bandwidth:
        text += f". {volume(io)}, at {byte_size(io.bandwidth)}/s per rank"
    return f"{text}."


def _notes(io: FileIo, run: Run) -> str:
    notes = ["Waiting for a late rank in a collective file call is not I/O."]
    if io.unsure > NOTABLY_UNSURE:
        notes = [f"A collective call counts with the least time that any rank spends in it. {UNSURE}"]
    if io.files:
        notes.append("Calls that record no file, such as MPI_File_sync, are missing from the files' shares.")
    elif run.kind == "profile":
        notes.append("A profile does not name the files.")
    return " ".join(notes)


def _share(own_seconds: float, io: FileIo) -> str:
    return percent(min(own_seconds / (io.total_seconds or 1), 1))


def _file_row(file: File, io: FileIo) -> list[str]:
    return [
        shorten(file.name, LONGEST_NAME),
        _share(file.seconds, io),
        byte_size(file.bytes),
        f"{file.ranks:,}",
    ]


def _call_row(call: Call, io: FileIo, run: Run) -> list[str]:
    moved = call.bytes_read + call.bytes_written
    return [
        run.tree.name(call.path),
        _share(call.seconds, io),
        f"{call.visits:,}",
        byte_size(moved) if moved else "",
        byte_size(call.request_bytes) if call.request_bytes else "",
        f"{byte_size(moved / call.seconds)}/s" if call.request_bytes and call.seconds else "",
    ]
