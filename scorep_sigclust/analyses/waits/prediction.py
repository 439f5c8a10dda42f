"""Answers `--what-if`: how long the changed run takes, and what limits it then.

The limits are found by probing. The same replay also runs the changed run with one part a little faster: a
function, the network or a cluster. The gain shows that part's share of the new critical path.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.arrays import Mask
from scorep_sigclust.model.blame import Blame
from scorep_sigclust.model.breakdown import break_down
from scorep_sigclust.model.budget import mpi_paths, time_budget
from scorep_sigclust.model.changes import Change, Evened, Predictor, Scaled, Without
from scorep_sigclust.model.functions import function_name, function_paths, function_sums
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.totals import Totals
from scorep_sigclust.model.what_if import WhatIf
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import name_ranks, percent, seconds

# All of these are chosen.
MOST_CHANGES = 12
MOST_PROBED_FUNCTIONS = 12
MOST_PROBED_CLUSTERS = 12
PROBE = 1e-3  # a part that gets this much faster leaves the critical path where it is
MOST_NAMED = 3  # limits in the line
LEAST_NAMED = 0.05  # of the critical path: a smaller limit is not in the line

ASSUMPTION = "this assumes the same messages in the same order, and the same transfer times"


@dataclass(frozen=True, eq=False)
class _Probe:
    """A part of the run that may limit it."""

    name: str
    entry: dict[str, Any]  # what clusters.json says the part is
    change: Scaled


@dataclass(frozen=True, eq=False)
class _Limit:
    probe: _Probe
    share: float  # of the changed run's critical path


def predict(result: Result, typed: Sequence[WhatIf]) -> Summary:
    """Return the lines and the `what_if` block for the changes that the user has typed."""
    run = result.run
    if run.kind != "trace":
        raise UsageError(f"--what-if: {run.path} is a profile, which cannot be replayed; give the trace")
    changes = _changes(typed, run)
    block: dict[str, Any] = {"changes": list(map(str, typed)), "seconds": None, "saving": None}
    predictor = result.products.find(Predictor)
    reason = _why_unknown(run, predictor)
    if reason:
        return Summary({"What if": f"not known: {reason}"}, {"what_if": block | {"reason": reason}})
    if predictor:
        window = predictor.window
        length, limits = _replayed(predictor, changes, _probes(result, changes))
    else:  # no rank or thread ever meets another
        breakdown = break_down(run)
        window = breakdown.window
        length = window - Totals(run, breakdown).without_waiting(changes)
        limits = []
    block["seconds"] = length
    block["saving"] = window - length
    block["limits"] = [limit.probe.entry | {"share": limit.share} for limit in limits]
    lines = {"What if": f"{' and '.join(block['changes'])}: {_outcome(window, length)}; {ASSUMPTION}"}
    limit_line = _limit_line(limits)
    if limit_line:
        lines["Limit then"] = limit_line
    return Summary(lines, {"what_if": block})


def _why_unknown(run: Run, predictor: Predictor | None) -> str:
    if predictor:
        return predictor.doubt
    if run.estimate or run.incomplete:
        return "not all ranks were recorded in full"
    return "the times of this expanded trace are too coarse" if run.time_error else ""


def _changes(typed: Sequence[WhatIf], run: Run) -> list[Change]:
    """Return the changes for the replay. Refuse those that make no sense, alone or together."""
    if len(typed) > MOST_CHANGES:
        raise UsageError(f"--what-if: {len(typed)} changes are past the limit of {MOST_CHANGES}")
    changes = {one: one.change(run) for one in typed}
    for one in typed:
        if one.factor is None and _is_one_location(one.ranks, run):
            raise UsageError(
                f"--what-if: {one} shares work within a single rank, which changes nothing; "
                f"name all the ranks that share it, or write {one.region}=even"
            )
    for (one, first), (other, second) in combinations(changes.items(), 2):
        if (one.region, one.ranks) == (other.region, other.ranks) and None not in (one.factor, other.factor):
            raise UsageError(f"--what-if: {one} and {other} contradict each other; try them one at a time")
        if _clash(first, second, run) or _clash(second, first, run):
            raise UsageError(
                f"--what-if: {one} and {other} change the same work, and one of them evens it out; "
                "give them different regions or ranks"
            )
    return list(changes.values())


def _is_one_location(ranks: tuple[int, ...] | None, run: Run) -> bool:
    return ranks is not None and len(ranks) == 1 and len(run.system.locations_of(ranks[0])) == 1


def _clash(evened: Change, other: Change, run: Run) -> bool:
    """Return whether `other` changes the work that is evened out, other than alike for all who share it.

    The replay evens work out as it was recorded, so it could not apply both.
    """
    if not isinstance(evened, Evened) or isinstance(other, Without) or not (evened.paths & other.paths).any():
        return False
    everyone = np.arange(run.rank_count)
    sharers = everyone if evened.ranks is None else evened.ranks
    others = everyone if other.ranks is None else other.ranks
    changed = np.isin(sharers, others)
    return bool(changed.any() and (isinstance(other, Evened) or not changed.all()))


def _probes(result: Result, changes: list[Change]) -> list[_Probe]:
    run = result.run
    probes = []
    for paths in _hot_functions(result):
        full_name = run.tree.regions[int(paths.argmax())].name
        probes.append(_Probe(function_name(run, paths), {"function": full_name}, Scaled(paths, 1 - PROBE)))
    if Without.NETWORK not in changes:
        probes.append(_Probe("transfers", {"network": True}, Scaled(mpi_paths(run), 1 - PROBE)))
    if len(result.clusters) > 1:
        useful = np.maximum.reduceat(time_budget(run).useful, run.system.first_location[:-1])
        busiest_first = sorted(result.clusters, key=lambda cluster: -useful[cluster.ranks].max())
        for cluster in busiest_first[:MOST_PROBED_CLUSTERS]:
            change = Scaled(run.tree.useful, 1 - PROBE, cluster.ranks)
            probes.append(_Probe(name_ranks(cluster.ranks.tolist()), {"cluster": cluster.id}, change))
    return probes


def _replayed(
    predictor: Predictor, changes: list[Change], probes: list[_Probe]
) -> tuple[float, list[_Limit]]:
    """Return the new window, and the parts of its critical path, the largest first."""
    probed_versions = [[*changes, probe.change] for probe in probes]
    length, *probed_lengths = predictor.predict([changes, *probed_versions])
    limits = []
    for probe, probed_length in zip(probes, probed_lengths, strict=True):
        share = round((length - probed_length) / (PROBE * length or 1), 3)
        if share > 0:
            limits.append(_Limit(probe, min(share, 1.0)))
    return length, sorted(limits, key=lambda limit: -limit.share)


def _hot_functions(result: Result) -> list[Mask]:
    """Return the paths of the functions with most time on the old critical path, or in the mean thread."""
    run = result.run
    blame = result.products[Blame]
    mean = time_budget(run).all_paths / (blame.breakdown.threads or 1)
    waited = np.zeros(len(run.tree))
    for cause in blame.causes:  # a rank that is only the second latest has no time on that path
        waited[cause.path] = cause.seconds / run.rank_count
    times = function_sums(run, (blame.critical + mean + waited) * run.tree.own_work)
    hottest = np.argsort(-times, kind="stable")[:MOST_PROBED_FUNCTIONS]
    return [function_paths(run, number) & run.tree.own_work for number in hottest if times[number]]


def _outcome(window: float, length: float) -> str:
    saving = window - length
    if abs(saving) < PROBE * window:
        return f"the window stays at {seconds(window)}"
    change = f"{seconds(abs(saving))} ({percent(abs(saving) / window)}) {'less' if saving > 0 else 'more'}"
    return f"{seconds(length)} instead of {seconds(window)}, {change}"


def _limit_line(limits: list[_Limit]) -> str:
    parts = []
    places = []
    for limit in limits:
        if limit.share < LEAST_NAMED:
            continue
        if "cluster" in limit.probe.entry:
            places.append(f"{percent(limit.share)} on {limit.probe.name}")
        else:
            parts.append(f"{limit.probe.name} {percent(limit.share)}")
    if not parts:
        return ""
    line = f"the critical path is {', '.join(parts[:MOST_NAMED])}"
    if places:
        line += f"; {', '.join(places[:MOST_NAMED])}"
    return line
