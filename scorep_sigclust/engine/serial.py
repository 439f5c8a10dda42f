"""All work in the calling process."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from scorep_sigclust.engine import R, T
from scorep_sigclust.engine.progress import progress_bar


@dataclass(frozen=True)
class SerialEngine:
    progress: bool = False

    def reduce(
        self,
        work: Callable[[T], R],
        items: Sequence[T],
        merge: Callable[[R, R], R],
        sizes: Sequence[int],
        label: str,
    ) -> R:
        return merge_in_order(map(work, items), merge, sizes, label, self.progress)


def merge_in_order(
    results: Iterable[R], merge: Callable[[R, R], R], sizes: Sequence[int], label: str, progress: bool
) -> R:
    merged: list[R] = []
    with progress_bar(label, sum(sizes), progress) as advance:
        for result, size in zip(results, sizes, strict=True):
            merged = [merge(merged[0], result) if merged else result]
            advance(size)
    return merged[0]
