"""Writes the section on memory latency in the report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scorep_sigclust.analyses.latency.counters.pairs import PROBE
from scorep_sigclust.analyses.latency.product import Latency
from scorep_sigclust.model.blocks import (
    Bar,
    BarChart,
    Block,
    Evidence,
    Heading,
    Listing,
    Paragraph,
    TimeChart,
    TimeRow,
)
from scorep_sigclust.model.result import Result
from scorep_sigclust.plugin import Context
from scorep_sigclust.text import count, figure, percent, seconds

MAX_SHOWN_PATHS = 12
MAX_SHOWN_NODES = 8

Entry = Mapping[str, Any]


def latency_section(result: Result, context: Context) -> Iterator[Block]:
    """Yield the latency of the run, its nodes and its call paths, or what to record to get one."""
    product = result.products[Latency]
    latency = product.summary.annotations["latency"]
    if not latency:
        yield from _paragraphs(*_advice(product.summary.annotations))
        return
    yield Evidence.for_kinds(result.findings, {one["kind"] for one in product.findings}, "Latency")
    key = "ns" if latency["clock"] == "ns" else "cycles"
    unit = "ticks" if latency["clock"] == "uncore" else key
    yield from _paragraphs(*_notes(latency, unit))
    timeline = _timeline(latency, product.findings)
    if timeline:
        yield from timeline
    elif latency["nodes"]:
        rows = [[node["node"], _latency_text(node, unit)] for node in latency["nodes"][:MAX_SHOWN_NODES]]
        yield Heading("Nodes with the highest latency")
        yield Listing(["Node", "Latency"], rows)
    if latency["paths"]:
        yield Heading("Per call path")
        whole = "the probe's time" if latency["scope"] == PROBE.scope else "the memory wait"
        for entry in latency["paths"][:MAX_SHOWN_PATHS]:
            yield _path_chart(entry, product.summary.cluster_annotations, key, unit, whole)


def _paragraphs(first: str, *others: str) -> list[Paragraph]:
    return [Paragraph(first), *(Paragraph(text, soft=True) for text in others)]


def _advice(annotations: Entry) -> Iterator[str]:
    advice = annotations["latency_advice"]
    yield f"{advice[0].upper()}{advice[1:]}."
    for proxy in annotations.get("latency_proxies", []):
        if proxy["value"] is not None:
            yield f"A hint only, not a latency: {proxy['label']}: {figure(proxy['value'])}."


def _latency_text(estimate: Entry, unit: str) -> str:
    values = [(estimate["cycles"], unit), (estimate["ns"], "ns")]
    text = " or ".join(f"{figure(value)} {name}" for value, name in values if value is not None)
    return (text or "not known") + (" (few requests)" if estimate["few_requests"] else "")


def _notes(latency: Entry, unit: str) -> Iterator[str]:
    """Yield the mean latency, and then sentences on where it comes from."""
    total = latency["total"]
    if latency.get("problem"):
        yield f"{latency['occupancy']} and {latency['requests']} give no latency: {latency['problem']}."
        return
    if latency["scope"] == PROBE.scope:
        loads = count(total["requests"], "timed load")
        yield f"The probe's mean latency is {_latency_text(total, unit)}, over {loads}."
        yield f"{latency['caveat']} A call path has the latency of the moments in which it ran."
        return
    yield (
        f"The mean {latency['level']} latency is {_latency_text(total, unit)}, "
        f"over {count(round(total['requests']), 'request')}."
    )
    yield f"By Little's law, from {latency['occupancy']} and {latency['requests']}. {latency['caveat']}"
    if latency["scope"] != "thread":
        yield f"These counters describe a whole {latency['scope']}, so no call path has a latency of its own."


def _path_chart(entry: Entry, clusters: Mapping[int, Entry], key: str, unit: str, whole: str) -> BarChart:
    """Return a bar for each cluster that has this path among its heaviest."""
    bars = []
    for cluster, entries in clusters.items():
        for own in entries["latency"]:
            if own["path_id"] == entry["path_id"] and own[key] is not None:
                in_ns = f"{figure(own['ns'])} ns" if key != "ns" and own["ns"] is not None else ""
                remark = "few requests" if own["few_requests"] else in_ns
                bars.append(Bar(cluster, own[key], f"{figure(own[key])} {unit}", remark))
    return BarChart(
        entry["path"], bars, f"{_latency_text(entry, unit)}; {percent(entry['share'])} of {whole}"
    )


def _timeline(latency: Entry, findings: Sequence[Entry]) -> list[Block]:
    """Return a chart of the latency over time by node, or nothing if that is not known."""
    timeline = latency.get("timeline")
    if not timeline:
        return []
    nodes = [node for node in timeline["nodes"] if _peak(node["latency"])]
    if not nodes:
        return []
    episodes: dict[str, list[tuple[float, float]]] = {}
    for finding in findings:
        if finding.get("node") and finding.get("start") is not None:
            episodes.setdefault(finding["node"], []).append((finding["start"], finding["end"]))

    def worst_first(node: Entry) -> tuple[bool, float, float]:
        return node["node"] not in episodes, -_peak(node["relative"]), -_peak(node["latency"])

    shown = nodes
    if len(nodes) > MAX_SHOWN_NODES:
        shown = sorted(nodes, key=worst_first)[:MAX_SHOWN_NODES]
    top = max(_peak(node["latency"]) for node in shown)
    unit = timeline["unit"]
    rows = [_node_row(node, episodes.get(node["node"], []), unit) for node in shown]
    caption = (
        f"The height of every row is 0 to {figure(top)} {unit}. The dashed line is what is usual "
        "for such ranks at that point of the program, and shading marks a finding."
    )
    if len(shown) < latency["node_count"]:
        caption += (
            f" Shown are {len(shown)} of {count(latency['node_count'], 'node')}, those that stand out most."
        )
    return [
        Heading("Over time, by node"),
        Paragraph(caption, soft=True),
        TimeChart(rows, timeline["seconds"], top),
    ]


def _node_row(node: Entry, episodes: list[tuple[float, float]], unit: str) -> TimeRow:
    """Return a node's row of the chart: its latency, the usual latency, and its episodes."""
    pairs = zip(node["latency"], node["relative"], strict=True)
    usual = [value / relative if value and relative else None for value, relative in pairs]
    remark = f"peak {figure(_peak(node['latency']))} {unit}"
    if episodes:
        start, end = episodes[0]
        remark += f", raised from {seconds(start)} to {seconds(end)}"
    return TimeRow(node["node"], node["latency"], usual, episodes, remark)


def _peak(values: Sequence[float | None]) -> float:
    return max(filter(None, values), default=0.0)
