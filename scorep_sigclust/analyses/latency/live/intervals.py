"""Turns readings of `perf stat` into estimates, interval by interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scorep_sigclust.analyses.latency.counters.limits import clock_range
from scorep_sigclust.analyses.latency.counters.recognition import recognise
from scorep_sigclust.analyses.latency.estimates.estimate import Estimate, estimate
from scorep_sigclust.analyses.latency.live.perf_output import Reading, Row
from scorep_sigclust.analyses.latency.live.perf_session import NoCounters
from scorep_sigclust.analyses.latency.thresholds import MAX_CLOCK_RATIO, MIN_COUNTED_PERCENT
from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.counters import CounterPair


@dataclass(frozen=True)
class Interval:
    """The estimate of one interval, with remarks on how it was counted."""

    end: float | None
    """Seconds since perf began; None for a whole run."""
    estimate: Estimate
    notes: tuple[str, ...] = ()


@dataclass
class _Sums:
    counts: list[float]
    ticks: float = 0.0
    seconds: float = 0.0
    lacks_pending: bool = False


class IntervalEstimator:
    """Finds the pair in the first reading, and keeps the sums that the total needs."""

    def __init__(
        self, first: Reading, pairs: Sequence[CounterPair], cpu: str | None, chosen: CounterPair | None
    ) -> None:
        self._names = list(dict.fromkeys(row.event for row in first.rows if row.supported))
        unsupported = list(dict.fromkeys(r.event for r in first.rows if r.event not in self._names))
        causes = [f"<not supported>: {', '.join(unsupported)}"] if unsupported else []
        try:
            recognition = recognise(self._names, pairs, cpu, chosen)
        except UsageError as error:
            raise NoCounters("; ".join([*causes, str(error)])) from None
        if recognition.best is None:
            raise NoCounters("; ".join([*causes, *recognition.messages]) or _no_pair(self._names))
        self.match = recognition.best
        self.messages = recognition.messages
        self._task_clock = recognition.task_clock
        self._fastest_hertz = 0.0
        self.problem = ""
        """Why the last interval with requests has no latency."""
        self._total = _Sums([0.0] * len(self._names))

    def add(self, reading: Reading) -> Interval:
        """Return the estimate of a reading, summed over the CPUs or sockets that counted the whole pair."""
        sums = _Sums([0.0] * len(self._names))
        used: list[Row] = []
        lacking: set[str] = set()
        complete: set[str] = set()
        for place in reading.by_place():
            rows = [place.get(name) for name in self._names]
            counted = {i: row for i, row in enumerate(rows) if row and row.value is not None}
            where = next(iter(place.values())).place
            if self.match.counters <= counted.keys():
                complete.add(where)
                used += [counted[index] for index in self.match.counters]
                self._accumulate(sums, counted)
            elif self.match.counters & counted.keys() and where not in complete:
                lacking |= {self._names[index] for index in self.match.counters - counted.keys()}

        notes = [f"left out where {', '.join(sorted(lacking))} has no count"] if lacking else []
        if not used:
            return Interval(reading.time, Estimate(0, 0, problem="not counted"), tuple(notes))
        share = min(row.percent for row in used)
        if share < MIN_COUNTED_PERCENT:
            notes.append(f"multiplexed: counted {share:.0f}% of the time")
        self._correct_clock(sums)
        result = self._estimate(sums)
        if result.latency is not None:
            self._add_to_total(sums)
        elif result.requests:
            self.problem = result.problem
        return Interval(reading.time, result, tuple(notes))

    def total(self) -> Estimate:
        """Return the estimate of all intervals so far, which is the ratio of their sums."""
        total = self._estimate(self._total)
        return replace(total, problem=self.problem) if total.problem and self.problem else total

    def _correct_clock(self, sums: _Sums) -> None:
        """Replace an implausible clock rate by the fastest one seen so far.

        The task clock runs on in the kernel, where cycles are not counted. Their ratio then falls.
        """
        hertz = sums.ticks / sums.seconds if sums.seconds else 0.0
        slowest, fastest = clock_range(self.match.pair)
        if slowest <= hertz <= fastest:
            self._fastest_hertz = max(self._fastest_hertz, hertz)
        if max(slowest, self._fastest_hertz / MAX_CLOCK_RATIO) <= hertz <= fastest:
            return
        if self._fastest_hertz:
            sums.seconds = sums.ticks / self._fastest_hertz
        else:
            sums.seconds = 0.0
            sums.ticks = 0.0

    def _accumulate(self, sums: _Sums, counted: dict[int, Row]) -> None:
        """Add the rows of one CPU, socket or thread."""
        for index, row in counted.items():
            sums.counts[index] += row.value or 0.0
        sums.lacks_pending |= not self.match.pending.keys() <= counted.keys()
        for index in self.match.ticks:
            if index not in counted:
                continue
            seconds = self._running_seconds(counted[index], counted)
            if seconds:
                sums.ticks += counted[index].value or 0.0
                sums.seconds += seconds

    def _running_seconds(self, ticks: Row, counted: dict[int, Row]) -> float | None:
        """Return the time in which these ticks were counted, if it is known."""
        if self.match.pair.clock == "uncore":
            # perf adds up the running times of like units, as it does their counts.
            return ticks.running_ns / ticks.percent / 1e7 if ticks.running_ns and ticks.percent else None
        # The task clock of a whole CPU runs on while it idles; its cycles do not.
        if self._task_clock is None or self._task_clock not in counted or ticks.per_cpu:
            return None
        return (counted[self._task_clock].value or 0.0) / 1e9

    def _add_to_total(self, sums: _Sums) -> None:
        total = self._total
        total.counts = [before + more for before, more in zip(total.counts, sums.counts, strict=True)]
        total.ticks += sums.ticks
        total.seconds += sums.seconds
        total.lacks_pending |= sums.lacks_pending

    def _estimate(self, sums: _Sums) -> Estimate:
        result = estimate(self.match, sums.counts, hertz=sums.ticks / sums.seconds if sums.seconds else None)
        return replace(result, parallelism=None) if sums.lacks_pending else result


def _no_pair(names: list[str]) -> str:
    listed = ", ".join(names[:8]) + (" ..." if len(names) > 8 else "")
    return f"no counter pair among {listed}; `latency counters` prints the perf command, --pair names a pair"
