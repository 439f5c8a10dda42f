"""Compresses what messages.zip will hold of a task's locations, while they are read.

A location's *script* lists its MPI calls, and its *stamps* have their times.
"""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.readers.otf2.spill import narrowed
from scorep_sigclust.records import dataclass

STREAMS = ("script", "stamp")  # in the order of Fold.take_script
COMPRESSION_LEVEL = 1


@dataclass(frozen=True, eq=False)
class Packed:
    """One finished stream of a task."""

    path: Path  # one zstd frame
    sizes: Ints  # per location, before compression


class Packer:
    """Compresses one stream of a task into a file, which is complete once `stack` closes."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        import zstandard

        compressor = zstandard.ZstdCompressor(COMPRESSION_LEVEL, write_checksum=True)
        file = stack.enter_context(path.open("wb"))
        self._writer = stack.enter_context(compressor.stream_writer(file))
        self._path = path
        self._sizes: list[int] = []

    def begin_location(self) -> None:
        self._sizes.append(0)

    def add(self, data: bytes) -> None:
        self._sizes[-1] += len(data)
        self._writer.write(data)

    def packed(self) -> Packed:
        return Packed(self._path, narrowed(np.array(self._sizes, np.uint64)))
