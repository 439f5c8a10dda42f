"""Compares each rank's paths with the usual rank of its class: more requests, or slower ones?"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from scorep_sigclust.analyses.latency import thresholds
from scorep_sigclust.analyses.latency.diagnosis.peers import Peers, RankTable
from scorep_sigclust.analyses.latency.diagnosis.robust import lowest_group, neighbour_differences, spread
from scorep_sigclust.analyses.latency.estimates.counts import add_by_group, ratio
from scorep_sigclust.analyses.latency.estimates.entries import Entry, number, path_entry, time_lost_text
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import name_ranks


@dataclass(frozen=True, eq=False)
class Usual:
    """One quantity of the usual rank of each class, and its noise between ranks."""

    values: Floats  # [classes + 1, paths]; NaN in the last row, which serves the ranks without peers
    spreads: Floats  # per path

    def factors(self, values: Floats, peers: Peers) -> Floats:
        return ratio(values, self.values[peers.labels])

    def clearly_above(self, factors: Floats) -> Mask:
        clear: Mask = factors >= np.maximum(
            thresholds.MIN_RISE, np.exp(thresholds.CLEAR_DEVIATIONS * self.spreads)
        )
        return clear


def _spreads(values: Floats, peers: Peers) -> Floats:
    """Return for each path the standard deviation of the logarithms between peers."""
    logs = [np.log(np.where(values[ranks] > 0, values[ranks], np.nan)) for ranks in peers.samples]
    differences = np.concatenate([neighbour_differences(own) for own in logs])
    return np.array([spread(column) for column in differences.T])


def _median(values: Floats, peers: Peers) -> Usual:
    """Return the lower median as usual: where half of the ranks do more, those are the ones to look at."""
    medians = np.full((len(peers.members) + 1, values.shape[1]), np.nan, np.float32)
    for label, ranks in enumerate(peers.members):
        medians[label] = np.quantile(values[ranks], 0.5, axis=0, method="lower")
    return Usual(medians, _spreads(values, peers))


def _undisturbed(latencies: Floats, peers: Peers) -> Usual:
    """Return the lowest cluster of latencies as usual."""
    spreads = _spreads(latencies, peers)
    widths = np.maximum(thresholds.SAME_LATENCY, thresholds.GROUP_DEVIATIONS * spreads)
    usual = np.full((len(peers.members) + 1, latencies.shape[1]), np.nan, np.float32)
    for label, ranks in enumerate(peers.samples):
        logs = np.nan_to_num(np.log(latencies[ranks]), nan=np.inf)
        centres, _ = lowest_group(logs, widths)
        usual[label] = np.exp(np.where(np.isfinite(centres), centres, np.nan))
    return Usual(usual, spreads)


class WorkComparison:
    """Splits each rank's extra occupancy into what more requests add, and what slower ones add."""

    def __init__(self, run: Run, table: RankTable, peers: Peers) -> None:
        self.run = run
        self.table = table
        self.peers = peers
        self.requests = _median(table.requests, peers)
        self.latency = _undisturbed(ratio(table.occupancy, table.requests), peers)
        usual_latency = self.latency.values[peers.labels]
        # These two add up to the rank's occupancy less that of the usual rank.
        self.from_more_requests = (table.requests - self.requests.values[peers.labels]) * usual_latency
        self.from_slower_requests = table.occupancy - table.requests * usual_latency

    def latency_factors(self) -> Floats:
        """Return each rank's latency over the usual one, or NaN where it has no peers."""
        occupancy = self.table.occupancy.sum(1, where=np.isfinite(self.from_slower_requests))
        return ratio(occupancy, occupancy - np.nansum(self.from_slower_requests, 1))

    def annotate_clusters(self, result: Result, summary: Summary) -> None:
        """Add to the estimates of each cluster its extra occupancy per rank."""
        ranks = np.flatnonzero(self.peers.labels >= 0)
        labels = result.labels[ranks]
        sums = np.zeros((2, len(result.clusters), len(self.table.paths)))
        for total, values in zip(sums, (self.from_more_requests, self.from_slower_requests), strict=True):
            add_by_group(total, labels, np.nan_to_num(values[ranks]))
        sizes = np.bincount(labels, minlength=len(result.clusters))
        columns = {path: column for column, path in enumerate(self.table.paths.tolist())}

        def extra_entry(more: float, slower: float) -> Entry:
            return {"more_requests": round(more), "slower_requests": round(slower)}

        for cluster in result.clusters:
            if not sizes[cluster.id]:
                continue
            per_rank = sums[:, cluster.id] / sizes[cluster.id]
            of_cluster = summary.cluster_annotations[cluster.id]
            of_cluster["latency_total"]["extra"] = extra_entry(*per_rank.sum(1))
            for entry in of_cluster["latency"]:
                if entry["path_id"] in columns:
                    entry["extra"] = extra_entry(*per_rank[:, columns[entry["path_id"]]])

    def findings(self) -> Iterator[Entry]:
        """Yield the findings of extra work and extra misses.

        Instructions tell more work from more misses in the same work. Without them, requests are work.
        """
        table = self.table
        request_factors = self.requests.factors(table.requests, self.peers)
        more_requests = self._has_more_requests(request_factors)
        if table.instructions is None:
            yield from self._findings("extra-work", more_requests, request_factors, "requests")
            return
        usual = _median(table.instructions, self.peers)
        work_factors = usual.factors(table.instructions, self.peers)
        extra_seconds = table.seconds * (1 - 1 / work_factors)
        takes_time = extra_seconds >= thresholds.MIN_EXTRA_WORK_SHARE * table.total_seconds[:, None]
        more_work = usual.clearly_above(work_factors) & (takes_time | more_requests)
        # If the instructions rose by at least the root of the requests' factor, they explain the requests.
        more_work |= more_requests & (work_factors >= np.sqrt(request_factors))
        yield from self._findings("extra-work", more_work, work_factors, "instructions")
        yield from self._findings("extra-misses", more_requests & ~more_work, request_factors, "requests")

    def _has_more_requests(self, factors: Floats) -> Mask:
        """Mark the cells whose extra requests exceed the noise, and add enough occupancy to matter."""
        usual = self.requests.values[self.peers.labels]
        counting_noise = np.sqrt(2 * np.abs(usual))  # of the difference between two Poisson counts
        marked: Mask = (
            self.requests.clearly_above(factors)
            & (usual >= thresholds.MIN_REQUESTS)
            & (self.table.requests - usual >= thresholds.CLEAR_DEVIATIONS * counting_noise)
            & (
                self.from_more_requests
                >= thresholds.MIN_EXTRA_WORK_SHARE * self.table.total_occupancy[:, None]
            )
        )
        return marked

    def _findings(self, kind: str, marked: Mask, factors: Floats, what: str) -> Iterator[Entry]:
        """Yield a finding for each path with marked ranks. `what` names the quantity of `factors`."""
        if not marked.any():
            return
        usual_seconds = _median(self.table.seconds, self.peers).values
        for column in np.flatnonzero(marked.any(0)).tolist():
            ranks = np.flatnonzero(marked[:, column])
            usual = usual_seconds[self.peers.labels[ranks], column]
            extra = self.table.seconds[ranks, column] - usual
            if kind == "extra-work":  # the rest of the extra time has another cause
                extra = np.minimum(extra, (factors[ranks, column] - 1) * usual)
            lost = max(float(extra.mean()), 0.0)
            factor = float(factors[ranks, column].mean())
            path = int(self.table.paths[column])
            yield {
                "kind": kind,
                "ranks": ranks.tolist(),
                **path_entry(self.run.tree, path),
                "factor": number(factor, 4),
                "time_lost": number(lost, 4),
                "text": (
                    f"{kind.replace('-', ' ').capitalize()} in {self.run.tree.name(path)}: "
                    f"{name_ranks(ranks.tolist())} had {factor:.2f} times the usual {what}"
                    f"{self._latency_text(ranks, column)}{time_lost_text(lost, len(ranks))}."
                ),
                "seconds": number(max(float(extra.max()), 0.0), 4),
            }

    def _latency_text(self, ranks: Ints, column: int) -> str:
        """Say how the latency of these ranks in one path compares with the usual, if that is known."""
        usual = self.table.requests[ranks, column] @ self.latency.values[self.peers.labels[ranks], column]
        factor = float(ratio(self.table.occupancy[ranks, column].sum(), usual))
        if not math.isfinite(factor):
            return ""
        if abs(math.log(factor)) < math.log(thresholds.MIN_RISE):
            return " at the usual latency"
        return f" at {factor:.2f} times the usual latency"
