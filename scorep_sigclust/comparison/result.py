"""What a comparison gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.model.table import Table
from scorep_sigclust.text import count, shorten

FORMAT, SUMMARY_NAME, REPORT_NAME, CUBE_NAME = 1, "comparison.json", "report.html", "comparison.cubex"


def check_gate(focus: Focus | None) -> None:
    if focus and focus.end is not None:
        raise UsageError(
            f"no run can be slower: the span from {focus} is equally long in every run; "
            "leave out its end, or name a region"
        )


@dataclass(eq=False, repr=False)
class Comparison:
    runs: list[dict[str, Any]]  # in the order given
    scaling: str | None  # "strong" or "weak"; None if the numbers of ranks are equal
    findings: list[dict[str, Any]]  # largest first
    headlines: dict[str, str]
    tables: dict[str, Table]
    warnings: list[str] = field(default_factory=list)
    output: Path | None = None
    focus: Focus | None = None

    def __repr__(self) -> str:
        names = shorten(", ".join(run["name"] for run in self.runs), 80)
        return f"<Comparison of {names}: {count(len(self.findings), 'finding')}>"

    def slower_than(self, percent: float) -> list[dict[str, Any]]:
        """The runs whose window is more than this much longer than the first one's, or may be.

        That is not known where either was cut off.
        """
        check_gate(self.focus)
        return [run for run in self.runs if run["change"] is None or run["change"] > percent / 100 + 1e-12]

    def summary(self) -> dict[str, Any]:
        """The content of comparison.json."""
        return {
            "format": FORMAT,
            "scaling": self.scaling,
            "runs": self.runs,
            "findings": self.findings,
            "warnings": self.warnings,
            "files": [CUBE_NAME, REPORT_NAME],
        }
