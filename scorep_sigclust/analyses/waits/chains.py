"""Follows one delay of a root cause from rank to rank, to show where it is felt.

The replay adds up what each cause costs, and forgets through which waits. So this picks a wait that the cause
explains, by the replay's own rule, and follows the waits that it is handed on to.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.blame import Cause
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.waiting import Waiting, WaitKind
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.readers.otf2.running import MainThreads
from scorep_sigclust.records import dataclass

MOST_WAITS, FEWEST_PER_RANK = 500_000, 16  # A longer run is searched only at its beginning.
MOST_CANDIDATES = 64  # per call that waits
LEAST_PASSED = 0.25  # A wait that is shorter than this share of the delay does not count as passing it on.
MOST_PASSED = 4  # One that is so many times as long as the wait before it mostly has other causes.
MOST_LINKS = 256

# One wait, on the common clock. `rank` waits for `cause`, with which it last was in step at `since`.
LINK_ROW = np.dtype(
    [
        *((name, "f8") for name in ("since", "start", "end", "seconds")),
        *((name, "u4") for name in ("rank", "cause", "path")),
    ]
)


@dataclass(frozen=True, eq=False)
class Chain:
    rank: int  # that is late
    moment: float  # in the middle of its late work
    waiter: int  # one of those that wait for it
    delay: float  # the seconds by which it takes longer in the cause than that rank
    links: list[Rows]  # LINK_ROW: the waits for that rank, then those for the ranks that waited, and so on


class Chains:
    def __init__(self, run: Run, origin: TraceOrigin, waiting: Waiting) -> None:
        self._run = run
        self._threads = MainThreads(run, origin, waiting.clock_shifts)
        self._waits = np.concatenate(
            [np.empty(0, LINK_ROW), *_waits_for_ranks(waiting, self._threads.locations)]
        )

    def of(self, cause: Cause) -> Chain | None:
        """Return None if no wait of another rank is found that the cause explains."""
        rank = int(cause.by_rank.argmax())
        name = self._run.tree.regions[cause.path].name
        candidates = self._longest_for(rank)
        if not len(candidates) or not self._threads.can_read(rank):
            return None
        moments = np.linspace(candidates["since"], candidates["end"], 33, axis=1)
        reached = self._time_in(name, rank, moments)
        own = reached[:, -1] - reached[:, 0]

        # The waiter's events tell which part of that time is a delay.
        waiter = int(candidates["rank"][np.minimum(own, candidates["seconds"]).argmax()])
        if not self._threads.can_read(waiter):
            return None
        others = self._time_in(name, waiter, np.column_stack([candidates["since"], candidates["start"]]))
        delays = (own - others[:, 1] + others[:, 0]) * (candidates["rank"] == waiter)
        explained = np.minimum(delays, candidates["seconds"])
        best = int(explained.argmax())
        if explained[best] <= 0:
            return None
        moment = float(moments[best, reached[best].searchsorted(reached[best, 0] + own[best] / 2)])
        moment = min(moment, float(moments[best, -2]))
        links = list(self._follow(rank, moment, LEAST_PASSED * explained[best]))
        return Chain(rank, moment, waiter, float(delays[best]), links)

    def _longest_for(self, rank: int) -> Rows:
        waits = self._waits[self._waits["cause"] == rank]
        waits = waits[np.lexsort((-waits["seconds"], waits["path"]))]
        longest: Rows = waits[_places_in_runs(waits["path"]) < MOST_CANDIDATES]
        return longest

    def _time_in(self, name: str, rank: int, moments: Floats) -> Floats:
        """Return a rank's own seconds in a function, from the earliest of the moments up to each."""
        is_it = np.array([*(region.name == name for region in self._threads.regions), False])
        reached = np.zeros(moments.shape)
        last_time, last_region = float(moments.min()), -1
        for _, times, regions in self._threads.switches(rank, [(last_time, float(moments.max()))]):
            times, regions = np.append(last_time, times), np.append(last_region, regions)
            sums = np.append(0, np.cumsum(np.diff(times) * is_it[regions[:-1]]))
            reached += np.interp(moments, times, sums)
            last_time, last_region = times[-1], regions[-1]
        return reached

    def _follow(self, rank: int, moment: float, least_seconds: float) -> Iterator[Rows]:
        """A wait takes a delay over if its cause was held up after the two were last in step."""
        waits = self._waits[(self._waits["seconds"] >= least_seconds) & (self._waits["end"] > moment)]
        waits = waits[_places_in_runs(waits["rank"]) < FEWEST_PER_RANK]
        held_up = np.full(self._run.rank_count, np.nan)
        held_up[rank] = moment
        longest = np.inf
        for _ in range(MOST_LINKS):
            when = held_up[waits["cause"]]
            link = waits[(waits["since"] <= when) & (when < waits["end"]) & (waits["seconds"] <= longest)]
            link = link[_places_in_runs(link["rank"]) == 0]
            if not len(link):
                return
            yield link
            longest = MOST_PASSED * link["seconds"].max()
            held_up[:] = np.nan
            held_up[link["rank"]] = (link["start"] + link["end"]) / 2
            waits = waits[np.isnan(held_up[waits["rank"]])]


def _waits_for_ranks(waiting: Waiting, main_threads: Ints) -> Iterator[Rows]:
    """Yield LINK_ROW for the waits in the window, by rank and time."""
    is_for_ranks = np.array([kind.is_for_ranks for kind in WaitKind])
    per_rank = max(MOST_WAITS // len(main_threads), FEWEST_PER_RANK)
    for ranks, rows in replace(waiting, counts=waiting.counts.clip(0, per_rank)).blocks(main_threads):
        links = np.empty(len(rows), LINK_ROW)
        for name in ("since", "start", "end"):
            links[name] = rows[name] + waiting.clock_shifts[ranks]
        for name in ("seconds", "cause", "path"):
            links[name] = rows[name]
        links["rank"] = ranks
        yield links[is_for_ranks[rows["kind"]] & (rows["inside"] > 0) & (rows["cause"] != ranks)]


def _places_in_runs(keys: Ints) -> Ints:
    """Number the equal keys from 0. The keys are sorted."""
    places: Ints = np.arange(len(keys)) - keys.searchsorted(keys)
    return places
