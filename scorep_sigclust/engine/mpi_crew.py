"""Exchanges a crew's mail over MPI, although no process knows beforehand who will write to it.

Each process sends its mail synchronously, and receives whatever arrives. Once its own mail has been taken, it
joins a non-blocking reduction of the status. When that reduction ends, everybody's mail has been taken.
"""

from __future__ import annotations

import time
from array import array

from mpi4py import MPI

from scorep_sigclust.engine.crew import Mail, Status

EAGER_POLLS = 1000  # after so many, a process sleeps between polls
NAP_SECONDS = 0.0002
POLLS_PER_LONGER_NAP = 100


class MpiTransport:
    """A crew's `Transport`. Each call is one round."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm = comm
        self._round = 0

    def __call__(self, mail: Mail, status: Status) -> tuple[tuple[bytes, ...], Status]:
        comm = self._comm
        self._round += 1
        tag = self._round % 2  # a process may be one round ahead
        sends = [comm.Issend(letters, member, tag) for member, letters in mail.items()]
        received: dict[int, bytes] = {}
        agreed = array("q", status)
        found = MPI.Status()
        reduction = None
        polls = 0
        while True:
            message = comm.Improbe(MPI.ANY_SOURCE, tag, found)
            if message:
                letters = bytearray(found.count)
                message.Recv(letters)
                received[found.source] = bytes(letters)
            elif reduction is None and MPI.Request.Testall(sends):
                reduction = comm.Iallreduce(MPI.IN_PLACE, agreed, MPI.MIN)
            elif reduction is not None and reduction.Test():
                return tuple(received[member] for member in sorted(received)), tuple(agreed)
            else:
                polls += 1
                if polls > EAGER_POLLS:  # the core may be another process's too
                    time.sleep(NAP_SECONDS * (1 + polls // POLLS_PER_LONGER_NAP))
