"""Files that earlier versions wrote. They are never made again: a new format gets a new directory."""

import json
import os
import shutil
import subprocess
from dataclasses import replace

import pytest
from support import EXAMPLE, REPOSITORY, cli

from scorep_sigclust import InputError, analyze, load
from scorep_sigclust.cli import main
from scorep_sigclust.readers.cube.substrate import load_classes
from scorep_sigclust.recording.second_run.drift import changes, redefined_seconds
from scorep_sigclust.recording.second_run.earlier import load_earlier
from scorep_sigclust.recording.second_run.survey import Baseline

DATA = REPOSITORY / "tests/data"


@pytest.fixture
def plan(tmp_path):
    """From the example's profile, with `--split none --disable latency`, and `plan --mute`."""
    return shutil.copytree(DATA / "plan-format-1", tmp_path / "plan")


def test_result_can_be_planned_from(tmp_path):
    assert main(["plan", str(DATA / "result-format-1"), "-o", str(tmp_path / "plan")]) == 0
    assert load_earlier(tmp_path / "plan").kept == [1]


def test_plan_is_read(plan):
    earlier = load_earlier(plan)
    assert [len(cluster.ranks) for cluster in earlier.clusters] == [4, 16, 16]
    assert earlier.forecast.muted < earlier.forecast.filtered < earlier.forecast.full
    assert all(baseline.mpi_calls and baseline.useful_time for baseline in earlier.baselines)
    assert "every rank recorded in full" in analyze(EXAMPLE, earlier=plan, jobs=1).warnings[0]


def test_plan_launches_and_can_be_replaced(plan):
    other = min(set(range(36)) - set(load_earlier(plan).kept))
    environment = {"PATH": os.environ["PATH"], "PMI_RANK": str(other), "PMI_SIZE": "36"}
    shown = subprocess.check_output([plan / "launch", "printenv", "SCOREP_FILTERING_FILE"], env=environment)
    assert shown.decode().strip() == str(plan / "others.filter")
    assert main(["plan", str(DATA / "result-format-1"), "-o", str(plan), "--force"]) == 0
    assert load_earlier(plan).rank_count == 8


@pytest.mark.parametrize("name", ["plan.json", "earlier/clusters.json"])
def test_newer_plan_is_refused(plan, name):
    (plan / name).write_text(json.dumps(json.loads((plan / name).read_text()) | {"format": 2}))
    with pytest.raises(InputError, match=f"{name}: has format 2; upgrade"):
        load_earlier(plan)


def test_substrate_classes_are_read():
    """From tests/programs/substrate_app.c in the mode `order`, under Score-P 6.0."""
    levels = load_classes(DATA / "substrate-format-1", 8).levels
    assert levels["sequence"].tolist() == [0, 1] * 4
    assert levels["pattern"].tolist() == [0, 1, 0, 1, 2, 3, 2, 3]


def test_errors_stated_for_the_whole_run_are_no_mismatch(tmp_path):
    assert cli(EXAMPLE, "-o", tmp_path / "out").returncode == 0
    summary = json.loads((tmp_path / "out/clusters.json").read_text())
    del summary["window"]
    summary["error"]["time"] = 0.2065
    (tmp_path / "out/clusters.json").write_text(json.dumps(summary))
    done = cli("verify", EXAMPLE, tmp_path / "out")
    assert done.returncode == 0 and "include start-up" in done.stdout


@pytest.mark.parametrize(
    ("is_older", "metric", "status"),
    [(True, "useful_time", 0), (True, "visits", 1), (False, "useful_time", 1)],
)
def test_only_an_older_useful_time_may_have_another_error(tmp_path, is_older, metric, status):
    profile = EXAMPLE / "profile.cubex"
    summary = analyze(profile, tmp_path / "out", write="json", jobs=1).summary()
    if is_older:
        del summary["useful_time_version"]
    summary["error"][metric] += 0.01
    (tmp_path / "out/clusters.json").write_text(json.dumps(summary))
    assert main(["verify", str(profile), str(tmp_path / "out")]) == status


@pytest.mark.parametrize(("share", "is_change"), [(1, False), (3, True), (0.02, True)])
def test_an_older_baseline_may_include_the_overhead(share, is_change):
    first = analyze(EXAMPLE.parent / "particles/first", jobs=1)
    now = Baseline(**first.clusters[0].annotations["baseline"])
    assert now.overhead > now.useful_time
    before = replace(now, useful_time=share * (now.useful_time + now.overhead), overhead=0.0)
    redefined = redefined_seconds({"window": "inferred"}, first.run, first.clusters[0].representative)
    assert bool(list(changes(before, now, 0.0, redefined))) == is_change
    assert redefined_seconds(first.summary(), first.run, 0) == 0


@pytest.fixture
def with_tables(tmp_path):
    """A generated run in which rank 2 is 30% slower, its result with tables and times, and a comparison."""
    return shutil.copytree(DATA / "tables-format-1", tmp_path / "stored")


def test_stored_tables_and_findings_are_loaded_whole(with_tables):
    result = load(with_tables / "result")
    sizes = {"clusters": 2, "ranks": 6, "time": 10, "findings": 1, "iterations": 24, "waits": 2, "causes": 6}
    assert {name: len(result.tables[name]) for name in sizes} == sizes
    stored = json.loads((with_tables / "result/clusters.json").read_text())
    assert [dict(finding) for finding in result.findings] == stored["findings"]
    assert result.tables["waits"].given["seconds"].sum() == pytest.approx(
        result.annotations["waits"]["seconds"]
    )


def test_stored_times_verify_and_expand(with_tables):
    assert cli("verify", with_tables / "run", with_tables / "result").returncode == 0
    assert cli("expand", with_tables / "result", "-o", with_tables / "full").returncode == 0
    assert analyze(with_tables / "full", jobs=1).annotations["waits"]["seconds"] == pytest.approx(
        1.824, rel=0.05
    )


def test_a_stored_result_compares_and_a_stored_comparison_can_be_replaced(with_tables):
    output = with_tables / "comparison"
    assert (
        cli("compare", with_tables / "result", with_tables / "run", "-o", output, "--force").returncode == 0
    )
    assert json.loads((output / "comparison.json").read_text())["findings"] == []
