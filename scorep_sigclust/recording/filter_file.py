"""Finds the Score-P filter that a run had, and writes rules that match one name and nothing else."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from scorep_sigclust.records import dataclass

FILTER_NAME = "scorep.filter"  # in a result and a plan, as in Score-P's experiment directory

_BLOCK_WORD = re.compile(r"(?<!\S)SCOREP_(FILE|REGION)_NAMES_(BEGIN|END)(?!\S)")
_KEYWORD = re.compile(rf"{_BLOCK_WORD.pattern}|EXCLUDE|INCLUDE|MANGLED|DEMANGLED")
_COMMENT = re.compile(r"(?<!\\)#.*")
_SETTING = re.compile(r"^SCOREP_FILTERING_FILE='(.+)'$", re.MULTILINE)


@dataclass(frozen=True)
class UsedFilter:
    """The filter with which a run was recorded."""

    name: str  # as the run's SCOREP_FILTERING_FILE gave it
    text: str | None  # None if the file is not to be found


def read_text(path: Path) -> str:
    return path.read_text("utf-8", "surrogateescape")


def write_text(path: Path, text: str) -> None:
    path.write_text(text, "utf-8", "surrogateescape")


def used_filter(experiment: Path) -> UsedFilter | None:
    """Return the filter of the run in this directory, or None if it had none, as far as the directory says.

    Score-P copies the filter there. Old versions only name it in scorep.cfg.
    """
    setting = _SETTING.search(_text_or_nothing(experiment / "scorep.cfg"))
    places = [experiment / FILTER_NAME]
    if setting:
        places.append(experiment.absolute().parent / setting[1])
    for place in places:
        text = _text_or_nothing(place)
        if _BLOCK_WORD.match(_COMMENT.sub("", text).lstrip()):
            return UsedFilter(setting[1] if setting else FILTER_NAME, text)
    is_empty_copy = places[0].is_file()
    return UsedFilter(setting[1], None) if setting and not is_empty_copy else None


def _text_or_nothing(path: Path) -> str:
    try:
        return read_text(path) if path.is_file() else ""
    except OSError:
        return ""


def can_be_named(name: str) -> bool:
    """Return whether a rule can hold the name. A filter has no way to write a line break."""
    return bool(name) and not re.search(r"[\0\n\r]", name)


def literal_pattern(name: str) -> str:
    """Return the shell pattern, as Score-P's parser wants it, that matches only this name."""
    parts = [_literal(character) for character in name]
    if parts[-1].startswith("\\"):  # an editor that strips a final space would break the line
        parts[-1] = f"[{parts[-1]}]"
    if _KEYWORD.fullmatch(name):
        parts[0] = f"[{parts[0]}]"
    return "".join(parts)


def _literal(character: str) -> str:
    if character in "*?[":
        return f"[{character}]"
    if character == "\\":  # in brackets, or the parser would take it to protect a following space
        return r"[\\]"
    return f"\\{character}" if character in " \t#" else character


def extended_filter(earlier: str, names: Iterable[str], mangled_names: Iterable[str]) -> str:
    """Return a filter with the earlier rules, followed by rules that exclude these names. Later rules win."""
    lines = []
    if earlier:
        lines += ["# The filter that the run already had.", earlier.rstrip("\n")]
        words = _BLOCK_WORD.findall(_COMMENT.sub("", earlier))
        if words and words[-1][1] == "BEGIN":  # Score-P lets the last block end with the file
            lines.append(f"SCOREP_{words[-1][0]}_NAMES_END")
        lines.append("")
    lines.append("# Written by scorep-sigclust: short and frequent functions, the most visited first.")
    lines.append("SCOREP_REGION_NAMES_BEGIN")
    lines += [f"  EXCLUDE {literal_pattern(name)}" for name in names]
    lines += [f"  EXCLUDE MANGLED {literal_pattern(name)}" for name in mangled_names]
    lines.append("SCOREP_REGION_NAMES_END")
    return "\n".join(lines) + "\n"
