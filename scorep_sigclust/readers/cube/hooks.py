"""Register CUBE profiles as a source."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from scorep_sigclust.errors import InputError
from scorep_sigclust.plugin import Context, Settings, Source, hookimpl
from scorep_sigclust.readers.cube import CLASSES_FILE

if TYPE_CHECKING:
    from scorep_sigclust.model.run import Run

SUFFIXES = (".cubex", ".cube", ".cube.gz")
SCOREP_NAME = "profile.cubex"
# All of one run, the nearest to Score-P's profile first.
SCALASCA_NAMES = ("summary.cubex", "scout.cubex", "trace.cubex")


@hookimpl
def sigclust_sources() -> Iterator[Source]:
    # After OTF2: a trace gives all that the profile beside it does, and more.
    yield Source("cube", "a CUBE profile", find_profile, _read, order=60)


def find_profile(path: Path, settings: Settings) -> Path | None:
    """Return the profile that a user means by a file or directory, or None if there is none."""
    if not path.is_dir():
        return path if path.name.lower().endswith(SUFFIXES) else None
    names = sorted(entry.name for entry in path.iterdir() if _is_profile(entry))
    if SCOREP_NAME in names:  # the others, such as Scalasca's summary.cubex, are made from it
        return path / SCOREP_NAME
    if names and set(names) <= set(SCALASCA_NAMES):
        return path / min(names, key=SCALASCA_NAMES.index)
    if len(names) > 1:
        raise InputError(f"{path}: holds several profiles ({', '.join(names)}); name one")
    if not names and (path / CLASSES_FILE).exists():
        raise InputError(
            f"{path}: holds the substrate's classes but no profile; "
            "list them with `scorep-sigclust substrate show`, or run again with SCOREP_ENABLE_PROFILING=true"
        )
    return path / names[0] if names else None


def _is_profile(entry: Path) -> bool:
    return entry.name.lower().endswith(SUFFIXES) and not entry.name.startswith(".") and not entry.is_dir()


def _read(path: Path, context: Context) -> Run:
    from scorep_sigclust.readers.cube.reading import read_profile

    return read_profile(path)
