"""`latency watch` and `latency check` with the probe, on real memory."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from itertools import pairwise

import numpy as np
import pytest
from support.latency import latency_command as main

from scorep_sigclust.analyses.latency.live import command
from scorep_sigclust.analyses.latency.live.chase import make_links
from scorep_sigclust.analyses.latency.probe import session
from scorep_sigclust.native._core import chase

SAMPLE_UNTIL_EOF = """
import os, select, sys
from scorep_sigclust.native._core import Probe
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
probe, slowest = Probe(), 0
print(flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    slowest = max(slowest, *(probe.sample()[0] for _ in range(100)))
print(slowest / 1e9)
"""


@pytest.fixture
def watch(monkeypatch, tmp_path):
    monkeypatch.setattr(command, "detect_cpu", lambda: None)

    def run(*arguments):
        status = main(["watch", "--json", "-o", str(tmp_path / "log"), "--interval", "0.1", *arguments])
        return status, [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]

    return run


def test_watch_uses_the_probe_without_counters_and_says_so(watch, capsys):
    cpus = os.sched_getaffinity(0)
    status, rows = watch("--", "sh", "-c", "sleep 0.5; exit 7")
    assert (status, {row["pair"] for row in rows}) == (7, {"probe"})
    assert sum(row["requests"] for row in rows[1:-1]) == rows[-1]["requests"] > 0
    assert rows[-1]["cycles"] is None and 30 < rows[-1]["ns"] < 3000
    assert "Using the probe" in capsys.readouterr().err
    assert os.sched_getaffinity(0) == cpus


def test_a_rise_of_the_probe_acts_and_stops(watch, tmp_path):
    rise = ["--rise", "10", "--baseline", "1", "--sustain", "1", "--on-rise", f"touch '{tmp_path}/rose'"]
    status, rows = watch("--pair", "probe", *rise, "--stop", "--", "sleep", "60")
    assert (status, [row["kind"] for row in rows].count("rise")) == (3, 1)
    assert (tmp_path / "rose").exists()


def test_cpus_are_divided_by_numa_domain(monkeypatch, tmp_path):
    monkeypatch.setattr(session, "NUMA_DOMAINS", tmp_path)
    assert session.domains_of({0, 1}) == [{0, 1}]
    for name in ("node0/cpu0", "node0/cpu1", "node0/cpulist", "node1/cpu2", "node2/cpu10", "node3/memory0"):
        (tmp_path / name).mkdir(parents=True)
    assert session.domains_of({0, 1, 10}) == [{0, 1}, {10}]


def test_a_burst_that_was_descheduled_does_not_count():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SAMPLE_UNTIL_EOF], **pipes) as sampler:
        sampler.stdout.readline()
        for _ in range(15):
            time.sleep(0.005)
            sampler.send_signal(signal.SIGSTOP)
            time.sleep(0.03)
            sampler.send_signal(signal.SIGCONT)
        assert 0 < float(sampler.communicate()[0]) < 0.02


def test_check_holds_the_probe_against_the_chase(capsys):
    assert main(["check", "--pair", "probe", "--sizes", "16K", "--seconds", "0.3"]) == 0
    printed = capsys.readouterr().out
    in_cache = float(re.search(r"16 KiB +(\S+)", printed)[1])
    probed = float(re.search(r"Probe: (\S+) ns", printed)[1])
    ratio, timed = map(float, re.search(r"probe/timed (\S+):.* (\S+) ns", printed).groups())
    assert ratio == pytest.approx(probed / timed, abs=0.01) and probed > 5 * in_cache


def test_a_chase_with_a_window_stays_in_it_but_avoids_the_neighbours_of_a_line():
    """A neighbour comes from the cache, which made the probe seem 1.66 times too slow on an AMD Zen 3."""
    links = make_links(64 * 400, 64, window=64 * 40)
    lines = [chase(links, 0, loads) // 8 for loads in range(400)]
    assert sorted(lines) == list(range(400))
    assert sum(one // 40 != other // 40 for one, other in pairwise(lines)) <= 40
    visits = np.argsort(lines)
    loads_between_neighbours = np.abs(visits[0::2] - visits[1::2])
    assert loads_between_neighbours.min() > 2 * 40
