"""For the tests of the CUBE layer: a small profile, and what other programs make of a file."""

import csv
import io
import re
import subprocess
import tarfile

import numpy as np

from scorep_sigclust.formats.cube.document import (
    INCLUSIVE,
    CallNode,
    Dimension,
    Document,
    Location,
    LocationGroup,
    Metric,
    Region,
    SystemNode,
    Topology,
)
from support import need_tool

# r(a(a1(x, y), a2), b(b1), c): deep enough to tell the inclusive row order from breadth first.
NAMES = ["r", "a", "a1", "x", "y", "a2", "b", "b1", "c"]
PARENTS = [-1, 0, 1, 2, 2, 1, 0, 6, 0]


def make_document(parents=PARENTS, ranks=3):
    names = NAMES if len(parents) == len(NAMES) else [f"f{n}" for n in range(len(parents))]
    return Document(
        metrics=[
            Metric("visits", "Visits", dtype="UINT64", unit="occ"),
            Metric("time", "Time", INCLUSIVE, unit="sec"),
        ],
        regions=[Region(name, name, paradigm="compiler", role="function") for name in names],
        call_nodes=[CallNode(region, parent) for region, parent in enumerate(parents)],
        system_nodes=[SystemNode("machine", "machine"), SystemNode("node", "node", 0)],
        groups=[LocationGroup(f"MPI Rank {rank}", rank, 1) for rank in range(ranks)],
        locations=[Location("Master thread", 0, rank) for rank in range(ranks)],
        topologies=[Topology("line", [Dimension("x", ranks)], {rank: (rank,) for rank in range(ranks)})],
    )


def exclusive_values(document):
    """A different small number in every cell."""
    shape = (len(document.locations), len(document.call_nodes))
    return np.arange(1, shape[0] * shape[1] + 1).reshape(shape)


def inclusive_values(document, exclusive):
    values = exclusive.copy()
    for node in reversed(range(len(document.call_nodes))):
        if (parent := document.call_nodes[node].parent) >= 0:
            values[:, parent] += values[:, node]
    return values


def make_values(document):
    exclusive = exclusive_values(document)
    return {"visits": exclusive, "time": inclusive_values(document, exclusive) / 4}


def members_of(path):
    with tarfile.open(path) as archive:
        return {info.name: archive.extractfile(info).read() for info in archive}


def pack(path, members, tar_format=tarfile.USTAR_FORMAT):
    with tarfile.open(path, "w", format=tar_format) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


def run_cube(tool, *arguments):
    """CubeLib reports most faults on stderr only, with exit status 0."""
    command = [need_tool(tool), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)
    assert (done.returncode, done.stderr.strip()) == (0, "")
    return done.stdout


def cube_dump(path, metrics, flavour="excl", *options, order=None):
    """CubeLib's values by metric, as [threads x call nodes]; the nodes by id, or as `order` lists them."""
    output = run_cube("cube_dump", "-m", ",".join(metrics), "-z", flavour, "-s", "csv2", *options, path)
    header, *lines = [line for line in csv.reader(output.splitlines()) if line]
    table = np.array([[0 if cell == "-" else cell for cell in line] for line in lines], float)
    nodes, locations = table[:, 0].astype(int), table[:, 1].astype(int)
    found = {}
    for column, name in enumerate(header[2:], 2):
        values = np.full((locations.max() + 1, nodes.max() + 1), np.nan)
        values[locations, nodes] = table[:, column]
        found[name] = values if order is None else values[:, order]
    return found


def is_cubelib_4_4():
    """That version shows by its -w, which takes no argument and prints all dimensions."""
    usage = subprocess.run([need_tool("cube_dump"), "-h"], capture_output=True, encoding="utf-8")
    return "[-w]" in usage.stdout + usage.stderr


def cube_call_tree(path):
    """CubeLib's id and name of each call node, in the order in which it shows them."""
    dimension = [] if is_cubelib_4_4() else ["calltree"]
    tree = run_cube("cube_dump", "-w", *dimension, path).partition("CALL TREE")[2]
    found = re.findall(r"^(?:[ |]*\|-)?(.*?)  \[ \( id=(\d+),", tree, re.MULTILINE)
    return {int(number): name for name, number in found}
