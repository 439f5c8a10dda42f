"""What `--focus` narrows the window to: a region with all that it calls, or a span of time."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.arrays import Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import printable, readable, shorten

_MOST_SUGGESTIONS = 4


@dataclass(frozen=True)
class Focus:
    region: str | None = None
    start: float = 0.0  # seconds from the first event
    end: float | None = None

    @classmethod
    def of(cls, setting: str | tuple[float, float | None] | None) -> Focus | None:
        if setting is None:
            return None
        return cls(setting) if isinstance(setting, str) else cls(None, *setting)

    @classmethod
    def stored(cls, summary: Mapping[str, Any]) -> Focus | None:
        """That of a clusters.json."""
        block = summary.get("focus")
        return cls(block.get("region"), block.get("start", 0.0), block.get("end")) if block else None

    @property
    def setting(self) -> str | tuple[float, float | None]:
        return self.region or (self.start, self.end)

    @property
    def block(self) -> dict[str, Any]:
        return {"region": self.region} if self.region else {"start": self.start, "end": self.end}

    def __str__(self) -> str:
        if self.region:
            return shorten(printable(self.region), 60)
        return f"{self.start:.12g} s to {'the end' if self.end is None else f'{self.end:.12g} s'}"

    def paths(self, tree: CallTree) -> Mask:
        """A mask of the call paths inside it."""
        if not self.region:
            return np.ones(len(tree), bool)
        inside = region_paths(self.region, tree, "--focus")
        # What a task calls lies under TASKS, and not where it ran.
        tasks = {tree.regions[stub] for stub in np.flatnonzero(inside & tree.task_stubs).tolist()}
        if tasks:
            inside |= tree.below(tree.below(tree.task_root) & tree.where(tasks.__contains__))
        return inside


def region_paths(typed: str, tree: CallTree, option: str) -> Mask:
    """Return the call paths in and below a region that was typed after an option."""
    names = {region.name for region in tree.regions}
    check_region(typed, names, option)
    inside = np.ones(len(tree), bool)
    for number, step in enumerate(steps_of(typed, names)):
        named = matching(step, names)
        within = np.concatenate([[False], inside[tree.parents[1:]]]) if number else inside
        inside = tree.below(within & np.array([region.name in named for region in tree.regions]))
    if not inside.any():
        raise UsageError(f"{option}: the run has no call path {shorten(printable(typed), 60)}")
    return inside


def check_region(typed: str, names: Collection[str], option: str) -> None:
    """Raise UsageError unless the names have the region, and each of its callers that was typed."""
    for step in steps_of(typed, names):
        if not matching(step, names):
            raise unknown_region(step, names, option)


def steps_of(typed: str, names: Collection[str]) -> list[str]:
    """A region, or callers and a region as `a/.../b`. A name may have slashes of its own."""
    steps = [step.strip() for step in typed.replace(" > ", "/").split("/") if step.strip(" .")]
    return [typed] if not steps or matching(typed, names) else steps


def _bare(name: str) -> str:
    """Without C++ arguments and the return type, a place in the source, or what Fortran compilers add."""
    name = name.partition(" @")[0].strip()
    if name.endswith((")", ") const")) and (function := name.partition("(")[0].split()):
        name = function[-1].lstrip("*&")
    return name.rpartition("_MOD_")[2].rstrip("_").casefold()


def _short_place(name: str) -> str:
    before, at, place = name.rpartition("@")
    return " ".join((before + at + place.rpartition("/")[2] if at else name).split()).casefold()


def matching(typed: str, names: Collection[str]) -> set[str]:
    """The names that it stands for, by the strictest spelling that finds any."""
    spellings: list[tuple[Callable[[str], str], str]] = [(str, typed), (readable, readable(typed))]
    spellings.append((_short_place, _short_place(typed)))
    if " @" not in typed:
        spellings += [(_bare, _bare(typed)), (lambda name: _bare(name).rpartition("::")[2], _bare(typed))]
    for spell, wanted in spellings:
        if found := {name for name in names if spell(name) == wanted}:
            return found
    return set()


def unknown_region(typed: str, names: Collection[str], option: str = "--focus") -> UsageError:
    from difflib import SequenceMatcher

    wanted = typed.casefold()[:200]

    def distance(name: str) -> tuple[bool, float, str]:
        return wanted not in name.casefold(), -SequenceMatcher(None, wanted, _bare(name)[:200]).ratio(), name

    nearest = ", ".join(
        shorten(printable(name), 60) for name in sorted(names, key=distance)[:_MOST_SUGGESTIONS]
    )
    hint = "; a span of time is START:END" * (option == "--focus" and typed[:1].isdigit())
    return UsageError(
        f"{option}: the run has no region {shorten(typed, 60)!r}; the nearest are: {nearest}{hint}"
    )
