"""Draws a typical and the worst iteration in the report, call by call."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from scorep_sigclust.analyses.iterations.product import Timeline
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.blocks import Block, CallChart, Heading, Lane, Paragraph
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.waiting import Waiting, WaitKind
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.readers.otf2.running import NOTHING, MainThreads

MAX_LANES = 12
MAX_BARS = 4800  # of calls, over all lanes of a chart
MAX_WAITS = 48  # per lane

Span = tuple[float, float]
Wait = tuple[float, float, str]  # its start, end and description
Track = dict[str, list[Span]]


def call_charts(result: Result, spans: Mapping[str, Span]) -> Iterator[Block]:
    """Yield a chart of the kept ranks for each span, under its title."""
    origin = result.products.find(TraceOrigin)
    if not spans or not origin:
        return
    shifts = result.products[Timeline].clock_shifts
    threads = MainThreads(result.run, origin, shifts)
    ranks = _ranks_to_draw(result)[:MAX_LANES]
    lanes: list[list[Lane]] = [[] for _ in spans]
    is_sampled = False
    for rank in filter(threads.can_read, ranks):
        calls = [_Calls(span, MAX_BARS // len(ranks)) for span in spans.values()]
        for times, regions in threads.switches(rank, np.array(list(spans.values()))):
            for span_calls in calls:
                span_calls.add(times, regions)
        waits = _waits(result, int(threads.locations[rank]), shifts[rank], list(spans.values()))
        for own, own_calls, own_waits in zip(lanes, calls, waits, strict=True):
            work, mpi = _tracks(own_calls, threads, result.run.tree.labels.functions)
            own.append(Lane(rank, int(result.labels[rank]), work, mpi, own_waits))
            is_sampled |= own_calls.is_sampled
    if not lanes[0]:
        yield Paragraph(
            "The ranks have too many events to draw their calls; try --write perfetto.", soft=True
        )
        return
    for (title, span), own in zip(spans.items(), lanes, strict=True):
        yield Heading(title)
        yield CallChart(sorted(own, key=lambda lane: lane.rank), *span)
    caption = (
        "A lane shows the innermost function on a kept rank's main thread, with its longest waits below."
    )
    if len(lanes[0]) < len(result.kept):
        caption += f" These are {len(lanes[0])} of the {len(result.kept):,} kept ranks."
    if is_sampled:
        caption += f" A lane with too many calls shows what runs at {MAX_BARS // len(ranks):,} even moments."
    yield Paragraph(caption, soft=True)


def _ranks_to_draw(result: Result) -> list[int]:
    """Return the kept ranks: one of each finding first, and then those of the largest clusters."""
    kept = set(result.kept)
    named = []
    for finding in result.findings:
        kept_ranks = kept.intersection(finding["ranks"])
        if kept_ranks:
            named.append(min(kept_ranks))
    by_size = sorted(result.clusters, key=lambda cluster: -len(cluster.ranks))
    typical = [cluster.representative for cluster in by_size]
    return list(dict.fromkeys([*named[: MAX_LANES // 2], *typical, *result.kept]))


class _Calls:
    """Collects what runs in a span: exactly up to `max_bars`, and beyond that at so many moments."""

    def __init__(self, span: Span, max_bars: int) -> None:
        self._edges = np.linspace(*span, max_bars + 1)
        self._moments = (self._edges[:-1] + self._edges[1:]) / 2
        self._samples = np.full(max_bars, NOTHING)
        self._times: Floats = np.empty(0)
        self._regions: Ints = np.empty(0, np.int64)
        self.is_sampled = False

    def add(self, times: Floats, regions: Ints) -> None:
        """Add the times at which the innermost region changes, and the region from each on."""
        latest = times.searchsorted(self._moments, "right") - 1
        self._samples[latest >= 0] = regions[latest[latest >= 0]]
        if not self.is_sampled:
            times = np.append(self._times, times)
            regions = np.append(self._regions, regions)
            # Keep the changes within the span, and the last one before it and the first one after it.
            first = max(times.searchsorted(self._edges[0], "right") - 1, 0)
            end = times.searchsorted(self._edges[-1]) + 1
            self._times = times[first:end]
            self._regions = regions[first:end]
            self.is_sampled = len(self._times) > len(self._samples)

    def bars(self) -> Iterator[tuple[int, float, float]]:
        """Yield a region, a start and an end each."""
        if self.is_sampled:
            firsts = np.flatnonzero(np.diff(self._samples, prepend=NOTHING - 1))
            edges = np.append(self._edges[firsts], self._edges[-1])
            regions = self._samples[firsts]
        else:
            edges = self._times.clip(self._edges[0], self._edges[-1])
            regions = self._regions[:-1]
        for region, start, end in zip(regions.tolist(), edges[:-1].tolist(), edges[1:].tolist(), strict=True):
            if region != NOTHING and end > start:
                yield region, start, end


def _tracks(calls: _Calls, threads: MainThreads, labels: Mapping[str, str]) -> tuple[Track, Track]:
    """Return the program's functions, and the MPI calls."""
    work: Track = {}
    mpi: Track = {}
    for number, start, end in calls.bars():
        region = threads.regions[number]
        track = mpi if region.paradigm == "mpi" else work
        track.setdefault(labels.get(region.name, region.name), []).append((start, end))
    return work, mpi


def _waits(result: Result, location: int, shift: float, spans: Sequence[Span]) -> list[Track]:
    """Return a location's longest waits in each span, by their description."""
    waiting = result.products.find(Waiting)
    found: list[list[Wait]] = [[] for _ in spans]
    if waiting:
        for _, rows in waiting.blocks([location]):
            for waits, span in zip(found, spans, strict=True):
                waits += _longest_waits(rows, shift, span)
    tracks = []
    for waits in found:
        waits.sort(key=lambda wait: wait[0] - wait[1])
        track: Track = {}
        for start, end, text in sorted(waits[:MAX_WAITS]):
            track.setdefault(text, []).append((float(start), float(end)))
        tracks.append(track)
    return tracks


def _longest_waits(rows: Rows, shift: float, span: Span) -> list[Wait]:
    starts = (rows["start"] + shift).clip(*span)
    ends = (rows["end"] + shift).clip(*span)
    longest = np.argsort(starts - ends, kind="stable")[:MAX_WAITS]
    return [(starts[row], ends[row], _wait_text(rows[row])) for row in longest if ends[row] > starts[row]]


def _wait_text(row: np.void) -> str:
    kind = WaitKind(row["kind"])
    return f"{kind.label}, for rank {row['cause']}" if kind.is_for_ranks else kind.label
