"""Clusters, and the result of the main job."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.products import Products
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.table import Table
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import count, format_ranks, name_ranks, shorten

RESULT_FORMAT = 1
# It rises when the definition of useful time changes. Version 1 included file calls, OpenMP's forks and
# joins, and the overhead of recording.
USEFUL_TIME_VERSION = 2
# The keys of clusters.json that are no annotations.
RUN_KEYS = frozenset(
    {"format", "input", "ranks", "events", "window", "focus", "signature", "kept", "clusters"}
    | {"findings", "damaged", "muted", "warnings", "plugins", "files", "useful_time_version"}
)
CLUSTER_KEYS = frozenset({"id", "ranks", "representative", "exact"})
_MOST_SHOWN = 16


@dataclass(eq=False)
class Cluster:
    """Ranks that behave alike, and the one that stands for them."""

    ranks: Ints  # ascending
    representative: int
    reason: str = ""
    exact: bool = True  # false if ranks of different signatures were merged
    id: int = -1  # the pipeline numbers clusters by their lowest rank
    annotations: dict[str, Any] = field(default_factory=dict)  # added to its entry in clusters.json

    def __repr__(self) -> str:
        return f"<Cluster {self.id}, {name_ranks(self.ranks.tolist())}: {shorten(self.reason, 80)}>"


@dataclass(frozen=True, eq=False)
class Clustering:
    """Clusters that are settled already. If a source gives this product, the job does not cluster again."""

    signature: str
    clusters: list[Cluster]
    kept: list[int]


@dataclass(frozen=True, eq=False)
class Series:
    """A value over time, which the reduced trace carries as a metric of its own."""

    name: str
    unit: str
    description: str
    points: dict[int, tuple[Floats, Floats]]
    """Per kept rank: ascending times in seconds, and the value that holds from each until the next."""


@dataclass(eq=False)
class Summary:
    """What a plugin has to say on the terminal and in clusters.json, beside its findings."""

    headlines: dict[str, str] = field(default_factory=dict)  # a label and a line each
    annotations: dict[str, Any] = field(default_factory=dict)  # JSON values
    cluster_annotations: dict[int, dict[str, Any]] = field(default_factory=dict)  # by cluster id
    warnings: list[str] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)

    def add_to(self, result: Result) -> None:
        """Add all of it to a result."""
        result.headlines.update(self.headlines)
        result.annotations.update(self.annotations)
        for cluster, own in self.cluster_annotations.items():
            result.clusters[cluster].annotations.update(own)
        result.warnings += self.warnings
        result.series += self.series

    def replace_in(self, result: Result, earlier: Summary) -> None:
        """Bring up to date what `earlier` added, unless somebody has changed it since."""
        for key, value in earlier.annotations.items():
            if key in self.annotations and result.annotations.get(key) == value:
                result.annotations[key] = self.annotations[key]
        outdated = {series.name for series in earlier.series}
        result.series = [series for series in result.series if series.name not in outdated] + self.series


@dataclass(eq=False)
class Result:
    """Everything that a job has found out about a run. The writers make the output files from it."""

    run: Run
    settings: Mapping[str, Any]
    signature: str
    clusters: list[Cluster]
    kept: list[int]  # the representatives, the selected ranks and those that matter, ascending
    annotations: dict[str, Any] = field(default_factory=dict)  # added to the top level of clusters.json
    findings: list[dict[str, Any]] = field(default_factory=list)
    """The to-do list. Each has `kind`, `ranks` and `text`, and may have `path` and `seconds`."""
    headlines: dict[str, str] = field(default_factory=dict)  # a label and a line each, for the terminal
    series: list[Series] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    plugins: list[dict[str, str]] = field(default_factory=list)
    output: Path | None = None
    files: list[str] = field(default_factory=list)  # what the writers made in `output`
    products: Products = field(default_factory=Products)  # of the source and the analyses
    tables: dict[str, Table] = field(default_factory=dict)
    windowed: bool = True  # false if it was stored with figures for the whole run
    useful_time_version: int = USEFUL_TIME_VERSION

    def __repr__(self) -> str:
        return f"<Result of {shorten(self.run.path.name, 60)}: {self._counts()}>"

    def _counts(self) -> str:
        sizes = {"rank": self.run.rank_count, "cluster": len(self.clusters), "finding": len(self.findings)}
        return ", ".join(count(size, noun) for noun, size in sizes.items())

    def _repr_html_(self) -> str:
        """Return the tables that a notebook shows."""
        from html import escape

        def row(*cells: object, tag: str = "td") -> str:
            shown = (f'<{tag} style="text-align:left">{escape(str(cell))}</{tag}>' for cell in cells)
            return f"<tr>{''.join(shown)}</tr>"

        clusters = row("cluster", "size", "ranks", "representative", "reason", tag="th")
        for cluster in self.clusters[:_MOST_SHOWN]:
            ranks = format_ranks(cluster.ranks.tolist(), 40)
            clusters += row(cluster.id, len(cluster.ranks), ranks, cluster.representative, cluster.reason)
        lines = ""
        for label, text in self.headlines.items():
            lines += row(label, text)
        for finding in self.findings[:_MOST_SHOWN]:
            lines += row("Finding", finding["text"])
        for warning in self.warnings[:_MOST_SHOWN]:
            lines += row("Warning", warning)
        if self.tables:
            lines += row("Tables", ", ".join(self.tables))
        title = f"<p><b>{escape(self.run.path.name)}</b>: {self._counts()}</p>"
        return f"{title}<table>{clusters}</table><table>{lines}</table>"

    def __getstate__(self) -> dict[str, Any]:
        """Leave the products out of a pickle. They serve one job, and may hold its open files."""
        return {**vars(self), "products": Products(), "settings": dict(self.settings)}

    @cached_property
    def labels(self) -> Ints:
        """Return the cluster of each rank."""
        labels = np.empty(self.run.rank_count, np.int64)
        for cluster in self.clusters:
            labels[cluster.ranks] = cluster.id
        return labels

    @property
    def representatives(self) -> Ints:
        """Return the representative of each cluster."""
        return np.array([cluster.representative for cluster in self.clusters])

    @property
    def error(self) -> dict[str, float]:
        """Return the `error` of clusters.json: how far the representatives are off."""
        return dict(self.annotations.get("error", {}))

    def summary(self) -> dict[str, Any]:
        """Return the content of clusters.json."""
        run = self.run
        extent: dict[str, Any] = {}
        if self.windowed:
            extent["window"] = "exact" if run.kind == "trace" else "inferred"
        if self.useful_time_version > 1:
            extent["useful_time_version"] = self.useful_time_version
        if run.focus:
            extent["focus"] = run.focus.block
        return {
            "format": RESULT_FORMAT,
            "input": {"name": run.path.name, "kind": run.kind, "bytes": run.size, "seconds": run.duration},
            "ranks": run.rank_count,
            "events": run.events,
            **extent,
            "signature": self.signature,
            "kept": self.kept,
            "clusters": [self._describe(cluster) for cluster in self.clusters],
            "latency": None,
            **self.annotations,
            "findings": self.findings,
            "damaged": [{"rank": rank, "cause": cause} for rank, cause in sorted(run.damaged.items())],
            "muted": run.muted,
            "warnings": self.warnings,
            "plugins": self.plugins,
            "files": [name for name in self.files if name != "clusters.json"],
        }

    @staticmethod
    def _describe(cluster: Cluster) -> dict[str, Any]:
        """Return a cluster's entry in clusters.json."""
        return {
            "id": cluster.id,
            "ranks": cluster.ranks.tolist(),
            "representative": cluster.representative,
            "exact": cluster.exact,
            "reason": cluster.reason,
            "latency": [],
            **cluster.annotations,
        }


def useful_time_version_of(summary: Mapping[str, Any]) -> int:
    """Return which definition of useful time the figures of a clusters.json follow."""
    version: int = summary.get("useful_time_version", 1)
    return version


def stand_in_ranks(result: Result) -> Ints:
    """Return, per rank, the rank whose values it has: itself, or in a second run its representative."""
    ranks = np.arange(result.run.rank_count)
    estimate = result.run.estimate
    if estimate:
        ranks[estimate.ranks] = result.representatives[result.labels[estimate.ranks]]
    return ranks
