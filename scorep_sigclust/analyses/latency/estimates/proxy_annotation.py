"""A run without a counter pair: what to record, and the proxies that its counters allow."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.analyses.latency.counters.limits import Fault
from scorep_sigclust.analyses.latency.estimates.counts import SlabCounts, add_by_group, counted_paths
from scorep_sigclust.analyses.latency.estimates.entries import Entry, heaviest, number, path_entry
from scorep_sigclust.analyses.latency.estimates.proxies import Proxy, find_proxies
from scorep_sigclust.model.arrays import Floats, Mask
from scorep_sigclust.model.result import Result, Summary

MOST_PROXY_PATHS = 10
_SURE_TO_COUNT = 10**6  # no process runs so many cycles or instructions without a miss or a stall
_TOO_MANY = "no core has that many misses or stalls; probably a preset means another event on this CPU"


def annotate_proxies(result: Result, summary: Summary, names: Sequence[str]) -> None:
    proxies = find_proxies(names)
    if not proxies:
        return
    run = result.run
    counters = {index for proxy in proxies for index in (proxy.numerator, proxy.denominator)}
    paths = counted_paths(run, names, counters)
    sums = np.zeros((len(proxies), 2, len(result.clusters), len(paths)))
    faults = np.zeros(2, int)
    for slab in run.window.slabs() if run.focus else run.profile.slabs():
        counts = SlabCounts(run, slab, names, paths)
        values = {index: counts.by_rank({index: 1.0}) for index in counters}
        sides = np.array([(values[proxy.numerator], values[proxy.denominator]) for proxy in proxies])
        sides = np.where(np.isfinite(sides.sum(1, keepdims=True)), sides, 0)
        silent, wrong = _impossible_ranks(proxies, sides.sum(3))
        faults += [silent.any(0).sum(), wrong.any(0).sum()]
        for own, both, left_out in zip(sums, sides, silent | wrong, strict=True):
            both[:, left_out] = 0
            for side, total in zip(both, own, strict=True):
                add_by_group(total, result.labels[slab.ranks.start : slab.ranks.stop], side)
    summary.warnings += [
        f"proxies leave out {ranks:,} of {run.rank_count:,} ranks: {cause}"
        for ranks, cause in zip(faults, (Fault.SILENT.value, _TOO_MANY), strict=True)
        if ranks
    ]

    def describe(proxy: Proxy, own: Floats) -> Entry:
        by_path = own.sum(1)
        return {
            "name": proxy.name,
            "label": proxy.label,
            "value": _value(proxy, by_path.sum(1)),
            "clusters": [_value(proxy, sides) for sides in own.sum(2).T],
            "paths": [
                path_entry(run.tree, paths[column]) | {"value": _value(proxy, by_path[:, column])}
                for column in heaviest(by_path[0], MOST_PROXY_PATHS)
            ],
        }

    summary.annotations["latency_proxies"] = [
        describe(proxy, own) for proxy, own in zip(proxies, sums, strict=True)
    ]


def _impossible_ranks(proxies: Sequence[Proxy], sums: Floats) -> tuple[Mask, Mask]:
    """From [proxies, 2, ranks]: where a side did not count, and where a counter is part of a wrong ratio."""
    silent = (sums.min(1) == 0) & (sums.max(1) >= _SURE_TO_COUNT)
    most = np.array([[proxy.most / proxy.scale] for proxy in proxies])
    beyond = (sums[:, 0] > most * sums[:, 1]) & (sums[:, 1] > 0)
    counters = [{proxy.numerator, proxy.denominator} for proxy in proxies]
    related = np.array([[bool(one & other) for other in counters] for one in counters])
    return silent, related @ beyond


def _value(proxy: Proxy, sides: Floats) -> float | None:
    value = proxy.of(*sides)
    return None if value is None else number(value, 4)
