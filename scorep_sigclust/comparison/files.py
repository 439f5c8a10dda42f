"""The report and the CUBE file of a comparison."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust import __version__
from scorep_sigclust.comparison.result import SUMMARY_NAME, Comparison
from scorep_sigclust.comparison.scaling import Scaling
from scorep_sigclust.comparison.sides import Lineup
from scorep_sigclust.comparison.tables import EFFICIENCIES, known_efficiencies
from scorep_sigclust.formats.cube import document as cube
from scorep_sigclust.formats.cube.writer import write_cube
from scorep_sigclust.model.blocks import Bar, BarChart, Block, KeyFigure, Listing, Paragraph
from scorep_sigclust.outputs.cube.common import cube_tree
from scorep_sigclust.outputs.report.page import Section, page
from scorep_sigclust.text import count, percent, seconds, shorten

MOST_CHARTS, MOST_ROLES = 12, 16


def run_rows(comparison: Comparison) -> list[list[str]]:
    """POP's table, with a column per run and a header."""
    runs = sorted(comparison.runs, key=lambda run: run["ranks"])
    rows = [
        ["run", *(shorten(run["name"], 28) for run in runs)],
        ["ranks", *(f"{run['ranks']:,}" for run in runs)],
    ]
    rows.append(["time", *(seconds(run["seconds"]) for run in runs)])
    if not comparison.scaling:
        rows.append(["change", "", *(_change(run) for run in runs[1:])])
    for key in known_efficiencies(runs):
        shares = [run["efficiency"].get(key) for run in runs]
        rows.append([EFFICIENCIES[key], *("" if share is None else percent(share) for share in shares)])
    return rows


def _change(run: dict[str, Any]) -> str:
    return "not known" if run["change"] is None else f"{round(run['change'], 3) + 0:+.1%}"


def render(comparison: Comparison, lineup: Lineup, scaling: Scaling | None) -> str:
    sections = {
        ("runs", "Runs and POP efficiencies"): _runs(comparison, lineup, scaling),
        ("time", "Time per call path"): _paths(comparison, lineup, scaling),
        ("roles", "Clusters by role"): _roles(comparison),
    }
    names = [side.name for side in lineup.sides]
    return page(
        title=shorten(f"{', '.join(names[1:])} against {names[0]}", 120),
        facts=[
            count(len(names), "run"),
            f"{scaling.mode} scaling" if scaling else count(lineup.sides[0].ranks, "rank"),
        ],
        doubts=[],
        findings=comparison.findings,
        sections=[Section.of(*titles, blocks, {}) for titles, blocks in sections.items()],
        warnings=comparison.warnings,
        summary_name=SUMMARY_NAME,
    )


def _runs(comparison: Comparison, lineup: Lineup, scaling: Scaling | None) -> Iterator[Block]:
    sides = scaling.sides if scaling else lineup.sides
    for run in comparison.runs[1:] if not scaling else ():
        yield KeyFigure(_change(run), f"time of {run['name']}")
    if scaling and (share := scaling.efficiencies(scaling.last)["global"]) is not None:
        yield KeyFigure(percent(share), f"global efficiency at {count(scaling.last.ranks, 'rank')}")
    yield from (Paragraph(f"{label}: {text}.") for label, text in comparison.headlines.items())
    header, *rows = run_rows(comparison)
    yield Listing(header, rows)
    yield _chart("Time of the window", "", [side.window for side in sides], lineup, scaling)
    if scaling:
        for key in known_efficiencies(comparison.runs)[:2]:
            shares = [(side.ranks, scaling.efficiencies(side).get(key)) for side in sides]
            bars = [Bar(count(ranks, "rank"), share, percent(share)) for ranks, share in shares if share]
            yield BarChart(EFFICIENCIES[key].capitalize(), bars)


def _paths(comparison: Comparison, lineup: Lineup, scaling: Scaling | None) -> Iterator[Block]:
    tree = lineup.tree
    times = scaling.times if scaling else np.array([side.mean for side in lineup.sides])
    named = [finding["path"] for finding in comparison.findings]
    costliest = np.argsort(-times.max(axis=0), kind="stable").tolist()
    shown = [path for path in costliest if times[:, path].max() >= 0.001 * times.max() > 0]
    shown.sort(key=lambda path: named.index(own) if (own := tree.path(path)) in named else len(named))
    whose = "the slowest rank for computation, and of the mean rank for MPI" if scaling else "the mean rank"
    yield Paragraph(f"Exclusive time of {whose}. Call paths with a finding come first.", soft=True)
    for path in shown[:MOST_CHARTS]:
        note = ""
        if scaling and not math.isnan(exponent := scaling.exponents[path]):
            note = f"As P^{exponent:.2f}; {seconds(max(scaling.lost[path], 0))} lost in the largest run."
        yield _chart(tree.path(path), note, times[:, path].tolist(), lineup, scaling)


def _chart(
    title: str | list[str], note: str, times: list[float], lineup: Lineup, scaling: Scaling | None
) -> BarChart:
    bars: list[Bar] = []
    for side, time in zip(scaling.sides if scaling else lineup.sides, times, strict=True):
        if scaling:
            label, remark = count(side.ranks, "rank"), f"ideal {seconds(times[0] * scaling.ideal(side))}"
        else:
            label, remark = shorten(side.name, 18), f"{time / times[0]:.2f}x" if times[0] else ""
        bars.append(Bar(label, time, seconds(time), remark if bars else ""))
    return BarChart(title, bars, note)


def _roles(comparison: Comparison) -> Iterator[Block]:
    runs = sorted(comparison.runs, key=lambda run: run["ranks"])

    def cell(role: dict[str, Any]) -> str:
        useful, mpi = seconds(role["useful_seconds"]), seconds(role["mpi_seconds"])
        return f"{count(role['size'], 'rank')}: {useful} + {mpi}"

    cells = [{role["role"]: cell(role) for role in run["roles"]} for run in runs]
    roles = list(dict.fromkeys(role for own in cells for role in own))
    more = f" {SUMMARY_NAME} has {len(roles) - MOST_ROLES:,} more roles." * (len(roles) > MOST_ROLES)
    yield Paragraph(f"Useful time + MPI time of the mean rank in each role.{more}", soft=True)
    rows = [[role, *(own.get(role, "") for own in cells)] for role in roles[:MOST_ROLES]]
    yield Listing(["role", *(run["name"] for run in runs)], rows)


def write_differences(path: Path, lineup: Lineup) -> None:
    """A location is a role, with its part in the mean rank, so that the sums compare at any scale."""
    document, values, base = cube.Document([], *cube_tree(lineup.tree)), {}, lineup.sides[0]
    document.attributes = {"Creator": f"scorep-sigclust {__version__}", "CUBE_CT_AGGR": "SUM"}
    for number, side in enumerate(lineup.sides):
        values[f"time_{number}"] = side.seconds / side.ranks
        about = "Time of the mean rank in the window. Each role shows its part of that mean."
        document.metrics.append(
            cube.Metric(f"time_{number}", f"Time of {side.name}", unit="sec", description=about)
        )
    for number, side in enumerate(lineup.sides[1:], 1):
        values[f"difference_{number}"] = values[f"time_{number}"] - values["time_0"]
        document.metrics.append(
            cube.Metric(f"difference_{number}", f"{side.name} minus {base.name}", unit="sec")
        )
    document.system_nodes = [cube.SystemNode("roles", "machine"), cube.SystemNode("all ranks", parent=0)]
    document.groups = [cube.LocationGroup(role, number, 1) for number, role in enumerate(lineup.groups)]
    document.locations = [cube.Location(role, 0, number) for number, role in enumerate(lineup.groups)]
    write_cube(path, document, values)
