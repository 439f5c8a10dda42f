"""Registers the analysis of iterations."""

from __future__ import annotations

from collections.abc import Iterator
from operator import iadd

from scorep_sigclust.analyses.iterations import sections, summary
from scorep_sigclust.analyses.iterations.analysis import analyse
from scorep_sigclust.analyses.iterations.log import Logger, finish_logs
from scorep_sigclust.analyses.iterations.product import Timeline
from scorep_sigclust.model.findings import Dating
from scorep_sigclust.model.latency import LatencyUnit
from scorep_sigclust.model.waiting import Waiting
from scorep_sigclust.plugin import Analysis, Collector, Offer, Option, hookimpl


@hookimpl
def sigclust_options() -> Iterator[Option]:
    yield Option("loop", "each call of this region begins an iteration", None, _region, metavar="REGION")


def _region(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("it must be the name of a region")
    return value.strip()


@hookimpl
def sigclust_collectors() -> Iterator[Collector]:
    about = "where each rank's time goes, in order"
    yield Collector(
        "time-log",
        about,
        Logger,
        Logger.add,
        iadd,
        ("loop",),
        calls=True,
        close=Logger.close,
        finish=finish_logs,
        temporary=True,
    )


@hookimpl
def sigclust_analyses() -> Iterator[Analysis]:
    about = "the main loop, and each cluster's time over the run"
    after = (Waiting, LatencyUnit)
    yield Analysis("iterations", about, analyse, Timeline, after=after, collectors=("time-log",))
    yield Analysis("dating", "the iterations in which a finding lies", summary.dating, Dating, (Timeline,))


@hookimpl
def sigclust_findings() -> Iterator[Offer]:
    yield Offer("iterations", "slow iterations, and growth", summary.findings, (Timeline,))


@hookimpl
def sigclust_summaries() -> Iterator[Offer]:
    yield Offer("iterations", "their number, a typical and the worst one", summary.summary, order=75)


@hookimpl
def sigclust_tables() -> Iterator[Offer]:
    yield Offer("iterations", "a row per cluster and iteration", summary.table, (Timeline,))


@hookimpl
def sigclust_sections() -> Iterator[Offer]:
    yield Offer("timeline", "Timeline", sections.timeline_section, (Timeline,), order=4)
    yield Offer("iterations", "Iterations", sections.iteration_section, (Timeline,), order=5)
