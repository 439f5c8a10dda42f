"""Register the `accuracy` plugin, which measures the error of the clusters and reports it."""

from __future__ import annotations

from collections.abc import Iterator

from scorep_sigclust.clustering.error import Errors, measure_errors
from scorep_sigclust.model.blocks import Block, KeyFigure, Listing, Paragraph
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.plugin import Analysis, Context, Offer, hookimpl
from scorep_sigclust.text import percent

TITLES = {"useful_time": "Useful time", "time": "All time", "visits": "Visits", "bytes_sent": "Bytes sent"}
METHOD = (
    "Each rank is given its representative's values. The error is the sum of absolute differences over ranks "
    "and call paths, as a share of the true total. “All time” includes waiting, which varies more than "
    "work does."
)


@hookimpl
def sigclust_analyses() -> Iterator[Analysis]:
    yield Analysis("error", "what the representatives lose, measured against all ranks", _measure, Errors)


@hookimpl
def sigclust_summaries() -> Iterator[Offer]:
    yield Offer("error", "the errors of the run and of each cluster", _summary, (Errors,), order=10)


@hookimpl
def sigclust_sections() -> Iterator[Offer]:
    yield Offer("errors", "What the representatives lose", _section, order=70)


def _measure(result: Result, context: Context) -> Errors | None:
    if result.run.estimate:
        return None  # it has no true values to measure against
    return measure_errors(result.run, result.labels, result.representatives)


def _summary(result: Result, context: Context) -> Summary:
    errors = result.products[Errors]
    headlines = {}
    if errors.overall["useful_time"]:
        share = percent(errors.overall["useful_time"])
        headlines["Accuracy"] = (
            f"letting each representative stand for its cluster gets {share} of the useful time wrong"
        )
    per_cluster = {cluster.id: {"error": errors.of_cluster(cluster.id)} for cluster in result.clusters}
    return Summary(headlines, {"error": errors.overall}, per_cluster)


def _section(result: Result, context: Context) -> list[Block]:
    errors = result.products.find(Errors)
    if errors is None:
        return [Paragraph("The errors cannot be measured in a second run.")]
    from scorep_sigclust.analyses.accuracy.curve import error_curve

    rows: list[list[str | int]] = [["All ranks", *map(percent, errors.overall.values())]]
    rows += [[one.id, *map(percent, errors.of_cluster(one.id).values())] for one in result.clusters]
    blocks: list[Block] = [
        KeyFigure(percent(errors.overall["useful_time"]), "useful-time error"),
        Paragraph(METHOD, soft=True),
        Listing(["", *(TITLES[name] for name in errors.overall)], rows),
    ]
    if result.run.rank_count > 2:
        blocks.append(error_curve(result, errors.overall["useful_time"]))
    return blocks
