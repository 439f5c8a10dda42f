"""The `behaviour` clusterer, which turns signature classes into clusters.

1. Set damaged and muted ranks apart from healthy ones.
2. If there are more classes than --max-clusters, merge them (merge.py).
3. Split each class where its ranks clearly differ (split.py), or divide it down to --tolerance (limits.py).
4. Give each cluster a reason (reasons.py).

Steps 1 to 3 give a draft. choice.py makes drafts for several signature levels, and finishes the best.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.health import HEALTHY, STATES, rank_states, soundest
from scorep_sigclust.clustering.levels import is_one_class, renumbered
from scorep_sigclust.clustering.limits import divide_to_tolerance
from scorep_sigclust.clustering.medoid import medoid
from scorep_sigclust.clustering.merge import merge_classes
from scorep_sigclust.clustering.quantities import Quantity, time_quantities
from scorep_sigclust.clustering.reasons import give_reasons
from scorep_sigclust.clustering.split import split_clear_groups
from scorep_sigclust.clustering.structure import Structure
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.classes import members
from scorep_sigclust.model.result import Cluster
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass


@dataclass(frozen=True, eq=False)
class Draft:
    """Clusters that have no reasons yet."""

    classes: Ints
    clusters: list[Cluster]
    warnings: list[str] = field(default_factory=list)
    hit_limit: bool = False  # the limit on clusters left a clear difference undivided


class Behaviour:
    """Makes clusters of one run. `tolerance` is in per cent, and `also_by` are quantities besides time."""

    def __init__(
        self,
        run: Run,
        *,
        by_time: bool = True,
        also_by: Sequence[Quantity] = (),
        tolerance: float | None = None,
        max_clusters: int = 64,
    ) -> None:
        self.run = run
        self.by_time = by_time
        self.tolerance = tolerance
        self.max_clusters = max_clusters
        self.states = rank_states(run)
        self.structure = Structure(run)
        self.quantities = [*time_quantities(run), *also_by]
        self.time = self.quantities[0]
        self._split_by = self.quantities if by_time else list(also_by)

    def draft(self, classes: Ints) -> Draft:
        """Split the classes where ranks clearly differ, or divide them to the tolerance if there is one."""
        if self.tolerance is None:
            return self._split(classes, self._split_by, self.max_clusters)
        start = self.split_by_request(classes)
        clusters = divide_to_tolerance(self.run, start.clusters, self.tolerance, self.max_clusters)
        return replace(start, clusters=clusters)

    def split_by_request(self, classes: Ints) -> Draft:
        """Split the classes only by the counters of --split-by."""
        requested = [quantity for quantity in self._split_by if quantity.is_requested]
        return self._split(classes, requested, self.max_clusters)

    def split_loose(self, classes: Ints, limit: int) -> Draft:
        """Split the classes of a loose level where ranks clearly differ, into at most `limit` clusters.

        Their ranks all do somewhat different work, so only differences that a reason would give count.
        """
        quantities = []
        for quantity in self._split_by:
            if not quantity.is_requested:
                quantity = replace(quantity, margin=thresholds.NOTABLE_DIFFERENCES)
            quantities.append(quantity)
        return self._split(classes, quantities, limit)

    def finish(self, draft: Draft) -> list[Cluster]:
        """Return the clusters with their reasons, and add the draft's warnings to the run."""
        self.run.warnings += draft.warnings
        if draft.hit_limit and len(draft.clusters) == self.max_clusters:
            self.run.warnings.append(
                f"--max-clusters {self.max_clusters} leaves ranks in one cluster that clearly differ; "
                "raise it to see them"
            )
        for cluster in draft.clusters:
            cluster.exact = is_one_class(draft.classes, cluster.ranks)
        give_reasons(self.structure, draft.clusters, draft.classes, self.quantities)
        return sorted(draft.clusters, key=lambda cluster: cluster.ranks[0])

    def _split(self, classes: Ints, quantities: Sequence[Quantity], limit: int) -> Draft:
        classes = renumbered(classes.astype(np.int64) * len(STATES) + self.states)
        groups, warnings = self._merged_to_cap(classes)
        # Behaviour can be compared only within a class, and only where it was recorded in full.
        comparable = []
        others = []
        for ranks in groups:
            if is_one_class(classes, ranks) and self.states[ranks[0]] == HEALTHY:
                comparable.append(ranks)
            else:
                others.append(ranks)
        room = max(limit - len(others), len(comparable))
        parts, hit_limit = split_clear_groups(comparable, quantities, room)
        clusters = [Cluster(ranks, self._representative(ranks)) for ranks in parts + others]
        return Draft(classes, clusters, warnings, hit_limit)

    def _merged_to_cap(self, classes: Ints) -> tuple[list[Ints], list[str]]:
        """Return at most `max_clusters` groups of ranks, and a warning if classes had to be merged."""
        class_count = int(classes.max()) + 1
        if class_count <= self.max_clusters:
            return members(classes), []
        groups = members(merge_classes(self.structure, classes, self.states, self.max_clusters))
        warning = (
            f"--max-clusters {self.max_clusters} merged {class_count} signature classes into "
            f"{len(groups)} clusters; in those marked inexact, ranks differ in their MPI events"
        )
        return groups, [warning]

    def _representative(self, ranks: Ints) -> int:
        return medoid(self.time.table, soundest(self.run, ranks))


def find_clusters(run: Run, classes: Ints, **options: Any) -> list[Cluster]:
    """Return the clusters within the given classes. The options are those of `Behaviour`."""
    behaviour = Behaviour(run, **options)
    return behaviour.finish(behaviour.draft(classes))
