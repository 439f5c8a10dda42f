"""Messages between clusters, from one pass over the partners of all ranks."""

from __future__ import annotations

from itertools import starmap

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.run import Run
from scorep_sigclust.outputs.report.elements import Content, Element, chip, table, tag
from scorep_sigclust.outputs.report.groups import Group
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import byte_size, count, percent

MOST_PARTNERS = 32  # per rank on average; a 27-point stencil has 26
MOST_TABLE_GROUPS = 12  # more are drawn as a matrix of squares
MOST_LABELLED_GROUPS = 32  # with more, the matrix labels every other one
MOST_FLOWS = 10  # in the list beside the matrix
CELL = 14  # pixels
MARGIN = 20


@dataclass(frozen=True, eq=False)
class Traffic:
    """What the groups of the page send to each other."""

    sizes: Floats  # bytes as [sending group, receiving group]
    messages: Floats
    unresolved: int  # messages whose receiver is not known


def read_traffic(run: Run, places: Ints, groups: int) -> Traffic:
    """Add up the messages between groups. `places` has the group of each rank."""
    sizes = np.zeros(groups**2)
    messages = np.zeros(groups**2)
    unresolved = 0
    for block in run.partners():
        known = block["partner"] >= 0
        unresolved += int(block["messages_sent"][~known].sum())
        cells = places[block["rank"][known]] * groups + places[block["partner"][known]]
        sizes += np.bincount(cells, block["bytes_sent"][known].astype(float), groups**2)
        messages += np.bincount(cells, block["messages_sent"][known].astype(float), groups**2)
    return Traffic(sizes.reshape(groups, groups), messages.reshape(groups, groups), unresolved)


def partner_pairs(run: Run) -> Ints | None:
    """Return the lower and the higher rank of all partners, or None if they are too many for a grid."""
    keys = [np.empty(0, np.int64)]  # each pair as one number
    room = MOST_PARTNERS * run.rank_count
    for block in run.partners():
        known = block["partner"] >= 0
        ranks = block["rank"][known].astype(np.int64)
        partners = block["partner"][known].astype(np.int64)
        room -= len(ranks)
        if room < 0:
            return None
        pairs = np.minimum(ranks, partners) * run.rank_count + np.maximum(ranks, partners)
        keys.append(pairs[ranks != partners])
    ordered = np.sort(np.concatenate(keys))
    distinct = ordered[np.diff(ordered, prepend=-1) > 0]
    return np.column_stack(np.divmod(distinct, run.rank_count))


def describe_traffic(traffic: Traffic) -> str:
    """Return a sentence or two on all messages together."""
    sizes = traffic.sizes
    summary = f"{count(int(traffic.messages.sum()), 'message')} carried {byte_size(sizes.sum())}"
    if len(sizes) > 1 and sizes.any():
        summary += f", {percent(1 - sizes.trace() / sizes.sum())} of it from one cluster to another"
    summary += "."
    if traffic.unresolved:
        summary += f" The receiver of another {count(traffic.unresolved, 'message')} is not known."
    return summary


def draw_traffic(traffic: Traffic, groups: list[Group]) -> Element:
    """Draw the bytes between groups: as a table for a few groups, and as a matrix for many."""
    weights = np.sqrt(traffic.sizes / (traffic.sizes.max() or 1))
    if len(groups) <= MOST_TABLE_GROUPS:
        return _table(traffic, weights, groups)
    return tag("div.pair", _matrix(traffic, weights, groups), _largest_flows(traffic, groups))


def _flow(traffic: Traffic, source: int, target: int) -> tuple[str, str]:
    """Spell the bytes and the number of messages from one group to another."""
    messages = int(traffic.messages[source, target])
    return byte_size(traffic.sizes[source, target]) if messages else "", count(messages, "message")


def _table(traffic: Traffic, weights: Floats, groups: list[Group]) -> Element:
    """Draw a table whose cells are shaded by their weights."""

    def cell(source: int, target: int) -> Element:
        size, messages = _flow(traffic, source, target)
        return tag(
            "td", size, title=messages, style=f"background:rgba(60,120,190,{weights[source, target] / 2:.2f})"
        )

    def row(source: int, group: Group) -> list[Content]:
        each = byte_size(traffic.sizes[source].sum() / len(group.ranks))
        return [chip(group), *(cell(source, target) for target in range(len(groups))), each]

    return table(["From \\ to", *map(chip, groups), "Sent per rank"], starmap(row, enumerate(groups)))


def _matrix(traffic: Traffic, weights: Floats, groups: list[Group]) -> Element:
    """Draw a matrix with a square for each flow."""
    side = MARGIN + CELL * len(groups)
    is_dense = len(groups) > MOST_LABELLED_GROUPS
    rules = []
    for place, group in enumerate(groups):
        at = MARGIN + CELL * place + CELL // 2
        if not is_dense or place % 2 == 0:
            rules.append(tag("text", group.label, x=at, y=MARGIN // 2))
            rules.append(tag("text", group.label, x=MARGIN // 2, y=at))
        rules.append(tag("path.rule", d=f"M{MARGIN} {at}H{side}M{at} {MARGIN}V{side}"))
    drawing = tag(
        "svg.matrix.dense" if is_dense else "svg.matrix",
        rules,
        tag("path", d=_squares(weights, traffic.messages)),
        role="img",
        aria_label="Bytes between clusters",
        width=side,
        viewBox=f"0 0 {side} {side}",
    )
    return tag("figure", drawing, tag("figcaption.soft", "A square's area follows the bytes sent."))


def _largest_flows(traffic: Traffic, groups: list[Group]) -> Element:
    """List the flows with most bytes."""
    heaviest = np.lexsort((-traffic.messages.ravel(), -traffic.sizes.ravel()))
    shown = min(MOST_FLOWS, np.count_nonzero(traffic.messages))
    rows: list[list[Content]] = []
    for cell in heaviest[:shown].tolist():
        source, target = divmod(cell, len(groups))
        route = chip(groups[source]), " to ", chip(groups[target])
        rows.append([route, *_flow(traffic, source, target)])
    return table(["Largest flows", "Size", "Messages"], rows)


def _squares(weights: Floats, messages: Floats) -> str:
    """Return an SVG path with a square per flow, whose area follows its bytes."""
    parts = []
    for source, target in np.argwhere(messages).tolist():
        side = max(2, round((CELL - 1) * weights[source, target]))
        inset = MARGIN + (CELL - side) // 2
        x = inset + CELL * target
        y = inset + CELL * source
        parts.append(f"M{x} {y}h{side}v{side}h-{side}z")
    return "".join(parts)
