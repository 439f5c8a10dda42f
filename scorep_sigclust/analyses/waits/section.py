"""The waits in the report."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.analyses.waits.causes import Blame
from scorep_sigclust.analyses.waits.product import Waits
from scorep_sigclust.analyses.waits.summary import coverage_line
from scorep_sigclust.model.arrays import Floats, sums_by
from scorep_sigclust.model.blocks import Bar, BarChart, Block, Heading, KeyFigure, Listing, Paragraph
from scorep_sigclust.model.functions import path_name
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.waiting import Waiting
from scorep_sigclust.plugin import Context
from scorep_sigclust.text import count, format_ranks, percent, seconds

MOST_KINDS, MOST_CLUSTERS, MOST_LATE_CLUSTERS, MOST_PATHS = 6, 16, 8, 10
LEAST_SHARE = 0.005  # of all waiting, or of the critical path


def wait_section(result: Result, context: Context) -> Iterator[Block]:
    run, waits, blame = result.run, result.products[Waits], result.products[Blame]
    if partly := coverage_line(waits, run):
        yield Paragraph(f"Only {partly}. Waits in the rest are missing here.")
    inside = " inside the focus" * bool(run.focus)
    if not waits.seconds:
        yield Paragraph(f"No rank was found to wait for another{inside}.")
        return
    share = percent(blame.breakdown.share("waiting"))
    yield KeyFigure(share, "of the time is waiting")
    total = seconds(blame.breakdown.total("waiting")) + (inside or " in all")
    yield Paragraph(f"Ranks and threads wait {total}, which is {share} of their time.")
    if blame.causes:
        yield from _causes(result, waits, blame)
    yield from _kinds(result, waits)
    if waiting := result.products.find(Waiting):
        yield from _between_clusters(result, waiting)
    if blame.is_trusted:
        yield from _critical_path(result, blame)
    if waits.coverage and (violations := waits.coverage.violations):
        note = (
            f"The trace has {count(violations, 'clock violation')}, so a wait is cut off where its call ends."
        )
        yield Paragraph(note, soft=True)


def _causes(result: Result, waits: Waits, blame: Blame) -> Iterator[Block]:
    yield Heading("Root causes")
    yield Paragraph(
        "A wait is charged to the call paths in which the late rank took longer than the one that waited. "
        "If that rank had waited itself, this part is passed down the chain. The times are for all ranks; "
        "those listed bear at least 80% of them.",
        soft=True,
    )
    rows = [
        [
            *(path_name(result.run, cause.path), format_ranks(cause.ranks, 40), seconds(cause.seconds)),
            percent(min(cause.seconds / waits.seconds, 1)),
            percent(max(1 - cause.direct / cause.seconds, 0)),
        ]
        for place, cause in enumerate(blame.causes[:MOST_PATHS])
        if cause.seconds >= LEAST_SHARE * waits.seconds or not place
    ]
    yield Listing(["Late in", "Mainly on ranks", "Waiting caused", "Of all waiting", "Down the chain"], rows)


def _kinds(result: Result, waits: Waits) -> Iterator[Block]:
    cells, sizes = waits.cells, np.bincount(result.labels)
    clusters = result.labels[result.run.system.location_ranks[cells["location"]]]
    shown = _largest(sums_by(clusters, cells["inside"], len(sizes)), MOST_CLUSTERS)
    means = {
        kind: np.bincount(clusters, cells["inside"] * (cells["kind"] == kind), len(sizes)) / sizes
        for kind, total in list(waits.kinds.items())[:MOST_KINDS]
        if total >= LEAST_SHARE * waits.seconds
    }
    yield Heading("Waits by kind and cluster")
    yield Paragraph(f"The mean per rank{_chosen(shown, result, 'wait most')}.", soft=True)
    top = max(float(own[shown].max()) for own in means.values())
    for kind, own in means.items():
        bars = [Bar(cluster, float(own[cluster]), seconds(own[cluster])) for cluster in shown]
        yield BarChart(kind.label, bars, f"{seconds(waits.kinds[kind])} in all", top)


def _largest(seconds_of_clusters: Floats, most: int) -> list[int]:
    return sorted(np.argsort(-seconds_of_clusters, kind="stable")[:most].tolist())


def _chosen(shown: list[int], result: Result, why: str) -> str:
    return f", for the {len(shown)} clusters that {why}" * (len(shown) < len(result.clusters))


def _between_clusters(result: Result, waiting: Waiting) -> Iterator[Block]:
    run, labels, waits = result.run, result.labels, result.products[Waits]
    if len(result.clusters) == 1:
        return
    clusters = labels[run.system.location_ranks]
    totals = sums_by(clusters[waits.cells["location"]], waits.cells["inside"], len(result.clusters))
    rows = {cluster: np.zeros(len(result.clusters)) for cluster in _largest(totals, MOST_CLUSTERS)}
    for cluster, waited in rows.items():
        for _, own in waiting.blocks(np.flatnonzero(clusters == cluster)):
            waited += sums_by(labels[own["cause"]], own["inside"], len(waited))
    late = _largest(np.sum(list(rows.values()), axis=0), MOST_LATE_CLUSTERS)
    yield Heading("Which cluster makes which wait")
    yield Paragraph(
        f"The ranks of a row wait for those of a column{_chosen(late, result, 'are waited for most')}. "
        "Times are summed over ranks. The rank that was waited for may itself have been held up.",
        soft=True,
    )
    yield Listing(
        ["Waits for", *late],
        [
            [cluster, *(seconds(own[other]) if own[other] else "" for other in late)]
            for cluster, own in rows.items()
        ],
    )


def _critical_path(result: Result, blame: Blame) -> Iterator[Block]:
    length = float(blame.critical.sum())
    by_cluster = sums_by(result.labels, blame.critical_by_rank, len(result.clusters))
    paths = [
        path for path in blame.critical_paths[:MOST_PATHS] if blame.critical[path] >= LEAST_SHARE * length
    ]
    extent = (
        f"{seconds(length)} of it lie inside the focus."
        if result.run.focus
        else f"It takes {seconds(length)}."
    )
    yield Heading("Critical path")
    yield Paragraph(
        f"This chain of work never waits, and sets the run time. {extent} A call path's "
        "imbalance is its time on the chain, less the mean time that a thread works in it. That shows even "
        "where another rank is late each time.",
        soft=True,
    )
    rows = [
        [
            *(path_name(result.run, path), seconds(blame.critical[path])),
            *(percent(blame.critical[path] / length), seconds(blame.imbalance[path])),
        ]
        for path in paths
    ]
    yield Listing(["Call path", "On the critical path", "Share", "Imbalance"], rows)
    if len(result.clusters) > 1:
        clusters = [cluster for cluster in _largest(by_cluster, MOST_CLUSTERS) if by_cluster[cluster]]
        bars = [
            Bar(cluster, float(by_cluster[cluster]), seconds(by_cluster[cluster])) for cluster in clusters
        ]
        yield BarChart("The critical path by cluster", bars)
