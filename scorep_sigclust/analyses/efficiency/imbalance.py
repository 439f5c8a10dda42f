"""Proposes to share work evenly: in single functions, in all the rest, and between coupled codes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.clustering.codes import sort_by_code
from scorep_sigclust.clustering.table import useful_times
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.blame import Blame
from scorep_sigclust.model.breakdown import Breakdown
from scorep_sigclust.model.budget import mean_paths, time_budget
from scorep_sigclust.model.changes import Evened, Scaled
from scorep_sigclust.model.findings import Finding, Remedy, Role
from scorep_sigclust.model.functions import function_name, function_numbers, function_paths, function_sums
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.thresholds import LEAST_SAVING
from scorep_sigclust.model.totals import runners
from scorep_sigclust.model.what_if import typed
from scorep_sigclust.text import name_ranks, seconds

MOST_FUNCTIONS, MOST_CODES = 6, 4
NEAR_THE_TOP = 0.25  # of the way from the busiest rank down to the mean
MOVING_SHARE = 1 / 3  # of an imbalance: if the totals hide more, the delay moves


class Imbalances:
    """`blame` is that of a replay which can be trusted. It shows the delays that move from rank to rank."""

    def __init__(self, result: Result, blame: Blame | None) -> None:
        self._run = run = result.run
        self._blame, self._breakdown = blame, result.products[Breakdown]
        self._least = LEAST_SAVING * self._breakdown.window
        self._work = run.tree.useful & run.window.paths & ~runners(run).streams
        self._codes = _ranks_by_code(result)
        most, self._means = self._function_times()
        self._steady = most - self._means
        critical = function_sums(run, blame.critical * self._work) if blame else 0
        self._excess = np.maximum(self._steady, (critical - self._means) * (most > 0))
        # Within a code that never holds the run up, uneven work costs nothing.
        self._matters = [not blame or blame.critical_by_rank[own].sum() >= self._least for own in self._codes]
        self._excess[~np.array(self._matters)] = 0
        largest = np.argsort(-self._excess, axis=None, kind="stable")[:MOST_FUNCTIONS].tolist()
        places = (divmod(place, self._excess.shape[1]) for place in largest)
        self._chosen = [place for place in places if self._excess[place] >= self._least]

    def _function_times(self) -> tuple[Floats, Floats]:
        """Return the longest and the mean time of a thread, as [codes, functions]."""
        run, numbers = self._run, function_numbers(self._run)
        most, sums, threads = np.zeros((3, len(self._codes), len(run.tree.region_table[0])))
        paths = np.flatnonzero(self._work)
        paths = paths[numbers[paths].argsort(kind="stable")]
        functions, starts = np.unique(numbers[paths], return_index=True)
        codes = np.full(run.rank_count, -1)
        for code, ranks in enumerate(self._codes):
            codes[ranks] = code
        codes = np.where(self._breakdown.weights > 0, codes[run.system.location_ranks], -1)
        for slab in run.window.slabs() if len(paths) else ():
            time = np.add.reduceat(run.window.useful(slab)[:, paths], starts, axis=1)
            for code in range(len(self._codes)):
                own = time[codes[slab.locations.start : slab.locations.stop] == code]
                most[code, functions] = np.maximum(most[code, functions], own.max(axis=0, initial=0))
                sums[code, functions] += own.sum(axis=0)
                threads[code, functions] += np.count_nonzero(own, axis=0)
        return most, sums / np.maximum(threads, [[len(ranks)] for ranks in self._codes])

    def in_functions(self) -> Iterator[Finding]:
        for code, function in self._chosen:
            run, sharers = self._run, self._codes[code]
            paths = function_paths(run, function) & self._work
            ranks, text = self._describe(code, function, paths)
            change, excess = Evened(paths, sharers), float(self._excess[code, function])
            remedy = Remedy(
                "Sharing that work evenly", (change,), excess, what_if=typed(run, paths, sharers, None)
            )
            kind = "root-cause" if self._blame else "imbalance"
            yield Finding(kind, ranks, text, remedy, path=run.tree.path(self._costliest(paths)))

    def _costliest(self, paths: Mask) -> int:
        times = self._blame.imbalance if self._blame else np.zeros(len(paths))
        if not times[paths].any():
            times = time_budget(self._run).all_paths
        return int(np.where(paths, times, -1).argmax())

    def _describe(self, code: int, function: int, paths: Mask) -> tuple[list[int], str]:
        """Return the ranks that are late, and a sentence on them."""
        run, sharers = self._run, self._codes[code]
        lead, mean = f"Imbalance in {function_name(run, paths)}", float(self._means[code, function])
        excess, steady = float(self._excess[code, function]), float(self._steady[code, function])
        if self._blame and steady < (1 - MOVING_SHARE) * excess:
            causes = [cause for cause in self._blame.causes if paths[cause.path]]
            who = "thread" if (causes and causes[0].is_among_threads) or len(sharers) == 1 else "rank"
            times = f"The latest ones take {seconds(mean + excess)} in all, against a mean of {seconds(mean)}"
            ranks = causes[0].ranks if causes else sharers.tolist()
            mostly = f", and is mostly on {name_ranks(ranks)}" * (2 * len(ranks) <= len(sharers))
            return ranks, f"{lead}: the delay moves from {who} to {who}{mostly}. {times}."
        time = np.concatenate([run.window.useful(slab)[:, paths].sum(axis=1) for slab in run.window.slabs()])
        time *= self._breakdown.weights > 0
        longest = np.maximum.reduceat(time, run.system.first_location[:-1])[sharers]
        late = longest >= longest.max() - NEAR_THE_TOP * steady
        ranks = sharers[late].tolist()
        if longest.max() - longest.mean() < steady / 2:
            who = f"the busiest thread of {name_ranks(ranks)} takes {'up to ' * (len(ranks) > 1)}"
        else:
            who = f"{name_ranks(ranks)} {'takes ' if len(ranks) == 1 else 'take up to '}"
        return ranks, f"{lead}: {who}{seconds(longest.max())}, against a mean of {seconds(mean)}."

    def in_the_rest(self) -> Iterator[Finding]:
        """Propose one remedy for many small causes, and for noise."""
        run, changes, excess = self._run, [], self._excess.copy()
        for code, ranks in enumerate(self._codes):
            paths = self._work.copy()
            for function in (function for own, function in self._chosen if own == code):
                paths &= ~function_paths(run, function)
                excess[code, function] = 0
            changes += [Evened(paths, ranks)] * bool(self._matters[code])
        if self._breakdown.threads <= 1 or not changes:
            return
        by_function = excess.max(axis=0)
        largest = [one for one in np.argsort(-by_function, kind="stable")[:2] if by_function[one] > 0]
        examples = [function_paths(run, one) & self._work for one in largest]
        names = " and ".join(function_name(run, paths) for paths in examples)
        whose = "threads" if self._breakdown.threads > run.rank_count else "ranks"
        as_in = f", as in {names}" if names else ""
        text = f"Scattered imbalance: {whose} are late by a little in many places{as_in}."
        remedy = Remedy(
            "Sharing all work evenly in every step", tuple(changes), float(by_function.sum()), Role.REST
        )
        place = {"path": run.tree.path(self._costliest(examples[0]))} if examples else {}
        yield Finding(
            "scattered-imbalance", np.sort(np.concatenate(self._codes)).tolist(), text, remedy, **place
        )

    def between_codes(self) -> Iterator[Finding]:
        """Propose to move ranks to the slowest code. A lone server or master has none to give."""
        run = self._run
        by_rank = np.maximum.reduceat(
            self._breakdown.by_location["computation"], run.system.first_location[:-1]
        )
        loads = [float(by_rank[ranks].max()) for ranks in self._codes]
        slowest = self._codes[int(np.argmax(loads))]
        codes = [
            (ranks, load)
            for ranks, load in zip(self._codes, loads, strict=True)
            if load and (len(ranks) > 1 or ranks is slowest)
        ]
        if len(codes) < 2:
            return
        mean = float(np.average([load for _, load in codes], weights=[len(ranks) for ranks, _ in codes]))
        if max(loads) - mean < self._least:
            return
        others = np.sort(np.concatenate([ranks for ranks, _ in codes if ranks is not slowest]))
        path = int(((mean_paths(run, slowest) - mean_paths(run, others)) * self._work).argmax())
        name = function_name(run, function_paths(run, function_numbers(run)[path]))
        text = (
            f"Imbalance between codes: {name_ranks(slowest.tolist())}, with {name}, "
            f"{'works' if len(slowest) == 1 else 'work'} {seconds(max(loads))}, and "
            f"{name_ranks(others.tolist())} at most {seconds(float(by_rank[others].max()))}."
        )
        changes = tuple(Scaled(self._work, mean / load, ranks) for ranks, load in codes)
        remedy = Remedy("Giving each code ranks in proportion to its work", changes, max(loads) - mean)
        yield Finding("imbalance", slowest.tolist(), text, remedy, path=run.tree.path(path))


def _ranks_by_code(result: Result) -> list[Ints]:
    """Return the largest groups of ranks that run the same code. Only within one can work be shared."""
    clusters = [cluster.ranks for cluster in result.clusters]
    if len(clusters) == 1:
        return clusters
    codes = sort_by_code(result.run.tree, useful_times(result.run), clusters)
    groups = [np.sort(np.concatenate([clusters[place] for place in code.groups])) for code in codes]
    return sorted(groups, key=lambda ranks: -len(ranks))[:MOST_CODES]
