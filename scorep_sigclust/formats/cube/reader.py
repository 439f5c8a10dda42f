"""Read a CUBE4 (.cubex) or CUBE3 (.cube, .cube.gz) profile, with the values that CubeLib gives.

with CubeReader(path) as profile:
    for locations in profile.slabs():
        seconds = profile.exclusive("time", locations)   # [locations x call nodes]
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from .anchor_reader import Anchor, read_anchor
from .archive import Damage, Member, is_tar_header, list_members
from .document import EXCLUSIVE, INCLUSIVE, NO_PARENT, Document, Metric
from .iterations import Iterations
from .layout import ANCHOR, BLOCK, member_stem
from .rows import READABLE_DTYPES, InlineRows, MemberRows, Rows
from .trees import row_order

MAX_VALUES_PER_READ = 1 << 29  # 4 GiB
DERIVED = "it is derived, and CubePL is not evaluated"

_EXTREMES = {"MINDOUBLE": np.minimum, "MAXDOUBLE": np.maximum}
_NO_VALUE = {"MINDOUBLE": sys.float_info.max, "MAXDOUBLE": -sys.float_info.max}  # cube_dump prints "-"
_WRAPPED = 1 << 63  # an unsigned count from here on is really negative


class CubeReader:
    """An open profile. Any fault of the file is an InputError.

    Values are shaped [locations x call nodes], as float64, int64 or uint64. `metrics` holds, by name, those
    that can be read; `warnings` names the others, and grows when a read meets a wrapped counter.
    With `expand_iterations` off, Score-P's clusters of iterations stay as stored, one subtree each.
    """

    def __init__(self, path: str | os.PathLike[str], *, expand_iterations: bool = True) -> None:
        self.path = os.fspath(path)
        self.metrics: dict[str, Metric] = {}
        self._rows: dict[str, Rows] = {}
        self._iterations: Iterations | None = None
        with self._as_input_error(), ExitStack() as self._resources:
            anchor = self._open()
            self.document: Document = anchor.document
            self.warnings: list[str] = anchor.warnings
            # What other tools call each call node; empty if the iterations are expanded.
            self.call_node_ids = list(anchor.call_node_by_id)
            self._stored_call_nodes = len(self.document.call_nodes)
            self._find_rows(anchor)
            if expand_iterations and self.document.attributes.get("CLUSTERING") == "ON":
                self._expand_iterations(anchor)
            self._parents = _parents_without_tasks(self.document)
            resources = self._resources.pop_all()
        self._resources.push(resources)
        self._closed = False

    def exclusive(self, metric: str, locations: range | None = None) -> NDArray[Any]:
        """Return each call path's values without its callees, for all locations or a range of them."""
        values = self._read(metric, locations)
        if self.metrics[metric].kind == INCLUSIVE:
            _subtract_children(values, self._parents)
        return self._as_shown(metric, values).T

    def inclusive(self, metric: str, locations: range | None = None) -> NDArray[Any]:
        """Return each call path's values with its callees."""
        values = self._read(metric, locations)
        if self.metrics[metric].kind == EXCLUSIVE:
            combine = _EXTREMES.get(self.metrics[metric].dtype, np.add)
            for node, parent in reversed(list(enumerate(self._parents))):
                if parent != NO_PARENT:
                    combine(values[parent], values[node], out=values[parent])
        return self._as_shown(metric, values).T

    def stored(self, metric: str, locations: range | None = None) -> NDArray[Any]:
        """Return the values as the writer takes them.

        They are inclusive or exclusive by the metric's kind. Nothing is set to 0 for display.
        """
        return self._read(metric, locations).T

    def has_values(self, metric: str) -> bool:
        """Tell whether the file has any row for the metric. Score-P defines many that it never fills."""
        return metric in self._rows and bool(self._rows[metric].call_nodes)

    def slabs(self, max_bytes: int = 32 << 20) -> Iterator[range]:
        """Yield ranges that cover all locations, each with about `max_bytes` of values per metric at most."""
        count = len(self.document.locations)
        step = max(1, max_bytes // (8 * max(self._stored_call_nodes, len(self._parents))))
        return (range(first, min(first + step, count)) for first in range(0, count, step))

    def close(self) -> None:
        self._closed = True
        self._resources.close()

    def __enter__(self) -> "CubeReader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _as_input_error(self) -> Iterator[None]:
        try:
            yield
        except Damage as error:
            raise InputError(f"{self.path}: {error}") from None
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None

    def _open(self) -> Anchor:
        """Open the file, list its members if it is an archive, and parse its XML."""
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            raise Damage("this is not a regular file")
        file = os.open(self.path, os.O_RDONLY)
        self._resources.callback(os.close, file)
        whole = Member("the file", file, 0, os.fstat(file).st_size)
        if not whole.size:
            raise Damage("the file is empty")
        if is_tar_header(whole.read(0, min(BLOCK, whole.size))):
            self._members = list_members(whole)
            return read_anchor(self._members[ANCHOR])
        self._members = {}
        anchor = read_anchor(whole)
        if not anchor.inline_rows and not anchor.version.startswith("3"):
            raise Damage("this is only the anchor of a CUBE4 profile, without its values; give the .cubex")
        return anchor

    def _find_rows(self, anchor: Anchor) -> None:
        """Fill `metrics` with the readable metrics, and find where their values are stored."""
        parents = self.document.call_parents()
        orders = {kind: row_order(parents, kind).tolist() for kind in (EXCLUSIVE, INCLUSIVE)}
        for metric_id, metric in anchor.metrics_by_id.items():
            reason = self._why_unreadable(metric)
            if reason:
                self.warnings.append(f"skipped the metric {metric.name!r}: {reason}")
                continue
            self.metrics[metric.name] = metric
            if metric_id in anchor.void_metric_ids:
                continue
            stem = member_stem(metric_id, metric.ghost)
            index = self._members.get(f"{stem}.index")
            data = self._members.get(f"{stem}.data")
            if metric_id in anchor.inline_rows:
                self._rows[metric.name] = InlineRows(anchor.inline_rows[metric_id])
            elif index and data:
                self._rows[metric.name] = MemberRows(
                    index,
                    data,
                    metric.dtype,
                    orders[metric.kind],
                    len(self.document.locations),
                    self._resources,
                )
            elif index or data:
                missing = "data" if index else "index"
                raise Damage(f"{stem}.{missing} of the metric {metric.name!r} is missing")

    def _why_unreadable(self, metric: Metric) -> str | None:
        if metric.name in self.metrics:
            return "an earlier metric has the same name"
        if metric.derived:
            return DERIVED
        if metric.dtype not in READABLE_DTYPES:
            return f"its values are of type {metric.dtype!r}, not plain numbers"
        if metric.kind != EXCLUSIVE and (metric.kind != INCLUSIVE or metric.dtype in _EXTREMES):
            return f"a {metric.dtype} cannot be stored as {metric.kind!r}"
        return None

    def _expand_iterations(self, anchor: Anchor) -> None:
        try:
            self._iterations = Iterations(self.document, anchor.call_node_by_id)
            self.document = self._iterations.document
            self.call_node_ids = []
        except Damage as reason:  # the stored tree has the same totals
            self.warnings.append(f"Score-P's clusters of iterations are shown as stored: {reason}")

    def _read(self, name: str, locations: range | None) -> NDArray[Any]:
        """Return the stored values, shaped [call nodes x locations] as in the file."""
        count = len(self.document.locations)
        if locations is None:
            locations = range(count)
        if self._closed:
            raise ValueError(f"{self.path} is closed")
        if locations.step != 1 or not 0 <= locations.start <= locations.stop <= count:
            raise ValueError(f"{locations} is not a run of the {count} locations")
        with self._as_input_error():
            if name not in self.metrics:
                raise Damage(f"there is no stored metric {name!r}")
            if len(locations) * max(self._stored_call_nodes, len(self._parents)) > MAX_VALUES_PER_READ:
                raise Damage(
                    f"{len(locations):,} locations exceed the limit of {MAX_VALUES_PER_READ:,} values a read"
                )
            dtype = self.metrics[name].dtype
            wide_dtype = READABLE_DTYPES[dtype][0] + "8"
            values = np.zeros((self._stored_call_nodes, len(locations)), wide_dtype)
            if dtype in _NO_VALUE:
                values.fill(_NO_VALUE[dtype])
            if name in self._rows:
                self._rows[name].copy_into(values, locations.start)
        if self._iterations:
            inclusive = self.metrics[name].kind == INCLUSIVE
            return self._iterations.expand(values, locations.start, dtype not in _EXTREMES, inclusive)
        return values

    def _as_shown(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        """Set empty minima and maxima, and counts that wrapped below zero, to 0. Work in place."""
        dtype = self.metrics[name].dtype
        if dtype in _NO_VALUE:
            values[values == _NO_VALUE[dtype]] = 0
        # CubeLib too shows 0 for a negative count, but only down to -1024; below that, about 1.8e19.
        if values.dtype.kind == "u" and values.max(initial=0) >= _WRAPPED:
            values[values >= _WRAPPED] = 0
            warning = f"the counter {name!r} is negative on some call paths, which are read as 0"
            if warning not in self.warnings:
                self.warnings.append(warning)
        return values


def _parents_without_tasks(document: Document) -> list[int]:
    """Return each call node's parent, but treat TASKS as a root.

    TASKS hangs under the root, but its values are not part of the root's. They count where a task ran.
    """
    parents = document.call_parents()
    for index, node in enumerate(document.call_nodes):
        region = document.regions[node.region]
        below_root = node.parent != NO_PARENT and document.call_nodes[node.parent].parent == NO_PARENT
        if below_root and (region.name, region.role) == ("TASKS", "artificial"):
            parents[index] = NO_PARENT
    return parents


def _subtract_children(values: NDArray[Any], parents: list[int]) -> None:
    """Turn inclusive values into exclusive ones, in place.

    The nodes are in pre-order, so a node is still inclusive when it is subtracted from its parent.
    """
    rounding = 2 * np.finfo(np.float64).eps
    with np.errstate(invalid="ignore", over="ignore"):
        for node, parent in enumerate(parents):
            if parent == NO_PARENT:
                continue
            total = values[parent]
            part = values[node]
            total -= part
            if values.dtype.kind == "f":
                total[np.abs(total) < rounding * np.abs(part)] = 0
