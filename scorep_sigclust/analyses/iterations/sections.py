"""The timeline and the iteration plots of the report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from scorep_sigclust.analyses.iterations.call_charts import call_charts
from scorep_sigclust.analyses.iterations.device_bands import device_bands
from scorep_sigclust.analyses.iterations.product import Course, Iterations, Timeline
from scorep_sigclust.analyses.iterations.summary import headline, listed, name_iterations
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

MOST_BANDS, MOST_LINES, MOST_MARKS = 24, 8, 6
MOST_POINTS = 4096  # over the clusters' lines in one plot


def timeline_section(result: Result, context: Context) -> Iterator[Block]:
    timeline = result.products[Timeline]
    shown = _largest(result, list(timeline.shares), MOST_BANDS)
    labels = ["computation", "", "MPI"]
    if timeline.has_waits:
        labels[1:] = "waiting for other ranks", "transfer and other MPI"
    labels.append("file I/O" if result.run.tree.io.any() else "")
    marks = []
    for place, finding in enumerate(result.findings):
        if span := _span_of(timeline, finding):
            yield Evidence([place], "Timeline", span)
            clusters = np.unique(result.labels[finding["ranks"]]).tolist() if place < MOST_MARKS else []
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


def _largest(result: Result, clusters: list[int], most: int) -> list[int]:
    """But first those that a finding is about."""
    named = {int(result.labels[one["ranks"][0]]) for one in result.findings[:MOST_MARKS] if one["ranks"]}
    return sorted(sorted(clusters, key=lambda c: (c not in named, -len(result.clusters[c].ranks)))[:most])


def _step_times(iterations: Iterations) -> StepTimes:
    return StepTimes(iterations.edges.tolist(), iterations.loop.stride, iterations.loop.count)


def _span_of(timeline: Timeline, finding: Mapping[str, Any]) -> tuple[float, float] | None:
    """Return the seconds that a finding is about, from its times or else from its iterations."""
    if span := timeline.span_of(finding):
        return span
    if not timeline.iterations or not (numbers := _iterations_of(timeline.iterations, finding)):
        return None
    edges, stride = timeline.iterations.edges, timeline.iterations.loop.stride
    return edges[numbers[0] // stride], edges[numbers[1] // stride + 1]


def _iterations_of(iterations: Iterations, finding: Mapping[str, Any]) -> tuple[int, int] | None:
    first, last = finding.get("first"), finding.get("last")
    if isinstance(first, int) and isinstance(last, int) and 0 <= first <= last < iterations.loop.count:
        return first, last
    return None


def iteration_section(result: Result, context: Context) -> Iterator[Block]:
    timeline = result.products[Timeline]
    if not (iterations := timeline.iterations):
        text = headline(result)
        yield Paragraph(f"{text[0].upper()}{text[1:]}.")
        return
    loop, times = iterations.loop, iterations.overall.seconds
    yield KeyFigure(f"{loop.count:,}", f"iterations of typically {seconds(times[iterations.typical])}")
    spans = []
    for place, finding in enumerate(result.findings):
        if numbers := _iterations_of(iterations, finding):
            spans.append((numbers[0], numbers[1] + 1))
        if numbers or finding["kind"] == "growth":
            yield Evidence([place], "Iterations", _span_of(timeline, finding))
    yield Paragraph(f"There are {headline(result)}.")
    shown = _largest(result, list(iterations.by_cluster), min(MOST_LINES, MOST_POINTS // loop.bins))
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
                shorten(listed(iterations, kind), 60),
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
        length = seconds(iterations.overall.seconds[place]) + " each" * bool(
            iterations.loop.widths[place] > 1
        )
        if end > start:
            examples[f"{word}: {name_iterations(iterations, place, place)}, {length}"] = start, end
    return examples


def _plots(iterations: Iterations, courses: dict[int, Course]) -> Iterator[Plot]:
    def latency(value: float) -> str:
        return f"{figure(value)} {iterations.latency_unit}"

    for part, title, show, by_cluster in (
        ("seconds", "Duration", seconds, False),
        ("useful", "Computation", seconds, True),
        ("load_balance", "Load balance", percent, False),
        ("mpi", "MPI time", seconds, True)
        if iterations.overall.waiting is None
        else ("waiting", "Waiting", seconds, True),
        ("io", "File I/O", seconds, True),
        ("latency", "Memory latency", latency, True),
    ):
        if (overall := getattr(iterations.overall, part)) is not None:
            shown = courses if by_cluster and len(courses) > 1 else {}
            lines: dict[int | None, Floats] = {cluster: getattr(own, part) for cluster, own in shown.items()}
            lines[None] = overall
            top = 1.0 if part == "load_balance" else max(np.nan_to_num(line).max() for line in lines.values())
            values = {key: [None if v != v else v for v in line.tolist()] for key, line in lines.items()}
            unit = {"load_balance": "%", "latency": iterations.latency_unit}.get(part, "s")
            yield Plot(title, values, top, show(top), unit)
