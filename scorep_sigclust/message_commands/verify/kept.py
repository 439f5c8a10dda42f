"""Compare the kept ranks of a trace with a reduced trace.

Each location is copied anew, so that its peers are renumbered as in the result. If the copy has the same
bytes as the result's file, that is enough. Otherwise both are decoded, to find the first event that differs.
"""

from __future__ import annotations

import filecmp
import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.engine import Engine
from scorep_sigclust.formats.otf2.anchor import LARGEST_CHUNK, ArchiveFiles
from scorep_sigclust.formats.otf2.archive import MISSING, Archive, LocationFiles
from scorep_sigclust.formats.otf2.copying import Copier, Copy
from scorep_sigclust.formats.otf2.events import ALL_EVENTS, EventFiles, count_events
from scorep_sigclust.formats.otf2.output import ANCHOR_NAME, WrittenDefinitions, new_archive
from scorep_sigclust.formats.otf2.records import read_records
from scorep_sigclust.formats.otf2.reduced import (
    RUN_AGAIN,
    keeps_numbering,
    kept_location_ids,
    reduced_events,
)
from scorep_sigclust.formats.otf2.schema import LOCAL_RECORD_TYPES
from scorep_sigclust.message_commands.calls import first_divergence
from scorep_sigclust.message_commands.verify.mismatch import Mismatch
from scorep_sigclust.model.arrays import Mask, Rows
from scorep_sigclust.model.events import Kind
from scorep_sigclust.model.run import Run
from scorep_sigclust.native import _core
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.readers.otf2.tasks import rank_bytes


def compare_kept_ranks(run: Run, kept: Sequence[int], directory: Path, scratch: Path, engine: Engine) -> int:
    """Compare the kept ranks' events, and return their number. Raise Mismatch at the first difference."""
    origin = run.products[TraceOrigin]
    original = origin.archive
    reduced = Archive(directory / ANCHOR_NAME)
    ids = kept_location_ids(original, reduced.anchor, kept)
    flags = np.zeros(run.rank_count, bool)
    flags[list(kept)] = True
    renumbering = None if keeps_numbering(reduced.anchor) or flags.all() else flags.tobytes()
    copies = WrittenDefinitions(new_archive(scratch / "kept"), LARGEST_CHUNK, {})
    copier = Copier(EventFiles(original.files, original.anchor), copies, origin.tables, renumbering)
    expected = reduced_events(copies.files.anchor, original, ids)
    # The original local definitions give the original ids. Its own give the times that viewers show.
    with_original_ids = reduced_events(reduced.files.anchor, original, ids)
    as_viewed = EventFiles(reduced.files, reduced.anchor, RUN_AGAIN)

    def compare(rank: int) -> int:
        locations = original.location_files[rank]
        total = 0
        for index, location in zip(run.system.locations_of(rank), locations, strict=True):
            events = int(origin.location_events[index])
            new_id = ids[location.id]
            name = f"rank {rank}"
            if len(locations) > 1:
                name += f" ({run.system.location_names[index]})"
            if new_id not in reduced.definitions.spaces["location"]:
                raise Mismatch(f"{name} is not in the reduced trace")
            limit = events if rank in run.damaged else ALL_EVENTS
            copier([Copy(rank, location, limit, new_id)])
            # Of a salvaged location without events, the local definitions may be what is damaged.
            definition_bytes = location.definition_bytes if events else MISSING
            files = location._replace(event_bytes=0, definition_bytes=definition_bytes)
            if not _is_same_file(copies, reduced, new_id):
                _compare(name, expected, files, with_original_ids.batches(files), _events_differ)
                viewed = as_viewed.batches(LocationFiles(new_id, 0, 0, 0))
                _compare(name, expected, files, viewed, _times_differ)
            Path(copies.files.events(new_id)).unlink()
            total += events
        return total

    sizes = [rank_bytes(original.location_files[rank]) for rank in kept]
    total = int(engine.reduce(compare, kept, operator.add, sizes, "checking the kept ranks"))
    _compare_definitions(original, reduced)
    return total


def _compare_definitions(original: Archive, reduced: Archive) -> None:
    """Compare the definitions that give the events their meaning. Their ids may have changed."""
    if original.definitions.clock.resolution != reduced.definitions.clock.resolution:
        raise Mismatch("the reduced trace has another clock resolution")
    for given, found in zip_longest(original.regions.list, reduced.regions.list):
        if given != found:
            raise Mismatch(
                "the reduced trace defines a region differently", f"input:  {given}", f"result: {found}"
            )


def _is_same_file(copies: WrittenDefinitions, reduced: Archive, location: int) -> bool:
    """Tell whether a location's copy has the same bytes and clock offsets as in the reduced trace."""

    def offsets(files: ArchiveFiles, chunk_size: int) -> Any:
        return read_records(files.local_definitions(location), chunk_size, LOCAL_RECORD_TYPES)["ClockOffset"]

    stored = reduced.files.events(location)
    if not Path(stored).is_file() or not filecmp.cmp(copies.files.events(location), stored, shallow=False):
        return False
    expected = offsets(copies.files, copies.chunk_size)
    return bool(expected == offsets(reduced.files, reduced.anchor.definition_chunk))


def _times_differ(first: Rows, second: Rows) -> Mask:
    differs: Mask = first["time"] != second["time"]
    return differs


def _events_differ(first: Rows, second: Rows) -> Mask:
    differs: Mask = (first["kind"] != second["kind"]) | (first["fields"] != second["fields"]).any(axis=1)
    differs |= _times_differ(first, second)
    return differs


def _compare(
    name: str,
    expected: EventFiles,
    location: LocationFiles,
    found: Iterator[Rows],
    differs: Callable[[Rows, Rows], Mask],
) -> None:
    """Raise Mismatch at the first row of `found` that differs, and name its event by number."""
    rows, ours, theirs = first_divergence(expected.batches(location), found, differs)
    if ours is None and theirs is None:
        return
    events = 0
    for batch in expected.batches(location):
        events += count_events(batch[:rows])
        rows = max(rows - len(batch), 0)
    within_metric = ours is not None and ours["kind"] == Kind.METRIC and ours["fields"][1] > 0
    if not within_metric:  # otherwise the event's first row has been counted
        events += 1
    where = f"{name}, event {events:,}"
    raise Mismatch(where, f"input:  {_describe(ours)}", f"result: {_describe(theirs)}")


def _describe(row: Any) -> str:
    if row is None:
        return "no further event"
    kind = int(row["kind"])
    name = Kind(kind).name if kind in set(Kind) else f"OTF2 record {kind}"
    count = 5 if kind == Kind.METRIC else len(_core.event_layout(kind) or "...")
    return f"{name} {tuple(row['fields'][:count].tolist())} at tick {row['time']}"
