"""A finding for each factor of the parallel efficiency that is poor, with the wall time at stake."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from scorep_sigclust.analyses.efficiency.devices import device_name
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.budget import mean_paths, mpi_paths, time_budget
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.run import Run
from scorep_sigclust.text import name_ranks, percent, seconds

ACCEPTABLE = 0.8  # POP's threshold
LEAST_LOSS = 0.05  # of the window
NEAR_THE_TOP = 0.25  # of the way from the busiest rank down to the mean
MOST_COSTLY_PATHS, LEAST_COST = 3, 0.02

Finding = dict[str, Any]


def costliest_paths(run: Run) -> str:
    """The call paths in which a rank spends most of the window, without what they call."""
    budget, tree = time_budget(run), run.tree
    recorded = ~tree.where(lambda region: region.name == "MEASUREMENT OFF")
    times = (budget.master_paths if budget.master_paths.any() else budget.all_paths) * recorded
    # Forking and joining are taken out of the functions that fork, and come after the last path.
    shares = np.append(times - budget.fork_paths, budget.fork_paths.sum()) / (times.sum() or 1)
    paths = np.argsort(-shares, kind="stable")[:MOST_COSTLY_PATHS].tolist()
    named = [path for path in paths if shares[path] >= LEAST_COST] or paths[: int(shares.any())]
    names = {path: _name(run, path) if path < len(tree) else "OpenMP forks and joins" for path in named}
    text = ", ".join(f"{name} {percent(shares[path])}" for path, name in names.items())
    work = int((budget.all_paths * tree.useful).argmax())
    if tree.useful[work] and budget.all_paths[work] and not times[work]:  # the masters wait for it
        text += f"; other threads or GPUs work most in {_name(run, work)}"
    return text


def _name(run: Run, path: int) -> str:
    return run.tree.name(path) if path or run.tree.regions[0].role != "artificial" else "uninstrumented code"


class Losses:
    def __init__(self, run: Run, efficiency: Mapping[str, Any]) -> None:
        self._run, self._efficiency, self._budget = run, efficiency, time_budget(run)
        self._window = efficiency["without_startup"]["runtime"]
        self._masters = self._budget.main_threads
        budget, hybrid = self._budget, efficiency["model"] == "multiplicative"
        outside_mpi = budget.total - budget.unrecorded - budget.mpi - budget.io - budget.overhead
        self._loads = (outside_mpi if hybrid else budget.useful + budget.offload)[self._masters]

    def findings(self) -> list[Finding]:
        found = [
            *self._imbalance(),
            *self._communication(),
            *self._threads(),
            *self._devices(),
            *self._flushes(),
        ]
        return [finding for finding in found if finding["seconds"] >= LEAST_LOSS * self._window]

    def _finding(self, kind: str, ranks: Ints, path: int | None, lost: float, text: str) -> Finding:
        where = {} if path is None else {"path": self._run.tree.path(path)}
        return {"kind": kind, "ranks": ranks.tolist(), **where, "seconds": float(lost), "text": text}

    def _saving(self, lost: float) -> str:
        return f"{seconds(lost)} ({percent(lost / self._window)} of the time)"

    def _leader(self, times: Floats) -> tuple[int, str]:
        """The path with the most of these times, and words for its share of them."""
        path = int(times.argmax())
        share = times[path] / (np.maximum(times, 0).sum() or 1)
        return path, f"{'nearly all' if share >= 0.95 else percent(share)} of it in {_name(self._run, path)}"

    def _imbalance(self) -> Iterator[Finding]:
        mean, most = self._loads.mean(), self._loads.max()
        if mean >= ACCEPTABLE * most:
            return
        ranks = np.flatnonzero(self._loads >= most - NEAR_THE_TOP * (most - mean))
        excess = mean_paths(self._run, ranks) - self._budget.master_paths
        path, where = self._leader(
            excess * ~(mpi_paths(self._run) | io_paths(self._run) | self._run.tree.task_stubs)
        )
        if not self._run.tree.useful[path]:  # the master waits for its threads or GPUs
            excess = mean_paths(self._run, ranks, masters=False) - self._budget.all_paths / len(self._loads)
            work = int((excess * self._run.tree.useful).argmax())
            if self._run.tree.useful[work] and excess[work] >= (most - mean) / 2:
                path, where = work, f"{where}, for more work in {_name(self._run, work)}"
        spends = "spends" if len(ranks) == 1 else "spend up to"
        outside = "outside MPI and I/O" if self._budget.io.any() else "outside MPI"
        text = (
            f"Imbalance: {name_ranks(ranks.tolist())} {spends} {seconds(most)} {outside}, against a "
            f"mean of {seconds(mean)}. The difference is {self._saving(most - mean)}, {where}."
        )
        yield self._finding("imbalance", ranks, path, most - mean, text)

    def _communication(self) -> Iterator[Finding]:
        in_mpi = self._budget.mpi[self._masters]
        least = in_mpi.min()
        if least <= (1 - ACCEPTABLE) * self._window:
            return
        path, where = self._leader(self._budget.master_paths * mpi_paths(self._run))
        text = f"MPI: every rank spends at least {self._saving(least)} waiting or communicating, {where}."
        window = self._efficiency["without_startup"]
        if transfer := window.get("mpi", window).get("transfer"):
            # The rest is spent waiting for the work of other ranks, and that has findings of its own.
            least = min(least, (1 - transfer) * self._window)
            text += f" Transfers cost {seconds(least)}."
        yield self._finding("communication", np.arange(len(in_mpi)), path, least, text)

    def _threads(self) -> Iterator[Finding]:
        run, budget = self._run, self._budget
        if self._efficiency["without_startup"].get("threads", {}).get("parallel", 1) >= ACCEPTABLE:
            return
        in_team = (budget.openmp > 0) & (np.array(run.system.location_kinds) == "thread")
        sizes = np.add.reduceat(in_team.astype(np.int64), run.system.first_location[:-1])
        ranks = np.flatnonzero(sizes > 1)
        if not len(ranks):
            return
        tree, times = run.tree, mean_paths(run, ranks)
        openmp = tree.where(lambda region: region.paradigm.partition(":")[0] == "openmp")
        alone = times * (tree.useful & ~tree.below(openmp | tree.task_root))
        path, where = self._leader(alone)
        forks = min(budget.fork_join[self._masters[ranks]].mean(), alone.sum())
        lost = (alone.sum() - forks) * (1 - 1 / sizes[ranks]).mean() + forks
        text = (
            f"Idle threads: OpenMP workers wait {self._saving(alone.sum())} for a parallel region, {where}. "
        )
        if run.kind == "profile":
            text += "That is serial work, or forking and joining; a trace tells which."
        elif forks >= alone.sum() / 2:
            text += f"Forking and joining take {seconds(forks)}: use fewer regions."
        else:
            text += f"Sharing the master's work could save up to {seconds(lost)}."
        yield self._finding("idle-threads", ranks, path, lost, text)
        waiting = times * (openmp & ~tree.useful & ~tree.task_stubs)
        path, where = self._leader(waiting)
        text = f"OpenMP: a master spends {self._saving(waiting.sum())} in barriers and the runtime, {where}."
        yield self._finding("thread-overhead", ranks, path, waiting.sum(), text)

    def _flushes(self) -> Iterator[Finding]:
        flushes = self._run.tree.flushes
        if flushes.any():
            # Whichever thread flushes, the rest of its team waits for it.
            slabs = self._run.window.slabs()
            by_location = np.concatenate([slab.values("time")[:, flushes].sum(axis=1) for slab in slabs])
            times = np.maximum.reduceat(by_location, self._run.system.first_location[:-1])
            ranks = np.flatnonzero(times >= times.max() / 2)
            text = (
                f"Measurement: writing out the trace buffer holds {name_ranks(ranks.tolist())} for up to "
                f"{self._saving(times.max())}, and others wait for that. Raise SCOREP_TOTAL_MEMORY."
            )
            yield self._finding("measurement", ranks, None, times.max(), text)

    def _devices(self) -> Iterator[Finding]:
        gpu = self._efficiency.get("gpu")
        if not gpu or gpu["load_balance"] is None:
            return
        busiest = max(gpu["devices"], key=lambda device: device["seconds"])
        name, most = device_name(busiest, self._run.rank_count), busiest["seconds"]
        if gpu["load_balance"] < ACCEPTABLE:
            mean = gpu["load_balance"] * most
            text = (
                f"GPU imbalance: {name} works {seconds(most)}, against a mean of {seconds(mean)}. "
                f"Even work could save {self._saving(most - mean)}."
            )
            yield self._finding("device-imbalance", np.array(busiest["ranks"]), None, most - mean, text)
        if most < ACCEPTABLE * self._window:
            ranks = np.unique([rank for device in gpu["devices"] for rank in device["ranks"]])
            text = f"Idle GPUs: even the busiest computes nothing for {self._saving(self._window - most)}."
            yield self._finding("idle-devices", ranks, None, self._window - most, text)
