"""Arrange a comparison as tables, for Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from scorep_sigclust.comparison.alignment import Alignment
from scorep_sigclust.comparison.scaling import Scaling
from scorep_sigclust.model.arrays import Array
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
    alignment: Alignment, scaling: Scaling | None, runs: list[dict[str, Any]], findings: list[dict[str, Any]]
) -> dict[str, Table]:
    """Return the tables by name. `runs` and `findings` are as comparison.json has them."""
    tables = {
        "runs": _run_table(runs),
        "roles": _role_table(runs),
        "time": _time_table(alignment),
        "findings": _finding_table(findings, is_scaling=scaling is not None),
    }
    if scaling:
        paths = np.flatnonzero(scaling.times.any(axis=0))
        columns = {"path": paths, "exponent": scaling.exponents[paths], "lost_seconds": scaling.lost[paths]}
        tables["scaling"] = Table(columns, alignment.tree)
    return tables


def known_efficiencies(entries: list[dict[str, Any]]) -> list[str]:
    """Return the keys of the efficiencies that any of these runs or groups has."""
    known = []
    for key in EFFICIENCIES:
        if any(entry["efficiency"].get(key) is not None for entry in entries):
            known.append(key)
    return known


def _run_table(runs: list[dict[str, Any]]) -> Table:
    rows = []
    for run in runs:
        # The column `threads` is the efficiency of that name, so the number of threads goes into `cores`.
        resources = {"cores": round(run["ranks"] * run["threads"]), "threads": None}
        rows.append(run | resources | run["efficiency"])
    numbers = ["ranks", "cores", "gpus", "seconds", "change", *known_efficiencies(runs)]
    return _from_rows(rows, ["name", "group"], numbers)


def _role_table(runs: list[dict[str, Any]]) -> Table:
    rows = []
    for run in runs:
        rows += [{"run": run["name"], **role} for role in run["roles"]]
    return _from_rows(rows, ["run", "role"], ["size", "useful_seconds", "mpi_seconds"])


def _finding_table(findings: list[dict[str, Any]], is_scaling: bool) -> Table:
    rows = [finding | {"path": "/".join(finding["path"])} for finding in findings]
    if is_scaling:
        return _from_rows(rows, ["kind", "run", "path", "text"], ["exponent", "seconds"])
    return _from_rows(rows, ["kind", "run", "path", "cause", "text"], ["factor", "seconds"])


def _from_rows(rows: list[dict[str, Any]], texts: Sequence[str], numbers: Sequence[str]) -> Table:
    """Make a table of these keys of the rows. A missing number becomes NaN."""
    columns: dict[str, Array] = {}
    for key in texts:
        columns[key] = np.array([row[key] for row in rows], str)
    for key in numbers:
        columns[key] = np.array([np.nan if row.get(key) is None else row[key] for row in rows])
    return Table(columns)


def _time_table(alignment: Alignment) -> Table:
    parts: dict[str, list[Array]] = {"run": [], "role": [], "path": [], "seconds": [], "visits": []}
    for run in alignment.runs:
        roles, paths = np.nonzero((run.seconds != 0) | (run.visits != 0))
        parts["run"].append(np.full(len(paths), run.name))
        parts["role"].append(np.array(alignment.roles)[roles])
        parts["path"].append(paths)
        parts["seconds"].append(run.seconds[roles, paths] / run.sizes[roles])
        parts["visits"].append(run.visits[roles, paths] / run.sizes[roles])
    return Table({name: np.concatenate(own) for name, own in parts.items()}, alignment.tree)
