"""Values that steps hand to each other, known by their type."""

from __future__ import annotations

from typing import Any, TypeVar

P = TypeVar("P")


class Products(dict[type, Any]):
    """At most one value of each type."""

    def add(self, product: object) -> None:
        """Store a value under its type, in place of any earlier one."""
        self[type(product)] = product

    def __getitem__(self, kind: type[P]) -> P:
        product: P = super().__getitem__(kind)
        return product

    def find(self, kind: type[P]) -> P | None:
        """Return the value of a type, or None."""
        return self[kind] if kind in self else None  # noqa: SIM401, as `get` has no type
