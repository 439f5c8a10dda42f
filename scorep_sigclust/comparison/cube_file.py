"""Write comparison.cubex: each run's times, and their differences from the base."""

from __future__ import annotations

from pathlib import Path

from scorep_sigclust import __version__
from scorep_sigclust.comparison.alignment import Alignment
from scorep_sigclust.comparison.groups import Group
from scorep_sigclust.formats.cube import document as cube
from scorep_sigclust.formats.cube.writer import write_cube
from scorep_sigclust.outputs.cube.common import cube_tree

_ABOUT_TIME = "Time of the mean rank in the window. Each role shows its part of that mean."


def write_differences(path: Path, alignment: Alignment, base: Group) -> None:
    """Write the file. A location is a role, with its part in the mean rank, so sums compare at any scale."""
    document = cube.Document([], *cube_tree(alignment.tree))
    document.attributes = {"Creator": f"scorep-sigclust {__version__}", "CUBE_CT_AGGR": "SUM"}
    document.system_nodes = [cube.SystemNode("roles", "machine"), cube.SystemNode("all ranks", parent=0)]
    document.groups = [cube.LocationGroup(role, number, 1) for number, role in enumerate(alignment.roles)]
    document.locations = [cube.Location(role, 0, number) for number, role in enumerate(alignment.roles)]

    values = {}
    for number, run in enumerate(alignment.runs):
        name = f"time_{number}"
        values[name] = run.seconds / run.rank_count
        document.metrics.append(cube.Metric(name, f"Time of {run.name}", unit="sec", description=_ABOUT_TIME))
    base_times = base.average("seconds") / base.resources.ranks
    for number, run in enumerate(alignment.runs[1:], 1):
        name = f"difference_{number}"
        values[name] = values[f"time_{number}"] - base_times
        document.metrics.append(cube.Metric(name, f"{run.name} minus {base.name}", unit="sec"))
    write_cube(path, document, values)
