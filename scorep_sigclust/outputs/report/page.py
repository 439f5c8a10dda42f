"""Puts the verdict, the findings and the sections that plugins offer on one page."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from scorep_sigclust import __version__
from scorep_sigclust.model.blocks import Block, Evidence, KeyFigure, Listing
from scorep_sigclust.model.findings import NOT_JUDGED
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.outputs.report.elements import Content, Element, fitting, html, tag
from scorep_sigclust.outputs.report.groups import FILLS, Group, group_ranks
from scorep_sigclust.outputs.report.listings import check_clusters
from scorep_sigclust.outputs.report.markup import evidence_anchors, markup
from scorep_sigclust.outputs.report.opening import advice, to_do_list, verdict
from scorep_sigclust.outputs.report.prose import NO_NAMES, Names, names_of
from scorep_sigclust.paths import SUMMARY_NAME
from scorep_sigclust.plugin import Context, Offer
from scorep_sigclust.plugin.steps import offered
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import byte_size, count, shorten

MOST_WARNINGS = 50

# Sizes in bytes. The sections limit their own, and the findings and warnings get what is left.
LARGEST_PAGE = 1_000_000
FRAME = 10_000  # set aside for the title, the links and the key figures
LEAST_ROOM = 60_000  # for findings and warnings, even if a plugin's section is huge
WARNINGS_SHARE = 0.25  # of that room


@dataclass(frozen=True)
class Section:
    """A section that has been drawn, with what it gives to the top of the page."""

    name: str
    title: str
    figures: list[KeyFigure]
    evidence: dict[str, Evidence]  # by its id on the page
    markup: str

    @classmethod
    def of(
        cls,
        name: str,
        title: str,
        blocks: Iterable[Block],
        groups: Mapping[int, Group],
        names: Names = NO_NAMES,
    ) -> Section:
        """Draw a section from its blocks. `groups` has the clusters that the page shows, by id."""
        own = list(blocks)
        figures = [block for block in own if isinstance(block, KeyFigure)]
        return cls(name, title, figures, dict(evidence_anchors(name, own)), markup(name, own, groups, names))


def render(result: Result, context: Context) -> str:
    """Return the page of the main job."""
    run = result.run
    shown, _ = group_ranks(result)
    groups = {group.number: group for group in shown}

    def section(offer: Offer, blocks: Iterable[Block]) -> Section:
        own = list(blocks)
        for block in own:
            if isinstance(block, Listing):
                check_clusters(block, len(result.clusters))
        return Section.of(offer.name, offer.summary, own, groups, names_of(run))

    sections = [one for one in offered(context.registry.sections, result, context, section) if one.markup]
    damage = (f"Rank {rank} is damaged: {why}" for rank, why in sorted(run.damaged.items()))
    return page(
        title=_title(run),
        facts=_facts(result),
        findings=result.findings,
        sections=sections,
        warnings=[*result.warnings, *damage],
        opening=verdict(result),
        after_findings=advice(result),
        names=names_of(run),
        has_judged_all=NOT_JUDGED not in result.headlines,
    )


def page(
    title: str,
    facts: Sequence[str],
    findings: Sequence[Mapping[str, Any]],
    sections: Sequence[Section],
    warnings: Sequence[str],
    summary_name: str = SUMMARY_NAME,
    opening: Element | None = None,
    after_findings: Sequence[Element] = (),
    names: Names = NO_NAMES,
    has_judged_all: bool = True,
) -> str:
    """Return a whole page. `opening` stands above the findings. `summary_name` has the full lists."""
    script = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    header = tag(
        "header", tag("h1", title), tag("p.soft", " · ".join(facts)), _navigation(sections, warnings)
    )
    evidence: dict[str, Evidence] = {}
    for section in sections:
        evidence |= section.evidence
    head = html(_head(title, script)).markup
    drawn_sections = [_section(section) for section in sections]
    others = [head, script, html(opening, *after_findings).markup, *drawn_sections]
    room = max(LARGEST_PAGE - FRAME - len("".join(others).encode()), LEAST_ROOM)
    room_for_warnings = round(WARNINGS_SHARE * room)
    listed = None
    if findings or has_judged_all:
        listed = to_do_list(findings, evidence, names, summary_name, room - room_for_warnings)
    to_do = listed, after_findings
    warning_section = _warnings(warnings, summary_name, room_for_warnings) if warnings else None
    heading = tag("h2", "Findings" if opening is None else "What to fix")
    footer = f"Made by scorep-sigclust {__version__}. {summary_name}, beside this page, has the full lists."
    parts = [
        "<!DOCTYPE html>",
        '<html lang="en">',
        head,
        "<body>",
        html(header, opening, tag("section", heading, to_do, _tiles(sections), id="findings")).markup,
        *drawn_sections,
        html(warning_section, tag("footer.soft", footer)).markup,
        f"<script>{script}</script>",
        "</body></html>",
    ]
    return "\n".join(parts)


def _head(title: str, script: str) -> Element:
    """Return the head, with a policy that allows no request, and no script but ours, known by its hash."""
    from hashlib import sha256

    digest = base64.b64encode(sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    style = tag("style")
    style.text = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    style.text += "".join(f".{name} {{ --c: {fill} }}\n" for name, fill in FILLS.items())
    return tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        (tag("title", f"{title} - scorep-sigclust"), style),
    )


def _navigation(sections: Sequence[Section], warnings: Sequence[str]) -> Element:
    """Link to each section, and to the warnings."""
    links: list[Content] = []
    for section in sections:
        label = section.name.capitalize().replace("-", " ")
        links += [tag("a", label, href=f"#{section.name}"), " "]
    if warnings:
        links.append(tag("a", f"Warnings ({len(warnings)})", href="#warnings"))
    return tag("nav", links)


def _tiles(sections: Sequence[Section]) -> Element:
    """Draw the key figures of all sections, each as a link to its section."""
    tiles = []
    for section in sections:
        for figure in section.figures:
            tiles.append(tag("a", tag("b", str(figure.value)), " ", figure.label, href=f"#{section.name}"))
    return tag("div.tiles", tiles)


def _section(section: Section) -> str:
    """Put a section's markup under its heading."""
    empty = html(tag("section", tag("h2", section.title), id=section.name)).markup
    return f"{empty.removesuffix('</section>')}\n{section.markup}\n</section>"


def _warnings(warnings: Sequence[str], summary_name: str, room: int) -> Element:
    """List the warnings that fit into `room` bytes."""
    items = fitting((tag("li", warning) for warning in warnings[:MOST_WARNINGS]), room)
    rest = tag("p", f"{summary_name} has all {len(warnings)}.") if len(items) < len(warnings) else None
    return tag("section", tag("h2", "Warnings"), tag("ul", items), rest, id="warnings")


def _title(run: Run) -> str:
    """Name the run. A file that has Score-P's usual name is named by its experiment directory."""
    path = run.path.parent.resolve() / run.path.name
    return shorten(path.parent.name if path.stem in ("traces", "profile") else path.name, 80)


def _facts(result: Result) -> list[str]:
    """Return the items of the line below the title."""
    run = result.run
    nodes = set(run.system.rank_nodes.tolist())
    facts = [count(run.rank_count, "rank"), count(len(nodes), "node")]
    if run.kind == "trace":
        facts.append(count(run.events, "event"))
    return [*facts, f"{byte_size(run.size)} {run.kind}", f"signature {result.signature}"]
