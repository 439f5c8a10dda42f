"""Write messages.zip from the scripts and stamps that were compressed while the trace was read."""

from __future__ import annotations

import json
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.messages import layout
from scorep_sigclust.formats.otf2.anchor import read_anchor
from scorep_sigclust.formats.otf2.archive import MISSING
from scorep_sigclust.formats.otf2.markers import marker_file, read_markers
from scorep_sigclust.formats.otf2.output import ANCHOR_NAME
from scorep_sigclust.formats.otf2.reduced import kept_location_ids
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import LEVELS, MESSAGE_PARAMETERS
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.readers.otf2.packing import STREAMS


def write_store(result: Result, directory: Path) -> None:
    """Write messages.zip into `directory`. The reduced trace, if there is one, must be there already."""
    run = result.run
    origin = run.products[TraceOrigin]
    manifest = _manifest(result, origin, directory / ANCHOR_NAME)
    labels = [*map(run.classes.get, LEVELS), *map(run.parameter_classes.get, MESSAGE_PARAMETERS)]
    with zipfile.ZipFile(directory / layout.STORE_NAME, "w") as store:
        _add(store, layout.MANIFEST, json.dumps(manifest).encode())
        _add(store, layout.EVENTS, origin.location_events.astype(layout.COUNT_DTYPE).tobytes())
        _add(store, layout.CLASSES, np.array(labels, layout.LABEL_DTYPE).tobytes())
        _add_definitions(store, result, origin)
        for stream in STREAMS:
            _add_stream(store, origin, stream)


def _manifest(result: Result, origin: TraceOrigin, reduced_anchor: Path) -> dict[str, Any]:
    reduced_trace = None
    if reduced_anchor.exists():
        anchor = read_anchor(reduced_anchor)
        ids = kept_location_ids(origin.archive, anchor, result.kept)
        reduced_trace = {"id": anchor.trace_id, "locations": list(ids.items())}
    return {
        "format": layout.STORE_FORMAT,
        "kept": result.kept,
        "frames": [len(block.locations) for block in origin.blocks],
        "first_time": origin.first_time,
        "last_time": origin.last_time,
        "time_step": origin.time_step,
        "misnamed_leaves": sorted(set(origin.misnamed_leaves) & set(result.kept)),
        "reduced_trace": reduced_trace,
    }


def _add(store: zipfile.ZipFile, name: str, data: bytes) -> None:
    # A bare ZipInfo has a fixed date, so the same job gives the same bytes.
    store.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)


def _add_definitions(store: zipfile.ZipFile, result: Result, origin: TraceOrigin) -> None:
    """Add the input's anchor, global definitions and markers, and the kept ranks' local definitions."""
    archive = origin.archive
    _add(store, f"{layout.ORIGINAL}.otf2", archive.files.anchor.read_bytes())
    _add(store, f"{layout.ORIGINAL}.def", archive.files.definitions.read_bytes())
    with suppress(InputError):  # the reduced trace has warned of damaged markers
        if read_markers(archive):
            _add(store, f"{layout.ORIGINAL}.marker", marker_file(archive.files.anchor).read_bytes())
    for rank in result.kept:
        indices = result.run.system.locations_of(rank)
        for index, location in zip(indices, archive.location_files[rank], strict=True):
            if location.definition_bytes != MISSING and origin.location_events[index]:
                local = Path(archive.files.local_definitions(location.id))
                _add(store, f"{layout.ORIGINAL}/{location.id}.def", local.read_bytes())


def _add_stream(store: zipfile.ZipFile, origin: TraceOrigin, stream: str) -> None:
    """Add the scripts or the stamps of all locations. Their frames are compressed already."""
    frames = [block.packed[stream] for block in origin.blocks]
    sizes = b"".join(frame.sizes.astype(layout.COUNT_DTYPE).tobytes() for frame in frames)
    _add(store, layout.sizes_member(stream), sizes)
    for number, frame in enumerate(frames):
        member = zipfile.ZipInfo(layout.frame_member(stream, number))
        member.file_size = frame.path.stat().st_size  # tells zipfile whether it needs ZIP64
        with frame.path.open("rb") as source, store.open(member, "w") as target:
            shutil.copyfileobj(source, target)
