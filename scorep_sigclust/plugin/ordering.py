"""Chooses the remedies that are worth listing, joins those that pay only together, and orders them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations, product

import numpy as np

from scorep_sigclust.model.changes import Change, Evened, Scaled, Without
from scorep_sigclust.model.findings import Remedy, Role
from scorep_sigclust.model.thresholds import LEAST_NOTABLE, LEAST_SAVING
from scorep_sigclust.plugin.pricing import Prices, prefixes

Step = list[Remedy]  # one entry of the to-do list

NEGLIGIBLE = 0.001  # of the window
FEW_REMEDIES = 6  # every subset of so many fits into one replay, which is cheaper than several
EXPLAINED = 0.75  # of what evening out saves: if diagnoses save this much of it, they are its cause
DIAGNOSES = (Role.FAULT, Role.EPISODE)


def to_do_list(remedies: Sequence[Remedy], aside: Sequence[Remedy], prices: Prices) -> list[Step]:
    """`remedies` come in the order of their guesses. Those `aside` only share the first replay."""
    last = [one for one in remedies if one.role is Role.LAST]
    faults = [one for one in remedies if one.role is Role.FAULT and not one.is_bound]
    remedies = [one for one in remedies if one not in last and not _is_covered(one, faults)]
    prices.of([*_likely_sets(remedies), *([one] for one in aside)])

    remedies, small = _without_duplicates(remedies, prices)
    alone = dict(zip(remedies, prices.of([one] for one in remedies), strict=True))
    by_saving = _by_saving(alone, prices)
    prices.of(_further_sets(by_saving, small, alone, prices))
    steps = _paying([[one] for one in by_saving], prices)
    weak = [one for one in remedies if [one] not in steps]
    if together := _paying_together([one for one in weak if one.role is not Role.FAULT], steps, prices):
        steps.append(together)
        weak = [one for one in weak if one not in together]
    small += [one for one in weak if one.role is Role.CAUSE and _evens_out(one)]
    steps = _with_the_rest(steps, [one for one in weak if one.role is Role.REST], small, prices)
    steps = _joined(_largest_first(steps, prices), alone, prices)
    steps = _largest_first([*steps, *([one] for one in weak if one.role in DIAGNOSES)], prices)
    steps = _without_idle_episodes(_without_shared_episodes(steps, prices), prices)
    listed = [one for step in steps for one in step]
    uneven = [one for one in dict.fromkeys([*weak, *small]) if one not in listed and _evens_out(one)]
    # A fault that saves nothing yet may do so once the waiting has ended.
    gains = prices.in_turn(steps)
    hidden = [step for step, gain in zip(steps, gains, strict=True) if gain < NEGLIGIBLE * prices.window]
    steps = [step for step in steps if step not in hidden]
    hidden = [step for step in hidden if step[0].role is Role.FAULT]
    return [*_with_the_last(steps, last, uneven, prices), *hidden]


def _without_shared_episodes(steps: list[Step], prices: Prices) -> list[Step]:
    """Drop the episodes whose work an earlier step shares out, unless they still pay at the end."""
    shared = []
    for place, step in enumerate(steps):
        evened = [
            one for earlier in steps[:place] for one in earlier if one.role is Role.CAUSE and _evens_out(one)
        ]
        if all(_is_covered(one, evened) for one in step):
            shared.append(step)
    others = [step for step in steps if step not in shared]
    gains = prices.in_turn([*others, *shared])[len(others) :]
    return others + [step for step, gain in zip(shared, gains, strict=True) if _is_enough(gain, prices)]


def _with_the_last(steps: list[Step], last: list[Remedy], uneven: Step, prices: Prices) -> list[Step]:
    """To end all waiting, the work that is still `uneven` must be shared out too."""
    for one in last:
        step = [one, *uneven] if one.shortest is None else [one]
        if _is_enough(prices.in_turn([*steps, step])[-1], prices):
            steps = [*steps, step]
    return steps


def _likely_sets(remedies: list[Remedy]) -> Iterable[Iterable[Remedy]]:
    if len(remedies) <= FEW_REMEDIES:
        return _subsets(remedies)
    diagnoses = [one for one in remedies if one.role in DIAGNOSES]
    rivals = [[*diagnoses, one] for one in _rivals(remedies, diagnoses)]
    singles = [[one] for one in remedies]
    return [*singles, *prefixes(singles), diagnoses, *rivals]


def _by_saving(alone: dict[Remedy, float], prices: Prices) -> list[Remedy]:
    """Sort by what each saves alone. An imbalance follows the diagnoses that it would otherwise swallow."""
    diagnoses = [one for one in alone if one.role in DIAGNOSES and _is_enough(alone[one], prices)]
    savings = dict(alone)
    for one in _rivals(list(alone), diagnoses):
        savings[one] = min(alone[one], *(alone[other] for other in diagnoses if _overlap(one, other)))
    return sorted(alone, key=lambda one: (-savings[one], one.role not in DIAGNOSES))


def _further_sets(
    by_saving: list[Remedy], small: list[Remedy], alone: dict[Remedy, float], prices: Prices
) -> list[list[Remedy]]:
    """Return what the second replay should price, so that few more are needed."""
    strong = [one for one in by_saving if _is_enough(alone[one], prices)]
    weak = [*by_saving[len(strong) :], *small]
    after_strong = [[*strong, *some] for some in _subsets(weak)] if len(weak) < FEW_REMEDIES else []
    return [*prefixes([[one] for one in by_saving]), *after_strong]


def _subsets(remedies: list[Remedy]) -> list[tuple[Remedy, ...]]:
    return [one for size in range(len(remedies)) for one in combinations(remedies, size + 1)]


def _without_duplicates(remedies: list[Remedy], prices: Prices) -> tuple[list[Remedy], list[Remedy]]:
    """Where a diagnosis and an imbalance are the same loss, keep the one that explains it.

    Also return the imbalances that have lost, but of which a little may remain.
    """
    diagnoses = [one for one in remedies if one.role in DIAGNOSES]
    explained, unexplained = [], []
    for one in _rivals(remedies, diagnoses):
        alone, before, after = prices.of([[one], diagnoses, [*diagnoses, one]])
        if after - before <= (1 - EXPLAINED) * max(alone, LEAST_SAVING * prices.window):
            explained.append(one)
        elif alone >= LEAST_SAVING * prices.window:
            unexplained.append(one)
    overlapped = [one for one in remedies if _is_covered(one, unexplained)]
    savings = prices.of([one] for one in overlapped)
    covered = [one for one, saving in zip(overlapped, savings, strict=True) if not _is_enough(saving, prices)]
    kept = [one for one in remedies if one not in explained and one not in covered]
    evened = [one for one in diagnoses if _evens_out(one)]
    return kept, [one for one in explained if not any(_overlap(one, other) for other in evened)]


def _rivals(remedies: list[Remedy], diagnoses: list[Remedy]) -> list[Remedy]:
    imbalances = (one for one in remedies if one.role is Role.CAUSE and _evens_out(one))
    return [one for one in imbalances if any(_overlap(one, other) for other in diagnoses)]


def _paying(steps: list[Step], prices: Prices) -> list[Step]:
    """Return the steps that save enough in their turn, once those that do not are left out."""
    while True:
        gains = prices.in_turn(steps)
        paying = [step for step, gain in zip(steps, gains, strict=True) if _is_enough(gain, prices)]
        if len(paying) == len(steps):
            return steps
        steps = paying


def _paying_together(weak: list[Remedy], steps: list[Step], prices: Prices) -> Step:
    """Return those of the weak remedies that save enough together, and of which each is needed for that."""
    done = [one for step in steps for one in step]
    weak = [one for one in weak if one.role is not Role.REST]
    if not weak:
        return []
    others = ([*done, *(other for other in weak if other is not one)] for one in weak)
    before, whole, *without = prices.of([done, [*done, *weak], *others])
    if not _is_enough(whole - before, prices):
        return []
    needed = [one for one, saving in zip(weak, without, strict=True) if _is_enough(whole - saving, prices)]
    return needed if needed and _is_enough(prices.in_turn([*steps, needed])[-1], prices) else []


def _with_the_rest(steps: list[Step], weak_rest: Step, small: Step, prices: Prices) -> list[Step]:
    """Small imbalances join the remedy for all the other work, which may then save enough."""
    if weak_rest:
        extended = [*steps, [*weak_rest, *small]]
        return extended if _is_enough(prices.in_turn(extended)[-1], prices) else steps
    return [[*step, *small] if step[0].role is Role.REST else step for step in steps]


def _largest_first(steps: list[Step], prices: Prices) -> list[Step]:
    """Sort by saving, unless a step owes its saving to one that would then come after it."""
    gains = prices.in_turn(steps)
    order = sorted(range(len(steps)), key=lambda place: -gains[place])
    ordered = [steps[place] for place in order]
    pairs = zip(order, prices.in_turn(ordered), strict=True)
    still_pay = all(_is_enough(gain, prices) or not _is_enough(gains[place], prices) for place, gain in pairs)
    return ordered if still_pay else steps


def _joined(steps: list[Step], alone: dict[Remedy, float], prices: Prices) -> list[Step]:
    """A cause that saves next to nothing alone, but more than the one before it, was hidden by that one."""
    joined: list[Step] = []
    before = np.inf
    for step, gain in zip(steps, prices.in_turn(steps), strict=True):
        is_hidden = gain > before and len(step) == 1 and not _is_enough(alone[step[0]], prices)
        if is_hidden and all(one.role in (Role.CAUSE, Role.EPISODE) for one in (*joined[-1], *step)):
            joined[-1], before = [*joined[-1], *step], before + gain
        else:
            joined.append(step)
            before = gain
    return joined


def _without_idle_episodes(steps: list[Step], prices: Prices) -> list[Step]:
    """Beside findings that pay, an episode that saves next to nothing would only lengthen the list."""
    gains = prices.in_turn(steps)
    if not any(_is_enough(gain, prices) for gain in gains):
        return steps
    least = LEAST_NOTABLE * prices.window
    pairs = zip(steps, gains, strict=True)
    return [step for step, gain in pairs if gain >= least or step[0].role is not Role.EPISODE]


def _is_enough(saving: float, prices: Prices) -> bool:
    return saving >= LEAST_SAVING * prices.window


def _evens_out(remedy: Remedy) -> bool:
    return all(isinstance(change, Evened) for change in remedy.changes)


def _is_covered(remedy: Remedy, others: list[Remedy]) -> bool:
    return remedy.role is Role.EPISODE and any(_overlap(remedy, other) for other in others)


def _overlap(one: Remedy, other: Remedy) -> bool:
    return any(_touch_the_same(*pair) for pair in product(one.changes, other.changes))


def _touch_the_same(one: Change, other: Change) -> bool:
    if isinstance(one, Without) or isinstance(other, Without) or not (one.paths & other.paths).any():
        return False
    if one.ranks is not None and other.ranks is not None and not np.isin(one.ranks, other.ranks).any():
        return False
    if not (isinstance(one, Scaled) and isinstance(other, Scaled) and one.span and other.span):
        return True
    common = min(one.span[1], other.span[1]) - max(one.span[0], other.span[0])
    return 2 * common >= one.span[1] - one.span[0]
