"""`--earlier`, on two runs of a 4 x 4 stencil in which only ranks 0, 1 and 5 recorded in full."""

import json
from dataclasses import replace

import numpy as np
import pytest
from pycubexr import CubexParser
from support import EXAMPLE, cli
from support.cube_files import make_document, make_values

from scorep_sigclust import analyze
from scorep_sigclust.analyses.iterations.findings import ChangeFindings
from scorep_sigclust.errors import InputError, SigclustError, UsageError
from scorep_sigclust.formats.cube.document import Location
from scorep_sigclust.formats.cube.writer import write_cube
from scorep_sigclust.model.changes import Scaled
from scorep_sigclust.model.findings import Finding, Remedy, Role
from scorep_sigclust.readers.cube.reading import read_profile
from scorep_sigclust.recording.second_run.weighting import weighted_run

CORNERS, EDGES, INTERIOR = [0, 3, 12, 15], [1, 2, 4, 7, 8, 11, 13, 14], [5, 6, 9, 10]
OTHERS = [2, 3, 4, *range(6, 16)]


def save(directory, summary):
    directory.mkdir()
    (directory / "clusters.json").write_text(json.dumps(summary))
    return directory


def summary_of(*groups):
    clusters = [{"ranks": ranks, "representative": ranks[0], "exact": True} for ranks in groups]
    kept = [ranks[0] for ranks in groups]
    return {"format": 1, "ranks": 16, "signature": "visits", "kept": kept, "clusters": clusters}


@pytest.fixture(scope="module")
def earlier(trace, tmp_path_factory):
    """There is no full run of this size, so the filtered one supplies how the representatives behave."""
    root = tmp_path_factory.mktemp("earlier")
    bare = save(root / "bare", summary_of(CORNERS, EDGES, INTERIOR))
    result = analyze(trace("heat-filtered-16"), root / "result", earlier=bare, write="json", jobs=1)
    assert any("a change would go unnoticed" in warning for warning in result.warnings)
    return result.output


def total(path, metric, region):
    with CubexParser(path) as cube:
        values = cube.get_metric_values(cube.get_metric_by_name(metric))
        nodes = [node for node in cube.all_cnodes() if node.region.name == region]
        return sum(values.cnode_values(node).sum() for node in nodes if node.id in values.cnode_indices)


@pytest.mark.parametrize("name", ["heat-muted-16", "heat-filtered-16", "heat-muted-16/profile.cubex"])
def test_estimates_equal_what_all_ranks_really_did(trace, earlier, tmp_path, name):
    experiment, _, file = name.partition("/")
    done = cli(trace(experiment) / file, "--earlier", earlier, "-o", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    measured = trace("heat-filtered-16") / "profile.cubex"  # a filter leaves every rank's MPI calls
    cubex = tmp_path / "out/profile.cubex"
    for metric, region in (("visits", "MPI_Irecv"), ("bytes_sent", "MPI_Isend")):
        assert total(cubex, metric, region) == total(measured, metric, region) > 0
    assert total(cubex, "visits", "stencil") == 16 * 20
    assert total(cubex, "time", "stencil") == pytest.approx(16 * 2.4, rel=0.01)
    assert total(cubex, "visits", "MEASUREMENT OFF") == 0

    summary = json.loads((tmp_path / "out/clusters.json").read_text())
    assert [cluster["ranks"] for cluster in summary["clusters"]] == [CORNERS, EDGES, INTERIOR]
    assert summary["kept"] == [0, 1, 5]
    assert "error" not in summary and "error" not in summary["clusters"][0]
    assert "messages.zip" not in summary["files"]
    assert summary["second_run"]["muted" if "muted" in name else "filtered"] == OTHERS
    assert summary["second_run"]["changes"] == []
    assert summary["efficiency"]["estimated"] == ("muted" in name)
    assert summary["efficiency"]["load_balance"] > 0.98
    assert summary["estimate"] in " ".join(done.stdout.split())
    assert summary["estimate"][1:40] in done.stderr
    assert summary["estimate"][:40] in (tmp_path / "out/report.html").read_text()
    assert "cannot be measured" in done.stdout
    with pytest.raises(InputError, match="holds estimates"):
        analyze(tmp_path / "out/profile.cubex")


def second_of_particles(directory):
    particles = EXAMPLE.parent / "particles"
    first = analyze(particles / "first", directory / "first", write="json", jobs=1)
    return analyze(particles / "second", earlier=first.output, jobs=1)


def test_a_slow_stretch_of_a_kept_rank_is_priced_for_all_that_it_stands_for(tmp_path, monkeypatch):
    def slow_stretch(self, changes):
        paths = self._tree.where(lambda region: region.name == "solve_field")
        remedy = Remedy("Halving it", (Scaled(paths, 0.5, np.array([0])),), 0.1, Role.EPISODE)
        return [Finding("slow-iterations", [0], "It is slow.", remedy)]

    monkeypatch.setattr(ChangeFindings, "of", slow_stretch)
    second = second_of_particles(tmp_path)
    hot_spot = second.annotations["hot_spots"][0]
    assert hot_spot["function"] == "solve_field"
    assert second.findings[0]["seconds"] == pytest.approx(hot_spot["seconds"] / 2)


def test_filtered_ranks_do_not_shorten_the_iterations(tmp_path):
    second = second_of_particles(tmp_path)
    window = second.annotations["efficiency"]["without_startup"]["runtime"]
    assert sum(second.summary()["iterations"]["seconds"]) == pytest.approx(window, rel=0.02)


def test_the_plan_serves_as_the_earlier_result(trace, earlier, tmp_path):
    assert cli("plan", earlier, "-o", tmp_path / "plan").returncode == 0
    result = analyze(trace("heat-muted-16"), earlier=tmp_path / "plan", jobs=1)
    assert result.run.system.rank_names[15] == "MPI Rank 15 (estimated from rank 0)"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"useful_time": 1.8}, "its useful time is 3.62 s, not 1.8 s"),
        ({"bytes_sent": 8}, "bytes, not 8"),
        ({"mpi_calls": {"MPI_Irecv": 900}}, "it calls MPI_Irecv 80 times, not 900"),
    ],
)
def test_a_changed_representative_is_named(trace, earlier, tmp_path, change, words):
    summary = json.loads((earlier / "clusters.json").read_text())
    summary["clusters"][2]["baseline"] |= change
    result = analyze(trace("heat-muted-16"), earlier=save(tmp_path / "first", summary), jobs=1)
    (warning,) = [warning for warning in result.warnings if "no longer" in warning]
    assert warning.startswith("rank 5, the representative of 4 ranks, no longer behaves as planned")
    assert words in warning


def test_a_filtered_rank_that_left_its_cluster_is_named(trace, tmp_path):
    first = save(tmp_path / "first", summary_of(CORNERS, [*EDGES, 10], INTERIOR[:3]))
    result = analyze(trace("heat-filtered-16"), earlier=first, jobs=1)
    assert [change["ranks"] for change in result.annotations["second_run"]["changes"]] == [[10]]


def test_another_recorded_member_stands_in(trace, tmp_path):
    first = save(tmp_path / "first", summary_of(CORNERS[::-1], EDGES, INTERIOR))
    result = analyze(trace("heat-muted-16"), earlier=first, jobs=1)
    assert result.representatives.tolist() == [0, 1, 5]
    assert any("rank 15 did not record in full; rank 0 stands in" in warning for warning in result.warnings)


def test_a_result_that_does_not_fit_is_refused(trace, earlier, tmp_path):
    with pytest.raises(InputError, match=r"is the result of 16 ranks, but .* has 36"):
        analyze(EXAMPLE, earlier=earlier, jobs=1)
    first = save(tmp_path / "first", summary_of(CORNERS, EDGES, [5, 6], [9, 10]))
    with pytest.raises(InputError, match="no rank recorded in full in the cluster of ranks 9-10"):
        analyze(trace("heat-muted-16"), earlier=first, jobs=1)
    with pytest.raises(InputError, match="give the directory that the main job wrote"):
        analyze(trace("heat-muted-16"), earlier=tmp_path)


def test_the_earlier_result_is_neither_replaced_nor_clustered_again(trace, earlier):
    with pytest.raises(SigclustError, match="holds the input"):
        analyze(trace("heat-muted-16"), earlier, earlier=earlier, force=True)
    with pytest.raises(UsageError, match="--tolerance cannot be used with --earlier"):
        analyze(trace("heat-muted-16"), earlier=earlier, tolerance=1)


def test_a_full_run_is_measured_and_not_estimated(tmp_path):
    analyze(EXAMPLE / "profile.cubex", tmp_path / "first", write="json")
    result = analyze(EXAMPLE, earlier=tmp_path / "first", jobs=1)
    assert "estimate" not in result.annotations and result.error["useful_time"] > 0
    assert any("every rank recorded in full" in warning for warning in result.warnings)


def test_without_the_earlier_result_ranks_are_called_muted_or_filtered(trace):
    muted, filtered = (analyze(trace(f"heat-{how}-16"), jobs=1) for how in ("muted", "filtered"))
    assert muted.summary()["muted"] == OTHERS and "--earlier" in muted.headlines["Muted"]
    assert any("filtered" in w and "2-4,6-15" in w and "--earlier" in w for w in filtered.warnings)
    assert "estimate" not in muted.annotations | filtered.annotations
    assert not any("--earlier" in warning for warning in analyze(EXAMPLE, jobs=1).warnings)


def test_totals_hold_where_ranks_have_other_numbers_of_threads(tmp_path):
    document = make_document(ranks=4)
    threads = [1, 3, 2, 4]
    document.locations = [
        Location(f"t{n}", n, rank) for rank, size in enumerate(threads) for n in range(size)
    ]
    write_cube(tmp_path / "p.cubex", replace(document, topologies=[]), make_values(document))
    run = read_profile(tmp_path / "p.cubex")
    weighted = weighted_run(run, np.array([1, 1, 1, 1]))
    assert (weighted.profile.by_rank("visits") == run.profile.by_rank("visits")[1]).all()
    (slab,), (own,) = weighted.profile.slabs(), run.profile.slabs()
    assert slab.values("visits")[6:].tolist() == [*own.values("visits")[1:4].tolist(), [0] * 9]
