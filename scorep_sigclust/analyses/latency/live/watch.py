"""Follows the latency of a running job or of saved output, interval by interval, and acts on a rise."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, TextIO

from scorep_sigclust.analyses.latency.live.intervals import Interval, IntervalEstimator
from scorep_sigclust.analyses.latency.live.job import RunningJob, StartedJob
from scorep_sigclust.analyses.latency.live.logs import TextLog
from scorep_sigclust.analyses.latency.live.perf_output import Reading, read_readings
from scorep_sigclust.analyses.latency.live.perf_session import NoCounters, PerfSession, trial_reading
from scorep_sigclust.analyses.latency.live.rise import RiseDetector
from scorep_sigclust.analyses.latency.probe.session import ProbeSession, probe_reading
from scorep_sigclust.analyses.latency.thresholds import BASELINE_INTERVALS
from scorep_sigclust.errors import InputError
from scorep_sigclust.model.counters import CounterPair

RISE_STATUS = 3


@dataclass
class Watch:
    """Logs each interval, and signals a rise if it has a detector."""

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
        """Go through saved output of `perf stat`, and return the exit status."""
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
        """Follow a command or a process id to its end, and return the exit status."""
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
        earlier_handlers = _end_on_signals(job)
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
            for number, handler in earlier_handlers.items():
                signal.signal(number, handler)
        self._finish(estimator, with_total=True)
        job_failed = status != 0 and not stopped_by_us
        return RISE_STATUS if self.has_risen and not job_failed else status

    def _follow(
        self,
        job: StartedJob | RunningJob,
        session: PerfSession | ProbeSession,
        estimator: IntervalEstimator,
        rows: int,
    ) -> bool:
        """Release the job and log its intervals. Return whether a rise made us end it."""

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
        """Log one reading, and act on the rise or recovery that it completes."""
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
        """Log the total, and wait for the --on-rise commands."""
        if with_total:
            self.log.interval(Interval(None, estimator.total()))
        if self.detector and self.detector.baseline is None:
            _warn(
                f"no rise could be seen: a baseline takes {BASELINE_INTERVALS} busy intervals, or --baseline"
            )
        for action in self._actions:
            status = action.wait()
            if status:
                _warn(f"the --on-rise command ended with status {status}")


def _end_on_signals(job: StartedJob | RunningJob) -> dict[signal.Signals, Any]:
    """End the job on SIGINT or SIGTERM, and return the earlier handlers."""

    def on_signal(number: int, _frame: object) -> None:
        # The terminal sends Ctrl-C to a job that we started as well, so that is not passed on.
        if number != signal.SIGINT or isinstance(job, RunningJob):
            job.end()

    return {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}


def _warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
