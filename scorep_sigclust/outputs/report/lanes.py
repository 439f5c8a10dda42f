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
CALL_HEIGHT, WAIT_HEIGHT = 3, 1
LEAST_LABELLED = 0.06  # of the chart's width
NAME_WIDTH = 80


def colours_of(charts: Iterable[blocks.CallChart]) -> dict[str, str]:
    """The functions that take most room in the charts get a colour each."""
    room: Counter[str] = Counter()
    for chart in charts:
        for lane in chart.lanes:
            for name, spans in lane.work.items():
                room[name] += round(
                    WIDTH * sum(end - start for start, end in spans) / (chart.end - chart.start)
                )
    return {name: f"f{place}" for place, (name, _) in enumerate(room.most_common(COLOURS))}


def call_chart(
    chart: blocks.CallChart, groups: Mapping[int, Group], colours: Mapping[str, str]
) -> blocks.Html:
    def row(lane: blocks.Lane) -> Content:
        paths = [
            *(_bars(chart, name, spans, colours.get(name, "rest")) for name, spans in lane.work.items()),
            *(_bars(chart, name, spans, "call") for name, spans in lane.mpi.items()),
            *(_bars(chart, text, spans, "wait") for text, spans in lane.waits.items()),
        ]
        drawing = tag(
            "svg.calls",
            paths,
            viewBox=f"0 0 {WIDTH} {CALL_HEIGHT + WAIT_HEIGHT}",
            preserveAspectRatio="none",
            role="img",
            aria_label=f"The calls of rank {lane.rank}",
        )
        cluster = chip(groups[lane.cluster]) if lane.cluster in groups else None
        return tag("span", cluster, " ", tag("small", f"rank {lane.rank}")), pane(
            drawing, _labels(chart, lane)
        )

    drawn = {name for lane in chart.lanes for name in lane.work}
    keys: list[Content] = [
        tag("span", tag(f"i.{colour}"), tag("code", shorten(name, 40)))
        for name, colour in colours.items()
        if name in drawn
    ]
    for colour, label, occurs in (
        ("rest", "other functions", bool(drawn - colours.keys())),
        ("call", "MPI calls", any(lane.mpi for lane in chart.lanes)),
        ("wait", "waiting", any(lane.waits for lane in chart.lanes)),
    ):
        if occurs:
            keys.append(tag("span", tag(f"i.{colour}"), label))
    rows = tag("div.bands", map(row, chart.lanes), tag("small", "time"), time_axis(chart.start, chart.end))
    return html(zoomable((tag("p.legend", ((key, " ") for key in keys)), rows), chart.start, chart.end))


def _bars(chart: blocks.CallChart, title: str, spans: Sequence[tuple[float, float]], colour: str) -> Element:
    """A thick line for each span."""
    scale = WIDTH / (chart.end - chart.start)
    parts, reached = [f"M0 {CALL_HEIGHT + WAIT_HEIGHT / 2 if colour == 'wait' else CALL_HEIGHT / 2}"], 0
    for start, end in spans:
        left, right = round((start - chart.start) * scale), round((end - chart.start) * scale)
        parts.append(f"m{left - reached} 0h{right - left}")
        reached = right
    return tag(f"path.{colour}", tag("title", shorten(title, NAME_WIDTH)), d="".join(parts))


def _labels(chart: blocks.CallChart, lane: blocks.Lane) -> Iterator[Element]:
    length = chart.end - chart.start
    for name, spans in (*lane.work.items(), *lane.mpi.items()):
        for start, end in spans:
            if end - start >= LEAST_LABELLED * length:
                style = f"left:{(start - chart.start) / length:.2%};width:{(end - start) / length:.2%}"
                yield tag("code", shorten(name, NAME_WIDTH), style=style)
