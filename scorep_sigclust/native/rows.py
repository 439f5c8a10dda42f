"""Arrays whose rows are structures of the C core."""

from __future__ import annotations

from typing import Any

import numpy as np

from scorep_sigclust.native import _core

_MEMBERS = _core.shared_members()


def shared_row(structure: str, fields: list[Any]) -> np.dtype[np.void]:
    """Makes the dtype of a structure. Another layout would be misread silently, so it raises ImportError.

    Each member of the structure must begin and end where a field, or an element of one, does.
    """
    row: np.dtype[np.void] = np.dtype(fields)
    edges = {row.itemsize}
    for field, offset, *_ in (row.fields or {}).values():
        edges.update(range(offset, offset + field.itemsize, field.base.itemsize))
    members = [member[1:] for member in _MEMBERS if member[0] == structure]
    if not members or not all(
        total == row.itemsize and {offset, offset + size} <= edges for total, offset, size in members
    ):
        raise ImportError(
            f"{structure} has another layout in the C core than in Python; install scorep-sigclust again"
        )
    return row
