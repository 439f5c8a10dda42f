"""Proposes a remedy for each loss of parallel efficiency."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from scorep_sigclust.analyses.efficiency.devices import device_name
from scorep_sigclust.analyses.efficiency.imbalance import Imbalances
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.blame import Blame
from scorep_sigclust.model.breakdown import Breakdown
from scorep_sigclust.model.budget import mean_paths, mpi_paths, time_budget
from scorep_sigclust.model.changes import Evened, Scaled, Without
from scorep_sigclust.model.findings import Finding, Remedy, Role
from scorep_sigclust.model.functions import function_name, function_sums, halved, hottest_function, path_name
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.thresholds import LEAST_SAVING
from scorep_sigclust.model.totals import runners
from scorep_sigclust.model.wait_sums import Waits
from scorep_sigclust.model.waiting import WaitKind
from scorep_sigclust.model.what_if import typed
from scorep_sigclust.text import name_ranks, percent, seconds

ACCEPTABLE = 0.8  # POP's threshold
GOOD = 0.9  # above this efficiency, noise and transfers are what every run has
LEAST_NAMED = 0.1  # of a loss: a call path with less is not where it lies
LOCK_WAITS = ("WINDOW_LOCK", "WINDOW_LOCK_IN_TRANSFER", "CRITICAL", "OPENMP_LOCK", "MUTEX")


class Losses:
    """`blame` is that of a replay which can be trusted."""

    def __init__(self, result: Result, efficiency: Mapping[str, Any], blame: Blame | None) -> None:
        self._result, self._run, self._efficiency, self._blame = result, result.run, efficiency, blame
        self._budget, self._breakdown = time_budget(result.run), result.products[Breakdown]
        self._window = self._breakdown.window
        self._least = LEAST_SAVING * self._window
        self._parallel = efficiency["without_startup"]["parallel"]
        self._everyone = list(range(result.run.rank_count))
        self._openmp = result.run.tree.where(lambda region: region.paradigm.partition(":")[0] == "openmp")

    def within_ranks(self) -> Iterator[Finding]:
        for found in (
            self._serial_code,
            self._thread_runtime,
            self._posix_threads,
            self._locks,
            self._devices,
            self._flushes,
        ):
            yield from found()

    def between_ranks(self) -> Iterator[Finding]:
        imbalances = Imbalances(self._result, self._blame)
        yield from imbalances.in_functions()
        yield from imbalances.between_codes()
        if self._parallel < GOOD:
            # Even work can only end waiting, and no replay is spent on what cannot pay.
            if not self._blame or self._breakdown.seconds["waiting"] >= self._least:
                yield from imbalances.in_the_rest()
            yield from self._communication()
        if self._parallel < ACCEPTABLE:
            yield from self._dependencies()

    def hot_spots(self) -> Iterator[Finding]:
        """Ask what it saves to halve the hottest function, and one with clearly more of the critical path."""
        run, numbers = self._run, [hottest_function(self._run)]
        if self._blame:
            critical = function_sums(run, self._blame.critical * run.tree.useful)
            if critical.max() > critical[numbers[0]] + self._least:
                numbers.append(int(critical.argmax()))
        for change in (halved(run, number) for number in numbers):
            if not change.paths.any():
                continue
            what_if = typed(run, change.paths, None, change.factor)
            own = "" if what_if or change.paths[0] else "the own time of "
            action = f"halving {own}{function_name(run, change.paths)}"
            remedy = Remedy(action, (change,), 0.0, Role.ASIDE, what_if)
            function = run.tree.regions[int(change.paths.argmax())].name
            yield Finding("halved_hot_spot", [], "Tuning", remedy, function=function)

    def _share(self, time: float) -> str:
        return f"{seconds(time)} ({percent(time / self._window)} of the time)"

    def _leader(self, times: Floats) -> tuple[list[str], str]:
        """Return the path with the most of these times, and words for its share of them."""
        path = int(times.argmax())
        share = times[path] / (np.maximum(times, 0).sum() or 1)
        where = f"{'nearly all' if share >= 0.95 else percent(share)} of it in {path_name(self._run, path)}"
        where = where if share >= LEAST_NAMED else "spread over many places"
        return self._run.tree.path(path), where

    def _waited(self, kinds: list[WaitKind] | None = None) -> Floats:
        """Return the seconds of waiting per call path, summed over the threads that work."""
        tree, waits = self._run.tree, self._result.products.find(Waits)
        if not waits:
            return np.zeros(len(tree))
        cells = waits.cells[np.isin(waits.cells["kind"], kinds or list(self._breakdown.waits))]
        times = cells["inside"] * (self._breakdown.weights > 0)[cells["location"]]
        return np.bincount(tree.first_variants[cells["path"]], times, len(tree)).astype(float)

    def _communication(self) -> Iterator[Finding]:
        parts, masters = self._breakdown.by_location, self._budget.main_threads
        in_mpi = (parts["transfer"] + parts["mpi"])[masters]
        if not self._blame:
            in_mpi = np.maximum(in_mpi, self._budget.mpi[masters])
        guess = float(in_mpi.mean() if self._blame else in_mpi.min())
        if (in_mpi.max() if self._blame else guess) < self._least:
            return
        if self._blame:
            path, where = self._leader((self._budget.all_paths - self._waited()) * mpi_paths(self._run))
            text = (
                f"Transfers: the mean rank spends {seconds(guess)} in MPI while its partners are ready, "
                f"{where}. Send fewer or smaller messages, or compute meanwhile."
            )
            remedy = Remedy("A network that takes no time", (Without.NETWORK,), guess, what_if=("network=0",))
        else:
            # On the other ranks, the costliest call may only wait for an imbalance.
            rank = int(in_mpi.argmin())
            path, where = self._leader(mean_paths(self._run, np.array([rank])) * mpi_paths(self._run))
            text = (
                f"MPI: even rank {rank}, which has least, spends {self._share(guess)} "
                f"waiting or communicating, {where}."
            )
            remedy = Remedy("Avoiding that on every rank", (Without.NETWORK,), guess)
        yield Finding("communication", self._everyone, text, remedy, path=path)

    def _dependencies(self) -> Iterator[Finding]:
        if not self._blame or not self._breakdown.waits:
            return
        path, where = self._leader(self._waited())
        who = "thread" if self._breakdown.threads > self._run.rank_count else "rank"
        text = (
            f"Dependencies: {who}s wait for each other in turn, even if their work is equal. "
            f"The mean {who} now waits {seconds(self._breakdown.seconds['waiting'])}, {where}."
        )
        remedy = Remedy("Letting them do equal work at the same time", (), 0.0, Role.LAST)
        yield Finding("serialisation", self._everyone, text, remedy, path=path)

    def _locks(self) -> Iterator[Finding]:
        if not self._blame:
            return
        kinds = list(map(WaitKind.named, LOCK_WAITS))
        waited = self._waited(kinds)
        if waited.sum() < self._least:
            return
        cells = self._result.products[Waits].cells
        cells = cells[np.isin(cells["kind"], kinds) & (cells["inside"] > 0)]
        ranks = np.unique(self._run.system.location_ranks[cells["location"]]).tolist()
        path, where = self._leader(waited)
        who = "rank" if self._run.tree.mpi[waited.argmax()] else "thread"
        mean = float(waited.sum() / self._breakdown.threads)
        text = (
            f"Locks: the mean {who} queues for {seconds(mean)}, {where}. Hold them briefly, or divide them."
        )
        yield Finding("locks", ranks, text, Remedy("Ending the queues", (Without.LOCKS,), mean), path=path)

    def _team_sizes(self) -> Ints:
        in_team = (self._budget.openmp > 0) & (np.array(self._run.system.location_kinds) == "thread")
        sizes: Ints = np.add.reduceat(in_team.astype(np.int64), self._run.system.first_location[:-1])
        return sizes

    def _serial_code(self) -> Iterator[Finding]:
        run, sizes = self._run, self._team_sizes()
        if not len(ranks := np.flatnonzero(sizes > 1)):
            return
        serial: Mask = run.tree.useful & run.window.paths & ~runners(run).threads & ~runners(run).streams
        alone = mean_paths(run, ranks) * serial
        if (guess := float(alone.sum() * (1 - 1 / sizes.max()))) < self._least:
            return
        path, where = self._leader(alone)
        text = f"Idle threads: OpenMP workers wait {seconds(alone.sum())} for a parallel region, {where}."
        action = "Sharing the master's work among its threads"
        forks = min(self._budget.fork_join[self._budget.main_threads[ranks]].mean(), alone.sum())
        if run.kind == "profile":
            text += " That is serial work, or forking and joining; a trace tells which."
        elif forks >= alone.sum() / 2:
            text += f" Forking and joining take {seconds(forks)}."
            action = "Joining the regions, with that work inside,"
        changes = (
            Scaled(serial, 1 / size, np.flatnonzero(sizes == size)) for size in set(sizes[ranks].tolist())
        )
        yield Finding("idle-threads", ranks.tolist(), text, Remedy(action, tuple(changes), guess), path=path)

    def _thread_runtime(self) -> Iterator[Finding]:
        tree = self._run.tree
        if not len(ranks := np.flatnonzero(self._team_sizes())):
            return
        paths = self._openmp & ~tree.useful & ~tree.task_stubs
        times = (self._budget.all_paths - self._waited()).clip(0) * paths / self._breakdown.threads
        if times.sum() < self._least:
            return
        path, where = self._leader(times)
        what = "in the runtime, without waiting for another" if self._blame else "in barriers and the runtime"
        advice = "Use fewer constructs." if self._blame else "Balance the loops, or use fewer constructs."
        text = f"OpenMP: the mean thread spends {seconds(times.sum())} {what}, {where}. {advice}"
        remedy = Remedy("A runtime that takes no time", (Scaled(paths, 0.0),), float(times.sum()))
        yield Finding("thread-overhead", ranks.tolist(), text, remedy, path=path)

    def _posix_threads(self) -> Iterator[Finding]:
        run = self._run
        paths = run.tree.where(lambda region: region.paradigm == "pthread") & ~run.tree.useful
        if self._blame or not paths.any():
            return
        is_worker = self._breakdown.weights > 0
        times = np.zeros(len(paths))
        by_location = np.zeros(len(is_worker))
        for slab in run.window.slabs():
            here = slice(slab.locations.start, slab.locations.stop)
            time = slab.values("time") * paths * is_worker[here, None]
            times += time.sum(axis=0)
            by_location[here] = time.sum(axis=1)
        mean = float(times.sum() / self._breakdown.threads)
        if mean < self._least:
            return
        ranks = np.unique(run.system.location_ranks[by_location > 0]).tolist()
        path, where = self._leader(times)
        text = f"Threads: the mean thread spends {seconds(mean)} in POSIX thread calls, {where}."
        remedy = Remedy("Never waiting for another thread", (Scaled(paths, 0.0),), mean)
        yield Finding("thread-overhead", ranks, text, remedy, path=path)

    def _flushes(self) -> Iterator[Finding]:
        flushes = self._run.tree.flushes
        if not flushes.any():
            return
        # Whichever thread flushes, the rest of its team waits for it.
        slabs = self._run.window.slabs()
        by_location = np.concatenate([slab.values("time")[:, flushes].sum(axis=1) for slab in slabs])
        times = np.maximum.reduceat(by_location, self._run.system.first_location[:-1])
        if times.sum() < self._least:
            return
        ranks = np.flatnonzero(times >= times.max() / 2).tolist()
        longest = seconds(times.max())
        text = f"Measurement: writing out the trace buffer holds {name_ranks(ranks)} for up to {longest}."
        remedy = Remedy("Raising SCOREP_TOTAL_MEMORY", (Scaled(flushes, 0.0),), float(times.max()))
        yield Finding("measurement", ranks, text, remedy)

    def _devices(self) -> Iterator[Finding]:
        gpu = self._efficiency.get("gpu")
        if not gpu or gpu["load_balance"] is None:
            return
        busiest = max(gpu["devices"], key=lambda device: device["seconds"])
        name, most = device_name(busiest, self._run.rank_count), busiest["seconds"]
        mean = gpu["load_balance"] * most
        if gpu["load_balance"] < ACCEPTABLE:
            text = f"GPU imbalance: {name} works {seconds(most)}, against a mean of {seconds(mean)}."
            kernels = Evened(runners(self._run).streams & self._run.tree.useful)
            remedy = Remedy("Sharing the kernels evenly", (kernels,), most - mean, Role.FAULT, shortest=mean)
            yield Finding("device-imbalance", busiest["ranks"], text, remedy)
        if most < ACCEPTABLE * self._window:
            ranks = sorted({rank for device in gpu["devices"] for rank in device["ranks"]})
            text = f"Idle GPUs: even the busiest computes nothing for {self._share(self._window - most)}."
            action = "Keeping them busy while the host works"
            changes: tuple[Scaled, ...] = ()
            if self._breakdown.share("computation") >= ACCEPTABLE:
                action = "Moving the host's work to them"
                changes = (Scaled(self._run.tree.useful & ~runners(self._run).streams, 0.0),)
            remedy = Remedy(action, changes, self._window - most, Role.LAST, shortest=most)
            yield Finding("idle-devices", ranks, text, remedy)
