"""Lay out the table of runs that the terminal and the report begin with."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from scorep_sigclust.comparison import thresholds
from scorep_sigclust.comparison.headlines import signed_percent
from scorep_sigclust.comparison.result import Comparison
from scorep_sigclust.comparison.tables import EFFICIENCIES, known_efficiencies
from scorep_sigclust.text import percent, seconds, shorten

_LONGEST_NAME = 28
_PART_NAMES = {"mpi": "MPI, undivided", "io": "I/O", "devices": "waiting for GPUs"}


def run_rows(comparison: Comparison) -> list[list[str]]:
    """Return POP's table, with a header and a column per group of repeats."""
    groups = by_size(comparison.groups) if comparison.sizes_differ else comparison.groups
    rows = [["run", *(shorten(group["name"], _LONGEST_NAME) for group in groups)]]
    if any(len(group["runs"]) > 1 for group in groups):
        rows.append(["repeats", *(str(len(group["runs"])) for group in groups)])
    rows.append(["ranks", *(f"{group['ranks']:,}" for group in groups)])
    if any(group["threads"] != 1 for group in groups):
        rows.append(["threads per rank", *(f"{group['threads']:.4g}" for group in groups)])
    if any(group["gpus"] for group in groups):
        rows.append(["GPUs", *(f"{group['gpus']:,}" for group in groups)])
    rows.append(["time", *map(_format_time, groups)])
    if not comparison.sizes_differ:
        rows += _changed_parts(groups)
        rows.append(["change", "", *map(format_change, groups[1:])])
    for key in known_efficiencies(groups):
        rows.append([EFFICIENCIES[key], *(_format_efficiency(group, key) for group in groups)])
    return rows


def by_size(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Sort the entries of runs or groups by their GPUs, then their cores, and then their ranks."""
    return sorted(
        entries, key=lambda entry: (entry["gpus"], entry["ranks"] * entry["threads"], entry["ranks"])
    )


def format_change(group: dict[str, Any]) -> str:
    """Format a group's change in run time."""
    return "not known" if group["change"] is None else signed_percent(group["change"])


def _format_time(group: dict[str, Any]) -> str:
    scatter = "" if group["deviation"] is None else f" (sd {seconds(group['deviation'])})"
    return seconds(group["seconds"]) + scatter


def _format_efficiency(group: dict[str, Any], key: str) -> str:
    share = group["efficiency"].get(key)
    return "" if share is None else percent(share)


def _changed_parts(groups: list[dict[str, Any]]) -> Iterator[list[str]]:
    """Yield a row for each part of the breakdown in which the groups differ."""
    for part in groups[0]["breakdown"] or ():
        times = [group["breakdown"].get(part, 0.0) for group in groups]
        if max(times) - min(times) >= thresholds.LEAST_SHARE * groups[0]["seconds"]:
            yield [f"  {_PART_NAMES.get(part, part)}", *map(seconds, times)]
