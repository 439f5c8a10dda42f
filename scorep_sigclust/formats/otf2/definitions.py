"""Index the global definitions by id, and repair the irregularities of other producers and old versions."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.failures import damaged
from scorep_sigclust.formats.otf2.records import UNKNOWN, Records
from scorep_sigclust.formats.otf2.schema import RECORD_TYPES, UNDEFINED

# Before OTF2 1.2, a group's type implied its paradigm.
_OLD_MPI_GROUP_TYPES = {4: schema.COMM_GROUP, 5: schema.COMM_SELF, 6: schema.COMM_LOCATIONS}


class Definitions:
    """The global definitions. `spaces[space][id]` is a record; those without an id are only in `records`."""

    def __init__(self, path: Path, records: Records) -> None:
        self.path = path
        self.records = records
        self.warnings: list[str] = []
        self.spaces: dict[str, dict[int, Any]] = {}
        comm_groups = {comm.group for comm in records["Comm"]}
        groups = [_with_type(group, group.id in comm_groups) for group in records["Group"]]
        records["Group"] = _separate_rank_lists(groups)
        for kind in RECORD_TYPES.values():
            if kind.space:
                if kind.space != "location":  # nothing can refer to the id that means "none"
                    records[kind.name] = [record for record in records[kind.name] if record.id != UNDEFINED]
                self._index(self.spaces.setdefault(kind.space, {}), records[kind.name], kind.space)
        if records[UNKNOWN]:
            types = ", ".join(map(str, sorted(set(records[UNKNOWN]))))
            self.warnings.append(f"ignored {len(records[UNKNOWN])} definitions of unknown types ({types})")
        if not records["Clock"] or not 0 < records["Clock"][-1].resolution < schema.UNDEFINED_64:
            raise damaged(path, "it does not say how fast the clock ticks")
        self.clock = records["Clock"][-1]

    def _index(self, space: dict[int, Any], records: list[Any], name: str) -> None:
        """Add records to their id space, and warn of ids that have two different definitions."""
        expected = len(space) + len(records)
        space.update({record.id: record for record in records})
        if len(space) == expected:
            return
        changed = {record.id for record in records if record != space[record.id]}
        if changed:
            self.warnings.append(
                f"{len(changed)} {name} ids, such as {min(changed)}, are defined twice; the last counts"
            )

    def get(self, space: str, number: int) -> Any:
        """Return the record with this id. Raise DamagedFile if there is none."""
        try:
            return self.spaces[space][number]
        except KeyError:
            raise damaged(self.path, f"{space} {number} is referred to, but not defined") from None

    def text(self, string: int | None) -> str:
        """Return the text of a string id, or "" for an absent or undefined one."""
        if string is None or string == UNDEFINED:
            return ""
        text: str = self.get("string", string).text
        return text

    def parents_first(self, space: str, parent_field: str = "parent") -> list[Any]:
        """Return the records of a space in the order of their ids, but each after its parent."""
        done: dict[int, Any] = {}
        for number in sorted(self.spaces[space]):
            chain: dict[int, Any] = {}
            while number not in done and number is not None and number != UNDEFINED:
                if number in chain:
                    raise damaged(self.path, f"{space} {number} is its own ancestor")
                chain[number] = self.get(space, number)
                number = getattr(chain[number], parent_field)
            done.update(reversed(chain.items()))
        return list(done.values())


def _with_type(group: Any, has_comm: bool) -> Any:
    """Return the group with a valid type, paradigm and flags. Old archives lack them, and some are wrong."""
    if group.flags is not None:
        holds_ranks = has_comm and group.paradigm == schema.PARADIGM_MPI
        mistyped = holds_ranks and not schema.COMM_LOCATIONS <= group.type <= schema.COMM_PROCESSES
        return group._replace(type=schema.COMM_GROUP) if mistyped else group
    paradigm = schema.PARADIGM_MPI if group.old_type in _OLD_MPI_GROUP_TYPES else 0
    return group._replace(
        type=_OLD_MPI_GROUP_TYPES.get(group.old_type, group.old_type), paradigm=paradigm, flags=0
    )


def is_rank_list(group: Any) -> bool:
    """Tell whether this is a paradigm's list of all ranks, which its other groups hold indices into."""
    return group.type in (schema.COMM_LOCATIONS, schema.COMM_PROCESSES)


def _separate_rank_lists(groups: list[Any]) -> list[Any]:
    """Give a new id to each rank list that shares its id with another group.

    EZTrace gives its rank list the id of MPI_COMM_WORLD's group. Nothing refers to a rank list by its id.
    """
    taken = {group.id for group in groups if not is_rank_list(group)}
    first_free = max((group.id for group in groups), default=0) + 1
    separated = []
    for index, group in enumerate(groups):
        if is_rank_list(group) and group.id in taken:
            group = group._replace(id=first_free + index)
        separated.append(group)
    return separated
