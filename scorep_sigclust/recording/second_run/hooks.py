"""Registers `plan`, what it needs in the first run's result, and `--earlier` to analyse the second run."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.model.run import Run
from scorep_sigclust.paths import typed_path
from scorep_sigclust.plugin import (
    Command,
    Context,
    Offer,
    Option,
    Settings,
    Source,
    find_input,
    hookimpl,
)
from scorep_sigclust.plugin.commands import BUILTIN_COMMANDS
from scorep_sigclust.plugin.settings import flag
from scorep_sigclust.recording.filter_file import used_filter
from scorep_sigclust.recording.second_run.earlier import load_earlier
from scorep_sigclust.recording.second_run.estimate import SecondRun, estimate_run
from scorep_sigclust.recording.second_run.survey import Survey
from scorep_sigclust.text import name_ranks

SOURCE = "second-run"
CLUSTERING_OPTIONS = ("signature", "clusterer", "select", "split", "split_by", "tolerance", "max_clusters")


def _directory(value: str | os.PathLike[str]) -> Path:
    if not os.fspath(value):
        raise ValueError("the name is empty")
    return typed_path(value)


@hookimpl
def sigclust_options() -> Iterator[Option]:
    yield Option(
        "earlier", "weight a second run by this earlier result or plan", None, _directory, metavar="DIR"
    )


@hookimpl
def sigclust_sources() -> Iterator[Source]:
    yield Source(SOURCE, "a second run, weighted by the clusters of --earlier", _find, _read, order=10)


@hookimpl
def sigclust_summaries() -> Iterator[Offer]:
    yield Offer(
        "estimate", "says that the values of a second run are estimates", _label, (SecondRun,), order=5
    )
    yield Offer("forecast", "the size of a second run, and how representatives behave", _forecast, order=90)


@hookimpl
def sigclust_commands() -> list[Command]:
    return BUILTIN_COMMANDS["second-run"]


def _find(path: Path, settings: Settings) -> Path | None:
    if settings["earlier"] is None:
        return None
    from scorep_sigclust.formats.otf2.anchor import find_anchor
    from scorep_sigclust.readers.cube.hooks import find_profile

    return find_anchor(path) or find_profile(path, settings)


def _read(path: Path, context: Context) -> Run:
    """Read the second run with the source that would otherwise do so, and estimate the whole of it."""
    for option in context.registry.options:
        if option.name in CLUSTERING_OPTIONS and context.settings[option.name] != option.default:
            raise UsageError(f"{flag(option.name)} cannot be used with --earlier, which gives the clusters")
    earlier = load_earlier(context.settings["earlier"])
    source, found = find_input(path, context.registry, {**context.settings, "earlier": None})
    return estimate_run(source.read(found, context), earlier)


def _label(result: Result, context: Context) -> Summary:
    assert result.run.estimate
    text = result.run.estimate.text
    details = result.products[SecondRun].details
    before = details["earlier_useful_time_error"]
    error = "" if before is None else f"; in the earlier run, useful time was off by {before:.2%}"
    return Summary(
        {"Estimate": text, "Accuracy": f"cannot be measured in this run{error}"},
        {"estimate": text, "second_run": details},
        warnings=[text[0].lower() + text[1:-1]],
    )


def _forecast(result: Result, context: Context) -> Summary | None:
    """Return what `plan` needs. Warn if the run looks like a second run that lacks `--earlier`."""
    run = result.run
    if "visits" not in run.profile.metrics:
        return None
    survey = Survey(run)
    baselines = enumerate(survey.baselines(result.clusters))
    by_cluster = {number: {"baseline": asdict(baseline)} for number, baseline in baselines}
    summary = Summary({}, {"forecast": asdict(survey.forecast(result.kept))}, by_cluster)
    if context.settings["earlier"] is not None:
        return summary
    bare = survey.bare_ranks().nonzero()[0].tolist()
    used = used_filter(run.path.parent)
    if used and used.text and not bare:
        summary.annotations["used_filter"] = used.text
    advice = "if this is a planned second run, name its plan or first result with --earlier"
    if bare:
        summary.warnings.append(
            f"filtered, it seems, with none of the program's functions: {name_ranks(bare)}; {advice}"
        )
    elif run.muted:
        summary.headlines["Muted"] = f"{name_ranks(run.muted)}; {advice}"
    return summary
