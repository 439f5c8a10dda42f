"""Prices, merges and ranks the findings of all plugins, and writes each saving into its finding."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from itertools import chain
from typing import Any

from scorep_sigclust.model.changes import Change, Evened, Without
from scorep_sigclust.model.findings import Dating, Finding, Remedy, Role
from scorep_sigclust.model.functions import source_of
from scorep_sigclust.model.labels import Labels
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.thresholds import LEAST_NOTABLE
from scorep_sigclust.plugin.ordering import to_do_list
from scorep_sigclust.plugin.pricing import Prices, singly
from scorep_sigclust.plugin.thresholds import (
    CHANGES_PER_EVENING,
    MAX_CHANGES,
    MAX_REMEDIES,
    NEGLIGIBLE_SAVING,
    OVERHEAD_GROUPS,
)
from scorep_sigclust.text import percent, seconds

AT_MOST = "at most "

Entry = dict[str, Any]  # a finding that is still being put together
Proposals = dict[Remedy, Entry]


def rank_findings(result: Result) -> None:
    """Replace the proposals in `result.findings` with the to-do list."""
    dating = result.products.find(Dating)
    proposals: Proposals = {}
    unpriced = []
    for finding in map(Finding.of, result.findings):
        entry = _with_iterations(finding, dating)
        if finding.remedy:
            proposals[finding.remedy] = _with_source(entry, result)
        else:
            unpriced.append(entry)
    result.findings = _priced(proposals, result) if proposals else []
    insert_findings(result, unpriced)


def insert_findings(result: Result, unpriced: Iterable[Mapping[str, Any]]) -> None:
    """Put each before the first that saves less. The others keep their order, on which their savings rest."""
    for finding in unpriced:
        place = 0
        for listed in result.findings:
            if listed.get("seconds", 0) < finding.get("seconds", 0):
                break
            place += 1
        result.findings.insert(place, Finding.of(finding))


def _priced(proposals: Proposals, result: Result) -> list[Entry]:
    """Return the to-do list, and add the savings of the NOTE remedies to the result."""
    notes = [remedy for remedy in proposals if remedy.role is Role.NOTE]
    remedies, not_replayed = _within_limits([remedy for remedy in proposals if remedy not in notes])
    first = [remedy for remedy in remedies if remedy.role is Role.FIRST]
    prices = Prices(result, first)
    steps = to_do_list([remedy for remedy in remedies if remedy not in first], notes, prices)
    savings = prices.of_first() + prices.in_turn(steps)

    findings: list[Entry] = []
    earlier: list[Remedy] = []
    for step, saving in zip(singly(first) + steps, savings, strict=True):
        entry, action = _merged({remedy: proposals[remedy] for remedy in step}, result.run.tree.labels)
        qualifier = _qualifier(step, earlier, prices)
        if qualifier == AT_MOST:
            entry["upper_bound"] = True
        entry["seconds"] = round(saving, 9)
        entry["text"] += f" {action} saves {_amount(saving, prices.window, qualifier, bool(earlier))}."
        findings.append(Finding.of(entry))
        earlier += step
    _add_notes(result, {remedy: proposals[remedy] for remedy in notes}, prices)
    return findings + [Finding.of(proposals[one]) for one in not_replayed if one.role is Role.FAULT]


def _within_limits(remedies: list[Remedy]) -> tuple[list[Remedy], list[Remedy]]:
    """Return the most promising remedies that one replay can hold, and the others."""
    taken: list[Remedy] = []
    left_out = []
    room = MAX_CHANGES
    for remedy in sorted(remedies, key=lambda one: (one.role not in (Role.FIRST, Role.LAST), -one.guess)):
        needed = sum(map(_room_for, remedy.changes))
        if needed <= room and len(taken) < MAX_REMEDIES:
            taken.append(remedy)
            room -= needed
        else:
            left_out.append(remedy)
    return taken, left_out


def _room_for(change: Change) -> int:
    """Return as how many changes the replay counts this one, at most."""
    if change is Without.OVERHEAD:
        return OVERHEAD_GROUPS
    return CHANGES_PER_EVENING if isinstance(change, Evened) else 1


def _with_iterations(finding: Finding, dating: Dating | None) -> Mapping[str, Any]:
    """Add the iterations in which a finding lies, if it has only its times."""
    if not dating or "first" in finding:
        return finding
    numbers = dating.iterations_of(finding)
    if not numbers:
        return finding
    first, last = numbers
    when = f"iteration {first}" if first == last else f"iterations {first} to {last}"
    return {**finding, "first": first, "last": last, "text": f"{finding['text']} That was in {when}."}


def _with_source(finding: Mapping[str, Any], result: Result) -> Entry:
    """Add the place in the source, and drop the proposer's own `seconds`, since the replay gives those."""
    entry = _without(finding, "seconds")
    try:
        path = result.run.tree.find(finding["path"])
    except KeyError:  # it has no path, or one of a plugin's own making
        return entry
    source = source_of(result.run, path)
    if source:
        entry.setdefault("source", source)
    return entry


def _merged(step: Proposals, labels: Labels) -> tuple[Entry, str]:
    """Return one entry for the proposals that are mended together, and the words for their remedies."""
    main, *others = step
    entry = dict(step[main])
    action = main.action
    if others:
        entry["together_with"] = [_without(step[remedy], "text") for remedy in others]
        if main.role is Role.REST:
            _point_to(entry, step[max(others, key=lambda remedy: remedy.guess)], labels)
        elif main.role is not Role.LAST:
            texts = [proposal["text"] for proposal in step.values()]
            entry["text"] = " ".join([*texts, "They hide each other, so mend them together."])
            entry["ranks"] = sorted(set().union(*(proposal["ranks"] for proposal in step.values())))
            for further in dict.fromkeys(remedy.action for remedy in others):
                if further != main.action:
                    action += f" and {further[:1].lower()}{further[1:]}"
    if all(remedy.what_if for remedy in step):
        entry["what_if"] = list(chain.from_iterable(remedy.what_if for remedy in step))
    return entry, action


def _point_to(entry: Entry, largest: Entry, labels: Labels) -> None:
    """Give the entry for scattered imbalance the place of the largest imbalance that it includes."""
    if "path" not in largest:
        return
    region = largest["path"][-1]
    entry["text"] += f" This includes a larger imbalance in {labels.functions.get(region, region)}."
    entry["path"] = largest["path"]
    entry.pop("source", None)
    if "source" in largest:
        entry["source"] = largest["source"]


def _without(entry: Mapping[str, Any], *keys: str) -> Entry:
    return {key: value for key, value in entry.items() if key not in keys}


def _qualifier(step: Collection[Remedy], earlier: Collection[Remedy], prices: Prices) -> str:
    """Return the words that go before a saving, which say how sure it is."""
    if any(remedy.role is Role.LAST for remedy in earlier):
        return AT_MOST
    if any(Without.OVERHEAD in remedy.changes for remedy in step):  # an estimate, which may also be too low
        return "about "
    if prices.are_bounds or any(remedy.is_bound or remedy.role is Role.LAST for remedy in step):
        return AT_MOST
    return ""


def _amount(saving: float, window: float, qualifier: str, follows_others: bool) -> str:
    more = " more" if follows_others else ""
    if saving < NEGLIGIBLE_SAVING * window:
        return f"next to nothing{more}"
    return f"{qualifier}{seconds(saving)}{more} ({percent(saving / window)})"


def _add_notes(result: Result, notes: Proposals, prices: Prices) -> None:
    """Give each note an annotation, and a line if it saves enough. Of one kind, the best note stays."""
    savings = prices.alone(list(notes))
    for remedy in sorted(notes, key=savings.__getitem__):
        entry = notes[remedy]
        saving = savings[remedy]
        if saving >= LEAST_NOTABLE * prices.window:
            amount = _amount(saving, prices.window, _qualifier([remedy], [], prices), follows_others=False)
            result.headlines[entry["text"]] = f"{remedy.action} saves {amount}"
        block = _without(entry, "kind", "ranks", "text")
        block["seconds"] = round(max(saving, 0.0), 9)
        block["what_if"] = list(remedy.what_if)
        block["upper_bound"] = prices.are_bounds
        result.annotations[entry["kind"]] = block
