"""`latency watch` on running jobs and `latency check`, with the real perf on software events."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from support import cli, need_tool
from support.latency import latency_command as main

from scorep_sigclust.analyses.latency.counters.formula import parse_pair
from scorep_sigclust.analyses.latency.live import command as latency
from scorep_sigclust.analyses.latency.live.chase import make_links
from scorep_sigclust.analyses.latency.live.perf_session import NoCounters, trial_reading
from scorep_sigclust.errors import SigclustError, UsageError
from scorep_sigclust.native._core import chase

SOFTWARE = "task-clock/page-faults,clock=ns"
TOUCH_PAGES = """
import mmap
def touch(pages):
    with mmap.mmap(-1, pages * mmap.PAGESIZE) as memory:
        memory[:: mmap.PAGESIZE] = bytes(pages)
"""

# Stands in for perf on a Skylake, with simulated counts: 225 cycles at 2.5 GHz.
SIMULATED_PERF = r"""#!/bin/bash
while [ "$1" != --log-fd ]; do shift; done
[ "$4" = '{r1060,r10b0}:u,r1001060:u,cycles:u,task-clock' ] || exit 1
cat
printf '%s;1;100.00;;\n' '450000;;r1060' '2000;;r10b0' '150000;;r1001060:u' \
    '2500000;;cycles:u' '1.00;msec;task-clock' >&"$2"
"""


@pytest.fixture
def perf():
    need_tool("perf")
    try:
        trial_reading(parse_pair(SOFTWARE))
    except NoCounters as error:
        pytest.skip(f"this kernel does not let perf count: {error}")


@pytest.fixture
def watch(perf, tmp_path):
    def run(*arguments):
        log = tmp_path / "log"
        status = main(["watch", "--pair", SOFTWARE, "--json", "-o", str(log), *map(str, arguments)])
        return status, [json.loads(line) for line in log.read_text().splitlines()]

    return run


def test_counts_agree_with_the_kernel_from_the_start_and_in_children(watch, capfd):
    report = "import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt)"
    job = ["sh", "-c", '"$@"; sleep 0.1; exit 7', "sh", sys.executable, "-Sc"]
    status, rows = watch("--interval", 0.05, "--", *job, f"{TOUCH_PAGES}touch(20000)\n{report}")
    assert status == 7
    assert rows[-1]["requests"] == pytest.approx(int(capfd.readouterr().out), rel=0.03)
    assert sum(row["requests"] for row in rows[1:-1]) == rows[-1]["requests"]
    assert len(rows) > 3


def test_a_rise_stops_a_command(watch):
    job = [sys.executable, "-Sc", f"{TOUCH_PAGES}for _ in range(5000): touch(2000)"]
    status, rows = watch("--interval", 0.1, "--rise", 10, "--baseline", 1, "--stop", "--", *job)
    assert status == 3
    assert [row["kind"] for row in rows].count("rise") == 1


def test_a_rise_leaves_a_process_of_somebody_else_running(watch):
    with subprocess.Popen([sys.executable, "-Sc", f"{TOUCH_PAGES}for _ in range(5000): touch(2000)"]) as job:
        status, _ = watch("--interval", 0.1, "--rise", 10, "--baseline", 1, "--stop", "--pid", job.pid)
        still_running = job.poll() is None
        job.kill()
    assert (status, still_running) == (3, True)


def test_watching_ends_with_the_process(watch):
    with subprocess.Popen(["sleep", "0.5"]) as job:
        status, rows = watch("--pid", job.pid)
    assert (status, rows[-1]["kind"]) == (0, "total")


def test_a_killed_command_keeps_its_status(watch):
    assert watch("--", "sh", "-c", "kill -TERM $$")[0] == 143


def test_the_job_keeps_its_input_output_and_options(perf):
    result = cli(
        "latency", "watch", "--pair", SOFTWARE, "-o", os.devnull, "--", "cat", "-n", "--", input="a\n"
    )
    assert (result.returncode, result.stdout.split(), result.stderr) == (0, ["1", "a"], "")


def test_a_job_is_not_started_without_counters(perf, tmp_path):
    with pytest.raises(NoCounters, match="no_such_event"):
        main(["watch", "--pair", "no_such_event/cs", "--", "touch", str(tmp_path / "ran")])
    assert not (tmp_path / "ran").exists()


def test_missing_command_and_process(watch):
    with pytest.raises(UsageError, match="no such command"):
        watch("--", "./no-such-program")
    with pytest.raises(UsageError, match="no such process"):
        watch("--pid", 2**22 + 1)


@pytest.mark.parametrize("option", [["--cpu", "skylake"], ["--pair", "skylake-l3"]])
def test_raw_codes_of_another_cpu_are_refused(option, monkeypatch):
    monkeypatch.setattr(latency, "detect_cpu", lambda: "zen4")
    with pytest.raises(UsageError, match="zen4"):
        main(["watch", *option, "--", "true"])


def test_the_chain_visits_every_line_once():
    links = make_links(64 * 100, 64)
    assert sorted(chase(links, 0, loads) for loads in range(100)) == list(range(0, 800, 8))
    assert chase(links, 0, 100) == 0
    assert chase(np.array([1, 2, 0], np.uint64), 1, 10**6) == 2


def table(capsys):
    lines = capsys.readouterr().out.splitlines()
    return lines[0], [line.split() for line in lines if not line.startswith("#")]


def test_check_without_counters_gives_the_timed_half(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    assert main(["check", "--pair", SOFTWARE, "--sizes", "16k, 1.5 MiB", "--seconds", "0.01"]) == 0
    first, rows = table(capsys)
    assert first.startswith("# No counter estimate: perf is not on PATH")
    assert [row[:2] for row in rows] == [["16", "KiB"], ["1.5", "MiB"]]
    assert all(len(row) == 3 and float(row[2]) > 0 for row in rows)


def test_check_counts_the_chase_and_not_its_setup(perf, capsys):
    """Setting up takes thousands of page faults; the chase takes none."""
    assert main(["check", "--pair", SOFTWARE, "--sizes", "3M,32M", "--seconds", "0.01"]) == 0
    assert all(row[-1] == "requests" and row[-2] in ("no", "few") for row in table(capsys)[1])


def test_check_with_simulated_counters(monkeypatch, tmp_path, capsys):
    (tmp_path / "perf").write_text(SIMULATED_PERF)
    (tmp_path / "perf").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(latency, "detect_cpu", lambda: "skylake")
    assert main(["check", "--sizes", "16K", "--seconds", "0.01"]) == 0
    (row,) = table(capsys)[1]
    assert row[3:5] == ["90.0", "225.0"]
    assert row[6:9] == ["-", "not", "comparable:"]


def test_check_refuses_more_than_the_memory():
    with pytest.raises(UsageError, match="half of this machine's memory"):
        main(["check", "--sizes", "900000G"])


def test_a_full_disk_does_not_orphan_the_job(perf, tmp_path, capsys):
    job = ["sh", "-c", 'sleep 0.3; touch "$0"', str(tmp_path / "finished")]
    with pytest.raises(SigclustError, match="/dev/full: cannot write: No space"):
        main(["watch", "--pair", SOFTWARE, "-o", "/dev/full", "--", *job])
    assert (tmp_path / "finished").exists()
    assert "the job goes on" in capsys.readouterr().err


def test_saved_output_is_not_appended_to(tmp_path):
    (tmp_path / "counts").write_text(counts := "900,,A,1,100.00,,\n9,,B,1,100.00,,\n")
    with pytest.raises(UsageError, match="never changed"):
        main(["watch", str(tmp_path / "counts"), "--pair", "A/B", "-o", f"{tmp_path}/./counts"])
    assert (tmp_path / "counts").read_text() == counts
