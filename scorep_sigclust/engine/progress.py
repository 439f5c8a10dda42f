"""A progress bar that appears only once work has taken a while."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

QUIET_SECONDS = 1.0
TERMINAL_INTERVAL_SECONDS = 0.1
LOG_INTERVAL_SECONDS = 30.0

_listener: ContextVar[Callable[[int], None] | None] = ContextVar("listener", default=None)


def report_progress(amount: int) -> None:
    """Move the bar by about that many bytes. Long work calls this before its item is done."""
    listener = _listener.get()
    if listener:
        listener(amount)


def tracked(work: Callable[[T], R], item: T, size: int, advance: Callable[[int], None]) -> R:
    """Work on one item, and advance by `size` in all."""
    left = size

    def listen(amount: int) -> None:
        nonlocal left
        amount = min(amount, left)
        left -= amount
        advance(amount)

    token = _listener.set(listen)
    try:
        result = work(item)
    finally:
        _listener.reset(token)
    advance(left)
    return result


@contextmanager
def progress_bar(label: str, total: int, enabled: bool, unit: str = "B") -> Iterator[Callable[[int], None]]:
    """Provide a function to call with each amount done."""
    started = time.monotonic()
    done = 0
    bar = None
    if sys.stderr.isatty():
        quiet = QUIET_SECONDS
        interval = TERMINAL_INTERVAL_SECONDS
    else:
        # A job's log should hold its messages, not a bar that is drawn again and again.
        quiet = LOG_INTERVAL_SECONDS
        interval = LOG_INTERVAL_SECONDS

    def advance(amount: int) -> None:
        nonlocal done, bar
        done += amount
        if bar is not None:
            bar.update(amount)
        elif enabled and done < total and time.monotonic() - started > quiet:
            from tqdm import tqdm  # importing it takes as long as a small job

            tqdm.monitor_interval = 0  # its thread would be alive when the next pool forks
            bar = tqdm(
                desc=label,
                total=total,
                initial=done,
                unit=unit,
                unit_scale=True,
                leave=False,
                mininterval=interval,
                miniters=0,
            )

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()
