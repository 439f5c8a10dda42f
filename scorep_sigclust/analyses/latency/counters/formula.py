"""Parses `--pair`, which names a known pair or gives a formula."""

import re
from collections.abc import Iterable

from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.counters import CounterEvent, CounterPair

USER_PAIR = "user"
SYNTAX = "[SCALE*]OCCUPANCY/REQUESTS[,level=NAME][,clock=core|uncore|ns][,scope=thread|socket]"

_OPTION = re.compile(r",\s*(level|clock|scope|pending|ticks)\s*=")
_SCALE = re.compile(r"\s*([-+.,\d][-+.,\deE]*)\s*\*(.*)", re.DOTALL)
# A hyphen without spaces belongs to a name, as in page-faults.
_SIGN = re.compile(r"(\+|\s-\s)")
# Commas occur only between the slashes of perf's pmu/term,term/ form.
_EVENT = re.compile(r"!?\w[\w.:=-]*|\w+/[\w.:=,-]+/\w*")


def parse_pair(text: str, pairs: Iterable[CounterPair] = ()) -> CounterPair:
    """Return the pair called `text`, or the one that a formula such as "4*A/(B+C)" describes."""
    by_name = {pair.name.lower(): pair for pair in pairs}
    if text.strip().lower() in by_name:
        return by_name[text.strip().lower()]
    if "/" not in text:
        raise UsageError(
            f"no counter pair is called {text!r}; `latency counters --all` lists them, or give {SYNTAX}"
        )
    try:
        return _parse_formula(text)
    except ValueError as error:
        raise UsageError(f"counter pair {text!r}: {error}") from None


def _parse_formula(text: str) -> CounterPair:
    formula, *rest = _OPTION.split(text)
    options = {key: value.strip() for key, value in zip(rest[::2], rest[1::2], strict=True)}
    scale = 1.0
    scaled = _SCALE.fullmatch(formula)
    if scaled:
        scale = float(scaled[1])
        formula = scaled[2]
    sides = formula.split("/") if formula.count("/") == 1 else re.split(r"\s/\s", formula)
    if len(sides) != 2:
        raise ValueError('expected one division; write " / " with spaces if the names contain slashes')
    level = options.get("level", "custom").lower()
    if not re.fullmatch(r"[\w-]+", level):
        raise ValueError(f"{level!r} is no level; expected {SYNTAX}")
    return CounterPair(
        USER_PAIR,
        level,
        _parse_side(sides[0]),
        _parse_side(sides[1]),
        scale=scale,
        clock=options.get("clock", "core").lower(),
        scope=options.get("scope", "thread").lower(),
        source="the command line",
        pending=_parse_event(options["pending"]) if "pending" in options else None,
        ticks=_parse_event(options["ticks"]) if "ticks" in options else None,
    )


def _parse_side(text: str) -> tuple[CounterEvent, ...]:
    """Parse one event, or a sum of events in parentheses."""
    text = text.strip()
    bracketed = text.startswith("(") and text.endswith(")")
    first, *rest = _SIGN.split(text[1:-1] if bracketed else text)
    if rest and not bracketed:
        raise ValueError(f"put the sum {text!r} in parentheses")
    signed = zip(["+", *rest[::2]], [first, *rest[1::2]], strict=True)
    return tuple(_parse_event(name, 1 if sign == "+" else -1) for sign, name in signed)


def _parse_event(text: str, weight: float = 1) -> CounterEvent:
    if not _EVENT.fullmatch(text.strip()):
        raise ValueError(f"{text.strip()!r} is no event name; expected {SYNTAX}")
    return CounterEvent(text.strip(), weight=weight)
