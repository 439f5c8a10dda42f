"""Turns proposed remedies into the steps of the to-do list.

A step is a list of remedies that are applied together. It pays if it saves at least LEAST_SAVING of the
window after the steps before it. Savings do not add up: one delay can hide another, and two analyses can
describe the same loss. So every decision rests on the price of a set of remedies.

1. Where a diagnosis and an imbalance are the same loss, keep the one that explains it.
2. List the remedies that pay in their turn, the largest saving first.
3. Of the others, join those that pay only together, and add small imbalances to the remedy for all the rest.
4. Add the diagnoses that do not pay, and drop the episodes that add nothing to the list.
5. End with the bounds on what ending all waiting saves, and with the faults that have saved nothing so far.

A replay is costly and prices many sets at once, so the sets that will likely be needed are priced in advance.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain, combinations
from math import inf

from scorep_sigclust.model.findings import Remedy, Role
from scorep_sigclust.model.thresholds import LEAST_NOTABLE, LEAST_SAVING
from scorep_sigclust.plugin.pricing import Prices, prefixes, singly
from scorep_sigclust.plugin.remedies import (
    evens_out,
    is_covered_episode,
    is_diagnosis,
    is_imbalance,
    overlap,
    overlaps_any,
)
from scorep_sigclust.plugin.thresholds import EXPLAINED_SHARE, FEW_REMEDIES, NEGLIGIBLE_SAVING

Step = list[Remedy]


def to_do_list(proposed: Sequence[Remedy], notes: Sequence[Remedy], prices: Prices) -> list[Step]:
    """Return the steps. `proposed` is in the order of the guesses. `notes` only share the first replay."""
    last = [remedy for remedy in proposed if remedy.role is Role.LAST]
    faults = [remedy for remedy in proposed if remedy.role is Role.FAULT and not remedy.is_bound]
    remedies = [one for one in proposed if one not in last and not is_covered_episode(one, faults)]
    prices.of([*_sets_for_first_replay(remedies), *singly(notes)])

    remedies, small_imbalances = _without_duplicates(remedies, prices)
    alone = prices.alone(remedies)
    by_saving = _by_saving(alone, prices)
    prices.of(_sets_for_second_replay(by_saving, small_imbalances, alone, prices))
    steps = _paying(singly(by_saving), prices)

    weak = [remedy for remedy in remedies if [remedy] not in steps]
    together = _paying_together(weak, steps, prices)
    if together:
        steps.append(together)
        weak = [remedy for remedy in weak if remedy not in together]
    small_imbalances += filter(is_imbalance, weak)
    steps = _with_the_rest(steps, weak, small_imbalances, prices)
    steps = _largest_first(steps, prices)
    steps = _with_hidden_causes_joined(steps, alone, prices)

    steps = _largest_first(steps + singly(filter(is_diagnosis, weak)), prices)
    steps = _without_shared_episodes(steps, prices)
    steps = _without_small_episodes(steps, prices)

    listed = _remedies_of(steps)
    left_over = dict.fromkeys([*weak, *small_imbalances])
    uneven = [remedy for remedy in left_over if remedy not in listed and evens_out(remedy)]
    steps, idle_steps = _split_off_idle(steps, prices)
    idle_faults = [step for step in idle_steps if step[0].role is Role.FAULT]
    return _with_the_last(steps, last, uneven, prices) + idle_faults


def _sets_for_first_replay(remedies: list[Remedy]) -> list[Step]:
    if len(remedies) <= FEW_REMEDIES:
        return _subsets(remedies)
    diagnoses = list(filter(is_diagnosis, remedies))
    with_rivals = [[*diagnoses, rival] for rival in _rivals(remedies, diagnoses)]
    singles = singly(remedies)
    return [*singles, *prefixes(singles), diagnoses, *with_rivals]


def _sets_for_second_replay(
    by_saving: list[Remedy], small_imbalances: list[Remedy], alone: dict[Remedy, float], prices: Prices
) -> list[Step]:
    sets = prefixes(singly(by_saving))
    strong = [remedy for remedy in by_saving if _pays(alone[remedy], prices)]
    weak = by_saving[len(strong) :] + small_imbalances
    if len(weak) < FEW_REMEDIES:
        sets += [strong + subset for subset in _subsets(weak)]
    return sets


def _subsets(remedies: list[Remedy]) -> list[Step]:
    subsets: list[Step] = []
    for size in range(1, len(remedies) + 1):
        subsets += map(list, combinations(remedies, size))
    return subsets


def _rivals(remedies: Iterable[Remedy], diagnoses: list[Remedy]) -> list[Remedy]:
    """Return the imbalances that may be the same loss as one of the diagnoses."""
    return [remedy for remedy in remedies if is_imbalance(remedy) and overlaps_any(remedy, diagnoses)]


def _without_duplicates(remedies: list[Remedy], prices: Prices) -> tuple[list[Remedy], list[Remedy]]:
    """Drop the imbalances that diagnoses explain, and the small episodes within the other imbalances.

    Return the remedies that stay, and the dropped imbalances of which a little may remain.
    """
    least = LEAST_SAVING * prices.window
    diagnoses = list(filter(is_diagnosis, remedies))
    explained = []
    unexplained = []
    for rival in _rivals(remedies, diagnoses):
        alone, before, after = prices.of([[rival], diagnoses, [*diagnoses, rival]])
        if after - before <= (1 - EXPLAINED_SHARE) * max(alone, least):
            explained.append(rival)
        elif alone >= least:
            unexplained.append(rival)
    episodes = [remedy for remedy in remedies if is_covered_episode(remedy, unexplained)]
    small_episodes = [episode for episode, saving in prices.alone(episodes).items() if saving < least]
    staying = [remedy for remedy in remedies if remedy not in explained and remedy not in small_episodes]
    evening_diagnoses = list(filter(evens_out, diagnoses))
    return staying, [rival for rival in explained if not overlaps_any(rival, evening_diagnoses)]


def _by_saving(alone: dict[Remedy, float], prices: Prices) -> list[Remedy]:
    """Sort by what each saves alone. An imbalance follows the diagnoses whose saving it would take away."""
    diagnoses = [remedy for remedy in alone if is_diagnosis(remedy) and _pays(alone[remedy], prices)]
    savings = dict(alone)
    for rival in _rivals(alone, diagnoses):
        of_diagnoses = [alone[diagnosis] for diagnosis in diagnoses if overlap(rival, diagnosis)]
        savings[rival] = min(alone[rival], *of_diagnoses)
    return sorted(alone, key=lambda remedy: (-savings[remedy], not is_diagnosis(remedy)))


def _paying(steps: list[Step], prices: Prices) -> list[Step]:
    """Leave out the steps that do not pay in their turn, until all that remain do."""
    while True:
        gains = prices.in_turn(steps)
        paying = [step for step, gain in zip(steps, gains, strict=True) if _pays(gain, prices)]
        if len(paying) == len(steps):
            return steps
        steps = paying


def _paying_together(weak: list[Remedy], steps: list[Step], prices: Prices) -> Step:
    """Return the weak remedies that pay together, if each of them is needed for that."""
    candidates = [remedy for remedy in weak if remedy.role not in (Role.FAULT, Role.REST)]
    if not candidates:
        return []
    done = _remedies_of(steps)
    all_but_one = [done + candidates[:place] + candidates[place + 1 :] for place in range(len(candidates))]
    before, with_all, *without_each = prices.of([done, done + candidates, *all_but_one])
    if not _pays(with_all - before, prices):
        return []
    needed = []
    for remedy, without in zip(candidates, without_each, strict=True):
        if _pays(with_all - without, prices):
            needed.append(remedy)
    if needed and _pays_after(needed, steps, prices):
        return needed
    return []


def _with_the_rest(
    steps: list[Step], weak: list[Remedy], small_imbalances: Step, prices: Prices
) -> list[Step]:
    """Add the small imbalances to the remedy for all other work, which may then pay."""
    weak_rest = [remedy for remedy in weak if remedy.role is Role.REST]
    if not weak_rest:
        return [step + small_imbalances if step[0].role is Role.REST else step for step in steps]
    step = weak_rest + small_imbalances
    if _pays_after(step, steps, prices):
        return [*steps, step]
    return steps


def _largest_first(steps: list[Step], prices: Prices) -> list[Step]:
    """Sort by saving, unless a step owes its saving to one that would then come after it."""
    gains = prices.in_turn(steps)
    order = sorted(range(len(steps)), key=lambda place: -gains[place])
    ordered = [steps[place] for place in order]
    for place, new_gain in zip(order, prices.in_turn(ordered), strict=True):
        if _pays(gains[place], prices) and not _pays(new_gain, prices):
            return steps
    return ordered


def _with_hidden_causes_joined(steps: list[Step], alone: dict[Remedy, float], prices: Prices) -> list[Step]:
    """Join a cause with the step before it, if it does not pay alone but saves more after that step."""
    joined: list[Step] = []
    previous_gain = inf
    for step, gain in zip(steps, prices.in_turn(steps), strict=True):
        was_hidden = gain > previous_gain and len(step) == 1 and not _pays(alone[step[0]], prices)
        if was_hidden and all(remedy.role in (Role.CAUSE, Role.EPISODE) for remedy in joined[-1] + step):
            joined[-1] = joined[-1] + step
            previous_gain += gain
        else:
            joined.append(step)
            previous_gain = gain
    return joined


def _without_shared_episodes(steps: list[Step], prices: Prices) -> list[Step]:
    """Drop the episodes whose work an earlier step shares out, unless they still pay at the end."""
    shared = []
    others = []
    imbalances: list[Remedy] = []
    for step in steps:
        if all(is_covered_episode(remedy, imbalances) for remedy in step):
            shared.append(step)
        else:
            others.append(step)
        imbalances += filter(is_imbalance, step)
    gains = prices.in_turn(others + shared)[len(others) :]
    return others + [step for step, gain in zip(shared, gains, strict=True) if _pays(gain, prices)]


def _without_small_episodes(steps: list[Step], prices: Prices) -> list[Step]:
    """Drop the episodes that save less than LEAST_NOTABLE, if another step pays."""
    gains = prices.in_turn(steps)
    if not any(_pays(gain, prices) for gain in gains):
        return steps
    least = LEAST_NOTABLE * prices.window
    pairs = zip(steps, gains, strict=True)
    return [step for step, gain in pairs if gain >= least or step[0].role is not Role.EPISODE]


def _split_off_idle(steps: list[Step], prices: Prices) -> tuple[list[Step], list[Step]]:
    """Return the steps that save anything in their turn, and those that do not."""
    saving = []
    idle = []
    for step, gain in zip(steps, prices.in_turn(steps), strict=True):
        if gain < NEGLIGIBLE_SAVING * prices.window:
            idle.append(step)
        else:
            saving.append(step)
    return saving, idle


def _with_the_last(steps: list[Step], last: list[Remedy], uneven: Step, prices: Prices) -> list[Step]:
    """Add the LAST remedies that pay. For no rank to wait, the work that is `uneven` must be shared too."""
    for remedy in last:
        step = [remedy]
        if remedy.shortest is None:
            step += uneven
        if _pays_after(step, steps, prices):
            steps = [*steps, step]
    return steps


def _pays_after(step: Step, earlier: list[Step], prices: Prices) -> bool:
    return _pays(prices.in_turn([*earlier, step])[-1], prices)


def _pays(saving: float, prices: Prices) -> bool:
    return saving >= LEAST_SAVING * prices.window


def _remedies_of(steps: list[Step]) -> list[Remedy]:
    return list(chain.from_iterable(steps))
