"""Ranks, numbers and names as people read and type them."""

from __future__ import annotations

import math
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

MAX_RANK = 1 << 24
# Widths in characters.
WIDEST_SCREEN = 120
NARROWEST_TEXT = 36
_UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# An OpenMP construct, a figure with its unit, or an option with its value
_UNBROKEN = re.compile(r"!\$omp [a-z ]{1,30}@|[0-9] ([mµn]?s|[kMGT]?B)\b|--[a-z-]+ ")
_ITEM = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


def parse_ranks(text: str) -> list[int]:
    """Parse ranks and ranges, separated by commas or spaces. Word processors' dashes count as hyphens."""
    grouped = re.search(r"(?<![0-9])[1-9][0-9]{0,2},0[0-9]{2}(?![0-9])", text)
    if grouped:
        raise ValueError(
            f"the comma in {grouped[0]!r} is ambiguous; write a rank as {grouped[0].replace(',', '')}"
        )
    ranks: set[int] = set()
    with_hyphens = re.sub(r"\s*[-\u2010-\u2015\u2212]\s*", "-", text)
    for item in re.findall(r"[^,\s]+", with_hyphens):
        match = _ITEM.fullmatch(item)
        if not match:
            raise ValueError(f"{item!r} is not a rank or a range such as 16-31")
        first = int(match[1])
        last = int(match[2] or match[1])
        if last < first:
            raise ValueError(f"the range {item} runs backwards")
        if last >= MAX_RANK:
            raise ValueError(f"rank {last} is past the limit of {MAX_RANK - 1}")
        ranks.update(range(first, last + 1))
    return sorted(ranks)


def format_ranks(ranks: Iterable[int], width: int | None = None) -> str:
    """Spell ascending ranks as ranges, cut with an ellipsis to at most `width` characters."""
    return format_ranges(((rank, rank) for rank in ranks), width)


def format_ranges(ranges: Iterable[tuple[int, int]], width: int | None = None) -> str:
    """Spell ascending ranges like `format_ranks`. Each is given by its first and its last number."""
    runs: list[list[int]] = []
    for first, last in ranges:
        if runs and first == runs[-1][1] + 1:
            runs[-1][1] = last
        elif width is not None and len(runs) > width:
            break
        else:
            runs.append([first, last])
    text = ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
    if width is not None and len(text) > width:
        return text[: width - 3].rpartition(",")[0] + ",..."
    return text


def name_ranks(ranks: Sequence[int], width: int = 40) -> str:
    """Spell ranks for a sentence: "rank 3", "ranks 0-7", or with their number if the list is cut."""
    listed = format_ranks(ranks, width)
    if listed.endswith("..."):
        return f"{len(ranks):,} ranks ({listed})"
    noun = "rank" if len(ranks) == 1 else "ranks"
    return f"{noun} {listed}"


def count(number: int, noun: str) -> str:
    """Spell a number with its noun, as in "1 rank" and "1,024 ranks"."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def percent(share: float) -> str:
    """Spell a share with about two digits. It reads 0% or 100% only if it is exactly that."""
    if 0 < share < 0.0001:
        return "<0.01%"
    if 0.995 <= share < 1 - 1e-9:
        return ">99%"
    if share == 0 or share >= 0.0995:
        return f"{share:.0%}"
    if share >= 0.00995:
        return f"{share:.1%}"
    return f"{share:.2%}"


def figure(value: float) -> str:
    """Spell a number with three significant digits, or whole if it has more."""
    if value == 0:
        return "0"
    if abs(value) >= 99.95:
        return f"{value:,.0f}"
    return f"{value:#.3g}"


def time_unit(longest: float) -> tuple[float, str]:
    """Choose a unit for times up to `longest` seconds. Return the factor from seconds, and its name."""
    for factor, unit in ((1.0, "s"), (1e3, "ms"), (1e6, "µs")):
        if longest * factor >= 0.9995 or longest == 0:
            return factor, unit
    return 1e9, "ns"


def seconds(value: float) -> str:
    """Spell a time in the unit that suits it."""
    factor, unit = time_unit(value)
    return f"{figure(value * factor)} {unit}"


def moment(value: float, window: float) -> str:
    """Spell a point in time, with the digits that place it to a hundredth of a window that long."""
    factor, unit = time_unit(value)
    _, _, usual_decimals = figure(value * factor).partition(".")
    decimals = len(usual_decimals)
    if window > 0:
        decimals = max(decimals, math.ceil(-math.log10(window * factor / 100)))
    return f"{value * factor:,.{decimals}f} {unit}"


def shorten(text: str, width: int) -> str:
    """Cut a text to a width. The middle goes, since long names often differ only at the end."""
    if len(text) <= width:
        return text
    tail = width // 3
    return f"{text[: width - tail - 1]}…{text[-tail:]}"


def source_line(file: str, line: int) -> str:
    """Return a place in the source, without directories."""
    return f"{file.rpartition('/')[2]}:{line}"


def printable(text: str) -> str:
    """Escape control characters, so that a name from a trace cannot move the cursor or break a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def readable(text: str) -> str:
    """Spell out what XML cannot hold, or holds only as a numeric reference, which CubeLib leaves as it is."""
    return text if text.isprintable() else _UNWRITABLE.sub(_spell, text)


def _spell(match: re.Match[str]) -> str:
    """Return a space for white space, and an escape sequence for any other character."""
    if match[0] in "\t\n\r":
        return " "
    code = ord(match[0])
    if 0xDC80 <= code <= 0xDCFF:  # a byte that was not UTF-8, kept by surrogateescape
        code -= 0xDC00
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def warn(warnings: Iterable[str]) -> None:
    """Print warnings to standard error."""
    for warning in warnings:
        print(f"scorep-sigclust: warning: {printable(warning)}", file=sys.stderr)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lay out rows in left-aligned columns."""
    cells = [list(map(printable, row)) for row in rows]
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
    """Break a text into lines, but not inside a word or a match of `_UNBROKEN`."""
    bound = _UNBROKEN.sub(lambda found: found[0].replace(" ", "\0"), text)
    lines = textwrap.wrap(bound, width, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in lines]


def screen_width() -> int:
    """Return the width at which terminal output wraps."""
    return min(shutil.get_terminal_size((WIDEST_SCREEN, 0)).columns, WIDEST_SCREEN)


def byte_size(size: float) -> str:
    """Spell a number of bytes in decimal units."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"


def positive_integer(value: str | int) -> int:
    """Parse a whole number of 1 or more, or raise ValueError."""
    if not re.fullmatch(r"\+?0*[1-9][0-9]*", str(value).strip()):
        raise ValueError(f"{value!r} is not a whole number of 1 or more")
    return int(value)
