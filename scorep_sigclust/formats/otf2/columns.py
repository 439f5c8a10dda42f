"""Lay out the columns of values that the C core fills: the built-in metrics, and one per counter."""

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
ALWAYS_PRESENT = 6  # the number of leading columns that every profile has

MAX_METRICS = 100_000
MAX_METRIC_VALUES = 5_000_000

DIFFERENCE, SUM, SUM_NEXT, MAXIMUM, BOTH, NOTHING = range(6)  # CounterRule in native/otf2/tables.h

# OTF2's numbers for a metric's kind of value, its timing, its source and when it is recorded.
_ACCUMULATED = 0
_ABSOLUTE = 1
_POINT = 1
_LAST = 2
_NEXT = 3
_RUSAGE_METRIC = 2
_USER_METRIC = 3
_ASYNCHRONOUS = 2
_DTYPES: dict[int, Literal["uint64", "int64", "float64"]] = {
    schema.TYPE_UINT64: "uint64",
    schema.TYPE_INT64: "int64",
    schema.TYPE_DOUBLE: "float64",
}
# OTF2 allows only those three, but its writer takes any, and stores 64 bits.
_WIDENED = {**dict.fromkeys((1, 2, 3), schema.TYPE_UINT64), **dict.fromkeys((5, 6, 7), schema.TYPE_INT64)}


@dataclass(frozen=True)
class Slot:
    """Says which column one value of a Metric record goes to, and by which rule."""

    column: int
    rule: int
    type: int


class Columns:
    """The columns of an archive. `metrics` has the metric of each column."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        hidden = {name: Metric(name, "sec", dtype="float64") for name in HIDDEN_COLUMNS}
        fixed = BUILTIN_METRICS | hidden
        self.metrics = [fixed[name] for name in FIXED_COLUMNS]
        self.handles = self._add_io_paradigms()
        """Per I/O handle, its paradigm's column for reading; the next is for writing."""
        self.attributes = self._add_allocations()
        """Per attribute that holds the size of an allocation or release, its column."""
        self.slots: dict[int, list[Slot]] = {}
        """Per metric class or instance, the slot of each of its values."""
        self.doubtful: list[int] = []
        """Sampled counters that may really be levels, such as power. The next column has their maximum."""
        self.ignored: list[str] = []
        """The names of counters whose values are not numbers."""
        self._add_counters()

    def _add(self, metric: Metric) -> int:
        self.metrics.append(metric)
        return len(self.metrics) - 1

    def _add_io_paradigms(self) -> dict[int, int]:
        """Add columns for the bytes that each I/O paradigm reads and writes. Return each handle's first."""
        paradigms = self._definitions.records["IoParadigm"]
        names = {paradigm.number: self._definitions.text(paradigm.name) for paradigm in paradigms}
        handles = self._definitions.spaces["handle"]
        first_columns = {}
        for paradigm in sorted({handle.paradigm for handle in handles.values()}):
            first_columns[paradigm] = len(self.metrics)
            name = names.get(paradigm, "other")
            for total in ("io_bytes_read", "io_bytes_written"):
                self._add(replace(BUILTIN_METRICS[total], name=f"{total}::{name}", title=name, parent=total))
        return {number: first_columns[handle.paradigm] for number, handle in handles.items()}

    def _add_allocations(self) -> dict[int, int]:
        """Add columns for allocated and released memory, if it was recorded. Return them by attribute."""
        attributes = self._definitions.spaces["attribute"]
        names = {number: self._definitions.text(attribute.name) for number, attribute in attributes.items()}
        columns = {}
        for name in ("ALLOCATION_SIZE", "DEALLOCATION_SIZE"):
            if name in names.values():
                columns[name] = self._add(BUILTIN_METRICS[name])
        return {number: columns[name] for number, name in names.items() if name in columns}

    def _add_counters(self) -> None:
        """Add the columns of all metric classes, and fill `slots`.

        Instances of a class share its columns, unless one location records several of them.
        """
        get = self._definitions.get
        shared: dict[tuple[int, int], list[Slot]] = {}
        recorded: Counter[tuple[int, int]] = Counter()
        members = 0
        values = 0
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
                slots = [self._add_member(get("member", member), sampled) for member in metric.members]
                shared[metric.id, ordinal] = slots
                members += len(slots)
            values += len(metric.members)
            if members > MAX_METRICS or values > MAX_METRIC_VALUES:
                limits = f"{MAX_METRICS} metrics, or of {MAX_METRIC_VALUES} with all their instances"
                raise past_limit(self._definitions.path, f"it defines more than the limit of {limits}")
            self.slots[number] = shared[metric.id, ordinal]

    def _add_member(self, member: Any, sampled: bool) -> Slot:
        """Add the column of one counter, and return its slot."""
        text = self._definitions.text
        rule = _rule(member)
        value_type = _WIDENED.get(member.type, member.type)
        if value_type not in _DTYPES:
            self.ignored.append(text(member.name))
            value_type = schema.TYPE_UINT64
            rule = NOTHING
        unit = text(member.unit)
        exponent = schema.signed(member.exponent)
        if exponent:
            base = 10 if member.base else 2
            unit = f"{base}^{exponent} {unit}".rstrip()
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
    """Return the rule by which a counter's readings become a call path's value."""
    kind = member.mode & 15
    timing = member.mode >> 4
    if member.kind == _RUSAGE_METRIC:  # as in Score-P, ru_maxrss gives its growth
        return DIFFERENCE
    if kind == _ABSOLUTE:
        # Score-P adds up what a program reports itself. Other absolute values are levels, such as power.
        return SUM if timing == _POINT and member.kind == _USER_METRIC else MAXIMUM
    if timing == _NEXT:
        return SUM_NEXT
    return DIFFERENCE if kind == _ACCUMULATED and timing != _LAST else SUM
