"""The report and the CUBE file of a comparison."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust import __version__
from scorep_sigclust.comparison.headlines import signed_percent
from scorep_sigclust.comparison.pairs import LEAST_SHARE
from scorep_sigclust.comparison.pools import Pool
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
_PART_NAMES = {"mpi": "MPI, undivided", "io": "I/O", "devices": "waiting for GPUs"}


def run_rows(comparison: Comparison) -> list[list[str]]:
    """Return POP's table, with a column per group of repeats and a header."""
    groups = _by_size(comparison.groups) if comparison.sizes_differ else comparison.groups
    rows = [["run", *(shorten(group["name"], 28) for group in groups)]]
    if any(len(group["runs"]) > 1 for group in groups):
        rows.append(["repeats", *(str(len(group["runs"])) for group in groups)])
    rows.append(["ranks", *(f"{group['ranks']:,}" for group in groups)])
    if any(group["threads"] != 1 for group in groups):
        rows.append(["threads per rank", *(f"{group['threads']:.4g}" for group in groups)])
    if any(group["gpus"] for group in groups):
        rows.append(["GPUs", *(f"{group['gpus']:,}" for group in groups)])
    rows.append(["time", *map(_time, groups)])
    if not comparison.sizes_differ:
        rows += _changed_parts(groups)
        rows.append(["change", "", *map(_change, groups[1:])])
    for key in known_efficiencies(groups):
        shares = [group["efficiency"].get(key) for group in groups]
        rows.append([EFFICIENCIES[key], *("" if share is None else percent(share) for share in shares)])
    return rows


def _by_size(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(runs, key=lambda run: (run["gpus"], run["ranks"] * run["threads"], run["ranks"]))


def _time(group: dict[str, Any]) -> str:
    scatter = "" if group["deviation"] is None else f" (sd {seconds(group['deviation'])})"
    return seconds(group["seconds"]) + scatter


def _changed_parts(groups: list[dict[str, Any]]) -> Iterator[list[str]]:
    """Yield a row for each part of the breakdown in which the groups differ."""
    for part in groups[0]["breakdown"] or ():
        times = [group["breakdown"].get(part, 0.0) for group in groups]
        if max(times) - min(times) >= LEAST_SHARE * groups[0]["seconds"]:
            yield [f"  {_PART_NAMES.get(part, part)}", *map(seconds, times)]


def _change(group: dict[str, Any]) -> str:
    return "not known" if group["change"] is None else signed_percent(group["change"])


def render(comparison: Comparison, lineup: Lineup, scaling: Scaling | None) -> str:
    sections = {
        ("runs", "Runs and POP efficiencies"): _runs(comparison, lineup, scaling),
        ("time", "Time per call path"): _paths(comparison, lineup, scaling),
        ("roles", "Clusters by role"): _roles(comparison),
    }
    names = [group["name"] for group in comparison.groups]
    return page(
        title=shorten(f"{', '.join(names[1:])} against {names[0]}", 120),
        facts=[
            count(len(lineup.sides), "run"),
            f"{scaling.mode or 'strong or weak'} scaling" if scaling else str(lineup.sides[0].resources),
        ],
        findings=comparison.findings,
        sections=[Section.of(*titles, blocks, {}) for titles, blocks in sections.items()],
        warnings=comparison.warnings,
        summary_name=SUMMARY_NAME,
    )


def _runs(comparison: Comparison, lineup: Lineup, scaling: Scaling | None) -> Iterator[Block]:
    for group in comparison.groups[1:] if not scaling else ():
        yield KeyFigure(_change(group), f"time of {group['name']}")
    if scaling and (share := scaling.efficiencies(scaling.last, scaling.last)["global"]) is not None:
        yield KeyFigure(percent(share), f"global efficiency at {scaling.size_name(scaling.last)}")
    yield from (Paragraph(f"{label}: {text}.") for label, text in comparison.headlines.items())
    header, *rows = run_rows(comparison)
    yield Listing(header, rows)
    windows = [one.window for one in (scaling.pools if scaling else lineup.sides)]
    yield _chart("Time of the window", "", windows, lineup, scaling)
    if scaling and scaling.mode:
        for key in ("global", "computation_scalability"):
            shares = {pool: scaling.efficiencies(pool, pool)[key] for pool in scaling.pools}
            bars = [Bar(scaling.size_name(pool), own, percent(own)) for pool, own in shares.items() if own]
            if bars:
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
            note = f"Its time goes as P^{exponent:.2f}. "
        if scaling and scaling.mode:
            note += f"The largest run loses {seconds(max(scaling.lost[path], 0))} in it."
        yield _chart(tree.path(path), note, times[:, path].tolist(), lineup, scaling)


def _chart(
    title: str | list[str], note: str, times: list[float], lineup: Lineup, scaling: Scaling | None
) -> BarChart:
    bars: list[Bar] = []
    for number, time in enumerate(times):
        if scaling:
            pool = scaling.pools[number]
            label = scaling.size_name(pool)
            remark = f"ideal {seconds(times[0] * scaling.ideal(pool))}" if scaling.mode else ""
        else:
            label = shorten(lineup.sides[number].name, 18)
            remark = f"{time / times[0]:.2f}x" if times[0] else ""
        bars.append(Bar(label, time, seconds(time), remark if bars else ""))
    return BarChart(title, bars, note)


def _roles(comparison: Comparison) -> Iterator[Block]:
    runs = _by_size(comparison.runs)

    def cell(role: dict[str, Any]) -> str:
        useful, mpi = seconds(role["useful_seconds"]), seconds(role["mpi_seconds"])
        return f"{count(role['size'], 'rank')}: {useful} + {mpi}"

    cells = [{role["role"]: cell(role) for role in run["roles"]} for run in runs]
    roles = list(dict.fromkeys(role for own in cells for role in own))
    more = f" {SUMMARY_NAME} has {len(roles) - MOST_ROLES:,} more roles." * (len(roles) > MOST_ROLES)
    yield Paragraph(f"Useful time + MPI time of the mean rank in each role.{more}", soft=True)
    rows = [[role, *(own.get(role, "") for own in cells)] for role in roles[:MOST_ROLES]]
    yield Listing(["role", *(run["name"] for run in runs)], rows)


def write_differences(path: Path, lineup: Lineup, base: Pool) -> None:
    """A location is a role, with its part in the mean rank, so that the sums compare at any scale."""
    document, values = cube.Document([], *cube_tree(lineup.tree)), {}
    document.attributes = {"Creator": f"scorep-sigclust {__version__}", "CUBE_CT_AGGR": "SUM"}
    for number, side in enumerate(lineup.sides):
        values[f"time_{number}"] = side.seconds / side.ranks
        about = "Time of the mean rank in the window. Each role shows its part of that mean."
        document.metrics.append(
            cube.Metric(f"time_{number}", f"Time of {side.name}", unit="sec", description=about)
        )
    base_times = base.average("seconds") / base.resources.ranks
    for number, side in enumerate(lineup.sides[1:], 1):
        values[f"difference_{number}"] = values[f"time_{number}"] - base_times
        document.metrics.append(
            cube.Metric(f"difference_{number}", f"{side.name} minus {base.name}", unit="sec")
        )
    document.system_nodes = [cube.SystemNode("roles", "machine"), cube.SystemNode("all ranks", parent=0)]
    document.groups = [cube.LocationGroup(role, number, 1) for number, role in enumerate(lineup.groups)]
    document.locations = [cube.Location(role, 0, number) for number, role in enumerate(lineup.groups)]
    write_cube(path, document, values)
