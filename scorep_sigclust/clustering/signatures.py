"""Register the signature levels. Sources compute the first six while they read."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from scorep_sigclust.errors import InputError
from scorep_sigclust.plugin import Signature, hookimpl

if TYPE_CHECKING:
    from scorep_sigclust.model.run import Run

LEVELS = {
    "paths": "the set of MPI call paths",
    "visits": "the visits of each MPI call path",
    "sequence": "the sequence of MPI call paths",
    "pattern": "the sequence, and partners numbered by first appearance",
    "peers": "the sequence, and partners as (peer - rank) mod P",
    "exact": "the sequence, and peer - rank, tags, bytes, communicators and roots",
}
# These overlook calls that talk to nobody. Each has the level that it loosens, and its summary.
LOOSE_LEVELS = {
    "exchanges": ("pattern", "the pattern of the MPI calls that talk to somebody"),
    "calls": ("visits", "the visits of each MPI call path that talks to somebody"),
    "partners": ("paths", "the set of MPI call paths that talk to somebody, and the number of partners"),
    "roles": ("paths", "the set of MPI call paths that talk to somebody"),
    "program": ("", "the executable"),
}
SUMMARIES = LEVELS | {level: summary for level, (_, summary) in LOOSE_LEVELS.items()}


@hookimpl
def sigclust_signatures() -> Iterator[Signature]:
    for level, summary in SUMMARIES.items():
        yield Signature(level, summary, partial(_classes, level))


def _classes(level: str, run: Run) -> Iterable[Hashable]:
    from scorep_sigclust.clustering.levels import classes_at, has_level

    if not has_level(run, level):
        choices = [name for name in SUMMARIES if has_level(run, name)]
        raise InputError(
            f"{run.path}: a {run.kind} cannot give the signature {level!r}, "
            f"which needs the events of a trace; the choices are: {', '.join(choices)}"
        )
    classes: list[int] = classes_at(run, level).tolist()
    return classes
