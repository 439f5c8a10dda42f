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
_DEPTH = re.compile(r"(.+) \(depth ([0-9]{1,9})\)")


class TypedStep(NamedTuple):
    """One region of a call path that somebody typed."""

    name: str
    depth: int | None  # of recursion, if only one is meant
    is_direct: bool  # no `...` stands before it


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

    def paths(self, tree: CallTree, option: str = "--focus") -> Mask:
        """A mask of the call paths inside it."""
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
    parts = (typed if "<" in typed else typed.replace(" > ", "/")).split("/")
    steps = []
    is_direct = False
    while parts:
        readings = [_step("/".join(parts[:length]), is_direct) for length in range(len(parts), 0, -1)]
        step = next((one for one in readings if matching(one.name, names)), readings[-1])
        del parts[: len(readings) - readings.index(step)]
        is_direct = bool(step.name.strip("."))
        if is_direct:
            steps.append(step)
    return steps


def _step(text: str, is_direct: bool) -> TypedStep:
    if recursive := _DEPTH.fullmatch(text.strip()):
        return TypedStep(recursive[1], int(recursive[2]), is_direct)
    return TypedStep(text.strip(), None, is_direct)


def unknown_region(typed: str, names: Collection[str], option: str = "--focus") -> UsageError:
    from difflib import SequenceMatcher

    wanted = typed.casefold()[:200]

    def distance(label: str) -> tuple[bool, float, str]:
        own = label.casefold()[:200]
        return wanted not in own, -SequenceMatcher(None, wanted, own).ratio(), label

    labels = sorted(set(function_labels(names).values()), key=distance)
    nearest = ", ".join(map(printable, labels[:_MOST_SUGGESTIONS]))
    hint = "; a span of time is START:END" * (option == "--focus" and typed[:1].isdigit())
    return UsageError(
        f"{option}: the run has no region {shorten(typed, 60)!r}; the nearest are: {nearest}{hint}"
    )
