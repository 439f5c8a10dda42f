"""Loads the result of the first run, as the plan and the analysis of the second run need it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.model.result import Cluster
from scorep_sigclust.paths import SUMMARY_NAME, result_directory
from scorep_sigclust.recording.filter_file import FILTER_NAME, read_text
from scorep_sigclust.recording.second_run.survey import Baseline, Forecast
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import name_ranks

PLAN_FORMAT = 1
PLAN_NAME = "plan.json"
COPY_IN_PLAN = "earlier"  # the directory with a plan's copy of clusters.json


@dataclass(frozen=True, eq=False)
class Earlier:
    """What the first run has shown."""

    path: Path
    summary: dict[str, Any]
    rank_count: int
    signature: str
    kept: list[int]
    clusters: list[Cluster]
    # These come from the second-run plugin, which may have been disabled.
    baselines: list[Baseline | None]  # per cluster
    forecast: Forecast | None
    useful_time_error: float | None
    used_filter: str | None  # the rules that the first run had
    new_filter: str | None  # those of its result's scorep.filter; then the forecast is that with them


def load_earlier(given: Path) -> Earlier:
    """Load the first run from a result, a plan, or the JSON file of either."""
    from msgspec import ValidationError, convert

    from scorep_sigclust.formats.stored import Clustering, Versioned, decode, load_summary

    directory = given.parent if given.name == PLAN_NAME and given.is_file() else result_directory(given)
    filter_path = directory / FILTER_NAME
    plan = directory / PLAN_NAME
    if plan.exists() and not (directory / SUMMARY_NAME).exists():
        try:
            decode(plan.read_bytes(), Versioned, plan)
        except (OSError, ValueError) as error:
            raise InputError(f"{plan}: is damaged ({error}); give the result of the first run") from None
        directory /= COPY_IN_PLAN
    summary = load_summary(directory, Clustering)
    path = directory / SUMMARY_NAME
    if summary.get("muted"):
        raise InputError(
            f"{path}: {name_ranks(summary['muted'])} recorded nothing in that run, so its clusters "
            "do not say how they behave; give the result of the first run"
        )
    entries = summary["clusters"]
    new_filter = read_text(filter_path) if "filter" in summary and filter_path.is_file() else None
    try:
        advice = convert(summary.get("filter"), dict[str, Any] | None)
        used_filter = convert(summary.get("used_filter"), str | None)
        baselines = convert([entry.get("baseline") for entry in entries], list[Baseline | None])
        forecast_owner = advice if advice and new_filter else summary
        forecast = convert(forecast_owner.get("forecast"), Forecast | None)
    except ValidationError as error:
        raise InputError(f"{path}: is damaged ({error}); run the main job again") from None
    return Earlier(
        path,
        summary,
        summary["ranks"],
        summary["signature"],
        sorted(set(summary["kept"])),
        list(map(_cluster_of, entries)),
        baselines,
        forecast,
        summary.get("error", {}).get("useful_time"),
        used_filter,
        new_filter,
    )


def _cluster_of(entry: dict[str, Any]) -> Cluster:
    reason = str(entry.get("reason", ""))
    return Cluster(np.sort(entry["ranks"]), entry["representative"], reason, bool(entry.get("exact", True)))
