"""Says in a few words how a cluster's times, latencies and counts differ from the commonest ones."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from scorep_sigclust.clustering.codes import is_idle
from scorep_sigclust.clustering.gaps import LEAST_STEP
from scorep_sigclust.clustering.quantities import (
    FILE_TIME,
    SLOWEST_THREAD,
    WORTH_A_LINE,
    Quantity,
    RateQuantity,
    mean,
)
from scorep_sigclust.clustering.table import LUMPED, evenly
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.run import Run
from scorep_sigclust.text import figure, seconds

WRITES = "writes the output"
_CANDIDATES = 8  # the largest clusters, one of which has the commonest behaviour
_FASTER = 1.1  # of two behaviours that are about as common, the faster is the usual one
_LARGEST_USUAL = 1.25  # a total that is further from the usual one is not called usual
_LARGEST_FACTOR = 30  # beyond it, the factor says only how small the other figure is


class Contrasts:
    """Compares `groups` of ranks that run the same code. Methods take a group by its index.

    `quantities[0]` is time.
    """

    def __init__(self, run: Run, groups: Sequence[Ints], quantities: Sequence[Quantity]) -> None:
        means = [
            np.array([quantity.table.per_row(ranks, mean) for ranks in groups]) for quantity in quantities
        ]
        sizes = np.array([len(ranks) for ranks in groups])

        def against(usual: int) -> list[_Contrast]:
            return [
                _Contrast(run, *pair, sizes, usual, groups[usual])
                for pair in zip(quantities, means, strict=True)
            ]

        totals = means[0][:, -1]
        largest = np.lexsort((totals, -sizes))
        busy = largest[~is_idle(totals, sizes)[largest]]
        candidates = [against(usual) for usual in busy[:_CANDIDATES].tolist()]
        stakes = [np.ptp(contrast.signed_weights, axis=0) for contrast in candidates[0]]

        def dissent(contrasts: list[_Contrast]) -> float:
            return sum(
                float(
                    (sizes @ (own.is_large * np.where(own.signed_weights < 0, _FASTER, 1)) * stake)[:-1].sum()
                )
                for own, stake in zip(contrasts, stakes, strict=True)
            )

        self._contrasts = min(candidates, key=dissent)

    def clear(self, group: int) -> list[str]:
        facts: list[str] = []
        for contrast in self._contrasts:
            if not (facts and contrast.quantity.name == SLOWEST_THREAD):
                facts += [contrast.describe(group, row) for row in contrast.leading_rows(group)]
        return facts

    def likeness(self, group: int) -> str:
        """What to say of a group without a clear difference."""
        time = self._contrasts[0]
        is_near = time.step(group, time.quantity.table.total_row) <= math.log(_LARGEST_USUAL)
        return "usual times" if is_near else "times within the noise"

    def telling_apart(self, groups: list[int]) -> list[str]:
        """For each, the figure in which these groups differ most, however little."""
        spreads = [np.ptp(contrast.signed_weights[groups], axis=0) for contrast in self._contrasts]
        contrast, spread = max(zip(self._contrasts, spreads, strict=True), key=lambda pair: pair[1].max())
        row = int(spread.argmax())
        if len(spread) > 1 and spread[:-1].max() >= 2 / 3 * spread[row]:
            row = int(spread[:-1].argmax())
        weights = np.abs(contrast.signed_weights[groups, row])
        # One of them may go without a figure, if it is as good as usual.
        weights[weights.argmin()] *= weights.min() >= 1
        return [
            contrast.describe(group, row) if own else "" for group, own in zip(groups, weights, strict=True)
        ]


class _Contrast:
    """One quantity against one group. Arrays are [groups, rows], and the last row is the total."""

    def __init__(
        self, run: Run, quantity: Quantity, means: Floats, sizes: Ints, usual: int, ranks: Ints
    ) -> None:
        self.quantity, self._run, self._means, self._usual = quantity, run, means, means[usual]
        table, sample = quantity.table, evenly(ranks, 1024)
        least = quantity.least_differences(sample)
        differences = means - self._usual
        differences[:, :-1] *= table.paths != LUMPED
        if isinstance(quantity, RateQuantity):
            differences[(means == 0) | (self._usual == 0)] = 0
            # Otherwise only the mix of call paths differs.
            differences[:, -1] *= (np.abs(differences) > LEAST_STEP * self._usual)[:, :-1].any(axis=1)
        self.signed_weights = differences / np.where(least > 0, least, 1.0)
        floor = quantity.floor * (means * _LARGEST_FACTOR > self._usual)  # no interruption takes work away
        large = np.maximum(np.maximum(LEAST_STEP * np.minimum(means, self._usual), least), floor)
        self.is_large = (np.abs(differences) >= large) & (differences != 0)
        scatter = table.per_row(sample, lambda block: np.sqrt(mean((block - mean(block)[:, None]) ** 2)))
        self._is_clear = self.is_large & (np.abs(differences) >= 3 * scatter / np.sqrt(sizes)[:, None])
        self._is_clear &= np.abs(self.signed_weights) >= WORTH_A_LINE

    def leading_rows(self, group: int) -> list[int]:
        """The one or two call paths that hold most of the difference, or else the total."""
        weights = np.abs(self.signed_weights[group]) * self._is_clear[group]
        rows = [row for row in np.argsort(-weights[:-1], kind="stable")[:2].tolist() if weights[row]]
        if weights[-1] and not (rows and weights[rows[0]] >= 2 / 3 * weights[-1]):
            total = len(weights) - 1
            return [
                total,
                *(row for row in rows[:1] if self.step(group, row) > 2 * self.step(group, total)),
            ]
        return [row for row in rows if weights[row] >= weights[rows[0]] / 3]

    def step(self, group: int, row: int) -> float:
        """How far the group is from the usual value, as the logarithm of the factor."""
        own, usual = self._means[group, row], self._usual[row]
        if own == usual:
            return 0.0
        return abs(math.log(own / usual)) if own > 0 and usual > 0 else math.inf

    def describe(self, group: int, row: int) -> str:
        quantity, own, usual = self.quantity, float(self._means[group, row]), float(self._usual[row])
        is_total = row == quantity.table.total_row
        path = 0 if is_total else int(quantity.table.paths[row])
        place = "" if is_total else f" in {self._run.tree.name(path)}"
        what = quantity.total_name if is_total else quantity.name + place
        if own * _LARGEST_FACTOR <= usual:
            return f"{'next to ' * (own > 0)}no {what}"
        is_time = quantity.name in ("time", SLOWEST_THREAD, FILE_TIME)
        if own < usual * _LARGEST_FACTOR:
            difference = f" ({'+' if own > usual else '-'}{seconds(abs(own - usual))})" if is_time else ""
            return f"{format_factor(own / usual)}x the {what}{difference}"
        amount = f"{seconds(own)}{place}" if is_time else f"{figure(own)} {what}"
        if not is_total and self._writes(path):
            return f"{WRITES}: {amount}"
        everyone = quantity.table.row(row)
        is_rare = 2 * np.count_nonzero(everyone * _LARGEST_FACTOR > own) < len(everyone)
        return f"{amount}, unlike most ranks" if is_rare else amount

    def _writes(self, path: int) -> bool:
        tree = self._run.tree
        return bool(_is_output(tree.regions[path]) or tree.where(_is_write)[tree.parents == path].any())


def _is_write(region: Region) -> bool:
    return (region.role == "file io" or region.paradigm == "io") and "write" in region.name.lower()


def _is_output(region: Region) -> bool:
    return _is_write(region) or bool(
        re.search(r"(write|save|dump)_?(out|result|solution)", region.name, re.I)
    )


def format_factor(factor: float) -> str:
    """Enough digits to show how far it is from 1, and from 0."""
    if not 0.1 < factor < 9.95:
        return f"{factor:.0f}" if factor > 1 else f"{factor:.2g}"
    distance = abs(factor - 1)
    return f"{factor:.{1 if factor >= 1.5 else 2 if distance >= 0.015 else 3 if distance >= 0.0015 else 5}f}"
