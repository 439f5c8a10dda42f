"""Register the `behaviour` clusterer and its options."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from scorep_sigclust.plugin import Clusterer, Context, Offer, Option, hookimpl
from scorep_sigclust.plugin.guards import blamed

if TYPE_CHECKING:
    from scorep_sigclust.clustering.behaviour import Behaviour
    from scorep_sigclust.clustering.quantities import Quantity
    from scorep_sigclust.model.arrays import Ints
    from scorep_sigclust.model.result import Cluster, Result, Summary
    from scorep_sigclust.model.run import Run


def counter_list(value: str | Iterable[str]) -> tuple[str, ...]:
    """Parse --split-by. Only commas separate, since a user's metric may have spaces in its name."""
    given = value.split(",") if isinstance(value, str) else value
    names = [name.strip() for name in given if name.strip()]
    return tuple(dict.fromkeys(names))


@hookimpl
def sigclust_options() -> Iterator[Option]:
    yield Option(
        "split",
        "divide a class where its ranks clearly differ in time or latency",
        "auto",
        choices=("auto", "none"),
    )
    yield Option(
        "split_by", "also divide where these counters clearly differ", (), counter_list, metavar="COUNTERS"
    )


@hookimpl
def sigclust_clusterers() -> Iterator[Clusterer]:
    yield Clusterer("behaviour", "signature classes, divided where their ranks clearly differ", _cluster)


@hookimpl
def sigclust_summaries() -> Iterator[Offer]:
    yield Offer("level", "the level that was chosen, and what the exact one would cost", _level, order=8)


def _level(result: Result, context: Context) -> Summary | None:
    from scorep_sigclust.clustering.choice import describe_choice

    if context.settings["signature"] or result.run.estimate:
        return None
    return describe_choice(result)


def _cluster(run: Run, classes: Ints, context: Context) -> list[Cluster]:
    behaviour = behaviour_of(run, context)
    return behaviour.finish(behaviour.draft(classes))


def behaviour_of(run: Run, context: Context) -> Behaviour:
    """Set up the default clusterer as the settings say."""
    from scorep_sigclust.clustering.behaviour import Behaviour
    from scorep_sigclust.clustering.quantities import counter_quantities

    settings = context.settings
    automatic = settings["split"] == "auto"
    counters = counter_quantities(run, settings["split_by"])
    rates = _rate_quantities(run, context) if automatic else []
    return Behaviour(
        run,
        by_time=automatic,
        also_by=[*rates, *counters],
        tolerance=settings["tolerance"],
        max_clusters=settings["max_clusters"],
    )


def _rate_quantities(run: Run, context: Context) -> list[Quantity]:
    """Read the rates that plugins offer for this run, such as the memory latency."""
    from scorep_sigclust.clustering.quantities import rate_quantity

    quantities: list[Quantity] = []
    for rate in context.registry.rates:
        with blamed(context.registry.rates.origins[rate.name], f"rate {rate.name}"):
            counts = rate.counts(run, context)
            if counts:
                quantities.append(rate_quantity(run, rate.name, counts))
    return quantities
