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
    """Make an element. `name` may end in classes, as in "p.soft".

    `content` is elements, text and numbers, in lists of any depth. In an attribute's name, _ stands for -.
    Content and attributes that are None are left out.
    """
    name, *classes = name.split(".")
    element = etree.Element(name)
    if any(classes):
        element.set("class", " ".join(classes).strip())
    for key, value in attributes.items():
        if value is not None:
            text = str(value) if key in _DRAWINGS else _readable(str(value))
            element.set(key.replace("_", "-"), text)
    _append(element, content, None)
    return element


def _append(parent: Element, content: Iterable[Content], last: Element | None) -> Element | None:
    """Append content after `last`, the parent's last child so far. Return the new last child."""
    for part in content:
        if isinstance(part, Element):
            parent.append(part)
            last = part
        elif isinstance(part, str | int):
            if last is None:
                parent.text = (parent.text or "") + _readable(str(part))
            else:
                last.tail = (last.tail or "") + _readable(str(part))
        elif part is not None:
            last = _append(parent, part, last)
    return last


def _readable(text: str) -> str:
    """Cut a very long text, and spell out control characters and direction overrides."""
    text = shorten(text, LONGEST_TEXT)
    return text if text.isprintable() else printable(text)


def html(*elements: Element | None) -> Html:
    """Turn elements into markup, a line for each."""
    lines = [
        etree.tostring(element, encoding=str, method="html") for element in elements if element is not None
    ]
    return Html("\n".join(lines))


def fitting(elements: Iterable[Element], room: int) -> list[Element]:
    """Return as many of the first elements as fit into `room` bytes of the file, but at least one."""
    taken: list[Element] = []
    for element in elements:
        room -= len(html(element).markup.encode())
        if room < 0 and taken:
            break
        taken.append(element)
    return taken


def chip(group: Group) -> Element:
    """Draw a cluster's number on its colour."""
    return tag(f"b.chip.{group.colour}", group.label)


def table(
    header: Iterable[Content], rows: Iterable[Iterable[Content]], name: str = "table.numbers"
) -> Element:
    """Make a table that scrolls sideways. A row's first cell is its heading. A cell may be a `td` or `th`."""

    def cell(kind: str, content: Content) -> Element:
        return content if isinstance(content, Element) and content.tag == kind else tag(kind, content)

    def row(first: Content, *cells: Content) -> Element:
        return tag("tr", cell("th", first), (cell("td", content) for content in cells))

    head = tag("thead", tag("tr", (cell("th", content) for content in header)))
    return tag("div.scroll", tag(name, head, (row(*cells) for cells in rows)))
