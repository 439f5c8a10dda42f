"""Build the tables of the clusters, the ranks, the time in the window, and the findings."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.arrays import Numbers
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.table import Table
from scorep_sigclust.text import format_ranks

_RANK_LIST_WIDTH = 200


def cluster_table(result: Result) -> Table:
    """Return a row per cluster."""
    clusters = result.clusters
    return Table(
        {
            "cluster": [cluster.id for cluster in clusters],
            "size": [len(cluster.ranks) for cluster in clusters],
            "representative": result.representatives,
            "exact": [cluster.exact for cluster in clusters],
            "reason": [cluster.reason for cluster in clusters],
        }
    )


def rank_table(result: Result) -> Table:
    """Return a row per rank, with its useful time and its MPI time in the window."""
    run = result.run
    ranks = np.arange(run.rank_count, dtype=np.int32)
    useful = []
    mpi = []
    for slab in run.window.slabs():
        time = slab.by_rank("time")
        useful.append(run.useful_time(slab).sum(axis=1))
        mpi.append(time.sum(axis=1, where=run.tree.mpi & ~io_paths(run)))
    return Table(
        {
            "rank": ranks,
            "cluster": result.labels.astype(np.int32),
            "node": np.array([node.name for node in run.system.nodes])[run.system.rank_nodes],
            "kept": np.isin(ranks, result.kept),
            "useful_seconds": np.concatenate(useful),
            "mpi_seconds": np.concatenate(mpi),
        }
    )


def time_table(result: Result) -> Table:
    """Return the time and visits in the window, by cluster and call path.

    Only the paths that a cluster visits have a row, so the table stays small if many have paths of their own.
    """
    run = result.run
    parts = []  # each slab's sums, keyed by cluster * number of paths + path
    for slab in run.window.slabs():
        labels = result.labels[slab.ranks.start : slab.ranks.stop]
        order = np.argsort(labels, kind="stable")
        clusters, starts = np.unique(labels[order], return_index=True)
        seconds = np.add.reduceat(slab.by_rank("time")[order], starts)
        visits = np.add.reduceat(slab.by_rank("visits")[order], starts)
        rows, paths = np.nonzero(((seconds != 0) | (visits != 0)) & ~run.tree.task_stubs)
        parts.append((clusters[rows] * len(run.tree) + paths, seconds[rows, paths], visits[rows, paths]))
    keys, seconds, visits = map(np.concatenate, zip(*parts, strict=True))
    cells, places = np.unique(keys, return_inverse=True)

    def total(values: Numbers) -> Numbers:
        sums = np.zeros(len(cells), values.dtype)
        np.add.at(sums, places, values)
        return sums

    clusters, paths = np.divmod(cells, len(run.tree))
    columns = {"cluster": clusters, "path": paths, "seconds": total(seconds)}
    return Table({**columns, "visits": total(visits.astype(np.int64))}, run.tree)


def finding_table(result: Result) -> Table:
    """Return a row per finding."""
    findings = result.findings
    ranks = [format_ranks(sorted(finding["ranks"]), _RANK_LIST_WIDTH) for finding in findings]
    return Table(
        {
            "kind": np.array([str(finding["kind"]) for finding in findings], str),
            "ranks": np.array(ranks, str),
            "seconds": np.array([finding.get("seconds", np.nan) for finding in findings], float),
            "text": np.array([str(finding["text"]) for finding in findings], str),
        }
    )
