"""Register the writers of the two CUBE profiles."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from scorep_sigclust.plugin import Context, Writer, hookimpl

if TYPE_CHECKING:
    from scorep_sigclust.model.result import Result


@hookimpl
def sigclust_writers() -> Iterator[Writer]:
    yield Writer("profile", "profile.cubex: every rank, as Score-P writes it", _write_profile, order=20)
    yield Writer("clusters", "clusters.cubex: one node per cluster, for the Cube GUI", _write_sums, order=21)


def _write_profile(result: Result, directory: Path, context: Context) -> None:
    from scorep_sigclust.outputs.cube.columns import Columns
    from scorep_sigclust.outputs.cube.profile import write_profile
    from scorep_sigclust.outputs.cube.sums import ClusterSums

    columns = Columns(result, context)
    sums = ClusterSums(result, columns) if "clusters" in context.writers else None
    write_profile(directory / "profile.cubex", result, columns, sums, context.progress)
    if sums:
        result.products.add(sums)  # so that one pass over the values serves both files


def _write_sums(result: Result, directory: Path, context: Context) -> None:
    from scorep_sigclust.outputs.cube.clusters import write_clusters
    from scorep_sigclust.outputs.cube.columns import Columns
    from scorep_sigclust.outputs.cube.sums import ClusterSums

    sums = result.products.pop(ClusterSums, None)
    if sums is None:
        sums = ClusterSums.of(result, Columns(result, context))
    write_clusters(directory / "clusters.cubex", result, sums)
