"""The `waits` plugin."""

from __future__ import annotations

import operator
from collections.abc import Iterator

from scorep_sigclust.analyses.waits.causes import Blame, assign_blame
from scorep_sigclust.analyses.waits.findings import cause_findings, rank_by_wall_time
from scorep_sigclust.analyses.waits.inputs import COLLECTOR, find_waits, predictions, single_waits
from scorep_sigclust.analyses.waits.metrics import wait_metrics
from scorep_sigclust.analyses.waits.outcome import replay_run
from scorep_sigclust.analyses.waits.product import Waits
from scorep_sigclust.analyses.waits.recorder import Recorder
from scorep_sigclust.analyses.waits.section import wait_section
from scorep_sigclust.analyses.waits.summary import cause_table, summarise, wait_table
from scorep_sigclust.model.changes import Predictor
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.waiting import Waiting
from scorep_sigclust.plugin import Analysis, Annotator, Collector, Context, Offer, hookimpl


@hookimpl
def sigclust_collectors() -> Iterator[Collector]:
    yield Collector(
        COLLECTOR,
        "the calls in which ranks, threads and GPUs meet, replayed",
        Recorder,
        Recorder.add,
        operator.iadd,
        calls=True,
        close=Recorder.close,
        finish=replay_run,
        local=True,
    )


@hookimpl
def sigclust_analyses() -> Iterator[Analysis]:
    # Without the collector as a need, since a profile may have waits too.
    yield Analysis("waits", "wait states per call path and rank", find_waits, Waits)
    yield Analysis(
        "waiting", "when each rank waited", single_waits, Waiting, (Waits,), collectors=(COLLECTOR,)
    )
    yield Analysis("predictor", "the length of a changed run, by replay", predictions, Predictor, (Waits,))
    yield Analysis("causes", "the root causes of waits, and the critical path", _blame, Blame, (Waits,))


@hookimpl
def sigclust_findings() -> Iterator[Offer]:
    # After the others, one of which may be about the same cause.
    yield Offer("causes", "the root causes that cost much wall time", cause_findings, (Blame,), order=95)


@hookimpl
def sigclust_annotators() -> Iterator[Annotator]:
    yield Annotator(
        "wall-time", "limits each finding to the wall time that it costs", rank_by_wall_time, order=1000
    )


@hookimpl
def sigclust_summaries() -> Iterator[Offer]:
    yield Offer("waits", "the waits, their causes and the critical path", summarise, order=75)


@hookimpl
def sigclust_tables() -> Iterator[Offer]:
    yield Offer("waits", "a row per cluster, call path and kind of wait", wait_table, (Waits,))
    yield Offer("causes", "a row per cluster and call path that causes waits", cause_table, (Waits,))


@hookimpl
def sigclust_metrics() -> Iterator[Offer]:
    yield Offer("waits", "wait states, delay costs and the critical path", wait_metrics, (Blame,))


@hookimpl
def sigclust_sections() -> Iterator[Offer]:
    yield Offer("waits", "Who makes whom wait", wait_section, (Blame,), order=35)


def _blame(result: Result, context: Context) -> Blame:
    return assign_blame(result.products[Waits], result.run)
