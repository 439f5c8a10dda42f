"""Writes the estimates per call path, cluster and node into the summary."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.analyses.latency.counters.limits import Fault, latency_range
from scorep_sigclust.analyses.latency.counters.pairs import PROBE
from scorep_sigclust.analyses.latency.counters.recognition import Recognition
from scorep_sigclust.analyses.latency.estimates.counts import ratio
from scorep_sigclust.analyses.latency.estimates.entries import (
    CLOCK_UNITS,
    MAX_LISTED_NODES,
    Entry,
    PathLists,
    estimate_entry,
    heaviest,
    list_length,
    pair_entry,
)
from scorep_sigclust.analyses.latency.estimates.totals import PairTotals, Totals, read_totals
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.model.run import Run
from scorep_sigclust.text import count, shorten

_HEADLINE_PATHS = 2
_NO_LOADS = "the probe timed no loads; the run was too short, or the job's error output has the cause"


def annotate_estimates(result: Result, summary: Summary, recognition: Recognition) -> Totals:
    """Sum the recorded pairs, put their latencies into `summary`, and return the sums."""
    run = result.run
    totals = read_totals(run, result.labels, recognition)
    best = totals.best
    length = list_length(len(result.clusters))
    block = _pair_block(run, best) | {"paths": [], "paths_per_list": length}
    block["levels"] = [_pair_block(run, other) for other in totals.pairs[1:]]
    if best.cells is not None:
        lists = PathLists(run.tree, totals.paths, totals.pairs, length)
        block.update(total=lists.total(None), paths=lists.entries(None))
        for cluster in result.clusters:
            summary.cluster_annotations[cluster.id] = {
                "latency": lists.entries(cluster.id),
                "latency_total": lists.total(cluster.id),
            }
    problem = None if block["node_count"] else _why_no_latency(totals)
    block.update(comparison=None, timeline=None, problem=problem)
    summary.annotations["latency"] = block
    summary.headlines["Latency"] = _headline(block, run.tree)
    summary.warnings += _fault_warnings(totals)
    return totals


def _why_no_latency(totals: Totals) -> str:
    if totals.faults[0]:
        commonest, _ = totals.faults[0].most_common(1)[0]
        return commonest.value
    return _NO_LOADS if totals.best.match.pair.is_probe else Fault.SILENT.value


def _fault_warnings(totals: Totals) -> Iterator[str]:
    for pair_totals, faults in zip(totals.pairs, totals.faults, strict=True):
        match = pair_totals.match
        for fault, cells in faults.most_common():
            yield (
                f"the {match.pair.level} latency ({match.occupancy_name} over {match.requests_name}) "
                f"leaves out {count(cells, 'value')} of a rank and call path: {fault.value}"
            )


def _pair_block(run: Run, totals: PairTotals) -> Entry:
    """Describe a pair, with its latency in the whole run and on the slowest nodes."""
    match = totals.match
    nodes = totals.nodes
    latencies = ratio(nodes.occupancy, nodes.requests, 0)
    lowest, highest = latency_range(match.pair)
    latencies[(latencies < lowest) | (latencies > highest)] = 0
    return pair_entry(match) | {
        "total": estimate_entry(match, nodes.sum()),
        "node_count": int(np.count_nonzero(latencies)),
        "nodes": [
            {"node": run.system.nodes[node].name} | estimate_entry(match, nodes[node])
            for node in heaviest(latencies, MAX_LISTED_NODES)
        ],
    }


def _latency_text(entry: Entry, clock: str) -> str:
    if entry["cycles"] is None:
        text = f"{entry['ns']:.0f} ns"
    else:
        text = f"{entry['cycles']:.0f} {CLOCK_UNITS[clock]}"
        if entry["ns"] is not None:
            text += f" ({entry['ns']:.0f} ns)"
    return f"{text} from few requests" if entry["few_requests"] else text


def _path_name(tree: CallTree, path: int) -> str:
    values = ", ".join(f"{name}={value}" for name, value in tree.parameters[path])
    return f"{tree.name(path)}[{shorten(values, 40)}]" if values else tree.name(path)


def _has_latency(entry: Entry) -> bool:
    return entry["cycles"] is not None or entry["ns"] is not None


def _headline(block: Entry, tree: CallTree) -> str:
    """Return the `Latency` line: the mean, and then the heaviest paths or the slowest node."""
    level = f"{block['level']} {block['variant']}".strip()
    clock = block["clock"]
    if not _has_latency(block["total"]):
        return f"no {level} latency: {block['problem'] or 'too few requests'}"
    mean = f"{level} {_latency_text(block['total'], clock)}"
    if block["scope"] == "thread":
        whose = "over all ranks"
    elif block["scope"] == PROBE.scope:
        whose = "for the nodes' memory, not the program's own requests"
    else:
        highest = block["nodes"][0]
        where = f"highest on {highest['node']}, {_latency_text(highest, clock)}"
        return f"{mean} per {block['scope']}, not per rank; {where}"
    paths = [entry for entry in block["paths"] if _has_latency(entry)][:_HEADLINE_PATHS]
    texts = [f"{_path_name(tree, entry['path_id'])} {_latency_text(entry, clock)}" for entry in paths]
    return f"{mean} {whose}: {', '.join(texts)}"
