"""What `--focus` narrows the window to: a region with all that it calls, or a span of time."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.arrays import Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.labels import Step
from scorep_sigclust.model.names import function_labels, matching
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import printable, shorten

_MOST_SUGGESTIONS = 4
_MOST_COMPARED = 200  # characters of a name, since comparing takes quadratic time
_DEPTH = re.compile(r"(.+) \(depth ([0-9]{1,9})\)")


class TypedStep(NamedTuple):
    """One region of a call path that somebody typed."""

    name: str
    depth: int | None  # of recursion, if only one is meant
    is_direct: bool  # no `...` stands before it


@dataclass(frozen=True)
class Focus:
    """A region, or else a span of time, to which the analysis is narrowed."""

    region: str | None = None
    start: float = 0.0  # seconds from the first event
    end: float | None = None

    @classmethod
    def of(cls, setting: str | tuple[float, float | None] | None) -> Focus | None:
        """Return the focus for a value of the `focus` setting."""
        if setting is None:
            return None
        if isinstance(setting, str):
            return cls(setting)
        return cls(None, *setting)

    @classmethod
    def stored(cls, summary: Mapping[str, Any]) -> Focus | None:
        """Return the focus that a clusters.json records."""
        block = summary.get("focus")
        if not block:
            return None
        return cls(block.get("region"), block.get("start", 0.0), block.get("end"))

    @property
    def setting(self) -> str | tuple[float, float | None]:
        """Return it as a value of the `focus` setting."""
        return self.region or (self.start, self.end)

    @property
    def block(self) -> dict[str, Any]:
        """Return it as clusters.json has it."""
        return {"region": self.region} if self.region else {"start": self.start, "end": self.end}

    def __str__(self) -> str:
        if self.region:
            return shorten(printable(self.region), 60)
        end = "the end" if self.end is None else f"{self.end:.12g} s"
        return f"{self.start:.12g} s to {end}"

    def paths(self, tree: CallTree, option: str = "--focus") -> Mask:
        """Return a mask of the call paths inside it. An error about the region names `option`."""
        if not self.region:
            return np.ones(len(tree), bool)
        inside = region_paths(self.region, tree, option)
        # What a task calls lies under TASKS, and not where it ran.
        tasks = {tree.regions[stub] for stub in np.flatnonzero(inside & tree.task_stubs).tolist()}
        if tasks:
            inside |= tree.below(tree.below(tree.task_root) & tree.where(tasks.__contains__))
        return inside


def region_paths(typed: str, tree: CallTree, option: str) -> Mask:
    """Return the call paths in and below a region that was typed after an option."""
    names = {region.name for region in tree.regions}
    check_region(typed, names, option)
    steps = [
        Step(tree.labels.ending_in(matching(step.name, names), step.depth), step.is_direct)
        for step in steps_of(typed, names)
    ]
    found = tree.labels.select(steps)
    if not len(found):
        found = tree.labels.select([Step(step.paths, is_direct=False) for step in steps])
    if not len(found):
        raise UsageError(f"{option}: the run has no call path {shorten(printable(typed), 60)}")
    return tree.below(np.isin(np.arange(len(tree)), found))


def check_region(typed: str, names: Collection[str], option: str) -> None:
    """Raise UsageError unless the names have the region, and each of its callers that was typed."""
    for step in steps_of(typed, names):
        if not matching(step.name, names):
            raise unknown_region(step.name, names, option)


def steps_of(typed: str, names: Collection[str]) -> list[TypedStep]:
    """Split `a/.../b` into its regions. A name may have slashes of its own."""
    if matching(typed, names) or not typed.strip(" ./"):
        return [TypedStep(typed, None, is_direct=False)]
    if "<" not in typed:
        typed = typed.replace(" > ", "/")
    parts = typed.split("/")
    steps = []
    is_direct = False
    while parts:
        length = _parts_of_first_name(parts, names)
        step = _step("/".join(parts[:length]), is_direct)
        del parts[:length]
        is_ellipsis = not step.name.strip(".")
        if not is_ellipsis:
            steps.append(step)
        is_direct = not is_ellipsis
    return steps


def _parts_of_first_name(parts: list[str], names: Collection[str]) -> int:
    """Return the largest number of leading parts that together name a region, or else 1."""
    for length in range(len(parts), 1, -1):
        if matching(_step("/".join(parts[:length]), is_direct=False).name, names):
            return length
    return 1


def _step(text: str, is_direct: bool) -> TypedStep:
    """Parse one region, which may end in "(depth 2)"."""
    recursive = _DEPTH.fullmatch(text.strip())
    if recursive:
        return TypedStep(recursive[1], int(recursive[2]), is_direct)
    return TypedStep(text.strip(), None, is_direct)


def unknown_region(typed: str, names: Collection[str], option: str = "--focus") -> UsageError:
    """Return the error for a region that the run does not have. It suggests the nearest names."""
    from difflib import SequenceMatcher

    wanted = typed.casefold()[:_MOST_COMPARED]

    def distance(label: str) -> tuple[bool, float, str]:
        own = label.casefold()[:_MOST_COMPARED]
        return wanted not in own, -SequenceMatcher(None, wanted, own).ratio(), label

    labels = sorted(set(function_labels(names).values()), key=distance)
    nearest = ", ".join(map(printable, labels[:_MOST_SUGGESTIONS]))
    hint = ""
    if option == "--focus" and typed[:1].isdigit():
        hint = "; a span of time is START:END"
    return UsageError(
        f"{option}: the run has no region {shorten(typed, 60)!r}; the nearest are: {nearest}{hint}"
    )
