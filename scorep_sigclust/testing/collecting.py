"""Check that a collector's result does not depend on how the events are divided among batches and workers.

The collector runs on the same recorded batches several times, each time with one thing changed: buffers are
reused, batches are cut elsewhere, call paths are renumbered, or ranks are divided into parts and merged.
"""

from __future__ import annotations

import copyreg
import functools
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.model.arrays import Mask
from scorep_sigclust.model.events import CallBatch, EventBatch, Reading
from scorep_sigclust.plugin import Collector, Context

MOST_PARTS = 8
SHIFT = 3  # of the numbers of call paths

Batch = EventBatch | CallBatch


def kept_batch(batch: Batch) -> Batch:
    """Return a copy of a batch that stays valid after the reader has gone on."""
    if isinstance(batch, EventBatch):
        paths = batch.path
    else:
        paths = np.append(batch.calls["path"], batch.spent["path"])
    regions = {path: batch.regions_of(path) for path in np.unique(paths).tolist()}
    return replace(batch, **_copied_columns(batch), regions_of=regions.__getitem__)


@dataclass(frozen=True)
class _Trial:
    """Runs a collector as a job would."""

    collector: Collector
    reading: Reading
    context: Context

    def state(self, batches: Iterable[Batch], reuse: bool = False) -> Any:
        """Feed the batches to a new state. With `reuse`, overwrite each batch's columns afterwards."""
        collector = self.collector
        state = collector.start()
        scratch = Path(tempfile.mkdtemp(dir=self.context.scratch)) if collector.finish else None
        for batch in batches:
            buffers = _copied_columns(batch)
            views = {name: buffer.view() for name, buffer in buffers.items()}
            for view in views.values():
                view.flags.writeable = False
            collector.add(state, replace(batch, **views, scratch=scratch))
            if reuse:
                for buffer in buffers.values():
                    buffer.fill(1)
        return collector.close(state) if collector.close else state

    def finished(self, state: Any) -> Any:
        finish = self.collector.finish
        return finish(state, self.reading, self.context) if finish else state

    def outcome(self, batches: Iterable[Batch], reuse: bool = False) -> Any:
        """Return the finished state. It is copied, because a state may share data with `start`."""
        return self.finished(_pickled_copy(self.state(batches, reuse)))


def collector_breaches(
    collector: Collector, recorded: list[Batch], reading: Reading, context: Context
) -> Iterator[str]:
    """Yield each way in which the collector breaks its contract. `recorded` has all events and calls."""
    trial = _Trial(collector, reading, context)
    batches = list(_wanted(collector, recorded))
    for part, value in (("functions", collector), ("state", trial.state(batches))):
        try:
            _pickled_copy(value)
        except Exception as error:  # pickle passes on whatever an object raises
            yield f"its {part} cannot be pickled ({error})"
            return

    whole = trial.outcome(batches)
    if not _same(whole, trial.outcome(batches)):
        yield "two runs give different states; `start` must make a new one"
        return
    if not _same(whole, trial.outcome(batches, reuse=True)):
        yield "its state holds a batch's columns, which are reused; copy them"
    if not _same(whole, trial.outcome(chain.from_iterable(map(_cut, batches)))):
        yield "its state depends on where batches end"
    shifted = replace(reading, paths_of=lambda rank: np.pad(reading.paths_of(rank), (SHIFT, 0)))
    if not _same(whole, replace(trial, reading=shifted).outcome(map(_renumbered, batches))):
        yield "its state depends on the numbers of call paths, which differ between workers; use regions_of"
    yield from _merge_breaches(trial, batches, whole)


def _merge_breaches(trial: _Trial, batches: list[Batch], whole: Any) -> Iterator[str]:
    """Divide the ranks into ever more parts, merge their states, and compare that with the `whole` result."""
    merge = trial.collector.merge
    ranks = [list(group) for _, group in groupby(batches, lambda batch: batch.rank)]

    def states(parts: int) -> list[Any]:
        cuts = np.linspace(0, len(ranks), parts + 1).astype(int)
        shares = [chain.from_iterable(ranks[first:end]) for first, end in pairwise(cuts)]
        return [_pickled_copy(trial.state(share)) for share in shares]

    for parts in range(2, min(len(ranks), MOST_PARTS) + 1):
        from_left = trial.finished(functools.reduce(merge, states(parts)))
        from_right = functools.reduce(lambda later, earlier: merge(earlier, later), reversed(states(parts)))
        if not _same(from_left, trial.finished(from_right)):
            yield "`merge` is not associative (nor is a sum of floats: count in integers)"
            return
        if not _same(whole, from_left):
            yield f"its state differs when the ranks are divided into {parts} parts"
            return


def _pickled_copy(value: Any) -> Any:
    return pickle.loads(pickle.dumps(value))


def _copied_columns(batch: Batch) -> dict[str, Any]:
    values = ((field.name, getattr(batch, field.name)) for field in fields(batch))
    return {name: value.copy() for name, value in values if isinstance(value, np.ndarray)}


def _wanted(collector: Collector, batches: list[Batch]) -> Iterator[Batch]:
    """Yield what a job would give this collector: calls, or the events of the kinds that it asks for."""
    for batch in batches:
        if isinstance(batch, CallBatch) != collector.calls:
            continue
        if isinstance(batch, CallBatch) or collector.kinds is None:
            yield batch
            continue
        chosen = np.isin(batch.kind, list(collector.kinds))
        if chosen.any():
            yield _some_events(batch, chosen)


def _some_events(batch: EventBatch, chosen: Mask | slice) -> EventBatch:
    columns: dict[str, Any] = {
        name: getattr(batch, name)[chosen] for name in ("time", "kind", "fields", "partner", "path")
    }
    return replace(batch, **columns)


def _some_calls(batch: CallBatch, first: int, end: int) -> CallBatch:
    """Return the calls from `first` to `end`, with the rows of the other arrays that belong to them."""
    calls = batch.calls[first:end].copy()
    parts = {}
    for name in ("records", "spent"):
        ends = batch.calls[f"{name}_end"]
        start = ends[first - 1] if first else 0
        stop = ends[end - 1] if end < len(batch) else None
        calls[f"{name}_end"] -= start
        parts[name] = getattr(batch, name)[start:stop]
    return replace(batch, calls=calls, **parts)


def _cut(batch: Batch) -> Iterator[Batch]:
    """Cut a batch into pieces of one, two and three rows, and two pieces with the rest."""
    cuts = sorted({min(cut, len(batch)) for cut in (0, 1, 3, 6, len(batch) // 2, len(batch))})
    bounds = list(pairwise(cuts)) or [(0, 0)]
    for first, end in bounds:
        if isinstance(batch, CallBatch):
            yield _some_calls(batch, first, end)
        else:
            yield _some_events(batch, slice(first, end))


def _renumbered(batch: Batch) -> Batch:
    """Return the batch with SHIFT added to the number of every call path."""
    columns = _copied_columns(batch)
    if isinstance(batch, EventBatch):
        columns["path"] += SHIFT
    else:
        columns["calls"]["path"] += SHIFT
        columns["spent"]["path"] += SHIFT
    return replace(batch, **columns, regions_of=lambda path: batch.regions_of(path - SHIFT))


def _same(left: Any, right: Any) -> bool:
    """Tell whether two states have equal content, even if they hold arrays or objects without `__eq__`."""
    if isinstance(left, np.ndarray | np.generic) and left.dtype != object:
        return bool(np.array_equal(left, right, equal_nan=left.dtype.kind == "f"))
    if type(left) is not type(right):
        return bool(left == right)
    if isinstance(left, Mapping):
        return left.keys() == right.keys() and all(_same(value, right[key]) for key, value in left.items())
    if isinstance(left, list | tuple | np.ndarray):
        return len(left) == len(right) and all(map(_same, left, right))
    if isinstance(left, Iterator):  # the items of a container, as pickle sees them
        return _same(list(left), list(right))
    is_simple = isinstance(left, str | bytes | int | float | set | frozenset | type) or callable(left)
    if left is right or is_simple:
        return bool(left == right or (left != left and right != right))  # NaN is the same as NaN
    reduce = copyreg.dispatch_table.get(type(left), lambda value: value.__reduce_ex__(2))
    return _same(reduce(left), reduce(right))
