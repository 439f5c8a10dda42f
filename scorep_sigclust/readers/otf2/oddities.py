"""Warns of what was irregular in the events, and says what was done about it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from scorep_sigclust.formats.otf2.archive import Archive
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import mpi_call_name
from scorep_sigclust.readers.otf2.partial import Partial
from scorep_sigclust.readers.otf2.thresholds import MOST_RESETS
from scorep_sigclust.text import name_ranks

_WARNINGS = {
    "left open": "{count} regions were never left ({ranks}); they end with their location's last event",
    "crossed": "{count} regions were still open when their caller was left ({ranks}); they end there",
    "unmatched leave": "ignored {count} Leave events without an open region ({ranks})",
    "misnamed leave": "{count} Leave events name no open region ({ranks}); each ends the innermost one",
    "unknown record": "ignored {count} events of unknown types ({ranks}); the reduced trace keeps them",
    "unresolved peer": "{count} messages name a peer that their communicator lacks ({ranks}); "
    "their bytes count, but signatures cannot tell those partners apart",
    "flush": "{count} trace buffer flushes distort the timing ({ranks}); raise SCOREP_TOTAL_MEMORY",
    "recording off": "recording was switched off {count} times ({ranks}); that time is under MEASUREMENT OFF",
    "counter wrap": "a counter wrapped around {count} times ({ranks}); the counts were carried over",
    "counter reset": "a counter fell {count} times ({ranks}); those intervals count as zero",
    "no fork": "{count} parallel regions of workers have no fork ({ranks}); they hang under the root",
    "not a number": "ignored {count} metric values that are infinite or not a number ({ranks})",
}
_INTERCOMMUNICATOR_CALLS = frozenset(
    {
        "mpi_intercomm_create",
        "mpi_comm_spawn",
        "mpi_comm_spawn_multiple",
        "mpi_comm_accept",
        "mpi_comm_connect",
    }
)
MOST_NAMED = 3  # counters in a warning


def _some(names: Iterable[str]) -> str:
    """List the first few names, and count the rest."""
    distinct = list(dict.fromkeys(names))
    text = ", ".join(distinct[:MOST_NAMED])
    if len(distinct) > MOST_NAMED:
        text += f" and {len(distinct) - MOST_NAMED} more"
    return text


def settle_counters(archive: Archive, partial: Partial) -> list[str]:
    """Keep either the increases or the maximum of each doubtful counter, and return the warnings.

    A counter is doubtful if its definition does not show whether it counts up or is a level. The fold keeps
    its increases in one column, and its maximum in the next.
    """
    columns = archive.columns
    names = [metric.name for metric in columns.metrics]
    levels = {names[column] for column in columns.doubtful if partial.falls.get(column, 0) > MOST_RESETS}
    unwanted = set()
    for column in columns.doubtful:
        unwanted.add(column if names[column] in levels else column + 1)
    for block in partial.blocks:
        block.used = {column: used for column, used in block.used.items() if column not in unwanted}

    warnings = []
    if levels:
        warnings.append(f"these counters keep falling, so their maximum is shown: {_some(sorted(levels))}")
    reset = [names[column] for column in sorted(partial.falls) if column not in unwanted]
    if reset:
        warnings.append(f"these counters fell, so their totals may be too low: {_some(reset)}")
    if columns.ignored:
        warnings.append(f"ignored metrics whose values are no integers or doubles: {_some(columns.ignored)}")
    return warnings


def partner_warnings(archive: Archive, tree: CallTree) -> Iterator[str]:
    """Warn of undefined inter-communicators. Score-P 6 defines one by the caller's own group, unmarked."""
    called = dict.fromkeys(region.name for region in tree.region_table[0] if region.is_mpi)
    calls = [name for name in called if mpi_call_name(name) in _INTERCOMMUNICATOR_CALLS]
    if calls and not archive.definitions.records["InterComm"]:
        yield (
            f"the program calls {calls[0]}, but the archive defines no inter-communicator; "
            "the partners of messages on one may be wrong"
        )


def event_warnings(partial: Partial) -> Iterator[str]:
    """Yield a warning for each kind of irregular event, and for muted and damaged ranks."""
    for name, wording in _WARNINGS.items():
        oddity = partial.oddities.get(name)
        if not oddity:
            continue
        ranks = oddity.ranks.tolist()
        if name == "recording off" and ranks == partial.muted:
            continue  # the next warning says it better
        yield wording.format(count=oddity.count, ranks=name_ranks(ranks))
    if partial.muted:
        yield f"muted, with recording off throughout: {name_ranks(partial.muted)}"
    if partial.damaged:
        ranks = sorted(partial.damaged)
        yield f"damaged, and read only up to the damage: {name_ranks(ranks)} ({partial.damaged[ranks[0]]})"
