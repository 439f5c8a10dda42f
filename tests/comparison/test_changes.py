"""Before and after."""

import numpy as np
import pytest
from pytest import approx
from support import EXAMPLE
from support.archives import Trace
from support.comparison import WAIT, compared, named, profile
from support.waits import Program

from scorep_sigclust import analyze, compare

WORK = {"main/solve": 6, "main/smooth": 3}


def in_form(form, directory, output):
    if form in ("trace", "profile"):
        return directory / ("traces.otf2" if form == "trace" else "profile.cubex")
    return analyze(directory, output, jobs=1, write=form).output


@pytest.mark.parametrize(
    "forms",
    [("trace", "trace"), ("profile", "profile"), ("tables,profile", "profile"), ("tables", "profile,json")],
)
def test_the_slower_function_is_named_alone_and_a_repeat_names_nothing(forms, trace, tmp_path):
    base, slower, again = (
        in_form(form, trace(name), tmp_path / name)
        for form, name in zip(
            (*forms, forms[1]), ("strong-8", "strong-8-slower", "strong-8-again"), strict=True
        )
    )
    (finding,) = compare(base, slower, jobs=1).findings
    assert finding["path"] == ["strong", "main", "iterate", "smooth"]
    assert (finding["kind"], finding["cause"], len(finding["ranks"])) == ("regression", "slower calls", 8)
    assert (finding["factor"], finding["seconds"]) == approx((1.25, 0.4), rel=0.01)
    assert compare(base, again, jobs=1).findings == []
    assert named(compare(slower, base, jobs=1), "factor") == [
        ("improvement", "smooth", approx(0.8, rel=0.01))
    ]


@pytest.mark.parametrize("file", ["traces.otf2", "profile.cubex"])
def test_extra_work_and_a_slow_node_are_told_apart(file, trace):
    comparison = compare(trace("heat-quiet-36") / file, EXAMPLE / file, jobs=1)
    node03 = list(range(18, 27))
    assert named(comparison, "ranks", "cause") == [
        ("regression", "gather", [14], "slower calls"),
        ("regression", "stencil", node03, "higher memory latency"),
        ("regression", "gather", node03, "higher memory latency"),
    ]
    work, latency, _ = (finding["text"] for finding in comparison.findings)
    assert "more work" in work and "node03" in latency and "1.40x" in latency


def test_more_calls_are_told_from_slower_ones(tmp_path):
    comparison = compared(tmp_path, WORK, {"main/solve": 12, "main/smooth": 4}, visits={"main/solve": 2})
    assert named(comparison, "cause") == [
        ("regression", "solve", "more calls"),
        ("regression", "smooth", "slower calls"),
    ]


def test_the_call_that_waits_is_not_blamed(tmp_path):
    comparison = compared(tmp_path, WORK, WORK | {"main/smooth": [3] * 7 + [9]})
    assert named(comparison, "ranks", "seconds") == [("regression", "smooth", [7], approx(6))]


def test_a_slower_network_is_named_beside_work_that_others_wait_for(tmp_path):
    before = WORK | {"main/MPI_Sendrecv": 1}
    comparison = compared(tmp_path, before, before | {"main/smooth": [3] * 7 + [9], "main/MPI_Sendrecv": 2})
    assert named(comparison, "seconds")[1:] == [("regression", "MPI_Sendrecv", approx(1))]


def test_changes_that_cancel_are_both_named(tmp_path):
    comparison = compared(tmp_path, WORK | {WAIT: 1}, WORK | {"main/solve": 4, WAIT: 3})
    assert comparison.runs[1]["change"] == approx(0)
    assert sorted(named(comparison)) == [("improvement", "solve"), ("regression", "MPI_Allreduce")]


def test_a_slowdown_that_is_spread_thinly_is_still_reported(tmp_path):
    before, after = ({f"main/part{n}": seconds for n in range(100)} for seconds in (0.1, 0.12))
    (finding,) = compared(tmp_path, before, after).findings
    assert finding["factor"] == approx(1.2) and finding["path"] == ["app"]


def test_a_role_that_moves_to_other_ranks_is_no_change(tmp_path):
    before, after = (WORK | {"main/flame": np.roll([5, 5, 1, 1, 1, 1, 1, 1], shift)} for shift in (0, 3))
    assert compared(tmp_path, before, after).findings == []
    after["main/flame"] = np.where(after["main/flame"] == 5, 7, 1)
    (finding,) = compared(tmp_path, before, after).findings
    assert (finding["ranks"], finding["factor"]) == ([3, 4], approx(1.4))
    assert "the ranks with extra flame" in finding["text"]


@pytest.mark.parametrize(("ranks", "noise"), [(4, 0.02), (16, 0.05), (64, 0.1)])
@pytest.mark.slow
def test_noise_over_ranks_is_seldom_a_change_and_hides_no_large_one(ranks, noise, tmp_path):
    def run(seed, work):
        return profile(tmp_path / f"{seed}.cubex", work, ranks, noise=noise, seed=seed)

    base = run(0, WORK)
    assert sum(bool(compare(base, run(seed, WORK)).findings) for seed in range(1, 11)) <= 1
    assert named(compare(base, run(11, WORK | {"main/smooth": 3.6}))) == [("regression", "smooth")]


def stepping(directory, lengths):
    """`lengths` of `solve` as [steps, ranks], with a barrier after each step."""
    archive = Trace(lengths.shape[1])
    for master, own in zip(archive.masters, lengths.T.tolist(), strict=True):
        archive.enter(master, "main")
        for length, longest in zip(own, lengths.max(axis=1).tolist(), strict=True):
            archive.call(master, "solve", lasts=length)
            archive.enter(master, "MPI_Barrier")
            archive.add(master, "MpiCollectiveBegin")
            archive.add(
                master, "MpiCollectiveEnd", 0, archive.world, 2**32 - 1, 0, 0, after=longest - length + 1
            )
            archive.leave(master, "MPI_Barrier")
        archive.leave(master, "main")
    return archive.write(directory)


def test_one_stalled_iteration_is_noise_and_a_lasting_change_of_that_size_is_not(tmp_path):
    quiet = np.full((20, 4), 1000)
    stalled = quiet + 1200 * (np.arange(20) == 7)[:, None]
    base = stepping(tmp_path / "base", quiet)
    assert compare(base, stepping(tmp_path / "stalled", stalled)).findings == []
    assert named(compare(base, stepping(tmp_path / "lasting", quiet + 60))) == [("regression", "solve")]


def test_work_that_is_only_spread_worse_is_blamed_for_the_waiting(tmp_path):
    even = np.full((20, 4), 1000)
    in_turn = 800 + 800 * np.tile(np.eye(4, dtype=int), (5, 1))
    comparison = compare(stepping(tmp_path / "even", even), stepping(tmp_path / "in turn", in_turn))
    assert named(comparison, "cause", "seconds") == [
        ("regression", "solve", "more waiting", approx(12000, rel=0.01))
    ]


def test_each_new_function_is_named_with_its_own_time_and_ranks(tmp_path):
    rank = np.arange(8)
    fresh = {"main/stats": 1.0 * (rank == 0), "main/log": 1.0 * (rank == 5)}
    assert sorted(named(compared(tmp_path, WORK, WORK | fresh), "ranks", "rank_seconds")) == [
        ("regression", "log", [5], approx(1)),
        ("regression", "stats", [0], approx(1)),
    ]
    nested = compared(tmp_path, WORK, WORK | {"main/diag/a": 0.5, "main/diag/b": 0.5})
    assert named(nested, "seconds", "cause") == [("regression", "diag", approx(1), "new function")]


def test_a_replaced_function_is_not_blamed_on_its_caller(tmp_path):
    (finding,) = compared(tmp_path, WORK | {"main/flux": 2}, WORK | {"main/check": 1}).findings
    assert finding["cause"] == "replaced function" and finding["seconds"] == approx(1)
    assert "from check (1.00 s) in place of flux (2.00 s)" in finding["text"]


@pytest.mark.parametrize(("extra", "found"), [(2000, [("regression", "work")]), (150, [])])
def test_one_slow_iteration_is_noise_only_if_it_is_a_small_part_of_the_run(tmp_path, extra, found):
    def run(name, extra):
        program = Program(tmp_path / name, 4)
        for step in range(40):
            for rank in range(4):
                program.work(rank, 100 + extra * (step == 20))
            program.collective("Barrier")
        return program.write()

    assert named(compare(run("base", 0), run("spike", extra), jobs=1)) == found


def test_a_hybrid_run_has_the_efficiencies_of_its_own_summary(trace):
    path = trace("lulesh-8x2") / "profile.cubex"
    own, shown = analyze(path).annotations["efficiency"]["without_startup"], compare(path, path).runs[0]
    figures = shown["efficiency"]
    assert figures["load_balance"] == own["mpi"]["load_balance"] > 0.9
    assert figures["load_balance"] * figures["communication"] * figures["threads"] == approx(own["parallel"])
