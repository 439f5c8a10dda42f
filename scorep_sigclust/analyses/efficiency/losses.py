"""Proposes a remedy for each loss of parallel efficiency. The job then prices and ranks them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from scorep_sigclust.analyses.efficiency.devices import device_name
from scorep_sigclust.analyses.efficiency.imbalance import Imbalances
from scorep_sigclust.analyses.efficiency.thresholds import ACCEPTABLE, GOOD, MIN_NAMED_SHARE, NEARLY_ALL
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

LOCK_WAITS = ("WINDOW_LOCK", "WINDOW_LOCK_IN_TRANSFER", "CRITICAL", "OPENMP_LOCK", "MUTEX")


class Losses:
    """Finds where a run loses time. `blame` is that of a replay which can be trusted, or None."""

    def __init__(self, result: Result, efficiency: Mapping[str, Any], blame: Blame | None) -> None:
        self._result = result
        self._run = result.run
        self._efficiency = efficiency
        self._blame = blame
        self._budget = time_budget(result.run)
        self._breakdown = result.products[Breakdown]
        self._window = self._breakdown.window
        self._least = LEAST_SAVING * self._window
        self._all_ranks = list(range(result.run.rank_count))

    def within_ranks(self) -> Iterator[Finding]:
        """Propose remedies for threads, locks, GPUs and buffer flushes."""
        yield from self._serial_code()
        yield from self._openmp_runtime()
        if self._blame:
            yield from self._locks()
        else:
            yield from self._posix_threads()
        yield from self._devices()
        yield from self._flushes()

    def between_ranks(self) -> Iterator[Finding]:
        """Propose remedies for imbalance, communication and dependencies."""
        parallel = self._efficiency["without_startup"]["parallel"]
        imbalances = Imbalances(self._result, self._blame)
        yield from imbalances.in_functions()
        yield from imbalances.between_codes()
        if parallel >= GOOD:
            return
        # Even work can only end waiting, so it is not worth a replay where there is little.
        if not self._blame or self._breakdown.seconds["waiting"] >= self._least:
            yield from imbalances.in_the_rest()
        if not self._blame:
            yield from self._mpi_time()
            return
        yield from self._transfers()
        if parallel < ACCEPTABLE and self._breakdown.waits:
            yield self._dependencies()

    def hot_spots(self) -> Iterator[Finding]:
        """Ask what it saves to halve the hottest function, and one with clearly more of the critical path."""
        run = self._run
        hottest = hottest_function(run)
        functions = [hottest]
        if self._blame:
            critical = function_sums(run, self._blame.critical * run.tree.useful)
            if critical.max() > critical[hottest] + self._least:
                functions.append(int(critical.argmax()))
        for function in functions:
            change = halved(run, function)
            if not change.paths.any():
                continue
            what_if = typed(run, change.paths, None, change.factor)
            subject = function_name(run, change.paths)
            if not what_if and not change.paths[0]:  # it has callees, which stay as they are
                subject = f"the own time of {subject}"
            remedy = Remedy(f"halving {subject}", (change,), 0.0, Role.NOTE, what_if)
            full_name = run.tree.regions[int(change.paths.argmax())].name
            yield Finding("halved_hot_spot", [], "Tuning", remedy, function=full_name)

    def _with_share(self, time: float) -> str:
        return f"{seconds(time)} ({percent(time / self._window)} of the time)"

    def _main_path(self, times: Floats) -> tuple[list[str], str]:
        """Return the call path with the most of these times, and the words for its share of them."""
        path = int(times.argmax())
        share = times[path] / (np.maximum(times, 0).sum() or 1)
        if share >= NEARLY_ALL:
            where = f"nearly all of it in {path_name(self._run, path)}"
        elif share >= MIN_NAMED_SHARE:
            where = f"{percent(share)} of it in {path_name(self._run, path)}"
        else:
            where = "spread over many places"
        return self._run.tree.path(path), where

    def _waited(self, kinds: list[WaitKind] | None = None) -> Floats:
        """Return the seconds of waiting per call path, summed over the threads that work."""
        tree = self._run.tree
        waits = self._result.products.find(Waits)
        if not waits:
            return np.zeros(len(tree))
        cells = waits.cells[np.isin(waits.cells["kind"], kinds or list(self._breakdown.waits))]
        times = cells["inside"] * (self._breakdown.weights > 0)[cells["location"]]
        return np.bincount(tree.first_variants[cells["path"]], times, len(tree)).astype(float)

    def _mpi_without_waits(self) -> Floats:
        """Return each rank's seconds in MPI that are not known to be waiting."""
        parts = self._breakdown.by_location
        times: Floats = (parts["transfer"] + parts["mpi"])[self._budget.main_threads]
        return times

    def _transfers(self) -> Iterator[Finding]:
        by_rank = self._mpi_without_waits()
        if by_rank.max() < self._least:
            return
        mean = float(by_rank.mean())
        path, where = self._main_path((self._budget.all_paths - self._waited()) * mpi_paths(self._run))
        text = (
            f"Transfers: the mean rank spends {seconds(mean)} in MPI while its partners are ready, "
            f"{where}. Send fewer or smaller messages, or compute meanwhile."
        )
        remedy = Remedy("A network that takes no time", (Without.NETWORK,), mean, what_if=("network=0",))
        yield Finding("communication", self._all_ranks, text, remedy, path=path)

    def _mpi_time(self) -> Iterator[Finding]:
        """Describe the rank with least MPI time, since the others may also wait for an imbalance."""
        by_rank = np.maximum(self._mpi_without_waits(), self._budget.mpi[self._budget.main_threads])
        rank = int(by_rank.argmin())
        time = float(by_rank[rank])
        if time < self._least:
            return
        path, where = self._main_path(mean_paths(self._run, np.array([rank])) * mpi_paths(self._run))
        text = (
            f"MPI: even rank {rank}, which has least, spends {self._with_share(time)} "
            f"waiting or communicating, {where}."
        )
        remedy = Remedy("Avoiding that on every rank", (Without.NETWORK,), time)
        yield Finding("communication", self._all_ranks, text, remedy, path=path)

    def _dependencies(self) -> Finding:
        path, where = self._main_path(self._waited())
        who = "thread" if self._breakdown.threads > self._run.rank_count else "rank"
        text = (
            f"Dependencies: {who}s wait for each other in turn, even if their work is equal. "
            f"The mean {who} now waits {seconds(self._breakdown.seconds['waiting'])}, {where}."
        )
        remedy = Remedy("Letting them do equal work at the same time", (), 0.0, Role.LAST)
        return Finding("serialisation", self._all_ranks, text, remedy, path=path)

    def _locks(self) -> Iterator[Finding]:
        kinds = list(map(WaitKind.named, LOCK_WAITS))
        waited = self._waited(kinds)
        if waited.sum() < self._least:
            return
        cells = self._result.products[Waits].cells
        cells = cells[np.isin(cells["kind"], kinds) & (cells["inside"] > 0)]
        ranks = np.unique(self._run.system.location_ranks[cells["location"]]).tolist()
        path, where = self._main_path(waited)
        who = "rank" if self._run.tree.mpi[waited.argmax()] else "thread"
        mean = float(waited.sum() / self._breakdown.threads)
        text = (
            f"Locks: the mean {who} queues for {seconds(mean)}, {where}. Hold them briefly, or divide them."
        )
        yield Finding("locks", ranks, text, Remedy("Ending the queues", (Without.LOCKS,), mean), path=path)

    def _team_sizes(self) -> Ints:
        """Return the number of OpenMP threads of each rank."""
        in_team = (self._budget.openmp > 0) & (np.array(self._run.system.location_kinds) == "thread")
        sizes: Ints = np.add.reduceat(in_team.astype(np.int64), self._run.system.first_location[:-1])
        return sizes

    def _serial_code(self) -> Iterator[Finding]:
        """Propose to share the work that an OpenMP master does alone."""
        run = self._run
        sizes = self._team_sizes()
        ranks = np.flatnonzero(sizes > 1)
        if not len(ranks):
            return
        serial: Mask = run.tree.useful & run.window.paths & ~runners(run).threads & ~runners(run).streams
        times = mean_paths(run, ranks) * serial
        guess = float(times.sum() * (1 - 1 / sizes.max()))
        if guess < self._least:
            return
        path, where = self._main_path(times)
        text = f"Idle threads: OpenMP workers wait {seconds(times.sum())} for a parallel region, {where}."
        action = "Sharing the master's work among its threads"
        forks = min(self._budget.fork_join[self._budget.main_threads[ranks]].mean(), times.sum())
        if run.kind == "profile":
            text += " That is serial work, or forking and joining; a trace tells which."
        elif forks >= times.sum() / 2:
            text += f" Forking and joining take {seconds(forks)}."
            action = "Joining the regions, with that work inside,"
        team_sizes = set(sizes[ranks].tolist())
        changes = tuple(Scaled(serial, 1 / size, np.flatnonzero(sizes == size)) for size in team_sizes)
        yield Finding("idle-threads", ranks.tolist(), text, Remedy(action, changes, guess), path=path)

    def _openmp_runtime(self) -> Iterator[Finding]:
        tree = self._run.tree
        ranks = np.flatnonzero(self._team_sizes())
        if not len(ranks):
            return
        openmp = tree.where(lambda region: region.paradigm.partition(":")[0] == "openmp")
        paths = openmp & ~tree.useful & ~tree.task_stubs
        times = (self._budget.all_paths - self._waited()).clip(0) * paths / self._breakdown.threads
        if times.sum() < self._least:
            return
        path, where = self._main_path(times)
        text = f"OpenMP: the mean thread spends {seconds(times.sum())} "
        if self._blame:
            text += f"in the runtime, without waiting for another, {where}. Use fewer constructs."
        else:
            text += f"in barriers and the runtime, {where}. Balance the loops, or use fewer constructs."
        remedy = Remedy("A runtime that takes no time", (Scaled(paths, 0.0),), float(times.sum()))
        yield Finding("thread-overhead", ranks.tolist(), text, remedy, path=path)

    def _posix_threads(self) -> Iterator[Finding]:
        """Describe the time in POSIX thread calls, where no replay tells for whom they wait."""
        run = self._run
        paths = run.tree.where(lambda region: region.paradigm == "pthread") & ~run.tree.useful
        if not paths.any():
            return
        is_worker = self._breakdown.weights > 0
        by_path = np.zeros(len(paths))
        by_location = np.zeros(len(is_worker))
        for slab in run.window.slabs():
            here = slice(slab.locations.start, slab.locations.stop)
            time = slab.values("time") * paths * is_worker[here, None]
            by_path += time.sum(axis=0)
            by_location[here] = time.sum(axis=1)
        mean = float(by_path.sum() / self._breakdown.threads)
        if mean < self._least:
            return
        ranks = np.unique(run.system.location_ranks[by_location > 0]).tolist()
        path, where = self._main_path(by_path)
        text = f"Threads: the mean thread spends {seconds(mean)} in POSIX thread calls, {where}."
        remedy = Remedy("Never waiting for another thread", (Scaled(paths, 0.0),), mean)
        yield Finding("thread-overhead", ranks, text, remedy, path=path)

    def _flushes(self) -> Iterator[Finding]:
        flushes = self._run.tree.flushes
        if not flushes.any():
            return
        slabs = self._run.window.slabs()
        by_location = np.concatenate([slab.values("time")[:, flushes].sum(axis=1) for slab in slabs])
        # Whichever thread flushes, the rest of its team waits for it.
        by_rank = np.maximum.reduceat(by_location, self._run.system.first_location[:-1])
        if by_rank.sum() < self._least:
            return
        longest = float(by_rank.max())
        ranks = np.flatnonzero(by_rank >= longest / 2).tolist()
        who = name_ranks(ranks)
        text = f"Measurement: writing out the trace buffer holds {who} for up to {seconds(longest)}."
        remedy = Remedy("Raising SCOREP_TOTAL_MEMORY", (Scaled(flushes, 0.0),), longest)
        yield Finding("measurement", ranks, text, remedy)

    def _devices(self) -> Iterator[Finding]:
        gpu = self._efficiency.get("gpu")
        if not gpu or gpu["load_balance"] is None:
            return
        busiest = max(gpu["devices"], key=lambda device: device["seconds"])
        if gpu["load_balance"] < ACCEPTABLE:
            yield self._device_imbalance(busiest, gpu["load_balance"])
        if busiest["seconds"] < ACCEPTABLE * self._window:
            yield self._idle_devices(gpu["devices"], busiest["seconds"])

    def _device_imbalance(self, busiest: Mapping[str, Any], load_balance: float) -> Finding:
        longest = busiest["seconds"]
        mean = load_balance * longest
        name = device_name(busiest, self._run.rank_count)
        text = f"GPU imbalance: {name} works {seconds(longest)}, against a mean of {seconds(mean)}."
        kernels = Evened(runners(self._run).streams & self._run.tree.useful)
        remedy = Remedy("Sharing the kernels evenly", (kernels,), longest - mean, Role.FAULT, shortest=mean)
        return Finding("device-imbalance", busiest["ranks"], text, remedy)

    def _idle_devices(self, devices: list[dict[str, Any]], longest: float) -> Finding:
        idle = self._window - longest
        ranks = sorted(set().union(*(device["ranks"] for device in devices)))
        text = f"Idle GPUs: even the busiest computes nothing for {self._with_share(idle)}."
        action = "Keeping them busy while the host works"
        changes: tuple[Scaled, ...] = ()
        if self._breakdown.share("computation") >= ACCEPTABLE:  # the hosts are busy, so overlap gains little
            action = "Moving the host's work to them"
            changes = (Scaled(self._run.tree.useful & ~runners(self._run).streams, 0.0),)
        return Finding(
            "idle-devices", ranks, text, Remedy(action, changes, idle, Role.LAST, shortest=longest)
        )
