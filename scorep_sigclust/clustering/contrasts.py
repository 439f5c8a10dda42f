"""Say in a few words how a cluster's times, latencies and counts differ from the usual ones.

The usual values are those of one cluster: of the largest that are not idle, the one from which the fewest
ranks differ. A difference is named if it is large, beyond that cluster's scatter, and worth a reader's time.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from scorep_sigclust.clustering import thresholds
from scorep_sigclust.clustering.codes import is_idle
from scorep_sigclust.clustering.quantities import (
    FILE_TIME,
    SLOWEST_THREAD,
    TIME,
    Quantity,
    RateQuantity,
    mean,
)
from scorep_sigclust.clustering.table import LUMPED, evenly
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.run import Run
from scorep_sigclust.text import figure, seconds

_RARE = ", unlike most ranks"
WRITES = "writes the output"
_CANDIDATES = 8  # the largest clusters, one of which has the usual behaviour
_SAMPLE = 1024  # of its ranks, which show its scatter


class Contrasts:
    """Compares `groups` of ranks that run the same code. Methods take a group by its index.

    `quantities[0]` is time.
    """

    def __init__(self, run: Run, groups: Sequence[Ints], quantities: Sequence[Quantity]) -> None:
        means = [_group_means(quantity, groups) for quantity in quantities]
        sizes = np.array([len(ranks) for ranks in groups])

        def against(usual: int) -> list[_Contrast]:
            pairs = zip(quantities, means, strict=True)
            return [_Contrast(run, quantity, own, sizes, usual, groups[usual]) for quantity, own in pairs]

        totals = means[0][:, -1]
        largest = np.lexsort((totals, -sizes))
        busy = largest[~is_idle(totals, sizes)[largest]]
        candidates = [against(usual) for usual in busy[:_CANDIDATES].tolist()]
        importance = [np.ptp(contrast.differences, axis=0) for contrast in candidates[0]]
        self._contrasts = min(candidates, key=lambda contrasts: _disagreement(contrasts, sizes, importance))

    def clear_facts(self, group: int) -> list[str]:
        """Describe the clear differences of a group."""
        facts: list[str] = []
        for contrast in self._contrasts:
            repeats_the_time = facts and contrast.quantity.name == SLOWEST_THREAD
            if not repeats_the_time:
                facts += [contrast.describe(group, row) for row in contrast.leading_rows(group)]
        for place in range(len(facts) - 1):
            if facts[place + 1].endswith(_RARE):  # it is said once, after both facts
                facts[place] = facts[place].removesuffix(_RARE)
        return facts

    def likeness(self, group: int) -> str:
        """Describe a group that has no clear difference."""
        time = self._contrasts[0]
        is_near = time.log_step(group, time.quantity.table.total_row) <= math.log(thresholds.LARGEST_USUAL)
        return "usual times" if is_near else "times within the noise"

    def slight_facts(self, groups: list[int]) -> list[str]:
        """Describe, for each of these groups, the figure in which they differ most, however little."""
        contrast = max(self._contrasts, key=lambda one: np.ptp(one.differences[groups], axis=0).max())
        spread = np.ptp(contrast.differences[groups], axis=0)
        row = int(spread.argmax())
        if len(spread) > 1 and spread[:-1].max() >= thresholds.MAIN_PATH_SHARE * spread[row]:
            row = int(spread[:-1].argmax())
        distances = np.abs(contrast.differences[groups, row])
        # One of them may go without a figure, if it is as good as usual.
        if distances.min() < 1:
            distances[distances.argmin()] = 0
        facts = []
        for group, distance in zip(groups, distances, strict=True):
            facts.append(contrast.describe(group, row) if distance else "")
        return facts


def _group_means(quantity: Quantity, groups: Sequence[Ints]) -> Floats:
    return np.array([quantity.table.per_row(ranks, mean) for ranks in groups])


def _disagreement(contrasts: list[_Contrast], sizes: Ints, importance: list[Floats]) -> float:
    """Count the ranks that differ from the usual group in each call path, weighted by its importance."""
    total = 0.0
    for contrast, row_weights in zip(contrasts, importance, strict=True):
        differs = contrast.is_large * np.where(contrast.differences < 0, thresholds.FASTER_WEIGHT, 1)
        total += float((sizes @ differs * row_weights)[:-1].sum())
    return total


def _deviations(block: Floats) -> Floats:
    return np.sqrt(mean((block - mean(block)[:, None]) ** 2))


class _Contrast:
    """Compares all groups with the usual one, in one quantity.

    Arrays are [groups, rows], and the last row is the total. `differences` is in least differences.
    """

    def __init__(
        self, run: Run, quantity: Quantity, means: Floats, sizes: Ints, usual: int, usual_ranks: Ints
    ) -> None:
        self.quantity = quantity
        self._run = run
        self._means = means
        self._usual = means[usual]
        sample = evenly(usual_ranks, _SAMPLE)
        least = quantity.least_differences(sample)
        plain = self._plain_differences()
        self.differences = plain / np.where(least > 0, least, 1.0)

        # No interruption takes work away, so the floor does not hold for a group that lacks the work.
        floor = quantity.floor * (means * thresholds.LARGEST_FACTOR > self._usual)
        least_step = thresholds.LEAST_STEP * np.minimum(means, self._usual)
        needed = np.maximum(np.maximum(least_step, least), floor)
        self.is_large = (np.abs(plain) >= needed) & (plain != 0)

        scatter = quantity.table.per_row(sample, _deviations)
        by_chance = thresholds.CLEAR_STANDARD_ERRORS * scatter / np.sqrt(sizes)[:, None]
        self._is_clear = self.is_large & (np.abs(plain) >= by_chance)
        self._is_clear &= np.abs(self.differences) >= thresholds.NOTABLE_DIFFERENCES

    def _plain_differences(self) -> Floats:
        """Return the differences in the quantity's own unit, with 0 for those that mean nothing."""
        differences: Floats = self._means - self._usual
        differences[:, :-1] *= self.quantity.table.paths != LUMPED
        if isinstance(self.quantity, RateQuantity):
            differences[(self._means == 0) | (self._usual == 0)] = 0
            # If the rate differs in no call path, its total differs only by the mix of paths.
            is_step = np.abs(differences) > thresholds.LEAST_STEP * self._usual
            differences[:, -1] *= is_step[:, :-1].any(axis=1)
        return differences

    def leading_rows(self, group: int) -> list[int]:
        """Return the one or two call paths that hold most of the difference, or else the total."""
        weights = np.abs(self.differences[group]) * self._is_clear[group]
        total = self.quantity.table.total_row
        heaviest = np.argsort(-weights[:total], kind="stable")[:2].tolist()
        rows = [row for row in heaviest if weights[row]]
        if not rows:
            return [total] if weights[total] else []
        first = rows[0]
        if weights[first] >= thresholds.MAIN_PATH_SHARE * weights[total]:
            return [row for row in rows if weights[row] >= thresholds.SECOND_PATH_SHARE * weights[first]]
        if self.log_step(group, first) > thresholds.STEEP_PATH_FACTOR * self.log_step(group, total):
            return [total, first]
        return [total]

    def log_step(self, group: int, row: int) -> float:
        """Return how far the group is from the usual value, as the logarithm of the factor."""
        own = self._means[group, row]
        usual = self._usual[row]
        if own == usual:
            return 0.0
        return abs(math.log(own / usual)) if own > 0 and usual > 0 else math.inf

    def describe(self, group: int, row: int) -> str:
        """Put the group's value in one row into words: as a factor, or as an amount if that is huge."""
        quantity = self.quantity
        own = float(self._means[group, row])
        usual = float(self._usual[row])
        is_time = quantity.name in (TIME, SLOWEST_THREAD, FILE_TIME)
        path = None
        place = ""
        what = quantity.total_name
        if row != quantity.table.total_row:
            path = int(quantity.table.paths[row])
            place = f" in {self._run.tree.name(path)}"
            what = quantity.name + place

        if own * thresholds.LARGEST_FACTOR <= usual:
            return f"next to no {what}" if own > 0 else f"no {what}"
        if own < usual * thresholds.LARGEST_FACTOR:
            text = f"{format_factor(own / usual)}x the {what}"
            sign = "+" if own > usual else "-"
            return f"{text} ({sign}{seconds(abs(own - usual))})" if is_time else text
        amount = f"{seconds(own)}{place}" if is_time else f"{figure(own)} {what}"
        if path is not None and self._writes_output(path):
            return f"{WRITES}: {amount}"
        everyone = quantity.table.row(row)
        is_rare = 2 * np.count_nonzero(everyone * thresholds.LARGEST_FACTOR > own) < len(everyone)
        return amount + _RARE if is_rare else amount

    def _writes_output(self, path: int) -> bool:
        """Say whether a function is named for writing results, is a write call, or makes one."""
        tree = self._run.tree
        if re.search(r"(write|save|dump)_?(out|result|solution)", tree.regions[path].name, re.I):
            return True
        return bool(_is_write(tree.regions[path]) or tree.where(_is_write)[tree.parents == path].any())


def _is_write(region: Region) -> bool:
    return (region.role == "file io" or region.paradigm == "io") and "write" in region.name.lower()


def format_factor(factor: float) -> str:
    """Format a factor with enough digits to show how far it is from 1, and from 0."""
    if factor >= 9.95:
        return f"{factor:.0f}"
    if not factor > 0.1:
        return f"{factor:.2g}"
    if factor >= 1.5:
        return f"{factor:.1f}"
    if abs(factor - 1) >= 0.015:
        return f"{factor:.2f}"
    if abs(factor - 1) >= 0.0015:
        return f"{factor:.3f}"
    return f"{factor:.5f}"
