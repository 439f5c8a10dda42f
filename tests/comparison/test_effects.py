"""The findings add up to the change in run time."""

import json

import numpy as np
import pytest
from pytest import approx
from support.comparison import compared, named
from support.waits import Program

from scorep_sigclust import analyze, compare
from scorep_sigclust.comparison.effects import leading_shares
from scorep_sigclust.comparison.findings import added_seconds
from scorep_sigclust.comparison.run_table import run_rows

RANK = np.arange(8)
WORK = {"main/solve": 6, "main/smooth": 3}


def stepping(directory, solve=lambda rank, step: 100, update=lambda rank, step: 20):
    """24 steps on 8 ranks, which meet after each function. The lengths are milliseconds."""
    program = Program(directory, 8)
    for step in range(24):
        for name, length in (("solve", solve), ("update", update)):
            for rank in program.ranks:
                program.work(rank, length(rank, step), name)
            program.collective("Allreduce")
    return program.write()


def as_profile(trace):
    return analyze(trace, trace.parent.with_suffix(".out"), jobs=1).output / "profile.cubex"


def in_turn(rank, step):
    return 150 if rank == step % 8 else 100


def test_a_delay_that_moves_from_rank_to_rank_counts_in_full(tmp_path):
    runs = stepping(tmp_path / "even"), stepping(tmp_path / "moving", in_turn)
    expected = ("solve", approx(1.2), approx(0.15))
    assert named(compare(*runs, jobs=1), "seconds", "rank_seconds") == [("regression", *expected)]
    assert named(compare(*runs[::-1], jobs=1), "seconds", "rank_seconds") == [("improvement", *expected)]


def test_without_causes_that_delay_is_left_in_the_call_that_waits(tmp_path):
    even, moving = stepping(tmp_path / "even"), stepping(tmp_path / "moving", in_turn)
    blind = analyze(moving, tmp_path / "blind", jobs=1, disable=["waits"]).output
    comparison = compare(even, blind, jobs=1)
    assert named(comparison, "seconds") == [
        ("regression", "MPI_Allreduce", approx(1.05)),
        ("regression", "solve", approx(0.15)),
    ]
    assert "more waiting" in comparison.findings[0]["text"]


@pytest.mark.parametrize("form", [lambda trace: trace, as_profile], ids=["traces", "profiles"])
def test_delays_of_different_ranks_in_different_phases_both_count(form, tmp_path):
    slower = stepping(
        tmp_path / "slower", lambda rank, _: 100 + 50 * (rank == 1), lambda rank, _: 20 + 25 * (rank == 6)
    )
    comparison = compare(form(stepping(tmp_path / "even")), form(slower), jobs=1)
    assert named(comparison, "ranks", "seconds") == [
        ("regression", "solve", [1], approx(1.2)),
        ("regression", "update", [6], approx(0.6)),
    ]


def test_work_that_others_hide_counts_only_from_where_it_leads(tmp_path):
    def coupled(ocean):
        return {"main/air": 10.0 * (RANK < 4), "main/ocean": ocean * (RANK >= 4)}

    assert named(compared(tmp_path, coupled(6), coupled(9)), "seconds") == [("regression", "ocean", 0)]
    assert named(compared(tmp_path, coupled(6), coupled(11)), "seconds", "rank_seconds") == [
        ("regression", "ocean", approx(1), approx(5))
    ]


def test_work_that_only_moved_is_named_only_for_what_it_does_to_the_run(tmp_path):
    slope = WORK | {"main/solve": np.linspace(5, 7, 8)}
    assert compared(tmp_path, slope, WORK | {"main/solve": np.linspace(7, 5, 8)}).findings == []
    for before, after, expected in (
        (WORK, slope, ("regression", "solve", "worse balance", approx(1))),
        (slope, WORK, ("improvement", "solve", "better balance", approx(1))),
    ):
        assert named(compared(tmp_path, before, after), "cause", "seconds") == [expected]


def test_the_direction_of_the_run_time_leads(tmp_path):
    comparison = compared(
        tmp_path, WORK | {"main/pack": 1}, {"main/solve": 3, "main/smooth": 5, "main/pack": 3}
    )
    assert [finding["kind"] for finding in comparison.findings] == ["regression", "regression", "improvement"]
    assert comparison.groups[1]["change"] > 0


@pytest.mark.parametrize("seed", range(8))
def test_any_changes_add_up(seed, tmp_path):
    random = np.random.default_rng(seed)
    before = {f"main/part{number}": random.choice([1.0, 2.0], 2).repeat(4) for number in range(4)}
    after = {path: own * random.choice([0.5, 1, 2], 2).repeat(4) for path, own in before.items()}
    comparison = compared(tmp_path, before, after)
    old, new = (run["seconds"] for run in comparison.runs)
    assert sum(map(added_seconds, comparison.findings)) == approx(new - old, abs=0.01 * old)


def test_the_leading_shares_give_the_change_of_the_maximum():
    for before, after in np.random.default_rng(0).integers(0, 9, (200, 2, 6)).astype(float):
        shares = leading_shares(before, after)
        assert (shares.sum(), shares @ (after - before)) == approx((1, after.max() - before.max()))


def test_an_open_span_invents_no_calls(tmp_path):
    runs = stepping(tmp_path / "quick"), stepping(tmp_path / "slow", lambda rank, step: 150)
    assert named(compare(*runs, focus="1:", jobs=1), "cause", "factor") == [
        ("regression", "solve", "slower calls", approx(1.5, rel=0.06))
    ]


def test_breakdowns_are_shown_only_in_parts_that_all_runs_have(tmp_path):
    def stored(trace, name, breakdown, **options):
        summary = analyze(trace, tmp_path / name, jobs=1, **options).output / "clusters.json"
        summary.write_text(json.dumps(json.loads(summary.read_text()) | {"breakdown": breakdown}))
        return summary.parent

    trace = stepping(tmp_path / "run")
    quick = stored(trace, "quick", {"computation": 2, "waiting": 0.5, "transfer": 0.25, "mpi": 0})
    slow = stored(trace, "slow", {"computation": 2, "waiting": 1.5, "transfer": 0.25, "mpi": 0})
    blind = stored(
        trace, "blind", {"computation": 2, "waiting": 0, "transfer": 0, "mpi": 1}, disable=["waits"]
    )
    indented = [row for row in run_rows(compare(quick, slow)) if row[0].startswith(" ")]
    assert indented == [["  waiting", "500 ms", "1.50 s"]]
    assert compare(quick, blind).groups[0]["breakdown"] == {"computation": 2, "mpi": 0.75}
    assert compare(quick, stored(trace, "released", None)).groups[0]["breakdown"] is None
