"""The main job, as a user runs it."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest
from support import EXAMPLE, cli, tree_bytes
from support.jobs import ring

from scorep_sigclust import SigclustError, UsageError, analyze
from scorep_sigclust.engine import choose_engine, progress
from scorep_sigclust.staging import staged
from scorep_sigclust.text import format_ranks, parse_ranks

OUTPUTS = {
    "traces.otf2",
    "traces.def",
    "traces",
    "profile.cubex",
    "clusters.cubex",
    "report.html",
    "clusters.json",
}


def assert_refused(done, *words, status=1):
    assert (done.returncode, done.stdout) == (status, "")
    (line,) = done.stderr.splitlines()
    assert all(str(word) in line for word in words), line


def test_one_command_writes_everything_and_shows_one_screen(tmp_path):
    before = tree_bytes(EXAMPLE)
    done = cli(f"{EXAMPLE}/", "-o", "my result/", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert [path.name for path in tmp_path.iterdir()] == ["my result"]
    assert {path.name for path in (tmp_path / "my result").iterdir()} >= OUTPUTS
    assert tree_bytes(EXAMPLE) == before

    summary = json.loads((tmp_path / "my result/clusters.json").read_text())
    assert [summary[key] for key in ("format", "ranks", "events", "signature")] == [1, 36, 51408, "pattern"]
    assert summary["kept"] == sorted(cluster["representative"] for cluster in summary["clusters"])
    assert set(summary["error"]) >= {"useful_time", "time", "visits", "bytes_sent"}
    assert summary["latency"]["level"] == "l3-miss"
    assert len(done.stdout.splitlines()) <= 36
    for text in ("0,5,30,35", "19-22,25-26", "0.14%", "Latency", "before", "cube 'my result/clusters.cubex'"):
        assert text in done.stdout


def test_only_the_report_says_how_to_get_a_latency(tmp_path):
    shown = cli(ring(tmp_path / "in", 4), "-o", "out", cwd=tmp_path).stdout
    assert max(map(len, shown.splitlines())) < 160
    assert "Latency" not in shown
    page = (tmp_path / "out/report.html").read_text()
    assert "latency counters" in page and "latency probe" in page


def test_python_gives_the_same_result_as_the_command(tmp_path):
    assert cli(EXAMPLE, "-o", tmp_path / "command", "--keep", "0", "--keep", "16-17").returncode == 0
    result = analyze(EXAMPLE, tmp_path / "python", keep=[0, 16, 17])
    assert tree_bytes(tmp_path / "python") == tree_bytes(tmp_path / "command")
    assert result.labels[[0, 5, 30, 35]].tolist() == [0] * 4
    step = [result.run.tree.path(node) for node in range(len(result.run.tree))].index(
        ["heat", "main", "timestep"]
    )
    assert result.run.profile.by_rank("visits")[:, step].tolist() == [20] * 36


def test_without_an_output_the_result_is_named_after_the_experiment(tmp_path):
    assert cli(EXAMPLE / "traces.otf2", cwd=tmp_path).returncode == 0
    assert (tmp_path / "heat-noisy-36-sigclust/clusters.json").exists()


def test_a_job_whose_stdout_is_closed_succeeds(tmp_path):
    done = cli(EXAMPLE, "-o", tmp_path / "out", preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr) == (0, "")


def test_write_chooses_the_outputs(tmp_path):
    assert cli(EXAMPLE, "-o", tmp_path / "out", "--write", "profile, report").returncode == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "profile.cubex",
        "report.html",
        "clusters.json",
    }


def test_a_result_is_an_experiment_directory(tmp_path):
    first = analyze(EXAMPLE, tmp_path / "out")
    assert analyze(tmp_path / "out").run.rank_count == first.run.rank_count


def test_bad_inputs_get_one_line_and_leave_nothing(tmp_path):
    inputs, output = tmp_path / "inputs", tmp_path / "out"
    (inputs / "empty").mkdir(parents=True)
    several, cut = (shutil.copytree(EXAMPLE, inputs / name) for name in ("several", "cut"))
    shutil.copy(several / "traces.otf2", several / "other.otf2")
    (cut / "traces/7.evt").write_bytes((cut / "traces/7.evt").read_bytes()[:9000])
    assert_refused(cli(inputs / "absent", "-o", output), inputs / "absent", "no such")
    assert_refused(cli(inputs / "empty", "-o", output), inputs / "empty", "holds no OTF2 archive")
    assert_refused(cli(several, "-o", output), "several archives", "other.otf2", "traces.otf2")
    assert_refused(cli(cut, "-o", output), cut / "traces/7.evt", "cut short", "--salvage")
    assert [path.name for path in tmp_path.iterdir()] == ["inputs"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--signature", "patern"], ["patern", "paths, visits, sequence, pattern, peers, exact"]),
        (["--write", "cube"], ["cube", "profile", "report"]),
        (["--reader", "fast"], ["--reader", "native, otf2"]),
        (["--jobs", "0"], ["--jobs", "1 or more"]),
        (["--keep", "3-1"], ["--keep", "backwards"]),
        (["--keep", "36"], ["--keep", "0-35"]),
    ],
)
def test_bad_usage_exits_with_2(tmp_path, flags, words):
    assert_refused(cli(EXAMPLE, "-o", tmp_path / "out", *flags), *words, status=2)
    assert not any(tmp_path.iterdir())


def test_an_unknown_keyword_lists_the_options():
    with pytest.raises(UsageError, match=r"max_cluster.*max_clusters"):
        analyze(EXAMPLE, max_cluster=2)


def test_force_replaces_only_an_earlier_result(tmp_path):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/clusters.json").write_text('{"mine": true}')
    (tmp_path / "file").write_text("mine")
    before = tree_bytes(tmp_path)
    for name in ("thesis", "file"):
        assert_refused(cli(EXAMPLE, "-o", tmp_path / name, "--force"), tmp_path / name, "in the way")
    assert tree_bytes(tmp_path) == before

    output = tmp_path / "out"
    output.mkdir()
    analyze(EXAMPLE, output)
    (output / "notes.txt").write_text("mine")
    assert_refused(cli(EXAMPLE, "-o", output), output, "--force")
    assert cli(EXAMPLE, "-o", output, "--force", "--write", "json").returncode == 0
    assert {path.name for path in output.iterdir()} == {"clusters.json", "notes.txt"}


def test_a_result_cannot_replace_its_own_input(tmp_path):
    analyze(EXAMPLE, tmp_path / "out")
    before = tree_bytes(tmp_path)
    assert_refused(cli(tmp_path / "out", "-o", tmp_path / "out", "--force"), "holds the input")
    assert tree_bytes(tmp_path) == before


def test_the_current_directory_is_not_replaced_under_the_shell(tmp_path):
    assert_refused(cli(EXAMPLE, "-o", ".", cwd=tmp_path), "current directory")
    analyze(EXAMPLE, tmp_path / "out")
    assert_refused(cli(EXAMPLE, "-o", "..", "--force", cwd=tmp_path / "out/traces"), "current directory")


def test_a_linked_output_stays_a_link_and_keeps_its_permissions(tmp_path):
    (tmp_path / "private").mkdir(mode=0o700)
    (tmp_path / "link").symlink_to("private")
    for _ in range(2):
        analyze(EXAMPLE, tmp_path / "link", force=True, write="json")
        assert (tmp_path / "link").is_symlink() and (tmp_path / "private/clusters.json").exists()
        assert (tmp_path / "private").stat().st_mode & 0o777 == 0o700


def test_a_loop_of_links_gets_one_line(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert_refused(cli(EXAMPLE, "-o", "loop", cwd=tmp_path), "in the way")
    assert_refused(cli("loop", cwd=tmp_path), "no such")


@pytest.mark.parametrize("stuck", ["output", "notes.txt"])
def test_a_rename_that_fails_loses_nothing(tmp_path, monkeypatch, stuck):
    output, rename = tmp_path / "out", Path.rename
    analyze(EXAMPLE, output, write="json")
    (output / "notes.txt").write_text("mine")

    def failing(source, target):
        if source.name == stuck:
            raise PermissionError(13, "Permission denied", str(source))
        return rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(SigclustError):
        patch.setattr(Path, "rename", failing)
        analyze(EXAMPLE, output, write="json", force=True)
    assert (output / "clusters.json").exists()
    analyze(EXAMPLE, output, write="json", force=True)
    assert (output / "notes.txt").read_text() == "mine"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_two_jobs_cannot_write_one_result(tmp_path):
    with staged(tmp_path / "out", []) as stage:
        (stage.output / "first").touch()
        with pytest.raises(SigclustError, match="another job"):
            analyze(EXAMPLE, tmp_path / "out")
    assert list(tree_bytes(tmp_path)) == ["out/first"]


def on_terminal(monkeypatch, quiet_seconds=0, is_terminal=True):
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr("sys.stderr.isatty", lambda: is_terminal)


def test_a_progress_bar_appears_on_long_work_only(monkeypatch, capsys):
    for seconds, is_terminal, expected in ((3600, True, False), (0, True, True), (0, False, False)):
        on_terminal(monkeypatch, seconds, is_terminal)
        with progress.progress_bar("reading", 100, enabled=True) as advance:
            time.sleep(0.001)
            advance(50)
        shown = capsys.readouterr()
        assert ("reading:  50%" in shown.err, shown.out) == (expected, "")


def halfway_and_slow(item):
    progress.report_progress(10)
    time.sleep(1)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.slow
def test_the_bar_appears_before_a_long_task_ends(monkeypatch, capsys, jobs):
    on_terminal(monkeypatch)
    choose_engine(None, jobs, True).reduce(halfway_and_slow, [0, 1], lambda *_: None, [50, 50], "reading")
    assert re.search("reading: +[12]0%", capsys.readouterr().err)


def test_reading_one_task_and_writing_the_profile_have_bars(monkeypatch, capsys, tmp_path):
    on_terminal(monkeypatch)
    monkeypatch.setattr("scorep_sigclust.model.profile.SLAB_CELLS", 100)
    analyze(EXAMPLE, tmp_path / "out", progress=True)
    shown = capsys.readouterr().err
    assert "reading:" in shown and "writing profile.cubex:" in shown


@pytest.mark.parametrize(
    "text", ["0,16-18", " 0, 16 - 18,", "0 16\u201318", "18,16-17,0,0\r\n", "0\u00a016-18"]
)
def test_ranks_as_people_type_them(text):
    assert format_ranks(parse_ranks(text)) == "0,16-18"


@pytest.mark.parametrize("text", ["-1", "1-", "1.5", "a", "1-2-3", "0-99999999999", "1,024"])
def test_unclear_ranks_are_refused(text):
    with pytest.raises(ValueError, match="rank"):
        parse_ranks(text)
