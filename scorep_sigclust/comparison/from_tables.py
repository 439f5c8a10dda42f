"""Build a stand-in for the profile of a result that was stored without profile.cubex."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import Region, System
from scorep_sigclust.model.profile import BUILTIN_METRICS, Profile, Slab, cut_slabs
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.paths import PROFILE_NAME

# Score-P's own roots, for what does not run under the master's `main`.
_THREADS = "THREADS"
_KERNELS = "KERNELS"
_TASKS = "TASKS"
# The calls of each runtime, by Score-P's name for it.
_RUNTIME_CALLS = {
    "mpi": re.compile(r"MPI_"),
    "pthread": re.compile(r"pthread_"),
    "cuda": re.compile(r"cu(da)?[A-Z]"),
    "hip": re.compile(r"hip[A-Z]"),
    "opencl": re.compile(r"cl[A-Z]"),
    "openacc": re.compile(r"acc_"),
}
_LOCATION_KINDS = range(4)
_MASTER, _WORKER, _POSIX_THREAD, _STREAM = _LOCATION_KINDS


def tree_of_tables(result: Result, directory: Path) -> CallTree:
    """Rebuild the call tree of the `time` table. Only the names tell which paths are not work."""
    names = result.tables["time"].tree if "time" in result.tables else None
    if not names:
        raise InputError(f"{directory}: has neither {PROFILE_NAME} nor tables, so it has no times to compare")
    regions = [_region_named(name) for name in names.names]
    return CallTree(np.array(names.parents), regions, [()] * len(regions))


def run_of_means(result: Result, means: Mapping[str, Floats]) -> Run:
    """Return a run in which each rank has its cluster's `means`, shared among its locations.

    `means` has [clusters, paths] for each metric, summed over a rank's locations.
    """
    tree = result.run.tree
    efficiency = result.annotations.get("efficiency") or {}
    threads, shares = _threads_and_shares(result, means["time"], efficiency)
    system, kinds = _with_locations(result.run.system, threads, efficiency)
    is_stream = kinds == _STREAM
    streams = np.bincount(system.location_ranks, is_stream)
    divisors = np.where(is_stream, streams[system.location_ranks], 1)

    def slab(ranks: range, locations: range, first_rows: Ints) -> Slab:
        def values(metric: str) -> Floats:
            of_ranks = means[metric][result.labels[system.location_ranks[locations]]]
            own: Floats = of_ranks * shares[kinds[locations]] / divisors[locations, None]
            return own

        return Slab(ranks, locations, first_rows, values)

    def slabs() -> Iterator[Slab]:
        return (slab(*cut) for cut in cut_slabs(system, range(system.rank_count), len(tree)))

    used = {name: np.asarray(values.any(axis=0)) for name, values in means.items()}
    metrics = {name: BUILTIN_METRICS[name] for name in means}
    return replace(result.run, system=system, profile=Profile(metrics, used, slabs))


def _threads_and_shares(
    result: Result, seconds: Floats, efficiency: Mapping[str, Any]
) -> tuple[list[int], Floats]:
    """Return the kinds of a rank's threads, and each kind's share of each path as [kinds, paths].

    OpenMP threads share what lies in OpenMP constructs, POSIX threads what they run, and GPUs the kernels.
    The master has the rest.
    """
    tree = result.run.tree
    in_threads = _below_root(tree, _THREADS)
    in_kernels = _below_root(tree, _KERNELS)
    in_teams = tree.below(tree.where(lambda region: region.paradigm == "openmp")) | _below_root(tree, _TASKS)
    in_teams &= ~(in_threads | in_kernels)
    in_master = ~(in_teams | in_threads | in_kernels)

    team_size = round(stored_cores(result) / result.run.rank_count) if in_teams.any() else 1
    posix_threads = 0
    if in_threads.any():
        # Take as many as their time needs to fit into the window.
        mean = np.average(seconds, axis=0, weights=np.bincount(result.labels))
        window = efficiency["without_startup"]["runtime"] if efficiency.get("parallel") else math.inf
        posix_threads = max(math.ceil(mean[in_threads].sum() / window), 1)
    threads = [_MASTER] + [_WORKER] * (team_size - 1) + [_POSIX_THREAD] * posix_threads

    shares = np.zeros((len(_LOCATION_KINDS), len(tree)))
    shares[_MASTER] = in_master + in_teams / team_size
    shares[_WORKER] = in_teams / team_size
    shares[_POSIX_THREAD] = in_threads / max(posix_threads, 1)
    shares[_STREAM] = in_kernels
    return threads, shares


def stored_cores(result: Result) -> int:
    """Return how many threads worked: the useful time of all of them, over that of the mean one."""
    ranks = result.run.rank_count
    efficiency = result.annotations.get("efficiency") or {}
    has_threads = efficiency.get("model") == "multiplicative"
    if not has_threads or not efficiency["parallel"] or "ranks" not in result.tables:
        return ranks
    useful = float(result.tables["ranks"].given["useful_seconds"].sum())
    gpu = efficiency.get("gpu")
    if gpu:
        useful -= gpu["streams"] * gpu["busy"] * efficiency["without_startup"]["runtime"]
    cores: int = round(useful / efficiency["useful_mean"])
    return max(cores, ranks)


def _region_named(name: str) -> Region:
    """Guess a region's paradigm and role from its name."""
    if name in (_THREADS, _KERNELS, _TASKS):
        return Region(name, role="artificial")
    if name.startswith("!$omp"):
        return Region(name, paradigm="openmp", role="barrier" if " barrier" in name else "code")
    for paradigm, calls in _RUNTIME_CALLS.items():
        if calls.match(name):
            return Region(name, paradigm=paradigm, role="function" if paradigm == "mpi" else "wrapper")
    return Region(name)


def _below_root(tree: CallTree, name: str) -> Mask:
    return tree.below(tree.where(lambda region: region.name == name))


def _with_locations(system: System, threads: list[int], efficiency: Mapping[str, Any]) -> tuple[System, Ints]:
    """Give each rank those threads, and a stream on each GPU that it used. Also return what each one is."""
    devices_of_rank = defaultdict(list)
    for number, device in enumerate((efficiency.get("gpu") or {}).get("devices", ())):
        for rank in device.get("ranks", [device["rank"]]):
            devices_of_rank[rank].append(number)
    kinds: list[int] = []
    first_location = [0]
    stream_devices = {}
    for rank in range(system.rank_count):
        kinds += threads
        for number in devices_of_rank[rank]:
            stream_devices[len(kinds)] = f"GPU {number}"
            kinds.append(_STREAM)
        first_location.append(len(kinds))
    with_locations = replace(
        system,
        first_location=np.array(first_location),
        location_names=[stream_devices.get(location, "thread") for location in range(len(kinds))],
        location_kinds=["gpu" if kind == _STREAM else "thread" for kind in kinds],
        stream_devices=stream_devices,
    )
    return with_locations, np.array(kinds)
