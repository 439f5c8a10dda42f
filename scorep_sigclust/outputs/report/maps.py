"""Draws maps with a cell per rank. A large map is a picture with a pixel per rank."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.outputs.report.elements import Content, Element, chip, tag
from scorep_sigclust.outputs.report.groups import FILLS, Group
from scorep_sigclust.outputs.report.layouts import Layout
from scorep_sigclust.outputs.report.pictures import CLEAR, png_address
from scorep_sigclust.text import shorten

# Pixels at full size.
WIDTH = 520
HEIGHT = 440
LEAST_SIDE = 48  # a very long grid is stretched to this, or it would be a hairline
LARGEST_CELL = 44
LEAST_NUMBERED_CELL = 17  # with smaller cells, the map is a picture
LEAST_CELL_WITH_RANK = 32
BADGE = 18  # the circle with a cluster's number on a picture
NAME_HEIGHT = 15
LETTER_WIDTH = 7

MOST_BADGES = 8  # a cluster of at most this many ranks has a badge on each
MOST_BADGE_TRIES = 32  # ranks of a cluster on which a badge is tried

# The thumbnails, each of which shows one cluster alone.
THUMBNAIL_PIXELS = 1 << 15  # for all together
THUMBNAIL_COLOURS = (CLEAR, "#8090a040", "#2b7fc4")  # no rank, another cluster, this one
MOST_OPEN_THUMBNAILS = 16
SMALL_CLUSTER_DIVISOR = 50  # a cluster is small if it has less than that part of the ranks

MARKS = {"damaged": "!", "muted": "m", "estimated": "e"}


class _Badge(NamedTuple):
    """A cluster's number on one of its ranks, at a place in pixels."""

    group: Group
    rank: int
    x: float
    y: float


def draw_map(layout: Layout, result: Result, groups: list[Group], places: Ints) -> Element:
    """Draw a map with its title and legend. `places` has each rank's place in `groups`."""
    columns = layout.columns
    rows = layout.rows
    names_width = max((LETTER_WIDTH * len(name) + 4 for _, name in layout.row_names), default=0)
    margin = names_width + BADGE // 2
    cell = min(LARGEST_CELL, (WIDTH - margin - BADGE // 2) / columns, HEIGHT / rows)
    cell_width = max(cell, min(LEAST_NUMBERED_CELL, LEAST_SIDE / columns))
    cell_height = max(cell, min(LEAST_NUMBERED_CELL, LEAST_SIDE / rows))
    x = margin + (layout.x + 0.5) * cell_width
    y = BADGE / 2 + (layout.y + 0.5) * cell_height
    centres = np.column_stack([x, y]).round(1)

    drawn: Content
    below: Content
    if cell >= LEAST_NUMBERED_CELL:
        drawn = _cells(result, groups, places, centres, cell)
        legend = "A frame marks a representative."
        if cell >= LEAST_CELL_WITH_RANK:
            legend += " The small number is the rank."
        below = tag("p.soft", legend)
    else:
        layers = [*groups, *_incomplete_groups(result.run)]
        picture = tag(
            "image",
            href=_picture(layout, layers),
            x=margin,
            y=BADGE // 2,
            width=round(columns * cell_width, 1),
            height=round(rows * cell_height, 1),
            preserveAspectRatio="none",
        )
        drawn = picture, map(_draw_badge, _place_badges(groups, centres))
        below = _thumbnails(layout, layers)

    width = math.ceil(margin + columns * cell_width + BADGE / 2)
    height = math.ceil(rows * cell_height + BADGE)
    drawing = tag(
        "svg.map",
        _row_names(layout, names_width, cell_height),
        drawn,
        role="img",
        aria_label=layout.title,
        width=width,
        viewBox=f"0 0 {width} {height}",
    )
    return tag("figure", tag("h3", layout.title), tag("figcaption.soft", layout.caption), drawing, below)


def explain_marks(run: Run) -> str:
    """Return a sentence on the marks for damaged, muted and estimated ranks, if the run has any."""
    marks = [f"“{MARKS[state]}” marks {state} ranks" for state in run.incomplete]
    return f"{' and '.join(marks)}; a large map draws them in black." if marks else ""


def _row_names(layout: Layout, right: int, cell_height: float) -> Iterator[Element]:
    """Yield the names to the left of the rows. Where they would overlap, only every nth is written."""
    step = math.ceil(NAME_HEIGHT * len(layout.row_names) / (layout.rows * cell_height)) or 1
    for y, name in layout.row_names[::step]:
        yield tag("text.name", name, x=right, y=round(BADGE / 2 + y * cell_height, 1))


def _cells(result: Result, groups: list[Group], places: Ints, centres: Floats, size: float) -> list[Element]:
    """Draw a square for each rank, with its cluster's number."""
    states: dict[int, str] = {}
    for state, ranks in result.run.incomplete.items():
        states |= dict.fromkeys(ranks, state)
    corner = round(1 - size / 2, 1)
    side = round(size - 2, 1)
    cells = []
    for rank, (x, y) in enumerate(centres.tolist()):
        group = groups[places[rank]]
        state = states.get(rank, "")
        name = f"g.{group.colour}"
        host = shorten(result.run.system.host_of(rank), 40)
        facts = [f"rank {rank}", f"cluster {group.label}", host, state]
        if group.cluster and group.cluster.representative == rank:
            name += ".stands"
            facts.append("representative")
        title = tag("title", ", ".join(filter(None, facts)))
        square = tag("rect", x=corner, y=corner, width=side, height=side)
        label = group.label + MARKS.get(state, "")
        if size >= LEAST_CELL_WITH_RANK:
            texts = [tag("text", label, y=-5), tag("text.rank", rank, y=9)]
        else:
            texts = [tag("text.tight", label)]
        cells.append(tag(name, title, square, texts, transform=f"translate({x:g} {y:g})"))
    return cells


def _incomplete_groups(run: Run) -> list[Group]:
    """Return a black group for the damaged ranks, one for the muted ranks, and so on."""
    return [Group(state, "incomplete", np.array(ranks), None) for state, ranks in run.incomplete.items()]


def _picture(layout: Layout, groups: list[Group]) -> str:
    """Return the address of a picture with a pixel per rank. Later groups paint over earlier ones."""
    pixels = np.zeros((layout.rows, layout.columns), np.int64)
    for group in groups:
        pixels[layout.y[group.ranks], layout.x[group.ranks]] = 1 + list(FILLS).index(group.colour)
    return png_address(pixels, [CLEAR, *FILLS.values()])


def _place_badges(groups: list[Group], centres: Floats) -> list[_Badge]:
    """Place badges that do not overlap, each as near to the middle of its cluster as possible.

    Small clusters choose first, since a lone rank is less than a pixel.
    """
    badges: list[_Badge] = []
    for group in sorted(groups, key=lambda group: len(group.ranks)):
        own = centres[group.ranks]
        distances = np.square(own - own.mean(axis=0)).sum(axis=1)
        outwards = group.ranks[np.argsort(distances, kind="stable")]
        step = math.ceil(len(outwards) / MOST_BADGE_TRIES)
        for rank in outwards[::step].tolist():
            x, y = centres[rank].tolist()
            if any(abs(x - other.x) < BADGE and abs(y - other.y) < BADGE for other in badges):
                continue
            badges.append(_Badge(group, rank, x, y))
            if len(group.ranks) > MOST_BADGES:
                break
    return badges


def _draw_badge(badge: _Badge) -> Element:
    """Draw a circle with the cluster's number."""
    return tag(
        f"g.badge.{badge.group.colour}",
        tag("title", f"rank {badge.rank}"),
        tag("circle", r=(BADGE - 1) / 2),
        tag("text.tight", badge.group.label),
        transform=f"translate({badge.x} {badge.y})",
    )


def _thumbnails(layout: Layout, groups: list[Group]) -> Element | None:
    """Draw a small map for each group, in which a pixel stands for several cells.

    A group takes the pixels in which it has at least its average share. A small one takes all that it
    touches, or it would not show.
    """
    if len(groups) < 2:
        return None
    side = math.isqrt(THUMBNAIL_PIXELS // len(groups))
    width = min(layout.columns, side)
    height = min(layout.rows, side)
    pixel_of_rank = layout.y * height // layout.rows * width + layout.x * width // layout.columns
    rank_count = len(pixel_of_rank)
    ranks_in_pixel = np.bincount(pixel_of_rank, minlength=width * height)
    aspect = np.clip(layout.columns / layout.rows, 1 / 3, 3)

    thumbnails = []
    for group in groups:
        own = np.bincount(pixel_of_rank[group.ranks], minlength=width * height)
        is_taken = own > 0
        if len(group.ranks) >= rank_count // SMALL_CLUSTER_DIVISOR:
            is_taken &= own / ranks_in_pixel.clip(1) >= len(group.ranks) / rank_count
        pixels = np.where(is_taken, 2, ranks_in_pixel > 0)
        address = png_address(pixels.reshape(height, width), THUMBNAIL_COLOURS)
        image = tag("img", src=address, alt=f"Cluster {group.label}", style=f"aspect-ratio:{aspect:.2f}")
        thumbnails.append(tag("div", chip(group), image))
    content = tag("summary", "Each cluster alone"), tag("div.alone", thumbnails)
    return tag("details", content, open="" if len(groups) <= MOST_OPEN_THUMBNAILS else None)
