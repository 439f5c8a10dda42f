"""The probe's plugin on real memory: its sharing between processes, and its counters in a real Score-P."""

import os
import re
import resource
import signal
import subprocess
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import REPOSITORY, cli, need_tool
from support.latency import by_name

from scorep_sigclust import analyze
from scorep_sigclust.formats.scorep_plugin import CORE
from scorep_sigclust.native._core import probe_buffer_size

HOOK, PROGRAMS = REPOSITORY / "hooks/probe", REPOSITORY / "tests/programs"
PLAUSIBLE_NS = (30, 3000)  # slower than any cache's nearest level, and faster than a context switch
# Keeps these processes apart from any other probe on the machine.
SOCKET_PREFIX = f"test{uuid.uuid4().hex}"


@pytest.fixture(scope="module")
def member_program(tmp_path_factory):
    program = tmp_path_factory.mktemp("probe") / "member"
    flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-pthread", f"-DSOCKET_PREFIX={SOCKET_PREFIX}"]
    sources = [PROGRAMS / "probe_member.c", HOOK / "domain.c", CORE / "latency/probe.c"]
    subprocess.run([need_tool("cc"), *flags, f"-I{CORE}", f"-I{HOOK}", *sources, "-o", program], check=True)
    return program


@pytest.fixture
def start(member_program):
    """Starts a member. All are on one CPU, and so in one NUMA domain."""

    def start_member(address_space=None):
        def confine():
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
            if address_space:
                resource.setrlimit(resource.RLIMIT_AS, (address_space, address_space))

        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return members.enter_context(subprocess.Popen(member_program, bufsize=0, preexec_fn=confine, **pipes))

    with ExitStack() as members:
        yield start_member


def totals(member):
    member.stdin.write(b"\n")
    return tuple(map(int, member.stdout.readline().split()))


def await_loads(member, above):
    """Also checks that the totals never fall on the way."""
    deadline, last = time.monotonic() + 60, totals(member)
    while last[1] <= above:
        assert time.monotonic() < deadline
        time.sleep(0.01)
        before, last = last, totals(member)
        assert last[0] >= before[0] and last[1] >= before[1]
    return last


def holds_buffer(member):
    kibibytes = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{member.pid}/status").read_text())[1]
    return int(kibibytes) << 10 >= probe_buffer_size()


def test_one_process_probes_for_all_and_another_takes_over_when_it_is_killed(start):
    members = [start() for _ in range(3)]
    for member in members:
        nanoseconds, loads = await_loads(member, 1000)
        assert PLAUSIBLE_NS[0] < nanoseconds / loads < PLAUSIBLE_NS[1]
    (leader,) = filter(holds_buffer, members)
    leader.kill()
    leader.wait()
    members.remove(leader)
    for member in members:
        await_loads(member, totals(member)[1])
    assert sum(map(holds_buffer, members)) == 1

    assert SOCKET_PREFIX in Path("/proc/net/unix").read_text()
    assert [(member.communicate()[1], member.returncode) for member in members] == [(b"", 0)] * 2
    assert SOCKET_PREFIX not in Path("/proc/net/unix").read_text()


def test_a_stopped_leader_does_not_hold_up_the_others(start):
    leader = start()
    await_loads(leader, 0)
    leader.send_signal(signal.SIGSTOP)
    try:
        assert start().communicate(b"\n", timeout=60) == (b"0 0\n", b"")
    finally:
        leader.kill()


def test_the_program_runs_on_without_memory_for_the_buffer(start):
    member = start(address_space=probe_buffer_size() // 2)
    assert b"cannot allocate its buffer" in member.stderr.readline()
    assert totals(member) == (0, 0)
    member.communicate()
    assert member.returncode == 0


def test_score_p_records_the_probe_in_trace_and_profile(tmp_path):
    compiler = [need_tool("scorep"), need_tool("mpicc"), "-O2", "-no-pie"]
    subprocess.run([*compiler, PROGRAMS / "memory_phases.c", "-o", "app"], cwd=tmp_path, check=True)
    built = cli(
        "latency", "probe", "-o", tmp_path / "it's here", "--cc", f"cc -DSOCKET_PREFIX={SOCKET_PREFIX}"
    )
    assert built.returncode == 0, built.stderr
    launch = f"{need_tool('mpirun')} --allow-run-as-root --oversubscribe -n 2 ./app 40 16"
    variables = {"SCOREP_EXPERIMENT_DIRECTORY": "run", "SCOREP_ENABLE_TRACING": "1"}
    subprocess.run(
        ["sh", "-euc", built.stdout + launch], cwd=tmp_path, env=os.environ | variables, check=True
    )

    results = [analyze(tmp_path / "run" / name, jobs=1) for name in ("traces.otf2", "profile.cubex")]
    traced, profiled = (by_name(result.annotations["latency"]["paths"])["in_cache"] for result in results)
    assert PLAUSIBLE_NS[0] < traced["ns"] < PLAUSIBLE_NS[1]
    assert (profiled["ns"], profiled["requests"]) == pytest.approx((traced["ns"], traced["requests"]))
    assert f"{probe_buffer_size() >> 20} MiB" in results[0].run.profile.metrics["probe_ns"].description
