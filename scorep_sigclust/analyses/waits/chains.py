"""Follows one delay of a root cause from rank to rank, to show where it is felt.

The replay adds up what each cause costs, and forgets through which waits. So this finds one example again:

1. Take the rank that causes most, and the longest waits for it.
2. Read its events and those of one waiter again. Pick the wait that the cause explains best by the replay's
   own rule: the late rank has spent longer in the cause than the waiter, since the two were last in step.
3. Follow the waits that this delay is passed on to. The waits at one distance from the cause are a *link*.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scorep_sigclust.analyses.waits.thresholds import LEAST_PASSED, MOST_PASSED
from scorep_sigclust.model.arrays import Floats, Ints, Rows
from scorep_sigclust.model.blame import Cause
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.waiting import Waiting, WaitKind
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.readers.otf2.running import NOTHING, MainThreads
from scorep_sigclust.records import dataclass

MOST_WAITS = 500_000  # A longer run is searched only at its beginning.
FEWEST_PER_RANK = 16  # waits that are searched, however many ranks there are
MOST_CANDIDATES = 64  # per call that waits
MOMENTS_PER_CANDIDATE = 33  # at which the late rank's time is sampled, to find the middle of its work
MOST_LINKS = 256

# One wait, on the common clock. `rank` waits for `cause`, with which it last was in step at `since`.
LINK_ROW = np.dtype(
    [
        ("since", "f8"),
        ("start", "f8"),
        ("end", "f8"),
        ("seconds", "f8"),
        ("rank", "u4"),
        ("cause", "u4"),
        ("path", "u4"),
    ]
)


@dataclass(frozen=True, eq=False)
class Chain:
    """One delay, and the waits that follow from it."""

    rank: int  # that is late
    moment: float  # in the middle of its late work
    waiter: int  # one of those that wait for it
    delay: float  # the seconds by which it takes longer in the cause than that rank
    links: list[Rows]  # LINK_ROW: the waits for that rank, then those for the ranks that waited, and so on


class Chains:
    """Finds chains among the waits of a trace's main threads."""

    def __init__(self, run: Run, origin: TraceOrigin, waiting: Waiting) -> None:
        self._run = run
        self._threads = MainThreads(run, origin, waiting.clock_shifts)
        self._waits = np.concatenate(
            [np.empty(0, LINK_ROW), *_waits_for_ranks(waiting, self._threads.locations)]
        )

    def of(self, cause: Cause) -> Chain | None:
        """Return a cause's chain, or None if no wait of another rank is found that the cause explains."""
        rank = int(cause.by_rank.argmax())
        name = self._run.tree.regions[cause.path].name
        candidates = self._longest_for(rank)
        if not len(candidates) or not self._threads.can_read(rank):
            return None
        moments = np.linspace(candidates["since"], candidates["end"], MOMENTS_PER_CANDIDATE, axis=1)
        reached = self._time_in(name, rank, moments)
        late_work = reached[:, -1]

        # The waiter's events tell which part of that time is a delay.
        waiter = int(candidates["rank"][np.minimum(late_work, candidates["seconds"]).argmax()])
        if not self._threads.can_read(waiter):
            return None
        of_waiter = self._time_in(name, waiter, np.column_stack([candidates["since"], candidates["start"]]))
        delays = (late_work - of_waiter[:, -1]) * (candidates["rank"] == waiter)
        explained = np.minimum(delays, candidates["seconds"])
        best = int(explained.argmax())
        if explained[best] <= 0:
            return None

        halfway = reached[best].searchsorted(late_work[best] / 2)
        moment = float(min(moments[best, halfway], moments[best, -2]))  # the last moment ends the wait
        links = list(self._follow(rank, moment, LEAST_PASSED * explained[best]))
        return Chain(rank, moment, waiter, float(delays[best]), links)

    def _longest_for(self, rank: int) -> Rows:
        """Return the longest waits for a rank, of each call path that waits."""
        waits = self._waits[self._waits["cause"] == rank]
        waits = waits[np.lexsort((-waits["seconds"], waits["path"]))]
        longest: Rows = waits[_places_in_runs(waits["path"]) < MOST_CANDIDATES]
        return longest

    def _time_in(self, name: str, rank: int, moments: Floats) -> Floats:
        """Return a rank's own seconds in a function, from the first moment of each row up to each of them."""
        # The last entry is for NOTHING, which is -1.
        is_function = np.array([region.name == name for region in self._threads.regions] + [False])
        reached = np.zeros(moments.shape)
        last_time = float(moments.min())
        last_region = NOTHING
        for times, regions in self._threads.switches(rank, moments[:, [0, -1]]):
            times = np.append(last_time, times)
            regions = np.append(last_region, regions)
            sums = np.append(0, np.cumsum(np.diff(times) * is_function[regions[:-1]]))
            reached += np.interp(moments, times, sums)
            last_time = times[-1]
            last_region = regions[-1]
        return reached - reached[:, :1]

    def _follow(self, rank: int, moment: float, least_seconds: float) -> Iterator[Rows]:
        """Yield the links. A wait takes a delay over if its cause was held up after the two were in step."""
        waits = self._waits[(self._waits["seconds"] >= least_seconds) & (self._waits["end"] > moment)]
        waits = waits[_places_in_runs(waits["rank"]) < FEWEST_PER_RANK]
        held_up = np.full(self._run.rank_count, np.nan)  # per rank of the last link: when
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
            waits = waits[np.isnan(held_up[waits["rank"]])]  # a rank is in only one link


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
