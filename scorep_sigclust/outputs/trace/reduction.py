"""Write an OTF2 archive with every event of the kept ranks.

1. Edit a copy of the definitions: name ranks after their cluster, drop the others, and add plugins' series.
2. Write the definitions, and the files of locations that have no recorded events.
3. Copy the kept locations' events on the engine. If ranks are renumbered, so are the peers in the events.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.engine import Engine
from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.anchor import KEEPS_NUMBERING, ORIGINAL_RANKS, Anchor
from scorep_sigclust.formats.otf2.copying import Copier, Copy
from scorep_sigclust.formats.otf2.editing import Draft
from scorep_sigclust.formats.otf2.events import ALL_EVENTS, EventFiles, write_events
from scorep_sigclust.formats.otf2.markers import moved_to_stand_in, read_markers
from scorep_sigclust.formats.otf2.output import new_archive, write_definitions
from scorep_sigclust.formats.otf2.records import EMPTY_FILE
from scorep_sigclust.formats.otf2.subset import drop_ranks, reduced_location_ids
from scorep_sigclust.model.arrays import Rows
from scorep_sigclust.model.events import EVENT_ROW, Kind
from scorep_sigclust.model.result import Result
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.readers.otf2.tasks import SMALLEST_TASK_BYTES

# OTF2's numbers for the metric of a series.
_ABSOLUTE_NEXT = 0x31  # each value is a level that holds until the next
_ASYNCHRONOUS = 2
_OTHER_METRIC = 0
_DECIMAL = 1
_ABSTRACT_RECORDER = 1


def write_reduced_trace(result: Result, directory: Path, keep_numbering: bool, engine: Engine) -> None:
    """Write the archive into `directory`. With `keep_numbering`, dropped ranks stay, without events."""
    origin = result.run.products[TraceOrigin]
    archive = origin.archive
    files = new_archive(directory)
    listed = range(result.run.rank_count) if keep_numbering else result.kept
    new_ids = reduced_location_ids(archive.ranks, listed)
    copies = list(_copies(result, origin, new_ids))
    draft = Draft(archive.ranks)
    try:
        markers = read_markers(archive)
    except InputError as error:  # no event depends on them
        markers = []
        result.warnings.append(str(error))
    _describe_ranks(draft, result, origin, keep_numbering)
    stand_in = None if keep_numbering else drop_ranks(draft, archive.ranks, result.kept)
    if stand_in is not None:
        new_ids[stand_in] = len(listed)
        if markers:
            process = next(one.process for one in draft.records["Location"] if one.id == stand_in)
            markers = list(moved_to_stand_in(markers, archive, result.kept, stand_in, process))
    empty = set(new_ids.values()) - {copy.new_id for copy in copies}
    series = _add_series(draft, result, origin, new_ids)
    anchor = _anchor(archive.anchor, result, keep_numbering)
    local_bytes = max(copy.location.definition_bytes for copy in copies)
    written = write_definitions(files, anchor, draft.records, local_bytes, new_ids, markers)
    for location in empty:
        for path in (files.events(location), files.local_definitions(location)):
            Path(path).write_bytes(EMPTY_FILE)
    for location, rows in series.items():
        write_events(files.events(location), [rows], archive.anchor.event_chunk)
        written.write_local(location)

    flags = np.zeros(result.run.rank_count, bool)
    flags[result.kept] = True
    kept = None if keep_numbering or flags.all() else flags.tobytes()
    _copy_all(Copier(EventFiles(archive.files, archive.anchor), written, origin.tables, kept), copies, engine)


def _copy_all(copier: Copier, copies: list[Copy], engine: Engine) -> None:
    batches = _batches(copies)
    sizes = []
    for batch in batches:
        sizes.append(sum(max(copy.location.event_bytes, 0) for copy in batch))
    engine.reduce(copier, batches, _nothing, sizes, "writing the trace")


def _nothing(left: None, right: None) -> None:
    return None


def _copies(result: Result, origin: TraceOrigin, new_ids: dict[int, int]) -> Iterator[Copy]:
    for rank in result.kept:
        indices = result.run.system.locations_of(rank)
        for index, location in zip(indices, origin.archive.location_files[rank], strict=True):
            limit = int(origin.location_events[index]) if rank in result.run.damaged else ALL_EVENTS
            yield Copy(rank, location, limit, new_ids[location.id])


def _batches(copies: list[Copy]) -> list[list[Copy]]:
    """Group the copies into tasks that are large enough to be worth sending to a worker."""
    batches: list[list[Copy]] = []
    size = SMALLEST_TASK_BYTES
    for copy in copies:
        if size >= SMALLEST_TASK_BYTES:
            batches.append([])
            size = 0
        batches[-1].append(copy)
        size += copy.location.event_bytes
    return batches


def _describe_ranks(draft: Draft, result: Result, origin: TraceOrigin, keep_numbering: bool) -> None:
    """Name ranks after their number and cluster, and declare the events that they really have."""
    run = result.run
    ranks = origin.archive.ranks
    kept = set(result.kept)
    listed = range(run.rank_count) if keep_numbering else result.kept
    names: dict[int, str] = {}
    for rank in listed:
        notes = [f"cluster {result.labels[rank]}"]
        if rank not in kept:
            notes.append("dropped")
        if rank in run.damaged:
            notes.append("damaged")
        names.setdefault(ranks.locations[rank][0].process, f"MPI Rank {rank} ({', '.join(notes)})")
    events = {}
    for rank in result.kept:
        for index, location in zip(run.system.locations_of(rank), ranks.locations[rank], strict=True):
            events[location.id] = int(origin.location_events[index])

    def renamed(process: Any) -> Any:
        if process.id in names:
            return process._replace(name=draft.string(names[process.id]))
        return process

    def recounted(location: Any) -> Any:
        if location.id in events or keep_numbering:
            return location._replace(events=events.get(location.id, 0))
        return location

    draft.change("Process", renamed)
    draft.change("Location", recounted)


def _add_series(
    draft: Draft, result: Result, origin: TraceOrigin, new_ids: dict[int, int]
) -> dict[int, Rows]:
    """Define the plugins' series, and return the events of each new location by its id in `new_ids`.

    Each series gets a metric location in each rank, so that the recorded locations stay as they were.
    """
    archive = origin.archive
    events = {}
    first_free_thread = (max(new_ids.values()) >> 32) + 1
    for thread, series in enumerate(result.series, first_free_thread):
        name, description, unit = map(draft.string, (series.name, series.description, series.unit))
        member = draft.add(
            "Member", name, description, _OTHER_METRIC, _ABSOLUTE_NEXT, schema.TYPE_DOUBLE, _DECIMAL, 0, unit
        )
        metric = draft.add("MetricClass", [member], _ASYNCHRONOUS, _ABSTRACT_RECORDER)
        for rank, (times, values) in sorted(series.points.items()):
            if rank not in result.kept or not len(times):
                continue
            master = archive.ranks.locations[rank][0]
            location = draft.add("Location", name, schema.LOCATION_METRIC, len(times), master.process)
            # Not a metric instance, which would say whose value it is: ViTE crashes on those.
            draft.records["MetricRecorder"].append(schema.record("MetricRecorder", metric, location))
            rows = np.zeros(len(times), EVENT_ROW)
            ticks = np.rint(np.asarray(times) * archive.definitions.clock.resolution).astype(np.uint64)
            rows["time"] = ticks + np.uint64(origin.first_time)
            rows["kind"] = Kind.METRIC
            rows["fields"][:, :4] = metric, 0, 1, schema.TYPE_DOUBLE
            rows["fields"][:, 4] = np.asarray(values, np.float64).view(np.uint64)
            new_ids[location] = thread << 32 | new_ids[master.id]
            events[new_ids[location]] = rows
    return events


def _anchor(original: Anchor, result: Result, keep_numbering: bool) -> Anchor:
    """Return the reduced trace's anchor. Its id is new, but the same job always gives the same one."""
    identity = hashlib.blake2b(repr((original.trace_id, result.kept, keep_numbering)).encode(), digest_size=8)
    properties = dict(original.properties)
    if len(result.kept) < result.run.rank_count or result.run.damaged:
        properties["OTF2::MPI_COMMUNICATION_COMPLETE"] = "false"
    properties[ORIGINAL_RANKS] = str(result.run.rank_count)
    properties[KEEPS_NUMBERING] = "true" if keep_numbering else "false"
    return replace(original, properties=properties, trace_id=int.from_bytes(identity.digest(), "little"))
