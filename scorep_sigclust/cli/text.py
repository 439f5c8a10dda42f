"""Text for the terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """A name from a trace must not move the cursor or break a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"scorep-sigclust: warning: {printable(warning)}", file=sys.stderr)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Left-aligned columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def byte_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"
