"""Draws what some ranks run, call by call, with their waits below."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from scorep_sigclust.model import blocks
from scorep_sigclust.outputs.report.axes import pane, time_axis, zoomable
from scorep_sigclust.outputs.report.elements import Content, Element, chip, html, tag
from scorep_sigclust.outputs.report.groups import Group
from scorep_sigclust.text import shorten

WIDTH = 100_000  # units of the drawing
COLOURS = 8  # the classes f0 to f7 in page.css
CALL_HEIGHT = 3
WAIT_HEIGHT = 1
LEAST_LABELLED = 0.06  # of the chart's width
NAME_WIDTH = 80


def colours_of(charts: Iterable[blocks.CallChart]) -> dict[str, str]:
    """Give a colour each to the functions that take most room in the charts."""
    room: Counter[str] = Counter()
    for chart in charts:
        for lane in chart.lanes:
            for name, spans in lane.work.items():
                seconds = sum(end - start for start, end in spans)
                room[name] += round(WIDTH * seconds / (chart.end - chart.start))
    return {name: f"f{place}" for place, (name, _) in enumerate(room.most_common(COLOURS))}


def call_chart(
    chart: blocks.CallChart, groups: Mapping[int, Group], colours: Mapping[str, str]
) -> blocks.Html:
    """Draw a lane per rank. `colours` has the CSS class of each function that has a colour of its own."""
    rows = [_lane(chart, lane, groups, colours) for lane in chart.lanes]
    bands = tag("div.bands", rows, tag("small", "time"), time_axis(chart.start, chart.end))
    return html(zoomable((_legend(chart, colours), bands), chart.start, chart.end))


def _lane(
    chart: blocks.CallChart, lane: blocks.Lane, groups: Mapping[int, Group], colours: Mapping[str, str]
) -> Content:
    """Return the name of one lane, and its drawing."""
    paths = [_bars(chart, name, spans, colours.get(name, "rest")) for name, spans in lane.work.items()]
    paths += [_bars(chart, name, spans, "call") for name, spans in lane.mpi.items()]
    paths += [_bars(chart, text, spans, "wait") for text, spans in lane.waits.items()]
    drawing = tag(
        "svg.calls",
        paths,
        viewBox=f"0 0 {WIDTH} {CALL_HEIGHT + WAIT_HEIGHT}",
        preserveAspectRatio="none",
        role="img",
        aria_label=f"The calls of rank {lane.rank}",
    )
    cluster = chip(groups[lane.cluster]) if lane.cluster in groups else None
    title = tag("span", cluster, " ", tag("small", f"rank {lane.rank}"))
    return title, pane(drawing, _labels(chart, lane))


def _legend(chart: blocks.CallChart, colours: Mapping[str, str]) -> Element:
    """Explain the colours that occur in a chart."""
    drawn: set[str] = set()
    for lane in chart.lanes:
        drawn.update(lane.work)
    labels: dict[str, Content] = {}
    for name, colour in colours.items():
        if name in drawn:
            labels[colour] = tag("code", shorten(name, 40))
    if drawn - colours.keys():
        labels["rest"] = "other functions"
    if any(lane.mpi for lane in chart.lanes):
        labels["call"] = "MPI calls"
    if any(lane.waits for lane in chart.lanes):
        labels["wait"] = "waiting"
    keys = [(tag("span", tag(f"i.{colour}"), label), " ") for colour, label in labels.items()]
    return tag("p.legend", keys)


def _bars(chart: blocks.CallChart, title: str, spans: Sequence[tuple[float, float]], colour: str) -> Element:
    """Draw a thick line for each span, all in one path. `barsOf` in page.js reads it."""
    scale = WIDTH / (chart.end - chart.start)
    y = CALL_HEIGHT + WAIT_HEIGHT / 2 if colour == "wait" else CALL_HEIGHT / 2
    parts = [f"M0 {y}"]
    reached = 0
    for start, end in spans:
        left = round((start - chart.start) * scale)
        right = round((end - chart.start) * scale)
        parts.append(f"m{left - reached} 0h{right - left}")
        reached = right
    return tag(f"path.{colour}", tag("title", shorten(title, NAME_WIDTH)), d="".join(parts))


def _labels(chart: blocks.CallChart, lane: blocks.Lane) -> Iterator[Element]:
    """Yield the names that are written on the calls which are wide enough."""
    length = chart.end - chart.start
    for name, spans in (*lane.work.items(), *lane.mpi.items()):
        for start, end in spans:
            if end - start >= LEAST_LABELLED * length:
                style = f"left:{(start - chart.start) / length:.2%};width:{(end - start) / length:.2%}"
                yield tag("code", shorten(name, NAME_WIDTH), style=style)
