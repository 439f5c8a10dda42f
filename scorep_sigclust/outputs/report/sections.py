"""The sections with drawings of their own: the clusters, their maps and their traffic."""

from __future__ import annotations

from scorep_sigclust.model.blocks import Block, KeyFigure, Paragraph
from scorep_sigclust.model.result import Result
from scorep_sigclust.outputs.report.cluster_table import cluster_table, rank_times
from scorep_sigclust.outputs.report.elements import html, tag
from scorep_sigclust.outputs.report.grid import find_grid
from scorep_sigclust.outputs.report.groups import group_ranks
from scorep_sigclust.outputs.report.layouts import grid_layout, node_layout
from scorep_sigclust.outputs.report.lookup import rank_lookup
from scorep_sigclust.outputs.report.maps import draw_map, explain_marks
from scorep_sigclust.outputs.report.traffic import describe_traffic, draw_traffic, partner_pairs, read_traffic
from scorep_sigclust.plugin import Context
from scorep_sigclust.text import count, percent

NOTABLE_ERROR = 0.1  # of the useful time; chosen. With more, ranks are not called alike.


def clusters(result: Result, context: Context) -> list[Block]:
    """Return the section with the table of clusters, and the field for looking up a rank."""
    run = result.run
    _, useful, mpi, _ = rank_times(result)
    return [
        KeyFigure(f"{len(result.kept):,} of {run.rank_count:,}", "ranks kept"),
        Paragraph(_verdict(result)),
        html(rank_lookup(result, useful, mpi) if run.rank_count > 1 else None),
        html(cluster_table(result, *group_ranks(result))),
    ]


def maps(result: Result, context: Context) -> list[Block]:
    """Return the section with the ranks by grid and by node."""
    run = result.run
    if run.rank_count == 1:
        return [Paragraph("A single rank needs no map.", soft=True)]
    layouts = grid_layout(find_grid(run.system, partner_pairs(run))), node_layout(run.system)
    groups, places = group_ranks(result)
    return [
        Paragraph(f"Each cell is a rank, and a bold number is its cluster. {explain_marks(run)}", soft=True),
        html(tag("div.pair", (draw_map(layout, result, groups, places) for layout in layouts))),
    ]


def traffic(result: Result, context: Context) -> list[Block]:
    """Return the section with the bytes that clusters send to each other."""
    groups, places = group_ranks(result)
    flows = read_traffic(result.run, places, len(groups))
    if flows.messages.any():
        legend = Paragraph("Rows send and columns receive. Collectives are not included.", soft=True)
        return [Paragraph(describe_traffic(flows)), legend, html(draw_traffic(flows, groups))]
    if result.run.kind == "trace":
        return [Paragraph("The trace has no point-to-point or one-sided messages.")]
    return [Paragraph("A profile does not record who sends to whom.")]


def _verdict(result: Result) -> str:
    """Say what the clusters tell about the ranks, and how far that can be trusted."""
    error = result.error.get("useful_time", 0.0)
    if error < NOTABLE_ERROR:
        return _grouping(result, "behave alike")
    doubt = f"The representatives' useful time is off by {percent(error)}; --tolerance divides further."
    return f"{_grouping(result, 'share one signature, but their times differ')} {doubt}"


def _grouping(result: Result, if_one: str) -> str:
    """Say how the ranks fall into clusters. `if_one` is what they do if they all form one."""
    ranks = result.run.rank_count
    clusters = result.clusters
    if ranks == 1:
        return "The run has one rank, so there is nothing to compare it with."
    if len(clusters) == 1:
        alike = if_one if clusters[0].exact else "were merged into one cluster, although they differ"
        which = "Both" if ranks == 2 else f"All {ranks:,}"
        return f"{which} ranks {alike}. Rank {clusters[0].representative} stands for them."
    if len(clusters) == ranks:
        classes = result.run.classes.get(result.signature)
        if classes is None or classes.max() + 1 < ranks:
            return f"Each of the {ranks:,} ranks is a cluster of its own."
        return f"Each rank is a cluster of its own, as they differ at the signature level {result.signature}."
    largest = max(clusters, key=lambda cluster: len(cluster.ranks))
    return (
        f"The {ranks:,} ranks fall into {len(clusters):,} clusters. The largest, cluster {largest.id}, "
        f"holds {count(len(largest.ranks), 'rank')} ({percent(len(largest.ranks) / ranks)})."
    )
