"""Register the writer of the reduced trace, and its option."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from scorep_sigclust.plugin import Context, Option, Writer, hookimpl
from scorep_sigclust.readers.otf2.origin import TraceOrigin

if TYPE_CHECKING:
    from scorep_sigclust.model.result import Result


@hookimpl
def sigclust_options() -> Iterator[Option]:
    yield Option("keep_numbering", "the reduced trace keeps the original rank numbers", False)


@hookimpl
def sigclust_writers() -> Iterator[Writer]:
    yield Writer(
        "trace",
        "traces.otf2: every event of the kept ranks",
        _write,
        order=10,
        needs_trace=True,
        needs=(TraceOrigin,),
    )


def _write(result: Result, directory: Path, context: Context) -> None:
    from scorep_sigclust.outputs.trace.reduction import write_reduced_trace

    write_reduced_trace(result, directory, context.settings["keep_numbering"], context.engine)
