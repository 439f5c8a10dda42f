"""More requests or slower requests: each rank's paths beside the usual rank of its class."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from scorep_sigclust.analyses.latency.diagnosis.baseline import LEAST_WIDTH
from scorep_sigclust.analyses.latency.diagnosis.episodes import CLEAR_DEVIATIONS, LEAST_RISE
from scorep_sigclust.analyses.latency.diagnosis.peers import Peers, RankTable
from scorep_sigclust.analyses.latency.diagnosis.robust import lowest_group, neighbour_differences, spread
from scorep_sigclust.analyses.latency.estimates.counts import add_by_group, ratio
from scorep_sigclust.analyses.latency.estimates.entries import Entry, number, path_entry
from scorep_sigclust.analyses.latency.estimates.estimate import FEW_REQUESTS
from scorep_sigclust.analyses.latency.estimates.wording import time_lost_text
from scorep_sigclust.model.arrays import Floats, Mask
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import name_ranks

LEAST_SHARE = 0.02  # of a rank's useful time, or of its occupancy


@dataclass(frozen=True, eq=False)
class Usual:
    """A value of the usual rank."""

    values: Floats  # [classes + 1, paths]; NaN in the last row, which serves the ranks without peers
    spreads: Floats  # per path

    def factors(self, values: Floats, peers: Peers) -> Floats:
        return ratio(values, self.values[peers.labels])

    def clearly_above(self, factors: Floats) -> Mask:
        clear: Mask = factors >= np.maximum(LEAST_RISE, np.exp(CLEAR_DEVIATIONS * self.spreads))
        return clear


def _spreads(values: Floats, peers: Peers) -> Floats:
    logs = [np.log(np.where(values[ranks] > 0, values[ranks], np.nan)) for ranks in peers.samples]
    differences = np.concatenate([neighbour_differences(own) for own in logs])
    return np.array([spread(column) for column in differences.T])


def _median(values: Floats, peers: Peers) -> Usual:
    """The lower of two middle values: where half do more, those are the ones to look at."""
    medians = np.full((len(peers.members) + 1, values.shape[1]), np.nan, np.float32)
    for label, ranks in enumerate(peers.members):
        medians[label] = np.quantile(values[ranks], 0.5, axis=0, method="lower")
    return Usual(medians, _spreads(values, peers))


def _undisturbed(latencies: Floats, peers: Peers) -> Usual:
    spreads = _spreads(latencies, peers)
    usual = np.full((len(peers.members) + 1, latencies.shape[1]), np.nan, np.float32)
    for label, ranks in enumerate(peers.samples):
        logs = np.nan_to_num(np.log(latencies[ranks]), nan=np.inf)
        centres = lowest_group(logs, np.maximum(LEAST_WIDTH, 3 * spreads))[0]
        usual[label] = np.exp(np.where(np.isfinite(centres), centres, np.nan))
    return Usual(usual, spreads)


class Work:
    def __init__(self, run: Run, table: RankTable, peers: Peers) -> None:
        self.run, self.table, self.peers = run, table, peers
        self.requests = _median(table.requests, peers)
        self.latency = _undisturbed(ratio(table.occupancy, table.requests), peers)
        usual_latency = self.latency.values[peers.labels]
        # These two add up to the rank's occupancy less that of the usual rank.
        self.more = (table.requests - self.requests.values[peers.labels]) * usual_latency
        self.slower = table.occupancy - table.requests * usual_latency

    def latency_factors(self) -> Floats:
        """Per rank, its latency over the usual one; NaN where it has no peers."""
        occupancy = self.table.occupancy.sum(1, where=np.isfinite(self.slower))
        return ratio(occupancy, occupancy - np.nansum(self.slower, 1))

    def annotate_clusters(self, result: Result, summary: Summary) -> None:
        ranks = np.flatnonzero(self.peers.labels >= 0)
        labels = result.labels[ranks]
        sums = np.zeros((2, len(result.clusters), len(self.table.paths)))
        for total, values in zip(sums, (self.more, self.slower), strict=True):
            add_by_group(total, labels, np.nan_to_num(values[ranks]))
        sizes = np.bincount(labels, minlength=len(result.clusters))
        columns = {path: column for column, path in enumerate(self.table.paths.tolist())}

        def split(more: float, slower: float) -> Entry:
            return {"more_requests": round(more), "slower_requests": round(slower)}

        for cluster in result.clusters:
            if sizes[cluster.id]:
                per_rank = sums[:, cluster.id] / sizes[cluster.id]
                summary.cluster_annotations[cluster.id]["latency_total"]["extra"] = split(*per_rank.sum(1))
                for entry in summary.cluster_annotations[cluster.id]["latency"]:
                    if entry["path_id"] in columns:
                        entry["extra"] = split(*per_rank[:, columns[entry["path_id"]]])

    def findings(self) -> Iterator[Entry]:
        """Instructions tell more work from more misses in the same work. If absent, requests are work."""
        table, peers = self.table, self.peers
        usual_requests = self.requests.values[peers.labels]
        requests = self.requests.factors(table.requests, peers)
        more_requests = (
            self.requests.clearly_above(requests)
            & (usual_requests >= FEW_REQUESTS)
            & (table.requests - usual_requests >= CLEAR_DEVIATIONS * np.sqrt(2 * np.abs(usual_requests)))
            & (self.more >= LEAST_SHARE * table.total_occupancy[:, None])
        )
        if table.instructions is None:
            yield from self._findings("extra-work", more_requests, requests, "requests")
            return
        usual = _median(table.instructions, peers)
        instructions = usual.factors(table.instructions, peers)
        takes_time = table.seconds * (1 - 1 / instructions) >= LEAST_SHARE * table.total_seconds[:, None]
        more_work = usual.clearly_above(instructions) & (takes_time | more_requests)
        in_step = more_requests & (instructions >= np.sqrt(requests))
        yield from self._findings("extra-work", more_work | in_step, instructions, "instructions")
        yield from self._findings("extra-misses", more_requests & ~more_work & ~in_step, requests, "requests")

    def _findings(self, kind: str, marked: Mask, factors: Floats, what: str) -> Iterator[Entry]:
        if not marked.any():
            return
        table, seconds = self.table, _median(self.table.seconds, self.peers).values
        for column in np.flatnonzero(marked.any(0)):
            ranks = np.flatnonzero(marked[:, column])
            labels, own = self.peers.labels[ranks], factors[ranks, column]
            extra = table.seconds[ranks, column] - seconds[labels, column]
            if kind == "extra-work":  # the rest of the extra time has another cause
                extra = np.minimum(extra, (own - 1) * seconds[labels, column])
            lost, factor = max(float(extra.mean()), 0.0), float(own.mean())
            usual = table.requests[ranks, column] @ self.latency.values[labels, column]
            latency = float(ratio(table.occupancy[ranks, column].sum(), usual))
            is_usual = abs(math.log(latency)) < math.log(LEAST_RISE)
            pace = "the usual latency" if is_usual else f"{latency:.2f} times the usual latency"
            entry = path_entry(self.run.tree, table.paths[column])
            text = (
                f"{kind.replace('-', ' ').capitalize()} in {self.run.tree.name(int(table.paths[column]))}: "
                f"{name_ranks(ranks.tolist())} had {factor:.2f} times the usual {what}"
                f"{f' at {pace}' * math.isfinite(latency)}{time_lost_text(lost, len(ranks))}."
            )
            figures = {"factor": number(factor, 4), "time_lost": number(lost, 4), "text": text}
            figures["seconds"] = number(max(float(extra.max()), 0.0), 4)
            yield {"kind": kind, "ranks": ranks.tolist()} | entry | figures
