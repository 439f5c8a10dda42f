"""Derives miss rates and stall shares from PAPI presets, for a run without a counter pair.

These proxies are no latency, and every label says so.
"""

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.analyses.latency.counters.limits import NO_UPPER_LIMIT, Fault, is_count
from scorep_sigclust.analyses.latency.counters.recognition import CYCLES, INSTRUCTIONS, RecordedCounters
from scorep_sigclust.analyses.latency.estimates.counts import SlabCounts, add_by_group, counted_paths
from scorep_sigclust.analyses.latency.estimates.entries import Entry, heaviest, number, path_entry
from scorep_sigclust.analyses.latency.thresholds import MAX_COUNT_WITHOUT_MISS
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.counters import CounterEvent
from scorep_sigclust.model.result import Result, Summary
from scorep_sigclust.records import dataclass

_MAX_LISTED_PATHS = 10
_TOO_MANY = "no core has that many misses or stalls; probably a preset means another event on this CPU"


@dataclass(frozen=True)
class Proxy:
    """The ratio scale * numerator / denominator of two counters, given by their indices."""

    name: str
    label: str
    numerator: int
    denominator: int
    scale: float
    limit: float
    """What no processor exceeds."""

    def of(self, above: float, below: float) -> float | None:
        """Return the proxy for these two counts, or None if they are impossible."""
        if is_count(above) and is_count(below) and below and self.scale * above <= self.limit * below:
            return self.scale * above / below
        return None


# Nearest to memory first: name, label, misses, accesses. Score-P 9 encodes perf's names for single
# cache levels (LLC-load-misses and the like) differently from Linux, so they are not trusted here.
_MISSES = (
    ("l3", "L3 misses", "PAPI_L3_TCM", "PAPI_L3_TCA"),
    ("l3-load", "L3 load misses", "PAPI_L3_LDM", "PAPI_L3_DCR"),
    ("cache", "cache misses", "cache-misses", "cache-references"),
    ("l2", "L2 misses", "PAPI_L2_TCM", "PAPI_L2_TCA"),
    ("l2-data", "L2 data misses", "PAPI_L2_DCM", "PAPI_L2_DCA"),
    ("l1", "L1 misses", "PAPI_L1_TCM", "PAPI_L1_TCA"),
    ("l1-data", "L1 data misses", "PAPI_L1_DCM", "PAPI_L1_DCA"),
    ("tlb-data", "data TLB misses", "PAPI_TLB_DM", "PAPI_LST_INS"),
)
_STALLS = (
    ("memory-stall", "memory stall cycles", "PAPI_MEM_SCY"),
    ("stall", "stall cycles", "PAPI_RES_STL"),
    ("backend-stall", "back-end stall cycles", "stalled-cycles-backend"),
)
_MAX_MPKI = 4000  # a gather or a prefetcher can miss several times for one instruction


def find_proxies(names: Sequence[str]) -> list[Proxy]:
    """Return every proxy that the recorded counters allow."""
    recorded = RecordedCounters(names)
    cycles = recorded.first(CYCLES)
    instructions = recorded.first(INSTRUCTIONS)
    proxies = []
    recorded_misses = []

    def index(name: str) -> int | None:
        return recorded.first(CounterEvent(name))

    def add(name: str, label: str, above: int | None, below: int | None, scale: float, limit: float) -> None:
        if above is not None and below is not None:
            proxies.append(Proxy(name, f"{label} (proxy, not a latency)", above, below, scale, limit))

    for name, label, miss_event, access_event in _MISSES:
        misses = index(miss_event)
        if misses is not None:
            recorded_misses.append((label.removesuffix("es"), misses))
        add(f"{name}-mpki", f"{label} per 1000 instructions", misses, instructions, 1000, _MAX_MPKI)
        if instructions is None:
            add(f"{name}-mpkc", f"{label} per 1000 cycles", misses, cycles, 1000, 1000)
        add(f"{name}-miss-percent", f"{label} per 100 accesses", misses, index(access_event), 100, 100)
    for name, label, event in _STALLS:
        add(f"{name}-percent", f"{label} per 100 cycles", index(event), cycles, 100, 100)
        if recorded_misses:
            # There is no limit, because stalls have other causes than misses.
            miss, misses = recorded_misses[0]
            add(f"{name}-per-miss", f"{label} per {miss}", index(event), misses, 1, NO_UPPER_LIMIT)
    return proxies


def annotate_proxies(result: Result, summary: Summary) -> None:
    """Put each proxy into the summary: for the run, its clusters and its heaviest paths."""
    run = result.run
    proxies = find_proxies(run.counters)
    if not proxies:
        return
    counters = {proxy.numerator for proxy in proxies} | {proxy.denominator for proxy in proxies}
    paths = counted_paths(run, counters)
    sums = np.zeros((len(proxies), 2, len(result.clusters), len(paths)))
    ranks_left_out = {Fault.SILENT.value: 0, _TOO_MANY: 0}
    profile = run.window if run.focus else run.profile
    for slab in profile.slabs():
        counts = SlabCounts(run, slab, paths)
        values = {index: counts.by_rank({index: 1.0}) for index in counters}
        sides = np.array([(values[proxy.numerator], values[proxy.denominator]) for proxy in proxies])
        sides = np.where(np.isfinite(sides.sum(1, keepdims=True)), sides, 0)
        silent, too_many = _impossible_ranks(proxies, sides.sum(3))
        ranks_left_out[Fault.SILENT.value] += silent.any(0).sum()
        ranks_left_out[_TOO_MANY] += too_many.any(0).sum()
        labels = result.labels[slab.ranks.start : slab.ranks.stop]
        for proxy_sums, proxy_sides, left_out in zip(sums, sides, silent | too_many, strict=True):
            proxy_sides[:, left_out] = 0
            add_by_group(proxy_sums[0], labels, proxy_sides[0])
            add_by_group(proxy_sums[1], labels, proxy_sides[1])

    for cause, ranks in ranks_left_out.items():
        if ranks:
            summary.warnings.append(f"proxies leave out {ranks:,} of {run.rank_count:,} ranks: {cause}")
    summary.annotations["latency_proxies"] = [
        _entry(proxy, proxy_sums, run.tree, paths) for proxy, proxy_sums in zip(proxies, sums, strict=True)
    ]


def _impossible_ranks(proxies: Sequence[Proxy], sums: Floats) -> tuple[Mask, Mask]:
    """Mark where one side did not count, and where a counter is part of a ratio beyond its limit.

    `sums` is [proxies, 2, ranks], and both results are [proxies, ranks].
    """
    silent = (sums.min(1) == 0) & (sums.max(1) >= MAX_COUNT_WITHOUT_MISS)
    limits = np.array([[proxy.limit / proxy.scale] for proxy in proxies])
    beyond = (sums[:, 0] > limits * sums[:, 1]) & (sums[:, 1] > 0)
    counters = [{proxy.numerator, proxy.denominator} for proxy in proxies]
    too_many = np.zeros_like(beyond)
    for row, own in enumerate(counters):
        shares_counter = [bool(own & other) for other in counters]
        too_many[row] = beyond[shares_counter].any(0)
    return silent, too_many


def _entry(proxy: Proxy, sums: Floats, tree: CallTree, paths: Ints) -> Entry:
    """Describe a proxy from its numerator and denominator, which `sums` has as [2, clusters, paths]."""
    by_path = sums.sum(1)
    return {
        "name": proxy.name,
        "label": proxy.label,
        "value": _rounded_value(proxy, by_path.sum(1)),
        "clusters": [_rounded_value(proxy, sides) for sides in sums.sum(2).T],
        "paths": [
            path_entry(tree, paths[column]) | {"value": _rounded_value(proxy, by_path[:, column])}
            for column in heaviest(by_path[0], _MAX_LISTED_PATHS)
        ],
    }


def _rounded_value(proxy: Proxy, sides: Floats) -> float | None:
    value = proxy.of(*sides)
    return None if value is None else number(value, 4)
