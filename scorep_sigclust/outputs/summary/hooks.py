"""Registers the writer of clusters.json."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from scorep_sigclust.plugin import Context, Writer, hookimpl

if TYPE_CHECKING:
    from scorep_sigclust.model.result import Result


@hookimpl
def sigclust_writers() -> Iterator[Writer]:
    # Last, so that it lists the other outputs and their warnings.
    yield Writer("json", "clusters.json", _write, order=1000)


def _write(result: Result, directory: Path, context: Context) -> None:
    from scorep_sigclust.formats.summary import write_summary

    write_summary(result.summary(), directory)
