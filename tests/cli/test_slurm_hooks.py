"""hooks/slurm, with stand-ins for sbatch and srun."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import EXAMPLE, REPOSITORY, need_tool

HOOKS = REPOSITORY / "hooks" / "slurm"

# sbatch runs a copy of the script at once, as SLURM runs one from its spool directory.
MOCK = """
import json, os, shutil, subprocess, sys
from pathlib import Path

log, name, arguments = Path(os.environ["MOCK_LOG"]), sys.argv[1], sys.argv[2:]
with log.open("a") as file:
    print(json.dumps([name, *arguments]), file=file)
number = len(log.read_text().splitlines())
if str(number) == os.environ.get("MOCK_REFUSE"):
    sys.exit(f"{name}: error: invalid partition")
while arguments[0].startswith("-"):
    del arguments[0]
if name == "srun":
    os.execvp(arguments[0], arguments)
copy = shutil.copy(arguments[0], log.with_name("slurm_script"))
subprocess.run(["sh", copy, *arguments[1:]], stdout=sys.stderr)
print(f"{100 + number};cluster")
"""


@pytest.fixture
def slurm(tmp_path):
    """slurm(script, *arguments, **variables) gives the finished process and the calls of sbatch and srun."""
    tools, log, python = tmp_path / "bin", tmp_path / "log", shlex.quote(sys.executable)
    tools.mkdir()
    (tools / "mock.py").write_text(MOCK)
    commands = {name: f"{shlex.quote(str(tools / 'mock.py'))} {name}" for name in ("sbatch", "srun")}
    for name, command in (commands | {"scorep-sigclust": "-m scorep_sigclust"}).items():
        (tools / name).write_text(f'#!/bin/sh\nexec {python} {command} "$@"\n')
        (tools / name).chmod(0o755)
    (tmp_path / "job.sh").write_text(f'cp -R {shlex.quote(str(EXAMPLE))} "$SCOREP_EXPERIMENT_DIRECTORY"\n')

    def run(script, *arguments, **variables):
        log.write_text("")
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SLURM")}
        environment |= {"PATH": f"{tools}:{os.environ['PATH']}", "MOCK_LOG": str(log), **variables}
        done = subprocess.run(
            [HOOKS / script, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done, [json.loads(line) for line in log.read_text().splitlines()]

    return run


def kept(result):
    return json.loads((result / "clusters.json").read_text())["kept"]


def test_shellcheck():
    done = subprocess.run([need_tool("shellcheck"), *HOOKS.glob("*.sh")], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_step_spreads_a_trace_over_the_jobs_tasks(slurm, tmp_path):
    run = shutil.copytree(EXAMPLE, tmp_path / "my run *")
    done, calls = slurm("analyze.sh", "my run */", "--keep", "2, 3", SLURM_NTASKS="36")
    assert done.returncode == 0, done.stderr
    assert calls == [
        ["srun", "scorep-sigclust", str(run), "-o", f"{run}-sigclust", "--resume", "--keep", "2, 3"]
    ]
    assert {2, 3} < set(kept(tmp_path / "my run *-sigclust"))


@pytest.mark.parametrize(
    ("ignored", "variables", "launches"),
    [
        ("traces*", {"SLURM_NTASKS": "36"}, []),
        ("", {"SLURM_NTASKS": "1"}, []),
        ("", {"SLURM_JOB_NUM_NODES": "1", "SLURM_CPUS_PER_TASK": "8"}, []),
        ("", {"SLURM_JOB_NUM_NODES": "4"}, [["srun", "scorep-sigclust"]]),
        ("", {"SLURM_JOB_NUM_NODES": "4", "SLURM_CPUS_PER_TASK": "8"}, [["srun", "--ntasks-per-node=8"]]),
        ("", {"SLURM_NTASKS": "36", "SIGCLUST_LAUNCHER": ""}, []),
        ("", {"SIGCLUST_LAUNCHER": "srun --ntasks=4"}, [["srun", "--ntasks=4"]]),
    ],
)
@pytest.mark.slow
def test_the_launcher_follows_the_input_and_the_job(slurm, tmp_path, ignored, variables, launches):
    shutil.copytree(EXAMPLE, tmp_path / "run", ignore=shutil.ignore_patterns(ignored))
    _, calls = slurm("analyze.sh", "run", "-o", "elsewhere", **variables)
    assert [call[:2] for call in calls] == launches
    assert 14 in kept(tmp_path / "elsewhere")


def test_the_analysis_waits_for_the_measurement(slurm, tmp_path):
    done, calls = slurm("submit.sh", "job.sh", "my run", "--keep=2", SIGCLUST_SBATCH="--qos=low --time=5")
    assert done.stdout == "measurement: job 101\nanalysis: job 102, after job 101\n"
    assert calls[0] == ["sbatch", "--parsable", "job.sh"]
    assert calls[1][2:6] == ["--dependency=afterok:101", "--kill-on-invalid-dep=yes", "--qos=low", "--time=5"]
    assert 2 in kept(tmp_path / "my run-sigclust")


@pytest.mark.parametrize(
    ("options", "cpus"),
    [
        ("--qos=low --ntasks=16", ["1"]),
        ("-n 16", ["1"]),
        ("-n16 --cpus-per-task=2", ["1", "2"]),
        ("--nodes=2", []),
    ],
)
def test_tasks_ask_for_the_one_cpu_that_they_use(slurm, options, cpus):
    """Of repeated options, sbatch takes the last."""
    _, calls = slurm("submit.sh", "4711", "run", SIGCLUST_SBATCH=options)
    assert re.findall(r"--cpus-per-task=(\d+)", " ".join(calls[0])) == cpus


def test_the_script_leaves_the_numbers_of_nodes_and_tasks_to_the_user():
    """sbatch would cut --nodes=4 down to the one node that a directive of --ntasks=1 can use."""
    directives = re.findall(r"^#SBATCH --([\w-]+)", (HOOKS / "analyze.sh").read_text(), re.M)
    assert directives and not {"nodes", "ntasks"} & set(directives)


def test_a_job_from_a_pty_shell_is_not_taken_for_that_step(slurm, tmp_path):
    shell = {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4", "PMI_RANK": "0", "PMI_SIZE": "4"}
    slurm("submit.sh", "job.sh", "run", **shell)
    assert 14 in kept(tmp_path / "run-sigclust")


def test_a_job_that_is_already_queued(slurm):
    _, (call,) = slurm("submit.sh", "4711", "run")
    assert "--dependency=afterok:4711" in call


def test_a_refused_submission_stops_the_chain(slurm):
    done, calls = slurm("submit.sh", "job.sh", "run", MOCK_REFUSE="1")
    assert (done.returncode, len(calls)) == (1, 1)
    done, _ = slurm("submit.sh", "job.sh", "run", MOCK_REFUSE="2")
    assert done.returncode == 1 and "job 101 stays" in done.stderr


@pytest.mark.parametrize(
    ("command", "variables", "status", "message"),
    [
        (["analyze.sh"], {}, 2, "usage"),
        (["analyze.sh", "run"], {}, 1, "run: is not a directory"),
        (["analyze.sh", "bin"], {}, 1, "holds no OTF2 archive"),
        (["submit.sh", "job.sh"], {}, 2, "usage"),
        (["submit.sh", "jbo.sh", "run"], {}, 1, "neither a job script nor a job id"),
        (["submit.sh", "job.sh", "run"], {"SIGCLUST_COMMAND": "absent"}, 1, "absent: not found"),
    ],
)
def test_mistakes_submit_nothing(slurm, command, variables, status, message):
    done, calls = slurm(*command, **variables)
    assert (done.returncode, calls) == (status, [])
    assert message in done.stderr
