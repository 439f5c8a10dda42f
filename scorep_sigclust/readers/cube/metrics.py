"""Choose which of a profile's metrics are analysed, and describe them for the model."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.cube import document as cube
from scorep_sigclust.formats.cube.reader import CubeReader
from scorep_sigclust.formats.cube.rows import READABLE_DTYPES
from scorep_sigclust.model.definitions import Metric
from scorep_sigclust.model.profile import BUILTIN_METRICS
from scorep_sigclust.readers.cube import scalasca
from scorep_sigclust.readers.cube.provenance import added_metrics

REQUIRED = ("visits", "time")

_SCOREP_OWN = frozenset({"bytes_leaked", "maximum_heap_memory_allocated"})
_DTYPES: dict[str, Literal["uint64", "int64", "float64"]] = {"u": "uint64", "i": "int64", "f": "float64"}
_COMBINE: dict[str, Literal["sum", "min", "max"]] = {"MINDOUBLE": "min", "MAXDOUBLE": "max"}


def choose_metrics(reader: CubeReader) -> dict[Metric, list[str]]:
    """Return each metric to analyse, with the names in the file whose values add up to it."""
    for name in REQUIRED:
        if not reader.has_values(name):
            raise InputError(f"{reader.path}: has no values of the metric {name!r}; give a Score-P profile")
    parents = {}
    for total in reader.document.all_metrics():
        for child in total.children:
            parents[child.name] = total.name
    from_scalasca = scalasca.is_scalascas(reader)
    added = added_metrics(reader)
    chosen = {}
    for name, stored in reader.metrics.items():
        if not reader.has_values(name) or name in added:
            continue
        if name in BUILTIN_METRICS:
            chosen[BUILTIN_METRICS[name]] = [name]
        elif not stored.ghost and not (from_scalasca and scalasca.is_analysis(stored)):
            chosen[_describe(stored, parents.get(name))] = [name]
    # Without rows nothing was sent. Without a readable definition it is unknown, and the metric stays out.
    for name, sums in scalasca.BYTE_SUMS.items():
        for parts in sums:
            stored_parts = [part for part in parts if part in reader.metrics]
            if stored_parts:
                chosen[BUILTIN_METRICS[name]] = stored_parts
                break
    return _without_missing_parents(chosen)


def _without_missing_parents(chosen: dict[Metric, list[str]]) -> dict[Metric, list[str]]:
    """Move each metric whose parent was not chosen to the top level."""
    names = {metric.name for metric in chosen}
    metrics = {}
    for metric, parts in chosen.items():
        if metric.parent not in names:
            metric = replace(metric, parent=None)
        metrics[metric] = parts
    return metrics


def _describe(stored: cube.Metric, parent: str | None) -> Metric:
    return Metric(
        stored.name,
        stored.unit,
        stored.description,
        _DTYPES[READABLE_DTYPES[stored.dtype][0]],
        _COMBINE.get(stored.dtype, "sum"),
        inclusive=stored.kind == cube.INCLUSIVE,
        title=stored.display_name,
        parent=parent,
        counter=stored.name not in _SCOREP_OWN and parent not in BUILTIN_METRICS,
    )
