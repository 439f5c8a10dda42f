"""Proposes to share work evenly: in single functions, in all the rest, and between coupled codes.

Work can be shared only among ranks that run the same code, so the ranks are first grouped by their code.
A function's excess is the time of its busiest thread less the mean. With a trusted replay, its time on the
critical path counts too, which shows a delay that moves from rank to rank. The functions with the largest
excess get a remedy each, and one remedy covers all others.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.analyses.efficiency.thresholds import (
    MAX_CODES,
    MAX_UNEVEN_FUNCTIONS,
    MOVING_SHARE,
    NEAR_THE_BUSIEST,
)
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

EXAMPLES = 2  # functions that the finding on scattered imbalance names


class Imbalances:
    """Finds uneven work. `blame` is that of a replay which can be trusted, or None."""

    def __init__(self, result: Result, blame: Blame | None) -> None:
        run = result.run
        self._run = run
        self._blame = blame
        self._breakdown = result.products[Breakdown]
        self._least = LEAST_SAVING * self._breakdown.window
        self._work = run.tree.useful & run.window.paths & ~runners(run).streams
        self._codes = _ranks_by_code(result)

        # These are seconds, as [codes, functions].
        longest, self._means = self._function_times()
        self._excess_in_totals = longest - self._means
        self._excess = self._excess_in_totals.copy()

        # Within a code that never holds the run up, uneven work costs nothing.
        self._is_critical = np.ones(len(self._codes), bool)
        if blame:
            critical = function_sums(run, blame.critical * self._work)
            self._excess = np.maximum(self._excess, (critical - self._means) * (longest > 0))
            for code, ranks in enumerate(self._codes):
                self._is_critical[code] = blame.critical_by_rank[ranks].sum() >= self._least
        self._excess = self._excess.clip(0)
        self._excess[~self._is_critical] = 0
        self._most_uneven = self._largest_excesses()

    def _function_times(self) -> tuple[Floats, Floats]:
        """Return the longest and the mean time of a thread, as [codes, functions]."""
        run = self._run
        longest, sums, threads = np.zeros((3, len(self._codes), len(run.tree.region_table[0])))
        numbers = function_numbers(run)
        paths = np.flatnonzero(self._work)
        if not len(paths):
            return longest, sums
        paths = paths[numbers[paths].argsort(kind="stable")]
        functions, starts = np.unique(numbers[paths], return_index=True)
        location_codes = self._location_codes()
        for slab in run.window.slabs():
            time = np.add.reduceat(run.window.useful(slab)[:, paths], starts, axis=1)
            codes = location_codes[slab.locations.start : slab.locations.stop]
            for code in range(len(self._codes)):
                own = time[codes == code]
                longest[code, functions] = np.maximum(longest[code, functions], own.max(axis=0, initial=0))
                sums[code, functions] += own.sum(axis=0)
                threads[code, functions] += np.count_nonzero(own, axis=0)
        rank_counts = [[len(ranks)] for ranks in self._codes]
        return longest, sums / np.maximum(threads, rank_counts)

    def _location_codes(self) -> Ints:
        """Return the code that each location runs, or -1 if it has none or is no worker."""
        rank_codes = np.full(self._run.rank_count, -1)
        for code, ranks in enumerate(self._codes):
            rank_codes[ranks] = code
        return np.where(self._breakdown.weights > 0, rank_codes[self._run.system.location_ranks], -1)

    def _largest_excesses(self) -> list[tuple[int, int]]:
        """Return the pairs of a code and a function that deserve a remedy of their own."""
        pairs = []
        for place in np.argsort(-self._excess, axis=None, kind="stable")[:MAX_UNEVEN_FUNCTIONS].tolist():
            code, function = divmod(place, self._excess.shape[1])
            if self._excess[code, function] >= self._least:
                pairs.append((code, function))
        return pairs

    def in_functions(self) -> Iterator[Finding]:
        """Propose a remedy for each of the most uneven functions."""
        run = self._run
        kind = "root-cause" if self._blame else "imbalance"
        for code, function in self._most_uneven:
            sharers = self._codes[code]
            paths = function_paths(run, function) & self._work
            excess = float(self._excess[code, function])
            if self._blame and self._excess_in_totals[code, function] < (1 - MOVING_SHARE) * excess:
                ranks, text = self._describe_moving(code, function, paths, self._blame)
            else:
                ranks, text = self._describe_steady(code, function, paths)
            text = f"Imbalance in {function_name(run, paths)}: {text}"
            what_if = typed(run, paths, sharers, None)
            remedy = Remedy("Sharing that work evenly", (Evened(paths, sharers),), excess, what_if=what_if)
            yield Finding(kind, ranks, text, remedy, path=self._costliest(paths))

    def _costliest(self, paths: Mask) -> list[str]:
        """Return the one of these call paths that causes most waiting, or else takes most time."""
        if self._blame and self._blame.imbalance[paths].any():
            times = self._blame.imbalance
        else:
            times = time_budget(self._run).all_paths
        return self._run.tree.path(int(np.where(paths, times, -1).argmax()))

    def _describe_moving(self, code: int, function: int, paths: Mask, blame: Blame) -> tuple[list[int], str]:
        """Return the ranks that are late in turn, and the words for that."""
        sharers = self._codes[code]
        cause = next((cause for cause in blame.causes if paths[cause.path]), None)
        ranks = cause.ranks if cause else sharers.tolist()
        is_among_threads = len(sharers) == 1 or (cause and cause.is_among_threads)
        who = "thread" if is_among_threads else "rank"
        text = f"the delay moves from {who} to {who}"
        if 2 * len(ranks) <= len(sharers):
            text += f", and is mostly on {name_ranks(ranks)}"
        mean = float(self._means[code, function])
        latest = mean + float(self._excess[code, function])
        text += f". The latest ones take {seconds(latest)} in all, against a mean of {seconds(mean)}."
        return ranks, text

    def _describe_steady(self, code: int, function: int, paths: Mask) -> tuple[list[int], str]:
        """Return the ranks that are late throughout, and the words for that."""
        run = self._run
        sharers = self._codes[code]
        excess = float(self._excess_in_totals[code, function])
        time = np.concatenate([run.window.useful(slab)[:, paths].sum(axis=1) for slab in run.window.slabs()])
        time *= self._breakdown.weights > 0
        longest = np.maximum.reduceat(time, run.system.first_location[:-1])[sharers]
        ranks = sharers[longest >= longest.max() - NEAR_THE_BUSIEST * excess].tolist()
        amount = seconds(longest.max())
        if len(ranks) > 1:
            amount = f"up to {amount}"
        is_among_threads = longest.max() - longest.mean() < excess / 2
        if is_among_threads:
            who = f"the busiest thread of {name_ranks(ranks)} takes"
        else:
            who = f"{name_ranks(ranks)} {'takes' if len(ranks) == 1 else 'take'}"
        return ranks, f"{who} {amount}, against a mean of {seconds(float(self._means[code, function]))}."

    def in_the_rest(self) -> Iterator[Finding]:
        """Propose one remedy for many small causes, and for noise."""
        run = self._run
        excess = self._excess.copy()
        other_work = [self._work.copy() for _ in self._codes]
        for code, function in self._most_uneven:
            other_work[code] &= ~function_paths(run, function)
            excess[code, function] = 0
        changes = [Evened(other_work[code], self._codes[code]) for code in np.flatnonzero(self._is_critical)]
        if self._breakdown.threads <= 1 or not changes:
            return

        by_function = excess.max(axis=0)
        largest = np.argsort(-by_function, kind="stable")[:EXAMPLES]
        examples = [function_paths(run, one) & self._work for one in largest if by_function[one] > 0]
        who = "threads" if self._breakdown.threads > run.rank_count else "ranks"
        text = f"Scattered imbalance: {who} are late by a little in many places"
        place = {}
        if examples:
            text += ", as in " + " and ".join(function_name(run, paths) for paths in examples)
            place["path"] = self._costliest(examples[0])
        guess = float(by_function.sum())
        remedy = Remedy("Sharing all work evenly in every step", tuple(changes), guess, Role.REST)
        ranks = np.sort(np.concatenate(self._codes)).tolist()
        yield Finding("scattered-imbalance", ranks, f"{text}.", remedy, **place)

    def between_codes(self) -> Iterator[Finding]:
        """Propose to move ranks to the slowest code. A lone server or master has none to give."""
        run = self._run
        computation = self._breakdown.by_location["computation"]
        by_rank = np.maximum.reduceat(computation, run.system.first_location[:-1])
        all_loads = [float(by_rank[ranks].max()) for ranks in self._codes]
        longest = max(all_loads)
        slowest = self._codes[all_loads.index(longest)]
        codes = []
        loads = []
        for ranks, load in zip(self._codes, all_loads, strict=True):
            if load and (len(ranks) > 1 or ranks is slowest):
                codes.append(ranks)
                loads.append(load)
        if len(codes) < 2:
            return
        mean = float(np.average(loads, weights=list(map(len, codes))))
        if longest - mean < self._least:
            return

        others = np.sort(np.concatenate([ranks for ranks in codes if ranks is not slowest]))
        extra_work = (mean_paths(run, slowest) - mean_paths(run, others)) * self._work
        path = int(extra_work.argmax())
        name = function_name(run, function_paths(run, function_numbers(run)[path]))
        text = (
            f"Imbalance between codes: {name_ranks(slowest.tolist())}, with {name}, "
            f"{'works' if len(slowest) == 1 else 'work'} {seconds(longest)}, and "
            f"{name_ranks(others.tolist())} at most {seconds(float(by_rank[others].max()))}."
        )
        changes = [Scaled(self._work, mean / load, ranks) for ranks, load in zip(codes, loads, strict=True)]
        remedy = Remedy("Giving each code ranks in proportion to its work", tuple(changes), longest - mean)
        yield Finding("imbalance", slowest.tolist(), text, remedy, path=run.tree.path(path))


def _ranks_by_code(result: Result) -> list[Ints]:
    """Return the largest groups of ranks that run the same code."""
    clusters = [cluster.ranks for cluster in result.clusters]
    if len(clusters) == 1:
        return clusters
    groups = []
    for code in sort_by_code(result.run.tree, useful_times(result.run), clusters):
        groups.append(np.sort(np.concatenate([clusters[place] for place in code.groups])))
    return sorted(groups, key=lambda ranks: -len(ranks))[:MAX_CODES]
