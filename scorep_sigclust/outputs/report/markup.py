"""Turns the blocks of a section into HTML."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from scorep_sigclust.model import blocks
from scorep_sigclust.outputs.report import charts, lanes
from scorep_sigclust.outputs.report.bars import bar_charts
from scorep_sigclust.outputs.report.elements import html, tag
from scorep_sigclust.outputs.report.groups import Group
from scorep_sigclust.outputs.report.listings import draw_listing
from scorep_sigclust.outputs.report.prose import Names, RankLists

ROOM_FOR_RANKS = 20_000  # characters, per section


def markup(name: str, section: Sequence[blocks.Block], groups: Mapping[int, Group], names: Names) -> str:
    """Return a section's HTML, without its key figures. `groups` has the clusters on the page, by id."""
    return "\n".join(part.markup for part in _parts(name, section, groups, names))


def evidence_anchors(name: str, section: Iterable[blocks.Block]) -> Iterator[tuple[str, blocks.Evidence]]:
    """Yield each piece of evidence in a section, after the id that it has on the page."""
    pieces = [block for block in section if isinstance(block, blocks.Evidence)]
    for number, piece in enumerate(pieces, 1):
        yield f"{name}-{number}", piece


def _parts(
    name: str, section: Sequence[blocks.Block], groups: Mapping[int, Group], names: Names
) -> Iterator[blocks.Html]:
    """Yield the HTML of each block. Bar charts that follow each other are drawn together."""
    anchors = evidence_anchors(name, section)
    lists = RankLists(ROOM_FOR_RANKS)
    colours = lanes.colours_of(block for block in section if isinstance(block, blocks.CallChart))
    for kind, neighbours in groupby(section, type):
        if kind is blocks.BarChart:
            yield bar_charts([chart for chart in neighbours if isinstance(chart, blocks.BarChart)], groups)
            continue
        for block in neighbours:
            if isinstance(block, blocks.Paragraph):
                yield html(tag("p.soft" if block.soft else "p", names.set_apart(str(block.text))))
            elif isinstance(block, blocks.Heading):
                yield html(tag("h3", names.set_apart(str(block.text))))
            elif isinstance(block, blocks.Evidence):
                anchor, _ = next(anchors)
                yield html(tag("div", id=anchor))
            elif isinstance(block, blocks.Listing):
                yield html(draw_listing(block, groups, names, lists))
            elif isinstance(block, blocks.TimeChart):
                yield charts.time_chart(block)
            elif isinstance(block, blocks.BandChart):
                yield charts.band_chart(block, groups)
            elif isinstance(block, blocks.PlotChart):
                yield charts.plot_chart(block, groups)
            elif isinstance(block, blocks.CallChart):
                yield lanes.call_chart(block, groups, colours)
            elif isinstance(block, blocks.Html):
                yield block
            elif not isinstance(block, blocks.KeyFigure):
                raise TypeError(f"a {type(block).__name__} is no block of the report")
