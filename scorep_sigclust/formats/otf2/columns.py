"""The columns of values that the C core fills: the built-in metrics, and one per counter."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any, Literal

from scorep_sigclust.formats.otf2 import schema
from scorep_sigclust.formats.otf2.definitions import Definitions
from scorep_sigclust.formats.otf2.failures import damaged, past_limit
from scorep_sigclust.model.definitions import Metric
from scorep_sigclust.model.profile import BUILTIN_METRICS, HIDDEN_COLUMNS
from scorep_sigclust.records import dataclass

# In the order of COLUMN_... in native/fold/fold.h.
FIXED_COLUMNS = (
    *("visits", "time", "min_time", "max_time", "bytes_sent", "bytes_received", "bytes_put", "bytes_get"),
    *("io_bytes_read", "io_bytes_written", "hits", *HIDDEN_COLUMNS),
)
TICK_COLUMNS = frozenset(map(FIXED_COLUMNS.index, ("time", "min_time", "max_time", *HIDDEN_COLUMNS)))
ALWAYS_PRESENT = 6

MAX_METRICS, MAX_METRIC_VALUES = 100_000, 5_000_000

DIFFERENCE, SUM, SUM_NEXT, MAXIMUM, BOTH, NOTHING = range(6)  # CounterRule in native/otf2/tables.h
_ACCUMULATED, _ABSOLUTE = 0, 1
_POINT, _LAST, _NEXT = 1, 2, 3
_RUSAGE_METRIC, _USER_METRIC, _ASYNCHRONOUS = 2, 3, 2
_DTYPES: dict[int, Literal["uint64", "int64", "float64"]] = {
    schema.TYPE_UINT64: "uint64",
    schema.TYPE_INT64: "int64",
    schema.TYPE_DOUBLE: "float64",
}
# OTF2 allows only those three, but its writer takes any, and stores 64 bits.
_WIDENED = {**dict.fromkeys((1, 2, 3), schema.TYPE_UINT64), **dict.fromkeys((5, 6, 7), schema.TYPE_INT64)}


@dataclass(frozen=True)
class Slot:
    """One value of a Metric record."""

    column: int
    rule: int
    type: int


class Columns:
    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        hidden = {name: Metric(name, "sec", dtype="float64") for name in HIDDEN_COLUMNS}
        self.metrics = [(BUILTIN_METRICS | hidden)[name] for name in FIXED_COLUMNS]
        self.handles = self._add_io_paradigms()
        """Per I/O handle, its paradigm's column for reading; the next is for writing."""
        self.attributes = self._add_allocations()
        self.slots: dict[int, list[Slot]] = {}
        """Per metric class or instance."""
        self.doubtful: list[int] = []
        """Sampled counters. Plugins declare levels such as power so too; the next column has the maximum."""
        self.ignored: list[str] = []
        self._add_counters()

    def _add(self, metric: Metric) -> int:
        self.metrics.append(metric)
        return len(self.metrics) - 1

    def _add_io_paradigms(self) -> dict[int, int]:
        names = {p.number: self._definitions.text(p.name) for p in self._definitions.records["IoParadigm"]}
        handles = self._definitions.spaces["handle"]
        firsts = {}
        for paradigm in sorted({handle.paradigm for handle in handles.values()}):
            firsts[paradigm], name = len(self.metrics), names.get(paradigm, "other")
            for total in ("io_bytes_read", "io_bytes_written"):
                self._add(replace(BUILTIN_METRICS[total], name=f"{total}::{name}", title=name, parent=total))
        return {number: firsts[handle.paradigm] for number, handle in handles.items()}

    def _add_allocations(self) -> dict[int, int]:
        names = {n: self._definitions.text(a.name) for n, a in self._definitions.spaces["attribute"].items()}
        columns = {
            name: self._add(BUILTIN_METRICS[name])
            for name in ("ALLOCATION_SIZE", "DEALLOCATION_SIZE")
            if name in names.values()
        }
        return {number: columns[name] for number, name in names.items() if name in columns}

    def _add_counters(self) -> None:
        """Instances of a class share its columns, unless one location records several of them."""
        get = self._definitions.get
        shared: dict[tuple[int, int], list[Slot]] = {}
        recorded: Counter[tuple[int, int]] = Counter()
        members = values = 0
        for number, metric in sorted(self._definitions.spaces["metric"].items()):
            ordinal = 0
            if hasattr(metric, "recorder"):
                ordinal = recorded[metric.metric, metric.recorder]
                recorded[metric.metric, metric.recorder] += 1
                metric = get("metric", metric.metric)
            if not hasattr(metric, "members"):
                raise damaged(self._definitions.path, f"metric {number} is an instance of an instance")
            if (metric.id, ordinal) not in shared:
                sampled = metric.occurrence == _ASYNCHRONOUS
                own = [self._add_member(get("member", member), sampled) for member in metric.members]
                shared[metric.id, ordinal] = own
                members += len(own)
            values += len(metric.members)
            if members > MAX_METRICS or values > MAX_METRIC_VALUES:
                limits = f"{MAX_METRICS} metrics, or of {MAX_METRIC_VALUES} with all their instances"
                raise past_limit(self._definitions.path, f"it defines more than the limit of {limits}")
            self.slots[number] = shared[metric.id, ordinal]

    def _add_member(self, member: Any, sampled: bool) -> Slot:
        text, rule = self._definitions.text, _rule(member)
        value_type = _WIDENED.get(member.type, member.type)
        if value_type not in _DTYPES:
            self.ignored.append(text(member.name))
            value_type, rule = schema.TYPE_UINT64, NOTHING
        unit, exponent = text(member.unit), schema.signed(member.exponent)
        if exponent:
            unit = f"{10 if member.base else 2}^{exponent} {unit}".rstrip()
        metric = Metric(
            text(member.name) or "unnamed",
            unit,
            text(member.description),
            dtype="float64" if rule == MAXIMUM else _DTYPES[value_type],
            combine="max" if rule == MAXIMUM else "sum",
            inclusive=rule == DIFFERENCE,
            counter=True,
        )
        column = self._add(metric)
        if sampled and rule == DIFFERENCE and value_type == schema.TYPE_UINT64:
            self._add(replace(metric, dtype="float64", combine="max", inclusive=False))
            self.doubtful.append(column)
            rule = BOTH
        return Slot(column, rule, value_type)


def _rule(member: Any) -> int:
    kind, timing = member.mode & 15, member.mode >> 4
    if member.kind == _RUSAGE_METRIC:  # as in Score-P, ru_maxrss gives its growth
        return DIFFERENCE
    if kind == _ABSOLUTE:
        # Score-P adds up what a program reports itself. Other absolute values are levels, such as power.
        return SUM if timing == _POINT and member.kind == _USER_METRIC else MAXIMUM
    if timing == _NEXT:
        return SUM_NEXT
    return DIFFERENCE if kind == _ACCUMULATED and timing != _LAST else SUM
