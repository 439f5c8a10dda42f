"""The flat profile by function."""

from collections import Counter

import pytest
from pycubexr import CubexParser
from support import EXAMPLE

from scorep_sigclust import analyze, load


def flat_profile(path, metric):
    """Per region name, the exclusive sum over all locations, as pycubexr reads it from Score-P's profile."""
    sums = Counter()
    with CubexParser(path) as cube:
        values = cube.get_metric_values(cube.get_metric_by_name(metric))
        for node in cube.all_cnodes():
            sums[cube.get_region(node).name] += sum(values.cnode_values(node, convert_to_exclusive=True))
    return sums


def by_function(result):
    return {entry["function"]: entry for entry in result.annotations["hot_spots"]}


def test_a_function_is_summed_over_its_call_paths_as_in_score_ps_profile(trace):
    directory = trace("hpcg-2")
    first = analyze(directory, jobs=1).annotations["hot_spots"][0]
    assert (first["function"], first["line"]) == ("ComputeSYMGS_ref", 54)
    assert first["file"].endswith("ComputeSYMGS_ref.cpp")
    times, visits = (flat_profile(directory / "profile.cubex", metric) for metric in ("time", "visits"))
    assert first["seconds"] == pytest.approx(times[first["full_name"]] / 2, rel=0.005)
    assert first["visits"] == visits[first["full_name"]] / 2


def test_a_recursive_function_has_its_inclusive_time_once(trace):
    result = analyze(trace("hpcg-2"), jobs=1)
    rows = result.tables["time"].columns
    inside = sum(
        own for path, own in zip(rows["path"], rows["seconds"], strict=True) if "ComputeMG_ref" in path
    )
    assert by_function(result)["ComputeMG_ref"]["inclusive"] == pytest.approx(inside / 2)


@pytest.mark.parametrize("name", ["tiny-omp-tasks-4x3", "tiny-user-4", "tiny-recursion-4", "cloverleaf-25"])
def test_the_table_has_every_second_once(trace, name):
    result = analyze(trace(name), jobs=1)
    flat = result.tables["hot_spots"].columns
    total = result.tables["time"].columns["seconds"].sum() / result.run.rank_count
    assert flat["seconds"].sum() == pytest.approx(total)
    assert (flat["seconds"] <= flat["inclusive"] + 1e-9).all() and flat["inclusive"].max() <= total + 1e-9


def test_the_estimated_overhead_is_left_out(trace):
    result = analyze(trace("comd-2-unfiltered"), jobs=1)
    breakdown = result.annotations["breakdown"]
    total = result.tables["hot_spots"].columns["seconds"].sum()
    assert total == pytest.approx(breakdown["computation"] + breakdown["mpi"], rel=0.01)
    assert breakdown["measurement"] > total


def test_a_stored_result_has_them_and_mpi_has_no_source(tmp_path):
    result = analyze(EXAMPLE, tmp_path / "out", jobs=1)
    assert list(by_function(result))[:3] == ["stencil", "MPI_Allreduce", "gather"]
    assert by_function(result)["MPI_Allreduce"]["file"] is None
    stored = load(tmp_path / "out")
    assert stored.tables["hot_spots"].columns["function"].tolist() == list(by_function(stored))
