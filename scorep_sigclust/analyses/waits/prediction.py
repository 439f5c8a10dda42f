"""Answers `--what-if`: how long the changed run takes, and what limits it then."""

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
from scorep_sigclust.text import name_ranks, percent, seconds

MOST_CHANGES = 12
MOST_FUNCTIONS, MOST_CLUSTERS = 12, 12  # that are probed
PROBE = 1e-3  # a part that gets this much faster leaves the critical path where it is
MOST_NAMED, LEAST_NAMED = 3, 0.05  # limits in the line, and the least share of one
ASSUMPTION = "this assumes the same messages in the same order, and the same transfer times"


def predict(result: Result, typed: Sequence[WhatIf]) -> Summary:
    run, predictor = result.run, result.products.find(Predictor)
    if run.kind != "trace":
        raise UsageError(f"--what-if: {run.path} is a profile, which cannot be replayed; give the trace")
    changes = _changes(typed, run)
    block: dict[str, Any] = {"changes": list(map(str, typed)), "seconds": None, "saving": None}
    if reason := _why_unknown(run, predictor):
        return Summary({"What if": f"not known: {reason}"}, {"what_if": block | {"reason": reason}})
    if predictor:
        window, (length, limits) = predictor.window, _replayed(result, predictor, changes)
    else:  # nobody ever meets anybody
        breakdown = break_down(run)
        window, limits = breakdown.window, []
        length = window - Totals(run, breakdown).without_waiting(changes)
    block |= {"seconds": length, "saving": window - length, "limits": [entry for _, entry in limits]}
    lines = {"What if": f"{' and '.join(block['changes'])}: {_outcome(window, length)}; {ASSUMPTION}"}
    if limited := _limit_line(limits):
        lines["Limit then"] = limited
    return Summary(lines, {"what_if": block})


def _why_unknown(run: Run, predictor: Predictor | None) -> str:
    if predictor:
        return predictor.doubt
    if run.estimate or run.incomplete:
        return "not all ranks were recorded in full"
    return "the times of this expanded trace are too coarse" if run.time_error else ""


def _changes(typed: Sequence[WhatIf], run: Run) -> list[Change]:
    if len(typed) > MOST_CHANGES:
        raise UsageError(f"--what-if: {len(typed)} changes are past the limit of {MOST_CHANGES}")
    changes = {one: one.change(run) for one in typed}
    for one in typed:
        if (
            one.factor is None
            and one.ranks
            and len(one.ranks) == 1
            and len(run.system.locations_of(one.ranks[0])) == 1
        ):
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


def _clash(evened: Change, other: Change, run: Run) -> bool:
    """Work is evened out as it was recorded, so another change to it must hold for all who share it."""
    if not isinstance(evened, Evened) or isinstance(other, Without) or not (evened.paths & other.paths).any():
        return False
    everyone = np.arange(run.rank_count)
    sharers, others = (everyone if one.ranks is None else one.ranks for one in (evened, other))
    changed = np.isin(sharers, others)
    return bool(changed.any() and (isinstance(other, Evened) or not changed.all()))


def _replayed(
    result: Result, predictor: Predictor, changes: list[Change]
) -> tuple[float, list[tuple[str, dict[str, Any]]]]:
    """Return the new window, and the share of its critical path that each probed part has, largest first."""
    run, probes = result.run, list[tuple[str, dict[str, Any], Scaled]]()
    for paths in _hot_functions(result):
        name = run.tree.regions[int(paths.argmax())].name
        probes.append((function_name(run, paths), {"function": name}, Scaled(paths, 1 - PROBE)))
    if Without.NETWORK not in changes:
        probes.append(("transfers", {"network": True}, Scaled(mpi_paths(run), 1 - PROBE)))
    if len(result.clusters) > 1:
        useful = np.maximum.reduceat(time_budget(run).useful, run.system.first_location[:-1])
        for cluster in sorted(result.clusters, key=lambda one: -useful[one.ranks].max())[:MOST_CLUSTERS]:
            probe = Scaled(run.tree.useful, 1 - PROBE, cluster.ranks)
            probes.append((name_ranks(cluster.ranks.tolist()), {"cluster": cluster.id}, probe))
    length, *probed = predictor.predict([changes, *([*changes, probe] for _, _, probe in probes)])
    limits = [
        (name, entry | {"share": min(round((length - own) / (PROBE * length or 1), 3), 1.0)})
        for (name, entry, _), own in zip(probes, probed, strict=True)
    ]
    return length, sorted((one for one in limits if one[1]["share"] > 0), key=lambda one: -one[1]["share"])


def _hot_functions(result: Result) -> list[Mask]:
    """Those with most time on the old critical path, or in the mean thread."""
    run, blame = result.run, result.products[Blame]
    mean = time_budget(run).all_paths / (blame.breakdown.threads or 1)
    waited = np.zeros(len(run.tree))
    for cause in blame.causes:  # a rank that is only the second latest has no time on that path
        waited[cause.path] = cause.seconds / run.rank_count
    times = function_sums(run, (blame.critical + mean + waited) * run.tree.own_work)
    hottest = np.argsort(-times, kind="stable")[:MOST_FUNCTIONS]
    return [function_paths(run, number) & run.tree.own_work for number in hottest if times[number]]


def _outcome(window: float, length: float) -> str:
    saving = window - length
    if abs(saving) < PROBE * window:
        return f"the window stays at {seconds(window)}"
    change = f"{seconds(abs(saving))} ({percent(abs(saving) / window)}) {'less' if saving > 0 else 'more'}"
    return f"{seconds(length)} instead of {seconds(window)}, {change}"


def _limit_line(limits: list[tuple[str, dict[str, Any]]]) -> str:
    named = [(name, entry) for name, entry in limits if entry["share"] >= LEAST_NAMED]
    parts = [f"{name} {percent(entry['share'])}" for name, entry in named if "cluster" not in entry]
    places = [f"{percent(entry['share'])} on {name}" for name, entry in named if "cluster" in entry]
    if not parts:
        return ""
    where = f"; {', '.join(places[:MOST_NAMED])}" if places else ""
    return f"the critical path is {', '.join(parts[:MOST_NAMED])}{where}"
