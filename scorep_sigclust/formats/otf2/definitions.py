"""Global definitions by id, with the irregularities of other producers and old versions smoothed out."""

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
    """`spaces[space][id]` is a record; those without an id stay in `records`."""

    def __init__(self, path: Path, records: Records) -> None:
        self.path = path
        self.records = records
        self.warnings: list[str] = []
        self.spaces: dict[str, dict[int, Any]] = {}
        of_comms = {comm.group for comm in records["Comm"]}
        groups = [_with_type(group, group.id in of_comms) for group in records["Group"]]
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
        expected = len(space) + len(records)
        space.update({record.id: record for record in records})
        if len(space) < expected and (changed := {r.id for r in records if r != space[r.id]}):
            self.warnings.append(
                f"{len(changed)} {name} ids, such as {min(changed)}, are defined twice; the last counts"
            )

    def get(self, space: str, number: int) -> Any:
        try:
            return self.spaces[space][number]
        except KeyError:
            raise damaged(self.path, f"{space} {number} is referred to, but not defined") from None

    def text(self, string: int | None) -> str:
        text: str = "" if string is None or string == UNDEFINED else self.get("string", string).text
        return text

    def parents_first(self, space: str, parent_field: str = "parent") -> list[Any]:
        """The records of a space by id, but each after the one it refers to."""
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
    if group.flags is not None:
        holds_ranks = has_comm and group.paradigm == schema.PARADIGM_MPI
        mistyped = holds_ranks and not schema.COMM_LOCATIONS <= group.type <= schema.COMM_PROCESSES
        return group._replace(type=schema.COMM_GROUP) if mistyped else group
    paradigm = schema.PARADIGM_MPI if group.old_type in _OLD_MPI_GROUP_TYPES else 0
    return group._replace(
        type=_OLD_MPI_GROUP_TYPES.get(group.old_type, group.old_type), paradigm=paradigm, flags=0
    )


def is_rank_list(group: Any) -> bool:
    """The group that other groups of its paradigm index."""
    return group.type in (schema.COMM_LOCATIONS, schema.COMM_PROCESSES)


def _separate_rank_lists(groups: list[Any]) -> list[Any]:
    """EZTrace gives its rank list the id of MPI_COMM_WORLD's group. Nothing refers to a rank list by id."""
    taken = {group.id for group in groups if not is_rank_list(group)}
    free = max((group.id for group in groups), default=0) + 1
    return [
        group._replace(id=free + index) if is_rank_list(group) and group.id in taken else group
        for index, group in enumerate(groups)
    ]
