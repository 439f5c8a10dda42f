"""`--what-if`, against programs that were run again with the change."""

import json

import pytest
from support import EXAMPLE, cli, need_shared
from support.savings import analysed, lockstep, played, ring

from scorep_sigclust import analyze, load
from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.what_if import WhatIf, what_ifs

RUNS = ("relay-8", "onesided-8", "meetings-8", "locks-2x4", "coupled-9", "amg-18", "miniamr-24", "miniamr-8")


@pytest.mark.parametrize("name", RUNS)
def test_measured_savings_are_predicted(trace, name):
    for change, measured in json.loads(need_shared("runs/savings.json").read_text())[name].items():
        result = analyze(trace(name), what_if=change, jobs=1, disable=["iterations"])
        predicted = result.annotations["what_if"]
        window = sum(result.annotations["breakdown"].values())
        assert predicted["changes"] == [change]
        assert predicted["saving"] == pytest.approx(measured, abs=0.05 * measured + 0.005 * window)
        assert predicted["seconds"] + predicted["saving"] == pytest.approx(window, rel=1e-3)


def two_functions(solve, pack):
    return lockstep(solve=lambda rank, step: solve[rank], pack=lambda rank, step: pack[rank])


SOLVE, PACK = (200, 40, 40, 40), (20, 20, 120, 20)


@pytest.mark.parametrize(
    ("changes", "solve", "pack"),
    [
        ("solve=0.5", (100, 20, 20, 20), PACK),
        ("solve@0=0.2", (40, 40, 40, 40), PACK),
        ("solve@1-3=0", (200, 0, 0, 0), PACK),
        ("solve=even", (80, 80, 80, 80), PACK),
        ("solve@0,1=even", (120, 120, 40, 40), PACK),
        ("pack=3", SOLVE, (60, 60, 360, 60)),
        (["solve=even", "pack@2=1/6"], (80, 80, 80, 80), (20, 20, 20, 20)),
        ("main=0.5", (100, 20, 20, 20), (10, 10, 60, 10)),
    ],
)
def test_the_prediction_is_the_length_of_the_changed_program(tmp_path, changes, solve, pack):
    result = analysed(tmp_path / "before", 4, 10, two_functions(SOLVE, PACK), what_if=changes)
    _, measured = played(tmp_path / "after", 4, 10, two_functions(solve, pack))
    assert result.annotations["what_if"]["seconds"] == pytest.approx(measured, rel=1e-3)


def test_a_free_network_leaves_the_work(tmp_path):
    result = analysed(tmp_path, 4, 10, ring(lambda rank, step: 10), what_if="network=0")
    assert result.annotations["what_if"]["seconds"] == pytest.approx(0.1)


def test_the_second_slowest_rank_is_the_new_limit(tmp_path):
    result = analysed(tmp_path, 4, 10, two_functions(SOLVE, PACK), what_if="solve@0=0.2")
    limits = result.annotations["what_if"]["limits"]
    shares = {limit["function"]: limit["share"] for limit in limits if "function" in limit}
    assert shares == pytest.approx({"pack": 120 / 161, "solve": 40 / 161}, abs=0.01)
    (place,) = (limit for limit in limits if "cluster" in limit)
    assert result.clusters[place["cluster"]].ranks.tolist() == [2]


def test_repeated_flags_apply_together_and_are_stored(tmp_path):
    flags = "--what-if", "gather=even", "--what-if", "stencil@0,18-26=0.5", "--write", "tables"
    done = cli(EXAMPLE, "-o", tmp_path / "out", *flags)
    stored = load(tmp_path / "out").annotations["what_if"]
    assert stored == analyze(EXAMPLE, what_if=["gather=even", "stencil@0,18-26=0.5"]).annotations["what_if"]
    assert stored["changes"] == ["gather=even", "stencil@0,18-26=0.5"]
    assert f"{stored['seconds']:.2f} s" in done.stdout


def test_there_is_no_prediction_without_the_flag():
    assert "what_if" not in analyze(EXAMPLE).annotations


def test_a_run_that_cannot_be_replayed_gives_null_and_a_reason(trace):
    predicted = analyze(trace("eztrace-lammps-8"), what_if="network=0", jobs=1).annotations["what_if"]
    assert (predicted["seconds"], predicted["saving"]) == (None, None) and predicted["reason"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" solve @ 0, 2 - 3 = .5 ", [("solve", (0, 2, 3), 0.5)]),
        ("solve@2\u20133=EVEN", [("solve", (2, 3), None)]),
        ("a=1/4; b=2,c=even,", [("a", None, 0.25), ("b", None, 2), ("c", None, None)]),
        ("!$omp for @app.c:12=0.5", [("!$omp for @app.c:12", None, 0.5)]),
        ("!$omp for @app.c:12@3=0.5", [("!$omp for @app.c:12", (3,), 0.5)]),
        ("Vec::operator+=(int, int)=0", [("Vec::operator+=(int, int)", None, 0)]),
    ],
)
def test_changes_are_read_as_people_type_them(text, expected):
    assert what_ifs(text) == tuple(WhatIf(*one) for one in expected)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("gather", "REGION=0.5"),
        ("=0.5", "REGION=0.5"),
        ("gather=50%", "50%"),
        ("gather=2x", "2x"),
        ("gather=0,5", "0,5"),
        ("gather=-1", "-1"),
        ("gather=nan", "nan"),
        ("gather=1/0", "1/0"),
        ("gather=1e9", "1000"),
        ("gahter=0.5", "gather"),
        ("gather@=0.5", "no ranks"),
        ("gather@36=0.5", "35"),
        ("MPI_Allreduce=0.5", "network=0"),
        ("network=even", "network=0"),
        ("network@3=0", "network=0"),
        ("gather=even,gather@14=0.5", "gather@14=0.5"),
        ("gather=0.5,gather=0.25", "gather=0.25"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_result(tmp_path, change, named):
    done = cli(EXAMPLE, "-o", tmp_path / "out", "--what-if", change, "--jobs", "1")
    assert done.returncode == 2 and "what-if" in done.stderr and named in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_profile_is_refused():
    with pytest.raises(UsageError, match="profile"):
        analyze(EXAMPLE / "profile.cubex", what_if="gather=0.5")


def test_work_cannot_be_shared_within_one_rank_without_threads(tmp_path):
    with pytest.raises(UsageError, match="solve=even"):
        analysed(tmp_path, 2, 2, lockstep(solve=lambda *_: 100), what_if="solve@1=even")
