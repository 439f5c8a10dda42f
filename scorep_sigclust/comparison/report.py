"""Render the HTML report of a comparison."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from scorep_sigclust.comparison.alignment import Alignment
from scorep_sigclust.comparison.result import SUMMARY_NAME, Comparison
from scorep_sigclust.comparison.run_table import by_size, format_change, run_rows
from scorep_sigclust.comparison.scaling import Scaling
from scorep_sigclust.comparison.tables import EFFICIENCIES
from scorep_sigclust.model.arrays import Floats
from scorep_sigclust.model.blocks import Bar, BarChart, Block, KeyFigure, Listing, Paragraph
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.outputs.report.page import Section, page
from scorep_sigclust.text import count, percent, seconds, shorten

_MOST_CHARTS = 12
_MOST_ROLES = 16
_LONGEST_TITLE = 120
_LONGEST_LABEL = 18
_LEAST_CHARTED = 0.001  # of the costliest call path


def render(comparison: Comparison, alignment: Alignment, scaling: Scaling | None) -> str:
    """Return the whole page."""
    if scaling:
        kind = f"{scaling.mode or 'strong or weak'} scaling"
        runs = _scaling_runs(comparison, scaling)
        paths = _scaling_paths(comparison, scaling)
    else:
        kind = str(alignment.runs[0].resources)
        runs = _changed_runs(comparison, alignment)
        paths = _changed_paths(comparison, alignment)
    base, *others = [group["name"] for group in comparison.groups]
    return page(
        title=shorten(f"{', '.join(others)} against {base}", _LONGEST_TITLE),
        facts=[count(len(alignment.runs), "run"), kind],
        findings=comparison.findings,
        sections=[
            Section.of("runs", "Runs and POP efficiencies", runs, {}),
            Section.of("time", "Time per call path", paths, {}),
            Section.of("roles", "Clusters by role", _roles(comparison), {}),
        ],
        warnings=comparison.warnings,
        summary_name=SUMMARY_NAME,
    )


def _changed_runs(comparison: Comparison, alignment: Alignment) -> Iterator[Block]:
    for group in comparison.groups[1:]:
        yield KeyFigure(format_change(group), f"time of {group['name']}")
    yield from _overview(comparison)
    yield BarChart("Time of the window", _bars_by_run(alignment, [run.window for run in alignment.runs]))


def _changed_paths(comparison: Comparison, alignment: Alignment) -> Iterator[Block]:
    times = np.array([run.mean for run in alignment.runs])
    yield _paths_note("the mean rank")
    for path in _charted_paths(comparison, alignment.tree, times):
        yield BarChart(alignment.tree.path(path), _bars_by_run(alignment, times[:, path].tolist()))


def _bars_by_run(alignment: Alignment, times: list[float]) -> list[Bar]:
    bars: list[Bar] = []
    for run, time in zip(alignment.runs, times, strict=True):
        remark = f"{time / times[0]:.2f}x" if bars and times[0] else ""
        bars.append(Bar(shorten(run.name, _LONGEST_LABEL), time, seconds(time), remark))
    return bars


def _scaling_runs(comparison: Comparison, scaling: Scaling) -> Iterator[Block]:
    overall = scaling.efficiencies(scaling.largest, scaling.largest)["global"]
    if overall is not None:
        yield KeyFigure(percent(overall), f"global efficiency at {scaling.size_name(scaling.largest)}")
    yield from _overview(comparison)
    yield BarChart("Time of the window", _bars_by_size(scaling, [group.window for group in scaling.groups]))
    for key in ("global", "computation_scalability"):
        bars = []
        for group in scaling.groups:
            share = scaling.efficiencies(group, group)[key]
            if share:
                bars.append(Bar(scaling.size_name(group), share, percent(share)))
        if bars:
            yield BarChart(EFFICIENCIES[key].capitalize(), bars)


def _scaling_paths(comparison: Comparison, scaling: Scaling) -> Iterator[Block]:
    yield _paths_note("the slowest rank for computation, and of the mean rank for MPI")
    for path in _charted_paths(comparison, scaling.tree, scaling.times):
        note = ""
        if not math.isnan(scaling.exponents[path]):
            note += f"Its time goes as P^{scaling.exponents[path]:.2f}. "
        if scaling.mode:
            note += f"The largest run loses {seconds(max(scaling.lost[path], 0))} in it."
        yield BarChart(scaling.tree.path(path), _bars_by_size(scaling, scaling.times[:, path].tolist()), note)


def _bars_by_size(scaling: Scaling, times: list[float]) -> list[Bar]:
    bars: list[Bar] = []
    for group, time in zip(scaling.groups, times, strict=True):
        remark = f"ideal {seconds(times[0] * scaling.ideal(group))}" if bars and scaling.mode else ""
        bars.append(Bar(scaling.size_name(group), time, seconds(time), remark))
    return bars


def _overview(comparison: Comparison) -> Iterator[Block]:
    for label, text in comparison.headlines.items():
        yield Paragraph(f"{label}: {text}.")
    header, *rows = run_rows(comparison)
    yield Listing(header, rows)


def _paths_note(whose: str) -> Block:
    return Paragraph(f"Exclusive time of {whose}. Call paths with a finding come first.", soft=True)


def _charted_paths(comparison: Comparison, tree: CallTree, times: Floats) -> list[int]:
    """Return the paths that get a chart: those with a finding, and then the costliest."""
    named = [finding["path"] for finding in comparison.findings]

    def place_of_finding(path: int) -> int:
        names = tree.path(path)
        return named.index(names) if names in named else len(named)

    peaks = times.max(axis=0)
    costliest = np.argsort(-peaks, kind="stable")
    is_visible = (peaks > 0) & (peaks >= _LEAST_CHARTED * peaks.max())
    return sorted(costliest[is_visible[costliest]].tolist(), key=place_of_finding)[:_MOST_CHARTS]


def _roles(comparison: Comparison) -> Iterator[Block]:
    runs = by_size(comparison.runs)
    cells_by_role: dict[str, list[str]] = {}
    for column, run in enumerate(runs):
        for role in run["roles"]:
            cells = cells_by_role.setdefault(role["role"], [""] * len(runs))
            cells[column] = _format_role(role)
    rows = [[role, *cells] for role, cells in cells_by_role.items()]
    note = "Useful time + MPI time of the mean rank in each role."
    if len(rows) > _MOST_ROLES:
        note += f" {SUMMARY_NAME} has {len(rows) - _MOST_ROLES:,} more roles."
    yield Paragraph(note, soft=True)
    yield Listing(["role", *(run["name"] for run in runs)], rows[:_MOST_ROLES])


def _format_role(role: dict[str, Any]) -> str:
    return (
        f"{count(role['size'], 'rank')}: {seconds(role['useful_seconds'])} + {seconds(role['mpi_seconds'])}"
    )
