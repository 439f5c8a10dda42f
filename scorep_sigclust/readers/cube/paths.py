"""Join a profile's call trees into one tree in which no time counts twice.

1. Phases, which Score-P makes roots of their own, go back to where they were called.
2. If several roots remain, as with several executables, they get a common root. TASKS moves below that.
"""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from scorep_sigclust.formats.cube import document as cube
from scorep_sigclust.formats.otf2.regions import as_mpi
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.calltree import COMMON_ROOT, VALUE_ROLE, CallTree
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.records import dataclass

# CUBE3 has neither paradigms nor roles, but OPARI's names say which construct a region is.
_OPENMP_ROLES = {"ibarrier": "implicit barrier", "do": "loop", "for": "loop"}
# An iteration, or before Score-P 6 any parameter, is a callee NAME=VALUE without a role.
_VALUE = re.compile(r"(?![^=]*\boperator\W*=)[^=]+=.*", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Paths:
    """The joined call tree, and how it maps to the file."""

    tree: CallTree
    call_nodes: Ints  # per path, the call node of the file that holds its values; -1 for an added root
    programs: Ints  # the paths that stand for an executable


def join_trees(document: cube.Document) -> Paths:
    """Return the document's call trees as one."""
    regions = _regions(document)
    node_regions = [regions[node.region] for node in document.call_nodes]
    parents = dict(enumerate(document.call_parents()))
    sources = {node: node for node in parents}  # the call node that holds each node's values
    _return_phases(node_regions, parents, sources)
    roots = [node for node, parent in parents.items() if parent == cube.NO_PARENT]
    nodes = list(parents)
    if len(roots) > 1:
        nodes.insert(0, cube.NO_PARENT)  # the common root
        for node, parent in parents.items():
            region = node_regions[node]
            if parent in roots and (region.name, region.role) == ("TASKS", "artificial"):
                parents[node] = cube.NO_PARENT
    places = {node: place for place, node in enumerate(nodes)}
    path_parents = []
    path_regions = []
    path_parameters = []
    for node in nodes:
        path_parents.append(places.get(parents.get(node, cube.NO_PARENT), 0))
        if node in parents:
            path_regions.append(node_regions[node])
            parameters = document.call_nodes[node].parameters
            path_parameters.append(tuple((parameter.name, parameter.value) for parameter in parameters))
        else:
            path_regions.append(COMMON_ROOT)
            path_parameters.append(())
    tree, numbers = CallTree.ordered(path_parents, path_regions, path_parameters)
    call_nodes = np.empty(len(nodes), np.int64)
    call_nodes[numbers] = [sources.get(node, -1) for node in nodes]
    programs = [places[root] for root in roots if node_regions[root].role == "artificial"]
    return Paths(tree, call_nodes, numbers[programs])


def _return_phases(node_regions: list[Region], parents: dict[int, int], sources: dict[int, int]) -> None:
    """Move each phase back under its caller, by changing `parents` and `sources`.

    Score-P makes a phase a root of its own, and leaves a childless copy with its whole time behind.
    """
    callers = set(parents.values())
    copies_by_region = defaultdict(list)
    for node, parent in parents.items():
        # Also "dynamic phase" and "dynamix loop phase", as Score-P spells them.
        is_phase = node_regions[node].role.endswith("phase")
        if is_phase and parent != cube.NO_PARENT and node not in callers:
            copies_by_region[node_regions[node]].append(node)
    roots = [node for node, parent in parents.items() if parent == cube.NO_PARENT]
    for root in roots:
        copies = copies_by_region.pop(node_regions[root], [])
        if len(copies) == 1 and copies[0] < root:
            copy = copies[0]
            sources[copy] = root
            del parents[root]
            children = [node for node, parent in parents.items() if parent == root]
            parents.update(dict.fromkeys(children, copy))
        else:  # the profile does not say how the phase's calls divide among its callers
            for copy in copies:
                del parents[copy]


def _regions(document: cube.Document) -> list[Region]:
    """Return the model's regions. MPI and OpenMP are recognised by name where the file does not mark them."""
    regions = [_region(region) for region in document.regions]
    marks_mpi = any(region.is_mpi for region in regions)
    for index, region in enumerate(regions):
        if not marks_mpi or region.paradigm in ("unknown", "none", ""):
            regions[index] = _by_name(region)
    return regions


def _region(stored: cube.Region) -> Region:
    role = stored.role.replace("_", " ")  # Score-P before 8 writes file_io
    if role in ("unknown", "") and _VALUE.fullmatch(stored.name):
        role = VALUE_ROLE
    return Region(
        stored.name,
        stored.mangled_name or stored.name,
        stored.file,
        max(stored.begin_line, 0),
        max(stored.end_line, 0),
        stored.paradigm,
        role,
    )


def _by_name(region: Region) -> Region:
    if region.paradigm != "openmp" and region.name.startswith("!$omp "):
        construct = region.name.removeprefix("!$omp ").partition("@")[0].strip()
        return replace(region, paradigm="openmp", role=_OPENMP_ROLES.get(construct, construct))
    return as_mpi(region)
