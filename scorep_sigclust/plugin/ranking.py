"""The one step that prices, merges and ranks the findings of all plugins."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from scorep_sigclust.model.changes import Change, Evened, Without
from scorep_sigclust.model.findings import Dating, Finding, Remedy, Role
from scorep_sigclust.model.functions import source_of
from scorep_sigclust.model.labels import Labels
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.thresholds import LEAST_NOTABLE
from scorep_sigclust.plugin.ordering import NEGLIGIBLE, to_do_list
from scorep_sigclust.plugin.pricing import OVERHEAD_GROUPS, Prices
from scorep_sigclust.text import percent, seconds

MOST_REMEDIES, MOST_CHANGES = 16, 60  # a replay holds 64 changes, and evening out may take three
AT_MOST = "at most "

Entry = dict[str, Any]


def rank_findings(result: Result) -> None:
    """Replace the proposals in `result.findings` with the to-do list."""
    found = [Finding.of(one) for one in result.findings]
    dating = result.products.find(Dating)
    entries = {one.remedy: _located(_dated(one, dating), result) for one in found if one.remedy}
    result.findings = _priced(entries, result) if entries else []
    insert_findings(result, [_dated(one, dating) for one in found if not one.remedy])


def _priced(entries: dict[Remedy, Entry], result: Result) -> list[Entry]:
    aside = [one for one in entries if one.role is Role.ASIDE]
    remedies, too_many = _within_limits([one for one in entries if one not in aside])
    first = [one for one in remedies if one.role is Role.FIRST]
    prices = Prices(result, first)
    steps = to_do_list([one for one in remedies if one not in first], aside, prices)
    savings = [*prices.of_first(), *prices.in_turn(steps)]
    listed: list[Entry] = []
    so_far: list[Remedy] = []
    for step, saving in zip([*([one] for one in first), *steps], savings, strict=True):
        proposals = {one: entries[one] for one in step}
        listed.append(_listed(proposals, saving, prices, result.run.tree.labels, so_far))
        so_far += step
    _say_aside(result, {one: entries[one] for one in aside}, prices)
    return [*listed, *(Finding.of(entries[one]) for one in too_many if one.role is Role.FAULT)]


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
    for one in sorted(remedies, key=lambda one: (one.role not in (Role.FIRST, Role.LAST), -one.guess)):
        needed = sum(map(_rows_of, one.changes))
        if needed <= room and len(taken) < MOST_REMEDIES:
            taken.append(one)
            room -= needed
        else:
            left.append(one)
    return taken, left


def _rows_of(change: Change) -> int:
    if change is Without.OVERHEAD:
        return OVERHEAD_GROUPS
    return 3 if isinstance(change, Evened) else 1


def _dated(finding: Finding, dating: Dating | None) -> Mapping[str, Any]:
    if not dating or "first" in finding or not (numbers := dating.iterations_of(finding)):
        return finding
    first, last = numbers
    when = f"iteration {first}" if first == last else f"iterations {first} to {last}"
    return {**finding, "first": first, "last": last, "text": f"{finding['text']} That was in {when}."}


def _located(entry: Mapping[str, Any], result: Result) -> Entry:
    """Add the place in the source. Any `seconds` of the proposer's own give way to the replay's."""
    located = {key: value for key, value in entry.items() if key != "seconds"}
    try:
        path = result.run.tree.find(entry["path"])
    except KeyError:  # it has no path, or one of a plugin's own making
        return located
    if source := source_of(result.run, path):
        located.setdefault("source", source)
    return located


def _listed(
    step: dict[Remedy, Entry], saving: float, prices: Prices, labels: Labels, earlier: list[Remedy]
) -> Finding:
    """Make one finding of the proposals that are mended together."""
    lead, *others = step
    entry, action = dict(step[lead]), lead.action
    texts = [entry["text"]]
    if others:
        entry["together_with"] = [_without_text(step[one]) for one in others]
    if others and lead.role is Role.REST:
        largest = step[max(others, key=lambda one: one.guess)]
        if "path" in largest:
            region = largest["path"][-1]
            texts.append(f"This includes a larger imbalance in {labels.functions.get(region, region)}.")
            entry.pop("source", None)
            entry |= {key: largest[key] for key in ("path", "source") if key in largest}
    elif others and lead.role is not Role.LAST:
        texts += [step[one]["text"] for one in others]
        texts.append("They hide each other, so mend them together.")
        further = dict.fromkeys(one.action for one in others if one.action != lead.action)
        action = " and ".join([action, *(own[:1].lower() + own[1:] for own in further)])
        entry["ranks"] = sorted({rank for one in step.values() for rank in one["ranks"]})
    if all(one.what_if for one in step):
        entry["what_if"] = [change for one in step for change in one.what_if]
    hedge = AT_MOST if any(one.role is Role.LAST for one in earlier) else _hedge(step, prices)
    if hedge == AT_MOST:
        entry["upper_bound"] = True
    texts.append(f"{action} saves {_amount(saving, prices.window, hedge, not earlier)}.")
    return Finding.of({**entry, "seconds": round(saving, 9), "text": " ".join(texts)})


def _without_text(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key != "text"}


def _hedge(step: Collection[Remedy], prices: Prices) -> str:
    """Return the words that go before a saving."""
    if any(Without.OVERHEAD in one.changes for one in step):  # an estimate, which may also be too low
        return "about "
    is_bound = prices.are_bounds or any(one.is_bound or one.role is Role.LAST for one in step)
    return AT_MOST if is_bound else ""


def _amount(saving: float, window: float, hedge: str, is_first: bool = True) -> str:
    more = "" if is_first else " more"
    if saving < NEGLIGIBLE * window:
        return f"next to nothing{more}"
    return f"{hedge}{seconds(saving)}{more} ({percent(saving / window)})"


def _say_aside(result: Result, entries: dict[Remedy, Entry], prices: Prices) -> None:
    """Of the proposals with one label, keep the one that saves most. It gets a line if that is notable."""
    savings = dict(zip(entries, prices.of([one] for one in entries), strict=True))
    for remedy in sorted(entries, key=savings.__getitem__):
        entry, saving = entries[remedy], savings[remedy]
        if saving >= LEAST_NOTABLE * prices.window:
            amount = _amount(saving, prices.window, _hedge([remedy], prices))
            result.headlines[entry["text"]] = f"{remedy.action} saves {amount}"
        block = {key: value for key, value in entry.items() if key not in ("kind", "ranks", "text")}
        block["seconds"] = round(max(saving, 0.0), 9)
        block["what_if"] = list(remedy.what_if)
        block["upper_bound"] = prices.are_bounds
        result.annotations[entry["kind"]] = block
