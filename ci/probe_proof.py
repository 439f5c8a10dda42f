"""Tries the latency probe on this machine's memory. Needs scorep, mpicc and mpirun, and two idle cores."""

from __future__ import annotations

import argparse
import os
import subprocess
import time
from pathlib import Path

import numpy as np

from scorep_sigclust import analyze
from scorep_sigclust.analyses.latency.probe.build import build, settings
from scorep_sigclust.native._core import Probe

PROGRAMS = Path(__file__).resolve().parents[1] / "tests/programs"
NEIGHBOUR_DELAY, NEIGHBOUR_SECONDS = 2.5, 2.5
WINDOW_SECONDS = 0.005

# Streams through memory, and counts megabytes in a file that the measuring process maps too.
STREAMER = r"""
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
int main(int count, char **arguments)
{
    volatile long *done = mmap(0, 8, PROT_WRITE, MAP_SHARED, open(arguments[1], O_RDWR), 0);
    enum { CHUNK = 1 << 17, CHUNKS = 256 };
    double *values = calloc(CHUNK * CHUNKS, sizeof(double));
    for (;; ++*done)
        for (long i = 0, first = *done % CHUNKS * CHUNK; i < CHUNK; i++)
            values[first + i] += 1;
}
"""


def prepare(directory: Path) -> None:
    (directory / "probe.env").write_text("\n".join(settings(build(directory))) + "\n")
    (directory / "streamer.c").write_text(STREAMER)
    commands: dict[str, list[str | Path]] = {
        "app": ["scorep", "mpicc", "-no-pie", PROGRAMS / "memory_phases.c"],
        "neighbour": ["cc", PROGRAMS / "neighbour.c"],
        "streamer": ["cc", "streamer.c"],
    }
    for name, command in commands.items():
        subprocess.run([*command, "-O3", "-march=native", "-o", name], cwd=directory, check=True)


def record(directory: Path, name: str, neighbour: str, steps: int) -> None:
    """Run one rank, beside a neighbour unless that is `quiet`, and keep the wall-clock times of both."""
    script = f". ./probe.env; mpirun -n 1 ./app {steps} > {name}.app; wait"
    if neighbour != "quiet":
        other = f"./neighbour {neighbour} {NEIGHBOUR_DELAY} {NEIGHBOUR_SECONDS} > {name}.neighbour"
        script = (
            f"(ulimit -v 600000; timeout 20 taskset -c {max(os.sched_getaffinity(0))} {other}) & {script}"
        )
    variables = {"SCOREP_EXPERIMENT_DIRECTORY": name, "SCOREP_ENABLE_TRACING": "1"}
    subprocess.run(["sh", "-ec", script], cwd=directory, env=os.environ | variables, check=True)


def judge(experiment: Path) -> None:
    result = analyze(experiment, jobs=1)
    latencies = {entry["path"][-1]: entry["ns"] for entry in result.annotations["latency"]["paths"]}
    line = f"{experiment.name}: stream {latencies['stream']:.0f} ns, in_cache {latencies['in_cache']:.0f} ns"
    if experiment.with_suffix(".neighbour").exists():
        # The loop's end is the last thing that the program does, so it ties the two clocks together.
        rows = np.concatenate(list(result.run.latency_timeline(np.ones(1, bool))))
        origin = np.loadtxt(experiment.with_suffix(".app"))[1] - rows["end"].max()
        start, end = np.loadtxt(experiment.with_suffix(".neighbour")) - origin
        line += f"; the neighbour ran from {start:.2f} s to {end:.2f} s"
    print(line)
    for finding in result.findings:
        if finding["kind"].startswith("memory-"):
            print(f"    {finding['text']}")


def cost(directory: Path, seconds: float) -> None:
    """Stream on every CPU, and compare short windows that hold a sample with those just before them."""
    cpus = sorted(os.sched_getaffinity(0))
    counters = [np.memmap(directory / f"done{cpu}", np.int64, "w+", shape=1) for cpu in cpus]
    probe = Probe()

    def rate(with_sample: bool) -> float:
        began, done = time.monotonic(), sum(int(counter[0]) for counter in counters)
        if with_sample:
            time.sleep(WINDOW_SECONDS / 10)  # waking up is part of the cost
            probe.sample()
        time.sleep(max(began + WINDOW_SECONDS - time.monotonic(), 0))
        return (sum(int(counter[0]) for counter in counters) - done) / (time.monotonic() - began)

    commands = [["taskset", "-c", str(cpu), "./streamer", f"done{cpu}"] for cpu in cpus]
    streamers = [subprocess.Popen(command, cwd=directory) for command in commands]
    try:
        time.sleep(1)
        rates, began = [], time.monotonic()
        while time.monotonic() < began + seconds:
            time.sleep(probe.pause() - 2 * WINDOW_SECONDS)
            rates.append((rate(False), rate(True)))
        period = (time.monotonic() - began) / len(rates)
    finally:
        for streamer in streamers:
            streamer.kill()
            streamer.wait()
    without, with_sample = np.array(rates).T
    costs = (without - with_sample) / without.mean() * WINDOW_SECONDS / period
    error = costs.std(ddof=1) / len(costs) ** 0.5
    print(
        f"The probe costs {costs.mean():.2%} of the throughput of {len(cpus)} CPUs, give or take {error:.2%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("prepare", "flood", "compute", "quiet", "judge", "cost"))
    parser.add_argument("directory", type=Path)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--steps", type=int, default=90, help="of the program in each run")
    parser.add_argument("--seconds", type=float, default=20, help="for measuring the cost")
    options = parser.parse_args()
    directory = options.directory.resolve()
    if options.step == "prepare":
        prepare(directory)
    elif options.step == "judge":
        for anchor in sorted(directory.glob("*/traces.otf2")):
            judge(anchor.parent)
    elif options.step == "cost":
        cost(directory, options.seconds)
    else:
        earlier = len(list(directory.glob(f"{options.step}-*.app")))
        for run in range(earlier, earlier + options.runs):
            record(directory, f"{options.step}-{run}", options.step, options.steps)


if __name__ == "__main__":
    main()
