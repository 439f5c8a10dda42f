"""Windows that the master thread's own calls do not mark, and what lies outside a window."""

import pytest
from support.archives import PTHREAD, UNDEFINED, WRAPPER, Trace

from scorep_sigclust import analyze
from scorep_sigclust.analyses.iterations.product import Timeline
from scorep_sigclust.errors import InputError
from scorep_sigclust.model.budget import time_budget

BARRIER = 0


def add_steps(archive, thread, work, length):
    """Ten steps of `length` ticks, each ended by a barrier."""
    for _ in range(10):
        archive.call(thread, "solve", lasts=work)
        archive.enter(thread, "MPI_Barrier")
        archive.add(thread, "MpiCollectiveBegin")
        archive.add(thread, "MpiCollectiveEnd", BARRIER, archive.world, UNDEFINED, 0, 0, after=length - work)
        archive.leave(thread, "MPI_Barrier")


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_rank_without_finalize_ends_with_the_others(tmp_path, monkeypatch, jobs):
    monkeypatch.setattr("scorep_sigclust.readers.otf2.tasks.MOST_LOCATIONS", 2)
    archive = Trace(4)
    for rank, master in enumerate(archive.masters):
        archive.enter(master, "main")
        archive.call(master, "MPI_Init", lasts=10)
        add_steps(archive, master, 100, 101)
        if rank != 3:
            archive.call(master, "MPI_Finalize")
        archive.call(master, "cleanup", lasts=5000)
        archive.leave(master, "main")
    result = analyze(archive.write(tmp_path / "run"), tmp_path / "out", jobs=jobs)
    assert time_budget(result.run).total.tolist() == [1010] * 4
    assert not result.findings and result.annotations["waits"]["analysed"] == 1
    assert [warning for warning in result.warnings if "MPI_Finalize" in warning and "rank 3" in warning]


def test_its_own_later_mpi_calls_still_count(tmp_path):
    archive = Trace(2)
    for master, (name, ticks) in zip(archive.masters, [("MPI_Finalize", 1), ("MPI_Wait", 70)], strict=True):
        archive.call(master, "MPI_Init", lasts=10)
        archive.call(master, "solve", lasts=100)
        archive.call(master, name, lasts=ticks)
        archive.call(master, "cleanup", lasts=500)
    assert time_budget(analyze(archive.write(tmp_path), jobs=1).run).total.tolist() == [100, 170]


def on_a_second_thread(directory):
    """The master only waits. The other thread loads for 5000 ticks first, and rank 2 is twice as slow."""
    archive = Trace(4)
    for rank, master in enumerate(archive.masters):
        thread = archive.location(archive.processes[rank])
        archive.enter(thread, "run")
        archive.call(thread, "load", lasts=5000)
        archive.call(thread, "MPI_Init_thread", lasts=10)
        add_steps(archive, thread, 200 if rank == 2 else 100, 201)
        archive.call(thread, "MPI_Finalize", lasts=10)
        archive.leave(thread, "run", after=300)
        archive.enter(master, "main")
        archive.call(master, archive.region("pthread_join", PTHREAD, WRAPPER), lasts=archive.now[thread])
        archive.leave(master, "main")
    return archive.write(directory)


def test_the_thread_that_calls_mpi_sets_the_window_and_is_rated(tmp_path):
    result = analyze(on_a_second_thread(tmp_path), jobs=1)
    assert time_budget(result.run).total.tolist() == [2010] * 8
    window = result.annotations["efficiency"]["without_startup"]
    assert [window["load_balance"], window["communication"]] == pytest.approx([125 / 200, 200 / 201])
    assert (result.findings[0]["ranks"], result.findings[0]["path"][-1]) == ([2], "solve")


def test_a_span_narrows_that_window_too(tmp_path):
    run = analyze(on_a_second_thread(tmp_path), jobs=1, focus="4000:5500").run
    assert time_budget(run).total.tolist() == [490] * 8


@pytest.mark.parametrize(("has_main", "has_mpi"), [(True, True), (True, False), (False, True)])
def test_the_timeline_draws_no_computation_around_the_program(tmp_path, has_main, has_mpi):
    archive = Trace(2, mpi=has_mpi)
    for master in archive.masters:
        archive.add(master, "ProgramBegin", archive.string("app"), [])
        archive.now[master] += 3000
        if has_main:
            archive.enter(master, "main")
        for name in ("MPI_Init", "MPI_Finalize") if has_mpi else ("open", "close"):
            archive.call(master, name, lasts=0)
            archive.now[master] += 1000 * (name in ("MPI_Init", "open"))
        if has_main:
            archive.leave(master, "main")
        archive.add(master, "ProgramEnd", 0, after=5000)
    timeline = analyze(archive.write(tmp_path), jobs=1).products[Timeline]
    (shares,) = timeline.shares.values()
    width = timeline.seconds / len(shares)
    assert shares[:, 0].sum() * width == pytest.approx(1000)
    if has_mpi:  # only calls give the log an order
        assert (timeline.start, timeline.seconds) == (3000, 1000)


def test_a_rank_whose_clock_is_near_the_limit_is_refused(tmp_path):
    archive = Trace(2)
    archive.now[archive.masters[1]] = 2**64 - 1000
    for master in archive.masters:
        archive.call(master, "solve", lasts=10)
    archive.now.clear()
    with pytest.raises(InputError, match=r"traces\.otf2: the time stamp .* of rank 1"):
        analyze(archive.write(tmp_path), jobs=1)
