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
    """Least, mean and most exclusive time of a rank, each as [groups, paths]."""
    shape = (groups, len(run.tree))
    least, total, most = np.full(shape, np.inf), np.zeros(shape), np.full(shape, -np.inf)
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
    time: Floats = replace(slab, values=lambda _: run.window.net_time(slab)).by_rank("time")
    return time


def time_section(result: Result, context: Context) -> list[Block]:
    """The findings' paths come first, then those in which any cluster spends most, however small it is."""
    run, (groups, places) = result.run, group_ranks(result)
    counted = ~run.tree.task_stubs
    least, mean, most = (np.maximum(v, 0) * counted for v in spread_by_group(run, places, len(groups)))
    totals = (mean * np.bincount(places)[:, None]).sum(axis=0)
    breakdown = result.products.find(Breakdown) or break_down(run)
    on_gpus = runners(run).streams
    shares = totals * ~on_gpus / (breakdown.window * breakdown.threads or 1)
    weights = mean.max(axis=0)
    named = {place: path for place, path in _paths_of_findings(result) if weights[path]}
    heaviest = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist()
    paths = list(dict.fromkeys([*named.values(), *heaviest]))[: min(MOST_PATHS, MOST_BARS // len(groups))]
    panels = []
    for path in paths:
        longest = most[:, path].max() if len(groups) > 1 else most.max()
        factor, unit = time_unit(weights[path])
        bars = []
        for group, values in zip(groups, np.stack([v[:, path] for v in (least, mean, most)], 1), strict=True):
            low, middle, high = values.tolist()
            texts = [_fixed(value * factor, weights[path] * factor) for value in values.tolist()]
            spread = f"{texts[0]}\N{EN DASH}{texts[2]}" if texts[0] != texts[2] else ""
            bars.append(Bar(group.number, middle, f"{texts[1]} {unit}", spread, (low, high)))
        note = "on GPUs" if on_gpus[path] else f"{_kind(run.tree, path)}, {percent(shares[path])} of all time"
        panels.append(BarChart(run.tree.path(path), bars, note, longest))
    summary = (
        "A bar is a cluster's mean exclusive time in the window, threads summed. The whisker and the small "
        "figures run from the lowest rank to the highest. "
        f"{'Each panel has its own scale. ' * (len(groups) > 1)}"
    )
    if run.window.overhead:
        summary += "The estimated overhead is taken out. "
    if len(paths) < np.count_nonzero(weights):
        summary += (
            f"These {len(paths)} of {count(len(run.tree), 'call path')} hold "
            f"{percent(min(1.0, shares[paths].sum()))} of all time."
        )
    evidence = Evidence([place for place, path in named.items() if path in paths], "Time by cluster")
    return [evidence, Paragraph(summary if paths else "No time was recorded.", soft=True), *panels]


def _paths_of_findings(result: Result) -> Iterator[tuple[int, int]]:
    """Yield the place and the call path of each finding that has one."""
    for place, finding in enumerate(result.findings):
        with suppress(KeyError):  # it has no path, or one of a plugin's own making
            yield place, result.run.tree.find(finding["path"])


def _fixed(value: float, largest: float) -> str:
    """As many decimals as the largest has, so that a column lines up."""
    return f"{value:,.{len(figure(largest).partition('.')[2])}f}"


def _kind(tree: CallTree, path: int) -> str:
    if path == 0 and tree.regions[0].role == "artificial":
        return "outside all recorded functions"
    if tree.io[path]:
        return "file I/O"
    return "useful" if tree.useful[path] else "MPI" if tree.mpi[path] else "runtime or measurement"
