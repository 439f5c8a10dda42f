"""Results as rows and columns, for scripts and notebooks."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scorep_sigclust.errors import SigclustError
from scorep_sigclust.model.arrays import Array, Ints
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import count

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, eq=False)
class NameTree:
    """A call tree with only names: for each path, its caller's path and the name of its region."""

    parents: list[int]
    names: list[str]

    def texts(self, paths: Ints) -> NDArray[np.object_]:
        """Spell each of these paths, as in "main/solve/MPI_Wait"."""
        joined: list[str] = []
        for parent, name in zip(self.parents[: paths.max(initial=0) + 1], self.names, strict=False):
            joined.append(name if parent < 0 else f"{joined[parent]}/{name}")
        return np.array(joined, object).take(paths)


class Table:
    """Named columns of equal length, each of numbers or of text.

    With a `tree`, the column `path` holds numbers of call paths. They show as text, and as `path_id`.
    """

    def __init__(self, columns: Mapping[str, ArrayLike], tree: CallTree | NameTree | None = None) -> None:
        for name in columns:
            if not (isinstance(name, str) and name and name.isprintable()):
                raise ValueError(f"the name of a column must be printable text, not {name!r}")
        self.given = {name: _column(values) for name, values in columns.items()}
        if len({len(values) for values in self.given.values()}) > 1:
            raise ValueError("the columns of a table must be of equal length")
        if isinstance(tree, CallTree):
            tree = NameTree(tree.parents.tolist(), [region.name for region in tree.regions])
        self.tree = tree
        if tree:
            paths = self.given["path"].astype(np.int64)
            self.given["path"] = paths
            if not ((paths >= 0) & (paths < len(tree.names))).all():
                raise ValueError("the column `path` must hold numbers of the tree's call paths")

    @cached_property
    def columns(self) -> dict[str, Array]:
        """Return the columns by name. The text of the paths is made only now, since it can be huge."""
        if not self.tree:
            return self.given
        return {**self.given, "path": self.tree.texts(self.given["path"]), "path_id": self.given["path"]}

    def __len__(self) -> int:
        return min(map(len, self.given.values()), default=0)

    def __repr__(self) -> str:
        return f"<Table of {count(len(self), 'row')}: {', '.join(self.given)}>"

    def to_pandas(self) -> pandas.DataFrame:
        """Return the table as a DataFrame."""
        try:
            import pandas
        except ImportError:
            raise SigclustError(
                "to_pandas() needs pandas; install it, or use the table's `columns`"
            ) from None
        return pandas.DataFrame(self.columns)


def _column(values: ArrayLike) -> Array:
    """Return the values as an array of numbers or of text, or raise ValueError."""
    column = np.asarray(values)
    if column.dtype.kind == "O" and all(isinstance(value, str) for value in column.flat):
        column = column.astype(str)
    if column.ndim != 1 or column.dtype.kind not in "biufU":
        raise ValueError("a column must be a list of numbers or of text")
    return column
