"""Numbers and names as a reader wants them."""

from __future__ import annotations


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
