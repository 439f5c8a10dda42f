"""The one step that prices, merges and ranks the findings of all plugins."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from scorep_sigclust.model.changes import Evened
from scorep_sigclust.model.findings import Dating, Finding, Remedy, Role
from scorep_sigclust.model.result import Result
from scorep_sigclust.plugin.ordering import to_do_list
from scorep_sigclust.plugin.pricing import Prices
from scorep_sigclust.text import percent, seconds

MOST_REMEDIES, MOST_CHANGES = 16, 60  # a replay holds 64 changes, and evening out may take three
NEGLIGIBLE = 0.001  # of the window


def rank_findings(result: Result) -> None:
    """Replace the proposals in `result.findings` with the to-do list."""
    found = [Finding.of(one) for one in result.findings]
    dating = result.products.find(Dating)
    entries = {one.remedy: _located(_dated(one, dating), result) for one in found if one.remedy}
    result.findings = []
    if entries:
        prices = Prices(result)
        aside = [one for one in entries if one.role is Role.ASIDE]
        remedies, too_many = _within_limits([one for one in entries if one not in aside])
        steps = to_do_list(remedies, aside, prices)
        for step, saving in zip(steps, prices.in_turn(steps), strict=True):
            is_first = not result.findings
            result.findings.append(_listed({one: entries[one] for one in step}, saving, prices, is_first))
        result.findings += [Finding.of(entries[one]) for one in too_many if one.role is Role.FAULT]
        for one, saving in zip(aside, prices.of([one] for one in aside), strict=True):
            _say_aside(result, entries[one], one, max(saving, 0.0), prices)
    insert_findings(result, [_dated(one, dating) for one in found if not one.remedy])


def insert_findings(result: Result, unpriced: Iterable[Mapping[str, Any]]) -> None:
    """Put each before the first that saves less. The others keep their order, on which their savings rest."""
    for one in unpriced:
        smaller = (other.get("seconds", 0) < one.get("seconds", 0) for other in result.findings)
        place = next((place for place, is_smaller in enumerate(smaller) if is_smaller), len(result.findings))
        result.findings.insert(place, Finding.of(one))


def _within_limits(remedies: list[Remedy]) -> tuple[list[Remedy], list[Remedy]]:
    """Return the most promising remedies that one replay can hold, and the others."""
    taken: list[Remedy] = []
    left, room = [], MOST_CHANGES
    for one in sorted(remedies, key=lambda one: -one.guess):
        needed = sum(3 if isinstance(change, Evened) else 1 for change in one.changes)
        if needed <= room and len(taken) < MOST_REMEDIES:
            taken.append(one)
            room -= needed
        else:
            left.append(one)
    return taken, left


def _dated(finding: Finding, dating: Dating | None) -> Mapping[str, Any]:
    if not dating or "first" in finding or not (numbers := dating.iterations_of(finding)):
        return finding
    first, last = numbers
    when = f"iteration {first}" if first == last else f"iterations {first} to {last}"
    return {**finding, "first": first, "last": last, "text": f"{finding['text']} That was in {when}."}


def _located(entry: Mapping[str, Any], result: Result) -> dict[str, Any]:
    """Add the place in the source. Any `seconds` of the proposer's own give way to the replay's."""
    located = {key: value for key, value in entry.items() if key != "seconds"}
    try:
        region = result.run.tree.regions[result.run.tree.find(entry["path"])]
    except KeyError:  # it has no path, or one of a plugin's own making
        return located
    if region.file and region.first_line > 0:
        located.setdefault("source", {"file": region.file, "line": region.first_line})
    return located


def _listed(step: dict[Remedy, dict[str, Any]], saving: float, prices: Prices, is_first: bool) -> Finding:
    (lead, entry), *others = step.items()
    texts, action, more = [entry["text"]], lead.action, dict[str, Any]()
    if others and lead.role is not Role.REST:
        texts += [other["text"] for _, other in others]
        actions = "; ".join(dict.fromkeys(one.action[0].lower() + one.action[1:] for one in step))
        texts.append(f"They hide each other, so mend them together ({actions}).")
        action = "That"
        more["ranks"] = sorted({rank for one in step.values() for rank in one["ranks"]})
        more["together_with"] = [_without_text(other) for _, other in others]
    if all(one.what_if for one in step):
        more["what_if"] = [change for one in step for change in one.what_if]
    is_bound = prices.are_bounds or lead.role is Role.LAST
    texts.append(f"{action} saves {_amount(saving, prices.window, is_bound, is_first)}.")
    more |= {"upper_bound": True} if is_bound else {}
    return Finding.of({**entry, **more, "seconds": round(saving, 9), "text": " ".join(texts)})


def _without_text(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key != "text"}


def _amount(saving: float, window: float, is_bound: bool, is_first: bool = True) -> str:
    if saving < NEGLIGIBLE * window:
        return "next to nothing" if is_first else "next to nothing more"
    return f"{'at most ' * is_bound}{seconds(saving)}{' more' * (not is_first)} ({percent(saving / window)})"


def _say_aside(
    result: Result, entry: Mapping[str, Any], remedy: Remedy, saving: float, prices: Prices
) -> None:
    amount = _amount(saving, prices.window, prices.are_bounds)
    if saving >= NEGLIGIBLE * prices.window:
        result.headlines[entry["text"]] = f"{remedy.action} saves {amount}"
    block = {key: value for key, value in entry.items() if key not in ("kind", "ranks", "text")}
    block |= {"seconds": round(saving, 9), "what_if": list(remedy.what_if), "upper_bound": prices.are_bounds}
    result.annotations[entry["kind"]] = block
