"""A changeable copy of an archive's definitions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.definitions import is_rank_list
from scorep_sigclust.formats.otf2.ranks import Ranks
from scorep_sigclust.formats.otf2.records import Records

OLD_MPI_LOCATIONS = 6


class Draft:
    """`records` is ready for `write_definitions`. Each paradigm has one rank list, of locations."""

    def __init__(self, ranks: Ranks) -> None:
        definitions = ranks.definitions
        self.records: Records = defaultdict(
            list, {name: list(own) for name, own in definitions.records.items()}
        )
        self._next_ids = {space: max(own, default=-1) + 1 for space, own in definitions.spaces.items()}
        self._strings: dict[str, int] = {}
        groups = [group for group in definitions.spaces["group"].values() if not is_rank_list(group)]
        lists = [
            group._replace(type=schema.COMM_LOCATIONS, members=ranks.listed_locations(paradigm))
            for paradigm, group in ranks.rank_lists.items()
        ]
        self.records["Group"] = [*lists, *groups]
        if ranks.mpi_paradigm not in ranks.rank_lists and any(map(ranks.is_mpi, groups)):
            masters = ranks.listed_locations(ranks.mpi_paradigm)
            self.add(
                "Group",
                self.string(""),
                OLD_MPI_LOCATIONS,
                masters,
                schema.COMM_LOCATIONS,
                ranks.mpi_paradigm,
                0,
            )

    def add(self, type_name: str, *fields: Any) -> int:
        """Add a record, given all but its id, and return the id."""
        space = schema.RECORD_TYPES[type_name].space
        number = self._next_ids[space]
        self._next_ids[space] += 1
        self.records[type_name].append(schema.record(type_name, number, *fields))
        return number

    def string(self, text: str) -> int:
        if text not in self._strings:
            self._strings[text] = self.add("String", text)
        return self._strings[text]

    def change(self, type_name: str, changed: Callable[[Any], Any]) -> None:
        """Replace each record of a type by what `changed` returns; None drops it."""
        self.records[type_name] = [
            new for new in map(changed, list(self.records[type_name])) if new is not None
        ]
