"""Chooses the run's main loop from the loops of a few ranks, or takes the one that --loop names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scorep_sigclust.analyses.iterations.log import ALL_MARKED_ENTRIES, Logs, stride_of
from scorep_sigclust.analyses.iterations.loop import Loop, Marker
from scorep_sigclust.analyses.iterations.markers import loop_with_markers, with_leads
from scorep_sigclust.analyses.iterations.sample import PathRoles, Sample
from scorep_sigclust.analyses.iterations.search import loops_of
from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.focus import region_paths
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.text import printable, shorten

MAX_SAMPLES = 8

Vote = tuple[Loop, int]  # a rank's loop, and the number of ranks that it stands for


def find_loop(result: Result, logs: Logs, roles: PathRoles) -> Loop | None:
    """Return the loop that most ranks run. The representatives of the largest clusters vote for it."""
    votes: list[Vote] = []
    for sample, ranks in _samples(result, logs, roles, MAX_SAMPLES):
        loop = _loop_of_rank(sample, votes)
        if loop:
            votes.append((loop, ranks))
    return _elected(votes, roles.tree) if votes else None


def _loop_of_rank(sample: Sample, votes: list[Vote]) -> Loop | None:
    """Return a rank's longest loop. The search is skipped if it runs the loop of an earlier vote."""
    for known, _ in votes:
        if _begins_alike(sample, known):
            return known
    loops = loops_of(sample)
    if not loops:
        return None
    return replace(loops[0], others=sorted(loops[1:], key=lambda loop: loop.start))


def named_loop(result: Result, logs: Logs, roles: PathRoles, region: str) -> Loop:
    """Return the loop in which each call of a region begins an iteration."""
    tree = roles.tree
    inside = region_paths(region, tree, "--loop")
    outermost = inside & ~np.append(False, inside[tree.parents[1:]])
    shown = shorten(printable(region), 60)
    votes: list[Vote] = []
    warnings = {}
    for sample, ranks in _samples(result, logs, roles, len(result.clusters)):
        if len(votes) == MAX_SAMPLES:
            break
        paths = np.unique(sample.stand_ins[outermost])
        loop = _loop_of_calls(sample, paths[sample.entries[paths] > 0])
        if not loop:
            continue
        votes.append((loop, ranks))
        calls = int(sample.visits[paths].sum())
        if calls != loop.count:
            warnings[loop.count] = (
                f"--loop: the {calls:,} calls of {shown} make {loop.count:,} iterations. Calls with no MPI "
                f"call or OpenMP barrier between them count as one, and past {ALL_MARKED_ENTRIES:,} calls "
                "only its busiest call path is followed"
            )
    if not votes:
        raise UsageError(
            f"--loop: no rank's main thread calls {shown} twice with an MPI call or OpenMP barrier in between"
        )
    loop = _elected(votes, tree)
    if loop.count in warnings:
        result.warnings.append(warnings[loop.count])
    return loop


def _loop_of_calls(sample: Sample, paths: Ints) -> Loop | None:
    """Return the loop of all entries of some paths."""
    if not len(paths):
        return None
    if sample.entries[paths].max() > ALL_MARKED_ENTRIES:
        paths = paths[[sample.entries[paths].argmax()]]
    paths = paths[sample.first[paths].argsort()]
    count = int(sample.entries[paths].sum())
    if count < 2:
        return None
    markers = [Marker(path) for path in paths.tolist()]
    loop = loop_with_markers(sample, markers, count)
    markers = [replace(with_leads(sample, marker, loop), caller_lead=0.0) for marker in markers]
    busiest = int(paths[sample.entries[paths].argmax()])
    pauses = ~sample.roles.inside(int(np.flatnonzero(loop.around).max())) | sample.roles.unrecorded
    return replace(loop, path=busiest, markers=markers, pauses=pauses, is_named=True)


def _samples(result: Result, logs: Logs, roles: PathRoles, limit: int) -> Iterator[tuple[Sample, int]]:
    """Yield the representative of each of the largest clusters, and the cluster's size."""
    for cluster in sorted(result.clusters, key=lambda cluster: -len(cluster.ranks))[:limit]:
        log = logs.of_rank(cluster.representative)
        if log:
            visits = _visits(result.run, cluster.representative, log.location)
            yield Sample(roles, log, visits), len(cluster.ranks)


def _visits(run: Run, rank: int, location: int) -> Ints:
    slab = next(slab for slab in run.profile.slabs() if rank in slab.ranks)
    visits: Ints = slab.values("visits")[location - slab.locations.start].astype(np.int64)
    return visits


def _begins_alike(sample: Sample, loop: Loop) -> bool:
    """Say whether a rank runs a known loop, so that it need not be searched."""
    leader = loop.markers[0]
    entries = sample.entries[leader.path] - leader.skipped
    siblings = sample.children(int(sample.tree.parents[leader.path]))
    earlier = siblings[sample.first[siblings] < sample.first[leader.path]]
    return entries > 0 and entries % loop.count == 0 and not (sample.entries[earlier] % loop.count == 0).any()


def _elected(votes: list[Vote], tree: CallTree) -> Loop:
    """Join the loops with the commonest count. A loop with a multiple of it adds its first marker."""
    counts = Counter[int]()
    for loop, ranks in votes:
        counts[loop.count] += ranks
    count = counts.most_common(1)[0][0]
    winners = [loop for loop, _ in votes if loop.count == count]
    fitting = [loop for loop, _ in votes if loop.count % count == 0]
    markers = _joined_markers(winners)
    for loop in fitting:
        markers.setdefault(loop.markers[0].path, loop.markers[0])
    return replace(
        winners[0],
        path=max((loop.path for loop in winners), key=tree.depths.item),  # a filtered rank lacks the function
        markers=list(markers.values()),
        around=np.any([loop.around for loop in fitting], axis=0),
        pauses=np.all([loop.pauses for loop in fitting], axis=0),
        stride=_stride(winners, count),
    )


def _joined_markers(loops: list[Loop]) -> dict[int, Marker]:
    """Return the markers of all loops by path. The earliest loop's marker wins, and closes if any does."""
    markers: dict[int, Marker] = {}
    for loop in reversed(loops):
        for marker in loop.markers:
            closed_before = marker.path in markers and markers[marker.path].closes
            markers[marker.path] = replace(marker, closes=marker.closes or closed_before)
    return markers


def _stride(loops: list[Loop], count: int) -> int:
    """Return the fewest iterations per bin with which every bin begins at a marked entry."""
    stride = stride_of(count)
    for loop in loops:
        if count <= ALL_MARKED_ENTRIES and any(marker.closes for marker in loop.markers):
            continue  # the marks of the closing path show every iteration
        repeats = loop.markers[0].repeats
        while repeats * stride % stride_of(repeats * count):
            stride *= 2
    return stride
