"""Select the ranks of a cluster to keep. Speed is judged by useful time, since waiting evens out totals."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.errors import InputError
from scorep_sigclust.plugin import Context, Selector, hookimpl

if TYPE_CHECKING:
    from scorep_sigclust.model.arrays import Array, Floats, Ints
    from scorep_sigclust.model.result import Cluster
    from scorep_sigclust.model.run import Run


@hookimpl
def sigclust_selectors() -> Iterator[Selector]:
    yield Selector("medoid", "the rank nearest to all others in useful time per call path", _medoid)
    yield Selector("fastest", "the rank with the least useful time", _fastest)
    yield Selector("slowest", "the rank with the most useful time", _slowest)
    yield Selector("extremes", "the fastest and the slowest", _extremes)
    yield Selector("neighbours", "the main partners of the representative", _neighbours)


def _medoid(run: Run, cluster: Cluster, context: Context) -> list[int]:
    if context.settings["clusterer"] == "behaviour":
        return [cluster.representative]
    from scorep_sigclust.clustering.health import soundest
    from scorep_sigclust.clustering.medoid import medoid
    from scorep_sigclust.clustering.table import useful_times

    return [medoid(useful_times(run), soundest(run, cluster.ranks))]


def _fastest(run: Run, cluster: Cluster, context: Context) -> list[int]:
    ranks, seconds = _useful_seconds(run, cluster)
    return [int(ranks[seconds.argmin()])]


def _slowest(run: Run, cluster: Cluster, context: Context) -> list[int]:
    ranks, seconds = _useful_seconds(run, cluster)
    return [int(ranks[seconds.argmax()])]


def _extremes(run: Run, cluster: Cluster, context: Context) -> list[int]:
    return _fastest(run, cluster, context) + _slowest(run, cluster, context)


def _neighbours(run: Run, cluster: Cluster, context: Context) -> list[int]:
    """Return the fewest partners that share nearly all the representative's traffic."""
    import numpy as np

    if run.kind != "trace":
        raise InputError(f"{run.path}: the selector 'neighbours' needs a trace")
    rows = _partner_rows(run, cluster.representative)
    if rows is None:
        return []
    # A message counts as one more byte, so that empty ones count too.
    messages = rows["messages_sent"] + rows["messages_received"]
    traffic = (rows["bytes_sent"] + rows["bytes_received"] + messages).astype(float)
    order = np.lexsort((rows["partner"], -traffic))
    before = traffic[order].cumsum() - traffic[order]
    main: list[int] = rows["partner"][order][before < thresholds.MAIN_TRAFFIC * traffic.sum()].tolist()
    return main[: thresholds.MOST_NEIGHBOURS]


def _partner_rows(run: Run, rank: int) -> Array | None:
    """Return a row for each other rank that this one exchanges messages with."""
    for block in run.partners():
        if len(block) and block["rank"][0] <= rank <= block["rank"][-1]:
            rows: Array = block[
                (block["rank"] == rank) & (block["partner"] >= 0) & (block["partner"] != rank)
            ]
            return rows
    return None


def _useful_seconds(run: Run, cluster: Cluster) -> tuple[Ints, Floats]:
    from scorep_sigclust.clustering.health import soundest
    from scorep_sigclust.clustering.table import useful_times

    ranks = soundest(run, cluster.ranks)
    return ranks, useful_times(run).totals[ranks]
