"""Holds the result of the latency analysis."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any

from scorep_sigclust.model.latency import LatencyUnit
from scorep_sigclust.model.result import Series, Summary
from scorep_sigclust.records import dataclass

if TYPE_CHECKING:
    from scorep_sigclust.analyses.latency.estimates.totals import Totals


@dataclass(eq=False)
class Latency:
    """The estimates and findings of one run."""

    totals: Totals | None = None  # None unless a pair has counted requests
    summary: Summary = field(default_factory=Summary)  # the estimates, as they stand in clusters.json
    findings: list[dict[str, Any]] = field(default_factory=list)
    unit: LatencyUnit | None = None  # None unless the latency is known over time
    # Called later, because the kept ranks are known only after all findings.
    series_of: Callable[[list[int]], Series] | None = None

    def summary_for(self, kept: list[int]) -> Summary:
        """Return the summary, with the latency over time of the kept ranks."""
        series = self.series_of(kept) if self.series_of else None
        return replace(self.summary, series=[series] if series and series.points else [])
