"""What stands in one rank for the locations, thread teams, windows and metric instances of another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.ranks import LOCATION_KINDS, Ranks

DROPPED_ID = schema.UNDEFINED - 1  # as in native/messages/expand.h
_AT_EVERY_CALL = 0

Place = tuple[int, int]
"""A location within its rank: its kind, and its number among those of that kind."""


class Belonging(NamedTuple):
    """A definition that only one rank's events may refer to."""

    space: str
    id: int
    sort: Hashable  # a stand-in must be of the same sort
    places: tuple[Place, ...]  # and is best at the same places


class Counterparts:
    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self._owned: defaultdict[int, list[Belonging]] = defaultdict(list)
        for space, number, sort, locations in self._with_locations():
            owners = {ranks.rank_of.get(location) for location in locations}
            if len(owners) == 1 and (rank := owners.pop()) is not None:
                places = dict(zip((one.id for one in ranks.locations[rank]), self.places(rank), strict=True))
                self._owned[rank].append(
                    Belonging(space, number, sort, tuple(map(places.__getitem__, locations)))
                )

    def _with_locations(self) -> Iterator[tuple[str, int, Hashable, list[int]]]:
        definitions = self._ranks.definitions
        members = {}
        for number, comm in sorted(definitions.spaces["comm"].items()):
            group = definitions.get("group", comm.group)
            if not self._ranks.is_mpi(group) and group.type != schema.COMM_SELF:
                members[number] = group.paradigm, self._ranks.member_locations(group)
                yield "comm", number, *members[number]
        for number, window in sorted(definitions.spaces["window"].items()):
            if window.comm in members:
                yield "window", number, *members[window.comm]
        for number, metric in sorted(definitions.spaces["metric"].items()):
            if hasattr(metric, "recorder"):
                yield "metric", number, metric.metric, [metric.recorder]

    def places(self, rank: int) -> list[Place]:
        seen: defaultdict[int, int] = defaultdict(int)
        places: list[Place] = []
        for location in self._ranks.locations[rank]:
            kind = location.type if location.type in LOCATION_KINDS and places else schema.LOCATION_THREAD
            places.append((kind, seen[kind]))
            seen[kind] += 1
        return places

    def translations(self, model: int, rank: int) -> bytes:
        """For `_core.Expander`."""
        if model == rank:
            return b""
        alike = defaultdict(list)
        for own in self._owned.get(rank, ()):
            alike[own.space, own.sort, own.places].append(own.id)
        entries = []
        for theirs in self._owned.get(model, ()):
            same = alike[theirs.space, theirs.sort, theirs.places]
            number = same.pop(0) if same else self._nearest(theirs, rank)
            entries.append((schema.MAPPED_SPACES.index(theirs.space), theirs.id, number))
        return np.array(entries, np.uint32).tobytes()

    def _nearest(self, theirs: Belonging, rank: int) -> int:
        """The smallest team or window that holds all the locations that will refer to it."""
        needed = set(theirs.places) & set(self.places(rank))
        fitting = [
            own
            for own in self._owned.get(rank, ())
            if (own.space, own.sort) == (theirs.space, theirs.sort) and needed <= set(own.places)
        ]
        if theirs.space == "metric" or not fitting:
            return DROPPED_ID
        return min(fitting, key=lambda own: len(own.places)).id

    def strict_metrics(self) -> bytes:
        """For `_core.Expander`."""
        metrics = self._ranks.definitions.spaces["metric"]
        strict = [
            (number, 0, 0)
            for number, metric in metrics.items()
            if metrics[getattr(metric, "metric", number)].occurrence == _AT_EVERY_CALL
        ]
        return np.array(strict, np.uint32).tobytes()
