"""One long visit out of many makes no cluster."""

import re

import numpy as np
import pytest
from support.archives import OPENMP, PARALLEL, Trace
from support.clustering import partition, partition_of

from scorep_sigclust import analyze
from scorep_sigclust.clustering.behaviour import Behaviour, find_clusters
from scorep_sigclust.clustering.choice import choose_clusters
from scorep_sigclust.testing.runs import make_run


def steady_work(ranks, visits=640):
    """Seconds as [ranks, paths, visits]: about 4 s and 1 s in two call paths."""
    noise = np.random.default_rng(0).normal(1, 0.02, (ranks, 2, visits))
    return np.array([4.0, 1.0])[:, None] / visits * noise


def stated_factor(cluster, function):
    """The factor that the reason gives for a function. No field has it."""
    return float(re.match(rf"([0-9.]+)x[^;,]* {function}", cluster.reason)[1])


def clusters_of(work):
    return find_clusters(make_run(work), np.zeros(len(work), int))


@pytest.mark.parametrize("ranks", [2, 8, 64])
@pytest.mark.parametrize("seconds", [0.15, 1, 20])
def test_one_interrupted_visit_makes_no_cluster(ranks, seconds):
    work = steady_work(ranks)
    work[1, 1, 300] += seconds
    assert len(clusters_of(work)) == 1


def test_nor_do_interruptions_of_several_ranks():
    work = steady_work(16)
    work[[1, 4, 6, 11], 1, [5, 90, 200, 600]] += [0.4, 0.7, 1.5, 3]
    assert len(clusters_of(work)) == 1


def test_nor_does_one_where_spreads_are_divided():
    work = steady_work(32)
    work[3, 0, 17] += 20
    run = make_run(work, np.arange(32), barriers=1 + np.arange(32))
    run.classes.update(paths=np.zeros(32, int), visits=np.arange(32))
    _, (cluster,) = choose_clusters(Behaviour(run))
    assert cluster.representative != 3


@pytest.mark.parametrize("interrupted", [1, 9])
def test_an_interrupted_rank_stays_in_its_planted_group(interrupted):
    work = steady_work(16)
    work[:4, 1] *= 1.5
    work[interrupted, 1, 300] += 0.5
    slow, usual = clusters_of(work)
    assert partition([slow, usual]) == partition_of(np.arange(16) < 4)
    assert stated_factor(slow, "work1") == pytest.approx(1.5, abs=0.01)


@pytest.mark.parametrize(
    ("ranks", "visits", "slow_visits"),
    [([1], 640, slice(0, 640, 10)), ([1], 10, 3), ([0, 1, 2, 3], 640, 0)],
    ids=["every tenth visit", "one of few", "equal on a group"],
)
def test_long_visits_that_are_no_accident_make_a_cluster(ranks, visits, slow_visits):
    work = steady_work(16, visits)
    work[ranks, 1, slow_visits] += 1
    assert partition(clusters_of(work)) == partition_of(np.isin(np.arange(16), ranks))


def test_a_visit_that_is_long_on_every_rank_hides_no_slow_rank():
    work = steady_work(8)
    work[:, 1, 0] += 10
    work[2, 1] *= 2
    _, slow = clusters_of(work)
    assert slow.ranks.tolist() == [2] and stated_factor(slow, "work1") == 2


def test_an_interruption_is_seen_in_a_function_whose_other_ranks_wait_for_it(tmp_path):
    archive = Trace(8)
    for rank, master in enumerate(archive.masters):
        for visit in range(64):
            delay = 5000 * (visit == 20)
            archive.enter(master, "exchange")
            archive.now[master] += 100 + delay * (rank == 5)
            archive.call(master, "MPI_Barrier", lasts=1 + delay * (rank != 5))
            archive.leave(master, "exchange")
    result = analyze(archive.write(tmp_path / "trace"), tmp_path / "result", jobs=1)
    assert len(result.clusters) == len(analyze(result.output / "profile.cubex").clusters) == 1
    assert 5 in result.kept and result.representatives != [5]


def test_an_interrupted_worker_thread_makes_no_cluster(tmp_path):
    archive = Trace(8)
    parallel = archive.region("!$omp parallel", OPENMP, PARALLEL)
    for rank, master in enumerate(archive.masters):
        for number, thread in enumerate([master, archive.location(rank)]):
            archive.enter(thread, parallel)
            for visit in range(64):
                archive.call(thread, "compute", lasts=100 + 5000 * ((rank, number, visit) == (5, 1, 20)))
            archive.leave(thread, parallel)
        archive.call(master, "MPI_Barrier", lasts=5001)
    assert len(analyze(archive.write(tmp_path), jobs=1).clusters) == 1
