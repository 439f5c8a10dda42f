"""Ends an MPI job in which a process has died or frozen. Not every launcher does: srun by default waits."""

from __future__ import annotations

import os
import sys
import threading
import time
from typing import TYPE_CHECKING

from scorep_sigclust.errors import UsageError
from scorep_sigclust.text import positive_integer

if TYPE_CHECKING:
    from mpi4py import MPI

PATIENCE_VARIABLE = "SCOREP_SIGCLUST_MPI_TIMEOUT"
DEFAULT_PATIENCE_SECONDS = 120
BEAT_SECONDS = 0.5
FAREWELL_POLL_SECONDS = 0.005


def patience_seconds() -> int:
    """Return how long a process may be silent before the job is ended."""
    try:
        return positive_integer(os.environ.get(PATIENCE_VARIABLE, DEFAULT_PATIENCE_SECONDS))
    except ValueError as error:
        raise UsageError(f"{PATIENCE_VARIABLE}: {error}") from None


class Watchdog(threading.Thread):
    """Each process tells the next in a ring that it is alive, and listens to the one before."""

    def __init__(self, comm: MPI.Intracomm, patience: int) -> None:
        super().__init__(daemon=True)
        self._comm = comm
        self._patience = patience
        self._next = (comm.rank + 1) % comm.size
        self._previous = (comm.rank - 1) % comm.size
        self._leaving = threading.Event()
        self._abandoned = False

    def leave(self, in_order: bool) -> None:
        """Unless the job is being aborted, wait until the process before has left too."""
        self._abandoned = not in_order
        self._leaving.set()
        self.join()

    def run(self) -> None:
        """Send and receive beats. A beat is True, except for the last one of a process that leaves."""
        heard = time.monotonic()
        sending = True
        listening = True
        beats: list[MPI.Request] = []
        while (sending or listening) and not self._abandoned:
            if sending:
                sending = not self._leaving.wait(BEAT_SECONDS)
                beats = [beat for beat in beats if not beat.Test()]
                beats.append(self._comm.isend(sending, self._next))
            else:
                time.sleep(FAREWELL_POLL_SECONDS)
            while listening and self._comm.iprobe(self._previous):
                listening = self._comm.recv(source=self._previous)
                heard = time.monotonic()
            if listening and time.monotonic() - heard > self._patience:
                self._abort()

    def _abort(self) -> None:
        print(
            f"scorep-sigclust: error: MPI process {self._previous} has died or been silent for "
            f"{self._patience} s; run the same command with --resume",
            file=sys.stderr,
            flush=True,
        )
        self._comm.Abort(1)
