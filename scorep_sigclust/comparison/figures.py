"""Collect the figures of each run and each group, as comparison.json has them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from scorep_sigclust.comparison.alignment import AlignedRun, Alignment
from scorep_sigclust.comparison.findings import Finding, added_seconds
from scorep_sigclust.comparison.groups import Group, window_difference
from scorep_sigclust.comparison.resources import Resources
from scorep_sigclust.comparison.scaling import Scaling
from scorep_sigclust.comparison.tables import EFFICIENCIES

_PARTS_OF_MPI = ("waiting", "transfer")


def describe_run(
    run: AlignedRun, groups: Sequence[Group], matched: float, alignment: Alignment, scaling: Scaling | None
) -> dict[str, Any]:
    """Return an entry of `runs`. `matched` is the share of the run's useful time in shared call paths."""
    base = groups[0]
    group = next(group for group in groups if run in group.runs)
    is_change_known = run is base.runs[0] or not (run.cut_off or base.is_cut_off)
    efficiency = dict(run.source.efficiency)
    if scaling:
        efficiency |= scaling.efficiencies(group, Group([run], run.name))
    return {
        "name": run.name,
        "group": group.name,
        **_resources(run.resources),
        "seconds": run.window,
        "change": run.window / base.window - 1 if is_change_known else None,
        "matched": matched,
        "efficiency": _published(efficiency),
        "roles": [_describe_role(run, role, alignment) for role in np.flatnonzero(run.sizes).tolist()],
        "cut_off": run.cut_off,
    }


def _describe_role(run: AlignedRun, role: int, alignment: Alignment) -> dict[str, Any]:
    size = int(run.sizes[role])
    return {
        "role": alignment.roles[role],
        "size": size,
        "clusters": run.clusters[role],
        "useful_seconds": float(run.seconds[role, alignment.tree.useful].sum() / size),
        "mpi_seconds": float(run.seconds[role, alignment.tree.mpi].sum() / size),
    }


def describe_group(
    group: Group, groups: Sequence[Group], findings: Sequence[Finding], scaling: Scaling | None
) -> dict[str, Any]:
    """Return an entry of `groups`."""
    base = groups[0]
    efficiency: dict[str, float | None] = dict(group.efficiency)
    if scaling:
        efficiency |= scaling.efficiencies(group, group)
    entry: dict[str, Any] = {
        "name": group.name,
        "runs": [run.name for run in group.runs],
        **_resources(group.resources),
        "seconds": group.window,
        "deviation": float(group.each("window").std(ddof=1)) if len(group.runs) > 1 else None,
        "change": 0.0 if group is base else None,
        "interval": None,
        "detectable": None,
        "unexplained": None,
        "efficiency": _published(efficiency),
        "breakdown": _breakdown(group, groups),
    }
    explained = sum(added_seconds(finding) for finding in findings if finding["run"] == group.name)
    if group is not base and not (group.is_cut_off or base.is_cut_off):
        entry["change"] = group.window / base.window - 1
        difference = window_difference(base, group)
        if difference:
            entry["interval"] = difference.interval
            entry["detectable"] = difference.detectable
        if not scaling:
            entry["unexplained"] = group.window - base.window - explained
    if scaling and scaling.mode and group is scaling.largest:
        entry["unexplained"] = scaling.lost_in_all - explained
    return entry


def _published(efficiency: Mapping[str, Any]) -> dict[str, Any]:
    return {key: efficiency[key] for key in EFFICIENCIES if key in efficiency}


def _resources(resources: Resources) -> dict[str, float]:
    return {"ranks": resources.ranks, "threads": resources.threads, "gpus": resources.gpus}


def _breakdown(group: Group, groups: Sequence[Group]) -> dict[str, float] | None:
    """Return a group's mean breakdown, in parts that mean the same in all runs, if all runs have one."""
    all_runs: list[AlignedRun] = []
    for other in groups:
        all_runs += other.runs
    if not all(run.source.breakdown for run in all_runs):
        return None
    is_mpi_divided = all(run.source.is_replayed for run in all_runs)
    parts: dict[str, float] = {}
    for run in group.runs:
        for name, seconds in run.source.breakdown.items():
            part = "mpi" if name in _PARTS_OF_MPI and not is_mpi_divided else name
            parts[part] = parts.get(part, 0.0) + seconds / len(group.runs)
    return parts
