"""Register the writer of messages.zip, and count the classes that each signature level gives."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.plugin import Command, Context, Offer, Option, Writer, hookimpl
from scorep_sigclust.plugin.commands import BUILTIN_COMMANDS
from scorep_sigclust.plugin.settings import duration
from scorep_sigclust.readers.otf2.origin import OwnEvents, TraceOrigin

if TYPE_CHECKING:
    from scorep_sigclust.model.arrays import Ints


@hookimpl
def sigclust_options() -> Iterator[Option]:
    yield Option(
        "time_error",
        "how far expand may place an MPI call from its true time; 0 is exact (0.1% of the window)",
        None,
        duration,
        metavar="SECONDS",
    )


@hookimpl
def sigclust_summaries() -> Iterator[Offer]:
    yield Offer("classes", "the number of classes per signature level and message parameter", _count_classes)
    yield Offer("time_error", "the bound on the stored times of MPI calls", _state_time_error)


@hookimpl
def sigclust_commands() -> list[Command]:
    return BUILTIN_COMMANDS["messages"]


@hookimpl
def sigclust_writers() -> Iterator[Writer]:
    # After the reduced trace, whose id it notes.
    yield Writer(
        "messages",
        "messages.zip: the MPI events of all ranks",
        _write,
        order=20,
        needs_trace=True,
        needs=(TraceOrigin, OwnEvents),
    )


def _count_classes(result: Result, context: Context) -> Summary:
    """Count the classes at each level and by each message parameter, for `explain`."""
    from scorep_sigclust.clustering.levels import classes_at, has_level

    run = result.run
    parameters = run.parameter_classes
    levels = dict(run.classes)
    if has_level(run, result.signature):
        levels[result.signature] = classes_at(run, result.signature)
    classes = {
        "levels": {name: int(labels.max()) + 1 for name, labels in levels.items()},
        "parameters": {name: int(labels.max()) + 1 for name, labels in parameters.items()},
        # More calls mean more tags and sizes. Only ranks that make the same calls show what really varies.
        "varying": [name for name, labels in parameters.items() if _divides(labels, levels["sequence"])],
    }
    return Summary(annotations={"classes": classes})


def _state_time_error(result: Result, context: Context) -> Summary:
    """State the bound on the stored times in seconds, if messages.zip will be written."""
    has_events = TraceOrigin in result.products and OwnEvents in result.products
    if "messages" not in context.writers or not has_events:
        return Summary()
    origin = result.products[TraceOrigin]
    time_error = (origin.time_step - 1) / origin.archive.definitions.clock.resolution
    return Summary(annotations={"time_error": time_error})


def _divides(labels: Ints, classes: Ints) -> bool:
    """Tell whether any class has ranks with different labels."""
    of_class = labels[: int(classes.max()) + 1].copy()
    of_class[classes] = labels
    return bool((of_class[classes] != labels).any())


def _write(result: Result, directory: Path, context: Context) -> None:
    from scorep_sigclust.outputs.messages.writing import write_store

    write_store(result, directory)
