"""Prints the tables of docs/performance.md. Needs otf2-print.

Without arguments it takes the applications among the shared traces. Experiment directories given as
arguments are added to the first table.
"""

import argparse
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from support import SHARED
from support.messages import Printed, lost_events

from scorep_sigclust import analyze
from scorep_sigclust.clustering.error import measure_errors
from scorep_sigclust.message_commands.expand.expansion import expand
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.text import byte_size

APPLICATIONS = ("eztrace-lammps-*", "heat-*-36", "lulesh-*", "npb-*", "sweep3d-*", "tracer-*")
# In the others many ranks shared two cores, so their times are the scheduler's.
MEANINGFUL_TIMES = ("heat-", "tracer-")
DRAWS = 200


def shared_applications(scratch):
    for pattern in APPLICATIONS:
        for packed in sorted(SHARED.glob(f"traces/*/{pattern}.tar.xz")):
            with tarfile.open(packed) as archive:
                archive.extractall(scratch, filter="data")
            yield scratch / packed.name.removesuffix(".tar.xz")


def size_row(source, result, scratch):
    expand(result.output, scratch / "full", force=True)
    same_ids = result.run.products[TraceOrigin].archive.anchor.creator.startswith("Score-P")
    events, lost = lost_events(Printed(source), Printed(scratch / "full", strict=True), same_ids)
    size = sum(path.stat().st_size for path in result.output.rglob("*") if path.is_file())
    classes = result.annotations["classes"]["levels"]
    counts = result.run.rank_count, classes["peers"], classes["pattern"], len(result.kept)
    sizes = byte_size(result.run.size), byte_size(size), f"{result.run.size / size:.1f}x"
    return [f"`{source.name}`", *counts, *sizes, f"{lost:,} of {events:,}"]


def error_row(source, result):
    """To favour the random choice, each rank takes the representative nearest to it in useful time."""
    run, count, random = result.run, len(result.clusters), np.random.default_rng(0)
    useful = np.concatenate([run.useful_time(slab) for slab in run.profile.slabs()])
    errors = []
    for _ in range(DRAWS):
        chosen = random.choice(run.rank_count, count, replace=False)
        nearest = np.abs(useful[:, None] - useful[chosen]).sum(axis=2).argmin(axis=1)
        errors.append(measure_errors(run, nearest, chosen).overall)
    cells = []
    for metric in ("useful_time", "visits", "bytes_sent"):
        drawn = [error[metric] for error in errors]
        cells += [f"{result.error[metric]:.2%}", f"{np.mean(drawn):.2%} ({np.percentile(drawn, 95):.2%})"]
    return [f"`{source.name}`", count, *cells]


def print_table(header, rows):
    for row in (header, ["---", *["--:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*", type=Path, metavar="TRACE")
    given = parser.parse_args().traces
    sizes, errors = [], []
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        for source in [*shared_applications(scratch), *given]:
            result = analyze(source, scratch / "result", write="trace,messages", force=True)
            sizes.append(size_row(source, result, scratch))
            if source.name.startswith(MEANINGFUL_TIMES):
                errors.append(error_row(source, result))
    if not sizes:
        parser.error(f"there are no traces in {SHARED}; name some")
    counts = ["Ranks", "Classes at `peers`", "Classes at `pattern`", "Ranks kept"]
    print_table(["Trace", *counts, "Trace size", "Result size", "Reduction", "MPI events lost"], sizes)
    metrics = [
        f"{name}, {whose}" for name in ("Useful time", "Visits", "Bytes sent") for whose in ("ours", "random")
    ]
    print_table(["Trace", "K", *metrics], errors)
    return any(not row[-1].startswith("0 of") for row in sizes)


if __name__ == "__main__":
    sys.exit(main())
