"""Turns the ranks' time logs into the timeline and the iterations.

1. While the trace is read, `log.py` notes for each rank which call paths took its time, in order.
2. `choice.py` finds the main loop in the logs of a few ranks, or takes the one that --loop names.
3. `cutting.py` cuts every log into iterations and into equal spans of time, and sums them by cluster.
4. This module divides those sums into means, and adds the kinds of iteration and the findings.

A bin is one iteration, or several in a row if the loop has very many.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from scorep_sigclust.analyses.iterations.choice import find_loop, named_loop
from scorep_sigclust.analyses.iterations.cutting import PAUSED, WAITING, WHOLE, Cutter, Sums
from scorep_sigclust.analyses.iterations.findings import ChangeFindings
from scorep_sigclust.analyses.iterations.kinds import group_iterations
from scorep_sigclust.analyses.iterations.log import Logs
from scorep_sigclust.analyses.iterations.loop import Loop
from scorep_sigclust.analyses.iterations.product import BinValues, Iterations, OtherLoop, Timeline
from scorep_sigclust.analyses.iterations.sample import PathRoles
from scorep_sigclust.analyses.iterations.thresholds import MAJORITY
from scorep_sigclust.analyses.iterations.uses import IO, MPI, USEFUL
from scorep_sigclust.model.arrays import Floats, Ints, sums_by
from scorep_sigclust.model.latency import LatencyUnit
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.waiting import Waiting
from scorep_sigclust.plugin import Context

MAX_LATENCY_RANKS = 256  # per cluster


def analyse(result: Result, context: Context) -> Timeline | None:
    """Return the timeline, with the iterations if there is a loop. Return None if no time was logged."""
    logs: Logs = result.run.collected["time-log"]
    is_whole = np.ones(result.run.rank_count, bool)
    if result.run.estimate and result.run.estimate.recorded:  # the logs are of what was measured
        is_whole[result.run.estimate.ranks] = False
        result = replace(result, run=result.run.estimate.recorded)
    if not logs.blocks or logs.last_tick == logs.first_tick:
        return None
    waiting = result.products.find(Waiting)
    if waiting and waiting.clock_shifts.any():
        logs = logs.shifted(waiting.clock_shifts, result.run.duration)
    roles = PathRoles(result.run)
    region = context.settings["loop"]
    loop = named_loop(result, logs, roles, region) if region else find_loop(result, logs, roles)
    cutter = Cutter(result, logs, roles, loop, waiting, is_whole)
    sums = cutter.add_up(logs, context)
    min_ranks = 1 if region else MAJORITY * min(sums.logged.sum(), is_whole.sum())
    iterations = None
    if loop and sums.looping.sum() >= min_ranks:
        iterations = _iterations(result, loop, cutter, sums)
    return Timeline(
        start=(cutter.start - logs.first_tick) / logs.ticks_per_second,
        seconds=cutter.width * cutter.used_bins / logs.ticks_per_second,
        shares=_shares_by_cluster(cutter, sums),
        has_waits=waiting is not None,
        clock_shifts=cutter.clock_shifts,
        iterations=iterations,
    )


def _shares_by_cluster(cutter: Cutter, sums: Sums) -> dict[int, Floats]:
    """Return each cluster's shares of computation, waiting, other MPI and I/O in each span of time."""
    shares = sums.over_time[:, : cutter.used_bins] / (cutter.width * sums.logged.clip(1)[:, None, None])
    useful = shares[..., USEFUL]
    waits = np.minimum(shares[..., WAITING], 1 - useful)  # waiting in a polling loop may count as useful too
    other_mpi = (shares[..., MPI] - waits).clip(0)
    bands = np.stack([useful, waits, other_mpi, shares[..., IO].clip(0)], axis=-1)
    return {cluster: bands[group] for group, cluster in enumerate(cutter.clusters) if sums.logged[group]}


def _iterations(result: Result, loop: Loop, cutter: Cutter, sums: Sums) -> Iterations:
    """Describe the loop from the sums of the ranks that run it."""
    tree = result.run.tree
    tick = 1 / cutter.ticks_per_second
    ranks = int(sums.looping.sum())
    groups = [group for group in range(len(cutter.clusters)) if sums.looping[group]]
    all_groups = slice(None)
    edges = _edges(sums, all_groups, tick)

    latency_unit = result.products.find(LatencyUnit)
    latency_counts = None
    if latency_unit:
        latency_counts = _latency_counts(
            result, cutter, {group: _edges(sums, [group], tick) for group in groups}
        )

    def values_of(chosen: list[int] | slice) -> BinValues:
        means = sums.by_group[chosen].sum(axis=0) / sums.looping[chosen].sum()
        max_useful = sums.max_useful[chosen].max(axis=0)
        times = means * tick / loop.widths[:, None]
        latency = None
        if latency_counts is not None:
            occupancy, requests = latency_counts[chosen].sum(axis=0)
            latency = np.divide(occupancy, requests, np.full(loop.bins, np.nan), where=requests >= 1)
        return BinValues(
            seconds=times[:, WHOLE],
            useful=times[:, USEFUL],
            mpi=times[:, MPI],
            load_balance=np.divide(means[:, USEFUL], max_useful, np.ones(loop.bins), where=max_useful > 0),
            waiting=times[:, WAITING] if cutter.waiting else None,
            latency=latency,
            io=times[:, IO].clip(0) if tree.io.any() else None,
        )

    overall = values_of(all_groups)
    by_path = sums.by_column[:, : len(cutter.uses.paths)] * tick / ranks / loop.widths[:, None]
    findings = ChangeFindings(
        loop,
        dict(zip(cutter.uses.paths.tolist(), by_path.T, strict=True)),
        ranks,
        _in_focus(result, edges),
        tree,
        cutter.first_tick,
        cutter.ticks_per_second,
        cutter.clock_shifts,
    )
    others = [
        OtherLoop(other.count, other.path, (other.start - cutter.first_tick) * tick, other.ticks * tick)
        for other in loop.others
    ]
    return Iterations(
        loop=loop,
        path=tree.path(loop.path),
        name=tree.name(loop.path),
        ranks=ranks,
        edges=edges,
        overall=overall,
        by_cluster={cutter.clusters[group]: values_of([group]) for group in groups},
        kinds=group_iterations(overall.seconds, by_path, cutter.uses.paths, tree),
        latency_unit=latency_unit.name if latency_unit else "",
        findings=findings.of(sums.changes),
        others=others,
    )


def _edges(sums: Sums, groups: list[int] | slice, tick: float) -> Floats:
    """Return the seconds at which the bins begin and end, as the mean over the ranks of these groups."""
    by_bin = sums.by_group[groups].sum(axis=0)
    ticks = np.cumsum([sums.starts[groups].sum(), *(by_bin[:, WHOLE] + by_bin[:, PAUSED])])
    edges: Floats = ticks * tick / sums.looping[groups].sum()
    return edges


def _in_focus(result: Result, edges: Floats) -> Floats:
    """Return the share of each bin that lies in the span of the focus."""
    focus = result.run.focus
    lengths = np.diff(edges)
    inside = np.diff(edges.clip(focus.start, focus.end)) if focus and not focus.region else lengths
    shares: Floats = np.divide(inside, lengths, out=np.ones(len(lengths)), where=lengths > 0)
    return shares


def _latency_counts(result: Result, cutter: Cutter, edges: dict[int, Floats]) -> Floats:
    """Return occupancy and requests as [groups, 2, bins], from a sample of each group's ranks."""
    run = result.run
    assert cutter.loop
    counts = np.zeros((cutter.group_count, 2, cutter.loop.bins))
    weights = np.zeros(run.rank_count)  # how many ranks each sampled one stands for
    for group in edges:
        ranks = result.clusters[cutter.clusters[group]].ranks
        sample = ranks[:: math.ceil(len(ranks) / MAX_LATENCY_RANKS)]
        weights[sample] = len(ranks) / len(sample)
    for rows in run.latency_timeline(weights > 0):
        owners = run.system.location_ranks[rows["location"]]
        for group in np.unique(cutter.groups[owners]).tolist():
            own = rows[cutter.groups[owners] == group]
            weight = weights[run.system.location_ranks[own["location"][0]]]
            shifts = cutter.clock_shifts[run.system.location_ranks[own["location"]]]
            for side, name in enumerate(("occupancy", "requests")):
                reached = _amounts_before(own["start"] + shifts, own["end"] + shifts, own[name], edges[group])
                counts[group, side] += weight * np.diff(reached)
    return counts


def _amounts_before(starts: Floats, ends: Floats, amounts: Floats, times: Floats) -> Floats:
    """Return how much of the amounts lies before each of the ascending times.

    Each amount is spread evenly between its start and its end.
    """
    first = times.searchsorted(starts, "right")  # the first time after each start
    past = times.searchsorted(ends, "left")  # the first time from each end on
    rates = np.where(past > first, amounts / (ends - starts).clip(1e-12), 0)

    def up_to(places: Ints, values: Floats) -> Floats:
        return np.cumsum(sums_by(places, values, len(times) + 1))[:-1]

    def under_way(values: Floats) -> Floats:
        during: Floats = up_to(first, values) - up_to(past, values)
        return during

    reached: Floats = up_to(past, amounts) + times * under_way(rates) - under_way(rates * starts)
    return reached
