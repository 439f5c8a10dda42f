"""An example plugin: the sizes of point-to-point messages, in classes that end at powers of two.

Many small messages are worth packing together, and MPI changes its protocol with the size. The level `exact`
tells ranks apart by a single byte; the level `sizes` does so only where a message is of another size class.
"""

from __future__ import annotations

import csv
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from scorep_sigclust.model.events import EventBatch, Kind
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.plugin import Collector, Context, Option, Signature, Writer, hookimpl
from scorep_sigclust.plugin.settings import positive_integer

NAME = "message-sizes"
BYTES_FIELD = 3
UNKNOWN_SIZE = 2**64 - 1

Key = tuple[int, tuple[str, ...], int]  # the sender, its call path, and the largest size of the class


@dataclass
class Histogram:
    """Integers, so that the order of merging changes nothing."""

    messages: Counter[Key] = field(default_factory=Counter)
    volume: Counter[Key] = field(default_factory=Counter)


@hookimpl
def sigclust_options() -> Iterator[Option]:
    yield Option(
        "small_message", "a message of up to this size is small", 1024, power_of_two, metavar="BYTES"
    )


@hookimpl
def sigclust_collectors() -> Iterator[Collector]:
    yield Collector(NAME, "sent messages per rank, call path and size class", Histogram, add, merge)


@hookimpl
def sigclust_signatures() -> Iterator[Signature]:
    yield Signature("sizes", "the pattern, and messages per call path and size class", sign, (NAME,))


@hookimpl
def sigclust_writers() -> Iterator[Writer]:
    yield Writer(
        NAME, f"{NAME}.csv: messages per cluster, call path and size class", write, collectors=(NAME,)
    )


def size_class(size: int) -> int:
    return size and 1 << (size - 1).bit_length()


def power_of_two(value: str | int) -> int:
    size = positive_integer(value)
    if size != size_class(size):
        raise ValueError(f"{size} is not a power of two; the next is {size_class(size)}")
    return size


def add(histogram: Histogram, batch: EventBatch) -> None:
    sizes = batch.fields[:, BYTES_FIELD]
    sent = np.isin(batch.kind, (Kind.SEND, Kind.ISEND)) & (sizes != UNKNOWN_SIZE)
    for path in np.unique(batch.path[sent]).tolist():
        # Numbers of call paths differ between workers, and names do not.
        names = tuple(region.name for region in batch.regions_of(path))
        distinct, counts = np.unique(sizes[sent & (batch.path == path)], return_counts=True)
        for size, count in zip(distinct.tolist(), counts.tolist(), strict=True):
            key = (batch.rank, names, size_class(size))
            histogram.messages[key] += count
            histogram.volume[key] += count * size


def merge(left: Histogram, right: Histogram) -> Histogram:
    left.messages.update(right.messages)
    left.volume.update(right.volume)
    return left


def sign(run: Run) -> Iterator[Hashable]:
    sent = defaultdict(set)
    for (rank, path, limit), count in run.collected[NAME].messages.items():
        sent[rank].add((path, limit, count))
    for rank, pattern in enumerate(run.classes["pattern"].tolist()):
        yield pattern, frozenset(sent[rank])


def write(result: Result, directory: Path, context: Context) -> None:
    by_rank, by_cluster = result.run.collected[NAME], Histogram()
    for (rank, path, limit), count in by_rank.messages.items():
        key = (int(result.labels[rank]), path, limit)
        by_cluster.messages[key] += count
        by_cluster.volume[key] += by_rank.volume[rank, path, limit]

    with (directory / f"{NAME}.csv").open(
        "w", newline="", encoding="utf-8", errors="backslashreplace"
    ) as file:
        table = csv.writer(file)
        table.writerow(["cluster", "path", "up_to_bytes", "messages", "bytes"])
        for (cluster, path, limit), count in sorted(by_cluster.messages.items()):
            # The leading slash also keeps a spreadsheet from taking a name for a formula.
            table.writerow(
                [cluster, "/" + "/".join(path), limit, count, by_cluster.volume[cluster, path, limit]]
            )

    largest = context.settings["small_message"]
    if total := by_cluster.messages.total():
        small = sum(count for (_, _, limit), count in by_cluster.messages.items() if limit <= largest)
        result.annotations["small_messages"] = {"up_to_bytes": largest, "messages": small, "of": total}
        result.headlines["Messages"] = f"{small / total:.0%} of {total:,} have at most {largest:,} bytes"
