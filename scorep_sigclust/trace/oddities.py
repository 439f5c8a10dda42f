"""Warnings about what was irregular in the events, and what was done about it."""

from __future__ import annotations

from collections.abc import Iterator

from scorep_sigclust.model.ranks import format_ranks
from scorep_sigclust.trace.partial import Partial

_WARNINGS = {
    "left open": "{count} regions were never left ({ranks}); they end with their location's last event",
    "crossed": "{count} regions were still open when their caller was left ({ranks}); they end there",
    "unmatched leave": "ignored {count} Leave events without an open region ({ranks})",
    "unknown record": "ignored {count} events of unknown types ({ranks}); the reduced trace keeps them",
    "unresolved peer": "{count} messages name a peer that their communicator lacks ({ranks}); "
    "their bytes count, but signatures cannot tell those partners apart",
    "flush": "{count} trace buffer flushes distort the timing ({ranks}); raise SCOREP_TOTAL_MEMORY",
    "recording off": "recording was switched off {count} times ({ranks}); that time is under MEASUREMENT OFF",
    "counter wrap": "a counter wrapped around {count} times ({ranks}); the counts were carried over",
    "counter reset": "a counter fell {count} times ({ranks}); those intervals count as zero",
    "no fork": "{count} parallel regions of workers have no fork on a master ({ranks}); they hang under the root",
}


def name_ranks(ranks: list[int]) -> str:
    return f"rank{'s' * (len(ranks) > 1)} {format_ranks(ranks, 60)}"


def event_warnings(partial: Partial) -> Iterator[str]:
    for name, wording in _WARNINGS.items():
        if oddity := partial.oddities.get(name):
            if name != "recording off" or oddity.ranks.tolist() != partial.muted:
                yield wording.format(count=oddity.count, ranks=name_ranks(oddity.ranks.tolist()))
    if partial.muted:
        yield f"muted, with recording off throughout: {name_ranks(partial.muted)}"
    if partial.damaged:
        ranks = sorted(partial.damaged)
        yield f"damaged, and read only up to the damage: {name_ranks(ranks)} ({partial.damaged[ranks[0]]})"
