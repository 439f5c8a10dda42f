"""What an analyst is told about the planted causes."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from lxml import html
from support import EXAMPLE, cli, need_tool
from support.cube_files import cube_dump
from support.cube_outputs import anchor_of, read_cells
from support.waits import Program

from scorep_sigclust import analyze, load
from scorep_sigclust.analyses.waits import cells
from scorep_sigclust.cli.screen import screen
from scorep_sigclust.model.findings import NOT_JUDGED
from scorep_sigclust.model.wait_sums import Waits
from scorep_sigclust.text import seconds


@pytest.fixture(scope="module")
def heat(tmp_path_factory):
    return analyze(EXAMPLE, tmp_path_factory.mktemp("heat") / "out")


def leader(entries):
    return entries[0]["path"][-1], entries[0].get("ranks")


def test_the_slowest_rank_is_the_cause_and_the_disturbed_node_comes_next(heat):
    assert leader(heat.annotations["waits"]["causes"]) == ("gather", [14])
    work, node = heat.findings
    assert work["seconds"] < work["time_lost"] - 0.4  # node03 then holds the run back
    assert node["node"] == "node03" and 0.3 < node["seconds"] < node["time_lost"]


def test_a_chain_and_a_moving_imbalance(trace, tmp_path):
    cli(trace("relay-8"), "-o", tmp_path / "out", "--write", "json")
    summary = json.loads((tmp_path / "out/clusters.json").read_text())
    waits, window = summary["waits"], summary["efficiency"]["without_startup"]
    assert leader(waits["causes"]) == ("assemble", [3]) == leader(summary["findings"])
    assert waits["causes"][0]["seconds"] == pytest.approx(13.4, rel=0.01)
    rotate = next(entry for entry in waits["critical_path"] if entry["path"][-1] == "rotate")
    assert rotate["imbalance"] == pytest.approx(16 * 0.06 * 7 / 8, rel=0.01)
    (moving,) = (one for one in summary["findings"] if one["path"][-1] == "rotate")
    assert moving["seconds"] == pytest.approx(rotate["imbalance"], rel=0.02)
    assert "communication" not in [finding["kind"] for finding in summary["findings"]]
    assert window["transfer"] > 0.99
    assert window["serialisation"] * window["transfer"] == pytest.approx(window["communication"])
    assert {3, 4, 5} <= set(summary["kept"])


def test_a_blocked_sendrecv_passes_the_blame_on(trace):
    causes = analyze(trace("wave-8")).annotations["waits"]["causes"]
    assert leader(causes) == ("propagate", [2]) and causes[1]["path"][-1] == "refine"


@pytest.mark.parametrize("name", ["heat-quiet-36", "wave-quiet-8"])
def test_a_quiet_run_has_no_cause(trace, name):
    result = analyze(trace(name))
    assert result.findings == [] and "Cause" not in result.headlines


@pytest.mark.parametrize(
    "name", ["eztrace-comms-8", "tiny-memory-4", "casita-cuda-simple", "heat-filtered-16"]
)
def test_archives_that_scalasca_refuses(trace, name):
    assert analyze(trace(name)).annotations["waits"]["seconds"] > 0.01


def test_muted_ranks_are_named_with_the_share_that_was_analysed(trace):
    result = analyze(trace("heat-muted-16"))
    assert "2-4,6-15" in result.headlines["Coverage"]
    assert result.annotations["waits"]["kinds"].keys() == {"mpi_latesender"}


def test_a_second_run_has_the_waits_of_its_representatives_but_no_causes(trace, tmp_path):
    source = trace("heat-filtered-16")
    clusters = [{"ranks": [0, 3, 12, 15]}, {"ranks": [1, 2, 4, 7, 8, 11, 13, 14]}, {"ranks": [5, 6, 9, 10]}]
    clusters = [{**cluster, "representative": cluster["ranks"][0]} for cluster in clusters]
    earlier = {"format": 1, "ranks": 16, "signature": "pattern", "kept": [0, 1, 5], "clusters": clusters}
    (tmp_path / "clusters.json").write_text(json.dumps(earlier))
    plain, second = (
        analyze(source),
        analyze(source, tmp_path / "out", earlier=tmp_path, disable=["iterations"]),
    )
    measured = plain.products[Waits].cells
    waited = np.bincount(measured["location"], measured["inside"])
    expected = sum(len(cluster["ranks"]) * waited[cluster["representative"]] for cluster in clusters)
    assert second.annotations["waits"]["seconds"] == pytest.approx(expected)
    assert second.run.tree.mpi[second.products[Waits].cells["path"]].all()
    useful = second.annotations["efficiency"]["useful_mean"]
    assert second.annotations["breakdown"]["computation"] == pytest.approx(useful, rel=0.01)
    assert second.annotations["waits"]["causes"] == []


def test_a_profile_has_no_waits_unless_it_is_scalascas(heat):
    assert analyze(EXAMPLE / "profile.cubex").annotations["waits"] is None
    again = analyze(heat.output / "profile.cubex")
    assert again.annotations["waits"] is None
    assert again.run.profile.metrics.keys() == heat.run.profile.metrics.keys()


def test_scalascas_costs_cannot_be_narrowed_to_a_focus(trace):
    stored, replayed = (analyze(trace("relay-8") / name, focus="fence") for name in ("scout.cubex", ""))
    assert stored.annotations["waits"]["kinds"] == pytest.approx(replayed.annotations["waits"]["kinds"])
    assert not stored.annotations["waits"]["causes"] and "of all waiting" not in str(stored.findings)


def test_a_focus_is_named_where_it_narrows_the_waits(tmp_path):
    result = analyze(EXAMPLE, tmp_path / "out", focus="timestep")
    metrics = {name.text for name in anchor_of(result.output / "profile.cubex").iter("uniq_name")}
    assert "sigclust_focus_delay" in metrics and "delay" not in metrics
    assert "of it lie inside the focus" in (result.output / "report.html").read_text()


def test_the_profile_of_a_salvaged_trace_stays_damaged(tmp_path):
    copy = shutil.copytree(EXAMPLE, tmp_path / "cut")
    os.truncate(copy / "traces/14.evt", 6000)
    again = analyze(analyze(copy, tmp_path / "out", salvage=True).output / "profile.cubex")
    assert list(again.run.damaged) == [14] and again.annotations["efficiency"]["parallel"] is None


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_run_is_said_to_be_well_only_if_its_losses_could_be_judged(tmp_path, is_cut):
    played = Program(tmp_path / "run", 4)
    for _ in range(50):
        for rank in played.ranks:
            played.work(rank, 500)
        played.collective("Barrier")
    played.write()
    if is_cut:
        events = tmp_path / "run/traces/3.evt"
        os.truncate(events, events.stat().st_size // 2)
    result = analyze(tmp_path / "run", tmp_path / "out", salvage=True)
    assert not result.findings and (NOT_JUDGED in result.headlines) == is_cut
    for text in ("\n".join(screen(result)), (result.output / "report.html").read_text()):
        assert ("Nothing stands out" in text) != is_cut and (NOT_JUDGED in text) == is_cut


def test_the_tables_add_up_to_all_waiting(heat):
    tables = load(heat.output).tables
    for name in ("waits", "causes"):
        assert tables[name].columns["seconds"].sum() == pytest.approx(heat.annotations["waits"]["seconds"])


def test_the_report_says_which_cluster_makes_which_wait(heat):
    section = html.parse(heat.output / "report.html").getroot().get_element_by_id("waits")
    causes, *_, matrix, critical = (
        [list(map(text_of, row)) for row in table.iter("tr")] for table in section.iter("table")
    )
    assert causes[1][:2] == ["gather", "14"] and critical[1][0] == "gather"
    late = 1 + int(heat.labels[14])
    for cluster, row in zip(heat.clusters, matrix[1:-1], strict=True):
        assert bool(row[late]) == (14 not in cluster.ranks)
    table = heat.tables["causes"].to_pandas()
    assert matrix[-1][late] == seconds(table[table["cluster"] == late - 1]["seconds"].sum())


def text_of(element):
    return " ".join(element.text_content().split())


def ancestors(path, name):
    (metric,) = anchor_of(path).xpath(f"//metric[uniq_name='{name}']")
    return [above.findtext("uniq_name") for above in metric.iterancestors("metric")]


@pytest.mark.parametrize("file", ["profile.cubex", "clusters.cubex"])
def test_both_cube_files_have_the_waits_as_parts_of_time(heat, file):
    assert ancestors(heat.output / file, "mpi_latesender") == ["mpi_point2point", "mpi", "time"]
    cells = read_cells(heat.output / file)
    path = cells.find("MPI_Allreduce")
    waited, collective, mpi, time = (
        cells.row(name, path) for name in ("mpi_wait_nxn", "mpi_collective", "mpi", "time")
    )
    assert waited.sum() == pytest.approx(heat.annotations["waits"]["kinds"]["mpi_wait_nxn"])
    assert (waited <= collective).all() and (collective == mpi).all() and (mpi == time).all()


def test_remapping_puts_the_waits_where_scalasca_has_them(heat, tmp_path):
    remapped = tmp_path / "trace.cubex"
    command = [need_tool("cube_remap2"), "-d", "-s", "-o", remapped, heat.output / "profile.cubex"]
    subprocess.run(command, check=True, capture_output=True)
    above = ["mpi_point2point", "mpi_communication", "mpi", "execution", "time"]
    assert ancestors(remapped, "mpi_latesender") == above
    stored, remade = (
        cube_dump(path, ["mpi_latesender"])["mpi_latesender"]
        for path in (heat.output / "profile.cubex", remapped)
    )
    assert remade == pytest.approx(stored) and stored.sum() > 16
    assert analyze(remapped).run.profile.metrics.keys() == heat.run.profile.metrics.keys()


def test_costs_that_do_not_fit_in_memory_give_the_same_result(heat, tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "CELLS_AT_ONCE", 20)
    result = analyze(EXAMPLE, tmp_path / "out")
    with pytest.raises(FileNotFoundError):  # they were never all in memory
        list(result.products[Waits].costs)
    for name, column in heat.tables["causes"].given.items():
        assert result.tables["causes"].given[name] == pytest.approx(column)
    assert [one["text"] for one in result.findings] == [one["text"] for one in heat.findings]
    ours, whole = (read_cells(one.output / "profile.cubex") for one in (result, heat))
    for metric in ("delay", "critical_path", "sigclust_critical_imbalance"):
        for path in whole.regions:
            assert ours.row(metric, path) == pytest.approx(whole.row(metric, path))
