"""Build the parts that both CUBE files share: the call tree, and labels for estimates and damage."""

from __future__ import annotations

from itertools import starmap

from scorep_sigclust import __version__
from scorep_sigclust.formats.cube import document as cube
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run, once_per_run


def start_document(result: Result) -> cube.Document:
    """Return a document with attributes and the call tree, but no metrics and no system."""
    regions, call_nodes = _call_tree(result.run)
    attributes = {
        "Creator": f"scorep-sigclust {__version__}",
        "CUBE_CT_AGGR": "SUM",
        "sigclust::signature": result.signature,
    }
    if result.run.estimate:
        attributes["sigclust::estimate"] = result.run.estimate.text
    return cube.Document(regions=regions, call_nodes=call_nodes, attributes=attributes)


@once_per_run
def _call_tree(run: Run) -> tuple[list[cube.Region], list[cube.CallNode]]:
    return cube_tree(run.tree)


def cube_tree(tree: CallTree) -> tuple[list[cube.Region], list[cube.CallNode]]:
    """Return a call tree as CUBE's regions and call nodes."""
    regions, numbers = tree.region_table
    call_nodes = list(map(cube.CallNode, numbers.tolist(), tree.parents.tolist()))
    for node, parameters in zip(call_nodes, tree.parameters, strict=True):
        if parameters:
            node.parameters = tuple(starmap(cube.Parameter, parameters))
    return list(map(_region, regions)), call_nodes


def mark_estimate(document: cube.Document) -> None:
    """Label the root of the system tree in an estimate. The GUI shows attributes only in a dialog."""
    if "sigclust::estimate" in document.attributes:
        root = document.system_nodes[0]
        root.name = f"ESTIMATE: {root.name}"
        root.description = document.attributes["sigclust::estimate"]


def rank_marks(result: Result) -> dict[int, str]:
    """Return a word for each rank whose values are not a whole measurement."""
    marks: dict[int, str] = {}
    for state, ranks in result.run.incomplete.items():
        for rank in ranks:
            marks.setdefault(rank, state)  # "damaged" comes first, and wins
    return marks


def _region(region: Region) -> cube.Region:
    lines = (region.first_line or -1, region.last_line or -1)
    return cube.Region(region.name, region.mangled_name, region.file, *lines, region.paradigm, region.role)
