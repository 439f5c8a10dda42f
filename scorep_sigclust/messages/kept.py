"""Compares the kept ranks of a trace with a reduced trace."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.formats.otf2.archive import MISSING, Archive, LocationFiles
from scorep_sigclust.formats.otf2.events import ALL_EVENTS, EventFiles, count_events
from scorep_sigclust.formats.otf2.output import ANCHOR_NAME, WrittenDefinitions, new_archive
from scorep_sigclust.messages.calls import first_divergence
from scorep_sigclust.messages.store import RUN_AGAIN, reduced_events
from scorep_sigclust.model.definitions import Array
from scorep_sigclust.model.events import Kind
from scorep_sigclust.model.run import Run
from scorep_sigclust.native import _core
from scorep_sigclust.trace.reading import TraceOrigin
from scorep_sigclust.trace.reduction import Copier, Copy


class Mismatch(Exception):
    """Its arguments are lines of text: where, then any detail."""


def compare_kept_ranks(run: Run, kept: Sequence[int], directory: Path, scratch: Path) -> int:
    """Counts the events. Each location is copied anew, so that its peers are renumbered as in the result."""
    origin: TraceOrigin = run.origin
    original, reduced = origin.archive, Archive(directory / ANCHOR_NAME)
    renumbered = (
        not original.definitions.spaces["location"].keys() <= reduced.definitions.spaces["location"].keys()
    )
    flags = np.zeros(run.rank_count, bool)
    flags[list(kept)] = True
    copies = WrittenDefinitions(new_archive(scratch / "kept"), reduced.anchor.definition_chunk, {})
    source = EventFiles(original.files, original.anchor)
    copier = Copier(source, copies, origin.tables, flags.tobytes() if renumbered else None)
    expected, found = (reduced_events(files.anchor, original) for files in (copies.files, reduced.files))
    as_viewed = EventFiles(reduced.files, reduced.anchor, RUN_AGAIN)
    total = 0
    for rank in kept:
        for index, location in zip(run.system.locations_of(rank), original.location_files[rank], strict=True):
            events = int(origin.location_events[index])
            name = f"rank {rank}" + f" ({run.system.location_names[index]})" * (
                len(original.location_files[rank]) > 1
            )
            if location.id not in reduced.definitions.spaces["location"]:
                raise Mismatch(f"{name} is not in the reduced trace")
            copier([Copy(rank, location, events if rank in run.damaged else ALL_EVENTS)])
            # A salvaged location without events may have no local definitions that can be read.
            files = (
                location._replace(event_bytes=0)
                if events
                else LocationFiles(location.id, location.type, 0, MISSING)
            )
            # The original local definitions give the original ids; its own, the times that viewers show.
            _compare(name, expected, files, found.batches(files), _events_differ)
            _compare(
                name, expected, files, as_viewed.batches(files._replace(definition_bytes=0)), _times_differ
            )
            Path(copies.files.events(location.id)).unlink()
            total += events
    return total


def _times_differ(first: Array, second: Array) -> Array:
    differs: Array = first["time"] != second["time"]
    return differs


def _events_differ(first: Array, second: Array) -> Array:
    differs: Array = (first["kind"] != second["kind"]) | (first["fields"] != second["fields"]).any(axis=1)
    differs |= _times_differ(first, second)
    return differs


def _compare(
    name: str,
    expected: EventFiles,
    location: LocationFiles,
    found: Iterator[Array],
    differs: Callable[[Array, Array], Array],
) -> None:
    rows, ours, theirs = first_divergence(expected.batches(location), found, differs)
    if ours is None and theirs is None:
        return
    events = 0
    for batch in expected.batches(location):
        events += count_events(batch[:rows])
        rows = max(rows - len(batch), 0)
    within_metric = ours is not None and ours["kind"] == Kind.METRIC and ours["fields"][1] > 0
    where = f"{name}, event {events + (not within_metric):,}"
    raise Mismatch(where, f"input:  {_describe(ours)}", f"result: {_describe(theirs)}")


def _describe(row: Any) -> str:
    if row is None:
        return "no further event"
    kind = int(row["kind"])
    name = Kind(kind).name if kind in set(Kind) else f"OTF2 record {kind}"
    count = 5 if kind == Kind.METRIC else len(_core.event_layout(kind) or "...")
    return f"{name} {tuple(row['fields'][:count].tolist())} at tick {row['time']}"
