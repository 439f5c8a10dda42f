"""Maps with a cell per rank. A large map is a picture with a pixel per rank."""

from __future__ import annotations

import math

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.definitions import System
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.outputs.report.elements import Content, Element, chip, tag
from scorep_sigclust.outputs.report.grid import Grid
from scorep_sigclust.outputs.report.groups import FILLS, Group
from scorep_sigclust.outputs.report.pictures import CLEAR, png_address
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import count, shorten

WIDTH, HEIGHT, LEAST_HEIGHT = 520, 440, 48  # pixels at full size
LARGEST_CELL, LEAST_NUMBERED_CELL, LEAST_CELL_WITH_RANK = 44, 17, 32
BADGE, NAME_HEIGHT, LETTER_WIDTH = 18, 15, 7
MOST_BADGES = 8  # a cluster of at most this many ranks has a badge on each
THUMBNAIL_PIXELS = 1 << 15  # for the maps of all single clusters together
ALONE = (CLEAR, "#8090a040", "#2b7fc4")  # no rank, another cluster, this one
MARKS = {"damaged": "!", "muted": "m", "estimated": "e"}


@dataclass(frozen=True, eq=False)
class Layout:
    title: str
    caption: str
    x: Ints  # per rank, in cells
    y: Ints
    row_names: list[tuple[float, str]]  # written to the left, at this y


def grid_layout(grid: Grid) -> Layout:
    *outer, rows, columns = grid.shape
    planes = math.prod(outer)
    across = min(planes, max(1, round(math.sqrt(planes * (rows + 1) / (columns + 1)))))
    plane, cell = np.divmod(grid.cells, rows * columns)
    x = plane % across * (columns + 1) + cell % columns
    y = plane // across * (rows + 1) + cell // columns
    caption = grid.origin + (" Each block is one plane." if outer else "")
    return Layout("By grid", caption, x, y, [])


def node_layout(system: System) -> Layout:
    """A row per node while their names fit; beyond that, a block per node."""
    nodes, firsts, node_of, sizes = np.unique(
        system.rank_nodes, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.argsort(firsts)
    nodes, sizes, node_of = nodes[order], sizes[order], np.argsort(order)[node_of]
    slot = np.empty(system.rank_count, np.int64)
    starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
    slot[np.argsort(node_of, kind="stable")] = np.arange(system.rank_count) - starts

    most, gap = int(sizes.max()), int(sizes.max() > 1)
    if len(nodes) <= 12:
        across, width = 1, min(most, max(16, 2 ** math.ceil(math.log2(system.rank_count) / 2)))
    else:
        width = 2 ** math.ceil(math.log2(most) / 2)
        across = max(1, round(math.sqrt(len(nodes) * (math.ceil(most / width) + gap) / (width + gap))))
    height = math.ceil(most / width)
    row_gap = gap * (height > 1 or across > 1)
    x = node_of % across * (width + gap) + slot % width
    y = node_of // across * (height + row_gap) + slot // width
    names = [
        (row * (height + row_gap) + height / 2, shorten(system.nodes[node].name, 16))
        for row, node in enumerate(nodes[::across].tolist())
    ]
    caption = f"{count(len(nodes), 'node')} with {'up to ' * int(sizes.min() < most)}{count(most, 'rank')}"
    if across > 1:
        caption += f", {across} nodes to a row. A name is that of the row's first node"
    return Layout("By node", caption + ".", x, y, names)


def draw_map(layout: Layout, result: Result, groups: list[Group], places: Ints) -> Element:
    columns, rows = int(layout.x.max()) + 1, int(layout.y.max()) + 1
    margin = max((LETTER_WIDTH * len(name) + 4 for _, name in layout.row_names), default=0) + BADGE // 2
    cell = min(LARGEST_CELL, (WIDTH - margin - BADGE // 2) / columns, HEIGHT / rows)
    # A very long grid is stretched, or it would be a hairline.
    wide, tall = (max(cell, min(LEAST_NUMBERED_CELL, LEAST_HEIGHT / n)) for n in (columns, rows))
    centres = np.column_stack([margin + (layout.x + 0.5) * wide, BADGE / 2 + (layout.y + 0.5) * tall]).round(
        1
    )
    step = math.ceil(NAME_HEIGHT * len(layout.row_names) / (rows * tall)) or 1
    width, height = math.ceil(margin + columns * wide + BADGE / 2), math.ceil(rows * tall + BADGE)
    names = [
        tag("text.name", name, x=margin - BADGE // 2, y=round(BADGE / 2 + y * tall, 1))
        for y, name in layout.row_names[::step]
    ]
    if cell >= LEAST_NUMBERED_CELL:
        drawn: Content = _cells(result, groups, places, centres, cell)
        ranked = " The small number is the rank." * (cell >= LEAST_CELL_WITH_RANK)
        below: Content = tag("p.soft", f"A frame marks a representative.{ranked}")
    else:
        marked = [
            Group(state, "incomplete", np.array(own), None) for state, own in result.run.incomplete.items()
        ]
        badges = (
            tag(f"g.badge.{group.colour}", _badge(group, rank), transform=f"translate({x} {y})")
            for group, rank, x, y in _badges(groups, centres)
        )
        picture = tag(
            "image",
            href=_picture(layout, [*groups, *marked], columns, rows),
            x=margin,
            y=BADGE // 2,
            width=round(columns * wide, 1),
            height=round(rows * tall, 1),
            preserveAspectRatio="none",
        )
        drawn = picture, badges
        below = _each_alone(layout, [*groups, *marked], columns, rows)
    return tag(
        "figure",
        (tag("h3", layout.title), tag("figcaption.soft", layout.caption)),
        tag(
            "svg.map",
            names,
            drawn,
            role="img",
            aria_label=layout.title,
            width=width,
            viewBox=f"0 0 {width} {height}",
        ),
        below,
    )


def _picture(layout: Layout, groups: list[Group], columns: int, rows: int) -> str:
    pixels = np.zeros((rows, columns), np.int64)
    for group in groups:
        pixels[layout.y[group.ranks], layout.x[group.ranks]] = 1 + list(FILLS).index(group.colour)
    return png_address(pixels, [CLEAR, *FILLS.values()])


def _badge(group: Group, rank: int) -> Content:
    return tag("title", f"rank {rank}"), tag("circle", r=8.5), tag("text.tight", group.label)


def _each_alone(layout: Layout, groups: list[Group], columns: int, rows: int) -> Element | None:
    """A pixel stands for several cells. A small cluster takes all that it touches, or it would not show."""
    side = math.isqrt(THUMBNAIL_PIXELS // len(groups))
    width, height = min(columns, side), min(rows, side)
    places = layout.y * height // rows * width + layout.x * width // columns
    sizes = np.bincount(places, minlength=width * height)
    shape = f"aspect-ratio:{min(3, max(1 / 3, columns / rows)):.2f}"

    def alone(group: Group) -> Element:
        own = np.bincount(places[group.ranks], minlength=len(sizes))
        is_few = len(group.ranks) < len(places) // 50
        pixels = np.where(
            (own > 0) & (is_few | (own / sizes.clip(1) >= len(group.ranks) / len(places))), 2, sizes > 0
        )
        picture = png_address(pixels.reshape(height, width), ALONE)
        return tag("div", chip(group), tag("img", src=picture, alt=f"Cluster {group.label}", style=shape))

    if len(groups) < 2:
        return None
    content = tag("summary", "Each cluster alone"), tag("div.alone", map(alone, groups))
    return tag("details", content, open="" if len(groups) <= 16 else None)


def explain_marks(run: Run) -> str:
    marks = [f"“{MARKS[state]}” marks {state} ranks" for state in run.incomplete]
    return f"{' and '.join(marks)}; a large map draws them in black." if marks else ""


def _cells(result: Result, groups: list[Group], places: Ints, centres: Floats, size: float) -> list[Element]:
    states = {rank: state for state, ranks in result.run.incomplete.items() for rank in ranks}
    cells = []
    for rank, (x, y) in enumerate(centres.tolist()):
        group, state = groups[places[rank]], states.get(rank, "")
        stands = bool(group.cluster and group.cluster.representative == rank)
        facts = [
            f"rank {rank}",
            f"cluster {group.label}",
            shorten(result.run.system.host_of(rank), 40),
            state,
        ]
        title = tag("title", ", ".join(filter(None, [*facts, "representative" * stands])))
        corner, side, label = round(1 - size / 2, 1), round(size - 2, 1), group.label + MARKS.get(state, "")
        texts = [tag("text.tight", label)]
        if size >= LEAST_CELL_WITH_RANK:
            texts = [tag("text", label, y=-5), tag("text.rank", rank, y=9)]
        square = tag("rect", x=corner, y=corner, width=side, height=side)
        name = f"g.{group.colour}{'.stands' * stands}"
        cells.append(tag(name, title, square, texts, transform=f"translate({x:g} {y:g})"))
    return cells


def _badges(groups: list[Group], centres: Floats) -> list[tuple[Group, int, float, float]]:
    """Numbers that do not overlap. Small clusters choose first, since a lone rank is less than a pixel."""
    badges: list[tuple[Group, int, float, float]] = []
    for group in sorted(groups, key=lambda group: len(group.ranks)):
        few = len(group.ranks) <= MOST_BADGES
        distances = np.square(centres[group.ranks] - centres[group.ranks].mean(axis=0)).sum(axis=1)
        outwards = group.ranks[np.argsort(distances, kind="stable")]
        for rank in outwards[:: math.ceil(len(outwards) / (4 * MOST_BADGES))].tolist():
            x, y = centres[rank].tolist()
            if all(max(abs(x - other_x), abs(y - other_y)) >= BADGE for *_, other_x, other_y in badges):
                badges.append((group, rank, x, y))
                if not few:
                    break
    return badges
