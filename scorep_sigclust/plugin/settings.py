"""Defines the options of the pipeline itself, and converts the values that are given into settings."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scorep_sigclust.errors import UsageError
from scorep_sigclust.paths import typed_path
from scorep_sigclust.plugin.descriptors import Collector, Option, Settings
from scorep_sigclust.plugin.guards import blamed
from scorep_sigclust.text import parse_ranks
from scorep_sigclust.text import positive_integer as positive_integer

if TYPE_CHECKING:
    from scorep_sigclust.plugin.registry import Catalogue


_NUMBER = r"\+?((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?)"
_PER_CENT = re.compile(rf"{_NUMBER}\s*%?")
_SECONDS = re.compile(rf"{_NUMBER}\s*(|s|sec|ms|us|µs|μs|ns)", re.IGNORECASE)
_SPAN = re.compile(r"([-+.0-9][^:]*)?(:\s*([-+.0-9][^:]*)?)+")
_PER_SECOND = {"m": 1e3, "u": 1e6, "µ": 1e6, "μ": 1e6, "n": 1e9}


def names(value: str | Iterable[str]) -> tuple[str, ...]:
    """Return the names in `a,b`, `a b` or a sequence, without repeats."""
    return tuple(dict.fromkeys(re.findall(r"[^,\s]+", value) if isinstance(value, str) else value))


def _number_text(value: str | float) -> str:
    text = str(value).strip()
    if "," in text:
        raise ValueError(f"the comma in {text!r} is ambiguous; write a decimal point, as in 2.5")
    return text


def per_cent(value: str | float) -> float:
    """Return the number in a text such as 2 or 0.5%."""
    text = _number_text(value)
    match = _PER_CENT.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a percentage of 0 or more, such as 2 or 0.5%")
    return float(match[1])


def duration(value: str | float) -> float:
    """Return the seconds in a text such as 2.5 or 10ms."""
    text = _number_text(value)
    match = _SECONDS.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a time of 0 or more, such as 2.5 (seconds) or 10ms")
    return float(match[1]) / _PER_SECOND.get(match[2][:1].lower(), 1.0)


def region_or_span(value: str | Sequence[float | None]) -> str | tuple[float, float | None]:
    """Return a region's name, or the seconds of `START:END` or of a pair. Either end may be left out."""
    if isinstance(value, str):
        text = value.strip()
        if not text:
            raise ValueError("name a region, or a span of seconds as START:END")
        if not _SPAN.fullmatch(text):
            return text
        sides: Sequence[str | float | None] = [side.strip() or None for side in text.split(":")]
    else:
        sides = value
    if len(sides) != 2:
        raise ValueError(f"{value!r} is not a span; give two times in seconds, as in 90:150")
    start, end = (None if side is None else duration(side) for side in sides)
    units = [_SECONDS.sub(r"\2", str(side or "")) for side in sides]
    if start and not units[0] and units[1][:1].lower() in _PER_SECOND:
        raise ValueError(f"{value!r} is ambiguous; give both times their unit")
    if end is not None and (start or 0) >= end:
        raise ValueError(f"the span from {start or 0:.12g} s to {end:.12g} s is empty")
    return start or 0.0, end


def rank_list(value: str | int | Iterable[int]) -> tuple[int, ...]:
    """Return the ranks in a text such as 0,16-31, or in one or several numbers."""
    if not isinstance(value, str):
        numbers = value if isinstance(value, Iterable) else [value]
        value = ",".join(str(operator.index(number)) for number in numbers)
    return tuple(parse_ranks(value))


CORE_OPTIONS = (
    Option(
        "signature",
        "when ranks are alike (the finest level that gives a handful of clusters)",
        None,
        str.strip,
        metavar="LEVEL",
    ),
    Option(
        "focus",
        "analyse only inside a region, or between two times in seconds",
        None,
        region_or_span,
        metavar="REGION|START:END",
    ),
    Option("clusterer", "how classes become clusters", "behaviour", str.strip, metavar="NAME"),
    Option(
        "tolerance",
        "the fewest clusters whose useful-time error is at most this",
        None,
        per_cent,
        metavar="PERCENT",
    ),
    Option(
        "max_clusters", "never more than K; merges the nearest if it must", 64, positive_integer, metavar="K"
    ),
    Option(
        "select",
        "which ranks of each cluster to keep, e.g. medoid,extremes",
        ("medoid",),
        names,
        metavar="NAMES",
    ),
    Option("keep", "also keep these ranks, e.g. 0,16-31", (), rank_list, metavar="RANKS"),
    Option("write", "make only these outputs; clusters.json is always written", None, names, metavar="NAMES"),
    Option("collect", "also run these collectors", (), names, metavar="NAMES"),
    Option(
        "jobs",
        "worker processes (one per CPU that this process may use)",
        None,
        positive_integer,
        metavar="N",
    ),
    Option("engine", "where the work runs (chosen by itself)", choices=("serial", "processes", "mpi")),
    Option("force", "replace an earlier result", False),
    Option("resume", "go on from the ranks that an interrupted job finished", False),
    Option("scratch", "where scratch files go (beside the result)", None, Path, metavar="DIR"),
)

# These say how a job runs, not what comes of it.
EXECUTION_OPTIONS = frozenset({"jobs", "engine", "force", "resume", "scratch"})
RESERVED_NAMES = frozenset({"path", "input", "output", "disable", "plugins", "progress", "help", "version"})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def resolve_settings(options: Catalogue[Option], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return every option's value. A given None stands for the default."""
    settings = {option.name: option.default for option in options}
    for name, value in given.items():
        if value is not None:
            option = options[name]
            with blamed(options.origins[name], f"option {flag(name)}"):
                try:
                    settings[name] = _convert(option, value)
                except (ValueError, TypeError) as error:
                    raise UsageError(f"{flag(name)}: {error}") from None
    return settings


def configured(collector: Collector, settings: Settings) -> Collector:
    """Return the collector with its options bound, so that `start` takes no arguments."""
    options = {name: settings[name] for name in collector.options}
    return replace(collector, start=partial(collector.start, **options), options=())


def _convert(option: Option, value: Any) -> Any:
    if option.choices:
        choice = str(value).strip().lower()
        for known in option.choices:
            if known.lower() == choice:
                return known
        raise ValueError(f"unknown value {value!r}; the choices are: {', '.join(option.choices)}")
    if option.convert is Path:
        return typed_path(value)
    return option.convert(value) if option.convert else bool(value)
