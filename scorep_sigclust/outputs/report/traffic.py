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
MOST_TABLE_GROUPS, MOST_FLOWS = 12, 10
CELL, MARGIN = 14, 20


@dataclass(frozen=True, eq=False)
class Traffic:
    sizes: Floats  # bytes as [sending group, receiving group]
    messages: Floats
    unresolved: int  # messages whose receiver is not known


def read_traffic(run: Run, places: Ints, groups: int) -> Traffic:
    sizes, messages, unresolved = np.zeros(groups**2), np.zeros(groups**2), 0
    for block in run.partners():
        known = block["partner"] >= 0
        unresolved += int(block["messages_sent"][~known].sum())
        ranks, partners = (block[name][known].astype(np.int64) for name in ("rank", "partner"))
        cells = places[ranks] * groups + places[partners]
        sizes += np.bincount(cells, block["bytes_sent"][known].astype(float), groups**2)
        messages += np.bincount(cells, block["messages_sent"][known].astype(float), groups**2)
    return Traffic(sizes.reshape(groups, groups), messages.reshape(groups, groups), unresolved)


def partner_pairs(run: Run) -> Ints | None:
    """The lower and the higher rank of all partners; None if they are too many for a grid."""
    keys, room = [np.empty(0, np.int64)], MOST_PARTNERS * run.rank_count
    for block in run.partners():
        ranks, partners = (
            block[name][block["partner"] >= 0].astype(np.int64) for name in ("rank", "partner")
        )
        if (room := room - len(ranks)) < 0:
            return None
        keys.append(
            (np.minimum(ranks, partners) * run.rank_count + np.maximum(ranks, partners))[ranks != partners]
        )
    ordered = np.sort(np.concatenate(keys))
    return np.column_stack(np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], run.rank_count))


def describe_traffic(traffic: Traffic) -> str:
    sizes = traffic.sizes
    summary = f"{count(int(traffic.messages.sum()), 'message')} carried {byte_size(sizes.sum())}"
    if len(sizes) > 1 and sizes.any():
        summary += f", {percent(1 - sizes.trace() / sizes.sum())} of it from one cluster to another"
    summary += "."
    if traffic.unresolved:
        summary += f" The receiver of another {count(traffic.unresolved, 'message')} is not known."
    return summary


def draw_traffic(traffic: Traffic, groups: list[Group]) -> Element:
    weights = np.sqrt(traffic.sizes / (traffic.sizes.max() or 1))
    return (_table if len(groups) <= MOST_TABLE_GROUPS else _matrix)(traffic, weights, groups)


def _flow(traffic: Traffic, source: int, target: int) -> tuple[str, str]:
    messages = int(traffic.messages[source, target])
    return byte_size(traffic.sizes[source, target]) if messages else "", count(messages, "message")


def _table(traffic: Traffic, weights: Floats, groups: list[Group]) -> Element:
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
    side, is_dense, rules = MARGIN + CELL * len(groups), len(groups) > 32, []
    for place, group in enumerate(groups):
        at = MARGIN + CELL * place + CELL // 2
        if not (is_dense and place % 2):
            rules += [tag("text", group.label, x=at, y=10), tag("text", group.label, x=10, y=at)]
        rules.append(tag("path.rule", d=f"M{MARGIN} {at}H{side}M{at} {MARGIN}V{side}"))
    drawing = tag(
        "svg.matrix.dense" if is_dense else "svg.matrix",
        (rules, tag("path", d=_squares(weights, traffic.messages))),
        role="img",
        aria_label="Bytes between clusters",
        width=side,
        viewBox=f"0 0 {side} {side}",
    )
    heaviest = np.lexsort((-traffic.messages.ravel(), -traffic.sizes.ravel()))
    pairs = [
        divmod(int(cell), len(groups))
        for cell in heaviest[: min(MOST_FLOWS, np.count_nonzero(traffic.messages))]
    ]
    flows = ([(chip(groups[a]), " to ", chip(groups[b])), *_flow(traffic, a, b)] for a, b in pairs)
    caption = tag("figcaption.soft", "A square's area follows the bytes sent.")
    return tag(
        "div.pair", tag("figure", drawing, caption), table(["Largest flows", "Size", "Messages"], flows)
    )


def _squares(weights: Floats, messages: Floats) -> str:
    """An SVG path with a square per flow, whose area follows its bytes."""
    parts = []
    for source, target in np.argwhere(messages).tolist():
        side = max(2, round((CELL - 1) * weights[source, target]))
        x, y = (MARGIN + CELL * place + (CELL - side) // 2 for place in (target, source))
        parts.append(f"M{x} {y}h{side}v{side}h-{side}z")
    return "".join(parts)
