"""Write profile.cubex: every rank, with stored metrics only, so that every reader opens it."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from scorep_sigclust.engine.progress import progress_bar
from scorep_sigclust.formats.cube import document as cube
from scorep_sigclust.formats.cube.remapping import MEMBER_NAME, remapping_spec
from scorep_sigclust.formats.cube.writer import CubeWriter
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.definitions import Dimension, System, SystemNode, Topology
from scorep_sigclust.model.devices import DEVICE_ATTRIBUTE
from scorep_sigclust.model.result import Result
from scorep_sigclust.outputs.cube import names
from scorep_sigclust.outputs.cube.columns import Columns
from scorep_sigclust.outputs.cube.common import mark_estimate, rank_marks, start_document
from scorep_sigclust.outputs.cube.sums import ClusterSums

CLUSTER_TOPOLOGY = "Cluster x Member"


def write_profile(
    path: Path, result: Result, columns: Columns, sums: ClusterSums | None, progress: bool = False
) -> None:
    """Write profile.cubex. Also add each slab to `sums`, if it is given."""
    run = result.run
    document = _document(result, columns)
    rows = columns.rows() | {names.CLUSTER: np.arange(len(run.tree))}
    with (
        CubeWriter(path, document, rows, _members(document, columns, result)) as writer,
        progress_bar(f"writing {path.name}", run.rank_count, progress, " ranks") as advance,
    ):
        ids = result.labels[run.system.location_ranks, None].astype(float)
        writer.write(names.CLUSTER, 0, np.broadcast_to(ids, (len(ids), len(run.tree))))
        for slab in run.profile.slabs():
            for column, values in columns.exclusive(slab):
                name = column.metric.name
                writer.write(name, slab.locations.start, columns.stored(column, values))
                if sums:
                    sums.add(slab, column, values)
            advance(len(slab.ranks))


def _members(document: cube.Document, columns: Columns, result: Result) -> dict[str, bytes]:
    """Return the archive's extra members: the remapping spec, if one can be made."""
    try:
        return {MEMBER_NAME: remapping_spec(document.all_metrics(), columns.ratios)}
    except ValueError as error:  # as when the input was remapped already
        result.warnings.append(f"profile.cubex has no {MEMBER_NAME}: {error}")
        return {}


def _document(result: Result, columns: Columns) -> cube.Document:
    system = result.run.system
    marks = rank_marks(result)
    document = start_document(result)
    about = "The cluster of each rank. It is never summed: several ranks together show their highest id."
    cluster = cube.Metric(names.CLUSTER, "Cluster id", dtype="MAXDOUBLE", unit="max", description=about)
    document.metrics = [*columns.metric_tree(), cluster]

    document.system_nodes = _single_rooted(system.nodes)
    added_nodes = len(document.system_nodes) - len(system.nodes)
    for rank, (name, node) in enumerate(zip(system.rank_names, system.rank_nodes.tolist(), strict=True)):
        document.groups.append(cube.LocationGroup(_marked(name, marks.get(rank)), rank, node + added_nodes))
    threads = np.arange(system.location_count) - system.first_location[system.location_ranks]
    ranks = system.location_ranks.tolist()
    document.locations = list(
        map(cube.Location, system.location_names, threads.tolist(), ranks, system.location_kinds)
    )
    for stream, device in system.stream_devices.items():
        document.locations[stream].attributes[DEVICE_ATTRIBUTE] = device
    recorded = [topology for topology in system.topologies if topology.name != CLUSTER_TOPOLOGY]
    document.topologies = list(map(_topology, [_cluster_topology(result, system, threads), *recorded]))
    mark_estimate(document)
    return document


def _marked(name: str, mark: str | None) -> str:
    """Add the mark to a name, unless it has it already, as in "MPI Rank 3 (estimated from rank 8)"."""
    if mark is None or f"({mark}" in name:
        return name
    return f"{name} ({mark})"


def _single_rooted(nodes: list[SystemNode]) -> list[cube.SystemNode]:
    """Return the system nodes. Several roots get a common one, because pycubexr reads only one."""
    made = []
    if sum(node.parent is None for node in nodes) > 1:
        made.append(cube.SystemNode("all machines", "machine"))
    shift = len(made)  # also turns NO_PARENT into the common root
    for node in nodes:
        name = node.name
        if not name.startswith(node.kind + " "):
            name = f"{node.kind} {name}".strip()
        parent = cube.NO_PARENT if node.parent is None else node.parent
        made.append(cube.SystemNode(name, node.kind, parent + shift))
    return made


def _cluster_topology(result: Result, system: System, threads: Ints) -> Topology:
    """Return a grid of the locations by cluster, by member within the cluster and, if needed, by thread."""
    members = np.empty(system.rank_count, np.int64)
    for cluster in result.clusters:
        members[cluster.ranks] = np.arange(len(cluster.ranks))
    shown = np.flatnonzero([kind != "metric" for kind in system.location_kinds] | (threads == 0))
    ranks = system.location_ranks[shown]
    axes = {"Cluster": result.labels[ranks], "Member": members[ranks]}
    if threads[shown].any():
        axes["Thread"] = threads[shown]
    dimensions = tuple(Dimension(name, int(axis.max()) + 1) for name, axis in axes.items())
    return Topology(CLUSTER_TOPOLOGY, dimensions, shown, np.column_stack(list(axes.values())))


def _topology(topology: Topology) -> cube.Topology:
    dimensions = [cube.Dimension(axis.name, axis.size, axis.periodic) for axis in topology.dimensions]
    cells = zip(topology.locations.tolist(), map(tuple, topology.coordinates.tolist()), strict=True)
    return cube.Topology(topology.name, dimensions, dict(cells))
