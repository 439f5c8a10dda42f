"""A run without a counter pair: what to record, and the proxies that its counters allow."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.latency.counts import SlabCounts, add_by_group, counted_paths
from scorep_sigclust.latency.entries import Entry, heaviest, number, path_entry
from scorep_sigclust.latency.proxies import Proxy, find_proxies
from scorep_sigclust.model.definitions import Array
from scorep_sigclust.model.result import Result

MOST_PROXY_PATHS = 10


def annotate_proxies(result: Result, names: Sequence[str]) -> None:
    proxies = find_proxies(names)
    if not proxies:
        return
    run = result.run
    counters = {index for proxy in proxies for index in (proxy.numerator, proxy.denominator)}
    paths = counted_paths(run, names, counters)
    sums = np.zeros((len(proxies), 2, len(result.clusters), len(paths)))
    for slab in run.profile.slabs():
        counts = SlabCounts(run, slab, names, paths)
        values = {index: counts.by_rank({index: 1.0}) for index in counters}
        for proxy, own in zip(proxies, sums, strict=True):
            sides = values[proxy.numerator], values[proxy.denominator]
            known = np.isfinite(sides[0] + sides[1])
            for side, total in zip(sides, own, strict=True):
                add_by_group(
                    total, result.labels[slab.ranks.start : slab.ranks.stop], np.where(known, side, 0)
                )

    def describe(proxy: Proxy, own: Array) -> Entry:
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

    entries = [describe(proxy, own) for proxy, own in zip(proxies, sums, strict=True)]
    result.annotations["latency_proxies"] = entries
    if first := next((entry for entry in entries if entry["value"] is not None), None):
        result.headlines["Proxy"] = f"{first['value']:.3g} {first['label']}"


def _value(proxy: Proxy, sides: Array) -> float | None:
    return number(proxy.scale * sides[0] / sides[1], 4) if sides[1] > 0 else None
