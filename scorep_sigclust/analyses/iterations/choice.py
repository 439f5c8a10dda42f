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

MOST_SAMPLES = 8

Vote = tuple[Loop, int]  # a rank's loop, and the number of ranks that it stands for


def find_loop(result: Result, logs: Logs, roles: PathRoles) -> Loop | None:
    """Return the loop that most ranks run. The representatives of the largest clusters vote for it."""
    votes: list[Vote] = []
    for sample, ranks in _samples(result, logs, roles, MOST_SAMPLES):
        if known := next((loop for loop, _ in votes if _begins_alike(sample, loop)), None):
            votes.append((known, ranks))
        elif loops := loops_of(sample):
            others = sorted(loops[1:], key=lambda loop: loop.start)
            votes.append((replace(loops[0], others=others), ranks))
    return _elected(votes, roles.tree) if votes else None


def named_loop(result: Result, logs: Logs, roles: PathRoles, region: str) -> Loop:
    """Return the loop in which each call of a region begins an iteration."""
    tree = roles.tree
    inside = region_paths(region, tree, "--loop")
    outermost = inside & ~np.append(False, inside[tree.parents[1:]])
    shown = shorten(printable(region), 60)
    votes: list[Vote] = []
    warnings = {}
    for sample, ranks in _samples(result, logs, roles, len(result.clusters)):
        if len(votes) == MOST_SAMPLES:
            break
        paths = np.unique(sample.stand_ins[outermost])
        own = paths[sample.entries[paths] > 0]
        if len(own) and (loop := _loop_of_calls(sample, own)):
            votes.append((loop, ranks))
            calls = int(sample.visits[paths].sum())
            if calls != loop.count:
                warnings[loop.count] = (
                    f"--loop: the {calls:,} calls of {shown} make {loop.count:,} iterations. Calls with no "
                    f"MPI call or OpenMP barrier between them count as one, and past {ALL_MARKED_ENTRIES:,} calls only "
                    "its busiest call path is followed"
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


def _samples(result: Result, logs: Logs, roles: PathRoles, most: int) -> Iterator[tuple[Sample, int]]:
    """Yield the representative of each of the largest clusters, and the cluster's size."""
    for cluster in sorted(result.clusters, key=lambda cluster: -len(cluster.ranks))[:most]:
        if log := logs.of_rank(cluster.representative):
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
    """Join the loops with the commonest count. Ranks with a multiple of it lend their markers."""
    counts = Counter[int]()
    for loop, ranks in votes:
        counts[loop.count] += ranks
    count = counts.most_common(1)[0][0]
    winners = [loop for loop, _ in votes if loop.count == count]
    markers = {marker.path: marker for loop in reversed(winners) for marker in loop.markers}
    for path in {marker.path for loop in winners for marker in loop.markers if marker.closes}:
        markers[path] = replace(markers[path], closes=True)
    stride = stride_of(count)
    for loop in winners:
        leader = loop.markers[0]
        is_closed = count <= ALL_MARKED_ENTRIES and any(marker.closes for marker in loop.markers)
        while not is_closed and leader.repeats * stride % stride_of(leader.repeats * count):
            stride *= 2
    fitting = [loop for loop, _ in votes if loop.count % count == 0]
    for loop in fitting:
        markers.setdefault(loop.markers[0].path, loop.markers[0])
    return replace(
        winners[0],
        path=max((loop.path for loop in winners), key=tree.depths.item),  # a filtered rank lacks the function
        markers=list(markers.values()),
        around=np.any([loop.around for loop in fitting], axis=0),
        pauses=np.all([loop.pauses for loop in fitting], axis=0),
        stride=stride,
    )
