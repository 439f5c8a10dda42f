"""Finds where the iterations of a loop begin and end, on the rank where the loop was found."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from scorep_sigclust.analyses.iterations.log import ALL_MARKED_ENTRIES
from scorep_sigclust.analyses.iterations.loop import InnerLoop, Loop, Marker
from scorep_sigclust.analyses.iterations.rounds import Rounds
from scorep_sigclust.analyses.iterations.sample import Sample
from scorep_sigclust.analyses.iterations.thresholds import (
    MAJORITY,
    MAX_END_GAPS,
    MIN_MPI_ONLY_ROUNDS,
    MIN_STEP_FUNCTION_SHARE,
    SAMPLED_GAPS,
)
from scorep_sigclust.model.arrays import Ints, Mask


def without_prologue(step: Rounds) -> Rounds:
    """Drop the first rounds if they only prepare the loop: empty ones, and the first residual of a solver.

    A first residual makes a call less often than all other rounds do. The function also made that call
    before it, or the calls add up to a whole number of the other rounds.
    """
    sample = step.sample
    if step.repeats > 1 or not MIN_MPI_ONLY_ROUNDS < step.count <= ALL_MARKED_ENTRIES:
        return step
    empty_rounds = int(step.is_empty.argmin())
    if empty_rounds and step.count - empty_rounds > MIN_MPI_ONLY_ROUNDS:
        step = Rounds(sample, step.path, skipped=empty_rounds)
    siblings = sample.children(step.holder)
    for path in siblings[sample.makes_calls[siblings] & sample.is_countable(siblings)].tolist():
        before, between = sample.entries_between(path, step.cuts)
        if len(between) != step.count - 1:
            continue
        first, *later = between
        is_outside = before or sample.entries[path] % (step.count - 1) == 0
        if is_outside and 0 < first < later[0] and len(set(later)) == 1:
            return Rounds(sample, step.path, skipped=step.skipped + 1)
    return step


def describe_loop(step: Rounds, inner: InnerLoop | None) -> Loop:
    """Return the loop of these rounds, named after the function that makes up a step if there is one."""
    sample = step.sample
    markers = _markers(step)
    loop = loop_with_markers(sample, markers, step.count)
    is_step = sample.makes_calls[step.costliest] and not sample.roles.calls[step.costliest]
    is_step &= (
        step.repeats == 1 and sample.inclusive_ticks[step.costliest] >= MIN_STEP_FUNCTION_SHARE * loop.ticks
    )
    return replace(
        loop,
        path=step.costliest if is_step else step.holder,
        markers=[with_leads(sample, marker, loop) for marker in markers],
        inner=inner,
    )


def _markers(step: Rounds) -> list[Marker]:
    """Return the callees that are entered equally often in each round. The first begins an iteration."""
    sample = step.sample
    siblings = sample.children(step.holder)
    found = [(step.start, Marker(step.path, step.repeats, step.skipped))]
    for path in siblings[(sample.entries[siblings] >= step.count) & sample.is_countable(siblings)].tolist():
        repeats, skipped = divmod(int(sample.entries[path]), step.count)
        before, between = sample.entries_between(path, step.cuts)
        is_regular = set(between) <= {repeats} and skipped <= before <= skipped + repeats
        if path != step.path and is_regular and (not skipped or sample.entries[path] <= ALL_MARKED_ENTRIES):
            found.append((int(sample.marks(path)[skipped]), Marker(path, repeats, skipped)))
    leader, *others = (marker for _, marker in sorted(found, key=lambda pair: pair[0]))
    # A rank takes the marker that it enters first, so one that also comes before the loop has to lead.
    others = [marker for marker in others if not marker.skipped]
    for place in reversed(range(len(others))):
        marker = others[place]
        if marker.repeats == 1:
            # No entry of the leader may follow it in the first round. Only marked entries show that.
            last_entry = sample.marks(leader.path)[min(leader.repeats, ALL_MARKED_ENTRIES) - 1]
            others[place] = replace(marker, closes=bool(last_entry < sample.marks(marker.path)[0]))
            break
    return [leader, *others]


def loop_with_markers(sample: Sample, markers: list[Marker], count: int) -> Loop:
    """Return the loop that begins with the first marker."""
    roles = sample.roles
    leader = markers[0]
    holder = _holder(sample, markers, count)
    around = np.zeros(len(sample.tree), bool)
    around[roles.lineage(holder)] = True
    cuts = sample.marks(leader.path)[leader.skipped : ALL_MARKED_ENTRIES : leader.repeats]
    pauses = ~roles.inside(holder) | roles.unrecorded
    pauses |= _repeated_setup(sample, holder, leader, cuts)
    rows = slice(int(cuts[0]), _end(sample, around, pauses, leader))
    ticks = int(sample.row_ticks[rows][~pauses[sample.row_paths[rows]]].sum())
    pauses = pauses[sample.stand_ins]
    return Loop(count, leader.path, markers, around, pauses, int(sample.clock[cuts[0]]), ticks)


def _holder(sample: Sample, markers: list[Marker], count: int) -> int:
    """Return the innermost caller of all markers that runs several iterations in a visit."""
    callers = [set(sample.roles.lineage(marker.path)[1:]) for marker in markers]
    entries = np.minimum(sample.entries, sample.visits)
    return max((path for path in set.intersection(*callers) if 2 * entries[path] <= count), default=0)


def _repeated_setup(sample: Sample, holder: int, leader: Marker, cuts: Ints) -> Mask:
    """Return what the program calls before the loop, and once more after a first round that warms up."""
    setup = np.zeros(len(sample.tree), bool)
    siblings = np.setdiff1d(sample.children(holder), sample.roles.lineage(leader.path))
    if len(cuts) > 2:
        for path in siblings[sample.first[siblings] < cuts[0]].tolist():
            _, between = sample.entries_between(path, cuts)
            if len(between) > 1 and between[0] and not any(between[1:]):
                setup[sample.roles.subtree(path)] = True
    return setup


def _end(sample: Sample, around: Mask, pauses: Mask, marker: Marker) -> int:
    """Return the row up to which the paths of the loop go on, like find_end() in cutting.c."""
    marks = sample.marks(marker.path)
    in_loop = np.zeros(len(sample.tree), bool)
    in_loop[sample.row_paths[marks[marker.skipped] : marks[-1] + 1]] = True
    later = sample.row_paths[marks[-1] :]
    foreign = np.flatnonzero(~around[later] & (pauses | ~in_loop)[later])
    own = np.flatnonzero(~around[later[: foreign.min(initial=len(later))]])
    return int(marks[-1] + own.max(initial=0) + 1)


def _after_extra_calls(sample: Sample, cuts: Ints) -> list[int]:
    """Return a few cuts that follow another call than most do, such as that of a report between two steps."""
    call_rows = np.flatnonzero(sample.roles.calls[sample.row_paths])
    if not len(call_rows):
        return []
    latest = sample.row_paths[call_rows[(call_rows.searchsorted(cuts) - 1).clip(0)]]
    is_extra = latest != np.bincount(latest).argmax()
    extras: list[int] = cuts[is_extra][:SAMPLED_GAPS].tolist()
    return extras if is_extra.mean() < MAJORITY else []


def with_leads(sample: Sample, marker: Marker, loop: Loop) -> Marker:
    """Return the marker with the shares of the time between two iterations that go to the later one.

    A call that comes between some iterations shows those shares, or else the first and the last one do.
    """
    caller = int(sample.tree.parents[marker.path])
    all_cuts = sample.marks(marker.path)[marker.skipped : ALL_MARKED_ENTRIES : marker.repeats]
    cuts = all_cuts[: SAMPLED_GAPS + 1].tolist()
    if len(cuts) < 2:
        return marker

    def time_from(row: int, direction: int, path: int) -> int:
        """Add up a path's own time from a row on, until a call or the loop's next cut."""
        ticks = 0
        while 0 <= row < sample.row_count and not sample.roles.calls[sample.row_paths[row]]:
            if row in cuts and (ticks or direction < 0):
                break
            if sample.row_paths[row] == path:
                ticks += int(sample.row_ticks[row])
            row += direction
        return ticks

    def usual_gap(path: int) -> float:
        """Return a path's usual own time before a cut."""
        return max(float(np.median([time_from(cut - 1, -1, path) for cut in cuts[1:]])), 1.0)

    own_lead = 0.0
    if usual_gap(marker.path) > 1:
        own_lead = min(time_from(cuts[0], 1, marker.path) / usual_gap(marker.path), 1.0)
    extras = _after_extra_calls(sample, all_cuts[1:])
    if extras:
        head = float(np.median([time_from(cut - 1, -1, caller) for cut in extras]))
        return replace(marker, own_lead=own_lead, caller_lead=min(head / usual_gap(caller), 1.0))
    head = min(time_from(cuts[0] - 1, -1, caller) / usual_gap(caller), 1.0)
    tail = min(time_from(_end(sample, loop.around, loop.pauses, marker), 1, caller) / usual_gap(caller), 1.0)
    # With enough time at both ends, one of them is set-up. Work more often comes before its calls.
    caller_lead = 1.0 if head + tail > MAX_END_GAPS or not tail else head / (head + tail)
    return replace(marker, own_lead=own_lead, caller_lead=caller_lead)
