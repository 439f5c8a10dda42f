"""Say why the ranks of a result fall into their classes and clusters."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scorep_sigclust.clustering.signatures import LEVELS, LOOSE_LEVELS, SUMMARIES
from scorep_sigclust.errors import UsageError
from scorep_sigclust.formats.messages.store import Store, has_store, open_store, why_no_store
from scorep_sigclust.message_commands.calls import CallPaths, Calls
from scorep_sigclust.message_commands.differences import PARAMETERS, Difference, first_difference
from scorep_sigclust.text import count, format_ranks, table

_RANKS_WIDTH = 32


def explain_result(summary: dict[str, Any]) -> Iterator[str]:
    """Yield lines with the number of classes at each level, and a table of the clusters."""
    level = summary["signature"]
    clusters = summary["clusters"]
    yield f"{summary['ranks']:,} ranks in {count(len(clusters), 'cluster')}, at the signature {level}"
    yield ""
    if "classes" in summary:
        yield from _classes(summary["classes"], level)
    else:
        yield "The classes per level are not known: the job ran with --disable messages."
    rows = [["cluster", "size", "ranks", "representative", "reason"]]
    for cluster in clusters:
        ranks = format_ranks(cluster["ranks"], _RANKS_WIDTH)
        cells = (cluster["id"], len(cluster["ranks"]), ranks, cluster["representative"], _reason(cluster))
        rows.append(list(map(str, cells)))
    yield ""
    yield from table(rows)


def _classes(classes: dict[str, Any], chosen: str) -> Iterator[str]:
    """Yield a table of the levels, with a star at the `chosen` one, and a table of the parameters."""
    parameters = classes["parameters"]
    rows = [["level", "classes", "ranks are alike when they have the same"]]
    for level, class_count in classes["levels"].items():
        label = f"{level} *" if level == chosen else level
        rows.append([label, f"{class_count:,}", SUMMARIES.get(level, "").removeprefix("the ")])
    yield from table(rows)
    yield ""
    if not parameters:
        yield "The other levels, and which parameters vary, need a trace."
        return
    rows = [["parameter", "classes", "between ranks"]]
    for name, class_count in parameters.items():
        if class_count == 1:
            verdict = "the same"
        elif name in classes["varying"]:
            verdict = "vary"
        else:
            verdict = "the same where the calls are the same"
        label = "peers (as peer - rank)" if name == "peers" else name
        rows.append([label, f"{class_count:,}", verdict])
    yield from table(rows)


def _reason(cluster: dict[str, Any]) -> str:
    return str(cluster["reason"]) + ("" if cluster["exact"] else " (inexact)")


def explain_ranks(directory: Path, summary: dict[str, Any], first: int, second: int) -> Iterator[str]:
    """Yield lines that say which clusters two ranks are in, and where their events first differ."""
    for rank in (first, second):
        if rank >= summary["ranks"]:
            raise UsageError(f"there is no rank {rank}; the run has ranks 0-{summary['ranks'] - 1}")
    if first == second:
        raise UsageError(f"name two different ranks, not {first} twice")
    damaged = {entry["rank"]: entry["cause"] for entry in summary["damaged"]}
    clusters = [_cluster_of(summary, rank) for rank in (first, second)]
    for rank, cluster in zip((first, second), clusters, strict=True):
        yield f"rank {rank} is in cluster {cluster['id']}: {_reason(cluster)}".removesuffix(": ")
        if rank in damaged:
            yield f"rank {rank} was salvaged ({damaged[rank]})"
        if rank in summary["muted"]:
            yield f"rank {rank} recorded nothing"
    yield ""
    if not has_store(summary):
        yield f"Where they diverge is not known: {why_no_store(summary)}."
        return
    with open_store(directory, summary) as store:
        yield from _divergences(store, summary["signature"], first, second, clusters[0] is clusters[1])


def _cluster_of(summary: dict[str, Any], rank: int) -> Any:
    return next(cluster for cluster in summary["clusters"] if rank in cluster["ranks"])


def _divergences(store: Store, level: str, first: int, second: int, one_cluster: bool) -> Iterator[str]:
    """Yield the levels at which the ranks differ, and then the difference that matters most.

    That is the first one at the clusters' `level`. If there is none, it is the first one at a finer level.
    """
    apart = [name for name, labels in store.classes.items() if labels[first] != labels[second]]
    yield from _levels_table(store, apart, first, second)
    store.scripts.pin([first, second])
    calls = Calls(store.archive, store.scripts, CallPaths())

    first_apart = apart[0] if apart else "exact"
    if level in LOOSE_LEVELS:
        difference = first_difference(calls, level, first, second)
        if difference:
            yield from _show(f"First difference at {level}", difference)
            return
        yield ""
        yield f"The clusters are at {level}; what follows is from the finer levels."
        level = first_apart
    elif level not in LEVELS:
        yield ""
        yield f"The signature {level} is a plugin's; what follows is from the built-in levels."
        level = first_apart
    elif level not in apart and not one_cluster:
        yield ""
        yield f"They are one class at {level}; their clusters were divided for the reasons above."

    if level in apart:
        difference = first_difference(calls, level, first, second)
        if difference:
            yield from _show(f"First difference at {level}", difference)
            if level in ("paths", "visits"):
                yield from _order_difference(calls, first, second)
            return
        yield ""
        yield (
            f"Their MPI events are alike at {level}. They are apart because they run different programs, "
            "one is salvaged or muted, or the trace has no MPI and their other call paths differ."
        )
    yield from _finest_difference(calls, first, second)


def _levels_table(store: Store, apart: list[str], first: int, second: int) -> Iterator[str]:
    alike = [name for name in store.classes if name not in apart]
    rows = [["alike at", ", ".join(alike) or "no level"], ["differ at", ", ".join(apart) or "no level"]]
    if "sequence" not in apart:
        parameters = store.parameter_classes.items()
        varying = [name for name, labels in parameters if labels[first] != labels[second]]
        rows.append(["parameters that differ", ", ".join(varying) or "none"])
    yield from table(rows)


def _order_difference(calls: Calls, first: int, second: int) -> Iterator[str]:
    difference = first_difference(calls, "sequence", first, second)
    if difference:
        yield from _show("First difference in the order of calls", difference)


def _finest_difference(calls: Calls, first: int, second: int) -> Iterator[str]:
    """Yield the first difference in any call or parameter. Look at polling only if nothing else differs."""
    for level, title in (
        (PARAMETERS, "First differing call or parameter"),
        ("exact", "They differ only in polling, first here"),
    ):
        difference = first_difference(calls, level, first, second)
        if difference:
            yield from _show(title, difference)
            return
    yield ""
    yield "No MPI call or parameter differs, with partners taken as peer - rank."


def _show(title: str, difference: Difference) -> list[str]:
    return ["", f"{title}: {difference.what}", f"  {difference.first}", f"  {difference.second}"]
