"""The result of a comparison, and the gate of --fail-above."""

from __future__ import annotations

from dataclasses import field
from pathlib import Path
from typing import Any

from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.model.table import Table
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import count, shorten

FORMAT = 1
SUMMARY_NAME = "comparison.json"
REPORT_NAME = "report.html"
CUBE_NAME = "comparison.cubex"
_ROUNDING = 1e-12
_LONGEST_REPR = 80


def check_gate(focus: Focus | None) -> None:
    """Refuse a gate that could never fail."""
    if focus and focus.end is not None:
        raise UsageError(
            f"no run can be slower: the span from {focus} is equally long in every run; "
            "leave out its end, or name a region"
        )


@dataclass(eq=False, repr=False)
class Comparison:
    """What `compare` returns. Its entries and tables are described in the manual."""

    runs: list[dict[str, Any]]  # in the order given
    scaling: str | None  # "strong" or "weak"; None if the sizes are equal, or if it cannot be told
    findings: list[dict[str, Any]]
    headlines: dict[str, str]
    tables: dict[str, Table]
    warnings: list[str] = field(default_factory=list)
    output: Path | None = None
    focus: Focus | None = None
    groups: list[dict[str, Any]] = field(default_factory=list)  # of repeats; the base comes first
    sizes_differ: bool = False

    def __repr__(self) -> str:
        names = shorten(", ".join(run["name"] for run in self.runs), _LONGEST_REPR)
        return f"<Comparison of {names}: {count(len(self.findings), 'finding')}>"

    def slower_than(self, percent: float) -> list[dict[str, Any]]:
        """Return the runs of the groups that fail the gate."""
        failed = {group["name"] for group in self.slower_groups(percent)}
        return [run for run in self.runs if run["group"] in failed]

    def slower_groups(self, percent: float) -> list[dict[str, Any]]:
        """Return the groups whose window is more than this much longer than that of the base, or may be.

        That is not known where a run was cut off. Among repeats, it must also stand out from the scatter.
        """
        check_gate(self.focus)

        def fails(group: dict[str, Any]) -> bool:
            if group["change"] is None:
                return True
            is_clear = group["interval"] is None or group["interval"][0] > 0
            return bool(is_clear and group["change"] > percent / 100 + _ROUNDING)

        return list(filter(fails, self.groups))

    def summary(self) -> dict[str, Any]:
        """Return the content of comparison.json."""
        return {
            "format": FORMAT,
            "scaling": self.scaling,
            "runs": self.runs,
            "groups": self.groups,
            "findings": self.findings,
            "warnings": self.warnings,
            "files": [CUBE_NAME, REPORT_NAME],
        }
