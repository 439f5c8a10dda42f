"""Draws the tables that sections give as a `Listing`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from scorep_sigclust.model.blocks import Cell, Listing, Name, Ranks
from scorep_sigclust.outputs.report.elements import Content, Element, chip, table, tag
from scorep_sigclust.outputs.report.groups import Group
from scorep_sigclust.outputs.report.prose import Names, RankLists

MOST_NARROW_COLUMNS = 3  # on a narrow screen, a table with more writes each cell after its column's title
_NUMBER = re.compile(r"|[▼<>+\-\N{MINUS SIGN} ]*[0-9][0-9.,]*.{0,12}")  # or an empty cell


def draw_listing(listing: Listing, groups: Mapping[int, Group], names: Names, lists: RankLists) -> Element:
    """Draw a table, without the rows of clusters that the page does not show."""
    rows = [row for row in listing.rows if _is_shown(row, groups)]
    word_columns = _word_columns(rows)
    is_wide = len(listing.header) > MOST_NARROW_COLUMNS

    def element(name: str, column: int, content: Content, title: str | None = None) -> Element:
        if column in word_columns:
            name += ".words"
            if title:
                content = tag("div", content)
        return tag(name, content, data_title=title)

    header = []
    titles = {}
    for column, cell in enumerate(listing.header):
        header.append(element("th", column, _label(cell, groups)))
        if is_wide:
            titles[column] = cell if isinstance(cell, str) else f"Cluster {cell}"
    body = []
    for row in rows:
        cells = []
        for column, value in enumerate(row):
            content = _content(value, groups, names, lists)
            cells.append(element("td" if column else "th", column, content, titles.get(column)))
        body.append(cells)
    return table(header, body, "table.numbers.wide" if is_wide else "table.numbers")


def check_clusters(listing: Listing, cluster_count: int) -> None:
    """Refuse a number that stands for no cluster. Its row would otherwise vanish from the page."""
    for row in listing.rows:
        for cell in row:
            if not isinstance(cell, str | Ranks | Name) and cell not in range(cluster_count):
                raise ValueError(
                    f"a Listing has {cell}, which is no cluster's id; give other numbers as text"
                )


def _is_shown(row: Sequence[Cell], groups: Mapping[int, Group]) -> bool:
    """Tell whether the page shows all clusters that a row names."""
    return all(isinstance(cell, str | Ranks | Name) or cell in groups for cell in row)


def _word_columns(rows: Sequence[Sequence[Cell]]) -> set[int]:
    """Return the columns that hold anything but numbers. They are aligned to the left, and may wrap."""
    columns = set()
    for row in rows:
        for column, cell in enumerate(row):
            if not (isinstance(cell, str) and _NUMBER.fullmatch(cell)):
                columns.add(column)
    return columns


def _content(cell: Cell, groups: Mapping[int, Group], names: Names, lists: RankLists) -> Content:
    """Return what a cell of the body shows."""
    if isinstance(cell, Ranks):
        return lists.of(cell.ranks)
    if isinstance(cell, Name):
        has_longer_name = cell.full not in ("", cell.text)
        return tag("code", cell.text, title=cell.full if has_longer_name else None)
    if isinstance(cell, str):
        return names.set_apart(cell)
    return chip(groups[cell])


def _label(cell: str | int, groups: Mapping[int, Group]) -> Content:
    """Return what a cell of the header shows. That is nothing for a cluster that the page does not show."""
    if isinstance(cell, str):
        return cell
    return chip(groups[cell]) if cell in groups else None
