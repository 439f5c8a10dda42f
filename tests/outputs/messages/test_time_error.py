"""An expansion gives true waits, or none."""

import math

import pytest
from pytest import approx
from support import REPOSITORY, cli
from support.waits import Program

from scorep_sigclust import analyze
from scorep_sigclust.formats.otf2.anchor import read_anchor
from scorep_sigclust.model.events import Kind
from scorep_sigclust.testing import ArchiveBuilder, event_rows


@pytest.fixture(scope="module")
def moving_delay(tmp_path_factory):
    """Another rank is late in each step, and the default bound is longer than a step."""
    program = Program(tmp_path_factory.mktemp("moving"), 4)
    for step in range(1500):
        for rank in program.ranks:
            program.work(rank, 100 if rank == step % 4 else 10, "solve")
        program.collective("Allreduce")
    return program.write()


def round_trip(source, directory, **options):
    before = analyze(source, directory / "result", write="trace,messages", jobs=1, **options)
    done = cli("expand", directory / "result", "-o", directory / "full", "--jobs", 1)
    assert done.returncode == 0
    return before, done.stderr, analyze(directory / "full", jobs=1)


def test_a_bound_longer_than_the_waits_gives_no_wait_and_no_finding(moving_delay, tmp_path):
    before, said, after = round_trip(moving_delay, tmp_path)
    assert before.annotations["waits"]["mean_seconds"] == approx(0.09)
    assert after.run.time_error == before.annotations["time_error"] > 0.09
    assert "--time-error 0" in said and any("--time-error 0" in text for text in after.warnings)
    window = after.annotations["efficiency"]["without_startup"]
    assert (after.annotations["waits"], window["serialisation"], window["transfer"]) == (None, None, None)
    assert before.findings and not after.findings


@pytest.mark.parametrize("options", [{"time_error": 0}, {"time_error": 0.004}, {"keep": "0-3"}])
def test_times_that_are_true_enough_keep_the_waits(moving_delay, tmp_path, options):
    before, said, after = round_trip(moving_delay, tmp_path, **options)
    assert not said
    assert after.annotations["waits"]["seconds"] == approx(before.annotations["waits"]["seconds"], rel=0.05)
    assert after.findings[0]["path"] == before.findings[0]["path"]


def test_without_the_waits_expand_names_the_shortest_that_it_can_show(moving_delay, tmp_path):
    _, said, _ = round_trip(moving_delay, tmp_path, disable=["waits"], time_error=0.2)
    assert "400 ms" in said


def test_the_errors_of_repeated_expansions_add_up(moving_delay, tmp_path):
    round_trip(moving_delay, tmp_path / "a", time_error=0.002, max_clusters=1)
    *_, after = round_trip(tmp_path / "a/full", tmp_path / "b", time_error=0.001, max_clusters=1)
    assert after.run.time_error == approx(0.003)


def test_borrowed_times_have_no_bound(tmp_path):
    done = cli("expand", REPOSITORY / "tests/data/result-format-1", "-o", tmp_path / "full", "--jobs", 1)
    assert "--time-error 0" in done.stderr
    assert read_anchor(tmp_path / "full/traces.otf2").time_error == math.inf


@pytest.mark.parametrize("outside", [0, 150_000])
def test_the_default_bound_is_a_share_of_the_window(tmp_path, outside):
    """The window takes 2 s of 102. The calls `outside` it fill several chunks at either end."""
    builder, second = ArchiveBuilder(tmp_path / "in", 1), 10**9

    def call(name, start, end):
        return [(start, Kind.ENTER, builder.region(name)), (end, Kind.LEAVE, builder.region(name))]

    def idle(start):
        rows = event_rows(call("idle", 0, 0))[[0, 1] * outside]
        rows["time"] = range(start, start + len(rows))
        return rows

    inside = [*call("MPI_Init", second, 50 * second), *call("MPI_Finalize", 52 * second, 101 * second)]
    builder.add_rank(0, [idle(0), event_rows(inside), idle(102 * second)])
    result = analyze(builder.close(), tmp_path / "result", write="messages", jobs=1)
    assert result.annotations["time_error"] == approx(0.002)
