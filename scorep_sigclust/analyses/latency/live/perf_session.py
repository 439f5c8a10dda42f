"""Counts the events of a pair on this machine, through `perf stat`."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress

from scorep_sigclust.analyses.latency.counters.cpus import PMU_DIRECTORY
from scorep_sigclust.analyses.latency.live.perf_output import Reading, read_readings
from scorep_sigclust.errors import SigclustError
from scorep_sigclust.model.counters import CounterEvent, CounterPair


class NoCounters(SigclustError):
    """This machine cannot count the pair; the message says why."""


def perf_events(pair: CounterPair) -> str:
    """Return the argument of `perf stat -e` for a pair and its clock."""
    names = list(dict.fromkeys(_perf_name(event, pair) for event in pair.events))
    events = ",".join(names)
    if not pair.per_thread:
        return f"{events},{_perf_name(pair.ticks, pair)}" if pair.ticks else events
    # A group is scheduled as one, so multiplexing cannot give the two sides different moments.
    user_mode = ":u" if pair.cpus else ""
    extras = [_perf_name(event, pair) + user_mode for event in (pair.pending, pair.ticks) if event]
    extras += [f"cycles{user_mode}", "task-clock"]
    return ",".join([f"{{{events}}}{user_mode}", *(extra for extra in extras if extra not in names)])


def _perf_name(event: CounterEvent, pair: CounterPair) -> str:
    if not pair.cpus:
        return event.name
    if event.code is None:
        return event.name.replace(":", ".", 1)
    if not pair.pmu:
        return f"r{event.code:x}"
    filter_term = f",config1={event.filter:#x}" if event.filter else ""
    return f"{pair.pmu}/config={event.code:#x}{filter_term}/"


class PerfSession:
    """Counts a process and its new children, or the whole node for a shared pair, from now until `stop`.

    perf counts for as long as its workload runs. Ours is `cat`, whose echo shows that counting has begun
    and which ends with its input, even if we are killed. Left to start the job itself, perf would lose
    the job's exit status.
    """

    def __init__(self, pair: CounterPair, pid: int, interval: float | None = None) -> None:
        perf = shutil.which("perf")
        if perf is None:
            raise NoCounters("perf is not on PATH; install Linux perf (package linux-perf or perf)")
        target = ["-p", str(pid)] if pair.per_thread else ["-a"]
        every = ["-I", str(round(interval * 1000))] if interval else []
        reader, writer = os.pipe()
        command = [perf, "stat", "-x;", "--log-fd", str(writer), "-e", perf_events(pair), *target, *every]
        self._log = open(reader, errors="replace")  # noqa: SIM115 (see close)
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            self._perf = subprocess.Popen(
                [*command, "--", "cat"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                pass_fds=[writer],
                env=os.environ | {"LC_ALL": "C"},
                # Ctrl-C is for the job; perf stays to print the last interval.
                start_new_session=True,
            )
            os.close(writer)
            if not self._echoes():
                self.close()
                errors.seek(0)
                raise NoCounters(f"perf cannot count {perf_events(pair)}: {_cause(errors.read())}")

    def _echoes(self) -> bool:
        """Wait until perf has started its workload. Return False if it ended instead."""
        assert self._perf.stdin and self._perf.stdout
        with suppress(BrokenPipeError):
            self._perf.stdin.write(b"\n")
        return bool(self._perf.stdout.read(1))

    def readings(self, rows_each: int | None = None) -> Iterator[Reading]:
        """Yield each interval as it ends. Without intervals there is one reading, after `stop`."""
        return read_readings(self._log, rows_each)

    @property
    def ended_early(self) -> bool:
        """Whether perf went away without being stopped. Ask once the readings have run out."""
        assert self._perf.stdin
        return not self._perf.stdin.closed

    def stop(self) -> None:
        assert self._perf.stdin
        self._perf.stdin.close()

    def close(self) -> None:
        """Stop counting, and wait for perf to end."""
        assert self._perf.stdout
        self.stop()
        self._log.close()
        self._perf.wait()
        self._perf.stdout.close()

    def __enter__(self) -> "PerfSession":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def finish(self) -> Reading:
        """Stop a session without intervals and give its one reading."""
        self.stop()
        return next(self.readings(), Reading(None))


def trial_reading(pair: CounterPair) -> Reading:
    """Count for a moment, so that a job is not started in vain. Raises NoCounters."""
    with PerfSession(pair, os.getpid()) as session:
        reading = session.finish()
    needed = reading.rows[: len({_perf_name(event, pair) for event in pair.events})]
    unsupported = [row.event for row in needed if not row.supported]
    if unsupported or not needed:
        raise NoCounters(f"perf cannot count {', '.join(unsupported) or pair.formula}{_machine_hint()}")
    return reading


def _cause(errors: str) -> str:
    """Return perf's message on one line, without its usage text."""
    if "perf_event_paranoid" in errors:
        return (
            "no permission; kernel.perf_event_paranoid has to be at most 2 for a process of your own, "
            "and at most 0 for a shared pair"
        )
    message = errors.split("Run 'perf list'")[0].split("Usage:")[0].replace("\\___", "")
    return (" ".join(message.split())[:300].rstrip(".") or "it ended without a message") + _machine_hint()


def _machine_hint() -> str:
    has_core_pmu = any(path.name.startswith(("cpu", "arm")) for path in PMU_DIRECTORY.glob("*"))
    return "" if has_core_pmu else "; the kernel offers no hardware counters, as in most virtual machines"
