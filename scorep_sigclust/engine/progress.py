"""A progress bar that appears only once work has taken a while."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 1.0
LOG_INTERVAL_SECONDS = 30.0


@contextmanager
def progress_bar(label: str, total_bytes: int, enabled: bool) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each amount of bytes done."""
    started, done, bar = time.monotonic(), 0, None

    def advance(amount: int) -> None:
        nonlocal done, bar
        done += amount
        if bar is not None:
            bar.update(amount)
        elif enabled and done < total_bytes and time.monotonic() - started > QUIET_SECONDS:
            from tqdm import tqdm  # importing it takes as long as a small job

            tqdm.monitor_interval = 0  # its thread would be alive when the next pool forks
            interval = 0.1 if sys.stderr.isatty() else LOG_INTERVAL_SECONDS
            bar = tqdm(
                desc=label,
                total=total_bytes,
                initial=done,
                unit="B",
                unit_scale=True,
                leave=False,
                mininterval=interval,
            )

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()
