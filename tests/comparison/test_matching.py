"""Call paths and roles across builds and scales."""

import pytest
from pytest import approx
from support import EXAMPLE
from support.comparison import compared, named

from scorep_sigclust import InputError, compare
from scorep_sigclust.comparison.names import plain_name
from scorep_sigclust.model.definitions import Region


@pytest.mark.parametrize(
    "spellings",
    [
        (
            "solve",
            "solve_",
            "SOLVE",
            "solve.constprop.0",
            "solve.isra.3.part.1",
            "solve.lto_priv.0",
            "solve.cold",
        ),
        ("solve", "void solve(double*, int)", "solve(double*, long) [clone .constprop.0]"),
        ("Grid::at", "const std::vector<int>& Grid<3>::at(int) const", "T& Grid<N>::at(int) [with T = int]"),
        ("flow::step", "__flow_MOD_step", "flow_mp_step_", "flow.step_", "_QMflowPstep"),
        ("main", "MAIN__", "int main(int, char**)"),
        ("!$omp for @solve.c:12", "!$omp for @/new/build/solve.c:40"),
        ("!$omp do @a.f90:3", "!$omp for/do @a.f90:3"),
        ("!$omp master @a.c:3", "!$omp masked @a.c:3"),
    ],
)
def test_spellings_of_one_function(spellings):
    (name,) = {plain_name(Region(spelling)) for spelling in spellings}
    assert name != plain_name(Region("solve2"))


def test_another_build_names_only_what_got_slower(tmp_path):
    before = {"main/solve": 5, "main/relax/!$omp for @a.c:10": 1, "main/relax/!$omp for @a.c:20": 2}
    after = {"main/solve.isra.0": 5, "main/relax/!$omp for @a.c:98": 1, "main/relax/!$omp for @a.c:108": 3}
    comparison = compared(tmp_path, before, after, program="app.new")
    assert named(comparison, "factor") == [("regression", "!$omp for @a.c:20", approx(1.5))]
    assert "Unshared" not in comparison.headlines


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (("for @a.c:10", "for @a.c:20"), ("for/do @a.c:10", "for/do @a.c:20")),
        (("for @a.c:10", "for @a.c:20"), ("for/do @0x4011a0", "for/do @0x4012f0")),
        (("for/do @0x4011a0", "for/do @0x4012f0"), ("for/do @0x4012f0", "for/do @0x401440")),
        (
            ("for/do@0x55d0c81011a0", "for/do@0x55d0c81012f0"),
            ("for/do@0x7f3a00201230", "for/do@0x7f3a00201380"),
        ),
    ],
    ids=["another adapter", "no debug information", "a relink", "a relink, loaded elsewhere"],
)
def test_openmp_constructs_match_whoever_named_them(old, new, tmp_path):
    before, after = (
        {f"main/!$omp {name}": spent for name, spent in zip(names, times, strict=True)}
        for names, times in ((old, (1, 2)), (new, (1, 3)))
    )
    comparison = compared(tmp_path, before, after)
    assert named(comparison, "factor") == [("regression", f"!$omp {old[1]}", approx(1.5))]
    assert [run["matched"] for run in comparison.runs] == [1, 1]


@pytest.mark.parametrize(
    "after",
    [
        {"main/step": 1, "main/step/inner": 4, "main/io": 2},
        {"main/step": 5, "main/io": 2},
        {"main": 1, "main/inner": 4, "main/io": 2},
        {"main/driver/step/outer": 1, "main/driver/step/outer/inner": 4, "main/io": 2},
    ],
    ids=["a caller inlined", "two filtered", "two callers inlined", "a new wrapper"],
)
def test_inlined_and_filtered_functions_are_no_change_and_the_output_names_them(after, tmp_path):
    comparison = compared(tmp_path, {"main/step/outer": 1, "main/step/outer/inner": 4, "main/io": 2}, after)
    assert comparison.findings == [] and "Unshared" in comparison.headlines
    time = comparison.tables["time"].to_pandas()
    assert time.groupby("run").seconds.sum().tolist() == approx([7, 7])


def test_a_function_that_appears_or_vanishes_is_named(tmp_path):
    work = {"main/solve": 6, "main/smooth": 3}
    assert named(compared(tmp_path, work, work | {"main/check": 1}), "cause") == [
        ("regression", "check", "new function")
    ]
    assert named(compared(tmp_path, work | {"main/check": 1}, work)) == [("improvement", "check")]


def test_another_mpi_call_does_not_count_as_computation(tmp_path):
    work = {"main/solve": 6, "main/halo": 1}
    assert (
        compared(tmp_path, work | {"main/halo/MPI_Recv": 2}, work | {"main/halo/MPI_Wait": 2}).findings == []
    )


def test_runs_of_different_programs_are_refused_with_the_matched_share(tmp_path):
    with pytest.raises(
        InputError, match="different programs: only 10% of the useful time of before and 25% of"
    ):
        compared(tmp_path, {"main/halo": 1, "main/fft": 9}, {"main/halo": 1, "main": 2, "main/lu": 1})
    with pytest.raises(InputError, match="different programs"):
        compare(EXAMPLE, EXAMPLE.with_name("mesh-48"))


@pytest.mark.parametrize("file", ["traces.otf2", "profile.cubex"])
def test_the_interior_is_one_role_at_16_and_at_256_ranks(file, trace):
    comparison = compare(trace("sweep3d-16") / file, trace("sweep3d-256") / file, jobs=1)
    assert [{role["role"]: role["size"] for role in run["roles"]} for run in comparison.runs] == [
        {"corner ranks": 4, "edge ranks": 8, "interior ranks": 4},
        {"corner ranks": 4, "edge ranks": 56, "interior ranks": 196},
    ]
