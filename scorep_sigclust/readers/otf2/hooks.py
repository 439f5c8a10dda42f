"""The `otf2` plugin, which finds and reads OTF2 traces. reading.py has the steps."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from scorep_sigclust.errors import InputError
from scorep_sigclust.plugin import Context, Option, Settings, Source, hookimpl

if TYPE_CHECKING:
    from scorep_sigclust.model.run import Run


@hookimpl
def sigclust_options() -> Iterator[Option]:
    yield Option(
        "reader", "what decodes events; otf2 is the slow reference", "native", choices=("native", "otf2")
    )
    yield Option("salvage", "analyse what is whole of a damaged trace, and mark the affected ranks", False)


@hookimpl
def sigclust_sources() -> Iterator[Source]:
    yield Source("otf2", "an OTF2 archive", _find, _read, order=40)


def _find(path: Path, settings: Settings) -> Path | None:
    """Return the anchor file of the trace at `path`, or None."""
    from scorep_sigclust.formats.otf2.anchor import ORIGINAL_RANKS, find_anchor, read_anchor

    anchor = find_anchor(path)
    if anchor and (path / "profile.cubex").is_file() and ORIGINAL_RANKS in read_anchor(anchor).properties:
        return None  # a result of ours: only its profile has all ranks
    return anchor


def _read(path: Path, context: Context) -> Run:
    """Read a trace. Refuse a reduced one, and warn of an expanded one."""
    from scorep_sigclust.formats.otf2.anchor import EXPANDED, ORIGINAL_RANKS, read_anchor
    from scorep_sigclust.readers.otf2.reading import read_trace

    properties = read_anchor(path).properties
    if ORIGINAL_RANKS in properties:
        raise InputError(
            f"{path}: is the reduced trace of a scorep-sigclust result, not a run; "
            f"give the original run of {properties[ORIGINAL_RANKS]} ranks, or the result's profile.cubex"
        )
    run = _profile_instead(path, context)
    if run:
        return run
    run = read_trace(path, context)
    if EXPANDED in properties:
        run.warnings.insert(
            0,
            f"{path} is an expansion of a scorep-sigclust result, not a measurement: "
            "outside their MPI calls, ranks that were not kept have borrowed regions and counters",
        )
    return run


def _profile_instead(anchor: Path, context: Context) -> Run | None:
    """Read the profile if the trace has no event files. Experiments are often passed on without them."""
    from scorep_sigclust.formats.otf2.anchor import ArchiveFiles

    folder = Path(ArchiveFiles.beside(anchor).folder)
    if any(folder.glob("*.evt")) or "cube" not in context.registry.sources:
        return None
    source = context.registry.sources["cube"]
    profile = source.find(anchor.parent, context.settings)
    if profile is None:
        return None
    run = source.read(profile, context)
    run.warnings.insert(
        0,
        f"the event files of {anchor} are missing from {folder}, so {profile.name} was read instead; "
        "waits, iterations and the reduced trace need them",
    )
    return run
