"""Register the basic tables, and the writer of tables.npz."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scorep_sigclust.model.result import Result
from scorep_sigclust.outputs.tables.basic import cluster_table, finding_table, rank_table, time_table
from scorep_sigclust.plugin import Context, Offer, Writer, hookimpl
from scorep_sigclust.plugin.settings import EXECUTION_OPTIONS


@hookimpl
def sigclust_tables() -> Iterator[Offer]:
    yield Offer("clusters", "a row per cluster", lambda result, _: cluster_table(result), order=10)
    yield Offer("ranks", "a row per rank", lambda result, _: rank_table(result), order=11)
    yield Offer("time", "a row per cluster and call path", lambda result, _: time_table(result), order=12)
    yield Offer("findings", "a row per finding", lambda result, _: finding_table(result), order=13)


@hookimpl
def sigclust_writers() -> Iterator[Writer]:
    yield Writer("tables", "tables.npz: the tables, for load() and compare", _write, order=30)


def _write(result: Result, directory: Path, context: Context) -> None:
    from scorep_sigclust.formats.tables import TABLES_NAME, write_tables

    # Paths would tie the result to one machine, and the engine is no part of it.
    left_out = {*EXECUTION_OPTIONS, "reader"}
    settings: dict[str, Any] = {}
    for name, value in result.settings.items():
        if name in left_out:
            continue
        if isinstance(value, Path):
            settings[name] = value.name
        elif isinstance(value, str | int | float | tuple | list | None):
            settings[name] = value
    write_tables(directory / TABLES_NAME, result, settings, "profile" in context.writers)
