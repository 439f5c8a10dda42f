"""Sizes count threads and GPUs as well as ranks."""

import pytest
from pytest import approx
from support.archives import CUDA, OPENMP, PARALLEL, STREAM, WRAPPER, Trace
from support.comparison import named

from scorep_sigclust import analyze, compare


def hybrid(directory, ranks, threads, seconds, serial=0):
    """The master computes alone for `serial` seconds, and then every thread for `seconds`."""
    archive = Trace(ranks)
    team = archive.region("!$omp parallel @a.c:1", OPENMP, PARALLEL)
    for process, master in zip(archive.processes, archive.masters, strict=True):
        for thread in [master, *(archive.location(process) for _ in range(threads - 1))]:
            archive.enter(thread, "main", after=0 if thread == master else serial)
            if thread == master:
                archive.call(master, "prepare", lasts=serial)
            archive.enter(thread, team)
            archive.call(thread, "push", lasts=seconds)
            archive.leave(thread, team)
            archive.leave(thread, "main")
    return archive.write(directory)


def offloading(directory, ranks, gpus_per_rank=1):
    """Each host works for 10 s, and then waits while all the GPUs share 400 s."""
    archive, length = Trace(ranks), 400 // (ranks * gpus_per_rank)
    for process, master in zip(archive.processes, archive.masters, strict=True):
        archive.enter(master, "main")
        archive.call(master, "prepare", lasts=10)
        archive.call(master, archive.region("cudaDeviceSynchronize", CUDA, WRAPPER), lasts=length)
        archive.leave(master, "main")
        for device in range(gpus_per_rank):
            stream = archive.location(process, STREAM, name=f"CUDA[{device}:7]")
            archive.call(stream, archive.region("axpy", CUDA), lasts=length, after=10)
    return archive.write(directory)


def test_more_threads_are_a_scaling_study(tmp_path):
    comparison = compare(hybrid(tmp_path / "a", 2, 1, 80, 20), hybrid(tmp_path / "b", 2, 4, 20, 20), jobs=1)
    assert comparison.scaling == "strong" and [run["threads"] for run in comparison.runs] == [1, 4]
    assert comparison.runs[1]["efficiency"]["global"] == approx(100 / (4 * 40))
    assert named(comparison, "seconds") == [("poor-scaling", "prepare", approx(15))]
    assert "one thread" in comparison.findings[0]["text"]


def test_threads_that_gain_nothing_are_not_taken_for_weak_scaling(tmp_path):
    runs = hybrid(tmp_path / "a", 2, 1, 20), hybrid(tmp_path / "b", 2, 4, 20)
    unsure = compare(*runs, jobs=1, output=tmp_path / "out")
    assert unsure.scaling is None and "4 threads" in unsure.warnings[0] and "--scaling" in unsure.warnings[0]
    assert compare(*runs, jobs=1, scaling="strong").runs[1]["efficiency"]["global"] == approx(0.25)


@pytest.mark.parametrize(("seconds", "found"), [(10, []), (12, [("regression", "push", "slower calls", 2)])])
def test_another_split_of_the_same_cores_is_a_change_and_no_scaling(seconds, found, tmp_path):
    runs = hybrid(tmp_path / "a", 4, 4, 10), hybrid(tmp_path / "b", 16, 1, seconds)
    comparison = compare(*runs, jobs=1, output=tmp_path / "out")
    assert comparison.scaling is None and "same cores" in comparison.headlines["Resources"]
    assert "global" not in comparison.runs[1]["efficiency"]
    assert named(comparison, "cause", "seconds") == found


@pytest.mark.parametrize(("ranks", "gpus_per_rank"), [(16, 1), (2, 8)])
def test_global_efficiency_falls_with_gpus_times_time(ranks, gpus_per_rank, tmp_path):
    comparison = compare(
        offloading(tmp_path / "a", 2), offloading(tmp_path / "b", ranks, gpus_per_rank), jobs=1
    )
    small, large = (run["efficiency"]["global"] for run in comparison.runs)
    assert [run["gpus"] for run in comparison.runs] == [2, 16]
    assert large / small == approx(2 * 210 / (16 * 35))
    assert named(comparison, "seconds") == [("poor-scaling", "prepare", approx(10 - 10 / 8))]


def test_a_result_without_its_profile_keeps_its_threads_and_gpus(tmp_path):
    run = hybrid(tmp_path / "run", 2, 4, 20, 20)
    comparison = compare(analyze(run, tmp_path / "tables", write="tables", jobs=1).output, run, jobs=1)
    assert [run["threads"] for run in comparison.runs] == [4, 4] and comparison.findings == []
    stored = analyze(offloading(tmp_path / "gpu", 2), tmp_path / "gpu-tables", write="tables", jobs=1).output
    comparison = compare(stored, offloading(tmp_path / "more", 2, 8), jobs=1)
    assert [run["gpus"] for run in comparison.runs] == [2, 16]
    assert named(comparison, "seconds") == [("poor-scaling", "prepare", approx(10 - 10 / 8))]


@pytest.mark.parametrize(
    "name", ["tiny-pthreads-4", "tiny-omp-tasks-4x3", "casita-cuda-simple", "fastotf2-mi300"]
)
def test_a_result_without_its_profile_has_the_resources_of_its_trace(trace, name, tmp_path):
    stored = analyze(trace(name), tmp_path / "tables", write="tables", jobs=1).output
    comparison = compare(stored, trace(name), jobs=1)
    first, second = ((run["threads"], run["gpus"], run["seconds"]) for run in comparison.runs)
    assert first == second


def test_cloverleaf_on_a_second_thread_scales_poorly_and_the_findings_have_the_whole_loss(trace):
    comparison = compare(trace("cloverleaf-1x1"), trace("cloverleaf-1x2"), jobs=1)
    one, two = (run["seconds"] for run in comparison.runs)
    assert comparison.scaling == "strong"
    assert comparison.runs[1]["efficiency"]["global"] == approx(0.53, abs=0.01)
    assert sum(finding["seconds"] for finding in comparison.findings) == approx(two - one / 2, rel=0.02)
    in_work, in_runtime = (finding["text"] for finding in comparison.findings)
    assert "_kernel.f90" in in_work and "!$omp implicit barrier (" in in_runtime
