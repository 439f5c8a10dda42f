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
HEADROOM = 1.08  # the height of a drawing over its highest value


def time_chart(chart: blocks.TimeChart) -> blocks.Html:
    """Draw a curve per row, over one axis of seconds."""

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
    """Draw a band of stacked shares for each name, and for each cluster that the page shows."""
    start = chart.start
    end = start + chart.seconds
    shown = [key for key in chart.shares if isinstance(key, str) or key in groups]
    rows = [_band(chart, key, groups, MOST_CELLS // len(shown)) for key in shown]
    axes: list[Content] = [tag("small", "time"), time_axis(start, end)]
    if chart.times:
        axes += [tag("small", "iteration"), step_axis(chart.times.count, chart.times, (start, end))]
    keys = []
    for place, label in enumerate(chart.labels):
        if label:
            keys.append(tag("span", tag(f"i.band{place}"), f"{label} "))
    content = tag("p.legend", keys), tag("div.bands", rows, axes)
    return html(zoomable(content, start, end, times=chart.times, is_linked=True))


def _band(chart: blocks.BandChart, key: int | str, groups: Mapping[int, Group], most_cells: int) -> Content:
    """Return the name of one band, and its drawing with the marks below."""
    tops = _coarse(np.array(chart.shares[key], float), most_cells).cumsum(axis=1)
    areas = []
    for place, (top, label) in enumerate(zip(tops.T, chart.labels, strict=False)):
        if label:
            percentages = np.rint(100 * top.clip(0, 1)).tolist()
            areas.append(_line(f"path.band{place}", percentages, label, is_area=True))
    if isinstance(key, str):
        title = key
        name = tag("small", key, title=key)
    else:
        group = groups[key]
        title = f"Cluster {group.label}"
        name = tag("span", chip(group), " ", tag("small", count(len(group.ranks), "rank")))
    canvas = _canvas(f"{title} over time", 100, reversed(areas), unit="stacked")  # the tallest is behind
    marks = [_mark(chart, mark) for mark in chart.marks if mark.cluster == key]
    return name, pane(canvas, marks)


def _mark(chart: blocks.BandChart, mark: blocks.Mark) -> Element:
    """Draw a labelled line below the mark's span, or a dotted one below the whole band."""
    whole = (chart.start, chart.start + chart.seconds)
    left, right = np.interp(mark.span or whole, whole, (0, 100))
    style = f"margin-left:{left:.2f}%;width:{right - left:.2f}%"
    name = "p.mark" if mark.span else "p.mark.undated"
    return tag(name, tag("b", mark.label), style=style, title=shorten(mark.text, 120))


def _coarse(shares: Floats, most_cells: int) -> Floats:
    """Return the means over as many equal steps as fit into so many cells."""
    used = max(int(shares.any(axis=0).sum()), 1)
    steps = min(len(shares), max(most_cells // used, 1))
    edges = np.linspace(0, len(shares), steps + 1)
    # The mean between two edges is the growth of the running sum, over their distance.
    old_edges = np.arange(len(shares) + 1)
    reached = [np.interp(edges, old_edges, np.append(0, column.cumsum())) for column in shares.T]
    means: Floats = (np.diff(reached) / np.diff(edges)).T
    return means


def plot_chart(chart: blocks.PlotChart, groups: Mapping[int, Group]) -> blocks.Html:
    """Draw plots side by side, which zoom together."""
    chips = []
    for cluster, group in groups.items():
        if any(cluster in plot.lines for plot in chart.plots):
            chips.append((" ", chip(group)))
    legend = tag("p.legend", tag("i.all"), "all ranks; clusters", chips) if chips else None
    plots = tag("div.plots", (_plot(chart, plot, groups) for plot in chart.plots))
    return html(zoomable((legend, plots), 0, chart.steps, "steps", chart.times, is_linked=bool(chart.times)))


def _plot(chart: blocks.PlotChart, plot: blocks.Plot, groups: Mapping[int, Group]) -> Element:
    """Draw one plot with its title and axes."""
    times = chart.times
    factor, unit = _shown_unit(plot)
    lines = []
    for cluster, values in plot.lines.items():
        if cluster is None:
            colour = "all"
            label = "all ranks"
        elif cluster in groups:
            colour = groups[cluster].colour
            label = f"cluster {groups[cluster].label}"
        else:
            continue
        scaled = [None if value is None else value * factor for value in values]
        # The last value may be for fewer steps than the others.
        reach = len(values) * times.stride / chart.steps if times else 1
        lines.append(_line(f"path.{colour}", scaled, label, reach=reach))
    height = (plot.top or 1) * factor * HEADROOM
    canvas = _canvas(plot.title, height, _shades(chart.spans, chart.steps, height), lines, unit=unit)
    title = tag("h3", plot.title, " ", tag("small", f"from 0 to {plot.top_text}"))
    axes = [step_axis(chart.steps)]
    if times:
        axes.append(time_axis(times.edges[0], times.edges[-1], times))
    return tag("figure", title, pane(canvas), axes)


def _shown_unit(plot: blocks.Plot) -> tuple[float, str]:
    """Return the factor from a plot's values to those under the pointer, and the unit of those."""
    if plot.unit == "s":
        return time_unit(plot.top)
    if plot.unit == "%":
        return 100, "%"
    return 1, plot.unit


def _canvas(label: str, height: float, *content: Content, unit: str = "") -> Element:
    """Return an SVG of width 1 whose y is the value itself, so that page.js can read values off it."""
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
    """Yield a rectangle for each span. `whole` is the chart's length in the same unit."""
    for start, end in spans:
        yield tag(
            "rect", x=f"{start / whole:.5f}", width=f"{(end - start) / whole:.5f}", height=f"{height:.4g}"
        )


def _line(
    name: str, values: Sequence[float | None], label: str, is_area: bool = False, reach: float = 1
) -> Element | None:
    """Draw a path that holds each value for its step, with a gap where there is none.

    The steps together take `reach` of the width. `valueAt` in page.js reads such a path.
    """
    if not len(values):
        return None
    texts = ["" if value is None or math.isnan(value) else f"{value:.3g}" for value in values]
    parts = []
    step = 0
    is_drawing = False
    for text, equals in groupby(texts):
        length = len(list(equals))
        if text:
            parts.append(f"V{text}h{length}" if is_drawing else f"M{step} {text}h{length}")
        step += length
        is_drawing = bool(text)
    if is_area:
        parts.append("V0H0")
    return tag(name, d="".join(parts), transform=f"scale({reach / len(values):.7g} 1)", data_label=label)
