"""Register the writer of the Perfetto timeline."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from scorep_sigclust.plugin import Context, Writer, hookimpl
from scorep_sigclust.readers.otf2.origin import TraceOrigin

if TYPE_CHECKING:
    from scorep_sigclust.model.result import Result

TIMELINE_NAME = "timeline.pftrace"


@hookimpl
def sigclust_writers() -> Iterator[Writer]:
    summary = f"{TIMELINE_NAME}: the kept ranks, for ui.perfetto.dev"
    yield Writer("perfetto", summary, _write, default=False, needs_trace=True, needs=(TraceOrigin,))


def _write(result: Result, directory: Path, context: Context) -> None:
    from scorep_sigclust.outputs.perfetto.timeline import write_timeline

    write_timeline(result, directory / TIMELINE_NAME, context.scratch)
