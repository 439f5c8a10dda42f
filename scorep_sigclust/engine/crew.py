"""A crew is a group of processes that work on one problem at the same time.

Its members work in rounds. At the end of each, every member hands in its mail (bytes for other members) and a
status (a few integers). It gets back its own mail, and the minimum of each integer over all members. A
transport carries out that exchange: over pipes here, and over MPI in mpi_crew.py.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
R = TypeVar("R")
Mail = Mapping[int, bytes]  # by the member that it is for
Status = tuple[int, ...]
Transport = Callable[[Mail, Status], tuple[tuple[bytes, ...], Status]]

STATUS_SIZE = 4


class Crew(Protocol):
    """One member's view of its crew. `member` counts from 0 to `size` - 1."""

    member: int
    size: int

    def exchange(self, mail: Mail, status: Status) -> tuple[tuple[bytes, ...], Status]:
        """End a round, once all members have called this.

        Return the mail for this member, and the least that any member has in each number of its status.
        """
        ...


class Alone:
    """A crew of one."""

    member = 0
    size = 1

    def exchange(self, mail: Mail, status: Status) -> tuple[tuple[bytes, ...], Status]:
        return tuple(mail.values()), status


class _AbandonedError(Exception):
    """Another member has failed, and reports why."""


class _WatchfulCrew:
    """Adds to each status whether the member is well, so that a failure leaves nobody waiting."""

    def __init__(self, member: int, size: int, transport: Transport) -> None:
        self.member = member
        self.size = size
        self._transport = transport

    def exchange(self, mail: Mail, status: Status) -> tuple[tuple[bytes, ...], Status]:
        received, agreed = self._transport(mail, (*status, True))
        if not agreed[-1]:
            raise _AbandonedError
        return received, agreed[:-1]

    def report_failure(self) -> None:
        self._transport({}, (0,) * (STATUS_SIZE + 1))


def take_part(work: Callable[[T, Crew], R], part: T, member: int, size: int, transport: Transport) -> list[R]:
    """Run one member's work. Return its result in a list, which is empty if another member has failed."""
    crew = _WatchfulCrew(member, size, transport)
    try:
        result = work(part, crew)
        # One more round, in which a member that failed after its last exchange can say so.
        crew.exchange({}, (0,) * STATUS_SIZE)
    except _AbandonedError:
        return []
    except Exception:
        crew.report_failure()
        raise
    return [result]


def add_up(crew: Crew, values: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the sum of all members' arrays. Member 0 adds them up, and sends the sum to all."""
    status = (0,) * STATUS_SIZE
    parts, _ = crew.exchange({0: values.tobytes()}, status)
    total = np.zeros_like(values)
    for part in parts:
        total += np.frombuffer(part, values.dtype)
    mail = dict.fromkeys(range(crew.size), total.tobytes()) if crew.member == 0 else {}
    (received,), _ = crew.exchange(mail, status)
    return np.frombuffer(received, values.dtype)


def through_first(member: int, pipes: Sequence[Any], mail: Mail, status: Status) -> Any:
    """Carry out an exchange in which member 0 collects all mail and hands it on.

    `pipes[n - 1]` connects member 0, at its first end, with member n.
    """
    if member:
        _, own_end = pipes[member - 1]
        own_end.send((mail, status))
        return own_end.recv()
    ends = [first_end for first_end, _ in pipes]
    mails = [mail]
    agreed = status
    for end in ends:
        other_mail, other_status = end.recv()
        mails.append(other_mail)
        agreed = tuple(map(min, agreed, other_status))
    for receiver, end in enumerate(ends, 1):
        end.send((_inbox(mails, receiver), agreed))
    return _inbox(mails, 0), agreed


def _inbox(mails: Sequence[Mail], receiver: int) -> tuple[bytes, ...]:
    """Return the mail for one member, in the order of the senders."""
    return tuple(mail[receiver] for mail in mails if receiver in mail)
