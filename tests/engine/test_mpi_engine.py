"""The MPI engine, under a real mpirun."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest
from support import EXAMPLE, cli, missing, need_tool, tree_bytes
from support.jobs import meddling, ring, tasks_read

from scorep_sigclust import analyze


@pytest.fixture(scope="module")
def anchor(tmp_path_factory):
    return ring(tmp_path_factory.mktemp("ring"))


def mpirun(processes, *arguments, env=os.environ):
    if importlib.util.find_spec("mpi4py") is None:
        missing("mpi4py is not installed")
    command = [
        need_tool("mpirun"),
        "--oversubscribe",
        "-n",
        processes,
        sys.executable,
        "-m",
        "scorep_sigclust",
    ]
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    command = [str(word) for word in (*command, *arguments)]
    return subprocess.run(command, env={**env, **as_root}, capture_output=True, text=True, timeout=240)


def messages(done):
    assert "Traceback" not in done.stderr
    return [line for line in done.stderr.splitlines() if "scorep-sigclust: error" in line]


@pytest.mark.parametrize("processes", [1, 2, 3, 8])
def test_outputs_equal_the_serial_engine_byte_for_byte(anchor, tmp_path, processes):
    common = (anchor, "--collect", "meddler", "--keep", "0-40")
    assert (
        cli(*common, "-o", tmp_path / "serial", "--engine", "serial", env=meddling(tmp_path)).returncode == 0
    )
    chosen = ["--engine", "mpi"] if processes == 1 else []
    done = mpirun(processes, *common, "-o", tmp_path / "mpi", *chosen, env=meddling(tmp_path))
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("1,100 ranks") == 1
    assert len(set(tasks_read(tmp_path).values())) == min(processes, 5)
    assert tree_bytes(tmp_path / "mpi") == tree_bytes(tmp_path / "serial")


@pytest.mark.parametrize(("name", "processes"), [("tiny-flush-4", 8), ("npb-lu-W-16", 3)])
def test_real_traces_and_more_processes_than_ranks(trace, tmp_path, name, processes):
    analyze(trace(name), tmp_path / "serial", engine="serial")
    assert mpirun(processes, trace(name), "-o", tmp_path / "mpi").returncode == 0
    assert tree_bytes(tmp_path / "mpi") == tree_bytes(tmp_path / "serial")


@pytest.mark.parametrize("ranks", [[3], [1099], [300, 600, 1099]])
def test_damage_in_any_process_gives_one_message(anchor, tmp_path, ranks):
    copy = shutil.copytree(anchor.parent, tmp_path / "in")
    for rank in ranks:
        (copy / f"traces/{rank}.evt").write_bytes(b"")
    done = mpirun(4, copy, "-o", tmp_path / "out")
    assert done.returncode == 1
    (message,) = messages(done)
    assert any(f"{rank}.evt: the file is empty" in message for rank in ranks)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


FAILING_ANNOTATOR = """
from scorep_sigclust.plugin import Annotator

def annotate(result, context):
    context.engine.reduce(int, ["1", "two", "3"], max, [1, 1, 1], "failing")

@hookimpl
def sigclust_annotators():
    yield Annotator("failing", "", annotate)
"""


def test_the_job_goes_on_after_an_optional_plugins_parallel_work_fails(tmp_path):
    environment = meddling(tmp_path)
    with (tmp_path / "site/meddler.py").open("a") as plugin:
        plugin.write(FAILING_ANNOTATOR)
    done = mpirun(3, EXAMPLE, "-o", tmp_path / "out", env=environment)
    assert done.returncode == 0 and "annotator failing" in done.stderr, done.stderr
    assert len(list((tmp_path / "out/traces").glob("*.evt"))) > 6


def test_a_process_that_reads_no_rank_replays_an_empty_block(tmp_path):
    """The example is so small that one process reads all of it."""
    assert mpirun(3, EXAMPLE, "-o", tmp_path / "out").returncode == 0
    assert cli(EXAMPLE, "-o", tmp_path / "serial").returncode == 0
    assert tree_bytes(tmp_path / "out") == tree_bytes(tmp_path / "serial")


def test_bad_usage_is_reported_once(tmp_path):
    done = mpirun(3, EXAMPLE, "-o", tmp_path / "out", "--no-such-flag")
    assert (done.returncode, len(messages(done))) == (2, 1)


def test_a_death_ends_the_job_and_other_processes_resume_it(anchor, tmp_path):
    arguments = (anchor, "--collect", "meddler", "-o")
    done = mpirun(2, *arguments, tmp_path / "out", env=meddling(tmp_path, "SIGKILL@1050"))
    assert done.returncode != 0
    assert len(messages(done)) <= 1  # mpirun may kill the root before it can speak
    assert not (tmp_path / "out").exists()

    assert mpirun(3, *arguments, tmp_path / "out", "--resume", env=meddling(tmp_path)).returncode == 0
    assert 1024 in tasks_read(tmp_path)
    assert 768 not in tasks_read(tmp_path)
    assert cli(*arguments, tmp_path / "serial", env=meddling(tmp_path)).returncode == 0
    assert tree_bytes(tmp_path / "out") == tree_bytes(tmp_path / "serial")


def test_a_task_is_read_again_if_its_host_has_lost_its_files(anchor, tmp_path):
    arguments = (anchor, "--collect", "meddler", "--scratch", tmp_path / "disk", "-o")
    assert mpirun(2, *arguments, tmp_path / "out", env=meddling(tmp_path, "SIGKILL@1050")).returncode != 0
    (local,) = (tmp_path / "disk").iterdir()
    assert list(local.glob("*.waits.collected/*"))
    shutil.rmtree(local)

    assert mpirun(3, *arguments, tmp_path / "out", "--resume", env=meddling(tmp_path)).returncode == 0
    assert 768 in tasks_read(tmp_path) and not list((tmp_path / "disk").iterdir())
    assert cli(*arguments, tmp_path / "serial", env=meddling(tmp_path)).returncode == 0
    assert tree_bytes(tmp_path / "out") == tree_bytes(tmp_path / "serial")


def test_a_death_that_the_launcher_misses_does_not_hang_the_job(anchor, tmp_path):
    environment = {**meddling(tmp_path, "SIGSTOP@1050"), "SCOREP_SIGCLUST_MPI_TIMEOUT": "8"}
    done = mpirun(3, anchor, "-o", tmp_path / "out", "--collect", "meddler", env=environment)
    assert done.returncode != 0
    assert "MPI process 2 has died or been silent" in messages(done)[0]
    assert not (tmp_path / "out").exists()


def test_without_mpi4py_the_first_process_says_what_to_install(tmp_path):
    (tmp_path / "mpi4py.py").write_text("raise ImportError('not here')")
    launched = {**os.environ, "PYTHONPATH": str(tmp_path), "PMI_SIZE": "2"}
    first, second = (
        cli(EXAMPLE, "-o", tmp_path / "out", env={**launched, "PMI_RANK": rank}) for rank in "01"
    )
    assert (first.returncode, second.stderr) == (1, "")
    assert "[mpi]" in messages(first)[0]
    assert not (tmp_path / "out").exists()
