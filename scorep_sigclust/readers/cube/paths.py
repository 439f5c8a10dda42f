"""A profile's call trees as one tree in which no time counts twice."""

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
    tree: CallTree
    call_nodes: Ints  # per path, the call node of the file that holds its values; -1 for an added root
    programs: Ints  # the paths that stand for an executable


def join_trees(document: cube.Document) -> Paths:
    regions = _regions(document)
    named = [regions[node.region] for node in document.call_nodes]
    parents = dict(enumerate(document.call_parents()))
    sources = {node: node for node in parents}
    _return_phases(named, parents, sources)
    roots = [node for node, parent in parents.items() if parent == cube.NO_PARENT]
    nodes = list(parents)
    if len(roots) > 1:
        nodes.insert(0, cube.NO_PARENT)
        for node, parent in parents.items():
            if parent in roots and (named[node].name, named[node].role) == ("TASKS", "artificial"):
                parents[node] = cube.NO_PARENT
    places = {node: place for place, node in enumerate(nodes)}
    tree, numbers = CallTree.ordered(
        [places.get(parents.get(node, cube.NO_PARENT), 0) for node in nodes],
        [named[node] if node in parents else COMMON_ROOT for node in nodes],
        [
            tuple((p.name, p.value) for p in document.call_nodes[node].parameters) if node in parents else ()
            for node in nodes
        ],
    )
    call_nodes = np.empty(len(nodes), np.int64)
    call_nodes[numbers] = [sources.get(node, -1) for node in nodes]
    programs = [places[root] for root in roots if named[root].role == "artificial"]
    return Paths(tree, call_nodes, numbers[programs])


def _return_phases(named: list[Region], parents: dict[int, int], sources: dict[int, int]) -> None:
    """Score-P makes a phase a root of its own, and leaves a childless copy with its whole time behind."""
    callers = set(parents.values())
    copies = defaultdict(list)
    for node, parent in parents.items():
        # Also "dynamic phase" and "dynamix loop phase", as Score-P spells them.
        if named[node].role.endswith("phase") and parent != cube.NO_PARENT and node not in callers:
            copies[named[node]].append(node)
    for root in [node for node, parent in parents.items() if parent == cube.NO_PARENT]:
        left = copies.pop(named[root], [])
        if len(left) == 1 and left[0] < root:
            sources[left[0]] = root
            del parents[root]
            parents.update({node: left[0] for node, parent in parents.items() if parent == root})
        else:  # the profile does not say how the phase's calls divide among its callers
            for node in left:
                del parents[node]


def _regions(document: cube.Document) -> list[Region]:
    regions = [
        Region(
            region.name,
            region.mangled_name or region.name,
            region.file,
            max(region.begin_line, 0),
            max(region.end_line, 0),
            region.paradigm,
            region.role.replace("_", " "),  # Score-P before 8 writes file_io
        )
        for region in document.regions
    ]
    regions = [
        replace(r, role=VALUE_ROLE) if r.role in ("unknown", "") and _VALUE.fullmatch(r.name) else r
        for r in regions
    ]
    unmarked = ("unknown", "none", "") if any(region.is_mpi for region in regions) else None
    return [
        _by_name(region) if unmarked is None or region.paradigm in unmarked else region for region in regions
    ]


def _by_name(region: Region) -> Region:
    if region.paradigm != "openmp" and region.name.startswith("!$omp "):
        construct = region.name.removeprefix("!$omp ").partition("@")[0].strip()
        return replace(region, paradigm="openmp", role=_OPENMP_ROLES.get(construct, construct))
    return as_mpi(region)
