"""A round of mail between MPI processes, in which nobody knows beforehand who will write to it."""

from __future__ import annotations

import time
from array import array

from mpi4py import MPI

from scorep_sigclust.engine.crew import Mail, Status

EAGER_POLLS, NAP_SECONDS = 1000, 0.0002


class MpiTransport:
    """Each process joins a reduction once its own mail has been taken. When that ends, all mail has been."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm, self._round = comm, 0

    def __call__(self, mail: Mail, status: Status) -> tuple[tuple[bytes, ...], Status]:
        comm, found, numbers = self._comm, MPI.Status(), array("q", status)
        self._round += 1
        tag = self._round % 2  # a process may be one round ahead
        sends = [comm.Issend(letters, member, tag) for member, letters in mail.items()]
        received: dict[int, bytes] = {}
        reduction, polls = None, 0
        while True:
            if message := comm.Improbe(MPI.ANY_SOURCE, tag, found):
                letters = bytearray(found.count)
                message.Recv(letters)
                received[found.source] = bytes(letters)
            elif reduction is None and MPI.Request.Testall(sends):
                reduction = comm.Iallreduce(MPI.IN_PLACE, numbers, MPI.MIN)
            elif reduction is not None and reduction.Test():
                return tuple(received[member] for member in sorted(received)), tuple(numbers)
            elif (polls := polls + 1) > EAGER_POLLS:
                time.sleep(NAP_SECONDS * (1 + polls // 100))  # the core may be another process's too
