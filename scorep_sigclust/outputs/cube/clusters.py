"""Write clusters.cubex: the run grouped by cluster, with derived metrics, for the Cube GUI."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from scorep_sigclust.formats.cube import document as cube
from scorep_sigclust.formats.cube.remapping import Ratio, ratio_metric
from scorep_sigclust.formats.cube.writer import CubeWriter
from scorep_sigclust.model.arrays import Floats
from scorep_sigclust.model.result import Cluster, Result
from scorep_sigclust.outputs.cube import names
from scorep_sigclust.outputs.cube.common import mark_estimate, rank_marks, start_document
from scorep_sigclust.outputs.cube.sums import ClusterSums, Part
from scorep_sigclust.text import count, format_ranks

_RANK_LIST_WIDTH = 60
_ERRORS = (names.USEFUL_TIME_ERROR, names.TIME_ERROR, names.WINDOW_TIME)


def write_clusters(path: Path, result: Result, sums: ClusterSums) -> None:
    """Write clusters.cubex from sums that have seen every slab."""
    document = start_document(result)
    # In an estimate the other ranks are copies of their representative, so the error would read as 0.
    measured = not result.run.estimate
    document.metrics = _metrics(sums, measured)
    _add_system(document, result, sums.parts)
    mark_estimate(document)

    stored = {
        column.metric.name: sums.columns.stored(column, sums.values[column.metric.name])
        for column in sums.columns
    }
    rows = sums.columns.rows()
    every_path = np.arange(len(document.call_nodes))
    added = {names.USEFUL_TIME: sums.values[names.USEFUL_TIME]}
    if measured:
        for name in _ERRORS:
            added[name] = sums.values[name]
    added[names.RANK_SHARE] = np.repeat(_rank_shares(sums.parts)[:, None], len(every_path), axis=1)
    with CubeWriter(path, document, rows | dict.fromkeys(added, every_path)) as writer:
        for name, values in (stored | added).items():
            writer.write(name, 0, values)


def _rank_shares(parts: list[Part]) -> Floats:
    """Return how many ranks each location stands for. The locations of a kept rank share one."""
    shares = []
    for part in parts:
        shares += [len(part.ranks) / len(part.locations)] * len(part.locations)
    return np.array(shares)


def _metrics(sums: ClusterSums, measured: bool) -> list[cube.Metric]:
    """Return the metric tree. The GUI opens on the first metric, so those that compare clusters lead."""
    recorded = sums.columns.metric_tree()
    about = "Time outside MPI, the thread runtime and the measurement"
    useful = cube.Metric(names.USEFUL_TIME, "Useful time", unit="sec", description=about)
    totals = {metric.name: metric for metric in (*recorded, useful)}
    per_rank = [_per_rank(totals[total], name) for total, name in names.PER_RANK.items() if total in totals]
    offered = map(ratio_metric, sums.columns.ratios)
    errors = []
    if measured:
        window = cube.Metric(names.WINDOW_TIME, "Time", unit="sec", ghost=True)
        errors = [*_errors(useful, names.USEFUL_TIME_ERROR), *_errors(window, names.TIME_ERROR), window]
    return [*per_rank, *offered, *errors, useful, *recorded, *_rank_count()]


def _per_rank(total: cube.Metric, name: str) -> cube.Metric:
    title = (total.display_name or total.name).replace("_", " ").capitalize()
    about = f"{title}, divided by the number of ranks in the selection"
    metric = ratio_metric(Ratio(name, f"{title} per rank", total.name, names.RANKS, total.unit, about))
    return replace(metric, expression=f"metric::{total.name}() / metric::{names.RANKS}(i)")


def _rank_count() -> Iterator[cube.Metric]:
    """Yield the metrics that count the ranks in a selection.

    Ranks add up over the system tree but not over call paths, which a stored metric alone cannot express.
    """
    yield cube.Metric(names.RANK_SHARE, kind=cube.INCLUSIVE, ghost=True)
    yield cube.Metric(
        names.RANKS,
        "Ranks",
        cube.PREDERIVED_INCLUSIVE,
        unit="#",
        description="The number of ranks in the selection. The threads of a rank share one.",
        expression=f"metric::{names.RANK_SHARE}(i)",
        aggregations={"plus": "max(arg1, arg2)", "minus": "arg1", "aggr": "arg1 + arg2"},
    )


def _errors(total: cube.Metric, error: str) -> Iterator[cube.Metric]:
    """Yield the representatives' error in `total`, in percent and in seconds."""
    title = f"Representatives' error in {(total.display_name or total.name).lower()}"
    about = "How far each rank is from its representative: absolute differences, summed over ranks and paths"
    share = f"{about}, as a share of the true value"
    yield ratio_metric(Ratio(names.ERROR_PERCENT[total.name], title, error, total.name, "%", share, 100))
    yield cube.Metric(error, title, unit="sec", description=about)


def _add_system(document: cube.Document, result: Result, parts: list[Part]) -> None:
    """Add a system node per cluster, and a process per part."""
    system = result.run.system
    marks = rank_marks(result)
    # No name starts with a digit, since the GUI puts the value right before it.
    whole = f"Whole run: {count(system.rank_count, 'rank')} in {count(len(result.clusters), 'cluster')}"
    document.system_nodes = [cube.SystemNode(whole, "machine")]
    document.system_nodes += [_cluster_node(cluster, marks) for cluster in result.clusters]
    for group, part in enumerate(parts):
        rank = int(part.ranks[0])
        if part.kept:
            role = "representative" if rank == part.cluster.representative else "kept"
            details = filter(None, (role, system.host_of(rank), marks.get(rank)))
            name = f"Rank {rank} ({', '.join(details)})"
            for thread, location in enumerate(system.locations_of(rank)):
                kind = system.location_kinds[location]
                document.locations.append(cube.Location(system.location_names[location], thread, group, kind))
        else:
            listed = format_ranks(part.ranks.tolist(), _RANK_LIST_WIDTH)
            name = f"Others, {_sized(part.ranks.tolist(), marks)}: {listed}"
            document.locations.append(cube.Location("All their threads", 0, group))
        document.groups.append(cube.LocationGroup(name, rank, part.cluster.id + 1))


def _cluster_node(cluster: Cluster, marks: dict[int, str]) -> cube.SystemNode:
    ranks = cluster.ranks.tolist()
    name = f"Cluster {cluster.id}, {_sized(ranks, marks)}"
    if not cluster.exact:
        name += ", merged"
    if cluster.reason:
        name += f": {cluster.reason}"
    return cube.SystemNode(name, "cluster", 0, f"Ranks {format_ranks(ranks, _RANK_LIST_WIDTH)}")


def _sized(ranks: list[int], marks: dict[int, str]) -> str:
    """Return a text such as "8 ranks (1 damaged)"."""
    counts = Counter(marks[rank] for rank in ranks if rank in marks)
    notes = "".join(f" ({number:,} {mark})" for mark, number in sorted(counts.items()))
    return count(len(ranks), "rank") + notes
