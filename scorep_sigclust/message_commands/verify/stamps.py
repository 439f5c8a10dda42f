"""Compare the stored times and attributes of MPI events with those of the input."""

from __future__ import annotations

from scorep_sigclust.formats.messages.scripts import Scripts
from scorep_sigclust.formats.messages.store import Store
from scorep_sigclust.message_commands.calls import Calls
from scorep_sigclust.message_commands.verify.mismatch import Mismatch
from scorep_sigclust.native import _core

_FAULTS = {1: "its time is not the stored one", 2: "its attributes are not the stored ones"}


def compare_stamps(given: Calls, exact: Scripts, store: Store, rank: int) -> int:
    """Compare a rank's stamps with the `exact` ones of the input, and return its number of locations."""
    assert store.stamps
    ours = exact.of(rank)
    theirs = store.stamps.of(rank)
    if len(ours) != len(theirs):
        raise Mismatch(f"rank {rank} has other locations")
    for index, pair in enumerate(zip(ours, theirs, strict=True)):
        try:
            verdict, item = _core.compare_stamps(*pair, store.grid.step)
        except _core.DamageError as error:
            raise store.stamps.damage(str(error)) from None
        if verdict:
            number = item if index == 0 else item + 1  # only a master has an item before its MPI events
            raise Mismatch(*_describe(given, rank, index, number, _FAULTS[verdict]))
    return len(ours)


def _describe(given: Calls, rank: int, index: int, number: int, fault: str) -> list[str]:
    """Describe the MPI event `number`, from 1. A master's first and last event come before and after."""
    where = given.location_name(rank, index)
    for rows in given.rows(given.scripts.of(rank)[index]):
        matches = rows[rows["time"] == number]
        if len(matches):
            return [f"{where}, MPI event {number:,}: {fault}", f"input: {given.describe(matches[0], rank)}"]
    which = "last" if number else "first"
    return [f"{where}, {which} event: {fault}"]
