"""A pool of forked workers on this machine."""

from __future__ import annotations

import ctypes
import signal
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from scorep_sigclust.engine import R, T
from scorep_sigclust.engine.serial import SerialEngine, merge_in_order
from scorep_sigclust.errors import Interrupted

PR_SET_PDEATHSIG = 1

_work: Callable[[Any], Any]


@dataclass(frozen=True)
class ProcessEngine:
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
        if len(items) == 1:
            return SerialEngine(self.progress).reduce(work, items, merge, sizes, label)
        import multiprocessing  # which a small job need not wait for
        from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

        others = set(multiprocessing.active_children())
        # Forking shares the definitions with the workers without copying them.
        context = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(min(self.workers, len(items)), context, _start_worker, (work,)) as pool:
            try:
                results: Iterator[R] = (
                    future.result() for future in _drain([pool.submit(_run, i) for i in items])
                )
                return merge_in_order(results, merge, sizes, label, self.progress)
            except BrokenProcessPool:
                raise Interrupted(
                    f"a worker died while {label}, perhaps for lack of memory; try fewer --jobs"
                ) from None
            except BaseException:
                # The pool would otherwise wait for the work that is under way.
                for worker in set(multiprocessing.active_children()) - others:
                    worker.kill()
                raise


def _drain(futures: list[T]) -> Iterator[T]:
    """Hand out a list's items and forget them, so that merged results are freed."""
    futures.reverse()
    while futures:
        yield futures.pop()


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # never outlive a killed parent


def _run(item: Any) -> Any:
    return _work(item)
