"""Which ranks are held against each other, and their counts in the paths that matter."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from scorep_sigclust.analyses.latency.counters.recognition import Recognition
from scorep_sigclust.analyses.latency.diagnosis.robust import distinct
from scorep_sigclust.analyses.latency.estimates.counts import SlabCounts, ratio
from scorep_sigclust.analyses.latency.estimates.entries import heaviest
from scorep_sigclust.analyses.latency.estimates.totals import Totals
from scorep_sigclust.clustering.levels import classes_at, has_level
from scorep_sigclust.clustering.signatures import LOOSE_LEVELS
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.classes import ClassTable
from scorep_sigclust.model.counters import CounterPair
from scorep_sigclust.model.run import LEVELS, Run
from scorep_sigclust.records import dataclass

MOST_CLASSES, MOST_PATHS = 256, 64
REST = -1  # the path that stands for all paths without a place of their own
_SAMPLED_RANKS, _SMALLEST_SAMPLE, _LARGEST_SAMPLE = 2048, 16, 64
SPARSE_NODE = 0.75  # of the ranks on the fullest node


@dataclass(frozen=True, eq=False)
class RankTable:
    """Values as [ranks, paths]. A pair that describes a node has the one path REST."""

    paths: Ints
    occupancy: Floats
    requests: Floats
    seconds: Floats  # per thread that made requests
    instructions: Floats | None
    total_occupancy: Floats  # per rank, over all useful paths
    total_seconds: Floats
    pair: CounterPair
    counted: Mask  # per rank: whether any of its counts are possible
    left_out: Ints  # `cell_keys` of those ranks' impossible counts


def cell_keys(run: Run, ranks: Ints, paths: Ints) -> Ints:
    keys: Ints = ranks.astype(np.int64) * (len(run.tree) + 1) + paths + 1
    return keys


def read_rank_table(run: Run, totals: Totals, recognition: Recognition, names: Sequence[str]) -> RankTable:
    """Only useful paths count: what a rank requests while it waits depends on the others."""
    match = totals.pairs[0].match
    per_path = match.pair.per_path
    useful = run.tree.useful[totals.paths] | (not per_path)
    paths = totals.paths[useful]
    columns = np.sort(np.array(heaviest(totals.greatest_shares[useful], MOST_PATHS), int))
    chosen = paths[columns] if per_path else np.array([REST])
    occupancy, requests, seconds, instructions = np.zeros((4, run.rank_count, len(chosen)), np.float32)
    total_occupancy, total_seconds = np.zeros((2, run.rank_count))
    counted, left_out = np.zeros(run.rank_count, bool), []
    for slab in run.window.slabs():
        ranks = slice(slab.ranks.start, slab.ranks.stop)
        own, time = SlabCounts(run, slab, names, totals.paths).pair(match), slab.values("time")
        counted[ranks] = own.requests.any(1)
        rows, cells = np.nonzero(own.left_out & counted[ranks, None])
        left_out.append(cell_keys(run, rows + ranks.start, totals.paths[cells]))
        waited, asked = own.occupancy[:, useful], own.requests[:, useful]
        total_occupancy[ranks] = waited.sum(1)
        total_seconds[ranks] = np.maximum.reduceat(time @ run.tree.useful, slab.first_rows)
        if not per_path:
            occupancy[ranks, 0], requests[ranks, 0] = total_occupancy[ranks], asked.sum(1)
            continue
        occupancy[ranks], requests[ranks] = waited[:, columns], asked[:, columns]
        counts, time = SlabCounts(run, slab, names, chosen), time[:, chosen]
        if len(slab.ranks) < len(slab.locations):
            active = (counts.by_location(match.requests) > 0).astype(float)
            time = ratio(counts.of_ranks(time * active), counts.of_ranks(active), 0)
        seconds[ranks] = time
        if recognition.instructions is not None:
            instructions[ranks] = counts.by_rank({recognition.instructions: 1.0})
    recorded = instructions if instructions.any() else None
    sums = total_occupancy, total_seconds
    return RankTable(
        chosen, occupancy, requests, seconds, recorded, *sums, match.pair, counted, np.concatenate(left_out)
    )


def comparison_level(run: Run, named: str | None) -> str:
    """The exact level of the input, unless it leaves most ranks alone or the user names a coarser one."""
    exact = "pattern" if "pattern" in run.classes else "visits"
    if named:
        is_coarser = named in (*LEVELS[: LEVELS.index(exact)], *LOOSE_LEVELS)
        return named if is_coarser and has_level(run, named) else exact
    for level in (exact, "exchanges", "calls", "roles"):
        if has_level(run, level) and 2 * (np.bincount(classes_at(run, level)) == 1).sum() <= run.rank_count:
            return level
    return exact


def node_kinds(run: Run) -> Ints:
    """Per rank: nodes are of one kind if they hold equally many ranks, of the same `paths` classes."""
    nodes = run.system.rank_nodes
    held: list[list[int]] = [[] for _ in run.system.nodes]
    for node, kind in zip(nodes.tolist(), run.classes["paths"].tolist(), strict=True):
        held[node].append(kind)
    kinds: Ints = ClassTable.of([(len(own), frozenset(own)) for own in held]).labels()[nodes]
    return kinds


class Peers:
    """The MOST_CLASSES largest classes in which two or more ranks have counts."""

    def __init__(self, run: Run, classes: Ints, counted: Mask) -> None:
        self.nodes = run.system.rank_nodes
        self.usable = counted.copy()
        self.usable[[*run.damaged, *run.muted]] = False
        sizes = np.bincount(classes[self.usable], minlength=int(classes.max()) + 1)
        chosen = heaviest(sizes - 1, MOST_CLASSES)
        numbers = np.full(len(sizes), -1)
        numbers[chosen] = np.arange(len(chosen))
        self.labels: Ints = np.where(self.usable, numbers[classes], -1)  # -1: not compared
        by_node = np.argsort(self.nodes, kind="stable")
        self.members = [by_node[self.labels[by_node] == label] for label in range(len(chosen))]

    @cached_property
    def samples(self) -> list[Ints]:
        """Per class, the ranks from which its usual behaviour is learnt, node by node."""
        size = min(max(_SAMPLED_RANKS // max(len(self.members), 1), _SMALLEST_SAMPLE), _LARGEST_SAMPLE)
        population = np.bincount(self.nodes)[self.nodes]
        samples = []
        for ranks in self.members:
            # Ranks on a half-empty node wait less, which does not make all the others victims.
            crowded = ranks[population[ranks] > SPARSE_NODE * population[ranks].max()]
            chosen = crowded if np.ptp(self.nodes[crowded]) else ranks
            if len(chosen) > size:  # steps of the golden ratio never fall into step with a placement
                chosen = chosen[distinct((np.arange(size) * 0.6180339887 % 1 * len(chosen)).astype(int))]
            samples.append(chosen)
        return samples
