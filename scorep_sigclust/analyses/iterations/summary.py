"""The iterations in clusters.json, on the terminal, among the findings and as a table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from scorep_sigclust.analyses.iterations.product import Iterations, Kind, OtherLoop, Timeline
from scorep_sigclust.model.arrays import Floats, Numbers
from scorep_sigclust.model.changes import Scaled
from scorep_sigclust.model.findings import Dating, Finding
from scorep_sigclust.model.result import Result, Summary, stand_in_ranks
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.table import Table
from scorep_sigclust.plugin import Context
from scorep_sigclust.text import count, format_ranks, seconds

_PARTS = ("seconds", "useful", "mpi", "io", "waiting", "load_balance", "latency")


def findings(result: Result, context: Context) -> list[Finding] | None:
    iterations = result.products[Timeline].iterations
    if not iterations:
        return None
    if result.run.estimate and result.run.estimate.recorded:
        return [_for_the_estimate(one, result.run.estimate.recorded, result) for one in iterations.findings]
    return iterations.findings


def _for_the_estimate(finding: Finding, recorded: Run, result: Result) -> Finding:
    """Move a remedy from a second run's recorded paths and ranks to the estimated run, which prices it."""
    assert finding.remedy
    (change,) = finding.remedy.changes
    assert isinstance(change, Scaled)
    tree = result.run.tree
    paths = np.zeros(len(tree), bool)
    paths[[tree.find(recorded.tree.path(path)) for path in np.flatnonzero(change.paths).tolist()]] = True
    ranks = np.flatnonzero(np.isin(stand_in_ranks(result), finding["ranks"]))
    remedy = replace(finding.remedy, changes=(replace(change, paths=paths, ranks=ranks),))
    return Finding(remedy=remedy, **finding)


def dating(result: Result, context: Context) -> Dating | None:
    timeline = result.products[Timeline]
    return Dating(partial(_iterations_of, timeline, timeline.iterations)) if timeline.iterations else None


def _iterations_of(
    timeline: Timeline, iterations: Iterations, finding: Mapping[str, Any]
) -> tuple[int, int] | None:
    """Return nothing for a finding that lasts throughout."""
    if not (span := timeline.span_of(finding)):
        return None
    middles = (iterations.edges[:-1] + iterations.edges[1:]) / 2
    bins = np.flatnonzero((middles >= span[0]) & (middles <= span[1])).tolist()
    return iterations.numbers(bins[0], bins[-1]) if 0 < len(bins) < len(middles) else None


def name_iterations(iterations: Iterations, first_bin: int, last_bin: int) -> str:
    first, last = iterations.numbers(first_bin, last_bin)
    return f"iteration {first}" if first == last else f"iterations {first} to {last}"


def listed(iterations: Iterations, kind: Kind) -> str:
    bins = (iterations.numbers(one, one) for one in kind.bins.tolist())
    return format_ranks((number for first, last in bins for number in range(first, last + 1)), 200)


def headline(result: Result) -> str:
    timeline = result.products.find(Timeline)
    if not timeline or not (iterations := timeline.iterations):
        return "no loop was found that covers most of the run; --loop REGION names one"
    times, typical, worst = iterations.overall.seconds, iterations.typical, iterations.worst
    some = f" on {count(iterations.ranks, 'rank')}" * (iterations.ranks < result.run.rank_count)
    usual, longest = (name_iterations(iterations, place, place) for place in (typical, worst))
    tree, inner = result.run.tree, iterations.loop.inner
    each = f", each with {inner.count:,} inner ones ({tree.name(inner.path)})" if inner else ""
    others = ", ".join(f"{other.count:,} in {tree.name(other.path)}" for other in iterations.others)
    return (
        f"{iterations.loop.count:,} in {iterations.name}{some}{each}, typically "
        f"{seconds(times[typical])} ({usual}), at worst {seconds(times[worst])} "
        f"({longest}, at {seconds(iterations.edges[worst])})"
    ) + (f"; also {others}" if others else "")


def summary(result: Result, context: Context) -> Summary:
    timeline = result.products.find(Timeline)
    lines = {"Iterations": headline(result)} if timeline and timeline.iterations else {}
    if not timeline or not (iterations := timeline.iterations):
        empty = Summary(lines, {"iterations": None})
        if context.settings["loop"] and not timeline:
            empty.warnings.append("--loop has no effect: iterations need the events of a trace")
        return empty
    overall, loop, tree = iterations.overall, iterations.loop, result.run.tree

    def one(place: int) -> dict[str, Any]:
        start, length = round(float(iterations.edges[place]), 9), _rounded(overall.seconds)[place]
        return {"iteration": place * loop.stride, "start": start, "seconds": length}

    def kind(own: Kind) -> dict[str, Any]:
        mean = np.average(overall.seconds[own.bins], weights=loop.widths[own.bins])
        size, numbers = int(loop.widths[own.bins].sum()), listed(iterations, own)
        return {"count": size, "iterations": numbers, "seconds": float(f"{mean:.6g}"), "reason": own.reason}

    def other_loop(other: OtherLoop) -> dict[str, Any]:
        times = {"start": round(other.start, 9), "seconds": round(other.seconds, 9)}
        return {"count": other.count, "path": tree.path(other.path), **times}

    block = {
        "count": loop.count,
        "path": iterations.path,
        "ranks": iterations.ranks,
        "start": round(float(iterations.edges[0]), 9),
        "stride": loop.stride,
        "inner": {"count": loop.inner.count, "path": tree.path(loop.inner.path)} if loop.inner else None,
        "others": list(map(other_loop, iterations.others)),
        "typical": one(iterations.typical),
        "worst": one(iterations.worst),
        "kinds": list(map(kind, iterations.kinds)),
        "seconds": _rounded(overall.seconds),
        "load_balance": _rounded(overall.load_balance),
        "waiting": None if overall.waiting is None else _rounded(overall.waiting),
        "latency": None if overall.latency is None else _rounded(overall.latency),
    }
    return Summary(lines, {"iterations": block})


def _rounded(values: Floats) -> list[float | None]:
    return [None if value != value else float(f"{value:.6g}") for value in values.tolist()]


def table(result: Result, context: Context) -> Table | None:
    if not (iterations := result.products[Timeline].iterations):
        return None
    courses, loop = iterations.by_cluster, iterations.loop
    columns: dict[str, Numbers] = {
        "cluster": np.repeat(np.array(list(courses), np.int32), loop.bins),
        "iteration": np.tile(np.arange(loop.bins) * loop.stride, len(courses)),
    }
    for part in _PARTS:
        if getattr(iterations.overall, part) is not None:
            columns[part] = np.concatenate(
                [getattr(course, part) for course in courses.values()], dtype=np.float32
            )
    return Table(columns)
