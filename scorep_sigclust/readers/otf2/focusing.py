"""Turns the focus into ticks before a trace's events are read, and checks it afterwards."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from scorep_sigclust.engine import Engine
from scorep_sigclust.errors import InputError, UsageError
from scorep_sigclust.formats.otf2.archive import Archive
from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.model.focus import Focus, steps_of, unknown_region
from scorep_sigclust.model.names import matching
from scorep_sigclust.readers.otf2.partial import Partial, per_rank
from scorep_sigclust.readers.otf2.paths import program_region
from scorep_sigclust.readers.otf2.tasks import Task
from scorep_sigclust.text import seconds

LAST_TICK = 2**64 - 1
WHOLE_RUN = (0, LAST_TICK)
_ARTIFICIAL_NAMES = ("PROGRAM", "TASKS", "THREADS", "KERNELS", "TRACE BUFFER FLUSH", "MEASUREMENT OFF")


def focus_ticks(
    focus: Focus | None, archive: Archive, tasks: Sequence[Task], engine: Engine
) -> tuple[int, int]:
    """Return the span that windows are narrowed to.

    A focus on a region has none. Its name is checked here, so that a typing error costs no time.
    """
    if focus is None:
        return WHOLE_RUN
    if focus.region:
        _check_region(focus.region, archive)
        return WHOLE_RUN
    # The declared start of the clock need not be that of the first event.
    earliest = partial(_first_time, EventFiles(archive.files, archive.anchor))
    first = engine.reduce(earliest, tasks, min, [task.size for task in tasks], "finding the first event")
    return span_ticks(focus, first, archive.definitions.clock.resolution)


def span_ticks(focus: Focus, first_tick: int, ticks_per_second: int) -> tuple[int, int]:
    """Convert a focus on a span from seconds to ticks."""

    def tick(time: float) -> int:
        return min(first_tick + round(time * ticks_per_second), LAST_TICK)

    return tick(focus.start), LAST_TICK if focus.end is None else tick(focus.end)


def _check_region(typed: str, archive: Archive) -> None:
    """Raise an error if a step of the typed path names no region of the archive."""
    names = {region.name for region in archive.regions.list}
    if all(matching(step.name, names) for step in steps_of(typed, names)):
        return
    programs = {program_region(string.text).name for string in archive.definitions.spaces["string"].values()}
    for step in steps_of(typed, names):
        if not matching(step.name, {*names, *programs, *_ARTIFICIAL_NAMES}):
            raise unknown_region(step.name, names)


def _first_time(events: EventFiles, task: Task) -> int:
    """Return the tick of a task's first event."""
    times = [LAST_TICK]
    for location in chain.from_iterable(task.ranks):
        with suppress(InputError):  # reading will report it
            times += [int(rows["time"][0]) for rows in events.batches(location, limit=1)]
    return min(times)


def check_span(focus: Focus, read: Partial, ticks_per_second: int) -> None:
    """Raise an error if the focus has left nothing of any rank's window."""
    times = per_rank(read.blocks, "times")
    windows = per_rank(read.blocks, "windows").clip(times[:, :1], times[:, 1:])
    if (windows[:, 1] > windows[:, 0]).any():
        return
    length = (read.last_time - read.first_time) / ticks_per_second
    cause = f"the run lasts {seconds(length)}"
    if focus.start < length:
        cause = f"no rank is between MPI_Init and MPI_Finalize then, and {cause}"
    raise UsageError(f"--focus: the span from {focus} is empty: {cause}")
