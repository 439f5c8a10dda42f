"""Reads OTF2 traces."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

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
    from scorep_sigclust.formats.otf2.anchor import find_anchor

    return find_anchor(path)


def _read(path: Path, context: Context) -> Run:
    from scorep_sigclust.trace.reading import read_trace

    return read_trace(path, context)
