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
# The keys of clusters.json that are no annotations.
RUN_KEYS = frozenset(
    {"format", "input", "ranks", "events", "window", "focus", "signature", "kept", "clusters"}
    | {"findings", "damaged", "muted", "warnings", "plugins", "files"}
)
CLUSTER_KEYS = frozenset({"id", "ranks", "representative", "exact"})
_MOST_SHOWN = 16


@dataclass(eq=False)
class Cluster:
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
    """Among a run's products, it says that the clusters are settled already."""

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
        result.headlines.update(self.headlines)
        result.annotations.update(self.annotations)
        for cluster, own in self.cluster_annotations.items():
            result.clusters[cluster].annotations.update(own)
        result.warnings += self.warnings
        result.series += self.series

    def replace_in(self, result: Result, earlier: Summary) -> None:
        """Brings up to date what `earlier` added, unless somebody has changed it since."""
        for key, value in earlier.annotations.items():
            if key in self.annotations and result.annotations.get(key) == value:
                result.annotations[key] = self.annotations[key]
        outdated = {series.name for series in earlier.series}
        result.series = [series for series in result.series if series.name not in outdated] + self.series


@dataclass(eq=False)
class Result:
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

    def __repr__(self) -> str:
        return f"<Result of {shorten(self.run.path.name, 60)}: {self._counts()}>"

    def _counts(self) -> str:
        sizes = {"rank": self.run.rank_count, "cluster": len(self.clusters), "finding": len(self.findings)}
        return ", ".join(count(size, noun) for noun, size in sizes.items())

    def _repr_html_(self) -> str:
        from html import escape

        def row(*cells: object, tag: str = "td") -> str:
            shown = (f'<{tag} style="text-align:left">{escape(str(cell))}</{tag}>' for cell in cells)
            return f"<tr>{''.join(shown)}</tr>"

        clusters = [row("cluster", "size", "ranks", "representative", "reason", tag="th")] + [
            row(one.id, len(one.ranks), format_ranks(one.ranks.tolist(), 40), one.representative, one.reason)
            for one in self.clusters[:_MOST_SHOWN]
        ]
        lines = [*self.headlines.items(), *(("Finding", one["text"]) for one in self.findings[:_MOST_SHOWN])]
        lines += [("Warning", text) for text in self.warnings[:_MOST_SHOWN]]
        lines += [("Tables", ", ".join(self.tables))] * bool(self.tables)
        return (
            f"<p><b>{escape(self.run.path.name)}</b>: {self._counts()}</p><table>{''.join(clusters)}</table>"
            f"<table>{''.join(row(*line) for line in lines)}</table>"
        )

    def __getstate__(self) -> dict[str, Any]:
        """Products serve the steps of one job, and may hold its open files."""
        return {**vars(self), "products": Products(), "settings": dict(self.settings)}

    @cached_property
    def labels(self) -> Ints:
        """The cluster of each rank."""
        labels = np.empty(self.run.rank_count, np.int64)
        for cluster in self.clusters:
            labels[cluster.ranks] = cluster.id
        return labels

    @property
    def representatives(self) -> Ints:
        return np.array([cluster.representative for cluster in self.clusters])

    @property
    def error(self) -> dict[str, float]:
        return dict(self.annotations.get("error", {}))

    def summary(self) -> dict[str, Any]:
        """The content of clusters.json."""
        run = self.run
        return {
            "format": RESULT_FORMAT,
            "input": {"name": run.path.name, "kind": run.kind, "bytes": run.size, "seconds": run.duration},
            "ranks": run.rank_count,
            "events": run.events,
            **({"window": "exact" if run.kind == "trace" else "inferred"} if self.windowed else {}),
            **({"focus": run.focus.block} if run.focus else {}),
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
        return {
            "id": cluster.id,
            "ranks": cluster.ranks.tolist(),
            "representative": cluster.representative,
            "exact": cluster.exact,
            "reason": cluster.reason,
            "latency": [],
            **cluster.annotations,
        }


def stand_in_ranks(result: Result) -> Ints:
    """Return, per rank, the rank whose values it has: itself, or in a second run its representative."""
    ranks = np.arange(result.run.rank_count)
    if estimate := result.run.estimate:
        ranks[estimate.ranks] = result.representatives[result.labels[estimate.ranks]]
    return ranks
