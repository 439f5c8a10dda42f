"""OpenMP as OPARI2 records it, and as OMPT does by Score-P 9's source."""

from dataclasses import replace

import numpy as np
import pytest
from support.archives import OPENMP, PARALLEL, RANK_LOCATIONS, UNDEFINED, Trace

from scorep_sigclust import analyze
from scorep_sigclust.analyses.efficiency.hot_spots import HotSpots
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import Region

LOOP, BARRIER, IMPLICIT_BARRIER, ALL_TO_ALL = 3, 15, 16, 25
ALLREDUCE = 11
PARTS = ("useful", "mpi", "offload", "openmp_runtime", "thread_barriers", "measurement", "unrecorded")


class Hybrid(Trace):
    def __init__(self, ranks, size):
        super().__init__(ranks)
        self.threads = [
            [master, *(self.location(process) for _ in range(1, size))]
            for master, process in zip(self.masters, self.processes, strict=True)
        ]
        self.group(RANK_LOCATIONS, [thread for own in self.threads for thread in own], OPENMP)
        self.teams = [self.comm(range(r * size, (r + 1) * size), paradigm=OPENMP) for r in range(ranks)]

    def parallel(self, rank, body, lasts, where="@a.c:10", fork=0, join=0):
        """Each thread runs body(thread, number), and waits in the closing barrier."""
        master, team = self.masters[rank], self.teams[rank]
        region = self.region(f"!$omp parallel {where}", OPENMP, PARALLEL)
        barrier = self.region(f"!$omp implicit barrier {where}", OPENMP, IMPLICIT_BARRIER)
        self.add(master, "ThreadFork", OPENMP, len(self.threads[rank]))
        start = self.now[master] + fork
        for number, thread in enumerate(self.threads[rank]):
            self.now[thread] = start
            self.add(thread, "ThreadTeamBegin", team)
            self.enter(thread, region)
            body(thread, number)
            self.call(thread, barrier, lasts=start + lasts - self.now[thread])
            self.leave(thread, region)
            self.add(thread, "ThreadTeamEnd", team)
        self.add(master, "ThreadJoin", OPENMP, after=join)

    def allreduce(self, rank, until):
        master, region = self.masters[rank], self.region("MPI_Allreduce", role=ALL_TO_ALL)
        self.enter(master, region)
        self.add(master, "MpiCollectiveBegin")
        self.now[master] = until
        self.add(master, "MpiCollectiveEnd", ALLREDUCE, self.world, UNDEFINED, 8, 8)
        self.leave(master, region)


def stepping(directory, ompt=True, taskgroup=False, where=lambda rank: "@a.c:10"):
    """In each of 10 steps, thread 1 works 200 ticks and two others 100. On rank 2 all work 100 more."""
    archive = Hybrid(4, 3)
    schedule = archive.define("Parameter", archive.string("schedule"), 0)
    for rank, master in enumerate(archive.masters):

        def work(thread, number, rank=rank):
            if taskgroup and number == 0:
                archive.call(thread, archive.region("!$omp taskgroup @a.c:11", OPENMP, BARRIER), lasts=0)
            loop = archive.region(f"!$omp {'for/do' if ompt else 'for'} {where(rank)}", OPENMP, LOOP)
            records = [("ParameterString", schedule, archive.string("static"))] if ompt else []
            archive.call(thread, loop, *records, lasts=100 * (1 + (number == 1) + (rank == 2)))

        archive.enter(master, "main")
        archive.call(master, "MPI_Init", lasts=1)
        for step in range(1, 11):
            archive.parallel(rank, work, 200 + 100 * (rank == 2), where(rank))
            archive.allreduce(rank, 1 + 301 * step)
        archive.call(master, "MPI_Finalize")
        archive.leave(master, "main")
    return analyze(archive.write(directory), jobs=1)


def moved_address(rank):
    return f"@0x{0x55D0_0000_11A9 + 0x3F7000 * rank:08x}"


@pytest.mark.parametrize(
    "variant", [{"ompt": False}, {}, {"taskgroup": True}, {"where": moved_address}], ids=lambda v: str([*v])
)
def test_every_way_to_record_one_program_gives_the_same_answers(tmp_path, variant):
    result = stepping(tmp_path, **variant)
    assert sorted(cluster.ranks.tolist() for cluster in result.clusters) == [[0, 1, 3], [2]]
    waits, window = result.annotations["waits"], result.annotations["efficiency"]["without_startup"]
    assert waits["kinds"]["omp_ibarrier_wait"] == 8000 and waits["kinds"]["mpi_wait_nxn"] == 3000
    assert waits["analysed"] == 1
    assert window["parallel"] == pytest.approx(19000 / 12 / 3010)
    assert window["transfer"] == pytest.approx(300 / 301)


def test_call_paths_do_not_grow_with_load_addresses(tmp_path):
    tree = stepping(tmp_path, where=moved_address).run.tree
    names = [region.name for region in tree.regions if region.role == "parallel"]
    assert names == ["!$omp parallel @0x...1a9"]


def test_a_profiles_constructs_are_one_if_only_their_load_address_differs():
    addresses = ["55d0000011a9", "7f31c44021a9", "55d0000011b0", "004011a9", "004021a9"]
    construct = Region("", paradigm="openmp", role="parallel")
    regions = [Region("main"), *(replace(construct, name=f"!$omp parallel @0x{a}") for a in addresses)]
    tree = CallTree(np.array([-1, 0, 0, 0, 0, 0]), regions, [()] * 6)
    assert tree.first_variants.tolist() == [0, 1, 1, 3, 4, 5]
    assert len(set(tree.identities.tolist())) == 5


def test_mpi_in_a_taskgroup_is_followed(tmp_path):
    archive = Hybrid(2, 1)
    group = archive.region("!$omp taskgroup", OPENMP, BARRIER)
    for rank, master in enumerate(archive.masters):

        def work(thread, number, rank=rank):
            archive.enter(thread, group)
            if rank == 0:
                archive.call(thread, "solve", lasts=100)
                archive.call(thread, "MPI_Send", ("MpiSend", 1, archive.world, 0, 8))
            else:
                archive.enter(thread, "MPI_Recv")
                archive.add(thread, "MpiRecv", 0, archive.world, 0, 8, after=101)
                archive.leave(thread, "MPI_Recv")
            archive.leave(thread, group)

        archive.enter(master, "main")
        archive.parallel(rank, work, 102)
        archive.leave(master, "main")
    assert analyze(archive.write(tmp_path), jobs=1).annotations["waits"]["kinds"]["mpi_latesender"] == 100


@pytest.mark.parametrize("has_main", [True, False])
def test_forks_joins_and_flushes_are_no_useful_time(tmp_path, has_main):
    archive = Hybrid(1, 2)
    master = archive.masters[0]
    if has_main:
        archive.enter(master, "main")
    for step in range(10):
        archive.call(master, "serial", lasts=2)
        flush = 50 * (step == 5)
        if flush:  # it comes with the fork
            archive.add(master, "BufferFlush", archive.now[master] + flush)
        archive.parallel(0, lambda t, _: archive.call(t, "kernel", lasts=3), 4, fork=4 + flush, join=5)
    archive.call(master, "serial", lasts=0)
    if has_main:
        archive.leave(master, "main")
    result = analyze(archive.write(tmp_path), jobs=1)
    budget = time_budget(result.run)
    parts = {name: getattr(budget, name).tolist() for name in PARTS if getattr(budget, name).any()}
    assert parts == {
        "useful": [50, 30],
        "openmp_runtime": [90, 0],
        "thread_barriers": [10, 10],
        "measurement": [50, 0],
    }
    assert result.annotations["efficiency"]["parallel"] == pytest.approx(40 / 200)
    assert result.tables["ranks"].columns["useful_seconds"].tolist() == [80]
    assert result.products[HotSpots].forking[0] == pytest.approx(90)


@pytest.mark.parametrize("name", ["lulesh-8x2", "tiny-flush-4", "tiny-omp-tasks-4x3", "casita-cuda-simple"])
def test_the_parts_of_the_budget_add_up_on_real_runs(trace, name):
    budget = time_budget(analyze(trace(name), jobs=1, disable="waits,iterations").run)
    assert sum(getattr(budget, part) for part in PARTS) == pytest.approx(budget.total, abs=1e-9)
