"""The timeline and the iteration plots of the report."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from scorep_sigclust.analyses.iterations.cutting import TIME_BINS
from scorep_sigclust.analyses.iterations.device_bands import device_bands
from scorep_sigclust.analyses.iterations.product import Course, Iterations, Timeline
from scorep_sigclust.analyses.iterations.summary import headline, listed
from scorep_sigclust.model.arrays import Floats
from scorep_sigclust.model.blocks import (
    BandChart,
    Block,
    KeyFigure,
    Listing,
    Mark,
    Paragraph,
    Plot,
    PlotChart,
)
from scorep_sigclust.model.result import Result
from scorep_sigclust.plugin import Context
from scorep_sigclust.text import figure, percent, seconds, shorten

MOST_BANDS, MOST_LINES, MOST_MARKS = 24, 8, 6


def timeline_section(result: Result, context: Context) -> Iterator[Block]:
    timeline = result.products[Timeline]
    shown = _largest(result, list(timeline.shares), MOST_BANDS)
    labels = ["computation", "waiting", "other MPI"] if timeline.has_waits else ["computation", "", "MPI"]
    labels.append("file I/O" if result.run.tree.io.any() else "")
    marks = [
        mark for place, one in enumerate(result.findings[:MOST_MARKS]) for mark in _marks(result, place, one)
    ]
    yield BandChart(
        {cluster: timeline.shares[cluster].tolist() for cluster in shown}, labels, timeline.seconds, marks
    )
    rest = f" Only the {len(shown)} largest clusters are shown." * (len(shown) < len(result.clusters))
    yield Paragraph(
        "A band shows how the main threads of a cluster spend each moment. A numbered line marks the ranks "
        f"and the time of that finding; it is dotted if the finding has no date.{rest}",
        soft=True,
    )
    yield from device_bands(result.run, timeline, TIME_BINS)


def _largest(result: Result, clusters: list[int], most: int) -> list[int]:
    """But first those that a finding is about."""
    named = {int(result.labels[one["ranks"][0]]) for one in result.findings[:MOST_MARKS] if one["ranks"]}
    return sorted(sorted(clusters, key=lambda c: (c not in named, -len(result.clusters[c].ranks)))[:most])


def _marks(result: Result, place: int, finding: dict[str, Any]) -> Iterator[Mark]:
    timeline = result.products[Timeline]
    iterations, span = timeline.iterations, timeline.span_of(finding)
    first, last = finding.get("first"), finding.get("last")
    is_numbered = isinstance(first, int) and isinstance(last, int)
    if (
        not span
        and iterations
        and is_numbered
        and 0 <= finding["first"] <= finding["last"] < iterations.loop.count
    ):
        edges, stride = iterations.edges, iterations.loop.stride
        span = edges[finding["first"] // stride], edges[finding["last"] // stride + 1]
    for cluster in np.unique(result.labels[finding["ranks"]]).tolist():
        yield Mark(cluster, str(place + 1), str(finding["text"]), span)


def iteration_section(result: Result, context: Context) -> Iterator[Block]:
    if not (iterations := result.products[Timeline].iterations):
        yield Paragraph(f"None were found: {headline(result)}.")
        return
    loop, times = iterations.loop, iterations.overall.seconds
    yield KeyFigure(f"{loop.count:,}", f"iterations of typically {seconds(times[iterations.typical])}")
    yield Paragraph(f"There are {headline(result)}.")
    shown = _largest(result, list(iterations.by_cluster), MOST_LINES)
    spans = [(one["first"], one["last"] + 1) for one in result.findings if {"start", "first"} <= one.keys()]
    yield PlotChart(list(_plots(iterations, {c: iterations.by_cluster[c] for c in shown})), loop.count, spans)
    means = f" Each step of a line is the mean of {loop.stride:,} iterations." * (loop.stride > 1)
    yield Paragraph(
        f"Iterations count from 0. A black line is for all ranks, and a coloured one for that cluster. "
        f"Findings are shaded.{means}",
        soft=True,
    )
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
            yield Plot(title, values, top, show(top))
