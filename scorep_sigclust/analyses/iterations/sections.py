"""Writes the timeline and the iteration plots of the report."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from scorep_sigclust.analyses.iterations.call_charts import call_charts
from scorep_sigclust.analyses.iterations.device_bands import device_bands
from scorep_sigclust.analyses.iterations.product import BinValues, Iterations, Timeline
from scorep_sigclust.analyses.iterations.summary import headline, iteration_ranges, name_iterations
from scorep_sigclust.model.arrays import Floats
from scorep_sigclust.model.blocks import (
    BandChart,
    Block,
    Evidence,
    KeyFigure,
    Listing,
    Mark,
    Paragraph,
    Plot,
    PlotChart,
    StepTimes,
)
from scorep_sigclust.model.result import Result
from scorep_sigclust.plugin import Context
from scorep_sigclust.text import figure, percent, seconds, shorten

MAX_BANDS = 24
MAX_LINES = 8
MAX_MARKS = 6
MAX_POINTS = 4096  # over the clusters' lines in one plot


def timeline_section(result: Result, context: Context) -> Iterator[Block]:
    """Yield a band for each cluster and GPU, with marks for the findings that have a time."""
    timeline = result.products[Timeline]
    shown = _clusters_to_show(result, list(timeline.shares), MAX_BANDS)
    labels = [
        "computation",
        "waiting for other ranks" if timeline.has_waits else "",
        "transfer and other MPI" if timeline.has_waits else "MPI",
        "file I/O" if result.run.tree.io.any() else "",
    ]
    marks = []
    for place, finding in enumerate(result.findings):
        span = _span_of(timeline, finding)
        if not span:
            continue
        yield Evidence([place], "Timeline", span)
        if place < MAX_MARKS:
            clusters = np.unique(result.labels[finding["ranks"]]).tolist()
            marks += [Mark(cluster, str(place + 1), str(finding["text"]), span) for cluster in clusters]
    shares: dict[int | str, list[list[float]]] = {
        cluster: timeline.shares[cluster].tolist() for cluster in shown
    }
    times = _step_times(timeline.iterations) if timeline.iterations else None
    yield BandChart(shares, labels, timeline.seconds, marks, timeline.start, times)
    caption = (
        "A band shows how the main threads of a cluster spend each moment of the window. "
        "What is blank is other time, such as in OpenMP's runtime or in driving a GPU. "
        "Time counts from the first event of the trace."
    )
    if marks:
        caption += " A numbered line marks the ranks and the time of that finding."
    if len(shown) < len(result.clusters):
        caption += f" These are {len(shown)} of the {len(result.clusters):,} clusters."
    yield Paragraph(caption, soft=True)
    yield from device_bands(result.run, timeline)
    if not timeline.iterations:
        window = timeline.start, timeline.start + timeline.seconds
        yield from call_charts(result, {"The window, call by call": window})


def _clusters_to_show(result: Result, clusters: list[int], limit: int) -> list[int]:
    """Return the clusters that a finding is about, and then the largest, up to `limit`."""
    named = {int(result.labels[one["ranks"][0]]) for one in result.findings[:MAX_MARKS] if one["ranks"]}
    by_priority = sorted(clusters, key=lambda one: (one not in named, -len(result.clusters[one].ranks)))
    return sorted(by_priority[:limit])


def _step_times(iterations: Iterations) -> StepTimes:
    return StepTimes(iterations.edges.tolist(), iterations.loop.stride, iterations.loop.count)


def _span_of(timeline: Timeline, finding: Mapping[str, Any]) -> tuple[float, float] | None:
    """Return the seconds that a finding is about, from its times or else from its iterations."""
    span = timeline.span_of(finding)
    if span or not timeline.iterations:
        return span
    numbers = _iterations_of(timeline.iterations, finding)
    if not numbers:
        return None
    edges = timeline.iterations.edges
    stride = timeline.iterations.loop.stride
    return edges[numbers[0] // stride], edges[numbers[1] // stride + 1]


def _iterations_of(iterations: Iterations, finding: Mapping[str, Any]) -> tuple[int, int] | None:
    first = finding.get("first")
    last = finding.get("last")
    if isinstance(first, int) and isinstance(last, int) and 0 <= first <= last < iterations.loop.count:
        return first, last
    return None


def iteration_section(result: Result, context: Context) -> Iterator[Block]:
    """Yield the plots of the iterations, their kinds, and two of them call by call."""
    timeline = result.products[Timeline]
    iterations = timeline.iterations
    if not iterations:
        text = headline(result)
        yield Paragraph(f"{text[0].upper()}{text[1:]}.")
        return
    loop = iterations.loop
    times = iterations.overall.seconds
    yield KeyFigure(f"{loop.count:,}", f"iterations of typically {seconds(times[iterations.typical])}")
    spans = []
    for place, finding in enumerate(result.findings):
        numbers = _iterations_of(iterations, finding)
        if numbers:
            spans.append((numbers[0], numbers[1] + 1))
        if numbers or finding["kind"] == "growth":
            yield Evidence([place], "Iterations", _span_of(timeline, finding))
    text = headline(result)
    yield Paragraph(f"{text[0].upper()}{text[1:]}.")
    shown = _clusters_to_show(result, list(iterations.by_cluster), min(MAX_LINES, MAX_POINTS // loop.bins))
    plots = list(_plots(iterations, {cluster: iterations.by_cluster[cluster] for cluster in shown}))
    yield PlotChart(plots, loop.count, spans, _step_times(iterations))
    caption = "Below each plot are the iterations, which count from 0, and the times at which they ran."
    if spans:
        caption += " Findings are shaded."
    if loop.stride > 1:
        caption += f" Each step of a line is the mean of {loop.stride:,} iterations."
    yield Paragraph(caption, soft=True)
    if len(iterations.kinds) > 1:
        rows = [
            [
                kind.reason,
                f"{loop.widths[kind.bins].sum():,}",
                seconds(times[kind.bins].mean()),
                shorten(iteration_ranges(iterations, kind), 60),
            ]
            for kind in iterations.kinds
        ]
        yield Listing(["Kind of iteration", "Count", "Mean time", "Iterations"], rows)
    yield from call_charts(result, _examples(iterations))


def _examples(iterations: Iterations) -> dict[str, tuple[float, float]]:
    """Return the spans of a typical and of the worst iteration, by their titles."""
    examples = {}
    words = {iterations.typical: "Typical", iterations.worst: "Worst"}
    if len(words) == 1:
        words[iterations.worst] = "Typical, and the worst"
    for place, word in words.items():
        start, end = iterations.edges[place : place + 2].tolist()
        length = seconds(iterations.overall.seconds[place])
        if iterations.loop.widths[place] > 1:
            length += " each"
        if end > start:
            examples[f"{word}: {name_iterations(iterations, place, place)}, {length}"] = start, end
    return examples


def _plots(iterations: Iterations, by_cluster: dict[int, BinValues]) -> Iterator[Plot]:
    """Yield a plot of each quantity that is known, with a line for each cluster where that helps."""

    def lines_of(part: str) -> dict[int | None, Floats]:
        lines: dict[int | None, Floats] = {}
        if len(by_cluster) > 1:
            lines = {cluster: getattr(values, part) for cluster, values in by_cluster.items()}
        lines[None] = getattr(iterations.overall, part)
        return lines

    overall = iterations.overall
    yield _time_plot("Duration", {None: overall.seconds})
    yield _time_plot("Computation", lines_of("useful"))
    yield Plot("Load balance", _as_lists({None: overall.load_balance}), 1.0, percent(1.0), "%")
    if overall.waiting is None:
        yield _time_plot("MPI time", lines_of("mpi"))
    else:
        yield _time_plot("Waiting", lines_of("waiting"))
    if overall.io is not None:
        yield _time_plot("File I/O", lines_of("io"))
    if overall.latency is not None:
        lines = lines_of("latency")
        top = _highest(lines)
        unit = iterations.latency_unit
        yield Plot("Memory latency", _as_lists(lines), top, f"{figure(top)} {unit}", unit)


def _time_plot(title: str, lines: dict[int | None, Floats]) -> Plot:
    top = _highest(lines)
    return Plot(title, _as_lists(lines), top, seconds(top), "s")


def _highest(lines: dict[int | None, Floats]) -> float:
    highest: float = max(np.nan_to_num(line).max() for line in lines.values())
    return highest


def _as_lists(lines: dict[int | None, Floats]) -> dict[int | None, Sequence[float | None]]:
    """Return the lines as lists, with None in the place of NaN."""
    lists: dict[int | None, Sequence[float | None]] = {}
    for cluster, line in lines.items():
        lists[cluster] = [None if math.isnan(value) else value for value in line.tolist()]
    return lists
