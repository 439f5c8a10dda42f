"""Draws bar charts, as panels that stand side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from scorep_sigclust.model.blocks import Bar, BarChart, Html
from scorep_sigclust.model.names import function_labels
from scorep_sigclust.outputs.report.elements import Content, Element, chip, html, tag
from scorep_sigclust.outputs.report.groups import Group
from scorep_sigclust.text import shorten

# Widths in characters.
NAME_WIDTH = 70
CALLERS_WIDTH = 90
FULL_CALLERS_WIDTH = 600

OPEN_PANELS = 6  # the others start folded
MOST_OPEN_BARS = 100  # if the open panels could have more, only half of them are open


def bar_charts(charts: Sequence[BarChart], groups: Mapping[int, Group]) -> Html:
    """Draw a panel for each chart, without the bars of clusters that the page does not show."""
    panels = []
    most_bars = 0
    for chart in charts:
        bars = [bar for bar in chart.bars if isinstance(bar.label, str) or bar.label in groups]
        panels.append(_panel(chart, bars, groups))
        most_bars = max(most_bars, len(bars))
    opened = OPEN_PANELS if OPEN_PANELS * most_bars <= MOST_OPEN_BARS else OPEN_PANELS // 2
    parts = [tag("div.panels", panels[:opened])]
    folded = panels[opened:]
    if folded:
        parts.append(tag("details.more", tag("summary", f"{len(folded)} more"), tag("div.panels", folded)))
    return html(*parts)


def _panel(chart: BarChart, bars: list[Bar], groups: Mapping[int, Group]) -> Element:
    """Draw one chart."""
    top = chart.top or max(map(_reach, bars), default=0) or 1
    names = [chart.title] if isinstance(chart.title, str) else chart.title
    name, callers, full = _path_name(names)
    return tag(
        "div.panel",
        tag("h4", name),
        tag("p.callers", callers),
        tag("p.soft", chart.note),
        tag("details.full", tag("summary", "full name"), full) if full else None,
        tag("div.bars", (_row(bar, top, groups) for bar in bars)),
    )


def _reach(bar: Bar) -> float:
    """Return the highest value that a bar or its whisker shows."""
    whisker = bar.whisker or (0, 0)
    return max(bar.value, *whisker)


def _row(bar: Bar, top: float, groups: Mapping[int, Group]) -> Content:
    """Return the four cells of a bar: its label, its drawing, its text and its remark."""

    def percentage(value: float) -> float:
        return round(100 * float(value) / top, 1)

    label: Content = bar.label
    colour = "c1"
    if not isinstance(bar.label, str):
        label = chip(groups[bar.label])
        colour = groups[bar.label].colour
    track = [tag(f"i.{colour}", style=f"width:{percentage(bar.value)}%")]
    low, high = map(percentage, bar.whisker or (0, 0))
    if high > low:
        track.append(tag("u", style=f"left:{low}%;width:{high - low:.1f}%"))
    return tag("span", label), tag("span.track", track), tag("span", bar.text), tag("small", bar.remark)


def _path_name(names: Sequence[str]) -> tuple[str, str, str]:
    """Return the last function and its callers as written, and the recorded path if that differs."""
    labels = function_labels(names)
    written = [labels[name] for name in names]
    callers = " > ".join(written[:-1])
    is_cut = len(callers) > CALLERS_WIDTH
    if is_cut:
        callers = "…" + callers[-CALLERS_WIDTH:]
    recorded = ""
    if is_cut or written != list(names):
        recorded_callers = shorten(" > ".join(names[:-1]), FULL_CALLERS_WIDTH)
        recorded = f"{recorded_callers} > {names[-1]}".removeprefix(" > ")
    return shorten(written[-1], NAME_WIDTH), callers, recorded
