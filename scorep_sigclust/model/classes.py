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
        """Return the table of some consecutive ranks, given the signature of each."""
        table = cls()
        table.parts.append(table._number(signatures))
        return table

    def extend(self, following: ClassTable) -> None:
        """Append the table of the ranks that come next."""
        self.parts.append(self._number(following.numbers)[following.labels()])

    def labels(self) -> Ints:
        """Return the class of each rank."""
        return np.concatenate(self.parts)

    def _number(self, signatures: Iterable[Hashable]) -> Ints:
        """Return the class of each signature. One that is new gets the next number."""
        numbers = self.numbers
        return np.array([numbers.setdefault(key, len(numbers)) for key in signatures], np.int32)


def members(labels: Ints) -> list[Ints]:
    """Return the ranks of each class, ascending."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
