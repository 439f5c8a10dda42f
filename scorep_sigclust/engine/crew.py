"""Processes that work on one problem at the same time, and exchange mail in rounds."""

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
    member: int
    size: int

    def exchange(self, mail: Mail, status: Status) -> tuple[tuple[bytes, ...], Status]:
        """Ends a round, once all members have called this.

        Returns the mail for this member, and the least that any member has in each number of its status.
        """
        ...


class Alone:
    """A crew of one."""

    member, size = 0, 1

    def exchange(self, mail: Mail, status: Status) -> tuple[tuple[bytes, ...], Status]:
        return tuple(mail.values()), status


class _AbandonedError(Exception):
    """Another member has failed, and reports why."""


class _WatchfulCrew:
    """Adds to each status whether the member is well, so that a failure leaves nobody waiting."""

    def __init__(self, member: int, size: int, transport: Transport) -> None:
        self.member, self.size, self._transport = member, size, transport

    def exchange(self, mail: Mail, status: Status) -> tuple[tuple[bytes, ...], Status]:
        received, agreed = self._transport(mail, (*status, True))
        if not agreed[-1]:
            raise _AbandonedError
        return received, agreed[:-1]

    def report_failure(self) -> None:
        self._transport({}, (0,) * (STATUS_SIZE + 1))


def take_part(work: Callable[[T, Crew], R], part: T, member: int, size: int, transport: Transport) -> list[R]:
    """Runs one member's work. The list is empty if another member has failed."""
    crew = _WatchfulCrew(member, size, transport)
    try:
        result = work(part, crew)
        crew.exchange({}, (0,) * STATUS_SIZE)  # where a member that fails after its last round can say so
    except _AbandonedError:
        return []
    except Exception:
        crew.report_failure()
        raise
    return [result]


def add_up(crew: Crew, values: NDArray[np.int64]) -> NDArray[np.int64]:
    """Gives every member the sum of all members' arrays."""
    status = (0,) * STATUS_SIZE
    parts, _ = crew.exchange({0: values.tobytes()}, status)
    total = sum((np.frombuffer(part, values.dtype) for part in parts), np.zeros_like(values))
    mail = dict.fromkeys(range(crew.size), total.tobytes()) if crew.member == 0 else {}
    (received,), _ = crew.exchange(mail, status)
    return np.frombuffer(received, values.dtype)


def through_first(member: int, connections: Sequence[Any], mail: Mail, status: Status) -> Any:
    """A transport over pipes from the first member to each of the others, as `multiprocessing` makes them."""
    if member:
        connections[member - 1][1].send((mail, status))
        return connections[member - 1][1].recv()
    sent = [(mail, status), *(near.recv() for near, _ in connections)]
    agreed = tuple(map(min, *(own for _, own in sent)))
    inboxes = [tuple(own[other] for own, _ in sent if other in own) for other in range(len(sent))]
    for (near, _), inbox in zip(connections, inboxes[1:], strict=True):
        near.send((inbox, agreed))
    return inboxes[0], agreed
