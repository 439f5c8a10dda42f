"""Paths as users type them, and errors that name the place that could not be written."""

from __future__ import annotations

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from scorep_sigclust.errors import SigclustError

SUMMARY_NAME = "clusters.json"
PROFILE_NAME = "profile.cubex"

# The errors that mean a lack of room, each with its remedy.
NO_ROOM = {
    errno.ENOSPC: "free space",
    errno.EDQUOT: "free some of your quota",
    errno.EFBIG: "raise the limit on file size (ulimit -f)",
}


def typed_path(text: str | os.PathLike[str]) -> Path:
    """Return a path with its tilde expanded. A shell leaves that of `--output=~/x` alone."""
    return Path(os.path.expanduser(text))


def result_directory(text: str | os.PathLike[str]) -> Path:
    """Return the directory of a result, given that directory or its clusters.json."""
    path = typed_path(text)
    return path.parent if path.name == SUMMARY_NAME and not path.is_dir() else path


@contextmanager
def writing(shown: str | Path, within: Path | None = None, choice: str = "-o") -> Iterator[None]:
    """Turn a system error into one that says that `shown` cannot be written, and to change `choice`.

    An error about a file outside the directory `within` names that file instead.
    """
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        # A copy that fails names its source first, and a write names nothing.
        name = error.filename2 or error.filename
        if within and name and not Path(os.fsdecode(name)).is_relative_to(within):
            raise SigclustError(f"{os.fsdecode(name)}: {error.strerror}") from None
        remedy = f"{NO_ROOM[error.errno]} or " if error.errno in NO_ROOM else ""
        raise SigclustError(
            f"{shown}: cannot write: {error.strerror or error}; {remedy}choose another {choice}"
        ) from None


@contextmanager
def scratch_directory(parent: Path | None = None) -> Iterator[Path]:
    """Provide a temporary directory, for a command that has no output directory to work beside."""
    choice = "--scratch" if parent else "TMPDIR"
    parent = parent or Path(tempfile.gettempdir())
    with writing(parent, choice=choice):
        parent.mkdir(parents=True, exist_ok=True)
        directory = tempfile.TemporaryDirectory(prefix="scorep-sigclust-", dir=parent)
    with writing(parent, Path(directory.name), choice), directory:
        yield Path(directory.name)


class LocalScratch(NamedTuple):
    """A job's directory that each host may have on a disk of its own.

    Only what no other process reads may go there.
    """

    path: Path

    def create(self) -> Path:
        """Make the directory unless it exists. Refuse one of another user, since it may lie in /tmp."""
        with writing(self.path.parent, choice="--scratch"):
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.path.is_symlink() or self.path.stat().st_uid != os.getuid():
            raise SigclustError(f"{self.path}: is not this user's own directory; choose another --scratch")
        return self.path

    def remove(self) -> None:
        """Delete the directory on this host, if it is there."""
        shutil.rmtree(self.path, ignore_errors=True)
