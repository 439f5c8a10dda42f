"""Edit a copy of an archive's definitions, in order to write another archive."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container
from typing import Any

from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.definitions import is_rank_list
from scorep_sigclust.formats.otf2.ranks import Ranks
from scorep_sigclust.formats.otf2.records import Records

OLD_MPI_LOCATIONS = 6


class Draft:
    """A changeable copy of the definitions. `records` is ready for `write_definitions`.

    Each paradigm has exactly one rank list, and that lists locations.
    """

    def __init__(self, ranks: Ranks) -> None:
        definitions = ranks.definitions
        self.records: Records = defaultdict(list)
        for name, records in definitions.records.items():
            self.records[name] = list(records)
        self._next_ids = {space: max(ids, default=-1) + 1 for space, ids in definitions.spaces.items()}
        self._strings: dict[str, int] = {}
        groups = [group for group in definitions.spaces["group"].values() if not is_rank_list(group)]
        lists = [
            group._replace(type=schema.COMM_LOCATIONS, members=ranks.listed_locations(paradigm))
            for paradigm, group in ranks.rank_lists.items()
        ]
        self.records["Group"] = [*lists, *groups]
        for paradigm in sorted({group.paradigm for group in groups if ranks.is_mpi(group)}):
            if paradigm not in ranks.rank_lists:
                self._add_rank_list(paradigm, ranks.listed_locations(ranks.mpi_paradigm))
        self.complete_rank_lists()

    def _add_rank_list(self, paradigm: int, locations: list[int]) -> None:
        old_type = OLD_MPI_LOCATIONS if paradigm == schema.PARADIGM_MPI else 0
        self.add("Group", self.string(""), old_type, locations, schema.COMM_LOCATIONS, paradigm, 0)

    def complete_rank_lists(self) -> None:
        """Add an empty rank list for each paradigm that has groups but no list, and empty those groups.

        Strict readers refuse a group without its rank list.
        """
        groups = self.records["Group"]
        listed = {group.paradigm for group in groups if is_rank_list(group)}
        lacking = set()
        for place, group in enumerate(groups):
            if group.type in (schema.COMM_GROUP, schema.COMM_SELF) and group.paradigm not in listed:
                groups[place] = group._replace(members=[])
                lacking.add(group.paradigm)
        for paradigm in sorted(lacking):
            self._add_rank_list(paradigm, [])

    def add(self, type_name: str, *fields: Any) -> int:
        """Add a record, given all but its id, and return the id."""
        space = schema.RECORD_TYPES[type_name].space
        number = self._next_ids[space]
        self._next_ids[space] += 1
        self.records[type_name].append(schema.record(type_name, number, *fields))
        return number

    def string(self, text: str) -> int:
        """Return the id of a new string with this text. The same text is added only once."""
        if text not in self._strings:
            self._strings[text] = self.add("String", text)
        return self._strings[text]

    def change(self, type_name: str, changed: Callable[[Any], Any]) -> None:
        """Replace each record of a type by what `changed` returns; None drops it."""
        results = map(changed, list(self.records[type_name]))
        self.records[type_name] = [record for record in results if record is not None]

    def keep(self, type_name: str, ids: Container[int]) -> None:
        """Drop the records of a type whose id is not in `ids`."""
        self.records[type_name] = [record for record in self.records[type_name] if record.id in ids]
