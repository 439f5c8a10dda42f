"""Turns blocks into HTML."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from scorep_sigclust.model import blocks
from scorep_sigclust.model.names import function_labels
from scorep_sigclust.outputs.report import courses, lanes
from scorep_sigclust.outputs.report.elements import Content, Element, chip, html, table, tag
from scorep_sigclust.outputs.report.groups import Group
from scorep_sigclust.outputs.report.prose import Names, RankLists
from scorep_sigclust.text import shorten

NAME_WIDTH, CALLERS_WIDTH = 70, 90
MOST_OPEN_BARS = 100  # more than this, and the remaining charts start folded
ROOM_FOR_RANKS = 20_000  # characters, per section
MOST_NARROW_COLUMNS = 3  # on a narrow screen, a table with more has a line per cell
_NUMBER = re.compile(r"|[▼<>+\-\N{MINUS SIGN} ]*[0-9][0-9.,]*.{0,12}")


def markup(name: str, section: Sequence[blocks.Block], groups: Mapping[int, Group], names: Names) -> str:
    """`groups` has the clusters that the page shows, by id. Key figures are left to the page."""
    return "\n".join(part.markup for part in _parts(name, section, groups, names))


def evidence_anchors(name: str, section: Iterable[blocks.Block]) -> Iterator[tuple[str, blocks.Evidence]]:
    """Yield each piece of evidence in a section, after the id that it has on the page."""
    pieces = (block for block in section if isinstance(block, blocks.Evidence))
    return ((f"{name}-{number}", piece) for number, piece in enumerate(pieces, 1))


def _parts(
    name: str, section: Sequence[blocks.Block], groups: Mapping[int, Group], names: Names
) -> Iterator[blocks.Html]:
    anchors, lists = evidence_anchors(name, section), RankLists(ROOM_FOR_RANKS)
    colours = lanes.colours_of(block for block in section if isinstance(block, blocks.CallChart))
    for kind, run in groupby(section, type):
        if kind is blocks.BarChart:
            yield _bar_charts([chart for chart in run if isinstance(chart, blocks.BarChart)], groups)
            continue
        for block in run:
            if isinstance(block, blocks.Paragraph):
                yield html(tag("p.soft" if block.soft else "p", names.set_apart(str(block.text))))
            elif isinstance(block, blocks.Heading):
                yield html(tag("h3", names.set_apart(str(block.text))))
            elif isinstance(block, blocks.Evidence):
                yield html(tag("div", id=next(anchors)[0]))
            elif isinstance(block, blocks.Listing):
                yield html(_listing(block, groups, names, lists))
            elif isinstance(block, blocks.TimeChart):
                yield courses.time_chart(block)
            elif isinstance(block, blocks.BandChart):
                yield courses.band_chart(block, groups)
            elif isinstance(block, blocks.PlotChart):
                yield courses.plot_chart(block, groups)
            elif isinstance(block, blocks.CallChart):
                yield lanes.call_chart(block, groups, colours)
            elif isinstance(block, blocks.Html):
                yield block
            elif not isinstance(block, blocks.KeyFigure):
                raise TypeError(f"a {type(block).__name__} is no block of the report")


def _listing(listing: blocks.Listing, groups: Mapping[int, Group], names: Names, lists: RankLists) -> Element:
    def content(cell: blocks.Cell) -> Content:
        if isinstance(cell, blocks.Ranks):
            return lists.of(cell.ranks)
        if isinstance(cell, blocks.Name):
            return tag("code", cell.text, title=cell.full if cell.full not in ("", cell.text) else None)
        return names.set_apart(cell) if isinstance(cell, str) else _label(cell, groups)

    def is_shown(cell: blocks.Cell) -> bool:
        return isinstance(cell, str | blocks.Ranks | blocks.Name) or cell in groups

    rows = [row for row in listing.rows if all(map(is_shown, row))]
    has_words = {
        place
        for row in rows
        for place, cell in enumerate(row)
        if not (isinstance(cell, str) and _NUMBER.fullmatch(cell))
    }
    titles = dict(enumerate(cell if isinstance(cell, str) else f"Cluster {cell}" for cell in listing.header))
    is_wide = len(titles) > MOST_NARROW_COLUMNS

    def element(name: str, place: int, inner: Content, title: str | None = None) -> Element:
        return tag(
            name + ".words" * (place in has_words),
            tag("div", inner) if title and place in has_words else inner,
            data_title=title,
        )

    header = [element("th", place, _label(cell, groups)) for place, cell in enumerate(listing.header)]
    body = (
        [
            element("td" if place else "th", place, content(cell), titles.get(place) if is_wide else None)
            for place, cell in enumerate(row)
        ]
        for row in rows
    )
    return table(header, body, "table.numbers.wide" if is_wide else "table.numbers")


def _label(cell: str | int, groups: Mapping[int, Group]) -> Content:
    """None for a cluster that the page does not show."""
    return cell if isinstance(cell, str) else chip(groups[cell]) if cell in groups else None


def _bar_charts(charts: list[blocks.BarChart], groups: Mapping[int, Group]) -> blocks.Html:
    shown = [[bar for bar in one.bars if isinstance(bar.label, str) or bar.label in groups] for one in charts]
    panels = [_panel(chart, bars, groups) for chart, bars in zip(charts, shown, strict=True)]
    opened = 6 if 6 * max(map(len, shown)) <= MOST_OPEN_BARS else 3
    folded = panels[opened:]
    more = (
        tag("details.more", tag("summary", f"{len(folded)} more"), tag("div.panels", folded))
        if folded
        else None
    )
    return html(tag("div.panels", panels[:opened]), more)


def _panel(chart: blocks.BarChart, bars: list[blocks.Bar], groups: Mapping[int, Group]) -> Element:
    top = chart.top or max((max(bar.value, *bar.whisker or (0,)) for bar in bars), default=0) or 1

    def row(bar: blocks.Bar) -> Content:
        value, low, high = (round(100 * float(v) / top, 1) for v in (bar.value, *(bar.whisker or (0, 0))))
        colour = "c1" if isinstance(bar.label, str) else groups[bar.label].colour
        whisker = tag("u", style=f"left:{low}%;width:{high - low:.1f}%") if high > low else None
        track = tag("span.track", tag(f"i.{colour}", style=f"width:{value}%"), whisker)
        return tag("span", _label(bar.label, groups)), track, tag("span", bar.text), tag("small", bar.remark)

    name, callers, full = _path_name([chart.title] if isinstance(chart.title, str) else chart.title)
    return tag(
        "div.panel",
        (tag("h4", name), tag("p.callers", callers), tag("p.soft", chart.note)),
        tag("details.full", tag("summary", "full name"), full) if full else None,
        tag("div.bars", map(row, bars)),
    )


def _path_name(names: Sequence[str]) -> tuple[str, str, str]:
    """Return the last function and its callers as written, and the recorded path if that differs."""
    labels = function_labels(names)
    *callers, name = (labels[name] for name in names)
    nearest = " > ".join(callers)
    is_whole = [*callers, name] == list(names) and len(nearest) <= CALLERS_WIDTH
    recorded = f"{shorten(' > '.join(names[:-1]), 600)} > {names[-1]}".removeprefix(" > ")
    return (
        shorten(name, NAME_WIDTH),
        nearest if len(nearest) <= CALLERS_WIDTH else "…" + nearest[-CALLERS_WIDTH:],
        "" if is_whole else recorded,
    )
