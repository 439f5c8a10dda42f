"""From classes to clusters: merge to the cap, then divide where ranks clearly differ, or to the tolerance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from scorep_sigclust.clustering.health import rank_states, soundest
from scorep_sigclust.clustering.levels import renumbered
from scorep_sigclust.clustering.limits import divided, is_one_class, merged
from scorep_sigclust.clustering.medoid import medoid
from scorep_sigclust.clustering.quantities import WORTH_A_LINE, Quantity, time_quantities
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
    cut_short: bool = False  # a limit left a clear difference undivided


class Behaviour:
    """`tolerance` is in per cent. `also_by` are quantities besides time."""

    def __init__(
        self,
        run: Run,
        *,
        by_time: bool = True,
        also_by: Sequence[Quantity] = (),
        tolerance: float | None = None,
        max_clusters: int = 64,
    ) -> None:
        self.run, self.by_time, self.tolerance, self.max_clusters = run, by_time, tolerance, max_clusters
        self.states, self.structure = rank_states(run), Structure(run)
        self.quantities = [*time_quantities(run), *also_by]
        self._dividing = self.quantities if by_time else list(also_by)
        self._cap = f"--max-clusters {max_clusters}"

    def draft(self, classes: Ints) -> Draft:
        if self.tolerance is None:
            return self._split(classes, self._dividing, self.max_clusters)
        start = self.undivided(classes)
        clusters = divided(self.run, start.clusters, self.tolerance, self.max_clusters)
        return replace(start, clusters=clusters)

    def undivided(self, classes: Ints) -> Draft:
        """Divided only by what the user named."""
        return self._split(classes, [q for q in self._dividing if q.named], self.max_clusters)

    def divided(self, classes: Ints, limit: int) -> Draft:
        """Divide loose classes where ranks clearly differ, while there are fewer clusters than `limit`.

        Their ranks all do somewhat different work, so only differences that a reason would give count.
        """
        quantities = [one if one.named else replace(one, margin=WORTH_A_LINE) for one in self._dividing]
        return self._split(classes, quantities, limit)

    def finish(self, draft: Draft) -> list[Cluster]:
        """A bound that got in the way adds to `run.warnings`."""
        self.run.warnings += draft.warnings
        if draft.cut_short and len(draft.clusters) == self.max_clusters:
            self.run.warnings.append(
                f"{self._cap} leaves ranks in one cluster that clearly differ; raise it to see them"
            )
        for cluster in draft.clusters:
            cluster.exact = is_one_class(draft.classes, cluster.ranks)
        give_reasons(self.structure, draft.clusters, draft.classes, self.quantities)
        return sorted(draft.clusters, key=lambda cluster: cluster.ranks[0])

    def _split(self, classes: Ints, quantities: Sequence[Quantity], limit: int) -> Draft:
        states, warnings = self.states, []
        classes = renumbered(classes.astype(np.int64) * 3 + states)
        class_count = int(classes.max()) + 1
        if class_count > self.max_clusters:
            groups = members(merged(self.structure, classes, states, self.max_clusters))
            warnings.append(
                f"{self._cap} merged {class_count} signature classes into {len(groups)} clusters; "
                "in those marked inexact, ranks differ in their MPI events"
            )
        else:
            groups = members(classes)

        # Behaviour can be compared only within a class, and only where it was recorded in full.
        comparable = [ranks for ranks in groups if is_one_class(classes, ranks) and not states[ranks[0]]]
        others = [ranks for ranks in groups if not is_one_class(classes, ranks) or states[ranks[0]]]
        comparable, cut_short = split_clear_groups(
            comparable, quantities, max(limit - len(others), len(comparable))
        )
        times = self.quantities[0].table
        clusters = [Cluster(ranks, medoid(times, soundest(self.run, ranks))) for ranks in comparable + others]
        return Draft(classes, clusters, warnings, cut_short)


def find_clusters(run: Run, classes: Ints, **options: Any) -> list[Cluster]:
    """The clusters within given classes. The options are those of Behaviour."""
    behaviour = Behaviour(run, **options)
    return behaviour.finish(behaviour.draft(classes))
