"""The sentences that stand above the findings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from scorep_sigclust.comparison.findings import signed
from scorep_sigclust.comparison.pairs import LEAST_SHARE
from scorep_sigclust.comparison.pools import Pool
from scorep_sigclust.comparison.result import stands_out
from scorep_sigclust.comparison.scaling import Scaling
from scorep_sigclust.comparison.scatter import FALSE_ALARMS
from scorep_sigclust.comparison.times import is_partial_span
from scorep_sigclust.text import percent, seconds

MODES = {"strong": "the problem has one size", "weak": "the problem grows with the resources"}
UNKNOWN_MODE = (
    "the times do not tell whether the problem has one size or grows, so there is no global efficiency; "
    "give --scaling strong or --scaling weak"
)

Group = dict[str, Any]


def signed_percent(change: float) -> str:
    return f"{round(change, 3) + 0:+.1%}"


def change_lines(groups: Sequence[Group], pools: Sequence[Pool]) -> dict[str, str]:
    """Say in which direction the run time changed, how sure that is, and how much of it is explained."""
    base, lines = groups[0], {}
    in_span = is_partial_span(pools[0].sides[0].source.run.focus)
    others = [group for group in groups[1:] if group["change"] is not None]
    if others:
        lines["Change"] = "; ".join(clause for other in others for clause in _change(base, other, in_span))
    if any(other["interval"] for other in others):
        (other,) = others  # only --vs gives repeats
        low, high = map(signed_percent, other["interval"])
        lines["Scatter"] = (
            f"the change is {low} to {high} with {1 - FALSE_ALARMS:.0%} confidence; "
            f"these repeats could have shown a slowdown of {percent(other['detectable'])} or more"
        )
    elif others:
        lines["Scatter"] = "not known from single runs, so a change may be chance; --vs takes repeats"
    if splits := [pool for pool in pools[1:] if pool.resources != pools[0].resources]:
        listed = " and ".join(dict.fromkeys(str(pool.resources) for pool in splits))
        first = pools[0].resources
        is_equal = all(
            (one.resources.cores, one.resources.gpus) == (first.cores, first.gpus) for one in splits
        )
        why = "another split of the same cores" if is_equal else "cores and GPUs have no common measure"
        lines["Resources"] = f"{first} against {listed}: {why}, so this is no scaling study"
    return lines


def _change(base: Group, other: Group, in_span: bool) -> Iterator[str]:
    step = other["seconds"] - base["seconds"]
    size = f"{signed(round(step, 9))}, {signed_percent(other['change'])}"
    is_scatter = other["interval"] and not stands_out(other)
    if is_scatter:
        yield f"{other['name']} does not stand out from the scatter ({size})"
    elif abs(other["change"]) < LEAST_SHARE and not other["interval"]:
        yield f"{other['name']} takes about as long as {base['name']} ({size})"
    else:
        yield f"{other['name']} is {'slower' if step > 0 else 'faster'} than {base['name']} ({size})"
    explained, rest = step - other["unexplained"], other["unexplained"]
    if abs(explained) > 1e-9 * base["seconds"] and abs(rest) >= LEAST_SHARE * base["seconds"]:
        why = "comes from the steps that the span holds" if in_span else "stands out in no call path"
        yield f"the findings make {signed(explained)}, and {signed(rest)} {why}"


def scaling_lines(scaling: Scaling, groups: Sequence[Group]) -> dict[str, str]:
    if not scaling.mode:
        return {"Scaling": "strong or weak is not known, so only what is poor either way is named"}
    source = "as given" if scaling.stated else "judging by the times; --scaling overrides that"
    lines = {"Scaling": f"{scaling.mode} ({MODES[scaling.mode]}), {source}"}
    last, lost = scaling.last, scaling.lost_in_all
    if lost >= LEAST_SHARE * last.window:
        rest = next(group["unexplained"] for group in groups if group["name"] == last.name)
        lines["Loss"] = (
            f"{last.name} takes {seconds(lost)} longer than the ideal {seconds(last.window - lost)}"
        )
        if abs(rest) >= LEAST_SHARE * last.window and rest != lost:
            lines["Loss"] += f"; the findings make {seconds(lost - rest)}, and the other paths {signed(rest)}"
    return lines
