"""The focus in a trace: what has to be known before its events are read, and checked afterwards."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from scorep_sigclust.engine import Engine
from scorep_sigclust.errors import InputError, UsageError
from scorep_sigclust.formats.otf2.archive import Archive
from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.model.focus import Focus, steps_of, unknown_region
from scorep_sigclust.model.names import matching
from scorep_sigclust.readers.otf2.partial import Partial
from scorep_sigclust.readers.otf2.paths import program_region
from scorep_sigclust.readers.otf2.tasks import Task
from scorep_sigclust.text import seconds

LAST_TICK = 2**64 - 1
WHOLE_RUN = (0, LAST_TICK)
_MADE_UP = ("PROGRAM", "TASKS", "THREADS", "KERNELS", "TRACE BUFFER FLUSH", "MEASUREMENT OFF")


def focus_ticks(
    focus: Focus | None, archive: Archive, tasks: Sequence[Task], engine: Engine
) -> tuple[int, int]:
    """The span that windows are narrowed to. A region has none, but a typing error should cost no time."""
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
    def tick(time: float) -> int:
        return min(first_tick + round(time * ticks_per_second), LAST_TICK)

    return tick(focus.start), LAST_TICK if focus.end is None else tick(focus.end)


def _check_region(typed: str, archive: Archive) -> None:
    names = {region.name for region in archive.regions.list}
    if all(matching(step.name, names) for step in steps_of(typed, names)):
        return
    programs = {program_region(string.text).name for string in archive.definitions.spaces["string"].values()}
    for step in steps_of(typed, names):
        if not matching(step.name, {*names, *programs, *_MADE_UP}):
            raise unknown_region(step.name, names)


def _first_time(events: EventFiles, task: Task) -> int:
    times = [LAST_TICK]
    for location in (location for own in task.ranks for location in own):
        with suppress(InputError):  # reading will report it
            times += [int(rows["time"][0]) for rows in events.batches(location, limit=1)]
    return min(times)


def check_span(focus: Focus, read: Partial, ticks_per_second: int) -> None:
    for block in read.blocks:
        times = block.spill["times"].reshape(-1, 2)
        windows = block.spill["windows"].reshape(-1, 2).clip(times[:, :1], times[:, 1:])
        if (windows[:, 1] > windows[:, 0]).any():
            return
    length = (read.last_time - read.first_time) / ticks_per_second
    cause = "no rank is between MPI_Init and MPI_Finalize then, and " * (focus.start < length)
    raise UsageError(f"--focus: the span from {focus} is empty: {cause}the run lasts {seconds(length)}")
