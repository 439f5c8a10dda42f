"""Users' files under --force, outputs beside a plugin's writer, and errors in writing."""

import errno
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from support import EXAMPLE, REPOSITORY, cli, tree_bytes

from scorep_sigclust import InputError, SigclustError, analyze
from scorep_sigclust.cli import main
from scorep_sigclust.plugin import Writer, hookimpl
from scorep_sigclust.testing import ring

DATA = REPOSITORY / "tests/data"
MINE = ("notes.txt", "traces/notes.txt", "traces/99.evt", "traces/a/b/0.evt", "earlier/notes.txt")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return ring(tmp_path_factory.mktemp("small") / "run").anchor


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return analyze(EXAMPLE, tmp_path_factory.mktemp("result") / "out").output


def add_mine(directory, names=MINE):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(b"mine")
    return dict.fromkeys(names, b"mine")


def plugin(write, **options):
    writer = Writer("theirs", "", lambda result, directory, context: write(directory), **options)
    return SimpleNamespace(__name__="theirs", sigclust_writers=hookimpl(lambda: [writer]))


@pytest.mark.parametrize(
    ("command", "stored"),
    [
        ("job", None),
        ("job", "result-format-1"),
        ("expand", None),
        ("plan", None),
        ("plan", "plan-format-1"),
    ],
)
@pytest.mark.slow
def test_force_keeps_what_was_added_and_nothing_else(small, result, tmp_path, command, stored):
    out, fresh = tmp_path / "out", tmp_path / "fresh"
    first = [str(EXAMPLE)] if command == "job" else [command, str(result)]
    second = [str(small)] if command == "job" else [command, str(DATA / "result-format-1")]
    assert shutil.copytree(DATA / stored, out) if stored else main([*first, "-o", str(out)]) == 0
    mine = add_mine(out)
    assert main([*second, "-o", str(out), "--force"]) == main([*second, "-o", str(fresh)]) == 0
    assert tree_bytes(out) == tree_bytes(fresh) | mine
    assert sorted(os.listdir(tmp_path)) == ["fresh", "out"]


def test_files_in_traces_outlive_a_result_without_a_trace(small, tmp_path):
    out = analyze(small, tmp_path / "out").output
    mine = add_mine(out)
    for write in ("json", "trace"):
        analyze(small, out, force=True, write=write)
        assert tree_bytes(out).items() >= mine.items()
        assert (out / "traces/0.evt").exists() == (write == "trace")


def test_a_damaged_result_can_be_replaced(small, tmp_path):
    out = analyze(small, tmp_path / "out").output
    whole = tree_bytes(out) | add_mine(out, ["traces/notes.txt"])
    (out / "traces.def").write_bytes(b"")
    analyze(small, out, force=True)
    assert tree_bytes(out) == whole


def test_a_file_in_the_place_of_a_new_one_stops_the_job(small, tmp_path):
    out = analyze(small, tmp_path / "out", write="json").output
    add_mine(out, ["traces/0.evt"])
    before = tree_bytes(tmp_path)
    with pytest.raises(SigclustError, match=r"traces/0\.evt: is not part of the earlier result"):
        analyze(small, out, force=True)
    assert tree_bytes(tmp_path) == before


@pytest.mark.parametrize("recorded", [True, False])
def test_a_plugins_folder_is_replaced_around_the_users_files(small, tmp_path, recorded):
    out = tmp_path / "out"
    analyze(small, out, write="theirs", plugins=[plugin(lambda d: add_mine(d, ["p/old", "p/q/same"]))])
    if not recorded:  # as version 0.1.0 wrote it
        summary = json.loads((out / "clusters.json").read_text())
        del summary["nested_files"]
        (out / "clusters.json").write_text(json.dumps(summary))
    add_mine(out, ["p/q/notes"])
    analyze(small, out, force=True, write="theirs", plugins=[plugin(lambda d: add_mine(d, ["p/q/same"]))])
    assert set(tree_bytes(out)) == {"clusters.json", "p/q/same", "p/q/notes", *["p/old"] * (not recorded)}


def flip_a_byte(directory):
    with (directory / "traces/0.evt").open("r+b") as file:
        file.write(b"x")


@pytest.mark.parametrize("then_fails", [False, True])
@pytest.mark.parametrize(
    ("harm", "order"),
    [
        (lambda directory: (directory / "profile.cubex").write_text("x"), 900),
        (flip_a_byte, 11),
        (lambda directory: shutil.rmtree(directory / "traces"), 11),
        (lambda directory: (directory / "clusters.json").write_text("x"), 50),
        (lambda directory: (directory / "clusters.json").write_text("x"), 2000),
        (lambda directory: add_mine(directory, ["traces/x"]), 1),
        (lambda directory: (directory / "report.html").mkdir(), 1),
    ],
)
@pytest.mark.slow
def test_a_plugins_writer_cannot_harm_a_built_in_file(small, tmp_path, harm, order, then_fails):
    def write(directory):
        (directory / "theirs.txt").touch()
        harm(directory)
        if then_fails:
            raise KeyError("boom")

    plugins = [plugin(write, order=order)]
    clean = analyze(small, tmp_path / "clean")
    harmed = analyze(small, tmp_path / "out", plugins=plugins)
    (warning,) = [line for line in harmed.warnings if line not in clean.warnings]
    assert "writer theirs" in warning
    expected, found = tree_bytes(clean.output), tree_bytes(harmed.output)
    assert (
        json.loads(found.pop("clusters.json"))["files"] == json.loads(expected.pop("clusters.json"))["files"]
    )
    assert found.pop("report.html")[:15] == expected.pop("report.html")[:15]  # it shows the warning
    assert found == expected
    with pytest.raises(SigclustError, match="writer theirs"):
        analyze(small, tmp_path / "asked", plugins=plugins, write="theirs,trace,profile,report")


def test_a_plugins_writer_may_read_earlier_outputs(small, tmp_path):
    copier = plugin(lambda directory: shutil.copy(directory / "profile.cubex", directory / "copy"), order=900)
    files = tree_bytes(analyze(small, tmp_path / "out", plugins=[copier]).output)
    assert files["copy"] == files["profile.cubex"]


def test_a_failed_writer_leaves_nothing_in_a_built_in_folder(small, tmp_path):
    analyze(small, tmp_path / "out", plugins=[plugin(lambda d: add_mine(d, ["traces/x"]) + 1)])
    assert (tmp_path / "out/traces/0.evt").exists() and not (tmp_path / "out/traces/x").exists()


@pytest.mark.parametrize("limit", [100, 3000, 12_000])
@pytest.mark.parametrize("command", ["job", "expand", "verify", "explain", "plan"])
def test_a_limit_on_file_size_names_the_place_that_is_written(result, tmp_path, command, limit):
    out, scratch = tmp_path / "out", tmp_path / "tmp"
    scratch.mkdir()
    arguments = {
        "job": [EXAMPLE, "-o", out, "--keep-numbering", "--write=trace"],
        "expand": ["expand", result, "-o", out],
        "verify": ["verify", EXAMPLE, result],
        "explain": ["explain", result, 0, 7],
        "plan": ["plan", result, "-o", out],
    }[command]
    limit = limit // 10 if command == "plan" else limit
    done = cli(
        *arguments,
        # Under the limit, Python would leave truncated .pyc files in the package.
        env={**os.environ, "TMPDIR": str(scratch), "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    (line,) = done.stderr.splitlines()
    assert f"{out if out in arguments else scratch}: cannot write: File too large" in line
    assert done.returncode == 1 and "ulimit" in line and not tree_bytes(tmp_path)


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT, errno.EIO])
def test_a_copy_that_fails_does_not_blame_its_source(small, tmp_path, monkeypatch, number):
    def copy(source, target):
        raise OSError(number, os.strerror(number), source, None, target)

    monkeypatch.setattr(shutil, "copyfile", copy)
    with pytest.raises(SigclustError, match=f"^{tmp_path}/out: cannot write: {os.strerror(number)}"):
        analyze(small, tmp_path / "out", keep_numbering=True)


def test_a_worker_without_room_names_the_temporary_directory(tmp_path, monkeypatch):
    def write(path, arrays):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    anchor = ring(tmp_path / "run", 300, steps=1).anchor
    monkeypatch.setattr("scorep_sigclust.readers.otf2.spill.Spill.write", write)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(SigclustError, match=f"^{tmp_path}: cannot write: No space.*--scratch DIR") as caught:
        analyze(anchor, jobs=2)
    assert not isinstance(caught.value, InputError)


def test_a_full_standard_output_is_named(result):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "scorep_sigclust", "explain", result]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "standard output: cannot write: No space" in done.stderr


def test_sigterm_while_plugins_load_ends_the_job(tmp_path):
    code = (
        "import os, signal, sys; from scorep_sigclust.cli import main; "
        "sys.addaudithook(lambda event, what: event == 'import' and what[0].endswith('iterations.log') "
        "and os.kill(os.getpid(), signal.SIGTERM)); sys.exit(main())"
    )
    done = subprocess.run([sys.executable, "-c", code, EXAMPLE, "-o", tmp_path / "out"], capture_output=True)
    assert done.returncode == -signal.SIGTERM and not list(tmp_path.iterdir())
