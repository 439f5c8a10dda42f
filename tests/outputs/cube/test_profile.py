"""What profile.cubex adds to Score-P's profile, and the readers that must open it."""

import shutil
import subprocess

import numpy as np
import pytest
from support import EXAMPLE, need_shared, need_tool
from support.cube_files import cube_dump, members_of, run_cube
from support.cube_outputs import anchor_of, counted_archive, read_cells, write_both

from scorep_sigclust import analyze
from scorep_sigclust.formats.cube.reader import CubeReader
from scorep_sigclust.formats.cube.writer import write_cube
from scorep_sigclust.model import profile as profile_model
from scorep_sigclust.model.waiting import WaitKind

WAIT_METRICS = {
    *("mpi", "delay", "critical_path", "sigclust_critical_imbalance"),
    *(name for kind in WaitKind for name in (kind.cube_metric, kind.parent)),
}


@pytest.fixture(scope="module")
def heat(tmp_path_factory):
    return write_both(EXAMPLE, tmp_path_factory.mktemp("heat") / "result")


def topologies(path):
    return {
        cart.get("name"): (
            [(dim.get("name"), int(dim.get("size")), dim.get("periodic")) for dim in cart.iter("dim")],
            {int(coord.get("locId")): tuple(map(int, coord.text.split())) for coord in cart.iter("coord")},
        )
        for cart in anchor_of(path).iter("cart")
    }


def remap(path, summary):
    """As `square` runs it. It remarks on every minimum and maximum, Score-P's too."""
    command = [need_tool("cube_remap2"), "-d", "-s", "-o", summary, path]
    remarks = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stderr
    assert all("cannot be declared as an inclusive" in line for line in remarks.splitlines())


def test_the_cluster_id_is_on_every_path_and_is_never_summed(heat):
    cells = read_cells(heat.output / "profile.cubex")
    assert cells.kinds["sigclust_cluster"][1] == "MAXDOUBLE"
    for path in cells.regions:
        assert cells.row("sigclust_cluster", path).tolist() == heat.labels.tolist()


def test_each_cluster_is_a_row_of_the_topology(heat):
    dimensions, places = topologies(heat.output / "profile.cubex")["Cluster x Member"]
    assert dimensions == [("Cluster", 6, "false"), ("Member", 13, "false")]
    assert places == {rank: (c.id, member) for c in heat.clusters for member, rank in enumerate(c.ranks)}


def test_threads_have_places_of_their_own_in_the_topology(trace, tmp_path):
    write_both(trace("lulesh-8x2"), tmp_path / "result", signature="pattern")
    dimensions, places = topologies(tmp_path / "result/profile.cubex")["Cluster x Member"]
    assert [size for _, size, _ in dimensions] == [8, 1, 2]
    assert places == {2 * rank + thread: (rank, 0, thread) for rank in range(8) for thread in range(2)}


@pytest.mark.parametrize("name", ["tiny-comms-8", "lulesh-8x2", "heat-noisy-36"])
def test_the_topologies_of_the_run_are_kept(name, trace, tmp_path):
    write_both(trace(name), tmp_path / "result")
    ours, theirs = topologies(tmp_path / "result/profile.cubex"), topologies(trace(name) / "profile.cubex")
    del ours["Cluster x Member"]
    assert ours == theirs


def test_only_stored_metrics_and_one_root(heat):
    anchor = anchor_of(heat.output / "profile.cubex")
    assert {metric.get("type") for metric in anchor.iter("metric")} == {"INCLUSIVE", "EXCLUSIVE"}
    assert len(anchor.findall("program/cnode")) == len(anchor.findall("system/systemtreenode")) == 1


@pytest.mark.parametrize("name", ["heat-noisy-36", "tiny-user-4", "tiny-omp-tasks-4x3", "eztrace-comms-8"])
def test_cubelib_tools_open_it(name, trace, tmp_path):
    path = write_both(trace(name), tmp_path / "result").output / "profile.cubex"
    cells = read_cells(path)
    root = next(iter(cells.regions))
    first_line = run_cube("cube_stat", path).splitlines()[1]
    assert float(first_line.split(",")[1]) == pytest.approx(cells.row("time", root).sum(), rel=1e-5)
    assert root[0] in run_cube("cube_info", path)
    lines = run_cube("cube_sanity", path).splitlines()
    verdicts = [line for line in lines if "No negative" in line and " / " in line]  # the others show progress
    assert len(verdicts) == 2 and all("OK" in line for line in verdicts)


def test_remapping_splits_time_and_keeps_latency(heat, tmp_path):
    path, summary = heat.output / "profile.cubex", tmp_path / "summary.cubex"
    remap(path, summary)
    cells = read_cells(path)
    found = cube_dump(summary, ["mpi_collective", "comp", "memory_latency", "memory_latency_ns"])
    assert cube_dump(summary, ["sigclust_cluster"])["sigclust_cluster"][:, 0].tolist() == heat.labels.tolist()
    for name, kind in (("MPI_Allreduce", "mpi_collective"), ("stencil", "comp")):
        place = cells.find(name)
        np.testing.assert_allclose(found[kind][:, cells.ids[place]], cells.row("time", place), rtol=1e-5)
    gather = cells.ids[cells.find("gather")]
    expected = np.where(np.arange(36) // 9 == 2, 560, 400)
    np.testing.assert_allclose(found["memory_latency"][:, gather], expected, rtol=0.01)
    np.testing.assert_allclose(found["memory_latency_ns"][:, gather], expected / 2.5, rtol=0.01)
    whole = run_cube(
        "cube_dump", "-m", "memory_latency", "-z", "incl", "-t", "aggr", "-c", "0", "-s", "csv2", summary
    )
    assert float(whole.split(",")[-1]) == pytest.approx(heat.annotations["latency"]["total"]["cycles"], 1e-4)


def test_remapping_finds_file_calls_in_a_trace(trace, tmp_path):
    path = write_both(trace("tiny-io-4"), tmp_path / "result").output / "profile.cubex"
    remap(path, tmp_path / "summary.cubex")
    cells = read_cells(path)
    found = cube_dump(tmp_path / "summary.cubex", ["io_time", "mpi_io"])
    for name, kind in (("fwrite", "io_time"), ("MPI_File_write_at_all", "mpi_io")):
        assert found[kind][:, cells.ids[cells.find(name)]].all()


@pytest.mark.parametrize("name", ["blast-64", "kripke-8", "bt-mz-2-bad-checksums"])
@pytest.mark.filterwarnings("ignore:.*checksum")
def test_a_profile_as_input_keeps_its_values(name, tmp_path):
    source = need_shared(f"profiles/{name}.cubex")
    write_both(source, tmp_path / "result")
    ours, theirs = read_cells(tmp_path / "result/profile.cubex"), read_cells(source)
    assert ours.locations == theirs.locations
    for metric in ("visits", "time", "max_time", "bytes_sent"):
        for path in theirs.regions:
            np.testing.assert_allclose(ours.row(metric, path), theirs.row(metric, path), rtol=1e-12)


def test_our_own_profile_as_input_gets_its_additions_anew(heat, tmp_path):
    again = write_both(heat.output / "profile.cubex", tmp_path / "result", split="none")
    before, after = (read_cells(result.output / "profile.cubex") for result in (heat, again))
    assert list(after.kinds) == [name for name in before.kinds if name not in WAIT_METRICS]
    assert after.row("sigclust_cluster", ("heat",)).tolist() == again.labels.tolist() != heat.labels.tolist()
    assert len(anchor_of(again.output / "profile.cubex").findall(".//cart[@name='Cluster x Member']")) == 1


def test_several_machines_get_a_common_root(tmp_path):
    with CubeReader(EXAMPLE / "profile.cubex") as source:
        document = source.document
        values = {name: source.stored(name, range(36)) for name in ("visits", "time")}
    for node in document.system_nodes:
        node.parent = -1
    write_cube(tmp_path / "forest.cubex", document, values)
    write_both(tmp_path / "forest.cubex", tmp_path / "result")
    cells = read_cells(tmp_path / "result/profile.cubex")
    np.testing.assert_allclose(cells.row("time", ("heat",)), values["time"][:, 0], rtol=1e-12)


def test_a_counter_named_like_a_remapped_metric_costs_only_the_spec(tmp_path):
    result = write_both(counted_archive(tmp_path / "run", {"overhead": [3, 4]}), tmp_path / "result")
    assert "remapping.spec" not in members_of(result.output / "profile.cubex")
    assert any("remapping.spec" in warning and "'overhead'" in warning for warning in result.warnings)
    assert read_cells(result.output / "profile.cubex").row("overhead", ("work",)).tolist() == [3, 4]


def test_damaged_ranks_are_marked_in_both_files(tmp_path):
    run = shutil.copytree(EXAMPLE, tmp_path / "run")
    (run / "traces/7.evt").write_bytes((run / "traces/7.evt").read_bytes()[:9000])
    write_both(run, tmp_path / "result", salvage=True)
    for file, expected in (
        ("profile", "MPI Rank 7 (damaged)"),
        ("clusters", "Rank 7 (representative, node01, damaged)"),
    ):
        names = anchor_of(tmp_path / f"result/{file}.cubex").xpath("//locationgroup/name/text()")
        assert [name for name in names if "damaged" in name] == [expected]


def test_muted_ranks_are_marked(trace, tmp_path):
    write_both(trace("heat-muted-16"), tmp_path / "result")
    groups = anchor_of(tmp_path / "result/profile.cubex").iter("locationgroup")
    assert [int(g.findtext("rank")) for g in groups if "(muted)" not in g.findtext("name")] == [0, 1, 5]


def test_the_same_bytes_alone_or_together(heat, tmp_path):
    for name in ("profile", "clusters"):
        analyze(EXAMPLE, tmp_path / name, write=name, jobs=2)
        assert [path.name for path in (tmp_path / name).glob("*.cubex")] == [f"{name}.cubex"]
        assert (tmp_path / name / f"{name}.cubex").read_bytes() == (
            heat.output / f"{name}.cubex"
        ).read_bytes()


def test_many_slabs_give_the_same_values(trace, tmp_path, monkeypatch):
    options = {"max_clusters": 2, "split": "none"}
    write_both(trace("tiny-pthreads-4"), tmp_path / "whole", **options)
    monkeypatch.setattr(profile_model, "SLAB_CELLS", 1)
    write_both(trace("tiny-pthreads-4"), tmp_path / "cut", **options)
    for name in ("profile.cubex", "clusters.cubex"):
        whole, cut = (read_cells(tmp_path / run / name) for run in ("whole", "cut"))
        for metric, rows in whole.values.items():
            for path, row in rows.items():
                np.testing.assert_allclose(cut.row(metric, path), row, rtol=1e-12)
