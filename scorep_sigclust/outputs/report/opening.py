"""The top of the page: the verdict, the breakdown and the to-do list."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scorep_sigclust.model.blocks import Evidence
from scorep_sigclust.model.breakdown import Breakdown, break_down
from scorep_sigclust.model.findings import ADVICE, causes_of
from scorep_sigclust.model.functions import has_no_functions
from scorep_sigclust.model.names import written_name
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.outputs.report.elements import Content, Element, fitting, tag
from scorep_sigclust.outputs.report.prose import Names, RankLists, names_of
from scorep_sigclust.text import count, name_ranks, percent, seconds, source_line

OPEN_FINDINGS = 6  # the others start folded
MOST_FINDINGS = 50
LONGEST_LEAD = 100  # characters before a finding's first colon, if they are to be bold
ROOM_FOR_RANKS = 30_000  # characters, for all findings
NOTABLE_SHARE = 0.05  # of the window
LEAST_LISTED = 0.0001  # likewise
# The terminal's lines that the page has too.
DOUBTS = ("Coverage", "Overhead", "Filter")


def verdict(result: Result) -> Element:
    """Return the first section: what limits the figures, a few sentences on the run, and its breakdown."""
    run = result.run
    names = names_of(run)
    breakdown = result.products.find(Breakdown) or break_down(run)
    limits = [*_doubts(run, breakdown), *_headlines(result, DOUBTS)]
    doubts = [tag("li", tag("b", lead), " ", names.set_apart(rest)) for lead, rest in limits]
    return tag(
        "section",
        tag("div", tag("ul", doubts), id="doubts") if doubts else None,
        tag("p.lead", " ".join(_sentences(result, breakdown, bool(doubts)))),
        _breakdown(run, breakdown) if breakdown.window else None,
        id="verdict",
    )


def advice(result: Result) -> list[Element]:
    """Return the lines that follow the to-do list."""
    names = names_of(result.run)
    return [tag("p", tag("b", lead), " ", names.set_apart(rest)) for lead, rest in _headlines(result, ADVICE)]


def _headlines(result: Result, labels: Sequence[str]) -> list[tuple[str, str]]:
    """Return a lead and a sentence for each of these lines of the terminal that the result has."""
    return [(f"{label}:", f"{result.headlines[label]}.") for label in labels if label in result.headlines]


def _doubts(run: Run, breakdown: Breakdown) -> Iterator[tuple[str, str]]:
    """Yield a lead and a sentence for each thing that limits all figures below."""
    if run.focus:
        yield "Focus:", f"clusters, efficiencies, waits and findings describe only {run.focus}."
    if run.estimate:
        yield "Estimate.", run.estimate.text
    if run.damaged:
        yield "Damaged:", f"the events of {name_ranks(sorted(run.damaged))} were read only up to the damage."
    if run.muted:
        yield "Muted:", f"nothing was recorded on {name_ranks(run.muted)}."
    if has_no_functions(run):
        yield "Functions:", "none of the program's were recorded, so no cause can be traced to one."
    share = breakdown.share("measurement")
    if share >= NOTABLE_SHARE:
        yield "Distorted:", f"the measurement itself takes about {percent(share)} of the mean rank's time."


def _sentences(result: Result, breakdown: Breakdown, has_doubts: bool) -> Iterator[str]:
    """Yield the sentences of the verdict."""
    if result.warnings:
        yield f"This page ends with {count(len(result.warnings), 'warning')}."
    elif not has_doubts:
        yield "No fault was found in the measurement."
    if result.run.rank_count > 1:
        yield f"The {result.run.rank_count:,} ranks form {count(len(result.clusters), 'cluster')}."
    if not breakdown.window:
        return
    computing = percent(breakdown.share("computation"))
    yield f"The {_extent(result.run)} takes {seconds(breakdown.window)}, of which {computing} is computation."
    others = [part for part in breakdown.by_location if part not in ("computation", "other")]
    largest = max(others, key=breakdown.share)
    share = breakdown.share(largest)
    if share >= NOTABLE_SHARE:
        yield f"The largest other part is {breakdown.label(largest)}, with {percent(share)}."
    saving = sum(finding.get("seconds", 0) for finding in result.findings)
    if LEAST_LISTED * breakdown.window < saving <= breakdown.window:
        is_bound = any(finding.get("upper_bound") for finding in result.findings)
        bound = "at most " if is_bound else ""
        amount = f"{seconds(saving)} ({percent(saving / breakdown.window)})"
        yield f"The findings below account for {bound}{amount}."


def _extent(run: Run) -> str:
    """Name the part of the run that the page describes."""
    if run.focus:
        return "part in focus"
    has_init = any(region.is_init for region in run.tree.region_table[0])
    return "window from MPI_Init to MPI_Finalize" if has_init else "run"


def _breakdown(run: Run, breakdown: Breakdown) -> Element:
    """Draw the breakdown as one bar, with its figures in the legend."""
    bar = []
    keys = []
    for part, own in breakdown.seconds.items():
        share = breakdown.share(part)
        if share >= LEAST_LISTED:
            text = f"{breakdown.label(part)} {seconds(own)} ({percent(share)})"
            bar.append(tag(f"i.{part}", style=f"width:{100 * share:.2f}%", title=text))
            keys.append((tag("span", tag(f"i.{part}"), text), " "))
    whose = "thread" if breakdown.threads > run.rank_count else "rank"
    legend = tag("p.legend", f"The mean {whose}: ", keys)
    return tag("div", tag("div.breakdown", bar), legend, id="breakdown")


def to_do_list(
    findings: Sequence[Mapping[str, Any]],
    evidence: Mapping[str, Evidence],
    names: Names,
    summary_name: str,
    room: int,
) -> Content:
    """List the findings that fit into `room` bytes. `evidence` is given by its id on the page."""
    if not findings:
        return tag("p", "Nothing stands out.")
    lists = RankLists(ROOM_FOR_RANKS)
    items = []
    for place, finding in enumerate(findings[:MOST_FINDINGS]):
        links = [_link(anchor, piece) for anchor, piece in evidence.items() if place in piece.findings]
        details = [*links, *_details(finding, lists)]
        below = tag("div.evidence", ((detail, " ") for detail in details))
        items.append(tag("li", tag("p", _sentence(finding, names)), below))
    items = fitting(items, room)
    parts = [tag("ol", items[:OPEN_FINDINGS])]
    folded = items[OPEN_FINDINGS:]
    if folded:
        summary = tag("summary", f"{len(folded)} more")
        parts.append(tag("details.more", summary, tag("ol", folded, start=OPEN_FINDINGS + 1)))
    left_out = len(findings) - len(items)
    if left_out:
        parts.append(tag("p", f"{summary_name} has {left_out:,} more."))
    return parts


def _sentence(finding: Mapping[str, Any], names: Names) -> Content:
    """Return a finding's text, with what comes before its first colon in bold."""
    text = str(finding["text"] or f"{finding['kind']}: {name_ranks(finding['ranks'])}.")
    lead, colon, _ = text.partition(": ")
    if not colon or len(lead) > LONGEST_LEAD:
        return names.set_apart(text)
    return tag("b", names.set_apart(lead), ":"), names.set_apart(text[len(lead) + 1 :])


def _link(anchor: str, piece: Evidence) -> Element:
    """Link to a piece of evidence. If that has a span, page.js zooms the charts into it."""
    span = piece.span and f"{piece.span[0]:.9f} {piece.span[1]:.9f}"
    return tag("a", piece.label, href=f"#{anchor}", data_span=span)


def _details(finding: Mapping[str, Any], lists: RankLists) -> Iterator[Element]:
    """Yield a finding's source lines, its `--what-if` flags and its ranks.

    The types are checked, because a plugin's finding may use these keys for something else.
    """
    for cause in causes_of(finding):
        match cause:
            case {"source": {"file": str(file), "line": int(line)}, "path": [*_, str(function)]}:
                if written_name(function) in str(finding["text"]):
                    yield tag("code", source_line(file, line), title=file)
    changes = finding.get("what_if")
    if isinstance(changes, list):
        yield tag("code", " ".join(f"--what-if {shlex.quote(str(change))}" for change in changes))
    ranks = sorted(finding.get("ranks", ()))
    if ranks:
        yield tag("div", "rank " if len(ranks) == 1 else "ranks ", lists.of(ranks))
