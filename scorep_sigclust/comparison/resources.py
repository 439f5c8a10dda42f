"""Find what each run had to work with: ranks, threads and GPUs."""

from __future__ import annotations

from collections.abc import Sequence

from scorep_sigclust.analyses.efficiency.devices import used_devices
from scorep_sigclust.comparison.inputs import Input
from scorep_sigclust.model.budget import time_budget, worker_weights
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import count


@dataclass(frozen=True)
class Resources:
    """What a run had to work with. Runs with equal resources can be repeats."""

    ranks: int
    cores: int  # the threads of all ranks that work at one time
    gpus: int

    @property
    def threads(self) -> float:
        """Per rank. It is a whole number if all ranks have equally many."""
        whole, rest = divmod(self.cores, self.ranks)
        return self.cores / self.ranks if rest else whole

    def __str__(self) -> str:
        text = count(self.ranks, "rank")
        if self.cores != self.ranks:
            text += f" x {self.threads:.4g} threads"
        return f"{text} with {count(self.gpus, 'GPU')}" if self.gpus else text


def find_resources(inputs: Sequence[Input]) -> list[Resources]:
    """Return each input's resources.

    Runs that start equally many threads get equally many cores, however long each thread works.
    """
    cores: dict[tuple[int, int], int] = {}
    for source in inputs:
        started = _started(source.run)
        cores[started] = max(cores.get(started, 0), source.stored_cores or _working_threads(source.run))
    runs = [source.run for source in inputs]
    return [Resources(run.rank_count, cores[_started(run)], len(used_devices(run))) for run in runs]


def _started(run: Run) -> tuple[int, int]:
    """Return the numbers of ranks and of threads."""
    return run.rank_count, run.system.location_kinds.count("thread")


def _working_threads(run: Run) -> int:
    budget = time_budget(run)
    weights = worker_weights(run, budget, float(budget.total.max()) or 1.0)
    return max(round(float(weights.sum())), run.rank_count)


def scaled_sizes(resources: Sequence[Resources]) -> tuple[list[int], str] | None:
    """Return the size of each run and its unit, if the runs make a scaling study.

    Cores cannot be reckoned in GPUs, so runs with and without them make none.
    """
    gpus = [own.gpus for own in resources]
    if any(gpus) and not all(gpus):
        return None
    if len(set(gpus)) > 1:
        return gpus, "GPU"
    cores = [own.cores for own in resources]
    if len(set(cores)) > 1:
        return cores, "core"
    return None
