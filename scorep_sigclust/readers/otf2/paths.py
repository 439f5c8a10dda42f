"""Names the nodes of workers' call trees, and joins those trees into one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np

from scorep_sigclust.formats.otf2.definitions import Definitions
from scorep_sigclust.formats.otf2.failures import past_limit
from scorep_sigclust.formats.otf2.schema import UNDEFINED, UNDEFINED_64, signed
from scorep_sigclust.formats.otf2.tables import NODE_ROW
from scorep_sigclust.model.arrays import Ints, Rows
from scorep_sigclust.model.calltree import COMMON_ROOT, CallTree, Parameters
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.records import dataclass

# LabelKind in native/fold/calltree.h
REGION, PROGRAM, PARAMETER, THREADS, TASKS, KERNELS, FLUSH, OFF = range(8)
# These are as there too. The first two are values of a PROGRAM node that stands for the common root.
ANY_ROOT = UNDEFINED
OWN_ROOT = UNDEFINED_64
MAX_CALL_PATHS = 1_000_000


def _artificial(name: str, mangled_name: str = "", paradigm: str = "measurement") -> Region:
    return Region(name, mangled_name or name, paradigm=paradigm, role="artificial")


ARTIFICIAL = {
    THREADS: _artificial("THREADS"),
    TASKS: _artificial("TASKS"),
    KERNELS: _artificial("KERNELS"),
    FLUSH: _artificial("TRACE BUFFER FLUSH"),
    OFF: _artificial("MEASUREMENT OFF", paradigm="user"),
}

# The numbers here are those of OTF2's records.
_STRING_PARAMETER = 32
_SIGNED_PARAMETER = 33
# Score-P turns a field of these one-sided records into a parameter.
_RMA_PARAMETERS = {
    38: ("synchronization level", ("none", "process", "memory", "combined")),
    44: ("synchronization type", ("memory", "notify in", "notify out")),
    48: (
        "atomic type",
        (
            "accumulate",
            "increment",
            "test and set",
            "compare and swap",
            "swap",
            "fetch and add",
            "fetch and increment",
            "fetch and accumulate with user-specified operator",
        ),
    ),
}


def program_region(command: str) -> Region:
    """Return the region that stands for a program, named after its file."""
    return _artificial(PurePosixPath(command).name or COMMON_ROOT.name, command)


@dataclass(frozen=True)
class PathNames:
    """Names one worker's nodes for collectors."""

    regions: Sequence[Region]
    strings: Mapping[int, str]

    def path(self, nodes: Rows, node: int) -> tuple[Region, ...]:
        """Return the regions from the root down to a node."""
        path = []
        while node:
            node, kind, _, _, _, region, value = nodes[node].tolist()
            if kind == PROGRAM:
                path.append(program_region(self.strings.get(value, "")))
            else:
                path.append(ARTIFICIAL.get(kind) or self.regions[region])
        return tuple(reversed(path))


class TreeJoiner:
    """Joins the tasks' call trees.

    Node 0 stands above all roots. It becomes the root if there are several, or if there is time between them.
    """

    def __init__(self, definitions: Definitions, regions: Sequence[Region]) -> None:
        self._definitions = definitions
        self._known_regions = regions
        self._numbers: dict[tuple[int, object, Parameters], int] = {}
        self._parents = [-1]
        self._regions = [COMMON_ROOT]
        self._parameters: list[Parameters] = [()]
        self._has_own_root = False

    def join(self, trees: Iterable[bytes]) -> tuple[CallTree, dict[bytes, Ints]]:
        """Return the joint tree, and for each given tree the path of each of its nodes."""
        maps = {tree: self._add(np.frombuffer(tree, NODE_ROW)) for tree in dict.fromkeys(trees)}
        skip = int(self._parents.count(0) == 1 and not self._has_own_root)  # 1 leaves node 0 out
        tree, numbers = CallTree.ordered(
            [parent - skip for parent in self._parents[skip:]], self._regions[skip:], self._parameters[skip:]
        )
        numbers = np.concatenate([np.zeros(skip, np.int64), numbers])
        return tree, {key: numbers[nodes] for key, nodes in maps.items()}

    def _add(self, rows: Rows) -> list[int]:
        """Add one tree, and return the joint node of each of its nodes."""
        nodes = [0]
        for parent, kind, base, key, event, region_number, value in rows[1:].tolist():
            if kind == PROGRAM and value in (ANY_ROOT, OWN_ROOT):
                self._has_own_root |= value == OWN_ROOT
                nodes.append(0)
                continue
            region, identity = self._region(kind, region_number, value)
            parameters: Parameters = ()
            if kind == PARAMETER:
                parameters = (*self._parameters[nodes[base]], self._parameter(event, key, value))
            nodes.append(self._child(nodes[parent], region, identity, parameters))
        return nodes

    def _region(self, kind: int, region_number: int, value: int) -> tuple[Region, object]:
        """Return a node's region, and what tells it from its siblings: its number, or else its name."""
        if kind == PROGRAM:
            region = program_region(self._definitions.text(value))
            return region, region.name
        if kind in ARTIFICIAL:
            return ARTIFICIAL[kind], ARTIFICIAL[kind].name
        return self._known_regions[region_number], region_number

    def _child(self, parent: int, region: Region, identity: object, parameters: Parameters) -> int:
        """Return a joint node, and add it if it is new."""
        node = self._numbers.setdefault((parent, identity, parameters), len(self._parents))
        if node > MAX_CALL_PATHS:
            cause = f"its ranks together have more than the limit of {MAX_CALL_PATHS} call paths"
            raise past_limit(self._definitions.path, cause)
        if node == len(self._parents):
            self._parents.append(parent)
            self._regions.append(region)
            self._parameters.append(parameters)
        return node

    def _parameter(self, event: int, key: int, value: int) -> tuple[str, int | str]:
        """Return the name and value of the parameter that a kind of event has set."""
        if event in _RMA_PARAMETERS:
            name, meanings = _RMA_PARAMETERS[event]
            return name, meanings[value] if value < len(meanings) else str(value)
        name = self._definitions.text(self._definitions.get("parameter", key).name)
        if event == _STRING_PARAMETER:
            return name, self._definitions.text(value)
        return name, signed(value) if event == _SIGNED_PARAMETER else value
