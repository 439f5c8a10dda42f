"""The one screen that the main job ends with. It follows the order of a reader's questions."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from scorep_sigclust.model.breakdown import Breakdown
from scorep_sigclust.model.names import written_name
from scorep_sigclust.model.result import Cluster, Result
from scorep_sigclust.text import (
    byte_size,
    count,
    format_ranks,
    name_ranks,
    percent,
    printable,
    shorten,
    source_line,
    wrapped_table,
)

Row = tuple[str, str]  # a label and its text

MOST_CLUSTERS, MOST_FINDINGS = 16, 5
WIDEST_SCREEN, RANKS_WIDTH, LONGEST_REASON, LABEL_WIDTH = 120, 24, 300, 10
NOTABLE_OVERHEAD = 0.05  # of the window

# The labels of the lines that answer each question. Other plugins' lines follow those on time.
SOUNDNESS = ("Muted", "Estimate", "Coverage", "Filter")
RANKS = ("Accuracy", "Detail")
TIME = ("Focus", "Start-up", "Breakdown", "Hot spots", "Waits", "Cause", "Efficiency", "Iterations")
ADVICE = ("Tuning", "What if", "Limit then")


def screen(result: Result) -> Iterator[str]:
    width = min(shutil.get_terminal_size((WIDEST_SCREEN, 0)).columns, WIDEST_SCREEN)

    def lines(*labels: str) -> list[Row]:
        return [(label, result.headlines[label]) for label in labels if label in result.headlines]

    def laid_out(rows: list[Row]) -> list[str]:
        return wrapped_table([(label.ljust(LABEL_WIDTH), text) for label, text in rows], width)

    yield _title(result)

    doubts = [*_faults(result), *lines(*SOUNDNESS), *_warnings(result)]
    yield _heading("Is the measurement sound?", "" if doubts else "No fault was found.")
    yield from laid_out(doubts)

    yield _heading("Which kinds of rank are there?")
    yield from _clusters(result.clusters, width)
    yield from laid_out(lines(*RANKS))

    others = [label for label in result.headlines if label not in (*SOUNDNESS, *RANKS, *TIME, *ADVICE)]
    if time := lines(*TIME, *others):
        yield _heading("Where does the time go?")
        yield from laid_out(time)

    yield _heading("What should I fix?", "" if result.findings else "Nothing stands out.")
    yield from laid_out([*_findings(result), *lines(*ADVICE)])

    if result.output:
        yield _heading("Where are the details?")
        yield from laid_out(list(_sizes(result, result.output)))
        for label, command in _viewers(result.files, result.output):  # unwrapped, so that they can be copied
            yield f"{label:{LABEL_WIDTH}}  {printable(command)}"


def _heading(question: str, answer: str = "") -> str:
    return f"== {question} {answer}".rstrip()


def _title(result: Result) -> str:
    run = result.run
    events = f", {run.events:,} events" if run.kind == "trace" else ""
    level = f" by signature {result.signature}" if result.settings["signature"] else ""
    return (
        f"{count(run.rank_count, 'rank')}{events}: {count(len(result.clusters), 'cluster')}{level}, "
        f"{count(len(result.kept), 'rank')} kept"
    )


def _faults(result: Result) -> Iterator[Row]:
    if damaged := sorted(result.run.damaged):
        yield "Damaged", f"{name_ranks(damaged, 60)}, read only up to the damage"
    breakdown = result.products.find(Breakdown)
    if breakdown and (share := breakdown.share("measurement")) >= NOTABLE_OVERHEAD:
        yield "Distorted", f"the measurement itself takes about {percent(share)} of the mean rank's time"


def _warnings(result: Result) -> Iterator[Row]:
    if result.warnings:
        yield "Warnings", f"{len(result.warnings):,}, shown above"


def _clusters(clusters: list[Cluster], width: int) -> Iterator[str]:
    ranks_width = RANKS_WIDTH if width >= 100 else RANKS_WIDTH // 2
    rows = [["cluster", "size", "ranks", "representative", "reason"]]
    for cluster in clusters[:MOST_CLUSTERS]:
        rows.append(
            [
                f"{cluster.id}{'' if cluster.exact else ' (inexact)'}",
                str(len(cluster.ranks)),
                format_ranks(cluster.ranks.tolist(), ranks_width),
                str(cluster.representative),
                shorten(cluster.reason, LONGEST_REASON),
            ]
        )
    yield from wrapped_table(rows, width)
    if rest := clusters[MOST_CLUSTERS:]:
        ranks = count(sum(len(cluster.ranks) for cluster in rest), "rank")
        yield f"... and {len(rest)} more with {ranks}, in clusters.json"


def _findings(result: Result) -> Iterator[Row]:
    for finding in result.findings[:MOST_FINDINGS]:
        yield "Finding", f"{finding['text']}{_sources(finding)}"
    if len(result.findings) > MOST_FINDINGS:
        yield "", f"... and {len(result.findings) - MOST_FINDINGS} more, in clusters.json"


def _sources(finding: Mapping[str, Any]) -> str:
    """Point to the functions that the text names, unless their names have the line already."""
    others = finding.get("together_with")
    text = str(finding["text"])
    places = []
    for cause in [finding, *(others if isinstance(others, list) else [])]:
        match cause:
            case {"source": {"file": str(file), "line": int(line)}, "path": [*_, str(function)]}:
                place = source_line(file, line)
                if written_name(function) in text and place not in text:
                    places.append(place)
    return f" See {' and '.join(dict.fromkeys(places))}." if places else ""


def _sizes(result: Result, output: Path) -> Iterator[Row]:
    sizes = {name: _disk_bytes(output / name) for name in result.files}
    text = f"{byte_size(result.run.size)} before, {byte_size(sum(sizes.values()))} after"
    if trace := sum(sizes.get(name, 0) for name in ("traces", "traces.def", "traces.otf2")):
        text += f"; the reduced trace is {byte_size(trace)} ({trace / result.run.size:.1%})"
    yield "Size", text


def _disk_bytes(path: Path) -> int:
    return sum(map(_disk_bytes, path.iterdir())) if path.is_dir() else path.stat().st_size


def _viewers(files: list[str], output: Path) -> Iterator[Row]:
    cube = "clusters.cubex" if "clusters.cubex" in files else "profile.cubex"
    viewers = {"report.html": "xdg-open", cube: "cube", "traces.otf2": "vite"}
    viewers["timeline.pftrace"] = "in https://ui.perfetto.dev:"
    commands = [
        f"{viewer} {shlex.quote(str(output / name))}" for name, viewer in viewers.items() if name in files
    ]
    for place, command in enumerate(commands or [f"less {shlex.quote(str(output / 'clusters.json'))}"]):
        yield "" if place else "Open", command
