"""Go from a run to its clusters and kept ranks, by the signature, clusterer and selectors that are named."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.clustering.choice import choose_clusters
from scorep_sigclust.clustering.hooks import behaviour_of
from scorep_sigclust.clustering.levels import exact_level
from scorep_sigclust.clustering.limits import within_limits
from scorep_sigclust.errors import SigclustError, UsageError
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.classes import ClassTable
from scorep_sigclust.model.result import Cluster, Clustering
from scorep_sigclust.model.run import Run
from scorep_sigclust.plugin import Clusterer, Context, Registry, Selector, Settings, Signature
from scorep_sigclust.plugin.collecting import has_states
from scorep_sigclust.plugin.guards import blamed


class ClusteringSteps:
    """Runs the plugins that cluster, and checks what they return.

    It looks up every name before any work is done, so that a typing error costs no time.
    """

    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._registry = registry
        self._settings = settings
        self._signature = registry.signatures[settings["signature"]] if settings["signature"] else None
        self._clusterer = registry.clusterers[settings["clusterer"]]
        self._selectors = [registry.selectors[name] for name in settings["select"]]

    @property
    def named(self) -> list[Signature | Clusterer | Selector]:
        """The signature, clusterer and selectors that the settings name."""
        if self._signature is None:
            return [self._clusterer, *self._selectors]
        return [self._signature, self._clusterer, *self._selectors]

    def cluster(self, run: Run, context: Context) -> Clustering:
        """Find the clusters and the kept ranks, unless the source has brought them along."""
        kept = set(self._settings["keep"])
        if kept and max(kept) >= run.rank_count:
            raise UsageError(
                f"--keep: there is no rank {max(kept)}; the run has ranks 0-{run.rank_count - 1}"
            )
        given = run.products.find(Clustering)
        if given:
            signature = given.signature
            clusters = given.clusters
            kept.update(given.kept)
        else:
            signature, clusters = self._find(run, context)
        clusters = sorted(clusters, key=lambda cluster: int(cluster.ranks[0]))
        for number, cluster in enumerate(clusters):
            cluster.id = number
            cluster.representative = int(cluster.representative)
            kept.add(cluster.representative)
            if not given:
                kept.update(self._select(run, cluster, context))
        if min(kept) < 0 or max(kept) >= run.rank_count:
            raise SigclustError("a selector named a rank that the run does not have")
        return Clustering(signature, clusters, sorted(kept))

    def _find(self, run: Run, context: Context) -> tuple[str, list[Cluster]]:
        """Return the name of the signature, and the clusters."""
        for step in self.named:
            has_states(step, run, self._registry, required=True)
        if self._signature is None and self._clusterer.name == "behaviour":
            return choose_clusters(behaviour_of(run, context))
        signature = self._signature or self._registry.signatures[exact_level(run)]
        classes = self._classes(run, signature)
        clusters = self._clusters(run, classes, context)
        settings = self._settings
        clusters = within_limits(run, clusters, classes, settings["max_clusters"], settings["tolerance"])
        return signature.name, clusters

    def _classes(self, run: Run, signature: Signature) -> Ints:
        with blamed(self._registry.signatures.origins[signature.name], f"signature {signature.name}"):
            options = {name: self._settings[name] for name in signature.options}
            classes = ClassTable.of(signature.sign(run, **options)).labels()
        if len(classes) != run.rank_count:
            raise SigclustError(f"signature {signature.name} gave {len(classes)} values, not one per rank")
        return classes

    def _clusters(self, run: Run, classes: Ints, context: Context) -> list[Cluster]:
        name = self._clusterer.name
        with blamed(self._registry.clusterers.origins[name], f"clusterer {name}"):
            clusters = list(self._clusterer.cluster(run, classes, context))
            for cluster in clusters:
                cluster.ranks = np.sort(np.asarray(cluster.ranks, np.int64))
            if not clusters or not all(len(cluster.ranks) for cluster in clusters):
                raise ValueError("it gave no cluster, or an empty one")
        ranks = np.sort(np.concatenate([cluster.ranks for cluster in clusters]))
        if not np.array_equal(ranks, np.arange(run.rank_count)):
            raise SigclustError(f"clusterer {name} did not put every rank in one cluster")
        if not all(cluster.representative in cluster.ranks for cluster in clusters):
            raise SigclustError(f"clusterer {name} chose a representative outside its cluster")
        return clusters

    def _select(self, run: Run, cluster: Cluster, context: Context) -> set[int]:
        selected: set[int] = set()
        for selector in self._selectors:
            with blamed(self._registry.selectors.origins[selector.name], f"selector {selector.name}"):
                selected.update(map(int, selector.select(run, cluster, context)))
        return selected
