"""Whether two ranks are alike at a signature level, from their events themselves.

This restates native/fold/signature.h without its hashes, so that each can check the other.
"""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import field
from itertools import zip_longest
from typing import Any

import numpy as np

from scorep_sigclust.clustering.signatures import LOOSE_LEVELS
from scorep_sigclust.formats.otf2.schema import UNDEFINED_64
from scorep_sigclust.model.arrays import Ints, Mask, Rows
from scorep_sigclust.model.events import EVENT_ROW, Kind
from scorep_sigclust.outputs.messages.calls import (
    ONE_SIDED,
    POINT_TO_POINT,
    RMA_ATOMIC,
    RMA_COLLECTIVE_END,
    Calls,
    first_divergence,
    kind_mask,
)
from scorep_sigclust.outputs.messages.scripts import Span
from scorep_sigclust.records import dataclass

PARAMETERS = "parameters"
"""Not a signature level: `exact` without the polling calls, whose number is a matter of timing."""

_STEP = np.dtype([("key", "u8", (6,)), ("row", EVENT_ROW)])
_MESSAGES, _ONE_SIDED = kind_mask(*POINT_TO_POINT, *ONE_SIDED, Kind.PROBE), kind_mask(*ONE_SIDED)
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
    """Each side is a line of text about one of the ranks."""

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
        """The rows that count in order, each with the key that must be equal."""
        for tally in (self.visits, self.numbers, self.polled):
            tally.clear()
        for rows in self.calls.rows(self.span) if self.span else ():
            rows = rows[~self.calls.paths.local[rows["path"]]] if self.skips_local else rows
            kinds, polls = rows["kind"], self.calls.paths.polling[rows["path"]]
            enters = kinds == Kind.ENTER
            if self.level in ("paths", "visits"):
                paths, counts = np.unique(rows["path"][enters & ~polls], return_counts=True)
                self.visits.update(dict(zip(paths.tolist(), counts.tolist(), strict=True)))
                continue
            signed = self._signed(rows)
            messages = signed & _MESSAGES[kinds]
            if (polled := messages & polls).any():
                pairs = zip(rows["partner"][polled].tolist(), _RECEIVES[kinds[polled]].tolist(), strict=True)
                self.polled.update(pairs)
            records = {"sequence": False, "pattern": messages, "peers": messages}.get(self.level, signed)
            yield self._keyed(rows[(enters | records) & (~polls | (self.level == "exact"))])

    def _signed(self, rows: Rows) -> Mask:
        """Records with parameters, but for plain probes and the windows of other paradigms."""
        kinds = rows["kind"]
        signed: Mask = _HAS_PARAMETERS[kinds] & ~(
            (kinds == Kind.PROBE) & (rows["fields"][:, 3] == UNDEFINED_64)
        )
        for kind, place in _WINDOW_FIELD.items():
            if (own := kinds == kind).any():
                signed[own] = np.isin(rows["fields"][own, place], list(self.calls.mpi_windows))
        return signed

    def _keyed(self, rows: Rows) -> Rows:
        steps = np.zeros(len(rows), _STEP)
        steps["row"], keys, kinds = rows, steps["key"], rows["kind"]
        keys[:, 0], keys[:, 1] = kinds, np.where(kinds == Kind.ENTER, rows["path"], 0)
        messages = _MESSAGES[kinds]
        keys[messages, 5] = self._partner_keys(rows["partner"][messages])
        if self.level in ("exact", PARAMETERS):
            for kind in _EXACT_FIELDS.keys() & set(np.unique(kinds).tolist()):
                own, places = kinds == kind, _EXACT_FIELDS[kind]
                values = rows["fields"][own][:, places]
                if kind in _WINDOW_FIELD:  # a window counts as its communicator
                    windows = values[:, places.index(_WINDOW_FIELD[kind])]
                    windows[:] = [self.calls.mpi_windows[window] for window in windows.tolist()]
                keys[own, 1 : 1 + len(places)] = np.where(values == UNDEFINED_64, np.uint64(0), values)
        return steps

    def _partner_keys(self, partners: Ints) -> Ints:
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
        name = self.calls.location_name(self.rank, self.index) if self.span else f"rank {self.rank}"
        if step is None:
            return f"{name}: makes no further call{'' if self.span else ' on another thread'}"
        row, note = step["row"], ""
        if self.level == "pattern" and _MESSAGES[row["kind"]]:
            note = f"; this is its partner number {step['key'][5]}"
        return f"{name}, MPI event {row['time']:,}: {self.calls.describe(row, self.rank)}{note}"


class Likeness:
    """first_difference for many ranks. Those with the very same scripts need only one comparison."""

    def __init__(self, calls: Calls, level: str) -> None:
        self._calls, self._level = calls, level
        self._alike: dict[int, set[tuple[bytes, ...]]] = {}
        # Equal scripts have equal offsets to their peers, but only in the peers' communicators.
        blind = LOOSE_LEVELS.get(level, (level,))[0] in ("", "paths", "visits", "sequence")
        self._trusts_bytes = blind or calls.peers_are_world_ranks

    def difference(self, rank: int, model: int) -> Difference | None:
        if not self._trusts_bytes:
            return first_difference(self._calls, self._level, rank, model)
        if model not in self._alike:
            self._alike[model] = {self._digests(model)}
        if (own := self._digests(rank)) in self._alike[model]:
            return None
        if not (found := first_difference(self._calls, self._level, rank, model)):
            self._alike[model].add(own)
        return found

    def _digests(self, rank: int) -> tuple[bytes, ...]:
        return tuple(span.digest() for span in self._calls.scripts.of(rank))


def first_difference(calls: Calls, level: str, first: int, second: int) -> Difference | None:
    """None if the ranks are alike. The scripts of one of them must be pinned."""
    ranks, is_loose = (first, second), level in LOOSE_LEVELS
    if is_loose and not (level := LOOSE_LEVELS[level][0]):
        return None
    threads = [
        [
            _Thread(calls, level, rank, n, span, is_loose)
            for n, span in enumerate(calls.scripts.of(rank))
            if span.size
        ]
        for rank in ranks
    ]
    for left, right in _paired(*threads):
        left, right = (
            left or _Thread(calls, level, first, 0, None),
            right or _Thread(calls, level, second, 0, None),
        )
        found = first_divergence(left.steps(), right.steps(), lambda a, b: (a["key"] != b["key"]).any(axis=1))
        if found.first is not None or found.second is not None:
            what = _what_differs(calls, level, ranks, found.first, found.second)
            return Difference(what, left.describe(found.first), right.describe(found.second))
    if level in ("paths", "visits"):
        return _visits_difference(calls, level, ranks, threads)
    if level in ("pattern", "peers"):
        return _partner_difference(calls, level, ranks, threads)
    return None


def _paired(left: list[_Thread], right: list[_Thread]) -> list[tuple[_Thread | None, _Thread | None]]:
    """Threads count without order. Digests only suggest the pairs; their events are still compared."""
    if len(left) <= 1 and len(right) <= 1:
        return list(zip_longest(left, right))
    for thread in (*left, *right):
        digest, count = hashlib.blake2b(), 0
        for steps in thread.steps():
            digest.update(steps["key"].tobytes())
            count += len(steps)
        thread.digest = digest.digest() if count else b""
    waiting = defaultdict(list)
    for thread in right:
        waiting[thread.digest].append(thread)
    pairs: list[tuple[_Thread | None, _Thread | None]] = []
    unmatched = []
    for thread in left:
        if waiting[thread.digest]:
            pairs.append((thread, waiting[thread.digest].pop(0)))
        elif thread.digest:
            unmatched.append(thread)
    others = sorted((one for digest, own in waiting.items() if digest for one in own), key=lambda t: t.index)
    return [*zip_longest(unmatched, others), *pairs]


def _what_differs(calls: Calls, level: str, ranks: tuple[int, int], first: Any, second: Any) -> str:
    if first is None or second is None:
        return "one rank stops"
    if first["key"][0] != second["key"][0] or first["key"][0] == Kind.ENTER:
        both_call = first["key"][0] == second["key"][0]
        return "different calls" if both_call else "different events"
    kind = int(first["key"][0])
    names = list(calls.parameters(first["row"], ranks[0]))
    compared = [names[place] for place in _EXACT_FIELDS[kind]]
    keys = [*compared, *["partner"] * (5 - len(compared))]
    unequal = (first["key"] != second["key"])[1:]
    return "different " + " and ".join(name for name, differs in zip(keys, unequal, strict=True) if differs)


def _visits_difference(
    calls: Calls, level: str, ranks: tuple[int, int], threads: Sequence[list[_Thread]]
) -> Difference | None:
    left, right = (sum((thread.visits for thread in own), Counter()) for own in threads)
    for path in sorted(left.keys() | right.keys()):
        if left[path] != right[path] and (level == "visits" or not left[path] or not right[path]):
            sides = (
                f"rank {rank}: calls {calls.paths.text(path)} {visits[path]:,} times"
                for rank, visits in zip(ranks, (left, right), strict=True)
            )
            return Difference("different numbers of calls", *sides)
    return None


def _partner_difference(
    calls: Calls, level: str, ranks: tuple[int, int], threads: Sequence[list[_Thread]]
) -> Difference | None:
    """What polling calls complete counts without order, and so does which threads share a partner."""
    tables = [
        _partner_table(level, rank, len(calls.archive.ranks), own)
        for rank, own in zip(ranks, threads, strict=True)
    ]
    counts = [Counter(key for key, _ in table) for table in tables]
    if counts[0] == counts[1]:
        return None
    sides = []
    for rank, table, surplus in zip(
        ranks, tables, (counts[0] - counts[1], counts[1] - counts[0]), strict=True
    ):
        sides.append(
            f"rank {rank}: " + next((text for key, text in table if key in surplus), "has no such partner")
        )
    return Difference("different partners, counted over all threads and polling calls", *sides)


def _partner_table(
    level: str, rank: int, rank_count: int, threads: list[_Thread]
) -> list[tuple[Hashable, str]]:
    polled = sum((thread.polled for thread in threads), Counter())
    roles = defaultdict(list)
    for thread in threads:
        for partner, number in thread.numbers.items():
            roles[partner].append((thread.digest, number))
    table: list[tuple[Hashable, str]] = []
    for partner in sorted({partner for partner, _ in polled} | roles.keys()):
        distance = (partner - rank) % rank_count if partner >= 0 else None
        sent, received = polled[partner, False], polled[partner, True]
        text = f"polling completes {received:,} messages from rank {partner} and {sent:,} to it"
        if len(threads) > 1 and level == "pattern":
            text += f"; {len(roles[partner])} of its threads use that partner otherwise"
        table.append(
            ((tuple(sorted(roles[partner])) if level == "pattern" else distance, sent, received), text)
        )
    return table
