"""Read the classes that the substrate leaves in an experiment directory."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.classes import ClassTable
from scorep_sigclust.model.definitions import mpi_call_name
from scorep_sigclust.model.run import Run
from scorep_sigclust.readers.cube import CLASSES_FILE
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import name_ranks

LEVELS = ("sequence", "pattern")
_FAULTS = {"memory": "ran out of memory", "limit": "met a limit on nesting or tasks"}
# A file of format 1 may count these among its calls.
_MPI_4_POLLS = {"mpi_parrived", *(f"mpi_request_get_status_{which}" for which in ("all", "any", "some"))}
_REMEDY = "remove it to cluster from the profile alone"


@dataclass(frozen=True, eq=False)
class SubstrateClasses:
    """The content of sigclust-classes.json."""

    path: Path
    levels: dict[str, Ints]
    """Each rank's class, numbered by first appearance. A rank without a signature is alone."""
    calls: Ints  # per rank: MPI calls that do not poll, or -1 after a fault
    unresolved: list[int]  # ranks without a pattern
    faults: dict[str, list[int]]

    @property
    def default_level(self) -> str:
        return "sequence" if self.unresolved else "pattern"

    @property
    def warnings(self) -> list[str]:
        """Return a warning for each reason why ranks are in classes of their own."""
        warnings = [
            f"the substrate {_FAULTS[fault]} on {name_ranks(ranks)}; each is a class of its own"
            for fault, ranks in self.faults.items()
        ]
        if self.unresolved:
            warnings.append(
                f"the substrate saw partners in several communicators or windows on "
                f"{name_ranks(self.unresolved)}; "
                "at pattern each is a class of its own, so the default signature is sequence"
            )
        return warnings


def adopt_substrate_classes(run: Run) -> None:
    """Give a profile's run the levels that the substrate wrote beside it."""
    found = load_classes(run.path.parent, run.rank_count)
    if found is None:
        return
    _check_calls(found, run)
    run.classes |= found.levels
    run.default_signature = found.default_level
    run.warnings += found.warnings


def load_classes(directory: Path, rank_count: int | None = None) -> SubstrateClasses | None:
    """Read the classes in `directory`, or return None if it has none. Check `rank_count` if it is given."""
    path = directory / CLASSES_FILE
    if not os.path.lexists(path):
        return None
    from scorep_sigclust.formats import stored

    try:
        found = _parse(path, stored.decode(path.read_bytes(), stored.SubstrateClasses, path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; {_REMEDY}") from None
    except ValueError as error:
        raise InputError(f"{path}: is damaged ({error}); {_REMEDY}") from None
    if rank_count not in (None, len(found.calls)):
        raise InputError(
            f"{path}: is from another run, of {len(found.calls)} ranks, not {rank_count}; {_REMEDY}"
        )
    return found


def _parse(path: Path, document: dict[str, Any]) -> SubstrateClasses:
    classes = document["classes"]
    labels = document["labels"]
    if len(labels) != document["ranks"]:
        raise ValueError("it has not one label per rank")
    if list(dict.fromkeys(labels)) != list(range(len(classes))):
        raise ValueError("its labels do not number its classes")
    of_rank = [classes[label] for label in labels]
    faults: dict[str, list[int]] = {}
    unresolved = []
    for rank, entry in enumerate(of_rank):
        if "fault" in entry:
            faults.setdefault(entry["fault"], []).append(rank)
        if "sequence" in entry and "pattern" not in entry:
            unresolved.append(rank)
    levels = {}
    for level in LEVELS:
        # A rank without a hash gets its own number as its key, and so is alone.
        keys = [entry.get(level, rank) for rank, entry in enumerate(of_rank)]
        levels[level] = ClassTable.of(keys).labels()
    calls = np.array([entry.get("calls", -1) for entry in of_rank], np.int64)
    return SubstrateClasses(path, levels, calls, unresolved, faults)


def _check_calls(found: SubstrateClasses, run: Run) -> None:
    """Refuse classes whose ranks made other numbers of MPI calls than the profile shows.

    Otherwise a file from another run of the same size would silently give wrong classes.
    """
    tree = run.tree
    inexact = tree.where(lambda region: region.name == "COLLAPSE" or region.name.startswith("iteration="))
    if inexact.any() or "hits" in run.profile.metrics:
        return  # folded paths, merged iterations and samples change the visits
    counted = tree.mpi & ~tree.where(lambda region: region.is_polling)
    optional = tree.mpi & tree.where(lambda region: mpi_call_name(region.name) in _MPI_4_POLLS)
    sums = []
    for slab in run.profile.slabs():
        visits = slab.by_rank("visits")
        sums.append((visits[:, counted].sum(axis=1), visits[:, optional].sum(axis=1)))
    calls, polls = np.concatenate(sums, axis=1).astype(np.int64)
    agrees = (found.calls < 0) | (found.calls == calls) | (found.calls == calls + polls)
    if not agrees.all():
        rank = agrees.argmin()
        raise InputError(
            f"{found.path}: is from another run, in which rank {rank} made {found.calls[rank]} MPI calls, "
            f"not {calls[rank]} as in {run.path.name}; {_REMEDY}"
        )
