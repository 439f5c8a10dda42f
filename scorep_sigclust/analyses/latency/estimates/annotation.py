"""Estimates per call path, cluster and node."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.analyses.latency.counters.limits import Fault, latency_range
from scorep_sigclust.analyses.latency.counters.pairs import PROBE
from scorep_sigclust.analyses.latency.counters.recognition import Recognition
from scorep_sigclust.analyses.latency.estimates.counts import ratio
from scorep_sigclust.analyses.latency.estimates.entries import (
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
from scorep_sigclust.text import shorten

MOST_NODES = 64
_HEADLINE_PATHS = 2
_NO_LOADS = "the probe timed no loads; the run was too short, or the job's error output has the cause"


def annotate_estimates(
    result: Result, summary: Summary, recognition: Recognition, names: Sequence[str]
) -> Totals:
    run = result.run
    totals = read_totals(run, result.labels, recognition, names)
    best = totals.pairs[0]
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
    faults = totals.faults[0].most_common(1)
    silence = _NO_LOADS if best.match.pair.is_probe else Fault.SILENT.value
    problem = None if block["node_count"] else faults[0][0].value if faults else silence
    block.update(comparison=None, timeline=None, problem=problem)
    summary.annotations["latency"] = block
    summary.headlines["Latency"] = _headline(block, run.tree)
    summary.warnings += [
        f"the {one.match.pair.level} latency ({one.match.occupancy_name} over {one.match.requests_name}) "
        f"leaves out {cells:,} value{'s' * (cells > 1)} of a rank and call path: {fault.value}"
        for one, own in zip(totals.pairs, totals.faults, strict=True)
        for fault, cells in own.most_common()
    ]
    return totals


def _pair_block(run: Run, totals: PairTotals) -> Entry:
    match, nodes = totals.match, totals.nodes
    latencies = ratio(nodes.occupancy, nodes.requests, 0)
    least, most = latency_range(match.pair)
    latencies[(latencies < least) | (latencies > most)] = 0
    return pair_entry(match) | {
        "total": estimate_entry(match, nodes.sum()),
        "node_count": int(np.count_nonzero(latencies)),
        "nodes": [
            {"node": run.system.nodes[node].name} | estimate_entry(match, nodes[node])
            for node in heaviest(latencies, MOST_NODES)
        ],
    }


def _figure(entry: Entry, clock: str) -> str:
    if entry["cycles"] is None:
        text = f"{entry['ns']:.0f} ns"
    else:
        text = f"{entry['cycles']:.0f} {'ticks' if clock == 'uncore' else 'cycles'}"
        text += "" if entry["ns"] is None else f" ({entry['ns']:.0f} ns)"
    return f"{text} from few requests" if entry["few_requests"] else text


def _path_name(tree: CallTree, path: int) -> str:
    values = ", ".join(f"{name}={value}" for name, value in tree.parameters[path])
    return tree.name(path) + f"[{shorten(values, 40)}]" * bool(values)


def _headline(block: Entry, tree: CallTree) -> str:
    def known(entry: Entry) -> bool:
        return entry["cycles"] is not None or entry["ns"] is not None

    level, clock = f"{block['level']} {block['variant']}".strip(), block["clock"]
    if not known(block["total"]):
        return f"no {level} latency: {block['problem'] or 'too few requests'}"
    text = f"{level} {_figure(block['total'], clock)}"
    if block["scope"] not in ("thread", PROBE.scope):
        highest = block["nodes"][0]
        where = f"highest on {highest['node']}, {_figure(highest, clock)}"
        return f"{text} per {block['scope']}, not per rank; {where}"
    paths = [entry for entry in block["paths"] if known(entry)][:_HEADLINE_PATHS]
    whose = (
        "for the nodes' memory, not the program's own requests"
        if block["scope"] == PROBE.scope
        else "over all ranks"
    )
    return f"{text} {whose}: " + ", ".join(
        f"{_path_name(tree, entry['path_id'])} {_figure(entry, clock)}" for entry in paths
    )
