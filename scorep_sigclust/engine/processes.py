"""A pool of forked workers on this machine."""

from __future__ import annotations

import ctypes
import functools
import mmap
import operator
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from scorep_sigclust.engine import R, T
from scorep_sigclust.engine.crew import Crew, take_part, through_first
from scorep_sigclust.engine.progress import progress_bar, tracked
from scorep_sigclust.engine.serial import SerialEngine
from scorep_sigclust.errors import Interrupted

if TYPE_CHECKING:
    from concurrent.futures import Future

PR_SET_PDEATHSIG = 1
POLL_SECONDS = 0.2
LARGEST_CREW = 8  # all its mail goes through its first member

_work: Callable[[Any], Any]
_done: memoryview  # bytes per item, in memory that the parent shares


@dataclass(frozen=True)
class ProcessEngine:
    """An `Engine` that forks a pool of workers for each reduction."""

    workers: int
    progress: bool = False

    def reduce(
        self,
        work: Callable[[T], R],
        items: Sequence[T],
        merge: Callable[[R, R], R],
        sizes: Sequence[int],
        label: str,
    ) -> R:
        """Work on the items in the pool, and merge the results in this process as they arrive."""
        if len(items) == 1:
            return SerialEngine(self.progress).reduce(work, items, merge, sizes, label)
        import multiprocessing  # which a small job need not wait for
        from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

        if multiprocessing.current_process().daemon:  # a worker of the caller's own pool may not have one
            return SerialEngine(self.progress).reduce(work, items, merge, sizes, label)
        others = set(multiprocessing.active_children())
        # Forking shares the definitions with the workers without copying them.
        context = multiprocessing.get_context("fork")
        done = memoryview(mmap.mmap(-1, 8 * len(items))).cast("q")
        with ProcessPoolExecutor(min(self.workers, len(items)), context, _start_worker, (work, done)) as pool:
            try:
                futures = [pool.submit(_run, index, item, sizes[index]) for index, item in enumerate(items)]
                with progress_bar(label, sum(sizes), self.progress) as advance:
                    results: Iterator[R] = _results(futures, done, advance)
                    return functools.reduce(merge, results)
            except BrokenProcessPool:
                raise Interrupted(
                    f"a worker died while {label}, perhaps for lack of memory; try fewer --jobs"
                ) from None
            except BaseException:
                # The pool would otherwise wait for the work that is under way.
                for worker in set(multiprocessing.active_children()) - others:
                    worker.kill()
                raise

    def crew_size(self, useful: int) -> int:
        """Return how many workers to use. A daemon process may not fork any, and works alone."""
        if useful <= 1:
            return 1
        import multiprocessing

        if multiprocessing.current_process().daemon:
            return 1
        return min(useful, self.workers, LARGEST_CREW)

    def cooperate(self, work: Callable[[T, Crew], R], parts: Sequence[T]) -> list[R]:
        """Fork a worker for each part, with pipes from the first to the others."""
        if len(parts) == 1:
            return SerialEngine().cooperate(work, parts)
        import multiprocessing

        pipes = [multiprocessing.Pipe() for _ in parts[1:]]

        def run(member: int) -> list[R]:  # the workers are forked, so this need not pickle
            transport = functools.partial(through_first, member, pipes)
            return take_part(work, parts[member], member, len(parts), transport)

        try:
            crew = ProcessEngine(len(parts))
            return crew.reduce(run, range(len(parts)), operator.iadd, [0] * len(parts), "replaying")
        finally:
            for pipe in pipes:
                for end in pipe:
                    end.close()


def _results(futures: list[Future[R]], done: memoryview, advance: Callable[[int], None]) -> Iterator[R]:
    """Hand out results in order and forget them, so that merged ones are freed."""
    from concurrent.futures import wait

    futures.reverse()
    shown = 0
    shown_at = time.monotonic()
    while futures:
        if wait(futures[-1:], POLL_SECONDS).done:
            yield futures.pop().result()
        if time.monotonic() - shown_at >= POLL_SECONDS:
            total = sum(done)
            advance(total - shown)
            shown = total
            shown_at = time.monotonic()


def _start_worker(work: Callable[[Any], Any], done: memoryview) -> None:
    """Prepare a new worker: remember its work, and leave the handling of signals to the parent."""
    global _work, _done
    _work = work
    _done = done
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # never outlive a killed parent


def _run(index: int, item: Any, size: int) -> Any:
    """Work on one item in a worker, and count its progress where the parent can see it."""

    def advance(amount: int) -> None:
        _done[index] += int(amount)

    return tracked(_work, item, size, advance)
