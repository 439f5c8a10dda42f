"""Reports the iterations: in clusters.json, on the terminal, among the findings and as a table."""

from __future__ import annotations

import math
import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from scorep_sigclust.analyses.iterations.product import Iterations, Kind, OtherLoop, Timeline
from scorep_sigclust.model.arrays import Floats, Numbers
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.changes import Scaled
from scorep_sigclust.model.findings import Dating, Finding
from scorep_sigclust.model.result import Result, Summary, stand_in_ranks
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.table import Table
from scorep_sigclust.plugin import Context
from scorep_sigclust.text import count, format_ranges, moment, seconds

_PARTS = ("seconds", "useful", "mpi", "io", "waiting", "load_balance", "latency")


def findings(result: Result, context: Context) -> list[Finding] | None:
    """Return the findings of slow iterations and growth, or None without a loop."""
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
    for path in np.flatnonzero(change.paths).tolist():
        paths[tree.find(recorded.tree.path(path))] = True
    ranks = np.flatnonzero(np.isin(stand_in_ranks(result), finding["ranks"]))
    remedy = replace(finding.remedy, changes=(replace(change, paths=paths, ranks=ranks),))
    return Finding(remedy=remedy, **finding)


def dating(result: Result, context: Context) -> Dating | None:
    """Return the means to tell in which iterations any finding lies."""
    timeline = result.products[Timeline]
    return Dating(partial(_iterations_of, timeline, timeline.iterations)) if timeline.iterations else None


def _iterations_of(
    timeline: Timeline, iterations: Iterations, finding: Mapping[str, Any]
) -> tuple[int, int] | None:
    """Return the first and last iteration within a finding's time, or None if it lasts throughout."""
    span = timeline.span_of(finding)
    if not span:
        return None
    middles = (iterations.edges[:-1] + iterations.edges[1:]) / 2
    bins = np.flatnonzero((middles >= span[0]) & (middles <= span[1])).tolist()
    return iterations.numbers(bins[0], bins[-1]) if 0 < len(bins) < len(middles) else None


def name_iterations(iterations: Iterations, first_bin: int, last_bin: int) -> str:
    first, last = iterations.numbers(first_bin, last_bin)
    return f"iteration {first}" if first == last else f"iterations {first} to {last}"


def iteration_ranges(iterations: Iterations, kind: Kind) -> str:
    """Return the numbers of a kind's iterations as ranges, such as "0-9,20"."""
    return format_ranges((iterations.numbers(place, place) for place in kind.bins.tolist()), 200)


def headline(result: Result) -> str:
    """Return the `Iterations` line, or say that there is no loop."""
    timeline = result.products.find(Timeline)
    if not timeline or not timeline.iterations:
        return "no loop was found that covers most of the run; --loop REGION names one"
    iterations = timeline.iterations
    tree = result.run.tree
    text = f"the main loop, in {iterations.name}, runs {iterations.loop.count:,} times"
    if iterations.ranks < result.run.rank_count:
        text += f" on {count(iterations.ranks, 'rank')}"
    inner = iterations.loop.inner
    if inner:
        text += f", each with {inner.count:,} inner iterations ({tree.name(inner.path)})"

    times = iterations.overall.seconds
    typical = iterations.typical
    worst = iterations.worst
    text += f": typically {seconds(times[typical])} ({name_iterations(iterations, typical, typical)})"
    text += f", at worst {seconds(times[worst])} ({name_iterations(iterations, worst, worst)}"
    text += f", at {moment(iterations.edges[worst], timeline.seconds)})"
    rival = iterations.loop.rival
    if rival:
        region = shlex.quote(tree.name(rival.path))
        text += f"; if {rival.count:,} of these are one time step, give --loop {region}"
    if iterations.others:
        text += "; " + "; ".join(
            f"a loop in {tree.name(other.path)} runs {other.count:,} times" for other in iterations.others
        )
    return text


def summary(result: Result, context: Context) -> Summary:
    """Return the `Iterations` line and the entry of clusters.json."""
    timeline = result.products.find(Timeline)
    if timeline and timeline.iterations:
        entry = _entry(timeline.iterations, result.run.tree)
        return Summary({"Iterations": headline(result)}, {"iterations": entry})
    empty = Summary({}, {"iterations": None})
    if context.settings["loop"] and not timeline:
        empty.warnings.append("--loop has no effect: iterations need the events of a trace")
    return empty


def _entry(iterations: Iterations, tree: CallTree) -> dict[str, Any]:
    overall = iterations.overall
    loop = iterations.loop

    def example(place: int) -> dict[str, Any]:
        return {
            "iteration": place * loop.stride,
            "start": round(float(iterations.edges[place]), 9),
            "seconds": _rounded(overall.seconds)[place],
        }

    def kind(own: Kind) -> dict[str, Any]:
        mean = np.average(overall.seconds[own.bins], weights=loop.widths[own.bins])
        return {
            "count": int(loop.widths[own.bins].sum()),
            "iterations": iteration_ranges(iterations, own),
            "seconds": float(f"{mean:.6g}"),
            "reason": own.reason,
        }

    def other_loop(other: OtherLoop) -> dict[str, Any]:
        times = {"start": round(other.start, 9), "seconds": round(other.seconds, 9)}
        return {"count": other.count, "path": tree.path(other.path), **times}

    return {
        "count": loop.count,
        "path": iterations.path,
        "ranks": iterations.ranks,
        "start": round(float(iterations.edges[0]), 9),
        "stride": loop.stride,
        "inner": {"count": loop.inner.count, "path": tree.path(loop.inner.path)} if loop.inner else None,
        "others": list(map(other_loop, iterations.others)),
        "typical": example(iterations.typical),
        "worst": example(iterations.worst),
        "kinds": list(map(kind, iterations.kinds)),
        "seconds": _rounded(overall.seconds),
        "load_balance": _rounded(overall.load_balance),
        "waiting": None if overall.waiting is None else _rounded(overall.waiting),
        "latency": None if overall.latency is None else _rounded(overall.latency),
    }


def _rounded(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else float(f"{value:.6g}") for value in values.tolist()]


def table(result: Result, context: Context) -> Table | None:
    """Return a row for each cluster and bin of iterations."""
    iterations = result.products[Timeline].iterations
    if not iterations:
        return None
    by_cluster = iterations.by_cluster
    loop = iterations.loop
    columns: dict[str, Numbers] = {
        "cluster": np.repeat(np.array(list(by_cluster), np.int32), loop.bins),
        "iteration": np.tile(np.arange(loop.bins) * loop.stride, len(by_cluster)),
    }
    for part in _PARTS:
        if getattr(iterations.overall, part) is not None:
            columns[part] = np.concatenate(
                [getattr(values, part) for values in by_cluster.values()], dtype=np.float32
            )
    return Table(columns)
