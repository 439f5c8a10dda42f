"""Findings, and the remedies that analyses propose with them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from typing import Any, NoReturn

from scorep_sigclust.model.changes import Change, Scaled, Without
from scorep_sigclust.model.run import Run
from scorep_sigclust.records import dataclass

NOT_JUDGED = "Not judged"  # labels the line that says which losses the findings cannot show
ADVICE = (NOT_JUDGED, "Tuning", "What if", "Limit then")  # the lines that follow the to-do list


class Role(Enum):
    """When a finding is listed."""

    CAUSE = auto()  # if its remedy saves enough
    FIRST = auto()  # always, and first: it distorts the measurement, so all else is priced without it
    FAULT = auto()  # always, and by itself: it has been shown, whatever it costs
    EPISODE = auto()  # even if it costs little, unless another finding covers it
    REST = auto()  # like a cause, but it also takes in the imbalances that are too small to be listed
    LAST = auto()  # like a cause, but last: it has no changes, and ends the waiting that the others leave
    NOTE = auto()  # never; its saving gets a line with `text` as the label, and an annotation named `kind`


@dataclass(frozen=True, eq=False)
class Remedy:
    """The changes to a run that would undo a finding."""

    action: str  # the subject of "... saves 2 s", such as "Sharing that work evenly"
    changes: tuple[Change, ...]
    guess: float  # roughly the seconds at stake; it only decides what is replayed first
    role: Role = Role.CAUSE
    what_if: tuple[str, ...] = ()  # the same changes as `--what-if` takes them, if it can
    is_bound: bool = False  # the changes are the best that the action can achieve
    shortest: float | None = None  # how long the busiest GPU works afterwards, which limits a LAST remedy

    def check(self, run: Run) -> None:
        """Raise ValueError for a change that does not fit the run."""
        for change in self.changes:
            if isinstance(change, Without):
                continue
            if change.paths.dtype != bool or change.paths.shape != (len(run.tree),):
                raise ValueError("the paths of a change must be a mask of the run's call paths")
            if change.ranks is not None and not ((change.ranks >= 0) & (change.ranks < run.rank_count)).all():
                raise ValueError("the ranks of a change must be an array of the run's ranks")
            if isinstance(change, Scaled) and not 0 <= change.factor < math.inf:
                raise ValueError("the factor of a change must be a number of 0 or more")


class Finding(dict[str, Any]):
    """What is wrong, and where. It reads like its entry in clusters.json, and cannot be changed.

    One with a `remedy` is a proposal. The job replays the remedy, and lists the finding with its saving.
    """

    __slots__ = ("_remedy",)

    def __init__(
        self, kind: str, ranks: Iterable[int], text: str, remedy: Remedy | None = None, **details: Any
    ) -> None:
        super().__init__(kind=kind, ranks=list(ranks), **details, text=text)
        self._remedy = remedy

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> Finding:
        """Return a finding with the keys of an entry of clusters.json, or of a plugin's dictionary."""
        if isinstance(entry, Finding):
            return entry
        finding = cls(entry["kind"], entry["ranks"], entry["text"])
        dict.update(finding, entry, ranks=finding["ranks"])  # a plugin's keys may have any names
        return finding

    @property
    def remedy(self) -> Remedy | None:
        return self._remedy

    def __reduce__(self) -> tuple[Any, ...]:
        return Finding.of, (dict(self),)

    def __deepcopy__(self, memo: object) -> Finding:
        from copy import deepcopy

        copy = Finding.of(deepcopy(dict(self)))
        copy._remedy = self._remedy
        return copy

    def _refuse(self, *values: object, **named: object) -> NoReturn:
        raise TypeError("a finding cannot be changed; give a finding of your own")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse


def causes_of(finding: Mapping[str, Any]) -> list[Any]:
    """Return a finding, and the entries of the causes that pay only together with it."""
    others = finding.get("together_with")
    if isinstance(others, list):
        return [finding, *others]
    return [finding]


def functions_of(finding: Mapping[str, Any]) -> set[str]:
    """Return the full names of the functions that a finding is about."""
    names = set()
    for cause in causes_of(finding):
        match cause:
            case {"path": [*_, str(function)]}:
                names.add(function)
    return names


@dataclass(frozen=True, eq=False)
class Dating:
    """Tells in which iterations a finding lies that has a `start` and an `end`."""

    iterations_of: Callable[[Mapping[str, Any]], tuple[int, int] | None]
