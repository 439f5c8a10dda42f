"""The level that the default chooses, on codes whose ranks all make slightly different MPI calls."""

import numpy as np
import pytest
from support import EXAMPLE, need_shared
from support.archives import OPENMP, PARALLEL, UNDEFINED, Trace
from support.clustering import partition, partition_of

from scorep_sigclust import analyze
from scorep_sigclust.clustering.behaviour import Behaviour
from scorep_sigclust.clustering.choice import choose_clusters
from scorep_sigclust.testing.runs import make_run

SAMPLING, IMPLICIT_BARRIER = 21, 16


def test_an_unstructured_mesh_gives_its_roles(trace, tmp_path):
    directory = trace("mesh-48")
    roles = [line.split()[1] for line in (directory / "roles.txt").read_text().splitlines()]
    result = analyze(directory, tmp_path / "result", jobs=1)
    assert partition(result.clusters) == partition_of(roles)
    assert {roles[one.representative]: one.reason.split(" (")[0] for one in result.clusters} == {
        "writer": "writes the output: 1.20 s in write_output",
        "flame": "6.0x the time in chemistry",
        "ordinary": "usual times",
        "wall": "1.20 s in wall_model, unlike most ranks",
    }
    assert result.annotations["exact_classes"]["count"] == 48 and "Detail" in result.headlines
    assert (
        6 * sum(file.stat().st_size for file in result.output.rglob("*") if file.is_file()) < result.run.size
    )


@pytest.mark.parametrize("ranks", [20, 40])
def test_a_production_code_gives_a_few_accurate_clusters(ranks):
    result = analyze(need_shared(f"profiles/mapflow-{ranks}.cubex"))
    assert len(result.clusters) <= 6 and result.error["useful_time"] < 0.03


@pytest.mark.parametrize("source", ["traces.otf2", "profile.cubex"])
def test_the_places_in_a_cube_are_never_mixed(source, trace):
    result = analyze(trace("lulesh-27") / source, jobs=1, split="none")
    inner_axes = (np.array(np.unravel_index(np.arange(27), (3, 3, 3))) == 1).sum(axis=0)
    assert len(result.clusters) == 4
    for cluster in result.clusters:
        (axes,) = set(inner_axes[cluster.ranks])
        assert cluster.reason.startswith(("corner", "edge", "face", "interior")[axes])


def sweep(tmp_path, calls):
    """Analyse ranks that do equal work. `calls` has the MPI calls of each."""
    archive = Trace(len(calls))
    for master, own in zip(archive.masters, calls, strict=True):
        archive.call(master, "solve", lasts=1000)
        for name in own:
            archive.call(master, name)
    return analyze(archive.write(tmp_path), jobs=1)


def test_ranks_that_send_upwards_and_receive_from_below_are_one_kind(tmp_path):
    result = sweep(tmp_path, [["MPI_Recv"] * rank + ["MPI_Send"] * (7 - rank) for rank in range(8)])
    assert partition(result.clusters) == [list(range(8))]


def test_a_master_stays_apart_from_workers_that_all_differ(tmp_path):
    result = sweep(tmp_path, [["MPI_Recv"] * 28] + [["MPI_Send"] * rank for rank in range(1, 8)])
    assert partition(result.clusters) == [[0], list(range(1, 8))]


@pytest.mark.parametrize(("name", "most"), [("lulesh-8x2", 2), ("miniamr-8", 3)])
def test_a_small_run_gets_no_cluster_per_rank(name, most, trace):
    assert len(analyze(trace(name), jobs=1).clusters) <= most


def test_a_named_signature_keeps_every_class_apart(trace):
    result = analyze(trace("lulesh-27"), jobs=1, signature="pattern")
    assert len(result.clusters) == 27 and "exact_classes" not in result.annotations


def test_few_exact_classes_are_kept_without_a_word():
    result = analyze(EXAMPLE, jobs=1)
    assert result.signature == "pattern" and "exact_classes" not in result.annotations


def test_a_wide_run_with_a_spread_of_work_gets_a_dozen_clusters_at_most():
    random = np.random.default_rng(0)
    cells, calls = random.uniform(1, 1.8, 720), random.integers(100, 400, 720)
    work = cells[:, None] * [5, 2, 1] * random.normal(1, 0.02, (720, 3))
    run = make_run(work, calls - 100, barriers=calls)
    run.classes.update(paths=np.zeros(720, int), visits=run.classes["pattern"])
    _, clusters = choose_clusters(Behaviour(run))
    lost = sum(np.abs(work[one.ranks] - work[one.representative]).sum() for one in clusters)
    assert len(clusters) <= 12 and lost < 0.03 * work.sum()


@pytest.mark.parametrize(
    ("call", "clusters"), [("MPI_Comm_rank", 1), ("MPI_Wtime", 1), ("MPI_Type_size", 1), ("MPI_Bcast", 2)]
)
def test_calls_that_talk_to_nobody_decide_nothing(call, clusters, tmp_path):
    archive = Trace(8)
    for rank, master in enumerate(archive.masters):
        for _ in range(rank):
            archive.call(master, call, lasts=0)
        archive.call(master, "solve", lasts=100)
        archive.call(master, "MPI_Barrier")
    anchor = archive.write(tmp_path / "trace")
    result = analyze(anchor, tmp_path / "result")
    assert len(result.clusters) == len(analyze(result.output / "profile.cubex").clusters) == clusters
    assert len(analyze(anchor, signature="pattern").clusters) == 8


def test_one_slow_thread_in_32_sets_its_rank_apart(tmp_path):
    archive = Trace(16)
    parallel = archive.region("!$omp parallel", OPENMP, PARALLEL)
    barrier = archive.region("!$omp implicit barrier", OPENMP, IMPLICIT_BARRIER)
    for rank, master in enumerate(archive.masters):
        for number, thread in enumerate([master, *(archive.location(rank) for _ in range(31))]):
            busy = 25 if (rank, number) == (5, 3) else 10
            archive.enter(thread, parallel)
            archive.call(thread, "compute", lasts=busy)
            archive.call(thread, barrier, lasts=(25 - busy) * (rank == 5))
            archive.leave(thread, parallel)
        archive.call(master, "MPI_Barrier", lasts=26 - archive.now[master])
    _, slow = analyze(archive.write(tmp_path)).clusters
    assert (slow.ranks.tolist(), slow.reason.split(" (")[0]) == (
        [5],
        "2.5x the time of the slowest thread in compute",
    )


@pytest.mark.parametrize("line_per_rank", [False, True])
def test_sampled_processes_are_alike_whatever_their_ids_and_lines(line_per_rank, tmp_path):
    archive = Trace(4, mpi=False)
    empty, solve, file = map(archive.string, ("", "solve", "a.c"))
    timer = archive.define("InterruptGenerator", archive.string("timer"), 0, 1, 0, 1)
    for rank, master in enumerate(archive.masters):
        root = archive.region(f"app ({1000 + rank})", SAMPLING)
        inner = archive.define(
            "Region", solve, solve, empty, 1, SAMPLING, 0, file, 10 + rank * line_per_rank, 0
        )
        outer = archive.define("CallingContext", root, UNDEFINED, UNDEFINED)
        context = archive.define("CallingContext", inner, UNDEFINED, outer)
        archive.add(master, "CallingContextEnter", outer, 2)
        for _ in range(100):
            archive.add(master, "CallingContextSample", context, 2, timer, after=1)
        archive.add(master, "CallingContextLeave", outer, after=1)
    assert len(analyze(archive.write(tmp_path)).clusters) == 1
