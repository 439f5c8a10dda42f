"""The engine for many machines. Importing this starts MPI.

Process 0, the root, runs the job. The others wait in `serve` for its reductions, each of which goes so:
1. The root broadcasts the pickled functions, and scatters consecutive shares of the items.
2. Each process works on its share, and merges its results.
3. The results are merged up a binomial tree (sharing.py), which keeps the order of the items.

A process that fails sends the root an alarm, and the root tells all to cancel their remaining work. Everyone
still goes through step 3, which carries the error to the root. A process that dies is left to watchdog.py.
"""

from __future__ import annotations

import operator
import pickle
import signal
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mpi4py import MPI
from mpi4py.run import set_abort_status
from mpi4py.util import pkl5

from scorep_sigclust.engine import R, T
from scorep_sigclust.engine.crew import Crew, take_part
from scorep_sigclust.engine.mpi_crew import MpiTransport
from scorep_sigclust.engine.progress import progress_bar, tracked
from scorep_sigclust.engine.sharing import children, parent, shares
from scorep_sigclust.engine.watchdog import Watchdog, patience_seconds
from scorep_sigclust.errors import Interrupted, SigclustError

ROOT = 0
RESULT_TAG, ALARM_TAG, CANCEL_TAG = range(3)
SHORTEST_NAP_SECONDS = 0.0002
LONGEST_NAP_SECONDS = 0.02
NAP_GROWTH = 1.1

_transport: MpiTransport  # of this process's engine, where work that arrives pickled finds it


@dataclass
class _Outcome:
    """The result of a process and of those below it in the tree."""

    results: list[Any] = field(default_factory=list)  # one merged result, or none for want of items
    error: BaseException | None = None
    cancelled: bool = False


class MpiEngine:
    """An `Engine` over all processes of MPI_COMM_WORLD. Get one from `mpi_engine`."""

    def __init__(self, progress: bool) -> None:
        self._comm = pkl5.Intracomm(MPI.COMM_WORLD.Dup())  # pkl5 lifts the 2 GiB limit on messages
        global _transport
        _transport = MpiTransport(MPI.COMM_WORLD.Dup())
        self._progress = progress
        # Alarms name their reduction, because a job goes on after an optional plugin's has failed.
        self._reduction = 0
        self._last_cancelled = 0
        self._pending_sends: list[Any] = []  # sends that nobody waits for
        self.between_reductions = True  # no reduction has been left halfway

    @property
    def is_root(self) -> bool:
        return bool(self._comm.rank == ROOT)

    def reduce(
        self,
        work: Callable[[T], R],
        items: Sequence[T],
        merge: Callable[[R, R], R],
        sizes: Sequence[int],
        label: str,
    ) -> R:
        """Run one reduction on all processes. Only the root calls this."""
        try:
            job = pickle.dumps((work, merge))
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise SigclustError(f"a plugin's work cannot be sent to other processes: {error}") from error
        self.between_reductions = False
        self._announce(job)
        parts = shares(sizes, self._comm.size)
        by_process = [list(zip(items[part], sizes[part], strict=True)) for part in parts]
        own = self._comm.scatter(by_process)
        with progress_bar(label, sum(sizes[parts[ROOT]]), self._progress) as advance:
            outcome = self._take_part(job, own, advance)
        self.between_reductions = True
        if outcome.error:
            raise outcome.error
        merged: R = outcome.results[0]
        return merged

    def crew_size(self, useful: int) -> int:
        """Return the number of all processes, since each may have kept files on a disk of its own."""
        return int(self._comm.size)

    def cooperate(self, work: Callable[[T, Crew], R], parts: Sequence[T]) -> list[R]:
        return self.reduce(partial(_join_crew, work), parts, operator.iadd, [0] * len(parts), "replaying")

    def serve(self) -> None:
        """Take part in the root's reductions until it has no more."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)  # the root speaks for all
        while True:
            job = self._announce(None)
            if not job:
                return
            items = self._comm.scatter(None)
            outcome = self._take_part(job, items, lambda amount: None)
            try:
                self._comm.send(outcome, parent(self._comm.rank), RESULT_TAG)
            except Exception as error:
                self._comm.send(_Outcome(error=self._portable(error)), parent(self._comm.rank), RESULT_TAG)

    def dismiss(self) -> None:
        """Let the other processes return from `serve`."""
        self._announce(None)

    def _announce(self, job: bytes | None) -> bytes | None:
        """Broadcast the root's job, and return it on every process. None ends the service."""
        # A blocking call would spin through the root's serial work, and could not be interrupted.
        self._wait(self._comm.Ibarrier().Test)
        announced: bytes | None = self._comm.bcast(job)
        return announced

    def _take_part(
        self, job: bytes, items: Sequence[tuple[Any, int]], advance: Callable[[int], None]
    ) -> _Outcome:
        """Work on this process's items, and merge in the outcomes of its children.

        After a failure it still hears from every child, so that nobody is left waiting or writing.
        """
        outcome = _Outcome()
        self._reduction += 1
        with self._recording_failure(outcome):
            work, merge = pickle.loads(job)
            for item, size in items:
                if self._is_cancelled():
                    break
                result = tracked(work, item, size, advance)
                _extend(outcome, _Outcome([result]), merge)
                del result  # it has been merged, and may be large
        outcome.cancelled = self._is_cancelled()
        for child in children(self._comm.rank, self._comm.size):
            self._wait(partial(self._comm.iprobe, child, RESULT_TAG))
            with self._recording_failure(outcome):
                # After an error, `merge` may never have been unpickled.
                usable_merge = None if outcome.error else merge
                _extend(outcome, self._comm.recv(source=child, tag=RESULT_TAG), usable_merge)
        return outcome

    @contextmanager
    def _recording_failure(self, outcome: _Outcome) -> Iterator[None]:
        """Put an error into the outcome instead of raising it, and send the root an alarm."""
        try:
            yield
        except Interrupted:
            raise
        except Exception as error:
            outcome.results = []
            outcome.error = outcome.error or self._portable(error)
            self._pending_sends.append(self._comm.isend(self._reduction, ROOT, ALARM_TAG))

    def _portable(self, error: Exception) -> BaseException:
        """Return an error that can be sent to the root. A bug carries its traceback as text."""
        if self.is_root or isinstance(error, SigclustError | OSError | MemoryError):
            return error
        return RuntimeError(
            f"in MPI process {self._comm.rank}:\n{''.join(traceback.format_exception(error))}"
        )

    def _is_cancelled(self) -> bool:
        """Tell whether the current reduction has failed anywhere. The root passes an alarm on to all."""
        tag = ALARM_TAG if self.is_root else CANCEL_TAG
        while self._comm.iprobe(tag=tag):
            failed = self._comm.recv(tag=tag)
            if self.is_root and failed > self._last_cancelled:
                for other in range(1, self._comm.size):
                    self._pending_sends.append(self._comm.isend(failed, other, CANCEL_TAG))
            self._last_cancelled = max(failed, self._last_cancelled)
        return self._last_cancelled == self._reduction

    def _wait(self, ready: Callable[[], object]) -> None:
        """Sleep in growing naps until `ready()` is true, and handle alarms meanwhile."""
        nap = SHORTEST_NAP_SECONDS
        while not ready():
            self._is_cancelled()
            time.sleep(nap)
            nap = min(nap * NAP_GROWTH, LONGEST_NAP_SECONDS)


def _join_crew(work: Callable[[T, Crew], R], part: T) -> list[R]:
    return take_part(work, part, MPI.COMM_WORLD.rank, world_size(), _transport)


def _extend(outcome: _Outcome, following: _Outcome, merge: Callable[[Any, Any], Any] | None) -> None:
    """Merge the outcome of the items that follow into `outcome`. After a failure, no result is kept."""
    outcome.error = outcome.error or following.error
    outcome.cancelled |= following.cancelled
    if outcome.error or outcome.cancelled:
        outcome.results = []
    elif merge and outcome.results and following.results:
        outcome.results = [merge(outcome.results[0], following.results[0])]
    else:
        outcome.results = outcome.results + following.results


def world_size() -> int:
    return MPI.COMM_WORLD.size


@contextmanager
def mpi_engine(progress: bool) -> Iterator[MpiEngine]:
    """Provide the engine, on every process. The root runs the job inside this, and the others `serve()`."""
    engine = MpiEngine(progress)
    watchdog = Watchdog(MPI.COMM_WORLD.Dup(), patience_seconds())
    watched = world_size() > 1 and MPI.Query_thread() == MPI.THREAD_MULTIPLE
    if watched:
        watchdog.start()
    in_order = True
    try:
        yield engine
    except BaseException as error:
        # After a signal the others may be gone already.
        is_signal = isinstance(error, Interrupted | KeyboardInterrupt)
        in_order = engine.is_root and engine.between_reductions and not is_signal
        if not in_order and world_size() > 1:
            set_abort_status(1)  # at exit, after the message
        raise
    finally:
        if in_order and engine.is_root:
            engine.dismiss()
        if watched:
            watchdog.leave(in_order)
