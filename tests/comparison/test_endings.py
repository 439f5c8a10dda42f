"""A run that ended early is never taken for a faster one."""

import pytest
from support import cli
from support.waits import TICK, Program

from scorep_sigclust import InputError, UsageError, analyze, compare


def played(
    directory, ticks, ranks=4, cut=lambda rank: False, edges=("MPI_Init", "MPI_Finalize"), name="solve"
):
    """20 steps. Ranks that are `cut` record only the first 500 ms."""
    program = Program(directory, ranks)
    for rank in program.ranks:
        program.work(rank, 1, edges[0])
    for _ in range(20):
        for rank in program.ranks:
            program.work(rank, ticks + rank, name)
        program.collective("Allreduce")
    for rank in program.ranks:
        program.work(rank, 1, edges[1])
    program.write(keeps=lambda rank, event: not cut(rank) or event[0] * TICK < 5e8)
    return directory


@pytest.fixture
def runs(tmp_path):
    return played(tmp_path / "whole", 100), played(tmp_path / "killed", 140, cut=lambda rank: True)


def test_it_fails_the_gate_and_is_no_improvement(runs, tmp_path):
    done = cli("compare", *runs, "--fail-above", 5, "--jobs", 1, cwd=tmp_path)
    assert done.returncode == 3 and "killed was cut off" in done.stderr
    assert "Finding" not in done.stdout


@pytest.mark.parametrize("write", [None, "profile", "tables"])
def test_python_and_stored_results_know_it_too(runs, tmp_path, write):
    if write:
        runs = [analyze(run, tmp_path / f"{run.name}-out", write=write, jobs=1).output for run in runs]
    comparison = compare(*runs, runs[0], jobs=1)
    assert [run["cut_off"] for run in comparison.runs] == [[], [0, 1, 2, 3], []]
    assert [run["change"] for run in comparison.runs] == [0, None, 0]
    assert comparison.slower_than(1000) == [comparison.runs[1]] and not comparison.findings


def test_nothing_passes_against_a_base_that_was_cut_off(runs):
    for other in runs:
        comparison = compare(runs[1], other, jobs=1)
        assert comparison.slower_than(1000) == comparison.runs[1:] and not comparison.findings


def test_one_rank_is_enough(runs, tmp_path):
    other = played(tmp_path / "crashed", 50, cut=lambda rank: rank == 2)
    assert [run["cut_off"] for run in compare(runs[0], other, jobs=1).slower_than(5)] == [[2]]


def test_a_producer_that_records_neither_edge_cuts_nothing_off(tmp_path):
    runs = [played(tmp_path / str(ticks), ticks, edges=("begin", "end")) for ticks in (100, 50)]
    comparison = compare(*runs, jobs=1)
    assert not comparison.slower_than(0) and comparison.findings[0]["kind"] == "improvement"


def test_it_has_no_place_in_a_scaling_study(runs, tmp_path):
    with pytest.raises(InputError, match="killed was cut off"):
        compare(played(tmp_path / "small", 200, ranks=2), runs[1], jobs=1)


def test_a_span_before_the_cut_can_be_compared_but_not_gated(runs):
    comparison = compare(*runs, focus=":0.3", jobs=1)
    assert not comparison.runs[1]["cut_off"]
    with pytest.raises(UsageError, match="equally long in every run"):
        comparison.slower_than(5)


@pytest.mark.parametrize("name", ["phase\t1", "a\nb", "bell\x07", "c1\x9b", " padded\r", "\ufffe"])
@pytest.mark.parametrize("write", [None, "profile"])
def test_a_stored_result_equals_its_trace_whatever_its_names(tmp_path, name, write):
    source = played(tmp_path / "run", 10, name=name)
    stored = analyze(source, tmp_path / "out", write=write, jobs=1).output
    for focus in (None, name):
        comparison = compare(stored, source, jobs=1, focus=focus)
        assert not comparison.findings and "Unshared" not in comparison.headlines
