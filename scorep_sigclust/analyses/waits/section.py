"""The waits in the report."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from scorep_sigclust.analyses.waits.summary import coverage_line
from scorep_sigclust.model.arrays import Floats, Mask, Rows, sums_by
from scorep_sigclust.model.blame import Blame, Cause
from scorep_sigclust.model.blocks import (
    Bar,
    BarChart,
    Block,
    Cell,
    Evidence,
    Heading,
    KeyFigure,
    Listing,
    Name,
    Paragraph,
    Ranks,
)
from scorep_sigclust.model.findings import functions_of
from scorep_sigclust.model.functions import path_name
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.wait_sums import Waits, caused_by
from scorep_sigclust.model.waiting import Waiting
from scorep_sigclust.plugin import Context
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.text import count, percent, seconds

MOST_KINDS, MOST_CLUSTERS, MOST_LATE_CLUSTERS, MOST_PATHS = 6, 16, 8, 10
LEAST_SHARE = 0.005  # of all waiting, or of the critical path
LEAST_CHAINED = 0.05  # of all waiting
MOST_CHAINS, MOST_LINKS, MOST_CALLS = 4, 8, 3  # the last is per link
WAITING_KINDS = ("root-cause", "imbalance", "scattered-imbalance", "serialisation", "communication", "locks")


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
    text = f"Ranks and threads wait {total}, which is {share} of their time."
    yield Paragraph(text + _outside_waiting(waits, blame))
    yield Evidence.for_kinds(result.findings, WAITING_KINDS, "Waits")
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


def _outside_waiting(waits: Waits, blame: Blame) -> str:
    """Explain why the waits below do not add up to the breakdown's."""
    text, least = "", LEAST_SHARE * waits.seconds
    if (finished := blame.breakdown.finished) >= least:
        text += f" Of that, {seconds(finished)} is spent by ranks that finish early, and has no cause below."
    if (others := waits.seconds - sum(blame.breakdown.waits.values())) >= least:
        text += f" Below are also {seconds(others)} in which threads are idle or wait for GPUs."
    return text


def _causes(result: Result, waits: Waits, blame: Blame) -> Iterator[Block]:
    yield Heading("Root causes")
    yield Paragraph(
        "A wait is charged to the call paths in which the late rank took longer than the one that waited. "
        "If that rank had waited itself, this part is passed down the chain. The times are for all ranks; "
        "those listed bear at least 80% of them.",
        soft=True,
    )
    shown = [
        cause
        for place, cause in enumerate(blame.causes[:MOST_PATHS])
        if cause.seconds >= LEAST_SHARE * waits.seconds or not place
    ]
    rows: list[list[Cell]] = [
        [
            _name(result.run, cause.path),
            Ranks(cause.ranks),
            seconds(cause.seconds),
            percent(min(cause.seconds / waits.seconds, 1)),
            percent(max(1 - cause.direct / cause.seconds, 0)),
        ]
        for cause in shown
    ]
    header = [
        "Late in",
        "Mainly on ranks",
        "Waiting caused",
        f"Of {seconds(waits.seconds)}",
        "Down the chain",
    ]
    yield Listing(header, rows)
    yield from _chains(result, [one for one in shown if one.seconds >= LEAST_CHAINED * waits.seconds])


def _name(run: Run, path: int) -> Name:
    return Name(path_name(run, path), " > ".join(run.tree.path(path)))


def _chains(result: Result, causes: list[Cause]) -> Iterator[Block]:
    run = result.run
    origin, waiting = result.products.find(TraceOrigin), result.products.find(Waiting)
    by_function: dict[str, Cause] = {}  # a chain does not tell a function's call paths apart
    for cause in causes:
        if not cause.is_among_threads:
            by_function.setdefault(run.tree.regions[cause.path].name, cause)
    if not origin or not waiting or not by_function:
        return
    from scorep_sigclust.analyses.waits.chains import Chains

    chains = Chains(run, origin, waiting)
    for function, cause in islice(by_function.items(), MOST_CHAINS):
        if not (chain := chains.of(cause)):
            continue
        named = [place for place, finding in enumerate(result.findings) if function in functions_of(finding)]
        name = run.tree.brief_name(cause.path) if cause.path else path_name(run, cause.path)
        yield Evidence(named, f"Chain of {name}")
        yield Heading(f"The chain of {name}")
        example = (
            f"near {seconds(chain.moment)}, rank {chain.rank} takes {seconds(chain.delay)} longer "
            f"in {name} than rank {chain.waiter}"
        )
        yield Paragraph(f"One example: {example}. These waits follow, link by link.", soft=True)
        yield Listing(["Link", "Ranks", "Wait in", "For ranks", "Longest wait"], _link_rows(run, chain.links))


def _link_rows(run: Run, links: list[Rows]) -> list[list[Cell]]:
    """Return a row per link and call. The further links of a long chain share their rows."""
    apart = len(links) if len(links) <= MOST_LINKS else MOST_LINKS // 2
    labelled = {str(number): link for number, link in enumerate(links[:apart], 1)}
    if links[apart:]:
        labelled[f"{apart + 1} to {len(links)}"] = np.concatenate(links[apart:])
    rows: list[list[Cell]] = []
    for label, waits in labelled.items():
        paths, sizes = np.unique(waits["path"], return_counts=True)
        paths = paths[np.argsort(-sizes, kind="stable")]
        calls: dict[Cell, Mask] = {
            _name(run, path): waits["path"] == path for path in paths[:MOST_CALLS].tolist()
        }
        if len(paths) > MOST_CALLS:
            calls["other calls"] = np.isin(waits["path"], paths[MOST_CALLS:])
        for call, is_own in calls.items():
            ranks, late = (Ranks(np.unique(waits[name][is_own]).tolist()) for name in ("rank", "cause"))
            rows.append([label, ranks, call, late, seconds(waits["seconds"][is_own].max())])
    return rows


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
    caused = np.zeros(len(result.clusters))
    for cells in waits.costs:
        caused += sums_by(clusters[cells["location"]], caused_by(cells), len(caused))
    late = _largest(np.maximum(np.sum(list(rows.values()), axis=0), caused), MOST_LATE_CLUSTERS)
    yield Heading("Which cluster waits for which")
    yield Paragraph(
        f"The ranks of a row wait for those of a column{_chosen(late, result, 'hold up others most')}. "
        "Times are summed over ranks. A cluster may only pass a delay on, so the last row has the waiting "
        "whose root cause lies in it.",
        soft=True,
    )
    table = [_times_row(cluster, own[late]) for cluster, own in rows.items()]
    table.append(_times_row("Root cause of", caused[late]))
    yield Listing(["Waits for", *late], table)


def _times_row(label: Cell, times: Floats) -> list[Cell]:
    return [label, *(seconds(time) if time else "" for time in times.tolist())]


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
    rows: list[list[Cell]] = [
        [
            *(_name(result.run, path), seconds(blame.critical[path])),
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
