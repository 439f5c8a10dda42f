"""A comparison as rows and columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from scorep_sigclust.comparison.scaling import Scaling
from scorep_sigclust.comparison.sides import Lineup
from scorep_sigclust.model.table import Table

EFFICIENCIES = {
    "global": "global efficiency",
    "computation_scalability": "computation scalability",
    "parallel": "parallel efficiency",
    "load_balance": "load balance",
    "communication": "communication",
    "serialisation": "serialisation",
    "transfer": "transfer",
    "threads": "threads",
    "offload": "offload",
    "io": "I/O",
    "gpus_busy": "GPUs busy",
}


def make_tables(
    lineup: Lineup, scaling: Scaling | None, runs: list[dict[str, Any]], findings: list[dict[str, Any]]
) -> dict[str, Table]:
    roles = [{"run": run["name"], **role} for run in runs for role in run["roles"]]
    figure = "exponent" if scaling else "factor"
    tables = {
        "runs": _of_rows(
            # The column `threads` is the efficiency of that name.
            [
                run | {"cores": round(run["ranks"] * run["threads"]), "threads": None} | run["efficiency"]
                for run in runs
            ],
            ["name", "group"],
            ["ranks", "cores", "gpus", "seconds", "change", *known_efficiencies(runs)],
        ),
        "roles": _of_rows(roles, ["run", "role"], ["size", "useful_seconds", "mpi_seconds"]),
        "time": _time_table(lineup),
        "findings": _of_rows(
            [one | {"path": "/".join(one["path"])} for one in findings],
            ["kind", "run", "path", *["cause"] * (not scaling), "text"],
            [figure, "seconds"],
        ),
    }
    if scaling:
        paths = np.flatnonzero(scaling.times.any(axis=0))
        columns = {"path": paths, "exponent": scaling.exponents[paths], "lost_seconds": scaling.lost[paths]}
        tables["scaling"] = Table(columns, lineup.tree)
    return tables


def known_efficiencies(runs: list[dict[str, Any]]) -> list[str]:
    return [key for key in EFFICIENCIES if any(run["efficiency"].get(key) is not None for run in runs)]


def _of_rows(rows: list[dict[str, Any]], texts: Sequence[str], numbers: Sequence[str]) -> Table:
    columns = {key: np.array([row[key] for row in rows], str) for key in texts}
    return Table(
        columns
        | {key: np.array([np.nan if row.get(key) is None else row[key] for row in rows]) for key in numbers}
    )


def _time_table(lineup: Lineup) -> Table:
    parts = []
    for side in lineup.sides:
        groups, paths = np.nonzero((side.seconds != 0) | (side.visits != 0))
        means = (values[groups, paths] / side.sizes[groups] for values in (side.seconds, side.visits))
        parts.append((np.full(len(paths), side.name), np.array(lineup.groups)[groups], paths, *means))
    columns = map(np.concatenate, zip(*parts, strict=True))
    return Table(dict(zip(("run", "role", "path", "seconds", "visits"), columns, strict=True)), lineup.tree)
