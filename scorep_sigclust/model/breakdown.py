"""Divides the window into computation, waiting, transfer and other parts, so that each second counts once.

The steps are:
1. Take each location's budget (budget.py), which knows only in which call paths the time was spent.
2. Move the waits that the replay found out of the MPI, file and computation time in which they happened.
   The MPI time that remains is `transfer` where the replay followed the calls, and `mpi` elsewhere.
3. Fill up every thread to the length of the window. What it lacks is idle time, or time after its rank
   reached MPI_Finalize.
"""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.arrays import Floats, Mask, Rows, sums_by
from scorep_sigclust.model.budget import mpi_paths, time_budget, worker_weights
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.file_times import file_times
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.wait_sums import Waits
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
LEAST_SHOWN = 0.005  # of the window; less would be printed as 0%
_ROUNDING = 1e-9  # of the window


@dataclass(frozen=True, eq=False)
class Breakdown:
    """The parts of the window. Every share of time in the outputs refers to this window and these threads."""

    window: float  # the longest that a thread has recorded
    weights: Floats  # per location: the share of the window for which it holds a core
    by_location: dict[str, Floats]  # seconds of each part
    waits: dict[WaitKind, float]  # the part `waiting` by kind, summed over the threads, largest first
    finished: float  # the rest of that sum: ranks have reached MPI_Finalize, and others have not
    blocked: Floats  # per location: waiting for other ranks outside MPI, asleep or through a progress thread

    @property
    def threads(self) -> float:
        """Return how many cores the run holds, on average over the window."""
        return float(self.weights.sum())

    @property
    def seconds(self) -> dict[str, float]:
        """Return the seconds of each part for the mean thread, as clusters.json has them."""
        return {name: self.total(name) / (self.threads or 1) for name in self.by_location}

    def total(self, part: str) -> float:
        """Return the seconds of a part, summed over the threads."""
        return float(self.by_location[part].sum(where=self.weights > 0))

    def share(self, part: str) -> float:
        """Return a part's share of the time of all threads."""
        return self.total(part) / (self.threads * self.window or 1)

    def label(self, part: str) -> str:
        """Return the name of a part for people."""
        is_rest = part == "mpi" and self.total("waiting") + self.total("transfer") > 0
        return "other MPI" if is_rest else LABELS[part]

    def __str__(self) -> str:
        shown = [part for part in self.by_location if self.share(part) >= LEAST_SHOWN]
        return ", ".join(f"{self.label(part)} {percent(self.share(part))}" for part in shown)


def break_down(run: Run, replayed: Waits | None = None) -> Breakdown:
    """Return the breakdown of a run. Without a replay, all MPI time stays undivided."""
    budget = time_budget(run)
    recorded, window = recorded_times(run)
    is_muted = np.isin(run.system.location_ranks, run.muted)
    weights = worker_weights(run, budget, window or 1.0) * ~is_muted

    cells = waits = file_completions = unfollowed = None
    if replayed:
        cells = replayed.cells
        kinds = [kind for kind in WaitKind if kind.part == "waiting"]
        waits = cells[np.isin(cells["kind"], kinds)]
        file_completions = replayed.for_files
        if not run.estimate:
            unfollowed = replayed.unfollowed

    in_mpi = mpi_paths(run)
    asleep = np.minimum(_by_location(run, waits, run.tree.useful), budget.useful)
    completing_files = _by_location(run, file_completions, in_mpi)
    in_files = file_times(run, cells).by_location if budget.io.any() else budget.io
    unexplained_in_files = (budget.io - in_files - _by_location(run, waits, io_paths(run))).clip(0)
    rest_of_mpi = (budget.mpi - _by_location(run, waits, in_mpi) - completing_files).clip(0)
    undivided = rest_of_mpi
    if unfollowed is not None:
        undivided = np.minimum(_by_location(run, unfollowed, in_mpi), rest_of_mpi)
    parts = {
        "computation": budget.useful - asleep,
        "waiting": _by_location(run, waits),
        "transfer": rest_of_mpi - undivided,
        "mpi": undivided + unexplained_in_files,
        "io": in_files + completing_files,
        "threads": np.zeros(len(weights)),
        "devices": budget.offload,
        "measurement": budget.measurement,
    }

    # A rank whose window is shorter than the longest spends the difference in MPI_Finalize.
    shorter_by = (window - recorded[budget.main_threads]).clip(0)
    unassigned = weights * window - np.sum(list(parts.values()), axis=0)
    after_end = np.minimum(shorter_by[run.system.location_ranks] * weights, unassigned.clip(0))
    idle = (unassigned - after_end).clip(0)
    idle[idle < _ROUNDING * window] = 0
    parts["threads"] = idle
    finished = 0.0
    if (run.focus and run.focus.region) or run.damaged:
        parts["other"] = after_end
    elif unfollowed is not None:
        parts["waiting"] += after_end
        finished = float(after_end.sum())
    elif run.tree.mpi.any():
        parts["mpi"] += after_end
    else:
        parts["threads"] += after_end

    if waits is None:
        return Breakdown(window, weights, parts, {}, finished, asleep)
    for_progress = _by_location(run, waits[waits["kind"] == WaitKind.named("PROGRESS_THREAD")])
    return Breakdown(window, weights, parts, _by_kind(waits, weights), finished, asleep + for_progress)


def _by_location(run: Run, rows: Rows | None, paths: Mask | None = None) -> Floats:
    """Return the seconds of some rows for each location, in all call paths or only in these."""
    if rows is None:
        return np.zeros(run.system.location_count)
    seconds = rows["inside"]
    if paths is not None:
        seconds = seconds * paths[rows["path"]]
    return sums_by(rows["location"], seconds, run.system.location_count)


def _by_kind(waits: Rows, weights: Floats) -> dict[WaitKind, float]:
    """Return the seconds of each kind of wait on the threads that hold a core, largest first."""
    holds_core = weights > 0
    sums = np.bincount(waits["kind"], waits["inside"] * holds_core[waits["location"]])
    largest_first = np.argsort(-sums, kind="stable")
    return {WaitKind(kind): float(sums[kind]) for kind in largest_first if sums[kind]}


def recorded_times(run: Run) -> tuple[Floats, float]:
    """Return the seconds that each location has recorded in the window, and the length of the window."""
    budget = time_budget(run)
    recorded = budget.total - budget.unrecorded
    is_thread = np.array(run.system.location_kinds) == "thread"
    window = float(recorded.max(where=is_thread, initial=0))
    if not recorded[budget.main_threads].any():
        # The other threads record only their work, not the time between, so the window may be longer.
        if not run.focus:
            window = max(window, run.duration)
        recorded[budget.main_threads] = window
    return recorded, window
