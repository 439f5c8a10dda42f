"""From the ranks' logs to the timeline and the iterations."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from scorep_sigclust.analyses.iterations.choice import find_loop, named_loop
from scorep_sigclust.analyses.iterations.cutting import PAUSED, WAITING, WHOLE, Cutter, Sums
from scorep_sigclust.analyses.iterations.findings import ChangeFindings
from scorep_sigclust.analyses.iterations.kinds import group_iterations
from scorep_sigclust.analyses.iterations.log import Logs
from scorep_sigclust.analyses.iterations.loop import Loop
from scorep_sigclust.analyses.iterations.product import Course, Iterations, OtherLoop, Timeline
from scorep_sigclust.analyses.iterations.sample import PathRoles
from scorep_sigclust.analyses.iterations.uses import IO, MPI, USEFUL
from scorep_sigclust.model.arrays import Floats, Ints, sums_by
from scorep_sigclust.model.latency import LatencyUnit
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.waiting import Waiting
from scorep_sigclust.plugin import Context

MOST_LATENCY_RANKS = 256  # per cluster


def analyse(result: Result, context: Context) -> Timeline | None:
    logs: Logs = result.run.collected.pop("time-log")  # its files end with the job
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
    shares = sums.over_time[:, : cutter.used_bins] / (cutter.width * sums.logged.clip(1)[:, None, None])
    useful, mpi, waits = shares[..., USEFUL], shares[..., MPI], shares[..., WAITING]
    waits = np.minimum(waits, 1 - useful)  # a polling loop's waiting may be the program's own time
    bands = np.stack([useful, waits, (mpi - waits).clip(0), shares[..., IO].clip(0)], axis=-1)
    least_ranks = 1 if region else min(sums.logged.sum(), is_whole.sum()) / 2
    return Timeline(
        (cutter.start - logs.first_tick) / logs.ticks_per_second,
        cutter.width * cutter.used_bins / logs.ticks_per_second,
        {cluster: bands[group] for group, cluster in enumerate(cutter.clusters) if sums.logged[group]},
        waiting is not None,
        cutter.clock_shifts,
        _iterations(result, loop, cutter, sums) if loop and sums.looping.sum() >= least_ranks else None,
    )


def _iterations(result: Result, loop: Loop, cutter: Cutter, sums: Sums) -> Iterations:
    tick, ranks, tree = 1 / cutter.ticks_per_second, int(sums.looping.sum()), result.run.tree
    groups = [group for group in range(len(cutter.clusters)) if sums.looping[group]]

    lengths = sums.by_group[..., WHOLE] + sums.by_group[..., PAUSED]

    def edges_of(own: list[int] | slice) -> Floats:
        ticks = np.cumsum([sums.starts[own].sum(), *lengths[own].sum(axis=0)])
        edges: Floats = ticks * tick / sums.looping[own].sum()
        return edges

    latency_unit = result.products.find(LatencyUnit)
    unit = latency_unit.name if latency_unit else ""
    counts = _latency_counts(result, cutter, {group: edges_of([group]) for group in groups}) if unit else None

    def course(own: list[int] | slice) -> Course:
        means = sums.by_group[own].sum(axis=0) / sums.looping[own].sum()
        most = sums.most_useful[own].max(axis=0)
        times = means * tick / loop.widths[:, None]
        latency = None
        if counts is not None:
            occupancy, requests = counts[own].sum(axis=0)
            latency = np.divide(occupancy, requests, np.full(loop.bins, np.nan), where=requests >= 1)
        balance = np.divide(means[:, USEFUL], most, np.ones(loop.bins), where=most > 0)
        waiting = times[:, WAITING] if cutter.waiting else None
        io = times[:, IO].clip(0) if tree.io.any() else None
        return Course(times[:, WHOLE], times[:, USEFUL], times[:, MPI], balance, waiting, latency, io)

    overall = course(slice(None))
    by_path = sums.by_column[:, : len(cutter.uses.paths)] * tick / ranks / loop.widths[:, None]
    findings = ChangeFindings(
        loop,
        dict(zip(cutter.uses.paths.tolist(), by_path.T, strict=True)),
        int(ranks),
        _in_focus(result, edges_of(slice(None))),
        tree,
        cutter.first_tick,
        cutter.ticks_per_second,
        cutter.clock_shifts,
    )
    return Iterations(
        loop,
        tree.path(loop.path),
        tree.name(loop.path),
        ranks,
        edges_of(slice(None)),
        overall,
        {cutter.clusters[group]: course([group]) for group in groups},
        group_iterations(overall.seconds, by_path, cutter.uses.paths, tree),
        unit,
        findings.of(sums.changes),
        [
            OtherLoop(other.count, other.path, (other.start - cutter.first_tick) * tick, other.ticks * tick)
            for other in loop.others
        ],
    )


def _in_focus(result: Result, edges: Floats) -> Floats:
    """The share of each bin that lies in the span of the focus."""
    focus, lengths = result.run.focus, np.diff(edges)
    inside = np.diff(edges.clip(focus.start, focus.end)) if focus and not focus.region else lengths
    shares: Floats = np.divide(inside, lengths, out=np.ones(len(lengths)), where=lengths > 0)
    return shares


def _latency_counts(result: Result, cutter: Cutter, edges: dict[int, Floats]) -> Floats:
    """Occupancy and requests as [groups, 2, bins]. A row's counts are spread evenly over its time."""
    run, loop = result.run, cutter.loop
    assert loop
    counts, weights = np.zeros((cutter.group_count, 2, loop.bins)), np.zeros(run.rank_count)
    for group in edges:
        ranks = result.clusters[cutter.clusters[group]].ranks
        sample = ranks[:: -(-len(ranks) // MOST_LATENCY_RANKS)]
        weights[sample] = len(ranks) / len(sample)
    for rows in run.latency_timeline(weights > 0):
        owners = run.system.location_ranks[rows["location"]]
        for group in np.unique(cutter.groups[owners]).tolist():
            own, times = rows[cutter.groups[owners] == group], edges[group]
            weight = weights[run.system.location_ranks[own["location"][0]]]
            shifts = cutter.clock_shifts[run.system.location_ranks[own["location"]]]
            for side, name in enumerate(("occupancy", "requests")):
                reached = _reached(own["start"] + shifts, own["end"] + shifts, own[name], times)
                counts[group, side] += weight * np.diff(reached)
    return counts


def _reached(starts: Floats, ends: Floats, amounts: Floats, times: Floats) -> Floats:
    """How much of the amounts lies before each of the ascending times."""
    first, past = times.searchsorted(starts, "right"), times.searchsorted(ends, "left")
    rates = np.where(past > first, amounts / (ends - starts).clip(1e-12), 0)

    def up_to(places: Ints, values: Floats) -> Floats:
        return np.cumsum(sums_by(places, values, len(times) + 1))[:-1]

    def under_way(values: Floats) -> Floats:
        during: Floats = up_to(first, values) - up_to(past, values)
        return during

    reached: Floats = up_to(past, amounts) + times * under_way(rates) - under_way(rates * starts)
    return reached
