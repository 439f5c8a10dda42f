"""Puts the findings and the sections that plugins offer on one page."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from scorep_sigclust import __version__
from scorep_sigclust.model.blocks import Block, KeyFigure
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.outputs.report.elements import Element, html, tag
from scorep_sigclust.outputs.report.groups import Group, group_ranks
from scorep_sigclust.outputs.report.markup import markup
from scorep_sigclust.paths import SUMMARY_NAME
from scorep_sigclust.plugin import Context, Offer
from scorep_sigclust.plugin.steps import offered
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import byte_size, count, name_ranks, seconds, shorten

OPEN_FINDINGS, MOST_FINDINGS, LONGEST_LEAD, MOST_WARNINGS = 6, 50, 100, 50


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    figures: list[KeyFigure]
    markup: str

    @classmethod
    def of(cls, name: str, title: str, blocks: Iterable[Block], groups: Mapping[int, Group]) -> Section:
        own = list(blocks)
        return cls(name, title, [block for block in own if isinstance(block, KeyFigure)], markup(own, groups))


def render(result: Result, context: Context) -> str:
    run, groups = result.run, {group.number: group for group in group_ranks(result)[0]}

    def section(offer: Offer, blocks: Iterable[Block]) -> Section:
        return Section.of(offer.name, offer.summary, blocks, groups)

    sections = [one for one in offered(context.registry.sections, result, context, section) if one.markup]
    damage = (f"Rank {rank} is damaged: {why}" for rank, why in sorted(run.damaged.items()))
    return page(
        title=_title(run),
        facts=_facts(result),
        doubts=list(_doubts(run)),
        findings=result.findings,
        sections=sections,
        warnings=[*result.warnings, *damage],
    )


def page(
    title: str,
    facts: Sequence[str],
    doubts: Sequence[tuple[str, str]],
    findings: Sequence[Mapping[str, Any]],
    sections: Sequence[Section],
    warnings: Sequence[str],
    summary_name: str = SUMMARY_NAME,
) -> str:
    """`doubts` are a lead and a sentence each, and stand above all else."""
    sentences = [_sentence(finding) for finding in findings[:MOST_FINDINGS]]
    if len(findings) > MOST_FINDINGS:
        sentences.append(("", f"{summary_name} has {len(findings) - MOST_FINDINGS:,} more."))
    links = [(tag("a", one.name.capitalize(), href=f"#{one.name}"), " ") for one in sections]
    header = tag(
        "header",
        (tag("h1", title), tag("p.soft", " · ".join(facts))),
        tag("nav", links, tag("a", f"Warnings ({len(warnings)})", href="#warnings")),
    )
    footer = f"Made by scorep-sigclust {__version__}. {summary_name}, beside this page, has the full lists."
    parts = [
        "<!DOCTYPE html>",
        '<html lang="en">',
        html(_head(title)).markup,
        "<body>",
        html(header, tag("div", _list("ul", doubts), id="doubts") if doubts else None).markup,
        html(_findings(sentences, sections)).markup,
        *map(_section, sections),
        html(_warnings(warnings, summary_name), tag("footer.soft", footer)).markup,
        "</body></html>",
    ]
    return "\n".join(parts)


def _head(title: str) -> Element:
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    style = tag("style")
    style.text = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    return tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        (tag("title", f"{title} - scorep-sigclust"), style),
    )


def _list(name: str, sentences: Sequence[tuple[str, str]]) -> Element:
    return tag(name, (tag("li", tag("b", lead), " ", rest) for lead, rest in sentences))


def _findings(sentences: Sequence[tuple[str, str]], sections: Sequence[Section]) -> Element:
    folded = sentences[OPEN_FINDINGS:]
    tiles = (
        tag("a", tag("b", str(figure.value)), " ", figure.label, href=f"#{section.name}")
        for section in sections
        for figure in section.figures
    )
    return tag(
        "section",
        tag("h2", "Findings"),
        _list("ol", sentences[:OPEN_FINDINGS]) if sentences else tag("p", "None."),
        tag("details", tag("summary", "More findings"), _list("ul", folded)) if folded else None,
        tag("div.tiles", tiles),
        id="findings",
    )


def _section(section: Section) -> str:
    opening = html(tag("section", tag("h2", section.title), id=section.name)).markup.removesuffix(
        "</section>"
    )
    return f"{opening}\n{section.markup}\n</section>"


def _warnings(warnings: Sequence[str], summary_name: str) -> Element:
    listed = tag("ul", (tag("li", warning) for warning in warnings[:MOST_WARNINGS] or ["None."]))
    rest = tag("p", f"{summary_name} has all {len(warnings)}.") if len(warnings) > MOST_WARNINGS else None
    return tag("section", tag("h2", "Warnings"), listed, rest, id="warnings")


def _sentence(finding: Mapping[str, Any]) -> tuple[str, str]:
    """A lead, and the rest."""
    text = str(finding["text"] or f"{finding['kind']}: {name_ranks(finding['ranks'])}.")
    lead, colon, rest = text.partition(": ")
    return (f"{lead}:", rest) if colon and len(lead) <= LONGEST_LEAD else ("", text)


def _doubts(run: Run) -> Iterator[tuple[str, str]]:
    if run.focus:
        yield "Focus:", f"clusters, efficiencies, waits and findings describe only {run.focus}."
    if run.estimate:
        yield "Estimate.", run.estimate.text
    if run.damaged:
        yield "Damaged:", f"the events of {name_ranks(sorted(run.damaged))} were read only up to the damage."
    if run.muted:
        yield "Muted:", f"nothing was recorded on {name_ranks(run.muted)}."


def _title(run: Run) -> str:
    """Anchors are all called traces.otf2, so the experiment directory names the run."""
    path = run.path.parent.resolve() / run.path.name
    return shorten(path.parent.name if path.stem in ("traces", "profile") else path.name, 80)


def _facts(result: Result) -> list[str]:
    run = result.run
    facts = [count(run.rank_count, "rank"), count(len(set(run.system.rank_nodes.tolist())), "node")]
    facts += [seconds(run.duration)] if run.duration else []
    facts += [count(run.events, "event")] if run.kind == "trace" else []
    return [*facts, f"{byte_size(run.size)} {run.kind}", f"signature {result.signature}"]
