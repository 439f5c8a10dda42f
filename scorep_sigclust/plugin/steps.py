"""Runs the analyses of a job in the order of their needs, and gathers what plugins offer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any, TypeVar

from scorep_sigclust.errors import SigclustError
from scorep_sigclust.plugin.collecting import has_states
from scorep_sigclust.plugin.descriptors import Analysis, Context, Offer
from scorep_sigclust.plugin.guards import guarded

if TYPE_CHECKING:
    from scorep_sigclust.model.result import Result
    from scorep_sigclust.plugin.registry import Catalogue

T = TypeVar("T")


def in_order(analyses: Catalogue[Analysis]) -> list[Analysis]:
    """Sort the analyses so that each comes after those whose products it uses."""
    makers: dict[type, Analysis] = {}
    for analysis in analyses:
        other = makers.setdefault(analysis.product, analysis)
        if other is not analysis:
            raise SigclustError(
                f"the analyses {other.name!r} and {analysis.name!r} both make a {analysis.product.__name__}; "
                f"choose one with --disable {analyses.origins[analysis.name].plugin}"
            )
    graph = {}
    for analysis in analyses:
        graph[analysis] = [makers[kind] for kind in (*analysis.needs, *analysis.after) if kind in makers]
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        names = ", ".join(dict.fromkeys(analysis.name for analysis in error.args[1]))
        raise SigclustError(
            f"these analyses need each other: {names}; leave one out with --disable"
        ) from None


def run_analysis(analysis: Analysis, result: Result, context: Context) -> None:
    """Run an analysis if its needs are met, and add its product to the result."""
    product = None
    origin = context.registry.analyses.origins[analysis.name]
    with guarded(origin, f"analysis {analysis.name}", result) as step:
        if can_run(analysis, result, context):
            product = analysis.compute(result, context)
            if not isinstance(product, analysis.product | None):
                raise TypeError(f"it gave a {type(product).__name__}, not a {analysis.product.__name__}")
    if product is not None and not step.failed:
        result.products[analysis.product] = product


def offered(
    offers: Catalogue[Offer], result: Result, context: Context, take: Callable[[Offer, Any], T]
) -> Iterator[T]:
    """Yield what `take` makes of each offer's value. If either fails, only a warning is left."""
    for offer in sorted(offers, key=lambda offer: offer.order):
        taken = []
        with guarded(offers.origins[offer.name], f"{offers.kind} {offer.name}", result) as step:
            value = offer.make(result, context) if can_run(offer, result, context) else None
            if value is not None:
                taken.append(take(offer, value))
        if not step.failed:
            yield from taken


def can_run(step: Analysis | Offer, result: Result, context: Context) -> bool:
    has_products = all(kind in result.products for kind in step.needs)
    return has_products and has_states(step, result.run, context.registry)
