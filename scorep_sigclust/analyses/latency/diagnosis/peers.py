"""Decides which ranks are compared with each other, and reads their counts in the heaviest paths."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from scorep_sigclust.analyses.latency import thresholds
from scorep_sigclust.analyses.latency.counters.recognition import PairMatch, Recognition
from scorep_sigclust.analyses.latency.diagnosis.robust import distinct
from scorep_sigclust.analyses.latency.estimates.counts import SlabCounts, ratio
from scorep_sigclust.analyses.latency.estimates.entries import heaviest
from scorep_sigclust.analyses.latency.estimates.totals import Totals
from scorep_sigclust.clustering.levels import classes_at, has_level
from scorep_sigclust.clustering.signatures import LOOSE_LEVELS
from scorep_sigclust.model.arrays import Floats, Ints, Mask, Numbers
from scorep_sigclust.model.classes import ClassTable
from scorep_sigclust.model.counters import CounterPair
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import LEVELS, Run
from scorep_sigclust.records import dataclass

OTHER_PATHS = -1  # stands for all paths that are too light to be listed by themselves
_GOLDEN_RATIO = 0.6180339887


@dataclass(frozen=True, eq=False)
class RankTable:
    """Counts as [ranks, paths]. A pair that describes a node has only OTHER_PATHS."""

    paths: Ints
    occupancy: Floats
    requests: Floats
    seconds: Floats  # per thread that made requests
    instructions: Floats | None
    total_occupancy: Floats  # per rank, over all useful paths
    total_seconds: Floats
    pair: CounterPair
    counted: Mask  # per rank: whether any of its counts are possible
    left_out: Ints  # `path_keys` of those ranks' impossible counts


def path_keys(run: Run, owners: Ints, paths: Ints | int) -> Ints:
    """Return one number for each pair of a rank or class and a path, which may be OTHER_PATHS."""
    keys: Ints = owners.astype(np.int64) * (len(run.tree) + 1) + paths + 1
    return keys


def read_rank_table(run: Run, totals: Totals, recognition: Recognition) -> RankTable:
    """Read each rank's counts of the best pair.

    Only useful paths count, because what a rank requests while it waits depends on the other ranks.
    """
    match = totals.best.match
    per_path = match.pair.per_path
    useful = run.tree.useful[totals.paths] | (not per_path)
    columns = np.sort(np.array(heaviest(totals.greatest_shares[useful], thresholds.MAX_PATHS), int))
    paths = totals.paths[useful][columns] if per_path else np.array([OTHER_PATHS])
    occupancy, requests, seconds, instructions = np.zeros((4, run.rank_count, len(paths)), np.float32)
    total_occupancy = np.zeros(run.rank_count)
    total_seconds = np.zeros(run.rank_count)
    counted = np.zeros(run.rank_count, bool)
    left_out = []
    for slab in run.window.slabs():
        ranks = slice(slab.ranks.start, slab.ranks.stop)
        pair = SlabCounts(run, slab, totals.paths).pair(match)
        counted[ranks] = pair.requests.any(1)
        rows, cells = np.nonzero(pair.left_out & counted[ranks, None])
        left_out.append(path_keys(run, rows + ranks.start, totals.paths[cells]))

        time = slab.values("time")
        useful_occupancy = pair.occupancy[:, useful]
        useful_requests = pair.requests[:, useful]
        total_occupancy[ranks] = useful_occupancy.sum(1)
        total_seconds[ranks] = np.maximum.reduceat(time @ run.tree.useful, slab.first_rows)
        if not per_path:
            occupancy[ranks, 0] = total_occupancy[ranks]
            requests[ranks, 0] = useful_requests.sum(1)
            continue
        counts = SlabCounts(run, slab, paths)
        occupancy[ranks] = useful_occupancy[:, columns]
        requests[ranks] = useful_requests[:, columns]
        seconds[ranks] = _per_active_thread(counts, match, time[:, paths])
        if recognition.instructions is not None:
            instructions[ranks] = counts.by_rank({recognition.instructions: 1.0})
    return RankTable(
        paths=paths,
        occupancy=occupancy,
        requests=requests,
        seconds=seconds,
        instructions=instructions if instructions.any() else None,
        total_occupancy=total_occupancy,
        total_seconds=total_seconds,
        pair=match.pair,
        counted=counted,
        left_out=np.concatenate(left_out),
    )


def _per_active_thread(counts: SlabCounts, match: PairMatch, time: Numbers) -> Numbers:
    """Return each rank's mean time in each path, over its threads that made requests there."""
    if len(counts.slab.ranks) == len(counts.slab.locations):
        return time
    active = (counts.by_location(match.requests) > 0).astype(float)
    return ratio(counts.of_ranks(time * active), counts.of_ranks(active), 0)


def comparison_level(result: Result) -> str:
    """Return the signature level whose classes are compared.

    That is the exact level of the input, unless it leaves most ranks alone or the user names a coarser one.
    """
    run = result.run
    exact = "pattern" if "pattern" in run.classes else "visits"
    if result.settings["signature"]:
        named = result.signature
        is_coarser = named in (*LEVELS[: LEVELS.index(exact)], *LOOSE_LEVELS)
        return named if is_coarser and has_level(run, named) else exact
    for level in (exact, "exchanges", "calls", "roles"):
        if has_level(run, level) and 2 * (np.bincount(classes_at(run, level)) == 1).sum() <= run.rank_count:
            return level
    return exact


def node_kinds(run: Run) -> Ints:
    """Return the kind of each rank's node. One kind has equally many ranks, of the same `paths` classes."""
    nodes = run.system.rank_nodes
    held: list[list[int]] = [[] for _ in run.system.nodes]
    for node, kind in zip(nodes.tolist(), run.classes["paths"].tolist(), strict=True):
        held[node].append(kind)
    kinds: Ints = ClassTable.of([(len(own), frozenset(own)) for own in held]).labels()[nodes]
    return kinds


class Peers:
    """The classes within which ranks are compared: the largest ones where two or more have counts."""

    def __init__(self, run: Run, classes: Ints, counted: Mask) -> None:
        self.nodes = run.system.rank_nodes
        self.usable = counted.copy()
        self.usable[[*run.damaged, *run.muted]] = False
        sizes = np.bincount(classes[self.usable], minlength=int(classes.max()) + 1)
        chosen = heaviest(sizes - 1, thresholds.MAX_CLASSES)
        numbers = np.full(len(sizes), -1)
        numbers[chosen] = np.arange(len(chosen))
        self.labels: Ints = np.where(self.usable, numbers[classes], -1)  # -1: not compared
        by_node = np.argsort(self.nodes, kind="stable")
        self.members = [by_node[self.labels[by_node] == label] for label in range(len(chosen))]

    @cached_property
    def samples(self) -> list[Ints]:
        """For each class, the ranks from which its usual behaviour is learnt, ordered by node."""
        size = thresholds.SAMPLED_RANKS // max(len(self.members), 1)
        size = min(max(size, thresholds.MIN_CLASS_SAMPLE), thresholds.MAX_CLASS_SAMPLE)
        population = np.bincount(self.nodes)[self.nodes]
        samples = []
        for ranks in self.members:
            # Ranks on a half-empty node wait less, which does not make all the others victims.
            crowded = ranks[population[ranks] > thresholds.SPARSE_NODE_SHARE * population[ranks].max()]
            chosen = crowded if np.ptp(self.nodes[crowded]) else ranks
            if len(chosen) > size:  # steps of the golden ratio never fall into step with a placement
                chosen = chosen[distinct((np.arange(size) * _GOLDEN_RATIO % 1 * len(chosen)).astype(int))]
            samples.append(chosen)
        return samples
