"""The command, its files and its exit status."""

import json
import re
import subprocess

import lxml.html
import pytest
from pytest import approx
from support import EXAMPLE, REPOSITORY, cli, need_tool, tree_bytes
from support.comparison import named, profile
from support.cube_outputs import read_cells

from scorep_sigclust import InputError, UsageError, analyze, compare
from scorep_sigclust.comparison import job


@pytest.fixture
def runs(tmp_path):
    """The second takes 10% longer."""
    (tmp_path / "in").mkdir()
    return [
        profile(tmp_path / "in" / f"{name}.cubex", {"main/solve": 6, "main/<b>smooth": seconds})
        for name, seconds in (("old", 4), ("new", 5))
    ]


def test_one_command_writes_everything_and_changes_no_input(runs, tmp_path):
    before = tree_bytes(tmp_path / "in")
    done = cli("compare", *runs, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "") and len(done.stdout.splitlines()) <= 24
    assert "Regression in <b>smooth: 1.25x the time (+1.00 s) on all ranks, from slower calls." in done.stdout
    assert tree_bytes(tmp_path / "in") == before
    files = tree_bytes(tmp_path / "comparison")
    summary = json.loads(files["comparison.json"])
    assert files.keys() == {"comparison.json", *summary["files"]} and summary["format"] == 1
    assert [(run["name"], run["ranks"], run["seconds"]) for run in summary["runs"]] == [
        ("old", 8, 10),
        ("new", 8, 11),
    ]
    page = lxml.html.fromstring(files["report.html"])
    assert "<b>smooth" in [title.text for title in page.iter("h4")]
    assert compare(*runs, output=tmp_path / "again").summary() == summary
    assert tree_bytes(tmp_path / "again") == files


def test_long_lines_wrap_at_the_width_of_the_terminal(runs, tmp_path, monkeypatch):
    screens = {}
    for columns in (60, 120):
        monkeypatch.setenv("COLUMNS", str(columns))
        screens[columns] = cli("compare", *runs, "--force", cwd=tmp_path).stdout
        assert max(map(len, screens[columns].splitlines())) <= columns
    assert screens[60] != screens[120] and screens[60].split() == screens[120].split()


def test_the_cube_file_has_each_runs_time_and_the_difference(runs, tmp_path):
    cells = read_cells(compare(*runs, output=tmp_path / "out").output / "comparison.cubex")
    values = [cells.row(name, cells.find("<b>smooth")).sum() for name in ("time_0", "time_1", "difference_1")]
    assert values == approx([4, 5, 1])


def test_cubelib_reads_the_differences(runs, tmp_path):
    file = compare(*runs[::-1], output=tmp_path / "out").output / "comparison.cubex"
    command = [need_tool("cube_dump"), "-m", "difference_1", "-c", "0", "-z", "incl", "-t", "aggr", file]
    assert re.search(r"app\(id=0\)\s+-1(\.0*)?\s", subprocess.check_output(command, text=True))


@pytest.mark.parametrize(("limit", "status"), [("5", 3), ("9.9 %", 3), ("10", 0), ("2,5", 2), ("-1", 2)])
def test_the_gate(runs, tmp_path, limit, status):
    done = cli("compare", runs[0], f"--fail-above={limit}", runs[1], cwd=tmp_path)
    assert done.returncode == status and ("--fail-above" in done.stderr) == bool(status)
    assert (tmp_path / "comparison").exists() == (status != 2)


def test_an_improvement_passes_the_gate(runs, tmp_path):
    assert cli("compare", *runs[::-1], "--fail-above", "0", cwd=tmp_path).returncode == 0


def test_force_replaces_only_an_earlier_comparison(runs, tmp_path):
    result = analyze(runs[0], tmp_path / "result").output
    assert cli("compare", *runs, "-o", result, "--force").returncode == 1
    assert cli("compare", result, runs[1], "-o", result, "--force").returncode == 1
    statuses = [cli("compare", *runs, *flags, cwd=tmp_path).returncode for flags in ([], [], ["--force"])]
    assert statuses == [0, 1, 0]


def test_a_failure_leaves_nothing(runs, tmp_path, monkeypatch):
    for other in (tmp_path / "absent", EXAMPLE / "profile.cubex"):
        done = cli("compare", runs[0], other, cwd=tmp_path)
        assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    monkeypatch.setattr(job, "render", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        compare(*runs, output=tmp_path / "comparison")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_result_of_the_first_release_compares_within_its_window():
    stored = REPOSITORY / "tests/data/result-format-1-profile"
    comparison = compare(stored, REPOSITORY / "examples/strong/strong-8-slower.cubex")
    assert named(comparison, "factor") == [("regression", "smooth", approx(1.25, rel=0.01))]
    assert comparison.runs[0]["seconds"] == approx(5.54, rel=0.01)


def test_a_result_without_times_is_refused():
    stored = REPOSITORY / "tests/data/result-format-1"
    with pytest.raises(InputError, match=r"result-format-1: has neither profile\.cubex nor tables"):
        compare(stored, stored)


def test_runs_of_one_name_are_told_apart(runs, tmp_path):
    for name in "ab":
        analyze(runs[0], tmp_path / name / "result")
    first, second = tmp_path / "a/result", tmp_path / "b/result/clusters.json"
    assert [run["name"] for run in compare(first, second).runs] == ["a/result", "b/result"]
    assert len({run["name"] for run in compare(first, first).runs}) == 2


def test_a_focus_narrows_profiles_and_stored_results(runs, tmp_path):
    stored = analyze(runs[0], tmp_path / "whole").output
    assert [run["seconds"] for run in compare(stored, runs[1], focus="<b>smooth").runs] == [4, 5]
    assert (
        cli("compare", stored, runs[1], "--focus", "solve", "--fail-above", "1", cwd=tmp_path).returncode == 0
    )
    narrow = analyze(runs[0], tmp_path / "narrow", focus="solve").output
    assert compare(narrow, runs[1], focus="solve").findings == []
    with pytest.raises(UsageError, match="narrow: was analysed with a focus on solve"):
        compare(narrow, runs[1])
    with pytest.raises(UsageError, match="whole is a result that cannot be narrowed"):
        compare(stored, stored, focus="1:2")


def test_a_focus_on_a_span_leaves_out_what_changed_later(trace):
    runs = trace("wave-quiet-8"), trace("wave-8")
    assert ("regression", "propagate") in named(compare(*runs, jobs=1))
    assert ("regression", "propagate") not in named(compare(*runs, jobs=1, focus=":1.2"))


def test_fewer_steps_in_a_span_are_no_improvement_and_pass_no_gate(trace, tmp_path):
    runs = trace("wave-quiet-8"), trace("wave-8")
    assert "fewer calls" not in str(compare(*runs, jobs=1, focus="2:3").findings)
    gated = cli("compare", *runs, "--focus", "2:3", "--fail-above", "5", cwd=tmp_path)
    assert gated.returncode == 2 and "equally long in every run" in gated.stderr
