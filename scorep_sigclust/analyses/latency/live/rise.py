"""Tells a sustained rise of the latency from a passing one."""

from dataclasses import dataclass

from scorep_sigclust.analyses.latency.estimates.estimate import Estimate
from scorep_sigclust.analyses.latency.thresholds import BASELINE_INTERVALS


@dataclass(frozen=True)
class Change:
    """A rise of the latency, or its recovery."""

    kind: str
    """Either "rise" or "recovery"."""
    latency: float
    """Over the intervals that showed it."""
    baseline: float


class RiseDetector:
    """Signals after `sustain` intervals in a row above the limit, and again after as many below it."""

    def __init__(self, percent: float, sustain: int, baseline: float | None = None) -> None:
        self.baseline = baseline
        self._factor = 1 + percent / 100
        self._sustain = sustain
        self._is_high = False
        self._streak: list[Estimate] = []

    def add(self, estimate: Estimate) -> Change | None:
        """Take the next interval, and return the change that it completes, if any."""
        # An idle interval is no evidence either way.
        if estimate.latency is None or estimate.few_requests:
            return None
        if self.baseline is None:
            self._streak.append(estimate)
            if len(self._streak) == BASELINE_INTERVALS:
                self.baseline = self._take_streak()
            return None
        is_high = estimate.latency > self.baseline * self._factor
        if is_high == self._is_high:
            self._streak.clear()
            return None
        self._streak.append(estimate)
        if len(self._streak) < self._sustain:
            return None
        self._is_high = is_high
        return Change("rise" if self._is_high else "recovery", self._take_streak(), self.baseline)

    def _take_streak(self) -> float:
        """Return the mean latency of the intervals in the streak, and start a new one."""
        occupancy = sum(estimate.occupancy for estimate in self._streak)
        requests = sum(estimate.requests for estimate in self._streak)
        self._streak.clear()
        return occupancy / requests
