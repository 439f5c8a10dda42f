"""Run every step of a plugin, and list where it breaks the rules of docs/plugins.md."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from scorep_sigclust.api import run_job
from scorep_sigclust.model.result import Result
from scorep_sigclust.plugin import Annotator, Collector, Context, Registry, Writer, hookimpl
from scorep_sigclust.plugin.hookspecs import PROJECT
from scorep_sigclust.plugin.registry import DISTRIBUTION, Catalogue
from scorep_sigclust.plugin.settings import configured
from scorep_sigclust.testing import known
from scorep_sigclust.testing.collecting import Batch, collector_breaches, kept_batch
from scorep_sigclust.testing.watching import changed_paths


class ContractError(AssertionError):
    """A plugin breaks its contract. The message has one line per breach."""


def check_plugin(plugin: object, inputs: Iterable[str | os.PathLike[str]] = (), **options: Any) -> None:
    """Check a module or object with hooks on the known archives, and on small `inputs` of your own.

    `options` are keywords of `analyze()`, such as the plugin's own.
    """
    with tempfile.TemporaryDirectory(prefix="scorep-sigclust-") as scratch:
        check = _Check(plugin, options, Path(scratch))
        with check.step("loading"):
            check.registry()
        if not check.breaches:
            for make in (known.ring, known.stencil, known.star):
                check.run_on(make(Path(scratch, make.__name__), slow=[1]).anchor.parent)
            for path in inputs:
                check.run_on(Path(path))
    if check.breaches:
        raise ContractError("\n".join(dict.fromkeys(check.breaches)))


class _Check:
    """Checks one plugin. It is a plugin itself, so that it can record batches and run checks inside a job."""

    def __init__(self, plugin: object, options: dict[str, Any], scratch: Path) -> None:
        self.plugin = plugin
        self.options = options
        self.scratch = scratch
        self.breaches: list[str] = []
        self.batches: list[Batch] = []
        self.collectors: tuple[str, ...] = ()
        # Installed third-party plugins are disabled, because the plugin itself may be among them.
        installed = entry_points(group=PROJECT)
        self.disabled = [point.name for point in installed if point.dist and point.dist.name != DISTRIBUTION]

    @contextmanager
    def step(self, name: str) -> Iterator[list[str]]:
        """Yield a list for the breaches of one step. An exception in the step is a breach too."""
        found: list[str] = []
        try:
            yield found
        except (Exception, SystemExit) as error:
            found.append(f"{type(error).__name__}: {error}")
        self.breaches += [f"{name}: {breach}" for breach in found]

    def registry(self, *more: object) -> Registry:
        return Registry(self.disabled, [self.plugin, *more])

    def job(self, path: Path, *more: object, **given: Any) -> Result:
        """Run a job without output. `more` are further plugins, and `given` further options."""
        options = {**self.options, "jobs": 1, **given}
        return run_job(path, None, self.registry(*more), options, False, detach=True)

    def run_on(self, path: Path) -> None:
        """Run all checks on one input."""
        registry = self.registry()
        self.batches = []
        self.collectors = tuple(collector.name for collector in _own(registry.collectors))
        result = None
        with self.step("the job") as found:
            result = self.job(path, self, collect=("contract-events", "contract-calls", *self.collectors))
            found += _failures(result)
        if result and (_own(registry.sections) or _own(registry.metrics)):
            with self.step("the outputs") as found:
                given = {**self.options, "jobs": 1, "write": ("report", "profile", "clusters"), "force": True}
                found += _failures(run_job(path, self.scratch / "result", self.registry(), given, False))
        if result is not None:
            self._check_repeatable(path, registry)

    def _check_repeatable(self, path: Path, registry: Registry) -> None:
        """Check that each signature, clusterer and selector of the plugin gives the same result twice."""
        for setting, catalogue in (
            ("signature", registry.signatures),
            ("clusterer", registry.clusterers),
            ("select", registry.selectors),
        ):
            for step in _own(catalogue):
                if step.collectors and not self.batches:
                    continue  # it needs events, and the input is a profile
                with self.step(f"{catalogue.kind} {step.name}") as found:
                    first = self.job(path, **{setting: step.name}).summary()
                    second = self.job(path, **{setting: step.name}).summary()
                    if any(first[key] != second[key] for key in ("clusters", "kept")):
                        found.append("two runs give different results")

    @hookimpl
    def sigclust_collectors(self) -> Iterator[Collector]:
        """Record the job's batches of events and calls, and keep its reading."""

        def keep(_: int, batch: Batch) -> None:
            self.batches.append(kept_batch(batch))

        yield Collector("contract-events", "", int, keep, max, finish=lambda _, reading, context: reading)
        yield Collector("contract-calls", "", int, keep, max, calls=True)

    @hookimpl
    def sigclust_annotators(self) -> Iterator[Annotator]:
        yield Annotator("contract-check", "", self._check_within_job, order=1 << 30)

    def _check_within_job(self, result: Result, context: Context) -> None:
        """Check the plugin's collectors, selectors and writers, which need the job's context."""

        def can_run(step: Any) -> bool:
            return bool(self.batches) or not (step.collectors or getattr(step, "needs_trace", False))

        reading = result.run.collected.pop("contract-events", None)
        if reading:
            for name in self.collectors:
                with self.step(f"collector {name}") as found:
                    collector = configured(context.registry.collectors[name], context.settings)
                    found += collector_breaches(collector, self.batches, reading, context)
        for selector in filter(can_run, _own(context.registry.selectors)):
            with self.step(f"selector {selector.name}") as found:
                for cluster in result.clusters:
                    if not set(selector.select(result.run, cluster, context)) <= set(cluster.ranks.tolist()):
                        found.append("it names a rank outside the cluster")
        for writer in filter(can_run, _own(context.registry.writers)):
            with self.step(f"writer {writer.name}") as found:
                first = self._files(writer, result, context, found)
                second = self._files(writer, result, context, found)
                if first != second:
                    found.append("two runs give different bytes")

    def _files(self, writer: Writer, result: Result, context: Context, found: list[str]) -> dict[Path, bytes]:
        """Run a writer, and return its files' content. Add any change outside its directory to `found`."""
        directory = Path(tempfile.mkdtemp(dir=self.scratch)).resolve()
        with changed_paths() as changed:
            writer.write(result, directory, context)
        for path in sorted(changed):
            if not path.is_relative_to(directory) and not path.is_relative_to(context.scratch.resolve()):
                found.append(f"it changes {path}, outside its directory and context.scratch")
        files = [path for path in directory.rglob("*") if path.is_file()]
        return {path.relative_to(directory): path.read_bytes() for path in files}


def _failures(result: Result) -> list[str]:
    """Return the warnings in which the job reports that the plugin failed."""
    return [line for line in result.warnings if line.startswith("plugin ") and "(local " in line]


def _own(catalogue: Catalogue[Any]) -> list[Any]:
    """Return the entries that are not built in, and so are the plugin's own."""
    return [descriptor for descriptor in catalogue if not catalogue.origins[descriptor.name].builtin]
