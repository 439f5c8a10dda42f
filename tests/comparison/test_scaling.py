"""Runs with different numbers of ranks."""

import numpy as np
import pytest
from pytest import approx
from support import need_shared
from support.comparison import named, profile

from scorep_sigclust import compare


@pytest.mark.parametrize("file", ["traces.otf2", "profile.cubex"])
@pytest.mark.parametrize("sizes", [(4, 8, 16, 32), (32, 16)])
def test_the_growing_and_the_serial_function_stop_strong_scaling(sizes, file, trace):
    comparison = compare(*(trace(f"strong-{size}") / file for size in sizes), jobs=1)
    shrink = min(sizes) / 32
    assert comparison.scaling == "strong"
    assert named(comparison, "seconds") == [
        ("poor-scaling", "build_tables", approx(1.28 * (1 - shrink**2), rel=0.03)),
        ("poor-scaling", "setup", approx(0.4 * (1 - shrink), rel=0.03)),
    ]
    exponents = comparison.tables["scaling"].to_pandas().set_index("path").exponent
    found = [finding["exponent"] for finding in comparison.findings]
    if len(sizes) == 2:
        assert found == [None, None] and exponents.isna().all()
    else:
        assert found == approx([1, 0], abs=0.03)
        assert exponents["strong/main/iterate/solve"] == approx(-1, abs=0.05)


def series(directory, work, **options):
    return compare(*(profile(directory / f"{n}.cubex", work(n), n) for n in (4, 16, 64)), **options)


def test_weak_scaling_is_recognised_and_gets_pops_figures(tmp_path):
    def work(ranks):
        return {"main/solve": 8, "main/sort": ranks**0.5, "main/MPI_Alltoall": ranks / 16}

    comparison = series(tmp_path, work)
    assert comparison.scaling == "weak"
    assert named(comparison, "exponent", "seconds") == [
        ("poor-scaling", "sort", approx(0.5), approx(6)),
        ("poor-scaling", "MPI_Alltoall", approx(1), approx(3.75)),
    ]
    efficiency = comparison.runs[-1]["efficiency"]
    assert (efficiency["computation_scalability"], efficiency["parallel"]) == approx((10 / 16, 16 / 20))
    assert efficiency["global"] == approx(10 / 20)
    assert named(series(tmp_path, work, scaling="strong"), "seconds")[1] == (
        "poor-scaling",
        "solve",
        approx(7.5),
    )


def test_a_slow_call_is_named_and_not_the_one_that_waits_for_serial_work(tmp_path):
    def work(ranks):
        return {
            "main/solve": 64 / ranks,
            "main/read": 3 * (np.arange(ranks) == 0),
            "main/MPI_Alltoall": ranks / 64,
        }

    assert named(series(tmp_path, work)) == [("poor-scaling", "read"), ("poor-scaling", "MPI_Alltoall")]


def test_perfect_scaling_names_nothing(tmp_path):
    comparison = series(tmp_path, lambda ranks: {"main/solve": 64 / ranks})
    assert comparison.findings == [] and comparison.runs[-1]["efficiency"]["global"] == approx(1)


def test_a_production_codes_serial_partitioner_is_named():
    comparison = compare(*(need_shared(f"profiles/mapflow-{ranks}.cubex") for ranks in (20, 40)))
    assert comparison.scaling == "strong"
    assert named(comparison) == [("poor-scaling", "splitblocks_"), ("poor-scaling", "readmsh_")]


def test_a_serial_part_does_not_make_weak_scaling_strong(tmp_path):
    comparison = series(tmp_path, lambda n: {"main/solve": 1, "main/output": 1.2 * (np.arange(n) == 0)})
    assert (comparison.scaling, comparison.findings) == ("weak", [])


def test_poor_strong_scaling_is_not_taken_for_good_weak_scaling(tmp_path):
    comparison = series(tmp_path, lambda ranks: {"main/solve": ranks**-0.4})
    assert (comparison.scaling, named(comparison)) == ("strong", [("poor-scaling", "solve")])


def test_serial_work_that_others_hide_loses_nothing(tmp_path):
    def work(ranks):
        master = np.arange(ranks) == 0
        return {"main/solve": 64 / (ranks - 1) * ~master, "main/log": 0.5 * master}

    assert series(tmp_path, work).findings == []


def test_mostly_replicated_work_is_not_taken_for_weak_scaling(tmp_path):
    def work(ranks):
        return {"main/solve": 4 / ranks, "main/replicated": 8, "main/MPI_Alltoall": ranks / 16}

    unsure = series(tmp_path, work)
    assert unsure.scaling is None and "--scaling" in unsure.warnings[0]
    assert [run["efficiency"]["global"] for run in unsure.runs] == [None] * 3
    assert named(unsure) == [("poor-scaling", "MPI_Alltoall")]  # it is poor either way
    told = series(tmp_path, work, scaling="strong")
    assert named(told, "seconds")[0] == ("poor-scaling", "replicated", approx(7.5)) and not told.warnings


def test_runs_of_one_size_are_pooled_and_their_scatter_is_no_poor_scaling(tmp_path):
    def study(stalls):
        runs = [
            profile(
                tmp_path / f"{ranks}-{number}.cubex",
                {"main/solve": 64 / ranks, "main/io": stall / ranks},
                ranks,
            )
            for ranks, own in ((4, (8, 8.1, 7.9)), (16, stalls))
            for number, stall in enumerate(own)
        ]
        return compare(*runs, output=tmp_path / "out", force=True)

    unsteady = study((8, 8, 40))
    assert [(group["name"], len(group["runs"])) for group in unsteady.groups] == [("4-*", 3), ("16-*", 3)]
    assert unsteady.groups[1]["seconds"] == approx(4 + 56 / 48) and unsteady.findings == []
    assert named(study((39, 40, 41)), "seconds", "exponent") == [("poor-scaling", "io", approx(2), None)]
