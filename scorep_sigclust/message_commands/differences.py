"""Find the first difference between two ranks at a signature level, from their events themselves.

This restates native/fold/signature.h without its hashes, so that each can check the other.

1. Turn each thread's script into steps: the rows that count at this level, each with a key.
2. Pair the threads of the two ranks, since their order does not count.
3. Compare the keys of each pair in order.
4. Compare what counts without order: the visits, or the partners of polling calls.
"""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import field
from itertools import chain, compress, zip_longest
from typing import Any

import numpy as np

from scorep_sigclust.clustering.signatures import LOOSE_LEVELS
from scorep_sigclust.formats.messages.scripts import Span
from scorep_sigclust.formats.otf2.schema import UNDEFINED_64
from scorep_sigclust.message_commands.calls import (
    ONE_SIDED,
    POINT_TO_POINT,
    RMA_ATOMIC,
    RMA_COLLECTIVE_END,
    Calls,
    first_divergence,
    kind_mask,
)
from scorep_sigclust.model.arrays import Ints, Mask, Rows
from scorep_sigclust.model.events import EVENT_ROW, Kind
from scorep_sigclust.records import dataclass

PARAMETERS = "parameters"
"""Not a signature level: `exact` without the polling calls, whose number is a matter of timing."""

# A key has the row's kind, then its path or up to five fields. A message has its partner last.
_STEP = np.dtype([("key", "u8", (6,)), ("row", EVENT_ROW)])
_MESSAGES = kind_mask(*POINT_TO_POINT, *ONE_SIDED, Kind.PROBE)
_RECEIVES = kind_mask(Kind.RECV, Kind.IRECV, Kind.PROBE, Kind.RMA_GET)
# The fields that `exact` compares, besides the partner.
_EXACT_FIELDS: dict[int, tuple[int, ...]] = {
    **dict.fromkeys(POINT_TO_POINT, (1, 2, 3)),
    **dict.fromkeys((Kind.COLLECTIVE_END, Kind.COLLECTIVE_COMPLETE), (0, 1, 2, 3, 4)),
    **dict.fromkeys((Kind.MRECV, Kind.IMRECV), (1,)),
    **dict.fromkeys((Kind.RMA_PUT, Kind.RMA_GET), (0, 2)),
    Kind.PROBE: (1, 2),
    RMA_ATOMIC: (0, 3),
    RMA_COLLECTIVE_END: (0, 2, 3, 4, 5),
}
_HAS_PARAMETERS = kind_mask(*_EXACT_FIELDS)
_WINDOW_FIELD = {**dict.fromkeys(ONE_SIDED, 0), RMA_COLLECTIVE_END: 2}
_NO_PARTNER = 1 << 40


@dataclass(frozen=True)
class Difference:
    """What differs between two ranks, and a line of text about each of them."""

    what: str
    first: str
    second: str


@dataclass
class _Thread:
    """One location at one level. Going through `steps` fills in what counts without order."""

    calls: Calls
    level: str
    rank: int
    index: int
    span: Span | None
    skips_local: bool = False
    digest: bytes = b""
    visits: Counter[int] = field(default_factory=Counter)  # per path
    numbers: dict[int, int] = field(default_factory=dict)  # per partner
    polled: Counter[tuple[int, bool]] = field(default_factory=Counter)  # per partner, and whether received

    def steps(self) -> Iterator[Rows]:
        """Yield the rows that count in order, each with the key that must be equal."""
        for tally in (self.visits, self.numbers, self.polled):
            tally.clear()
        if self.span is None:
            return
        for rows in self.calls.rows(self.span):
            if self.skips_local:
                rows = rows[~self.calls.paths.local[rows["path"]]]
            polls = self.calls.paths.polling[rows["path"]]
            if self.level in ("paths", "visits"):
                self._count_visits(rows[(rows["kind"] == Kind.ENTER) & ~polls])
            else:
                yield self._keyed(self._ordered_rows(rows, polls))

    def _count_visits(self, enters: Rows) -> None:
        paths, counts = np.unique(enters["path"], return_counts=True)
        self.visits.update(dict(zip(paths.tolist(), counts.tolist(), strict=True)))

    def _ordered_rows(self, rows: Rows, polls: Mask) -> Rows:
        """Return the rows that count in order, and count the messages that polling calls complete."""
        kinds = rows["kind"]
        signed = self._signed(rows)
        messages = signed & _MESSAGES[kinds]
        polled = messages & polls
        if polled.any():
            pairs = zip(rows["partner"][polled].tolist(), _RECEIVES[kinds[polled]].tolist(), strict=True)
            self.polled.update(pairs)
        counted = kinds == Kind.ENTER
        if self.level in ("pattern", "peers"):
            counted |= messages
        elif self.level != "sequence":
            counted |= signed
        if self.level != "exact":
            counted &= ~polls
        chosen: Rows = rows[counted]
        return chosen

    def _signed(self, rows: Rows) -> Mask:
        """Mark the records with parameters, but not plain probes or those on other paradigms' windows."""
        kinds = rows["kind"]
        plain_probes = (kinds == Kind.PROBE) & (rows["fields"][:, 3] == UNDEFINED_64)
        signed: Mask = _HAS_PARAMETERS[kinds] & ~plain_probes
        for kind, place in _WINDOW_FIELD.items():
            of_kind = kinds == kind
            if of_kind.any():
                signed[of_kind] = np.isin(rows["fields"][of_kind, place], list(self.calls.mpi_windows))
        return signed

    def _keyed(self, rows: Rows) -> Rows:
        """Return the rows as steps, each with its key."""
        kinds = rows["kind"]
        steps = np.zeros(len(rows), _STEP)
        steps["row"] = rows
        keys = steps["key"]
        keys[:, 0] = kinds
        keys[:, 1] = np.where(kinds == Kind.ENTER, rows["path"], 0)
        messages = _MESSAGES[kinds]
        keys[messages, 5] = self._partner_keys(rows["partner"][messages])
        if self.level in ("exact", PARAMETERS):
            for kind in _EXACT_FIELDS.keys() & set(np.unique(kinds).tolist()):
                of_kind = kinds == kind
                places = _EXACT_FIELDS[kind]
                values = rows["fields"][of_kind][:, places]
                if kind in _WINDOW_FIELD:  # a window counts as its communicator
                    windows = values[:, places.index(_WINDOW_FIELD[kind])]
                    windows[:] = [self.calls.mpi_windows[window] for window in windows.tolist()]
                keys[of_kind, 1 : 1 + len(places)] = np.where(values == UNDEFINED_64, np.uint64(0), values)
        return steps

    def _partner_keys(self, partners: Ints) -> Ints:
        """Return what counts of each partner: at `pattern` its number by first use, else its offset."""
        if self.level == "pattern":
            distinct, firsts, places = np.unique(partners, return_index=True, return_inverse=True)
            for partner in distinct[firsts.argsort()].tolist():
                self.numbers.setdefault(partner, len(self.numbers) + 1)
            return np.array([self.numbers[partner] for partner in distinct.tolist()], np.uint64)[places]
        offsets = partners - self.rank
        if self.level == "peers":
            offsets %= len(self.calls.archive.ranks)
        return np.where(partners < 0, _NO_PARTNER, offsets).astype(np.uint64)

    def describe(self, step: Any) -> str:
        """Return a step in words. None stands for the end of the steps."""
        if self.span is None:
            return f"rank {self.rank}: makes no further call on another thread"
        name = self.calls.location_name(self.rank, self.index)
        if step is None:
            return f"{name}: makes no further call"
        row = step["row"]
        note = ""
        if self.level == "pattern" and _MESSAGES[row["kind"]]:
            note = f"; this is its partner number {step['key'][5]}"
        return f"{name}, MPI event {row['time']:,}: {self.calls.describe(row, self.rank)}{note}"


class Likeness:
    """Compares many ranks with their models. Ranks with the very same scripts need only one comparison."""

    def __init__(self, calls: Calls, level: str) -> None:
        self._calls = calls
        self._level = level
        self._alike: dict[int, set[tuple[bytes, ...]]] = {}  # per model, the digests of ranks like it
        # Equal scripts have equal offsets to their peers, but only in the peers' communicators.
        ignores_peers = _level_of_events(level) in ("", "paths", "visits", "sequence")
        self._trusts_bytes = ignores_peers or calls.peers_are_world_ranks

    def difference(self, rank: int, model: int) -> Difference | None:
        """Return what `first_difference` does for the two ranks."""
        if not self._trusts_bytes:
            return first_difference(self._calls, self._level, rank, model)
        if model not in self._alike:
            self._alike[model] = {self._digests(model)}
        digests = self._digests(rank)
        if digests in self._alike[model]:
            return None
        found = first_difference(self._calls, self._level, rank, model)
        if found is None:
            self._alike[model].add(digests)
        return found

    def _digests(self, rank: int) -> tuple[bytes, ...]:
        return tuple(span.digest() for span in self._calls.scripts.of(rank))


def first_difference(calls: Calls, level: str, first: int, second: int) -> Difference | None:
    """Return the first difference, or None if the ranks are alike. One rank's scripts must be pinned."""
    ranks = (first, second)
    skips_local = level in LOOSE_LEVELS
    level = _level_of_events(level)
    if not level:
        return None
    threads = [_threads(calls, level, rank, skips_local) for rank in ranks]
    for left, right in _paired(*threads):
        if left is None:
            left = _Thread(calls, level, first, 0, None)
        if right is None:
            right = _Thread(calls, level, second, 0, None)
        divergence = first_divergence(left.steps(), right.steps(), _keys_differ)
        if divergence.found:
            what = _what_differs(calls, first, divergence.first, divergence.second)
            return Difference(what, left.describe(divergence.first), right.describe(divergence.second))
    if level in ("paths", "visits"):
        return _visits_difference(calls, level, ranks, threads)
    if level in ("pattern", "peers"):
        return _partner_difference(calls, level, ranks, threads)
    return None


def _level_of_events(level: str) -> str:
    """Return the level at which events must agree. For a loose level it is another one, or "" for none."""
    return LOOSE_LEVELS[level][0] if level in LOOSE_LEVELS else level


def _threads(calls: Calls, level: str, rank: int, skips_local: bool) -> list[_Thread]:
    """Return the rank's locations that have MPI events."""
    spans = enumerate(calls.scripts.of(rank))
    return [_Thread(calls, level, rank, index, span, skips_local) for index, span in spans if span.size]


def _keys_differ(first: Rows, second: Rows) -> Mask:
    differs: Mask = np.asarray((first["key"] != second["key"]).any(axis=1))
    return differs


def _paired(left: list[_Thread], right: list[_Thread]) -> list[tuple[_Thread | None, _Thread | None]]:
    """Pair the threads of two ranks, with those that have no equal first.

    Digests only suggest the pairs. Their events are still compared.
    """
    if len(left) <= 1 and len(right) <= 1:
        return list(zip_longest(left, right))
    for thread in (*left, *right):
        thread.digest = _digest(thread)
    candidates = defaultdict(list)
    for thread in right:
        candidates[thread.digest].append(thread)
    pairs: list[tuple[_Thread | None, _Thread | None]] = []
    unmatched_left = []
    for thread in left:
        if candidates[thread.digest]:
            pairs.append((thread, candidates[thread.digest].pop(0)))
        elif thread.digest:
            unmatched_left.append(thread)
    unmatched_right = [thread for thread in chain.from_iterable(candidates.values()) if thread.digest]
    unmatched_right.sort(key=lambda thread: thread.index)
    return [*zip_longest(unmatched_left, unmatched_right), *pairs]


def _digest(thread: _Thread) -> bytes:
    """Return a hash of a thread's keys, or no bytes if it has no steps."""
    digest = hashlib.blake2b()
    count = 0
    for steps in thread.steps():
        digest.update(steps["key"].tobytes())
        count += len(steps)
    return digest.digest() if count else b""


def _what_differs(calls: Calls, first_rank: int, first: Any, second: Any) -> str:
    """Say in a few words how two steps differ."""
    if first is None or second is None:
        return "one rank stops"
    kind = int(first["key"][0])
    if kind != second["key"][0]:
        return "different events"
    if kind == Kind.ENTER:
        return "different calls"
    names = list(calls.parameters(first["row"], first_rank))
    key_names = [names[place] for place in _EXACT_FIELDS[kind]]
    key_names += ["partner"] * (5 - len(key_names))
    unequal = (first["key"] != second["key"])[1:]
    return "different " + " and ".join(compress(key_names, unequal))


def _visits_difference(
    calls: Calls, level: str, ranks: tuple[int, int], threads: Sequence[list[_Thread]]
) -> Difference | None:
    """Return the first path that only one rank visits or, at `visits`, that they visit unequally often."""
    left: Counter[int] = sum((thread.visits for thread in threads[0]), Counter())
    right: Counter[int] = sum((thread.visits for thread in threads[1]), Counter())
    for path in sorted(left.keys() | right.keys()):
        only_one_visits = not left[path] or not right[path]
        if left[path] != right[path] and (level == "visits" or only_one_visits):
            name = calls.paths.text(path)
            return Difference(
                "different numbers of calls",
                f"rank {ranks[0]}: calls {name} {left[path]:,} times",
                f"rank {ranks[1]}: calls {name} {right[path]:,} times",
            )
    return None


def _partner_difference(
    calls: Calls, level: str, ranks: tuple[int, int], threads: Sequence[list[_Thread]]
) -> Difference | None:
    """Compare what counts without order: the messages that polling completes, and who shares a partner."""
    rank_count = len(calls.archive.ranks)
    left = _partner_table(level, ranks[0], rank_count, threads[0])
    right = _partner_table(level, ranks[1], rank_count, threads[1])
    left_counts = Counter(key for key, _ in left)
    right_counts = Counter(key for key, _ in right)
    if left_counts == right_counts:
        return None
    return Difference(
        "different partners, counted over all threads and polling calls",
        f"rank {ranks[0]}: {_first_surplus(left, left_counts - right_counts)}",
        f"rank {ranks[1]}: {_first_surplus(right, right_counts - left_counts)}",
    )


def _first_surplus(table: list[tuple[Hashable, str]], surplus: Counter[Hashable]) -> str:
    for key, text in table:
        if key in surplus:
            return text
    return "has no such partner"


def _partner_table(
    level: str, rank: int, rank_count: int, threads: list[_Thread]
) -> list[tuple[Hashable, str]]:
    """Return, for each of a rank's partners, the key that is compared and a description."""
    polled = sum((thread.polled for thread in threads), Counter())
    roles = defaultdict(list)
    for thread in threads:
        for partner, number in thread.numbers.items():
            roles[partner].append((thread.digest, number))
    table: list[tuple[Hashable, str]] = []
    for partner in sorted({partner for partner, _ in polled} | roles.keys()):
        sent = polled[partner, False]
        received = polled[partner, True]
        text = f"polling completes {received:,} messages from rank {partner} and {sent:,} to it"
        if len(threads) > 1 and level == "pattern":
            text += f"; {len(roles[partner])} of its threads use that partner otherwise"
        identity: Hashable
        if level == "pattern":
            identity = tuple(sorted(roles[partner]))
        elif partner >= 0:
            identity = (partner - rank) % rank_count
        else:
            identity = None
        table.append(((identity, sent, received), text))
    return table
