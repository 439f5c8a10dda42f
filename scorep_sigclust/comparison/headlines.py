"""Write the labelled sentences that stand above the findings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from scorep_sigclust.comparison import thresholds
from scorep_sigclust.comparison.findings import signed_seconds
from scorep_sigclust.comparison.groups import Group
from scorep_sigclust.comparison.scaling import Scaling
from scorep_sigclust.comparison.times import is_partial_span
from scorep_sigclust.text import percent, seconds

MODES = {"strong": "the problem has one size", "weak": "the problem grows with the resources"}
_ROUNDING = 1e-9  # of the window

Entry = dict[str, Any]
"""A group's figures, as comparison.json has them."""


def signed_percent(change: float) -> str:
    """Format a fraction as per cent, with a plus or a minus."""
    return f"{round(change, 3) + 0:+.1%}"  # + 0 avoids -0.0


def change_lines(entries: Sequence[Entry], groups: Sequence[Group]) -> dict[str, str]:
    """Say in which direction the run time changed, how sure that is, and how much of it is explained."""
    base = entries[0]
    others = [entry for entry in entries[1:] if entry["change"] is not None]
    is_span = is_partial_span(groups[0].runs[0].source.run.focus)
    lines = {}
    if others:
        lines["Change"] = "; ".join(_change(base, other) + _rest(base, other, is_span) for other in others)
        lines["Scatter"] = _scatter(others[0])  # only --vs gives repeats, and then there is one other group
    if any(group.resources != groups[0].resources for group in groups):
        lines["Resources"] = _resources(groups)
    return lines


def _change(base: Entry, other: Entry) -> str:
    step = other["seconds"] - base["seconds"]
    size = f"{signed_seconds(round(step, 9))}, {signed_percent(other['change'])}"
    interval = other["interval"]
    if interval and interval[0] <= 0 <= interval[1]:
        return f"{other['name']} does not stand out from the scatter ({size})"
    if not interval and abs(other["change"]) < thresholds.LEAST_SHARE:
        return f"{other['name']} takes about as long as {base['name']} ({size})"
    return f"{other['name']} is {'slower' if step > 0 else 'faster'} than {base['name']} ({size})"


def _rest(base: Entry, other: Entry, is_span: bool) -> str:
    """Return a clause on the part of the change that the findings leave, if there are any and it matters."""
    rest = other["unexplained"]
    explained = other["seconds"] - base["seconds"] - rest
    if abs(explained) <= _ROUNDING * base["seconds"] or abs(rest) < thresholds.LEAST_SHARE * base["seconds"]:
        return ""
    why = "comes from the steps that the span holds" if is_span else "stands out in no call path"
    return f"; the findings make {signed_seconds(explained)}, and {signed_seconds(rest)} {why}"


def _scatter(other: Entry) -> str:
    if not other["interval"]:
        return "not known from single runs, so a change may be chance; --vs takes repeats"
    low, high = map(signed_percent, other["interval"])
    return (
        f"the change is {low} to {high} with {1 - thresholds.FALSE_ALARMS:.0%} confidence; "
        f"these repeats could have shown a slowdown of {percent(other['detectable'])} or more"
    )


def _resources(groups: Sequence[Group]) -> str:
    """Say why runs with different resources are no scaling study."""
    base = groups[0].resources
    others = [group.resources for group in groups if group.resources != base]
    listed = " and ".join(dict.fromkeys(map(str, others)))
    has_same_size = all(other.cores == base.cores and other.gpus == base.gpus for other in others)
    why = "another split of the same cores" if has_same_size else "cores and GPUs have no common measure"
    return f"{base} against {listed}: {why}, so this is no scaling study"


def scaling_lines(scaling: Scaling, entries: Sequence[Entry]) -> dict[str, str]:
    """Say whether the scaling is strong or weak, and how much the largest run loses."""
    if not scaling.mode:
        return {"Scaling": "strong or weak is not known, so only what is poor either way is named"}
    source = "as given" if scaling.is_mode_given else "judging by the times; --scaling overrides that"
    lines = {"Scaling": f"{scaling.mode} ({MODES[scaling.mode]}), {source}"}
    largest = scaling.largest
    lost = scaling.lost_in_all
    least = thresholds.LEAST_SHARE * largest.window
    if lost < least:
        return lines
    loss = f"{largest.name} takes {seconds(lost)} longer than the ideal {seconds(largest.window - lost)}"
    rest = next(entry["unexplained"] for entry in entries if entry["name"] == largest.name)
    if abs(rest) >= least and rest != lost:
        loss += f"; the findings make {seconds(lost - rest)}, and the other paths {signed_seconds(rest)}"
    lines["Loss"] = loss
    return lines


def focus_lines(groups: Sequence[Group], is_scaling: bool) -> dict[str, str]:
    """Name the focus, if there is one."""
    focus = groups[0].runs[0].source.run.focus
    if not focus:
        return {}
    if is_partial_span(focus) and not is_scaling:
        note = "the runs may be at different steps then, so only the time of each call is compared"
        return {"Focus": f"{focus}; {note}"}
    return {"Focus": f"{focus}"}


def unshared_lines(groups: Sequence[Group], unshared: dict[str, str]) -> dict[str, str]:
    """Name the functions that only some runs have. `unshared` describes them by the name of the run."""
    texts = []
    for group in groups:
        of_repeats = [unshared[run.name] for run in group.runs if unshared[run.name]]
        texts += of_repeats[:1]  # the others would say the same
    if not texts:
        return {}
    why = "these are filtered, inlined or absent in another run, so they count in their callers"
    return {"Unshared": "; ".join([*texts, why])}
