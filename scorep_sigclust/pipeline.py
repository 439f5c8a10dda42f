"""Runs the steps of the main job in order: read, cluster, analyse, gather what plugins offer, write."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from scorep_sigclust.clustering.kept import keep_what_matters
from scorep_sigclust.clustering.steps import ClusteringSteps
from scorep_sigclust.engine import Engine
from scorep_sigclust.engine.crew import Crew
from scorep_sigclust.errors import Interrupted, SigclustError
from scorep_sigclust.model.budget import describe_focus
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.model.table import Table
from scorep_sigclust.paths import LocalScratch
from scorep_sigclust.plugin import Context, Offer, Registry, Settings, Source
from scorep_sigclust.plugin.collecting import chosen_collectors, has_states, settle_states
from scorep_sigclust.plugin.guards import blamed, guarded
from scorep_sigclust.plugin.ranking import insert_findings, rank_findings
from scorep_sigclust.plugin.steps import in_order, offered, run_analysis
from scorep_sigclust.plugin.writing import chosen_writers, write_outputs
from scorep_sigclust.staging import Stage


class Pipeline:
    """One job's steps. Every name is looked up before any work is done, so that a typo costs no time."""

    def __init__(self, registry: Registry, settings: Settings, writing: bool) -> None:
        self.registry = registry
        self.settings = settings
        self.clustering = ClusteringSteps(registry, settings)
        self.analyses = in_order(registry.analyses)
        writers = chosen_writers(registry, settings)
        self.writers = writers if writing else []
        self.collectors = chosen_collectors(registry, settings, self.clustering.named, self.writers)

    def run(self, source: Source, path: Path, engine: Engine, stage: Stage, progress: bool = False) -> Result:
        """Read `path`, analyse it, and write the outputs into the stage."""
        names = tuple(writer.name for writer in self.writers)
        context = Context(
            self.settings,
            self.registry,
            engine,
            stage.scratch,
            self.collectors,
            names,
            progress,
            stage.per_host,
        )
        try:
            result = self._run_steps(source, path, stage, context)
        except Interrupted:  # --resume needs what each host has
            raise
        except SigclustError:
            _clear_hosts(context)
            raise
        _clear_hosts(context)
        return result

    def _run_steps(self, source: Source, path: Path, stage: Stage, context: Context) -> Result:
        run = source.read(path, context).focused(Focus.of(self.settings["focus"]))
        settle_states(run)
        clustering = self.clustering.cluster(run, context)
        result = Result(run, self.settings, clustering.signature, clustering.clusters, clustering.kept)
        result.products.update(run.products)
        result.warnings = [*self.registry.warnings, *run.warnings]
        result.plugins = [origin.described() for origin in self.registry.loaded]
        if run.focus:
            result.headlines["Focus"] = describe_focus(run)
        for analysis in self.analyses:
            run_analysis(analysis, result, context)
        self._gather(result, context)
        write_outputs(self.writers, result, stage.output, context)
        for collector in self.collectors:
            if collector.temporary:
                run.collected.pop(collector.name, None)
        return result

    def detach(self, result: Result) -> None:
        """Load all that the result has in scratch files, so that it can be used after the job."""
        result.run.detach()
        for analysis in self.analyses:
            if analysis.detach and analysis.product in result.products:
                with blamed(self.registry.analyses.origins[analysis.name], f"analysis {analysis.name}"):
                    analysis.detach(result.products[analysis.product])

    def _gather(self, result: Result, context: Context) -> None:
        """Add the findings, summaries, annotations and tables of all plugins to the result."""
        registry = self.registry
        list(offered(registry.findings, result, context, partial(_add_findings, result)))
        rank_findings(result)
        keep_what_matters(result)
        summaries = dict(offered(registry.summaries, result, context, partial(_add_summary, result)))
        self._annotate(result, context)
        # An annotator's finding may name a rank that must be kept too, and summaries depend on those.
        if keep_what_matters(result):
            self._renew_summaries(result, context, summaries)
        result.tables.update(offered(registry.tables, result, context, _named_table))

    def _annotate(self, result: Result, context: Context) -> None:
        """Run the annotators, and sort the findings that they add into the to-do list."""
        annotators = self.registry.annotators
        ranked = len(result.findings)
        for annotator in sorted(annotators, key=lambda annotator: annotator.order):
            with guarded(annotators.origins[annotator.name], f"annotator {annotator.name}", result):
                if has_states(annotator, result.run, self.registry):
                    annotator.annotate(result, context)
        added = result.findings[ranked:]
        result.findings = result.findings[:ranked]
        insert_findings(result, added)

    def _renew_summaries(self, result: Result, context: Context, earlier: Mapping[str, Summary]) -> None:
        renewed = offered(self.registry.summaries, result, context, lambda offer, made: (offer.name, made))
        for name, summary in renewed:
            summary.replace_in(result, earlier.get(name, Summary()))


def _clear_hosts(context: Context) -> None:
    """Remove the scratch files on the hosts' own disks."""
    if context.per_host:
        context.engine.cooperate(_remove_scratch, [context.local_scratch] * context.engine.crew_size(1))


def _remove_scratch(scratch: LocalScratch, crew: Crew) -> None:
    scratch.remove()


def _add_findings(result: Result, offer: Offer, findings: Iterable[dict[str, Any]]) -> None:
    result.findings += list(findings)


def _add_summary(result: Result, offer: Offer, summary: Summary) -> tuple[str, Summary]:
    Summary.add_to(summary, result)
    return offer.name, summary


def _named_table(offer: Offer, table: Any) -> tuple[str, Table]:
    if not isinstance(table, Table):
        raise TypeError(f"it gave a {type(table).__name__}, not a Table")
    return offer.name, table
