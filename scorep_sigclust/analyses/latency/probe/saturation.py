"""Finds call paths during which the program itself drives the probe's latency well above idle."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from scorep_sigclust.analyses.latency import thresholds
from scorep_sigclust.analyses.latency.counters.recognition import PairMatch
from scorep_sigclust.analyses.latency.estimates.counts import SlabCounts, counted_paths, ratio
from scorep_sigclust.analyses.latency.estimates.entries import Entry, heaviest, number, path_entry
from scorep_sigclust.analyses.latency.probe.stretches import Stretch
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.run import Run
from scorep_sigclust.text import name_ranks, percent


def saturation_findings(
    run: Run, match: PairMatch, disturbed: Sequence[Stretch], left_out: Collection[int]
) -> Iterator[Entry]:
    """Yield a finding for each saturated path.

    What the `disturbed` stretches added is taken off, and the ranks `left_out` are not judged.
    """
    counted = counted_paths(run, match.counters)
    idle = _idle_latencies(run, match, counted)
    idle[list(left_out)] = np.nan
    paths = _costly_paths(run, counted)
    if not len(paths):
        return
    occupancy, loads, distinct_loads, shares = _in_window(run, match, paths)
    columns = {path: column for column, path in enumerate(paths.tolist())}
    for stretch in disturbed:
        for path in stretch.excess.keys() & columns.keys():
            occupancy[stretch.rank, columns[path]] -= stretch.excess[path]

    judged = (distinct_loads >= thresholds.MIN_SATURATION_LOADS) & (shares >= thresholds.MIN_SATURATION_SHARE)
    judged &= np.isfinite(idle)[:, None]
    raised = judged & (ratio(occupancy, loads) >= thresholds.MIN_SATURATION_RISE * idle[:, None])
    # What only a minority of its ranks shows comes from their nodes, and not from the path.
    for column in np.flatnonzero(2 * raised.sum(0) > judged.sum(0)):
        ranks = np.flatnonzero(raised[:, column])
        latency = float(occupancy[ranks, column].sum() / loads[ranks, column].sum())
        share = float(shares[ranks, column].mean())
        yield _finding(run, int(paths[column]), ranks, latency, float(idle[ranks].mean()), share)


def _idle_latencies(run: Run, match: PairMatch, paths: Ints) -> Floats:
    """Return each rank's lowest latency in any path. MPI_Init counts too, since no rank works yet in it."""
    idle = np.full(run.rank_count, np.inf)
    for slab in run.profile.slabs():
        counts = SlabCounts(run, slab, paths)
        occupancy = counts.by_location(match.occupancy)
        loads = counts.by_location(match.requests)
        latencies = np.where(loads >= thresholds.MIN_REQUESTS, ratio(occupancy, loads, np.inf), np.inf)
        lowest = latencies.min(1, initial=np.inf)
        idle[slab.ranks.start : slab.ranks.stop] = np.minimum.reduceat(lowest, slab.first_rows)
    return idle


def _costly_paths(run: Run, counted: Ints) -> Ints:
    """Return the useful paths that take a large enough share of some rank's time."""
    greatest = np.zeros(len(run.tree))
    for slab in run.window.slabs():
        time = np.add.reduceat(slab.values("time"), slab.first_rows)
        greatest = np.maximum(greatest, ratio(time, time.sum(1, keepdims=True), 0).max(0))
    is_costly = run.tree.useful & (greatest >= thresholds.MIN_SATURATION_SHARE)
    costly = np.where(is_costly, greatest, 0)[counted]
    return np.sort(counted[heaviest(costly, thresholds.MAX_PATHS)])


def _in_window(run: Run, match: PairMatch, paths: Ints) -> Floats:
    """Return the probe's nanoseconds, loads, distinct loads and the share of time, as [4, ranks, paths].

    The threads of a rank record the same loads, so only those of its busiest thread are distinct.
    """
    values = np.zeros((4, run.rank_count, len(paths)))
    for slab in run.window.slabs():
        counts = SlabCounts(run, slab, paths)
        pair = counts.pair(match)
        time = counts.of_ranks(slab.values("time"))
        shares = ratio(time[:, paths], time.sum(1, keepdims=True), 0)
        distinct_loads = np.maximum.reduceat(counts.by_location(match.requests), slab.first_rows)
        distinct_loads[pair.left_out] = 0
        values[:, slab.ranks.start : slab.ranks.stop] = pair.occupancy, pair.requests, distinct_loads, shares
    return values


def _finding(run: Run, path: int, ranks: Ints, latency: float, idle: float, share: float) -> Entry:
    entry = path_entry(run.tree, path)
    return {
        "kind": "memory-saturation",
        "ranks": ranks.tolist(),
        **entry,
        "factor": number(latency / idle, 4),
        "ns": number(latency, 4),
        "idle_ns": number(idle, 4),
        "share": number(share, 4),
        "seconds": 0.0,  # the probe cannot tell what the ranks lose
        "text": (
            f"Memory saturation in {run.tree.name(int(path))}, {percent(share)} of the time of "
            f"{name_ranks(ranks.tolist())}: the probe reads {latency:.0f} ns there, "
            f"{latency / idle:.2f} times the idle {idle:.0f} ns. More ranks per node will gain little in it."
        ),
    }
