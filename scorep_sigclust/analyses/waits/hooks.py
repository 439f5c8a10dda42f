"""The `waits` plugin.

While the trace is read, recorder.py writes each location's calls to scratch files. outcome.py then replays
them (replay.py). inputs.py and causes.py turn the outcome into products, which summary.py, section.py and
metrics.py show.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator

from scorep_sigclust.analyses.waits.causes import assign_blame
from scorep_sigclust.analyses.waits.inputs import COLLECTOR, find_waits, load_logs, predictions, single_waits
from scorep_sigclust.analyses.waits.metrics import wait_metrics
from scorep_sigclust.analyses.waits.outcome import replay_run
from scorep_sigclust.analyses.waits.recorder import Recorder
from scorep_sigclust.analyses.waits.section import wait_section
from scorep_sigclust.analyses.waits.summary import cause_table, summarise, wait_table
from scorep_sigclust.model.blame import Blame
from scorep_sigclust.model.changes import Predictor
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.model.wait_sums import Waits
from scorep_sigclust.model.waiting import Waiting
from scorep_sigclust.model.what_if import what_ifs
from scorep_sigclust.plugin import Analysis, Collector, Context, Offer, Option, hookimpl


@hookimpl
def sigclust_options() -> Iterator[Option]:
    about = "predict the run time after a change: REGION[@RANKS]=FACTOR, REGION[@RANKS]=even or network=0"
    yield Option("what_if", about, (), what_ifs, metavar="CHANGE")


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
        temporary=True,
    )


@hookimpl
def sigclust_analyses() -> Iterator[Analysis]:
    # Without the collector as a need, since a profile may have waits too.
    yield Analysis("waits", "wait states per call path and rank", find_waits, Waits, detach=load_logs)
    yield Analysis(
        "waiting", "when each rank waited", single_waits, Waiting, (Waits,), collectors=(COLLECTOR,)
    )
    yield Analysis("predictor", "the length of a changed run, by replay", predictions, Predictor, (Waits,))
    yield Analysis("causes", "the root causes of waits, and the critical path", _blame, Blame, (Waits,))


@hookimpl
def sigclust_summaries() -> Iterator[Offer]:
    yield Offer("waits", "the waits, their causes and the critical path", summarise, order=75)
    yield Offer("what-if", "the length of the changed run, and what limits it then", _what_if, order=95)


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


def _what_if(result: Result, context: Context) -> Summary | None:
    if not context.settings["what_if"]:
        return None
    from scorep_sigclust.analyses.waits.prediction import predict

    return predict(result, context.settings["what_if"])


def _blame(result: Result, context: Context) -> Blame:
    return assign_blame(result.products[Waits], result.run)
