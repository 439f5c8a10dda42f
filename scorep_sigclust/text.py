"""Ranks, numbers and names as people read and type them."""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence

MAX_RANK = 1 << 24
LONGEST_ROW, FOLDED_WIDTH = 200, 100
NARROWEST_TEXT = 36
_UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# An OpenMP construct, a figure with its unit, or an option with its value
_UNBROKEN = re.compile(r"!\$omp [a-z ]{1,30}@|[0-9] ([mµn]?s|[kMGT]?B)\b|--[a-z-]+ ")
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


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is not."""
    if 0 < share < 0.0001:
        return "<0.01%"
    if 0.995 <= share < 1 - 1e-9:
        return ">99%"
    return f"{share:.{0 if share == 0 or share >= 0.0995 else 1 if share >= 0.00995 else 2}%}"


def figure(value: float) -> str:
    """Three significant digits, or the whole number."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}" if value else "0"


def time_unit(longest: float) -> tuple[float, str]:
    """The factor from seconds, and the unit's name."""
    for factor, unit in ((1.0, "s"), (1e3, "ms"), (1e6, "µs")):
        if longest * factor >= 0.9995 or longest == 0:
            return factor, unit
    return 1e9, "ns"


def seconds(value: float) -> str:
    factor, unit = time_unit(value)
    return f"{figure(value * factor)} {unit}"


def shorten(text: str, width: int) -> str:
    """Cuts out the middle, since long names often differ only at the end."""
    if len(text) <= width:
        return text
    tail = width // 3
    return f"{text[: width - tail - 1]}…{text[-tail:]}"


def source_line(file: str, line: int) -> str:
    """Return a place in the source, without directories."""
    return f"{file.rpartition('/')[2]}:{line}"


def printable(text: str) -> str:
    """A name from a trace must not move the cursor or break a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def readable(text: str) -> str:
    """Spell out what XML cannot hold, or holds only as a numeric reference, which CubeLib leaves as it is."""
    return text if text.isprintable() else _UNWRITABLE.sub(_spell, text)


def _spell(match: re.Match[str]) -> str:
    if match[0] in "\t\n\r":
        return " "
    code = ord(match[0])
    if 0xDC80 <= code <= 0xDCFF:  # a byte that was not UTF-8, kept by surrogateescape
        code -= 0xDC00
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"scorep-sigclust: warning: {printable(warning)}", file=sys.stderr)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Left-aligned columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def wrapped_table(rows: Sequence[Sequence[str]], width: int) -> list[str]:
    """Lay out a table whose last column wraps. Words stay whole, because they are names and paths to copy."""
    starts = table([[*row[:-1], "|"] for row in rows])
    lines = []
    for start, row in zip(starts, rows, strict=True):
        indent = len(start) - 1
        room = max(width - indent, NARROWEST_TEXT)
        first, *rest = _wrapped(printable(row[-1]), room) or [""]
        lines.append((start[:-1] + first).rstrip())
        lines += [" " * indent + line for line in rest]
    return lines


def _wrapped(text: str, width: int) -> list[str]:
    bound = _UNBROKEN.sub(lambda found: found[0].replace(" ", "\0"), text)
    lines = textwrap.wrap(bound, width, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def labelled(rows: Iterable[tuple[str, str]]) -> list[str]:
    return table([row for label, text in rows for row in _folded(label, text)])


def _folded(label: str, text: str) -> Iterator[tuple[str, str]]:
    """A long row gets a line per clause. Words stay whole, because they are settings and paths to copy."""
    if len(text) <= LONGEST_ROW or label in ("Open", ""):
        yield label, text
        return
    for clause in re.split(r"(?<=;) ", text):
        for line in textwrap.wrap(clause, FOLDED_WIDTH, break_long_words=False, break_on_hyphens=False):
            yield label, line
            label = ""


def byte_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"


def positive_integer(value: str | int) -> int:
    if not re.fullmatch(r"\+?0*[1-9][0-9]*", str(value).strip()):
        raise ValueError(f"{value!r} is not a whole number of 1 or more")
    return int(value)
