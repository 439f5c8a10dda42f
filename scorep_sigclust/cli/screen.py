"""The one screen that the main job ends with. It follows the order of a reader's questions."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from scorep_sigclust.model.breakdown import Breakdown
from scorep_sigclust.model.findings import ADVICE, NOT_JUDGED, causes_of
from scorep_sigclust.model.functions import has_no_functions
from scorep_sigclust.model.names import written_name
from scorep_sigclust.model.result import Cluster, Result
from scorep_sigclust.text import (
    byte_size,
    count,
    format_ranks,
    name_ranks,
    percent,
    printable,
    screen_width,
    shorten,
    source_line,
    wrapped_table,
)

Row = tuple[str, str]  # a label and its text

MOST_CLUSTERS = 16
MOST_FINDINGS = 5
NOTABLE_OVERHEAD = 0.05  # of the window; chosen

# Widths in characters.
NARROW_SCREEN = 100  # below this, lists of ranks get half their width
RANKS_WIDTH = 24
LONGEST_REASON = 300
LABEL_WIDTH = 10

# The labels of the lines that answer each question. Other plugins' lines follow those on time.
SOUNDNESS = ("Muted", "Estimate", "Coverage", "Overhead", "Filter")
RANKS = ("Accuracy", "Detail")
TIME = ("Focus", "Start-up", "Breakdown", "Hot spots", "Waits", "Cause", "Efficiency", "Iterations")


def screen(result: Result) -> Iterator[str]:
    """Yield the lines of the screen."""
    width = screen_width()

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
    time = lines(*TIME, *others)
    if time:
        yield _heading("Where does the time go?")
        yield from laid_out(time)

    is_all_well = not result.findings and NOT_JUDGED not in result.headlines
    yield _heading("What should I fix?", "Nothing stands out." if is_all_well else "")
    yield from laid_out([*_findings(result), *lines(*ADVICE)])

    if result.output:
        yield _heading("Where are the details?")
        yield from laid_out(list(_sizes(result, result.output)))
        for label, command in _viewers(result.files, result.output):  # unwrapped, so that they can be copied
            yield f"{label:{LABEL_WIDTH}}  {printable(command)}"


def _heading(question: str, answer: str = "") -> str:
    return f"== {question} {answer}".rstrip()


def _title(result: Result) -> str:
    """Return the first line, with the numbers of ranks, events, clusters and kept ranks."""
    run = result.run
    events = f", {run.events:,} events" if run.kind == "trace" else ""
    level = f" by signature {result.signature}" if result.settings["signature"] else ""
    return (
        f"{count(run.rank_count, 'rank')}{events}: {count(len(result.clusters), 'cluster')}{level}, "
        f"{count(len(result.kept), 'rank')} kept"
    )


def _faults(result: Result) -> Iterator[Row]:
    """Yield rows for damaged ranks, for missing functions, and for a measurement that distorts the run."""
    damaged = sorted(result.run.damaged)
    if damaged:
        yield "Damaged", f"{name_ranks(damaged, 60)}, read only up to the damage"
    if has_no_functions(result.run):
        yield "Functions", "none of the program's were recorded; check the instrumentation and the filter"
    breakdown = result.products.find(Breakdown)
    share = breakdown.share("measurement") if breakdown else 0.0
    if share >= NOTABLE_OVERHEAD:
        yield "Distorted", f"the measurement itself takes about {percent(share)} of the mean rank's time"


def _warnings(result: Result) -> Iterator[Row]:
    if result.warnings:
        yield "Warnings", f"{len(result.warnings):,}, shown above"


def _clusters(clusters: list[Cluster], width: int) -> Iterator[str]:
    """Yield the table of the first clusters, and a line about the rest."""
    ranks_width = RANKS_WIDTH if width >= NARROW_SCREEN else RANKS_WIDTH // 2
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
    rest = clusters[MOST_CLUSTERS:]
    if rest:
        ranks = count(sum(len(cluster.ranks) for cluster in rest), "rank")
        yield f"... and {len(rest)} more with {ranks}, in clusters.json"


def _findings(result: Result) -> Iterator[Row]:
    """Yield the top of the to-do list."""
    for finding in result.findings[:MOST_FINDINGS]:
        yield "Finding", f"{finding['text']}{_sources(finding)}"
    if len(result.findings) > MOST_FINDINGS:
        yield "", f"... and {len(result.findings) - MOST_FINDINGS} more, in clusters.json"


def _sources(finding: Mapping[str, Any]) -> str:
    """Point to the functions that the text names, unless their names have the line already."""
    text = str(finding["text"])
    places = []
    for cause in causes_of(finding):
        match cause:
            case {"source": {"file": str(file), "line": int(line)}, "path": [*_, str(function)]}:
                place = source_line(file, line)
                if written_name(function) in text and place not in text:
                    places.append(place)
    return f" See {' and '.join(dict.fromkeys(places))}." if places else ""


def _sizes(result: Result, output: Path) -> Iterator[Row]:
    """Yield a row with the sizes of the input, the result and the reduced trace."""
    sizes = {name: _disk_bytes(output / name) for name in result.files}
    text = f"{byte_size(result.run.size)} before, {byte_size(sum(sizes.values()))} after"
    trace = sum(sizes.get(name, 0) for name in ("traces", "traces.def", "traces.otf2"))
    if trace:
        text += f"; the reduced trace is {byte_size(trace)} ({trace / result.run.size:.1%})"
    yield "Size", text


def _disk_bytes(path: Path) -> int:
    """Return the size of a file, or of all files in a directory."""
    if path.is_dir():
        return sum(map(_disk_bytes, path.iterdir()))
    return path.stat().st_size


def _viewers(files: list[str], output: Path) -> Iterator[Row]:
    """Yield the commands that open the files which were written."""
    cube = "clusters.cubex" if "clusters.cubex" in files else "profile.cubex"
    viewers = {
        "report.html": "xdg-open",
        cube: "cube",
        "traces.otf2": "vite",
        "timeline.pftrace": "in https://ui.perfetto.dev:",
    }
    written = {name: viewer for name, viewer in viewers.items() if name in files}
    if not written:
        written = {"clusters.json": "less"}
    label = "Open"
    for name, viewer in written.items():
        yield label, f"{viewer} {shlex.quote(str(output / name))}"
        label = ""
