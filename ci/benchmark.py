"""Times the whole default job on generated archives, beside otf-profiler if that is on PATH.

Prints the figures of docs/performance.md, and exits 1 if a target is missed. It needs about 5 GB in TMPDIR.
Some parts compile the generators in ../shared, which needs OTF2's headers.
"""

from __future__ import annotations

import argparse
import compileall
import json
import os
import platform
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from split_study import SCALE_CASES

import scorep_sigclust

EVENTS, MANY_EVENTS, RANKS = 60_000_000, 300_000_000, 64
SHAPE_TITLES = {
    "calls": "Mostly Enter and Leave",
    "mpi": "MPI-heavy",
    "counters": "Four counters on every call",
}
EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "heat-noisy-36"
GENERATORS = Path(__file__).resolve().parents[2] / "shared" / "generators"
CHAIN_STEPS = 1_000_000
REPLAY_FLOOR = 1.0  # times otf-profiler's speed, with waits and savings
PLAIN_FLOOR = 2.2  # the same, with little to replay
WIDE_MEGABYTES = 955  # 300 MB, and 10 kB for each of 65,536 ranks
PRINT_CPU_SECONDS = (
    "import os, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
    "print(os.times().children_user + os.times().children_system)"
)
COLLECTORS = Path(__file__).resolve().parent / "collectors.py"
SPLIT_STUDY = Path(__file__).resolve().parent / "split_study.py"


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # of the largest process
    cpu_seconds: float  # of all its processes


class Check(NamedTuple):
    title: str
    measured: str
    target: str
    met: bool


def within(title: str, cost: Cost, seconds: int, megabytes: int) -> Check:
    measured = f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB"
    is_met = cost.seconds < seconds and cost.megabytes < megabytes
    return Check(title, measured, f"{seconds} s, {megabytes:,} MB", is_met)


def run_once(command: list[str], open_files: int | None = None) -> Cost:
    def limit() -> None:
        if open_files:
            resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, open_files))

    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=limit)
    errors = process.stderr.read() if process.stderr else b""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed:\n{errors.decode()}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1000, usage.ru_utime + usage.ru_stime)


def bytes_in(directory: Path) -> int:
    total = 0
    for parent, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):  # a running job has just removed it
                total += os.path.getsize(os.path.join(parent, name))
    return total


def most_bytes_in(directory: Path, command: list[str]) -> int:
    most = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            most = max(most, bytes_in(directory))
            time.sleep(0.02)
    return most


class Bench:
    def __init__(self, directory: Path, repeats: int, real_trace: str | None) -> None:
        self.directory, self.repeats, self.real_trace = directory, repeats, real_trace
        self.printed = ""  # by the latest shared generator

    @contextmanager
    def archive(self, shape: str, ranks: int, events: int) -> Iterator[str]:
        """Generated in a child, whose memory would otherwise count in every later measurement."""
        place = self.directory / f"{shape}-{ranks}-{events}"
        code = f"from workloads import *; generate(Path({str(place)!r}), {shape!r}, {ranks}, {events})"
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)
        os.sync()  # or writing it back would slow the first runs
        yield str(place / "traces.otf2")
        shutil.rmtree(place)

    def job(self, anchor: str, jobs: int) -> list[str]:
        return self.command(anchor, "-o", self.directory / "result", "--force", "--jobs", jobs)

    def fastest(self, *commands: list[str], open_files: int | None = None) -> list[Cost]:
        """The commands take turns, so that a busy moment does not favour one of them."""
        rounds = [[run_once(command, open_files) for command in commands] for _ in range(self.repeats)]
        return [min(costs) for costs in zip(*rounds, strict=True)]

    @contextmanager
    def shared_archive(self, generator: str, *arguments: object) -> Iterator[str]:
        program, place = self.directory / generator, self.directory / "generated"
        source = GENERATORS / f"{generator}.c"
        subprocess.run(["cc", "-O2", "-o", program, source, "-lopen-trace-format2"], check=True)
        self.printed = subprocess.check_output([program, place, *map(str, arguments)], text=True)
        os.sync()
        yield str(place / "traces.otf2")
        shutil.rmtree(place)

    def command(self, *arguments: object) -> list[str]:
        return [sys.executable, "-m", "scorep_sigclust", *map(str, arguments)]

    def summary(self) -> dict[str, Any]:
        return dict(json.loads((self.directory / "result" / "clusters.json").read_bytes()))

    def against_peer(self, title: str, anchor: str, floor: float) -> Iterator[Check]:
        """`floor` is for the default job."""
        if not shutil.which("otf-profiler"):
            print(f"otf-profiler is not on PATH, so nothing is held against it: {title}")
            return
        peer = ["otf-profiler", "--json", "-o", str(self.directory / "peer"), "-i", anchor]
        job = self.job(anchor, 1)
        plain, whole, theirs = self.fastest([*job, "--disable", "waits,iterations"], job, peer)
        title = f"{title}, {self.summary()['events'] / 1e6:.0f} M events"
        for name, ours, least in (
            ("default job", whole, floor),
            ("no waits or iterations", plain, PLAIN_FLOOR),
        ):
            ratio = theirs.seconds / ours.seconds
            measured = f"{ratio:.2f}x ({ours.seconds:.2f} s, {ours.megabytes:.0f} MB; {theirs.seconds:.2f} s)"
            yield Check(f"{title}, {name}, against otf-profiler", measured, f"{least}x", ratio >= least)

    def scratch(self, title: str, anchor: str) -> Check:
        """The most that the scratch directory holds at once, less what the job needs without waits."""
        disk = self.directory / "scratch"
        job = [*self.job(anchor, 1), "--scratch", str(disk)]
        needed = most_bytes_in(disk, job) - most_bytes_in(disk, [*job, "--disable", "waits"])
        share = needed / bytes_in(Path(anchor).parent)
        return Check(
            f"{title}, the replay's scratch files", f"{share:.0%} of the trace", "25%", share <= 0.25
        )

    def shapes(self) -> Iterator[Check]:
        for shape, title in SHAPE_TITLES.items():
            with self.archive(shape, RANKS, EVENTS) as anchor:
                yield from self.against_peer(title, anchor, PLAIN_FLOOR if shape == "calls" else REPLAY_FLOOR)

    def replay(self) -> Iterator[Check]:
        for arguments in (("halo", 6, 32000), ("halo", 6, 32000, 10), ("chain", 32, 60000)):
            title = f"`{' '.join(map(str, arguments))}`"
            with self.shared_archive(*arguments) as anchor:
                yield from self.against_peer(title, anchor, REPLAY_FLOOR)
                yield self.scratch(title, anchor)
        if self.real_trace:
            yield from self.against_peer("A real trace", self.real_trace, REPLAY_FLOOR)
            yield self.scratch("A real trace", self.real_trace)

    def clocks(self) -> Iterator[Check]:
        with (
            self.archive("mpi", RANKS, EVENTS // 2) as true,
            self.archive("apart", RANKS, EVENTS // 2) as apart,
        ):
            agreeing, disagreeing = self.fastest(self.job(true, 1), self.job(apart, 1))
        ratio = disagreeing.seconds / agreeing.seconds
        is_met = ratio <= 1.4 and self.summary()["waits"]["clock_correction"] > 1
        yield Check("Clocks that are seconds apart, against true ones", f"{ratio:.2f}x", "1.4x", is_met)

    def processes(self) -> Iterator[Check]:
        with self.shared_archive("halo", 6, 32000) as anchor:
            yield from self.two_workers("`halo 6 32000`", anchor, 1.5)
        with self.shared_archive("halo", 24, 3000, 50) as anchor:
            serial = run_once(self.job(anchor, 1))
            job = self.command(anchor, "-o", self.directory / "result", "--force")
            launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "8"]
            timed = subprocess.check_output(
                [*launcher, sys.executable, "-c", PRINT_CPU_SECONDS, *job], text=True
            )
        busiest = max(map(float, timed.split()))
        share = busiest / serial.cpu_seconds
        measured = f"{share:.0%} ({busiest:.1f} s of {serial.cpu_seconds:.1f} s)"
        yield Check(
            "The busiest of 8 MPI processes, against the serial job's CPU time", measured, "40%", share <= 0.4
        )

    def two_workers(self, title: str, anchor: str, floor: float) -> Iterator[Check]:
        rounds = [[run_once(self.job(anchor, jobs)).seconds for jobs in (1, 2)] for _ in range(self.repeats)]
        gain = statistics.median(one / two for one, two in rounds)
        yield Check(f"Two workers against one, {title}", f"{gain:.2f}x", f"{floor}x", gain >= floor)

    def scaling(self) -> Iterator[Check]:
        imports = [sys.executable, "-c", "import numpy, lxml.etree, pluggy"]
        small, floor = self.fastest(self.job(str(EXAMPLE), 1), imports)
        ratio = small.seconds / floor.seconds
        measured = f"{ratio:.1f}x ({small.seconds:.2f} s)"
        yield Check(
            "The bundled example, against importing numpy, lxml and pluggy", measured, "2.5x", ratio <= 2.5
        )
        with self.archive("calls", RANKS, EVENTS) as anchor:
            few = run_once(self.job(anchor, 1))
            yield from self.two_workers("mostly calls", anchor, 1.5)
        with self.archive("calls", RANKS, MANY_EVENTS) as anchor:
            many = run_once(self.job(anchor, 1))
        ratio = many.megabytes / few.megabytes
        measured = f"{ratio:.2f}x ({few.megabytes:.0f} MB, {many.megabytes:.0f} MB)"
        yield Check("Memory for five times the events", measured, "1.2x", ratio <= 1.2)

    def messages(self) -> Iterator[Check]:
        result, full = self.directory / "result", self.directory / "full"
        for shape in ("calls", "mpi"):
            with self.archive(shape, RANKS, EVENTS) as anchor:
                job, *others = self.fastest(
                    self.job(anchor, 1),
                    self.command("expand", result, "-o", full, "--force", "--jobs", 1),
                    self.command("verify", anchor, result, "--jobs", 1),
                )
            shutil.rmtree(full)
            for name, cost in zip(("expand", "verify"), others, strict=True):
                ratio = cost.seconds / job.seconds
                measured = f"{ratio:.1f}x ({cost.seconds:.1f} s)"
                yield Check(f"{SHAPE_TITLES[shape]}, {name} against the job", measured, "3x", ratio <= 3)

    def paths(self) -> Iterator[Check]:
        for shape, ranks, count in (("paths", 64, 10_000), ("mpipaths", 2, 30_000)):
            costs = []
            for size in (count, 10 * count):
                with self.shared_archive("shapes", shape, ranks, size) as anchor:
                    verify = self.command("verify", anchor, self.directory / "result", "--jobs", 1)
                    costs.append(self.fastest(self.job(anchor, 1), verify))
            for name, few, many in zip(("job", "verify"), *costs, strict=True):
                ratio = many.seconds / few.seconds
                measured = f"{ratio:.1f}x ({many.seconds:.1f} s)"
                yield Check(f"Ten times `{shape} {ranks} {count}`, {name}", measured, "12x", ratio <= 12)

    def iterations(self) -> Iterator[Check]:
        costs = []
        for steps in (100_000, 1_000_000):
            with self.shared_archive("chain", 2, steps) as anchor:
                costs.append(run_once([*self.job(anchor, 1), "--disable", "waits"]))
        found, ratio = self.summary()["iterations"], costs[1].megabytes / costs[0].megabytes
        size = len(json.dumps(found)) / 1000
        measured = f"{found['count']:,} found; {size:.0f} kB of JSON; {ratio:.2f}x the memory of a tenth"
        met = found["count"] == steps and size < 100 and ratio <= 1.2
        yield Check("A million iterations", measured, "100 kB, 1.2x", met)
        with self.archive("mpi", 65536, 15 * 10**6) as anchor:
            job = [*self.job(anchor, 1), "--write", "report"]
            without, whole = self.fastest([*job, "--disable", "iterations"], job)
        added, ratio = whole.seconds / without.seconds - 1, whole.megabytes / without.megabytes
        measured = f"{added:.0%} (to {without.seconds:.1f} s), {ratio:.2f}x the memory"
        met = added <= 0.15 and ratio <= 1.2 and self.summary()["iterations"] is not None
        yield Check("65,536 ranks, what iterations add", measured, "15%, 1.2x", met)

    def known_waits(self, title: str) -> Check:
        kinds, known = self.summary()["waits"]["kinds"], map(float, self.printed.split())
        found = kinds["mpi_latesender"], kinds["mpi_wait_nxn"]
        error = max(abs(own - true) for own, true in zip(found, known, strict=True))
        return Check(f"{title}: error of the waits", f"{error:.1e} s", "1e-6 s", error <= 1e-6)

    def waits(self) -> Iterator[Check]:
        with self.shared_archive("chain", 2, 300_000) as anchor:
            (ours,) = self.fastest(self.job(anchor, 1))
            yield self.known_waits("2 ranks")
            if shutil.which("scout.mpi"):
                launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
                theirs = run_once([*launcher, "scout.mpi", anchor])
                ratio = theirs.cpu_seconds / ours.cpu_seconds
                measured = f"{ratio:.0f}x ({theirs.cpu_seconds:.1f} s, {ours.cpu_seconds:.2f} s)"
                yield Check("Scalasca's CPU time against the whole job's", measured, "25x", ratio >= 25)
        with self.shared_archive("chain", 2, CHAIN_STEPS) as anchor:
            without, ours = self.fastest([*self.job(anchor, 1), "--disable", "waits"], self.job(anchor, 1))
            yield self.known_waits("58 M events")
            measured = (
                f"{ours.megabytes:.0f} MB ({ours.seconds:.2f} s, and {without.seconds:.2f} s without waits)"
            )
            yield Check("Waits in 58 M events", measured, "300 MB", ours.megabytes < 300)
        with self.shared_archive("chain", 65536, 20) as anchor:
            (ours,) = self.fastest(self.job(anchor, 1), open_files=256)
            yield self.known_waits("65,536 ranks")
            yield within("Waits of 65,536 ranks, one worker, 256 open files", ours, 60, WIDE_MEGABYTES)

    def collectors(self) -> Iterator[Check]:
        for shape in ("calls", "mpi"):
            with self.archive(shape, RANKS, EVENTS) as anchor:
                files = [anchor, str(self.directory / "result")]
                plain, messages, everything = self.fastest(
                    *([sys.executable, str(COLLECTORS), name, *files] for name in ("none", "messages", "all"))
                )
            ratio = messages.seconds / plain.seconds
            measured = f"{ratio:.2f}x (of all events: {everything.seconds / plain.seconds:.2f}x)"
            yield Check(
                f"{SHAPE_TITLES[shape]}, with a collector of messages", measured, "1.5x", ratio <= 1.5
            )

    def ranks(self) -> Iterator[Check]:
        with self.archive("wide", 6554, 0) as narrow, self.archive("wide", 65536, 0) as wide:
            few, many = self.fastest(self.job(narrow, 1), self.job(wide, 1), open_files=256)
        ratio = many.seconds / few.seconds
        yield Check("Time for ten times the ranks", f"{ratio:.1f}x", "12x", ratio <= 12)
        yield within("65,536 ranks, 500 call paths, one worker, 256 open files", many, 30, WIDE_MEGABYTES)

    def comparison(self) -> Iterator[Check]:
        results = [str(self.directory / name) for name in ("before", "after")]
        with self.archive("wide", 65536, 0) as wide:
            for result in results:
                run_once([sys.executable, "-m", "scorep_sigclust", wide, "-o", result])
        output = ["-o", str(self.directory / "comparison"), "--force"]
        (cost,) = self.fastest([sys.executable, "-m", "scorep_sigclust", "compare", *results, *output])
        for result in results:
            shutil.rmtree(result)
        yield within("Comparing two results of 65,536 ranks and 500 call paths", cost, 10, 1000)

    def clustering(self) -> Iterator[Check]:
        for case in (name for name in SCALE_CASES if name.startswith("1,048,576")):
            (cost,) = self.fastest([sys.executable, str(SPLIT_STUDY), "--scale", case])
            yield within(f"Clustering {case}", cost, 15, 1000)


def main() -> int:
    parts = (
        "shapes",
        "replay",
        "clocks",
        "processes",
        "scaling",
        "messages",
        "paths",
        "iterations",
        "waits",
        "collectors",
        "ranks",
        "clustering",
        "comparison",
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="run only this part")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts")
    parser.add_argument("--trace", help="the anchor file of a large real trace, for the part `replay`")
    options = parser.parse_args()
    # As pip does on installing.
    compileall.compile_dir(Path(scorep_sigclust.__file__).parent, quiet=1)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print(f"{len(os.sched_getaffinity(0))} CPUs, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Check | Measured | Target | |\n|---|---|---|---|")
    checks = []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.repeats, options.trace)
        for check in (check for part in options.only or parts for check in getattr(bench, part)()):
            verdict = "met" if check.met else "MISSED"
            print(f"| {check.title} | {check.measured} | {check.target} | {verdict} |", flush=True)
            checks.append(check)
    return 0 if all(check.met for check in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
