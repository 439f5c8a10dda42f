"""The table with a row per cluster."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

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
    """Draw the table. `places` has each rank's place in `groups`."""
    run = result.run
    lists = RankLists(ROOM_FOR_RANKS)
    sizes = np.bincount(places)
    total, useful, mpi, io = (np.bincount(places, by_rank) / sizes for by_rank in rank_times(result))
    parts = {"useful": useful, "mpi": mpi, "io": io, "other": total - useful - mpi - io}
    if not io.any():
        del parts["io"]
    incomplete = {
        state: np.bincount(places[ranks], minlength=len(groups)) for state, ranks in run.incomplete.items()
    }
    kept = np.array(result.kept)

    rows = []
    for place, group in enumerate(groups):
        states = {state: int(counts[place]) for state, counts in incomplete.items() if counts[place]}
        times = {name: by_group[place] for name, by_group in parts.items()}
        is_muted = states.get("muted") == len(group.ranks)
        cells = [
            chip(group),
            _size_cell(run, group),
            _reason_cell(result, group, states),
            _ranks_cell(run, group, lists),
            _kept_cell(group, kept[places[kept] == place].tolist(), lists),
            _time_cell(times, total.max() or 1.0, is_muted),
        ]
        rows.append(tag("tr", (tag("td", cell) for cell in cells), id=f"cluster-{group.number}"))
    return tag("table.clusters", _header(run, parts), rows)


def _header(run: Run, parts: Iterable[str]) -> Element:
    """Return the titles of the columns. The last has a legend for these parts of the time."""
    keys = [(tag("span", tag(f"i.{name}"), _PARTS[name]), " ") for name in parts]
    legend = tag("small", keys)
    timed = "Master thread " if run.system.location_count > run.rank_count else "Time per rank "
    titles: list[Content] = ["Cluster", "Size", "What sets it apart", "Ranks", "Kept rank", (timed, legend)]
    return tag("thead", tag("tr", (tag("th", title) for title in titles)))


def _size_cell(run: Run, group: Group) -> Content:
    size = len(group.ranks)
    return tag("b", count(size, "rank")), " ", tag("small", percent(size / run.rank_count))


def _reason_cell(result: Result, group: Group, states: Mapping[str, int]) -> Content:
    """Give the reason, after a mark for each of `states`, which counts the damaged or muted ranks."""
    marks = [f"{number:,} {state}" for state, number in states.items()]
    if group.cluster:
        reason = group.cluster.reason
        if not group.cluster.exact:
            marks.append("inexact")
    else:
        pooled = count(len(result.clusters) - MOST_GROUPS, "smaller cluster")
        reason = f"{pooled}, listed in clusters.json"
    return [(tag("mark", mark), " ") for mark in marks], names_of(result.run).set_apart(reason)


def _ranks_cell(run: Run, group: Group, lists: RankLists) -> Content:
    return lists.of(group.ranks.tolist()), " ", tag("small", f"on {_nodes_of(run, group.ranks)}")


def _kept_cell(group: Group, kept: list[int], lists: RankLists) -> Content:
    """Give the representative, and then the group's other kept ranks."""
    representative = group.cluster.representative if group.cluster else None
    others = [rank for rank in kept if rank != representative]
    also = tag("div.soft", "also ", lists.of(others)) if others else None
    return representative, " ", also


def _time_cell(times: Mapping[str, float], longest: float, is_muted: bool) -> Content:
    """Draw a bar of the mean rank's times, with their figures below. `longest` seconds fill the cell."""
    bar = [tag(f"i.{name}", style=f"width:{100 * time / longest:.1f}%") for name, time in times.items()]
    text = f"{seconds(times['useful'])} useful, {seconds(times['mpi'])} MPI and waiting"
    if times.get("io"):
        text += f", {seconds(times['io'])} file I/O"
    return tag("span.stack", bar), tag("small", "not recorded" if is_muted else text)


def _nodes_of(run: Run, ranks: Ints) -> str:
    """Name the nodes that some ranks ran on, or count them if there are more than two."""
    nodes = np.flatnonzero(np.bincount(run.system.rank_nodes[ranks]))
    if len(nodes) > 2:
        return count(len(nodes), "node")
    return " and ".join(shorten(run.system.nodes[node].name, 24) for node in nodes)
