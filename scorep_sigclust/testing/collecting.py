"""Holds a collector to its contract: the way that events are dealt out must not change its result."""

from __future__ import annotations

import copyreg
import functools
import pickle
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from scorep_sigclust.model.events import EventBatch
from scorep_sigclust.plugin import Collector

COLUMNS = ("time", "kind", "fields", "partner", "path")
MOST_PARTS = 8


def kept_batch(batch: EventBatch) -> EventBatch:
    """A copy that outlives the reader's buffers."""
    regions = {path: batch.regions_of(path) for path in np.unique(batch.path).tolist()}
    columns = {name: getattr(batch, name).copy() for name in COLUMNS}
    return replace(batch, **columns, regions_of=regions.__getitem__)


def collector_breaches(collector: Collector, batches: list[EventBatch]) -> Iterator[str]:
    for part, value in (("functions", collector), ("state", _collect(collector, batches))):
        try:
            pickle.loads(pickle.dumps(value))
        except Exception as error:  # pickle passes on whatever an object raises
            yield f"its {part} cannot be pickled ({error})"
            return

    # A state may share data with `start`, so each result is frozen before the next is made.
    def state(part: Iterable[EventBatch], reuse: bool = False) -> Any:
        return pickle.loads(pickle.dumps(_collect(collector, part, reuse)))

    whole = state(batches)
    if not _same(whole, state(batches)):
        yield "two runs give different states; `start` must make a new one"
        return
    if not _same(whole, state(batches, reuse=True)):
        yield "its state holds a batch's columns, which are reused; copy them"
    if not _same(whole, state(piece for batch in batches for piece in _cut(batch))):
        yield "its state depends on where batches end"
    if not _same(whole, state(map(_renumbered, batches))):
        yield "its state depends on the numbers of call paths, which differ between workers; use regions_of"

    ranks = [list(own) for _, own in groupby(batches, lambda batch: batch.rank)]

    def states(parts: int) -> list[Any]:
        cuts = np.linspace(0, len(ranks), parts + 1).astype(int)
        return [state(batch for own in ranks[first:end] for batch in own) for first, end in pairwise(cuts)]

    for parts in range(2, min(len(ranks), MOST_PARTS) + 1):
        from_left = functools.reduce(collector.merge, states(parts))
        from_right = functools.reduce(lambda later, own: collector.merge(own, later), states(parts)[::-1])
        if not _same(from_left, from_right):
            yield "`merge` is not associative (nor is a sum of floats: count in integers)"
            return
        if not _same(whole, from_left):
            yield f"its state differs when the ranks are divided into {parts} parts"
            return


def _collect(collector: Collector, batches: Iterable[EventBatch], reuse: bool = False) -> Any:
    state = collector.start()
    for batch in batches:
        buffers = {name: getattr(batch, name).copy() for name in COLUMNS}
        views = {name: buffer.view() for name, buffer in buffers.items()}
        for view in views.values():
            view.flags.writeable = False
        collector.add(state, replace(batch, **views))
        for buffer in buffers.values() if reuse else ():
            buffer.fill(1)
    return state


def _cut(batch: EventBatch) -> Iterator[EventBatch]:
    """Batches of one, two and three events, and two of the rest."""
    cuts = sorted({min(cut, len(batch)) for cut in (0, 1, 3, 6, len(batch) // 2, len(batch))})
    for first, end in pairwise(cuts):
        yield replace(batch, **{name: getattr(batch, name)[first:end] for name in COLUMNS})


def _renumbered(batch: EventBatch) -> EventBatch:
    shift = batch.rank + 1
    return replace(batch, path=batch.path + shift, regions_of=lambda path: batch.regions_of(path - shift))


def _same(left: Any, right: Any) -> bool:
    """Equality of content, for states that hold arrays or objects without `__eq__`."""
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
    if (
        left is right
        or isinstance(left, str | bytes | int | float | set | frozenset | type)
        or callable(left)
    ):
        return bool(left == right or (left != left and right != right))
    reduce = copyreg.dispatch_table.get(type(left), lambda value: value.__reduce_ex__(2))
    return _same(reduce(left), reduce(right))
