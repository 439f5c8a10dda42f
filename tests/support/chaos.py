"""Programs that no MPI would run: every sort of call, at impossible times, and with records missing."""

import random
import types
from unittest import mock

import numpy as np

from scorep_sigclust import analyze
from scorep_sigclust.analyses.waits import cells, recorder, replay
from scorep_sigclust.model.changes import Evened, Predictor, Scaled, Without
from scorep_sigclust.model.wait_sums import Waits, caused_by
from scorep_sigclust.model.waiting import Waiting
from scorep_sigclust.plugin import Offer, hookimpl
from scorep_sigclust.readers.otf2 import tasks
from support.archives import (
    CUDA,
    OPENMP,
    PTHREAD,
    RANK_GROUP,
    RANK_LOCATIONS,
    RANK_SELF,
    STREAM,
    WRAPPER,
    Trace,
)

NO_ROOT, ALL_TARGETS = 2**32 - 1, 2**32 - 1
IMPLICIT_BARRIER, CRITICAL, KERNEL_ROLE = 16, 11, 1
WITHOUT_RECORDS = (
    *(
        "MPI_Test",
        "MPI_Iprobe",
        "MPI_Probe",
        "MPI_Wait",
        "MPI_Waitall",
        "MPI_Start",
        "MPI_Ibarrier",
        "usleep",
    ),
    *("MPI_Comm_split", "MPI_Neighbor_alltoall", "MPI_File_write_all", "MPI_File_iwrite", "MPI_Comm_rank"),
    *("MPI_Put", "MPI_Win_flush", "MPI_Mrecv"),
)


class Chaos(Trace):
    def __init__(self, seed, steps=40):
        self.chance = chance = random.Random(seed)
        self.count = chance.randint(2, 6)
        super().__init__(self.count)
        self.resolution = chance.choice((1000, 10**6))
        self.loss, self.longest = chance.choice((0, 0, 0.03)), chance.choice((1, 3, 50))
        self.in_step, self.requests = chance.random() < 0.6, 0
        self.workers = [self.location(process) for process in self.processes]
        self.streams = [self.location(self.process("GPU", 2, process), STREAM) for process in self.processes]
        self.group(RANK_LOCATIONS, [*self.masters, *self.workers], OPENMP)
        self.teams = [self.comm([rank, self.count + rank], paradigm=OPENMP) for rank in range(self.count)]
        self.window = self.define("RmaWin", self.string(""), self.world, 0)
        self.alone = [self.group(RANK_GROUP, [rank]) for rank in range(self.count)]
        some = chance.sample(range(self.count), 2)
        self.comms = {
            self.world: range(self.count),
            self.comm(some): some,
            self.comm([], kind=RANK_SELF): [0],
        }
        self.comms[self.intercomm([0], range(1, self.count))] = range(self.count)
        self.turns, self.pending = [0] * self.count, [[] for _ in range(self.count)]
        for master in self.masters:
            self.enter(master, "main")
            self.play(master, "MPI_Init")
        sorts = [self.message, self.message, self.request, self.completion, self.collective, self.collective]
        sorts += chance.sample(
            [self.silent, self.epoch, self.lock, self.parallel, self.kernel, self.pause], 3
        )
        for _ in range(steps):
            for master in self.masters:
                self.play(master, chance.choice(("solve", "pack")))
            chance.choice(sorts)(*chance.sample(range(self.count), 2))
        for master in self.masters:
            self.play(master, "MPI_Finalize")
            self.leave(master, "main")

    def play(self, location, region, *records):
        self.enter(location, region, self.chance.randint(0, 1))
        # Most programs let a call last until every other location has got as far.
        behind = max(self.now.values()) - self.now[location] if self.in_step and records else 0
        self.now[location] += behind + self.chance.randint(0, self.longest)
        for record in records:
            if self.chance.random() >= self.loss:
                self.add(location, *record)
        self.leave(location, region)

    def speaker(self, rank):
        return (self.workers if self.chance.random() < 0.05 else self.masters)[rank]

    def message(self, one, other):
        tag = self.chance.randrange(2)
        self.play(self.speaker(one), "MPI_Send", ("MpiSend", other, self.world, tag, 8))
        self.play(self.speaker(other), "MPI_Recv", ("MpiRecv", one, self.world, tag, 8))

    def request(self, one, other):
        self.requests += self.chance.choice((1, 256))
        number = self.requests
        self.play(self.masters[other], "MPI_Irecv", ("MpiIrecvRequest", number))
        self.play(self.masters[one], "MPI_Isend", ("MpiIsend", other, self.world, 0, 8, number))
        cancels = self.chance.random() < 0.1
        self.pending[one].append(("MpiRequestCancelled" if cancels else "MpiIsendComplete", number))
        self.pending[other].append(
            ("MpiRequestCancelled", number) if cancels else ("MpiIrecv", one, self.world, 0, 8, number)
        )

    def completion(self, *_):
        for master, pending in zip(self.masters, self.pending, strict=True):
            self.chance.shuffle(pending)
            self.play(master, self.chance.choice(("MPI_Waitall", "MPI_Testall")), *pending)
            pending.clear()

    def collective(self, *_):
        comm, members = self.chance.choice(list(self.comms.items()))
        operation, size = self.chance.choice((0, 1, 9, 11, 12, 14, 17)), self.chance.choice((0, 8, 8, 8))
        end = operation, comm, 0 if operation in (1, 12) else NO_ROOT, size, size
        self.requests += 1
        blocks = self.chance.random() < 0.8
        for rank in members:
            if blocks:
                self.play(self.masters[rank], "MPI_Allreduce", ("MpiCollectiveEnd", *end))
            else:
                self.play(
                    self.masters[rank], "MPI_Iallreduce", ("NonBlockingCollectiveRequest", self.requests)
                )
                self.pending[rank].append(("NonBlockingCollectiveComplete", *end, self.requests))

    def silent(self, *_):
        for name in self.chance.sample(WITHOUT_RECORDS, 3):
            for master in self.masters:
                self.play(master, name)

    def epoch(self, origin, target):
        calls = ("post", target, origin), ("start", origin, target), ("complete", origin, target)
        for name, rank, partner in (*calls, ("wait", target, origin)):
            self.play(
                self.masters[rank], f"MPI_Win_{name}", ("RmaGroupSync", 1, self.window, self.alone[partner])
            )
        for master in self.masters:
            self.play(master, "MPI_Win_fence", ("RmaCollectiveEnd", 0, 1, self.window, NO_ROOT, 0, 0))

    def lock(self, *_):
        for master in self.masters:
            target, shared = self.chance.choice(((0, 0), (0, 1), (ALL_TARGETS, 1)))
            self.play(master, "MPI_Win_lock", ("RmaRequestLock", self.window, target, 0, shared))
            self.play(master, "update")
            self.play(master, "MPI_Win_unlock", ("RmaReleaseLock", self.window, target, 0))

    def parallel(self, rank, _):
        master, worker = self.masters[rank], self.workers[rank]
        self.add(master, "ThreadFork", OPENMP, 2)
        self.now[worker] = max(self.now[worker], self.now[master])
        for thread in (master, worker):
            self.add(thread, "ThreadTeamBegin", self.teams[rank], after=1)
            self.turns[rank] += 1
            turn = OPENMP, 0, self.turns[rank]
            self.play(thread, self.region("!$omp critical", OPENMP, CRITICAL), ("ThreadAcquireLock", *turn))
            self.play(thread, "tally", ("ThreadReleaseLock", *turn))
            self.play(thread, self.region("!$omp implicit barrier", OPENMP, IMPLICIT_BARRIER))
            self.add(thread, "ThreadTeamEnd", self.teams[rank])
        self.add(master, "ThreadJoin", OPENMP, after=1)
        self.play(master, self.region("pthread_cond_wait", PTHREAD, WRAPPER))

    def kernel(self, rank, _):
        master, stream = self.masters[rank], self.streams[rank]
        self.play(master, self.region("cudaLaunchKernel", CUDA, WRAPPER))
        self.now[stream] = max(self.now[stream], self.now[master])
        self.play(stream, self.region("axpy", CUDA, KERNEL_ROLE))
        self.play(master, self.region("cudaDeviceSynchronize", CUDA, WRAPPER))

    def pause(self, *_):
        for master in self.masters if self.chance.random() < 0.2 else ():
            self.add(master, "MeasurementOnOff", 2)
            self.add(master, "MeasurementOnOff", 1, after=2)


def replayed(anchor, blocks, small_chunks=False):
    """The waits of a run, and some predictions, from a replay in so many blocks."""
    predicted = []

    def predict(result, context):
        tree, predictor = result.run.tree, result.products[Predictor]
        faster = Scaled(tree.useful, 0.5, np.array([0]))
        versions = [[], [faster], [faster, Without.NETWORK, Without.LOCKS], [Evened(tree.useful)]]
        predicted.extend([predictor.window, *predictor.predict(versions)])

    plugin = types.ModuleType("predicting")
    plugin.sigclust_findings = hookimpl(lambda: [Offer("predicting", "", predict, (Predictor,))])
    with (
        mock.patch.multiple(tasks, SMALLEST_TASK_BYTES=1, WANTED_TASKS=64),
        mock.patch.object(replay, "RANKS_PER_WORKER", 1),
        mock.patch.object(replay, "MOST_LOG_ROWS", 2 if small_chunks else replay.MOST_LOG_ROWS),
        mock.patch.object(recorder, "MOST_CHUNK_WORDS", 16 if small_chunks else recorder.MOST_CHUNK_WORDS),
        mock.patch.object(cells, "CELLS_AT_ONCE", 1 << 30),
    ):
        result = analyze(anchor, jobs=blocks, plugins=[plugin], disable=["iterations"])
    assert not [warning for warning in result.warnings if "predicting" in warning]
    return result, predicted


def everything_of(result, predicted):
    waits, waiting = result.products[Waits], result.products[Waiting]
    singles = [rows.tolist() for _, rows in waiting.blocks(np.arange(result.run.system.location_count))]
    return {
        "cells": waits.cells.tolist(),
        "unfollowed": waits.coverage.unfollowed.tolist(),
        "costs": np.concatenate(list(waits.costs)).tolist(),
        "single waits": singles,
        "summary": result.annotations["waits"],
        "ideal": waits.ideal_seconds,
        "predictions": predicted,
    }


def check_replay(anchor, blocks=3):
    """What holds for any input, however wrong."""
    result, predicted = replayed(anchor, 1)
    if not (waits := result.products.find(Waits)):
        return
    alone, spread = everything_of(result, predicted), replayed(anchor, blocks, small_chunks=True)
    assert len(spread[0].products[Waits].totals) > 1
    for name, value in everything_of(*spread).items():
        assert value == alone[name], f"the {name} depend on the blocks or on the size of chunks"
    caused = caused_by(np.concatenate(list(waits.costs))).sum()
    assert abs(caused - waits.seconds) <= 1e-6 * waits.seconds, f"costs of {caused} s for {waits.seconds} s"
    window, unchanged, faster, fastest, _ = predicted
    assert abs(unchanged - window) < 1e-9 and fastest - 1e-9 <= faster <= window + 1e-9, predicted
