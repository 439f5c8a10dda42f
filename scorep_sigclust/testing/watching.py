"""Watch which files Python code changes. What C libraries and other processes do is not seen."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Per audit event: the places of each changed path and of its directory descriptor among the arguments.
_CHANGES = {
    "os.mkdir": [(0, 2)],
    "os.remove": [(0, 1)],
    "os.rmdir": [(0, 1)],
    "os.rename": [(0, 2), (1, 3)],
    "os.link": [(1, 3)],
    "os.symlink": [(1, 2)],
}
_watchers: list[set[Path]] = []


@contextmanager
def changed_paths() -> Iterator[set[Path]]:
    """Yield a set, which gets every path that is written, created or removed within the block."""
    _listen()
    _watchers.append(set())
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


@functools.cache
def _listen() -> None:
    sys.addaudithook(_note)  # it cannot be removed again


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    """Record the paths that an audit event changes. Those relative to a descriptor cannot be resolved."""
    if not _watchers:
        return
    names = [arguments[path] for path, base in _CHANGES.get(event, ()) if arguments[base] in (None, -1)]
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and not isinstance(arguments[0], int):
        names.append(arguments[0])
    for name in names:
        path = Path(os.fsdecode(name)).resolve()
        if "__pycache__" not in path.parts and str(path) != os.devnull:
            _watchers[-1].add(path)
