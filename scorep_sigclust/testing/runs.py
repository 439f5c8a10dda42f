"""Make runs in memory, to try a clusterer or an analysis without an archive."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import Metric, Region, System, SystemNode
from scorep_sigclust.model.profile import BUILTIN_METRICS, Profile
from scorep_sigclust.model.run import PARTNER_ROW, Run


def flat_tree(work_paths: int, mpi_names: Iterable[str] = ("MPI_Barrier",)) -> CallTree:
    """Return a tree whose root calls work0, work1 and so on, and then the MPI functions."""
    regions = [Region("app"), *(Region(f"work{index}") for index in range(work_paths))]
    regions += [Region(name, paradigm="mpi") for name in mpi_names]
    return CallTree(np.array([-1] + [0] * (len(regions) - 1)), regions, [()] * len(regions))


def system_of(ranks: int, threads: int = 1) -> System:
    """Return a system of one node."""
    locations = ranks * threads
    return System(
        [SystemNode("node", "node", None)],
        ["rank"] * ranks,
        np.zeros(ranks, np.int64),
        np.arange(ranks + 1) * threads,
        ["thread"] * locations,
        ["thread"] * locations,
    )


def make_run(
    work: ArrayLike,
    classes: ArrayLike | None = None,
    *,
    start_up: ArrayLike = 0.0,
    barriers: ArrayLike = 1,
    counters: Mapping[str, ArrayLike] | None = None,
    partners: Callable[[int], Iterable[int]] | None = None,
    **fields: Any,
) -> Run:
    """Return a run whose ranks do `work`, in seconds as [ranks, paths], and then wait for the slowest.

    With a third axis, `work` is the seconds of each visit. `counters` are shaped as [ranks, paths].
    `partners(rank)` lists the ranks that one talks to.
    """
    given = np.asarray(work, float)
    work = given.sum(axis=2) if given.ndim == 3 else given.reshape(len(given), -1)
    ranks, paths = work.shape
    time = np.zeros((ranks, paths + 2))
    time[:, 0] = start_up
    time[:, 1:-1] = work
    time[:, -1] = time.sum(axis=1).max() - time.sum(axis=1)
    visits = np.ones(time.shape, np.uint64)
    visits[:, -1] = barriers
    values: dict[str, NDArray[Any]] = {"time": time, "visits": visits}
    if given.ndim == 3:
        visits[:, 1:-1] = given.shape[2]
        values["min_time"] = _on_work_paths(given.min(axis=2))
        values["max_time"] = _on_work_paths(given.max(axis=2))
    for name, counts in (counters or {}).items():
        values[name] = _on_work_paths(np.asarray(counts)).astype(np.uint64)
    metrics = {name: Metric(name, "#", counter=True) for name in values if name not in BUILTIN_METRICS}
    if partners:
        rows = []
        for rank in range(ranks):
            rows += [(rank, other, 1, 8, 1, 8) for other in partners(rank)]
        fields["partners"] = lambda: iter([np.array(rows, PARTNER_ROW)])
    system = system_of(ranks)
    classes = np.zeros(ranks, np.int64) if classes is None else np.asarray(classes)
    profile = Profile.of_arrays(system, values, metrics)
    return Run(Path("generated"), "trace", system, flat_tree(paths), profile, {"pattern": classes}, **fields)


def _on_work_paths(values: NDArray[Any]) -> NDArray[Any]:
    """Add columns of zeros for the root and the barrier."""
    return np.pad(values, ((0, 0), (1, 1)))


def grid_partners(side: int) -> Callable[[int], list[int]]:
    """Return the function that lists a rank's neighbours in an open square grid."""

    def partners(rank: int) -> list[int]:
        row, column = divmod(rank, side)
        places = [(row - 1, column), (row, column - 1), (row, column + 1), (row + 1, column)]
        return [y * side + x for y, x in places if 0 <= y < side and 0 <= x < side]

    return partners


def grid_classes(side: int) -> NDArray[np.int64]:
    """Return each rank's class in a square grid: 0 for a corner, 1 for an edge and 2 for the interior."""
    return np.array([len(grid_partners(side)(rank)) - 2 for rank in range(side * side)])
