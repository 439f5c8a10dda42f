"""The figures of each run and each pool, as comparison.json has them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from scorep_sigclust.comparison.findings import Finding, added_seconds
from scorep_sigclust.comparison.pools import Pool, window_difference
from scorep_sigclust.comparison.resources import Resources
from scorep_sigclust.comparison.scaling import Scaling
from scorep_sigclust.comparison.sides import Lineup, Side
from scorep_sigclust.comparison.tables import EFFICIENCIES

_PARTS_OF_MPI = ("waiting", "transfer")


def describe_run(
    side: Side, pool: Pool, base: Pool, matched: float, lineup: Lineup, scaling: Scaling | None
) -> dict[str, Any]:
    alone = Pool([side], side.name)
    is_known = side is base.sides[0] or not (side.cut_off or base.is_cut_off)
    figures = dict(side.source.efficiency)
    if scaling:
        figures |= scaling.efficiencies(pool, alone)
    return {
        "name": side.name,
        "group": pool.name,
        **_resources(side.resources),
        "seconds": side.window,
        "change": side.window / base.window - 1 if is_known else None,
        "matched": matched,
        "efficiency": {key: figures[key] for key in EFFICIENCIES if key in figures},
        "roles": [
            {
                "role": lineup.groups[group],
                "size": int(side.sizes[group]),
                "clusters": side.clusters[group],
                "useful_seconds": float(side.seconds[group, lineup.tree.useful].sum() / side.sizes[group]),
                "mpi_seconds": float(side.seconds[group, lineup.tree.mpi].sum() / side.sizes[group]),
            }
            for group in np.flatnonzero(side.sizes)
        ],
        "cut_off": side.cut_off,
    }


def describe_pools(
    pools: Sequence[Pool], findings: Sequence[Finding], scaling: Scaling | None
) -> list[dict[str, Any]]:
    base, described = pools[0], []
    for pool, breakdown in zip(pools, _breakdowns(pools), strict=True):
        figures = {**pool.efficiency, **(scaling.efficiencies(pool, pool) if scaling else {})}
        group = {
            "name": pool.name,
            "runs": [side.name for side in pool.sides],
            **_resources(pool.resources),
            "seconds": pool.window,
            "deviation": float(pool.each("window").std(ddof=1)) if len(pool.sides) > 1 else None,
            "change": 0.0 if pool is base else None,
            **dict.fromkeys(("interval", "detectable", "unexplained")),
            "efficiency": {key: figures[key] for key in EFFICIENCIES if key in figures},
            "breakdown": breakdown,
        }
        explained = sum(added_seconds(one) for one in findings if one["run"] == pool.name)
        if pool is not base and not (pool.is_cut_off or base.is_cut_off):
            group["change"] = pool.window / base.window - 1
            if difference := window_difference(base, pool):
                group |= {"interval": difference.interval, "detectable": difference.detectable}
            if not scaling:
                group["unexplained"] = pool.window - base.window - explained
        if scaling and scaling.mode and pool is scaling.last:
            group["unexplained"] = scaling.lost_in_all - explained
        described.append(group)
    return described


def _resources(resources: Resources) -> dict[str, float]:
    return {"ranks": resources.ranks, "threads": resources.threads, "gpus": resources.gpus}


def _breakdowns(pools: Sequence[Pool]) -> list[dict[str, float] | None]:
    """Return each pool's mean breakdown in parts that mean the same in all runs, if all runs have one."""
    sources = [side.source for pool in pools for side in pool.sides]
    if not all(source.breakdown for source in sources):
        return [None] * len(pools)
    is_divided = all(source.is_replayed for source in sources)
    breakdowns: list[dict[str, float] | None] = []
    for pool in pools:
        parts: dict[str, float] = {}
        for side in pool.sides:
            for name, spent in side.source.breakdown.items():
                part = "mpi" if name in _PARTS_OF_MPI and not is_divided else name
                parts[part] = parts.get(part, 0.0) + spent / len(pool.sides)
        breakdowns.append(parts)
    return breakdowns
