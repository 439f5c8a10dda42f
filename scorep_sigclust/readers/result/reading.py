"""Build a Result from the directory that the main job wrote."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.cube.reader import CubeReader
from scorep_sigclust.formats.stored import load_summary
from scorep_sigclust.formats.tables import TABLES_NAME, Stored, read_tables
from scorep_sigclust.model.arrays import Numbers
from scorep_sigclust.model.calltree import COMMON_ROOT, CallTree
from scorep_sigclust.model.definitions import Metric, System, SystemNode
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.model.profile import BUILTIN_METRICS, Profile, Slab
from scorep_sigclust.model.result import CLUSTER_KEYS, RUN_KEYS, Cluster, Result, useful_time_version_of
from scorep_sigclust.model.run import Estimate, Run
from scorep_sigclust.paths import PROFILE_NAME, SUMMARY_NAME
from scorep_sigclust.readers.cube.metrics import choose_metrics
from scorep_sigclust.readers.cube.paths import join_trees
from scorep_sigclust.readers.cube.system import read_system
from scorep_sigclust.readers.cube.values import FileValues


def read_result(directory: Path) -> Result:
    """Read a stored result. The values of each rank are read only when they are asked for."""
    summary = load_summary(directory)
    if TABLES_NAME in summary["files"]:
        stored = read_tables(directory / TABLES_NAME)
    else:
        stored = Stored(tables={}, headlines={}, settings={}, metrics=[], classes={}, hidden={})
    return Result(
        _run(directory, summary, stored),
        stored.settings,
        summary["signature"],
        list(map(_cluster, summary["clusters"])),
        summary["kept"],
        annotations={key: value for key, value in summary.items() if key not in RUN_KEYS},
        findings=summary["findings"],
        headlines=stored.headlines,
        warnings=summary["warnings"],
        plugins=summary["plugins"],
        output=directory,
        files=sorted({*summary["files"], SUMMARY_NAME}),
        tables=stored.tables,
        windowed="window" in summary,
        useful_time_version=useful_time_version_of(summary),
    )


def _cluster(entry: dict[str, Any]) -> Cluster:
    annotations = {key: value for key, value in entry.items() if key not in (*CLUSTER_KEYS, "reason")}
    ranks = np.array(entry["ranks"], np.int64)
    return Cluster(ranks, entry["representative"], entry["reason"], entry["exact"], entry["id"], annotations)


def _run(directory: Path, summary: dict[str, Any], stored: Stored) -> Run:
    """Rebuild the run. What the result does not hold raises InputError when it is asked for."""
    path = directory / PROFILE_NAME
    source = summary["input"]
    if path.exists():
        system, tree, profile = _values(path, stored)
    else:
        system, tree, profile = _no_values(path, summary["ranks"])
    if system.rank_count != summary["ranks"]:
        raise InputError(f"{path}: has other ranks than {SUMMARY_NAME}, so it is not of this result")
    estimate = None
    if "second_run" in summary:
        recorded = set(summary["second_run"]["recorded"])
        others = [rank for rank in range(system.rank_count) if rank not in recorded]
        estimate = Estimate(summary["estimate"], others, None)
    return Run(
        Path(source["name"]),
        source["kind"],
        system,
        tree,
        profile,
        stored.classes,
        events=summary["events"],
        size=source["bytes"],
        duration=source["seconds"],
        damaged={entry["rank"]: entry["cause"] for entry in summary["damaged"]},
        muted=summary["muted"],
        partners=partial(_refuse, f"{directory}: does not hold the partners of ranks; analyse the input"),
        latency_timeline=partial(_refuse, f"{directory}: does not hold latency over time; analyse the input"),
        estimate=estimate,
        focus=Focus.stored(summary),
    )


def _values(path: Path, stored: Stored) -> tuple[System, CallTree, Profile]:
    """Open profile.cubex, and add the hidden columns from tables.npz. Only the definitions are read now."""
    hidden = stored.hidden
    with ExitStack() as on_failure:
        reader = on_failure.enter_context(CubeReader(path))
        chosen = _sources(reader, stored.metrics) if stored.metrics else choose_metrics(reader)
        system, order = read_system(reader)
        paths = join_trees(reader.document)
        path_count = len(paths.tree)
        used = {metric.name: np.ones(path_count, bool) for metric in chosen}
        for name, (used_paths, values) in hidden.items():
            shape = (system.location_count, len(used_paths))
            if values.shape != shape or used_paths.max(initial=0) >= path_count:
                raise InputError(f"{path}: does not fit {TABLES_NAME}, so it is not of this result")
            used[name] = np.isin(np.arange(path_count), used_paths)
        with_rows = {metric: names for metric, names in chosen.items() if names}
        file = FileValues(reader, system, order, paths.call_nodes, with_rows)
        on_failure.pop_all()

    def values_of(slab: Slab, name: str) -> Numbers:
        if name not in used and name not in BUILTIN_METRICS:
            raise KeyError(f"{name} was not measured; pycubexr reads what a job has added to {path}")
        if name not in hidden:
            return slab.values(name)
        used_paths, values = hidden[name]
        spread = np.zeros((len(slab.locations), path_count), values.dtype)
        spread[:, used_paths] = values[slab.locations.start : slab.locations.stop]
        return spread

    def slabs() -> Iterator[Slab]:
        return (replace(slab, values=partial(values_of, slab)) for slab in file.slabs())

    return system, paths.tree, Profile({metric.name: metric for metric in chosen}, used, slabs)


def _sources(reader: CubeReader, metrics: list[Metric]) -> dict[Metric, list[str]]:
    """Return each metric's name in the file, or no name for one that is always 0 and so has no rows."""
    sources = {}
    for metric in metrics:
        candidates = (f"{metric.name} (recorded)", metric.name)
        present = [name for name in candidates if reader.has_values(name)]
        sources[metric] = present[:1]
    return sources


def _no_values(path: Path, ranks: int) -> tuple[System, CallTree, Profile]:
    """Return placeholders for a result that has no profile.cubex."""
    names = [f"rank {rank}" for rank in range(ranks)]
    nodes = [SystemNode("unknown", "machine", None)]
    system = System(nodes, names, np.zeros(ranks, int), np.arange(ranks + 1), names, ["thread"] * ranks)
    message = (
        f"{path}: is not there, and only it has the values of each rank; write the result with `profile`"
    )
    tree = CallTree(np.array([-1]), [COMMON_ROOT], [()])
    return system, tree, Profile({}, {}, partial(_refuse, message))


def _refuse(message: str, *_: object) -> NoReturn:
    raise InputError(message)
