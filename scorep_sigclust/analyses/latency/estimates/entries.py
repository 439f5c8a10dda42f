"""Builds the entries on latency that stand in clusters.json."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from scorep_sigclust.analyses.latency.counters.limits import latency_range, parallelism
from scorep_sigclust.analyses.latency.counters.recognition import PairMatch
from scorep_sigclust.analyses.latency.estimates.totals import PairTotals, Sums
from scorep_sigclust.analyses.latency.thresholds import MIN_REQUESTS
from scorep_sigclust.model.arrays import Floats, Ints, Numbers
from scorep_sigclust.model.calltree import CallTree

Entry = dict[str, Any]

# The unit of a latency, by the clock of its pair.
CLOCK_UNITS = {"core": "cycles", "uncore": "ticks", "ns": "ns"}
MAX_LISTED_NODES = 64
# Call paths in the lists of all clusters together, and in each list.
_ALL_ENTRIES = 1000
_SHORTEST_LIST = 10
_LONGEST_LIST = 100


def list_length(clusters: int) -> int:
    return min(max(_ALL_ENTRIES // clusters, _SHORTEST_LIST), _LONGEST_LIST)


def number(value: float | Floats, digits: int = 6) -> float | None:
    """Round to significant digits. Return None for NaN, which JSON lacks."""
    return float(f"{float(value):.{digits}g}") if math.isfinite(value) else None


def heaviest(weights: Numbers, count: int) -> list[int]:
    """Return the indices of the `count` greatest weights above 0, greatest first."""
    order = np.argsort(-weights, kind="stable")[:count]
    return [int(place) for place in order[weights[order] > 0]]


def path_entry(tree: CallTree, path: int) -> Entry:
    parameters = {"parameters": dict(tree.parameters[path])} if tree.parameters[path] else {}
    return {"path": tree.path(path), "path_id": int(path), **parameters}


def pair_entry(match: PairMatch) -> Entry:
    """Describe a pair and the recorded names of its counters."""
    pair = match.pair
    return {
        "level": pair.level,
        "occupancy": match.occupancy_name,
        "requests": match.requests_name,
        "pair": pair.name,
        "variant": pair.variant,
        "scope": pair.scope,
        "clock": pair.clock,
        "source": pair.source,
        "caveat": pair.caveat,
    }


def estimate_entry(match: PairMatch, sums: Sums) -> Entry:
    """Return the latency that one occupancy and one number of requests give."""
    occupancy = float(sums.occupancy)
    requests = max(float(sums.requests), 0.0)
    lowest, highest = latency_range(match.pair)
    known = occupancy > 0 and lowest * requests <= occupancy <= highest * requests
    entry = {
        "requests": round(requests),
        "cycles": number(occupancy / requests) if known and match.pair.clock != "ns" else None,
        "ns": number(sums.wait_seconds / requests * 1e9) if known else None,
        "few_requests": requests < MIN_REQUESTS,
        "request_cycles": round(occupancy),
    }
    in_flight = parallelism(match.pair, occupancy, float(sums.pending))
    if in_flight:
        entry["parallelism"] = number(in_flight, 4)
    return entry


class PathLists:
    """Builds the lists of call paths for a cluster, or for the run if the cluster is None.

    The first pair decides their order, and the other pairs appear in each entry as `levels`.
    """

    def __init__(self, tree: CallTree, paths: Ints, pairs: Sequence[PairTotals], length: int) -> None:
        self._tree = tree
        self._paths = paths
        self._length = length
        self._matches = [one.match for one in pairs if one.cells is not None]
        self._cells = [one.cells for one in pairs if one.cells is not None]

    def total(self, cluster: int | None) -> Entry:
        """Return the entry for all paths together."""
        rows = self._rows(cluster)
        entry = self._entry([row.sum() for row in rows])
        entry["paths"] = int(np.count_nonzero(_weights(rows[0])))
        return entry

    def entries(self, cluster: int | None) -> list[Entry]:
        """Return an entry for each of the paths with the most occupancy."""
        rows = self._rows(cluster)
        whole = max(float(rows[0].occupancy.sum()), 1.0)
        entries = []
        for column in heaviest(_weights(rows[0]), self._length):
            entry = path_entry(self._tree, self._paths[column])
            entry |= self._entry([row[column] for row in rows])
            entry["share"] = number(rows[0].occupancy[column] / whole, 4)
            entries.append(entry)
        return entries

    def _rows(self, cluster: int | None) -> list[Sums]:
        """Return each pair's sums per path."""
        if cluster is None:
            return [cells.sum(0) for cells in self._cells]
        return [cells[cluster] for cells in self._cells]

    def _entry(self, sums_of_pairs: Sequence[Sums]) -> Entry:
        entry = estimate_entry(self._matches[0], sums_of_pairs[0])
        for match, sums in zip(self._matches[1:], sums_of_pairs[1:], strict=True):
            level = {"pair": match.pair.name, "level": match.pair.level, "variant": match.pair.variant}
            entry.setdefault("levels", []).append(level | estimate_entry(match, sums))
        return entry


def _weights(row: Sums) -> Floats:
    """Return weights that order the paths by occupancy. Paths that have only requests come last."""
    return np.where(row.occupancy > 0, row.occupancy + 1, row.requests > 0)


def time_lost_text(seconds: float, ranks: int) -> str:
    """Return the end of a finding's sentence, which says what its ranks lost."""
    if seconds <= 0:
        return ""
    each = " each" if ranks > 1 else ""
    return f", and lost {seconds:.3g} s{each}"
