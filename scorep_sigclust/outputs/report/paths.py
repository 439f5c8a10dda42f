"""Time per call path in each cluster, with its spread over the cluster's ranks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.blocks import Bar, BarChart, Block, Evidence, Paragraph
from scorep_sigclust.model.breakdown import Breakdown, break_down
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.totals import runners
from scorep_sigclust.outputs.report.groups import group_ranks
from scorep_sigclust.plugin import Context
from scorep_sigclust.text import count, figure, percent, time_unit

MOST_PATHS = 24
MOST_BARS = 384  # over all paths


def spread_by_group(run: Run, places: Ints, groups: int) -> tuple[Floats, Floats, Floats]:
    """Return the least, mean and most exclusive time of a rank, each as [groups, paths]."""
    shape = (groups, len(run.tree))
    least = np.full(shape, np.inf)
    total = np.zeros(shape)
    most = np.full(shape, -np.inf)
    for slab in run.window.slabs():
        time = _net_by_rank(run, slab)
        here = places[slab.ranks.start : slab.ranks.stop]
        for place in np.flatnonzero(np.bincount(here)):
            rows = time[here == place]
            np.minimum(least[place], rows.min(axis=0), out=least[place])
            np.maximum(most[place], rows.max(axis=0), out=most[place])
            total[place] += rows.sum(axis=0)
    return least, total / np.bincount(places)[:, None], most


def _net_by_rank(run: Run, slab: Slab) -> Floats:
    """Return the times without the overhead, as [ranks, paths]."""
    time: Floats = replace(slab, values=lambda _: run.window.net_time(slab)).by_rank("time")
    return time


def time_section(result: Result, context: Context) -> list[Block]:
    """Return a bar chart for each of the main call paths, with a bar per cluster.

    The findings' paths come first, then those in which any cluster spends most, however small it is.
    """
    run = result.run
    groups, places = group_ranks(result)
    spread = np.maximum(spread_by_group(run, places, len(groups)), 0) * ~run.tree.task_stubs
    _, mean, most = spread
    totals = (mean * np.bincount(places)[:, None]).sum(axis=0)
    breakdown = result.products.find(Breakdown) or break_down(run)
    on_gpus = runners(run).streams
    shares = totals * ~on_gpus / (breakdown.window * breakdown.threads or 1)

    highest_means = mean.max(axis=0)
    used_paths = np.count_nonzero(highest_means)
    path_by_finding = {place: path for place, path in _paths_of_findings(result) if highest_means[path]}
    heaviest = np.argsort(-highest_means, kind="stable")[:used_paths].tolist()
    candidates = list(dict.fromkeys([*path_by_finding.values(), *heaviest]))
    paths = candidates[: min(MOST_PATHS, MOST_BARS // len(groups))]

    panels = []
    for path in paths:
        bars = []
        for place, group in enumerate(groups):
            bars.append(_bar(group.number, spread[:, place, path].tolist(), highest_means[path]))
        note = "on GPUs" if on_gpus[path] else f"{_kind(run.tree, path)}, {percent(shares[path])} of all time"
        # With one cluster, there is nothing to compare within a panel, so all panels share a scale.
        top = most[:, path].max() if len(groups) > 1 else most.max()
        panels.append(BarChart(run.tree.path(path), bars, note, top))

    summary = (
        "A bar is a cluster's mean exclusive time in the window, threads summed. The whisker and the small "
        "figures run from the lowest rank to the highest. "
    )
    if len(groups) > 1:
        summary += "Each panel has its own scale. "
    if run.window.overhead:
        summary += "The estimated overhead is taken out. "
    if len(paths) < used_paths:
        summary += (
            f"These {len(paths)} of {count(len(run.tree), 'call path')} hold "
            f"{percent(min(1.0, shares[paths].sum()))} of all time."
        )
    if not paths:
        summary = "No time was recorded."
    findings = [place for place, path in path_by_finding.items() if path in paths]
    return [Evidence(findings, "Time by cluster"), Paragraph(summary, soft=True), *panels]


def _bar(cluster: int, spread: list[float], highest_mean: float) -> Bar:
    """Return the bar for a least, mean and most time. Its unit and decimals suit the highest of the panel."""
    factor, unit = time_unit(highest_mean)
    least, mean, most = spread
    least_text, mean_text, most_text = (_fixed(value * factor, highest_mean * factor) for value in spread)
    remark = f"{least_text}\N{EN DASH}{most_text}" if least_text != most_text else ""
    return Bar(cluster, mean, f"{mean_text} {unit}", remark, (least, most))


def _paths_of_findings(result: Result) -> Iterator[tuple[int, int]]:
    """Yield the place and the call path of each finding that has one."""
    for place, finding in enumerate(result.findings):
        with suppress(KeyError):  # it has no path, or one of a plugin's own making
            yield place, result.run.tree.find(finding["path"])


def _fixed(value: float, largest: float) -> str:
    """Spell a value with as many decimals as the largest has, so that a column lines up."""
    _, _, decimals = figure(largest).partition(".")
    return f"{value:,.{len(decimals)}f}"


def _kind(tree: CallTree, path: int) -> str:
    """Say what kind of time a call path holds."""
    if path == 0 and tree.regions[0].role == "artificial":
        return "outside all recorded functions"
    if tree.io[path]:
        return "file I/O"
    if tree.useful[path]:
        return "useful"
    if tree.mpi[path]:
        return "MPI"
    return "runtime or measurement"
