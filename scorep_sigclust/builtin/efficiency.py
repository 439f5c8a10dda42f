"""The `efficiency` block: POP's load balance, communication and parallel efficiency."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from scorep_sigclust.plugin import Annotator, Context, hookimpl

if TYPE_CHECKING:
    from scorep_sigclust.model.result import Result


@hookimpl
def sigclust_annotators() -> Iterator[Annotator]:
    yield Annotator("efficiency", "POP load balance, communication and parallel efficiency", _annotate, 70)


def _annotate(result: Result, context: Context) -> None:
    if "efficiency" in result.annotations:
        return  # a second run's estimate knows more than the recorded ranks do
    from scorep_sigclust.report.efficiency import headline, pop_efficiency

    efficiency = result.annotations["efficiency"] = pop_efficiency(result.run)
    result.headlines["Efficiency"] = headline(efficiency)
