"""Put the runs that are repeats of each other into groups."""

from __future__ import annotations

from functools import cached_property
from os.path import commonprefix

import numpy as np

from scorep_sigclust.comparison.alignment import AlignedRun
from scorep_sigclust.comparison.resources import Resources, scaled_sizes
from scorep_sigclust.comparison.scatter import Difference, difference
from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Floats


class Group:
    """Repeats: runs of one program on equal resources. It may be a single run."""

    def __init__(self, runs: list[AlignedRun], name: str) -> None:
        self.runs = runs
        self.name = name
        self.resources = runs[0].resources

    def each(self, attribute: str) -> Floats:
        """Return an attribute of `AlignedRun`, with the repeats as a first axis."""
        return np.array([getattr(run, attribute) for run in self.runs], float)

    def average(self, attribute: str) -> Floats:
        """Return the mean of an attribute of `AlignedRun` over the repeats."""
        means: Floats = self.each(attribute).mean(axis=0)
        return means

    @property
    def window(self) -> float:
        """The mean length of the window, in seconds."""
        return float(self.average("window"))

    @property
    def is_cut_off(self) -> bool:
        """Whether any of the runs ended early."""
        return any(run.cut_off for run in self.runs)

    @cached_property
    def efficiency(self) -> dict[str, float]:
        """The mean of each figure that all the repeats have."""
        means = {}
        for key in self.runs[0].source.efficiency:
            figures = [run.source.efficiency.get(key) for run in self.runs]
            if all(isinstance(figure, int | float) for figure in figures):
                means[key] = float(np.array(figures).mean())
        return means


def has_repeats(base: Group, other: Group) -> bool:
    """Say whether the groups have enough runs to show any scatter."""
    return len(base.runs) + len(other.runs) > 2


def window_difference(base: Group, other: Group) -> Difference | None:
    """Test the difference in run time. Return None without repeats."""
    return difference(base.each("window"), other.each("window")) if has_repeats(base, other) else None


def make_groups(runs: list[AlignedRun], base_count: int | None) -> list[Group]:
    """Group the runs. `base_count` of them precede --vs. Without it, only a scaling study has repeats."""
    if base_count is not None:
        parts = [runs[:base_count], runs[base_count:]]
        for part in parts:
            _check_repeats(part)
    elif scaled_sizes([run.resources for run in runs]):
        by_resources: dict[Resources, list[AlignedRun]] = {}
        for run in runs:
            by_resources.setdefault(run.resources, []).append(run)
        parts = list(by_resources.values())
    else:
        parts = [[run] for run in runs]
    return [Group(part, _name(part, runs)) for part in parts]


def _check_repeats(runs: list[AlignedRun]) -> None:
    first = runs[0]
    for run in runs:
        if run.resources != first.resources:
            raise InputError(
                f"{first.name} has {first.resources} and {run.name} has {run.resources}, so they are no "
                "repeats of each other; for a scaling study, leave out --vs"
            )


def _name(repeats: list[AlignedRun], all_runs: list[AlignedRun]) -> str:
    """Name repeats by how their names begin, as in `before-*`, if that fits no other run."""
    if len(repeats) == 1:
        return repeats[0].name
    start = commonprefix([run.name for run in repeats])  # noqa: RUF071  (these are names, not paths)
    others = [run for run in all_runs if run not in repeats]
    if start and not any(run.name.startswith(start) for run in others):
        return f"{start}*"
    return f"{repeats[0].name} and {len(repeats) - 1} more"
