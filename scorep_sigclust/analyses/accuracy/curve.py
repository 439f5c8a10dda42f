"""Chart the error that each number of clusters would leave, to help choose a --tolerance."""

from __future__ import annotations

from itertools import islice

from scorep_sigclust.clustering.behaviour import Behaviour
from scorep_sigclust.clustering.levels import classes_at
from scorep_sigclust.clustering.search import Search
from scorep_sigclust.clustering.table import useful_times
from scorep_sigclust.model.blocks import Bar, BarChart
from scorep_sigclust.model.result import Result
from scorep_sigclust.text import count, percent

_SHOWN_SIZES = (1, 2, 3, 4, 6, 8, 12, 16)
_SAMPLE = 128  # small, since every report has this chart


def error_curve(result: Result, own_error: float) -> BarChart:
    """Return a bar for the result itself, and one for each of some other numbers of clusters."""
    run = result.run
    programs = Behaviour(run, by_time=False).split_by_request(classes_at(run, "program")).clusters
    search = Search(useful_times(run), programs, _SAMPLE)
    errors = {}
    for centres, error in islice(search.steps(), _SHOWN_SIZES[-1]):
        if len(centres) in (*_SHOWN_SIZES, len(programs)):
            errors[len(centres)] = error
    errors[len(result.clusters)] = own_error

    bars = []
    for size, error in sorted(errors.items()):
        remark = "this result" if size == len(result.clusters) else ""
        bars.append(Bar(count(size, "cluster"), error, percent(error), remark))
    caption = "The other bars group ranks by their times alone, as --tolerance does."
    if len(search.checked) < run.rank_count:
        caption += f" Estimated from {len(search.checked):,} ranks."
    return BarChart("Useful-time error against the number of clusters", bars, caption)
