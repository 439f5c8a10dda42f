"""Give each location's script or stamps. Frames are unpacked one at a time, to scratch files."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.otf2.reduced import RUN_AGAIN
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.native import _core

PIECE_BYTES = 1 << 16


class Frame(NamedTuple):
    """The scripts of consecutive locations, as one zstd frame. A rank's are never divided."""

    locations: int
    open: Callable[[], IO[bytes]]


class Span(NamedTuple):
    """The bytes of one location in a scratch file. It is FileSpan in native/base/span.h."""

    file: int
    offset: int
    size: int
    rank: int

    def digest(self) -> bytes:
        """Return a hash of the bytes."""
        digest = hashlib.sha256()
        for start in range(0, self.size, PIECE_BYTES):
            digest.update(self.piece(start))
        return digest.digest()

    def piece(self, start: int) -> bytes:
        return os.pread(self.file, min(PIECE_BYTES, self.size - start), self.offset + start)


class Scripts:
    """The scripts, or the stamps, of all locations."""

    def __init__(
        self, path: Path, frames: Sequence[Frame], sizes: Ints, first_location: Ints, scratch: Path
    ) -> None:
        """Take the unpacked `sizes` per location, and the `first_location` per rank. Errors name `path`."""
        self.path = path
        self._frames = frames
        self._first_location = first_location
        self._offsets = np.concatenate([[0], np.cumsum(sizes.astype(np.int64))])
        self._frame_starts = np.cumsum([0, *(frame.locations for frame in frames)])
        self._scratch = scratch
        self._current = self._new_file()
        self._pinned_file = self._new_file()
        self._unpacked: int | None = None
        self._pinned: dict[int, list[Span]] = {}

    def _new_file(self) -> IO[bytes]:
        return tempfile.TemporaryFile(dir=self._scratch)

    def close(self) -> None:
        self._current.close()
        self._pinned_file.close()

    def ranks_by_frame(self) -> list[range]:
        edges = self._first_location.searchsorted(self._frame_starts).tolist()
        return [range(*pair) for pair in pairwise(edges)]

    def outline(self, span: Span) -> tuple[int, bytes]:
        """Return a script's number of items, and its shape."""
        try:
            return _core.outline(span)
        except _core.DamageError as error:
            raise self.damage(str(error)) from None

    def pin(self, ranks: Iterable[int]) -> None:
        """Copy these ranks' scripts to a file of their own, where they stay while other frames are read."""
        for rank in sorted(set(ranks) - self._pinned.keys()):
            copies = []
            for span in self.of(rank):
                copies.append(Span(self._pinned_file.fileno(), self._pinned_file.tell(), span.size, rank))
                self._pinned_file.writelines(map(span.piece, range(0, span.size, PIECE_BYTES)))
            self._pinned[rank] = copies
        self._pinned_file.flush()

    def of(self, rank: int) -> list[Span]:
        """Return a span per location. Unless the rank is pinned, they last until another is asked for."""
        if rank in self._pinned:
            return self._pinned[rank]
        first, stop = self._first_location[rank : rank + 2]
        frame = int(self._frame_starts.searchsorted(first, "right")) - 1
        if frame != self._unpacked:
            self._unpack(frame)
        offsets = (self._offsets[first : stop + 1] - self._offsets[self._frame_starts[frame]]).tolist()
        return [Span(self._current.fileno(), start, end - start, rank) for start, end in pairwise(offsets)]

    def _unpack(self, frame: int) -> None:
        """Unpack a frame into `_current`, and check its size."""
        import zstandard

        self._unpacked = None
        self._current.close()
        self._current = self._new_file()  # a forked worker shares the old one
        start, end = self._offsets[self._frame_starts[frame : frame + 2]].tolist()
        try:
            with self._frames[frame].open() as packed:
                for piece in zstandard.ZstdDecompressor().read_to_iter(packed):
                    self._current.write(piece)
                    if self._current.tell() > end - start:
                        break
        except zstandard.ZstdError as error:
            raise self.damage(str(error)) from None
        self._current.flush()
        if self._current.tell() != end - start:
            raise self.damage(f"frame {frame} of its MPI events has the wrong size")
        self._unpacked = frame

    def damage(self, cause: str) -> InputError:
        return InputError(f"{self.path}: is damaged ({cause}); {RUN_AGAIN}")
