"""Sets of ranks as people write them: `0,16-31`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

MAX_RANK = 1 << 24
_ITEM = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


def parse_ranks(text: str) -> list[int]:
    """Commas or spaces separate; word processors' dashes count as hyphens."""
    if grouped := re.search(r"(?<![0-9])[1-9][0-9]{0,2},0[0-9]{2}(?![0-9])", text):
        raise ValueError(
            f"the comma in {grouped[0]!r} is ambiguous; write a rank as {grouped[0].replace(',', '')}"
        )
    ranks: set[int] = set()
    for item in re.findall(r"[^,\s]+", re.sub(r"\s*[-\u2010-\u2015\u2212]\s*", "-", text)):
        match = _ITEM.fullmatch(item)
        if not match:
            raise ValueError(f"{item!r} is not a rank or a range such as 16-31")
        first, last = int(match[1]), int(match[2] or match[1])
        if last < first:
            raise ValueError(f"the range {item} runs backwards")
        if last >= MAX_RANK:
            raise ValueError(f"rank {last} is past the limit of {MAX_RANK - 1}")
        ranks.update(range(first, last + 1))
    return sorted(ranks)


def format_ranks(ranks: Iterable[int], width: int | None = None) -> str:
    """Ascending ranks as ranges, cut with an ellipsis to at most `width` characters."""
    runs: list[list[int]] = []
    for rank in ranks:
        if runs and rank == runs[-1][1] + 1:
            runs[-1][1] = rank
        elif width is not None and len(runs) > width:
            break
        else:
            runs.append([rank, rank])
    text = ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
    if width is not None and len(text) > width:
        return text[: width - 3].rpartition(",")[0] + ",..."
    return text


def name_ranks(ranks: Sequence[int], width: int = 40) -> str:
    listed = format_ranks(ranks, width)
    if listed.endswith("..."):
        return f"{len(ranks):,} ranks ({listed})"
    return f"rank{'s' * (len(ranks) != 1)} {listed}"
