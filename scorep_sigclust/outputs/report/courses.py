"""Draws the charts of values over time or over steps."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

from scorep_sigclust.model import blocks
from scorep_sigclust.model.arrays import Floats
from scorep_sigclust.outputs.report.axes import pane, step_axis, time_axis, zoomable
from scorep_sigclust.outputs.report.elements import Content, Element, chip, html, tag
from scorep_sigclust.outputs.report.groups import Group
from scorep_sigclust.text import count, shorten, time_unit

MOST_CELLS = 12_000  # steps times shares, over all bands of a chart
HEADROOM = 1.08


def time_chart(chart: blocks.TimeChart) -> blocks.Html:
    def row(own: blocks.TimeRow) -> Content:
        name = shorten(own.name, 32)
        drawing = _canvas(
            f"{name} over time",
            chart.top * HEADROOM,
            _shades(own.spans, chart.seconds, chart.top * HEADROOM),
            _line("path.usual", own.usual, "usual"),
            _line("path", own.values, name),
        )
        return tag("span", name), pane(drawing), tag("small", own.remark)

    rows = tag("div.timeline", map(row, chart.rows), tag("span"), time_axis(0, chart.seconds))
    return html(zoomable(rows, 0, chart.seconds))


def band_chart(chart: blocks.BandChart, groups: Mapping[int, Group]) -> blocks.Html:
    start, end = chart.start, chart.start + chart.seconds
    shown = {key: own for key, own in chart.shares.items() if isinstance(key, str) or key in groups}

    def line(mark: blocks.Mark) -> Element:
        left, right = np.interp(mark.span or (start, end), (start, end), (0, 100))
        style = f"margin-left:{left:.2f}%;width:{right - left:.2f}%"
        name = "p.mark" if mark.span else "p.mark.undated"
        return tag(name, tag("b", mark.label), style=style, title=shorten(mark.text, 120))

    def row(key: int | str) -> Content:
        tops = _coarse(np.array(shown[key], float), MOST_CELLS // len(shown)).cumsum(axis=1)
        areas = [
            _line(f"path.band{place}", np.rint(100 * top.clip(0, 1)).tolist(), label, is_area=True)
            for place, (top, label) in enumerate(zip(tops.T, chart.labels, strict=False))
            if label
        ]
        if isinstance(key, str):
            title, name = key, tag("small", key, title=key)
        else:
            title = f"Cluster {groups[key].label}"
            name = tag("span", chip(groups[key]), " ", tag("small", count(len(groups[key].ranks), "rank")))
        canvas = _canvas(f"{title} over time", 100, reversed(areas), unit="stacked")  # the tallest is behind
        return name, pane(canvas, (line(mark) for mark in chart.marks if mark.cluster == key))

    axes: list[Content] = [tag("small", "time"), time_axis(start, end)]
    if times := chart.times:
        axes += [tag("small", "iteration"), step_axis(times.count, times, (start, end))]
    legend = (tag("span", tag(f"i.band{n}"), f"{label} ") for n, label in enumerate(chart.labels) if label)
    bands = tag("div.bands", map(row, shown), axes)
    return html(zoomable((tag("p.legend", legend), bands), start, end, times=times, is_linked=True))


def _coarse(shares: Floats, most_cells: int) -> Floats:
    """Return the means over as many equal steps as fit into so many cells."""
    used = max(int(shares.any(axis=0).sum()), 1)
    steps = min(len(shares), max(most_cells // used, 1))
    edges = np.linspace(0, len(shares), steps + 1)
    reached = [np.interp(edges, np.arange(len(shares) + 1), np.append(0, own.cumsum())) for own in shares.T]
    means: Floats = (np.diff(reached) / np.diff(edges)).T
    return means


def plot_chart(chart: blocks.PlotChart, groups: Mapping[int, Group]) -> blocks.Html:
    times = chart.times

    def figure(plot: blocks.Plot) -> Element:
        factor, unit = {"s": time_unit(plot.top), "%": (100, "%")}.get(plot.unit, (1, plot.unit))
        height = (plot.top or 1) * factor * HEADROOM
        lines = (
            _line(
                f"path.{'all' if key is None else groups[key].colour}",
                [value and value * factor for value in values],
                "all ranks" if key is None else f"cluster {groups[key].label}",
                # The last value may be for fewer steps than the others.
                reach=len(values) * times.stride / chart.steps if times else 1,
            )
            for key, values in plot.lines.items()
            if key is None or key in groups
        )
        return tag(
            "figure",
            tag("h3", plot.title, " ", tag("small", f"from 0 to {plot.top_text}")),
            pane(_canvas(plot.title, height, _shades(chart.spans, chart.steps, height), lines, unit=unit)),
            step_axis(chart.steps),
            time_axis(times.edges[0], times.edges[-1], times) if times else None,
        )

    shown = [(" ", chip(group)) for key, group in groups.items() if any(key in p.lines for p in chart.plots)]
    legend = tag("p.legend", tag("i.all"), "all ranks; clusters", shown) if shown else None
    content = legend, tag("div.plots", map(figure, chart.plots))
    return html(zoomable(content, 0, chart.steps, "steps", times, is_linked=bool(times)))


def _canvas(label: str, height: float, *content: Content, unit: str = "") -> Element:
    """Its width is 1, and y has the values themselves, so that page.js can read them off the lines."""
    box = f"0 0 1 {height or 1:.4g}"
    return tag(
        "svg.values",
        content,
        viewBox=box,
        preserveAspectRatio="none",
        role="img",
        aria_label=label,
        data_unit=unit,
    )


def _shades(spans: Sequence[tuple[float, float]], whole: float, height: float) -> Iterator[Element]:
    for start, end in spans:
        yield tag(
            "rect", x=f"{start / whole:.5f}", width=f"{(end - start) / whole:.5f}", height=f"{height:.4g}"
        )


def _line(
    name: str, values: Sequence[float | None], label: str, is_area: bool = False, reach: float = 1
) -> Element | None:
    """A path that holds each value for its step, with a gap where there is none."""
    if not len(values):
        return None
    texts = ["" if value is None or math.isnan(value) else f"{value:.3g}" for value in values]
    parts, step, is_drawing = [], 0, False
    for text, equals in groupby(texts):
        length = len(list(equals))
        if text:
            parts.append(f"V{text}h{length}" if is_drawing else f"M{step} {text}h{length}")
        step, is_drawing = step + length, bool(text)
    outline = "".join(parts) + "V0H0" * is_area
    return tag(name, d=outline, transform=f"scale({reach / len(values):.7g} 1)", data_label=label)
