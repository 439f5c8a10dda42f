"""Builds the page's elements. lxml escapes all text, so none from a trace can become markup."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from lxml import etree

from scorep_sigclust.model.blocks import Html
from scorep_sigclust.outputs.report.groups import Group
from scorep_sigclust.text import printable, shorten

LONGEST_TEXT = 3000
_DRAWINGS = ("d", "href", "src", "data_edges")  # attributes that are long, and never hold text from a trace

Element = etree._Element
Content: TypeAlias = "Element | str | int | Iterable[Content] | None"


def tag(name: str, /, *content: Content, **attributes: object) -> Element:
    """`name` may end in classes, as in "p.soft". In an attribute's name, _ stands for -. None is left out."""
    name, *classes = name.split(".")
    element = etree.Element(name, {"class": " ".join(classes).strip()} if any(classes) else None)
    for key, value in attributes.items():
        if value is not None:
            element.set(key.replace("_", "-"), str(value) if key in _DRAWINGS else _readable(str(value)))
    _append(element, content, None)
    return element


def _append(parent: Element, content: Iterable[Content], last: Element | None) -> Element | None:
    for part in content:
        if isinstance(part, Element):
            parent.append(last := part)
        elif isinstance(part, str | int):
            if last is None:
                parent.text = (parent.text or "") + _readable(str(part))
            else:
                last.tail = (last.tail or "") + _readable(str(part))
        elif part is not None:
            last = _append(parent, part, last)
    return last


def _readable(text: str) -> str:
    """Control characters and direction overrides are spelled out."""
    text = shorten(text, LONGEST_TEXT)
    return text if text.isprintable() else printable(text)


def html(*elements: Element | None) -> Html:
    return Html("\n".join(etree.tostring(e, encoding=str, method="html") for e in elements if e is not None))


def chip(group: Group | str) -> Content:
    return group if isinstance(group, str) else tag(f"b.chip.{group.colour}", group.label)


def table(
    header: Iterable[Content], rows: Iterable[Iterable[Content]], name: str = "table.numbers"
) -> Element:
    """The first cell of a row is its heading. A cell may be a `td` or `th` already."""

    def cell(kind: str, content: Content) -> Element:
        return content if isinstance(content, Element) and content.tag == kind else tag(kind, content)

    def row(first: Content, *cells: Content) -> Element:
        return tag("tr", cell("th", first), (cell("td", content) for content in cells))

    head = tag("thead", tag("tr", (cell("th", content) for content in header)))
    return tag("div.scroll", tag(name, head, (row(*cells) for cells in rows)))
