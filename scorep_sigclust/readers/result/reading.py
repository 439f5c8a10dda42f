"""From the directory that the main job wrote to a Result."""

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
from scorep_sigclust.model.findings import Finding
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.model.profile import BUILTIN_METRICS, Profile, Slab
from scorep_sigclust.model.result import CLUSTER_KEYS, RUN_KEYS, Cluster, Result
from scorep_sigclust.model.run import Estimate, Run
from scorep_sigclust.paths import PROFILE_NAME, SUMMARY_NAME
from scorep_sigclust.readers.cube.metrics import choose_metrics
from scorep_sigclust.readers.cube.paths import join_trees
from scorep_sigclust.readers.cube.system import read_system
from scorep_sigclust.readers.cube.values import FileValues


def read_result(directory: Path) -> Result:
    summary = load_summary(directory)
    stored = read_tables(directory / TABLES_NAME) if TABLES_NAME in summary["files"] else None
    return Result(
        _run(directory, summary, stored),
        stored.settings if stored else {},
        summary["signature"],
        list(map(_cluster, summary["clusters"])),
        summary["kept"],
        annotations={key: value for key, value in summary.items() if key not in RUN_KEYS},
        findings=list(map(Finding.of, summary["findings"])),
        headlines=stored.headlines if stored else {},
        warnings=summary["warnings"],
        plugins=summary["plugins"],
        output=directory,
        files=sorted({*summary["files"], SUMMARY_NAME}),
        tables=stored.tables if stored else {},
        windowed="window" in summary,
    )


def _cluster(entry: dict[str, Any]) -> Cluster:
    annotations = {key: value for key, value in entry.items() if key not in (*CLUSTER_KEYS, "reason")}
    ranks = np.array(entry["ranks"], np.int64)
    return Cluster(ranks, entry["representative"], entry["reason"], entry["exact"], entry["id"], annotations)


def _run(directory: Path, summary: dict[str, Any], stored: Stored | None) -> Run:
    path, source = directory / PROFILE_NAME, summary["input"]
    system, tree, profile = _values(path, stored) if path.exists() else _no_values(path, summary["ranks"])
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
        stored.classes if stored else {},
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


def _values(path: Path, stored: Stored | None) -> tuple[System, CallTree, Profile]:
    """Only the definitions are read now."""
    with ExitStack() as on_failure:
        reader = on_failure.enter_context(CubeReader(path))
        chosen = _sources(reader, stored.metrics) if stored else choose_metrics(reader)
        (system, order), paths = read_system(reader), join_trees(reader.document)
        hidden, path_count = stored.hidden if stored else {}, len(paths.tree)
        used = {metric.name: np.ones(path_count, bool) for metric in chosen}
        for name, (own, values) in hidden.items():
            if values.shape != (system.location_count, len(own)) or own.max(initial=0) >= path_count:
                raise InputError(f"{path}: does not fit {TABLES_NAME}, so it is not of this result")
            used[name] = np.isin(np.arange(path_count), own)
        file = FileValues(reader, system, order, paths.call_nodes, {m: p for m, p in chosen.items() if p})
        on_failure.pop_all()

    def values_of(slab: Slab, name: str) -> Numbers:
        if name not in used and name not in BUILTIN_METRICS:
            raise KeyError(f"{name} was not measured; pycubexr reads what a job has added to {path}")
        if name not in hidden:
            return slab.values(name)
        own, values = hidden[name]
        spread = np.zeros((len(slab.locations), path_count), values.dtype)
        spread[:, own] = values[slab.locations.start : slab.locations.stop]
        return spread

    def slabs() -> Iterator[Slab]:
        return (replace(slab, values=partial(values_of, slab)) for slab in file.slabs())

    return system, paths.tree, Profile({metric.name: metric for metric in chosen}, used, slabs)


def _sources(reader: CubeReader, metrics: list[Metric]) -> dict[Metric, list[str]]:
    """Each metric's name in the file, which has no rows for one that is always 0."""
    names = {metric: [f"{metric.name} (recorded)", metric.name] for metric in metrics}
    return {metric: [*filter(reader.has_values, own)][:1] for metric, own in names.items()}


def _no_values(path: Path, ranks: int) -> tuple[System, CallTree, Profile]:
    names, nodes = [f"rank {rank}" for rank in range(ranks)], [SystemNode("unknown", "machine", None)]
    system = System(nodes, names, np.zeros(ranks, int), np.arange(ranks + 1), names, ["thread"] * ranks)
    lack = f"{path}: is not there, and only it has the values of each rank; write the result with `profile`"
    return system, CallTree(np.array([-1]), [COMMON_ROOT], [()]), Profile({}, {}, partial(_refuse, lack))


def _refuse(message: str, *_: object) -> NoReturn:
    raise InputError(message)
