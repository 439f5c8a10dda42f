"""The runs that count as repeats of each other."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile

import numpy as np

from scorep_sigclust.comparison.resources import Resources, scaled_sizes
from scorep_sigclust.comparison.scatter import Difference, difference
from scorep_sigclust.comparison.sides import Side
from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Floats


class Pool:
    """Runs of one program on equal resources. It may be a single run."""

    def __init__(self, sides: list[Side], name: str) -> None:
        self.sides, self.name = sides, name
        self.resources = sides[0].resources

    def each(self, figure: str) -> Floats:
        """Return an attribute of `Side`, with the repeats as a first axis."""
        return np.array([getattr(side, figure) for side in self.sides], float)

    def average(self, figure: str) -> Floats:
        means: Floats = self.each(figure).mean(axis=0)
        return means

    @property
    def window(self) -> float:
        return float(self.average("window"))

    @property
    def is_cut_off(self) -> bool:
        return any(side.cut_off for side in self.sides)

    @cached_property
    def efficiency(self) -> dict[str, float]:
        """The mean of each figure that all the repeats have."""
        figures = [side.source.efficiency for side in self.sides]
        known = [key for key in figures[0] if all(isinstance(own.get(key), int | float) for own in figures)]
        return {key: float(np.mean([own[key] for own in figures])) for key in known}


def has_repeats(base: Pool, other: Pool) -> bool:
    return len(base.sides) + len(other.sides) > 2


def window_difference(base: Pool, other: Pool) -> Difference | None:
    """None without repeats, since two runs cannot show their scatter."""
    return difference(base.each("window"), other.each("window")) if has_repeats(base, other) else None


def make_pools(sides: list[Side], base_count: int | None) -> list[Pool]:
    """`base_count` runs stand before --vs. Without it, only a scaling study pools its runs."""
    if base_count is not None:
        groups = [sides[:base_count], sides[base_count:]]
        for group in groups:
            _check_repeats(group)
    elif scaled_sizes([side.resources for side in sides]):
        alike: dict[Resources, list[Side]] = {}
        for side in sides:
            alike.setdefault(side.resources, []).append(side)
        groups = list(alike.values())
    else:
        groups = [[side] for side in sides]
    return [Pool(group, name) for group, name in zip(groups, _names(groups), strict=True)]


def _check_repeats(sides: list[Side]) -> None:
    first = sides[0]
    for side in sides:
        if side.resources != first.resources:
            raise InputError(
                f"{first.name} has {first.resources} and {side.name} has {side.resources}, so they are no "
                "repeats of each other; for a scaling study, leave out --vs"
            )


def _common_start(names: list[str]) -> str:
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in alike)


def _names(groups: Sequence[list[Side]]) -> list[str]:
    """Call repeats by how their names begin, as in `before-*`, if that fits no other run."""
    names = []
    for group in groups:
        start = _common_start([side.name for side in group])
        others = [side.name for own in groups if own is not group for side in own]
        if len(group) == 1:
            names.append(group[0].name)
        elif start and not any(name.startswith(start) for name in others):
            names.append(f"{start}*")
        else:
            names.append(f"{group[0].name} and {len(group) - 1} more")
    return names
