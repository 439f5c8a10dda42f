"""Open and check messages.zip, the store of all ranks' MPI events. docs/formats.md describes it."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.messages import layout
from scorep_sigclust.formats.messages.layout import STORE_NAME
from scorep_sigclust.formats.messages.scripts import Frame, Scripts
from scorep_sigclust.formats.otf2.anchor import read_anchor
from scorep_sigclust.formats.otf2.archive import MISSING, Archive, LocationFiles
from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.formats.otf2.output import ANCHOR_NAME
from scorep_sigclust.formats.otf2.reduced import RUN_AGAIN, reduced_events
from scorep_sigclust.formats.stored import Manifest, decode
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.run import LEVELS, MESSAGE_PARAMETERS
from scorep_sigclust.paths import scratch_directory

_LAST_TICK = 2**64 - 1
# What zipfile raises depends on which header a changed byte is in.
_ZIP_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    OSError,
    ValueError,
    KeyError,
    TypeError,
)


class Grid(NamedTuple):
    """The run's first and last tick, and the ticks in a cell. See native/messages/schedule.h."""

    first: int
    last: int
    step: int  # 0 if the store has no stamps


class Store:
    """An open messages.zip. Any fault in it raises one of the errors in `_ZIP_DAMAGE`.

    `archive` has the original definitions. Of the locations' files it has only the kept ranks' *.def.
    """

    def __init__(self, path: Path, members: zipfile.ZipFile, scratch: Path) -> None:
        self.path = path
        self._members = members
        self._scratch = scratch
        manifest = decode(members.read(layout.MANIFEST), Manifest, path)
        damaged_member = members.testzip()
        if damaged_member is not None:
            raise ValueError(f"{damaged_member} fails its checksum")
        self.kept: list[int] = manifest["kept"]
        self.grid = Grid(
            manifest["first_time"], manifest.get("last_time", _LAST_TICK), manifest.get("time_step", 0)
        )
        if not 0 <= self.grid.first <= self.grid.last <= _LAST_TICK:
            raise ValueError("its times are impossible")
        self.misnamed_leaves = frozenset(manifest.get("misnamed_leaves", ()))
        reduced = manifest["reduced_trace"] or {"id": None, "locations": []}
        self._reduced_id = reduced["id"]
        self._reduced_locations = dict(reduced["locations"])

        self.archive = self._unpack_definitions()
        ranks = self.archive.ranks.locations
        self.first_location = np.cumsum([0, *map(len, ranks)])
        locations = int(self.first_location[-1])
        self.location_events = self._array(layout.EVENTS, layout.COUNT_DTYPE, locations)
        label_rows = len(LEVELS) + len(MESSAGE_PARAMETERS)
        labels = self._array(layout.CLASSES, layout.LABEL_DTYPE, label_rows, len(ranks))
        self.classes = dict(zip(LEVELS, labels, strict=False))
        self.parameter_classes = dict(zip(MESSAGE_PARAMETERS, labels[len(LEVELS) :], strict=True))

        edges = np.cumsum([0, *manifest["frames"]])
        if edges[-1] != locations or 0 in manifest["frames"] or not np.isin(edges, self.first_location).all():
            raise ValueError("its scripts are not those of its locations")
        self.scripts = self._stream("script", manifest["frames"])
        self.stamps = self._stream("stamp", manifest["frames"]) if self.grid.step else None

    @property
    def time_error(self) -> float | None:
        """Return the bound on the stored times in seconds, or None if the store has no times."""
        if not self.stamps:
            return None
        seconds: float = (self.grid.step - 1) / self.archive.definitions.clock.resolution
        return seconds

    def close(self) -> None:
        self.scripts.close()
        if self.stamps:
            self.stamps.close()

    def _stream(self, stream: str, counts: list[int]) -> Scripts:
        """Return the scripts or the stamps. `counts` has the number of locations in each frame."""
        frames = []
        for number, count in enumerate(counts):
            member = self._members.getinfo(layout.frame_member(stream, number))
            frames.append(Frame(count, partial(self._open, member)))
        sizes = self._array(layout.sizes_member(stream), layout.COUNT_DTYPE, sum(counts))
        return Scripts(self.path, frames, sizes, self.first_location, self._scratch)

    def _open(self, member: zipfile.ZipInfo) -> IO[bytes]:
        """Open a member through a new handle, because forked workers would share the position of the old."""
        with zipfile.ZipFile(self.path) as members:
            return members.open(member)

    def _array(self, name: str, dtype: str, *shape: int) -> Ints:
        if self._members.getinfo(name).file_size != np.prod(shape) * np.dtype(dtype).itemsize:
            raise ValueError(f"{name} has the wrong size")
        return np.frombuffer(self._members.read(name), dtype).reshape(shape)

    def _unpack_definitions(self) -> Archive:
        """Unpack the original archive's members into the scratch directory, and open it."""
        names = [name for name in self._members.namelist() if name.startswith(layout.ORIGINAL)]
        try:
            self._members.extractall(self._scratch, names)
        except OSError as error:
            raise OSError(error.errno, error.strerror, self._scratch) from None
        try:
            return Archive(self._scratch / f"{layout.ORIGINAL}.otf2")
        except InputError as error:
            raise ValueError(getattr(error, "cause", "its definitions cannot be read")) from None

    def locations(self, rank: int) -> list[LocationFiles]:
        """Return a kept rank's files, for use with `kept_events`."""
        files = []
        for location in self.archive.ranks.locations[rank]:
            local = self.archive.files.local_definitions(location.id)
            size = os.path.getsize(local) if os.path.exists(local) else MISSING
            files.append(LocationFiles(location.id, location.type, 0, size))
        return files

    def kept_events(self) -> EventFiles:
        """Open the reduced trace's events with their original ids and times, but renumbered peers."""
        anchor = self.path.with_name(ANCHOR_NAME)
        if self._reduced_id is None:
            raise InputError(f"{anchor.parent}: has no reduced trace; run the main job again without --write")
        if read_anchor(anchor).trace_id != self._reduced_id:
            raise InputError(f"{anchor}: and {STORE_NAME} are from different jobs; {RUN_AGAIN}")
        return reduced_events(anchor, self.archive, self._reduced_locations)


def has_store(summary: dict[str, Any]) -> bool:
    return STORE_NAME in summary["files"]


def why_no_store(summary: dict[str, Any]) -> str:
    """Return the reason why a result has no messages.zip."""
    if summary["input"]["kind"] != "trace":
        return "the result was made from a profile, which has no events"
    if "second_run" in summary:
        return "the result is an estimate from a second run, where not every rank recorded in full"
    return f"the result was written without {STORE_NAME}"


@contextmanager
def open_store(directory: Path, summary: dict[str, Any], scratch: Path | None = None) -> Iterator[Store]:
    """Open a result's store, and check all of it. Parts are unpacked in `scratch` or a temporary folder."""
    path = directory / STORE_NAME
    if not has_store(summary):
        was_left_out = summary["input"]["kind"] == "trace" and "second_run" not in summary
        advice = "again without --write" if was_left_out else "on a full trace"
        raise InputError(f"{directory}: {why_no_store(summary)}; run the main job {advice}")
    with ExitStack() as stack:
        place = scratch or stack.enter_context(scratch_directory())
        try:
            file = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; {RUN_AGAIN}") from None
        try:
            store = Store(path, stack.enter_context(zipfile.ZipFile(file)), place)
        except _ZIP_DAMAGE as error:
            if getattr(error, "filename", None):  # a scratch file; the store is open already
                raise
            raise InputError(f"{path}: is damaged ({error}); {RUN_AGAIN}") from None
        stack.enter_context(closing(store))
        described = (len(store.archive.ranks), int(store.location_events.sum()), store.kept)
        if described != (summary["ranks"], summary["events"], summary["kept"]):
            raise InputError(f"{path}: and clusters.json differ in ranks, events or kept ranks; {RUN_AGAIN}")
        yield store
