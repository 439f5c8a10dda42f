"""A stand-in for the profile of a result that was stored without profile.cubex."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import Region, System
from scorep_sigclust.model.profile import BUILTIN_METRICS, Profile, Slab, cut_slabs
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.paths import PROFILE_NAME


def tree_of_tables(result: Result, directory: Path) -> CallTree:
    """Only the names tell what is not work."""
    if "time" not in result.tables or not (names := result.tables["time"].tree):
        raise InputError(f"{directory}: has neither {PROFILE_NAME} nor tables, so it has no times to compare")
    regions = [_region_named(name) for name in names.names]
    return CallTree(np.array(names.parents), regions, [()] * len(regions))


def run_of_means(result: Result, means: Mapping[str, Floats], directory: Path) -> Run:
    """Give each rank its cluster's `means`, which are [clusters, paths] by metric and sum its threads.

    The threads share what lies in OpenMP constructs, and the master has the rest.
    """
    tree = result.run.tree
    in_teams = tree.below(tree.where(lambda region: region.paradigm == "openmp"))
    threads = _team_size(result, means["time"], in_teams, directory)
    system = _with_threads(result.run.system, threads)

    def slab(ranks: range, locations: range, first_rows: Ints) -> Slab:
        def values(metric: str) -> Floats:
            own = means[metric][result.labels[ranks]]
            if threads == 1:
                return own
            shared = np.repeat(own * in_teams / threads, threads, axis=0)
            shared[first_rows] += own * ~in_teams
            return shared

        return Slab(ranks, locations, first_rows, values)

    def slabs() -> Iterator[Slab]:
        return (slab(*cut) for cut in cut_slabs(system, range(system.rank_count), len(tree)))

    used = {name: np.asarray(values.any(axis=0)) for name, values in means.items()}
    metrics = {name: BUILTIN_METRICS[name] for name in means}
    return replace(result.run, system=system, profile=Profile(metrics, used, slabs))


def _region_named(name: str) -> Region:
    if name.startswith("!$omp"):
        return Region(name, paradigm="openmp", role="barrier" if " barrier" in name else "code")
    return Region(name, paradigm="mpi" if name.startswith("MPI_") else "user")


def _team_size(result: Result, seconds: Floats, in_teams: Mask, directory: Path) -> int:
    """Divide all threads' time in OpenMP by the part of the window that the master spends there."""
    efficiency = result.annotations.get("efficiency") or {}
    has_threads = efficiency.get("model") == "multiplicative"
    if not has_threads and not efficiency.get("gpu"):
        return 1
    if efficiency.get("gpu") or not in_teams.any() or efficiency["parallel"] is None:
        raise InputError(
            f"{directory}: has no {PROFILE_NAME}, and its tables do not tell its threads or GPUs apart; "
            "give its input instead"
        )
    mean = np.average(seconds, axis=0, weights=np.bincount(result.labels))
    of_master = efficiency["without_startup"]["runtime"] - mean[~in_teams].sum()
    return max(round(float(mean[in_teams].sum() / of_master)), 1) if of_master > 0 else 1


def _with_threads(system: System, threads: int) -> System:
    locations = system.rank_count * threads
    return replace(
        system,
        first_location=np.arange(system.rank_count + 1) * threads,
        location_names=["thread"] * locations,
        location_kinds=["thread"] * locations,
    )
