"""Findings about root causes, and the wall time that every finding costs."""

from __future__ import annotations

from typing import Any

import numpy as np

from scorep_sigclust.analyses.waits.causes import Blame, Cause
from scorep_sigclust.analyses.waits.product import Waits
from scorep_sigclust.analyses.waits.styles import is_file_call
from scorep_sigclust.analyses.waits.trust import why_untrusted
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.plugin import Context
from scorep_sigclust.text import name_ranks, percent, seconds

LEAST_LOSS = 0.05  # of the window
MOST_FINDINGS = 5
TIMED_KINDS = ("slow-iterations", "growth")  # these measure and say how much longer the run gets
MOVING_SHARE = 1 / 3
HIDDEN_SHARE = 0.5  # a finding that costs less of its loss than this says so

Finding = dict[str, Any]


def is_trusted(result: Result) -> bool:
    """Whether there is a critical path, and enough of the run was analysed to believe it."""
    blame = result.products.find(Blame)
    return bool(blame and blame.critical.any() and not why_untrusted(result.products[Waits], result.run))


def cause_findings(result: Result, context: Context) -> list[Finding]:
    """A cause that another finding has named already adds a sentence to that."""
    run, waits, blame = result.run, result.products[Waits], result.products[Blame]
    if not is_trusted(result):
        return []
    window = time_budget(run).total[run.system.first_location[:-1]].max()
    costly = [cause for cause in blame.causes if cause.wall_seconds >= LEAST_LOSS * window]
    found = []
    for cause in costly[:MOST_FINDINGS]:
        path = run.tree.path(cause.path)
        known = [one for one in result.findings if one.get("path") == path and _bears(one, cause, run)]
        if known:
            ranks = _ranks_of(known[0], run)
            # A dated finding is about a part of the run, and the cost about all of it.
            if known[0]["kind"] in TIMED_KINDS or "start" in known[0]:
                whom = f"{path_name(run, cause.path)} on {name_ranks(ranks)}"
                effect = f"in all, {_effect(cause, ranks, waits, whom)}"
            else:
                effect = _effect(cause, ranks, waits)
            known[0]["text"] += f" {effect[0].upper()}{effect[1:]}."
        elif run.tree.useful[cause.path] or is_file_call(run.tree.regions[cause.path]):
            text = f"Root cause: {describe_cause(cause, waits, blame, run)}."
            where = {"kind": "root-cause", "ranks": cause.ranks, "path": path}
            found.append({**where, "seconds": cause.wall_seconds, "text": text})
    return found


def _bears(finding: Finding, cause: Cause, run: Run) -> bool:
    ranks = _ranks_of(finding, run)
    return len(ranks) < run.rank_count and bool(2 * cause.by_rank[ranks].sum() > cause.seconds)


def _ranks_of(finding: Finding, run: Run) -> list[int]:
    return sorted({rank for rank in finding.get("ranks", ()) if 0 <= rank < run.rank_count})


def describe_cause(cause: Cause, waits: Waits, blame: Blame, run: Run) -> str:
    ranks, where = cause.ranks, path_name(run, cause.path)
    late = "late" if run.tree.useful[cause.path] else "held up"
    if _is_among_threads(cause):
        return f"threads of {name_ranks(ranks)} are {late} in {where}; {_effect(cause, ranks, waits)}"
    if len(ranks) > 1 and _moves(cause, blame, run):
        ranks = np.flatnonzero(cause.by_rank).tolist()
        return f"from step to step, another rank is {late} in {where}; {_effect(cause, ranks, waits)}"
    verb = "are" if len(ranks) > 1 else "is"
    return f"{name_ranks(ranks)} {verb} {late} in {where}; {_effect(cause, ranks, waits)}"


def _moves(cause: Cause, blame: Blame, run: Run) -> bool:
    """Whether much of the imbalance is hidden in the totals of the ranks, as a profile has them."""
    most = max(float(slab.values("time")[:, cause.path].max()) for slab in run.window.slabs())
    return bool(blame.critical[cause.path] - most > MOVING_SHARE * blame.imbalance[cause.path])


def _is_among_threads(cause: Cause) -> bool:
    return 2 * cause.of_threads > cause.seconds


def _effect(cause: Cause, ranks: list[int], waits: Waits, whom: str = "that") -> str:
    who = "other threads" if _is_among_threads(cause) else "other ranks"
    caused = float(cause.by_rank[ranks].sum())
    return (
        f"{who} wait {seconds(caused)} for {whom}, {percent(min(caused / waits.seconds, 1))} of all waiting"
    )


def path_name(run: Run, path: int) -> str:
    return run.tree.name(path) if path or run.tree.regions[0].role != "artificial" else "uninstrumented code"


def rank_by_wall_time(result: Result, context: Context) -> None:
    """Some ranks cannot lengthen the run by more than the time that they have on its critical path."""
    if not is_trusted(result):
        return
    run, blame = result.run, result.products[Blame]
    for finding in result.findings:
        ranks = _ranks_of(finding, run)
        if not 0 < len(ranks) < run.rank_count or "seconds" not in finding or finding["kind"] in TIMED_KINDS:
            continue
        most = float(blame.critical_by_rank[ranks].sum())
        if most < HIDDEN_SHARE * finding["seconds"]:
            finding["text"] += (
                f" The run loses at most {seconds(most)}." if most else " The run loses no time by it."
            )
        finding["seconds"] = min(finding["seconds"], most)
