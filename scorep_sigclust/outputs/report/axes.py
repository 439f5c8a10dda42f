"""The frame of a chart that can be zoomed, and its axes. page.js draws the same axes for a closer view."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from scorep_sigclust.model.arrays import Floats
from scorep_sigclust.model.blocks import StepTimes
from scorep_sigclust.outputs.report.elements import Content, Element, tag
from scorep_sigclust.text import time_unit

MOST_TICKS = 5
# As shares of the axis:
LEAST_GAP = 0.16  # between two labels
MARGIN = 0.06  # a label that is nearer to an end is not centred, so that it stays inside


def zoomable(
    content: Content,
    start: float,
    end: float,
    unit: str = "seconds",
    times: StepTimes | None = None,
    is_linked: bool = False,
) -> Element:
    """Wrap a chart so that page.js can zoom it. Linked charts all zoom into the same stretch of the run."""
    return tag(
        "div.zoom.linked" if is_linked else "div.zoom",
        content,
        data_start=f"{start:.9f}",
        data_end=f"{end:.9f}",
        data_unit=unit,
        data_edges=times and " ".join(f"{edge:.9g}" for edge in times.edges),
        data_stride=times and times.stride,
        data_count=times and times.count,
    )


def pane(*content: Content) -> Element:
    """Wrap a drawing in a pane. Zooming widens the sheet that it lies on, and moves it behind the pane."""
    return tag("div.pane", tag("div.sheet", content))


def time_axis(start: float, end: float, times: StepTimes | None = None) -> Element:
    """Draw an axis of seconds. With `times`, the chart runs in iterations, and its seconds are uneven."""
    ticks, spacing = _round_values(start, end)
    factor, unit = time_unit(end)
    decimals = max(0, -math.floor(math.log10(spacing * factor) + 1e-9))
    if times:
        places = np.interp(ticks, times.edges, _steps(times)) / times.count
    else:
        places = (ticks - start) / (end - start or 1)
    return _axis("seconds", places, (f"{tick * factor:,.{decimals}f} {unit}" for tick in ticks))


def step_axis(steps: int, times: StepTimes | None = None, span: tuple[float, float] = (0, 1)) -> Element:
    """Draw an axis with each number where that iteration begins.

    With `times`, the chart runs in the seconds of `span`, and its iterations are uneven.
    """
    ticks, _ = _round_values(0, steps - 1, least_spacing=1)
    places = ticks / steps
    if times:
        places = (np.interp(ticks, _steps(times), times.edges) - span[0]) / (span[1] - span[0])
    return _axis("steps", places, (f"{tick:,.0f}" for tick in ticks))


def _steps(times: StepTimes) -> Floats:
    """Return the number of the iteration that begins at each of `times.edges`."""
    return np.minimum(np.arange(len(times.edges), dtype=float) * times.stride, times.count)


def _round_values(start: float, end: float, least_spacing: float = 1e-9) -> tuple[Floats, float]:
    """Return the multiples of 1, 2 or 5 times a power of ten that lie in a range, and their spacing."""
    least = max((end - start) / MOST_TICKS, least_spacing)
    power = 10.0 ** math.floor(math.log10(least))
    spacing = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return np.arange(math.ceil(start / spacing), math.floor(end / spacing) + 1) * spacing, spacing


def _axis(unit: str, places: Floats, labels: Iterable[str]) -> Element:
    """Put labels at some shares of an axis. Leave out those that would touch the one before."""
    ticks = []
    last = -1.0
    for place, label in zip(places.tolist(), labels, strict=True):
        if not 0 <= place <= 1 or place - last < LEAST_GAP:
            continue
        name = "small"
        if place < MARGIN:
            name = "small.first"
        elif place > 1 - MARGIN:
            name = "small.last"
        ticks.append(tag(name, label, style=f"left:{100 * place:.2f}%"))
        last = place
    return tag("div.axis", ticks, data_unit=unit)
