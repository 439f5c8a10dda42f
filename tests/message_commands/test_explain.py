"""`explain DIR` and `explain DIR A B`."""

import re

import pytest
from support import EXAMPLE, cli
from support.archives import Trace, analyze, ring

from scorep_sigclust.cli import main


@pytest.fixture
def explain(tmp_path, capsys):
    def run(source, *ranks, **options):
        if isinstance(source, Trace):
            source = source.write(tmp_path / "in") if not (tmp_path / "in").exists() else tmp_path / "in"
        analyze(source, tmp_path / "result", **{"write": "messages", "force": True, **options})
        assert main(["explain", str(tmp_path / "result"), *map(str, ranks)]) == 0
        return re.sub(" +", " ", capsys.readouterr().out)

    return run


@pytest.mark.parametrize("write", ["messages", "json"])
def test_classes_parameters_and_reasons(explain, write):
    text = explain(EXAMPLE, split="auto", write=write)
    counts = re.findall(r"^(paths|visits|sequence|pattern \*|peers|exact) (\d+)", text, re.MULTILINE)
    assert [int(count) for _, count in counts] == [1, 3, 3, 3, 9, 9]
    assert "peers (as peer - rank) 9 vary\n" in text
    assert "communicators 3 the same where the calls are the same\n" in text
    assert "roots 1 the same\n" in text
    assert re.search(r"^\d 1 14 14 .*gather", text, re.MULTILINE)


def test_a_profile_gives_what_is_known(explain):
    text = explain(EXAMPLE / "profile.cubex", write="json")
    assert "visits * 3" in text and "need a trace" in text and "\npattern" not in text
    text = explain(EXAMPLE / "profile.cubex", 0, 14, write="json")
    assert "rank 0 is in cluster 0" in text and "made from a profile" in text


def test_ranks_of_different_classes_part_at_a_call(explain):
    text = explain(EXAMPLE, 0, 7)
    assert "alike at paths\n" in text and "First difference at pattern: different calls" in text
    assert "rank 0, MPI event 23: calls main > timestep > halo > MPI_Waitall" in text
    assert "rank 7, MPI event 23: calls main > timestep > halo > MPI_Irecv" in text


def test_ranks_that_only_their_times_divide(explain):
    text = explain(EXAMPLE, 14, 15, split="auto")
    assert "the time in gather" in text and "one class at pattern" in text
    assert "No MPI call or parameter differs" in text


def test_peers_and_roots_are_world_ranks(explain):
    run = Trace(4)
    backwards = run.comm([3, 2, 1, 0], "backwards")
    for rank in range(4):
        run.call(rank, "MPI_Bcast", ("MpiCollectiveEnd", 1, backwards, rank == 2, 0, 8))
        run.call(rank, "MPI_Send", ("MpiSend", (2 - rank) % 4, backwards, 5, 8 + (rank == 1)))
    text = explain(run, 0, 1)
    assert "First differing call or parameter: different bytes\n" in text
    assert (
        "rank 0, MPI event 5: MPI_Send: send, partner rank 1 (+1), communicator backwards <1>, tag 5, bytes 8"
        in text
    )
    assert (
        "rank 1, MPI event 5: MPI_Send: send, partner rank 2 (+1), communicator backwards <1>, tag 5, bytes 9"
        in text
    )
    text = explain(run, 0, 2)
    assert "different root\n" in text and text.index("root rank 3") < text.index("root rank 2")


def test_a_partner_that_breaks_the_pattern(explain):
    run = Trace(4)
    for rank in range(4):
        for step in (1, 1 + (rank == 0)):
            run.call(rank, "MPI_Send", ("MpiSend", (rank + step) % 4, run.world, 0, 8))
    text = explain(run, 0, 1)
    assert "First difference at pattern: different partner" in text
    assert re.findall(r"MPI event 5: .*partner rank (\d).*partner number (\d)", text) == [
        ("2", "2"),
        ("2", "1"),
    ]


def test_counts_at_visits_and_a_rank_that_stops(explain):
    run = ring(2)
    run.call(1, "MPI_Barrier")
    text = explain(run, 0, 1, signature="visits")
    assert "rank 0: calls MPI_Barrier 0 times" in text and "rank 1: calls MPI_Barrier 1 times" in text
    assert "rank 0: makes no further call" in text


def test_polling_comes_last(trace, explain):
    text = explain(trace("tiny-polling-8"), 2, 3)
    assert "differ at exact\n" in text and "differ only in polling" in text


def test_ranks_that_are_apart_for_another_reason(explain):
    run = Trace(2)
    for rank, program in enumerate(("ocean", "air")):
        run.add(rank, "ProgramBegin", run.string(program), [])
        run.call(rank, "MPI_Barrier")
    assert "they run different programs" in explain(run, 0, 1)


def test_names_cannot_move_the_cursor(explain):
    run = Trace(2)
    run.call(0, "MPI_\x1b[2J\nSend")
    run.call(1, "MPI_Recv")
    assert "calls MPI_\\x1b[2J Send" in explain(run, 0, 1)


@pytest.mark.parametrize("ranks", [["0,7"], ["0,", "7"], [" 0 ", "07"], ["0 7"]])
def test_ranks_as_people_type_them(explain, ranks):
    assert explain(EXAMPLE, *ranks) == explain(EXAMPLE, 0, 7)


@pytest.mark.parametrize(
    ("ranks", "cause"),
    [(["1"], "two rank"), (["1", "2", "3"], "two rank"), (["a", "1"], "two rank"), (["-1", "1"], "two rank"),
     (["3", "3"], "two different"), (["0", "36"], "no rank 36")],
)  # fmt: skip
def test_bad_ranks_are_bad_usage(tmp_path, ranks, cause):
    analyze(EXAMPLE, tmp_path / "result", write="json")
    done = cli("explain", tmp_path / "result", *ranks)
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_a_directory_that_is_no_result():
    done = cli("explain", EXAMPLE)
    assert done.returncode == 1 and "give the directory that the main job wrote" in done.stderr
