"""Which of a profile's metrics are analysed, and as what."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.cube import document as cube
from scorep_sigclust.formats.cube.reader import CubeReader
from scorep_sigclust.formats.cube.rows import READABLE_DTYPES
from scorep_sigclust.model.definitions import Metric
from scorep_sigclust.model.profile import BUILTIN_METRICS

REQUIRED = ("visits", "time")
ALWAYS_PRESENT = (*REQUIRED, "bytes_sent", "bytes_received")

_SCOREP_OWN = frozenset({"bytes_leaked", "maximum_heap_memory_allocated"})
_OUR_PREFIX = "sigclust_"  # what an earlier job added to its profile.cubex
_SCALASCA_NAMES = {"bytes_rcvd": "bytes_received"}
_DTYPES: dict[str, Literal["uint64", "int64", "float64"]] = {"u": "uint64", "i": "int64", "f": "float64"}
_COMBINE: dict[str, Literal["sum", "min", "max"]] = {"MINDOUBLE": "min", "MAXDOUBLE": "max"}


def choose_metrics(reader: CubeReader) -> dict[str, Metric]:
    """By their names in the file."""
    defined = reader.document.all_metrics()
    remapped = any(metric.name == "execution" for metric in defined)
    _refuse_derived_profiles(reader, remapped)
    for name in REQUIRED:
        if not reader.has_values(name):
            raise InputError(f"{reader.path}: has no values of the metric {name!r}; give a Score-P profile")
    parents = {child.name: metric.name for metric in defined for child in metric.children}
    chosen = {}
    for name, stored in reader.metrics.items():
        builtin = BUILTIN_METRICS.get(name if name in BUILTIN_METRICS else _SCALASCA_NAMES.get(name, ""))
        if not reader.has_values(name) or stored.ghost or name.startswith(_OUR_PREFIX):
            continue
        if builtin:
            chosen[name] = builtin
        elif not remapped or (stored.unit == "#" and name not in parents):  # the rest only divides time
            chosen[name] = _describe(stored, parents.get(name))
    names = {metric.name for metric in chosen.values()}
    return {
        name: metric if metric.parent in names else replace(metric, parent=None)
        for name, metric in chosen.items()
    }


def _refuse_derived_profiles(reader: CubeReader, remapped: bool) -> None:
    # CUBE4's remapping loses the bytes, and any remapping adds idle threads to the time of call paths.
    if remapped and (reader.path.lower().endswith(".cubex") or reader.has_values("omp_idle_threads")):
        raise InputError(
            f"{reader.path}: is remapped, and no longer holds the values as measured; "
            "give the profile that it was made from, usually profile.cubex"
        )
    if f"{_OUR_PREFIX}useful_time_error" in reader.metrics:
        raise InputError(f"{reader.path}: holds clusters, not ranks; give the profile.cubex beside it")
    if "sigclust::estimate" in reader.document.attributes:
        raise InputError(f"{reader.path}: holds estimates, not measurements; give the run's own profile")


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
