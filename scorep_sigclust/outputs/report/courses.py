"""Draws the charts of values over time or over steps."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

import numpy as np

from scorep_sigclust.model import blocks
from scorep_sigclust.outputs.report.elements import Content, Element, chip, html, tag
from scorep_sigclust.outputs.report.groups import Group
from scorep_sigclust.text import count, seconds, shorten

WIDTH, HEIGHT = 1000, 100


def time_chart(chart: blocks.TimeChart) -> blocks.Html:
    def row(own: blocks.TimeRow) -> Content:
        name = shorten(own.name, 32)
        usual = tag("path.usual", d=_steps(own.usual, chart.top) if len(own.usual) else "")
        lines = _shades(own.spans, chart.seconds), usual, tag("path", d=_steps(own.values, chart.top))
        return tag("span", name), _canvas(f"{name} over time", lines), tag("small", own.remark)

    return html(tag("div.timeline", map(row, chart.rows), tag("span"), _time_axis(chart.seconds)))


def band_chart(chart: blocks.BandChart, groups: Mapping[int, Group]) -> blocks.Html:
    def line(mark: blocks.Mark) -> Element:
        start, end = (100 * time / chart.seconds for time in mark.span or (0, chart.seconds))
        style = f"margin-left:{start:.1f}%;width:{end - start:.1f}%"
        return tag(
            "p.mark" if mark.span else "p.mark.undated", tag("b", mark.label), style=style, title=mark.text
        )

    def row(key: int | str) -> Content:
        tops = zip(*(accumulate(parts) for parts in chart.shares[key]), strict=True)
        areas = [tag(f"path.band{n}", d=f"{_steps(top, 1, 1)}V{HEIGHT}H0") for n, top in enumerate(tops)]
        if isinstance(key, str):
            title, name = key, tag("small", key, title=key)
        else:
            title = f"Cluster {groups[key].label}"
            name = tag("span", chip(groups[key]), " ", tag("small", count(len(groups[key].ranks), "rank")))
        canvas = _canvas(f"{title} over time", reversed(areas))  # the tallest lies behind
        return name, tag("div", canvas, (line(mark) for mark in chart.marks if mark.cluster == key))

    rows = (row(key) for key in chart.shares if isinstance(key, str) or key in groups)
    return html(
        tag("p.legend", ((tag(f"i.band{n}"), f"{label} ") for n, label in enumerate(chart.labels) if label)),
        tag("div.bands", rows, tag("span"), _time_axis(chart.seconds)),
    )


def plot_chart(chart: blocks.PlotChart, groups: Mapping[int, Group]) -> blocks.Html:
    # Labels stand evenly, so each has to be a whole step.
    parts = next(parts for parts in (4, 5, 3, 2, 1) if chart.steps % parts == 0 or chart.steps > 200)

    def figure(plot: blocks.Plot) -> Element:
        lines = (
            tag(f"path.{'all' if key is None else groups[key].colour}", d=_steps(values, plot.top or 1))
            for key, values in plot.lines.items()
            if key is None or key in groups
        )
        return tag(
            "figure",
            tag("h3", plot.title, " ", tag("small", f"from 0 to {plot.top_text}")),
            _canvas(plot.title, _shades(chart.spans, chart.steps), lines),
            _axis(f"{chart.steps * part // parts:,}" for part in range(parts + 1)),
        )

    shown = [(" ", chip(group)) for key, group in groups.items() if any(key in p.lines for p in chart.plots)]
    return html(
        tag("p.legend", "Clusters", shown) if shown else None, tag("div.plots", map(figure, chart.plots))
    )


def _canvas(label: str, *content: Content) -> Element:
    box = f"0 0 {WIDTH} {HEIGHT}"
    return tag("svg", content, viewBox=box, preserveAspectRatio="none", role="img", aria_label=label)


def _shades(spans: Sequence[tuple[float, float]], whole: float) -> Iterator[Element]:
    for start, end in spans:
        yield tag(
            "rect",
            x=f"{WIDTH * start / whole:.1f}",
            width=f"{WIDTH * (end - start) / whole:.1f}",
            height=HEIGHT,
        )


def _axis(labels: Iterable[str]) -> Element:
    return tag("div.axis", (tag("small", label) for label in labels))


def _time_axis(longest: float) -> Element:
    return _axis(["0", *(seconds(longest * quarter / 4) for quarter in range(1, 5))])


def _steps(values: Sequence[float | None], top: float, fill: float = 0.92) -> str:
    """An SVG path that holds each value for its bin, with a gap where there is none."""
    heights = np.round(HEIGHT * (1 - fill * np.array([*values, None], float) / top), 1)
    places = np.flatnonzero(np.diff(heights, prepend=np.nan))
    parts, is_drawing = [], False
    for x, height in zip((places * (WIDTH / len(values))).tolist(), heights[places].tolist(), strict=True):
        if is_drawing:
            parts.append(f"H{x:.4g}" if math.isnan(height) else f"H{x:.4g}V{height:g}")
        elif not math.isnan(height):
            parts.append(f"M{x:.4g} {height:g}")
        is_drawing = not math.isnan(height)
    return "".join(parts)
