"""Small profiles with planted times, and the findings of comparing them."""

import re

import numpy as np

from scorep_sigclust import compare
from scorep_sigclust.formats.cube import document as cube
from scorep_sigclust.formats.cube.writer import write_cube

WAIT = "main/MPI_Allreduce"


def profile(file, work, ranks=8, visits=None, noise=0.0, seed=0, program="app"):
    """`work` has seconds by call path, for all ranks or each. All then wait for the slowest, in WAIT."""
    random = np.random.default_rng(seed)
    times = {
        path: np.ones(ranks) * own * (1 + noise * random.standard_normal(ranks)) for path, own in work.items()
    }
    busy = sum(times.values())
    times[WAIT] = times.get(WAIT, 0) + busy.max() - busy
    split = {(program, *re.split("(?<!omp for)/", path)): path for path in times}
    paths = sorted({path[:depth] for path in split for depth in range(1, len(path) + 1)})
    document = cube.Document(
        [cube.Metric("visits", dtype="UINT64", unit="occ"), cube.Metric("time", unit="sec")],
        [
            cube.Region(path[-1], paradigm="mpi" if path[-1].startswith("MPI_") else "compiler")
            for path in paths
        ],
        [cube.CallNode(node, paths.index(path[:-1]) if node else -1) for node, path in enumerate(paths)],
        [cube.SystemNode("machine", "machine"), cube.SystemNode("node", parent=0)],
        [cube.LocationGroup(f"MPI Rank {rank}", rank, 1) for rank in range(ranks)],
        [cube.Location("Master thread", 0, rank) for rank in range(ranks)],
    )

    def columns(values, default):
        return np.column_stack([np.ones(ranks) * values.get(split.get(path), default) for path in paths])

    write_cube(
        file, document, {"time": columns(times, 0), "visits": columns(visits or {}, 1).astype(np.uint64)}
    )
    return file


def compared(directory, before, after, **options):
    """`options` are for the second profile."""
    return compare(
        profile(directory / "before.cubex", before), profile(directory / "after.cubex", after, **options)
    )


def named(comparison, *keys):
    """Of each finding: the kind, the function, and these keys."""
    return [(one["kind"], one["path"][-1], *(one[key] for key in keys)) for one in comparison.findings]
