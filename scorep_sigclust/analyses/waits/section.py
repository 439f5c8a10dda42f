"""Builds the section "Who makes whom wait" of the report."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from scorep_sigclust.analyses.waits.summary import coverage_line
from scorep_sigclust.analyses.waits.thresholds import LEAST_CHAINED, LEAST_LISTED, NAMED_RANKS_SHARE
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
from scorep_sigclust.model.breakdown import recorded_times
from scorep_sigclust.model.findings import functions_of
from scorep_sigclust.model.functions import path_name
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.wait_sums import Waits, caused_by
from scorep_sigclust.model.waiting import Waiting
from scorep_sigclust.plugin import Context
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.text import count, moment, percent, seconds

MOST_KINDS = 6
MOST_CLUSTERS = 16  # bars of a chart, or rows of a table
MOST_LATE_CLUSTERS = 8  # columns of a table
MOST_PATHS = 10
MOST_CHAINS = 4
MOST_LINKS = 8  # of a chain that is shown in full
MOST_CALLS = 3  # per link
# The kinds of finding for which this section is the evidence.
WAITING_KINDS = ("root-cause", "imbalance", "scattered-imbalance", "serialisation", "communication", "locks")


def wait_section(result: Result, context: Context) -> Iterator[Block]:
    """Yield the causes with their chains, the waits by kind and between clusters, and the critical path."""
    run = result.run
    waits = result.products[Waits]
    blame = result.products[Blame]
    coverage = coverage_line(waits, run)
    if coverage:
        yield Paragraph(f"Only {coverage}. Waits in the rest are missing here.")
    inside = " inside the focus" if run.focus else ""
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
    waiting = result.products.find(Waiting)
    if waiting and len(result.clusters) > 1:
        yield from _between_clusters(result, waiting)
    if blame.is_trusted:
        yield from _critical_path(result, blame)
    if waits.coverage and waits.coverage.violations:
        violations = count(waits.coverage.violations, "clock violation")
        yield Paragraph(f"The trace has {violations}, so a wait is cut off where its call ends.", soft=True)


def _outside_waiting(waits: Waits, blame: Blame) -> str:
    """Explain why the waits below do not add up to the breakdown's."""
    least = LEAST_LISTED * waits.seconds
    finished = blame.breakdown.finished
    others = waits.seconds - sum(blame.breakdown.waits.values())
    text = ""
    if finished >= least:
        text += f" Of that, {seconds(finished)} is spent by ranks that finish early, and has no cause below."
    if others >= least:
        text += f" Below are also {seconds(others)} in which threads are idle or wait for GPUs."
    return text


def _causes(result: Result, waits: Waits, blame: Blame) -> Iterator[Block]:
    """Yield the table of root causes, and the chains of the largest."""
    yield Heading("Root causes")
    yield Paragraph(
        "A wait is charged to the call paths in which the late rank took longer than the one that waited. "
        "If that rank had waited itself, this part is passed down the chain. The times are for all ranks; "
        f"those listed bear at least {NAMED_RANKS_SHARE:.0%} of them.",
        soft=True,
    )
    shown = blame.causes[:1]
    shown += [cause for cause in blame.causes[1:MOST_PATHS] if cause.seconds >= LEAST_LISTED * waits.seconds]
    header = [
        "Late in",
        "Mainly on ranks",
        "Waiting caused",
        f"Of {seconds(waits.seconds)}",
        "Down the chain",
    ]
    yield Listing(header, [_cause_row(cause, waits, result.run) for cause in shown])
    yield from _chains(result, [one for one in shown if one.seconds >= LEAST_CHAINED * waits.seconds])


def _cause_row(cause: Cause, waits: Waits, run: Run) -> list[Cell]:
    return [
        _name(run, cause.path),
        Ranks(cause.ranks),
        seconds(cause.seconds),
        percent(min(cause.seconds / waits.seconds, 1)),
        percent(max(1 - cause.direct / cause.seconds, 0)),
    ]


def _name(run: Run, path: int) -> Name:
    return Name(path_name(run, path), " > ".join(run.tree.path(path)))


def _chains(result: Result, causes: list[Cause]) -> Iterator[Block]:
    """Yield an example for each cause of how its delay spreads from rank to rank."""
    run = result.run
    origin = result.products.find(TraceOrigin)
    waiting = result.products.find(Waiting)
    by_function: dict[str, Cause] = {}  # a chain does not tell a function's call paths apart
    for cause in causes:
        if not cause.is_among_threads:
            by_function.setdefault(run.tree.regions[cause.path].name, cause)
    if not origin or not waiting or not by_function:
        return
    from scorep_sigclust.analyses.waits.chains import Chains

    chains = Chains(run, origin, waiting)
    _, window = recorded_times(run)
    for function, cause in islice(by_function.items(), MOST_CHAINS):
        chain = chains.of(cause)
        if not chain:
            continue
        named = [place for place, finding in enumerate(result.findings) if function in functions_of(finding)]
        name = run.tree.brief_name(cause.path) if cause.path else path_name(run, cause.path)
        yield Evidence(named, f"Chain of {name}")
        yield Heading(f"The chain of {name}")
        example = (
            f"near {moment(chain.moment, window)}, rank {chain.rank} takes {seconds(chain.delay)} longer "
            f"in {name} than rank {chain.waiter}"
        )
        yield Paragraph(f"One example: {example}. These waits follow, link by link.", soft=True)
        yield Listing(["Link", "Ranks", "Wait in", "For ranks", "Longest wait"], _link_rows(run, chain.links))


def _link_rows(run: Run, links: list[Rows]) -> list[list[Cell]]:
    """Return a row per link and call. The further links of a long chain share their rows."""
    separate = len(links) if len(links) <= MOST_LINKS else MOST_LINKS // 2
    labelled = {str(number): link for number, link in enumerate(links[:separate], 1)}
    if links[separate:]:
        labelled[f"{separate + 1} to {len(links)}"] = np.concatenate(links[separate:])
    rows: list[list[Cell]] = []
    for label, link in labelled.items():
        for call, is_in_call in _calls_of_link(run, link).items():
            waits = link[is_in_call]
            waiters = Ranks(np.unique(waits["rank"]).tolist())
            late_ranks = Ranks(np.unique(waits["cause"]).tolist())
            rows.append([label, waiters, call, late_ranks, seconds(waits["seconds"].max())])
    return rows


def _calls_of_link(run: Run, link: Rows) -> dict[Cell, Mask]:
    """Return the most frequent calls of a link, each with the waits that happen in it."""
    paths, sizes = np.unique(link["path"], return_counts=True)
    paths = paths[np.argsort(-sizes, kind="stable")]
    calls: dict[Cell, Mask] = {_name(run, path): link["path"] == path for path in paths[:MOST_CALLS].tolist()}
    if len(paths) > MOST_CALLS:
        calls["other calls"] = np.isin(link["path"], paths[MOST_CALLS:])
    return calls


def _kinds(result: Result, waits: Waits) -> Iterator[Block]:
    """Yield a chart for each large kind of wait, with a bar per cluster. All have the same scale."""
    cells = waits.cells
    sizes = np.bincount(result.labels)
    clusters = result.labels[result.run.system.location_ranks[cells["location"]]]
    shown = _largest(sums_by(clusters, cells["inside"], len(sizes)), MOST_CLUSTERS)
    means_by_kind = {}
    for kind, total in islice(waits.kinds.items(), MOST_KINDS):
        if total >= LEAST_LISTED * waits.seconds:
            of_kind = cells["inside"] * (cells["kind"] == kind)
            means_by_kind[kind] = np.bincount(clusters, of_kind, len(sizes)) / sizes
    yield Heading("Waits by kind and cluster")
    yield Paragraph(f"The mean per rank{_chosen(shown, result, 'wait most')}.", soft=True)
    top = max(float(means[shown].max()) for means in means_by_kind.values())
    for kind, means in means_by_kind.items():
        yield BarChart(kind.label, _bars(shown, means), f"{seconds(waits.kinds[kind])} in all", top)


def _bars(clusters: list[int], times: Floats) -> list[Bar]:
    return [Bar(cluster, float(times[cluster]), seconds(times[cluster])) for cluster in clusters]


def _largest(seconds_of_clusters: Floats, most: int) -> list[int]:
    """Return the clusters with the most seconds, in the order of their numbers."""
    return sorted(np.argsort(-seconds_of_clusters, kind="stable")[:most].tolist())


def _chosen(shown: list[int], result: Result, why: str) -> str:
    """Say which clusters are shown, unless all are."""
    if len(shown) == len(result.clusters):
        return ""
    return f", for the {len(shown)} clusters that {why}"


def _between_clusters(result: Result, waiting: Waiting) -> Iterator[Block]:
    """Yield the table of which cluster waits for which."""
    waits = result.products[Waits]
    cluster_count = len(result.clusters)
    clusters = result.labels[result.run.system.location_ranks]  # per location
    totals = sums_by(clusters[waits.cells["location"]], waits.cells["inside"], cluster_count)
    rows = {}
    for cluster in _largest(totals, MOST_CLUSTERS):
        rows[cluster] = np.zeros(cluster_count)
        for _, single_waits in waiting.blocks(np.flatnonzero(clusters == cluster)):
            late_clusters = result.labels[single_waits["cause"]]
            rows[cluster] += sums_by(late_clusters, single_waits["inside"], cluster_count)
    caused = np.zeros(cluster_count)
    for cells in waits.costs:
        caused += sums_by(clusters[cells["location"]], caused_by(cells), cluster_count)
    waited_for = np.sum(list(rows.values()), axis=0)
    late = _largest(np.maximum(waited_for, caused), MOST_LATE_CLUSTERS)
    yield Heading("Which cluster waits for which")
    yield Paragraph(
        f"The ranks of a row wait for those of a column{_chosen(late, result, 'hold up others most')}. "
        "Times are summed over ranks. A cluster may only pass a delay on, so the last row has the waiting "
        "whose root cause lies in it.",
        soft=True,
    )
    table = [_times_row(cluster, waited[late]) for cluster, waited in rows.items()]
    table.append(_times_row("Root cause of", caused[late]))
    yield Listing(["Waits for", *late], table)


def _times_row(label: Cell, times: Floats) -> list[Cell]:
    return [label, *(seconds(time) if time else "" for time in times.tolist())]


def _critical_path(result: Result, blame: Blame) -> Iterator[Block]:
    """Yield the call paths on the critical path, and its time in each cluster."""
    length = float(blame.critical.sum())
    if result.run.focus:
        extent = f"{seconds(length)} of it lie inside the focus."
    else:
        extent = f"It takes {seconds(length)}."
    yield Heading("Critical path")
    yield Paragraph(
        f"This chain of work never waits, and sets the run time. {extent} A call path's "
        "imbalance is its time on the chain, less the mean time that a thread works in it. That shows even "
        "where another rank is late each time.",
        soft=True,
    )
    rows: list[list[Cell]] = []
    for path in blame.critical_paths[:MOST_PATHS]:
        time = blame.critical[path]
        if time >= LEAST_LISTED * length:
            name = _name(result.run, path)
            rows.append([name, seconds(time), percent(time / length), seconds(blame.imbalance[path])])
    yield Listing(["Call path", "On the critical path", "Share", "Imbalance"], rows)
    if len(result.clusters) > 1:
        by_cluster = sums_by(result.labels, blame.critical_by_rank, len(result.clusters))
        clusters = [cluster for cluster in _largest(by_cluster, MOST_CLUSTERS) if by_cluster[cluster]]
        yield BarChart("The critical path by cluster", _bars(clusters, by_cluster))
