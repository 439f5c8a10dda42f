"""The table with a row per cluster."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.breakdown import Breakdown, break_down
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.outputs.report.elements import Content, Element, chip, tag
from scorep_sigclust.outputs.report.groups import MOST_GROUPS, Group
from scorep_sigclust.outputs.report.prose import RankLists, names_of
from scorep_sigclust.text import count, percent, seconds, shorten

ROOM_FOR_RANKS = 50_000  # characters; page.js lists the clusters that do not fit
_PARTS = {"useful": "useful", "mpi": "MPI and waiting", "io": "file I/O", "other": "other"}


def rank_times(result: Result) -> tuple[Floats, Floats, Floats, Floats]:
    """Return each master thread's seconds as in the breakdown: all, useful, MPI and waiting, and file I/O."""
    masters = result.run.system.first_location[:-1]
    breakdown = result.products.find(Breakdown) or break_down(result.run)
    parts = {name: own[masters] for name, own in breakdown.by_location.items()}
    mpi = parts["waiting"] + parts["transfer"] + parts["mpi"]
    return np.sum(list(parts.values()), axis=0), parts["computation"], mpi, parts["io"]


def cluster_table(result: Result, groups: list[Group], places: Ints) -> Element:
    run, names, lists = result.run, names_of(result.run), RankLists(ROOM_FOR_RANKS)
    total, useful, mpi, io = (np.bincount(places, own) / np.bincount(places) for own in rank_times(result))
    longest = total.max() or 1.0
    marked = {
        state: np.bincount(places[ranks], minlength=len(groups)) for state, ranks in run.incomplete.items()
    }
    kept = np.array(result.kept)
    labels = {name: label for name, label in _PARTS.items() if name != "io" or io.any()}
    rows = []
    for place, group in enumerate(groups):
        cluster = group.cluster
        tags = [f"{counts[place]:,} {state}" for state, counts in marked.items() if counts[place]]
        muted = "muted" in marked and marked["muted"][place] == len(group.ranks)
        others = kept[places[kept] == place].tolist()
        if cluster:
            others.remove(cluster.representative)
            tags += [] if cluster.exact else ["inexact"]
        pooled = count(len(result.clusters) - MOST_GROUPS, "smaller cluster")
        parts = (100 * part[place] / longest for part in (useful, mpi, io, total - useful - mpi - io))
        widths = dict(zip(_PARTS, parts, strict=True))
        bar = [tag(f"i.{name}", style=f"width:{widths[name]:.1f}%") for name in labels]
        time = f"{seconds(useful[place])} useful, {seconds(mpi[place])} MPI and waiting"
        time += f", {seconds(io[place])} file I/O" if io[place] else ""
        share = percent(len(group.ranks) / run.rank_count)
        reason = cluster.reason if cluster else f"{pooled}, listed in clusters.json"
        cells: list[Content] = [
            chip(group),
            (tag("b", count(len(group.ranks), "rank")), " ", tag("small", share)),
            ([(tag("mark", one), " ") for one in tags], names.set_apart(reason)),
            (lists.of(group.ranks.tolist()), " ", tag("small", f"on {_nodes_of(run, group.ranks)}")),
            (
                cluster.representative if cluster else None,
                " ",
                tag("div.soft", "also ", lists.of(others)) if others else None,
            ),
            (tag("span.stack", bar), tag("small", "not recorded" if muted else time)),
        ]
        rows.append(tag("tr", (tag("td", cell) for cell in cells), id=f"cluster-{group.number}"))
    legend = tag("small", ((tag(f"i.{name}"), f"{label} ") for name, label in labels.items()))
    timed = "Master thread " if run.system.location_count > run.rank_count else "Time per rank "
    titles: list[Content] = ["Cluster", "Size", "What sets it apart", "Ranks", "Kept rank", (timed, legend)]
    return tag("table.clusters", tag("thead", tag("tr", (tag("th", title) for title in titles))), rows)


def _nodes_of(run: Run, ranks: Ints) -> str:
    nodes = np.flatnonzero(np.bincount(run.system.rank_nodes[ranks]))
    if len(nodes) > 2:
        return count(len(nodes), "node")
    return " and ".join(shorten(run.system.nodes[node].name, 24) for node in nodes)
