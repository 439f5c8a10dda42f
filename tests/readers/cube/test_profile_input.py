"""The main job on a profile."""

import gzip
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from support import EXAMPLE, cli, need_shared
from support.cube_files import (
    cube_dump,
    inclusive_values,
    make_document,
    make_values,
    members_of,
    pack,
    run_cube,
)

from scorep_sigclust import analyze
from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.cube.document import (
    CallNode,
    Location,
    LocationGroup,
    Metric,
    Parameter,
    Region,
    SystemNode,
)
from scorep_sigclust.formats.cube.writer import write_cube
from scorep_sigclust.model import profile as profile_model
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.classes import members
from scorep_sigclust.readers.cube.reading import read_profile

PROFILE = EXAMPLE / "profile.cubex"
CLASSIFIED = """heat-noisy-36 heat-quiet-36 lulesh-27 lulesh-8x2 npb-bt-W-16 npb-bt-W-16-unwind npb-cg-S-16
npb-ft-W-16 npb-is-W-16 npb-lu-256 npb-lu-W-16 npb-mg-W-64 sweep3d-16 sweep3d-256 tiny-master-worker-6"""


def classes(run, level):
    return [ranks.tolist() for ranks in members(run.classes[level])]


def written(tmp_path, document, visits=None):
    values = make_values(document)
    if visits is not None:
        values = {"visits": np.array(visits), "time": inclusive_values(document, np.array(visits)) / 4}
    write_cube(tmp_path / "made.cubex", document, values)
    return tmp_path / "made.cubex"


@pytest.mark.parametrize("name", CLASSIFIED.split())
def test_classes_equal_the_independent_ones(trace, name):
    expected = json.loads(need_shared("traces/classes.json").read_text())[name]
    run = read_profile(trace(name) / "profile.cubex")
    for level in ("paths", "visits"):
        assert classes(run, level) == expected[level]


def test_polling_does_not_divide_a_ring(trace):
    run = read_profile(trace("tiny-polling-8") / "profile.cubex")
    polls = run.profile.by_rank("visits")[:, run.tree.where(lambda region: region.is_polling)]
    assert len(np.unique(polls, axis=0)) > 1
    assert classes(run, "visits") == [list(range(8))]


@pytest.mark.parametrize(
    "name", ["tiny-user-4", "tiny-omp-tasks-4x3", "tiny-pthreads-4", "tiny-memory-4", "heat-muted-16"]
)
def test_phases_tasks_and_threads_count_once_as_in_the_trace(trace, name):
    ours, theirs = read_profile(trace(name) / "profile.cubex"), analyze(trace(name), jobs=1).run
    useful = [sum(run.useful_time(slab).sum(1) for slab in run.profile.slabs()) for run in (ours, theirs)]
    useful[1] += np.bincount(theirs.system.location_ranks, time_budget(theirs).fork_join)  # not in a profile
    np.testing.assert_allclose(*useful, rtol=0.01, atol=5e-5)  # a profile only infers the window
    assert ours.tree.regions[0].name == theirs.tree.regions[0].name
    assert (ours.muted, classes(ours, "visits")) == (theirs.muted, classes(theirs, "visits"))
    assert ours.system.location_kinds == theirs.system.location_kinds


@pytest.mark.parametrize("name", ["kripke-8", "blast-64", "bt-mz-2-bad-checksums", "deep-call-tree"])
def test_values_equal_cubelib(name):
    path = need_shared(f"profiles/{name}.cubex")
    run = read_profile(path)
    for metric, values in cube_dump(path, ["time", "visits"]).items():
        ours = np.vstack([slab.values(metric) for slab in run.profile.slabs()])
        np.testing.assert_allclose(np.sort(ours), np.sort(values), rtol=1e-4, atol=1e-6)


def test_a_wrapped_counter_is_reported():
    result = analyze(need_shared("profiles/wrapped-counter.cubex"))
    assert any("PAPI_L3_DCA" in warning and "negative" in warning for warning in result.warnings)


def test_a_directory_without_a_trace_gives_every_other_output(tmp_path):
    (tmp_path / "run").mkdir()
    shutil.copy(PROFILE, tmp_path / "run")
    (tmp_path / "run" / "summary.cubex").write_text("not read")
    assert cli(tmp_path / "run", "-o", tmp_path / "out").returncode == 0
    names = {entry.name for entry in (tmp_path / "out").iterdir()}
    assert names == {"clusters.cubex", "clusters.json", "profile.cubex", "report.html", "tables.npz"}
    summary = json.loads((tmp_path / "out" / "clusters.json").read_text())
    assert (summary["signature"], summary["latency"]["level"]) == ("visits", "l3-miss")
    assert [c["ranks"] for c in summary["clusters"]] == [c.ranks.tolist() for c in analyze(EXAMPLE).clusters]
    for cluster in summary["clusters"]:
        stencil = next(entry for entry in cluster["latency"] if entry["path"][-1] == "stencil")
        assert stencil["cycles"] == pytest.approx(315 if 18 <= cluster["ranks"][0] <= 26 else 225, rel=0.01)

    again = analyze(tmp_path / "out", tmp_path / "again")
    assert [c.ranks.tolist() for c in again.clusters] == [c["ranks"] for c in summary["clusters"]]
    assert "comes from a scorep-sigclust result" in again.warnings[0]
    with pytest.raises(InputError, match="holds clusters, not ranks"):
        analyze(tmp_path / "out" / "clusters.cubex")


def test_a_trace_beside_the_profile_is_preferred():
    assert analyze(EXAMPLE).run.kind == "trace"


def test_several_profiles_need_a_choice(tmp_path):
    shutil.copy(PROFILE, tmp_path / "a.cubex")
    (tmp_path / "._a.cubex").write_text("a resource fork")
    assert analyze(tmp_path).run.path.name == "a.cubex"
    shutil.copy(PROFILE, tmp_path / "b.cubex")
    with pytest.raises(InputError, match=r"several profiles \(a.cubex, b.cubex\)"):
        analyze(tmp_path)


def test_a_level_that_needs_events_says_so():
    with pytest.raises(InputError, match=r"a profile cannot give the signature 'peers'.*paths, visits"):
        analyze(PROFILE, signature="peers")


def test_a_cut_file_leaves_one_line_and_no_result(tmp_path):
    (tmp_path / "cut.cubex").write_bytes(PROFILE.read_bytes()[:50_000])
    done = cli(tmp_path / "cut.cubex", "-o", tmp_path / "out")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "cut.cubex" in done.stderr
    assert [entry.name for entry in tmp_path.iterdir()] == ["cut.cubex"]


def test_cube3_has_its_mpi_calls_recognised_by_name(tmp_path):
    run_cube("cube4to3", "-o", tmp_path / "old.cube", PROFILE)
    (tmp_path / "packed.cube.gz").write_bytes(gzip.compress((tmp_path / "old.cube").read_bytes()))
    expected = [cluster.ranks.tolist() for cluster in analyze(PROFILE).clusters]
    for name in ("old.cube", "packed.cube.gz"):
        result = analyze(tmp_path / name, tmp_path / f"{name}-out")
        assert [cluster.ranks.tolist() for cluster in result.clusters] == expected


@pytest.mark.parametrize("cells", [1 << 21, 20])
def test_ranks_dealt_round_robin_keep_their_values(tmp_path, monkeypatch, cells):
    monkeypatch.setattr(profile_model, "SLAB_CELLS", cells)
    document = make_document(ranks=7)
    document.system_nodes.append(SystemNode("other", "node", 0))
    for group in document.groups:
        group.node = 1 + group.rank % 2
    run = read_profile(written(tmp_path, document))
    assert run.profile.by_rank("visits").tolist() == make_values(document)["visits"].tolist()
    assert [run.system.host_of(rank) for rank in range(3)] == ["node", "other", "node"]
    assert run.system.topologies[0].coordinates.ravel().tolist() == list(range(7))


def test_a_device_belongs_to_the_rank_that_made_it(tmp_path):
    document = make_document(ranks=2)
    creator = {"Creating location group": "MPI Rank 1"}
    document.groups.append(LocationGroup("CUDA Context 1", 2, 1, "accelerator", creator))
    document.locations.append(Location("CUDA[0:7]", 0, 2, "gpu"))
    system = read_profile(written(tmp_path, document)).system
    assert (system.first_location.tolist(), system.location_kinds) == ([0, 1, 3], ["thread", "thread", "gpu"])


def test_two_programs_get_one_root_and_never_share_a_class(tmp_path):
    document = make_document(ranks=3)
    document.regions = [Region(name, paradigm="measurement", role="artificial") for name in ("sea", "air")]
    document.regions.append(Region("MPI_Barrier", paradigm="mpi", role="barrier"))
    document.call_nodes = [CallNode(0), CallNode(2, 0), CallNode(1), CallNode(2, 2)]
    run = read_profile(written(tmp_path, document, [[1, 5, 0, 0], [0, 0, 1, 5], [1, 5, 0, 0]]))
    assert run.tree.path(4) == ["PROGRAM", "air", "MPI_Barrier"]
    assert classes(run, "paths") == [[0, 2], [1]]
    assert run.profile.by_rank("time").sum() == 18 / 4


def test_a_missing_rank_is_not_renumbered_away(tmp_path):
    document = make_document(ranks=3)
    document.groups[2] = replace(document.groups[2], name="MPI Rank 7", rank=7)
    with pytest.raises(InputError, match="has MPI rank 7 but no rank 2"):
        analyze(written(tmp_path, document))


def test_a_profile_of_one_call_path_is_one_class(tmp_path):
    document = make_document([-1], ranks=2)
    document.regions[0].role = "artificial"
    assert len(analyze(written(tmp_path, document, [[1], [1]]), tmp_path / "out").clusters) == 1


def test_collapsed_paths_are_reported(trace):
    assert "MAX_CALLPATH_DEPTH" in read_profile(trace("tiny-recursion-4") / "profile.cubex").warnings[0]


def test_nodes_are_named_as_in_the_trace():
    ours, theirs = read_profile(PROFILE).system, analyze(EXAMPLE, jobs=1).run.system
    assert ours.host_of(18) == "node03"
    assert ours.nodes == theirs.nodes


def with_calls(regions, parents, ranks=2):
    """A call node per (name, paradigm, role). Equal entries are one region."""
    document, distinct = make_document(parents, ranks), list(dict.fromkeys(regions))
    document.regions = [Region(name, paradigm=paradigm, role=role) for name, paradigm, role in distinct]
    document.call_nodes = [CallNode(distinct.index(r), p) for r, p in zip(regions, parents, strict=True)]
    return document


MAIN, BARRIER = ("main", "compiler", "function"), ("MPI_Barrier", "mpi", "barrier")


@pytest.mark.parametrize("role", ["phase", "dynamic phase", "dynamix loop phase"])
def test_every_kind_of_phase_counts_once(tmp_path, role):
    step = ("step", "user", role)
    document = with_calls([MAIN, step, step, BARRIER], [-1, 0, -1, 2])
    values = {"visits": np.array([[1, 3, 3, 3]] * 2), "time": np.array([[10.0, 9, 9, 2]] * 2)}
    write_cube(tmp_path / "made.cubex", document, values)
    run = read_profile(tmp_path / "made.cubex")
    assert run.tree.path(2) == ["main", "step", "MPI_Barrier"]
    assert (run.profile.by_rank("time").tolist(), run.duration) == ([[1, 7, 2]] * 2, 10)


def test_ranks_that_cluster_their_iterations_differently_keep_equal_counts(tmp_path):
    """Each rank makes 8 calls in 3 iterations: rank 0 in one cluster, rank 1 in two."""
    first, second = (("instance=1", "user", "unknown"), ("instance=2", "user", "unknown"))
    regions = [MAIN, ("step", "user", "dynamic"), first, BARRIER, MAIN, second, BARRIER, MAIN]
    document = with_calls(regions, [-1, 0, 1, 2, 2, 1, 5, 5])
    document.metrics.append(Metric("PAPI_TOT_INS", kind="INCLUSIVE", dtype="UINT64", unit="#"))
    document.attributes = {"CLUSTERING": "SOON", "CLUSTER ROOT CNODE ID": "1", "CLUSTER ITERATION COUNT": "3"}
    document.attributes |= {f"CLUSTER MAPPING {n}": ids for n, ids in enumerate(["2,2", "2,5", "2,2"])}
    visits = np.array([[1, 0, 3, 8, 1, 0, 0, 0], [1, 0, 2, 5, 1, 1, 3, 0]])
    counted = visits * [1, 0, 0, 1, 1, 0, 1, 1]
    values = {"visits": visits, "time": inclusive_values(document, visits) / 4}
    path = tmp_path / "made.cubex"
    write_cube(path, document, values | {"PAPI_TOT_INS": inclusive_values(document, counted)})
    members = members_of(path)
    run = read_profile(pack(path, members | {"anchor.xml": members["anchor.xml"].replace(b"SOON", b"ON")}))
    assert run.profile.by_rank("visits")[:, run.tree.mpi].tolist() == [[3, 3, 2], [3, 3, 2]]
    assert run.profile.by_rank("PAPI_TOT_INS").sum(axis=1).tolist() == [10, 10]
    assert (classes(run, "visits"), run.warnings) == ([[0, 1]], [])


@pytest.mark.parametrize("leaf", [BARRIER, ("compute", "compiler", "function")])
@pytest.mark.parametrize("as_regions", [False, True])
def test_parameter_values_do_not_divide_ranks(tmp_path, leaf, as_regions):
    blocks = [(f"block={n}", "user", "unknown") if as_regions else ("solve", "user", "user") for n in (0, 1)]
    document = with_calls([MAIN, blocks[0], leaf, blocks[1], leaf], [-1, 0, 1, 0, 3], ranks=3)
    if not as_regions:
        for value, node in enumerate((1, 3)):
            document.call_nodes[node].parameters = (Parameter("block", value),)
    run = read_profile(written(tmp_path, document, [[1, 2, 2, 0, 0], [1, 0, 0, 2, 2], [1, 0, 0, 2, 3]]))
    assert (classes(run, "paths"), classes(run, "visits")) == ([[0, 1, 2]], [[0, 1], [2]])
    assert [cluster.ranks.tolist() for cluster in analyze(run.path).clusters] == [[0, 1], [2]]


@pytest.mark.parametrize("name", ["Grid::operator=", "bool operator<=(A, A)"])
def test_an_operator_is_no_parameter(tmp_path, name):
    document = with_calls([MAIN, BARRIER, (name, "unknown", "unknown"), BARRIER], [-1, 0, 0, 2])
    assert classes(read_profile(written(tmp_path, document, [[1, 1, 0, 0], [1, 0, 1, 1]])), "paths") == [
        [0],
        [1],
    ]


@pytest.mark.parametrize(("main", "warned"), [(0.5, True), (1 - 1e-13, False)])
def test_a_child_longer_than_its_parent_gives_no_negative_time(tmp_path, main, warned):
    values = {"visits": np.ones((2, 2), int), "time": np.array([[main, 1], [3, 1]])}
    write_cube(tmp_path / "made.cubex", with_calls([MAIN, BARRIER], [-1, 0]), values)
    result = analyze(tmp_path / "made.cubex")
    assert result.run.profile.by_rank("time").tolist() == [[0, 1], [2, 1]]
    assert any("negative time, down to -0.5 s in main" in text for text in result.warnings) == warned
    assert len(result.warnings) == warned


def test_a_skipped_metric_has_no_error_and_no_total(tmp_path):
    members = members_of(PROFILE)
    head, name, tail = members["anchor.xml"].partition(b"<uniq_name>bytes_sent</uniq_name>")
    members["anchor.xml"] = head + name + tail.replace(b"UINT64", b"TAU_ATOMIC", 1)
    done = cli(pack(tmp_path / "tuple.cubex", members), "-o", tmp_path / "out")
    assert "skipped the metric 'bytes_sent'" in done.stderr
    summary = json.loads((tmp_path / "out" / "clusters.json").read_text())
    for block in (summary, *summary["clusters"]):
        assert list(block["error"]) == ["useful_time", "time", "visits"]
    assert summary["clusters"][0]["baseline"]["bytes_sent"] is None
    for file in ("profile.cubex", "clusters.cubex"):
        assert b"bytes_sent" not in members_of(tmp_path / "out" / file)["anchor.xml"]
    assert cli("verify", tmp_path / "tuple.cubex", tmp_path / "out").returncode == 0
    assert not any("it sends" in text for text in analyze(PROFILE, earlier=tmp_path / "out").warnings)


def test_a_dimension_after_the_coordinates_is_refused(tmp_path):
    whole = (EXAMPLE / "profile.cubex").read_bytes()
    last = re.search(rb"<coord [^/]*/coord>\s*<coord [^/]*/coord>(?=\s*</cart>)", whole)[0]
    (tmp_path / "run.cubex").write_bytes(whole.replace(last, b'<dim size="2"/>'.ljust(len(last))))
    with pytest.raises(InputError, match="dimension after its coordinates"):
        analyze(tmp_path / "run.cubex", tmp_path / "out")
