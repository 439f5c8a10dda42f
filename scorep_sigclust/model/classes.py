"""Classes of ranks with equal signatures."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import field

import numpy as np

from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.records import dataclass


@dataclass(eq=False)
class ClassTable:
    """The classes of consecutive ranks, numbered by first appearance. Tables of neighbours merge."""

    numbers: dict[Hashable, int] = field(default_factory=dict)
    parts: list[Ints] = field(default_factory=list)

    @classmethod
    def of(cls, signatures: Iterable[Hashable]) -> ClassTable:
        table = cls()
        table.parts.append(table._number(signatures))
        return table

    def extend(self, following: ClassTable) -> None:
        self.parts.append(self._number(following.numbers)[following.labels()])

    def labels(self) -> Ints:
        return np.concatenate(self.parts)

    def _number(self, signatures: Iterable[Hashable]) -> Ints:
        numbers = self.numbers
        return np.array([numbers.setdefault(key, len(numbers)) for key in signatures], np.int32)


def members(labels: Ints) -> list[Ints]:
    """The ranks of each class, ascending."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
