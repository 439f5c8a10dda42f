"""Read a trace, a profile or a stored result as one run of a comparison."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.analyses.efficiency.pop import pop_efficiency
from scorep_sigclust.api import load, run_job
from scorep_sigclust.comparison import thresholds
from scorep_sigclust.comparison.from_tables import run_of_means, stored_cores, tree_of_tables
from scorep_sigclust.errors import InputError, UsageError
from scorep_sigclust.model.arrays import Floats, Ints, Numbers
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.outputs.tables.basic import time_table
from scorep_sigclust.paths import PROFILE_NAME, SUMMARY_NAME, result_directory
from scorep_sigclust.plugin import Registry, find_input
from scorep_sigclust.plugin.settings import resolve_settings
from scorep_sigclust.records import dataclass

_USUAL_FILES = ("traces", "profile", "clusters", "summary", "scout")  # names that say nothing of the run
_MOST_NAME_PARTS = 4


@dataclass(eq=False)
class Input:
    """One analysed run, with the name that the comparison calls it by."""

    name: str
    result: Result
    stored_cores: int | None = None  # of a result whose threads are only stand-ins

    @property
    def run(self) -> Run:
        """The run that was analysed."""
        return self.result.run

    @cached_property
    def sizes(self) -> Ints:
        """The number of ranks in each cluster."""
        return np.array([len(cluster.ranks) for cluster in self.result.clusters])

    def by_cluster(self, column: str) -> Floats:
        """Return `seconds` or `visits` of the mean rank, as [clusters, paths]."""
        table = self._time
        values = np.zeros((len(self.sizes), len(self.run.tree)))
        values[table["cluster"], table["path"]] = table[column] / self.sizes[table["cluster"]]
        return values

    @cached_property
    def _time(self) -> dict[str, Numbers]:
        return (self.result.tables.get("time") or time_table(self.result)).given

    @cached_property
    def efficiency(self) -> dict[str, Any]:
        """The POP efficiencies of the window. It is empty if they are not known."""
        block = self.result.annotations.get("efficiency")
        if not (block and self.result.windowed):
            block = pop_efficiency(self.run)
        if block["parallel"] is None:
            return {}
        figures: dict[str, Any] = dict(block["without_startup"])
        # The efficiencies leave out the estimated overhead, so this may be less than the window.
        parallel = figures["parallel"]
        figures["rated_seconds"] = block["useful_mean"] / parallel if parallel else figures["runtime"]
        if block.get("gpu"):
            figures["gpus_busy"] = block["gpu"]["parallel"]
        if "mpi" not in figures:
            return figures
        # As in the main summary, so that idle threads do not read as imbalance between ranks.
        factors = {"parallel": figures["parallel"], "threads": figures["threads"]["parallel"]}
        return {**figures, **figures["mpi"], **factors}

    @property
    def is_replayed(self) -> bool:
        """Whether its waits and their causes are known."""
        waits = self.result.annotations.get("waits")
        if not waits or not {"waits", "causes"} <= self.result.tables.keys():
            return False
        return waits["analysed"] is None or bool(waits["analysed"] >= thresholds.LEAST_REPLAYED)

    @property
    def breakdown(self) -> dict[str, float]:
        """Seconds of the mean thread by part; empty if the result has none."""
        return self.result.annotations.get("breakdown") or {}


def is_stored(path: Path) -> bool:
    """Say whether the path is that of a result, and not of a trace or a profile."""
    return (result_directory(path) / SUMMARY_NAME).is_file()


def without_duplicates(paths: Sequence[Path]) -> list[Path]:
    """Drop runs that are given twice, which would make the scatter look smaller than it is."""
    distinct: dict[Path, Path] = {}
    for path in paths:
        distinct.setdefault(path.resolve(), path)
    return list(distinct.values())


def check_inputs(paths: Sequence[Path], registry: Registry, options: Mapping[str, Any]) -> None:
    """Look for every input, so that a mistake in the last does not wait for the analysis of the first."""
    settings = resolve_settings(registry.options, options)
    for path in paths:
        if not is_stored(path):
            find_input(path, registry, settings)


def read_inputs(
    paths: Sequence[Path], registry: Registry, options: Mapping[str, Any], progress: bool
) -> list[Input]:
    """Load the stored results and analyse the rest, all with the same focus."""
    focus = Focus.of(resolve_settings(registry.options, options)["focus"])
    inputs = []
    for name, path in zip(_names(paths), paths, strict=True):
        if is_stored(path):
            result = load(path)
        else:
            result = run_job(path, None, registry, options, progress, detach=True)
        if result.run.focus != focus:
            _narrow(result, focus, path)
        source = Input(name, result)
        if not result.run.profile.metrics:
            _rebuild_profile(source, result_directory(path))
        if result.run.muted:
            raise InputError(
                f"{path}: has ranks that recorded nothing; compare the result of --earlier instead"
            )
        inputs.append(source)
    return inputs


def _names(paths: Sequence[Path]) -> list[str]:
    """Name the runs, with as much of their paths as tells them apart."""
    absolute = [Path(os.path.abspath(path)) for path in paths]
    return next(names for names in _ways_to_name(absolute) if len(set(names)) == len(names))


def _ways_to_name(paths: list[Path]) -> Iterator[list[str]]:
    """Yield names for the paths, the shortest first. The last are always distinct."""
    experiments = [path.parent if path.stem in _USUAL_FILES and path.is_file() else path for path in paths]
    short = [path.stem if path.is_file() else path.name for path in experiments]
    yield short
    for part_count in range(2, _MOST_NAME_PARTS + 1):
        yield ["/".join(path.parts[-part_count:]) for path in experiments]
    # These may be different files of one experiment.
    yield ["/".join(path.parts[-2:]) if path.is_file() else path.name for path in paths]
    yield [f"{name} ({number})" for number, name in enumerate(short, 1)]


def _narrow(result: Result, focus: Focus | None, path: Path) -> None:
    """Narrow a stored result to a region. It has no times of events, and nothing outside its own focus."""
    if result.run.focus:
        raise UsageError(f"{path}: was analysed with a focus on {result.run.focus}; give that as --focus")
    if not (focus and focus.region and result.run.profile.metrics):
        raise UsageError(f"--focus: {path} is a result that cannot be narrowed to {focus}; give its input")
    result.run = result.run.focused(focus)
    # These describe the wider window.
    result.tables = {}
    result.annotations = {}


def _rebuild_profile(stored: Input, directory: Path) -> None:
    """Give a result that was stored without its profile a stand-in, made from its tables."""
    result = stored.result
    result.run = replace(result.run, tree=tree_of_tables(result, directory))
    means = {"time": stored.by_cluster("seconds"), "visits": stored.by_cluster("visits")}
    result.run = run_of_means(result, means)
    stored.stored_cores = stored_cores(result)
    warning = f"it has no {PROFILE_NAME}, so each rank counts with the mean of its cluster"
    if result.run.system.location_count > result.run.rank_count:
        warning += ", and its threads and GPUs with equal parts of that"
    result.warnings.append(warning)
