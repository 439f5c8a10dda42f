"""Match a rank's locations, thread teams, windows and metric instances with those of its model.

A rank copies events from its model, and those events refer to the model's own definitions. Each such id is
replaced by that of the rank's counterpart, or the event is dropped if there is none.
"""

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


class Owned(NamedTuple):
    """A definition that only one rank's events may refer to."""

    space: str
    id: int
    sort: Hashable  # its paradigm or metric class; a counterpart must have the same
    places: tuple[Place, ...]  # its locations; the best counterpart has the same


class Counterparts:
    """Finds the counterparts of a model's definitions in another rank."""

    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self._owned: defaultdict[int, list[Owned]] = defaultdict(list)
        for space, number, sort, locations in self._with_locations():
            owners = {ranks.rank_of.get(location) for location in locations}
            rank = owners.pop() if len(owners) == 1 else None
            if rank is None:
                continue
            ids = [location.id for location in ranks.locations[rank]]
            place_of = dict(zip(ids, self.places(rank), strict=True))
            places = tuple(place_of[location] for location in locations)
            self._owned[rank].append(Owned(space, number, sort, places))

    def _with_locations(self) -> Iterator[tuple[str, int, Hashable, list[int]]]:
        """Yield the space, id, sort and locations of each definition that may belong to a single rank."""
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
        """Return the place of each of a rank's locations. The master always counts as a thread."""
        seen: defaultdict[int, int] = defaultdict(int)
        places: list[Place] = []
        for location in self._ranks.locations[rank]:
            kind = location.type if location.type in LOCATION_KINDS and places else schema.LOCATION_THREAD
            places.append((kind, seen[kind]))
            seen[kind] += 1
        return places

    def translations(self, model: int, rank: int) -> bytes:
        """Return rows of (kind of mapping, the model's id, the rank's id), for `_core.Expander`."""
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

    def _nearest(self, theirs: Owned, rank: int) -> int:
        """Return the rank's smallest team or window that holds all the locations that will refer to it."""
        needed = set(theirs.places) & set(self.places(rank))
        fitting = []
        for own in self._owned.get(rank, ()):
            if (own.space, own.sort) == (theirs.space, theirs.sort) and needed <= set(own.places):
                fitting.append(own)
        if theirs.space == "metric" or not fitting:
            return DROPPED_ID
        return min(fitting, key=lambda own: len(own.places)).id

    def strict_metrics(self) -> bytes:
        """Return the metrics that are recorded at every Enter and Leave, as rows for `_core.Expander`."""
        metrics = self._ranks.definitions.spaces["metric"]
        strict = []
        for number, metric in metrics.items():
            metric_class = metrics[metric.metric] if hasattr(metric, "metric") else metric
            if metric_class.occurrence == _AT_EVERY_CALL:
                strict.append((number, 0, 0))
        return np.array(strict, np.uint32).tobytes()
