"""Keeps arrays in a scratch file, so that memory does not grow with ranks x call paths x metrics."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.model.arrays import Array, Numbers
from scorep_sigclust.records import dataclass


@dataclass(eq=False)
class Spill:
    """A file of arrays, which are read by their keys."""

    path: Path
    places: dict[Hashable, tuple[np.dtype[Any], int, int]]  # dtype, count and offset
    loaded: bytes | None = None

    @classmethod
    def write(cls, path: Path, arrays: Iterable[tuple[Hashable, Array]]) -> Spill:
        """Write arrays, each with its key, to a new file."""
        places = {}
        with path.open("wb") as file:
            for key, array in arrays:
                places[key] = array.dtype, len(array), file.tell()
                file.write(array.data)
        return cls(path, places)

    def __contains__(self, key: Hashable) -> bool:
        return key in self.places

    def __getitem__(self, key: Hashable) -> Array:
        return self.part(key, 0, self.places[key][1])

    def part(self, key: Hashable, start: int, stop: int) -> Array:
        """Return part of an array. Like a slice, it is shorter where the array ends."""
        dtype, length, offset = self.places[key]
        start = min(start, length)
        count = min(stop, length) - start
        offset += start * dtype.itemsize
        if self.loaded is not None:
            return np.frombuffer(self.loaded, dtype, count, offset)
        array = np.fromfile(self.path, dtype, count, offset=offset)
        if len(array) < count:
            raise OSError(0, "a scratch file was cut short", str(self.path))
        return array

    def load(self) -> None:
        """Read the file into memory, so that it may be deleted."""
        if self.loaded is None:
            self.loaded = self.path.read_bytes()


def narrowed(values: Numbers) -> Numbers:
    """Return whole numbers in the smallest type that holds them, and other values as they are."""
    if values.dtype.kind == "f" or not len(values) or values.min() < 0:
        return values
    return values.astype(np.min_scalar_type(int(values.max())), copy=False)
