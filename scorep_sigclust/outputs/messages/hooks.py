"""Stores every rank's MPI events, and notes how many classes each signature level gives."""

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
    from scorep_sigclust.clustering.levels import classes_at, has_level

    run, level, parameters = result.run, result.signature, result.run.parameter_classes
    levels = run.classes | ({level: classes_at(run, level)} if has_level(run, level) else {})
    classes = {
        "levels": {name: int(labels.max()) + 1 for name, labels in levels.items()},
        "parameters": {name: int(labels.max()) + 1 for name, labels in parameters.items()},
        # More calls mean more tags and sizes. Only ranks that make the same calls show what really varies.
        "varying": [name for name, labels in parameters.items() if _divides(labels, levels["sequence"])],
    }
    return Summary(annotations={"classes": classes})


def _state_time_error(result: Result, context: Context) -> Summary:
    if "messages" not in context.writers or not all(
        kind in result.products for kind in (TraceOrigin, OwnEvents)
    ):
        return Summary()
    origin = result.products[TraceOrigin]
    return Summary(
        annotations={"time_error": (origin.time_step - 1) / origin.archive.definitions.clock.resolution}
    )


def _divides(labels: Ints, classes: Ints) -> bool:
    of_class = labels[: int(classes.max()) + 1].copy()
    of_class[classes] = labels
    return bool((of_class[classes] != labels).any())


def _write(result: Result, directory: Path, context: Context) -> None:
    from scorep_sigclust.outputs.messages.store import write_store

    write_store(result, directory)
