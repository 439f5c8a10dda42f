"""The main job: read, classify, cluster, select, annotate, write. Every step comes from a plugin."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.engine import Engine
from scorep_sigclust.errors import InputError, SigclustError, UsageError
from scorep_sigclust.model.classes import ClassTable
from scorep_sigclust.model.result import Cluster, Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.plugin import Context, Registry, Settings, Source
from scorep_sigclust.plugin.registry import Origin
from scorep_sigclust.staging import Stage


def find_input(path: Path, registry: Registry, settings: Settings) -> tuple[Source, Path]:
    if not path.exists():
        raise InputError(f"{path}: no such file or directory")
    for source in sorted(registry.sources, key=lambda source: source.order):
        found = source.find(path, settings)
        if found is not None:
            return source, found
    what = "holds no" if path.is_dir() else "is not an"
    raise InputError(f"{path}: {what} OTF2 archive (*.otf2) or CUBE profile (*.cubex)")


class Pipeline:
    """Looks up every name before any work is done, so that a typing error costs no time."""

    def __init__(self, registry: Registry, settings: Settings, writing: bool) -> None:
        self.registry, self.settings = registry, settings
        self.signature = registry.signatures[settings["signature"]] if settings["signature"] else None
        self.clusterer = registry.clusterers[settings["clusterer"]]
        self.selectors = [registry.selectors[name] for name in settings["select"]]
        self.annotators = sorted(registry.annotators, key=lambda annotator: annotator.order)
        if settings["write"] is None:
            writers = [writer for writer in registry.writers if writer.default]
        else:
            writers = [registry.writers[name] for name in dict.fromkeys([*settings["write"], "json"])]
        self.writers = sorted(writers, key=lambda writer: writer.order) if writing else []
        steps: list[Any] = [self.signature, self.clusterer, *self.selectors, *self.annotators, *self.writers]
        wanted = {name for step in steps if step for name in step.collectors} | set(settings["collect"])
        self.collectors = tuple(registry.collectors[name] for name in sorted(wanted))

    def run(self, source: Source, path: Path, engine: Engine, stage: Stage) -> Result:
        names = tuple(writer.name for writer in self.writers)
        context = Context(self.settings, self.registry, engine, stage.scratch, self.collectors, names)
        result = self.cluster(source.read(path, context), context)
        for annotator in self.annotators:
            with _guarded(self.registry.annotators.origins[annotator.name], False, result):
                annotator.annotate(result, context)
        self._write(result, stage.output, context)
        return result

    def cluster(self, run: Run, context: Context) -> Result:
        for rank in self.settings["keep"][-1:]:
            if rank >= run.rank_count:
                raise UsageError(f"--keep: there is no rank {rank}; the run has ranks 0-{run.rank_count - 1}")
        planned = run.planned
        level, found = (planned.signature, planned.clusters) if planned else self._classify(run, context)
        clusters = sorted(found, key=lambda cluster: int(cluster.ranks[0]))
        self._check_partition(clusters, run)
        kept = {*self.settings["keep"], *(planned.kept if planned else ())}
        for number, cluster in enumerate(clusters):
            cluster.id, cluster.representative = number, int(cluster.representative)
            kept.add(cluster.representative)
            for selector in () if planned else self.selectors:
                kept.update(map(int, selector.select(run, cluster, context)))
        if min(kept) < 0 or max(kept) >= run.rank_count:
            raise SigclustError("a selector named a rank that the run does not have")
        result = Result(run, self.settings, level, clusters, sorted(kept))
        result.warnings = [*self.registry.warnings, *run.warnings]
        result.plugins = [
            {"name": origin.plugin, "distribution": origin.distribution, "version": origin.version}
            for origin in self.registry.loaded
        ]
        return result

    def _classify(self, run: Run, context: Context) -> tuple[str, list[Cluster]]:
        default_level = run.default_signature or ("pattern" if "pattern" in run.classes else "visits")
        signature = self.signature or self.registry.signatures[default_level]
        classes = ClassTable.of(signature.sign(run)).labels()
        if len(classes) != run.rank_count:
            raise SigclustError(f"signature {signature.name} gave {len(classes)} values, not one per rank")
        return signature.name, list(self.clusterer.cluster(run, classes, context))

    def _check_partition(self, clusters: list[Cluster], run: Run) -> None:
        ranks = np.sort(np.concatenate([cluster.ranks for cluster in clusters]))
        if not np.array_equal(ranks, np.arange(run.rank_count)):
            raise SigclustError(f"clusterer {self.clusterer.name} did not put every rank in one cluster")
        if not all(cluster.representative in cluster.ranks for cluster in clusters):
            raise SigclustError(f"clusterer {self.clusterer.name} chose a representative outside its cluster")

    def _write(self, result: Result, directory: Path, context: Context) -> None:
        for writer in self.writers:
            selected = writer.name in (self.settings["write"] or ())
            if writer.needs_trace and result.run.kind != "trace":
                if selected:
                    raise InputError(f"{result.run.path}: the output {writer.name!r} needs a trace")
                continue
            with _guarded(self.registry.writers.origins[writer.name], selected, result):
                writer.write(result, directory, context)
                result.files = sorted(entry.name for entry in directory.iterdir())
            for leftover in [entry for entry in directory.iterdir() if entry.name not in result.files]:
                shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()


@contextmanager
def _guarded(origin: Origin, selected: bool, result: Result) -> Iterator[None]:
    """Someone else's step that nobody asked for must not cost the user the result."""
    if origin.builtin:
        yield
        return
    annotations = dict(result.annotations)
    try:
        yield
        json.dumps([result.annotations, result.findings], allow_nan=False)
    except SigclustError:
        raise
    except Exception as error:
        message = f"plugin {origin} failed: {type(error).__name__}: {error}"
        if selected:
            raise SigclustError(message) from error
        result.annotations = annotations
        result.warnings.append(message)
