"""The order of the main job: read, cluster, analyse, gather what plugins offer, write."""

from __future__ import annotations

from collections.abc import Iterable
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
    """Looks up every name before any work is done, so that a typing error costs no time."""

    def __init__(self, registry: Registry, settings: Settings, writing: bool) -> None:
        self.registry, self.settings = registry, settings
        self.clustering = ClusteringSteps(registry, settings)
        self.analyses = in_order(registry.analyses)
        writers = chosen_writers(registry, settings)
        self.writers = writers if writing else []
        self.collectors = chosen_collectors(registry, settings, self.clustering.named, self.writers)

    def run(self, source: Source, path: Path, engine: Engine, stage: Stage, progress: bool = False) -> Result:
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
        registry = self.registry
        list(offered(registry.findings, result, context, partial(_proposed, result)))
        rank_findings(result)
        ranked = len(result.findings)
        keep_what_matters(result)
        summaries = list(offered(registry.summaries, result, context, partial(_added, result)))
        for annotator in sorted(registry.annotators, key=lambda annotator: annotator.order):
            with guarded(registry.annotators.origins[annotator.name], f"annotator {annotator.name}", result):
                if has_states(annotator, result.run, registry):
                    annotator.annotate(result, context)
        result.findings, late = result.findings[:ranked], result.findings[ranked:]
        insert_findings(result, late)
        if keep_what_matters(result):  # an annotator's finding comes after what depends on the kept ranks
            later = offered(registry.summaries, result, context, lambda offer, summary: (offer.name, summary))
            for name, summary in later:
                summary.replace_in(result, dict(summaries).get(name, Summary()))
        result.tables.update(offered(registry.tables, result, context, _named_table))


def _clear_hosts(context: Context) -> None:
    if context.per_host:
        context.engine.cooperate(_remove_scratch, [context.local_scratch] * context.engine.crew_size(1))


def _remove_scratch(scratch: LocalScratch, crew: Crew) -> None:
    scratch.remove()


def _proposed(result: Result, offer: Offer, findings: Iterable[dict[str, Any]]) -> None:
    result.findings += list(findings)


def _added(result: Result, offer: Offer, summary: Summary) -> tuple[str, Summary]:
    Summary.add_to(summary, result)
    return offer.name, summary


def _named_table(offer: Offer, table: Any) -> tuple[str, Table]:
    if not isinstance(table, Table):
        raise TypeError(f"it gave a {type(table).__name__}, not a Table")
    return offer.name, table
