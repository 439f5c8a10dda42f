"""Draws the timeline's bands for GPUs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.analyses.iterations.product import Timeline
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.blocks import BandChart, Block, Paragraph
from scorep_sigclust.model.devices import COURSE_STEPS, FULL_SHARE, find_devices
from scorep_sigclust.model.run import Run
from scorep_sigclust.text import name_ranks, shorten

MAX_BANDS = 16
STEPS = 240
LABELS = ("kernels", "NCCL", "copies")


def device_bands(run: Run, timeline: Timeline) -> Iterator[Block]:
    """Yield a chart with a band per GPU, and its caption."""
    rows = run.device_times
    if rows is None:
        return
    used = np.flatnonzero(rows["last"] > rows["first"])
    if not len(used):
        return
    devices = find_devices(run.system)
    bands: dict[int | str, list[list[float]]] = {}
    moments = np.linspace(timeline.start, timeline.start + timeline.seconds, STEPS + 1)
    shown = used[_spread(rows["kernels"][used])]
    for number in shown.tolist():
        device = devices[number]
        name = device.name if run.rank_count == 1 else f"{device.name} of {name_ranks(device.ranks)}"
        name = shorten(name, 48)
        if name in bands:
            name += f" ({number})"
        own_moments = moments - timeline.clock_shifts[device.ranks].mean()
        bands[name] = _shares(rows[number], own_moments).tolist()

    occurs = np.asarray(rows["course"][shown].any(axis=(0, 1)))
    labels = [label if does else "" for label, does in zip(LABELS, occurs, strict=True)]
    yield BandChart(bands, labels, timeline.seconds, start=timeline.start)
    caption = "A band shows what a GPU does, on any of its streams. Where it is empty, the GPU is idle."
    if len(shown) < len(used):
        caption += f" These are {len(shown)} of {len(used):,} GPUs, from the busiest to the least busy."
    yield Paragraph(caption, soft=True)


def _spread(busy: Floats) -> Ints:
    """Choose all devices, or else some at even distances in the order of their work."""
    if len(busy) <= MAX_BANDS:
        return np.arange(len(busy))
    places = np.linspace(0, len(busy) - 1, MAX_BANDS).round().astype(int)
    chosen: Ints = np.argsort(-busy, kind="stable")[places]
    return chosen


def _shares(row: np.void, moments: Floats) -> Floats:
    """Return the share of each activity between the moments, as [steps, activities]."""
    edges = np.linspace(row["first"], row["last"], COURSE_STEPS + 1)
    seconds = row["course"] / FULL_SHARE * np.diff(edges)[:, None]
    reached = [np.interp(moments, edges, np.append(0, own.cumsum())) for own in seconds.T]
    shares: Floats = (np.diff(reached) / np.diff(moments)).T
    return shares
