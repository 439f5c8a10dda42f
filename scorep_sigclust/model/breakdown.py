"""Accounts for every second of the window, once."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from scorep_sigclust.model.arrays import Floats, Mask, Rows
from scorep_sigclust.model.budget import mpi_paths, time_budget, worker_weights
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.file_times import file_times
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.waiting import WaitKind
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import percent

LABELS = {
    "computation": "computation",
    "waiting": "waiting",
    "transfer": "transfer",
    "mpi": "MPI",
    "io": "file I/O",
    "threads": "idle threads and their runtime",
    "devices": "driving GPUs",
    "measurement": "measurement",
    "other": "not analysed",
}
LEAST_SHOWN = 0.005  # of the window


class Replayed(Protocol):
    """What the analysis of waits knows. The rows have a `location`, a `path` and the seconds `inside`."""

    @property
    def cells(self) -> Rows:
        """The waits, each with its `kind`."""

    @property
    def for_files(self) -> Rows:
        """The time in which calls such as MPI_Wait complete file operations."""

    @property
    def unfollowed(self) -> Rows | None:
        """The MPI time that may be waiting or transfer. It is None if that holds for all but the waits."""


@dataclass(frozen=True, eq=False)
class Breakdown:
    """Each share of time that the product shows is a share of this window, for the mean of these threads."""

    window: float  # the longest that a thread has recorded
    weights: Floats  # per location: the share of the window for which it holds a core
    by_location: dict[str, Floats]  # seconds of each part
    waits: dict[WaitKind, float]  # the part `waiting` by kind, summed over the threads, largest first
    finished: float  # the rest of that sum: ranks have reached MPI_Finalize, and others have not
    blocked: Floats  # per location: waiting for other ranks outside MPI, asleep or through a progress thread

    @property
    def threads(self) -> float:
        return float(self.weights.sum())

    @property
    def seconds(self) -> dict[str, float]:
        """The `breakdown` of clusters.json."""
        return {name: self.total(name) / (self.threads or 1) for name in self.by_location}

    def total(self, part: str) -> float:
        """Return the seconds of a part, summed over the threads."""
        return float(self.by_location[part].sum(where=self.weights > 0))

    def share(self, part: str) -> float:
        return self.total(part) / (self.threads * self.window or 1)

    def label(self, part: str) -> str:
        is_rest = part == "mpi" and self.total("waiting") + self.total("transfer") > 0
        return "other MPI" if is_rest else LABELS[part]

    def __str__(self) -> str:
        shown = [part for part in self.by_location if self.share(part) >= LEAST_SHOWN]
        return ", ".join(f"{self.label(part)} {percent(self.share(part))}" for part in shown)


def break_down(run: Run, replayed: Replayed | None = None) -> Breakdown:
    budget, tree = time_budget(run), run.tree
    recorded, window = recorded_times(run)
    weights = worker_weights(run, budget, window or 1.0) * ~np.isin(run.system.location_ranks, run.muted)
    cells = replayed.cells if replayed else None
    kinds = [kind for kind in WaitKind if kind.part == "waiting"]
    waits = None if cells is None else cells[np.isin(cells["kind"], kinds)]

    def summed(rows: Rows | None, paths: Mask | None = None) -> Floats:
        if rows is None:
            return np.zeros(len(weights))
        inside = rows["inside"] if paths is None else rows["inside"] * paths[rows["path"]]
        return np.bincount(rows["location"], inside, len(weights)).astype(float)

    in_mpi = mpi_paths(run)
    asleep = np.minimum(summed(waits, tree.useful), budget.useful)
    for_files = summed(replayed.for_files if replayed else None, in_mpi)
    in_files = file_times(run, cells).by_location if budget.io.any() else budget.io
    moving = (budget.mpi - summed(waits, in_mpi) - for_files).clip(0)
    unfollowed = replayed.unfollowed if replayed and not run.estimate else None
    unknown = moving if unfollowed is None else np.minimum(summed(unfollowed, in_mpi), moving)
    parts = {
        "computation": budget.useful - asleep,
        "waiting": summed(waits),
        "transfer": moving - unknown,
        "mpi": unknown + (budget.io - in_files - summed(waits, io_paths(run))).clip(0),
        "io": in_files + for_files,
        "threads": np.zeros(len(weights)),
        "devices": budget.offload,
        "measurement": budget.measurement,
    }

    # A rank whose window is shorter than the longest spends the difference in MPI_Finalize.
    missing = (window - recorded[budget.main_threads]).clip(0)[run.system.location_ranks] * weights
    rest = weights * window - np.sum(list(parts.values()), axis=0)
    missing = np.minimum(missing, rest.clip(0))
    parts["threads"] = (rest - missing).clip(0)
    parts["threads"][parts["threads"] < 1e-9 * window] = 0  # rounding
    finished = 0.0
    if (run.focus and run.focus.region) or run.damaged:
        parts["other"] = missing
    elif unfollowed is not None:
        parts["waiting"] += missing
        finished = float(missing.sum())
    else:
        parts["mpi" if tree.mpi.any() else "threads"] += missing

    if waits is None:
        return Breakdown(window, weights, parts, {}, finished, asleep)
    sums = np.bincount(waits["kind"], waits["inside"] * (weights > 0)[waits["location"]])
    by_kind = {WaitKind(kind): float(sums[kind]) for kind in np.argsort(-sums, kind="stable") if sums[kind]}
    for_progress = summed(waits[waits["kind"] == WaitKind.named("PROGRESS_THREAD")])
    return Breakdown(window, weights, parts, by_kind, finished, asleep + for_progress)


def recorded_times(run: Run) -> tuple[Floats, float]:
    """Return the seconds that each location has recorded in the window, and the length of the window."""
    budget = time_budget(run)
    recorded = budget.total - budget.unrecorded
    window = float(recorded.max(where=np.array(run.system.location_kinds) == "thread", initial=0))
    if not recorded[budget.main_threads].any():  # the others record only their work, not the time between
        window = recorded[budget.main_threads] = window if run.focus else max(window, run.duration)
    return recorded, window
