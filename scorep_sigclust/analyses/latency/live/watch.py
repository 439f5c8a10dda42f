"""Print the latency of each interval, from a running job or from saved output, and act on a rise."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import TextIO

from scorep_sigclust.analyses.latency.counters.recognition import PairMatch
from scorep_sigclust.analyses.latency.estimates.estimate import Estimate
from scorep_sigclust.analyses.latency.live.intervals import Interval, IntervalEstimator
from scorep_sigclust.analyses.latency.live.job import RunningJob, StartedJob
from scorep_sigclust.analyses.latency.live.perf_output import Reading, read_readings
from scorep_sigclust.analyses.latency.live.perf_session import NoCounters, PerfSession, trial_reading
from scorep_sigclust.analyses.latency.live.rise import BASELINE_INTERVALS, Change, RiseDetector
from scorep_sigclust.analyses.latency.probe.session import ProbeSession, buffer_mebibytes, probe_reading
from scorep_sigclust.errors import InputError
from scorep_sigclust.model.counters import CounterPair

RISE_STATUS = 3


class TextLog:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._unit = "cycles"

    def begin(self, match: PairMatch) -> None:
        pair = match.pair
        self._unit = {"core": "cycles", "uncore": "ticks", "ns": "ns"}[pair.clock]
        if pair.is_probe:
            self._print(
                f"# probe latency: timed loads from a buffer of {buffer_mebibytes()} MiB per NUMA domain"
            )
        else:
            self._print(f"# {pair.level} latency = {match.occupancy_name} over {match.requests_name}")
        if not pair.per_path:
            self._print(f"# counted for a whole {pair.scope}, not for one process")
        if pair.caveat:
            self._print(f"# {pair.caveat}")
        clock = "ticks" if pair.clock == "uncore" else "cycles"
        self._print(f"#{'time/s':>9} {clock:>10} {'ns':>10} {'requests':>14} {'in flight':>9}")

    def interval(self, interval: Interval) -> None:
        self._row(
            "total" if interval.end is None else f"{interval.end:.3f}", interval.estimate, interval.notes
        )

    def change(self, change: Change, end: float | None) -> None:
        self._print(
            f"{change.kind.upper()} at {end or 0:.3f} s: {change.latency:.1f} {self._unit}, "
            f"{change.latency / change.baseline - 1:+.0%} from the baseline of {change.baseline:.1f}"
        )

    def _row(self, time: str, result: Estimate, notes: Sequence[str]) -> None:
        cycles, ns, in_flight = (
            "-" if value is None else f"{value:.1f}"
            for value in (result.cycles, result.ns, result.parallelism)
        )
        remarks = "; ".join(remarks_on(result, notes))
        self._print(f"{time:>10} {cycles:>10} {ns:>10} {result.requests:14.0f} {in_flight:>9}  {remarks}")

    def _print(self, line: str) -> None:
        print(line.rstrip(), file=self._stream, flush=True)


class JsonLog(TextLog):
    """One object a line."""

    def begin(self, match: PairMatch) -> None:
        pair = match.pair
        self._pair_name = pair.name
        self._object(
            kind="pair",
            level=pair.level,
            occupancy=match.occupancy_name,
            requests=match.requests_name,
            clock=pair.clock,
            scope=pair.scope,
            caveat=pair.caveat,
        )

    def interval(self, interval: Interval) -> None:
        result = interval.estimate
        self._object(
            kind="total" if interval.end is None else "interval",
            time=interval.end,
            cycles=result.cycles,
            ns=result.ns,
            requests=result.requests,
            parallelism=result.parallelism,
            notes=remarks_on(result, interval.notes),
        )

    def change(self, change: Change, end: float | None) -> None:
        self._object(kind=change.kind, time=end, latency=change.latency, baseline=change.baseline)

    def _object(self, **fields: object) -> None:
        self._print(json.dumps(fields | {"pair": self._pair_name}))


def remarks_on(result: Estimate, notes: Sequence[str]) -> list[str]:
    own = result.problem or ("few requests" if result.few_requests else "")
    return [own, *notes] if own else list(notes)


@dataclass
class Watch:
    log: TextLog
    detector: RiseDetector | None = None
    on_rise: str | None = None
    """A shell command, started at each rise."""
    stop_on_rise: bool = False
    has_risen: bool = False
    _actions: list["subprocess.Popen[bytes]"] = field(default_factory=list)

    def saved(
        self,
        lines: TextIO,
        name: str,
        pairs: Sequence[CounterPair],
        cpu: str | None,
        chosen: CounterPair | None,
    ) -> int:
        readings = read_readings(lines)
        # Two, because the first interval is incomplete in the tail of a log.
        head = list(islice(readings, 2))
        if not head:
            raise InputError(
                f"{name}: no counts as perf stat prints them (a spreadsheet may have changed the numbers or "
                "columns); to run a command, put -- before it"
            )
        first = max(head, key=lambda reading: len(reading.rows))
        try:
            estimator = IntervalEstimator(first, pairs, cpu, chosen)
        except NoCounters as error:
            raise InputError(f"{name}: {error}") from None
        for message in estimator.messages:
            _warn(f"{name}: {message}")
        self.log.begin(estimator.match)
        for reading in chain(head, readings):
            self._take(estimator, reading)
            if self.has_risen and self.stop_on_rise:
                break
        self._finish(estimator, with_total=first.time is not None)
        if estimator.total().latency is None:
            cause = estimator.problem or "no interval has counts for both sides of the pair"
            raise InputError(f"{name}: no latency, as {cause}")
        return RISE_STATUS if self.has_risen else 0

    def live(self, pair: CounterPair, target: list[str] | int, interval: float) -> int:
        """Follow a command or a process id to its end."""
        if isinstance(target, list):
            StartedJob.require(target)
        trial = probe_reading() if pair.is_probe else trial_reading(pair)
        estimator = IntervalEstimator(trial, [], None, pair)
        job = StartedJob(target) if isinstance(target, list) else RunningJob(target)
        try:
            session = (
                ProbeSession(job.pid, interval) if pair.is_probe else PerfSession(pair, job.pid, interval)
            )
        except BaseException:
            job.abandon()
            raise
        # The terminal sends Ctrl-C to a job that we started as well, so that is not passed on.
        on_interrupt = (lambda *_: None) if isinstance(job, StartedJob) else (lambda *_: job.end())
        handlers = {
            signal.SIGINT: signal.signal(signal.SIGINT, on_interrupt),
            signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: job.end()),
        }
        try:
            with session:
                stopped_by_us = self._follow(job, session, estimator, len(trial.rows))
            status = job.wait()
        except OSError as error:
            # A launcher would take our end for the job's, and kill it.
            if isinstance(job, StartedJob):
                _warn(f"the watch ends ({error.strerror}), but the job goes on")
                job.wait()
            raise
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        self._finish(estimator, with_total=True)
        return RISE_STATUS if self.has_risen and (stopped_by_us or not status) else status

    def _follow(
        self,
        job: StartedJob | RunningJob,
        session: PerfSession | ProbeSession,
        estimator: IntervalEstimator,
        rows: int,
    ) -> bool:
        """Whether a rise made us end the job."""

        def stop_with_job() -> None:
            job.wait()
            session.stop()

        try:
            self.log.begin(estimator.match)
        finally:
            job.release()
        threading.Thread(target=stop_with_job, daemon=True).start()
        stopped = False
        for reading in session.readings(rows):
            self._take(estimator, reading)
            if self.has_risen and self.stop_on_rise and not stopped:
                job.end()
                stopped = True
        if session.ended_early:
            _warn("perf ended before the job did; the rest of the job is not counted")
        return stopped

    def _take(self, estimator: IntervalEstimator, reading: Reading) -> None:
        interval = estimator.add(reading)
        self.log.interval(interval)
        change = self.detector.add(interval.estimate) if self.detector else None
        if change is None:
            return
        self.log.change(change, interval.end)
        self.has_risen |= change.kind == "rise"
        if change.kind == "rise" and self.on_rise:
            facts = {
                "SIGCLUST_LATENCY": f"{change.latency:.1f}",
                "SIGCLUST_BASELINE": f"{change.baseline:.1f}",
                "SIGCLUST_TIME": f"{interval.end or 0:.3f}",
            }
            self._actions.append(
                subprocess.Popen(self.on_rise, shell=True, stdin=subprocess.DEVNULL, env=os.environ | facts)
            )

    def _finish(self, estimator: IntervalEstimator, with_total: bool) -> None:
        if with_total:
            self.log.interval(Interval(None, estimator.total()))
        if self.detector and self.detector.baseline is None:
            _warn(
                f"no rise could be seen: a baseline takes {BASELINE_INTERVALS} busy intervals, or --baseline"
            )
        for action in self._actions:
            if status := action.wait():
                _warn(f"the --on-rise command ended with status {status}")


def _warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
